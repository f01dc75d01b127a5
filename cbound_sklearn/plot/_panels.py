"""Draw one panel: a feature's contribution, a pair's, or the heaviest voters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils._arrays import Array
from ._axes import is_skewed, stretch_axis
from ._curves import Curve
from ._drawing import AS_TEXT, COLOURS, GREY, SKY, Axes, one_line, open_frame

_CLASS_COLOURS = (*COLOURS, GREY)
_PATTERNS = (("-", "o"), ("--", "s"), (":", "^"), ("-.", "D"))
_MOST_DRAWN_CATEGORIES = 10

# Of a panel's width, when missing values take the rest.
_STEPS_SHARE = 0.77

# Matplotlib draws no date outside these years, and its tick arithmetic overflows near 1e308.
_DATE_RANGE = np.array(["0001-01-02", "9999-12-30"], dtype="datetime64[us]").astype(np.float64)
_LARGEST_DRAWN = 1e300

# Shares of a panel. Without the second, one narrow step would flatten the density of all others.
_DENSITY_HEIGHT = 0.25
_THINNEST = 0.01


def class_style(index: int) -> dict[str, Any]:
    lap, colour = divmod(index, len(_CLASS_COLOURS))
    dashes, marker = _PATTERNS[lap % len(_PATTERNS)]
    return {"color": _CLASS_COLOURS[colour], "linestyle": dashes, "marker": marker, "markersize": 5}


def draw_feature(ax: Axes, curve: Curve) -> None:
    ax.axhline(0, color=GREY, linewidth=0.6)
    if "levels" in curve:
        _draw_categories(ax, curve)
    else:
        _draw_steps(ax, curve)
    ax.set_title(one_line(curve["name"], 28), size="medium", **AS_TEXT)
    ax.tick_params(labelsize="small")
    open_frame(ax)


def _draw_steps(ax: Axes, curve: Curve) -> None:
    thresholds = np.asarray(curve["thresholds"])
    values = np.asarray(curve["values"])
    has_missing = curve["missing"] is not None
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
    share = _STEPS_SHARE if has_missing else 1.0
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
        _tick_steps(ax, is_date, share - 0.08 * has_missing)
    if not len(cuts):
        ax.set_xticks([])

    # From the axis's own units to shares of its width.
    across = ax.transScale + ax.transLimits
    if shares is not None:
        at = ax.convert_xunits(edges[:-1])
        on_the_axis = np.column_stack([at, np.zeros(len(at))])
        widths = np.diff(across.transform(on_the_axis)[:, 0])
        _draw_density(ax, at, np.asarray(shares) / np.maximum(widths, _THINNEST))
    if has_missing:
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


def _draw_categories(ax: Axes, curve: Curve) -> None:
    categories = curve["levels"]
    values = np.asarray(curve["values"])
    other = curve["other"]
    # A category with no voter of its own scores as "other" does, so it is the least informative.
    sizes = np.abs(values - other).max(axis=1)
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_DRAWN_CATEGORIES])
    if len(shown) < len(categories):
        ax.set_xlabel(f"{len(shown)} of {len(categories)} categories", size="small")

    names = [one_line(categories[index], 14) for index in shown]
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


_MOST_PANEL_TICKS = 5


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
    places = np.unique(np.linspace(0, len(conditions) - 1, _MOST_PANEL_TICKS).round()).astype(int)
    return places.tolist(), [one_line(conditions[place], 36) for place in places]
