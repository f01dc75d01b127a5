"""Move thresholds to where the labels jump.

Quantiles miss a sharp boundary by up to half a bin, and every row in between is then wrong. Only
the order of a column's values and their labels decide, so rescaling the column changes nothing.
"""

import numpy as np
from scipy.special import xlogy

from .._data._columns import get_columns
from .._data._frames import is_sparse
from .._utils._arrays import Array, PerRow, Table
from ._binning import Binning
from ._thresholds import between

# A threshold is looked at if it makes the labels of its two bins so much likelier, in nats. It is
# moved if that makes them so much likelier again, which chance does about once in 300 times.
_LEAST_JUMP = 6.0
_LEAST_GAIN = 8.0
# So many are looked at, the largest jumps first.
_MOST_JUMPS = 24


def with_sharp_cuts(
    binning: Binning, counts: Array, X: Table, labels: PerRow, weights: PerRow | None, share: float
) -> Binning:
    """`counts` (n_bins, n_classes) are those of X. A cut lies `share` of the way between values."""
    if weights is None:
        weights = np.ones(len(labels))
    moved: dict[int, Array] = {}
    for feature, rank in _largest_jumps(binning, counts):
        special = binning.special_of(feature)
        if rank in special or rank + 1 in special:  # its bin must hold nothing else
            continue
        values = _numbers(binning, X, feature)
        edges = np.concatenate([[-np.inf], binning.cuts(feature), [np.inf]])
        low, old, high = edges[rank : rank + 3]
        rows = np.flatnonzero((values > low) & (values <= high))
        rows = rows[np.argsort(values[rows])]
        new = _better_cut(values[rows], labels[rows], weights[rows], old, share)
        if new is not None:
            moved.setdefault(feature, binning.cuts(feature).copy())[rank] = new
    return binning.with_cuts(moved) if moved else binning


def _log_likelihood(counts: Array) -> Array:
    """Return that of the labels at their own rates. The last axis is for the classes."""
    counts = np.maximum(counts, 0)
    totals = counts @ np.ones(counts.shape[-1])
    return np.asarray(xlogy(counts, counts) @ np.ones(counts.shape[-1]) - xlogy(totals, totals))


def _largest_jumps(binning: Binning, counts: Array) -> list[tuple[int, int]]:
    """Return the feature and rank of thresholds. No two of them are neighbours."""
    n_thresholds = binning.n_thresholds
    features = np.repeat(np.arange(len(n_thresholds)), n_thresholds)
    ranks = np.arange(len(features)) - (np.cumsum(n_thresholds) - n_thresholds)[features]

    def counts_of(intervals: Array) -> Array:
        is_past_missing = binning.has_missing[features] & (intervals > binning.middle[features])
        return np.asarray(counts.take(binning.starts[features] + intervals + is_past_missing, 0))

    below = counts_of(ranks)
    above = counts_of(ranks + 1)
    # With fewer rows, not even labels that it parted perfectly would make a jump.
    n_rows = (below + above) @ np.ones(counts.shape[1])
    large = np.flatnonzero(n_rows * np.log(2) > _LEAST_JUMP + _LEAST_GAIN / 2)
    below = below[large]
    above = above[large]
    jumps = np.zeros(len(ranks))
    jumps[large] = _log_likelihood(below) + _log_likelihood(above) - _log_likelihood(below + above)
    jumps = jumps.round(6)  # so that dense and sparse input agree

    before = np.where(ranks > 0, np.roll(jumps, 1), 0)
    after = np.where(ranks < n_thresholds[features] - 1, np.roll(jumps, -1), 0)
    peaks = np.flatnonzero((jumps > _LEAST_JUMP) & (jumps > before) & (jumps >= after))
    peaks = peaks[np.argsort(-jumps[peaks], kind="stable")[:_MOST_JUMPS]]
    return list(zip(features[peaks].tolist(), ranks[peaks].tolist(), strict=True))


def _numbers(binning: Binning, X: Table, feature: int) -> Array:
    if is_sparse(X):
        return np.asarray(X[:, [feature]].toarray()[:, 0], dtype=np.float64)
    return binning.schema[feature].numbers(get_columns(X, [feature])[0]).astype(np.float64)


def _better_cut(
    values: Array, labels: PerRow, weights: PerRow, old: float, share: float
) -> float | None:
    """Return the cut that parts the labels of these sorted values best, if it is clearly better."""
    lasts = np.flatnonzero(values[:-1] < values[1:])
    if len(lasts) < 2:
        return None
    is_label = labels[:, None] == np.unique(labels)
    running = np.cumsum(is_label * weights[:, None], axis=0)
    fits = _log_likelihood(running[lasts]) + _log_likelihood(running[-1] - running[lasts])
    best = int(fits.round(6).argmax())
    n_below_old = int(np.searchsorted(values[lasts + 1], old, side="right"))
    present = min(n_below_old, len(lasts) - 1)
    if fits[best] - fits[present] < _LEAST_GAIN:
        return None
    last = lasts[best]
    return float(between(values[[last]], values[[last + 1]], share)[0])
