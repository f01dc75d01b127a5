"""Fit the slope that turns scores into probabilities, and the offsets that least squares
gets wrong when classes are unbalanced.
"""

import numpy as np

from .._utils._arrays import Array, PerClass, PerRow, Scores
from ._matrices import as_logits
from ._rows import Rows

# Weak priors, worth a few rows. They keep separable data and absent classes from running away.
_SLOPE_PRECISION = 0.05
_OFFSET_PRECISION = 4.0
_LEAST_SLOPE = 0.05


def left_out_scores(
    rows: Rows, scores: Scores, leverage: float | Array, *, by_weight: bool = False
) -> Scores:
    """Return the scores that least squares would give each row had it been left out.

    `leverage` is that of a unit of weight. `by_weight` leaves out a row's whole weight.
    """
    leverage = np.minimum(leverage, 0.9)
    odds = leverage / (1 - leverage)
    if by_weight and rows.weights is not None:
        odds = np.minimum(odds * rows.weights[:, None], 9)
    return np.asarray(scores - (rows.targets - scores) * odds)


def fit_softmax(
    scores: Scores,
    labels: PerRow,
    weights: PerRow,
    *,
    with_offsets: bool,
    factors: PerClass | None = None,
) -> tuple[float, Array]:
    """Return the slope and offsets for which softmax(slope·(scores + offsets)) fits best.

    The scores may have been learnt with each class weighed by its `factors`.
    Newton's method solves it to rounding, so that repeating a row and weighting it agree.
    """
    inputs = np.ascontiguousarray(as_logits(scores).T)  # sums over a short last axis are slow
    n_classes, n_rows = inputs.shape
    usual_slope = 2.0 if n_classes == 2 else 4.0
    theta = np.append(usual_slope, np.zeros(n_classes))
    if with_offsets and factors is not None:
        theta[1:] = np.log(factors).mean() - np.log(factors)
    centre = theta.copy()
    offset_precision = _OFFSET_PRECISION * (2 if n_classes == 2 else 1)
    precision = np.append(_SLOPE_PRECISION, np.full(n_classes, offset_precision))
    free = slice(None) if with_offsets else slice(1)
    # The flat position of each row's own class, which is faster to take than a pair of indices.
    own = labels.astype(np.intp) * n_rows + np.arange(n_rows)
    own_inputs = inputs.take(own)

    def evaluate(theta: Array) -> tuple[float, Array]:
        logits = theta[0] * inputs + theta[1:, None]
        logits -= logits.max(axis=0)
        mass = np.exp(logits)
        totals = mass.sum(axis=0)
        loss = (weights * (np.log(totals) - logits.take(own))).sum()
        penalty = precision @ (theta - centre) ** 2 / 2
        return float(penalty + loss), mass / totals

    value, mass = evaluate(theta)
    for _ in range(50):
        expected = np.einsum("ij,ij->j", mass, inputs)
        deviations = inputs - expected
        weighted = mass * weights
        excess = weighted.sum(axis=1) - np.bincount(labels, weights, n_classes)
        gradient = np.append((weights * (expected - own_inputs)).sum(), excess)
        gradient += precision * (theta - centre)
        hessian = np.diag(precision)
        hessian[0, 0] += np.einsum("ij,ij,ij->", weighted, deviations, deviations)
        hessian[0, 1:] = hessian[1:, 0] = np.einsum("ij,ij->i", weighted, deviations)
        hessian[1:, 1:] += np.diag(weighted.sum(axis=1)) - weighted @ mass.T
        step = np.zeros_like(theta)
        step[free] = np.linalg.solve(hessian[free, free], gradient[free])
        if np.abs(step).max() < 1e-5:
            theta = theta - step
            if theta[0] >= _LEAST_SLOPE or not with_offsets:
                break
            # The scores say nothing, and the offsets must not make up for a slope that we refuse.
            theta[0] = _LEAST_SLOPE
            free = slice(1, None)
            value, mass = evaluate(theta)
            continue
        trial = evaluate(theta - step)
        while trial[0] > value + 1e-12 * abs(value):
            step /= 2
            trial = evaluate(theta - step)
        theta = theta - step
        value, mass = trial

    slope = max(float(theta[0]), _LEAST_SLOPE)
    offsets = theta[1:] / slope
    if scores.shape[1] == 1:
        return slope, offsets[1:] - offsets[:1]
    return slope, offsets
