"""Bounds on the event rate in each band of a score."""

from typing import NamedTuple

import numpy as np

from .._utils import Array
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
    edges, n_bins = np.r_[-np.inf, cuts, np.inf].tolist(), len(cuts) + 1
    share = delta / (2 * (n_bins + -(-n_bins // 2)))
    width, bands = 1 + int(np.count_nonzero(samples[0].sum(axis=0)) > _MOST_BANDS), []
    for first in range(0, n_bins, width):
        sums = [each[:, first : first + width].sum(axis=1).tolist() for each in samples]
        rates = [Rate(events, others + events, n_groups) for others, events in sums]
        if (observed := rates[0].observed) is not None:
            ends = min(r.at_least(share) for r in rates), max(r.at_most(share) for r in rates)
            stop = edges[min(first + width, n_bins)]
            bands.append(Band(edges[first], stop, rates[0].total, observed, *ends))
    return bands
