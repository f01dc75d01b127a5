"""Markov's inequality on a squared loss: the tandem bound and its two refinements."""

import math

from ._c_bound import cantelli
from ._kl import kl_lower, kl_radius, kl_upper, log_two_sqrt, safe_bound
from ._statistics import VoteStatistics, pair_rows, voter_rows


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
