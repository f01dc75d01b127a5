"""Ridge regression on the votes, which is what minimising the penalised C-bound comes to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

from .._utils._arrays import Array, Coef, PerColumn, row_chunks
from ._matrices import FeatureMatrix
from ._rows import Rows

# --- What iterative solvers are told, and what every solver answers.


@dataclass(frozen=True)
class Effort:
    tol: float
    max_iter: int


@dataclass(frozen=True)
class Solution:
    coef: Array
    n_iter: int = 1
    # How far from its tolerance the solver was, if it ran out of iterations; otherwise 0.
    shortfall: float = 0.0
    # Effective number of fitted parameters for each score, where it is known.
    degrees: float = 0.0


# --- Ridge regression on features, with the intercept eliminated and the penalty made uniform.
#
# The problem is min Σ weight·‖target - score‖² + ridge·Σ penalty_i·‖coef_i‖², where column 0 is
# constant and free. Centring the other columns and scaling them by penalty^(-1/2) leaves
# (C + ridge·I)·u = cross.

# A factorisation of this size takes about a second; beyond it, iterating is cheaper.
FACTORED_SIZE = 2100
_DUAL_ENTRIES = 1 << 25

Method = Literal["direct", "dual", "matrix-free"]


def choose_method(rows: Rows, *, has_start: bool = False) -> Method:
    """Choose a solver from the shape. Given a ridge and a good start, iterating wins sooner."""
    limit = FACTORED_SIZE * (0.62 if has_start else 1)
    n_rows = len(rows)
    n_columns = rows.votes.n_columns
    if rows.has_moments or n_columns <= min(n_rows, limit):
        return "direct"
    if n_rows <= limit and n_rows * n_columns <= _DUAL_ENTRIES:
        return "dual"
    return "matrix-free"


class CentredProblem:
    def __init__(self, rows: Rows, penalty: PerColumn, method: Method) -> None:
        assert isinstance(rows.votes, FeatureMatrix)
        self.rows = rows
        self.votes = rows.votes
        self.total = rows.total
        self.scale = np.append(0.0, penalty[1:] ** -0.5)
        if method == "direct":
            sums = rows.moments.gram[0]
        else:
            sums = rows.votes.transposed_product(rows.row_weights[:, None])[:, 0]
        self.means = np.append(0.0, sums[1:] / self.total)
        self.target_means = rows.cross[0] / self.total
        self.cross = self.whiten(rows.cross)
        self.variation = self.total * (rows.target_square - self.target_means @ self.target_means)

    def whiten(self, products: Array) -> Array:
        """Turn a transposed product of the votes into that of the centred, scaled columns."""
        return np.asarray(self.scale[:, None] * (products - self.means[:, None] * products[0]))

    def coefficients(self, u: Coef, *, intercept: bool = True) -> Coef:
        coef = self.scale[:, None] * u
        coef[0] = self.target_means * intercept - self.means @ coef
        return coef

    def coordinates(self, coef: Coef) -> Array:
        """Invert `coefficients`."""
        return np.vstack([np.zeros_like(coef[:1]), coef[1:] / self.scale[1:, None]])

    def covariance(self) -> Array:
        """Return C."""
        matrix = self.rows.moments.gram - np.outer(self.total * self.means, self.means)
        matrix *= self.scale
        matrix *= self.scale[:, None]
        return matrix

    def covariance_product(self, u: Coef) -> Array:
        return self.whiten(self.rows.gram_product(self.coefficients(u, intercept=False)))

    @cached_property
    def design(self) -> Array:
        """The matrix D with DᵀD = C. Only the dual solver, on few rows, builds it."""
        design = self.votes.to_array()
        design -= self.means
        design *= self.scale
        if self.rows.weights is not None:
            design *= np.sqrt(self.rows.weights)[:, None]
        return design

    @property
    def residual_targets(self) -> Array:
        """The vector t with Dᵀt = cross."""
        centred = self.rows.targets - self.target_means
        return np.asarray(np.sqrt(self.rows.row_weights)[:, None] * centred)


# --- Eigendecompositions, from which every ridge penalty can be solved and judged at once.

RIDGES = np.geomspace(1e-2, 1e6, 41)
# Plain GCV can prefer a fit that nearly interpolates.
_DEGREES_INFLATION = 1.2


@dataclass(frozen=True)
class Spectrum:
    """Orthonormal directions and the curvature of the loss along each."""

    basis: Array | sparse.csr_array
    eigenvalues: Array

    @classmethod
    def of_matrix(cls, matrix: Array, noise_level: float) -> "Spectrum":
        values, vectors = np.linalg.eigh(matrix)
        first = np.searchsorted(values, max(1e-12 * values[-1], 1e-13 * noise_level), side="right")
        return cls(vectors[:, first:], values[first:])

    @classmethod
    def of(cls, problem: CentredProblem, method: Method) -> "Spectrum":
        """Decompose C; if it is too large for that, each feature's own block of it."""
        noise_level = problem.total * float(problem.scale @ problem.scale)
        if method == "direct":
            return cls.of_matrix(problem.covariance(), noise_level)
        if method == "matrix-free":
            return _of_blocks(problem)
        dual = cls.of_matrix(problem.design @ problem.design.T, noise_level)
        return cls(problem.design.T @ (dual.basis / np.sqrt(dual.eigenvalues)), dual.eigenvalues)

    def solve(self, cross: Coef, ridge: float) -> Array:
        """Solve within the span of the basis, which with no ridge gives the least-norm answer."""
        return np.asarray(self.basis @ (self.basis.T @ cross / (self.eigenvalues + ridge)[:, None]))

    def degrees(self, ridge: float) -> float:
        return float((self.eigenvalues / (self.eigenvalues + ridge)).sum())

    def residual(self, cross: Coef, variation: float, ridge: float) -> float:
        """Return the sum of squared residuals of the ridge solution."""
        squares = np.square(self.basis.T @ cross).sum(axis=1)
        shifted = self.eigenvalues + ridge
        return max(variation - float(squares @ ((shifted + ridge) / shifted**2)), 0.0)

    def best_ridge(self, cross: Coef, variation: float, n_rows: float) -> float:
        """Choose the ridge by generalised cross-validation and marginal likelihood together.

        The sum of their logarithms varies less from sample to sample than either does alone.
        """
        squares = np.square(self.basis.T @ cross).sum(axis=1)
        ridges = RIDGES[:, None]
        values = self.eigenvalues
        floor = 1e-9 * n_rows
        explained = (squares / (values + ridges)).sum(axis=1)
        penalised = np.maximum(variation - explained, floor)
        penalty = (squares * ridges / (values + ridges) ** 2).sum(1)
        residual = np.maximum(penalised - penalty, floor)
        degrees = 1 + (values / (values + ridges)).sum(axis=1)
        spare = np.maximum(1 - _DEGREES_INFLATION * degrees / n_rows, 1e-9)
        log_determinant = np.log1p(values / ridges).sum(1)
        cost = np.log(residual / spare**2 * penalised) + log_determinant / n_rows
        # On a flat stretch take the largest ridge, whatever the rounding.
        return float(RIDGES[np.flatnonzero(cost <= cost.min() + 1e-9)[-1]])


def _of_blocks(problem: CentredProblem) -> Spectrum:
    size = len(problem.scale)
    values = np.zeros(size)
    entries = []
    rows = []
    columns = []
    for indices, blocks in problem.votes.diagonal_blocks(problem.rows.weights):
        means = problem.means[indices]
        scale = problem.scale[indices]
        blocks = blocks - problem.total * means[:, :, None] * means[:, None]
        values[indices], vectors = np.linalg.eigh(blocks * scale[:, :, None] * scale[:, None])
        entries.append(vectors.ravel())
        rows.append(np.broadcast_to(indices[:, :, None], vectors.shape).ravel())
        columns.append(np.broadcast_to(indices[:, None], vectors.shape).ravel())

    places = np.concatenate(rows), np.concatenate(columns)
    basis = sparse.csr_array((np.concatenate(entries), places), shape=(size, size))
    kept = np.flatnonzero(values > 1e-10 * problem.total * problem.scale.max() ** 2)
    return Spectrum(basis[:, kept], values[kept])


# --- Solve the ridge problem for one penalty: directly, in the dual, or without any matrix.

# The algebra within a block grows as the square of its size.
_BLOCK_SIZE = 32
# Steps beyond this precision follow rounding errors, which with no ridge grow without limit.
_FINEST_TOL = 1e-11


def solve_ridge(
    rows: Rows,
    penalty: PerColumn,
    ridge: float,
    effort: Effort,
    start: Coef | None = None,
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
    if count_degrees:
        degrees = 1 + len(matrix) - ridge * np.trace(np.linalg.inv(matrix))
    else:
        degrees = 0.0
    return Solution(problem.coefficients(u), degrees=degrees)


def _is_singular(problem: CentredProblem, ridge: float) -> bool:
    """Say whether the ridge is too small to tell from rounding."""
    return bool(ridge <= 1e-10 * problem.total * (problem.scale @ problem.scale))


def conjugate_gradients(
    problem: CentredProblem, guide: Spectrum, ridge: float, effort: Effort, start: Coef | None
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

    u = np.zeros_like(problem.cross)
    residual = problem.cross.copy()
    reference = max(float(np.vdot(residual, precondition(residual))), 1e-20 * problem.total)
    if start is not None and start[1:].any():
        u = problem.coordinates(start)
        residual -= problem.covariance_product(u) + ridge * u

    directions = precondition(residual)
    size = float(np.vdot(residual, directions))
    n_iter = 0
    while size > tol**2 * reference and n_iter < effort.max_iter:
        images = problem.covariance_product(directions) + ridge * directions
        size = 0.0
        n_iter = n_iter + 1
        for block in blocks:
            span = directions[:, block]
            image = images[:, block]
            left = residual[:, block]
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
