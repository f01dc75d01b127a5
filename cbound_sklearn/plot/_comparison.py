"""The differences between models' errors, each with the range that is proved."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._certificates._wording import confidence
from .._model._parameters import documented
from ._drawing import AS_TEXT, BLUE, GREY, Axes, axes_or_new, legend, one_line, open_frame


class ComparisonDisplay:
    """A bar for each pair of models. One that stays off zero is a proved difference.

    Parameters
    ----------
    pairs : list of (str, str)
        The names of the first and the second model of each pair.
    measured, low, high : array-like of shape (n_pairs,)
        The first's error minus the second's on the bound rows, and the least and most it can be.
    delta : float, default=0.05
        The δ at which the ranges hold together, for the title.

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
    ) -> None:
        self.pairs = pairs
        self.measured = measured
        self.low = low
        self.high = high
        self.delta = delta

    @classmethod
    @documented
    def from_comparison(cls, comparison: Any, *, ax: Axes | None = None) -> Self:
        """Draw what `compare` found.

        Parameters
        ----------
        comparison : Comparison
            The result of `compare`.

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
        return cls(pairs, *ranges, delta=comparison.delta).plot(ax)

    @documented
    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the bars.

        Returns
        -------
        ComparisonDisplay
            This display.
        """
        ax, places = axes_or_new(ax, (7.5, 1.9 + 0.4 * len(self.pairs))), np.arange(len(self.pairs))
        measured, low, high = (100 * np.asarray(v) for v in (self.measured, self.low, self.high))
        colours = np.where((high < 0) | (low > 0), BLUE, GREY).tolist()
        ax.axvline(0, color="black", linewidth=0.8)
        ax.hlines(places, low, high, colours, linewidth=3)
        ax.scatter(measured, places, color=colours, zorder=3)
        names = [f"{one_line(first, 24)} − {one_line(second, 24)}" for first, second in self.pairs]
        ax.set_yticks(places, names, **AS_TEXT)
        ax.set_ylim(len(places) - 0.4, -1.2)
        ax.set_xlabel("Difference in error, in points. Left of 0 the first model is better.")
        ax.set_title(f"All ranges hold together, at {confidence(self.delta)}", size="medium")
        handles = [ax.plot([], [], color=colour, linewidth=3)[0] for colour in (BLUE, GREY)]
        legend(ax, handles, ["proved", "not proved"], loc="upper left", ncols=2)
        open_frame(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self
