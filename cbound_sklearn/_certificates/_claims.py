"""Every claim by name, and which of them hold for a vote."""

from collections.abc import Sequence
from typing import Any

from ._claim import Claim, Evidence, ReservedVote
from ._higher_order import HigherOrder
from ._holdout import Holdout
from ._margin import Margin, MarginResidual, PilotDisagreement
from ._moments import MOMENT_CLAIMS
from ._occam import Occam

_ALL: list[Claim[Any]] = [
    *MOMENT_CLAIMS,
    HigherOrder(),
    Margin(),
    MarginResidual(),
    PilotDisagreement(),
    Occam(),
    Holdout(),
]
CLAIMS = {claim.name: claim for claim in _ALL}


def claims_that_hold(*, unseen: bool, out_of_bag: bool, n_classes: int) -> list[str]:
    return [
        name
        for name, claim in CLAIMS.items()
        if (unseen or not claim.needs_unseen)
        and (claim.holds_out_of_bag or not out_of_bag)
        and (n_classes == 2 or not claim.binary_only)
    ]


def measure_claims(names: Sequence[str], reserved: ReservedVote) -> dict[str, Evidence]:
    by_type = {CLAIMS[name].evidence_type: CLAIMS[name] for name in names}
    measured = {kind: claim.measure(reserved) for kind, claim in by_type.items()}
    return {name: measured[CLAIMS[name].evidence_type] for name in names}
