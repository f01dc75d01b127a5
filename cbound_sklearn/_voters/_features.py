"""How voters read the columns: as bins for stumps and trees, and as numbers for the others."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._binning._binning import Binning, cut_share, marked_columns
from .._binning._category_groups import LevelGroups
from .._binning._coarse_classing import with_given_cuts, with_round_cuts
from .._binning._codes import ROOM_FOR_CODES, with_doubtful_codes_in_order, with_listed_codes
from .._binning._sharp_cuts import with_sharp_cuts
from .._data._columns import CATEGORY, RANK, as_float_matrix, get_columns
from .._data._frames import (
    MOST_BINS,
    as_label,
    find_columns,
    is_frame,
    is_numeric_matrix,
    is_sparse,
)
from .._data._notes import gathering, notify, quoted
from .._data._schema import Schema
from .._utils._arrays import Array, PerClass, Table, require_memory
from .._utils._checks import is_number, require
from .._utils._saving import saved_as
from ._family import PriorRows
from ._levels import grouped_levels, settled_levels

# --- Bin the prior rows for stumps or trees. A sample places the bins, and all rows count levels.

# A sample with a larger share of distinct values is of IDs, or of far more levels than are used.
_DISTINCT_SHARE = 0.99


@dataclass(frozen=True)
class ColumnSettings:
    """What the user said of the columns in `Stumps` or `Trees`, not yet checked."""

    categorical_features: Any = None
    monotonic_cst: Any = None
    special_values: Any = None
    cuts: Any = None


@dataclass(frozen=True)
class Binned:
    binning: Binning
    # For each column whose levels are grouped. They can give a row a bin without its own label.
    level_groups: dict[int, LevelGroups]
    # The rows were a sample, and a column has too many levels to be judged from one.
    wants_all_rows: bool
    # As from `feature_directions`.
    monotone: Array | None
    # The features that are cut where the user said.
    with_own_cuts: list[int]


def fit_bins(
    rows: PriorRows, some: PriorRows, settings: ColumnSettings, n_thresholds: int, max_levels: int
) -> Binned:
    if settings.special_values is not None:
        n_thresholds = min(n_thresholds, MOST_BINS - ROOM_FOR_CODES)
    marked = marked_columns(settings.categorical_features, rows.column_labels, some.X.shape[1])
    with gathering() as notes:
        schema = Schema.fit(some.X, some.weights, min(max_levels, MOST_BINS), marked)
    fields = dict(schema.fields)
    level_groups = {}
    wants_all_rows = False
    categorical = schema.categorical.tolist()
    for j, column in zip(categorical, get_columns(some.X, categorical), strict=True):
        fields[j] = settled_levels(schema[j], column, some, min(max_levels, MOST_BINS))
        if len(schema[j].levels or ()) < MOST_BINS or max_levels <= MOST_BINS:
            continue
        repeats = len(column.distinct[1]) < _DISTINCT_SHARE * np.sum(column.distinct[0] >= 0)
        if rows.is_sample and repeats:
            wants_all_rows = True
        elif not rows.is_sample and (found := grouped_levels(rows, j, schema[j], max_levels)):
            fields[j], level_groups[j] = found
        else:
            continue
        notes[:] = [note for note in notes if note.column != column.name]  # it is of use after all
    notify(*notes)
    given = replace(schema, fields=fields), some.X, some.labels, some.weights, n_thresholds
    binning = Binning.fit(*given, cuts_low=rows.cuts_low, finds_codes=not rows.is_rescaled)
    level_bins = {j: groups.level_bins() for j, groups in level_groups.items()}
    binning = replace(binning, level_bins=level_bins).renamed(rows.labels_out)
    counts = binning.transform(some.X, None, rows.n_jobs).class_histogram(
        some.labels, len(rows.classes), some.weights
    )
    share = cut_share(rows.cuts_low)
    binning = with_sharp_cuts(binning, counts, some.X, some.labels, some.weights, share)
    if rows.windows:
        binning = binning.without_cuts_in(rows.windows)
    if rows.rounds_cuts and not is_sparse(some.X):
        binning = with_round_cuts(binning, some.X)
    with_own_cuts: list[int] = []
    if settings.cuts is not None:
        binning, with_own_cuts = with_given_cuts(binning, settings.cuts)
    monotone = feature_directions(settings.monotonic_cst, binning.schema, rows.classes)
    binning = with_doubtful_codes_in_order(binning, some.X, monotone)
    if settings.special_values is not None:
        binning = with_listed_codes(binning, some.X, settings.special_values, with_own_cuts)
    return Binned(binning, level_groups, wants_all_rows, monotone, with_own_cuts)


# --- Read `monotonic_cst`: the way that the vote must move as each feature grows.

Constraints = dict[Any, int]
_ALLOWED = "a dict from labels or positions to -1, 0 or 1, or one of those for each column"


def read_constraints(given: Any) -> Constraints:
    """Return the direction that was given for each label or position."""
    if given is None:
        return {}
    # A Series of directions has names for an index, and their order need not be that of X.
    if not hasattr(given, "items"):
        require(np.ndim(np.array(given, dtype=object)) == 1, "monotonic_cst", given, _ALLOWED)
    pairs = list(given.items() if hasattr(given, "items") else enumerate(given))
    is_valid = all(is_number(way) and way in (-1, 0, 1) for _, way in pairs)
    require(is_valid, "monotonic_cst", given, _ALLOWED)
    return {as_label(key): int(way) for key, way in pairs}


def nonzero_constraints(given: Any) -> Constraints:
    return {key: direction for key, direction in read_constraints(given).items() if direction}


def feature_directions(given: Any, schema: Schema, classes: PerClass) -> Array | None:
    """Return -1, 0 or 1 for each feature, or None if none is constrained."""
    constraints = read_constraints(given)
    n_columns = schema.n_columns
    # A list goes by position, and so does a Series that has no index of its own.
    is_listed = given is not None and not isinstance(given, Mapping)
    is_listed = is_listed and list(constraints) == list(range(len(constraints)))
    if is_listed and len(constraints) != n_columns:
        raise ValueError(
            f"monotonic_cst has {len(constraints)} entries, but X has {n_columns} columns. Give "
            "one for each, or a dict."
        )
    is_indexed = hasattr(given, "items") and set(constraints) == set(schema.labels or ())
    labels = schema.labels if is_indexed or not is_listed else None
    found = find_columns(constraints, labels, n_columns, "monotonic_cst")
    by_position: dict[int, int] = {}
    for j, direction in zip(found, constraints.values(), strict=True):
        if by_position.setdefault(j, direction) != direction:
            raise ValueError(f"monotonic_cst gives column {schema.names[j]!r} two directions.")
        if direction and schema[j].kind == CATEGORY:
            raise ValueError(
                f"monotonic_cst constrains column {schema.names[j]!r}, which is categorical: "
                f"{quoted(schema[j].levels or ())} have no order. Convert it to numbers, give it "
                "an ordered categorical type, or drop the constraint."
            )
    if not any(by_position.values()):
        return None
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported with monotonic_cst, and y has {len(classes)} "
            "classes."
        )
    directions = np.zeros(n_columns, dtype=np.int8)
    directions[list(by_position)] = list(by_position.values())
    return directions


# --- Make a table numeric for voters that take nothing else, learning from the prior rows only.

_MOST_LEVELS = 64


def has_only_number_types(X: Table) -> bool:
    """Say, from the column types and not the values, whether X needs no encoding."""
    if is_frame(X):
        return all(c.is_ordered for c in get_columns(X))
    return is_numeric_matrix(X)


@saved_as("encoding")
@dataclass(frozen=True)
class Encoding:
    """One-hot columns for categories. If `fills` is set, gaps take it and get a 0/1 column.

    With `in_place`, no column moves: a category becomes its codes, and a gap gets no column.
    """

    schema: Schema
    has_gaps: Array
    fills: Array | None
    in_place: bool = False
    takes_infinity: bool = False

    @classmethod
    def fit(cls, rows: PriorRows, *, fill_gaps: bool, in_place: bool = False) -> Self:
        X = rows.X
        weights = rows.weights
        limit = MOST_BINS - 1 if in_place else _MOST_LEVELS
        schema = Schema.fit(X, weights, limit)
        # An origin is learned from every row, and a member may depend on its own bag alone.
        fields = {j: replace(field, origin=0) for j, field in schema.fields.items()}
        categorical = schema.categorical.tolist()
        for j, column in zip(categorical, get_columns(X, categorical), strict=True):
            fields[j] = settled_levels(fields[j], column, rows, limit)
        schema = replace(schema, fields=fields)
        has_gaps = np.zeros(X.shape[1], dtype=bool)
        fills = np.zeros(X.shape[1])
        for j, column in enumerate([] if is_sparse(X) else get_columns(X)):
            field = schema[j]
            if field.kind == CATEGORY:
                # With no level left it still gets a column, or the table could be empty.
                has_gaps[j] = not field.levels or len(field.levels) in field.positions(column)
            elif fill_gaps:
                numbers = field.numbers(column)
                known = np.isfinite(numbers)
                has_gaps[j] = not known.all()
                if known.any():
                    shares = None if weights is None else weights[known]
                    fills[j] = np.quantile(
                        numbers[known], 0.5, weights=shares, method="inverted_cdf"
                    )
        return cls(schema, has_gaps & (not in_place), fills if fill_gaps else None, in_place)

    @classmethod
    def as_is(cls, X: Table) -> Self:
        """Hold a table of numbers to its types, and learn nothing from its values."""
        return cls(Schema.declared(X), np.zeros(X.shape[1], dtype=bool), None)

    @cached_property
    def sources(self) -> Array:
        """The input column behind each output column."""
        widths = np.ones(self.schema.n_columns, dtype=np.intp)
        for j in () if self.in_place else self.schema.categorical:
            widths[j] = len(self.schema[j].levels or ())
        return np.repeat(np.arange(len(widths)), widths + self.has_gaps)

    def transform(self, X: Table) -> Table:
        schema = self.schema
        is_identity = not self.has_gaps.any() and schema.is_plain
        if is_sparse(X):
            if not is_identity:
                raise ValueError(
                    "These voters were fitted with categories or gaps: X must be dense."
                )
            if self.fills is not None and not np.isfinite(X.data).all():
                column = X.indices[np.argmin(np.isfinite(X.data))]
                raise ValueError(
                    f"Column 'x{column}' of sparse X holds NaN or infinity, which these voters "
                    "cannot take."
                )
            return X
        matrix = as_float_matrix(X) if is_identity else X
        if is_identity and is_numeric_matrix(matrix) and np.isfinite(matrix).all():
            return matrix
        what = f"{X.shape[0]:,} rows with their categories as {len(self.sources):,} columns"
        require_memory(9.0 * X.shape[0] * len(self.sources), what, "Use Stumps as voters.")
        parts = []
        for j, column in enumerate(get_columns(X)):
            field = schema[j]
            n_levels = len(schema[j].levels or ())
            if field.kind == CATEGORY:
                codes = field.positions(column)
                width = n_levels + self.has_gaps[j]
                parts.append(codes if self.in_place else codes[:, None] == np.arange(width))
                continue
            numbers = field.numbers(column)
            if not self.takes_infinity and np.isinf(numbers).any():
                raise ValueError(
                    f"Column {column.name!r} holds infinity, which these voters cannot take: "
                    "replace it with NaN or a finite number, or use Stumps or Trees."
                )
            gaps = np.isnan(numbers)
            if self.fills is not None:
                numbers = np.where(gaps, self.fills[j], numbers)
            # Ranks get the range of a one-hot column.
            is_scaled = field.kind == RANK and not self.in_place
            parts.append(numbers / max(n_levels - 1, 1) if is_scaled else numbers)
            if self.has_gaps[j]:
                parts.append(gaps)
        return np.column_stack(parts).astype(np.float64, copy=False)
