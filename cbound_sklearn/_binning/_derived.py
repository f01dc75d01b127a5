"""Columns that trees derive from one or two others: rates, counts, and the parts of a date.

Each is a table from a *key* to a bin, and so a fixed function of one row.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._data._cells import TIME
from .._data._columns import get_columns
from .._data._frames import take_rows
from .._data._times import DAY
from .._utils._arrays import Array, BinCodes, Positions, Table, narrowed
from .._utils._saving import are_indices, require_intact, saved_as
from ._binning import Binning

# A table of up to so many cells is looked up directly, and a larger one is searched.
_MOST_DENSE_CELLS = 1 << 20


def count_keys(binning: Binning, column: int) -> int:
    if column in binning.category_bins:
        return len(binning.category_bins[column]) + 2
    return binning.size(column)


class Inputs:
    """The columns of some rows, as derived columns read them. Each is read once.

    A column's key is its bin. Where categories share bins, it is their `Field.positions`.
    """

    def __init__(
        self,
        binning: Binning,
        columns: Positions,
        codes: BinCodes,
        X: Table,
        rows: Positions | None,
    ) -> None:
        """`codes` are the bins of these `columns` on these `rows` of X."""
        self.binning = binning
        self._columns = columns
        self._codes = codes
        self._X = X
        self._rows = rows
        self._read: dict[int, Array] = {}

    def keys(self, column: int) -> Array:
        if column in self.binning.category_bins:
            return self._values(column)
        return np.asarray(self._codes[np.searchsorted(self._columns, column)])

    def seconds(self, column: int) -> Array:
        """Return times as seconds since 1970, with NaN for missing ones."""
        return self._values(column)

    def _values(self, column: int) -> Array:
        if column not in self._read:
            field = self.binning.schema[column]
            cells = get_columns(self._X, [column])[0]
            is_time = field.kind == TIME
            values = field.numbers(cells) if is_time else narrowed(field.positions(cells))
            self._read[column] = take_rows(values, self._rows)
        return self._read[column]


def join_keys(keys: list[Array], n_keys: list[int]) -> Array:
    """Number the cells of one column or of two."""
    cells = keys[0].astype(np.intp)
    if len(keys) > 1:
        cells *= n_keys[1]
        cells += keys[1]
    return cells


@saved_as("cell_column")
@dataclass(frozen=True)
class CellColumn:
    """A number for each cell of one or two columns, such as the rate of a class in it."""

    # What the number is, such as "count".
    measure: str
    inputs: list[int]
    n_keys: list[int]
    # The cells that are listed, as from `join_keys` and in order, and the bin of each.
    cells: Array
    bins: Array
    unlisted_bin: int
    # The numbers at which each bin gives way to the next.
    cuts: Array

    def check_loaded(self) -> None:
        has_bins = self.cells.shape == self.bins.shape and self.bins.dtype == np.uint8
        is_listed = are_indices(self.cells, np.prod(self.n_keys))
        require_intact(has_bins and is_listed, "a derived column has lost its table")

    def can_read(self, binning: Binning, columns: Positions) -> bool:
        if not (1 <= len(self.inputs) <= 2 and np.isin(self.inputs, columns).all()):
            return False
        return self.n_keys == [count_keys(binning, column) for column in self.inputs]

    def codes(self, inputs: Inputs) -> Array:
        cells = join_keys(list(map(inputs.keys, self.inputs)), self.n_keys)
        if self._dense is not None:
            return self._dense.take(cells)
        places = np.searchsorted(self.cells, cells)
        is_listed = np.append(self.cells, -1)[places] == cells
        bins = np.append(self.bins, 0)[places]
        return np.where(is_listed, bins, self.unlisted_bin).astype(np.uint8)

    @cached_property
    def _dense(self) -> Array | None:
        n_cells = np.prod(self.n_keys)
        if n_cells > _MOST_DENSE_CELLS:
            return None
        table = np.full(n_cells, self.unlisted_bin, np.uint8)
        table[self.cells] = self.bins
        return table

    @property
    def n_bins(self) -> int:
        return len(self.cuts) + 1


class Cycle(NamedTuple):
    """A time's key is the number of whole units since 1970, modulo the length of `bins`."""

    unit_seconds: int
    bins: Array
    # The number that bin 0 stands for.
    first: int


_HOUR = 3600
# The calendar repeats after four years from 1901 to 2099. Further off, it slips a day a century.
_FOUR_YEARS = np.arange("1970", "1974", dtype="datetime64[D]")
_MONTH_OF_A_DAY = _FOUR_YEARS.astype("datetime64[M]")
CYCLES = {
    "hour": Cycle(_HOUR, np.arange(24), first=0),
    # 1970 began on a Thursday, and Monday is 0.
    "weekday": Cycle(DAY, (np.arange(7) + 3) % 7, first=0),
    "day": Cycle(DAY, (_FOUR_YEARS - _MONTH_OF_A_DAY).astype(np.intp), first=1),
    "month": Cycle(DAY, _MONTH_OF_A_DAY.astype(np.intp) % 12, first=1),
}


@saved_as("date_part")
@dataclass(frozen=True)
class DatePart:
    """One of `CYCLES`, in UTC if the column has a time zone."""

    measure: str
    inputs: list[int]

    def check_loaded(self) -> None:
        require_intact(self.measure in CYCLES, "it reads an unknown part of a date")

    @property
    def cycle(self) -> Cycle:
        return CYCLES[self.measure]

    @property
    def cuts(self) -> Array:
        return np.arange(self.cycle.bins.max()) + self.cycle.first + 0.5

    @property
    def unlisted_bin(self) -> int:
        """That of a missing time, which is the last."""
        return len(self.cuts) + 1

    @property
    def n_bins(self) -> int:
        return len(self.cuts) + 2

    def can_read(self, binning: Binning, columns: Positions) -> bool:
        (column,) = self.inputs
        return column in columns and binning.schema[column].kind == TIME

    def codes(self, inputs: Inputs) -> Array:
        units = np.floor(inputs.seconds(self.inputs[0]) / self.cycle.unit_seconds)
        is_known = np.isfinite(units)
        keys = np.where(is_known, units, 0).astype(np.int64) % len(self.cycle.bins)
        return np.where(is_known, self.cycle.bins[keys], self.unlisted_bin).astype(np.uint8)


Derived = CellColumn | DatePart


def derived_name(derived: Derived, names: list[Any]) -> str:
    return f"{derived.measure}({', '.join(names[column] for column in derived.inputs)})"


def with_derived_codes(codes: BinCodes, derived: list[Derived], inputs: Inputs) -> BinCodes:
    return np.vstack([codes, *(each.codes(inputs) for each in derived)]) if derived else codes
