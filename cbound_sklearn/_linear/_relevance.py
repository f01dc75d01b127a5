"""Penalise each input feature by how little it matters, so that noise columns cost little."""

import numpy as np

from .._utils._arrays import Array, PerColumn
from ._ridge import CentredProblem, Spectrum, choose_method
from ._rows import Rows

# A feature's importance shows on a few of its thresholds, at a fraction of the cost.
_COARSE_THRESHOLDS = 6

# Each feature's estimate is shrunk to the average as if by this many degrees of freedom.
_PRIOR_DEGREES = 0.5


def thinned_columns(penalty: PerColumn, features: PerColumn, n_kept: int) -> tuple[Array, Array]:
    """Keep about so many of each feature's thresholds. Also return how many each stands for."""
    _, first, features = np.unique(features, return_index=True, return_inverse=True)
    stride = np.maximum(np.round(penalty / n_kept), 1).astype(np.intp)
    rank_in_feature = np.arange(len(penalty)) - first[features]
    columns = np.flatnonzero(rank_in_feature % stride == stride // 2)
    return columns, stride[columns]


def reweigh(rows: Rows, penalty: PerColumn, features: PerColumn) -> Array:
    """Return the penalty divided by each feature's relevance, from MacKay's evidence update."""
    _, first, features = np.unique(features, return_index=True, return_inverse=True)
    if len(first) <= 2:
        return penalty
    columns, strides = thinned_columns(penalty, features, _COARSE_THRESHOLDS)
    coarse = rows.select(columns)
    owners = features[columns]
    method = choose_method(coarse)
    if method == "matrix-free":
        return penalty

    problem = CentredProblem(coarse, penalty[columns] / strides, method)
    spectrum = Spectrum.of(problem, method)
    ridge = spectrum.best_ridge(problem.cross, problem.variation, problem.total)
    squares = np.square(spectrum.solve(problem.cross, ridge)).sum(axis=1)
    known = spectrum.basis**2 @ (spectrum.eigenvalues / (spectrum.eigenvalues + ridge))
    if squares.sum() < 1e-20:
        return penalty
    squares = np.bincount(owners, squares, len(first))
    known = np.bincount(owners, known, len(first))
    rescaled = squares * known.sum() / squares.sum()
    relevance = (rescaled + _PRIOR_DEGREES) / (known + _PRIOR_DEGREES)
    return np.asarray(penalty / relevance[features])
