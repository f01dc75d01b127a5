"""The PAC-Bayes theorems and PAC-Bounds of Lacasse et al. (2006)."""

import math

from ._c_bound import cantelli
from ._kl import kl_lower, kl_radius, kl_upper, safe_bound
from ._region import JointRegion, largest_variance
from ._statistics import (
    VoteStatistics,
    disagreement_sample,
    pair_rows,
    require_common_rows,
    require_two_classes,
    voter_rows,
)

# --- Theorems 1, 5 and 6 of Lacasse et al. (2006): where the true moments of a vote lie.


def mean_interval(
    mean: float, m: int, *, order: int, kl: float, delta: float, n_events: int = 1
) -> tuple[float, float]:
    """Return the interval of Theorem 1 (order 1) or Theorem 5 (order 2) at δ/n_events."""
    radius = kl_radius(m, math.log(n_events * (m + 1)), order=order, kl=kl, delta=delta)
    return kl_lower(mean, radius), kl_upper(mean, radius)


def gibbs_risk_interval(
    stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05
) -> tuple[float, float]:
    """Return the r with kl(r̂‖r) ≤ [KL + ln((m + 1)/δ)]/m: Theorem 1 of Lacasse et al.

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
    low, high : float
        Both ends hold together, and are rounded outward.
    """
    return mean_interval(stats.gibbs_risk, voter_rows(stats), order=1, kl=kl, delta=delta)


def joint_error_interval(
    stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05
) -> tuple[float, float]:
    """Return the e with kl(ê‖e) ≤ [2KL + ln((m + 1)/δ)]/m: Theorem 5 of Lacasse et al.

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
    low, high : float
        Both ends hold together, and are rounded outward.
    """
    return mean_interval(stats.joint_error, pair_rows(stats), order=2, kl=kl, delta=delta)


def joint_success_interval(
    stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05
) -> tuple[float, float]:
    """Return the s with kl(ŝ‖s) ≤ [2KL + ln((m + 1)/δ)]/m: Theorem 5 of Lacasse et al.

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
    low, high : float
        Both ends hold together, and are rounded outward.
    """
    return mean_interval(stats.joint_success, pair_rows(stats), order=2, kl=kl, delta=delta)


def disagreement_interval(
    stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05
) -> tuple[float, float]:
    """Return the d with kl(d̂‖d) ≤ [2KL + ln((m + 1)/δ)]/m: Theorem 5 of Lacasse et al.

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
    low, high : float
        Both ends hold together, and are rounded outward.
    """
    return mean_interval(stats.disagreement, pair_rows(stats), order=2, kl=kl, delta=delta)


def joint_region(stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05) -> JointRegion:
    """Return where the joint error and joint success lie together: Theorem 6 of Lacasse et al.

    The region holds the (e, s) with trinomial kl(ê, ŝ‖e, s) ≤ [2KL + ln((m + 1)(m + 2)/(2δ))]/m.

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
    JointRegion
        A frozen record with the attribute `radius` and the method `contains(e, s)`.
    """
    m = pair_rows(stats)
    radius = kl_radius(m, math.log((m + 1) * (m + 2) / 2), order=2, kl=kl, delta=delta)
    return JointRegion(stats.joint_error, stats.joint_success, radius)


# --- PAC-Bounds 1 to 3 of Lacasse et al. (2006), on Var W and on the vote's risk.


def lacasse1_variance(stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05) -> float:
    """Bound Var W by sup E - (inf R)², from Theorems 5 and 1 at δ/2 each.

    It holds for any number of classes. Out-of-bag statistics are refused.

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
        An upper bound on Var W, at most ¼.
    """
    require_common_rows(stats, "PAC-Bound 1")
    r_low, _ = _at_half_delta(stats.gibbs_risk, stats.n_samples, 1, kl, delta)
    _, e_high = _at_half_delta(stats.joint_error, stats.n_samples, 2, kl, delta)
    return safe_bound(e_high - r_low**2, cap=0.25)


def lacasse1(stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05) -> float:
    """Bound the risk by V/(V + (½ - sup R)²) with V from `lacasse1_variance`: PAC-Bound 1.

    It is 1 if sup R ≥ ½, and holds for any number of classes. Out-of-bag statistics are refused.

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
    return _risk_from_variance(stats, lacasse1_variance(stats, kl=kl, delta=delta), kl, delta)


def lacasse2_variance(stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05) -> float:
    """Bound Var W by the supremum of e - (1 + e - s)²/4 over the paper's region A at δ/2.

    That region is kl(ê, ŝ‖e, s) ≤ [2KL + ln(2(m + 1)(m + 2)/δ)]/m. The bound holds for any number
    of classes. Out-of-bag statistics are refused.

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
        An upper bound on Var W, at most ¼.
    """
    require_common_rows(stats, "PAC-Bound 2")
    m = stats.n_samples
    radius = kl_radius(m, math.log(2 * (m + 1) * (m + 2)), order=2, kl=kl, delta=delta)
    return largest_variance(JointRegion(stats.joint_error, stats.joint_success, radius))


def lacasse2(stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05) -> float:
    """Bound the risk by V/(V + (½ - sup R)²) with V from `lacasse2_variance`: PAC-Bound 2.

    It is 1 if sup R ≥ ½, and holds for any number of classes. Out-of-bag statistics are refused.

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
    return _risk_from_variance(stats, lacasse2_variance(stats, kl=kl, delta=delta), kl, delta)


def lacasse3_variance(
    stats: VoteStatistics,
    *,
    kl: float = 0.0,
    delta: float = 0.05,
    unlabeled_disagreement: float | None = None,
    n_unlabeled: int | None = None,
) -> float:
    """Bound Var W by e - (e + inf D/2)² at e = min(sup E, ½ - inf D/2).

    The intervals E and D come from Theorem 5 at δ/2 each. Two classes only. Out-of-bag statistics
    are refused.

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
        An upper bound on Var W, at most ¼.
    """
    e_high, d_low, _ = _bound3_limits(stats, kl, delta, unlabeled_disagreement, n_unlabeled)
    return _bound3_variance(e_high, d_low)


def lacasse3(
    stats: VoteStatistics,
    *,
    kl: float = 0.0,
    delta: float = 0.05,
    unlabeled_disagreement: float | None = None,
    n_unlabeled: int | None = None,
) -> float:
    """Bound the risk by V/(¼ - sup D/2) with V from `lacasse3_variance`: PAC-Bound 3.

    It is 1 if sup D ≥ ½ or sup E + sup D/2 ≥ ½. Two classes only. Out-of-bag statistics are
    refused.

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
    e_high, d_low, d_high = _bound3_limits(stats, kl, delta, unlabeled_disagreement, n_unlabeled)
    if d_high >= 0.5 or e_high + d_high / 2 >= 0.5:
        return 1.0
    return safe_bound(_bound3_variance(e_high, d_low) / (0.25 - d_high / 2))


def _at_half_delta(mean: float, m: int, order: int, kl: float, delta: float) -> tuple[float, float]:
    return mean_interval(mean, m, order=order, kl=kl, delta=delta, n_events=2)


def _risk_from_variance(stats: VoteStatistics, variance: float, kl: float, delta: float) -> float:
    # Bound 1 has used the other end of this interval already; both ends are one event.
    _, r_high = _at_half_delta(stats.gibbs_risk, stats.n_samples, 1, kl, delta)
    return safe_bound(cantelli(r_high, variance))


def _bound3_limits(
    stats: VoteStatistics,
    kl: float,
    delta: float,
    unlabeled_disagreement: float | None,
    n_unlabeled: int | None,
) -> tuple[float, float, float]:
    """Return sup E, inf D and sup D."""
    require_common_rows(stats, "PAC-Bound 3")
    require_two_classes(stats, "PAC-Bound 3")
    disagreement, m = disagreement_sample(stats, unlabeled_disagreement, n_unlabeled)
    _, e_high = _at_half_delta(stats.joint_error, stats.n_samples, 2, kl, delta)
    return e_high, *_at_half_delta(disagreement, m, 2, kl, delta)


def _bound3_variance(e_high: float, d_low: float) -> float:
    # e - (e + d/2)² rises with e only until e + d/2 = ½.
    e = min(e_high, 0.5 - d_low / 2)
    return safe_bound(e - (e + d_low / 2) ** 2, cap=0.25)
