"""Which categories of a categorical column the voters keep.

A category is printed in every card and export, and a rare one may be a person's name. So rare
categories must earn their place, and that of a single row never does.
"""

from dataclasses import replace

import numpy as np
from scipy.special import gammaln, logsumexp

from .._binning._category_groups import N_RATE_FOLDS, CategoryCounts, CategoryGroups
from .._data._cells import SPACES
from .._data._columns import Column, get_columns
from .._data._few_rows import category_sizes, one_row_a_group, rows_of_a_common_category
from .._data._field import Field
from .._data._inference import frequent_categories
from .._data._limits import MOST_BINS
from .._utils._arrays import Array, PerRow
from ._family import PriorRows, random_ranks

# How many rows the pooled rates may be worth beside a category's own. Each is tried.
_PSEUDO_COUNTS = np.geomspace(0.5, 512, 6)
# Labels that have nothing to do with the categories show such evidence at most once in so many
# times.
_FOR_RARE_CATEGORIES = 30
_FOR_SPELLINGS = 1000
_NEARLY_ALL_ROWS = 0.9


def log_evidence(categories: PerRow, labels: PerRow) -> float:
    """Return how much better the labels are predicted with their categories than without, in nats.

    Each label is predicted from the rows before it alone, so every row is held out. The product of
    those probabilities is a Dirichlet-multinomial one, whatever the order of the rows.
    """
    class_shares = np.bincount(labels) / len(labels)
    cells, cell_sizes = np.unique(categories * len(class_shares) + labels, return_counts=True)
    cell_shares = class_shares[cells % len(class_shares)]
    category_sizes = np.unique(categories, return_counts=True)[1]
    without_categories = cell_sizes @ np.log(cell_shares)
    with_categories = [
        _log_rising(pseudo_count * cell_shares, cell_sizes)
        - _log_rising(pseudo_count, category_sizes)
        for pseudo_count in _PSEUDO_COUNTS
    ]
    return float(logsumexp(with_categories) - np.log(len(with_categories)) - without_categories)


def _log_rising(start: Array | float, n_factors: Array) -> float:
    return float((gammaln(start + n_factors) - gammaln(start)).sum())


def useful_categories(codes: PerRow, n_categories: int, rows: PriorRows) -> Array:
    """Mark the categories to keep. A row with none of them has a code outside their range."""
    sizes = category_sizes(codes, n_categories, rows.groups)
    is_common = sizes >= rows_of_a_common_category(len(codes))
    recurs = sizes > 1
    if (is_common | ~recurs).all():
        return np.asarray(recurs)
    listed = one_row_a_group(codes, n_categories, rows.groups)  # the rows of a group agree anyway
    rare = listed[~is_common[codes[listed]]]
    evidence = log_evidence(codes[rare].astype(np.intp), rows.labels[rare])
    return np.asarray(recurs & (is_common | (evidence > np.log(_FOR_RARE_CATEGORIES))))


def _case_matters(field: Field, column: Column, labels: PerRow) -> bool:
    """Say whether common spellings of one category, such as AA and Aa, are different things."""
    if not field.aliases:
        return False
    codes, values = column.distinct
    trimmed = [str(value).strip(SPACES) for value in values]
    spellings = np.unique(np.array(trimmed, dtype=object), return_inverse=True)[1][codes]
    sizes = np.bincount(spellings[codes >= 0])
    is_common = (codes >= 0) & (sizes[spellings] >= rows_of_a_common_category(len(codes)))
    categories = field.positions(column)
    evidence = 0.0
    for category in np.unique(categories[is_common & (categories < len(field.categories or ()))]):
        own = is_common & (categories == category)
        if np.ptp(spellings[own]):
            if (
                own.mean() > _NEARLY_ALL_ROWS
            ):  # as one category, they would leave the column nothing to say
                return True
            evidence += log_evidence(spellings[own], labels[own])
    return evidence > np.log(_FOR_SPELLINGS)


def settled_categories(field: Field, column: Column, rows: PriorRows, limit: int) -> Field:
    """Return the field with the spellings and the categories that the labels support."""
    if _case_matters(field, column, rows.labels):
        field = replace(frequent_categories(column, rows.weights, limit), is_loose=field.is_loose)
    return field.only(useful_categories(field.positions(column), len(field.categories or ()), rows))


def grouped_categories(
    rows: PriorRows, j: int, field: Field, limit: int
) -> tuple[Field, CategoryGroups] | None:
    """Return a field of more categories than fit in a byte, with their groups.

    Return None if the useful categories do fit, or tell nothing about the labels.
    """
    X, chosen = rows.source.uncopied()
    column = get_columns(X, [j])[0]
    if chosen is not None:
        column = column.take(chosen)
    # Reading each value takes long, so first see whether the cells as they are would be worth it.
    codes, values = column.distinct
    if useful_categories(codes, len(values), rows).sum() <= MOST_BINS:
        return None

    every = frequent_categories(column, rows.weights, limit, fold=field.is_loose)
    field = settled_categories(replace(every, is_loose=field.is_loose), column, rows, limit)
    weights = np.broadcast_to(1.0, len(column)) if rows.weights is None else rows.weights
    folds = random_ranks(rows, np.random.default_rng([rows.seed, j])) % N_RATE_FOLDS
    n_categories = len(field.categories or ())
    counts = CategoryCounts(field.positions(column), n_categories, rows.labels, weights, folds)
    pseudo_count = counts.pseudo_count() if n_categories > MOST_BINS else None
    if not pseudo_count:
        return None
    return field, CategoryGroups(counts, pseudo_count)
