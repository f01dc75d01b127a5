"""The plan of ``certification="self"``, whose weights may be fitted on the bound rows."""

from dataclasses import dataclass, replace

from ..._certificates._named_bounds import bounds_that_hold
from .._least_squares import CBound
from .._objectives import Posterior, WeighingProblem
from .._plan import Plan, Proof
from ._all_rows import weigh_features_on_all_rows
from ._occam import round_to_simplex_grid
from ._price import PricedPosterior

# With more members than this, Occam's bound on rounded weights is looser than PAC-Bayes.
_MOST_ROUNDED = 12


@dataclass(frozen=True)
class SelfCertifiedPlan(Plan):
    @property
    def out_of_bag(self) -> bool:
        sizes = self.sizes
        has_plain_bags = sizes.has_bags and not sizes.weighted and not sizes.grouped
        return has_plain_bags and self.objective.holds_out_of_bag

    @property
    def share(self) -> float:
        if self.out_of_bag:
            return 0.0
        if self.traits.fixed:
            return 1.0
        return super().share

    def _usual_share(self) -> float:
        """The more use Q makes of the bound rows, the less it costs to set them aside."""
        if self.traits.signed:  # with half, the prior rows would choose a worse penalty
            return 1 / 3 if self._chooses_penalty else 1 / 2
        return 1 / 3 if self.traits.memorises else 1 / 4

    @property
    def _chooses_penalty(self) -> bool:
        return self.objective.is_penalised and self.settings.alpha is None

    @property
    def weighs_on_bound_rows(self) -> bool:
        return self.n_bound > 0

    def proof(self, n_voters: int) -> Proof:
        has_fixed_weights = not self.objective.learns or n_voters == 1
        unseen = has_fixed_weights and not self.out_of_bag
        held = bounds_that_hold(
            unseen=unseen, out_of_bag=self.out_of_bag, n_classes=self.sizes.n_classes
        )
        return Proof(held, self._methods(n_voters, unseen=unseen), unseen)

    def _methods(self, n_voters: int, *, unseen: bool) -> list[str]:
        """Name the few bounds among which the certificate divides δ."""
        second_order = "germain2" if self.sizes.n_classes == 2 else "brier"
        if self.objective.named_bound:
            return [self.objective.named_bound]
        if unseen:
            return ["binomial"]
        if self.out_of_bag:
            return ["first_order", "cctnd", second_order]
        if self.traits.signed:  # their Gibbs risk is close to chance, so the other bounds are 1
            return ["margin", "margin_residual"]
        if self._chooses_penalty and n_voters <= _MOST_ROUNDED and self.n_bound:
            return ["occam"]
        return ["margin", "margin_residual", "higher_order", second_order]

    def weigh(self, problem: WeighingProblem) -> Posterior:
        objective = self.objective
        has_features = problem.penalty is not None
        if isinstance(objective, CBound) and has_features and problem.bound_rows is not None:
            return weigh_features_on_all_rows(problem, one_sided=objective.one_sided)
        posterior = objective.weigh(problem)
        if self.proof(problem.layout.n_voters).methods != ["occam"]:
            return posterior
        q, code_length = round_to_simplex_grid(posterior.q, problem.n_bound)
        return PricedPosterior.of(replace(posterior, q=q), code_length=code_length)
