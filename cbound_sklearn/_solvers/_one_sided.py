"""Minimise the one-sided loss, which does not punish a vote for being more than right.

For two classes the loss is max(0, 1 - y·score)². For more, each class's score is charged only for
falling short of its target, if it is the label, or for exceeding it otherwise. Where the vote errs
the loss is at least ½, and it is never above the squared loss.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import Bounds, minimize

from .._matrices._layout import Layout
from .._matrices._rows import Rows
from .._utils import Array
from ._nonnegative import Shrinkage
from ._result import Effort, Solution
from ._ridge import solve_ridge
from ._sign_constrained import solve_with_signs, within_signs


def shortfalls(rows: Rows, scores: Array) -> Array:
    errors = rows.targets - scores
    return np.where(errors * rows.targets > 0, errors, 0.0)


def one_sided_features(
    rows: Rows,
    penalty: Array,
    ridge: float,
    effort: Effort,
    start: Array,
    directions: Array | None = None,
) -> tuple[Solution, Array]:
    """Solve with complements. Also return each class's leverage on the rows that it charges."""
    if rows.n_classes == 2:
        solution, leverage = _newton(rows, penalty, ridge, effort, start, directions)
        return solution, np.array([leverage])
    # Each class is then a two-class problem, whose targets ±1 are 2·target + shift.
    shift = np.zeros((len(penalty), 1))
    shift[0] = 2 / rows.n_classes - 1
    solutions, leverages = zip(
        *(
            _newton(
                replace(rows, labels=(rows.labels == label).astype(np.int8), n_classes=2),
                penalty,
                ridge,
                effort,
                2 * start[:, [label]] + shift,
            )
            for label in range(rows.n_classes)
        ),
        strict=True,
    )
    coef = (np.hstack([solution.coef for solution in solutions]) - shift) / 2
    n_iter, shortfall = max(s.n_iter for s in solutions), max(s.shortfall for s in solutions)
    return Solution(coef, n_iter, shortfall), np.array(leverages)


def _newton(
    rows: Rows,
    penalty: Array,
    ridge: float,
    effort: Effort,
    coef: Array,
    directions: Array | None = None,
) -> tuple[Solution, float]:
    """Each pass is a ridge solve on the rows with a margin below 1, then an exact line search."""
    weights, signs, ridges = rows.row_weights, rows.targets[:, 0], ridge * penalty
    coef = aim = coef if directions is None else within_signs(coef, directions)
    slack = 1 - signs * rows.votes.product(coef)[:, 0]

    def loss(slack: Array, coef: Array) -> float:
        return float(weights @ np.maximum(slack, 0) ** 2 + ridges @ coef[:, 0] ** 2)

    value, progress, n_iter = loss(slack, coef), np.inf, 0
    active = np.flatnonzero((slack > 0) & (weights > 0))
    while len(active) and progress > effort.tol**2 and n_iter < effort.max_iter:
        if directions is None:
            aim = solve_ridge(rows.take(active), penalty, ridge, effort, coef).coef
        else:
            aim = solve_with_signs(rows.take(active), penalty, ridge, directions, effort, aim).coef
        direction = aim - coef
        gain = signs * rows.votes.product(direction)[:, 0]
        pull, stiffness = ridges @ (coef * direction)[:, 0], ridges @ direction[:, 0] ** 2
        step = _line_search(slack, gain, weights, pull, stiffness)
        step = step if directions is None else min(step, 1.0)  # signs could turn beyond the aim
        coef, slack = coef + step * direction, slack - step * gain
        value, previous = loss(slack, coef), value
        was_active, active = active, np.flatnonzero((slack > 0) & (weights > 0))
        settled = np.array_equal(active, was_active) or value < 1e-12 * rows.total
        progress, n_iter = 0.0 if settled else 1 - value / previous, n_iter + 1

    leverage = 0.0
    if len(active):
        charged = rows.take(active)
        free = np.arange(len(coef))
        if directions is not None:
            free = free[(directions == 0) | (aim[:, 0] != 0)]
        given = charged.select(free), penalty[free], ridge, effort, coef[free]
        leverage = solve_ridge(*given, count_degrees=True).degrees / charged.total
    unfinished = len(active) and progress > effort.tol**2
    return Solution(coef, max(n_iter, 1), progress**0.5 if unfinished else 0.0), leverage


def _line_search(slack: Array, gain: Array, weights: Array, pull: float, stiffness: float) -> float:
    """Find the root of an increasing, piecewise linear slope by safeguarded Newton steps."""
    low, high, step = 0.0, np.inf, 1.0
    for _ in range(40):
        left = slack - step * gain
        charged = weights * gain * (left > 0)
        slope, curvature = pull + step * stiffness - charged @ left, stiffness + charged @ gain
        if abs(slope) <= 1e-12 * curvature:
            break
        low, high = (step, high) if slope < 0 else (low, step)
        step -= slope / curvature
        if not low < step < high:
            step = (low + min(high, 2 * low + 2)) / 2
    return float(step)


def one_sided_few(
    rows: Rows, layout: Layout, shrinkage: Shrinkage, support: Array, effort: Effort, start: Array
) -> Solution:
    """Solve by L-BFGS where weights have a set sign, or are zero outside a small `support`."""
    weights = rows.row_weights[:, None] / rows.total
    ridges = shrinkage.ridge * shrinkage.penalty[:, None] / rows.total

    def centred(values: Array) -> Array:
        return values - values.mean(axis=1, keepdims=True) if layout.shape[1] > 1 else values

    def expand(free: Array) -> Array:
        coef = np.zeros(layout.shape)
        coef[support] = free
        return coef

    def objective(free: Array) -> tuple[float, Array]:
        coef = expand(free)
        errors, moved = shortfalls(rows, centred(rows.votes.product(coef))), coef - shrinkage.anchor
        gradient = ridges * moved - rows.votes.transposed_product(centred(weights * errors))
        return float((weights * errors**2).sum() + (ridges * moved**2).sum()), 2 * gradient[support]

    result = minimize(
        objective,
        start[support],
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(*layout.limits(support)),
        options={"maxiter": effort.max_iter, "ftol": effort.tol**2 / 100, "gtol": effort.tol / 1e3},
    )
    shortfall = float(np.abs(result.jac).max()) if result.status == 1 else 0.0
    return Solution(expand(result.x), max(result.nit, 1), shortfall)
