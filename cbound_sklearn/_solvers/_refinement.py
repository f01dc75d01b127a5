"""Go on from a least-squares fit to the one-sided loss, with no new factorisation.

The loss curves about as the squared loss does, times the share of the rows that it charges. So the
pilot's spectrum preconditions conjugate gradients, and all classes share each pass over the rows.
"""

import numpy as np

from .._compiled._one_sided import charge
from .._matrices._matrix import targets
from .._matrices._rows import Rows
from .._utils import Array, row_chunks
from ._pilot import Pilot
from ._result import Effort, Solution

_LINE_STEPS = 3
# The share of charged rows is measured again after so many steps.
_RESTART = 10
# Rows are worked on in blocks of about this many scores, which stay in the processor's cache.
_BLOCK_SCORES = 1 << 18
# So many rows tell how the slope changes along a direction. Its first value is from all of them.
_LINE_ROWS = 20_000


def refine_one_sided(
    pilot: Pilot, rows: Rows, ridge: float, effort: Effort, start: Array
) -> tuple[Solution, Array]:
    """Return the solution, and about the leverage of a charged row for each score."""
    problem, basis, values = pilot.problem, pilot.spectrum.basis, pilot.spectrum.eigenvalues
    ridges, coef = ridge * pilot.penalty[:, None], start
    sample = rows.thinned(_LINE_ROWS)
    scores, chunks = (
        sample.votes.product(coef),
        row_chunks(len(rows), _BLOCK_SCORES // coef.shape[1]),
    )
    blocks = [rows.take(some) for some in chunks] if len(rows) > len(sample) else []
    direction = guided = np.zeros_like(coef)
    size, value, progress, n_iter = np.ones(coef.shape[1]), np.inf, np.inf, 0
    while True:
        parts = [_measure(each, each.votes.product(coef)) for each in blocks]
        parts = parts or [_measure(sample, scores)]
        loss, totals, descent = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
        totals = np.maximum(totals, 1.0)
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
        step = _line_search(sample, factor, scores, gains, -_dots(descent, direction), stiffness)
        coef, scores, n_iter = coef + step * direction, scores + step * gains, n_iter + 1

    # The charged rows can fit fewer parameters than the spectrum of all rows would say.
    degrees = 1 + np.array([pilot.spectrum.degrees(ridge * problem.total / t) for t in totals])
    shortfall = 0.0 if progress < effort.tol else float(progress)
    return Solution(coef, max(n_iter, 1), shortfall), degrees / (totals + degrees / 2)


def _dots(first: Array, second: Array) -> Array:
    return np.asarray(np.einsum("ik,ik->k", first, second))


def _charged(rows: Rows, scores: Array) -> tuple[Array, Array]:
    """Return each score's weighted shortfall and, for each column, its loss and charged weight."""
    pulls, sums = np.empty(scores.shape), np.zeros((2, scores.shape[1]))
    weights, aims = (
        np.ascontiguousarray(rows.row_weights, float),
        targets(np.arange(rows.n_classes), rows.n_classes),
    )
    charge(scores, rows.labels.astype(np.intp), weights, aims, pulls, sums)
    return pulls, sums


def _measure(rows: Rows, scores: Array) -> tuple[float, Array, Array]:
    """Return the loss, and for each score the charged weight and half the downhill slope."""
    pulls, sums = _charged(rows, scores)
    return sums[0].sum(), sums[1], rows.votes.transposed_product(pulls)


def _line_search(
    sample: Rows, factor: float, scores: Array, gains: Array, slope: Array, stiffness: Array
) -> Array:
    """Return how far each score should move, by Newton's method from this slope at the start.

    A row of the sample stands for `factor` rows, and `stiffness` is the penalty's curvature.
    """
    step, start = np.zeros_like(slope), None
    for _ in range(_LINE_STEPS):
        pulls = _charged(sample, scores + step * gains)[0]
        pull = factor * _dots(pulls, gains)
        start = pull if start is None else start
        curvature = factor * sample.row_weights @ np.square(gains * (pulls != 0))
        step = step - (slope + step * stiffness + start - pull) / (curvature + stiffness + 1e-300)
    return step
