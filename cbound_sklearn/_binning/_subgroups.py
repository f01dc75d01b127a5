"""The subgroups that claims are about: the values of a column, or of sensitive features."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._data._columns import CATEGORICAL, Column, column_at, get_columns
from .._data._field import Field
from .._data._frames import (
    column_labels,
    find_columns,
    is_frame,
)
from .._data._inference import frequent_categories
from .._data._inputs import as_vector
from .._utils._arrays import Array, Positions, Table
from .._utils._checks import require
from ._histograms import HistogramBins

MOST_SUBGROUPS = 100


def subgroup_column(X: Table, subgroups: Any) -> tuple[int, Column]:
    width = X.shape[1] if len(X.shape) == 2 else 0
    allowed = "one column of X (to cross two columns, join them into one)"
    require(not isinstance(subgroups, list), "subgroups", subgroups, allowed)
    (position,) = find_columns([subgroups], column_labels(X), width, "subgroups")
    return position, column_at(X, position)


def subgroup_bins(position: int, column: Column) -> HistogramBins:
    """List all the values of a column that was named as the one with the subgroups."""
    field = frequent_categories(column, None, MOST_SUBGROUPS + 1)
    if len(field.categories or ()) > MOST_SUBGROUPS:
        raise ValueError(
            f"subgroups names the column {column.name!r}, which has {len(column.distinct[1]):,} "
            f"values, and the limit is {MOST_SUBGROUPS}. Cut it into a few bands first."
        )
    return HistogramBins.of_categories(position, column, field)


class Subgroups(NamedTuple):
    """The values of a column, or of some columns together, and each row's place among them."""

    name: str
    values: list[Any]
    codes: Array

    def take(self, rows: Positions) -> "Subgroups":
        return self._replace(codes=self.codes[rows])

    @classmethod
    def of_column(cls, bins: HistogramBins, column: Column) -> "Subgroups":
        return cls(bins.name, bins.values or [], bins.codes(column))

    @classmethod
    def of_sensitive(cls, given: Any, n_rows: int, kept: Array | None = None) -> "Subgroups":
        """Read `sensitive_features`: a column, a table or a dict of columns."""
        columns = _sensitive_columns(given)
        if not columns or any(len(column) != n_rows for column in columns):
            raise ValueError(
                f"sensitive_features must be a column, or a table, with a value for each of the "
                f"{n_rows:,} rows of X; got {[len(column) for column in columns]} values."
            )

        columns = [each if kept is None else each.take(kept) for each in columns]
        fields = [_as_subgroups(column) for column in columns]
        places = np.column_stack([f.positions(c) for f, c in zip(fields, columns, strict=True)])
        found, codes = np.unique(places, axis=0, return_inverse=True)
        name = " and ".join(column.name for column in columns)
        if not 1 < len(found) <= MOST_SUBGROUPS:
            raise ValueError(
                f"sensitive_features must make from 2 to {MOST_SUBGROUPS} subgroups, and {name} "
                f"makes {len(found):,}.{' Cut it into a few bands first.' * (len(found) > 1)}"
            )
        categories = [[*(each.categories or ()), None] for each in fields]
        values = [[each[at] for each, at in zip(categories, row, strict=True)] for row in found]
        return cls(name, [each if each[1:] else each[0] for each in values], codes.ravel())


def _sensitive_columns(given: Any) -> list[Column]:
    if isinstance(given, Mapping):
        return [Column(str(name), _cells(each)) for name, each in given.items()]
    if is_frame(given):
        return get_columns(given)
    cells = _cells(given)
    if cells.ndim == 2:
        return [Column(f"sensitive feature {j}", each) for j, each in enumerate(cells.T)]
    allowed = "the values for each row, such as table['sex'], and not the name of a column"
    require(cells.ndim == 1, "sensitive_features", given, allowed)
    return [Column(str(getattr(given, "name", None) or "the sensitive feature"), cells)]


def _cells(given: Any) -> Array:
    if isinstance(given, list | tuple):
        return np.array(given, dtype=object)
    return as_vector(given)


def _as_subgroups(column: Column) -> Field:
    """As for a column of X, "Female" and "female " are one category."""
    limit = len(column.distinct[1]) + 1
    return frequent_categories(column, None, limit, fold=column.kind != CATEGORICAL)
