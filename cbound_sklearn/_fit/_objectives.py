"""What the weights can minimise. The C-bound, which is the default, is in `_least_squares`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from .._certificates._named_bounds import MomentBound
from .._linear._constrained import select_voters, solve_mincq, solve_on_support
from .._linear._matrices import Layout
from .._linear._pilot import GaussianPrior, WarmStart
from .._linear._ridge import Solution
from .._linear._rows import OutOfBag, Rows, pool
from .._linear._self_bounding import OutOfBagMeasure, RowMeasure, minimise_bound
from .._utils import Array, PerColumn, PerRow, PerVoter
from .._voters._family import Traits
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
    # The finish supplies any of the next three that the objective has no better way to find.
    slope: float | None = None
    gaussian: GaussianPrior | None = None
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


# --- MinCq: the least E M² with E M = mu, where each voter and its complement share 1/n.


class MinCq(Objective):
    name = "mincq"
    adds_complements = binary_only = True
    # Statistics out of bag are measured for the members alone, without complements.
    holds_out_of_bag = False

    def weigh(self, problem: WeighingProblem) -> Posterior:
        layout = problem.layout
        settings = problem.settings
        rows = pool(problem.parts)
        solution = solve_mincq(rows.moments, settings.mu, settings.effort, layout.directions)
        signed_weights = layout.by_voter(solution.coef)
        q = np.maximum((1 / layout.n_columns + signed_weights) / 2, 0)
        sizes = np.abs(solution.coef) * layout.n_columns
        is_off_zero = (sizes > 0.001) | (layout.signs == 0)
        n_free = float(((sizes < 0.999) & is_off_zero).sum())
        return Posterior(q, replace(solution, degrees=min(n_free, rows.total / 2)))

    def objection(self, settings: Settings, traits: Traits, n_classes: int) -> str | None:
        if settings.max_voters:
            return "it gives each voter and its complement 1/n, so max_voters could not drop any"
        if n_classes > 2:
            return f"y has {n_classes} classes. Only binary classification is supported by MinCq"
        return None


# --- A PAC-Bayes bound as the objective, minimised on the rows that it will be computed on.


class SelfBounding(Objective):
    one_pass = False

    def __init__(self, named_bound: MomentBound) -> None:
        self.name = self.named_bound = named_bound.name
        self.function = named_bound.function
        self.holds_out_of_bag = named_bound.holds_out_of_bag

    def weigh(self, problem: WeighingProblem) -> Posterior:
        settings = problem.settings
        layout = problem.layout
        bound_rows = problem.bound_rows
        if bound_rows is None:
            rows = problem.parts[0]
        else:
            rows = replace(bound_rows, weights=problem.shares)
        size = round(rows.total) if bound_rows is None else problem.n_bound
        measure: RowMeasure | OutOfBagMeasure = RowMeasure(rows, layout, size)
        if problem.out_of_bag is not None:
            measure = OutOfBagMeasure(problem.out_of_bag)
            if not self.holds_out_of_bag:
                # Here the formula is only an objective: the certificate, if any, is a holdout's.
                measure.n_samples = problem.out_of_bag.n_pair_samples
                measure.n_pair_samples = None
        support = layout.by_voter(layout.signs) >= 0
        if settings.max_voters is not None:
            ridges = np.full(layout.n_columns, 1e-3 * rows.total)
            chosen = select_voters(rows, layout, ridges, settings.max_voters)
            signs = np.where(solve_on_support(rows, layout, ridges, chosen) < 0, -1, 1)
            support = layout.by_voter(chosen * np.where(layout.signs, layout.signs, signs)) > 0
        solution = minimise_bound(
            bound=self.function,
            delta=settings.delta,
            measure=measure,
            prior=problem.prior,
            support=support,
            effort=settings.effort,
        )
        fitted_on = None if bound_rows is None else [bound_rows]
        return Posterior(solution.coef, solution, fitted_on=fitted_on)

    def objection(self, settings: Settings, traits: Traits, n_classes: int) -> str | None:
        if traits.signed and n_classes > 3 and self.name != "germain1":
            return (
                f"with {n_classes} classes, stumps and kernels never give a class half the vote, "
                "so this bound is 1 for every Q. Use objective='c_bound', or a forest as voters"
            )
        return None
