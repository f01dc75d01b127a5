"""From scores to log-odds: the slope, the offsets, rare classes and masked ones."""

import numpy as np
from scipy.special import log_softmax

from .._utils._arrays import Array, PerClass, PerRow, Scores
from ._matrices import as_logits
from ._rows import Rows

# --- Fit the slope that turns scores into probabilities, and the offsets that least squares
# gets wrong when classes are unbalanced.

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


# --- Weigh a rare class up while the C-bound is minimised, and take that back in the offset.
#
# A squared loss estimates 2p - 1, which is far from proportional to the log-odds when p is small.
# With the classes made about equal it is nearly so, and the two differ by a known constant.

# Of more than two classes, only one with under this part of the commonest's weight is raised, and
# by no more than its rows over the second: a heavy, noisy class would blur the others' boundaries.
_RARE_PART = 1 / 12
_ROWS_FOR_A_FACTOR = 10


def balancing_factors(totals: PerClass, power: float = 1.0) -> PerClass:
    """Return a factor for each class, given their weights in rows.

    The rarer of two is raised by their ratio less one, so up to 2 to 1 nothing changes. The new
    weights add up to the effective number of rows, as `Weighting` makes them.
    """
    ratios = np.divide(totals.max(), totals, out=np.ones(len(totals)), where=totals > 0)
    if len(totals) == 2:
        factors = np.maximum(ratios - 1, 1) ** power
    else:
        wanted = 1 + (ratios - 1 / _RARE_PART) / 3  # it tends to a third of the commonest's weight
        factors = np.maximum(np.minimum(wanted, totals / _ROWS_FOR_A_FACTOR), 1)
    if (factors == 1).all():
        return np.ones(len(totals))
    return np.asarray(factors * (factors @ totals) / (factors**2 @ totals))


def restored_weights(labels: PerRow, weights: PerRow, factors: PerClass, totals: PerClass) -> Array:
    """Undo the factors in a sample's weights, and give its classes the shares of the `totals`.

    The class that was sampled most densely keeps its own weight.
    """
    found = np.bincount(labels, weights, len(totals)) / factors
    is_held = (found > 0) & (totals > 0)
    if not is_held.any():
        return weights
    growth = np.divide(totals, found, out=np.zeros(len(totals)), where=is_held)
    class_factors = growth / growth[is_held].min() / factors
    return np.asarray(weights * class_factors[labels])


# --- Let each class's score borrow from the others', by a multinomial fit on left-out scores.
#
# Least squares masks the middle ones of ordered classes: their scores are nearly flat, and never
# lead. But all the scores together still say where a row lies. A linear map of them is a vote of
# the same voters with other weights.

# Each Newton step solves for K² + K unknowns.
MOST_REMIXED_CLASSES = 30
# The prior that holds each entry of the map near the plain scores, in units of the log-odds.
_REMIX_PRECISION = 0.2
_MOST_NEWTON_STEPS = 12
# The curvature is measured on no more rows than cost so many operations.
_HESSIAN_COST = 1e9


def fit_remix(
    scores: Scores, labels: PerRow, weights: PerRow, slope: float, offsets: Array
) -> Array:
    """Return the (K + 1) × K map from a 1 and the scores to log-odds.

    It starts from softmax(slope·(scores + offsets)), and is shrunk toward that.
    """
    n_rows, n_classes = scores.shape
    inputs = np.column_stack([np.ones(n_rows), scores])
    remix = centre = slope * np.vstack([offsets, np.eye(n_classes)])
    wanted = np.eye(n_classes)[labels] * weights[:, None]
    stride = int(np.ceil(n_rows * centre.size**2 / _HESSIAN_COST))
    some = np.random.default_rng(0).permutation(n_rows)[::stride]

    def evaluate(remix: Array) -> tuple[float, Array]:
        logs = log_softmax(inputs @ remix, axis=1)
        penalty = _REMIX_PRECISION / 2 * np.square(remix - centre).sum()
        return float(penalty - np.vdot(wanted, logs)), np.exp(logs)

    value, chances = evaluate(remix)
    for _ in range(_MOST_NEWTON_STEPS):
        by_logit = chances * weights[:, None] - wanted
        gradient = inputs.T @ by_logit + _REMIX_PRECISION * (remix - centre)
        weighted_inputs = inputs[some] * np.sqrt(weights[some, None])
        hessian = stride * _curvature(weighted_inputs, chances[some])
        hessian[np.diag_indices_from(hessian)] += _REMIX_PRECISION
        step = np.linalg.solve(hessian, gradient.ravel()).reshape(remix.shape)
        if np.vdot(step, gradient) < 1e-4 * weights.sum():
            break
        trial = evaluate(remix - step)
        while trial[0] > value:
            step /= 2
            trial = evaluate(remix - step)
        remix = remix - step
        value, chances = trial
    return np.asarray(remix)


def _curvature(inputs: Array, chances: Array) -> Array:
    """Return Σ (x·xᵀ) ⊗ (diag p - p·pᵀ) over the rows."""
    both = (inputs[:, :, None] * chances[:, None]).reshape(len(inputs), -1)
    hessian = -(both.T @ both)
    n_classes = chances.shape[1]
    own = (inputs.T @ both).reshape(inputs.shape[1], inputs.shape[1], n_classes)
    for label in range(n_classes):
        hessian[label::n_classes, label::n_classes] += own[:, :, label]
    return np.asarray(hessian)
