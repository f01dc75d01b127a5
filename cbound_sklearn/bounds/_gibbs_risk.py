"""Proposition 7 of Lacasse et al. (2006): a bound on C is also a bound on the Gibbs risk."""

import math
from collections.abc import Callable
from typing import Any

from .._utils._checks import check_delta
from ._germain import germain1, germain2
from ._kl import safe_bound
from ._lacasse import lacasse1, lacasse2, lacasse3, mean_interval
from ._statistics import (
    VoteStatistics,
    disagreement_sample,
    require_two_classes,
)
from ._tandem import brier, cctnd, tandem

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
