"""A PAC-Bayes bound as the objective, minimised on the rows that it will be computed on."""

from dataclasses import replace

import numpy as np

from ..._certificates._moments import MomentClaim
from ..._solvers._greedy import select_voters, solve_on_support
from ..._solvers._self_bounding import OutOfBagMeasure, RowMeasure, minimise_bound
from ..._voters._protocol import Traits
from .._settings import Settings
from ._objective import Objective, Posterior, WeighingProblem


class SelfBounding(Objective):
    one_pass = False

    def __init__(self, claim: MomentClaim) -> None:
        self.name = self.claim = claim.name
        self.function, self.holds_out_of_bag = claim.function, claim.holds_out_of_bag

    def weigh(self, problem: WeighingProblem) -> Posterior:
        settings, layout, reserved = problem.settings, problem.layout, problem.reserved
        rows = problem.parts[0] if reserved is None else replace(reserved, weights=problem.shares)
        size = round(rows.total) if reserved is None else problem.n_reserved
        measure: RowMeasure | OutOfBagMeasure = RowMeasure(rows, layout, size)
        if problem.out_of_bag is not None:
            measure = OutOfBagMeasure(problem.out_of_bag)
            if not self.holds_out_of_bag:
                # Here the formula is only an objective: the certificate, if any, is a holdout's.
                measure.n_samples, measure.n_pair_samples = problem.out_of_bag.n_pair_samples, None
        support = layout.by_voter(layout.signs) >= 0
        if settings.max_voters is not None:
            ridges = np.full(layout.n_columns, 1e-3 * rows.total)
            chosen = select_voters(rows, layout, ridges, settings.max_voters)
            signs = np.where(solve_on_support(rows, layout, ridges, chosen) < 0, -1, 1)
            support = layout.by_voter(chosen * np.where(layout.signs, layout.signs, signs)) > 0
        solution = minimise_bound(
            self.function, settings.delta, measure, problem.prior, support, settings.effort
        )
        fitted_on = None if reserved is None else [reserved]
        return Posterior(solution.coef, solution, fitted_on=fitted_on)

    def objection(self, settings: Settings, traits: Traits, n_classes: int) -> str | None:
        if traits.signed and n_classes > 3 and self.name != "germain1":
            return (
                f"with {n_classes} classes, stumps and kernels never give a class half the vote, "
                "so this bound is 1 for every Q. Use objective='c_bound', or a forest as voters"
            )
        return None
