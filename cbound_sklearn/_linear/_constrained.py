"""Least squares under constraints: no negative weight, set signs, few voters, or MinCq's."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear, nnls

from .._utils._arrays import Array, Coef, PerColumn, PerVoter
from ._layout import Layout
from ._matrices import FeatureMatrix
from ._ridge import Effort, Solution, Spectrum, choose_method, solve_ridge
from ._rows import Moments, Rows

# --- Weigh members, which have no complements: non-negative least squares, shrunk to the prior.


@dataclass(frozen=True)
class Shrinkage:
    """The penalty ridge·Σ penalty_i·(coef_i - anchor_i)²."""

    anchor: Coef
    penalty: PerColumn
    ridge: float


class MemberProblem:
    """min Σ weight·‖target - score‖² + shrinkage over coef ≥ 0.

    The anchor is the best multiple of the prior. Boosting's weights were fitted to these very rows
    and overfit them, so with `boosted` the anchor is 0 and the ridge is doubled.
    """

    def __init__(
        self, moments: Moments, prior: PerVoter, target_square: float, *, boosted: bool
    ) -> None:
        self.moments = moments
        self.boosted = boosted
        # A member that the ensemble trusts more may move further.
        self.penalty = 1 / (len(prior) * prior)
        self.scale = self.penalty**-0.5
        fit = float(prior @ moments.cross[:, 0])
        size = float(prior @ moments.gram @ prior)
        if not boosted and fit > 0 and size > 1e-12 * moments.total:
            stretch = fit / size
        else:
            stretch = 0.0
        self.anchor = stretch * prior[:, None]
        self.cross = self.scale[:, None] * (moments.cross - moments.gram @ self.anchor)
        self.variation = moments.total * target_square - stretch * fit
        whitened = moments.gram * self.scale * self.scale[:, None]
        self.spectrum = Spectrum.of_matrix(whitened, moments.total)

    def best_ridge(self) -> float:
        ridge = self.spectrum.best_ridge(self.cross, self.variation, self.moments.total)
        return 2 * ridge if self.boosted else ridge

    def solve(self, ridge: float) -> Solution:
        spectrum = self.spectrum
        degrees = self.spectrum.degrees(ridge)
        coef = self.anchor + self.scale[:, None] * spectrum.solve(self.cross, ridge)
        if (coef >= 0).all():
            return Solution(coef, degrees=degrees)
        # The loss is the squared distance from that unconstrained optimum in this factor's metric.
        roots = np.sqrt(spectrum.eigenvalues + ridge) - np.sqrt(ridge)
        basis = np.asarray(spectrum.basis)
        factor = (basis * roots) @ basis.T + np.sqrt(ridge) * np.eye(len(coef))
        unconstrained = factor @ (coef[:, 0] / self.scale)
        u = nnls(factor, unconstrained, maxiter=50 * len(coef) + 100)[0]
        n_positive = float((u > 0).sum())
        return Solution((self.scale * u)[:, None], degrees=min(degrees, n_positive))


# --- Ridge regression for two classes in which some coefficients have a set sign.
#
# It is an active-set method. Each round frees the zeros that would move the right way, solves the
# plain problem on the free columns, and fixes at zero those that came out with the wrong sign.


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


# --- Forward selection of a few voters, with every weight refitted at each step.


def _gram_column(rows: Rows, layout: Layout, entry: int) -> Array:
    unit = np.zeros((layout.n_columns, 1))
    unit[entry // layout.shape[1]] = 1
    column = rows.gram_product(unit)
    n_scores = layout.shape[1]
    if n_scores == 1:
        return column[:, 0]
    # A voter for one class takes from all the others what it gives to that one.
    by_score = (np.arange(n_scores) == entry % n_scores) - 1 / n_scores
    return np.outer(column, by_score).ravel()


def _gram_diagonal(rows: Rows, layout: Layout) -> Array:
    if rows.has_moments or not isinstance(rows.votes, FeatureMatrix):
        diagonal = np.diag(rows.moments.gram)
    else:
        diagonal = np.empty(layout.n_columns)
        for indices, blocks in rows.votes.diagonal_blocks(rows.weights):
            diagonal[indices] = np.diagonal(blocks, axis1=1, axis2=2)
    n_scores = layout.shape[1]
    if n_scores == 1:
        return diagonal
    return np.repeat(diagonal, n_scores) * (1 - 1 / n_scores)


def select_voters(
    rows: Rows, layout: Layout, ridges: PerColumn, limit: int, *, with_constant: bool = False
) -> Array:
    """Return a mask, in the shape of the coefficients, of at most `limit` voters.

    Each step takes the voter that lowers the penalised loss most once all the weights are refitted.
    `ridges` is each column's penalty. A weight that has a set sign must come out with it.
    """
    penalties = np.repeat(ridges, layout.shape[1])
    diagonal = _gram_diagonal(rows, layout) + penalties
    # What is left of each candidate, and of its fit to the target, beside those already taken.
    norms = diagonal.copy()
    fits = rows.cross.ravel().copy()
    chosen = np.zeros(len(fits), dtype=bool)
    signs = layout.signs.ravel()
    factor = np.zeros((min(limit, len(fits)), len(fits)))
    for step in range(len(factor)):
        usable = ~chosen & (norms > 1e-9 * diagonal) & (signs * fits >= 0)
        gains = np.divide(fits**2, norms, out=np.zeros_like(fits), where=usable)
        if with_constant and not step:
            gains[0] = np.inf
        if gains.max() <= 1e-12 * rows.total:
            break
        entry = int(np.argmax(gains >= gains.max() * (1 - 1e-9)))  # the first, despite rounding
        explained = factor[:step].T @ factor[:step, entry]
        column = _gram_column(rows, layout, entry) - explained
        factor[step] = column / np.sqrt(norms[entry])
        fits -= factor[step] * fits[entry] / np.sqrt(norms[entry])
        norms -= factor[step] ** 2
        chosen[entry] = True
    if not chosen.any():
        chosen[np.argmax(fits)] = True
    return chosen.reshape(layout.shape)


def solve_on_support(rows: Rows, layout: Layout, ridges: PerColumn, support: Coef) -> Coef:
    """Return the penalised least-squares coefficients that are zero outside `support`."""
    entries = np.flatnonzero(support)
    gram = np.array([_gram_column(rows, layout, entry)[entries] for entry in entries.tolist()])
    # The last term keeps the factorisation alive when the chosen voters coincide on these rows.
    gram += np.diag(ridges[entries // layout.shape[1]] + 1e-12 * rows.total)
    factor = cholesky(gram)
    target = solve_triangular(factor, rows.cross.ravel()[entries], trans="T")
    coef = np.zeros(support.shape)
    if not layout.signed:
        coef[support] = nnls(factor, target)[0]
    elif layout.directions is None:
        coef[support] = solve_triangular(factor, target)
    else:
        limits = layout.limits(support)
        coef[support] = np.clip(lsq_linear(factor, target, limits, method="bvls").x, *limits)
    return coef
