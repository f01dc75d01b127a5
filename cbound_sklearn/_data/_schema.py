"""What the base rows settled about each column. New rows are read by it, or held against it."""

import dataclasses
from contextlib import suppress
from functools import cached_property
from typing import Self

import numpy as np

from .._utils import Array, Table, saved_as
from ._cells import LOCAL, NAIVE, NUMBER, UTC, read_cell
from ._columns import CATEGORY, LOOSE, Column, as_float_matrix, get_columns, number_types
from ._fields import Field
from ._inference import declared_field, frequent_levels, infer_field
from ._limits import MOST_LEVELS
from ._notes import Note, notify
from ._tables import column_names, is_documents, is_frame, is_numeric_matrix, is_sparse, take_rows

_COMPARED_ROWS = 2000


@saved_as("schema")
@dataclasses.dataclass(frozen=True)
class Schema:
    """For voters that read X through us."""

    n_columns: int
    # None for an array, whose columns can be millions.
    given_names: list[str] | None
    # By position, for each column that is not read as `usual` says.
    fields: dict[int, Field]
    usual: Field = Field()  # noqa: RUF009 (it is frozen)
    # NumPy's name for the type of an array of numbers, or of each column of any other table, with
    # "" for a column of anything else. A model of format 1 does not know them.
    types: str | list[str] | None = dataclasses.field(default=None, compare=False)

    @classmethod
    def fit(
        cls, X: Table, weights: Array | None, max_levels: int, marked: Array | None = None
    ) -> Self:
        """Columns that are `marked` are categorical whatever their type."""
        marked = np.zeros(X.shape[1], dtype=bool) if marked is None else marked
        if is_sparse(X) and marked.any():
            raise ValueError("Categorical features need a dense array or a frame; X is sparse.")
        inspected = np.flatnonzero(marked | _may_need_care(as_float_matrix(X)))
        fields = {
            int(j): infer_field(column, weights, max_levels, marked=marked[j])
            for j, column in zip(inspected, get_columns(X, inspected), strict=True)
        }
        unusual = {j: field for j, field in fields.items() if field != Field()}
        return cls(
            X.shape[1], column_names(X) if is_frame(X) else None, unusual, types=number_types(X)
        )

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

    @cached_property
    def categorical(self) -> Array:
        positions = [j for j, field in self.fields.items() if field.kind == CATEGORY]
        return np.array(sorted(positions), dtype=np.intp)

    @cached_property
    def is_plain(self) -> bool:
        """Say whether an array of numbers needs no reading at all."""
        return all(field.is_plain for field in self.fields.values())

    def require_plain(self) -> None:
        if not self.is_plain:
            raise ValueError(
                "These voters were fitted on categories, dates or integers beyond 2**52, which "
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


@saved_as("outline")
@dataclasses.dataclass(frozen=True)
class Outline:
    """For the user's own steps and classifiers, which get X as it came.

    We convert nothing for them, so any change of type or spelling is worth a warning.
    """

    # None for a column of which nothing can be said. No entries at all for an array of numbers.
    fields: list[Field | None]

    @classmethod
    def fit(cls, X: Table) -> Self:
        if is_documents(X) or is_numeric_matrix(X):
            return cls([])
        fields = []
        for column in get_columns(X):
            field = _as_it_is(column)
            if field and field.kind == CATEGORY:
                listed = frequent_levels(column, None, MOST_LEVELS, trim=False)
                # IDs and prose have no spelling to hold on to, and do not belong in a model.
                field = listed if (listed.unlisted or 0) < 0.5 else field
            fields.append(field)
        return cls(fields)

    def compare(self, X: Table) -> None:
        if not self.fields or is_sparse(X) or not X.shape[0]:
            return
        if X.shape[0] > _COMPARED_ROWS:
            X = take_rows(X, np.linspace(0, X.shape[0] - 1, _COMPARED_ROWS, dtype=np.intp))
        for field, column in zip(self.fields, get_columns(X), strict=False):
            if field is None or (found := _as_it_is(column)) is None:
                continue
            if field.levels:
                field.positions(column, as_given=True)
            elif found.kind != field.kind or (found.zone == LOCAL) != (field.zone == LOCAL):
                cause = f"held {_described(field)} in fit, and holds {_described(found)} now"
                notify(Note(column.name, cause, "Convert it back"))


def _described(field: Field) -> str:
    zones = {NAIVE: " with no time zone", UTC: " in UTC", LOCAL: " in a local time zone"}
    return (
        "text or categories" if field.kind == CATEGORY else field.kind + zones.get(field.zone, "")
    )


def _as_it_is(column: Column) -> Field | None:
    if column.is_ordered:
        return None if np.isnan(column.numbers()).all() else declared_field(column)
    with suppress(TypeError):  # lists and dicts are for the user's steps to understand
        if not (values := column.distinct[1]):
            return None
        if column.kind != LOOSE or any(isinstance(value, str) for value in values):
            return Field(CATEGORY)
        reading = read_cell(values[0])
        return Field(reading.kind, zone=reading.zone) if reading else Field(CATEGORY)
    return None
