"""Weigh classifiers by least squares on their votes."""

from dataclasses import replace

import numpy as np

from .._linear._balancing import balancing_factors
from .._linear._calibration import fit_softmax, left_out_scores
from .._linear._member_weights import MemberProblem, Shrinkage
from .._linear._one_sided import one_sided_few
from .._linear._ridge import Solution
from .._linear._rows import pool
from .._linear._selection import select_voters, solve_on_support
from ._objectives import Posterior, WeighingProblem, may_balance

# Out of bag, each weight is judged on a third of the rows and among absent neighbours. This ridge,
# for each pair of voters, keeps the weights within about a tenth of uniform unless rows abound.
_OUT_OF_BAG_RIDGE = 1.0

# Our own votes are good and alike, so a few hundred rows cannot rank them. This prior keeps each
# weight within about a tenth of uniform until the rows say otherwise.
_MIXTURE_PRECISION = 100.0


def weigh_members(problem: WeighingProblem, *, one_sided: bool | None) -> Posterior:
    """Given a constant member, weigh the others on balanced classes and let it be the offset."""
    settings = problem.settings
    if not (problem.constant and may_balance(settings, one_sided) and settings.max_voters != 1):
        return _weigh(problem, one_sided=bool(one_sided))
    rows = pool(problem.parts, keep_rows=True)
    others = np.arange(problem.layout.n_columns - 1)
    factors = balancing_factors(rows.class_totals)
    rows = rows.select(others)
    fewer = replace(
        problem,
        settings=replace(settings, max_voters=settings.max_voters and settings.max_voters - 1),
        layout=problem.layout.select(others),
        prior=problem.prior[:-1] / problem.prior[:-1].sum(),
        parts=[rows.reweighed(factors)],
    )
    found = _weigh(fewer, one_sided=bool(one_sided))
    coef = found.solution.coef if found.solution.coef.sum() > 1e-12 else found.q[:, None]
    balanced = fewer.parts[0]
    leverage = found.solution.degrees / (balanced.total or 1.0)
    scores = left_out_scores(balanced, rows.votes.product(coef), leverage, by_weight=True)
    slope, offsets = fit_softmax(
        scores, rows.labels, rows.row_weights, with_offsets=True, factors=factors
    )
    coef = np.append(coef, max(offsets[0] / problem.constant, 0.0))
    return replace(found, q=coef / coef.sum(), slope=slope * float(coef.sum()))


def _weigh(problem: WeighingProblem, *, one_sided: bool) -> Posterior:
    settings = problem.settings
    layout = problem.layout
    rows = pool(problem.parts, keep_rows=one_sided)
    squares = MemberProblem(
        rows.moments, problem.prior, rows.target_square, boosted=problem.in_sample
    )
    if settings.alpha is not None:
        ridge = settings.alpha * rows.total
    elif settings.max_voters is not None:
        ridge = 1.0
    elif problem.is_calibrated:
        noise = max(squares.variation / rows.total, 1e-6)
        ridge = _MIXTURE_PRECISION * noise / (rows.n_classes - 1)
    else:
        ridge = squares.best_ridge()
        if problem.out_of_bag is not None:
            ridge = max(ridge, _OUT_OF_BAG_RIDGE * layout.n_columns**2)

    support = np.ones(layout.shape, dtype=bool)
    shrinkage = Shrinkage(squares.anchor, squares.penalty, ridge)
    if settings.max_voters is None:
        solution = squares.solve(ridge)
    else:
        # A few voters stand in for all the others, so their own prior weights are no guide.
        shrinkage = Shrinkage(0 * squares.anchor, squares.penalty, ridge)
        support = select_voters(rows, layout, ridge * squares.penalty, settings.max_voters)
        coef = solve_on_support(rows, layout, ridge * squares.penalty, support)
        solution = Solution(coef, degrees=2.0 * support.sum())
    if one_sided:
        found = one_sided_few(
            rows=rows,
            layout=layout,
            shrinkage=shrinkage,
            support=support,
            effort=settings.effort,
            start=solution.coef,
        )
        solution = replace(found, degrees=solution.degrees)
    q = layout.distribution(solution.coef) if solution.coef.sum() > 1e-12 else problem.prior
    alpha = ridge / rows.total if settings.alpha is None else settings.alpha
    return Posterior(q, solution, alpha, is_one_sided=one_sided)
