"""PAC-Bayes bounds on the risk of a vote from later work, and what any of them says of Gibbs."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, ndtr

from .._utils._checks import check_delta
from ._c_bound import c_bound_from_gaps, cantelli
from ._checks import Floats, check_array, check_count, check_distribution
from ._kl import kl_lower, kl_radius, kl_upper, log_two_sqrt, log_xi, safe_bound
from ._lacasse import lacasse1, lacasse2, lacasse3, mean_interval
from ._region import JointRegion, largest_c_bound
from ._statistics import (
    VoteStatistics,
    disagreement_sample,
    pair_rows,
    require_two_classes,
    voter_rows,
)

# --- The three bounds of Germain et al. (2015), which use the exact constant ξ(m).


def first_order(stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05) -> float:
    """Bound the risk by twice the Gibbs risk: 2·kl_upper(r̂, [KL + ln(ξ(m)/δ)]/m).

    Here ξ(m) = Σ_k Binom(k; m, k/m). It holds for any number of classes, and out of bag.

    Parameters
    ----------
    stats : VoteStatistics
        The vote's statistics on rows that the voters and the prior do not depend on.
    kl : float, default=0.0
        KL(Q‖P).
    delta : float in (0, 1], default=0.05
        The probability, over the draw of the rows, that the result fails for some Q.

    Returns
    -------
    float
        An upper bound on the vote's risk.
    """
    m = voter_rows(stats)
    radius = kl_radius(m, log_xi(m), order=1, kl=kl, delta=delta)
    return safe_bound(2 * kl_upper(stats.gibbs_risk, radius))


def germain1(
    stats: VoteStatistics,
    *,
    kl: float = 0.0,
    delta: float = 0.05,
    unlabeled_disagreement: float | None = None,
    n_unlabeled: int | None = None,
) -> float:
    """Bound the risk by the C-bound at the largest Gibbs risk and the least disagreement.

    Those are kl_upper(r̂, [KL + ln(2ξ(m)/δ)]/m) and kl_lower(d̂, [2KL + ln(2ξ(m)/δ)]/m), each with
    its own m. It holds for any number of classes, and out of bag.

    Parameters
    ----------
    stats : VoteStatistics
        The vote's statistics on rows that the voters and the prior do not depend on.
    kl : float, default=0.0
        KL(Q‖P).
    delta : float in (0, 1], default=0.05
        The probability, over the draw of the rows, that the result fails for some Q.
    unlabeled_disagreement : float, default=None
        The disagreement on unlabelled rows, used in place of that of `stats`.
    n_unlabeled : int, default=None
        The number of those rows.

    Returns
    -------
    float
        An upper bound on the vote's risk.
    """
    m = voter_rows(stats)
    disagreement, n = disagreement_sample(stats, unlabeled_disagreement, n_unlabeled)
    r_radius = kl_radius(m, math.log(2) + log_xi(m), order=1, kl=kl, delta=delta)
    d_radius = kl_radius(n, math.log(2) + log_xi(n), order=2, kl=kl, delta=delta)
    kappa = 1 - 1 / stats.n_classes
    risk_gap = kappa - kl_upper(stats.gibbs_risk, r_radius)
    disagreement_gap = kappa - kl_lower(disagreement, d_radius)
    return safe_bound(c_bound_from_gaps(risk_gap, disagreement_gap, stats.n_classes))


def germain2(stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05) -> float:
    """Bound the risk by the supremum of Var W/(Var W + (½ - r)²) over one joint region.

    The region holds the (e, s) with kl(ê, ŝ‖e, s) ≤ [2KL + ln((ξ(m) + m)/δ)]/m, and
    r = (1 + e - s)/2. The bound is 1 if the region reaches r ≥ ½. It holds for any number of
    classes, and out of bag.

    Parameters
    ----------
    stats : VoteStatistics
        The vote's statistics on rows that the voters and the prior do not depend on.
    kl : float, default=0.0
        KL(Q‖P).
    delta : float in (0, 1], default=0.05
        The probability, over the draw of the rows, that the result fails for some Q.

    Returns
    -------
    float
        An upper bound on the vote's risk.
    """
    m = pair_rows(stats)
    radius = kl_radius(m, math.log(math.exp(log_xi(m)) + m), order=2, kl=kl, delta=delta)
    return largest_c_bound(JointRegion(stats.joint_error, stats.joint_success, radius))


# --- Markov's inequality on a squared loss: the tandem bound and its two refinements.


def tandem(stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05) -> float:
    """Bound the risk by four times the joint error: 4·kl_upper(ê, [2KL + ln(2√m/δ)]/m).

    Due to Masegosa et al. (2020). It holds for any number of classes, and out of bag.

    Parameters
    ----------
    stats : VoteStatistics
        The vote's statistics on rows that the voters and the prior do not depend on.
    kl : float, default=0.0
        KL(Q‖P).
    delta : float in (0, 1], default=0.05
        The probability, over the draw of the rows, that the result fails for some Q.

    Returns
    -------
    float
        An upper bound on the vote's risk.
    """
    return _four_times(stats.joint_error, pair_rows(stats), kl, delta)


def brier(stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05) -> float:
    """Bound the risk by twice the vote's Brier score: 4·kl_upper(b̂, [2KL + ln(2√m/δ)]/m).

    The pair loss b = r - d/2 is 1 where two voters are wrong alike and ½ where they are wrong
    differently. The bound equals `tandem` for two classes and is never above it for more. It
    holds out of bag.

    Parameters
    ----------
    stats : VoteStatistics
        The vote's statistics on rows that the voters and the prior do not depend on.
    kl : float, default=0.0
        KL(Q‖P).
    delta : float in (0, 1], default=0.05
        The probability, over the draw of the rows, that the result fails for some Q.

    Returns
    -------
    float
        An upper bound on the vote's risk.
    """
    return _four_times(stats.brier_loss, pair_rows(stats), kl, delta)


def cctnd(stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05) -> float:
    """Bound the risk by the least (ē - 2μg + μ²)/(½ - μ)² over μ < ½.

    Here ē = kl_upper(ê, [2KL + ln(4√m/δ)]/m), and g is kl_lower for μ ≥ 0, else kl_upper, of
    (r̂, [KL + ln(4√m/δ)]/m). Due to Wu et al. (2021). It holds for any number of classes, and out
    of bag.

    Parameters
    ----------
    stats : VoteStatistics
        The vote's statistics on rows that the voters and the prior do not depend on.
    kl : float, default=0.0
        KL(Q‖P).
    delta : float in (0, 1], default=0.05
        The probability, over the draw of the rows, that the result fails for some Q.

    Returns
    -------
    float
        An upper bound on the vote's risk.
    """
    m = voter_rows(stats)
    n = pair_rows(stats)
    r_radius = kl_radius(m, math.log(2) + log_two_sqrt(m), order=1, kl=kl, delta=delta)
    e_radius = kl_radius(n, math.log(2) + log_two_sqrt(n), order=2, kl=kl, delta=delta)
    e_high = kl_upper(stats.joint_error, e_radius)
    # For one g the best μ is (g/2 - ē)/(½ - g), which gives Cantelli's bound. Its sign agrees with
    # the end of the interval that it calls for exactly when g is the point nearest to 2ē. If 2ē
    # is inside the interval, then μ = 0 and Cantelli's bound is 4ē.
    r_low = kl_lower(stats.gibbs_risk, r_radius)
    r_high = kl_upper(stats.gibbs_risk, r_radius)
    g = min(max(2 * e_high, r_low), r_high)
    return safe_bound(cantelli(g, e_high - g**2))


def _four_times(pair_loss: float, m: int, kl: float, delta: float) -> float:
    radius = kl_radius(m, log_two_sqrt(m), order=2, kl=kl, delta=delta)
    return safe_bound(4 * kl_upper(pair_loss, radius))


# --- A bound from committees of k voters, which stays useful when the disagreement nears ½.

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


# --- The margin bound: PAC-Bayes on Gaussian noise around the weights, for the noiseless vote.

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


# --- Proposition 7 of Lacasse et al. (2006): a bound on C is also a bound on the Gibbs risk.

# These bound C itself. first_order and higher_order bound only the risk, and can be below C.
BOUNDS_ON_C: dict[str, Callable[..., float]] = {
    bound.__name__: bound
    for bound in (lacasse1, lacasse2, lacasse3, germain1, germain2, tandem, cctnd, brier)
}


def gibbs_risk_from_c_bound(
    stats: VoteStatistics,
    method: str = "germain2",
    *,
    kl: float = 0.0,
    delta: float = 0.05,
    unlabeled_disagreement: float | None = None,
    n_unlabeled: int | None = None,
) -> float:
    """Bound the Gibbs risk by ½ - √((¼ - sup D/2)(1 - B)): Proposition 7 of Lacasse et al.

    B is a bound on C, and D the interval of Theorem 5; each gets δ/2. The proposition needs r < ½,
    which B < 1 implies, so the result is 1 when B is. Two classes only.

    Parameters
    ----------
    stats : VoteStatistics
        The vote's statistics on rows that the voters and the prior do not depend on.
    method : str, default="germain2"
        The bound that gives B: "lacasse1", "lacasse2", "lacasse3", "germain1", "germain2",
        "tandem", "cctnd" or "brier". Choose it before seeing any result.
    kl : float, default=0.0
        KL(Q‖P).
    delta : float in (0, 1], default=0.05
        The probability, over the draw of the rows, that the result fails for some Q.
    unlabeled_disagreement : float, default=None
        The disagreement on unlabelled rows, used in place of that of `stats`.
    n_unlabeled : int, default=None
        The number of those rows.

    Returns
    -------
    float
        An upper bound on the Gibbs risk: at most ½, or else 1.
    """
    if not isinstance(method, str) or method not in BOUNDS_ON_C:
        raise ValueError(
            f"method must name a bound on C, one of {', '.join(BOUNDS_ON_C)}; got {method!r}."
        )
    require_two_classes(stats, "Proposition 7")
    disagreement, m = disagreement_sample(stats, unlabeled_disagreement, n_unlabeled)
    _, d_high = mean_interval(disagreement, m, order=2, kl=kl, delta=delta, n_events=2)
    half_delta = check_delta(delta, may_be_one=True) / 2
    if 2 * half_delta != delta:  # δ is so small that halving it rounds
        return 1.0
    unlabeled: dict[str, Any] = {}
    if method in ("lacasse3", "germain1"):
        unlabeled = {"unlabeled_disagreement": unlabeled_disagreement, "n_unlabeled": n_unlabeled}
    c_high = BOUNDS_ON_C[method](stats, kl=kl, delta=half_delta, **unlabeled)
    if c_high >= 1:
        return 1.0
    return safe_bound(0.5 - math.sqrt(max(0.25 - d_high / 2, 0.0) * (1 - c_high)), cap=0.5)
