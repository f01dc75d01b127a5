"""Turn each feature into a one-byte bin."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from .._compiled._bin_kernels import bin_values, search_table
from .._data._cells import NUMBER
from .._data._columns import RANK, as_float_matrix, get_columns, unboxed
from .._data._frames import find_columns, is_numeric_matrix, is_sparse, printed_name, take_rows
from .._data._limits import MOST_BINS
from .._data._schema import Schema
from .._utils._arrays import Array, PerRow, Positions, Table, row_chunks
from .._utils._checks import is_one_of, require
from .._utils._memory import require_memory
from .._utils._saving import are_indices, require_intact, saved_as
from .._utils._threads import run_on_threads
from ._bins import DenseBins, SparseBins
from ._special_values import NO_SPECIAL_VALUES, Runs, SpecialValues, set_apart
from ._thresholds import dense_thresholds, sparse_thresholds, with_rare_classes_raised

# A block of floats stays in the second-level cache.
_ENTRIES_BINNED_AT_ONCE = 1 << 16
_SORTED_AT_ONCE = 1 << 19
# Of the way from one value to the next: just enough to keep the lower one safe from rounding.
_LOW = 2.0**-12

Reader = Callable[[Array | slice, slice], Array]


def cut_share(cuts_low: bool) -> float:
    """Return how far a threshold lies on the way from one value to the next."""
    return _LOW if cuts_low else 0.5


class Window(NamedTuple):
    """Values of a feature, around a centre, that no threshold may separate."""

    low: float
    centre: float
    high: float


@saved_as("binning")
@dataclass(frozen=True)
class Binning:
    """The bins of every feature.

    A numeric feature has a bin between each two thresholds. A missing value counts as a middling
    value: it gets its own bin after the middle one if `has_missing`, and joins the middle one
    otherwise. A categorical feature has a bin for each category or group of categories, then one
    for missing values and one for all other values.
    """

    schema: Schema
    thresholds: Array
    n_thresholds: Array
    has_missing: Array
    _: KW_ONLY
    # For printing: the least and greatest value of each feature that held only whole numbers or
    # whole days, and NaN for any other. None for sparse input.
    whole_ends: Array | None = None
    # Each has a bin to itself, between two of the thresholds or at an end.
    special: SpecialValues = NO_SPECIAL_VALUES
    # For each feature with more categories than bins, the bin of each category.
    category_bins: dict[int, Array] = field(default_factory=dict)
    # The order of a column's values alone placed its cuts, so rescaling it would change nothing.
    is_by_rank: bool = True

    @classmethod
    def fit(
        cls,
        schema: Schema,
        X: Table,
        labels: PerRow,
        weights: PerRow | None,
        n_thresholds: int,
        *,
        cuts_low: bool = False,
        finds_codes: bool = True,
    ) -> Self:
        n_rows, n_features = X.shape
        has_missing = np.zeros(n_features, dtype=bool)
        weights = with_rare_classes_raised(labels, weights)
        share = cut_share(cuts_low)
        if is_sparse(X):
            has_missing[X.indices[np.isnan(X.data)]] = True
            thresholds, counts, runs = sparse_thresholds(X, weights, n_thresholds, share)
            return cls(schema, thresholds, counts, has_missing)._with_special(runs, finds_codes)

        for j, column in zip(schema.categorical, get_columns(X, schema.categorical), strict=True):
            has_missing[j] = (schema[j].positions(column) == len(schema[j].categories or ())).any()
        # Ordered categories are kept apart as far as unordered ones would be.
        limits = np.full(n_features, n_thresholds)
        limits[[j for j, each in schema.fields.items() if each.kind == RANK]] = MOST_BINS
        limits[schema.categorical] = 0
        counts = np.zeros(n_features, dtype=np.intp)
        found = [np.zeros(0)]
        owners = [np.zeros(0)]
        ends = np.full((n_features, 2), np.nan)
        parts = []
        plain = np.arange(n_features)
        plain[[j for j, each in schema.fields.items() if each.kind != NUMBER or each.origin]] = -1
        for limit in np.unique(limits[limits > 0]).tolist():
            numeric = np.flatnonzero(limits == limit)
            read = _reader(X, numeric, schema)
            for some in row_chunks(len(numeric), _SORTED_AT_ONCE // n_rows):
                block = np.ascontiguousarray(read(slice(None), some))
                features = numeric[some]
                has_missing[features] = np.isnan(block).any(axis=1)
                ends[features] = _whole_ends(block, features, schema)
                thresholds, counts[features], runs = dense_thresholds(block, weights, limit, share)
                parts.append((plain[features], runs))
                found.append(thresholds)
                owners.append(np.repeat(features, counts[features]))

        by_feature = np.argsort(np.concatenate(owners), kind="stable")
        binning = cls(
            schema, np.concatenate(found)[by_feature], counts, has_missing, whole_ends=ends
        )
        return binning._with_special(Runs.joined(parts), finds_codes) if parts else binning

    def check_loaded(self) -> None:
        schema = self.schema
        counts = self.n_thresholds
        shape = (schema.n_columns,)
        require_intact(counts.shape == self.has_missing.shape == shape, "its columns do not match")
        require_intact(are_indices(self.has_missing.view(np.uint8), 2), "a flag is neither 0 nor 1")
        is_counted = are_indices(counts, MOST_BINS + 1) and counts.sum() == len(self.thresholds)
        require_intact(is_counted, "its thresholds are miscounted")
        columns = np.array([*schema.fields, *self.category_bins, *self.special.features], np.intp)
        require_intact(are_indices(columns, schema.n_columns), "it names a column that it lacks")
        for j, bins in self.category_bins.items():
            is_listed = len(bins) == len(schema[j].categories or ()) and are_indices(
                bins, MOST_BINS
            )
            require_intact(is_listed, "a category has no bin")
        require_intact(np.diff(self.starts).max() <= MOST_BINS + 2, "a column has too many bins")

    def has_columns(self, columns: Positions) -> bool:
        """Say whether `codes` can be asked for these."""
        return are_indices(columns, self.schema.n_columns) and bool((np.diff(columns) > 0).all())

    def _with_special(self, runs: Runs, finds_codes: bool) -> Self:
        if not len(runs.values):
            return self
        n_features = self.schema.n_columns
        owners = np.repeat(np.arange(n_features), self.n_thresholds)
        special, owners, cuts = set_apart(runs, owners, self.thresholds, finds_codes=finds_codes)
        counts = np.bincount(owners, minlength=n_features)
        return replace(self, thresholds=cuts, n_thresholds=counts, special=special)

    @cached_property
    def special_bins(self) -> Array:
        """The bin of each special value, among those of its feature."""
        features = self.special.features
        return np.asarray(self._bisect(self.special.values, features) - self.starts[features])

    @cached_property
    def special_ranks(self) -> Array:
        """The number of its feature's thresholds that lie below each special value."""
        features = self.special.features
        bins = self.special_bins
        return np.asarray(bins - ((bins > self.middle[features]) & self.has_missing[features]))

    def singled_out(self, monotone: Array | None) -> Array:
        """Mark the special values that get a test for equality. At an end, a threshold is one."""
        special = self.special
        ranks = self.special_ranks
        is_inside = (ranks > 0) & (ranks < self.n_thresholds[special.features])
        is_free = True if monotone is None else monotone[special.features] == 0
        return np.asarray(is_inside & (special.is_code | is_free))

    def special_of(self, feature: int) -> dict[int, float]:
        """Return the feature's special values, by the number of thresholds below each."""
        own = slice(*np.searchsorted(self.special.features, [feature, feature + 1]))
        ranks = self.special_ranks[own].tolist()
        return dict(zip(ranks, self.special.values[own].tolist(), strict=True))

    @cached_property
    def starts(self) -> Array:
        sizes = self.n_thresholds + 1 + self.has_missing
        for j in self.schema.categorical:
            grouped = self.category_bins.get(j)
            if grouped is None:
                n_listed = len(self.schema[j].categories or ())
            else:
                n_listed = int(grouped.max()) + 1
            sizes[j] = n_listed + 2
        return np.concatenate([[0], np.cumsum(sizes)])

    @cached_property
    def is_numeric(self) -> Array:
        is_numeric = np.ones(self.schema.n_columns, dtype=bool)
        is_numeric[self.schema.categorical] = False
        return is_numeric

    def only(self, used: Array) -> Self:
        """Drop the thresholds of the features that are not `used`, which are then quick to read."""
        thresholds = self.thresholds[np.repeat(used, self.n_thresholds)]
        counts = self.n_thresholds * used
        special = self.special.select(used[self.special.features])
        return replace(self, thresholds=thresholds, n_thresholds=counts, special=special)

    def with_cuts(self, cuts: dict[int, Array]) -> Self:
        every = [cuts[j] if j in cuts else self.cuts(j) for j in range(self.schema.n_columns)]
        counts = np.array(list(map(len, every)), dtype=np.intp)
        return replace(self, thresholds=np.concatenate(every), n_thresholds=counts)

    def without_cuts_in(self, windows: dict[int, Window]) -> Self:
        """Move each threshold inside a window to just beyond the end that is on its side."""
        cuts = {}
        is_inside = np.zeros(len(self.special.values), dtype=bool)
        for feature, (low, centre, high) in windows.items():
            margin = _LOW * (high - low)
            own = self.cuts(feature)
            below = np.minimum(own, low - margin)
            above = np.maximum(own, high + margin)
            cuts[feature] = np.unique(np.where(own < centre, below, above))
            is_own = self.special.features == feature
            is_inside |= is_own & (self.special.values >= low) & (self.special.values <= high)
        return replace(self.with_cuts(cuts), special=self.special.select(~is_inside))

    def renamed(self, labels: list[Any] | None) -> Self:
        if labels is None:
            return self
        names = list(map(printed_name, labels))
        return replace(self, schema=replace(self.schema, given_names=names, labels=labels))

    def cuts(self, feature: int) -> Array:
        first = self._first_thresholds[feature]
        return self.thresholds[first : first + self.n_thresholds[feature]]

    @cached_property
    def _first_thresholds(self) -> Array:
        return np.asarray(np.cumsum(self.n_thresholds) - self.n_thresholds)

    @cached_property
    def _about(self) -> Array:
        return np.column_stack([self.n_thresholds, self.middle, self.has_missing]).astype(np.intp)

    @cached_property
    def _table(self) -> Array:
        return search_table(self.thresholds, self.n_thresholds)

    @cached_property
    def _grouped(self) -> dict[int, Array]:
        """The bin for each of `Field.positions`."""
        pairs = self.category_bins.items()
        return {j: np.append(bins, self.size(j) - np.array([2, 1])) for j, bins in pairs}

    def categories_in(self, feature: int, mask: Array) -> list[Any]:
        """Return the categories of a categorical feature that are in the marked bins."""
        categories = self.schema[feature].categories or []
        is_chosen = mask[self.listed_bins(feature)[:-2]]
        return [categories[at] for at in np.flatnonzero(is_chosen).tolist()]

    @cached_property
    def _numeric(self) -> Array:
        return np.flatnonzero(self.is_numeric)

    @cached_property
    def middle(self) -> Array:
        return (self.n_thresholds // 2).astype(np.uint8)

    def size(self, feature: int) -> int:
        return int(self.starts[feature + 1] - self.starts[feature])

    def missing_bin(self, feature: int) -> int:
        """Return the feature's bin for a missing value, which values may share."""
        if self.is_numeric[feature]:
            return int(self.middle[feature]) + int(self.has_missing[feature])
        return self.size(feature) - 2

    def value_bins(self, feature: int) -> Array:
        """Return the bin of each interval in turn, or of each category and of all others."""
        bins = np.arange(self.size(feature))
        is_shared = self.is_numeric[feature] and not self.has_missing[feature]
        return bins if is_shared else np.delete(bins, self.missing_bin(feature))

    def listed_bins(self, feature: int) -> Array:
        """Return the same with each category that shares a bin, and last the missing bin."""
        bins = self.value_bins(feature)
        missing_bin = self.missing_bin(feature)
        categories = self.schema[feature].categories
        if (
            categories is not None and self.is_numeric[feature]
        ):  # its unknown categories are missing values
            intervals = np.searchsorted(self.cuts(feature), np.arange(len(categories)))
            bins = np.append(bins[intervals], missing_bin)
        if feature in self.category_bins:
            bins = np.append(self.category_bins[feature], bins[-1])
        return np.append(bins, missing_bin)

    def codes(
        self, X: Table, rows: Positions | None, columns: Positions, n_jobs: int | None
    ) -> Array:
        """Return the bins of these columns, of shape (n_columns, n_rows)."""
        bins = self.transform(X, rows, n_jobs)
        return (bins if len(columns) == X.shape[1] else bins.select(columns)).to_codes()

    def transform(
        self, X: Table, rows: Positions | None, n_jobs: int | None
    ) -> DenseBins | SparseBins:
        schema = self.schema
        if X.shape[1] != schema.n_columns:  # the kernels check no index
            raise ValueError(f"X has {X.shape[1]} features, and the voters {schema.n_columns}.")
        if is_sparse(X):
            return self._transform_sparse(take_rows(X, rows))

        shape = schema.n_columns, X.shape[0] if rows is None else len(rows)
        require_memory(
            float(shape[0]) * shape[1],
            f"The bins of {shape[1]:,} rows and {shape[0]:,} features",
            "Pass the rows in batches to partial_fit, or as a Dask array.",
        )
        codes = np.zeros(shape, dtype=np.uint8)
        if rows is not None and not is_numeric_matrix(X) and len(rows) < X.shape[0] / 2:
            # Cheaper than reading every row.
            X = take_rows(X, rows)
            rows = None
        for j, column in zip(schema.categorical, get_columns(X, schema.categorical), strict=True):
            positions = take_rows(schema[j].positions(column), rows)
            codes[j] = self._grouped[j].take(positions) if j in self.category_bins else positions

        numeric = self._numeric
        if len(numeric):
            read = _reader(X, numeric, schema)

            def fill(span: slice) -> None:
                block = read(span if rows is None else rows[span], slice(None))
                bin_values(block.T, numeric, self._table, self._about, span.start, codes)

            spans = row_chunks(shape[1], max(2 * _ENTRIES_BINNED_AT_ONCE // len(numeric), 256))
            run_on_threads(fill, spans, n_jobs)
        return DenseBins(codes, self.starts, n_jobs)

    def _bisect(self, values: Array, features: Array) -> Array:
        first = self._first_thresholds[features]
        below = np.zeros(len(values), dtype=np.intp)
        above = self.n_thresholds[features]
        # Most sparse columns have one or two thresholds, so the open cases soon become few.
        open_ = np.flatnonzero(above)
        while len(open_):
            low = below[open_]
            high = above[open_]
            middle = (low + high) // 2
            exceeds = values[open_] > self.thresholds[first[open_] + middle]
            below[open_] = low = np.where(exceeds, middle + 1, low)
            above[open_] = high = np.where(exceeds, high, middle)
            open_ = open_[low < high]

        middle = self.middle[features]
        has_missing = self.has_missing[features]
        is_after_missing = (below > middle) & has_missing
        bins = np.where(np.isnan(values), middle + has_missing, below + is_after_missing)
        return np.asarray(bins + self.starts[features])

    def _transform_sparse(self, X: sparse.csr_array) -> SparseBins:
        self.schema.require_plain()
        usual = self._bisect(np.zeros(X.shape[1]), np.arange(X.shape[1]))
        chunks = row_chunks(X.nnz, _ENTRIES_BINNED_AT_ONCE)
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
    first = block[:, :8]  # these few rule most columns out
    may_be_whole = ~(np.floor(first) < first).any(axis=1)
    for row in np.flatnonzero(may_be_whole):
        step = schema[features[row]].step
        if not step:
            continue
        steps = block[row] / step
        if not (np.floor(steps) < steps).any():
            ends[row] = np.fmin.reduce(block[row]), np.fmax.reduce(block[row])
    return ends


def marked_columns(chosen: Any, labels: list[Any] | None, n_columns: int) -> Array:
    marked = np.zeros(n_columns, dtype=bool)
    if is_one_of(chosen, ["from_dtype", None]):
        return marked
    allowed = f"'from_dtype', or labels, positions or a mask of the {n_columns} columns of X"
    is_listed = isinstance(chosen, Iterable) and not isinstance(chosen, str)
    require(is_listed, "categorical_features", chosen, allowed)
    given = list(chosen)
    if len(given) and all(isinstance(each, bool | np.bool_) for each in given):
        require(len(given) == n_columns, "categorical_features", chosen, allowed)
        return np.array(given)
    marked[find_columns(given, labels, n_columns, "categorical_features")] = True
    return marked


def _reader(X: Table, numeric: Array, schema: Schema) -> Reader:
    """Return a function that gives some rows of some numeric features as (features, rows)."""
    is_plain = schema.is_plain or all(schema[j].is_plain for j in numeric)
    if is_plain:
        X = as_float_matrix(X)
    floats = unboxed(X) if schema.is_plain else None
    if floats is not None:
        X = floats
    if not (is_numeric_matrix(X) and is_plain):
        arrays = []
        for feature, column in zip(numeric.tolist(), get_columns(X, numeric), strict=True):
            field = schema[feature]
            plain = column.plain if field.is_plain else None
            arrays.append(field.numbers(column) if plain is None else plain)
        return lambda rows, some: np.array([each[rows] for each in arrays[some]], dtype=np.float64)

    def read(rows: Positions | slice, some: slice) -> Array:
        if len(numeric) < X.shape[1]:
            block = X[rows][:, numeric[some]]
        else:
            block = take_rows(X[:, some], rows)
        return np.asarray(block.T, dtype=np.float64)

    return read
