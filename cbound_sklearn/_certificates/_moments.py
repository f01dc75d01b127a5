"""The PAC-Bayes bounds that need only how often one voter errs, and two err or disagree."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .. import bounds
from .._matrices._layout import gap_sums, statistics_from_sums
from .._utils import saved_as
from ..bounds._statistics import VoteStatistics
from ._claim import Claim, Evidence, ReservedVote, Unlabeled


@saved_as("moment_evidence")
@dataclass(frozen=True)
class MomentEvidence(Evidence):
    statistics: VoteStatistics
    kl: float

    @property
    def is_empty(self) -> bool:
        return not self.n_samples or self.statistics.n_pair_samples == 0

    def describe(self) -> str:
        if (n_pairs := self.statistics.n_pair_samples) is None:
            return super().describe()
        return f"{self.n_samples:,} rows out of each voter's bag and {n_pairs:,} out of each pair's"

    def options(self, delta: float, unlabeled: Unlabeled | None) -> dict[str, Any]:
        """Return the keyword arguments of a function in `bounds`."""
        options = {"kl": self.kl, "delta": delta}
        if unlabeled is not None:
            options["unlabeled_disagreement"] = unlabeled.disagreement
            options["n_unlabeled"] = unlabeled.n_rows
        return options


@dataclass
class MomentClaim(Claim[MomentEvidence]):
    function: Callable[..., float]
    title: str
    # The bound on Var W that goes with it.
    variance: Callable[..., float] | None = None
    takes_unlabeled: bool = False
    needs_unlabeled: bool = False
    binary_only: bool = False
    holds_out_of_bag: bool = True
    evidence_type = MomentEvidence

    def __post_init__(self) -> None:
        self.name, self.title = self.function.__name__, f"the PAC-Bayes {self.title}"

    def measure(self, reserved: ReservedVote) -> MomentEvidence:
        sums = gap_sums(reserved.vote, reserved.rows.labels, reserved.shares)
        statistics = reserved.out_of_bag or statistics_from_sums(
            sums, reserved.n_samples, reserved.layout.n_classes
        )
        return MomentEvidence(*reserved.basics, statistics, reserved.kl)

    def evaluate(
        self, evidence: MomentEvidence, delta: float, unlabeled: Unlabeled | None
    ) -> float:
        options = evidence.options(delta, unlabeled if self.takes_unlabeled else None)
        return float(self.function(evidence.statistics, **options))

    def advice(self, evidence: MomentEvidence) -> list[str]:
        statistics = evidence.statistics
        text = (
            f"The voters' disagreement, {statistics.disagreement:.3f}, is near its largest "
            "value (½ for two classes), where bounds of the C-bound family say little."
        )
        return [text] * (statistics.disagreement_gap < 0.1) + super().advice(evidence)


def _lacasse(number: int, **options: bool) -> MomentClaim:
    """These are stated for voters that are all measured on the same rows."""
    functions = [getattr(bounds, f"lacasse{number}{kind}") for kind in ("", "_variance")]
    title = f"C-bound number {number} of Lacasse et al."
    return MomentClaim(functions[0], title, functions[1], holds_out_of_bag=False, **options)


MOMENT_CLAIMS = (
    _lacasse(1),
    _lacasse(2),
    MomentClaim(bounds.first_order, "bound of twice one voter's error"),
    MomentClaim(bounds.germain1, "C-bound number 1 of Germain et al.", takes_unlabeled=True),
    MomentClaim(bounds.germain2, "C-bound number 2 of Germain et al."),
    MomentClaim(bounds.tandem, "bound on the joint error of two voters"),
    MomentClaim(bounds.cctnd, "Chebyshev-Cantelli bound on the joint error of two voters"),
    MomentClaim(bounds.brier, "bound on the vote's squared error"),
    _lacasse(3, takes_unlabeled=True, needs_unlabeled=True, binary_only=True),
)
