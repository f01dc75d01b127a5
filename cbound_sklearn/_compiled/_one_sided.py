"""The one-sided loss of a vote of stumps or kernels, in one pass over its scores."""

from ._kernel import Doubles, Doubles2, Indices, OutDoubles2, StridedDoubles2, kernel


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
