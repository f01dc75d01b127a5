"""Allow for days. Their rows share a weekday and the weather, so they are not independent."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv

from .._certificates._variation import Variation
from .._utils._arrays import Array, PerRow, Positions, row_chunks

# A share is at most its limit in so many of the periods.
_USUAL_PERIODS = 0.99
_NEARLY_ALL_DAYS = 0.999
# An update of more days is taken a few days at a time.
_MOST_PIECES = 32


def in_a_period(shares: Array, correlation: float) -> Array:
    """Return how high each share gets in one period, if periods vary as a beta distribution."""
    if not correlation:
        return shares
    shares = np.clip(shares, 1e-12, 1 - 1e-12)
    size = 1 / min(correlation, _NEARLY_ALL_DAYS) - 1
    limits = np.maximum(betaincinv(size * shares, size * (1 - shares), _USUAL_PERIODS), shares)
    return np.where(limits > _NEARLY_ALL_DAYS, 1.0, limits)


def worth_of_a_row(n_rows: float, n_before: float, correlation: float) -> float:
    """Return what each of so many more rows of one period counts, where a lone row counts 1."""

    def worth(count: float) -> float:
        return count / (1 + max(count - 1, 0) * correlation)

    if not n_rows:
        return 1.0
    return (worth(n_before + n_rows) - worth(n_before)) / n_rows


@dataclass(frozen=True)
class Days:
    """Some rows of an update: those of one period, or of a few that follow each other."""

    rows: Positions
    n_periods: int = 1
    # If they are of one known day, which a later update may go on with: its number.
    day: float | None = None

    @classmethod
    def of(cls, rows: Positions, periods: PerRow | None, variation: Variation | None) -> list[Self]:
        if not len(rows):
            return []
        if periods is None or variation is None:
            return [cls(rows)]
        distinct, which = np.unique(periods[rows], return_inverse=True)
        are_days = variation.clock.is_calendar and variation.is_short
        pieces = []
        periods_a_piece = math.ceil(len(distinct) / _MOST_PIECES)
        for span in row_chunks(len(distinct), periods_a_piece):
            n_periods = span.stop - span.start
            day = float(distinct[span.start]) if are_days and n_periods == 1 else None
            is_inside = (which >= span.start) & (which < span.stop)
            pieces.append(cls(rows[is_inside], n_periods, day))
        return pieces

    def count(self, variation: Variation) -> float:
        """Return how many days they are. Within a month or a year, only their number can tell."""
        if variation.is_short:
            return self.n_periods
        return max(len(self.rows) / variation.rows_a_day, self.n_periods)
