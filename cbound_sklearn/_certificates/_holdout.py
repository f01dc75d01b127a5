"""The exact bound for a vote that never saw the rows that it is measured on."""

import math
from dataclasses import dataclass

from .. import bounds
from .._matrices._matrix import losses
from .._utils import saved_as
from ._claim import Claim, Evidence, ReservedVote, Unlabeled
from ._confusion import Confusion
from ._groups import Shares, error_at_most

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
    by_group: Shares | None = None

    @classmethod
    def of(cls, confusion: Confusion) -> "HoldoutEvidence":
        error, n_groups = confusion.error().observed, confusion.n_groups
        n_samples = round(confusion.total) if n_groups is None else n_groups
        error = 1.0 if error is None else min(error, 1.0)
        return cls(n_samples, n_groups is not None, error, by_group=confusion.shares("errors"))


class Holdout(Claim[HoldoutEvidence]):
    name, evidence_type = "binomial", HoldoutEvidence
    needs_unseen = True

    def measure(self, reserved: ReservedVote) -> HoldoutEvidence:
        wrong = losses(reserved.vote, reserved.rows.labels)
        return HoldoutEvidence(*reserved.basics, by_group=reserved.units.shares(wrong, 1 - wrong))

    def evaluate(self, evidence: HoldoutEvidence, delta: float, _: Unlabeled | None) -> float:
        if evidence.by_group:
            return error_at_most(evidence.by_group, delta)
        return error_bound(evidence.error, evidence, delta)

    def describe(self, evidence: HoldoutEvidence) -> str:
        tail = "Hoeffding's" if evidence.grouped else "the exact binomial"
        tail = "a betting" if evidence.by_group else tail
        return f"a holdout with {tail} bound, on {evidence.describe()}"

    def advice(self, evidence: HoldoutEvidence) -> list[str]:
        return []
