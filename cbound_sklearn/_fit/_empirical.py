"""What is measured on the frozen vote and guarantees nothing: its temperature and statistics."""

from dataclasses import replace

import numpy as np

from .._matrices._layout import Layout, gap_sums, statistics_from_sums
from .._matrices._rows import SAMPLE_ROWS, Rows, pool
from .._solvers._calibration import fit_softmax, left_out_scores
from .._solvers._result import Solution
from .._utils import Array, row_chunks
from ..bounds._statistics import VoteStatistics
from ._objectives._objective import Posterior, WeighingProblem

# With no rows to fit it on. Too sharp a vote has a C-bound below four times its error, and too
# soft a one has none of any use.
_USUAL_SHARPNESS = 5.0


def fit_sharpness(
    problem: WeighingProblem, reserved: Rows | None, posterior: Posterior, coef: Array
) -> float:
    """Fit the temperature where the vote is nearest to out of sample. It changes no prediction."""
    layout, parts, degrees = problem.layout, problem.parts, posterior.solution.degrees
    if (problem.in_sample or posterior.memorised) and reserved is not None and reserved.total:
        parts, degrees = [reserved], 0.0 if problem.reserved is None else degrees
    elif posterior.sharpness:
        return posterior.sharpness
    elif problem.in_sample:
        degrees = max(degrees, min(layout.n_columns, 0.3 * parts[0].total))
    sample = pool([part.thinned(SAMPLE_ROWS) for part in parts], keep_rows=True)
    vote = layout.centred(sample.votes.product(coef))
    if problem.out_of_bag is not None:
        vote = vote / problem.out_of_bag.share
    weights = sample.row_weights[:, None]
    fit, size = (weights * vote * sample.targets).sum(), (weights * vote**2).sum()
    if size < 1e-24 * sample.total:
        return 1.0
    # On the scale of the targets, the left-out formula applies and the prior on the slope is weak.
    stretch = max(fit / size, 0.1 * np.sqrt(sample.total / size))
    leverage = degrees / sum(part.total for part in problem.parts)
    scores = left_out_scores(sample, stretch * vote, leverage)
    slope, _ = fit_softmax(scores, sample.labels, sample.row_weights, with_offsets=False)
    return float(stretch * slope)


def blind_sharpness(
    problem: WeighingProblem, posterior: Posterior, coef: Array, sharpness: float
) -> float:
    """Return a temperature that no reserved row has shaped, for a Q that none has shaped."""
    if problem.reserved is None and not (problem.in_sample or posterior.memorised):
        return sharpness
    if problem.base is None or not problem.base.total:
        return _USUAL_SHARPNESS
    blind = replace(problem, parts=[problem.base], reserved=None)
    return fit_sharpness(blind, None, Posterior(posterior.q, Solution(posterior.q)), coef)


def empirical_statistics(parts: list[Rows], layout: Layout, coef: Array) -> VoteStatistics:
    sums = np.asarray(sum(_gap_sums(p, layout, coef) for p in parts))
    if layout.n_classes > 2:
        # In a stream the last sum is an estimate, which must not contradict the exact ones.
        kappa, (gap, agreement) = 1 - 1 / layout.n_classes, sums[1:3] / sums[0]
        r, brier, rest = kappa - gap, (kappa + agreement) / 2 - gap, kappa**2 - 2 * kappa * gap
        joint_error = min(max(sums[3] / sums[0] + rest, r**2, brier), r, 2 * kappa * brier)
        sums[3] = sums[0] * (joint_error - rest)
    return statistics_from_sums(sums, sum(map(len, parts)), layout.n_classes)


def _gap_sums(rows: Rows, layout: Layout, coef: Array) -> Array:
    """Use the moments if they suffice or are all there is, and a pass over the rows otherwise."""
    reach = rows.votes.reach(coef)
    if layout.n_classes == 2 and rows.has_moments:
        coef = coef / reach
        agreement = (coef * rows.gram_product(coef)).sum() / 2
        return np.array([rows.total, (coef * rows.cross).sum() / 2, agreement, agreement / 2])
    spans = row_chunks(len(rows), 1 << 17)
    chunks = map(rows.take, spans) if len(spans) > 1 else [rows]
    votes = ((layout.centred(each.votes.product(coef)) / reach, each) for each in chunks)
    sums = np.asarray(sum(gap_sums(vote, each.labels, each.weights) for vote, each in votes))
    if rows.summary is None:
        return sums
    centred = layout.centred(coef / reach)
    agreement = (centred * rows.gram_product(centred)).sum()
    squared_gap = agreement * sums[3] / (sums[2] or 1.0)
    return np.array([rows.total, (centred * rows.cross).sum(), agreement, squared_gap])
