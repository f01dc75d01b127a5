"""The exact bound for a vote that never saw the rows that it is measured on."""

import math
from dataclasses import dataclass

from .. import bounds
from .._utils import saved_as
from ._claim import Claim, Evidence, ReservedVote, Unlabeled
from ._confusion import Confusion

# exp(-x) stays far from underflow, where the exact binomial tail can be trusted.
_LARGEST_EXACT_COST = 200.0


def error_bound(error: float, evidence: Evidence, delta: float, cost: float = 0.0) -> float:
    """Bound the risk of one classifier from its mean loss, at confidence 1 - δ·exp(-cost)."""
    m, cost = evidence.n_samples, cost * (1 + 1e-12) - math.log(delta)
    # A group's mean loss is not 0 or 1, so only Hoeffding's kl inequality holds for it.
    if evidence.grouped or cost > _LARGEST_EXACT_COST:
        return bounds.kl_upper(error, cost / m)
    return bounds.binomial(round(error * m), m, delta=math.exp(-cost))


@saved_as("holdout_evidence")
@dataclass(frozen=True)
class HoldoutEvidence(Evidence):
    unseen: bool = True

    @classmethod
    def of(cls, confusion: Confusion) -> "HoldoutEvidence":
        error, n_groups = confusion.error().observed, confusion.n_groups
        n_samples = round(confusion.total) if n_groups is None else n_groups
        return cls(n_samples, n_groups is not None, 1.0 if error is None else min(error, 1.0))


class Holdout(Claim[HoldoutEvidence]):
    name, evidence_type = "binomial", HoldoutEvidence
    needs_unseen = True

    def measure(self, reserved: ReservedVote) -> HoldoutEvidence:
        return HoldoutEvidence(*reserved.basics)

    def evaluate(self, evidence: HoldoutEvidence, delta: float, _: Unlabeled | None) -> float:
        return error_bound(evidence.error, evidence, delta)

    def describe(self, evidence: HoldoutEvidence) -> str:
        tail = "Hoeffding's" if evidence.grouped else "the exact binomial"
        return f"a holdout with {tail} bound, on {evidence.describe()}"

    def advice(self, evidence: HoldoutEvidence) -> list[str]:
        return []
