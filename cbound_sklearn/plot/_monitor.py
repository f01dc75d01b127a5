"""A monitor's history: the error of each update, and how far the score and the columns moved."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ._drawing import (
    AS_TEXT,
    BLUE,
    COLOURS,
    GREY,
    RED,
    Axes,
    axes_or_new,
    legend,
    one_line,
    open_frame,
)

_NAMED_COLUMNS = 3

_DRAWN_COLUMNS = 30

_MOST_TICKS = 8


class MonitorDisplay:
    """The error above, the population stability indices below, and a line at each new verdict.

    Parameters
    ----------
    history : list of dict
        As `Monitor.history`.
    bound : float, default=None
        The certified error, drawn as a horizontal line.

    Attributes
    ----------
    axes_ : ndarray of two matplotlib Axes
        The upper and the lower panel.
    figure_ : matplotlib Figure
        The figure that holds them.
    """

    _size = (7.5, 5.0)

    def __init__(self, history: Sequence[Mapping[str, Any]], *, bound: float | None = None) -> None:
        self.history = history
        self.bound = bound

    @classmethod
    def from_monitor(cls, monitor: Any, *, ax: Axes | None = None) -> Self:
        """Draw a monitor's history.

        Parameters
        ----------
        monitor : Monitor
            One that has been updated.
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        MonitorDisplay
            The display, drawn.
        """
        if not hasattr(monitor, "history"):
            raise TypeError(f"monitor must be a Monitor; got {type(monitor).__name__}.")
        return cls(monitor.history, bound=monitor.certificate.bound).plot(ax)

    def _series(self, key: str) -> Any:
        return np.array([line[key] for line in self.history], dtype=float)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the two panels in the place of one.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        MonitorDisplay
            This display.
        """
        if not self.history:
            raise ValueError("There is nothing to draw: the monitor has had no update.")
        ax = axes_or_new(ax, self._size)
        ax.set_axis_off()
        upper = ax.inset_axes((0, 0.57, 1, 0.43))
        lower = ax.inset_axes((0, 0, 1, 0.43))
        updates = self._series("update")
        errors = 100 * self._series("error")
        dots: dict[str, Any] = {
            "marker": "o",
            "markersize": 4 if len(updates) < 50 else 1.5,
            "linewidth": 1,
        }
        known = ~np.isnan(errors)
        handles = upper.plot(updates[known], errors[known], color=BLUE, **dots)
        labels = ["measured"]
        if self.bound is not None:
            handles.append(upper.axhline(100 * self.bound, color=GREY, linestyle="--"))
            labels.append("certified at most")

        verdicts = [line["verdict"] for line in self.history]
        for colour, verdict in zip(
            (COLOURS[1], COLOURS[4], RED), ("shifted", "degraded", "contradicted"), strict=True
        ):
            if verdict in verdicts:
                lines = [
                    e.axvline(updates[verdicts.index(verdict)], color=colour)
                    for e in (upper, lower)
                ]
                handles = [*handles, lines[0]]
                labels = [*labels, verdict]
        self._finish(upper, "Error, %", handles, labels)

        indices = {key[4:]: self._series(key) for key in self.history[0] if key.startswith("psi_")}
        ranked = sorted(indices, key=lambda name: -np.nan_to_num(indices[name]).max())
        for name in ranked[_NAMED_COLUMNS:_DRAWN_COLUMNS]:
            lower.plot(updates, indices[name], color=GREY, alpha=0.3, linewidth=0.8)
        handles = lower.plot(updates, self._series("score_psi"), color="black", **dots)
        labels = ["the score"]
        for name, colour in zip(ranked[:_NAMED_COLUMNS], COLOURS[::2], strict=False):
            handles += lower.plot(updates, indices[name], color=colour, **dots)
            labels.append(one_line(name, 20))

        self._finish(lower, "Stability index", handles, labels)
        lower.set_xlabel("Update")
        self.axes_ = np.array([upper, lower])
        self.figure_ = ax.figure
        return self

    def _finish(self, ax: Axes, quantity: str, handles: list[Any], labels: list[str]) -> None:
        ticked = self.history[:: -(-len(self.history) // _MOST_TICKS)]
        names = [one_line(line["period"] or line["update"], 96 // len(ticked)) for line in ticked]
        ax.set_xticks([line["update"] for line in ticked], names, **AS_TEXT)
        ax.set(
            ylabel=quantity, xlim=(0.5, len(self.history) + 0.5), ylim=(0, 1.1 * ax.get_ylim()[1])
        )
        legend(ax, handles, labels, loc="lower left", bbox_to_anchor=(0, 0.97), ncols=5)
        open_frame(ax)
