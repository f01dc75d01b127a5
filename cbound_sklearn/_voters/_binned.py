"""Bin the prior rows for stumps or trees. A sample places the bins, and all rows count levels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data._columns import Column, get_columns
from .._data._fields import Field
from .._data._inference import frequent_levels
from .._data._limits import MOST_BINS
from .._data._notes import gathering, notify
from .._data._schema import Schema
from .._data._tables import is_sparse
from .._tables._binning import Binning, marked_columns
from .._tables._coarse import with_round_cuts
from .._tables._level_groups import N_FOLDS, LevelCounts, group_levels
from .._utils import Array
from ._folds import random_ranks
from ._protocol import BaseRows

# A sample with a larger share of distinct values is of IDs, or of far more levels than are used.
_DISTINCT_SHARE = 0.99


@dataclass(frozen=True)
class Binned:
    binning: Binning
    # For each column whose levels are grouped: the bin of each row, found without its label.
    unseen_bins: dict[int, Array]
    # The rows were a sample, and a column has too many levels to be judged from one.
    wants_all_rows: bool


def fit_bins(
    rows: BaseRows, some: BaseRows, categorical: Any, n_thresholds: int, max_levels: int
) -> Binned:
    marked = marked_columns(categorical, rows.column_labels, some.X.shape[1])
    with gathering() as notes:
        schema = Schema.fit(some.X, some.weights, min(max_levels, MOST_BINS), marked)
    full = [j for j in schema.categorical.tolist() if len(schema[j].levels or ()) == MOST_BINS]
    fields, level_bins, unseen_bins, wants_all_rows = dict(schema.fields), {}, {}, False
    for j in full if max_levels > MOST_BINS else ():
        column = get_columns(some.X, [j])[0]
        repeats = len(column.distinct[1]) < _DISTINCT_SHARE * np.sum(column.distinct[0] >= 0)
        if rows.is_sample and repeats:
            wants_all_rows = True
        elif not rows.is_sample and (found := _grouped(rows, j, schema[j], max_levels)):
            fields[j], level_bins[j], unseen_bins[j] = found
        else:
            fields[j] = _without_loners(column, some.weights, schema[j])
            continue
        notes[:] = [note for note in notes if note.column != column.name]  # it is of use after all
    notify(*notes)
    given = replace(schema, fields=fields), some.X, some.labels, some.weights, n_thresholds
    binning = Binning.fit(*given, cuts_low=rows.cuts_low, finds_codes=not rows.is_rescaled)
    binning = replace(binning, level_bins=level_bins).renamed(rows.labels_out)
    if rows.rounds_cuts and not is_sparse(some.X):
        binning = with_round_cuts(binning, some.X)
    return Binned(binning, unseen_bins, wants_all_rows)


def _levels_like(field: Field, column: Column, weights: Array | None, limit: int) -> Field:
    found = frequent_levels(column, weights, limit, fold=field.is_loose)
    return replace(found, is_loose=field.is_loose)


def _without_loners(column: Column, weights: Array | None, field: Field) -> Field:
    """Among very many levels, one that a single row has is an ID."""
    n_repeated = int(np.count_nonzero(np.bincount(column.distinct[0] + 1)[1:] > 1))
    return field if n_repeated >= MOST_BINS else _levels_like(field, column, weights, n_repeated)


def _grouped(rows: BaseRows, j: int, field: Field, limit: int) -> tuple[Field, Array, Array] | None:
    """Return None if the levels fit in a byte, or tell nothing about the labels."""
    X, chosen = rows.source.uncopied()
    column = get_columns(X, [j])[0]
    column = column if chosen is None else column.take(chosen)
    weights = np.ones(len(column)) if rows.weights is None else rows.weights
    rest = rows.labels, weights, random_ranks(rows, np.random.default_rng([rows.seed, j])) % N_FOLDS
    # Reading each value takes long, so first see whether those that recur are worth it.
    codes = column.distinct[0]
    sizes = np.bincount(codes + 1)[1:]
    common = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes > 1), limit)]
    places = np.full(len(sizes) + 1, len(common))
    places[common] = np.arange(len(common))
    if len(sizes) <= MOST_BINS or not LevelCounts(places[codes], len(common), *rest).prior_rows():
        return None
    field = _levels_like(field, column, rows.weights, limit)
    counts = LevelCounts(field.positions(column), len(field.levels or ()), *rest)
    if counts.n_levels <= MOST_BINS or not (prior_rows := counts.prior_rows()):
        return None
    return field, *group_levels(counts, prior_rows)
