"""What each feature or pair of features adds to a vote, and which voters weigh most."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._data._cells import LOCAL, TIME
from .._data._frames import find_columns
from .._fit._vote import FittedVote
from .._tables._terms import Tables, Term, curves_and_pairs, in_words
from .._utils._arrays import Array
from .._utils._checks import require, require_integer
from ._drawing import (
    AS_TEXT,
    COLOURS,
    GREY,
    SKY,
    Axes,
    axes_or_new,
    fitted_vote,
    heaviest_voters,
    legend,
    one_line,
    open_frame,
)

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
        - "values", of shape (n_thresholds + 1, c) or (n_levels, c): the contribution of each
          interval, closed on the right, or of each level.
        - "missing", of shape (c,): that of a missing value. None if the prior rows had none.
        - "other", of shape (c,), beside "levels": that of any level not listed.
        - "shares", optional: the share of the rows in each interval or at each level.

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


# --- Read each feature's contribution off the terms of a vote.

Curve = dict[str, Any]

_N_DEFAULT_FEATURES = 6
_N_DEFAULT_PAIRS = 3


def contribution_curves(vote: FittedVote, features: Sequence[Any] | None) -> list[Curve]:
    """Return the curves that `ContributionDisplay` describes; none if the vote has no terms."""
    tables = vote.tables()
    if tables is None or tables.depth > 2:
        if features is not None:
            raise ValueError(
                "features needs Stumps or Trees(max_depth=2) as voters: other votes do not split "
                "into curves."
            )
        return []
    tables, pairs = curves_and_pairs(tables)
    if features is None:
        importances = tables.importances()
        ranked = np.argsort(-importances, kind="stable")[:_N_DEFAULT_FEATURES]
        curves = [_curve(tables, feature) for feature in ranked[importances[ranked] > 0]]
        return curves + [_table(tables, pair) for pair in pairs[:_N_DEFAULT_PAIRS]]
    is_list = isinstance(features, list | tuple) or np.ndim(features) == 1
    require(is_list, "features", features, "a list of names or positions")
    curves = []
    for feature in features:
        if isinstance(feature, list | tuple):
            curves.append(_table(tables, _pair(feature, tables, pairs)))
        else:
            curves.append(_curve(tables, _position(feature, tables)))
    return curves


def _pair(features: Sequence[Any], tables: Tables, pairs: list[Term]) -> Term:
    positions = tuple(sorted(_position(each, tables) for each in features))
    found = [pair for pair in pairs if pair.features == positions]
    allowed = "two features that some tree asks about together, as pair_tables() lists them"
    require(bool(found), "A pair in features", features, allowed)
    return found[0]


def _table(tables: Tables, pair: Term) -> Curve:
    names, table = in_words(tables.binning, pair)
    return {"name": " × ".join(names)} | table


def _position(feature: Any, tables: Tables) -> int:
    labels = tables.binning.schema.labels or tables.binning.schema.names
    return find_columns([feature], labels, len(labels), "features")[0]


def _curve(tables: Tables, feature: int) -> Curve:
    binning = tables.binning
    own = tables.bins_of(feature)
    field = binning.schema[feature]
    name = binning.schema.names[feature]
    scores = tables.by_bin[own]
    listed = binning.listed_bins(feature)
    bins = listed[: -1 if field.levels is None else -2]
    curve = {
        "name": name,
        "values": scores[bins],
        "missing": scores[listed[-1]] if binning.has_gaps[feature] else None,
        # Levels that share a bin share its rows equally, since no more is known.
        "shares": tables.bin_shares[own][bins] / np.bincount(bins)[bins],
    }
    if field.levels is not None:
        return curve | {"levels": list(field.levels), "other": scores[listed[-2]]}
    if field.origin:  # adding it back would merge the thresholds
        curve["name"] = f"{name} {'−' if field.origin > 0 else '+'} {abs(field.origin)}"
    if field.zone == LOCAL:
        curve["name"] = f"{name} (UTC)"
    if field.kind == TIME:
        cuts = tables.cuts_or_levels(feature)
    else:
        cuts = binning.cuts(feature).copy()
    return curve | {"thresholds": cuts}


def scaled(curve: Curve, factor: float) -> Curve:
    keys = [key for key in ("values", "missing", "other") if curve.get(key) is not None]
    return curve | {key: factor * np.asarray(curve[key]) for key in keys}


# --- The panels of `ContributionDisplay`: a numeric feature, a categorical one, the voters.

_COLOURS = (*COLOURS, GREY)
_PATTERNS = (("-", "o"), ("--", "s"), (":", "^"), ("-.", "D"))
_MOST_LEVELS = 10
# Of a panel's width, when missing values take the rest.
_STEPS_SHARE = 0.77
# Matplotlib draws no date outside these years, and its tick arithmetic overflows near 1e308.
_DATE_RANGE = np.array(["0001-01-02", "9999-12-30"], dtype="datetime64[us]").astype(np.float64)
_LARGEST_DRAWN = 1e300
# Shares of a panel. Without the second, one narrow step would flatten the density of all others.
_DENSITY_HEIGHT = 0.25
_THINNEST = 0.01


def class_style(index: int) -> dict[str, Any]:
    lap, colour = divmod(index, len(_COLOURS))
    dashes, marker = _PATTERNS[lap % len(_PATTERNS)]
    return {"color": _COLOURS[colour], "linestyle": dashes, "marker": marker, "markersize": 5}


def draw_feature(ax: Axes, curve: Curve) -> None:
    ax.axhline(0, color=GREY, linewidth=0.6)
    if "levels" in curve:
        _draw_levels(ax, curve)
    else:
        _draw_steps(ax, curve)
    ax.set_title(one_line(curve["name"], 28), size="medium", **AS_TEXT)
    ax.tick_params(labelsize="small")
    open_frame(ax)


def _draw_steps(ax: Axes, curve: Curve) -> None:
    thresholds = np.asarray(curve["thresholds"])
    values = np.asarray(curve["values"])
    has_gaps = curve["missing"] is not None
    is_date = thresholds.dtype.kind == "M"
    shares = curve.get("shares")
    if is_date:
        cuts = thresholds.astype("datetime64[us]").astype(np.float64)
    else:
        shown = np.abs(thresholds) <= _LARGEST_DRAWN
        first = np.count_nonzero(thresholds < -_LARGEST_DRAWN)
        steps = slice(first, first + shown.sum() + 1)
        cuts = thresholds[shown]
        values = values[steps]
        shares = None if shares is None else shares[steps]

    if len(cuts):
        low, high = (cuts[0], cuts[-1])
    else:
        low, high = (0.0, 0.0)
    # The outer steps run on for ever. A lone threshold gives no scale, so it borrows one.
    borrowed_margin = 86_400e6 if is_date else abs(low) or 1.0
    margin = (high - low) / 8 or borrowed_margin
    share = _STEPS_SHARE if has_gaps else 1.0
    axis_end = low - margin + (high - low + 2 * margin) / share
    edges = np.array([low - margin, *cuts, high + margin, axis_end])
    if is_date:
        edges = np.clip(edges, *_DATE_RANGE).astype(np.int64).astype("datetime64[us]")
    for index, heights in enumerate(values.T):
        style: dict[str, Any] = class_style(index) | {"marker": ""}
        ax.step(edges[:-1], [*heights, heights[-1]], where="post", **style)
    ax.set_xlim(edges[0], edges[-1])
    if not is_date and is_skewed(cuts):
        stretch_axis(ax, edges)
    else:
        _tick_steps(ax, is_date, share - 0.08 * has_gaps)
    if not len(cuts):
        ax.set_xticks([])
    # From the axis's own units to shares of its width.
    across = ax.transScale + ax.transLimits
    if shares is not None:
        at = ax.convert_xunits(edges[:-1])
        on_the_axis = np.column_stack([at, np.zeros(len(at))])
        widths = np.diff(across.transform(on_the_axis)[:, 0])
        _draw_density(ax, at, np.asarray(shares) / np.maximum(widths, _THINNEST))
    if has_gaps:
        border, place = across.inverted().transform([[share + 0.02, 0], [0.9, 0]])[:, 0]
        ax.axvline(border, color=GREY, linestyle=":", linewidth=0.8)
        for index, height in enumerate(curve["missing"]):
            ax.plot([place], [height], **_points(index))
        under = ax.get_xaxis_transform()
        ax.text(place, -0.05, "missing", transform=under, ha="center", va="top", size="small")


def _draw_density(ax: Axes, edges: Array, density: Array) -> None:
    heights = _DENSITY_HEIGHT * density / (density.max(initial=0) or 1.0)
    style: dict[str, Any] = {"color": GREY, "alpha": 0.25, "linewidth": 0, "zorder": 0}
    bars = ax.fill_between(
        edges, [*heights, 0], step="post", transform=ax.get_xaxis_transform(), **style
    )
    bars.set_gid("density")


def _tick_steps(ax: Axes, is_date: bool, share: float) -> None:
    """Put a few ticks on the left `share` of the axis: the rest is for missing values."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    if is_date:
        locator = AutoDateLocator(minticks=2, maxticks=5)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", nbins=4)
    low, high = ax.get_xlim()
    ax.set_xticks([tick for tick in ax.get_xticks() if low <= tick <= low + share * (high - low)])


def _points(index: int) -> dict[str, Any]:
    return class_style(index) | {"linestyle": ""}


def _draw_levels(ax: Axes, curve: Curve) -> None:
    levels = curve["levels"]
    values = np.asarray(curve["values"])
    other = curve["other"]
    # A level with no voter of its own scores as "other" does, so it is the least informative.
    sizes = np.abs(values - other).max(axis=1)
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_LEVELS])
    if len(shown) < len(levels):
        ax.set_xlabel(f"{len(shown)} of {len(levels)} levels", size="small")
    names = [one_line(levels[index], 14) for index in shown]
    rows: list[Array] = list(values[shown])
    for key in ("other", "missing"):
        if curve[key] is not None:
            names.append(f"({key})")
            rows.append(curve[key])
    places = np.arange(len(rows))
    n_curves = len(other)
    for index, heights in enumerate(np.transpose(rows)):
        shifted = places + 0.6 * ((index + 0.5) / n_curves - 0.5)
        ax.vlines(shifted, 0, heights, color=class_style(index)["color"], linewidth=1)
        ax.plot(shifted, heights, **_points(index))
    shares = curve.get("shares")
    if shares is not None and len(shown):
        edges = (places[: len(shown), None] + [-0.4, 0.4]).ravel()
        # A bar for each category, and one of no height between each two.
        bars = np.outer(np.asarray(shares)[shown], [1, 0]).ravel()[:-1]
        _draw_density(ax, edges, bars)
    ax.set_xticks(places, names, rotation=45, ha="right", rotation_mode="anchor", **AS_TEXT)
    ax.set_xlim(-0.6, len(rows) - 0.4)


def draw_voters(ax: Axes, voters: Sequence[tuple[str, float]]) -> None:
    # The rules go on the bars: as tick labels they would push every panel above to the right.
    ax.barh(range(len(voters)), [weight for _, weight in voters], color=SKY, alpha=0.5)
    inside = ax.get_yaxis_transform()
    for row, (rule, _) in enumerate(voters):
        text = one_line(rule, 90)
        ax.text(0.01, row, text, transform=inside, va="center", size="small", **AS_TEXT)
    ax.set(yticks=[], ylim=(len(voters) - 0.4, -0.6), xlabel="Weight in the vote")
    ax.set_title("Heaviest voters", size="medium")
    ax.tick_params(labelsize="small")
    open_frame(ax)


# --- The panel of `ContributionDisplay` for a pair of features: its table as a map of colours.

_MOST_TICKS = 5


def draw_pair(ax: Axes, table: Curve, classes: Any) -> None:
    """With more than two classes, show the one on which the pair has the largest effect."""
    values = np.asarray(table["values"])
    label = 1
    if values.ndim == 3:
        label = int(np.square(values).sum(axis=(0, 1)).argmax())
        values = values[:, :, label]
    size = float(np.abs(values).max()) or 1.0
    image = ax.imshow(values, cmap="RdBu", vmin=-size, vmax=size, origin="lower", aspect="auto")
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.05, 1)))
    bar.set_label(f"toward {one_line(np.asarray(classes)[label], 14)}", size="small", **AS_TEXT)
    bar.ax.tick_params(labelsize="x-small")
    slanted: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    for axis, side, style in ((ax.xaxis, "columns", slanted), (ax.yaxis, "rows", {})):
        places, labels = _ticks(table[side])
        axis.set_ticks(places, labels, **style, **AS_TEXT)
    ax.tick_params(labelsize="x-small")
    ax.set_title(one_line(table["name"], 48), size="medium", **AS_TEXT)


def _ticks(conditions: Sequence[str]) -> tuple[list[int], list[str]]:
    places = np.unique(np.linspace(0, len(conditions) - 1, _MOST_TICKS).round()).astype(int)
    return places.tolist(), [one_line(conditions[place], 36) for place in places]


# --- An axis for a skewed column, on which most of its thresholds would otherwise fall on one spot.

# The middle half of the thresholds must span at least this share of them all, for a linear axis.
_LEAST_SPAN = 0.15
# How far the uneven axis goes from even steps in value toward even steps in rank.
_BY_RANK = 0.8
_N_TICKS = 4


def is_skewed(cuts: Array) -> bool:
    if len(cuts) < 4:
        return False
    low, high = np.quantile(cuts, [0.25, 0.75])
    return bool(high - low < _LEAST_SPAN * (cuts[-1] - cuts[0]))


def stretch_axis(ax: Axes, edges: Array) -> None:
    """`edges` are the left end, the thresholds, the right end of the steps and that of the axis."""
    cuts = edges[1:-2]
    span = cuts[-1] - cuts[0]
    places = (edges - cuts[0]) / span
    places[1:-2] += _BY_RANK * (np.linspace(0, 1, len(cuts)) - places[1:-2])

    def forward(values: Array) -> Array:
        outside = (values - np.clip(values, edges[0], edges[-1])) / span
        return np.asarray(np.interp(values, edges, places) + outside)

    def inverse(at: Array) -> Array:
        outside = (at - np.clip(at, places[0], places[-1])) * span
        return np.asarray(np.interp(at, places, edges) + outside)

    def roundest(place: float) -> float:
        exact = float(inverse(np.array(place)))
        options = [0.0, *(float(f"{exact:.{digits}g}") for digits in range(1, 16)), exact]
        return next(value for value in options if abs(forward(np.array(value)) - place) < 0.06)

    ax.set_xscale("function", functions=(forward, inverse))
    ticks = [roundest(place) for place in np.linspace(0, 1, _N_TICKS)]
    ax.set_xticks(ticks, [_short(tick) for tick in ticks])
    ax.set_xlabel("uneven scale", size="x-small")


def _short(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size * 10 <= abs(value) < 1e12:
            return f"{value / size:.10g}{suffix}"
    return f"{value:.10g}"
