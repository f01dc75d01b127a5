"""One boosted model, and several that grow in step until their held-out rows no longer gain."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._compiled._boosting import BoostingScratch, GrownTrees, follow_trees, grow_trees
from ..._compiled._lanes import aligned_empty, padded
from ..._compiled._log_loss import (
    ScoredRows,
    as_scores,
    best_constant,
    constant_odds,
    find_gradients,
)
from ..._compiled._proposals import Features
from ..._compiled._splits import SPLIT_DTYPE
from ..._compiled._splitter import Splitter
from ..._utils._arrays import Array, BinCodes, PerRow, Scores, row_chunks
from ..._utils._threads import threads
from ._recipe import Recipe

# The leaves of one tree are fitted on a block of about so many rows; with more classes, on half.
_BLOCK_ROWS = 1 << 17
# The scores that are kept between turns may take the room of the codes, or so many bytes.
_FEW_BYTES = 1 << 24
# The scores of a run of rows stay in the cache while many trees are added to them.
_FOLLOWED_SCORES = 1 << 13
# A turn has so many rounds, unless they would update so many scores that Ctrl-C had to wait.
_ROUNDS_AT_ONCE = 10
_SCORES_BETWEEN_INTERRUPTS = 1 << 25
# With fewer scores than this, a turn is over before a thread has woken.
_FEW_SCORES = 1500
_NO_LOSSES = np.zeros(0)


@dataclass(frozen=True)
class TrainingSet:
    """What one model reads: the rows in random order, with uint32 labels and float32 weights."""

    codes: BinCodes
    features: Features
    labels: PerRow
    weights: PerRow
    # The rows that it does not learn from.
    held: slice


class Booster:
    """Each turn adds some trees, whose leaves are fitted on the next block of rows."""

    def __init__(self, data: TrainingSet, recipe: Recipe, seed: int) -> None:
        self.data = data
        self.recipe = recipe
        n_rows = len(data.labels)
        usual_rows = _BLOCK_ROWS if recipe.search.n_scores == 1 else _BLOCK_ROWS // 2
        n_blocks = max(round(n_rows / usual_rows), 1)
        self.blocks = row_chunks(n_rows, -(-n_rows // n_blocks))
        self.block_rows = self.blocks[0].stop
        self._next_block = seed % len(self.blocks)
        # For each block between two turns: its rows, and the number of trees in their scores.
        self._followed: dict[int, tuple[ScoredRows, int]] = {}

        n_classes = len(recipe.class_totals)
        held_totals = np.bincount(data.labels[data.held], data.weights[data.held], n_classes)
        self.first_scores = best_constant((recipe.class_totals - held_totals).clip(0))
        self._held_rows = self._first_rows(data.held, data.weights[data.held])
        self.n_trees = 0

        width = padded(recipe.search.n_scores)
        # Most of this room is never used, so it is not cleared.
        self.trees = GrownTrees(
            splits=np.empty((recipe.most_rounds, recipe.depth), SPLIT_DTYPE),
            factors=aligned_empty((recipe.most_rounds, 1 << recipe.depth, width), np.float32),
        )
        self._scratch = BoostingScratch.empty(self.block_rows, width, recipe.depth)
        self._splitter = Splitter.of(
            recipe.search, self.block_rows, len(data.codes), recipe.depth, seed
        )

    def _first_rows(self, span: slice, weights: PerRow) -> ScoredRows:
        odds = constant_odds(self.first_scores, len(weights))
        return ScoredRows(self.data.codes, span.start, self.data.labels[span], weights, odds)

    def _training_weights(self, block: slice) -> PerRow:
        held = self.data.held
        weights = self.data.weights[block]
        if held.start < block.stop and block.start < held.stop:
            weights = weights.copy()
            weights[max(held.start - block.start, 0) : held.stop - block.start] = 0
        return weights

    def _some_trees(self, span: slice) -> GrownTrees:
        return GrownTrees(self.trees.splits[span], self.trees.factors[span])

    def _block_rows(self, index: int, n_trees: int) -> ScoredRows:
        """Return the rows of a block, with so many trees in their scores."""
        if index in self._followed:
            rows, n_added = self._followed[index]
        else:
            block = self.blocks[index]
            rows = self._first_rows(block, self._training_weights(block))
            n_added = 0
        if n_added < n_trees:
            _follow(rows, self._some_trees(slice(n_added, n_trees)), _NO_LOSSES)
        self._keep(index, rows, n_trees)
        return rows

    def _keep(self, index: int, rows: ScoredRows, n_trees: int) -> None:
        """Keep the first blocks. The scores of the others are worked out again at each turn."""
        room = max(self.data.codes.nbytes, _FEW_BYTES)
        if index * rows.odds.nbytes < room:
            self._followed[index] = rows, n_trees

    def _fit_trees(self, rows: ScoredRows, span: slice, *, keeps_splits: bool) -> None:
        grow_trees(
            rows=rows,
            features=self.data.features,
            steps=self.recipe.steps,
            splitter=self._splitter,
            scratch=self._scratch,
            trees=self._some_trees(slice(span.stop)),
            first_tree=span.start,
            keeps_splits=keeps_splits,
        )

    def first_loss(self) -> float:
        """Return the held-out loss before any tree."""
        idle = GrownTrees(np.zeros((1, 0), SPLIT_DTYPE), np.ones_like(self.trees.factors[:1]))
        return float(_follow(self._held_rows, idle, np.zeros(1))[0])

    def grow(self, n_trees: int) -> Array:
        """Add so many trees, and return the held-out loss after each."""
        span = slice(self.n_trees, self.n_trees + n_trees)
        self.trees.factors[span] = 0  # those of the padding stay so
        index = self._next_block
        rows = self._block_rows(index, span.start)
        self._fit_trees(rows, span, keeps_splits=False)
        self._keep(index, rows, span.stop)
        self._next_block = (index + 1) % len(self.blocks)
        self.n_trees = span.stop
        return _follow(self._held_rows, self._some_trees(span), np.zeros(n_trees))

    def derivatives(self) -> tuple[slice, Array, Array]:
        """Return the last block, and the gradients and hessians that the trees leave on it."""
        index = (self._next_block - 1) % len(self.blocks)
        rows = self._block_rows(index, self.n_trees)
        gradients, hessians = np.empty((2, *rows.odds.shape), np.float32)
        find_gradients(rows, gradients, hessians)
        return self.blocks[index], gradients, hessians

    def held_out_scores(self, n_trees: int) -> Scores:
        """Return them without the trees past so many."""
        rows = self._held_rows._replace(odds=self._held_rows.odds.copy())
        splits, factors = self._some_trees(slice(n_trees, self.n_trees))
        inverses = np.divide(1, factors, out=np.zeros_like(factors), where=factors > 0)
        _follow(rows, GrownTrees(splits, inverses), _NO_LOSSES)
        return as_scores(rows.odds, len(self.first_scores))

    def refit_leaves(self, n_trees: int) -> None:
        """Fit the leaves of so many trees again, in turn, on the held-out rows too."""
        (block,) = self.blocks
        rows = self._first_rows(block, self.data.weights)
        for span in row_chunks(n_trees, _SCORES_BETWEEN_INTERRUPTS // rows.odds.size):
            self._fit_trees(rows, span, keeps_splits=True)


def _follow(rows: ScoredRows, trees: GrownTrees, losses: Array) -> Array:
    """Add trees to the scores of the rows, and fill in `losses` after each, if it has room."""
    n_rows, width = rows.odds.shape
    for span in row_chunks(n_rows, max(_FOLLOWED_SCORES // width, 1024)):
        some = ScoredRows(
            codes=rows.codes,
            first=rows.first + span.start,
            labels=rows.labels[span],
            weights=rows.weights[span],
            odds=rows.odds[span],
        )
        follow_trees(some, trees, np.empty(len(some.labels), np.uint8), losses)
    return losses


class Growth:
    """Models that each get a tree in every round, and are judged together."""

    def __init__(self, boosters: list[Booster], n_jobs: int | None) -> None:
        self.boosters = boosters
        self.recipe = boosters[0].recipe
        n_scores = boosters[0].block_rows * padded(self.recipe.search.n_scores)
        self.n_jobs = n_jobs if n_scores >= _FEW_SCORES else 1
        self._rounds_at_once = min(max(_SCORES_BETWEEN_INTERRUPTS // n_scores, 1), _ROUNDS_AT_ONCE)
        # Summed over the held-out rows: before the first round, and after each.
        self.losses = [sum(each.first_loss() for each in boosters)]
        self._best_round = 1

    @property
    def n_grown(self) -> int:
        return len(self.losses) - 1

    @property
    def n_kept(self) -> int:
        return min(int(self._best_round * self.recipe.extra_rounds), self.n_grown)

    @property
    def least_loss(self) -> float:
        return min(self.losses)

    @property
    def recent_fall(self) -> float:
        """What the later half of the rounds took from the loss."""
        return min(self.losses[: self.n_grown // 2 + 1]) - self.least_loss

    @property
    def has_stopped(self) -> bool:
        last_kept = int(self._best_round * self.recipe.extra_rounds)
        last_round = max(self._best_round + self.recipe.patience, last_kept)
        return self.n_grown >= min(last_round, self.recipe.most_rounds)

    def grow(self, most_rounds: int, say: Callable[[str], None]) -> None:
        """Go on for as long as it pays, but to no more than so many rounds in all."""
        most_rounds = min(most_rounds, self.recipe.most_rounds)
        with threads(self.n_jobs) as run:
            while self.n_grown < most_rounds and not self.has_stopped:
                n_rounds = min(self._rounds_at_once, most_rounds - self.n_grown)
                losses = sum(run(partial(Booster.grow, n_trees=n_rounds), self.boosters))
                for loss in np.asarray(losses).tolist():
                    self._note(loss)
                say(
                    f"round {self.n_grown} of at most {self.recipe.most_rounds}; "
                    f"the best so far is {self._best_round}"
                )

    def _note(self, loss: float) -> None:
        self.losses.append(loss)
        price = self.recipe.price * np.sqrt(loss * self.losses[0])
        cost = price * (self.n_grown - self._best_round)
        if loss + cost < self.losses[self._best_round] - self.recipe.progress * self.losses[0]:
            self._best_round = self.n_grown
