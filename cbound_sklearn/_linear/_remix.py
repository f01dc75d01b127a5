"""Let each class's score borrow from the others', by a multinomial fit on left-out scores.

Least squares masks the middle ones of ordered classes: their scores are nearly flat, and never
lead. But all the scores together still say where a row lies. A linear map of them is a vote of
the same voters with other weights.
"""

import numpy as np
from scipy.special import log_softmax

from .._utils._arrays import Array, PerRow, Scores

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
