"""Fit the slope, which turns a vote into log-odds. It changes no prediction."""

from dataclasses import replace

import numpy as np

from .._linear._calibration import fit_softmax, left_out_scores
from .._linear._ridge import Solution
from .._linear._rows import SAMPLE_ROWS, Rows, pool
from .._utils._arrays import Coef
from ._objectives import Posterior, WeighingProblem

# With no rows to fit it on. Too sharp a vote has a C-bound below four times its error, and too
# soft a one has none of any use.
_USUAL_SLOPE = 5.0


def fit_slope(
    problem: WeighingProblem, bound_rows: Rows | None, posterior: Posterior, coef: Coef
) -> float:
    """Fit the slope where the vote is nearest to out of sample. It changes no prediction."""
    layout = problem.layout
    parts = problem.parts
    degrees = posterior.solution.degrees
    if (problem.in_sample or posterior.memorised) and bound_rows is not None and bound_rows.total:
        parts = [bound_rows]
        if problem.bound_rows is None:
            degrees = 0.0
    elif posterior.slope:
        return posterior.slope
    elif problem.in_sample:
        degrees = max(degrees, min(layout.n_columns, 0.3 * parts[0].total))

    sample = pool([part.thinned(SAMPLE_ROWS) for part in parts], keep_rows=True)
    vote = layout.centred(sample.votes.product(coef))
    if problem.out_of_bag is not None:
        vote = vote / problem.out_of_bag.share
    weights = sample.row_weights[:, None]
    fit = (weights * vote * sample.targets).sum()
    size = (weights * vote**2).sum()
    if size < 1e-24 * sample.total:
        return 1.0

    # On the scale of the targets, the left-out formula applies and the prior on the slope is weak.
    stretch = max(fit / size, 0.1 * np.sqrt(sample.total / size))
    leverage = degrees / sum(part.total for part in problem.parts)
    scores = left_out_scores(sample, stretch * vote, leverage)
    slope, _ = fit_softmax(scores, sample.labels, sample.row_weights, with_offsets=False)
    return float(stretch * slope)


def fit_prior_slope(
    problem: WeighingProblem, posterior: Posterior, coef: Coef, slope: float
) -> float:
    """Return a slope that no bound row has shaped, for a Q that none has shaped."""
    if problem.bound_rows is None and not (problem.in_sample or posterior.memorised):
        return slope
    if problem.prior_rows is None or not problem.prior_rows.total:
        return _USUAL_SLOPE
    alone = replace(problem, parts=[problem.prior_rows], bound_rows=None)
    return fit_slope(alone, None, Posterior(posterior.q, Solution(posterior.q)), coef)
