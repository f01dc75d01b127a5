"""Thresholds for many numeric columns at once, the same for dense and sparse input.

They depend on ranks alone. They are quantiles, but lie closer together in the tails, among the
rows of a rare class, and beside a value that most rows share.
"""

import numpy as np
from scipy import sparse

from .._utils._arrays import Array, PerRow
from ._special_values import Runs

# So much of the spacing follows the square root of a row's distance from the nearer end.
_TAIL_SHARE = 0.5
# Beside a very common value, thresholds close up until there is one for so many other values.
_VALUES_PER_BIN = 6
# A class with less than the first part of an equal share counts as if it had the second, within
# the largest factor.
_RARE_PART_FOR_CUTS = 0.125
_RAISED_PART = 0.6
_LARGEST_FACTOR = 50.0


def with_rare_classes_raised(labels: PerRow, weights: PerRow | None) -> Array | None:
    totals = np.bincount(labels, weights)
    equal = totals.sum() / max(np.count_nonzero(totals), 1)
    is_rare = (totals > 0) & (totals < _RARE_PART_FOR_CUTS * equal * (1 - 1e-9))
    wanted = _RAISED_PART * equal
    if not is_rare.any():
        return weights
    factors = np.where(is_rare, wanted / np.maximum(totals, wanted / _LARGEST_FACTOR), 1.0)
    return np.asarray(factors[labels] * (1.0 if weights is None else weights))


def dense_thresholds(
    columns: Array, weights: PerRow | None, limit: int, share: float = 0.5
) -> tuple[Array, Array, Runs]:
    """Return all thresholds of an (n_columns, n_rows) array in order, and each column's count.

    Each lies this share of the way from one value to the next. Last come the columns with ties.
    """
    if weights is not None:
        order = np.argsort(columns, axis=1)
        values = np.take_along_axis(columns, order, 1)
        thresholds, counts = _of_columns(values, weights[order].ravel(), limit, share)
        return thresholds, counts, Runs.of_sorted(values)

    # All columns with no missing value, and no tie at a cut, are cut at the same ranks.
    values = np.sort(columns, axis=1)
    every_rank = np.arange(values.shape[1], dtype=np.float64)[None]
    ranks = _of_columns(every_rank, None, limit, 0)[0].astype(np.intp)
    low = values[:, ranks]
    high = values[:, ranks + 1]
    is_plain = (low < high).all(axis=1) & ~np.isnan(values[:, -1])
    counts = np.full(len(values), len(ranks))
    others, counts[~is_plain] = _of_columns(values[~is_plain], None, limit, share)
    thresholds = np.empty(counts.sum())
    are_plain = np.repeat(is_plain, counts)
    thresholds[are_plain] = between(low[is_plain], high[is_plain], share).ravel()
    thresholds[~are_plain] = others
    return thresholds, counts, Runs.of_sorted(values)


def _of_columns(
    values: Array, weights: PerRow | None, limit: int, share: float
) -> tuple[Array, Array]:
    owners = np.repeat(np.arange(len(values), dtype=np.int32), values.shape[1])
    return _from_sorted(
        values=values.ravel(),
        owners=owners,
        weights=weights,
        n_columns=len(values),
        limit=limit,
        share=share,
    )


def sparse_thresholds(
    X: sparse.csr_array, weights: PerRow | None, limit: int, share: float = 0.5
) -> tuple[Array, Array, Runs]:
    """Return the same for a sparse matrix, with one weighted entry for each column's zeros."""
    n_rows, n_columns = X.shape
    if weights is None:
        weights = np.ones(n_rows)
    stored_weights = np.repeat(weights, np.diff(X.indptr))
    n_zeros = n_rows - np.bincount(X.indices, minlength=n_columns)
    with_zeros = np.flatnonzero(n_zeros)
    zero_weights = weights.sum() - np.bincount(X.indices, stored_weights, n_columns)[with_zeros]
    values = np.concatenate([X.data.astype(np.float64), np.zeros(len(with_zeros))])
    owners = np.concatenate([X.indices, with_zeros])

    # Converting to CSC is a stable counting sort by column, far faster than a second argsort.
    by_value = np.argsort(values)
    entries = by_value, owners[by_value], np.arange(len(values) + 1)
    order = sparse.csr_array(entries, shape=(len(values), n_columns)).tocsc().data
    entry_weights = np.concatenate([stored_weights, zero_weights])[order]
    values = values[order]
    owners = owners[order]
    n_rows_of_entry = np.append(np.ones(X.nnz, np.intp), n_zeros[with_zeros])[order]
    thresholds, counts = _from_sorted(values, owners, entry_weights, n_columns, limit, share)
    return thresholds, counts, Runs.of(owners, values, n_rows_of_entry)


def _from_sorted(
    values: Array, owners: Array, weights: PerRow | None, n_columns: int, limit: int, share: float
) -> tuple[Array, Array]:
    present = ~np.isnan(values)
    if not present.all():
        values = values[present]
        owners = owners[present]
        weights = None if weights is None else weights[present]
    if not len(values):
        return np.zeros(0), np.zeros(n_columns, dtype=np.intp)

    # From here on there is one entry for each run of equal values.
    changes = (values[1:] != values[:-1]) | (owners[1:] != owners[:-1])
    ends = np.flatnonzero(np.append(changes, True))
    values = values[ends]
    owners = owners[ends]
    if weights is None:
        reached = ends + 1.0
    else:
        reached = np.cumsum(weights)[ends]

    is_last = np.append(owners[1:] != owners[:-1], True)
    lasts = np.flatnonzero(is_last)
    n_runs = np.diff(lasts, prepend=-1)
    before = np.append(0.0, reached[lasts[:-1]])
    totals = reached[lasts] - before
    shares = (reached - np.repeat(before, n_runs)) / np.repeat(totals, n_runs)
    firsts = lasts - n_runs + 1
    places = _places(shares, firsts, n_runs, limit)
    quantiles_below = np.clip(places - 1e-5, 0, limit).astype(np.int16)
    hits = np.diff(quantiles_below, prepend=0)
    hits[firsts] = quantiles_below[firsts]

    # A value that holds several quantiles, such as the 0 of a sparse column, is cut on both
    # sides. So is the maximum if it holds one, as nothing lies above it.
    cut_below = (hits > 1) | (is_last & (hits > 0))
    has_few_values = np.repeat(n_runs <= limit + 1, n_runs)
    cut_above = (hits > 0) | np.append(cut_below[1:], False) | has_few_values
    cuts = np.flatnonzero(cut_above & ~is_last)
    thresholds = between(values[cuts], values[cuts + 1], share)
    return thresholds, np.bincount(owners[cuts], None, n_columns)


def _places(shares: Array, firsts: Array, n_runs: Array, limit: int) -> Array:
    """Return where each run of equal values ends, on a scale with a cut at each whole number."""
    shares = np.clip(shares, 0, 1)
    tails = (1 + np.sqrt(shares) - np.sqrt(1 - shares)) / 2
    ends = (limit + 1) * (shares + _TAIL_SHARE * (tails - shares))
    sizes = np.diff(ends, prepend=0)
    sizes[firsts] = ends[firsts]

    # A value has no use for more than a cut on each side, and leaves the rest to the others.
    is_common = sizes > 2 + 1e-6
    room = limit + 1 - 2 * np.add.reduceat(is_common, firsts)
    taken = np.add.reduceat(sizes * ~is_common, firsts)
    useful_room = np.minimum(room, n_runs / _VALUES_PER_BIN)
    stretch = np.maximum(useful_room / np.maximum(taken, 1e-6), 1)
    sizes = np.where(is_common, 2, sizes * np.repeat(stretch, n_runs))
    running = np.cumsum(sizes)
    return np.asarray(running - np.repeat(running[firsts] - sizes[firsts], n_runs))


def _in_fifteen_digits(values: Array) -> Array:
    """A card prints each cut in full, and 14.025 should not come out as 14.024999999999999."""
    with np.errstate(all="ignore"):
        n_decimals = 14 - np.floor(np.log10(np.abs(values)))
        rounded = np.rint(values * 10**n_decimals) / 10**n_decimals
    # Only these powers of ten are exact as floats.
    return np.where((n_decimals >= 0) & (n_decimals <= 22), rounded, values)


def between(low: Array, high: Array, share: float) -> Array:
    low = low.astype(np.float64)
    high = high.astype(np.float64)
    with np.errstate(invalid="ignore"):
        middle = low * (1 - share) + high * share
        rounded = _in_fifteen_digits(middle)
        middle = np.where(np.abs(rounded - middle) < (middle - low) / 2, rounded, middle)
    # Nothing lies between neighbouring floats or infinities, but x > low still separates them.
    return np.where(middle < high, np.maximum(middle, low), low)
