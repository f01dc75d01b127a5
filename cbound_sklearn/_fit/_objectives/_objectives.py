"""Send each objective to its solver."""

from dataclasses import replace

import numpy as np

from ... import bounds
from ..._matrices._rows import Rows, pool
from ..._solvers._greedy import select_voters, solve_on_support
from ..._solvers._mincq import solve_mincq
from ..._solvers._pilot import fit_pilot
from ..._solvers._result import Solution
from ..._solvers._self_bounding import Measure, OutOfBagMeasure, RowMeasure, minimise_bound
from .._settings import NEED_COMMON_ROWS, PENALISED
from ._features import learn_features
from ._members import fit_sharpness, learn_members, member_gaussian
from ._task import Posterior, WeighingProblem


def learn(task: WeighingProblem, family: str) -> Posterior:
    settings, fitted_on = task.settings, task.parts
    if settings.objective in PENALISED:
        return learn_features(task) if family == "features" else learn_members(task)

    if settings.objective == "prior":
        solution = Solution(task.prior_weights)
    elif settings.objective == "mincq":
        solution = _mincq(task)
    else:
        solution = _self_bounding(task)
        fitted_on = task.parts if task.bound is None else [task.bound]
    q = solution.coef
    degrees = 0.0 if settings.objective == "prior" else _degrees(task, solution)
    learned = Posterior(q, fit_sharpness(task, q, degrees), 0.0, solution, fitted_on)
    if task.bound is None:
        return learned
    if (penalty := task.voters.penalty()) is None:
        return replace(learned, gaussian=member_gaussian(task))
    assert task.prior is not None
    pilot = fit_pilot(task.prior, *penalty, settings.effort, adapt=False, least_ridge=0.0)
    return replace(learned, gaussian=pilot.gaussian(pilot.solution.coef))


def _degrees(task: WeighingProblem, solution: Solution) -> float:
    """Count MinCq's weights that are not at their limit. A bound's minimiser hardly overfits."""
    if task.settings.objective != "mincq":
        return 0.0
    sizes = np.abs(task.layout.linear_coefficients(solution.coef)) * task.layout.n_columns
    return min(float((sizes < 0.999).sum()), sum(part.total for part in task.parts) / 2)


def _mincq(task: WeighingProblem) -> Solution:
    solution = solve_mincq(pool(task.parts).moments, task.settings.mu, task.settings.effort)
    q = (1 / task.layout.n_columns + task.layout.by_voter(solution.coef)) / 2
    return replace(solution, coef=np.maximum(q, 0))


def _self_bounding(task: WeighingProblem) -> Solution:
    """Minimise the bound where it will be computed; with no bound rows, on the prior rows."""
    settings, layout = task.settings, task.layout
    rows: Rows = (
        task.parts[0] if task.bound is None else replace(task.bound, weights=task.bound_shares)
    )
    measure: Measure
    if task.out_of_bag is not None:
        measure = OutOfBagMeasure(task.out_of_bag)
        if settings.objective in NEED_COMMON_ROWS:
            # Here the formula is only an objective: the certificate, if any, is a holdout's.
            measure.n_samples, measure.n_pair_samples = task.out_of_bag.n_pair_samples, None
    else:
        measure = RowMeasure(
            rows, layout, round(rows.total) if task.bound is None else task.n_bound
        )
    support = np.ones(layout.n_voters, dtype=bool)
    if settings.max_voters is not None:
        ridges = np.full(layout.n_columns, 1e-3 * rows.total)
        chosen = select_voters(rows, layout, ridges, settings.max_voters)
        signs = np.where(solve_on_support(rows, layout, ridges, chosen) < 0, -1, 1)
        support = layout.by_voter(chosen * signs) > 0
    bound = getattr(bounds, settings.objective)
    return minimise_bound(
        bound, settings.delta, measure, task.prior_weights, support, settings.effort
    )
