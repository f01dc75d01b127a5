"""One column of a dense table: the kind that it is declared with, and its values."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Complex, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._utils._arrays import Array, PerRow, Positions, Table
from ._cells import DURATION, LOCAL, NAIVE, NUMBER, TIME, UTC, is_missing, seconds
from ._frames import (
    Frame,
    as_frame,
    is_frame,
    is_sparse,
    printed_name,
    read_once,
)

CATEGORICAL = "categories"
RANK = "ordered categories"
# Text and objects, whose type says nothing of what they hold.
LOOSE = "text"

# With fewer rows than this, a Python loop beats the set-up of a frame library's operations.
_FEW_ROWS_TO_FETCH = 2000
_LARGEST_PLAIN_INTEGER = 1 << 51
_PLAIN_NUMBER_TYPES = {float, int, bool, type(None), np.float64, np.float32, np.int64, np.int32}
_KIND_BY_DTYPE = dict.fromkeys("biuf", NUMBER) | {"M": TIME, "m": DURATION}
_NUMBER_TYPES = {"Boolean": "bool"} | {
    f"{kind}{bits}": f"{kind.lower()}{bits}"
    for kind in ("Int", "UInt", "Float")
    for bits in (8, 16, 32, 64)
}


class Column:
    """`data` is a 1-D array or a narwhals Series."""

    def __init__(self, name: str, data: Any) -> None:
        self.name = name
        self._data = data
        self.dtype = data.dtype
        if not isinstance(data, np.ndarray) and self.dtype in (nw.Unknown, nw.Object):
            self._data = data.to_numpy()
            self.dtype = self.data.dtype
        self._is_array = isinstance(self.data, np.ndarray)
        self.kind = self._declared_kind()

    def __len__(self) -> int:
        return len(self.data)

    @property
    def data(self) -> Any:
        return self._data

    def take(self, rows: Positions) -> "Column":
        """Return just what a column of these rows alone would be."""
        if not self.is_ordered and self.boxed_numbers is None:
            with suppress(TypeError):
                codes, values = self.distinct
                # Of equal objects, such as 1 and True, the one that came first stands for all.
                if self.kind != LOOSE or all(type(value) is str for value in values):
                    return _Coded(
                        name=self.name,
                        kind=self.kind,
                        codes=codes.take(rows),
                        categories=values,
                        order=self.order,
                        cells=lambda: self._cells(rows),
                    )
        return Column(self.name, self.data[rows])

    def cells(self, rows: Positions) -> "Column":
        """Do as `take` does, without a look at the other rows."""
        return Column(self.name, self._cells(rows))

    def varied_texts(self) -> list[str] | None:
        """Return its cells if they are many and mostly distinct, with "" for those of no text."""
        if self.kind != LOOSE or len(self) <= _FEW_ROWS_TO_FETCH:
            return None
        first = self.cells(np.arange(_FEW_ROWS_TO_FETCH))
        if len(first.distinct[1]) < _FEW_ROWS_TO_FETCH // 4:
            return None
        cells = self.data.tolist() if self._is_array else self.data.to_list()
        return [cell if type(cell) is str else "" for cell in cells]

    def _cells(self, rows: Positions) -> Any:
        is_text = not isinstance(self.data, np.ndarray) and self.data.dtype == nw.String
        # Arrow cannot pick rows from views of strings.
        return (self.data.cast(nw.String) if is_text else self.data)[rows]

    @property
    def plain(self) -> Array | None:
        """Its array, if that holds NumPy's own numbers."""
        return self._data if self._is_array and self.kind == NUMBER else None

    def _declared_kind(self) -> str:
        dtype = self.dtype
        if self._is_array:
            if dtype.kind == "c":
                raise ValueError(f"Complex data not supported: column {self.name!r}.")
            return _KIND_BY_DTYPE.get(dtype.kind, LOOSE)
        if dtype.is_numeric() or dtype.is_boolean():
            return NUMBER
        if isinstance(dtype, nw.Categorical):
            return RANK if self._has_ordered_categories() else CATEGORICAL
        if isinstance(dtype, nw.Enum):
            return RANK
        if isinstance(dtype, nw.Datetime | nw.Date):
            return TIME
        return DURATION if isinstance(dtype, nw.Duration) else LOOSE

    def _has_ordered_categories(self) -> bool:
        """Make up for two wrong answers from narwhals."""
        if self.data.implementation.is_polars():  # before 1.32, order of appearance would count
            return False
        try:
            return nw.is_ordered_categorical(self.data)
        except AttributeError:  # an Arrow dictionary inside pandas
            self._data = as_frame(self.data.alias("it").to_frame().to_arrow()).get_column("it")
            return nw.is_ordered_categorical(self.data)

    @property
    def is_ordered(self) -> bool:
        """Say whether its type is one that `numbers` can read."""
        return self.kind in (NUMBER, TIME, DURATION)

    @property
    def zone(self) -> str:
        name = getattr(self.dtype, "time_zone", None)
        if name is None:
            return NAIVE
        return UTC if name in ("UTC", "Etc/UTC", "+00:00") else LOCAL

    def order(self) -> list[Any]:
        """Return the declared categories of an ordered categorical column."""
        is_enum = isinstance(self.dtype, nw.Enum)
        return _plain(
            list(self.dtype.categories if is_enum else self.data.cat.get_categories().to_list())
        )

    def numbers(self) -> Array:
        """Return floats with NaN for missing values. Times and durations are in seconds."""
        data = self.data
        if not self._is_array:
            if self.dtype.is_decimal():  # the direct cast does not round to the nearest float
                data = data.cast(nw.String).cast(nw.Float64)
            elif isinstance(self.dtype, nw.Int128 | nw.UInt128):
                data = data.cast(nw.Float64)
            series = data
            data = data.to_numpy()
            if data.dtype == object:
                wider = nw.Datetime("ms") if self.kind == TIME else nw.Float64()
                data = series.cast(wider).to_numpy()
        if data.dtype.kind in "mM":
            return np.asarray(seconds(data))
        return np.asarray(data if data.dtype == np.float32 else data.astype(np.float64, copy=False))

    @cached_property
    def boxed_numbers(self) -> Array | None:
        """Floats, if the column holds only number objects, which need no look one by one."""
        return unboxed(self.data) if self._is_array else None

    def typed_numbers(self) -> Array | None:
        """Return floats if its type, or that of all its objects, says that it is ordered."""
        return self.numbers() if self.is_ordered else self.boxed_numbers

    @cached_property
    def distinct(self) -> tuple[Array, list[Any]]:
        """Each row's index among the distinct values, or -1 where it is missing; and the values."""
        if isinstance(self.dtype, nw.List | nw.Array | nw.Struct):
            raise TypeError(f"Column {self.name!r} holds nested values of type {self.dtype}.")
        try:
            codes, values = self._factorize()
        except TypeError as error:
            raise TypeError(
                f"Column {self.name!r} cannot be read ({error}): each cell of the X argument must "
                "be a string, a date or a number."
            ) from error
        if all(type(value) is str for value in values):
            return codes, values

        values = _plain(values)
        if any(isinstance(value, Complex) and not isinstance(value, Real) for value in values):
            raise ValueError(f"Complex data not supported: column {self.name!r}.")
        present = np.array([*(not is_missing(value) for value in values), False])
        renumbered = np.where(present, np.cumsum(present) - 1, -1)
        return renumbered[codes], [v for v, kept in zip(values, present, strict=False) if kept]

    def _factorize(self) -> tuple[Array, list[Any]]:
        data = self.data
        if self._is_array and self.dtype.kind not in "OT":
            values, codes = np.unique(data, return_inverse=True)
            return codes, list(values) if self.dtype.kind in "mM" else values.tolist()
        if len(data) > _FEW_ROWS_TO_FETCH and isinstance(self.dtype, nw.Categorical | nw.Enum):
            return _replace_by_codes(data)
        # Objects count as text if the first cells are, and this cast keeps the others as they are.
        if len(data) > _FEW_ROWS_TO_FETCH and isinstance(self.dtype, nw.String):
            with suppress(NotImplementedError):  # Arrow's views of strings
                return _replace_by_codes(data.cast(nw.Categorical))
        cells = data.tolist() if self._is_array else data.to_list()
        index = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        return np.fromiter(map(index.__getitem__, cells), np.intp, len(cells)), list(index)


class _Coded(Column):
    """Positions in a list of categories, or -1 if missing. The frame library gives no more."""

    dtype = None
    _is_array = False

    def __init__(
        self,
        name: str,
        kind: str,
        codes: PerRow,
        categories: list[Any],
        order: Callable[[], list[Any]],
        cells: Callable[[], Any],
    ) -> None:
        self.name = name
        self.kind = kind
        self._codes = codes
        self._categories = categories
        self._order = order
        self._fetch = cells

    def __len__(self) -> int:
        return len(self._codes)

    @cached_property
    def data(self) -> Any:
        return self._fetch()

    def order(self) -> list[Any]:
        return self._order()

    def _factorize(self) -> tuple[Array, list[Any]]:
        """List the categories that occur, in the order in which they first do."""
        codes = self._codes
        n_rows = len(self._codes)
        n_categories = len(self._categories)
        used = [code for code in dict.fromkeys(codes[:100].tolist()) if code >= 0]
        if n_rows > 100 and len(used) < n_categories:
            firsts = np.full(n_categories + 1, n_rows)
            np.minimum.at(firsts, codes, np.arange(n_rows))
            n_used = np.count_nonzero(firsts[:-1] < n_rows)
            used = np.argsort(firsts[:-1])[:n_used].tolist()
        renumbered = np.full(n_categories + 1, -1, np.int32)
        renumbered.put(used, range(len(used)))
        return renumbered.take(codes), [self._categories[code] for code in used]


def unboxed(cells: Table) -> Array | None:
    """Return an array of number objects as floats. NumPy would read text too, in its own way."""
    if isinstance(cells, np.ndarray) and cells.dtype == object:
        if set(map(type, cells.flat)) <= _PLAIN_NUMBER_TYPES:
            return cells.astype(np.float64)
        return None
    return None


def _replace_by_codes(series: Any) -> tuple[Array, list[Any]]:
    values = series.drop_nulls().unique(maintain_order=True).to_list()
    if not values:
        return np.full(len(series), -1), []
    codes = series.replace_strict(values, range(len(values)), default=-1, return_dtype=nw.Int64)
    return codes.to_numpy(), values


def _plain(values: list[Any]) -> list[Any]:
    """Unwrap NumPy's scalars, except its times, which would turn into bare integers."""
    return [
        value.item() if isinstance(value, np.generic) and value.dtype.kind not in "mM" else value
        for value in values
    ]


def get_columns(X: Table, positions: Sequence[int] | Positions | None = None) -> list[Column]:
    wanted = range(X.shape[1]) if positions is None else list(map(int, positions))
    if not is_frame(X):
        return [Column(f"x{position}", X[:, position]) for position in wanted]
    frame = read_once(X)
    unread = [j for j in wanted if j not in frame.columns]
    if unread:
        # All will be asked for, and they are cheaper together.
        if frame is X and not frame.whole:
            unread = list(range(X.shape[1]))
        frame.columns.update(zip(unread, _read(frame, unread), strict=True))
    return [frame.columns[j] for j in wanted]


def _read(frame: Frame, positions: list[int]) -> list[Column]:
    native = frame.native
    names = [frame.names[j] for j in positions]
    if frame.whole:
        return [column.take(frame.rows) for column in get_columns(frame.whole, positions)]
    if not nw.dependencies.is_pandas_dataframe(native):
        table = as_frame(native)
        return [_from_series(printed_name(name), table.get_column(name)) for name in names]
    if 2 * len(names) < frame.shape[1]:
        return [_from_pandas(printed_name(name), native[name]) for name in names]
    series = [each for _, each in native.items()]  # twice as fast for each
    return [_from_pandas(printed_name(frame.names[j]), series[j]) for j in positions]


def _from_series(name: str, series: Any) -> Column:
    is_plain = str(series.dtype) in _NUMBER_TYPES and not series.null_count()
    array = series.to_numpy() if is_plain else None
    return Column(name, series if array is None or array.dtype == object else array)


def _from_pandas(name: str, series: Any) -> Column:
    """Read the usual types directly, in a fifth of the time that narwhals takes to name them."""

    def wrapped() -> Any:
        return nw.from_native(series, series_only=True)

    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return Column(name, series.values)
    if dtype.name == "category" and len(dtype.categories) <= max(len(series), 300):
        kind = RANK if dtype.ordered else CATEGORICAL
        categories = dtype.categories.tolist()
        return _Coded(
            name=name,
            kind=kind,
            codes=series.array.codes,
            categories=categories,
            order=lambda: _plain(categories),
            cells=wrapped,
        )
    if dtype.name in ("object", "str", "string") and len(series) <= _FEW_ROWS_TO_FETCH:
        return Column(name, series.to_numpy(object))
    return Column(name, wrapped())


def number_types(X: Table) -> str | list[str]:
    """Return what `Schema.types` holds."""
    if not is_frame(X):
        if X.dtype.name in _NUMBER_TYPES.values():
            return str(X.dtype.name)
        return [""] * X.shape[1]
    names = (str(column.dtype) for column in get_columns(X))
    return [
        name if name in _NUMBER_TYPES.values() else _NUMBER_TYPES.get(name, "") for name in names
    ]


def as_float_matrix(X: Table) -> Table:
    """Spare a frame of plain numbers the cost of being read one column at a time."""
    if isinstance(X, Frame):
        if X.matrix is None:
            X.matrix = _small_matrix(X)
        return X if X.matrix is False else X.matrix
    if not is_frame(X):
        return X

    frame = as_frame(X)
    if not frame.get_column(frame.columns[-1]).dtype.is_float():
        return X
    is_plain = all(dtype.is_float() for dtype in frame.schema.values())
    if not is_plain:
        return X
    matrix = frame.to_numpy()
    return matrix if matrix.dtype.kind == "f" else X


def _small_matrix(frame: Frame) -> Array | bool:
    """Return False unless floats hold all its cells exactly, and in little memory."""
    if not frame.is_small:
        return False
    whole = as_float_matrix(frame.whole) if frame.whole else None
    if whole is not None and whole is not frame.whole:
        return np.asarray(whole.T.take(frame.rows, axis=1).T)
    if not frame.whole and nw.dependencies.is_pandas_dataframe(frame.native):
        dtypes = set(frame.native.dtypes.tolist()) if not frame.columns else None
        if dtypes and all(isinstance(each, np.dtype) and each.kind == "f" for each in dtypes):
            return np.asarray(frame.native.to_numpy(np.float64))

    arrays = [column.plain for column in get_columns(frame)]
    if any(array is None for array in arrays):
        return False
    matrix = np.array(arrays, dtype=np.float64)
    are_integers = [array is not None and array.dtype.kind in "iu" for array in arrays]
    largest_integer = np.abs(matrix[are_integers]).max(initial=0)
    return matrix.T if largest_integer < _LARGEST_PLAIN_INTEGER else False


def plain_numbers(X: Table) -> Array | None:
    """Return an array of numbers as floats, also if they are objects. Otherwise return None."""
    if isinstance(X, np.ndarray) and X.dtype.kind in "biufO":
        with suppress(TypeError, ValueError):  # the cells are then read one by one
            return X if X.dtype.kind == "f" else X.astype(np.float64)
    return None


def column_at(X: Table, position: int) -> Column:
    if is_sparse(X):
        return Column(f"x{position}", X[:, [position]].toarray().ravel())
    return get_columns(X, [position])[0]
