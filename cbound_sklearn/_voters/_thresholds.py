"""Quantile thresholds for many numeric columns at once, the same for dense and sparse input."""

import numpy as np
from scipy import sparse

from .._utils import Array


def dense_thresholds(columns: Array, weights: Array | None, limit: int) -> tuple[Array, Array]:
    """Return all thresholds of an (n_columns, n_rows) array in order, and each column's count."""
    if weights is None:
        values = np.sort(columns, axis=1)
    else:
        order = np.argsort(columns, axis=1)
        values, weights = np.take_along_axis(columns, order, axis=1), weights[order].ravel()
    owners = np.repeat(np.arange(len(columns), dtype=np.int32), columns.shape[1])
    return _from_sorted(values.ravel(), owners, weights, len(columns), limit)


def sparse_thresholds(
    X: sparse.csr_array, weights: Array | None, limit: int
) -> tuple[Array, Array]:
    """Return the same for a sparse matrix, with one weighted entry for each column's zeros."""
    n_rows, n_columns = X.shape
    weights = np.ones(n_rows) if weights is None else weights
    stored_weights = np.repeat(weights, np.diff(X.indptr))
    with_zeros = np.flatnonzero(np.bincount(X.indices, minlength=n_columns) < n_rows)
    zero_weights = weights.sum() - np.bincount(X.indices, stored_weights, n_columns)[with_zeros]
    values = np.concatenate([X.data.astype(np.float64), np.zeros(len(with_zeros))])
    owners = np.concatenate([X.indices, with_zeros])
    # Converting to CSC is a stable counting sort by column, far faster than a second argsort.
    by_value = np.argsort(values)
    entries = by_value, owners[by_value], np.arange(len(values) + 1)
    order = sparse.csr_array(entries, shape=(len(values), n_columns)).tocsc().data
    entry_weights = np.concatenate([stored_weights, zero_weights])[order]
    return _from_sorted(values[order], owners[order], entry_weights, n_columns, limit)


def _from_sorted(
    values: Array, owners: Array, weights: Array | None, n_columns: int, limit: int
) -> tuple[Array, Array]:
    present = ~np.isnan(values)
    if not present.all():
        values, owners = values[present], owners[present]
        weights = None if weights is None else weights[present]
    if not len(values):
        return np.zeros(0), np.zeros(n_columns, dtype=np.intp)

    # From here on there is one entry for each run of equal values.
    changes = (values[1:] != values[:-1]) | (owners[1:] != owners[:-1])
    ends = np.flatnonzero(np.append(changes, True))
    values, owners = values[ends], owners[ends]
    reached = ends + 1.0 if weights is None else np.cumsum(weights)[ends]
    is_last = np.append(owners[1:] != owners[:-1], True)
    lasts = np.flatnonzero(is_last)
    n_runs = np.diff(lasts, prepend=-1)
    before = np.append(0.0, reached[lasts[:-1]])
    share = (reached - np.repeat(before, n_runs)) / np.repeat(reached[lasts] - before, n_runs)
    quantiles_below = np.clip(share * (limit + 1) - 1e-7, 0, limit).astype(np.int16)
    hits = np.diff(quantiles_below, prepend=0)
    firsts = lasts - n_runs + 1
    hits[firsts] = quantiles_below[firsts]

    # A value that holds several quantiles, such as the 0 of a sparse column, is cut on both
    # sides. So is the maximum if it holds one, as nothing lies above it.
    cut_below = (hits > 1) | (is_last & (hits > 0))
    has_few_values = np.repeat(n_runs <= limit + 1, n_runs)
    cut_above = (hits > 0) | np.append(cut_below[1:], False) | has_few_values
    cuts = np.flatnonzero(cut_above & ~is_last)
    low, high = values[cuts].astype(np.float64), values[cuts + 1].astype(np.float64)
    with np.errstate(invalid="ignore"):
        middle = low / 2 + high / 2
    # Neighbouring floats and infinities have no midpoint, but x > low still separates them.
    return np.where(middle < high, middle, low), np.bincount(owners[cuts], minlength=n_columns)
