"""The little that we need from arrays, sparse matrices and pandas and polars frames."""

import datetime
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Complex, Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from .._utils import Array, Table


def is_pandas(X: Table) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(X, pandas.DataFrame)


def is_polars(X: Table) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(X, polars.DataFrame)


def is_frame(X: Table) -> bool:
    return is_pandas(X) or is_polars(X)


def is_dask(X: object) -> bool:
    return hasattr(X, "__dask_graph__")


def is_sparse(X: Table) -> bool:
    return sparse.issparse(X)


def is_numeric_matrix(X: Table) -> bool:
    return sparse.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biuf")


def take_rows(X: Table, rows: Array | slice | None) -> Table:
    if rows is None:
        return X
    if isinstance(X, np.ndarray) and X.flags.c_contiguous and not isinstance(rows, slice):
        return X.take(rows, axis=0)  # much faster than indexing, unless it must copy X first
    return X.iloc[rows] if is_pandas(X) else X[rows]


def stack_rows(parts: Sequence[Table]) -> Table:
    if is_pandas(parts[0]):
        # Concatenation drops a categorical type whose levels differ between the parts.
        categorical = parts[0].select_dtypes("category").columns
        return sys.modules["pandas"].concat(parts).astype(dict.fromkeys(categorical, "category"))
    if any(sparse.issparse(part) for part in parts):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.concatenate(parts)


def column_names(X: Table) -> list[str]:
    """Return names to print. A bare number gets an x, or "4 > 2" would read as nonsense."""
    names = X.columns if is_frame(X) else range(X.shape[1])
    return [f"x{name}" if isinstance(name, Integral) else str(name) for name in names]


def is_missing(value: object) -> bool:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, Real | Decimal | np.datetime64) and bool(value != value)


@dataclass(frozen=True)
class Column:
    """One column of a dense table, as an array, a pandas Series or a polars Series."""

    name: str
    data: Any

    @property
    def _is_polars(self) -> bool:
        return hasattr(self.data, "null_count")

    @property
    def kind(self) -> str:
        """One of "number", "date" and "category". Object columns are judged by their values."""
        dtype = self.data.dtype
        if self._is_polars:
            name = dtype.base_type().__name__
            if dtype.is_nested():
                raise TypeError(f"Column {self.name!r} holds nested values of type {dtype}.")
            if name in ("Date", "Datetime"):
                return "date"
            is_number = dtype.is_numeric() or dtype.is_temporal() or name in ("Boolean", "Null")
            return "number" if is_number else "category"
        if dtype.kind == "c":
            raise ValueError(f"Complex data not supported: column {self.name!r}.")
        if dtype.kind in "biufmM":
            return "date" if dtype.kind == "M" else "number"
        if dtype != np.dtype(object):
            return "category"
        values = self.categories()[1]
        if values and all(isinstance(value, datetime.date) for value in values):
            return "date"
        return "number" if all(isinstance(v, Real | Decimal) for v in values) else "category"

    def integers(self) -> Array | None:
        """Return the values if they are 64-bit integers, with any gap as 0."""
        dtype = self.data.dtype
        if self._is_polars:
            wide = str(dtype) in ("Int64", "UInt64")
            return self.data.fill_null(0).to_numpy() if wide else None
        if dtype.kind not in "iu" or dtype.itemsize < 8:
            return None
        if isinstance(dtype, np.dtype):
            return np.asarray(self.data)
        return np.asarray(self.data.to_numpy(dtype=f"{dtype.kind}8", na_value=0))

    def numbers(self, origin: int = 0) -> Array:
        """Return floats, with NaN for gaps and dates as seconds since 1970.

        `origin` is subtracted exactly, so that huge integers keep their last digits.
        """
        numbers = self._floats()
        if not origin:
            return numbers
        integers = self.integers()
        if integers is None:
            return np.asarray(numbers.astype(np.float64) - origin)
        exact = (integers.astype(object) - origin).astype(np.float64)
        return np.where(np.isnan(numbers), np.nan, exact)

    def _floats(self) -> Array:
        data, kind = self.data, self.kind
        if kind == "category" or (not self._is_polars and data.dtype == np.dtype(object)):
            codes, values = self.categories()
            return np.array([*map(self._to_float, values), np.nan])[codes]
        if self._is_polars:
            is_time = data.dtype.base_type().__name__ in ("Date", "Datetime", "Duration")
            data = (
                data.to_numpy() if is_time or data.dtype.is_float() else data.cast(float).to_numpy()
            )
        elif not isinstance(data.dtype, np.dtype):
            if data.dtype.kind not in "mM":
                return np.asarray(data.to_numpy(dtype=np.float64, na_value=np.nan))
            data = data.to_numpy(
                dtype=f"{data.dtype.kind}8[us]", na_value=np.datetime64("NaT", "us")
            )
        data = np.asarray(data)
        if data.dtype.kind in "mM":
            elapsed = data - np.datetime64(0, "s") if data.dtype.kind == "M" else data
            return np.asarray(elapsed / np.timedelta64(1, "s"))
        return np.asarray(data if data.dtype == np.float32 else data.astype(np.float64, copy=False))

    def _to_float(self, value: Any) -> float:
        if isinstance(value, datetime.date):
            if not isinstance(value, datetime.datetime):
                value = datetime.datetime.combine(value, datetime.time())
            return float(value.replace(tzinfo=value.tzinfo or datetime.UTC).timestamp())
        if isinstance(value, Real | Decimal):
            return float(value)
        raise ValueError(
            f"Column {self.name!r} must hold numbers, as it did in the rows that fitted the "
            f"voters, but it holds {value!r}. If it is categorical, give it a categorical or "
            "string type."
        )

    def categories(self) -> tuple[Array, list[Any]]:
        """Return the distinct values, and each row's index among them; -1 where it is missing."""
        data = self.data
        if self._is_polars:
            if data.dtype.base_type().__name__ in ("String", "Categorical", "Enum"):
                text = data.cast(str)
                levels = text.drop_nulls().unique()
                codes = text.cast(sys.modules["polars"].Enum(levels)).to_physical().cast(int)
                return codes.fill_null(-1).to_numpy(), levels.to_list()
            data = np.fromiter(data.to_list(), dtype=object, count=len(data))
        try:
            codes, values = _factorize(data)
        except TypeError as error:
            raise TypeError(
                f"Column {self.name!r} cannot be read ({error}): each cell of the X argument must "
                "be a string, a date or a number."
            ) from error
        values = [value.item() if isinstance(value, np.generic) else value for value in values]
        if any(isinstance(value, Complex) and not isinstance(value, Real) for value in values):
            raise ValueError(f"Complex data not supported: column {self.name!r}.")
        present = np.array([*(not is_missing(value) for value in values), False])
        renumbered = np.where(present, np.cumsum(present) - 1, -1)
        return renumbered[codes], [v for v, kept in zip(values, present, strict=False) if kept]


def _factorize(data: Any) -> tuple[Array, list[Any]]:
    if not isinstance(data, np.ndarray):
        codes, values = data.factorize()
        return codes, list(values)
    if data.dtype != object:
        values, codes = np.unique(data, return_inverse=True)
        return codes, values.tolist()
    seen: dict[Any, int] = {}
    codes = np.fromiter((seen.setdefault(cell, len(seen)) for cell in data), np.intp, len(data))
    return codes, list(seen)


def get_columns(X: Table, indices: Sequence[int] | Array | None = None) -> list[Column]:
    """Return columns of an array or a frame, by position."""
    names = column_names(X)

    def data(index: int) -> Any:
        if is_polars(X):
            return X.to_series(index)
        return X.iloc[:, index] if is_pandas(X) else X[:, index]

    wanted = range(len(names)) if indices is None else indices
    return [Column(names[i], data(int(i))) for i in wanted]
