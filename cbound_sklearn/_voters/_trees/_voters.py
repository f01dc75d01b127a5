"""Fitted trees as voters: each is scaled into the range of a vote, and its scale is its weight."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..._binning._binning import Binning
from ..._binning._bins import DenseBins
from ..._binning._derived import Derived, Inputs, with_derived_codes
from ..._data._few_rows import FEWEST_SHOWN_ROWS
from ..._data._schema import Schema
from ..._tables._card import MOST_QUESTIONS, blurred_counts, card_lines
from ..._tables._conditions import Condition, condition
from ..._tables._terms import Tables
from ..._utils._arrays import (
    Array,
    BinCodes,
    Coef,
    PerRow,
    PerVoter,
    Positions,
    Scores,
    Table,
)
from ..._utils._saving import are_indices, require_intact, saved_as
from .._family import Voters
from ._forest import Forest, WeightedForest
from ._tables import TreeTables
from ._votes import TreeVotes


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
    # The forest's features after those of `columns`.
    derived: list[Derived] = field(default_factory=list)
    reads_columns = True

    def check_loaded(self) -> None:
        require_intact(self.binning.has_columns(self.columns), "it reads a column that it lacks")
        are_known = are_indices(self.forest.features, self._n_features())
        for each in self.derived:
            require_intact(each.can_read(self.binning, self.columns), "a derived column is lost")
        require_intact(are_known, "a split asks about a column that it lacks")

    def _n_features(self) -> int:
        return len(self.columns) + len(self.derived)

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
        return self.recall(self.codes(X, rows, n_jobs))

    def codes(self, X: Table, rows: Positions | None, n_jobs: int | None) -> BinCodes:
        """Return the bins of the forest's features."""
        own = self.binning.codes(X, rows, self.columns, n_jobs)
        inputs = Inputs(self.binning, self.columns, own, X, rows)
        return with_derived_codes(own, self.derived, inputs)

    def keep(self, votes: TreeVotes) -> Array:
        return votes.codes

    def recall(self, kept: Any) -> TreeVotes:
        return TreeVotes.on_new_rows(self.forest, kept)

    def single(self, X: Table, column: int) -> Scores:
        coef = np.zeros((self.n_columns, 1))
        coef[column] = 1
        return self.scorer(coef)(X, None)

    def describe(self, column: int, verdict: str, *, complement: bool) -> str:
        forest = self.forest
        name = f"opposite of tree {column}" if complement else f"tree {column}"
        if self.ends_in_constant and column == len(forest) - 1:
            return f"{name}: always"
        questions = dict.fromkeys(map(self._in_words, forest.splits[column].tolist()))
        return f"{name}: {'; '.join(questions)}"

    def _derived_of(self, split: int) -> Derived | None:
        index = self.forest.features[split] - len(self.columns)
        return self.derived[index] if index >= 0 else None

    def _in_words(self, split: int) -> str:
        mask = self.forest.masks[split]
        derived = self._derived_of(split)
        if derived:
            asked = Condition.of_derived(derived, self.schema.names, mask)
            if asked.cut == np.inf:
                return f"{asked.column} is missing" if asked.missing else "never"
            return f"{asked.column} > {asked.cut:.4g}"
        return condition(self.binning, self.columns[self.forest.features[split]], mask)

    def _condition(self, split: int) -> Condition:
        mask = self.forest.masks[split]
        derived = self._derived_of(split)
        if derived:
            return Condition.of_derived(derived, self.schema.names, mask)
        return Condition.of(self.binning, self.columns[self.forest.features[split]], mask)

    def conditions(self, column: int) -> list[Condition]:
        return list(map(self._condition, dict.fromkeys(self.forest.splits[column].tolist())))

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
            derived=self.derived,
            read_codes=self.codes,
            leaf_weights=self.leaf_weights,
            leaf_counts=self.leaf_counts,
        )

    def counted(self, votes: TreeVotes, labels: PerRow) -> "TreeVoters":
        bins = DenseBins(votes.codes, self.binning.starts[np.append(self.columns, -1)])
        by_bin = bins.class_histogram(labels, 2, None).astype(np.int64)
        by_leaf = self.forest.leaf_sums(votes.codes, np.eye(2)[labels]).astype(np.int64)
        return replace(self, bin_counts=by_bin, leaf_counts=by_leaf)

    def blurred(self, coef: Coef) -> "TreeVoters":
        if self.leaf_counts is None:
            return self
        is_rarest = self.leaf_weights == self.leaf_weights.min(axis=1, keepdims=True)
        is_shown = is_rarest & (self.leaf_counts.sum(axis=2) >= FEWEST_SHOWN_ROWS)
        by_bin = blurred_counts(self.tables(coef))
        by_leaf = self.leaf_counts * is_shown[:, :, None]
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

        features = np.zeros((len(lines), 2), np.intp)
        masks = np.zeros((len(lines), 2, 256), bool)
        steps, shares = np.zeros((2, len(lines), 4), np.float32)
        counts: Any = np.zeros((len(lines), 4, 2), dtype=np.int64)
        for tree, line in enumerate(lines):
            questions = list(line.masks.items())
            # A line with one question asks it twice.
            for level, (feature, mask) in enumerate([questions[0], questions[-1]]):
                features[tree, level] = np.searchsorted(self.columns, feature)
                masks[tree, level, : len(mask)] = mask
            shares[tree, [0, 3]] = (1 - line.share, line.share)
            counts[tree, 3] = line.counts
            if line.joint is not None:
                shares[tree], counts[tree] = line.joint

        steps[:, 3] = np.sign(points)
        forest = Forest.of(features, np.packbits(masks, axis=2), steps[:, :, None])
        card = replace(self, forest=forest, leaf_weights=shares.clip(0), ends_in_constant=True)
        return replace(card, leaf_counts=counts), np.abs(points)[:, None]

    def kind(self) -> str:
        return f"Trees of depth {self.forest.depth}"
