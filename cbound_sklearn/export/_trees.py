"""Trees as arrays of codes and points, with the derived columns that they ask about."""

from dataclasses import dataclass
from itertools import product
from operator import mul

import numpy as np

from .._binning._derived import CellColumn
from .._tables._terms import Tables
from .._utils._arrays import Array
from .._voters._trees._tables import TreeTables
from ._features import Feature, as_points, asked_derived


@dataclass(frozen=True)
class CellCodes:
    """A rate or a count, from the codes of one or two of the features."""

    # Their indices among the features. A cell's number is the sum of their codes times `factors`.
    features: list[int]
    factors: list[int]
    codes: dict[int, int]
    unlisted: int


@dataclass(frozen=True)
class DateCodes:
    """The part of a date, from the seconds of one of the features."""

    feature: int
    unit_seconds: int
    # For each number of whole units since 1970, modulo their length.
    codes: Array
    missing: int


@dataclass(frozen=True)
class TreeArrays:
    derived: list[CellCodes | DateCodes]
    # For each split: its index among the features and then those, and its answer for each code.
    features: Array
    answers: list[Array]
    # For each tree and level, its split. The first level's answer is the highest bit of a leaf.
    splits: Array
    points: Array


def tree_arrays(tables: Tables, features: list[Feature]) -> TreeArrays | None:
    if not isinstance(tables, TreeTables):
        return None
    forest = tables.model.forest
    positions = [each.position for each in features]
    bins = [each.bins for each in features]
    derived: list[CellCodes | DateCodes] = []
    for feature, each in asked_derived(tables).items():
        inputs = [positions.index(column) for column in each.inputs]
        # Bins that no split tells apart share a code.
        masks = forest.masks[tables.features == feature, : each.n_bins]
        codes = np.append(0, np.cumsum(np.diff(masks, axis=1).any(axis=0)))
        if isinstance(each, CellColumn):
            derived.append(_cell_codes(each, codes, inputs, features))
        else:
            cycle = each.cycle
            derived.append(
                DateCodes(inputs[0], cycle.unit_seconds, codes[cycle.bins], int(codes[-1]))
            )
        positions.append(feature)
        bins.append(np.unique(codes, return_index=True)[1])

    owners = np.searchsorted(positions, tables.features)
    splits = zip(forest.masks, owners, strict=True)
    answers = [mask[bins[owner]].astype(bool) for mask, owner in splits]
    return TreeArrays(derived, owners, answers, forest.splits, as_points(tables.model.tables))


def _cell_codes(
    column: CellColumn, code_of_bin: Array, inputs: list[int], features: list[Feature]
) -> CellCodes:
    keys = np.unravel_index(column.cells, column.n_keys)
    codes = code_of_bin[column.bins]
    own = [features[index] for index in inputs]
    if len(own) == 2:
        factors = [len(own[1].bins), 1]
    else:
        factors = [1]

    unlisted = int(code_of_bin[column.unlisted_bin])
    listed = {}
    for *cell, code in zip(*keys, codes.tolist(), strict=True):
        if code != unlisted:
            for input_codes in product(*map(Feature.codes_of_key, own, cell)):
                listed[sum(map(mul, input_codes, factors))] = code
    return CellCodes(inputs, factors, listed, unlisted)
