"""Where to cut a numeric column: around its special values, and at quantiles."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from .._utils import Array, PerRow, saved_as
from ._frames import MOST_BINS

# --- Values that stand apart from a numeric column, and get a bin and a question of their own.
#
# A *spike* is shared by far more rows than the values beside it. A *code* lies beyond all the
# ordinary values and is written as codes are, such as -9 or 999. Only a code is outside the order.

# Of each column. Its codes come first, and then the spikes with the most rows.
MOST_SPECIAL = 8
_MOST_CODES = 5
_CODE_ROWS = 5
_SPIKE_ROWS = 30
# A spike has so many times the median count of so many values around it, and so many times that of
# one next to it.
_SPIKE_FACTOR = 5
_NEIGHBOURS = 12
_STEEPNESS = 4
# A code is so many times as far from the ordinary values as the nearest few are from each other.
_GAP_FACTOR = 2.5
_SPACINGS = 5
_HIGH_CODES = [9] + [
    code for n in range(2, 13) for code in (int("7" * n), int("8" * n), *range(10**n - 4, 10**n))
]
# Of the way to the next value: a bin holds its value alone, safe from rounding.
_SLACK = 2.0**-12


@saved_as("special_values")
@dataclass(frozen=True)
class SpecialValues:
    """In the order of their features, and then of size."""

    features: Array
    values: Array
    is_code: Array

    def select(self, mask: Array) -> Self:
        return type(self)(self.features[mask], self.values[mask], self.is_code[mask])


NO_SPECIAL_VALUES = SpecialValues(np.zeros(0, np.intp), np.zeros(0), np.zeros(0, bool))


@dataclass(frozen=True)
class Runs:
    """The distinct values of some features in order, and the number of rows that have each."""

    features: Array
    values: Array
    counts: Array

    @classmethod
    def of(cls, features: Array, values: Array, counts: Array | None = None) -> Self:
        """Take sorted entries, each for one row or for so many. Gaps and infinities are dropped."""
        ends = np.flatnonzero(
            np.append((values[1:] != values[:-1]) | (features[1:] != features[:-1]), len(values))
        )
        sizes = np.diff(ends + 1 if counts is None else np.cumsum(counts)[ends], prepend=0)
        is_finite = np.isfinite(values[ends])
        return cls(features[ends[is_finite]], values[ends[is_finite]], sizes[is_finite])

    @classmethod
    def of_sorted(cls, columns: Array) -> Self:
        is_tied = columns[:, _CODE_ROWS - 1 :] == columns[:, : 1 - _CODE_ROWS]
        features = np.flatnonzero(is_tied.any(axis=1))
        return cls.of(np.repeat(features, columns.shape[1]), columns[features].ravel())

    @classmethod
    def joined(cls, parts: list[tuple[Array, Self]]) -> Self:
        """Each part comes with the true number of each of its features, or -1 to leave it out."""
        features = np.concatenate([numbers[part.features] for numbers, part in parts])
        order = np.argsort(features, kind="stable")[np.count_nonzero(features < 0) :]
        values, counts = np.hstack([[part.values, part.counts] for _, part in parts])[:, order]
        return cls(features[order], values, counts)


def set_apart(
    runs: Runs, owners: Array, thresholds: Array, *, finds_codes: bool
) -> tuple[SpecialValues, Array, Array]:
    """Return the special values, and the thresholds and their features with a cut at each side."""
    features = runs.features
    values = runs.values
    at = np.flatnonzero(runs.counts >= _CODE_ROWS)
    first = np.searchsorted(features, features[at], "left")
    last = np.searchsorted(features, features[at], "right")
    is_spike, is_code = np.zeros((2, len(values)), dtype=bool)
    is_spike[_spikes(runs, at, first, last)] = True
    if finds_codes:
        is_code[_codes(runs=runs, at=at, end=first, far=last - 1, inward=1, is_spike=is_spike)] = (
            True
        )
        is_code[_codes(runs=runs, at=at, end=last - 1, far=first, inward=-1, is_spike=is_spike)] = (
            True
        )
    at = np.flatnonzero(is_spike | is_code)
    if not len(at):
        return NO_SPECIAL_VALUES, owners, thresholds
    at = at[np.lexsort((-runs.counts[at], ~is_code[at], features[at]))]
    at = np.sort(at[_ranks(features[at]) < MOST_SPECIAL])
    special = SpecialValues(features[at].astype(np.intp), values[at], is_code[at])

    padded = np.append(features, -1)
    own = special.values
    below, above = (
        np.where(padded[at + step] == features[at], values.take(at + step, mode="clip"), np.nan)
        for step in (-1, 1)
    )
    keys = _keys(owners, thresholds)
    marks = np.zeros(len(thresholds) + 1, dtype=np.intp)
    np.add.at(marks, np.searchsorted(keys, _keys(special.features, np.fmin(below, own))), 1)
    np.add.at(marks, np.searchsorted(keys, _keys(special.features, np.fmax(above, own))), -1)
    keys = keys[np.cumsum(marks[:-1]) == 0]
    # A new value beyond a code is an ordinary one. None is expected between -9 and -8.
    follows_a_code = special.is_code & is_code[at - 1] & (below == own - 1)
    below = np.where(special.is_code, np.fmax(below, own - 1), below)
    above = np.where(special.is_code, np.fmin(above, own + 1), above)
    lows = np.minimum(own * (1 - _SLACK) + below * _SLACK, np.nextafter(own, -np.inf))
    highs = np.clip(own * (1 - _SLACK) + above * _SLACK, own, np.nextafter(above, -np.inf))
    cuts = _keys(np.tile(special.features, 2), np.r_[np.where(follows_a_code, np.nan, lows), highs])
    cuts = np.unique(cuts[~np.isnan(cuts)])

    # A bin is numbered in a byte, so some of the lowest thresholds may have to make room.
    owners = keys.real.astype(np.intp)
    n_features = features[-1] + 1
    excess = np.bincount(np.r_[owners, cuts.real.astype(np.intp)], None, n_features) - MOST_BINS
    ranks = _ranks(owners)
    keys = np.sort(np.r_[keys[(ranks % 4 != 1) | (ranks // 4 >= excess[owners])], cuts])
    return special, keys.real.astype(np.intp), keys.imag.copy()


def _keys(features: Array, values: Array) -> Array:
    """Complex numbers sort by their first part, and then by their second."""
    return np.column_stack([features, values]).astype(np.float64).view(np.complex128)[:, 0]


def _ranks(features: Array) -> Array:
    return np.asarray(np.arange(len(features)) - np.searchsorted(features, features))


def _spikes(runs: Runs, at: Array, first: Array, stop: Array) -> Array:
    """Keep those of the runs `at` that are spikes. Their features' runs go from first to stop."""
    may_be = (runs.counts[at] >= _SPIKE_ROWS) & (stop - first > _NEIGHBOURS)
    at = at[may_be]
    first = first[may_be]
    stop = stop[may_be]
    starts = np.clip(at - _NEIGHBOURS // 2, first, stop - _NEIGHBOURS - 1)
    around = runs.counts[starts[:, None] + np.arange(_NEIGHBOURS + 1)]
    is_dwarfed = _SPIKE_FACTOR * around <= runs.counts[at, None]
    # The peak of a narrow hump dwarfs its tails, and not the values next to it.
    beside = (
        runs.counts[np.where(at > first, at - 1, at + 1)],
        runs.counts[np.where(at < stop - 1, at + 1, at - 1)],
    )
    is_steep = runs.counts[at] >= _STEEPNESS * np.minimum(*beside)
    return np.asarray(at[is_steep & (is_dwarfed.sum(axis=1) > _NEIGHBOURS // 2)])


def _codes(runs: Runs, at: Array, end: Array, far: Array, inward: int, is_spike: Array) -> Array:
    """Return the runs of codes at one `end` of each feature. The innermost is one of `at`."""
    values = runs.values

    def are_written_so(values: Array) -> Array:
        return np.asarray(
            (values < 0) & (values % 1 == 0) if inward > 0 else np.isin(values, _HIGH_CODES)
        )

    # Beside fewer ordinary values than this, a 9 may as well be one of them.
    may_be = ((at - end) * inward < _MOST_CODES) & ((far - at) * inward >= (2 if inward > 0 else 4))
    may_be[may_be] = are_written_so(values[at[may_be]])
    if not may_be.any():
        return at[:0]
    at = at[may_be]
    end = end[may_be]
    far = far[may_be]
    outward = at[:, None] - inward * np.minimum(np.arange(_MOST_CODES), np.abs(at - end)[:, None])
    nearest = values[at + inward]
    n_steps = np.minimum(np.abs(far - at) - 1, _SPACINGS)
    spacing = np.abs(values[at + inward * (1 + n_steps)] - nearest) / n_steps
    gap = np.abs(nearest - values[at])
    # A spike needs less of a gap. One that adjoins the other values, as 99 does 98, is a ceiling.
    is_beyond = (gap > _GAP_FACTOR * spacing) | is_spike[at] & (
        nearest >= 0 if inward > 0 else gap > 1
    )
    return np.asarray(outward[is_beyond & are_written_so(values[outward]).all(axis=1)].ravel())


# --- Thresholds for many numeric columns at once, the same for dense and sparse input.
#
# They depend on ranks alone. They are quantiles, but lie closer together in the tails, among the
# rows of a rare class, and beside a value that most rows share.

# So much of the spacing follows the square root of a row's distance from the nearer end.
_TAIL_SHARE = 0.5
# Beside a very common value, thresholds close up until there is one for so many other values.
_VALUES_PER_BIN = 6
# A class with less than the first part of an equal share counts as if it had the second, within
# the largest factor.
_RARE_PART = 0.125
_RAISED_PART = 0.6
_LARGEST_FACTOR = 50.0


def with_rare_classes_raised(labels: PerRow, weights: PerRow | None) -> Array | None:
    totals = np.bincount(labels, weights)
    equal = totals.sum() / max(np.count_nonzero(totals), 1)
    is_rare = (totals > 0) & (totals < _RARE_PART * equal * (1 - 1e-9))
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
        return *_of_columns(values, weights[order].ravel(), limit, share), Runs.of_sorted(values)
    # All columns with no gap, and no tie at a cut, are cut at the same ranks.
    values = np.sort(columns, axis=1)
    ranks = _of_columns(np.arange(values.shape[1])[None] * 1.0, None, limit, 0)[0].astype(np.intp)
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
    runs = Runs.of(owners, values, np.append(np.ones(X.nnz, np.intp), n_zeros[with_zeros])[order])
    return *_from_sorted(
        values=values,
        owners=owners,
        weights=entry_weights,
        n_columns=n_columns,
        limit=limit,
        share=share,
    ), runs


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
    shares = (reached - np.repeat(before, n_runs)) / np.repeat(reached[lasts] - before, n_runs)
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
    stretch = np.maximum(np.minimum(room, n_runs / _VALUES_PER_BIN) / np.maximum(taken, 1e-6), 1)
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
