"""Intervals for the rate of the event in each band of scores."""

import math
from typing import NamedTuple

import numpy as np

from .._utils._arrays import Array
from ._rates import Rate

_MOST_BANDS = 12


class Band(NamedTuple):
    """The rows whose score is above `start` and at most `stop`."""

    start: float
    stop: float
    n_rows: float
    rate: float
    low: float
    high: float


def event_rates(
    cuts: Array, samples: list[Array], n_groups: int | None, delta: float
) -> list[Band]:
    """Return the bands that hold rows. A sample counts the others and the events in each bin.

    Every bin and every pair of bins is paid for, so the width may be chosen by looking.
    """
    edges = np.r_[-np.inf, cuts, np.inf].tolist()
    n_bins = len(cuts) + 1
    n_pairs = math.ceil(n_bins / 2)
    share = delta / (2 * (n_bins + n_pairs))
    n_filled = np.count_nonzero(samples[0].sum(axis=0))
    width = 2 if n_filled > _MOST_BANDS else 1
    bands = []
    for first in range(0, n_bins, width):
        sums = [each[:, first : first + width].sum(axis=1).tolist() for each in samples]
        rates = [Rate(events, others + events, n_groups) for others, events in sums]
        observed = rates[0].observed
        if observed is not None:
            low = min(rate.at_least(share) for rate in rates)
            high = max(rate.at_most(share) for rate in rates)
            stop = edges[min(first + width, n_bins)]
            bands.append(Band(edges[first], stop, rates[0].total, observed, low, high))
    return bands
