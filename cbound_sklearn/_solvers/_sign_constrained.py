"""Ridge regression for two classes in which some coefficients have a set sign.

It is an active-set method. Each round frees the zeros that would move the right way, solves the
plain problem on the free columns, and fixes at zero those that came out with the wrong sign.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._matrices._rows import Rows
from .._utils import Array
from ._centred import choose_method
from ._result import Effort, Solution
from ._ridge import solve_ridge


@dataclass(frozen=True)
class _Problem:
    rows: Rows
    penalty: Array
    ridge: float
    signs: Array
    effort: Effort

    def solve(self, free: Array, start: Array) -> Array:
        columns, coef = np.flatnonzero(free), np.zeros_like(start)
        given = self.rows.select(columns), self.penalty[columns], self.ridge, self.effort
        coef[columns] = solve_ridge(*given, start[columns]).coef
        return coef

    def measure(self, coef: Array) -> tuple[float, Array]:
        """Return the loss, and half its downhill slope."""
        rows = self.rows
        descent = rows.cross - rows.gram_product(coef) - self.ridge * self.penalty[:, None] * coef
        return rows.total - float(np.vdot(coef, rows.cross + descent)), descent[:, 0]

    def bold_step(self, free: Array, coef: Array) -> Array:
        """Drop all the wrong signs at once. That is quick, and nearly always downhill."""
        while (wrong := self.signs * (coef := self.solve(free, coef))[:, 0] < 0).any():
            free = free & ~wrong
        return coef

    def safe_step(self, free: Array, coef: Array) -> Array:
        """Stop where the first sign would turn, which is never uphill (Lawson and Hanson, 1974)."""
        while len(wrong := np.flatnonzero(self.signs * (aim := self.solve(free, coef))[:, 0] < 0)):
            rooms = coef[wrong, 0] / (coef - aim)[wrong, 0]
            coef = within_signs(coef + rooms.min() * (aim - coef), self.signs)
            blocked = wrong[rooms == rooms.min()]
            coef[blocked], free = 0, free & ~np.isin(np.arange(len(free)), blocked)
        return aim


def within_signs(coef: Array, signs: Array) -> Array:
    return np.where(signs[:, None] * coef < 0, 0.0, coef)


def solve_with_signs(
    rows: Rows, penalty: Array, ridge: float, signs: Array, effort: Effort, start: Array
) -> Solution:
    """Minimise the loss of `solve_ridge` subject to signs·coef ≥ 0. Every round satisfies that."""
    if choose_method(rows) == "direct":
        rows = replace(rows, summary=rows.moments)
    problem, coef = _Problem(rows, penalty, ridge, signs, effort), within_signs(start, signs)
    loss, descent = problem.measure(coef)
    for n_iter in range(1, effort.max_iter + 1):
        is_pulled = signs * descent > 1e-10 * rows.total
        if n_iter > 1 and not (is_pulled & (coef[:, 0] == 0)).any():
            return Solution(coef, n_iter - 1)
        free = (signs == 0) | (coef[:, 0] != 0) | is_pulled
        for step in (problem.bold_step, problem.safe_step):
            value, slope = problem.measure(trial := step(free, coef))
            if value < loss:
                break
        else:
            return Solution(coef, n_iter)
        progress, coef, loss, descent = loss - value, trial, value, slope
        if progress < effort.tol**2 * rows.total:
            return Solution(coef, n_iter)
    return Solution(coef, effort.max_iter, (progress / rows.total) ** 0.5)
