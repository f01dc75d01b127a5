"""A bound from committees of k voters, which stays useful when the disagreement nears ½."""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc

from ._checks import Floats, check_array, check_count, check_distribution
from ._kl import kl_radius, kl_upper, log_two_sqrt, safe_bound

# Each (k, j) asks whether j or more of k voters drawn from Q are wrong. A larger k separates W < ½
# from W ≥ ½ more sharply but pays k·KL, so k doubles over the useful range. Setting j below k/2,
# by a fraction or a multiple of the standard deviation √k/2, brings the divisor nearer to 1.
# (1, 1) and (2, 2) are the first-order and tandem losses.
# Fitted models store means in this order, so a change to the grid changes their saved format.
GRID: tuple[tuple[int, int], ...] = tuple(
    sorted(
        {(1, 1), (2, 2)}
        | {
            (k, max(1, math.ceil((k - deviations * math.sqrt(k)) / 2)))
            for k in (4, 8, 16, 32, 64, 128, 256, 512, 1024)
            for deviations in (0.25, 1.0, 2.0)
        }
    )
)

# A power of two, so that scaling W is exact and ½ is a step of its own.
_N_STEPS = 2048

# Covers the error of the incomplete beta function and of summing over the steps.
_TAIL_ERROR = 1e-12


def higher_order(wrong_weights: ArrayLike, *, kl: float = 0.0, delta: float = 0.05) -> float:
    """Bound the risk by how often j or more of k voters drawn from Q are wrong.

    The bound is the least, over a fixed grid of N pairs (k, j), of::

        kl_upper(mean_i P[Bin(k, W_i) ≥ j], [k·KL + ln(2√m·N/δ)]/m) / P[Bin(k, ½) ≥ j]

    It holds for any number of classes. Every voter must be measured on the same rows.

    Parameters
    ----------
    wrong_weights : array-like of shape (n_rows,)
        W in [0, 1], on rows that the voters and the prior do not depend on.
    kl : float, default=0.0
        KL(Q‖P).
    delta : float in (0, 1], default=0.05
        The probability, over the draw of the rows, that the result fails for some Q.

    Returns
    -------
    float
        An upper bound on the vote's risk.
    """
    wrong = np.asarray(wrong_weights, dtype=np.float64)
    return from_tail_means(tail_means(wrong), len(wrong), kl=kl, delta=delta)


def tail_means(wrong_weights: ArrayLike, row_weights: ArrayLike | None = None) -> Floats:
    """Return the weighted mean of P[Bin(k, W) ≥ j] for each pair of `GRID`, rounded up.

    With no rows, every mean is 1.
    """
    if np.shape(wrong_weights) == (0,):
        return np.ones(len(GRID))
    wrong = check_array("wrong_weights", wrong_weights)
    rows = check_distribution("row_weights", row_weights, len(wrong))
    # Every tail rises with W, so rounding W up to a step can only raise the means.
    steps = np.ceil(wrong * _N_STEPS).astype(np.intp)
    histogram = np.bincount(steps, rows, minlength=_N_STEPS + 1)
    # Dividing again cancels most of what a long running sum in `bincount` has lost.
    means = _tail_table() @ histogram / histogram.sum()
    return np.minimum(means * (1 + _TAIL_ERROR), 1.0)


def from_tail_means(
    means: ArrayLike, n_samples: int, *, kl: float = 0.0, delta: float = 0.05
) -> float:
    """Return `higher_order` from the `tail_means` of `n_samples` independent rows or groups."""
    tails = check_array("means", means)
    if len(tails) != len(GRID):
        raise ValueError(f"means must have one entry a grid pair, {len(GRID)}; got {len(tails)}.")
    m = check_count("n_samples", n_samples)
    log_moment = log_two_sqrt(m) + math.log(len(GRID))
    at_tie = _tail_table()[:, _N_STEPS // 2] * (1 - _TAIL_ERROR)
    candidates = []
    for (k, _), tail, divisor in zip(GRID, tails.tolist(), at_tie.tolist(), strict=True):
        radius = kl_radius(m, log_moment, order=k, kl=kl, delta=delta)
        candidates.append(kl_upper(tail, radius) / divisor)
    return safe_bound(min(candidates))


@cache
def _tail_table() -> Floats:
    """Return P[Bin(k, w) ≥ j], with a row for each pair of the grid and a column for each step."""
    k, j = np.array(GRID, dtype=np.float64).T[:, :, None]
    return np.asarray(betainc(j, k - j + 1, np.arange(_N_STEPS + 1) / _N_STEPS))
