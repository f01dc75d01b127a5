"""Oblivious trees over binned features. Each level asks all its rows one question."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import beta

from .._compiled._bin_kernels import look_up, sum_by_bin
from .._compiled._lanes import aligned_zeros, padded, widened
from .._compiled._tree_kernels import as_words, find_leaves
from .._linear._matrices import to_fixed_point
from .._utils import Array, map_on_threads, row_chunks, saved_as

# The leaves of so many trees and rows, with their tables and scores, stay in the processor's cache.
_TREES_AT_ONCE, _ROWS_AT_ONCE, _SCORES_AT_ONCE = 128, 4096, 1 << 15
# NumPy takes five times as long to convert half precision as to look it up.
with np.errstate(invalid="ignore"):
    _HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float64)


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
        flat, masks = features.ravel().astype(np.intp), packed_masks.reshape(-1, 32)
        keys = np.column_stack([flat, masks.view(np.intp)]).view("V40").ravel().tolist()
        places = dict(zip(keys, range(len(keys)), strict=True))
        kept, splits = np.unique(np.fromiter(map(places.get, keys), np.intp), return_inverse=True)
        return cls(flat[kept], masks[kept], splits.reshape(features.shape).astype(np.int32), steps)

    def __len__(self) -> int:
        return len(self.splits)

    @property
    def depth(self) -> int:
        return int(self.splits.shape[1])

    @cached_property
    def masks(self) -> Array:
        return np.unpackbits(self.packed_masks, axis=1)

    @cached_property
    def words(self) -> Array:
        """The splits of each tree, as the kernels read them."""
        return as_words(self.features, np.ascontiguousarray(self.packed_masks)).take(self.splits, 0)

    @cached_property
    def _votes_and_scales(self) -> tuple[Array, Array]:
        is_half = self.steps.dtype == np.float16
        steps = (
            _HALVES.take(self.steps.view(np.uint16)) if is_half else self.steps.astype(np.float64)
        )
        if (n_scores := steps.shape[2]) == 1:
            sizes = np.abs(steps).max(axis=(1, 2))
        else:
            steps -= steps.mean(axis=2, keepdims=True)
            sizes = -steps.min(axis=(1, 2)) * n_scores
        scales = np.maximum(sizes, 1e-9)
        steps /= scales[:, None, None]
        return steps, scales

    @property
    def outputs(self) -> Array:
        """Each leaf's vote: a number in [-1, 1], or a distribution minus the uniform one."""
        return self._votes_and_scales[0]

    @property
    def scales(self) -> Array:
        """The least factor that brings each tree's steps into the range of a vote."""
        return self._votes_and_scales[1]

    def select(self, trees: Array) -> "Forest":
        used, splits = np.unique(self.splits[trees], return_inverse=True)
        splits = splits.reshape(len(trees), self.depth)
        return Forest(self.features[used], self.packed_masks[used], splits, self.steps[trees])

    def leaves(self, codes: Array) -> Array:
        """Return each row's leaf in each tree, of shape (n_trees, n_rows)."""
        return _leaves(np.ascontiguousarray(codes), slice(0, codes.shape[1]), self.words)

    def leaf_sums(self, codes: Array, values: Array, n_jobs: int | None = None) -> Array:
        """Return the sums of `values` (n_rows, n_scores) in each leaf of each tree."""
        codes, words, n_scores = np.ascontiguousarray(codes), self.words, values.shape[1]
        wide, starts = widened(values), np.arange(len(self)) << self.depth
        sums = aligned_zeros((len(self) << self.depth, wide.shape[1]))

        def add(trees: slice) -> None:
            for rows in row_chunks(len(values), _ROWS_AT_ONCE):
                sum_by_bin(_leaves(codes, rows, words[trees]), 0, starts[trees], wide[rows], sums)

        list(map_on_threads(add, row_chunks(len(self), _TREES_AT_ONCE), n_jobs))
        return sums[:, :n_scores].reshape(len(self), -1, n_scores)


def _leaves(codes: Array, rows: slice, words: Array) -> Array:
    leaves = np.empty((len(words), rows.stop - rows.start), np.uint8)
    find_leaves(codes, rows.start, words, leaves)
    return leaves


class WeightedForest:
    """The trees that have weight, and what each of their leaves adds to the vote.

    Those numbers are rounded to fixed point, so their sum is exact in any order.
    """

    def __init__(self, forest: Forest, coef: Array) -> None:
        self.trees = np.flatnonzero(coef[:, 0]) if coef.any() else np.arange(1)
        self._all, self._words = forest, forest.words[self.trees]
        n_leaves, n_scores = forest.steps.shape[1:]
        self._wide = aligned_zeros((len(self.trees), n_leaves, padded(n_scores)))
        self.tables = self._wide[:, :, :n_scores]
        for some in row_chunks(len(self.trees), _SCORES_AT_ONCE // (n_leaves * n_scores)):
            trees = self.trees[some]
            self.tables[some] = to_fixed_point(forest.outputs[trees] * coef[trees, :, None])

    @cached_property
    def forest(self) -> Forest:
        return self._all.select(self.trees)

    def scores(self, codes: Array, n_jobs: int | None = None) -> Array:
        codes, (n_trees, n_leaves, width) = np.ascontiguousarray(codes), self._wide.shape
        scores, table = aligned_zeros((codes.shape[1], width)), self._wide.reshape(-1, width)
        starts = np.arange(0, len(table), n_leaves)

        def add(rows: slice) -> None:
            for trees in row_chunks(n_trees, _TREES_AT_ONCE * _ROWS_AT_ONCE // len(scores[rows])):
                leaves = _leaves(codes, rows, self._words[trees])
                look_up(leaves, 0, starts[trees], table, scores[rows])

        list(
            map_on_threads(add, row_chunks(len(scores), _ROWS_AT_ONCE) * bool(len(scores)), n_jobs)
        )
        return np.ascontiguousarray(scores[:, : self.tables.shape[2]])


# --- Exact Shapley values of oblivious trees, against a background of rows.
#
# A coalition of features is worth the mean score of rows that take those features from the row to
# be explained, and the others from a background row. A tree sees a background row only through its
# leaf, so each leaf's share of the background is all that is needed.

_ENTRIES_AT_ONCE = 1 << 22


def shapley_values(model: WeightedForest, shares: Array, codes: Array) -> Array:
    """Return (n_features, n_rows, n_scores). `shares` has a row for each tree of the model."""
    _, n_leaves, n_scores = model.tables.shape
    values = np.zeros((*codes.shape, n_scores))
    for some in row_chunks(len(shares), _ENTRIES_AT_ONCE // (n_leaves**2 * n_scores)):
        forest = model.forest.select(np.arange(some.start, some.stop))
        features = forest.features[forest.splits]
        worth = _worth(model.tables[some], shares[some], forest.depth)
        by_level = _coalition_weights(features) @ worth.reshape(len(worth), n_leaves, -1)
        by_level = by_level.reshape(*features.shape, n_leaves, n_scores)
        for rows in row_chunks(codes.shape[1], _ENTRIES_AT_ONCE // len(forest)):
            leaves = forest.leaves(codes[:, rows])
            for own, tables, leaf in zip(features, by_level, leaves, strict=True):
                for feature, added in zip(own, tables.take(leaf, axis=1), strict=True):
                    values[feature, rows] += added
    return values


def _members(depth: int) -> Array:
    """Return, for each set of levels, which levels it holds."""
    return (np.arange(1 << depth)[:, None] >> np.arange(depth) & 1).astype(bool)


def _worth(tables: Array, shares: Array, depth: int) -> Array:
    """Return the worth of each set of levels, for a row in each leaf: (tree, set, leaf, score)."""
    cube = (len(tables), *[2] * depth, -1)
    tables, shares = tables.reshape(cube), shares.reshape(cube)
    worth = np.empty((len(tables), 1 << depth, *tables.shape[1:]))
    for index, members in enumerate(_members(depth)):
        own, others = (tuple(1 + np.flatnonzero(each)) for each in (members, ~members))
        worth[:, index] = (tables * shares.sum(own, keepdims=True)).sum(others, keepdims=True)
    return worth


def _coalition_weights(features: Array) -> Array:
    """Return the factor of each set's worth in each level's value: (tree, level, set).

    Levels that ask about one feature are one player, and the first of them takes its value.
    """
    members = _members(features.shape[1])
    leaders = (features[:, :, None] == features[:, None]).argmax(axis=2)
    is_leader = leaders == np.arange(features.shape[1])
    keeps_players_whole = (members[:, leaders] == members[:, None]).all(axis=2).T
    n_in, n_players = is_leader @ members.T.astype(float), is_leader.sum(axis=1, keepdims=True)
    joining = beta(np.maximum(n_in, 1), n_players - n_in + 1)[:, None]
    staying_out = beta(n_in + 1, np.maximum(n_players - n_in, 1))[:, None]
    weights = np.where(members.T, joining, -staying_out)
    return np.asarray(weights * is_leader[:, :, None] * keeps_players_whole[:, None])
