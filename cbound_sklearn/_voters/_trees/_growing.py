"""One tree: the test of each level, and then the step that each leaf takes."""

import numpy as np
from scipy import sparse

from ..._utils import Array

# In rows. It keeps a test from winning by a few rows that it sets apart.
_SEARCH_RIDGE = 5.0


def choose_tests(answers: Array, sums: Array, depth: int) -> Array:
    """Give each level an equal share of the proposals, and take the one that lowers the loss most.

    `sums` has each row's weighted residuals and last its weight. One sparse product adds those up
    for every node and proposal at once, in an order that no number of threads can change.
    """
    (n_rows, width), answers = sums.shape, answers.reshape(depth, -1, len(sums))
    n_tried = answers.shape[1]
    entries = np.flatnonzero(sums != 0)
    rows = entries // width
    columns = (entries - rows * width).astype(np.int32)
    starts = np.zeros(n_rows + 1, dtype=np.int32)
    np.cumsum(np.bincount(rows, minlength=n_rows), out=starts[1:])
    # A line for each node and column of `sums`. Splitting a node only renumbers some entries.
    by_node = sparse.csc_array((sums.take(entries), columns, starts), (width << depth - 1, n_rows))
    # A last test that every row passes gives each node's totals.
    tests, chosen = np.ones((n_rows, n_tried + 1), dtype=np.uint8), np.zeros(depth, np.intp)
    for level in range(depth):
        # To transpose bytes and then convert them is five times as fast as to do both at once.
        tests[:, :-1], size = answers[level].view(np.uint8).T, width << level
        yes = (by_node @ tests.astype(np.float32))[:size]
        sides = np.concatenate([yes, yes[:, -1:] - yes]).reshape(-1, width, n_tried + 1)
        squares = np.einsum("nkt,nkt->nt", sides[:, :-1], sides[:, :-1])
        gains = np.add.reduce(squares / (sides[:, -1] + _SEARCH_RIDGE))
        chosen[level] = best = gains[:-1].argmax()
        if level < depth - 1:
            by_node.indices += (answers[level, best] * np.int32(size)).take(rows)
    return chosen + n_tried * np.arange(depth)


def find_leaves(codes: Array, features: Array, masks: Array) -> Array:
    leaves = np.zeros(codes.shape[1], dtype=np.uint8)
    for feature, mask in zip(features.tolist(), masks, strict=True):
        first = int(mask.argmax())
        answers = codes[feature] >= first if mask[first:].all() else mask.take(codes[feature])
        leaves += leaves
        leaves += answers.view(np.uint8)
    return leaves


def leaf_steps(
    leaves: Array, residuals: Array, curvatures: Array, depth: int, parent_rows: float
) -> Array:
    """Return each leaf's Newton step, shrunk toward its parent's, and so on up to 0."""
    sums: list[Array]
    if residuals.shape[1] == 1:  # quicker than making a sparse matrix
        sums = [np.bincount(leaves, v[:, 0], 1 << depth)[:, None] for v in (residuals, curvatures)]
    else:
        entries = np.ones(len(leaves), dtype=np.float32), leaves, np.arange(len(leaves) + 1)
        members = sparse.csc_array(entries, (1 << depth, len(leaves)))
        sums = [members @ residuals, members @ curvatures]
    levels = [np.array(sums)]
    for _ in range(depth - 1):
        levels.append(levels[-1][:, ::2] + levels[-1][:, 1::2])
    steps = np.zeros((1, residuals.shape[1]))
    for pull, stiffness in reversed(levels):
        steps = (pull + parent_rows * steps.repeat(2, axis=0)) / (stiffness + parent_rows)
    return steps
