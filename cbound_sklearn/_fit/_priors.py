"""The Gaussian prior of the margin bound, for objectives that do not make their own."""

import numpy as np

from .._matrices._gaussian import GaussianPrior
from .._solvers._nonnegative import MemberProblem
from .._solvers._pilot import fit_pilot
from ._objectives._objective import WeighingProblem


def gaussian_prior(problem: WeighingProblem) -> GaussianPrior:
    """Centre it on a least-squares fit to the base rows if there are any, and else on P."""
    layout, base, weights = problem.layout, problem.base, problem.prior
    if problem.penalty is not None:
        assert base is not None
        effort = problem.settings.effort
        pilot = fit_pilot(base, *problem.penalty, effort, adapt=False, least_ridge=0.0)
        return pilot.gaussian(pilot.solution.coef)
    if layout.signed:
        variances = np.full(layout.n_columns, 1 / layout.n_columns)
        return GaussianPrior.around(np.zeros(layout.shape), variances)
    if base is None:
        return GaussianPrior.around(weights[:, None], weights)
    squares = MemberProblem(base.moments, weights, base.target_square, boosted=problem.in_sample)
    ridge, spectrum = squares.best_ridge(), squares.spectrum
    centre, basis = squares.solve(ridge).coef, np.asarray(spectrum.basis)
    prior = GaussianPrior(centre, squares.scale, 0 * weights, basis, spectrum.eigenvalues, ridge)
    return prior.measured_on(base)
