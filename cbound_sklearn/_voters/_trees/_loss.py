"""The one-sided C-bound as a loss: the square of how far the label's lead falls short of 2.

It is summed over the other classes. Two classes need one score, and its lead is twice y·score.
"""

import numpy as np

from ..._utils import Array


def shortfalls(scores: Array, labels: Array) -> Array:
    """Return max(0, 1 - lead/2) for each score, and 0 for that of the label itself."""
    if scores.shape[1] == 1:
        return np.asarray(np.maximum(1 - scores * (2 * labels - 1)[:, None], 0))
    own = _own(labels, scores.shape[1])
    short = scores - (scores.take(own) - 2)[:, None]
    short.put(own, 0)
    np.maximum(short, 0, out=short)
    short *= 0.5
    return np.asarray(short)


def newton_sums(short: Array, labels: Array, weights: Array) -> tuple[Array, Array]:
    """Return each score's weighted residual and curvature. A step is the ratio of their sums."""
    if short.shape[1] == 1:
        return short * (weights * (2 * labels - 1))[:, None], weights[:, None]
    own = _own(labels, short.shape[1])
    residuals, curvatures = short * -weights[:, None], (short > 0) * weights[:, None]
    residuals.put(own, -np.einsum("ik->i", residuals))
    curvatures.put(own, np.einsum("ik->i", curvatures))
    return residuals, curvatures


def _own(labels: Array, n_classes: int) -> Array:
    return np.asarray(np.arange(0, len(labels) * n_classes, n_classes) + labels)
