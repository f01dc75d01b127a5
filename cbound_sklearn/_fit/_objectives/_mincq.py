"""MinCq: the least E M² with E M = mu, where each voter and its complement share 1/n."""

from dataclasses import replace

import numpy as np

from ..._matrices._rows import pool
from ..._solvers._mincq import solve_mincq
from ..._voters._protocol import Traits
from .._settings import Settings
from ._objective import Objective, Posterior, WeighingProblem


class MinCq(Objective):
    name = "mincq"
    adds_complements = binary_only = True
    # Statistics out of bag are measured for the members alone, without complements.
    holds_out_of_bag = False

    def weigh(self, problem: WeighingProblem) -> Posterior:
        layout, settings, rows = problem.layout, problem.settings, pool(problem.parts)
        solution = solve_mincq(rows.moments, settings.mu, settings.effort, layout.directions)
        q = np.maximum((1 / layout.n_columns + layout.by_voter(solution.coef)) / 2, 0)
        sizes = np.abs(solution.coef) * layout.n_columns
        n_free = float(((sizes < 0.999) & ((sizes > 0.001) | (layout.signs == 0))).sum())
        return Posterior(q, replace(solution, degrees=min(n_free, rows.total / 2)))

    def objection(self, settings: Settings, traits: Traits, n_classes: int) -> str | None:
        if settings.max_voters:
            return "it gives each voter and its complement 1/n, so max_voters could not drop any"
        if n_classes > 2:
            return f"y has {n_classes} classes. Only binary classification is supported by MinCq"
        return None
