"""The one-sided loss of a vote of stumps or kernels: a score is charged short of its target."""

import numpy as np

from ._kernel import (
    Bytes2,
    Doubles,
    Doubles2,
    Indices,
    OutDoubles2,
    OutSingles2,
    StridedDoubles2,
    kernel,
)
from ._lanes import add, bits_above, is_positive, load


@kernel
def charge(
    scores: StridedDoubles2,
    labels: Indices,
    weights: Doubles,
    targets: Doubles2,
    pulls: OutDoubles2,
    sums: OutDoubles2,
) -> None:
    """Fill `pulls` with each score's weighted shortfall from the line of `targets` for its label.

    Add to `sums` (2, n_scores) each score's loss, and the weight of the rows that it charges.
    """
    for i in range(len(scores)):
        label, weight = labels[i], weights[i]
        for k in range(scores.shape[1]):
            error = targets[label, k] - scores[i, k]
            charged = weight * (error * targets[label, k] > 0)
            pulls[i, k] = charged * error
            sums[0, k] += charged * error * error
            sums[1, k] += charged


@kernel
def charge_bins(
    codes: Bytes2,
    first: int,
    starts: Indices,
    labels: Indices,
    weights: Doubles,
    table: OutSingles2,
    targets: OutSingles2,
    sums: OutSingles2,
) -> None:
    """Look up a run of scores for the rows from `first` on, charge them, and sum the pulls by bin.

    `sums` has a line for each bin, and then the two of `charge`.
    """
    for i in range(len(labels)):
        row, target = np.uintp(first + i), load(targets, labels[i])
        errors, other = target, target * 0  # in turns, so that no sum waits for the last
        for j in range(len(codes)):
            errors, other = other, errors - load(table, starts[j] + codes[j, row])
        errors = errors + other
        if bits_above(errors * target, 0.0):
            charged = is_positive(errors * target) * weights[i]
            for j in range(len(codes)):
                add(sums, starts[j] + codes[j, row], charged * errors)
            add(sums, len(table), charged * errors * errors)
            add(sums, len(table) + 1, charged)
