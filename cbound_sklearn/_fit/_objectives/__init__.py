"""From vote matrices to Q: which solver runs on which rows, for each objective."""

from ..._certificates._moments import MOMENT_CLAIMS
from ._c_bound import Automatic, CBound, OneSided
from ._mincq import MinCq
from ._objective import Objective
from ._own_weights import AsGrown, OwnWeights
from ._self_bounding import SelfBounding

_ALL: list[Objective] = [
    Automatic(),
    CBound(),
    OneSided(),
    MinCq(),
    OwnWeights(),
    *(SelfBounding(claim) for claim in MOMENT_CLAIMS if not claim.needs_unlabeled),
]
OBJECTIVES = {objective.name: objective for objective in _ALL}
AS_GROWN = AsGrown()
