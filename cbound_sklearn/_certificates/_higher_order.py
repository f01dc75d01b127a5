"""The PAC-Bayes bound on how often most of a committee of voters is wrong."""

from dataclasses import dataclass

import numpy as np

from .._matrices._layout import label_gaps
from .._utils import saved_as
from ..bounds._higher_order import from_tail_means, tail_means
from ._claim import Claim, Evidence, ReservedVote, Unlabeled


@saved_as("tail_evidence")
@dataclass(frozen=True)
class TailEvidence(Evidence):
    tail_means: list[float]
    kl: float


class HigherOrder(Claim[TailEvidence]):
    name, evidence_type = "higher_order", TailEvidence
    title = "the PAC-Bayes bound for committees of voters"

    def measure(self, reserved: ReservedVote) -> TailEvidence:
        gaps = label_gaps(reserved.vote, reserved.rows.labels)
        wrong = np.clip(1 - 1 / reserved.layout.n_classes - gaps, 0, 1)
        means = tail_means(wrong, reserved.shares).tolist()
        return TailEvidence(*reserved.basics, means, reserved.kl)

    def evaluate(self, evidence: TailEvidence, delta: float, _: Unlabeled | None) -> float:
        return from_tail_means(evidence.tail_means, evidence.n_samples, kl=evidence.kl, delta=delta)
