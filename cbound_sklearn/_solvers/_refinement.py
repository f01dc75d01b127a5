"""Go on from a least-squares fit to the one-sided loss, with no new factorisation.

The loss curves about as the squared loss does, times the share of the rows that it charges. So the
pilot's spectrum preconditions conjugate gradients, and all classes share each pass over the rows.
"""

import numpy as np

from .._matrices._rows import Rows
from .._utils import Array, row_chunks
from ._pilot import Pilot
from ._result import Effort, Solution

_LINE_STEPS = 3
# The share of charged rows is measured again after so many steps.
_RESTART = 10
# Rows are worked on in blocks of about this many scores, which stay in the processor's cache.
_BLOCK_SCORES = 1 << 15


def refine_one_sided(
    pilot: Pilot, rows: Rows, ridge: float, effort: Effort, start: Array
) -> tuple[Solution, Array]:
    """Return the solution, and about the leverage of a charged row for each score."""
    problem, basis, values = pilot.problem, pilot.spectrum.basis, pilot.spectrum.eigenvalues
    ridges, coef = ridge * pilot.penalty[:, None], start
    slack = _Slack(rows, coef)
    direction = guided = np.zeros_like(coef)
    size, value, progress, n_iter = np.ones(coef.shape[1]), np.inf, np.inf, 0
    while True:
        loss, totals, descent = slack.measure()
        value, previous = loss + np.vdot(ridges * coef, coef), value
        progress = 1 - value / previous if value > 1e-12 * rows.total else 0.0
        if progress < effort.tol or n_iter == effort.max_iter:
            break
        if not n_iter % _RESTART:
            curvatures, known = values[:, None] * totals / problem.total + ridge, totals
        descent -= ridges * coef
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
        pull, stiffness = _dots(ridges * coef, direction), _dots(ridges * direction, direction)
        coef, n_iter = coef + slack.advance(direction, pull, stiffness) * direction, n_iter + 1

    # The charged rows can fit fewer parameters than the spectrum of all rows would say.
    degrees = 1 + np.array([pilot.spectrum.degrees(ridge * problem.total / t) for t in totals])
    shortfall = 0.0 if progress < effort.tol else float(progress)
    return Solution(coef, max(n_iter, 1), shortfall), degrees / (totals + degrees / 2)


def _dots(first: Array, second: Array) -> Array:
    return np.asarray(np.einsum("ik,ik->k", first, second))


class _Slack:
    """How far each score falls short of its target. It is charged for where that is positive."""

    def __init__(self, rows: Rows, coef: Array) -> None:
        self.votes, self.weights = rows.votes, rows.row_weights
        self.signs = np.where(rows.targets > 0, np.int8(1), np.int8(-1))
        self.values = rows.targets - self.votes.product(coef)
        self.values *= self.signs
        self.blocks = row_chunks(len(rows), _BLOCK_SCORES // coef.shape[1])

    def measure(self) -> tuple[float, Array, Array]:
        """Return the loss, and for each score the charged weight and half the downhill slope."""
        loss, totals, pulls = 0.0, np.zeros(self.values.shape[1]), np.empty_like(self.values)
        for block in self.blocks:
            slack, weights = self.values[block], self.weights[block]
            pull = np.maximum(slack, 0, out=pulls[block])
            totals += weights @ (slack > 0)
            pull *= weights[:, None]
            loss += float(np.einsum("ik,ik", pull, slack))
            pull *= self.signs[block]
        return loss, np.maximum(totals, 1.0), self.votes.transposed_product(pulls)

    def advance(self, direction: Array, pull: Array, stiffness: Array) -> Array:
        """Move each score toward the least loss along its direction, and return how far."""
        gains, step = self.votes.product(direction), np.zeros_like(pull)
        gains *= self.signs
        for _ in range(_LINE_STEPS):  # by Newton's method
            slope, curvature = pull + step * stiffness, stiffness + 1e-300
            for block in self.blocks:
                gain, weights = gains[block], self.weights[block]
                left = self.values[block] - step * gain
                charged = gain * (left > 0)
                slope -= weights @ (charged * left)
                curvature += weights @ (charged * gain)
            step = step - slope / curvature
        gains *= step
        self.values -= gains
        return step
