"""No objective at all: the ensemble keeps its own weights, and Q = P."""

from ..._solvers._result import Solution
from ..._voters._protocol import Traits
from .._settings import Settings
from ._objective import Objective, Posterior, WeighingProblem


class OwnWeights(Objective):
    name = "prior"
    learns = False

    def weigh(self, problem: WeighingProblem) -> Posterior:
        return Posterior(problem.prior, Solution(problem.prior), sharpness=problem.own_sharpness)

    def objection(self, settings: Settings, traits: Traits, n_classes: int) -> str | None:
        if traits.signed:
            return "stumps and kernels come with their complements, so the prior's vote is a tie"
        if settings.max_voters:
            return "it keeps every voter's own weight, so max_voters could not drop any"
        return None


class AsGrown(OwnWeights):
    """Trees get their weights as they grow, by descent on the one-sided C-bound."""

    name = "one_sided"
