"""Grow oblivious trees one after another, each on the gradients that the others leave."""

from typing import NamedTuple, Self

import numpy as np

from . import OutBytes, OutDoubles, OutSingles2, OutSingles3, kernel, large_kernel
from ._lanes import aligned_empty
from ._leaves import Nodes, fit_steps, keep_order
from ._log_loss import ScoredRows, fill_gradients, multiply_odds, total_loss
from ._proposals import Features
from ._sampling import mean_size
from ._splits import Splits2, fill_answers
from ._splitter import Splitter, choose_splits

# In log-odds. Newton's step is far too long for a leaf whose rows are all sure and some wrong.
_LARGEST_STEP = 3.0
# It keeps a division sound once nothing is left to learn.
_LEAST_SIZE = 1e-7


class GrownTrees(NamedTuple):
    # For each tree and level.
    splits: Splits2
    # For each tree, leaf and `padded` score: the exponential of its step.
    factors: OutSingles3


class LeafSteps(NamedTuple):
    """How far a tree's leaves move."""

    learning_rate: float
    # A node moves as its parent does, unless it has more than about so many rows to say otherwise.
    # Those rows have gradients of the mean size, so the shrinking eases as the loss falls.
    parent_rows: float
    is_monotone: bool


class BoostingScratch(NamedTuple):
    """Room for the work on one tree."""

    gradients: OutSingles2
    hessians: OutSingles2
    leaves: OutBytes
    nodes: Nodes

    @classmethod
    def empty(cls, n_rows: int, width: int, depth: int) -> Self:
        return cls(
            gradients=aligned_empty((n_rows, width), np.float32),
            hessians=aligned_empty((n_rows, width), np.float32),
            leaves=np.zeros(n_rows, np.uint8),
            nodes=Nodes.empty(depth, width),
        )


@large_kernel
def grow_trees(
    rows: ScoredRows,
    features: Features,
    steps: LeafSteps,
    splitter: Splitter,
    scratch: BoostingScratch,
    trees: GrownTrees,
    first_tree: int,
    keeps_splits: bool,
) -> None:
    """Fill in the trees from `first_tree` on, or only their leaves, and add them to the rows."""
    n_rows = len(rows.labels)
    gradients = scratch.gradients[:n_rows]
    hessians = scratch.hessians[:n_rows]
    leaves = scratch.leaves[:n_rows]
    n_leaves = trees.factors.shape[1]
    for tree in range(first_tree, len(trees.splits)):
        fill_gradients(rows, gradients, hessians)
        size = mean_size(gradients) + _LEAST_SIZE
        if keeps_splits:
            fill_answers(rows.codes, rows.first, trees.splits[tree], leaves)
        else:
            splits = trees.splits[: tree + 1]
            choose_splits(
                splitter,
                features,
                rows.codes,
                rows.first,
                gradients,
                hessians,
                size,
                splits,
                leaves,
            )

        fit_steps(leaves, gradients, hessians, steps.parent_rows * size, scratch.nodes)
        if steps.is_monotone:
            keep_order(trees.splits[tree], features.directions, scratch.nodes)
        for leaf in range(n_leaves):
            for score in range(splitter.search.n_scores):
                step = scratch.nodes.steps[n_leaves + leaf, score]
                step = steps.learning_rate * min(max(step, -_LARGEST_STEP), _LARGEST_STEP)
                trees.factors[tree, leaf, score] = np.exp(np.float32(step))
        multiply_odds(rows.odds, leaves, trees.factors[tree])


@kernel
def follow_trees(rows: ScoredRows, trees: GrownTrees, leaves: OutBytes, losses: OutDoubles) -> None:
    """Add trees to the scores of other rows and, as far as `losses` has room, add up the loss."""
    for tree in range(len(trees.splits)):
        fill_answers(rows.codes, rows.first, trees.splits[tree], leaves)
        multiply_odds(rows.odds, leaves, trees.factors[tree])
        if tree < len(losses):
            losses[tree] += total_loss(rows)
