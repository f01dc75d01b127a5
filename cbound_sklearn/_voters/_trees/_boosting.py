"""Greedy descent: each tree steps toward what the vote still lacks, on the rows that lack it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._compiled._boosting import follow_trees, grow_trees, work_space
from ..._compiled._lanes import aligned_zeros, padded
from ..._compiled._trees import TEST_WORDS, find_leaves
from ..._utils import Array, row_chunks, threads
from ._features import Features
from ._recipe import Recipe

# Growth stops after so many rounds without progress, or the extra ones if those are more.
_PATIENCE = 20
# Rounds beyond the best are kept up to this factor: an average overfits later than each model.
_EXTRA_ROUNDS = 1.3
# A turn has so many rounds, unless they would update so many scores that Ctrl-C had to wait.
_ROUNDS_AT_ONCE, _SCORES_AT_ONCE = 10, 1 << 25
# With fewer scores than this, a turn is over before a thread has woken.
_FEW_SCORES = 1500
# The scores of a run of rows stay in the cache while many trees are added to them.
_FOLLOWED_SCORES = 1 << 13
_NO_RIVAL, _NO_LOSSES = -1e30, np.zeros(0)


@dataclass(frozen=True)
class Problem:
    """The rows in random order: their bins (n_features, n_rows), uint32 labels, float32 weights."""

    codes: Array
    features: Features
    labels: Array
    n_classes: int
    weights: Array
    # Those of the held-out loss.
    judging_weights: Array


class Booster:
    """One model. It never learns from the `held` rows, and each turn takes one of the `blocks`."""

    def __init__(
        self, problem: Problem, recipe: Recipe, held: slice, blocks: list[slice], seed: int
    ) -> None:
        self.problem, self.recipe, self.held, self.blocks = problem, recipe, held, blocks
        self.seed, self.n_grown = seed, 0
        totals = np.zeros(problem.n_classes)
        for block in blocks:
            totals += np.bincount(problem.labels[block], self._weights(block), len(totals))
        # The best constant for two classes, and near it for more.
        self.start = (2 * totals / (totals.sum() or 1.0) - 1)[int(problem.n_classes == 2) :]
        most, depth, width = recipe.most_rounds, recipe.depth, padded(len(self.start))
        self.tests = np.zeros((most, depth, TEST_WORDS), np.uint32)
        self.steps = aligned_zeros((most, 1 << depth, width), np.float32)
        self.held_scores = self._first_scores(held)
        # For each block between two turns: its scores, and the number of trees that are in them.
        self.scores: dict[int, tuple[Array, int]] = {}
        self.n_rows = max(block.stop - block.start for block in blocks)
        self.space = work_space(self.n_rows, len(self.start), depth, recipe.n_bytes)

    def _weights(self, block: slice) -> Array:
        weights = self.problem.weights[block].copy()
        weights[max(self.held.start - block.start, 0) : max(self.held.stop - block.start, 0)] = 0
        return weights

    def _first_scores(self, rows: slice) -> Array:
        scores = aligned_zeros((rows.stop - rows.start, self.steps.shape[2]), np.float32)
        scores[:, : len(self.start)], scores[:, len(self.start) :] = self.start, _NO_RIVAL
        return scores

    def _follow(self, rows: slice, trees: slice, scores: Array, losses: Array) -> Array:
        problem, tests, steps = self.problem, self.tests[trees], self.steps[trees]
        labels, weights = problem.labels[rows], problem.judging_weights[rows]
        for some in row_chunks(len(scores), max(_FOLLOWED_SCORES // scores.shape[1], 1024)):
            leaves = np.empty((len(tests), some.stop - some.start), np.uint8)
            find_leaves(problem.codes, rows.start + some.start, tests, leaves)
            follow_trees(leaves, steps, labels[some], weights[some], scores[some], losses)
        return losses

    def first_loss(self) -> float:
        """Return the held-out loss before any tree: their steps are still zero."""
        return float(self._follow(self.held, slice(1), self.held_scores, np.zeros(1))[0])

    def unseen_scores(self, n_rounds: int) -> Array:
        """Return the scores of the held-out rows, without the trees past so many."""
        scores, trees = self.held_scores.copy(), slice(n_rounds, self.n_grown)
        self.steps[trees] *= -1
        self._follow(self.held, trees, scores, _NO_LOSSES)
        self.steps[trees] *= -1
        return scores[:, : len(self.start)].astype(np.float64)

    def grow(self, turn: int, trees: slice) -> Array:
        """Add these trees, and return the held-out loss after each."""
        problem, recipe = self.problem, self.recipe
        block = self.blocks[index := turn % len(self.blocks)]
        earlier = self.scores.pop(index, None)
        scores, n_added = earlier or (self._first_scores(block), 0)
        if n_added < trees.start:
            self._follow(block, slice(n_added, trees.start), scores, _NO_LOSSES)
        rows = problem.codes, block.start, problem.labels[block], self._weights(block), scores
        about = problem.features.about, problem.features.deck, len(self.start)
        settings = recipe.rate, recipe.parent_rows, recipe.reuse, self.seed
        new = self.tests, self.steps, trees.start, trees.stop
        given: tuple[Any, ...] = *rows, *about, *settings, *new, *self.space
        grow_trees(*given)
        self.n_grown = trees.stop
        if trees.start + len(self.blocks) * (trees.stop - trees.start) < recipe.most_rounds:
            self.scores[index] = scores, trees.stop
        return self._follow(self.held, trees, self.held_scores, np.zeros(trees.stop - trees.start))


def boost(boosters: list[Booster], n_jobs: int | None, say: Callable[[str], None]) -> Array:
    """Grow the models in step. Return the held-out loss at first, and after each round to keep."""
    first, n_best, turn = boosters[0], 1, 0
    most_rounds, n_scores = first.recipe.most_rounds, first.n_rows * first.steps.shape[2]
    at_once = min(max(_SCORES_AT_ONCE // n_scores, 1), _ROUNDS_AT_ONCE)
    losses = [sum(each.first_loss() for each in boosters)]
    with threads(n_jobs if n_scores >= _FEW_SCORES else 1) as run:
        while len(losses) <= min(most_rounds, max(n_best + _PATIENCE, int(n_best * _EXTRA_ROUNDS))):
            trees = slice(len(losses) - 1, min(len(losses) - 1 + at_once, most_rounds))
            grow = partial(Booster.grow, turn=turn, trees=trees)
            for loss in np.sum(list(run(grow, boosters)), axis=0).tolist():
                losses.append(loss)
                if loss < losses[n_best] - first.recipe.progress * losses[1]:
                    n_best = len(losses) - 1
            turn += 1
            say(f"round {trees.stop} of at most {most_rounds}; the best so far is {n_best}")
    held_weight = sum(float(first.problem.judging_weights[each.held].sum()) for each in boosters)
    return np.array(losses[: 1 + int(n_best * _EXTRA_ROUNDS)]) / (held_weight or 1.0)
