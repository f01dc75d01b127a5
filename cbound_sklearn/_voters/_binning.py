"""Turn each feature into a one-byte bin, comparing at the precision of the input."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._data._columns import RANK, as_float_matrix, get_columns, plain_numbers
from .._data._schema import Schema
from .._data._tables import find_columns, is_numeric_matrix, is_sparse, printed_name, take_rows
from .._matrices._bins import DenseBins, SparseBins
from .._utils import (
    Array,
    Table,
    is_one_of,
    map_on_threads,
    require,
    require_memory,
    row_chunks,
    saved_as,
)
from ._thresholds import dense_thresholds, sparse_thresholds, with_rare_classes_raised

# A block is compared with every threshold in turn, so it must stay in the second-level cache.
_BLOCK_ENTRIES = 1 << 16
_SORTED_AT_ONCE = 1 << 19
# Of the way from one value to the next: just enough to keep the lower one safe from rounding.
_LOW = 2.0**-12

Reader = Callable[[Array | slice, slice], Array]


@saved_as("binning")
@dataclass(frozen=True)
class Binning:
    """The bins of every feature.

    A numeric feature has a bin between each two thresholds. A gap counts as a middling value: it
    gets its own bin after the middle one if `has_gaps`, and joins the middle one otherwise. A
    categorical feature has a bin for each level, then one for gaps and one for all other values.
    """

    schema: Schema
    thresholds: Array
    n_thresholds: Array
    has_gaps: Array
    _: KW_ONLY
    # For printing: the least and greatest value of each feature that held only whole numbers or
    # whole days, and NaN for any other. None for sparse input, and before format 3.
    whole_ends: Array | None = None

    @classmethod
    def fit(
        cls,
        X: Table,
        labels: Array,
        weights: Array | None,
        marked: Array,
        n_thresholds: int,
        max_levels: int,
        *,
        cuts_low: bool = False,
    ) -> Self:
        """Place the bins. Columns that are `marked` are categorical whatever their type."""
        schema, (n_rows, n_features) = Schema.fit(X, weights, max_levels, marked), X.shape
        has_gaps = np.zeros(n_features, dtype=bool)
        weights, share = with_rare_classes_raised(labels, weights), _LOW if cuts_low else 0.5
        if is_sparse(X):
            has_gaps[X.indices[np.isnan(X.data)]] = True
            return cls(schema, *sparse_thresholds(X, weights, n_thresholds, share), has_gaps)

        for j, column in zip(schema.categorical, get_columns(X, schema.categorical), strict=True):
            has_gaps[j] = (schema[j].positions(column) == len(schema[j].levels or ())).any()
        # Ordered levels are kept apart as far as unordered ones would be.
        limits = np.full(n_features, n_thresholds)
        for j, field in schema.fields.items():
            limits[j] = max(n_thresholds, max_levels - 1) if field.kind == RANK else n_thresholds
        limits[schema.categorical] = 0
        counts, found, owners = np.zeros(n_features, dtype=np.intp), [np.zeros(0)], [np.zeros(0)]
        ends = np.full((n_features, 2), np.nan)
        for limit in np.unique(limits[limits > 0]).tolist():
            numeric = np.flatnonzero(limits == limit)
            read = _reader(X, numeric, schema)
            for some in row_chunks(len(numeric), _SORTED_AT_ONCE // n_rows):
                block, features = read(slice(None), some), numeric[some]
                has_gaps[features] = np.isnan(block).any(axis=1)
                ends[features] = _whole_ends(block, features, schema)
                thresholds, counts[features] = dense_thresholds(block, weights, limit, share)
                found.append(thresholds)
                owners.append(np.repeat(features, counts[features]))
        by_feature = np.argsort(np.concatenate(owners), kind="stable")
        return cls(schema, np.concatenate(found)[by_feature], counts, has_gaps, whole_ends=ends)

    @cached_property
    def starts(self) -> Array:
        sizes = self.n_thresholds + 1 + self.has_gaps
        for j in self.schema.categorical:
            sizes[j] = len(self.schema[j].levels or ()) + 2
        return np.concatenate([[0], np.cumsum(sizes)])

    @cached_property
    def is_numeric(self) -> Array:
        is_numeric = np.ones(self.schema.n_columns, dtype=bool)
        is_numeric[self.schema.categorical] = False
        return is_numeric

    def only(self, used: Array) -> Self:
        """Drop the thresholds of the features that are not `used`, which are then quick to read."""
        thresholds = self.thresholds[np.repeat(used, self.n_thresholds)]
        return replace(self, thresholds=thresholds, n_thresholds=self.n_thresholds * used)

    def renamed(self, labels: list[Any] | None) -> Self:
        if labels is None:
            return self
        names = [*map(printed_name, labels)]
        return replace(self, schema=replace(self.schema, given_names=names, labels=labels))

    def cuts(self, feature: int) -> Array:
        first = self._first_thresholds[feature]
        return self.thresholds[first : first + self.n_thresholds[feature]]

    @cached_property
    def _first_thresholds(self) -> Array:
        return np.asarray(np.cumsum(self.n_thresholds) - self.n_thresholds)

    @cached_property
    def padded(self) -> Array:
        """The thresholds, a row for each feature, filled up with infinity."""
        width = self.n_thresholds.max()
        padded = np.full((self.schema.n_columns, width), np.inf)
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

    def size(self, feature: int) -> int:
        return int(self.starts[feature + 1] - self.starts[feature])

    def gap_bin(self, feature: int) -> int:
        """Return the feature's bin for a missing value, which values may share."""
        if self.is_numeric[feature]:
            return int(self.middle[feature]) + int(self.has_gaps[feature])
        return self.size(feature) - 2

    def value_bins(self, feature: int) -> Array:
        """Return the feature's bin for each interval in turn, or for each level and all others."""
        bins = np.arange(self.size(feature))
        is_shared = self.is_numeric[feature] and not self.has_gaps[feature]
        return bins if is_shared else np.delete(bins, self.gap_bin(feature))

    def _with_gaps(self, below: Array, values: Array, features: Array) -> Array:
        """Turn counts of thresholds below the values into bins. `features` broadcasts to both."""
        middle, has_gaps = self.middle[features], self.has_gaps[features]
        if has_gaps.any():
            below += (below > middle) & has_gaps
        gaps = np.isnan(values)
        return np.where(gaps, middle + has_gaps, below) if gaps.any() else below

    def few_rows(self, X: Table) -> Array:
        """Return the numbers of the bins, (n_rows, n_features), for a small dense table."""
        schema, values = self.schema, plain_numbers(X) if self.schema.is_plain else None
        if values is None:
            values = np.empty(X.shape)
            for j, column in enumerate(get_columns(X)):
                field = schema[j]
                values[:, j] = (field.numbers if self.is_numeric[j] else field.positions)(column)
        below = (values[:, :, None] > self.padded).sum(axis=2)
        bins = self._with_gaps(below, values, np.arange(X.shape[1]))
        if len(schema.categorical):
            bins[:, schema.categorical] = values[:, schema.categorical]
        return np.asarray(bins + self.starts[:-1])

    def transform(self, X: Table, rows: Array | None, n_jobs: int | None) -> DenseBins | SparseBins:
        if is_sparse(X):
            return self._transform_sparse(take_rows(X, rows))
        schema = self.schema
        shape = schema.n_columns, X.shape[0] if rows is None else len(rows)
        require_memory(
            float(shape[0]) * shape[1],
            f"The bins of {shape[1]:,} rows and {shape[0]:,} features",
            "Pass the rows in batches to partial_fit, or as a Dask array.",
        )
        codes = np.zeros(shape, dtype=np.uint8)
        if rows is not None and not is_numeric_matrix(X) and len(rows) < X.shape[0] / 2:
            X, rows = take_rows(X, rows), None  # cheaper than reading every row
        for j, column in zip(schema.categorical, get_columns(X, schema.categorical), strict=True):
            codes[j] = take_rows(schema[j].positions(column), rows)

        numeric = np.flatnonzero(self.is_numeric)
        read = _reader(X, numeric, schema)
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
        chunks = row_chunks(len(block), _BLOCK_ENTRIES // 8 // max(block.shape[1], 1))
        space = np.empty((padded.shape[1], chunks[0].stop, block.shape[1]), dtype=bool)
        for some in chunks:
            width = self.n_thresholds[features[some]].max()
            above = space[:width, : some.stop - some.start]
            np.greater(block[some], padded[some, :width].T[:, :, None], out=above)
            above.view(np.uint8).sum(axis=0, dtype=np.uint8, out=below[some])
        return self._with_gaps(below, block, features[:, None])

    def _bisect(self, values: Array, features: Array) -> Array:
        first = self._first_thresholds[features]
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
        self.schema.require_plain()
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


def _whole_ends(block: Array, features: Array, schema: Schema) -> Array:
    ends = np.full((len(block), 2), np.nan)
    for row in np.flatnonzero(~(np.floor(block[:, :8]) < block[:, :8]).any(axis=1)):
        step = schema[features[row]].step
        if step and not (np.floor(steps := block[row] / step) < steps).any():
            ends[row] = np.fmin.reduce(block[row]), np.fmax.reduce(block[row])
    return ends


def marked_columns(chosen: Any, labels: list[Any] | None, n_columns: int) -> Array:
    marked = np.zeros(n_columns, dtype=bool)
    if is_one_of(chosen, ["from_dtype", None]):
        return marked
    allowed = f"'from_dtype', or labels, positions or a mask of the {n_columns} columns of X"
    is_listed = isinstance(chosen, Iterable) and not isinstance(chosen, str)
    require(is_listed, "categorical_features", chosen, allowed)
    if len(given := list(chosen)) and all(isinstance(each, bool | np.bool_) for each in given):
        require(len(given) == n_columns, "categorical_features", chosen, allowed)
        return np.array(given)
    marked[find_columns(given, labels, n_columns, "categorical_features")] = True
    return marked


def _reader(X: Table, numeric: Array, schema: Schema) -> Reader:
    """Return a function that gives some rows of some numeric features as (features, rows)."""
    is_plain = schema.is_plain or all(schema[j].is_plain for j in numeric)
    X = as_float_matrix(X) if is_plain else X
    if not is_numeric_matrix(X) and schema.is_plain and (floats := plain_numbers(X)) is not None:
        X = floats
    if not (is_numeric_matrix(X) and is_plain):
        columns = zip(numeric, get_columns(X, numeric), strict=True)
        arrays = [schema[j].numbers(column) for j, column in columns]
        return lambda rows, some: np.stack([array[rows] for array in arrays[some]])

    dtype = np.float32 if X.dtype == np.float32 else np.float64

    def read(rows: Array | slice, some: slice) -> Array:
        if len(numeric) < X.shape[1]:
            block = X[rows][:, numeric[some]]
        else:
            block = take_rows(X, rows) if some == slice(0, X.shape[1]) else X[rows, some]
        return np.ascontiguousarray(block.T, dtype=dtype)

    return read
