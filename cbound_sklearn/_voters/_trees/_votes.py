"""The vote matrix of oblivious trees, which keeps the rows' bins and none of its own entries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._linear._matrices import ClassVotes, DenseVotes, VoteMatrix
from ..._utils._arrays import (
    Array,
    BinCodes,
    Coef,
    PerColumn,
    PerRow,
    Positions,
    Scores,
    row_chunks,
)
from ._forest import Forest, WeightedForest

_LEAF_ENTRIES_AT_ONCE = 1 << 23


@dataclass
class TreeVotes(VoteMatrix):
    """Rows and trees each belong to a fold, and a tree votes only on the rows of its own.

    It then stands in for the absent trees, and counts `n_folds` times. For new rows there is one
    fold. For the prior rows, a tree's fold is the one that it was not grown on. A constant tree is
    in the fold -1, and counts once on every row.
    """

    forest: Forest
    codes: BinCodes
    row_folds: PerRow
    tree_folds: PerColumn
    n_folds: int = 1
    # What each tree's vote is multiplied by, if it stands in for one of another scale.
    tree_factors: PerColumn | None = None

    def __post_init__(self) -> None:
        self.n_rows = self.codes.shape[1]
        self.n_columns = len(self.forest)
        self._last: tuple[Array, Array] | None = None

    @classmethod
    def on_new_rows(cls, forest: Forest, codes: BinCodes) -> Self:
        return cls(forest, codes, np.zeros(codes.shape[1], np.int8), np.zeros(len(forest), np.int8))

    def _folds(self) -> Iterator[tuple[Array | slice, Array, Array]]:
        """Yield each fold's rows, their codes, and how many times each tree counts on them."""
        for fold in range(self.n_folds):
            rows = np.flatnonzero(self.row_folds == fold) if self.n_folds > 1 else slice(None)
            yield rows, self.codes[:, rows], self._counts(np.array([fold])).T

    def _counts(self, folds: Array) -> Array:
        counts = self.n_folds * (folds[:, None] == self.tree_folds) + (self.tree_folds < 0)
        return np.asarray(counts if self.tree_factors is None else counts * self.tree_factors)

    def product(self, coef: Coef) -> Scores:
        # A fit asks twice for the same scores: for the slope, and for the statistics.
        if self._last is None or not np.array_equal(self._last[0], coef):
            scores = np.zeros((self.n_rows, self.forest.steps.shape[2]))
            for rows, codes, counts in self._folds():
                scores[rows] = WeightedForest(self.forest, counts * coef).scores(codes)
            self._last = coef.copy(), scores
        return self._last[1].copy()

    def transposed_product(self, values: Array) -> Coef:
        total = np.zeros((self.n_columns, 1))
        for rows, codes, counts in self._folds():
            trees = np.flatnonzero(counts)
            forest = self.forest.select(trees)
            if len(trees):
                sums = forest.leaf_sums(codes, values[rows])
                total[trees, 0] += counts[trees, 0] * np.einsum("tlk,tlk->t", sums, forest.outputs)
        return total

    def reach(self, coef: Coef) -> float:
        by_fold = self._counts(np.arange(self.n_folds)) @ np.abs(coef[:, 0])
        return max(float(by_fold.max()), 1)

    def blocks(self) -> Iterator[tuple[slice, VoteMatrix]]:
        forest = self.forest
        outputs = self.forest.outputs
        n_scores = outputs.shape[2]
        for rows in row_chunks(self.n_rows, _LEAF_ENTRIES_AT_ONCE // (self.n_columns * n_scores)):
            leaves = forest.leaves(self.codes[:, rows]).T
            entries = outputs[np.arange(self.n_columns), leaves]
            entries *= self._counts(self.row_folds[rows])[:, :, None]
            if n_scores == 1:
                yield rows, DenseVotes(entries[:, :, 0])
            else:
                yield rows, ClassVotes(entries + 1 / n_scores, n_scores)

    def gram(self, weights: PerRow | None) -> Array:
        gram = np.zeros((self.n_columns, self.n_columns))
        for rows, block in self.blocks():
            gram += block.gram(None if weights is None else weights[rows])
        return gram

    def take(self, rows: Positions | slice) -> Self:
        return replace(self, codes=self.codes[:, rows], row_folds=self.row_folds[rows])

    def select(self, columns: Positions) -> Self:
        return replace(
            self,
            forest=self.forest.select(columns),
            tree_folds=self.tree_folds[columns],
            tree_factors=None if self.tree_factors is None else self.tree_factors[columns],
        )

    def stack(self, others: Sequence[Self]) -> Self:
        parts = self, *others
        assert all(part.n_folds == self.n_folds for part in others)
        codes = np.concatenate([part.codes for part in parts], axis=1)
        return replace(self, codes=codes, row_folds=np.concatenate([p.row_folds for p in parts]))
