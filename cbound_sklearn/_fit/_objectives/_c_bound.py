"""The empirical C-bound, min E(1 - cM)², and its one-sided form, min E max(0, 1 - cM)²."""

from ._features import weigh_features
from ._members import weigh_members
from ._objective import Objective, Posterior, WeighingProblem


class CBound(Objective):
    name = "c_bound"
    is_penalised = True
    # None leaves it to the base rows.
    one_sided: bool | None = False

    def weigh(self, problem: WeighingProblem) -> Posterior:
        if problem.penalty is None:
            return weigh_members(problem, one_sided=self.one_sided)
        return weigh_features(problem, *problem.penalty, one_sided=self.one_sided)


class OneSided(CBound):
    name = "one_sided"
    one_sided, one_pass = True, False


class Automatic(CBound):
    name = "auto"
    one_sided = None
