"""Coarse classing: bins as a scorecard wants them, at the user's cuts or round ones, none tiny."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._data._cells import NUMBER, TIME
from .._data._columns import RANK, Column, get_columns
from .._data._frames import find_columns
from .._data._limits import MOST_BINS
from .._data._notes import quoted
from .._utils._arrays import Array, Table
from .._utils._checks import is_number, require
from ._binning import Binning

# To be rounder, a cut may pass one in so many of the rows of the smaller bin beside it.
_LEEWAY = 5
# A category's rates are drawn toward those of all rows, as if it had so many of those too.
_SHRINKING_ROWS = 20


def with_given_cuts(binning: Binning, given: Any) -> tuple[Binning, list[int]]:
    """Return the bins with these features cut just so, and the positions of the features."""
    require(isinstance(given, Mapping), "cuts", given, "a dict from a column to a list of cuts")
    schema = binning.schema
    features = find_columns(given, schema.labels, schema.n_columns, "cuts")
    require(len(set(features)) == len(features), "cuts", given, "about each column once")
    cuts = {
        j: _read_cuts(binning, j, each) for j, each in zip(features, given.values(), strict=True)
    }
    special = binning.special.select(~np.isin(binning.special.features, features))
    ends = binning.whole_ends
    if ends is not None:  # so that they are printed as they were given
        ends = np.where(np.isin(np.arange(len(ends)), features)[:, None], np.nan, ends)
    binning = replace(binning, special=special, whole_ends=ends, is_by_rank=False)
    return binning.with_cuts(cuts), features


def _read_cuts(binning: Binning, feature: int, given: Any) -> Array:
    name = binning.schema.names[feature]
    field = binning.schema[feature]
    if not binning.is_numeric[feature]:
        raise ValueError(
            f"cuts names the column {name!r}, which is categorical: "
            f"{quoted(field.categories or ())} "
            "have no order. Convert it to numbers, or give it an ordered categorical type."
        )

    setting = f"cuts[{name!r}]"
    cells = np.array(given, dtype=object)
    allowed = f"a list of up to {MOST_BINS} finite values like those of the column"
    require(cells.ndim == 1 and len(cells) <= MOST_BINS, setting, given, allowed)
    if field.kind == NUMBER and all(map(is_number, cells)):
        cuts = (cells - field.origin).astype(np.float64)
    else:
        try:
            cuts = field.numbers(Column(name, cells)).astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{setting} must be {allowed}; got {given!r}.") from error

    require(bool(np.isfinite(cuts).all()), setting, given, allowed)
    if field.kind != RANK and binning.schema.type_of(feature) == "float32":
        cuts = np.maximum(cuts, cuts.astype(np.float32))  # its 0.1 is a little more than 0.1
    return np.unique(cuts)


def with_round_cuts(binning: Binning, X: Table) -> Binning:
    """Move each cut of plain numbers to the roundest number near it, so that it prints in full."""
    schema = binning.schema
    cuts = {}
    plain = [j for j in np.flatnonzero(binning.n_thresholds).tolist() if schema[j].kind == NUMBER]
    for j, column in zip(plain, get_columns(X, plain), strict=True):
        values = np.sort(schema[j].numbers(column).astype(np.float64))
        old = binning.cuts(j)
        values = values[~np.isnan(values)]
        special = binning.special_of(j)
        places = np.searchsorted(values, old, side="right")
        sizes = np.diff(places, prepend=0, append=len(values))
        leeway = np.minimum(sizes[:-1], sizes[1:]) // _LEEWAY
        lows = values.take(places - 1 - leeway, mode="clip")
        highs = values.take(places + leeway, mode="clip")
        is_whole = binning.whole_ends is not None and np.isfinite(binning.whole_ends[j]).all()
        for rank, value in special.items():  # its bin must hold nothing else
            for at in {rank - 1, rank} & set(range(len(old))):
                reach = abs(old[at] - value) / 2
                if is_whole:
                    lows[at] = highs[at] = np.floor(old[at])
                else:
                    lows[at] = old[at] - reach
                    highs[at] = old[at] + reach
        ranges = zip(old.tolist(), lows.tolist(), highs.tolist(), strict=True)
        cuts[j] = np.unique([_roundest(*each, values, is_whole) for each in ranges])
    for j in np.flatnonzero(binning.n_thresholds).tolist():
        if schema[j].kind == TIME:  # some databases would round half a second up
            times = schema[j].numbers(get_columns(X, [j])[0])
            if np.nansum(times % 1):
                cuts[j] = binning.cuts(j)
            else:
                cuts[j] = np.floor(binning.cuts(j))
    return replace(binning, is_by_rank=False).with_cuts(cuts)


def _roundest(cut: float, low: float, high: float, values: Array, is_whole: bool) -> float:
    if not np.isfinite(cut):
        return cut
    if is_whole:
        cut = float(np.floor(cut))
    for candidate in [0.0, *(float(f"{cut:.{digits}g}") for digits in range(1, 16))]:
        # Stored in single precision, a value such as 0.1 would fall on the other side of itself.
        nearest = values.take(np.searchsorted(values, candidate) - np.arange(2), mode="clip")
        is_steady = candidate % 0.25 == 0 or not np.isclose(nearest, candidate, 1e-7, 0).any()
        is_steady |= float(f"{candidate:.7g}") != candidate  # such values need double precision
        if low <= candidate < high and is_steady:
            return candidate
    return cut


def with_least_rows(
    binning: Binning, counts: Array, least: float, fixed: list[int]
) -> tuple[Binning, dict[int, Array], Array]:
    """Merge bins until each has so many rows. `counts` are by bin and class.

    Return the binning; for each categorical feature, where its bins went; and the bins that must
    score as "anything else" does, which would be too small without them. `fixed` keep their cuts.
    """
    cuts = {}
    has_missing = binning.has_missing.copy()
    category_bins = dict(binning.category_bins)
    moves = {}
    shared = {}
    is_kept = np.ones(len(binning.special.values), dtype=bool)
    for j in range(binning.schema.n_columns):
        own = counts[binning.starts[j] : binning.starts[j + 1]]
        n_missing = own[binning.missing_bin(j)].sum()
        has_missing[j] &= least <= n_missing <= own.sum() - least
        if not binning.is_numeric[j]:
            groups, neutral = _grouped(own, least)
            moves[j] = np.append(groups, groups.max(initial=-1) + np.array([1, 2]))
            if len(groups):
                category_bins[j] = groups[binning.listed_bins(j)[:-2]].astype(np.uint8)
                if own[-1].sum() + n_missing * (not has_missing[j]) < least:
                    shared[j] = neutral
        elif j not in fixed:
            special = list(binning.special_of(j))
            kept = _kept_cuts(own[binning.value_bins(j)].sum(axis=1), least, special)
            cuts[j] = binning.cuts(j)[kept]
            around = np.r_[True, kept, True]
            is_kept[binning.special.features == j] = [around[r : r + 2].all() for r in special]

    special_values = binning.special.select(is_kept)
    coarse = replace(
        binning, has_missing=has_missing, category_bins=category_bins, special=special_values
    )
    coarse = coarse.with_cuts(cuts)
    return coarse, moves, np.array([coarse.starts[j] + at for j, at in shared.items()], np.intp)


def _kept_cuts(sizes: Array, least: float, special: list[int]) -> Array:
    """Join the smallest interval to its smaller neighbour, sparing a special value if it can."""
    kept = np.ones(len(sizes) - 1, dtype=bool)
    sizes = sizes.astype(np.float64)
    is_spared = np.isin(np.arange(len(sizes)), special) & (sizes >= least)
    while len(sizes) > 1 and sizes.min() < least:
        at = int(sizes.argmin())
        costs = np.r_[np.inf, sizes + is_spared * sizes.sum(), np.inf]
        cut = at - int(costs[at] <= costs[at + 2])
        kept[np.flatnonzero(kept)[cut]] = False
        sizes[cut] = sizes[cut] + sizes[cut + 1]
        is_spared[cut] = False
        sizes = np.delete(sizes, cut + 1)
        is_spared = np.delete(is_spared, cut + 1)
    return kept


def _grouped(counts: Array, least: float) -> tuple[Array, int]:
    """Join the smallest group of categories to the one with the nearest rates.

    Return each category's group, and the group that is most like all the rows.
    """
    usual = counts.sum(axis=0) / counts.sum()
    sums = counts[:-2].astype(np.float64)
    groups = np.arange(len(sums))
    while len(sums):
        sizes = sums.sum(axis=1)
        roots = np.sqrt((sums + _SHRINKING_ROWS * usual) / (sizes[:, None] + _SHRINKING_ROWS))
        at = int(sizes.argmin())
        if len(sums) == 1 or sizes[at] >= least:
            return groups, int(np.square(roots - np.sqrt(usual)).sum(axis=1).argmin())
        distances = np.square(roots - roots[at]).sum(axis=1)
        distances[at] = np.inf
        nearest = int(distances.argmin())
        sums[nearest] += sums[at]
        groups[groups == at] = nearest
        groups = groups - (groups > at)
        sums = np.delete(sums, at, axis=0)
    return groups, 0
