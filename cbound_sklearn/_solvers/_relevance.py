"""Penalise each input feature by how little it matters, so that noise columns cost little."""

import numpy as np

from .._matrices._rows import Rows
from .._utils import Array
from ._centred import CentredProblem, choose_method
from ._spectrum import Spectrum

# A feature's importance shows on a few of its thresholds, at a fraction of the cost.
_COARSE_THRESHOLDS = 6
# Each feature's estimate is pulled to the average as if by this many degrees of freedom.
_PRIOR_DEGREES = 0.5


def reweigh(rows: Rows, penalty: Array, features: Array) -> Array:
    """Return the penalty divided by each feature's relevance, from MacKay's evidence update."""
    _, first, features = np.unique(features, return_index=True, return_inverse=True)
    if len(first) <= 2:
        return penalty
    stride = np.maximum(np.round(penalty / _COARSE_THRESHOLDS), 1).astype(np.intp)
    rank = np.arange(len(penalty)) - first[features]
    columns = np.flatnonzero(rank % stride == stride // 2)
    coarse, owners = rows.select(columns), features[columns]
    method = choose_method(coarse)
    if method == "matrix-free":
        return penalty

    problem = CentredProblem(coarse, (penalty / stride)[columns], method)
    spectrum = Spectrum.of(problem, method)
    ridge = spectrum.best_ridge(problem.cross, problem.variation, problem.total)
    squares = np.square(spectrum.solve(problem.cross, ridge)).sum(axis=1)
    known = spectrum.basis**2 @ (spectrum.eigenvalues / (spectrum.eigenvalues + ridge))
    if squares.sum() < 1e-20:
        return penalty
    squares, known = (np.bincount(owners, each, len(first)) for each in (squares, known))
    relevance = (squares * known.sum() / squares.sum() + _PRIOR_DEGREES) / (known + _PRIOR_DEGREES)
    return np.asarray(penalty / relevance[features])
