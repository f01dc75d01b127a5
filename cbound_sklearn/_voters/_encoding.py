"""Turn a table into numbers, for voters that take nothing else."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._data._columns import CATEGORICAL, RANK, Column, as_float_matrix, get_columns
from .._data._frames import is_frame, is_numeric_matrix, is_sparse
from .._data._limits import MOST_BINS
from .._data._schema import Schema
from .._utils._arrays import Array, PerRow, Table
from .._utils._memory import require_memory
from .._utils._saving import saved_as
from ._categories import settled_categories
from ._family import PriorRows

_MOST_ONE_HOT_CATEGORIES = 64


def has_only_number_types(X: Table) -> bool:
    """Say, from the column types and not the values, whether X needs no encoding."""
    if is_frame(X):
        return all(c.is_ordered for c in get_columns(X))
    return is_numeric_matrix(X)


@saved_as("encoding")
@dataclass(frozen=True)
class Encoding:
    """One-hot columns for categories. With `fills`, missing values take it and a 0/1 column.

    With `in_place`, no column moves: a categorical one becomes its codes, and a missing value gets
    no column.
    """

    schema: Schema
    has_missing: Array
    fills: Array | None
    in_place: bool = False
    takes_infinity: bool = False

    @classmethod
    def fit(cls, rows: PriorRows, *, fill_missing: bool, in_place: bool = False) -> Self:
        X = rows.X
        weights = rows.weights
        limit = MOST_BINS - 1 if in_place else _MOST_ONE_HOT_CATEGORIES
        schema = Schema.fit(X, weights, limit)
        # An origin is learned from every row, and a member may depend on its own bag alone.
        fields = {j: replace(field, origin=0) for j, field in schema.fields.items()}
        categorical = schema.categorical.tolist()
        for j, column in zip(categorical, get_columns(X, categorical), strict=True):
            fields[j] = settled_categories(fields[j], column, rows, limit)
        schema = replace(schema, fields=fields)

        has_missing = np.zeros(X.shape[1], dtype=bool)
        fills = np.zeros(X.shape[1])
        columns = [] if is_sparse(X) else get_columns(X)
        for j, column in enumerate(columns):
            field = schema[j]
            if field.kind == CATEGORICAL:
                n_listed = len(field.categories or ())
                # With no category left it still gets a column, or the table could be empty.
                has_missing[j] = n_listed == 0 or n_listed in field.positions(column)
            elif fill_missing:
                numbers = field.numbers(column)
                has_missing[j] = not np.isfinite(numbers).all()
                fills[j] = _median(numbers, weights)
        if in_place:
            has_missing[:] = False
        return cls(schema, has_missing, fills if fill_missing else None, in_place)

    @classmethod
    def as_is(cls, X: Table) -> Self:
        """Hold a table of numbers to its types, and learn nothing from its values."""
        return cls(Schema.declared(X), np.zeros(X.shape[1], dtype=bool), None)

    @cached_property
    def sources(self) -> Array:
        """The input column behind each output column."""
        widths = np.ones(self.schema.n_columns, dtype=np.intp)
        if not self.in_place:
            for j in self.schema.categorical:
                widths[j] = len(self.schema[j].categories or ())
        return np.repeat(np.arange(len(widths)), widths + self.has_missing)

    def transform(self, X: Table) -> Table:
        is_identity = not self.has_missing.any() and self.schema.is_plain
        if is_sparse(X):
            self._check_sparse(X, is_identity)
            return X
        if is_identity:
            matrix = as_float_matrix(X)
            if is_numeric_matrix(matrix) and np.isfinite(matrix).all():
                return matrix

        what = f"{X.shape[0]:,} rows with their categories as {len(self.sources):,} columns"
        require_memory(9.0 * X.shape[0] * len(self.sources), what, "Use Stumps as voters.")
        parts = []
        for j, column in enumerate(get_columns(X)):
            if self.schema[j].kind == CATEGORICAL:
                parts.append(self._encode_categories(j, column))
            else:
                parts += self._encode_numbers(j, column)
        return np.column_stack(parts).astype(np.float64, copy=False)

    def _check_sparse(self, X: Table, is_identity: bool) -> None:
        if not is_identity:
            raise ValueError(
                "These voters were fitted with categories or missing values: X must be dense."
            )
        if self.fills is not None and not np.isfinite(X.data).all():
            column = X.indices[np.argmin(np.isfinite(X.data))]
            raise ValueError(
                f"Column 'x{column}' of sparse X holds NaN or infinity, which these voters cannot "
                "take."
            )

    def _encode_categories(self, j: int, column: Column) -> Array:
        field = self.schema[j]
        codes = field.positions(column)
        if self.in_place:
            return codes
        width = len(field.categories or ()) + self.has_missing[j]
        return np.asarray(codes[:, None] == np.arange(width))

    def _encode_numbers(self, j: int, column: Column) -> list[Array]:
        field = self.schema[j]
        numbers = field.numbers(column)
        if not self.takes_infinity and np.isinf(numbers).any():
            raise ValueError(
                f"Column {column.name!r} holds infinity, which these voters cannot take: replace "
                "it with NaN or a finite number, or use Stumps or Trees."
            )

        is_missing = np.isnan(numbers)
        if self.fills is not None:
            numbers = np.where(is_missing, self.fills[j], numbers)
        if field.kind == RANK and not self.in_place:
            # Ranks get the range of a one-hot column.
            numbers = numbers / max(len(field.categories or ()) - 1, 1)
        return [numbers, is_missing] if self.has_missing[j] else [numbers]


def _median(numbers: PerRow, weights: PerRow | None) -> float:
    is_known = np.isfinite(numbers)
    if not is_known.any():
        return 0.0
    shares = None if weights is None else weights[is_known]
    return float(np.quantile(numbers[is_known], 0.5, weights=shares, method="inverted_cdf"))
