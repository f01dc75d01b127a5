"""What learning is given and what it returns."""

from dataclasses import dataclass

from ..._matrices._gaussian import GaussianPrior
from ..._matrices._layout import Layout
from ..._matrices._out_of_bag import OutOfBag
from ..._matrices._rows import Rows
from ..._solvers._pilot import WarmStart
from ..._solvers._result import Solution
from ..._utils._types import Array
from ..._voters._protocol import Voters
from .._settings import Settings


@dataclass(frozen=True)
class WeighingProblem:
    """`bound` is set only where Q may be fitted on the bound rows. Priors must never read it."""

    settings: Settings
    voters: Voters
    layout: Layout
    # P, over the voters of the layout.
    prior_weights: Array
    # None if there are no prior rows, or if the voters may have memorised them.
    prior: Rows | None
    bound: Rows | None = None
    bound_shares: Array | None = None
    n_bound: int = 0
    n_prior: int = 0
    # Rows that fit Q but neither the prior nor the bound: the overflow of a stream.
    overflow: Rows | None = None
    out_of_bag: OutOfBag | None = None
    # The voters were themselves trained on `prior`, so their votes there flatter them.
    prior_is_seen: bool = False
    warm_start: WarmStart | None = None

    @property
    def parts(self) -> list[Rows]:
        """All the rows that may fit Q."""
        return [part for part in (self.prior, self.overflow, self.bound) if part is not None]


@dataclass(frozen=True)
class Posterior:
    q: Array
    # Probabilities are the softmax of this times the centred vote.
    sharpness: float
    alpha: float
    solution: Solution
    # The rows on which the empirical statistics are reported.
    fitted_on: list[Rows]
    # Over `columns` only, where the others were dropped without seeing the bound rows.
    gaussian: GaussianPrior | None = None
    columns: Array | None = None
    code_length: float | None = None
    warm_start: WarmStart | None = None
