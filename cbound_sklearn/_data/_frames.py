"""Rows and names of arrays, sparse matrices and frames. Narwhals stands in for every frame."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.selectors import string
from scipy import sparse

from .._utils._arrays import Array, Positions, Table, row_chunks
from .._utils._checks import is_integer
from ._cells import saveable
from ._notes import quoted

_FEW_ENTRIES = 1 << 20
_KEEP_NAMES = " Steps before the model keep the names after set_output(transform='pandas')."


class Frame:
    """Rows of a user's frame that remember what has been read, and pass it on to their parts.

    A fit looks at each column about ten times. On a small table, a frame library takes longer to
    hand over a column than the trees take to learn from it. Only our own code may be given one.
    """

    def __init__(self, native: Table, whole: "Frame | None" = None, rows: Any = None) -> None:
        self.native = native
        self.whole = whole
        self.rows = rows
        self.names: list[Any] = whole.names if whole else _names(native)
        self.shape = native.shape[0] if rows is None else len(rows), len(self.names)
        # For `_columns` to fill.
        self.columns: dict[int, Any] = {}
        self.matrix: Any = None
        self.columns_of_parts: dict[bytes, dict[int, Any]] = {}

    def take(self, rows: Positions | slice) -> "Frame":
        own = np.arange(self.shape[0]) if self.rows is None else self.rows
        whole = self.whole or self
        part = Frame(self.native, whole, own[rows])
        # Of a small table, step after step of a fit takes all the rows or all the prior rows.
        if whole.is_small:
            key = part.rows.tobytes()
            if key == np.arange(whole.shape[0]).tobytes():
                return whole
            part.columns = whole.columns_of_parts.setdefault(key, {})
        return part

    @property
    def is_small(self) -> bool:
        """Say whether a few copies of it take no memory to speak of."""
        return self.shape[0] * self.shape[1] <= _FEW_ENTRIES


def read_once(X: Table) -> Table:
    if not isinstance(X, Frame) and is_frame(X):
        return Frame(X)
    return X


def _names(X: Table) -> list[Any]:
    if isinstance(X, Frame):
        return X.names
    if nw.dependencies.is_pandas_dataframe(X) and X.columns.is_unique:  # else narwhals refuses it
        return list(X.columns.tolist())
    return as_frame(X).columns


def is_frame(X: Table) -> bool:
    if isinstance(X, Frame | np.ndarray):
        return isinstance(X, Frame)
    return nw.dependencies.is_pandas_dataframe(X) or nw.dependencies.is_into_dataframe(X)


def is_series(X: Table) -> bool:
    return type(X) is not np.ndarray and nw.dependencies.is_into_series(X)


def as_frame(X: Table) -> nw.DataFrame[Any]:
    if isinstance(X, Frame):
        X = take_rows(X.native, X.rows)
    frame: nw.DataFrame[Any] = nw.from_native(X, eager_only=True)
    return frame


def is_dask(X: object) -> bool:
    return hasattr(X, "__dask_graph__")


def is_sparse(X: Table) -> bool:
    return sparse.issparse(X)


def is_numeric_matrix(X: Table) -> bool:
    return sparse.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biuf")


def is_documents(X: Table) -> bool:
    """Say whether each row of a checked X is one object, such as a text, with no columns."""
    return len(X.shape) == 1


def take_rows(X: Table, rows: Positions | slice | None) -> Table:
    if rows is None:
        return X
    if isinstance(X, np.ndarray) and X.flags.c_contiguous and not isinstance(rows, slice):
        return X.take(rows, axis=0)  # much faster than indexing, unless it must copy X first
    if isinstance(X, Frame):
        return X.take(rows)
    if is_series(X):
        return nw.from_native(X, series_only=True)[rows].to_native()
    if not is_frame(X):
        return X[rows]
    try:
        return as_frame(X)[rows, :].to_native()
    except NotImplementedError:  # Arrow cannot pick rows from views of strings
        return as_frame(X).with_columns(string().cast(nw.String))[rows, :].to_native()


def in_chunks(X: Table, n_rows: int) -> Iterator[Table]:
    chunks = row_chunks(X.shape[0], n_rows)
    return (X if len(chunks) == 1 else take_rows(X, rows) for rows in chunks)


class SomeRows:
    """Rows of a table that are copied only on request."""

    def __init__(self, X: Table, rows: Positions | None = None) -> None:
        self._X = X
        self._rows = rows
        self.shape = X.shape if rows is None else (len(rows), *X.shape[1:])

    def part(self, some: Positions) -> "SomeRows":
        return SomeRows(self._X, some if self._rows is None else self._rows[some])

    def copy(self) -> Table:
        return take_rows(self._X, self._rows)

    def uncopied(self) -> tuple[Table, Array | None]:
        """Return the table and the rows, for a function that reads only the rows it is told."""
        return self._X, self._rows


def stack_rows(parts: Sequence[Table]) -> Table:
    if is_frame(parts[0]):
        frames = [as_frame(part) for part in parts]
        whole = nw.concat(frames)
        # Concatenation drops a categorical type whose categories differ between the parts.
        lost = [
            whole.get_column(name).cast(nw.Categorical)
            for name, dtype in frames[0].schema.items()
            if dtype in (nw.Categorical, nw.Enum) and whole.get_column(name).dtype != dtype
        ]
        return whole.with_columns(lost).to_native()
    if any(sparse.issparse(part) for part in parts):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.concatenate(parts)


def printed_name(name: object) -> str:
    """A bare number gets an x, or "4 > 2" would read as nonsense."""
    if type(name) is not str and isinstance(name, Integral):
        return f"x{name}"
    return str(name)


def axis_labels(table: Any) -> tuple[list[str], list[str]]:
    """Return the names of the rows and of the columns, as far as it is a frame that has them."""
    if not is_frame(table):
        return [], []
    frame = as_frame(table)
    index = nw.maybe_get_index(frame)
    rows = [] if index is None else [str(label) for label in index]
    return rows, [str(label) for label in frame.columns]


def as_label(name: Any) -> Any:
    if type(name) is str:
        return name
    if isinstance(name, tuple):
        return str(tuple(map(as_label, name)))
    return saveable(name.item() if isinstance(name, np.number) else name)


def column_labels(X: Table) -> list[Any] | None:
    return list(map(as_label, _names(X))) if is_frame(X) else None


def find_columns(keys: Any, labels: list[Any] | None, n_columns: int, setting: str) -> list[int]:
    """Return the position of each column that a setting names, by its label or else its place."""
    keys = list(map(as_label, keys))
    labels = labels or []
    places = range(-n_columns, n_columns)
    # A ColumnTransformer puts the name of a branch before that of a column.
    ends = [str(label).partition("__")[2] for label in labels]
    counts = Counter(ends)
    known: dict[Any, int] = {end: j for j, end in enumerate(ends) if end and counts[end] == 1}
    for spelled in (printed_name, str, saveable):
        known |= {spelled(label): j for j, label in enumerate(labels)}

    # Integers are positions, unless one of them is the label of a column in another place.
    integers = [key for key in keys if is_integer(key)]
    if labels == list(range(n_columns)) or not any(key in known for key in integers):
        known |= {key: key % n_columns for key in integers if key in places}
    unknown = [key for key in keys if key not in known]
    if unknown:
        close = get_close_matches(str(unknown[0]), map(str, labels)) or labels
        raise ValueError(
            f"{setting} must be about the columns of X, but names {unknown[0]!r:.100}, which X "
            f"does not have. It has {quoted(close) or 'no names'} among {n_columns} columns, "
            f"numbered from 0.{_KEEP_NAMES * (not labels)}"
        )
    return [known[key] for key in keys]


def column_names(X: Table) -> list[str]:
    if is_frame(X):
        return [printed_name(name) for name in _names(X)]
    return [f"x{position}" for position in range(X.shape[1])]
