"""Forward selection of a few voters, with every weight refitted at each step."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear, nnls

from .._utils._arrays import Array, Coef, PerColumn
from ._layout import Layout
from ._matrices import FeatureMatrix
from ._rows import Rows


def _gram_column(rows: Rows, layout: Layout, entry: int) -> Array:
    unit = np.zeros((layout.n_columns, 1))
    unit[entry // layout.shape[1]] = 1
    column = rows.gram_product(unit)
    n_scores = layout.shape[1]
    if n_scores == 1:
        return column[:, 0]
    # A voter for one class takes from all the others what it gives to that one.
    by_score = (np.arange(n_scores) == entry % n_scores) - 1 / n_scores
    return np.outer(column, by_score).ravel()


def _gram_diagonal(rows: Rows, layout: Layout) -> Array:
    if rows.has_moments or not isinstance(rows.votes, FeatureMatrix):
        diagonal = np.diag(rows.moments.gram)
    else:
        diagonal = np.empty(layout.n_columns)
        for indices, blocks in rows.votes.diagonal_blocks(rows.weights):
            diagonal[indices] = np.diagonal(blocks, axis1=1, axis2=2)
    n_scores = layout.shape[1]
    if n_scores == 1:
        return diagonal
    return np.repeat(diagonal, n_scores) * (1 - 1 / n_scores)


def select_voters(
    rows: Rows, layout: Layout, ridges: PerColumn, limit: int, *, with_constant: bool = False
) -> Array:
    """Return a mask, in the shape of the coefficients, of at most `limit` voters.

    Each step takes the voter that lowers the penalised loss most once all the weights are refitted.
    `ridges` is each column's penalty. A weight that has a set sign must come out with it.
    """
    penalties = np.repeat(ridges, layout.shape[1])
    diagonal = _gram_diagonal(rows, layout) + penalties
    # What is left of each candidate, and of its fit to the target, beside those already taken.
    norms = diagonal.copy()
    fits = rows.cross.ravel().copy()
    chosen = np.zeros(len(fits), dtype=bool)
    signs = layout.signs.ravel()
    factor = np.zeros((min(limit, len(fits)), len(fits)))
    for step in range(len(factor)):
        usable = ~chosen & (norms > 1e-9 * diagonal) & (signs * fits >= 0)
        gains = np.divide(fits**2, norms, out=np.zeros_like(fits), where=usable)
        if with_constant and not step:
            gains[0] = np.inf
        if gains.max() <= 1e-12 * rows.total:
            break
        entry = int(np.argmax(gains >= gains.max() * (1 - 1e-9)))  # the first, despite rounding
        explained = factor[:step].T @ factor[:step, entry]
        column = _gram_column(rows, layout, entry) - explained
        factor[step] = column / np.sqrt(norms[entry])
        fits -= factor[step] * fits[entry] / np.sqrt(norms[entry])
        norms -= factor[step] ** 2
        chosen[entry] = True
    if not chosen.any():
        chosen[np.argmax(fits)] = True
    return chosen.reshape(layout.shape)


def solve_on_support(rows: Rows, layout: Layout, ridges: PerColumn, support: Coef) -> Coef:
    """Return the penalised least-squares coefficients that are zero outside `support`."""
    entries = np.flatnonzero(support)
    gram = np.array([_gram_column(rows, layout, entry)[entries] for entry in entries.tolist()])
    # The last term keeps the factorisation alive when the chosen voters coincide on these rows.
    gram += np.diag(ridges[entries // layout.shape[1]] + 1e-12 * rows.total)
    factor = cholesky(gram)
    target = solve_triangular(factor, rows.cross.ravel()[entries], trans="T")
    coef = np.zeros(support.shape)
    if not layout.signed:
        coef[support] = nnls(factor, target)[0]
    elif layout.directions is None:
        coef[support] = solve_triangular(factor, target)
    else:
        limits = layout.limits(support)
        coef[support] = np.clip(lsq_linear(factor, target, limits, method="bvls").x, *limits)
    return coef
