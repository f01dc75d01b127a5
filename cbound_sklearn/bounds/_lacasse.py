"""PAC-Bounds 1 to 3 of Lacasse et al. (2006), on Var W and on the vote's risk."""

import math

from ._c_bound import cantelli
from ._intervals import mean_interval
from ._kl import kl_radius, safe_bound
from ._parameters import documented_risk, documented_variance
from ._region import JointRegion, largest_variance
from ._samples import disagreement_sample, require_common_rows, require_two_classes
from ._statistics import VoteStatistics


@documented_variance
def lacasse1_variance(stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05) -> float:
    """Bound Var W by sup E - (inf R)², from Theorems 5 and 1 at δ/2 each.

    It holds for any number of classes. Out-of-bag statistics are refused.
    """
    require_common_rows(stats, "PAC-Bound 1")
    r_low, _ = _at_half_delta(stats.gibbs_risk, stats.n_samples, 1, kl, delta)
    _, e_high = _at_half_delta(stats.joint_error, stats.n_samples, 2, kl, delta)
    return safe_bound(e_high - r_low**2, cap=0.25)


@documented_risk
def lacasse1(stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05) -> float:
    """Bound the risk by V/(V + (½ - sup R)²) with V from `lacasse1_variance`: PAC-Bound 1.

    It is 1 if sup R ≥ ½, and holds for any number of classes. Out-of-bag statistics are refused.
    """
    return _risk_from_variance(stats, lacasse1_variance(stats, kl=kl, delta=delta), kl, delta)


@documented_variance
def lacasse2_variance(stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05) -> float:
    """Bound Var W by the supremum of e - (1 + e - s)²/4 over the paper's region A at δ/2.

    That region is kl(ê, ŝ‖e, s) ≤ [2KL + ln(2(m + 1)(m + 2)/δ)]/m. The bound holds for any number
    of classes. Out-of-bag statistics are refused.
    """
    require_common_rows(stats, "PAC-Bound 2")
    m = stats.n_samples
    radius = kl_radius(m, math.log(2 * (m + 1) * (m + 2)), order=2, kl=kl, delta=delta)
    return largest_variance(JointRegion(stats.joint_error, stats.joint_success, radius))


@documented_risk
def lacasse2(stats: VoteStatistics, *, kl: float = 0.0, delta: float = 0.05) -> float:
    """Bound the risk by V/(V + (½ - sup R)²) with V from `lacasse2_variance`: PAC-Bound 2.

    It is 1 if sup R ≥ ½, and holds for any number of classes. Out-of-bag statistics are refused.
    """
    return _risk_from_variance(stats, lacasse2_variance(stats, kl=kl, delta=delta), kl, delta)


@documented_variance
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
    """
    e_high, d_low, _ = _bound3_limits(stats, kl, delta, unlabeled_disagreement, n_unlabeled)
    return _bound3_variance(e_high, d_low)


@documented_risk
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
