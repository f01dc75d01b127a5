"""The differences between models' errors, each with the range that is proved."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._certificates._differences import COMPARED, ERROR, is_higher_better, title_of
from .._certificates._wording import confidence
from .._utils._checks import require_option
from ._drawing import AS_TEXT, BLUE, GREY, Axes, axes_or_new, legend, one_line, open_frame


class ComparisonDisplay:
    """A bar for each pair of models. One that stays off zero is a proved difference.

    Parameters
    ----------
    pairs : list of (str, str)
        The names of the first and the second model of each pair.
    measured, low, high : array-like of shape (n_pairs,)
        The first's metric minus the second's on the bound rows, and the least and most it can be.
    delta : float, default=0.05
        The δ at which the ranges hold together, for the title.
    metric : {"error", "auc", "brier", "cost"}, default="error"
        What is compared.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds them.
    """

    def __init__(
        self,
        pairs: Sequence[tuple[str, str]],
        measured: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        *,
        delta: float = 0.05,
        metric: str = "error",
    ) -> None:
        self.pairs = pairs
        self.measured = measured
        self.low = low
        self.high = high
        self.delta = delta
        self.metric = metric

    @classmethod
    def from_comparison(cls, comparison: Any, *, ax: Axes | None = None) -> Self:
        """Draw what `compare` found.

        Parameters
        ----------
        comparison : Comparison
            The result of `compare`.
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        ComparisonDisplay
            The display, drawn.
        """
        if not hasattr(comparison, "difference"):
            raise TypeError(f"comparison must come from compare; got {type(comparison).__name__}.")
        table = comparison.to_dict()
        pairs = list(zip(table["first"], table["second"], strict=True))
        ranges = table["difference"], table["low"], table["high"]
        return cls(pairs, *ranges, delta=comparison.delta, metric=comparison.metric).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the bars.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        ComparisonDisplay
            This display.
        """
        ax = axes_or_new(ax, (7.5, 1.9 + 0.4 * len(self.pairs)))
        places = np.arange(len(self.pairs))
        require_option("metric", self.metric, COMPARED)
        scale = 100 if self.metric == ERROR else 1
        measured = scale * np.asarray(self.measured)
        low = scale * np.asarray(self.low)
        high = scale * np.asarray(self.high)
        colours = np.where((high < 0) | (low > 0), BLUE, GREY).tolist()
        ax.axvline(0, color="black", linewidth=0.8)
        ax.hlines(places, low, high, colours, linewidth=3)
        ax.scatter(measured, places, color=colours, zorder=3)
        names = [f"{one_line(first, 24)} − {one_line(second, 24)}" for first, second in self.pairs]
        ax.set_yticks(places, names, **AS_TEXT)
        ax.set_ylim(len(places) - 0.4, -1.2)
        what = "error, in points" if self.metric == ERROR else title_of(self.metric)
        side = "Right" if is_higher_better(self.metric) else "Left"
        ax.set_xlabel(f"Difference in {what}. {side} of 0 the first model is better.")
        ax.set_title(f"All ranges hold together, at {confidence(self.delta)}", size="medium")
        handles = [ax.plot([], [], color=colour, linewidth=3)[0] for colour in (BLUE, GREY)]
        legend(ax, handles, ["proved", "not proved"], loc="upper left", ncols=2)
        open_frame(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self
