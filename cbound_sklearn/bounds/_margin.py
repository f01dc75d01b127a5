"""The margin bound: PAC-Bayes on Gaussian noise around the weights, for the noiseless vote."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from ._checks import Floats
from ._kl import kl_radius, kl_upper, log_xi, safe_bound

# Φ is below _TAIL from here down, and not worth evaluating.
_FAR = -7.0

_TAIL = 1.3e-12


def margin_losses(ratios: Floats, threshold: float) -> Floats:
    """Return min(1, Σ_j Φ(threshold - ratio_ij)) for each row i, rounded up.

    `ratios` holds each lead over a rival class, divided by its standard deviation.
    """
    arguments = threshold - ratios
    terms = np.full(arguments.shape, _TAIL)
    near = arguments > _FAR
    terms[near] += ndtr(arguments[near])
    return np.asarray(np.minimum(terms.sum(axis=1), 1.0))


def margin_bound(
    losses: Sequence[Sequence[float]],
    kls: Sequence[float],
    thresholds: Sequence[float],
    n_samples: int,
    delta: float,
) -> float:
    """Return the least kl_upper(loss, [KL + ln(ξ·N/δ)]/m)/Φ(threshold) over a grid of N cells.

    `losses` has a row for each noise level, whose KL is in `kls`, and a column for each threshold.
    """
    log_moment = log_xi(n_samples) + math.log(len(kls) * len(thresholds))
    candidates = []
    for row, kl in zip(losses, kls, strict=True):
        radius = kl_radius(n_samples, log_moment, order=1, kl=kl, delta=delta)
        for loss, threshold in zip(row, thresholds, strict=True):
            candidates.append(kl_upper(loss, radius) / float(ndtr(threshold)))
    return safe_bound(min(candidates))
