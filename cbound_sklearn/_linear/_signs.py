"""Ridge regression for two classes in which some coefficients have a set sign.

It is an active-set method. Each round frees the zeros that would move the right way, solves the
plain problem on the free columns, and fixes at zero those that came out with the wrong sign.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._utils._arrays import Array, Coef, PerColumn
from ._ridge import Effort, Solution, choose_method, solve_ridge
from ._rows import Rows


@dataclass(frozen=True)
class _Problem:
    rows: Rows
    penalty: Array
    ridge: float
    signs: Array
    effort: Effort

    def solve(self, free: Array, start: Coef) -> Array:
        columns = np.flatnonzero(free)
        coef = np.zeros_like(start)
        rows = self.rows.select(columns)
        solution = solve_ridge(rows, self.penalty[columns], self.ridge, self.effort, start[columns])
        coef[columns] = solution.coef
        return coef

    def measure(self, coef: Coef) -> tuple[float, Array]:
        """Return the loss, and half its downhill slope."""
        rows = self.rows
        shrinkage = self.ridge * self.penalty[:, None] * coef
        descent = rows.cross - rows.gram_product(coef) - shrinkage
        return rows.total - float(np.vdot(coef, rows.cross + descent)), descent[:, 0]

    def bold_step(self, free: Array, coef: Coef) -> Array:
        """Drop all the wrong signs at once. That is quick, and nearly always downhill."""
        while True:
            coef = self.solve(free, coef)
            has_wrong_sign = self.signs * coef[:, 0] < 0
            if not has_wrong_sign.any():
                return coef
            free = free & ~has_wrong_sign

    def safe_step(self, free: Array, coef: Coef) -> Array:
        """Stop where the first sign would turn, which is never uphill (Lawson and Hanson, 1974)."""
        while True:
            aim = self.solve(free, coef)
            wrong = np.flatnonzero(self.signs * aim[:, 0] < 0)
            if not len(wrong):
                return aim
            rooms = coef[wrong, 0] / (coef - aim)[wrong, 0]
            coef = within_signs(coef + rooms.min() * (aim - coef), self.signs)
            blocked = wrong[rooms == rooms.min()]
            coef[blocked] = 0
            free = free & ~np.isin(np.arange(len(free)), blocked)


def within_signs(coef: Coef, signs: PerColumn) -> Array:
    return np.where(signs[:, None] * coef < 0, 0.0, coef)


def solve_with_signs(
    rows: Rows, penalty: PerColumn, ridge: float, signs: PerColumn, effort: Effort, start: Coef
) -> Solution:
    """Minimise the loss of `solve_ridge` subject to signs·coef ≥ 0. Every round satisfies that."""
    if choose_method(rows) == "direct":
        rows = replace(rows, summary=rows.moments)
    problem = _Problem(rows, penalty, ridge, signs, effort)
    coef = within_signs(start, signs)
    loss, descent = problem.measure(coef)
    for n_iter in range(1, effort.max_iter + 1):
        wants_to_move = signs * descent > 1e-10 * rows.total
        if n_iter > 1 and not (wants_to_move & (coef[:, 0] == 0)).any():
            return Solution(coef, n_iter - 1)
        free = (signs == 0) | (coef[:, 0] != 0) | wants_to_move
        for step in (problem.bold_step, problem.safe_step):
            trial = step(free, coef)
            value, slope = problem.measure(trial)
            if value < loss:
                break
        else:
            return Solution(coef, n_iter)
        progress = loss - value
        coef = trial
        loss = value
        descent = slope
        if progress < effort.tol**2 * rows.total:
            return Solution(coef, n_iter)
    return Solution(coef, effort.max_iter, (progress / rows.total) ** 0.5)
