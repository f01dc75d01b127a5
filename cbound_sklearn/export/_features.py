"""Give each column that matters a code, with only the distinctions that the vote makes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._binning._derived import CellColumn, Derived, count_keys
from .._data._field import Field
from .._data._profile import TableProfile
from .._linear._layout import FRACTION_BITS
from .._tables._terms import Tables
from .._utils._arrays import Array
from .._voters._trees._tables import TreeTables


@dataclass(frozen=True)
class Feature:
    """A column that matters, with only the distinctions that the vote makes."""

    position: int
    field: Field
    # For numbers, the code is how many of these the value exceeds. None for categories.
    cuts: Array | None
    # For categories, the code of each of `Field.positions`.
    codes: Array | None
    missing_code: int
    # For each code: a bin of the model's that it stands for, and its points for each score.
    bins: Array
    points: Array
    # For categories, the ways in which the rows of `fit` spelled them.
    spellings: list[Any]
    # The code of each of the keys that derived columns read.
    key_codes: Array

    def codes_of_key(self, key: int) -> list[int]:
        """Missing values have a code of their own, also where they share a bin with numbers."""
        is_shared = self.cuts is not None and key == self.bins[self.missing_code]
        codes = {int(self.key_codes[key])}
        if is_shared:
            codes.add(self.missing_code)
        return list(codes)


def code_features(tables: Tables, profile: TableProfile) -> tuple[list[Feature], Array]:
    """Return those that matter, and the offset with what the others add to every row."""
    used = tables.varies.copy()
    starts = tables.binning.starts[:-1]
    if isinstance(tables, TreeTables):
        used[tables.used_columns] = True
    features = [_feature(tables, j, profile) for j in np.flatnonzero(used).tolist()]
    return features, tables.offset + tables.by_bin[starts[~used]].sum(axis=0)


def _listed_keys(tables: Tables, position: int) -> Array:
    """Give each key of a column that is in a listed cell a number of its own, and others 0."""
    numbers = np.zeros(count_keys(tables.binning, position), np.intp)
    for each in asked_derived(tables).values() if isinstance(tables, TreeTables) else ():
        if isinstance(each, CellColumn) and position in each.inputs:
            keys = np.unravel_index(each.cells, each.n_keys)[each.inputs.index(position)]
            numbers[keys] = keys + 1
    return numbers


def _feature(tables: Tables, position: int, profile: TableProfile) -> Feature:
    binning = tables.binning
    field = binning.schema[position]
    scores = effects = tables.by_bin[tables.bins_of(position)]
    if isinstance(tables, TreeTables):
        masks = tables.model.forest.masks[tables.features == position]
        effects = np.column_stack([scores, masks[:, : len(scores)].T])

    kinds = np.unique(effects, axis=0, return_inverse=True)[1].ravel()
    listed_keys = _listed_keys(tables, position)
    key_codes = np.zeros(len(listed_keys), np.intp)
    missing_bin = binning.missing_bin(position)
    cuts = codes = None
    if field.categories is None:
        values = binning.value_bins(position)
        matters = (np.diff(kinds[values]) != 0) | (np.diff(listed_keys[values]) != 0)
        cuts = binning.cuts(position)[matters]
        bins = np.append(values[np.append(True, matters)], missing_bin)
        key_codes[missing_bin] = len(bins) - 1
        key_codes[values] = np.append(0, np.cumsum(matters))
    else:
        *categories, other, _ = binning.listed_bins(position)
        by_position = np.array([*categories, missing_bin, other])
        keys = np.arange(len(by_position)) if position in binning.category_bins else by_position
        distinctions = kinds[by_position] * (len(listed_keys) + 1) + listed_keys[keys]
        _, firsts, codes = np.unique(distinctions, return_index=True, return_inverse=True)
        bins = by_position[firsts]
        key_codes[keys] = codes

    spellings = field.spellings
    seen = profile.categories.get(position)
    if seen:
        spellings += seen.field.spellings + seen.tolerated
    return Feature(
        position=position,
        field=field,
        cuts=cuts,
        codes=codes,
        missing_code=len(bins) - 1 if codes is None else int(codes[-2]),
        bins=bins,
        points=as_points(scores[bins]),
        spellings=spellings,
        key_codes=key_codes,
    )


def as_points(scores: Array) -> Array:
    return np.asarray(np.ldexp(scores, FRACTION_BITS).astype(np.int64))


def asked_derived(tables: TreeTables) -> dict[int, Derived]:
    """Return the derived columns that trees with a weight ask about, as numbered in `features`."""
    n_columns = tables.binning.schema.n_columns
    asked = np.unique(tables.features[tables.features >= n_columns]).tolist()
    return {feature: tables.derived[feature - n_columns] for feature in asked}
