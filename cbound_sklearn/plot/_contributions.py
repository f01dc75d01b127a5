"""What each feature or pair of features adds to a vote, and which voters weigh most."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._utils._checks import require_integer
from ._curves import contribution_curves, scaled
from ._drawing import (
    AS_TEXT,
    Axes,
    axes_or_new,
    fitted_vote,
    heaviest_voters,
    legend,
    one_line,
)
from ._panels import class_style, draw_feature, draw_pair, draw_voters

_N_COLUMNS = 3
_LEGEND_COLUMNS = 5


class ContributionDisplay:
    """Each feature's exact contribution to the vote, and the heaviest voters.

    For stumps the curves are `CBoundMajorityVote.contributions`, drawn in log-odds on one vertical
    scale, above the density of the prior rows. A skewed column gets an uneven axis. Trees of depth
    2 have a curve for each feature and a table for some pairs. Other votes do not split into
    curves, so only their weights are drawn.

    Parameters
    ----------
    curves : list of dict
        One for each feature. With c = 1 for two classes and c = n_classes otherwise:

        - "name": the feature's name.
        - "thresholds" (numbers or dates), or "levels" for a categorical feature.
        - "values", of shape (n_thresholds + 1, c) or (n_categories, c): the contribution of each
          interval, closed on the right, or of each category.
        - "missing", of shape (c,): that of a missing value. None if the prior rows had none.
        - "other", of shape (c,), beside "levels": that of any category not listed.
        - "shares", optional: the share of the rows in each interval or at each category.

        A pair has a "name", and the keys of a table in `CBoundMajorityVote.pair_tables`.
    voters : list of (str, float)
        Rules or names, with their weights.
    classes : array-like of shape (n_classes,)
        The labels.
    log_odds : float, default=None
        The log-odds that one unit of the vote is worth in `predict_proba`. The curves are drawn
        times this. With more than two classes they are then each class's logit.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The invisible axes whose place the panels take.
    axes_ : list of matplotlib Axes
        A panel for each curve, then for each pair, then one for the voters if there are any.
    figure_ : matplotlib Figure
        The figure that holds them.
    """

    def __init__(
        self,
        curves: Sequence[dict[str, Any]],
        voters: Sequence[tuple[str, float]],
        classes: Any,
        *,
        log_odds: float | None = None,
    ) -> None:
        self.curves = curves
        self.voters = voters
        self.classes = classes
        self.log_odds = log_odds

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        features: Sequence[str | int | tuple[str | int, str | int]] | None = None,
        *,
        n_voters: int = 8,
        ax: Axes | None = None,
    ) -> Self:
        """Read the contributions off a model, which needs no rows, and draw them.

        Parameters
        ----------
        estimator : CBoundMajorityVote
            A fitted model.
        features : list of str, int or pairs of them, default=None
            Labels or positions; by default the six most important that have any weight, and three
            pairs. With a Pipeline as `voters`, they are the features that come out of its steps.
        n_voters : int, default=8
            How many of the heaviest voters to show, constant ones apart. 0 leaves their panel out.
        ax : matplotlib Axes, default=None
            A subplot whose place the panels take; by default a new figure.

        Returns
        -------
        ContributionDisplay
            The display, drawn.
        """
        require_integer("n_voters", n_voters, 0)
        vote = fitted_vote(estimator)
        curves = contribution_curves(vote, features)
        voters = heaviest_voters(vote, n_voters)
        voters = voters or heaviest_voters(vote, n_voters, with_constant=True)  # all there is
        return cls(curves, voters, vote.classes, log_odds=vote.slope).plot(ax)

    @property
    def _singles(self) -> list[dict[str, Any]]:
        return [curve for curve in self.curves if "rows" not in curve]

    @property
    def _pairs(self) -> list[dict[str, Any]]:
        return [curve for curve in self.curves if "rows" in curve]

    def _heights(self) -> dict[str, float]:
        """Return the inches that each part needs, top to bottom, without the empty ones."""
        has_legend = len(self.classes) > 2 and len(self._singles) > 0
        n_legend_rows = math.ceil(len(self.classes) / _LEGEND_COLUMNS) if has_legend else 0
        heights = {
            "legend": 0.25 * n_legend_rows,
            "curves": 2.3 * math.ceil(len(self._singles) / _N_COLUMNS),
            "pairs": 2.8 * len(self._pairs),
            "voters": 0.22 * len(self.voters),
        }
        return {part: height for part, height in heights.items() if height}

    @property
    def _size(self) -> tuple[float, float]:
        return 8.5, 1.0 + sum(self._heights().values())

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the panels.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            A subplot whose place the panels take; by default a new figure.

        Returns
        -------
        ContributionDisplay
            This display.
        """
        heights = self._heights()
        if not heights:
            raise ValueError("There is nothing to draw: no curves and no voters.")
        ax = axes_or_new(ax, self._size)
        place = ax.get_subplotspec()
        if place is None:
            raise ValueError("ax must be a subplot, so that its place can be divided into panels.")
        ax.set_axis_off()
        figure = ax.figure
        grid = place.subgridspec(len(heights), 1, height_ratios=list(heights.values()))
        places = {part: grid[row] for row, part in enumerate(heights)}

        panels: list[Axes] = []
        if "curves" in places:
            n_columns = min(len(self._singles), _N_COLUMNS)
            n_rows = math.ceil(len(self._singles) / n_columns)
            grid = places["curves"].subgridspec(n_rows, n_columns)
            for index, curve in enumerate(self._singles):
                panels.append(figure.add_subplot(grid[index], sharey=panels[0] if panels else None))
                draw_feature(panels[-1], scaled(curve, self.log_odds or 1.0))
                if index % n_columns:
                    panels[-1].tick_params(labelleft=False)
                else:
                    panels[-1].set_ylabel(self._direction(), **AS_TEXT)
        if "pairs" in places:
            # Conditions are long, so each table has a line, with room for them on its left.
            grid = places["pairs"].subgridspec(len(self._pairs), 3, width_ratios=[1, 3, 0.6])
            for index, table in enumerate(self._pairs):
                panels.append(figure.add_subplot(grid[index, 1]))
                draw_pair(panels[-1], scaled(table, self.log_odds or 1.0), self.classes)
        if "legend" in places:
            self._draw_legend(figure.add_subplot(places["legend"]))
        if "voters" in places:
            panels.append(figure.add_subplot(places["voters"]))
            draw_voters(panels[-1], self.voters)

        self.ax_ = ax
        self.axes_ = panels
        self.figure_ = figure
        return self

    def _direction(self) -> str:
        if len(self.classes) > 2:
            return "Logit" if self.log_odds else "Contribution"
        unit = "Log-odds" if self.log_odds else "Contribution"
        return f"{unit}\ntoward {one_line(np.asarray(self.classes)[1], 14)}"

    def _draw_legend(self, ax: Axes) -> None:
        ax.set_axis_off()
        lines = [ax.plot([], [], **class_style(index))[0] for index in range(len(self.classes))]
        labels = [one_line(label, 14) for label in self.classes]
        legend(ax, lines, labels, loc="center", ncols=_LEGEND_COLUMNS, handlelength=3)
