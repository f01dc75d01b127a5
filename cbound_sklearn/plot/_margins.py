"""The distribution of the margins."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data._dask_pairing import in_memory
from .._utils._arrays import Table
from ..bounds._statistics import VoteStatistics
from ._drawing import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    SKY,
    Axes,
    axes_or_new,
    fitted_vote,
    open_frame,
)

_BINS_A_SIDE = 15

_MOST_DRAWN_STEPS = 1000


class MarginDisplay:
    """The distribution of a vote's margins, with its Gibbs risk and C-bound marked.

    The curve is the share of rows at or below each margin, so its height at 0 is the vote's error,
    ties included. The C-bound caps that height. All values are empirical: none is a guarantee.

    Parameters
    ----------
    margins : array-like of shape (n_rows,)
        Each row's margin, in [-1, 1].
    statistics : VoteStatistics
        The vote's statistics on the same rows.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds them.
    """

    _size = (7.0, 4.2)

    def __init__(self, margins: ArrayLike, statistics: VoteStatistics) -> None:
        self.margins = margins
        self.statistics = statistics

    @classmethod
    def from_estimator(cls, estimator: Any, X: Table, y: Any, *, ax: Axes | None = None) -> Self:
        """Measure a model's margins and draw them.

        Parameters
        ----------
        estimator : CBoundMajorityVote
            A fitted model.
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.
        y : array-like of shape (n_rows,)
            Their labels.
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        MarginDisplay
            The display, drawn.
        """
        fitted_vote(estimator)
        X, y = in_memory(X, y)
        return cls(estimator.margins(X, y), estimator.statistics(X, y)).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the margins.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        MarginDisplay
            This display.
        """
        margins = np.asarray(self.margins, dtype=np.float64)
        statistics = self.statistics
        if margins.ndim != 1 or not margins.size or not np.isfinite(margins).all():
            raise ValueError("margins must be a non-empty 1-D array of finite numbers.")
        margins = np.sort(margins)
        ax = axes_or_new(ax, self._size)

        # Stump votes stay close to 0, so the axis follows the data and not [-1, 1].
        reach = np.abs(margins).max() or 1.0
        edges = reach * (np.arange(-_BINS_A_SIDE - 1, _BINS_A_SIDE + 1) / _BINS_A_SIDE)
        # Bins are closed on the right, so that a tie falls among the errors.
        shares = np.diff(np.searchsorted(margins, edges, side="right")) / len(margins)
        colours = [RED if edge < 0 else SKY for edge in edges[:-1]]
        ax.bar(edges[:-1], shares, np.diff(edges), align="edge", color=colours, alpha=0.6)

        steps = np.union1d(margins[:: 1 + len(margins) // _MOST_DRAWN_STEPS], [edges[0], 0, reach])
        below = np.searchsorted(margins, steps, side="right") / len(margins)
        ax.step(steps, below, where="post", color=BLUE, label="share at or below the margin")

        error = np.mean(margins <= 0)
        ax.axvline(0, color=GREY, linewidth=0.8)
        ax.plot([0], [error], "o", color=RED, clip_on=False, label=f"wrong or tied: {error:.1%}")
        for name, value, colour, dashes in (
            ("C-bound", statistics.c_bound, ORANGE, "--"),
            ("Gibbs risk", statistics.gibbs_risk, GREEN, "-."),
        ):
            ax.axhline(value, color=colour, linestyle=dashes, label=f"{name}: {value:.1%}")

        ax.set(xlabel="Margin (positive where the vote is right)", ylabel="Share of rows")
        ax.set_ylim(0, 1.02)
        ax.set_title(f"Margins on {len(margins):,} rows (empirical, no guarantee)")
        ax.legend(loc="upper left", fontsize="small", edgecolor="none")
        open_frame(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self
