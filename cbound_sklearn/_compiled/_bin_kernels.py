"""Put numbers into bins, and count and look up by bin.

`codes` has a byte for each feature and row, a feature's rows together. The bins of all features
are numbered in one sequence, in which those of feature j begin at `starts[j]`.

An index is cast to `np.uintp` in the inner loops, since Numba tests each signed one for being
negative.
"""

import numpy as np

from .._utils._arrays import Array
from . import (
    Bytes2,
    Doubles,
    Doubles2,
    Indices,
    Indices2,
    OutBytes2,
    OutDoubles2,
    OutSingles2,
    StridedDoubles2,
    kernel,
)
from ._lanes import LANES, add, aligned_zeros, bits_above, is_positive, load

# So many rows of a table stay in the first-level cache while its columns go by.
_TILE = 256
_ONES = np.bitwise_count(np.arange(256, dtype=np.uint8))
# A line of `search_table` starts with every eighth threshold, and then has them all.
_COARSE_RUNS = 4


def search_table(thresholds: Array, counts: Array) -> Array:
    """Lay out each feature's thresholds for `bin_values`, negated to suit `bits_above`."""
    width = (counts.max() // LANES + 1) * LANES
    table = aligned_zeros((len(counts), _COARSE_RUNS * LANES + width))
    table[:] = -np.inf
    fine = table[:, _COARSE_RUNS * LANES :]
    fine[np.arange(width) < counts[:, None]] = -thresholds
    table[:, : width // LANES] = fine[:, LANES - 1 :: LANES]
    return table


@kernel
def bin_values(
    values: StridedDoubles2,
    features: Indices,
    table: Doubles2,
    about: Indices2,
    start: int,
    codes: OutBytes2,
) -> None:
    """Bin `values` (n_rows, len(features)) into `codes`, from the row `start` on.

    `about` has each feature's number of thresholds, its middle bin, and 1 if it has a missing bin.
    """
    for first in range(0, len(values), _TILE):
        for j in range(len(features)):
            feature = np.uintp(features[j])
            n_thresholds = about[feature, 0]
            middle = about[feature, 1]
            has_missing = about[feature, 2]
            line = features[j] * (table.shape[1] // LANES)
            for i in range(np.uintp(first), np.uintp(min(first + _TILE, len(values)))):
                value = -values[i, j]
                run = np.intp(_ONES[np.uintp(bits_above(load(table, line), value))])
                if n_thresholds >= LANES * (LANES + 1):
                    for more in range(1, _COARSE_RUNS):
                        run += _ONES[np.uintp(bits_above(load(table, line + more), value))]
                bits = bits_above(load(table, line + _COARSE_RUNS + run), value)
                below = run * LANES + _ONES[np.uintp(bits)]
                # No branches: the processor could not predict them. NaN is above no threshold.
                skips_missing_bin = has_missing & (below > middle)
                code = below + skips_missing_bin + (middle + has_missing) * np.isnan(value)
                codes[feature, np.uintp(start) + i] = code


@kernel
def look_up(
    codes: Bytes2, first: int, starts: Indices, table: Doubles2, totals: OutDoubles2
) -> None:
    """Add to `totals` (n_rows, width) the lines of `table` for the rows from `first` on."""
    n_runs = table.shape[1] // LANES
    at = np.uintp(first)
    n_fours = len(codes) // 4 * 4
    is_single = table.shape[1] == 1 == totals.shape[1]
    # Four features at a time, for a quarter as many stores.
    for j in range(0, n_fours, 4):
        start_0 = starts[j]
        start_1 = starts[j + 1]
        start_2 = starts[j + 2]
        start_3 = starts[j + 3]
        for i in range(np.uintp(len(totals))):
            bin_0 = start_0 + codes[j, at + i]
            bin_1 = start_1 + codes[j + 1, at + i]
            bin_2 = start_2 + codes[j + 2, at + i]
            bin_3 = start_3 + codes[j + 3, at + i]
            if is_single:
                first_two = table[np.uintp(bin_0), 0] + table[np.uintp(bin_1), 0]
                last_two = table[np.uintp(bin_2), 0] + table[np.uintp(bin_3), 0]
                totals[i, 0] += first_two + last_two
                continue
            for run in range(n_runs):
                lanes = load(table, bin_0 * n_runs + run)
                lanes = lanes + load(table, bin_1 * n_runs + run)
                lanes = lanes + load(table, bin_2 * n_runs + run)
                lanes = lanes + load(table, bin_3 * n_runs + run)
                add(totals, np.intp(i) * n_runs + run, lanes)
    for j in range(n_fours, len(codes)):
        for i in range(np.uintp(len(totals))):
            line = starts[j] + codes[j, at + i]
            if is_single:
                totals[i, 0] += table[np.uintp(line), 0]
            for run in range(n_runs):
                add(totals, np.intp(i) * n_runs + run, load(table, line * n_runs + run))


@kernel
def sum_by_bin(
    codes: Bytes2, first: int, starts: Indices, values: Doubles2, sums: OutDoubles2
) -> None:
    """Add `values` (n_rows, width) to the lines of `sums` for the bins of the rows from `first`."""
    n_runs = values.shape[1] // LANES
    for j in range(len(codes)):
        start = starts[j]
        if values.shape[1] == 1 == sums.shape[1]:
            for i in range(len(values)):
                line = start + codes[j, np.uintp(first + i)]
                sums[np.uintp(line), 0] += values[i, 0]
        for run in range(n_runs):
            for i in range(len(values)):
                line = start + codes[j, np.uintp(first + i)]
                add(sums, line * n_runs + run, load(values, i * n_runs + run))


@kernel
def count_classes(
    codes: Bytes2,
    first: int,
    starts: Indices,
    labels: Indices,
    weights: Doubles,
    counts: OutDoubles2,
) -> None:
    """Add the weights of the rows from `first` to `counts` (n_bins, n_classes)."""
    for j in range(len(codes)):
        start = starts[j]
        for i in range(len(labels)):
            line = np.uintp(start + codes[j, np.uintp(first + i)])
            counts[line, np.uintp(labels[i])] += weights[i]


@kernel
def count_pairs(
    codes: Bytes2, feature: int, starts: Indices, weights: Doubles, joint: OutDoubles2
) -> None:
    """Add the weights to `joint` (n_bins, n_bins), for this feature's bins and all later ones."""
    top = starts[feature]
    n_features = len(codes)
    for first in range(0, len(weights), _TILE * 8):
        rows = range(np.uintp(first), np.uintp(min(first + _TILE * 8, len(weights))))
        for j in range(feature + 1, n_features - 3, 4):
            start_0 = starts[j]
            start_1 = starts[j + 1]
            start_2 = starts[j + 2]
            start_3 = starts[j + 3]
            for i in rows:
                line = np.uintp(top + codes[feature, i])
                weight = weights[i]
                joint[line, np.uintp(start_0 + codes[j, i])] += weight
                joint[line, np.uintp(start_1 + codes[j + 1, i])] += weight
                joint[line, np.uintp(start_2 + codes[j + 2, i])] += weight
                joint[line, np.uintp(start_3 + codes[j + 3, i])] += weight
        for j in range(n_features - (n_features - feature - 1) % 4, n_features):
            start_0 = starts[j]
            for i in rows:
                joint[np.uintp(top + codes[feature, i]), np.uintp(start_0 + codes[j, i])] += (
                    weights[i]
                )


@kernel
def one_sided_loss(
    scores: StridedDoubles2,
    labels: Indices,
    weights: Doubles,
    targets: Doubles2,
    descent: OutDoubles2,
    sums: OutDoubles2,
) -> None:
    """Fill `descent` with minus half the gradient: each score's weighted shortfall from its target.

    Add to `sums` (2, n_scores) each score's loss, and the weight of its active rows, which fall
    short.
    """
    for i in range(len(scores)):
        label = labels[i]
        weight = weights[i]
        for k in range(scores.shape[1]):
            error = targets[label, k] - scores[i, k]
            active = weight * (error * targets[label, k] > 0)
            descent[i, k] = active * error
            sums[0, k] += active * error * error
            sums[1, k] += active


@kernel
def one_sided_loss_by_bin(
    codes: Bytes2,
    first: int,
    starts: Indices,
    labels: Indices,
    weights: Doubles,
    table: OutSingles2,
    targets: OutSingles2,
    sums: OutSingles2,
) -> None:
    """Look up a run of scores for the rows from `first` on, and sum their descent by bin.

    `sums` has a line for each bin, and then the two of `one_sided_loss`.
    """
    for i in range(len(labels)):
        row = np.uintp(first + i)
        target = load(targets, labels[i])
        # In turns, so that no sum waits for the last.
        errors = target
        other = target * 0
        for j in range(len(codes)):
            errors, other = other, errors - load(table, starts[j] + codes[j, row])
        errors = errors + other
        if bits_above(errors * target, 0.0):
            active = is_positive(errors * target) * weights[i]
            for j in range(len(codes)):
                add(sums, starts[j] + codes[j, row], active * errors)
            add(sums, len(table), active * errors * errors)
            add(sums, len(table) + 1, active)
