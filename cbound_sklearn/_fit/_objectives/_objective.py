"""What every objective is given, what it returns, and what the plan may know about it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ..._matrices._gaussian import GaussianPrior
from ..._matrices._layout import Layout
from ..._matrices._out_of_bag import OutOfBag
from ..._matrices._rows import Rows
from ..._solvers._pilot import WarmStart
from ..._solvers._result import Solution
from ..._utils import Array
from ..._voters._protocol import Traits
from .._settings import Settings


@dataclass(frozen=True)
class WeighingProblem:
    """The votes that the plan lets Q see, and no others."""

    settings: Settings
    layout: Layout
    # P, over the voters of the layout.
    prior: Array
    # For signed voters, each column's penalty and the feature that it is made of.
    penalty: tuple[Array, Array] | None
    # All the rows that fit Q. A pilot vote or a prior may read `base`, and never `reserved`.
    parts: list[Rows]
    base: Rows | None
    reserved: Rows | None
    # The reserved rows as a claim counts them: equal weight for each unit, and how many there are.
    shares: Array
    n_reserved: int
    out_of_bag: OutOfBag | None
    # The voters were themselves trained on `base`, so their votes there flatter them.
    in_sample: bool
    warm_start: WarmStart | None
    # Each voter is a whole vote of our own.
    is_calibrated: bool
    # The temperature of the prior's vote, if the voters come with one.
    own_sharpness: float | None = None
    # What the last member votes on every row, if it is there to shift the others.
    constant: float = 0.0


@dataclass(frozen=True)
class Posterior:
    q: Array
    solution: Solution
    alpha: float = 0.0
    # The finish supplies any of the next three that the objective has no better way to find.
    sharpness: float | None = None
    gaussian: GaussianPrior | None = None
    fitted_on: list[Rows] | None = None
    warm_start: WarmStart | None = None
    # With too small a penalty, Q fits its rows so closely that they cannot set the temperature.
    memorised: bool = False
    # Set by the least-squares objectives, which may choose between their two losses.
    is_one_sided: bool | None = None
    # Some base rows, with about the log-odds that they would get if each were left out.
    left_out: tuple[Rows, Array] | None = None


def may_balance(settings: Settings, one_sided: bool | None) -> bool:
    """A named loss with a given penalty, and any loss with none, is for the rows as they are."""
    return settings.alpha is None or (one_sided is None and settings.alpha > 0)


class Objective(ABC):
    name: str
    # The claim that it minimises, if it is one.
    claim: str | None = None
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
