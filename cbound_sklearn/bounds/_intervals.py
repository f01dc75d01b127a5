"""Theorems 1, 5 and 6 of Lacasse et al. (2006): where the true moments of a vote lie."""

import math

from ._kl import kl_lower, kl_radius, kl_upper
from ._parameters import documented, documented_interval
from ._region import JointRegion
from ._samples import pair_rows, voter_rows
from ._statistics import VoteStatistics


def mean_interval(
    mean: float, m: int, *, order: int, kl: float, delta: float, n_events: int = 1
) -> tuple[float, float]:
    """Return the interval of Theorem 1 (order 1) or Theorem 5 (order 2) at δ/n_events."""
    radius = kl_radius(m, math.log(n_events * (m + 1)), order=order, kl=kl, delta=delta)
    return kl_lower(mean, radius), kl_upper(mean, radius)


@documented_interval
def gibbs_risk_interval(
    stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05
) -> tuple[float, float]:
    """Return the r with kl(r̂‖r) ≤ [KL + ln((m + 1)/δ)]/m: Theorem 1 of Lacasse et al."""
    return mean_interval(stats.gibbs_risk, voter_rows(stats), order=1, kl=kl, delta=delta)


@documented_interval
def joint_error_interval(
    stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05
) -> tuple[float, float]:
    """Return the e with kl(ê‖e) ≤ [2KL + ln((m + 1)/δ)]/m: Theorem 5 of Lacasse et al."""
    return mean_interval(stats.joint_error, pair_rows(stats), order=2, kl=kl, delta=delta)


@documented_interval
def joint_success_interval(
    stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05
) -> tuple[float, float]:
    """Return the s with kl(ŝ‖s) ≤ [2KL + ln((m + 1)/δ)]/m: Theorem 5 of Lacasse et al."""
    return mean_interval(stats.joint_success, pair_rows(stats), order=2, kl=kl, delta=delta)


@documented_interval
def disagreement_interval(
    stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05
) -> tuple[float, float]:
    """Return the d with kl(d̂‖d) ≤ [2KL + ln((m + 1)/δ)]/m: Theorem 5 of Lacasse et al."""
    return mean_interval(stats.disagreement, pair_rows(stats), order=2, kl=kl, delta=delta)


@documented
def joint_region(stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05) -> JointRegion:
    """Return where the joint error and joint success lie together: Theorem 6 of Lacasse et al.

    The region holds the (e, s) with trinomial kl(ê, ŝ‖e, s) ≤ [2KL + ln((m + 1)(m + 2)/(2δ))]/m.

    Returns
    -------
    JointRegion
        A frozen record with the attribute `radius` and the method `contains(e, s)`.
    """
    m = pair_rows(stats)
    radius = kl_radius(m, math.log((m + 1) * (m + 2) / 2), order=2, kl=kl, delta=delta)
    return JointRegion(stats.joint_error, stats.joint_success, radius)
