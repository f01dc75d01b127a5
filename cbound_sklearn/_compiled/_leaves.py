"""The steps of a tree's leaves: Newton's, shrunk toward their parents', and kept in order."""

from typing import NamedTuple, Self

import numpy as np

from .._utils._arrays import Array
from . import OutSingles2, inlined, subroutine
from ._lanes import LANES, add, aligned_zeros, load, store, total, zero_lanes
from ._splits import LAST_BIN, Splits

_POOLING_SWEEPS = 8


class Nodes(NamedTuple):
    """A line for each node of a tree. The root is node 1, and node i has children 2i and 2i + 1."""

    gradients: OutSingles2
    hessians: OutSingles2
    steps: OutSingles2

    @classmethod
    def empty(cls, depth: int, width: int) -> Self:
        shape = (2 << depth, max(width, LANES))
        return cls(*(aligned_zeros(shape, np.float32) for _ in cls._fields))


@subroutine
def _sum_by_node(leaves: Array, values: Array, sums: Array) -> None:
    """Sum `values` (n_rows, width) over the rows of each node."""
    n_leaves = len(sums) // 2
    n_runs = sums.shape[1] // LANES
    by_leaf = sums[n_leaves:]
    for run in range(n_leaves * n_runs):
        store(by_leaf, run, zero_lanes())
    if values.shape[1] == 1 and by_leaf.shape[1] == LANES:
        # Rows take turns among the lanes, so that one need not wait for the sum of the last.
        for row in range(len(values)):
            by_leaf[leaves[row], row % LANES] += values[row, 0]
        for leaf in range(n_leaves):
            store(by_leaf, leaf, zero_lanes() + total(load(by_leaf, leaf)))
    else:
        for run in range(n_runs):
            for row in range(len(values)):
                leaf = np.intp(leaves[row])
                add(by_leaf, leaf * n_runs + run, load(values, row * n_runs + run))
    for node in range(n_leaves - 1, 0, -1):
        for run in range(n_runs):
            left = load(sums, 2 * node * n_runs + run)
            right = load(sums, (2 * node + 1) * n_runs + run)
            store(sums, node * n_runs + run, left + right)


@inlined
def fit_steps(
    leaves: Array, gradients: Array, hessians: Array, parent_weight: float, nodes: Nodes
) -> None:
    """Give each node its Newton step, as if it had `parent_weight` more hessian at its parent's.

    The root's step stays 0.
    """
    _sum_by_node(leaves, gradients, nodes.gradients)
    _sum_by_node(leaves, hessians, nodes.hessians)
    n_runs = nodes.steps.shape[1] // LANES
    for node in range(2, len(nodes.steps)):
        for run in range(n_runs):
            own = node * n_runs + run
            parents_step = load(nodes.steps, node // 2 * n_runs + run)
            descent = parents_step * parent_weight - load(nodes.gradients, own)
            store(nodes.steps, own, descent / (load(nodes.hessians, own) + parent_weight))


@subroutine
def keep_order(splits: Splits, directions: Array, nodes: Nodes) -> None:
    """Move the steps of two classes as little as it takes to obey each constrained cut.

    Pooling the pairs of leaves that are out of order comes near. The least steps in order above
    those, and the greatest below, are then exact, and so is their mean.
    """
    n_leaves = len(nodes.steps) // 2
    hessians = nodes.hessians[n_leaves:, 0]
    steps = nodes.steps[n_leaves:, 0]
    # With one score, the other lanes are free.
    raised = nodes.steps[n_leaves:, 1]
    lowered = nodes.steps[n_leaves:, 2]
    for sweep in range(_POOLING_SWEEPS + 1):
        for leaf in range(n_leaves):
            raised[leaf] = lowered[leaf] = steps[leaf]
        for level in range(len(splits)):
            split = splits[level]
            direction = directions[split["feature"]]
            # Such a split is about missing values or a code, which are outside the order.
            is_about_one_bin = split["threshold"] == LAST_BIN and split["flipped"] != LAST_BIN
            if direction == 0 or is_about_one_bin:
                continue
            bit = n_leaves >> (level + 1)
            for low in range(n_leaves):
                says_no = low & bit == 0
                if says_no != (direction > 0):
                    continue
                high = low ^ bit
                if sweep == _POOLING_SWEEPS:
                    raised[high] = max(raised[high], raised[low])
                    lowered[low] = min(lowered[low], lowered[high])
                elif steps[low] > steps[high]:
                    share = (hessians[low] + 0.25) / (hessians[low] + hessians[high] + 0.5)
                    steps[high] += share * (steps[low] - steps[high])
                    steps[low] = steps[high]
    for leaf in range(n_leaves):
        steps[leaf] = (raised[leaf] + lowered[leaf]) / 2
