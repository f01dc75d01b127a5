"""How much alike the rows of one day are. A monitor must allow for that: days are not rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._data._times import DAY, Clock, Times
from .._utils._arrays import Array, PerRow
from .._utils._saving import saved_as

# A period that is longer than this is no passing event.
_LONGEST_SHORT_PERIOD = 7 * DAY
# Dates that span less than so many days are cut into so many periods. Other times always are.
_FEWEST_PERIODS = 16
_PLAIN_PERIODS = 128
# A correlation counts if it is so many standard errors above 0, for a set of so many rows.
_VARIATION_STANDARD_ERRORS = 3.0
_FEWEST_ROWS_TO_VARY = 10


@saved_as("variation")
@dataclass(frozen=True)
class Variation:
    """Intraclass correlations: 0 if periods are all alike, and 1 if a period fixes the value."""

    clock: Clock
    # The length of a period: a day if the times allow it.
    step: float
    rows_a_day: float
    # That of the earliest row of the fit.
    first_time: float
    # By the name of each column.
    columns: dict[str, float]
    outputs: float
    labels: float
    errors: float

    def at_least(self, other: "Variation") -> "Variation":
        """Return this one, with the larger of each two correlations."""
        columns = {
            name: max(own, other.columns.get(name, 0.0)) for name, own in self.columns.items()
        }
        return replace(
            self,
            columns=columns,
            outputs=max(self.outputs, other.outputs),
            labels=max(self.labels, other.labels),
            errors=max(self.errors, other.errors),
        )

    @property
    def of_claims(self) -> float:
        return max(self.errors, self.labels)

    @property
    def is_short(self) -> bool:
        """Say whether one bad period may be a passing event, as a day is and a year is not."""
        return not self.clock.is_calendar or self.step <= _LONGEST_SHORT_PERIOD


@dataclass(frozen=True)
class Periods:
    """Rows by their day and by their block, since a slow change shows only in the second."""

    clock: Clock
    step: float
    by_day: PerRow
    by_block: PerRow

    @classmethod
    def of(cls, times: Times, blocks: PerRow) -> Self:
        moments = np.unique(times.values)
        # One later year still tells that periods are years.
        if len(moments) > 1:
            finest = np.diff(moments).min()
        else:
            finest = 365.0 * DAY
        span = np.ptp(np.quantile(moments, [0.05, 0.95]))  # safe from a date that means "never"
        if times.clock.is_calendar:
            step = max(finest, min(DAY, span / _FEWEST_PERIODS))
        else:
            step = max(finest, span / _PLAIN_PERIODS)
        by_day = np.unique(times.values // step, return_inverse=True)[1]
        return cls(times.clock, float(step), by_day, blocks)

    @property
    def rows_a_day(self) -> float:
        n_days = int(self.by_day.max()) + 1
        return len(self.by_day) / n_days * DAY / self.step

    def take(self, rows: PerRow) -> "Periods":
        return Periods(self.clock, self.step, self.by_day[rows], self.by_block[rows])

    def correlation(self, codes: PerRow, n_ordered: int = 0) -> float:
        """Return the largest that is shown, among the sets of bins that a monitor watches."""
        width = max(int(codes.max()) + 1, n_ordered)
        found = []
        for periods in (self.by_day, self.by_block):
            n_cells = (int(periods.max()) + 1) * width
            counts = np.bincount(periods * width + codes, minlength=n_cells).reshape(-1, width)
            sizes = counts.sum(axis=1)
            counts[:, :n_ordered] = counts[:, :n_ordered].cumsum(axis=1)
            found.append(_correlation(counts, sizes))
        return max(found)


def _correlation(counts: Array, sizes: Array) -> float:
    """`counts` has a row for each period and a column for each set. Pairs of rows are compared."""
    n_rows = sizes.sum()
    totals = counts.sum(axis=0)
    is_common = np.minimum(totals, n_rows - totals) >= _FEWEST_ROWS_TO_VARY
    counts = counts[:, is_common]
    n_pairs = float(sizes @ (sizes - 1))
    if not (counts.size and n_pairs):
        return 0.0

    shares = counts.sum(axis=0) / n_rows
    squares = np.square(counts - np.outer(sizes, shares)).sum(axis=0)
    # The shares were measured on these very periods, which hides a part of their spread.
    hidden = float(sizes @ sizes) / n_rows**2
    if hidden == 1:
        return 0.0
    standardised = squares / (shares * (1 - shares))
    excess = standardised.max() / (1 - hidden) - n_rows
    is_shown = excess > _VARIATION_STANDARD_ERRORS * np.sqrt(2 * n_pairs)
    return min(float(excess / n_pairs), 1.0) if is_shown else 0.0
