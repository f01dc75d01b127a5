"""When each row happened: read from a column, an index or an array, or recognised in a table."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_like_dataframe, is_pandas_like_series

from .._utils._arrays import Array, PerRow, Positions, Table
from .._utils._saving import saved_as
from ._cells import DURATION, NUMBER, TIME, holds_no_value, read_cell
from ._columns import CATEGORICAL, RANK, Column, column_at
from ._field import Field
from ._frames import Frame, column_labels, column_names, find_columns, is_series
from ._inference import infer_field
from ._inputs import as_vector
from ._notation import parse
from ._notes import gathering, quoted

DAY = 86_400
THE_INDEX = "the index"
# Whole numbers are dates if they have a year in this range, alone or before a month and a day.
_FIRST_YEAR = 1900
_LAST_YEAR = 2100
_YEAR = 4
_MONTH = 6
_DATE = 8
# The other cells may be codes for a missing value, such as 0 or 9999.
_LEAST_SHARE_OF_DATES = 0.9
_CELLS_PROBED_FOR_DATES = 30
# A count of days or seconds could be any other number, so its column must be called a date.
_DATE_WORDS = {"date", "datetime", "timestamp"}
# By their ticks in a day, the counts at the start of 1970: that of spreadsheets, and Unix times in
# seconds, milliseconds and microseconds. From 1975 to 2100 no two of them overlap.
_COUNTS_IN_1970 = {1: 25_569, DAY: 0, DAY * 10**3: 0, DAY * 10**6: 0}
_FIRST_COUNTED_DAY = 1826
_LAST_COUNTED_DAY = 47_482
_LENGTHS = {
    "year": 365.25 * DAY,
    "month": 365.25 * DAY / 12,
    "week": 7 * DAY,
    "day": DAY,
    "hour": 3600,
    "minute": 60,
    "second": 1,
}


@saved_as("clock")
@dataclass(frozen=True)
class Clock:
    """How the time of a row is read."""

    # The column or the level of the index. None if the times came apart from X.
    column: str | None
    field: Field
    # If whole numbers stand for dates: 4 for years, 6 for YYYYMM and 8 for YYYYMMDD.
    n_digits: int = 0
    # If numbers count the time since some date: how many make a day.
    ticks_a_day: int = 0

    @classmethod
    def infer(cls, column: Column) -> Self | None:
        """Return None if its values have no order."""
        cells = _without_categories(column)
        if cells.is_ordered:
            field = infer_field(cells, None, 1, marked=False)
        else:
            field = _written_field(cells)
        if field.kind not in (NUMBER, TIME, DURATION):
            ranks = infer_field(column, None, 1, marked=False) if column.kind == RANK else None
            return None if ranks is None else cls(column.name, ranks)
        if field.kind != NUMBER or field.origin:
            return cls(column.name, field)

        numbers = field.numbers(cells)
        ticks_a_day = _count_ticks(numbers) if is_called_a_date(column.name) else 0
        if ticks_a_day:
            return cls(column.name, field, ticks_a_day=ticks_a_day)
        return cls(column.name, field, _count_digits(numbers))

    @property
    def is_calendar(self) -> bool:
        return self.field.kind == TIME or self.n_digits > 0 or self.ticks_a_day > 0

    def read(self, column: Column) -> PerRow:
        """Return floats, with NaN for a missing time. Dates are in seconds since 1970."""
        cells = column if self.field.kind == RANK else _without_categories(column)
        numbers = np.asarray(self.field.numbers(cells), dtype=np.float64)
        if self.ticks_a_day:
            return (numbers - _COUNTS_IN_1970[self.ticks_a_day]) * (DAY / self.ticks_a_day)
        return _as_seconds(numbers, self.n_digits) if self.n_digits else numbers

    def written(self, time: float) -> str:
        if self.field.kind == RANK:
            return str((self.field.categories or [])[int(time)])
        if self.ticks_a_day:
            return Field(TIME).written(time)
        if not self.n_digits:
            return self.field.written(time, digits=12)
        unit = {_YEAR: "Y", _MONTH: "M", _DATE: "D"}[self.n_digits]
        return str(np.datetime64(int(time), "s").astype(f"M8[{unit}]"))

    def written_length(self, length: float) -> str:
        """Return a span of time in round words, such as "3 months"."""
        if not self.is_calendar and self.field.kind != DURATION:
            rounded = float(f"{length:.2g}")
            return f"{rounded:,.12g} in its units"
        # A length of 11.9 months is a year, and so is one of 13.
        fitting = (unit for unit, seconds in _LENGTHS.items() if _is_round(length / seconds))
        unit = next(fitting, "second")
        count = round(length / _LENGTHS[unit]) or float(f"{length:.1g}")
        return f"{count:,} {unit}" if count == 1 else f"{count:,} {unit}s"


def _is_round(count: float) -> bool:
    return count >= 2 or 0.9 <= count <= 1.15


def _without_categories(column: Column) -> Column:
    """The categories of a categorical column may be years or dates."""
    if column.kind not in (CATEGORICAL, RANK):
        return column
    codes, categories = column.distinct
    return Column(column.name, np.array([*categories, None], dtype=object)[codes])


def _written_field(column: Column) -> Field:
    """A few numerals, which the voters would take for names, are numbers here."""
    with gathering():  # the voters have their own say about the column
        field = infer_field(column, None, 1, marked=False)
    if field.kind != CATEGORICAL:
        return field
    readings = [read_cell(value) for value in column.distinct[1] if not holds_no_value(value)]
    are_numbers = all(reading and reading.kind == NUMBER for reading in readings)
    return Field(NUMBER, is_loose=True) if readings and are_numbers else field


def is_called_a_date(name: str) -> bool:
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return not _DATE_WORDS.isdisjoint(map(str.lower, words))


def _count_ticks(numbers: PerRow) -> int:
    """Return the ticks in a day by which these numbers count the time, or 0 if they do not."""
    present = numbers[np.isfinite(numbers)]
    for ticks_a_day, start in _COUNTS_IN_1970.items():
        days = (present - start) / ticks_a_day
        is_date = (days >= _FIRST_COUNTED_DAY) & (days <= _LAST_COUNTED_DAY)
        if is_date.sum() > _LEAST_SHARE_OF_DATES * len(present):
            return ticks_a_day
    return 0


def _count_digits(numbers: PerRow) -> int:
    """Return the number of digits of the dates that these numbers are, or 0 if they are none."""
    present = numbers[np.isfinite(numbers)]
    if not len(present) or (present != np.floor(present)).any():
        return 0
    n_digits = len(str(int(np.quantile(present, 0.5, method="lower"))))
    if n_digits not in (_YEAR, _MONTH, _DATE):
        return 0
    if np.isfinite(_as_seconds(present, n_digits)).mean() >= _LEAST_SHARE_OF_DATES:
        return n_digits
    return 0


def _as_seconds(numbers: PerRow, n_digits: int) -> PerRow:
    """Return NaN for a number that is no date."""
    whole = np.nan_to_num(numbers).clip(0, 10**_DATE).astype(np.int64)
    full = {_YEAR: 10_000 * whole + 101, _MONTH: 100 * whole + 1, _DATE: whole}[n_digits]
    year = full // 10_000
    month = full // 100 % 100
    day = full % 100
    is_date = (year >= _FIRST_YEAR) & (year <= _LAST_YEAR)
    is_date &= (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    months = np.where(is_date, 12 * (year - 1970) + month - 1, 0).astype("M8[M]")
    days = months.astype("M8[D]").astype(np.int64) + day - 1
    return np.where(is_date, DAY * days, np.nan)


def calendar_of(column: Column) -> Clock | None:
    """Return its clock if it holds dates. It reads any stray cell as a missing time."""
    with gathering(), suppress(TypeError, ValueError):  # only the user's own steps understand it
        clock = Clock.infer(column) if _may_hold_dates(column) else None
        if clock is not None and clock.is_calendar:
            return replace(clock, field=replace(clock.field, strays_are_missing=True))
    return None


def _may_hold_dates(column: Column) -> bool:
    """A look at a few cells spares most columns the rest."""
    if is_called_a_date(column.name):
        return True
    if column.is_ordered and column.kind != NUMBER:
        return column.kind == TIME
    numbers = column.numbers() if column.is_ordered else column.boxed_numbers
    if numbers is not None:
        some = numbers[:: 1 + len(numbers) // _CELLS_PROBED_FOR_DATES]
        return bool(((some >= _FIRST_YEAR) & (some == np.floor(some))).any())
    return any(map(_may_be_a_date, column.distinct[1][:_CELLS_PROBED_FOR_DATES]))


def _may_be_a_date(value: Any) -> bool:
    parsed = parse(value)
    return not parsed.unit and any(
        reading.kind == TIME or reading.value >= _FIRST_YEAR for reading in parsed.readings.values()
    )


def index_of(X: Table) -> Table | None:
    """Return a pandas index as a frame, unless it only numbers the rows."""
    native = X.native if isinstance(X, Frame) else X
    if not (is_pandas_like_dataframe(native) or is_pandas_like_series(native)):
        return None
    index: Any = native.index
    if index.nlevels == 1 and index.name is None and index.dtype.kind in "iuf":
        return None
    names = [THE_INDEX if name is None else str(name) for name in index.names]
    # Names that recur get primes, since a frame needs distinct ones.
    names = [name + "'" * names[:level].count(name) for level, name in enumerate(names)]
    frame = Frame(index.to_frame(index=False, name=names if names[1:] else names[0]))
    if not isinstance(X, Frame) or X.rows is None:
        return frame
    return frame.take(X.rows)


class Times(NamedTuple):
    """The time of each row."""

    clock: Clock
    values: PerRow

    def take(self, rows: Positions | None) -> "Times":
        return self if rows is None else self._replace(values=self.values[rows])


def check_time(time: Any, tables: list[Table], n_rows: int) -> Times | bool:
    """Read `time=`. Return True if a time is to be looked for, and False if there is none.

    A label names a column, or a level of the index, in the first of the `tables` that has it.
    """
    if time is None or isinstance(time, bool | np.bool_):
        return time is None or bool(time)
    column = time_column(time, tables, n_rows)
    clock = Clock.infer(column)
    if clock is None:
        raise ValueError(
            f"time must hold dates or numbers, but {column.name!r} holds "
            f"{quoted(column.distinct[1]) or 'no value'}. Convert it, with pandas.to_datetime for "
            "instance, or give it an ordered categorical type."
        )
    if not is_label(time):
        clock = replace(clock, column=None)
    return Times(clock, require_times(clock.read(column), column))


def require_label(time: Any) -> None:
    if not (time is None or isinstance(time, bool | np.bool_) or is_label(time)):
        raise ValueError(
            "With a Dask collection, time must be the label of a column of X, or False. For times "
            "that the model must not see, make them the named index of the frame."
        )


def is_label(time: Any) -> bool:
    return isinstance(time, str | int | np.integer)


def time_column(time: Any, tables: list[Table], n_rows: int) -> Column:
    if is_label(time):
        return _named_column(time, tables)
    if is_series(time):
        cells: Any = nw.from_native(time, series_only=True)
    elif isinstance(time, list | tuple):
        cells = np.array(time, dtype=object)
    else:
        cells = as_vector(time)
    if cells.shape != (n_rows,):
        raise ValueError(
            f"time must be the label of a column, a value for each of the {n_rows:,} rows of X, or "
            f"False; got a {type(time).__name__} of shape {cells.shape}."
        )
    return Column("time", cells)


def _named_column(label: Any, tables: list[Table]) -> Column:
    def position_in(table: Table) -> int:
        width = table.shape[1] if len(table.shape) == 2 else 0
        return find_columns([label], column_labels(table), width, "time")[0]

    indexes = [index_of(table) for table in tables] if isinstance(label, str) else []
    for table in [*tables, *filter(None, indexes)]:
        with suppress(ValueError):
            return column_at(table, position_in(table))
    return column_at(tables[0], position_in(tables[0]))  # which says what is wrong


def find_by_name(name: str | None, tables: list[Table]) -> Column | None:
    """Return the column, or the level of the index, that a `Clock` is named after."""
    for table in [*tables, *filter(None, map(index_of, tables))]:
        names = column_names(table) if len(table.shape) == 2 else []
        if name is not None and name in names:
            return column_at(table, names.index(name))
    return None


def require_times(times: PerRow, column: Column) -> Array:
    is_bad = ~np.isfinite(times)
    if is_bad.any():
        row = int(is_bad.argmax())
        raise ValueError(
            f"{column.name!r} has no valid time in {is_bad.sum():,} row(s), first in row {row}, "
            f"which holds {column.data[row]!r:.40}. Give every row a time, or drop those rows."
        )
    return times
