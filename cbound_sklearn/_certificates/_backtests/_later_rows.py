"""The backtest along time: find the time of each row, and cut the later rows into periods."""

import numpy as np

from ..._data._field import Field
from ..._data._notes import gathering
from ..._data._times import DAY, Clock, Times, calendar_of
from ..._utils._arrays import PerRow, Positions
from ._trial import (
    ALONG_TIME,
    OWN_PERIODS,
    Survey,
    Trial,
    at_most,
    most_twin_rows,
    to_fit,
    to_score,
)

ORDER_OF_THE_ROWS = "the order of the rows"
_MOST_PERIODS = 8
_PERIOD_ROWS = 15
# To have two later periods, the twin may do with this share of the rows in place of half.
_LEAST_EARLIER_SHARE = 0.25
# A column in which fewer rows have a date is about something that happened to some of them.
_LEAST_DATED_SHARE = 0.5
_ROWS_PROBED_FOR_A_TIME = 300


def find_times(survey: Survey, n_rows: int) -> tuple[Times, int] | None:
    """Return the times in the column of dates with the latest median, and its position.

    Dates of birth, and other dates of the past, lie before that of the row itself. On a large table
    only some rows are read, and the others get NaN.
    """
    rng = np.random.default_rng(0)
    probed = at_most(np.arange(len(survey.rows)), _ROWS_PROBED_FOR_A_TIME, rng)
    found = {}
    for position, column in survey.columns.items():
        clock = calendar_of(column)
        if clock is None:
            continue
        with gathering():
            times = clock.read(column.take(probed))
        present = times[np.isfinite(times)]
        if len(present) >= _LEAST_DATED_SHARE * len(times):
            found[position] = (np.ptp(present) > 0, np.median(present)), clock
    for position in sorted(found, key=lambda position: found[position][0], reverse=True):
        clock = found[position][1]
        rows = at_most(np.arange(n_rows), 2 * most_twin_rows(n_rows), rng)
        times = np.full(n_rows, np.nan)
        try:
            with gathering():
                times[rows] = clock.read(survey.whole_column(position, rows))
        except ValueError:  # the other rows are written in another way
            continue
        return Times(clock, times), position
    return None


def in_order_of_the_rows(n_rows: int) -> Times:
    return Times(Clock(ORDER_OF_THE_ROWS, Field()), np.arange(1.0, n_rows + 1))


def along_time(times: Times, *, has_twin: bool, rng: np.random.Generator) -> Trial | None:
    """Return None if all the rows have one time. Rows of one time always stay together."""
    dated = np.flatnonzero(np.isfinite(times.values))
    moments, sizes = np.unique(times.values[dated], return_counts=True)
    if len(moments) < 2:
        return None
    fitted = None
    first = 0
    if has_twin:
        first = _first_later(sizes)
        is_later = times.values[dated] >= moments[first]
        fitted = to_fit(dated[~is_later], len(times.values), rng)
        dated = dated[is_later]

    scored = to_score(dated, rng)
    starts = _period_starts(times.values[scored])
    blocks = np.searchsorted(starts, times.values[scored], side="right") - 1
    # Of the later rows, the median is safe from a far date that stands for "never".
    if len(starts) > 1:
        lengths = np.diff(starts)
    else:
        lengths = moments[-1:] - moments[-2]

    length = float(np.median(lengths))
    names = []
    for block in range(len(starts)):
        in_the_block = times.values[scored[blocks == block]]
        names.append(_name(times.clock, in_the_block, length))

    period = times.clock.written_length(length)
    if times.clock.column == ORDER_OF_THE_ROWS:
        period = f"{length:,.0f} rows"
    return Trial(
        ALONG_TIME,
        times.clock.column,
        fitted,
        scored,
        blocks,
        names=names,
        period=period,
        times=times.take(scored),
        first_time=float(moments[0]),
    )


def own_periods(times: Times, bound_rows: Positions, rng: np.random.Generator) -> Trial | None:
    """Return None if the bound rows have fewer than two times."""
    scored = to_score(bound_rows[np.isfinite(times.values[bound_rows])], rng)
    own = times.take(scored)
    if not len(scored) or not np.ptp(own.values):
        return None
    # They span twice the time of the later rows.
    starts = _period_starts(own.values, 2 * _MOST_PERIODS)
    blocks = np.searchsorted(starts, own.values, side="right") - 1
    return Trial(OWN_PERIODS, times.clock.column, None, scored, blocks, times=own)


def _first_later(sizes: Positions) -> int:
    """Return the first of the later times, given the number of rows at each time in order."""
    earlier_shares = np.cumsum(sizes)[:-1] / sizes.sum()
    first = 1 + int(np.abs(earlier_shares - 0.5).argmin())
    is_last = first == len(sizes) - 1
    if is_last and first > 1 and earlier_shares[first - 2] >= _LEAST_EARLIER_SHARE:
        return first - 1
    return first


def _period_starts(times: PerRow, most: int = _MOST_PERIODS) -> PerRow:
    """Return the first time of each period. They have about as many rows each."""
    moments, sizes = np.unique(times, return_counts=True)
    n_periods = int(np.clip(len(times) // _PERIOD_ROWS, 2, most))
    n_before = np.cumsum(sizes) - sizes
    wanted = len(times) * np.arange(n_periods) / n_periods
    nearest = np.abs(n_before - wanted[:, None]).argmin(axis=1)
    if not nearest.any():  # the first time has nearly all the rows
        nearest = np.array([0, min(len(moments) - 1, 1)])
    return np.asarray(moments[np.unique(nearest)])


def _name(clock: Clock, times: PerRow, length: float) -> str:
    first = clock.written(times.min())
    last = clock.written(times.max())
    if clock.is_calendar and length >= 7 * DAY:  # the time of day is of no interest
        first = first.partition("T")[0]
        last = last.partition("T")[0]
    return first if first == last else f"{first} to {last}"
