"""Occam's bound: a holdout's bound, with δ shared among all the votes that the rows could pick."""

from dataclasses import dataclass

from .._utils import saved_as
from ._claim import Claim, Evidence, ReservedVote, Unlabeled
from ._holdout import error_bound


@saved_as("occam_evidence")
@dataclass(frozen=True)
class OccamEvidence(Evidence):
    # -ln of the vote's share of δ.
    code_length: float


class Occam(Claim[OccamEvidence]):
    name, evidence_type = "occam", OccamEvidence
    title = "Occam's bound for a vote picked from a finite set"

    def measure(self, reserved: ReservedVote) -> OccamEvidence:
        return OccamEvidence(*reserved.basics, reserved.code_length)

    def evaluate(self, evidence: OccamEvidence, delta: float, _: Unlabeled | None) -> float:
        return error_bound(evidence.error, evidence, delta, evidence.code_length)

    def advice(self, evidence: OccamEvidence) -> list[str]:
        return super().advice(evidence) if evidence.code_length > 1 else []
