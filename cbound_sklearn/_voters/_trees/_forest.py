"""A forest of oblivious trees over binned features: its leaves, and its scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._compiled._bin_kernels import look_up, sum_by_bin
from ..._compiled._lanes import aligned_zeros, padded, widened
from ..._compiled._splits import as_splits, find_leaves
from ..._linear._layout import to_fixed_point
from ..._utils._arrays import Array, BinCodes, Coef, Positions, row_chunks
from ..._utils._saving import are_indices, require_intact, saved_as
from ..._utils._threads import run_on_threads

# A leaf is numbered in a byte.
DEEPEST = 8
# The leaves of so many trees and rows, with their tables and scores, stay in the processor's cache.
_TREES_AT_ONCE = 128
_ROWS_AT_ONCE = 4096
_SCORES_IN_CACHE = 1 << 15


@saved_as("forest")
@dataclass(frozen=True)
class Forest:
    """It reads `codes`: a byte for each feature and row, a feature's rows together."""

    # For each split: its feature, and 256 packed bits that say in which bins the answer is yes.
    features: Array
    packed_masks: Array
    # For each tree and level, its split. The first level's answer is the highest bit of a leaf.
    splits: Array
    # What each leaf added to the scores, of shape (n_trees, n_leaves, n_scores).
    steps: Array

    @classmethod
    def of(cls, features: Array, packed_masks: Array, steps: Array) -> "Forest":
        """Take a feature and a mask for each tree and level, and keep each distinct split once."""
        flat = features.ravel().astype(np.intp)
        masks = packed_masks.reshape(-1, 32)
        # A split's 40 bytes are its key in a dict, which is faster than sorting them.
        keys = np.column_stack([flat, masks.view(np.intp)]).view("V40").ravel().tolist()
        last_places = dict(zip(keys, range(len(keys)), strict=True))
        places = np.fromiter(map(last_places.get, keys), np.intp)
        kept, splits = np.unique(places, return_inverse=True)
        return cls(flat[kept], masks[kept], splits.reshape(features.shape).astype(np.int32), steps)

    def check_loaded(self) -> None:
        n_trees, depth = self.splits.shape
        has_masks = self.packed_masks.shape == (len(self.features), 32)
        has_splits = are_indices(self.splits, len(self.features))
        require_intact(has_masks and has_splits, "a split is lost")
        has_leaves = depth <= DEEPEST and self.steps.shape[:2] == (n_trees, 1 << depth)
        require_intact(has_leaves, "its leaves do not match its trees")

    def __len__(self) -> int:
        return len(self.splits)

    @property
    def depth(self) -> int:
        return int(self.splits.shape[1])

    @cached_property
    def masks(self) -> Array:
        return np.unpackbits(self.packed_masks, axis=1)

    @cached_property
    def compiled_splits(self) -> Array:
        """The splits of each tree, as the kernels read them."""
        distinct = as_splits(self.features, np.ascontiguousarray(self.packed_masks))
        return distinct.take(self.splits, axis=0)

    @cached_property
    def _outputs_and_scales(self) -> tuple[Array, Array]:
        steps = self.steps.astype(np.float64)
        n_scores = steps.shape[2]
        if n_scores > 1:  # to take the same from every class changes no vote
            steps -= np.einsum("tlk->tl", steps)[:, :, None] / n_scores
        by_tree = steps.reshape(len(steps), -1)
        if n_scores == 1:
            sizes = np.abs(by_tree).max(axis=1)
        else:
            sizes = -by_tree.min(axis=1) * n_scores
        scales = np.maximum(sizes, 1e-9)
        by_tree /= scales[:, None]
        return by_tree.reshape(steps.shape), scales

    @property
    def outputs(self) -> Array:
        """Each leaf's vote: a number in [-1, 1], or a distribution minus the uniform one."""
        return self._outputs_and_scales[0]

    @property
    def scales(self) -> Array:
        """The least factor that brings each tree's steps into the range of a vote."""
        return self._outputs_and_scales[1]

    def select(self, trees: Positions) -> "Forest":
        used, splits = np.unique(self.splits[trees], return_inverse=True)
        splits = splits.reshape(len(trees), self.depth)
        return Forest(self.features[used], self.packed_masks[used], splits, self.steps[trees])

    def leaves(self, codes: BinCodes) -> Array:
        """Return each row's leaf in each tree, of shape (n_trees, n_rows)."""
        return _leaves(np.ascontiguousarray(codes), slice(0, codes.shape[1]), self.compiled_splits)

    def leaf_sums(self, codes: BinCodes, values: Array, n_jobs: int | None = None) -> Array:
        """Return the sums of `values` (n_rows, n_scores) in each leaf of each tree."""
        codes = np.ascontiguousarray(codes)
        splits = self.compiled_splits
        n_scores = values.shape[1]
        wide = widened(values)
        starts = np.arange(len(self)) << self.depth
        sums = aligned_zeros((len(self) << self.depth, wide.shape[1]))

        def add(trees: slice) -> None:
            for rows in row_chunks(len(values), _ROWS_AT_ONCE):
                sum_by_bin(_leaves(codes, rows, splits[trees]), 0, starts[trees], wide[rows], sums)

        run_on_threads(add, row_chunks(len(self), _TREES_AT_ONCE), n_jobs)
        return sums[:, :n_scores].reshape(len(self), -1, n_scores)


def _leaves(codes: BinCodes, rows: slice, splits: Array) -> Array:
    leaves = np.empty((len(splits), rows.stop - rows.start), np.uint8)
    find_leaves(codes, rows.start, splits, leaves)
    return leaves


class WeightedForest:
    """The trees that have weight, and what each of their leaves adds to the vote.

    Those numbers are rounded to fixed point, so their sum is exact in any order.
    """

    def __init__(self, forest: Forest, coef: Coef) -> None:
        if coef.any():
            self.trees = np.flatnonzero(coef[:, 0])
        else:
            self.trees = np.arange(1)
        self._compiled_splits = forest.compiled_splits[self.trees]
        self._all = forest
        n_leaves, n_scores = forest.steps.shape[1:]
        self._wide = aligned_zeros((len(self.trees), n_leaves, padded(n_scores)))
        self.tables = self._wide[:, :, :n_scores]
        for some in row_chunks(len(self.trees), _SCORES_IN_CACHE // (n_leaves * n_scores)):
            trees = self.trees[some]
            self.tables[some] = to_fixed_point(forest.outputs[trees] * coef[trees, :, None])

    @cached_property
    def forest(self) -> Forest:
        return self._all.select(self.trees)

    def leaves(self, codes: BinCodes, rows: slice, trees: slice) -> Array:
        """Return the leaf of these rows in these of its trees, of shape (n_trees, n_rows)."""
        return _leaves(np.ascontiguousarray(codes), rows, self._compiled_splits[trees])

    def scores(self, codes: BinCodes, n_jobs: int | None = None) -> Array:
        codes = np.ascontiguousarray(codes)
        n_trees, n_leaves, width = self._wide.shape
        scores = aligned_zeros((codes.shape[1], width))
        table = self._wide.reshape(-1, width)
        starts = np.arange(0, len(table), n_leaves)

        def add(rows: slice) -> None:
            for trees in row_chunks(n_trees, _TREES_AT_ONCE * _ROWS_AT_ONCE // len(scores[rows])):
                look_up(self.leaves(codes, rows, trees), 0, starts[trees], table, scores[rows])

        if len(scores):
            run_on_threads(add, row_chunks(len(scores), _ROWS_AT_ONCE), n_jobs)
        return np.ascontiguousarray(scores[:, : self.tables.shape[2]])
