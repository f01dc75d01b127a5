"""Which derived columns promise a gain: those whose cells share what a model still gets wrong."""

from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np

from ..._binning._derived import Inputs, count_keys
from ..._compiled._cells import cross_validated_gain
from ..._utils._arrays import Array, PerRow, Positions
from ._booster import Booster

# With fewer rows, cells say too little. Up to the second number, the search would take a good part
# of the fit, so each candidate must have a column of many categories, or be a single column.
_FEWEST_ROWS_TO_DERIVE = 1000
_FEW_ROWS_FOR_PAIRS = 6000
_MANY_CATEGORIES = 20
# Trees find for themselves what fewer cells hold.
_FEWEST_CELLS_TO_DERIVE = 50
# A column with so many bins has more values than bins, and one with fewer rows in each is no code.
_CROWDED_BINS = 250
_ROWS_OF_A_CODE = 8
# So many columns are paired: those of many categories, and then those that the trees use most.
_N_COLUMNS_FOR_CELLS = 10
# Of more classes, the commonest get rates.
_MOST_CLASSES_WITH_RATES = 3
_SCREENED_ROWS = 30_000
# In rows of the mean hessian.
_CELL_RIDGE_ROWS = 20.0
# One candidate must save so much loss. Chance gives that about once in 30,000 times.
_CLEAR_GAIN = 8.0
# Beside such a one, others need only this gain, and this share of the best.
_SLIGHT_GAIN = 2.0
_SHARE_OF_BEST = 0.03
_MOST_CANDIDATES = 24
# Beyond so many rows, memory allows one for every three columns, and a narrow table a few.
_MANY_ROWS_TO_DERIVE = 100_000
_NARROW_CANDIDATES = 8
# Counts are told apart where they differ by a quarter.
COUNT_CUTS = np.unique(np.floor(1.25 ** np.arange(100))) + 0.5


class Candidate(NamedTuple):
    """The rate of a class in the cells of one or two columns; with no class, a column's counts."""

    inputs: tuple[int, ...]
    label: int | None


def count_bins(inputs: Inputs, column: int) -> Array:
    """Return the bin of each key's number of rows. The last key is for all unlisted categories."""
    counts = np.bincount(inputs.keys(column), minlength=count_keys(inputs.binning, column))
    counts[-1] = 0
    return np.searchsorted(COUNT_CUTS, counts).astype(np.uint8)


class Screen:
    def __init__(self, inputs: Inputs, columns: list[int], n_rows: int) -> None:
        """It may derive from these `columns`."""
        self._inputs = inputs
        self._columns = columns
        self._n_rows = n_rows
        self._n_keys = {column: count_keys(inputs.binning, column) for column in columns}
        self._many_valued = [
            column
            for column in columns
            if self._n_keys[column] >= _MANY_CATEGORIES and not inputs.binning.is_numeric[column]
        ]
        self._continuous = {
            column
            for column in columns
            if inputs.binning.is_numeric[column] and self._n_keys[column] >= _CROWDED_BINS
        }
        # Numbers of which each has a bin to itself may be names, as those of stores or users are.
        self._possible_codes = [
            column
            for column in columns
            if inputs.binning.is_numeric[column]
            and _FEWEST_CELLS_TO_DERIVE
            <= self._n_keys[column]
            < min(_CROWDED_BINS, n_rows / _ROWS_OF_A_CODE)
        ]

    @property
    def may_find_any(self) -> bool:
        if self._many_valued or self._possible_codes:
            return self._n_rows >= _FEWEST_ROWS_TO_DERIVE
        has_pairs = len(self._columns) > max(len(self._continuous), 1)
        return self._n_rows > _FEW_ROWS_FOR_PAIRS and has_pairs

    def candidates(self, booster: Booster, features: Positions, folds: PerRow) -> list[Candidate]:
        """Return the best first. `features` has the column behind each of the model's own.

        The held-out rows have no gradient, so their labels play no part.
        """
        block, all_gradients, all_hessians = booster.derivatives()
        n_rows = min(block.stop - block.start, _SCREENED_ROWS)
        rows = slice(block.stop - n_rows, block.stop)
        cells = self._cells(self._by_use(booster, features), rows)
        halves = (folds[rows] % 2).astype(np.intp)
        sums = np.zeros((1 << (2 * n_rows).bit_length(), 2, 2), np.float32)

        gains: dict[Candidate, float] = {}
        for score, label in _scores_and_labels(booster.recipe.class_totals):
            gradients = np.ascontiguousarray(all_gradients[-n_rows:, score])
            hessians = np.ascontiguousarray(all_hessians[-n_rows:, score])
            for each in cells:
                gain = cross_validated_gain(
                    first_keys=each.keys[0],
                    second_keys=each.keys[-1],
                    n_second_keys=each.n_keys[1] if len(each.keys) > 1 else 0,
                    halves=halves,
                    gradients=gradients,
                    hessians=hessians,
                    ridge=_CELL_RIDGE_ROWS * float(hessians.mean()) + 1e-12,
                    sums=sums[: 1 << (4 * prod(each.n_keys)).bit_length()],
                )
                candidate = Candidate(each.inputs, None if each.are_counts else label)
                gains[candidate] = max(gain, gains.get(candidate, 0))
        return self._best(gains)

    def _by_use(self, booster: Booster, features: Positions) -> list[int]:
        asked = booster.trees.splits["feature"][: booster.n_trees]
        n_uses = np.bincount(asked.ravel(), minlength=len(features))
        uses = dict(zip(features.tolist(), n_uses.tolist(), strict=False))
        ranked = sorted(self._columns, key=lambda j: (j not in self._many_valued, -uses[j]))
        return sorted(ranked[:_N_COLUMNS_FOR_CELLS])

    def _cells(self, columns: list[int], rows: slice) -> list["_Cells"]:
        keys = {column: self._inputs.keys(column)[rows].astype(np.intp) for column in columns}
        many_valued = [column for column in columns if column in self._many_valued]
        codes = [column for column in columns if column in self._possible_codes]
        found = []
        for inputs in [*combinations(many_valued + codes, 1), *combinations(columns, 2)]:
            # Their neighbouring cells are alike, which a tree's cuts can use and a rate cannot.
            if self._continuous.issuperset(inputs):
                continue
            n_keys = [self._n_keys[column] for column in inputs]
            is_affordable = (
                self._n_rows > _FEW_ROWS_FOR_PAIRS
                or len(inputs) == 1
                or set(inputs) & set(many_valued)
            )
            if is_affordable and prod(n_keys) >= _FEWEST_CELLS_TO_DERIVE:
                found.append(_Cells(inputs, [keys[column] for column in inputs], n_keys))
        for column in many_valued:
            if self._n_keys[column] >= _FEWEST_CELLS_TO_DERIVE:
                bins = count_bins(self._inputs, column).astype(np.intp)[keys[column]]
                found.append(_Cells((column,), [bins], [len(COUNT_CUTS)], are_counts=True))
        return found

    def _best(self, gains: dict[Candidate, float]) -> list[Candidate]:
        best_gain = max(gains.values(), default=0.0)
        if best_gain < _CLEAR_GAIN:
            return []
        most = _MOST_CANDIDATES
        if self._n_rows > _MANY_ROWS_TO_DERIVE:
            most = min(most, max(len(self._columns) // 3, _NARROW_CANDIDATES))
        least_gain = max(_SLIGHT_GAIN, _SHARE_OF_BEST * best_gain)
        ranked = sorted(gains, key=gains.__getitem__, reverse=True)
        return [each for each in ranked[:most] if gains[each] >= least_gain]


class _Cells(NamedTuple):
    """A way to divide the rows, by one array of keys or by two."""

    inputs: tuple[int, ...]
    keys: list[Array]
    n_keys: list[int]
    are_counts: bool = False


def _scores_and_labels(class_totals: Array) -> list[tuple[int, int]]:
    if len(class_totals) == 2:
        return [(0, 1)]
    commonest = np.argsort(-class_totals, kind="stable")[:_MOST_CLASSES_WITH_RATES].tolist()
    return [(label, label) for label in commonest]
