"""How one backtest divides the rows, and the few rows from which its column is chosen."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..._data._columns import Column, as_float_matrix, get_columns
from ..._data._frames import Frame, SomeRows, column_names, is_numeric_matrix, is_sparse, read_once
from ..._data._times import Times, index_of, is_called_a_date
from ..._utils._arrays import PerRow, Positions, draw
from .._pooling import over_periods, over_units, periods_differ
from .._rates import Rate

ALONG_TIME = "time"
UNITS = "units"
WITHOUT_COPIES = "copies"
# The second part of a backtest along time: the model itself, on its bound rows in periods. A model
# that leans on the date scores all later rows as it does its last ones, which moves each class's
# recall and precision. A twin shows that for one last period, and these show how periods differ.
OWN_PERIODS = "own periods"
# No backtest: the model itself, on the rows that were set aside for it.
BOUND_ROWS = "bound rows"

# A twin learns from at most so many rows, or this share of a larger table. Its error is stated as
# it is: what more rows gain on a random row may be what they memorise, and no gain on a later one.
_TWIN_ROWS = 20_000
_TWIN_SHARE = 0.25
# As for the bound rows, more would narrow a bound by less than half a point.
_SCORED_ROWS = 30_000
# A twin has half the rows and is scored long after them, which leaves a margin. Periods on which
# the model itself is scored leave none, so they get this share of δ.
_WITHOUT_A_TWIN = 0.1
# The bound rows of one period are few, and their noise would widen every claim. So their drift
# counts only if it is greater than chance makes it in this share of tables.
_FALSE_DIFFERENCES = 0.1
# Enough rows that two of one customer meet, even in a large table.
_ROWS_SURVEYED_FOR_TRIALS = 12_000
_SURVEYED_SHARE = 0.025
_SURVEYED_CELLS = 1_000_000
_SURVEYED_COLUMNS = 500
_PROBED_ROWS = 30


@dataclass(frozen=True)
class Trial:
    """A twin is fitted on some rows, and scored on others that differ as the future will."""

    kind: str
    column: str | None
    # None if the model itself is scored, since it saw none of these rows.
    fitted: Positions | None
    scored: Positions
    # The block of each scored row, unless the rows are independent. Blocks of time have names.
    blocks: PerRow | None = None
    names: list[str] = field(default_factory=list)
    # Along time: the length of a block in words, the time of each scored row, and the first of
    # all the rows.
    period: str | None = None
    times: Times | None = None
    first_time: float = 0.0
    # Without copies: the share of the table's rows that repeat an earlier one.
    copied_share: float | None = None

    @cached_property
    def parts(self) -> list[Positions]:
        """The positions of each block among the scored rows."""
        if self.blocks is None:
            return [np.arange(len(self.scored))]
        return [np.flatnonzero(self.blocks == block) for block in range(self.blocks.max() + 1)]

    def pooled(self, rates: list[Rate], delta: float) -> Rate:
        """Return the rate of all its `parts`."""
        if self.blocks is None:
            return rates[0]
        return pooled(self.kind, rates, delta, has_twin=self.fitted is not None)


def pooled(kind: str, rates: list[Rate], delta: float, *, has_twin: bool) -> Rate:
    if kind == UNITS:
        return over_units(rates, delta)
    rate = over_periods(rates, drift_delta(delta, has_twin=has_twin))
    if kind == OWN_PERIODS and not periods_differ(rates, _FALSE_DIFFERENCES):
        return rate._replace(drift=0.0)
    return rate


def drift_delta(delta: float, *, has_twin: bool) -> float:
    """Return the δ at which to allow for the drift between periods."""
    return delta if has_twin else _WITHOUT_A_TWIN * delta


def most_twin_rows(n_rows: int) -> int:
    return max(_TWIN_ROWS, int(_TWIN_SHARE * n_rows))


def to_fit(rows: Positions, n_rows: int, rng: np.random.Generator) -> Positions:
    return at_most(rows, most_twin_rows(n_rows), rng)


def to_score(rows: Positions, rng: np.random.Generator) -> Positions:
    return at_most(rows, _SCORED_ROWS, rng)


def at_most(rows: Positions, limit: int, rng: np.random.Generator) -> Positions:
    if len(rows) <= limit:
        return rows
    return rows[draw(len(rows), limit, rng)]


class Survey:
    """The columns of a table that could hold a time or a key, on some of its rows.

    They are listed by position, and the levels of the index follow the last column.
    """

    def __init__(self, table: SomeRows | None) -> None:
        self.rows = np.zeros(0, dtype=np.intp)
        self.columns: dict[int, Column] = {}
        self.n_columns = 0
        if table is None or len(table.shape) > 2 or is_sparse(table.uncopied()[0]):
            return

        whole, self._kept = table.uncopied()
        self._whole = read_once(whole)
        n_rows = table.shape[0]
        self.n_columns = table.shape[1] if len(table.shape) == 2 else 0
        positions = self._without_measurements()[:_SURVEYED_COLUMNS]
        if not positions and index_of(self._whole) is None:
            return

        size = max(_ROWS_SURVEYED_FOR_TRIALS, int(_SURVEYED_SHARE * n_rows))
        size = min(size, _SURVEYED_CELLS // max(len(positions), 1))
        self.rows = at_most(np.arange(n_rows), size, np.random.default_rng(0))
        rows = SomeRows(self._whole, self._kept)
        some = (rows if len(self.rows) == n_rows else rows.part(self.rows)).copy()
        if positions:
            self.columns = dict(zip(positions, get_columns(some, positions), strict=True))
        index = index_of(some)
        if index is not None:
            self.columns |= dict(enumerate(get_columns(index), self.n_columns))

    def _without_measurements(self) -> list[int]:
        """A few rows of a matrix of numbers show which of its columns have fractions."""
        X = self._whole
        if isinstance(X, Frame) and X.is_small:
            X = as_float_matrix(X)
        if not (is_numeric_matrix(X) and self.n_columns):
            return list(range(self.n_columns))
        if self._kept is None:
            first = X[:_PROBED_ROWS]
        else:
            first = X[self._kept[:_PROBED_ROWS]]

        first = first.astype(np.float64)
        has_fractions = (first > np.floor(first)).any(axis=0)
        is_kept = ~has_fractions
        if isinstance(self._whole, Frame):  # a count of days has the hour as its fraction
            is_kept |= [is_called_a_date(name) for name in column_names(self._whole)]
        return list(np.flatnonzero(is_kept).tolist())

    def whole_column(self, position: int, rows: Positions | None = None) -> Column:
        """Return one of `columns` on these rows of the table, or on all."""
        if position < self.n_columns:
            (column,) = get_columns(self._whole, [position])
        else:
            (column,) = get_columns(index_of(self._whole), [position - self.n_columns])
        if self._kept is not None:
            rows = self._kept if rows is None else self._kept[rows]
        return column if rows is None else column.take(rows)
