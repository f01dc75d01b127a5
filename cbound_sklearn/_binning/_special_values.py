"""Values that stand apart from a numeric column, and get a bin and a question of their own.

A *spike* is shared by far more rows than the values beside it. A *code* lies beyond all the
ordinary values and is written as codes are, such as -9 or 999. Only a code is outside the order.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._data._limits import MOST_BINS
from .._utils._arrays import Array
from .._utils._saving import saved_as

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
_DISTANCE_FACTOR = 2.5
_SPACINGS = 5
_HIGH_CODES = [9] + [
    code for n in range(2, 13) for code in (int("7" * n), int("8" * n), *range(10**n - 4, 10**n))
]
# Of the way to the next value: a bin holds its value alone, safe from rounding.
_OWN_BIN_SLACK = 2.0**-12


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
        """Take sorted entries, each for one row or for so many. Only finite ones count."""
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
    lows = np.minimum(
        own * (1 - _OWN_BIN_SLACK) + below * _OWN_BIN_SLACK, np.nextafter(own, -np.inf)
    )
    highs = np.clip(
        own * (1 - _OWN_BIN_SLACK) + above * _OWN_BIN_SLACK, own, np.nextafter(above, -np.inf)
    )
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
    distance = np.abs(nearest - values[at])
    # A spike needs less distance. One that adjoins the other values, as 99 does 98, is a ceiling.
    is_beyond = (distance > _DISTANCE_FACTOR * spacing) | is_spike[at] & (
        nearest >= 0 if inward > 0 else distance > 1
    )
    return np.asarray(outward[is_beyond & are_written_so(values[outward]).all(axis=1)].ravel())
