"""The one comparison of new rows with a reference. A test decides what is beyond chance.

`check_certificate` compares with a `BatchTest`, and a `Monitor` with a `SequentialTest`.
"""

from typing import NamedTuple, Protocol

from .._certificates._claims import Claim
from .._certificates._rates import Rate
from .._certificates._samples import Counts
from .._utils._arrays import Array
from ._histograms import CLAIMS, LABELS, ReferenceHistogram, Shares
from ._reference import Reference
from ._verdicts import CONSISTENT, CONTRADICTED, SHIFTED


class Finding(NamedTuple):
    # "consistent" for what is no alarm by itself: dates that moved on, or labels that changed.
    verdict: str
    kind: str
    name: str
    text: str
    # How far a share has moved.
    size: float = 0.0


class ChangeTest(Protocol):
    """Each is told how many things it tests side by side, and divides its δ among them."""

    def test_shares(
        self, kind: str, histogram: ReferenceHistogram, found: Array, n_histograms: int
    ) -> Shares | None:
        """Say which shares have moved, or None if it cannot tell."""

    def refutes(self, claim: Claim, rate: Rate, most: float, n_claims: int) -> bool:
        """Say whether the true rate is shown to be above `most`."""


def compare_histograms(
    test: ChangeTest, kind: str, histograms: list[ReferenceHistogram], found: dict[str, Array]
) -> list[Finding]:
    findings = []
    for histogram in histograms:
        shares = test.test_shares(kind, histogram, found[histogram.name], len(histograms))
        if shares is None:
            continue
        for of_calendar in (False, True):
            move = histogram.largest_move(shares, of_calendar=of_calendar)
            if move:
                size, text = move
                verdict = CONSISTENT if of_calendar or kind == LABELS else SHIFTED
                findings.append(Finding(verdict, kind, histogram.name, text, size))
    return findings


def compare_claims(test: ChangeTest, reference: Reference, counts: Counts) -> list[Finding]:
    claims = reference.certificate._claims
    findings = []
    for claim in claims:
        rate = claim.rate(counts) or Rate(0.0, 0.0)
        if test.refutes(claim, rate, reference.most(claim), len(claims)):
            text = (
                f"{claim.title} is {claim.observed(counts)} on these rows, against a certified "
                f"value of {claim.limit}."
            )
            findings.append(Finding(CONTRADICTED, CLAIMS, claim.title, text))
    return findings
