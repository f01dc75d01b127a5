"""Fitted trees as voters: each is scaled into the range of a vote, and its scale is its weight."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..._data._schema import Schema
from ..._matrices._bins import DenseBins
from ..._matrices._forest import Forest, WeightedForest
from ..._matrices._trees import TreeVotes
from ..._tables._binning import Binning
from ..._tables._card import MOST_QUESTIONS, card_lines
from ..._tables._conditions import Condition, condition
from ..._tables._tables import Tables, TreeTables
from ..._utils import Array, Table, saved_as
from .._protocol import Voters


@saved_as("trees")
@dataclass(frozen=True)
class TreeVoters(Voters):
    binning: Binning
    # The column of X behind each of the forest's features.
    columns: Array
    forest: Forest
    # The weight of the background, a sample of the base rows, in each leaf and in each bin.
    leaf_weights: Array
    bin_shares: Array
    # On the rows held out of growth, before the first round and after each. Format 2 has none.
    losses: Array = field(default_factory=lambda: np.zeros(0))
    # The log-odds that a step of 1 is worth in the mean of the models. Format 2 has none.
    slope: float | None = None
    # The way that each tree moves with each feature, if any is constrained.
    monotone: Array | None = None
    # The last tree is then the offset of a rare class.
    ends_in_constant: bool = False
    # For a scorecard of two classes: the base rows of each in each bin, and in each leaf.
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

    def own_sharpness(self) -> float | None:
        return self.slope and self.slope * float(self.forest.scales.sum())

    def directions(self) -> Array | None:
        """The opposite of a tree would go the wrong way."""
        return None if self.monotone is None else np.ones(self.n_columns, dtype=np.int8)

    def constant(self) -> float:
        return float(self.forest.outputs[-1, 0, 0]) if self.ends_in_constant else 0.0

    def own_weights(self) -> Array:
        return np.asarray(self.forest.scales / self.forest.scales.sum())

    def votes(self, X: Table, rows: Array | None = None, n_jobs: int | None = None) -> TreeVotes:
        return self.recall(self.binning.codes(X, rows, self.columns, n_jobs))

    def keep(self, votes: TreeVotes) -> Array:
        return votes.codes

    def recall(self, kept: Any) -> TreeVotes:
        return TreeVotes.on_new_rows(self.forest, kept)

    def single(self, X: Table, column: int) -> Array:
        return self.scorer(1.0 * (np.arange(self.n_columns) == column)[:, None])(X, None)

    def describe(self, column: int, verdict: str, *, complement: bool) -> str:
        forest = self.forest
        if self.ends_in_constant and column == len(forest) - 1:
            return f"{'opposite of ' * complement}tree {column}: always"
        questions = dict.fromkeys(
            condition(self.binning, self.columns[forest.features[test]], forest.masks[test])
            for test in forest.tests[column]
        )
        return f"{'opposite of ' * complement}tree {column}: {'; '.join(questions)}"

    def conditions(self, column: int) -> list[Condition]:
        forest = self.forest
        return [
            Condition.of(self.binning, self.columns[forest.features[test]], forest.masks[test])
            for test in dict.fromkeys(forest.tests[column].tolist())
        ]

    @property
    def schema(self) -> Schema:
        return self.binning.schema

    def term_names(self) -> list[str]:
        return self.binning.schema.names

    def tables(self, coef: Array) -> Tables:
        model = WeightedForest(self.forest, coef)
        trees = TreeTables(model, self.columns, self.leaf_weights, self.leaf_counts)
        by_bin = np.zeros((len(self.bin_shares), self.forest.steps.shape[2]))
        return Tables(self.binning, self.bin_shares, by_bin[0], by_bin, trees, (), self.bin_counts)

    def counted(self, votes: TreeVotes, labels: Array) -> "TreeVoters":
        bins = DenseBins(votes.codes, self.binning.starts[np.append(self.columns, -1)])
        by_bin = bins.class_histogram(labels, 2, None).astype(np.int64)
        by_leaf = self.forest.leaf_sums(votes.codes, np.eye(2)[labels]).astype(np.int64)
        return replace(self, bin_counts=by_bin, leaf_counts=by_leaf)

    def rounded(self, coef: Array, phase: float) -> tuple["TreeVoters", Array] | None:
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
