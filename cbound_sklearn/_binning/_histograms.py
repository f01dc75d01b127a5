"""Each column cut into a few bins, so that rows can be counted and then forgotten."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._data._cells import NUMBER, TIME
from .._data._columns import CATEGORICAL, RANK, Column, as_float_matrix, get_columns
from .._data._few_rows import FEWEST_SHOWN_ROWS, category_sizes, rows_of_a_common_category
from .._data._field import EMPTY, Field
from .._data._frames import column_names, is_numeric_matrix, is_sparse
from .._data._inference import frequent_categories, infer_field
from .._data._notes import gathering
from .._utils._arrays import Array, PerRow, Table
from .._utils._saving import saved_as

# Rows beyond these would hardly move a cut.
HISTOGRAM_SAMPLE_ROWS = 2000
MOST_HISTOGRAM_COLUMNS = 1000
_MOST_HISTOGRAM_CATEGORIES = 20
# Single precision tells integers apart up to here.
_LARGEST_CODE = 1 << 24
_SHARES = np.array([0.02, *np.arange(1, 10) / 10, 0.98])


@saved_as("column_bins")
@dataclass(frozen=True)
class HistogramBins:
    """One column's bins: intervals or listed values, then missing, then any value not listed."""

    name: str
    position: int
    field: Field
    # None for a categorical column. Otherwise the upper ends of the intervals, or the values if
    # `are_values`.
    cuts: Array | None = None
    are_values: bool = False
    has_missing: bool = False

    @classmethod
    def of_numbers(cls, name: str, position: int, field: Field, ranked: Array) -> Self:
        """`ranked` is sorted, with any NaN last."""
        present = ranked[: np.searchsorted(ranked, np.nan)].astype(np.float64, copy=False)
        is_new = present[1:] != present[:-1]
        are_values = (
            field.kind == NUMBER and not field.origin and is_new.sum() < _MOST_HISTOGRAM_CATEGORIES
        )
        are_values = are_values and np.abs(present).max(initial=0) < _LARGEST_CODE
        if are_values or not len(present):
            cuts = np.concatenate([present[:1], present[1:][is_new]])
        else:
            ranks = (_SHARES * len(present)).astype(np.intp)
            cuts = np.unique(present[ranks])
        return cls(
            name=name,
            position=position,
            field=field,
            cuts=cuts,
            are_values=bool(are_values),
            has_missing=len(present) < len(ranked),
        )

    @classmethod
    def of_categories(cls, position: int, column: Column, field: Field) -> Self:
        has_missing = (field.positions(column) == len(field.categories or ())).any()
        return cls(column.name, position, field, has_missing=bool(has_missing))

    @property
    def is_ordered(self) -> bool:
        return self.cuts is not None or self.field.kind == RANK

    @property
    def n_present(self) -> int:
        """The number of bins before that of missing values."""
        if self.cuts is None:
            return len(self.field.categories or ())
        return len(self.cuts) + (not self.are_values)

    @property
    def values(self) -> list[Any] | None:
        """What each of the first bins holds, if each holds one value."""
        if self.cuts is None:
            values = list(self.field.categories or ())
        elif self.are_values:
            values = [int(cut) if cut.is_integer() else cut for cut in self.cuts.tolist()]
        else:
            return None
        return values + ([None] if self.has_missing else [])

    def codes(self, column: Column) -> Array:
        if self.cuts is None:
            return self.field.positions(column)
        # In single precision, so that a table stored in either precision falls into the same bins.
        numbers = self.field.numbers(column)
        cuts = self.cuts
        if self.field.kind == NUMBER:
            with np.errstate(over="ignore"):
                numbers = numbers.astype(np.float32)
                cuts = cuts.astype(np.float32)

        codes = np.searchsorted(cuts, numbers)
        if self.are_values:
            codes[np.append(cuts, np.nan)[codes] != numbers] = self.n_present + 1
        codes[np.isnan(numbers)] = self.n_present
        return codes

    def describe(self, code: int) -> str:
        """Say which rows are in this bin or, if the bins have an order, up to it."""
        if code >= self.n_present:
            return "is missing" if code == self.n_present else "has a value that is new or rare"
        if self.cuts is None:
            category = (self.field.categories or [])[code]
            return f"is at most {category!r}" if self.is_ordered else f"is {category!r}"
        if code == self.n_present - 1 and not self.are_values:
            return "is present"
        cut = self.field.written(self.cuts[code])
        return f"is up to {cut}" if self.field.kind == TIME else f"is at most {cut}"

    def counts(self, codes: PerRow, masses: PerRow | None) -> Array:
        return np.bincount(codes, masses, self.n_present + 2)


def has_few_columns(X: Table) -> bool:
    return len(X.shape) == 2 and X.shape[1] <= MOST_HISTOGRAM_COLUMNS


def columns_of(X: Table, listed: list[HistogramBins]) -> list[Column]:
    if not listed:
        return []
    table = X.toarray() if is_sparse(X) else as_float_matrix(X)
    if is_numeric_matrix(table):
        table = np.asfortranarray(table)
    return get_columns(table, [bins.position for bins in listed])


def list_bins(X: Table, groups: PerRow | None) -> list[HistogramBins]:
    """Return the bins of each column that can be counted: not IDs, prose or nested values."""
    names = column_names(X)
    matrix = X.toarray() if is_sparse(X) else as_float_matrix(X)
    if is_numeric_matrix(matrix):
        ranked = np.sort(np.array(matrix.T, dtype=np.float64, order="C"))
        usual = Field()
        return [HistogramBins.of_numbers(name, j, usual, ranked[j]) for j, name in enumerate(names)]

    found = []
    for position in range(X.shape[1]):
        # The model has its own say about these columns, or has no need to read them.
        with gathering(), suppress(TypeError, ValueError):
            (column,) = get_columns(X, [position])
            field = infer_field(column, None, _MOST_HISTOGRAM_CATEGORIES, marked=False)
            if (
                field.notation
                and field.notation.example
                and len(column.distinct[1]) < _MOST_HISTOGRAM_CATEGORIES
            ):
                field = frequent_categories(
                    column, None, _MOST_HISTOGRAM_CATEGORIES
                )  # for the subgroups' names
            if field.kind not in (CATEGORICAL, RANK, EMPTY):
                ranked = np.sort(field.numbers(column))
                found.append(HistogramBins.of_numbers(column.name, position, field, ranked))
            elif field.kind != EMPTY and (field.unlisted or 0) < 0.9:
                if field.kind == CATEGORICAL:
                    field = _without_rare_categories(field, column, groups)
                found.append(HistogramBins.of_categories(position, column, field))
    return found


def _without_rare_categories(field: Field, column: Column, groups: PerRow | None) -> Field:
    """Among many values, one that a few rows share may be a person's name."""
    least = rows_of_a_common_category(len(column))
    if len(column.distinct[1]) <= _MOST_HISTOGRAM_CATEGORIES:
        least = min(least, FEWEST_SHOWN_ROWS)
    sizes = category_sizes(field.positions(column), len(field.categories or ()), groups)
    return field.only(sizes >= least)
