"""Statistics of a bagged vote, with each voter and pair measured on rows outside its bags."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._linear._matrices import ABSTAIN
from ..._utils._arrays import Array, PerRow, PerVoter, row_chunks
from ...bounds._statistics import VoteStatistics


@dataclass(frozen=True)
class OutOfBag:
    """Means for each pair of voters; the diagonal of `joint_error` holds each voter's risk."""

    joint_error: Array
    joint_success: Array
    disagreement: Array
    n_samples: int
    n_pair_samples: int
    n_classes: int
    # The share of votes that are out of bag.
    share: float

    @classmethod
    def measure(cls, codes: Array, labels: PerRow, n_classes: int, weights: PerRow | None) -> Self:
        """Measure hard votes (n_rows, n_voters) that are `ABSTAIN` where a row was in the bag."""

        def pair_sums(marks: Array, weights: PerRow | None = weights) -> Array:
            total = np.zeros((marks.shape[1], marks.shape[1]))
            for rows in row_chunks(len(marks), 4096):
                block = marks[rows].astype(np.float64)
                if weights is not None:
                    block *= np.sqrt(weights[rows])[:, None]
                total += block.T @ block
            return total

        out = codes != ABSTAIN
        right = codes == labels[:, None]
        counts = pair_sums(out, None)
        common = counts if weights is None else pair_sums(out)

        def means(sums: Array, unmeasured: float) -> Array:
            return np.divide(sums, common, out=np.full_like(sums, unmeasured), where=common > 0)

        alike = np.asarray(sum(pair_sums(codes == label) for label in range(n_classes)))
        # A pair with no row in common counts as always wrong together.
        return cls(
            joint_error=means(pair_sums(out & ~right), 1.0),
            joint_success=means(pair_sums(right), 0.0),
            disagreement=1 - means(alike, 1.0),
            n_samples=int(np.diag(counts).min()),
            n_pair_samples=int(counts.min()),
            n_classes=n_classes,
            share=max(float(out.mean()), 1e-9),
        )

    def statistics(self, q: PerVoter) -> VoteStatistics:
        return VoteStatistics(
            gibbs_risk=float(np.diag(self.joint_error) @ q),
            disagreement=float(q @ self.disagreement @ q),
            joint_error=float(q @ self.joint_error @ q),
            joint_success=float(q @ self.joint_success @ q),
            n_samples=self.n_samples,
            n_pair_samples=self.n_pair_samples,
            n_classes=self.n_classes,
        )
