"""Count the rows in the bins of each column, for subgroups and to notice drift later."""

from dataclasses import replace

import numpy as np

from .._certificates._groups import Units
from .._data._tables import SomeRows
from .._model._record import Histogram, Record, count_columns
from .._monitoring._profile import SAMPLE_ROWS, has_few_columns, list_bins
from .._utils import Array, draw
from ._split import number_units, split_rows

# Of a wide table, only so many values are copied and counted.
_COUNTED_VALUES = 3_000_000


def with_histograms(
    record: Record,
    X: SomeRows,
    groups: Array | None,
    split: tuple[Array, Array],
    outcomes: tuple[Array, Array],
    rng: np.random.Generator,
) -> Record:
    """`split` lists the base and reserved rows, and `outcomes` are those of the reserved ones."""
    base, reserved = split
    if not has_few_columns(X):
        return record
    if not (len(base) and len(reserved)):
        return replace(record, columns=histograms_without_split(X, groups, rng))
    width = len(record.confusion.labels)
    if record.unseen and record.has_room_for_values(X.shape[1]):
        pairs = outcomes[0].astype(np.intp) * width + outcomes[1]
    else:
        reserved, pairs = _thinned(reserved, groups, X.shape[1], rng), None
    columns, by_value = _count(X, groups, (base, reserved), rng, pairs, width**2)
    return replace(record, columns=columns, by_value=by_value)


def histograms_without_split(
    X: SomeRows, groups: Array | None, rng: np.random.Generator
) -> list[Histogram]:
    """Let some rows make the bins, and count others."""
    if not has_few_columns(X):
        return []
    units, n_units = number_units(groups, X.shape[0])
    base, counted = split_rows(n_units, n_units - min(n_units // 3, SAMPLE_ROWS), units, rng)
    return _count(X, groups, (base, _thinned(counted, groups, X.shape[1], rng)), rng)[0]


def _thinned(rows: Array, groups: Array | None, width: int, rng: np.random.Generator) -> Array:
    if (share := _COUNTED_VALUES / max(len(rows) * max(width, 100), 1)) >= 1:
        return rows
    units, n_units = number_units(None if groups is None else groups[rows], len(rows))
    return np.asarray(rows[split_rows(n_units, max(int(share * n_units), 1), units, rng)[1]])


def _count(
    X: SomeRows,
    groups: Array | None,
    split: tuple[Array, Array],
    rng: np.random.Generator,
    pairs: Array | None = None,
    n_pairs: int = 0,
) -> tuple[list[Histogram], dict[int, Array]]:
    base, counted = split
    if not len(base):
        return [], {}
    listed = list_bins(X.part(base[draw(len(base), min(len(base), SAMPLE_ROWS), rng)]).copy())
    masses = Units.of(None if groups is None else groups[counted]).masses
    return count_columns(listed, X.part(counted).copy(), masses, pairs, n_pairs)
