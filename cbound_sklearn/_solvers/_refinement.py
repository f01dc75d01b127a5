"""Go on from a least-squares fit to the one-sided loss, with no new factorisation.

The loss curves about as the squared loss does, times the share of the rows that it charges. So the
pilot's spectrum preconditions conjugate gradients, and all classes share each pass over the rows.
"""

from dataclasses import replace

import numpy as np

from .._matrices._matrix import charged
from .._matrices._rows import Rows
from .._utils import Array
from ._pilot import Pilot
from ._result import Effort, Solution

_LINE_STEPS = 3
# The share of charged rows is measured again after so many steps.
_RESTART = 10
# So many rows tell how the slope changes along a direction. Its first value is from all of them.
_LINE_ROWS = 20_000
# Of very many rows, one in so many first bring the solution near. The last steps on all of them
# would change no error measurably, so the tolerance is looser.
_FIRST_PART, _LOOSER = 8, 10


def refine_one_sided(
    pilot: Pilot, rows: Rows, ridge: float, effort: Effort, start: Array
) -> tuple[Solution, Array]:
    """Return the solution, and about the leverage of a charged row for each score."""
    if len(rows) > 2 * _FIRST_PART * _LINE_ROWS:
        effort, some = replace(effort, tol=_LOOSER * effort.tol), len(rows) // _FIRST_PART
        start = _descend(pilot, rows.thinned(some), ridge, effort, start)[0].coef
    return _descend(pilot, rows, ridge, effort, start)


def _descend(
    pilot: Pilot, rows: Rows, ridge: float, effort: Effort, start: Array
) -> tuple[Solution, Array]:
    problem, basis, values = pilot.problem, pilot.spectrum.basis, pilot.spectrum.eigenvalues
    ridges, coef = ridge * pilot.penalty[:, None], start
    sample = rows.thinned(_LINE_ROWS if len(rows) > 3 * _LINE_ROWS else len(rows))
    scores, weights = sample.votes.product(coef), rows.row_weights
    direction = guided = np.zeros_like(coef)
    size, value, progress, n_iter = np.ones(coef.shape[1]), np.inf, np.inf, 0
    while True:
        if len(sample) < len(rows):
            sums, descent = rows.votes.one_sided_pass(coef, rows.labels, weights)
        else:
            pulls, sums = charged(scores, rows.labels, weights)
            descent = rows.votes.transposed_product(pulls)
        loss, totals = sums[0].sum(), np.maximum(sums[1], 1.0)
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
        gains, stiffness = sample.votes.product(direction), _dots(ridges * direction, direction)
        factor = rows.total / (sample.total or 1.0)
        step = _step_lengths(sample, factor, scores, gains, -_dots(descent, direction), stiffness)
        coef, scores, n_iter = coef + step * direction, scores + step * gains, n_iter + 1

    # The charged rows can fit fewer parameters than the spectrum of all rows would say.
    degrees = 1 + np.array([pilot.spectrum.degrees(ridge * problem.total / t) for t in totals])
    shortfall = 0.0 if progress < effort.tol else float(progress)
    return Solution(coef, max(n_iter, 1), shortfall), degrees / (totals + degrees / 2)


def _dots(first: Array, second: Array) -> Array:
    return np.asarray(np.einsum("ik,ik->k", first, second))


def _step_lengths(
    sample: Rows, factor: float, scores: Array, gains: Array, slope: Array, stiffness: Array
) -> Array:
    """Return how far each score should move, by Newton's method from this slope at the start.

    A row of the sample stands for `factor` rows, and `stiffness` is the penalty's curvature.
    """
    step, start, weights = np.zeros_like(slope), None, sample.row_weights
    for _ in range(_LINE_STEPS):
        pulls = charged(scores + step * gains, sample.labels, weights)[0]
        pull = factor * _dots(pulls, gains)
        start = pull if start is None else start
        curvature = factor * weights @ np.square(gains * (pulls != 0))
        step = step - (slope + step * stiffness + start - pull) / (curvature + stiffness + 1e-300)
    return step
