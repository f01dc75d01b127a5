"""Every named bound, computed from a few stored numbers and no rows.

Evidence is a dict of plain values, and its keys are part of the saved format:

- ``n_samples``, ``grouped``: how many independent rows, or groups, the means below are over.
- ``error``: the vote's mean loss. ``unseen``: the vote does not depend on these rows.
- ``code_length``: -ln of the vote's prior probability, if it comes from a countable set.
- ``statistics``, ``kl``: the fields of a `VoteStatistics`, and KL(Q‖P).
- ``tail_means``: the means of `higher_order`.
- ``prior_error``: the mean loss of the vote that was fixed before these rows were seen.
- ``margin``: the grid of the margin bound, with the KL and mean losses of each cell.

Only ``n_samples`` and ``grouped`` are always there. A bound applies if its keys are.
"""

import math
from dataclasses import dataclass
from typing import Any

from .. import bounds
from ..bounds._higher_order import from_tail_means
from ..bounds._margin import margin_bound
from ..bounds._statistics import VoteStatistics

Evidence = dict[str, Any]

OUT_OF_BAG_BOUNDS = ("first_order", "germain1", "germain2", "tandem", "cctnd", "brier")
STATISTIC_BOUNDS = ("lacasse1", "lacasse2", *OUT_OF_BAG_BOUNDS)
_NEEDS = {
    **dict.fromkeys((*STATISTIC_BOUNDS, "lacasse3"), ("statistics", "kl")),
    "higher_order": ("tail_means", "kl"),
    "margin": ("margin",),
    "margin_residual": ("margin", "prior_error"),
    "prior_disagreement": ("prior_error",),
    "occam": ("code_length",),
    "binomial": ("unseen",),
}
# exp(-x) stays far from underflow, where the exact binomial tail can be trusted.
_LARGEST_EXACT_COST = 200.0


@dataclass(frozen=True)
class Unlabeled:
    """What unlabelled rows say: the voters' disagreement, and where the prior vote differs."""

    n_rows: int
    disagreement: float
    n_changed: int


def needed_keys(method: str) -> tuple[str, ...]:
    return _NEEDS[method]


def applicable(evidence: Evidence, *, unlabeled: bool = False) -> list[str]:
    """Return the names of the bounds that hold for this vote."""
    names = [name for name, keys in _NEEDS.items() if all(key in evidence for key in keys)]
    statistics = evidence.get("statistics", {})
    if statistics.get("n_pair_samples") is not None:
        return [name for name in names if name in OUT_OF_BAG_BOUNDS]
    left_out = set() if unlabeled else {"lacasse3", "prior_disagreement"}
    if statistics.get("n_classes") != 2:
        left_out.add("lacasse3")
    return [name for name in names if name not in left_out]


def evaluate(
    method: str, evidence: Evidence, delta: float, unlabeled: Unlabeled | None = None
) -> float:
    """Return one applicable bound on the vote's risk."""
    m = evidence["n_samples"]
    if m == 0:
        return 1.0
    if method in ("binomial", "occam"):
        cost = evidence["code_length"] if method == "occam" else 0.0
        return error_bound(evidence["error"], evidence, delta, cost)
    if method == "higher_order":
        return from_tail_means(evidence["tail_means"], m, kl=evidence["kl"], delta=delta)
    if method == "margin":
        grid = evidence["margin"]
        return margin_bound(grid["losses"], grid["kl"], grid["thresholds"], m, delta)
    if method in ("margin_residual", "prior_disagreement"):
        if method == "margin_residual":
            grid = evidence["margin"]
            rest = margin_bound(
                grid["residual_losses"], grid["kl"], grid["thresholds"], m, delta / 2
            )
        else:
            assert unlabeled is not None
            rest = bounds.binomial(unlabeled.n_changed, unlabeled.n_rows, delta=delta / 2)
        return min(error_bound(evidence["prior_error"], evidence, delta / 2) + rest, 1.0)
    return from_statistics(method, evidence, delta, unlabeled)


def from_statistics(
    function: str, evidence: Evidence, delta: float, unlabeled: Unlabeled | None = None
) -> float:
    """Call the function of this name in `bounds`."""
    options: dict[str, float] = {"kl": evidence["kl"], "delta": delta}
    if unlabeled is not None and function.startswith(("lacasse3", "germain1")):
        options |= {
            "unlabeled_disagreement": unlabeled.disagreement,
            "n_unlabeled": unlabeled.n_rows,
        }
    return float(getattr(bounds, function)(VoteStatistics(**evidence["statistics"]), **options))


def error_bound(error: float, evidence: Evidence, delta: float, cost: float = 0.0) -> float:
    """Bound the risk of one classifier from its mean loss, at confidence 1 - δ·exp(-cost)."""
    m, cost = evidence["n_samples"], cost * (1 + 1e-12) - math.log(delta)
    # A group's mean loss is not 0 or 1, so only Hoeffding's kl inequality holds for it.
    if evidence["grouped"] or cost > _LARGEST_EXACT_COST:
        return bounds.kl_upper(error, cost / m)
    return bounds.binomial(round(error * m), m, delta=math.exp(-cost))
