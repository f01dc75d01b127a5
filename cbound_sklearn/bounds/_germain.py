"""The three bounds of Germain et al. (2015), which use the exact constant ξ(m)."""

import math

from ._c_bound import c_bound_from_gaps
from ._kl import kl_lower, kl_radius, kl_upper, log_xi, safe_bound
from ._region import JointRegion, largest_c_bound
from ._statistics import VoteStatistics, disagreement_sample, pair_rows, voter_rows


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
