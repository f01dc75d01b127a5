"""Go on from a least-squares fit to the one-sided loss, with no new factorisation.

The loss curves about as the squared loss does, times the share of the rows that it charges. So the
pilot's spectrum preconditions conjugate gradients, and all classes share each pass over the rows.
"""

import numpy as np

from .._matrices._rows import Rows
from .._utils import Array
from ._pilot import Pilot
from ._result import Effort, Solution

_LINE_STEPS = 3
# The share of charged rows is measured again after so many steps.
_RESTART = 10


def refine_one_sided(
    pilot: Pilot, rows: Rows, ridge: float, effort: Effort, start: Array
) -> tuple[Solution, Array]:
    """Return the solution, and about the leverage of a charged row for each score."""
    problem, basis, values = pilot.problem, pilot.spectrum.basis, pilot.spectrum.eigenvalues
    weights, signs = rows.row_weights[:, None], np.sign(rows.targets)
    ridges, coef = ridge * pilot.penalty[:, None], start
    slack = signs * (rows.targets - rows.votes.product(coef))
    direction = guided = np.zeros_like(coef)
    size, value, progress, n_iter = np.ones(coef.shape[1]), np.inf, np.inf, 0
    while True:
        charged = weights * (slack > 0)
        totals, pulls = np.maximum(charged.sum(axis=0), 1.0), charged * slack
        value, previous = np.vdot(pulls, slack) + np.vdot(ridges * coef, coef), value
        progress = 1 - value / previous if value > 1e-12 * rows.total else 0.0
        if progress < effort.tol or n_iter == effort.max_iter:
            break
        if not n_iter % _RESTART:
            curvatures, known = values[:, None] * totals / problem.total + ridge, totals
        descent = rows.votes.transposed_product(pulls * signs) - ridges * coef
        whitened = problem.whiten(descent)
        along = (basis.T @ whitened) * (1 / curvatures - 1 / ridge)
        overlap, guided = (
            _dots(descent, guided),
            problem.coefficients(basis @ along + whitened / ridge, intercept=False),
        )
        guided[0] += descent[0] / known
        size, last = _dots(descent, guided), np.maximum(size, 1e-300)
        # Polak and Ribière's rule, which starts afresh when progress is slow.
        direction = guided + direction * np.maximum(size - overlap, 0) / last * bool(
            n_iter % _RESTART
        )
        gain = signs * rows.votes.product(direction)
        step = _line_search(
            slack,
            gain,
            weights,
            _dots(ridges * coef, direction),
            _dots(ridges * direction, direction),
        )
        coef, slack, n_iter = coef + step * direction, slack - step * gain, n_iter + 1

    # The charged rows can fit fewer parameters than the spectrum of all rows would say.
    degrees = 1 + np.array([pilot.spectrum.degrees(ridge * problem.total / t) for t in totals])
    shortfall = 0.0 if progress < effort.tol else float(progress)
    return Solution(coef, max(n_iter, 1), shortfall), degrees / (totals + degrees / 2)


def _dots(first: Array, second: Array) -> Array:
    return np.asarray(np.einsum("ik,ik->k", first, second))


def _line_search(slack: Array, gain: Array, weights: Array, pull: Array, stiffness: Array) -> Array:
    """Take Newton steps toward the least loss along each score's direction."""
    step, left, weighted = np.zeros(gain.shape[1]), slack, weights * gain
    for _ in range(_LINE_STEPS):
        charged = weighted * (left > 0)
        slope = pull + step * stiffness - _dots(charged, left)
        step = step - slope / (stiffness + _dots(charged, gain) + 1e-300)
        left = slack - step * gain
    return np.asarray(step)
