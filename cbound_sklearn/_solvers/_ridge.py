"""Solve the ridge problem for one penalty: directly, in the dual, or without any matrix."""

import numpy as np

from .._matrices._rows import Rows
from .._utils import Array, row_chunks
from ._centred import CentredProblem, choose_method
from ._result import Effort, Solution
from ._spectrum import Spectrum

# The algebra within a block grows as the square of its size.
_BLOCK_SIZE = 32
# Steps beyond this precision follow rounding errors, which with no ridge grow without limit.
_FINEST_TOL = 1e-11


def solve_ridge(
    rows: Rows,
    penalty: Array,
    ridge: float,
    effort: Effort,
    start: Array | None = None,
    *,
    count_degrees: bool = False,
) -> Solution:
    """Minimise Σ weight·‖target - score‖² + ridge·Σ penalty_i·‖coef_i‖²."""
    method = choose_method(rows)
    problem = CentredProblem(rows, penalty, method)
    if method == "matrix-free":
        return conjugate_gradients(problem, Spectrum.of(problem, method), ridge, effort, start)

    if _is_singular(problem, ridge):
        spectrum = Spectrum.of(problem, method)
        u = spectrum.solve(problem.cross, ridge)
        return Solution(problem.coefficients(u), degrees=1 + spectrum.degrees(ridge))

    # NumPy's LU and not SciPy's Cholesky: each library has its own pool of BLAS threads, and on a
    # small machine switching between them costs more than the factorisation.
    matrix = problem.covariance() if method == "direct" else problem.design @ problem.design.T
    matrix[np.diag_indices_from(matrix)] += ridge
    if method == "direct":
        u = np.linalg.solve(matrix, problem.cross)
    else:
        u = problem.design.T @ np.linalg.solve(matrix, problem.residual_targets)
    degrees = 1 + len(matrix) - ridge * np.trace(np.linalg.inv(matrix)) if count_degrees else 0.0
    return Solution(problem.coefficients(u), degrees=degrees)


def _is_singular(problem: CentredProblem, ridge: float) -> bool:
    """Say whether the ridge is too small to tell from rounding."""
    return bool(ridge <= 1e-10 * problem.total * (problem.scale @ problem.scale))


def conjugate_gradients(
    problem: CentredProblem, guide: Spectrum, ridge: float, effort: Effort, start: Array | None
) -> Solution:
    """Solve by products alone, preconditioned by an approximate spectrum of the problem.

    SciPy's `cg` takes one right-hand side. Here all classes share each pass over the data, and
    each steps along the directions of the others in its block too (O'Leary, 1980). Features that
    tell classes apart are correlated along those very directions, so this saves passes.
    """
    tol = max(effort.tol, _FINEST_TOL)
    complement = ridge or guide.eigenvalues.max(initial=1.0)
    # With no ridge, a block can combine its directions into one of no curvature, and diverge.
    blocks = row_chunks(problem.cross.shape[1], 1 if _is_singular(problem, ridge) else _BLOCK_SIZE)

    def precondition(residual: Array) -> Array:
        along = guide.basis.T @ residual
        gains = 1 / (guide.eigenvalues + ridge) - 1 / complement
        return np.asarray(guide.basis @ (along * gains[:, None]) + residual / complement)

    u, residual = np.zeros_like(problem.cross), problem.cross.copy()
    reference = max(float(np.vdot(residual, precondition(residual))), 1e-20 * problem.total)
    if start is not None and start[1:].any():
        u = problem.coordinates(start)
        residual -= problem.covariance_product(u) + ridge * u
    directions = precondition(residual)
    size, n_iter = float(np.vdot(residual, directions)), 0
    while size > tol**2 * reference and n_iter < effort.max_iter:
        images = problem.covariance_product(directions) + ridge * directions
        size, n_iter = 0.0, n_iter + 1
        for block in blocks:
            span, image, left = directions[:, block], images[:, block], residual[:, block]
            # The classes' targets add up to zero, so their directions may be dependent.
            inverse = np.linalg.pinv(span.T @ image, 1e-10, hermitian=True)
            steps = inverse @ (span.T @ left)
            u[:, block] += span @ steps
            left -= image @ steps
            guided = precondition(left)
            size += float(np.vdot(left, guided))
            directions[:, block] = guided - span @ (inverse @ (image.T @ guided))
    error = float(np.sqrt(max(size, 0) / reference))
    return Solution(problem.coefficients(u), max(n_iter, 1), error if error > tol else 0.0)
