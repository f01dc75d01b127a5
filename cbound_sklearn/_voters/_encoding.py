"""Make a table numeric for voters that take nothing else, learning from the base rows only."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._data._tables import column_names, get_columns, is_frame, is_numeric_matrix, is_sparse
from .._utils import Array, Table, saved_as
from ._levels import frequent_levels, match_levels

_MOST_LEVELS = 64


def has_only_number_types(X: Table) -> bool:
    """Say, from the column types and not the values, whether X needs no encoding."""
    if not is_frame(X):
        return is_numeric_matrix(X)
    return all(str(c.data.dtype) != "object" and c.kind != "category" for c in get_columns(X))


@saved_as("encoding")
@dataclass(frozen=True)
class Encoding:
    """One-hot columns for categories. If `fills` is set, gaps take it and get a 0/1 column."""

    levels: list[list[Any] | None]
    has_gaps: Array
    fills: Array | None

    @classmethod
    def fit(cls, X: Table, weights: Array | None, *, fill_gaps: bool) -> Self:
        levels: list[list[Any] | None] = [None] * X.shape[1]
        has_gaps, fills = np.zeros(X.shape[1], dtype=bool), np.zeros(X.shape[1])
        for j, column in enumerate([] if is_sparse(X) else get_columns(X)):
            if column.kind == "category":
                levels[j], has_gaps[j] = frequent_levels(column, weights, _MOST_LEVELS)
            elif fill_gaps:
                numbers = column.numbers()
                known = np.isfinite(numbers)
                has_gaps[j] = not known.all()
                if known.any():
                    shares = None if weights is None else weights[known]
                    fills[j] = np.quantile(
                        numbers[known], 0.5, weights=shares, method="inverted_cdf"
                    )
        return cls(levels, has_gaps, fills if fill_gaps else None)

    @property
    def sources(self) -> Array:
        """The input column behind each output column."""
        widths = np.array([1 if entry is None else len(entry) for entry in self.levels])
        return np.repeat(np.arange(len(widths)), widths + self.has_gaps)

    def transform(self, X: Table) -> Table:
        is_identity = not self.has_gaps.any() and all(entry is None for entry in self.levels)
        if is_sparse(X):
            if not is_identity:
                raise ValueError(
                    "These voters were fitted with categories or gaps: X must be dense."
                )
            if self.fills is not None and not np.isfinite(X.data).all():
                column = X.indices[np.argmin(np.isfinite(X.data))]
                raise ValueError(
                    f"Column {column_names(X)[column]!r} of sparse X holds NaN or infinity, which "
                    "these voters cannot take."
                )
            return X
        if is_identity and is_numeric_matrix(X) and np.isfinite(X).all():
            return X
        parts = []
        for j, (column, levels) in enumerate(zip(get_columns(X), self.levels, strict=True)):
            if levels is not None:
                width = len(levels) + self.has_gaps[j]
                parts.append(match_levels(column, levels)[:, None] == np.arange(width))
                continue
            numbers = column.numbers()
            if np.isinf(numbers).any():
                raise ValueError(
                    f"Column {column.name!r} holds infinity, which only Stumps can take: replace "
                    "it with NaN or a finite number."
                )
            gaps = np.isnan(numbers)
            parts.append(numbers if self.fills is None else np.where(gaps, self.fills[j], numbers))
            if self.has_gaps[j]:
                parts.append(gaps)
        return np.column_stack(parts).astype(np.float64, copy=False)
