"""Rows and names of arrays, sparse matrices and frames. Narwhals stands in for every frame."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.selectors import string
from scipy import sparse

from .._utils import Array, Table


def is_frame(X: Table) -> bool:
    return type(X) is not np.ndarray and nw.dependencies.is_into_dataframe(X)


def is_series(X: Table) -> bool:
    return type(X) is not np.ndarray and nw.dependencies.is_into_series(X)


def as_frame(X: Table) -> nw.DataFrame[Any]:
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


def take_rows(X: Table, rows: Array | slice | None) -> Table:
    if rows is None:
        return X
    if isinstance(X, np.ndarray) and X.flags.c_contiguous and not isinstance(rows, slice):
        return X.take(rows, axis=0)  # much faster than indexing, unless it must copy X first
    if is_series(X):
        return nw.from_native(X, series_only=True)[rows].to_native()
    if not is_frame(X):
        return X[rows]
    try:
        return as_frame(X)[rows, :].to_native()
    except NotImplementedError:  # Arrow cannot pick rows from views of strings
        return as_frame(X).with_columns(string().cast(nw.String))[rows, :].to_native()


class SomeRows:
    """Rows of a table that are copied only on request."""

    def __init__(self, X: Table, rows: Array | None = None) -> None:
        self._X, self._rows = X, rows
        self.shape = X.shape if rows is None else (len(rows), *X.shape[1:])

    def part(self, some: Array) -> "SomeRows":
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
        # Concatenation drops a categorical type whose levels differ between the parts.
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
    return f"x{name}" if isinstance(name, Integral) else str(name)


def axis_labels(table: Any) -> tuple[list[str], list[str]]:
    """Return the names of the rows and of the columns, as far as it is a frame that has them."""
    if not is_frame(table):
        return [], []
    index = nw.maybe_get_index(frame := as_frame(table))
    return [] if index is None else list(map(str, index)), list(map(str, frame.columns))


def column_names(X: Table) -> list[str]:
    if is_frame(X):
        return [printed_name(name) for name in as_frame(X).columns]
    return [f"x{position}" for position in range(X.shape[1])]
