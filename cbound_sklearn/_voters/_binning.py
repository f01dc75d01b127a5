"""Turn each feature into a one-byte bin, comparing at the precision of the input."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._data._tables import (
    column_names,
    get_columns,
    is_numeric_matrix,
    is_pandas,
    is_sparse,
    take_rows,
)
from .._matrices._bins import DenseBins, SparseBins
from .._utils import Array, Table, map_on_threads, require_memory, row_chunks, saved_as
from ._levels import frequent_levels, match_levels
from ._thresholds import dense_thresholds, sparse_thresholds

# A block is compared with every threshold in turn, so it must stay in the second-level cache.
_BLOCK_ENTRIES = 1 << 16
_SORTED_AT_ONCE = 1 << 19
_LARGEST_EXACT_INTEGER = 1 << 53

Reader = Callable[[Array | slice, slice], Array]


@saved_as("binning")
@dataclass(frozen=True)
class Binning:
    """The bins of every feature.

    A numeric feature has a bin between each two thresholds. A gap counts as a middling value: it
    gets its own bin after the middle one if `has_gaps`, and joins the middle one otherwise. A
    categorical feature has a bin for each level, then one for gaps and one for all other values.
    """

    names: list[str]
    thresholds: Array
    n_thresholds: Array
    has_gaps: Array
    # One entry a feature: None if it is numeric.
    levels: list[list[Any] | None]
    is_date: Array
    # Subtracted first from integers that are too large for a float.
    origins: list[int]

    @classmethod
    def fit(
        cls, X: Table, weights: Array | None, marked: Array, n_thresholds: int, max_levels: int
    ) -> Self:
        """Place the bins. Columns that are `marked` are categorical whatever their type."""
        (n_rows, n_features), names = X.shape, column_names(X)
        levels: list[list[Any] | None] = [None] * n_features
        has_gaps, is_date = np.zeros((2, n_features), dtype=bool)
        origins = [0] * n_features
        if is_sparse(X):
            _require_dense(bool(marked.any()))
            has_gaps[X.indices[np.isnan(X.data)]] = True
            thresholds, counts = sparse_thresholds(X, weights, n_thresholds)
            return cls(names, thresholds, counts, has_gaps, levels, is_date, origins)

        X = _as_matrix_if_simple(X)
        inspected = np.flatnonzero(marked | _may_need_care(X))
        for j, column in zip(inspected, get_columns(X, inspected), strict=True):
            kind = column.kind
            if marked[j] or kind == "category":
                levels[j], has_gaps[j] = frequent_levels(column, weights, max_levels)
            elif (integers := column.integers()) is not None:
                middle = int(np.sort(integers)[n_rows // 2])
                origins[j] = middle if abs(middle) > _LARGEST_EXACT_INTEGER // 2 else 0
            is_date[j] = kind == "date" and not marked[j]

        numeric = np.flatnonzero([entry is None for entry in levels])
        read = _reader(X, numeric, origins)
        counts, found = np.zeros(n_features, dtype=np.intp), [np.zeros(0)]
        for some in row_chunks(len(numeric), _SORTED_AT_ONCE // n_rows) if len(numeric) else []:
            block = read(slice(None), some)
            has_gaps[numeric[some]] = np.isnan(block).any(axis=1)
            thresholds, counts[numeric[some]] = dense_thresholds(block, weights, n_thresholds)
            found.append(thresholds)
        return cls(names, np.concatenate(found), counts, has_gaps, levels, is_date, origins)

    @cached_property
    def starts(self) -> Array:
        sizes = self.n_thresholds + 1 + self.has_gaps
        for j in self.categorical:
            sizes[j] = len(self.levels[j] or ()) + 2
        return np.concatenate([[0], np.cumsum(sizes)])

    @cached_property
    def categorical(self) -> Array:
        return np.flatnonzero([entry is not None for entry in self.levels])

    @cached_property
    def is_plain(self) -> bool:
        return not len(self.categorical) and not any(self.origins)

    @cached_property
    def padded(self) -> Array:
        """The thresholds, a row for each feature, filled up with infinity."""
        width = self.n_thresholds.max()
        padded = np.full((len(self.names), width), np.inf)
        padded[np.arange(width) < self.n_thresholds[:, None]] = self.thresholds
        return padded

    @cached_property
    def _padded32(self) -> Array:
        # A float32 exceeds a threshold exactly when it exceeds the threshold rounded down.
        with np.errstate(over="ignore"):
            nearest = self.padded.astype(np.float32)
            return np.where(nearest > self.padded, np.nextafter(nearest, -np.inf), nearest)

    @cached_property
    def middle(self) -> Array:
        return (self.n_thresholds // 2).astype(np.uint8)

    def _with_gaps(self, below: Array, values: Array, features: Array) -> Array:
        """Turn counts of thresholds below the values into bins. `features` broadcasts to both."""
        middle, has_gaps = self.middle[features], self.has_gaps[features]
        if has_gaps.any():
            below += (below > middle) & has_gaps
        gaps = np.isnan(values)
        return np.where(gaps, middle + has_gaps, below) if gaps.any() else below

    def few_rows(self, X: Array) -> Array:
        """Return the numbers of the bins, (n_rows, n_features), for a small array of floats."""
        below = (X[:, :, None] > self.padded).sum(axis=2)
        return np.asarray(self._with_gaps(below, X, np.arange(X.shape[1])) + self.starts[:-1])

    def transform(self, X: Table, rows: Array | None, n_jobs: int | None) -> DenseBins | SparseBins:
        if is_sparse(X):
            return self._transform_sparse(take_rows(X, rows))
        X = _as_matrix_if_simple(X)
        shape = len(self.names), X.shape[0] if rows is None else len(rows)
        require_memory(
            float(shape[0]) * shape[1],
            f"The bins of {shape[1]:,} rows and {shape[0]:,} features",
            "Pass the rows in batches to partial_fit, or as a Dask array.",
        )
        codes = np.zeros(shape, dtype=np.uint8)
        for j, column in zip(self.categorical, get_columns(X, self.categorical), strict=True):
            codes[j] = take_rows(match_levels(column, self.levels[j] or []), rows)

        numeric = np.setdiff1d(np.arange(shape[0]), self.categorical, assume_unique=True)
        read = _reader(X, numeric, self.origins)
        n_at_once = min(max(len(numeric), 1), max(32, _BLOCK_ENTRIES // max(shape[1], 1)))

        def fill(span: slice) -> None:
            for some in row_chunks(len(numeric), n_at_once):
                block, features = read(span if rows is None else rows[span], some), numeric[some]
                codes[features, span] = self._bin_block(block, features)

        if len(numeric):
            spans = row_chunks(shape[1], 4 * _BLOCK_ENTRIES // n_at_once)
            list(map_on_threads(fill, spans, n_jobs))
        return DenseBins(codes, self.starts, n_jobs)

    def _bin_block(self, block: Array, features: Array) -> Array:
        # Comparing with every threshold is branch-free and several times faster than bisection.
        padded = (self._padded32 if block.dtype == np.float32 else self.padded)[features]
        below = np.empty(block.shape, dtype=np.uint8)
        for some in row_chunks(len(block), _BLOCK_ENTRIES // 8 // max(block.shape[1], 1)):
            width = self.n_thresholds[features[some]].max()
            above = block[some] > padded[some, :width].T[:, :, None]
            above.view(np.uint8).sum(axis=0, dtype=np.uint8, out=below[some])
        return self._with_gaps(below, block, features[:, None])

    def _bisect(self, values: Array, features: Array) -> Array:
        first = (np.cumsum(self.n_thresholds) - self.n_thresholds)[features]
        below, above = np.zeros(len(values), dtype=np.intp), self.n_thresholds[features]
        # Most sparse columns have one or two thresholds, so the open cases soon become few.
        open_ = np.flatnonzero(above)
        while len(open_):
            low, high = below[open_], above[open_]
            middle = (low + high) // 2
            exceeds = values[open_] > self.thresholds[first[open_] + middle]
            below[open_] = low = np.where(exceeds, middle + 1, low)
            above[open_] = high = np.where(exceeds, high, middle)
            open_ = open_[low < high]
        return np.asarray(self._with_gaps(below, values, features) + self.starts[features])

    def _transform_sparse(self, X: sparse.csr_array) -> SparseBins:
        _require_dense(not self.is_plain)
        usual = self._bisect(np.zeros(X.shape[1]), np.arange(X.shape[1]))
        chunks = row_chunks(X.nnz, _BLOCK_ENTRIES)
        bins = np.concatenate([self._bisect(X.data[some], X.indices[some]) for some in chunks])
        unusual = (bins != usual[X.indices]).astype(np.float64)
        index_type = np.int32 if max(X.nnz, self.starts[-1]) < 1 << 31 else np.int64
        indicator = sparse.csr_array(
            (unusual, bins.astype(index_type), X.indptr.astype(index_type)),
            shape=(X.shape[0], self.starts[-1]),
        )
        indicator.eliminate_zeros()
        return SparseBins(indicator, usual, self.starts)


def _require_dense(has_categories: bool) -> None:
    if has_categories:
        raise ValueError(
            "Categorical features, and integers beyond 2**52, need a dense array or a frame; "
            "X is sparse."
        )


def _as_matrix_if_simple(X: Table) -> Table:
    """Skip the cost of reading a frame of plain floats one column at a time."""
    if is_pandas(X) and len(types := set(X.dtypes)) == 1 and str(*types) in ("float32", "float64"):
        return X.to_numpy()
    return X


def _may_need_care(X: Table) -> Array:
    """Mark the columns that may be something other than numbers that fit in a float."""
    if not is_numeric_matrix(X):
        return np.ones(X.shape[1], dtype=bool)
    if X.dtype.kind not in "iu" or X.dtype.itemsize < 8:
        return np.zeros(X.shape[1], dtype=bool)
    return np.asarray(np.abs(X.astype(np.float64)).max(axis=0) > _LARGEST_EXACT_INTEGER // 4)


def _reader(X: Table, numeric: Array, origins: list[int]) -> Reader:
    """Return a function that gives some rows of some numeric features as (features, rows)."""
    if not is_numeric_matrix(X) or any(origins):
        columns = zip(numeric, get_columns(X, numeric), strict=True)
        arrays = [column.numbers(origins[j]) for j, column in columns]
        return lambda rows, some: np.stack([array[rows] for array in arrays[some]])

    dtype = np.float32 if X.dtype == np.float32 else np.float64

    def read(rows: Array | slice, some: slice) -> Array:
        if len(numeric) < X.shape[1]:
            block = X[rows][:, numeric[some]]
        else:
            block = take_rows(X, rows) if some == slice(0, X.shape[1]) else X[rows, some]
        return np.ascontiguousarray(block.T, dtype=dtype)

    return read
