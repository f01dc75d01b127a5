"""Bin the columns for stumps and trees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._binning._binning import Binning, cut_share, marked_columns
from .._binning._category_groups import CategoryGroups
from .._binning._coarse_classing import with_given_cuts, with_round_cuts
from .._binning._codes import ROOM_FOR_CODES, with_doubtful_codes_in_order, with_listed_codes
from .._binning._sharp_cuts import with_sharp_cuts
from .._data._columns import get_columns
from .._data._frames import is_sparse
from .._data._limits import MOST_BINS
from .._data._notes import gathering, notify
from .._data._schema import Schema
from .._utils._arrays import Array
from ._categories import grouped_categories, settled_categories
from ._family import PriorRows
from ._monotone import feature_directions

# A sample with a larger share of distinct values is of IDs, or of far more categories than are
# used.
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
    # For each column whose categories are grouped. They can give a row a bin without its own label.
    category_groups: dict[int, CategoryGroups]
    # The rows were a sample, and a column has too many categories to be judged from one.
    wants_all_rows: bool
    # As from `feature_directions`.
    monotone: Array | None
    # The features that are cut where the user said.
    with_own_cuts: list[int]


def fit_bins(
    rows: PriorRows,
    some: PriorRows,
    settings: ColumnSettings,
    n_thresholds: int,
    max_categories: int,
) -> Binned:
    if settings.special_values is not None:
        n_thresholds = min(n_thresholds, MOST_BINS - ROOM_FOR_CODES)
    marked = marked_columns(settings.categorical_features, rows.column_labels, some.X.shape[1])
    with gathering() as notes:
        schema = Schema.fit(some.X, some.weights, min(max_categories, MOST_BINS), marked)

    fields = dict(schema.fields)
    category_groups = {}
    wants_all_rows = False
    categorical = schema.categorical.tolist()
    for j, column in zip(categorical, get_columns(some.X, categorical), strict=True):
        fields[j] = settled_categories(schema[j], column, some, min(max_categories, MOST_BINS))
        if len(schema[j].categories or ()) < MOST_BINS or max_categories <= MOST_BINS:
            continue
        codes, values = column.distinct
        repeats = len(values) < _DISTINCT_SHARE * np.sum(codes >= 0)
        found = None if rows.is_sample else grouped_categories(rows, j, schema[j], max_categories)
        if rows.is_sample and repeats:
            wants_all_rows = True
        elif found:
            fields[j], category_groups[j] = found
        else:
            continue
        notes[:] = [note for note in notes if note.column != column.name]  # it is of use after all

    notify(*notes)
    schema = replace(schema, fields=fields)
    binning = Binning.fit(
        schema,
        some.X,
        some.labels,
        some.weights,
        n_thresholds,
        cuts_low=rows.cuts_low,
        finds_codes=not rows.is_rescaled,
    )
    category_bins = {j: groups.category_bins() for j, groups in category_groups.items()}
    binning = replace(binning, category_bins=category_bins).renamed(rows.labels_out)
    bins = binning.transform(some.X, None, rows.n_jobs)
    counts = bins.class_histogram(some.labels, len(rows.classes), some.weights)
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
    return Binned(binning, category_groups, wants_all_rows, monotone, with_own_cuts)
