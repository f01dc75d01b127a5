"""What the weights can minimise. The C-bound, which is the default, is in `_least_squares`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from .._linear._layout import Layout
from .._linear._pilot import WarmStart
from .._linear._ridge import Solution
from .._linear._rows import Rows
from .._utils._arrays import Array, PerColumn, PerRow, PerVoter
from .._voters._family import Traits
from ._papers._out_of_bag import OutOfBag
from ._settings import Settings

# --- What every objective is given, what it returns, and what the plan may know about it.


@dataclass(frozen=True)
class WeighingProblem:
    """The votes that the plan lets Q see, and no others."""

    settings: Settings
    layout: Layout
    # P, over the voters of the layout.
    prior: PerVoter
    # For signed voters, each column's penalty and the feature that it is made of.
    penalty: tuple[PerColumn, PerColumn] | None
    # All the rows that fit Q. A pilot vote or a prior may read the prior rows alone.
    parts: list[Rows]
    prior_rows: Rows | None
    bound_rows: Rows | None
    # The bound rows as a bound counts them: equal weight for each unit, and how many there are.
    shares: PerRow
    n_bound: int
    out_of_bag: OutOfBag | None
    # The voters were themselves trained on `prior_rows`, so their votes there flatter them.
    in_sample: bool
    warm_start: WarmStart | None
    # Each voter is a whole vote of our own.
    is_calibrated: bool
    # The slope of the prior's vote, if the voters come with one.
    own_slope: float | None = None
    # What the last member votes on every row, if it is there to shift the others.
    constant: float = 0.0


@dataclass(frozen=True)
class Posterior:
    q: PerVoter
    solution: Solution
    alpha: float = 0.0
    # `weigh_voters` finds the next two, if the objective has no better way to.
    slope: float | None = None
    fitted_on: list[Rows] | None = None
    warm_start: WarmStart | None = None
    # With too small a penalty, Q fits its rows so closely that they cannot set the slope.
    memorised: bool = False
    # Set by the least-squares objectives, which may choose between their two losses.
    is_one_sided: bool | None = None
    # Some prior rows, with about the log-odds that they would get if each were left out.
    left_out: tuple[Rows, Array] | None = None


def may_balance(settings: Settings, one_sided: bool | None) -> bool:
    """A named loss with a given penalty, and any loss with none, is for the rows as they are."""
    return settings.alpha is None or (one_sided is None and settings.alpha > 0)


class Objective(ABC):
    name: str
    # The named bound that it minimises, if it is one.
    named_bound: str | None = None
    # If not, Q is the voters' own weights.
    learns = True
    is_penalised = False
    # It needs only sums over the rows, which add up over batches.
    one_pass = True
    holds_out_of_bag = True
    adds_complements = False
    binary_only = False

    @abstractmethod
    def weigh(self, problem: WeighingProblem) -> Posterior: ...

    def objection(self, settings: Settings, traits: Traits, n_classes: int) -> str | None:
        """Return the reason why it cannot be used with these, if there is one."""
        return None


# --- No objective at all: the ensemble keeps its own weights, and Q = P.


class OwnWeights(Objective):
    name = "prior"
    learns = False

    def weigh(self, problem: WeighingProblem) -> Posterior:
        return Posterior(problem.prior, Solution(problem.prior), slope=problem.own_slope)

    def objection(self, settings: Settings, traits: Traits, n_classes: int) -> str | None:
        if traits.signed:
            return "stumps and kernels come with their complements, so the prior's vote is a tie"
        if settings.max_voters:
            return "it keeps every voter's own weight, so max_voters could not drop any"
        return None


class AsGrown(OwnWeights):
    """Trees get their weights as they grow, by descent on the log loss."""

    name = "log_loss"
