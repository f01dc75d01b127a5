"""Greedy descent: each tree steps toward what the vote still lacks, on the rows that lack it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._utils import Array, row_chunks
from ._growing import choose_tests, find_leaves, leaf_steps
from ._loss import newton_sums, shortfalls
from ._proposals import Features, Proposer, Sample

# A tree's tests are chosen on this share of the charged rows, and on no more than so many.
_SEARCH_SHARE, _SEARCH_ROWS = 0.7, 12_000
# Growth stops when the held-out loss has not fallen by this share of its first value for so many
# rounds.
_PROGRESS, _PATIENCE = 2e-4, 20
# An average of several models overfits later than each of them does.
_EXTRA_ROUNDS = 1.3
_ROUNDS_AT_ONCE = 10
_SCORES_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class Recipe:
    depth: int
    rate: float
    most_rounds: int
    # Proposals for each level.
    n_tried: int
    # A node moves as its parent does, unless it has more rows than about this to say otherwise.
    parent_rows: float
    # The share of the proposals that are made from earlier winners.
    reuse: float


@dataclass(frozen=True)
class Problem:
    codes: Array
    about: Features
    labels: Array
    n_classes: int
    weights: Array


class Tree(NamedTuple):
    features: Array
    masks: Array
    steps: Array


class Booster:
    """One model. It never learns from the `held` rows, and each tree sees one of the `blocks`."""

    def __init__(
        self, problem: Problem, recipe: Recipe, held: slice, blocks: list[slice], seed: int
    ) -> None:
        self.problem, self.recipe, self.held, self.blocks = problem, recipe, held, blocks
        self.rng, self.weights = np.random.default_rng(seed), problem.weights.copy()
        self.weights[held] = 0
        self.proposer = Proposer(problem.codes, problem.about, recipe.reuse, self.rng)
        totals = np.bincount(problem.labels, self.weights, problem.n_classes)
        # The best constant for two classes, and near it for more.
        self.start = (2 * totals / (totals.sum() or 1.0) - 1)[int(problem.n_classes == 2) :]
        self.scores = np.tile(self.start.astype(np.float32), (len(self.weights), 1))
        self.trees: list[Tree] = []

    def grow(self, n_rounds: int) -> list[float]:
        """Add trees, and return the held-out loss after each."""
        problem, held, losses = self.problem, self.held, []
        for _ in range(n_rounds):
            block = self.blocks[len(self.trees) % len(self.blocks)]
            tree, leaves = self._next_tree(block)
            self.trees.append(tree)
            steps = tree.steps.astype(np.float32)
            self.scores[block] += steps.take(leaves, axis=0, mode="clip")
            for rows in self._outside(block):
                leaves = find_leaves(problem.codes[:, rows], tree.features, tree.masks)
                self.scores[rows] += steps.take(leaves, axis=0, mode="clip")
            short = shortfalls(self.scores[held], problem.labels[held])
            losses.append(float(np.einsum("i,ik,ik->", problem.weights[held], short, short)))
        return losses

    def _outside(self, block: slice) -> list[slice]:
        (n_rows, n_scores), spans = self.scores.shape, []
        for start, stop in ((0, block.start), (block.stop, n_rows)):
            chunks = row_chunks(stop - start, _SCORES_AT_ONCE // n_scores) if start < stop else []
            spans += [slice(start + chunk.start, start + chunk.stop) for chunk in chunks]
        return spans

    def _next_tree(self, block: slice) -> tuple[Tree, Array]:
        """Return a tree, and its leaves on the block."""
        recipe, labels, weights = self.recipe, self.problem.labels[block], self.weights[block]
        short = shortfalls(self.scores[block], labels)
        charged = np.flatnonzero(np.einsum("i,ik->i", weights, short) > 0)
        weights = weights.take(charged)
        residuals, curvatures = newton_sums(short.take(charged, 0), labels.take(charged), weights)

        features, masks = np.zeros(recipe.depth, np.intp), np.zeros((recipe.depth, 256), bool)
        if n_searched := min(int(np.ceil(_SEARCH_SHARE * len(charged))), _SEARCH_ROWS):
            drawn = self.rng.choice(len(charged), min(2 * n_searched, len(charged)), replace=False)
            rows, sums = charged.take(drawn) + block.start, residuals.take(drawn, axis=0)
            sums = np.concatenate([sums, weights.take(drawn)[:, None]], axis=1)
            sample = Sample(rows[:n_searched], sums[:n_searched])
            spare = Sample(rows[n_searched:], sums[n_searched:])
            proposals = self.proposer.propose(recipe.depth * recipe.n_tried, sample, spare)
            chosen = choose_tests(proposals.answers, sample.sums, recipe.depth)
            features, masks = self.proposer.accept(proposals, chosen)

        leaves = find_leaves(self.problem.codes[:, block], features, masks)
        steps = leaf_steps(
            leaves.take(charged), residuals, curvatures, recipe.depth, recipe.parent_rows
        )
        # Half precision is ample for a step, and halves the saved model.
        return Tree(features, masks, (recipe.rate * steps).astype(np.float16)), leaves


def boost(boosters: list[Booster], n_threads: int, say: Callable[[str], None]) -> int:
    """Grow the models in step, and return the number of rounds to keep."""
    most_rounds, n_best, n_kept = boosters[0].recipe.most_rounds, 1, 1
    losses: list[float] = []
    with ThreadPoolExecutor(n_threads) as pool:
        run = map if min(n_threads, len(boosters)) == 1 else pool.map
        while len(losses) < min(most_rounds, max(n_best + _PATIENCE, n_kept)):
            n_rounds = [min(_ROUNDS_AT_ONCE, most_rounds - len(losses))] * len(boosters)
            for loss in np.sum(list(run(Booster.grow, boosters, n_rounds)), axis=0):
                losses.append(loss)
                if loss < losses[n_best - 1] - _PROGRESS * losses[0]:
                    n_best = len(losses)
            n_kept = int(n_best * _EXTRA_ROUNDS) if len(boosters) > 1 else n_best
            say(f"round {len(losses)} of at most {most_rounds}; the best so far is {n_best}")
    return min(n_kept, most_rounds)
