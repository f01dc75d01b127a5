"""Which values of a numeric column are outside its order: those listed, and a few that we find."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._data._cells import NUMBER
from .._data._columns import column_at
from .._data._frames import find_columns
from .._data._limits import MOST_BINS
from .._utils._arrays import Array, Table
from .._utils._checks import is_number, require
from ._binning import Binning
from ._special_values import MOST_SPECIAL, SpecialValues

# Thresholds to leave free in a column, for a cut on each side of each listed and each found value.
ROOM_FOR_CODES = 4 * MOST_SPECIAL


def _distinct_values(binning: Binning, X: Table, feature: int) -> Array:
    numbers = binning.schema[feature].numbers(column_at(X, feature))
    return np.unique(numbers[~np.isnan(numbers)])


def with_doubtful_codes_in_order(binning: Binning, X: Table, monotone: Array | None) -> Binning:
    """A 9 or a 999 may be a true amount. Only a negative one among no others is surely a code."""
    special = binning.special
    if monotone is None:
        return binning
    is_code = special.is_code.copy()
    for feature in np.unique(special.features[is_code & (monotone[special.features] != 0)]):
        is_own = is_code & (special.features == feature)
        others = np.setdiff1d(_distinct_values(binning, X, int(feature)), special.values[is_own])
        is_code[is_own] = (special.values[is_own] < 0) & (others >= 0).all()
    return replace(binning, special=replace(special, is_code=is_code))


def _read_special_values(binning: Binning, given: Any) -> dict[int, Array]:
    schema = binning.schema
    allowed = f"a list of up to {MOST_SPECIAL} finite numbers, or a dict of such lists by column"
    is_plain = [schema[j].kind == NUMBER and not schema[j].origin for j in range(schema.n_columns)]
    if isinstance(given, Mapping):
        features = find_columns(given, schema.labels, schema.n_columns, "special_values")
        lists = dict(zip(features, given.values(), strict=True))
    else:
        lists = dict.fromkeys(np.flatnonzero(is_plain).tolist(), given)
    for feature, values in lists.items():
        is_list = np.ndim(np.array(values, dtype=object)) == 1 and len(values) <= MOST_SPECIAL
        require(is_list and all(map(is_number, values)), "special_values", given, allowed)
        if not is_plain[feature]:
            raise ValueError(
                f"special_values names the column {schema.names[feature]!r}, which holds "
                f"{schema[feature].kind}. It is for plain numbers: make other such values missing."
            )
    return {feature: np.array(values, dtype=np.float64) for feature, values in lists.items()}


def with_listed_codes(binning: Binning, X: Table, given: Any, fixed: Collection[int]) -> Binning:
    """Give a bin to each of `special_values` that these rows have. `fixed` keep their own cuts."""
    cuts = {}
    special = binning.special
    for feature, listed in _read_special_values(binning, given).items():
        values = _distinct_values(binning, X, feature)
        codes = values[np.isin(values, listed.astype(values.dtype))].astype(np.float64)
        if not len(codes):
            continue
        cuts[feature] = _cuts_around(binning, feature, codes, values, is_fixed=feature in fixed)
        special = _with_codes(special, feature, codes)
        if len(cuts[feature]) > MOST_BINS:
            raise ValueError(
                f"Column {binning.schema.names[feature]!r} has too many cuts to leave room for its "
                "special_values, which take two each."
            )
    return replace(binning.with_cuts(cuts), special=special, is_by_rank=False)


def _cuts_around(
    binning: Binning, feature: int, codes: Array, values: Array, *, is_fixed: bool
) -> Array:
    cuts = binning.cuts(feature)
    if not is_fixed:  # or a bin between two cuts would hold no row
        above = np.searchsorted(values, cuts, side="right")
        neighbours = values.take([above - 1, above], mode="clip")
        is_another_special = np.isin(neighbours, list(binning.special_of(feature).values()))
        is_another_special &= ~np.isin(neighbours, codes)
        is_beside_a_code = np.isin(neighbours, codes).any(axis=0)
        cuts = cuts[~is_beside_a_code | is_another_special.any(axis=0)]
    below = np.nextafter(codes, -np.inf)
    # Nothing is expected between -9 and -8. Nor is it between whole numbers on a scorecard.
    is_whole_card = not binning.is_by_rank and not (values % 1).any()
    is_next = np.isin(codes - 1, codes) | is_whole_card
    return np.unique(np.r_[cuts, np.where(is_next, codes - 1, below), codes])


def _with_codes(special: SpecialValues, feature: int, codes: Array) -> SpecialValues:
    """The values that were found make room for those that are listed."""
    found = np.flatnonzero((special.features == feature) & ~np.isin(special.values, codes))
    is_kept = special.features != feature
    is_kept[found[: MOST_SPECIAL - len(codes)]] = True
    kept = special.select(is_kept)
    features = np.append(kept.features, np.full(len(codes), feature))
    values = np.append(kept.values, codes)
    is_code = np.append(kept.is_code, np.ones(len(codes), dtype=bool))
    return SpecialValues(features, values, is_code).select(np.lexsort((values, features)))
