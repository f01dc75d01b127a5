"""Values that stand apart from a numeric column, and get a bin and a question of their own.

A *spike* is shared by far more rows than the values beside it. A *code* lies beyond all the
ordinary values and is written as codes are, such as -9 or 999. Only a code is outside the order.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._data._limits import MOST_BINS
from .._utils._arrays import Array, Positions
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
        changes = (values[1:] != values[:-1]) | (features[1:] != features[:-1])
        ends = np.flatnonzero(np.append(changes, len(values) > 0))
        reached = ends + 1 if counts is None else np.cumsum(counts)[ends]
        sizes = np.diff(reached, prepend=0)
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
        n_left_out = np.count_nonzero(features < 0)
        order = np.argsort(features, kind="stable")[n_left_out:]
        values, counts = np.hstack([[part.values, part.counts] for _, part in parts])[:, order]
        return cls(features[order], values, counts)


def set_apart(
    runs: Runs, owners: Array, thresholds: Array, *, finds_codes: bool
) -> tuple[SpecialValues, Array, Array]:
    """Return the special values, and the thresholds and their features with a cut at each side."""
    at, is_code = _special_runs(runs, finds_codes)
    if not len(at):
        return NO_SPECIAL_VALUES, owners, thresholds
    special = SpecialValues(runs.features[at].astype(np.intp), runs.values[at], is_code[at])
    below = _neighbours(runs, at, -1)
    above = _neighbours(runs, at, 1)
    kept = _away_from(_keys(owners, thresholds), special, below, above)
    cuts = _cuts_around(special, below, above, is_code[at - 1])
    keys = _with_room_for(kept, cuts, n_features=runs.features[-1] + 1)
    return special, keys.real.astype(np.intp), keys.imag.copy()


def _special_runs(runs: Runs, finds_codes: bool) -> tuple[Positions, Array]:
    """Return those that are set apart, and say for every run whether it is a code."""
    features = runs.features
    at = np.flatnonzero(runs.counts >= _CODE_ROWS)
    first = np.searchsorted(features, features[at], "left")
    stop = np.searchsorted(features, features[at], "right")
    is_spike = np.zeros(len(features), dtype=bool)
    is_spike[_spikes(runs, at, first, stop)] = True
    is_code = np.zeros(len(features), dtype=bool)
    if finds_codes:
        is_code[_codes(runs, at, end=first, far=stop - 1, inward=1, is_spike=is_spike)] = True
        is_code[_codes(runs, at, end=stop - 1, far=first, inward=-1, is_spike=is_spike)] = True

    at = np.flatnonzero(is_spike | is_code)
    by_priority = at[np.lexsort((-runs.counts[at], ~is_code[at], features[at]))]
    has_room = _ranks(features[by_priority]) < MOST_SPECIAL
    return np.sort(by_priority[has_room]), is_code


def _neighbours(runs: Runs, at: Positions, step: int) -> Array:
    """Return the value next to each of these runs in its own feature, or NaN."""
    padded = np.append(runs.features, -1)
    is_same_feature = padded[at + step] == runs.features[at]
    return np.where(is_same_feature, runs.values.take(at + step, mode="clip"), np.nan)


def _away_from(keys: Array, special: SpecialValues, below: Array, above: Array) -> Array:
    """Drop the thresholds that lie between a special value and its neighbours."""
    starts = np.searchsorted(keys, _keys(special.features, np.fmin(below, special.values)))
    stops = np.searchsorted(keys, _keys(special.features, np.fmax(above, special.values)))
    marks = np.zeros(len(keys) + 1, dtype=np.intp)
    np.add.at(marks, starts, 1)
    np.add.at(marks, stops, -1)
    return np.asarray(keys[np.cumsum(marks[:-1]) == 0])


def _cuts_around(special: SpecialValues, below: Array, above: Array, is_code_below: Array) -> Array:
    own = special.values
    # A new value beyond a code is an ordinary one. None is expected between -9 and -8.
    follows_a_code = special.is_code & is_code_below & (below == own - 1)
    below = np.where(special.is_code, np.fmax(below, own - 1), below)
    above = np.where(special.is_code, np.fmin(above, own + 1), above)

    lows = own * (1 - _OWN_BIN_SLACK) + below * _OWN_BIN_SLACK
    lows = np.minimum(lows, np.nextafter(own, -np.inf))
    lows[follows_a_code] = np.nan
    highs = own * (1 - _OWN_BIN_SLACK) + above * _OWN_BIN_SLACK
    highs = np.clip(highs, own, np.nextafter(above, -np.inf))
    cuts = _keys(np.tile(special.features, 2), np.concatenate([lows, highs]))
    return np.unique(cuts[~np.isnan(cuts)])


def _with_room_for(keys: Array, cuts: Array, n_features: int) -> Array:
    """A bin is numbered in a byte, so every fourth of the lowest thresholds may make room."""
    owners = keys.real.astype(np.intp)
    all_owners = np.concatenate([owners, cuts.real.astype(np.intp)])
    excess = np.bincount(all_owners, minlength=n_features) - MOST_BINS
    ranks = _ranks(owners)
    makes_room = (ranks % 4 == 1) & (ranks // 4 < excess[owners])
    return np.sort(np.concatenate([keys[~makes_room], cuts]))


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
        if inward > 0:
            return np.asarray((values < 0) & (values % 1 == 0))
        return np.isin(values, _HIGH_CODES)

    # Beside fewer ordinary values than this, a 9 may as well be one of them.
    fewest_ordinary = 2 if inward > 0 else 4
    n_outward = (at - end) * inward
    n_inward = (far - at) * inward
    may_be = (n_outward < _MOST_CODES) & (n_inward >= fewest_ordinary)
    may_be[may_be] = are_written_so(values[at[may_be]])
    if not may_be.any():
        return at[:0]

    at = at[may_be]
    end = end[may_be]
    far = far[may_be]
    steps_out = np.minimum(np.arange(_MOST_CODES), np.abs(at - end)[:, None])
    outward = at[:, None] - inward * steps_out
    nearest = values[at + inward]
    n_steps = np.minimum(np.abs(far - at) - 1, _SPACINGS)
    spacing = np.abs(values[at + inward * (1 + n_steps)] - nearest) / n_steps
    distance = np.abs(nearest - values[at])

    # A spike needs less distance. One that adjoins the other values, as 99 does 98, is a ceiling.
    is_apart = nearest >= 0 if inward > 0 else distance > 1
    is_beyond = (distance > _DISTANCE_FACTOR * spacing) | (is_spike[at] & is_apart)
    are_codes = is_beyond & are_written_so(values[outward]).all(axis=1)
    return np.asarray(outward[are_codes].ravel())
