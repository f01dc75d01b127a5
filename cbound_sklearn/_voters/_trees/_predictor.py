"""Fitted trees: their leaves and scores, their Shapley values, and each of them as a voter."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import beta

from ..._compiled._bin_kernels import look_up, sum_by_bin
from ..._compiled._lanes import aligned_zeros, padded, widened
from ..._compiled._tree_kernels import as_words, find_leaves
from ..._data._binning import Binning, DenseBins
from ..._data._frames import in_chunks
from ..._data._schema import Schema
from ..._linear._matrices import ClassVotes, DenseVotes, VoteMatrix, to_fixed_point
from ..._tables._card import MOST_QUESTIONS, card_lines
from ..._tables._conditions import Condition, condition
from ..._tables._terms import Product, Tables, Term
from ..._utils import (
    Array,
    BinCodes,
    Coef,
    PerColumn,
    PerRow,
    PerVoter,
    Positions,
    Scores,
    Table,
    map_on_threads,
    row_chunks,
    saved_as,
)
from .._family import Voters

# --- Oblivious trees over binned features. Each level asks all its rows one question.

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

    def select(self, trees: Positions) -> "Forest":
        used, splits = np.unique(self.splits[trees], return_inverse=True)
        splits = splits.reshape(len(trees), self.depth)
        return Forest(self.features[used], self.packed_masks[used], splits, self.steps[trees])

    def leaves(self, codes: BinCodes) -> Array:
        """Return each row's leaf in each tree, of shape (n_trees, n_rows)."""
        return _leaves(np.ascontiguousarray(codes), slice(0, codes.shape[1]), self.words)

    def leaf_sums(self, codes: BinCodes, values: Array, n_jobs: int | None = None) -> Array:
        """Return the sums of `values` (n_rows, n_scores) in each leaf of each tree."""
        codes, words, n_scores = np.ascontiguousarray(codes), self.words, values.shape[1]
        wide, starts = widened(values), np.arange(len(self)) << self.depth
        sums = aligned_zeros((len(self) << self.depth, wide.shape[1]))

        def add(trees: slice) -> None:
            for rows in row_chunks(len(values), _ROWS_AT_ONCE):
                sum_by_bin(_leaves(codes, rows, words[trees]), 0, starts[trees], wide[rows], sums)

        list(map_on_threads(add, row_chunks(len(self), _TREES_AT_ONCE), n_jobs))
        return sums[:, :n_scores].reshape(len(self), -1, n_scores)


def _leaves(codes: BinCodes, rows: slice, words: Array) -> Array:
    leaves = np.empty((len(words), rows.stop - rows.start), np.uint8)
    find_leaves(codes, rows.start, words, leaves)
    return leaves


class WeightedForest:
    """The trees that have weight, and what each of their leaves adds to the vote.

    Those numbers are rounded to fixed point, so their sum is exact in any order.
    """

    def __init__(self, forest: Forest, coef: Coef) -> None:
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

    def scores(self, codes: BinCodes, n_jobs: int | None = None) -> Array:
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


_CODES_AT_ONCE = 1 << 26


@dataclass(frozen=True, kw_only=True)
class TreeTables(Tables):
    """A row's scores are those of its leaves. As a vote makes them, the bins add nothing."""

    model: WeightedForest
    # The column of X behind each of the forest's features.
    columns: Array
    # The weight of a sample of the prior rows in each leaf, also of the trees that have none.
    leaf_weights: Array
    # As `bin_counts`, for each of those leaves.
    leaf_counts: Array | None = None

    @cached_property
    def features(self) -> Array:
        """The column that each split asks about."""
        return np.asarray(self.columns[self.model.forest.features])

    @cached_property
    def leaf_shares(self) -> Array:
        weights = self.leaf_weights[self.model.trees].astype(np.float64)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    @property
    def depth(self) -> int:
        return self.model.forest.depth

    def scores(self, X: Table, n_jobs: int | None) -> Array:
        parts = in_chunks(X, _CODES_AT_ONCE // len(self.columns))
        codes = (self.binning.codes(part, None, self.columns, n_jobs) for part in parts)
        return np.concatenate([self.model.scores(each, n_jobs) for each in codes])

    def mean(self) -> Array:
        return np.asarray(np.einsum("tl,tlk->k", self.leaf_shares, self.model.tables))

    def _share_out(self, X: Table, n_jobs: int | None, values: Array) -> None:
        codes = self.binning.codes(X, None, self.columns, n_jobs)
        by_feature = shapley_values(self.model, self.leaf_shares, codes)
        values[:, self.columns] = by_feature.transpose(1, 0, 2)

    def importances(self) -> Array:
        """Return the variance of the trees that each feature explains."""
        shares, explained = self.leaf_shares, []
        sums = self.model.tables * shares[:, :, None]
        for _ in range(self.depth + 1):
            explained.append((np.square(sums).sum(axis=2) / np.maximum(shares, 1e-300)).sum(axis=1))
            sums, shares = (
                each[:, ::2] + each[:, 1::2] if len(each[0]) > 1 else each
                for each in (sums, shares)
            )
        gains = np.maximum(np.diff(explained[::-1], axis=0).T, 0)
        owners = self.features[self.model.forest.splits]
        return np.bincount(owners.ravel(), gains.ravel(), self.binning.schema.n_columns)

    def terms(self) -> list[Term]:
        """Return a term for each tree, with an axis for each of its splits."""
        listed = [*map(self.binning.listed_bins, range(self.binning.schema.n_columns))]
        forest, features = self.model.forest, self.features.tolist()
        answers = [mask[listed[j]] for mask, j in zip(forest.masks, features, strict=True)]
        cubes = np.array(self.model.tables).reshape(len(forest), *[2] * self.depth, -1)
        return [
            Term(tuple(features[s] for s in splits), tuple(answers[s] for s in splits), cube)
            for splits, cube in zip(forest.splits.tolist(), cubes, strict=True)
        ]

    def flattened(self, anchor: Callable[[Array], Array]) -> tuple[Tables, list[Product]]:
        """For a depth of 1 or 2. `anchor` is given the four shares of a tree's leaves."""
        forest, leaves, shares = self.model.forest, self.model.tables, self.leaf_shares
        if forest.depth == 1:  # as if it asked its question twice
            leaves, shares = leaves[:, [0, 0, 1, 1]], shares[:, [0, 0, 1, 1]] * [1, 0, 0, 1]
        by_splits = defaultdict(list)
        for tree, (first, last) in enumerate(forest.splits[:, [0, -1]].tolist()):
            order = [0, 1, 2, 3] if first <= last else [0, 2, 1, 3]
            by_splits[min(first, last), max(first, last)].append(
                (leaves[tree, order], shares[tree, order], (self.model.trees[tree], order))
            )

        offset, by_bin, products = self.offset.copy(), self.by_bin.copy(), []
        for splits, alike in by_splits.items():
            no_no, no_yes, yes_no, yes_yes = np.sum([each[0] for each in alike], axis=0)
            (alpha, beta), features = anchor(alike[0][1]), self.features[list(splits)].tolist()
            spans, both = [*map(self.bins_of, features)], yes_yes - yes_no - no_yes + no_no
            a, b = (forest.masks[t, : s.stop - s.start] for t, s in zip(splits, spans, strict=True))
            factors = [a - float(alpha), b - float(beta)]
            offset += (
                no_no + alpha * (yes_no - no_no) + beta * (no_yes - no_no) + alpha * beta * both
            )
            by_bin[spans[0]] += np.outer(factors[0], yes_no - no_no + beta * both)
            by_bin[spans[1]] += np.outer(factors[1], no_yes - no_no + alpha * both)
            if features[0] == features[1]:
                by_bin[spans[0]] += np.outer(factors[0] * factors[1], both)
            else:
                counts = None if self.leaf_counts is None else self.leaf_counts[alike[0][2]]
                products.append(Product(features, factors, both, alike[0][1], counts))
        flat = Tables(self.binning, self.bin_shares, offset, by_bin, self.steps, self.bin_counts)
        return flat, products


# --- Exact Shapley values of oblivious trees, against a background of rows.
#
# A coalition of features is worth the mean score of rows that take those features from the row to
# be explained, and the others from a background row. A tree sees a background row only through its
# leaf, so each leaf's share of the background is all that is needed.

_ENTRIES_AT_ONCE = 1 << 22


def shapley_values(model: WeightedForest, shares: Array, codes: BinCodes) -> Array:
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


# --- The vote matrix of oblivious trees, which keeps the rows' bins and none of its own entries.

_BLOCK_ENTRIES = 1 << 23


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

    def __post_init__(self) -> None:
        self.n_rows, self.n_columns = self.codes.shape[1], len(self.forest)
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
        return np.asarray(
            self.n_folds * (folds[:, None] == self.tree_folds) + (self.tree_folds < 0)
        )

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
            forest = self.forest.select(trees := np.flatnonzero(counts))
            if len(trees):
                sums = forest.leaf_sums(codes, values[rows])
                total[trees, 0] += counts[trees, 0] * np.einsum("tlk,tlk->t", sums, forest.outputs)
        return total

    def reach(self, coef: Coef) -> float:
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

    def gram(self, weights: PerRow | None) -> Array:
        return np.asarray(
            sum(each.gram(None if weights is None else weights[r]) for r, each in self.blocks())
        )

    def take(self, rows: Positions | slice) -> Self:
        return replace(self, codes=self.codes[:, rows], row_folds=self.row_folds[rows])

    def select(self, columns: Positions) -> Self:
        forest = self.forest.select(columns)
        return replace(self, forest=forest, tree_folds=self.tree_folds[columns])

    def stack(self, others: Sequence[Self]) -> Self:
        parts = self, *others
        assert all(part.n_folds == self.n_folds for part in others)
        codes = np.concatenate([part.codes for part in parts], axis=1)
        return replace(self, codes=codes, row_folds=np.concatenate([p.row_folds for p in parts]))


# --- Fitted trees as voters: each is scaled into the range of a vote, and its scale is its weight.


@saved_as("trees")
@dataclass(frozen=True)
class TreeVoters(Voters):
    binning: Binning
    # The column of X behind each of the forest's features.
    columns: Array
    forest: Forest
    # The weight of the background, a sample of the prior rows, in each leaf and in each bin.
    leaf_weights: Array
    bin_shares: Array
    # On the rows held out of growth, before the first round and after each.
    losses: Array = field(default_factory=lambda: np.zeros(0))
    # The log-odds that a step of 1 is worth in the mean of the models.
    slope: float | None = None
    # The way that each tree moves with each feature, if any is constrained.
    monotone: Array | None = None
    # The last tree is then the offset of a rare class.
    ends_in_constant: bool = False
    # For a scorecard of two classes: the prior rows of each in each bin, and in each leaf.
    bin_counts: Array | None = None
    leaf_counts: Array | None = None
    reads_columns = True

    @property
    def ignores_scale(self) -> bool:
        return self.binning.is_by_rank

    @property
    def n_columns(self) -> int:
        return len(self.forest)

    def held_out_losses(self) -> Array:
        return self.losses

    def own_slope(self) -> float | None:
        return self.slope and self.slope * float(self.forest.scales.sum())

    def directions(self) -> Array | None:
        """The opposite of a tree would go the wrong way."""
        return None if self.monotone is None else np.ones(self.n_columns, dtype=np.int8)

    def constant(self) -> float:
        return float(self.forest.outputs[-1, 0, 0]) if self.ends_in_constant else 0.0

    def own_weights(self) -> PerVoter:
        return np.asarray(self.forest.scales / self.forest.scales.sum())

    def votes(
        self, X: Table, rows: Positions | None = None, n_jobs: int | None = None
    ) -> TreeVotes:
        return self.recall(self.binning.codes(X, rows, self.columns, n_jobs))

    def keep(self, votes: TreeVotes) -> Array:
        return votes.codes

    def recall(self, kept: Any) -> TreeVotes:
        return TreeVotes.on_new_rows(self.forest, kept)

    def single(self, X: Table, column: int) -> Scores:
        return self.scorer(1.0 * (np.arange(self.n_columns) == column)[:, None])(X, None)

    def describe(self, column: int, verdict: str, *, complement: bool) -> str:
        forest = self.forest
        if self.ends_in_constant and column == len(forest) - 1:
            return f"{'opposite of ' * complement}tree {column}: always"
        questions = dict.fromkeys(
            condition(self.binning, self.columns[forest.features[split]], forest.masks[split])
            for split in forest.splits[column]
        )
        return f"{'opposite of ' * complement}tree {column}: {'; '.join(questions)}"

    def conditions(self, column: int) -> list[Condition]:
        forest = self.forest
        return [
            Condition.of(self.binning, self.columns[forest.features[split]], forest.masks[split])
            for split in dict.fromkeys(forest.splits[column].tolist())
        ]

    @property
    def schema(self) -> Schema:
        return self.binning.schema

    def term_names(self) -> list[str]:
        return self.binning.schema.names

    def tables(self, coef: Coef) -> Tables:
        by_bin = np.zeros((len(self.bin_shares), self.forest.steps.shape[2]))
        return TreeTables(
            self.binning,
            self.bin_shares,
            by_bin[0],
            by_bin,
            bin_counts=self.bin_counts,
            model=WeightedForest(self.forest, coef),
            columns=self.columns,
            leaf_weights=self.leaf_weights,
            leaf_counts=self.leaf_counts,
        )

    def counted(self, votes: TreeVotes, labels: PerRow) -> "TreeVoters":
        bins = DenseBins(votes.codes, self.binning.starts[np.append(self.columns, -1)])
        by_bin = bins.class_histogram(labels, 2, None).astype(np.int64)
        by_leaf = self.forest.leaf_sums(votes.codes, np.eye(2)[labels]).astype(np.int64)
        return replace(self, bin_counts=by_bin, leaf_counts=by_leaf)

    def rounded(self, coef: Coef, phase: float) -> tuple["TreeVoters", Array] | None:
        """Return a tree for each line of the card, since most leaves are worth under a point."""
        if self.forest.depth > MOST_QUESTIONS:
            return None
        size = float(np.abs(coef).sum()) or 1.0
        baseline, *lines = card_lines(self.tables(coef / size))
        lines = [line for line in lines if np.rint(size * line.scores[0])]
        points = [np.rint(size * line.scores[0]) for line in lines]
        points.append(np.rint(size * baseline.scores[0] - phase) + phase)
        always = {int(self.columns[0]): np.ones(256, dtype=bool)}
        lines.append(baseline._replace(masks=always))

        features, masks = np.zeros((len(lines), 2), np.intp), np.zeros((len(lines), 2, 256), bool)
        steps, shares = np.zeros((2, len(lines), 4), np.float32)
        counts: Any = np.zeros((len(lines), 4, 2), dtype=np.int64)
        for tree, line in enumerate(lines):
            for level, (feature, mask) in enumerate((2 * [*line.masks.items()])[:2]):
                features[tree, level] = np.searchsorted(self.columns, feature)
                masks[tree, level, : len(mask)] = mask
            shares[tree, [0, 3]], counts[tree, 3] = (1 - line.share, line.share), line.counts
            if line.joint is not None:
                shares[tree], counts[tree] = line.joint
        steps[:, 3] = np.sign(points)
        forest = Forest.of(features, np.packbits(masks, axis=2), steps[:, :, None])
        card = replace(self, forest=forest, leaf_weights=shares.clip(0), ends_in_constant=True)
        return replace(card, leaf_counts=counts), np.abs(points)[:, None]

    def kind(self) -> str:
        return f"Trees of depth {self.forest.depth}"
