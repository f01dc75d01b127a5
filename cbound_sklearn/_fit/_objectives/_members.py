"""Least-squares objectives for members, whose weights cannot be negative."""

from dataclasses import replace

import numpy as np

from ..._matrices._gaussian import GaussianPrior
from ..._matrices._rows import SAMPLE_ROWS, Rows, pool
from ..._solvers._calibration import fit_softmax, left_out_scores
from ..._solvers._coding import fits_simplex_grid, round_to_simplex_grid
from ..._solvers._greedy import select_voters, solve_on_support
from ..._solvers._nonnegative import MemberProblem, Shrinkage
from ..._solvers._one_sided import one_sided_few
from ..._solvers._result import Solution
from ..._utils._types import Array
from ._task import Posterior, WeighingProblem

# Out of bag, each weight is judged on a third of the rows and among absent neighbours. This ridge,
# for each pair of voters, keeps the weights within about a tenth of uniform unless rows abound.
_OUT_OF_BAG_RIDGE = 1.0


def learn_members(task: WeighingProblem) -> Posterior:
    settings = task.settings
    rows = pool(task.parts, keep_rows=settings.objective == "one_sided")
    solution, ridge = _solve(task, rows)
    size = float(solution.coef.sum())
    q = task.layout.distribution(solution.coef) if size > 1e-12 else task.prior_weights
    code_length = None
    if task.bound is not None and settings.alpha is None and fits_simplex_grid(len(q)):
        q, code_length = round_to_simplex_grid(q, task.n_bound)
    return Posterior(
        q=q,
        sharpness=fit_sharpness(task, q, solution.degrees),
        alpha=ridge / rows.total if settings.alpha is None else settings.alpha,
        solution=solution,
        fitted_on=task.parts,
        gaussian=None if task.bound is None else member_gaussian(task),
        code_length=code_length,
    )


def _solve(task: WeighingProblem, rows: Rows) -> tuple[Solution, float]:
    settings, layout = task.settings, task.layout
    problem = MemberProblem(
        rows.moments, task.prior_weights, rows.target_square, boosted=task.prior_is_seen
    )
    if settings.alpha is not None:
        ridge = settings.alpha * rows.total
    elif settings.max_voters is not None:
        ridge = 1.0
    else:
        ridge = problem.best_ridge()
        if task.out_of_bag is not None:
            ridge = max(ridge, _OUT_OF_BAG_RIDGE * layout.n_columns**2)

    support = np.ones(layout.shape, dtype=bool)
    shrinkage = Shrinkage(problem.anchor, problem.penalty, ridge)
    if settings.max_voters is None:
        solution = problem.solve(ridge)
    else:
        # A few voters stand in for all the others, so their own prior weights are no guide.
        shrinkage = Shrinkage(0 * problem.anchor, problem.penalty, ridge)
        support = select_voters(rows, layout, ridge * problem.penalty, settings.max_voters)
        coef = solve_on_support(rows, layout, ridge * problem.penalty, support)
        solution = Solution(coef, degrees=2.0 * support.sum())
    if settings.objective == "one_sided":
        found = one_sided_few(rows, layout, shrinkage, support, settings.effort, solution.coef)
        solution = replace(found, degrees=solution.degrees)
    return solution, ridge


def member_gaussian(task: WeighingProblem) -> GaussianPrior:
    """Return the margin bound's prior: the fit to the prior rows if they can be trusted."""
    layout, rows = task.layout, task.prior
    if layout.signed:
        return GaussianPrior.around(
            np.zeros(layout.shape), np.full(layout.n_columns, 1 / layout.n_columns)
        )
    weights = task.prior_weights
    if rows is None:
        return GaussianPrior.around(weights[:, None], weights)
    problem = MemberProblem(rows.moments, weights, rows.target_square, boosted=task.prior_is_seen)
    ridge = problem.best_ridge()
    centre, spectrum = problem.solve(ridge).coef, problem.spectrum
    prior = GaussianPrior(
        centre,
        problem.scale,
        np.zeros(len(weights)),
        np.asarray(spectrum.basis),
        spectrum.eigenvalues,
        ridge,
    )
    return prior.measured_on(rows)


def fit_sharpness(task: WeighingProblem, q: Array, degrees: float) -> float:
    """Fit the temperature of any vote, on the rows where it is nearest to out of sample."""
    layout = task.layout
    parts = [task.bound] if task.prior_is_seen and task.bound is not None else task.parts
    sample = pool([part.thinned(SAMPLE_ROWS) for part in parts], keep_rows=True)
    vote = layout.centred(sample.votes.product(layout.coefficients(q)))
    if task.out_of_bag is not None:
        vote = vote / task.out_of_bag.share
    if task.prior_is_seen and task.bound is None:
        degrees = max(degrees, min(layout.n_columns, 0.3 * sample.total))
    weights = sample.row_weights[:, None]
    fit, size = (weights * vote * sample.targets).sum(), (weights * vote**2).sum()
    if size < 1e-24 * sample.total:
        return 1.0
    # On the scale of the targets, the left-out formula applies and the prior on the slope is weak.
    stretch = max(fit / size, 0.1 * np.sqrt(sample.total / size))
    leverage = degrees / sum(part.total for part in task.parts)
    scores = left_out_scores(sample, stretch * vote, leverage)
    return float(
        stretch * fit_softmax(scores, sample.labels, sample.row_weights, with_offsets=False)[0]
    )
