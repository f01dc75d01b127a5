"""Sum a sample's gradients on each side of many splits, and find the split that gains most.

A *cell* is one score of one node. Its negative and positive gradients are summed apart. Their
difference is the gradient, and their sum stands in for the hessian, which on average is half of
it. That finds as good a split as the hessian does, with half the additions.
"""

from typing import Any, NamedTuple

import numpy as np

from .._utils._arrays import Array
from . import subroutine
from ._lanes import LANES, add, lane_of, load, store, total, zero_lanes
from ._sampling import SearchSample

# Seven splits make a byte of answers for each row. One vector operation then adds the row to the
# sums of all seven, and in the first lane to the total of its cell.
SPLITS_PER_BYTE = LANES - 1
_BYTES_OF_ANSWERS = np.arange(128, 256, dtype=np.uint8)
_LANES_OF_ANSWERS = np.unpackbits(_BYTES_OF_ANSWERS[:, None], axis=1).astype(np.float32)
# With few cells, entries take turns among copies of the sums, so that none waits for the last.
_FEW_CELLS = 4
_N_COPIES = 4


class Level(NamedTuple):
    """One level of a tree, on the rows of the search."""

    sample: SearchSample
    # The node of each row.
    nodes: Array
    n_nodes: int
    n_scores: int
    # It keeps a split from winning by a few rows that it sets apart.
    ridge: float


def room_for_sums(n_scores: int, depth: int, n_buckets: int) -> int:
    """Return the most floats that a function of this file needs."""
    most_nodes = 1 << (depth - 1)
    return 2 * n_scores * max(most_nodes, LANES) * max(n_buckets, LANES * _N_COPIES)


@subroutine
def _side_gain(negative: Any, positive: Any, ridge: float) -> Any:
    """Return what a Newton step would take from the loss, up to a factor."""
    gradient = positive - negative
    return gradient * gradient / (positive + negative + ridge)


@subroutine
def best_of_seven(level: Level, answers: Array, sums: Array) -> tuple[int, float]:
    """Return which of the splits behind the rows' `answers` gains most, and its gain."""
    rows, slots, sizes = level.sample
    n_cells = level.n_scores * level.n_nodes
    n_copies = _N_COPIES if n_cells <= _FEW_CELLS else 1
    for run in range(2 * n_cells * n_copies):
        store(sums, run, zero_lanes())
    for entry in range(len(rows)):
        row = rows[entry]
        copy = entry & (n_copies - 1)
        run = (slots[entry] * level.n_nodes + level.nodes[row]) * n_copies + copy
        add(sums, run, load(_LANES_OF_ANSWERS, answers[row]) * sizes[entry])

    gains = zero_lanes()
    for cell in range(n_cells):
        negative = positive = zero_lanes()
        for run in range(cell * n_copies, (cell + 1) * n_copies):
            negative = negative + load(sums, run)
            positive = positive + load(sums, run + n_cells * n_copies)
        other_negative = negative * -1 + lane_of(negative, 0)
        other_positive = positive * -1 + lane_of(positive, 0)
        gains = gains + _side_gain(negative, positive, level.ridge)
        gains = gains + _side_gain(other_negative, other_positive, level.ridge)

    best = 1
    for lane in range(2, LANES):
        if lane_of(gains, lane) > lane_of(gains, best):
            best = lane
    return best - 1, lane_of(gains, best)


@subroutine
def best_bucket(
    level: Level, bins: Array, buckets: Array, n_buckets: int, histogram: Array
) -> tuple[int, float]:
    """Return the bucket after which a cut gains most, and its gain. Each bin is in one bucket."""
    rows, slots, sizes = level.sample
    # A bucket has whole runs of nodes for each slot: first the negative slots, then the positive.
    slot_width = max(level.n_nodes, LANES)
    bucket_width = 2 * level.n_scores * slot_width
    n_runs = bucket_width // LANES
    for run in range(n_runs * n_buckets):
        store(histogram, run, zero_lanes())
    for entry in range(len(rows)):
        row = rows[entry]
        bucket_start = buckets[bins[row]] * bucket_width
        place = bucket_start + slots[entry] * slot_width + level.nodes[row]
        histogram[np.uintp(place)] += sizes[entry]
    for run in range(n_runs, n_runs * n_buckets):
        add(histogram, run, load(histogram, run - n_runs))

    best = 0
    best_gain = -1.0
    half = n_runs // 2
    totals = n_runs * (n_buckets - 1)
    for bucket in range(n_buckets - 1):
        gains = zero_lanes()
        for run in range(half):
            negative = load(histogram, n_runs * bucket + run)
            positive = load(histogram, n_runs * bucket + half + run)
            other_negative = load(histogram, totals + run) - negative
            other_positive = load(histogram, totals + half + run) - positive
            gains = gains + _side_gain(negative, positive, level.ridge)
            gains = gains + _side_gain(other_negative, other_positive, level.ridge)
        gain = total(gains)
        if gain > best_gain:
            best = bucket
            best_gain = gain
    return best, best_gain
