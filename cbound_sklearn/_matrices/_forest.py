"""Oblivious trees over binned features. Each level asks all its rows one question."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._utils import Array, map_on_threads, row_chunks, saved_as
from ._layout import on_grain

# The answers of all tests on a chunk of rows, and the leaves of a block of trees, stay in cache.
_ANSWERS_AT_ONCE = 1 << 23
_LEAVES_AT_ONCE = 1 << 19
# With fewer, a loop over the trees would be mostly overhead.
_FEW_SCORES = 2048


@saved_as("forest")
@dataclass(frozen=True)
class Forest:
    """It reads `codes`: a byte for each feature and row, a feature's rows together."""

    # For each test: its feature, and 256 packed bits that say in which bins the answer is yes.
    features: Array
    packed_masks: Array
    # For each tree and level, its test. The first level's answer is the highest bit of a leaf.
    tests: Array
    # What each leaf added to the scores, of shape (n_trees, n_leaves, n_scores).
    steps: Array

    @classmethod
    def of(cls, features: Array, masks: Array, steps: Array) -> "Forest":
        """Take a feature and a mask for each tree and level, and keep each distinct test once."""
        packed = np.packbits(masks, axis=-1).reshape(-1, 32)
        keys = np.column_stack([features.ravel().astype(np.uint64), packed.view(np.uint64)])
        _, firsts, tests = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        tests = tests.reshape(features.shape).astype(np.int32)
        return cls(features.ravel()[firsts], packed[firsts], tests, steps)

    def __len__(self) -> int:
        return len(self.tests)

    @property
    def depth(self) -> int:
        return int(self.tests.shape[1])

    @cached_property
    def masks(self) -> Array:
        return np.unpackbits(self.packed_masks, axis=1)

    @cached_property
    def _cuts(self) -> tuple[Array, Array]:
        """Most tests are "above this bin", which needs no look-up. Also list the others."""
        cuts = np.maximum(255 - self.masks.sum(axis=1, dtype=np.intp), 0).astype(np.uint8)
        return cuts[:, None], np.flatnonzero(
            (self.masks != (cuts[:, None] < np.arange(256))).any(axis=1)
        )

    def _centred_steps(self) -> Array:
        steps = self.steps.astype(np.float64)
        return steps if steps.shape[2] == 1 else steps - steps.mean(axis=2, keepdims=True)

    @cached_property
    def scales(self) -> Array:
        """The least factor that brings each tree's steps into the range of a vote."""
        steps = self._centred_steps()
        sizes = np.abs(steps) if steps.shape[2] == 1 else -steps * steps.shape[2]
        return np.asarray(np.maximum(sizes.max(axis=(1, 2)), 1e-9))

    def outputs(self) -> Array:
        """Return each leaf's vote: a number in [-1, 1], or a distribution minus the uniform one."""
        return np.asarray(self._centred_steps() / self.scales[:, None, None])

    def select(self, trees: Array) -> "Forest":
        used, tests = np.unique(self.tests[trees], return_inverse=True)
        tests = tests.reshape(len(trees), self.depth)
        return Forest(self.features[used], self.packed_masks[used], tests, self.steps[trees])

    def leaves(self, codes: Array) -> Iterator[tuple[slice, Array]]:
        """Yield blocks of trees with their leaves (n_trees, n_rows), for one of `chunks`."""
        (cuts, others), asked = self._cuts, codes[self.features]
        answers = (asked > cuts).view(np.uint8)
        answers[others] = self.masks.take(asked[others] + 256 * others[:, None])
        n_at_once = _LEAVES_AT_ONCE // max(codes.shape[1] * self.steps.shape[2], 1)
        for trees in row_chunks(len(self), n_at_once):
            first, *rest = self.tests[trees].T
            leaves = answers[first]
            for tests in rest:
                leaves += leaves
                leaves += answers[tests]
            yield trees, leaves

    def chunks(self, n_rows: int) -> list[slice]:
        return row_chunks(n_rows, max(_ANSWERS_AT_ONCE // max(len(self.features), 64), 1024))

    def cells(self, leaves: Array) -> Array:
        """Number the leaves of a block of trees in one sequence."""
        return np.asarray(leaves + (np.arange(len(leaves)) << self.depth)[:, None])

    def leaf_sums(self, codes: Array, values: Array) -> Array:
        """Return the sums of `values` (n_rows, n_outputs) in each leaf of each tree."""
        sums = np.zeros((len(self), 1 << self.depth, values.shape[1]))
        for rows in self.chunks(codes.shape[1]):
            for trees, leaves in self.leaves(codes[:, rows]):
                cells, block = self.cells(leaves).ravel(), sums[trees].reshape(-1, values.shape[1])
                for output, column in enumerate(values[rows].T):
                    block[:, output] += np.bincount(cells, np.tile(column, len(leaves)), len(block))
        return sums


class WeightedForest:
    """The trees that have weight, and what each of their leaves adds to the vote.

    Those numbers are rounded to the grain of the coefficients, so their sum is exact in any order.
    """

    def __init__(self, forest: Forest, coef: Array) -> None:
        self.trees = np.flatnonzero(coef[:, 0]) if coef.any() else np.arange(1)
        self.forest = forest.select(self.trees)
        self.tables = on_grain(self.forest.outputs() * coef[self.trees, :, None])

    def scores(self, codes: Array, n_jobs: int | None = None) -> Array:
        forest, n_scores = self.forest, self.tables.shape[2]
        scores = np.zeros((codes.shape[1], n_scores))

        def add(rows: slice) -> None:
            for trees, leaves in forest.leaves(codes[:, rows]):
                tables, total = self.tables[trees], scores[rows]
                if total.size < _FEW_SCORES:
                    total += tables.reshape(-1, n_scores).take(forest.cells(leaves), 0).sum(axis=0)
                    continue
                for table, own in zip(tables, leaves, strict=True):
                    total += table.take(own, axis=0, mode="clip")

        list(map_on_threads(add, forest.chunks(codes.shape[1]), n_jobs))
        return scores
