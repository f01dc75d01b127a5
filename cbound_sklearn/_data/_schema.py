"""How each column is read. The prior rows settle it, and all other rows are read alike."""

import dataclasses
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._utils._arrays import Array, PerRow, Table
from .._utils._saving import saved_as
from ._cells import (
    NUMBER,
)
from ._columns import CATEGORICAL, as_float_matrix, get_columns, number_types
from ._field import Field
from ._frames import (
    column_labels,
    column_names,
    is_frame,
    is_numeric_matrix,
    is_sparse,
)
from ._inference import declared_field, infer_field

_PLAIN_NUMBERS = Field()


@saved_as("schema")
@dataclasses.dataclass(frozen=True)
class Schema:
    """For voters that read X through us."""

    n_columns: int
    # None for an array, whose columns can be millions.
    given_names: list[str] | None
    # By position, for each column that is not read as `usual` says.
    fields: dict[int, Field]
    usual: Field = _PLAIN_NUMBERS
    # NumPy's name for the type of an array of numbers, or of each column of any other table, with
    # "" for a column of anything else. None if they are not known.
    types: str | list[str] | None = dataclasses.field(default=None, compare=False)
    # Those of a frame, of which `given_names` are the printed form.
    labels: list[Any] | None = None

    @classmethod
    def fit(
        cls, X: Table, weights: PerRow | None, max_categories: int, marked: Array | None = None
    ) -> Self:
        """Columns that are `marked` are categorical whatever their type."""
        if marked is None:
            marked = np.zeros(X.shape[1], dtype=bool)
        if is_sparse(X) and marked.any():
            raise ValueError("Categorical features need a dense array or a frame; X is sparse.")
        inspected = np.flatnonzero(marked | _may_need_care(as_float_matrix(X)))
        fields = {
            int(j): infer_field(column, weights, max_categories, marked=marked[j])
            for j, column in zip(inspected, get_columns(X, inspected), strict=True)
        }
        unusual = {j: field for j, field in fields.items() if field != Field()}
        names = column_names(X) if is_frame(X) else None
        return cls(X.shape[1], names, unusual, types=number_types(X), labels=column_labels(X))

    @classmethod
    def declared(cls, X: Table) -> Self:
        """Return the schema of ordered columns, from their types and none of their values."""
        columns = enumerate(get_columns(X) if is_frame(X) else [])
        unusual = {j: declared_field(column) for j, column in columns if column.kind != NUMBER}
        return cls(X.shape[1], None, unusual)

    def __getitem__(self, position: int) -> Field:
        return self.fields.get(position, self.usual)

    def type_of(self, position: int) -> str:
        return self.types[position] if isinstance(self.types, list) else self.types or ""

    @cached_property
    def names(self) -> list[str]:
        return self.given_names or [f"x{position}" for position in range(self.n_columns)]

    @property
    def own_names(self) -> list[str]:
        """The names that a database gives the columns of such a table."""
        return list(map(str, self.labels or self.names))

    @cached_property
    def categorical(self) -> Array:
        positions = [j for j, field in self.fields.items() if field.kind == CATEGORICAL]
        return np.array(sorted(positions), dtype=np.intp)

    @cached_property
    def is_plain(self) -> bool:
        """Say whether an array of numbers needs no reading at all."""
        return all(field.is_plain for field in self.fields.values())

    def require_plain(self) -> None:
        if not self.is_plain:
            raise ValueError(
                "These voters were fitted on text, dates or integers beyond 2**52, which "
                "need a dense array or a frame; X is sparse."
            )


def _may_need_care(X: Table) -> Array:
    """Mark the columns that may be something other than numbers that fit in a float."""
    if not is_numeric_matrix(X):
        return np.ones(X.shape[1], dtype=bool)
    if is_sparse(X):
        return np.zeros(X.shape[1], dtype=bool)
    if X.dtype.kind == "f":
        is_empty = np.isnan(X[0])
        is_empty[is_empty] = np.isnan(X[:, is_empty]).all(axis=0)
        return np.asarray(is_empty)
    return np.asarray(np.abs(X.astype(np.float64)).max(axis=0) > 1 << 51)
