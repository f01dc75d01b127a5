"""Solve the ridge problem for one penalty: directly, in the dual, or without any matrix."""

import numpy as np

from .._matrices._rows import Rows
from .._utils import Array
from ._centred import CentredProblem, choose_method
from ._result import Effort, Solution
from ._spectrum import Spectrum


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

    if ridge <= 1e-10 * problem.total * (problem.scale @ problem.scale):  # singular, or as good as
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


def conjugate_gradients(
    problem: CentredProblem, guide: Spectrum, ridge: float, effort: Effort, start: Array | None
) -> Solution:
    """Solve by products alone, preconditioned by an approximate spectrum of the problem.

    SciPy's `cg` takes one right-hand side; here all classes share each pass over the data.
    """
    complement = ridge or guide.eigenvalues.max(initial=1.0)

    def precondition(residual: Array) -> Array:
        along = guide.basis.T @ residual
        gains = 1 / (guide.eigenvalues + ridge) - 1 / complement
        return np.asarray(guide.basis @ (along * gains[:, None]) + residual / complement)

    def dot(a: Array, b: Array) -> Array:
        return np.asarray(np.einsum("ij,ij->j", a, b))

    u, residual = np.zeros_like(problem.cross), problem.cross.copy()
    reference = max(float(dot(residual, precondition(residual)).sum()), 1e-20 * problem.total)
    if start is not None and start[1:].any():
        u = problem.coordinates(start)
        residual -= problem.covariance_product(u) + ridge * u
    direction = precondition(residual)
    size = dot(residual, direction)
    n_iter = 0
    while size.sum() > effort.tol**2 * reference and n_iter < effort.max_iter:
        image = problem.covariance_product(direction) + ridge * direction
        step = size / np.maximum(dot(direction, image), 1e-300)
        u += step * direction
        residual -= step * image
        guided = precondition(residual)
        size, previous = dot(residual, guided), size
        direction = guided + size / np.maximum(previous, 1e-300) * direction
        n_iter += 1
    error = float(np.sqrt(max(size.sum(), 0) / reference))
    return Solution(problem.coefficients(u), max(n_iter, 1), error if error > effort.tol else 0.0)
