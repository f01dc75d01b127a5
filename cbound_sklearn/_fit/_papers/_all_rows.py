"""Minimise the loss that the prior rows chose for stumps or kernels again, on all the rows."""

from dataclasses import replace

import numpy as np

from ..._linear._calibration import fit_softmax
from ..._linear._rows import pool
from .._least_squares import fit_prior_rows
from .._objectives import WeighingProblem
from ._gaussian_prior import prior_around_pilot
from ._price import PricedPosterior


def weigh_features_on_all_rows(
    problem: WeighingProblem, *, one_sided: bool | None
) -> PricedPosterior:
    assert problem.bound_rows is not None
    alpha = problem.settings.alpha
    fit, warm_start = fit_prior_rows(problem, one_sided=one_sided)
    loss = fit.loss
    pilot = loss.pilot
    prior_coef = fit.solution.coef
    centre = fit.adjusted(prior_coef) if alpha is None else pilot.solution.coef
    gaussian = prior_around_pilot(pilot, centre)

    # Until they are fitted, the bound rows are as good for the slope as left-out prior rows.
    bound_rows = problem.bound_rows.select(pilot.columns)
    unseen_scores = np.vstack([fit.unseen, loss.scores(bound_rows, prior_coef)])
    slope, _ = fit_softmax(
        unseen_scores @ fit.remix + fit.offsets,
        np.concatenate([fit.sample.labels, bound_rows.labels]),
        np.concatenate([fit.weights, bound_rows.row_weights]),
        with_offsets=False,
    )

    bound_rows = bound_rows.reweighed(loss.factors)
    total = pilot.rows.total + bound_rows.total
    if alpha is not None:
        loss = replace(loss, ridge=alpha * total)
    all_rows = pool([pilot.rows, bound_rows], keep_rows=loss.is_one_sided)
    solution, _ = loss.minimise(all_rows, prior_coef)
    posterior = fit.posterior(solution, slope, total)
    return PricedPosterior.of(posterior, warm_start=warm_start, gaussian=gaussian)
