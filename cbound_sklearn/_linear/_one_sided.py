"""Minimise the one-sided loss, which does not punish a vote for being more than right.

For two classes the loss is max(0, 1 - y·score)². For more, each class's score has a loss only for
falling short of its target, if it is the label, or for exceeding it otherwise. Where the vote errs
the loss is at least ½, and it is never above the squared loss.

There are three solvers, which `benchmarks/speed/solvers.py` runs on each other's problems:

- `refine_one_sided` is the default's. It is much the fastest, but stalls if the ridge is small.
- `one_sided_features` converges at any ridge, and can keep weights to set signs.
- `one_sided_few` needs only products, so it serves members and votes of a few voters.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import Bounds, minimize

from .._utils._arrays import Array, Coef, PerColumn, PerRow, Scores
from ._layout import Layout
from ._matrices import one_sided_descent
from ._member_weights import Shrinkage
from ._pilot import Pilot
from ._ridge import Effort, Solution, solve_ridge
from ._rows import Rows
from ._signs import solve_with_signs, within_signs


def shortfalls(rows: Rows, scores: Scores) -> Scores:
    errors = rows.targets - scores
    return np.where(errors * rows.targets > 0, errors, 0.0)


def one_sided_features(
    rows: Rows,
    penalty: PerColumn,
    ridge: float,
    effort: Effort,
    start: Coef,
    directions: PerColumn | None = None,
) -> tuple[Solution, Array]:
    """Solve with complements. Also return each class's leverage on its active rows."""
    if rows.n_classes == 2:
        solution, leverage = _newton(
            rows=rows,
            penalty=penalty,
            ridge=ridge,
            effort=effort,
            coef=start,
            directions=directions,
        )
        return solution, np.array([leverage])
    # Each class is then a two-class problem, whose targets ±1 are 2·target + shift.
    shift = np.zeros((len(penalty), 1))
    shift[0] = 2 / rows.n_classes - 1
    solutions = []
    leverages = []
    for label in range(rows.n_classes):
        is_of_class = (rows.labels == label).astype(np.int8)
        against_the_rest = replace(rows, labels=is_of_class, n_classes=2)
        own_start = 2 * start[:, [label]] + shift
        solution, leverage = _newton(against_the_rest, penalty, ridge, effort, own_start)
        solutions.append(solution)
        leverages.append(leverage)

    coef = (np.hstack([solution.coef for solution in solutions]) - shift) / 2
    n_iter = max(s.n_iter for s in solutions)
    shortfall = max(s.shortfall for s in solutions)
    return Solution(coef, n_iter, shortfall), np.array(leverages)


def _newton(
    rows: Rows,
    penalty: PerColumn,
    ridge: float,
    effort: Effort,
    coef: Coef,
    directions: PerColumn | None = None,
) -> tuple[Solution, float]:
    """Each pass is a ridge solve on the rows with a margin below 1, then an exact line search."""
    weights = rows.row_weights
    signs = rows.targets[:, 0]
    ridges = ridge * penalty
    if directions is not None:
        coef = within_signs(coef, directions)
    aim = coef
    slack = 1 - signs * rows.votes.product(coef)[:, 0]

    def loss(slack: PerRow, coef: Coef) -> float:
        squared_hinge = weights @ np.maximum(slack, 0) ** 2
        return float(squared_hinge + ridges @ coef[:, 0] ** 2)

    value = loss(slack, coef)
    progress = np.inf
    n_iter = 0
    active = np.flatnonzero((slack > 0) & (weights > 0))
    while len(active) and progress > effort.tol**2 and n_iter < effort.max_iter:
        if directions is None:
            aim = solve_ridge(rows.take(active), penalty, ridge, effort, coef).coef
        else:
            aim = solve_with_signs(
                rows=rows.take(active),
                penalty=penalty,
                ridge=ridge,
                signs=directions,
                effort=effort,
                start=aim,
            ).coef
        direction = aim - coef
        gain = signs * rows.votes.product(direction)[:, 0]
        penalty_gradient = ridges @ (coef * direction)[:, 0]
        penalty_hessian = ridges @ direction[:, 0] ** 2
        step = _line_search(slack, gain, weights, penalty_gradient, penalty_hessian)
        if directions is not None:  # signs could turn beyond the aim
            step = min(step, 1.0)
        coef = coef + step * direction
        slack = slack - step * gain
        previous = value
        value = loss(slack, coef)
        was_active = active
        active = np.flatnonzero((slack > 0) & (weights > 0))
        settled = np.array_equal(active, was_active) or value < 1e-12 * rows.total
        progress = 0.0 if settled else 1 - value / previous
        n_iter = n_iter + 1

    leverage = 0.0
    if len(active):
        active_rows = rows.take(active)
        free = np.arange(len(coef))
        if directions is not None:
            free = free[(directions == 0) | (aim[:, 0] != 0)]
        solution = solve_ridge(
            active_rows.select(free), penalty[free], ridge, effort, coef[free], count_degrees=True
        )
        leverage = solution.degrees / active_rows.total
    unfinished = len(active) and progress > effort.tol**2
    return Solution(coef, max(n_iter, 1), progress**0.5 if unfinished else 0.0), leverage


def _line_search(
    slack: PerRow, gain: PerRow, weights: PerRow, penalty_gradient: float, penalty_hessian: float
) -> float:
    """Find the root of an increasing, piecewise linear gradient by safeguarded Newton steps."""
    low = 0.0
    high = np.inf
    step = 1.0
    for _ in range(40):
        slack_left = slack - step * gain
        active_gain = weights * gain * (slack_left > 0)
        gradient = penalty_gradient + step * penalty_hessian - active_gain @ slack_left
        hessian = penalty_hessian + active_gain @ gain
        if abs(gradient) <= 1e-12 * hessian:
            break

        if gradient < 0:
            low = step
        else:
            high = step
        step -= gradient / hessian
        if not low < step < high:
            step = (low + min(high, 2 * low + 2)) / 2
    return float(step)


def one_sided_few(
    rows: Rows, layout: Layout, shrinkage: Shrinkage, support: Coef, effort: Effort, start: Coef
) -> Solution:
    """Solve by L-BFGS where weights have a set sign, or are zero outside a small `support`."""
    weights = rows.row_weights[:, None] / rows.total
    ridges = shrinkage.ridge * shrinkage.penalty[:, None] / rows.total

    def centred(values: Array) -> Array:
        if layout.shape[1] > 1:
            return values - values.mean(axis=1, keepdims=True)
        return values

    def expand(free: Array) -> Array:
        coef = np.zeros(layout.shape)
        coef[support] = free
        return coef

    def objective(free: Array) -> tuple[float, Array]:
        coef = expand(free)
        errors = shortfalls(rows, centred(rows.votes.product(coef)))
        moved = coef - shrinkage.anchor
        gradient = ridges * moved - rows.votes.transposed_product(centred(weights * errors))
        loss = (weights * errors**2).sum() + (ridges * moved**2).sum()
        return float(loss), 2 * gradient[support]

    result = minimize(
        objective,
        start[support],
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(*layout.limits(support)),
        options={"maxiter": effort.max_iter, "ftol": effort.tol**2 / 100, "gtol": effort.tol / 1e3},
    )
    if result.status == 1:
        shortfall = float(np.abs(result.jac).max())
    else:
        shortfall = 0.0
    return Solution(expand(result.x), max(result.nit, 1), shortfall)


# --- Go on from a least-squares fit to the one-sided loss, with no new factorisation.
#
# The loss curves about as the squared loss does, times the share of the rows that are active. So
# the pilot's spectrum preconditions conjugate gradients, and all classes share each pass over the
# rows.

_LINE_STEPS = 3
# The share of active rows is measured again after so many steps.
_RESTART = 10
# So many rows tell how the slope changes along a direction. Its first value is from all of them.
_LINE_ROWS = 20_000
# Of very many rows, one in so many first bring the solution near. The last steps on all of them
# would change no error measurably, so the tolerance is looser.
_FIRST_PART = 8
_LOOSER = 10


def refine_one_sided(
    pilot: Pilot, rows: Rows, ridge: float, effort: Effort, start: Coef
) -> tuple[Solution, Array]:
    """Return the solution, and about the leverage of an active row for each score."""
    if len(rows) > 2 * _FIRST_PART * _LINE_ROWS:
        effort = replace(effort, tol=_LOOSER * effort.tol)
        some = len(rows) // _FIRST_PART
        start = _descend(pilot, rows.thinned(some), ridge, effort, start)[0].coef
    return _descend(pilot, rows, ridge, effort, start)


def _descend(
    pilot: Pilot, rows: Rows, ridge: float, effort: Effort, start: Coef
) -> tuple[Solution, Array]:
    """Run conjugate gradients, preconditioned by the spectrum of the squared loss."""
    problem = pilot.problem
    basis = pilot.spectrum.basis
    eigenvalues = pilot.spectrum.eigenvalues
    ridges = ridge * pilot.penalty[:, None]
    coef = start
    sample = rows.thinned(_LINE_ROWS if len(rows) > 3 * _LINE_ROWS else len(rows))
    scores = sample.votes.product(coef)
    weights = rows.row_weights

    direction = np.zeros_like(coef)
    preconditioned = np.zeros_like(coef)
    size = np.ones(coef.shape[1])
    objective = np.inf
    progress = np.inf
    n_iter = 0
    while True:
        if len(sample) < len(rows):
            sums, descent = rows.votes.one_sided_pass(coef, rows.labels, weights)
        else:
            by_score, sums = one_sided_descent(scores, rows.labels, weights)
            descent = rows.votes.transposed_product(by_score)
        loss = sums[0].sum()
        active_weights = np.maximum(sums[1], 1.0)
        previous = objective
        objective = loss + np.vdot(ridges * coef, coef)
        if objective > 1e-12 * rows.total:
            progress = 1 - objective / previous
        else:
            progress = 0.0
        if progress < effort.tol or n_iter == effort.max_iter:
            break

        if n_iter % _RESTART == 0:
            curvatures = eigenvalues[:, None] * active_weights / problem.total + ridge
            active_at_restart = active_weights
        descent -= ridges * coef
        whitened = problem.whiten(descent)
        along = (basis.T @ whitened) * (1 / curvatures - 1 / ridge)
        overlap = _dots(descent, preconditioned)
        preconditioned = problem.coefficients(basis @ along + whitened / ridge, intercept=False)
        preconditioned[0] += descent[0] / active_at_restart

        last_size = np.maximum(size, 1e-300)
        size = _dots(descent, preconditioned)
        # Polak and Ribière's rule, which starts afresh when progress is slow.
        momentum = direction * np.maximum(size - overlap, 0) / last_size
        direction = preconditioned + momentum if n_iter % _RESTART else preconditioned

        gains = sample.votes.product(direction)
        step = _step_lengths(
            sample=sample,
            factor=rows.total / (sample.total or 1.0),
            scores=scores,
            gains=gains,
            gradient=-_dots(descent, direction),
            penalty_hessian=_dots(ridges * direction, direction),
        )
        coef = coef + step * direction
        scores = scores + step * gains
        n_iter = n_iter + 1

    # The active rows can fit fewer parameters than the spectrum of all rows would say.
    degrees = 1 + np.array(
        [pilot.spectrum.degrees(ridge * problem.total / weight) for weight in active_weights]
    )
    shortfall = 0.0 if progress < effort.tol else float(progress)
    return Solution(coef, max(n_iter, 1), shortfall), degrees / (active_weights + degrees / 2)


def _dots(first: Array, second: Array) -> Array:
    return np.asarray(np.einsum("ik,ik->k", first, second))


def _step_lengths(
    sample: Rows,
    factor: float,
    scores: Scores,
    gains: Scores,
    gradient: Array,
    penalty_hessian: Array,
) -> Array:
    """Return how far each score should move, by Newton's method from this gradient at the start.

    A row of the sample stands for `factor` rows.
    """
    step = np.zeros_like(gradient)
    first_descent = None
    weights = sample.row_weights
    for _ in range(_LINE_STEPS):
        shortfalls = one_sided_descent(scores + step * gains, sample.labels, weights)[0]
        descent = factor * _dots(shortfalls, gains)
        if first_descent is None:
            first_descent = descent
        gradient_here = gradient + step * penalty_hessian + first_descent - descent
        loss_hessian = factor * weights @ np.square(gains * (shortfalls != 0))
        step = step - gradient_here / (loss_hessian + penalty_hessian + 1e-300)
    return step
