"""The vote matrix of oblivious trees, which keeps the rows' bins and none of its own entries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._utils import Array, row_chunks
from ._classes import ClassVotes
from ._dense import DenseVotes
from ._forest import Forest, WeightedForest
from ._matrix import VoteMatrix

_BLOCK_ENTRIES = 1 << 23


@dataclass
class TreeVotes(VoteMatrix):
    """Rows and trees each belong to a fold, and a tree votes only on the rows of its own.

    It then stands in for the absent trees, and counts `n_folds` times. For new rows there is one
    fold. For the base rows, a tree's fold is the one that it was not grown on. A constant tree is
    in the fold -1, and counts once on every row.
    """

    forest: Forest
    codes: Array
    row_folds: Array
    tree_folds: Array
    n_folds: int = 1

    def __post_init__(self) -> None:
        self.n_rows, self.n_columns = self.codes.shape[1], len(self.forest)
        self._last: tuple[Array, Array] | None = None

    @classmethod
    def on_new_rows(cls, forest: Forest, codes: Array) -> Self:
        return cls(forest, codes, np.zeros(codes.shape[1], np.int8), np.zeros(len(forest), np.int8))

    def _folds(self) -> Iterator[tuple[Array | slice, Array, Array]]:
        """Yield each fold's rows, their codes, and how many times each tree counts on them."""
        for fold in range(self.n_folds):
            rows = np.flatnonzero(self.row_folds == fold) if self.n_folds > 1 else slice(None)
            yield rows, self.codes[:, rows], self._counts(np.array([fold])).T

    def _counts(self, folds: Array) -> Array:
        return np.asarray(
            self.n_folds * (folds[:, None] == self.tree_folds) + (self.tree_folds < 0)
        )

    def product(self, coef: Array) -> Array:
        # A fit asks twice for the same scores: for the temperature, and for the statistics.
        if self._last is None or not np.array_equal(self._last[0], coef):
            scores = np.zeros((self.n_rows, self.forest.steps.shape[2]))
            for rows, codes, counts in self._folds():
                scores[rows] = WeightedForest(self.forest, counts * coef).scores(codes)
            self._last = coef.copy(), scores
        return self._last[1].copy()

    def transposed_product(self, values: Array) -> Array:
        total = np.zeros((self.n_columns, 1))
        for rows, codes, counts in self._folds():
            forest = self.forest.select(trees := np.flatnonzero(counts))
            if len(trees):
                sums = forest.leaf_sums(codes, values[rows])
                total[trees, 0] += counts[trees, 0] * np.einsum("tlk,tlk->t", sums, forest.outputs)
        return total

    def reach(self, coef: Array) -> float:
        return max(float((self._counts(np.arange(self.n_folds)) @ np.abs(coef[:, 0])).max()), 1)

    def blocks(self) -> Iterator[tuple[slice, VoteMatrix]]:
        forest, outputs = self.forest, self.forest.outputs
        n_scores = outputs.shape[2]
        for rows in row_chunks(self.n_rows, _BLOCK_ENTRIES // (self.n_columns * n_scores)):
            leaves = forest.leaves(self.codes[:, rows]).T
            entries = outputs[np.arange(self.n_columns), leaves]
            entries *= self._counts(self.row_folds[rows])[:, :, None]
            if n_scores == 1:
                yield rows, DenseVotes(entries[:, :, 0])
            else:
                yield rows, ClassVotes(entries + 1 / n_scores, n_scores)

    def gram(self, weights: Array | None) -> Array:
        return np.asarray(
            sum(each.gram(None if weights is None else weights[r]) for r, each in self.blocks())
        )

    def take(self, rows: Array | slice) -> Self:
        return replace(self, codes=self.codes[:, rows], row_folds=self.row_folds[rows])

    def select(self, columns: Array) -> Self:
        forest = self.forest.select(columns)
        return replace(self, forest=forest, tree_folds=self.tree_folds[columns])

    def stack(self, others: Sequence[Self]) -> Self:
        parts = self, *others
        assert all(part.n_folds == self.n_folds for part in others)
        codes = np.concatenate([part.codes for part in parts], axis=1)
        return replace(self, codes=codes, row_folds=np.concatenate([p.row_folds for p in parts]))
