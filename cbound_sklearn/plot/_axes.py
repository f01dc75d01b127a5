"""Stretch the axis of a skewed feature, so that the range with most rows can be read."""

import numpy as np

from .._utils._arrays import Array
from ._drawing import Axes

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
