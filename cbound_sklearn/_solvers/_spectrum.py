"""Eigendecompositions, from which every ridge penalty can be solved and judged at once."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._utils import Array
from ._centred import CentredProblem, Method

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

    def solve(self, cross: Array, ridge: float) -> Array:
        """Solve within the span of the basis, which with no ridge gives the least-norm answer."""
        return np.asarray(self.basis @ (self.basis.T @ cross / (self.eigenvalues + ridge)[:, None]))

    def degrees(self, ridge: float) -> float:
        return float((self.eigenvalues / (self.eigenvalues + ridge)).sum())

    def residual(self, cross: Array, variation: float, ridge: float) -> float:
        """Return the sum of squared residuals of the ridge solution."""
        squares, shifted = np.square(self.basis.T @ cross).sum(axis=1), self.eigenvalues + ridge
        return max(variation - float(squares @ ((shifted + ridge) / shifted**2)), 0.0)

    def best_ridge(self, cross: Array, variation: float, n_rows: float) -> float:
        """Choose the ridge by generalised cross-validation and marginal likelihood together.

        The sum of their logarithms varies less from sample to sample than either does alone.
        """
        squares = np.square(self.basis.T @ cross).sum(axis=1)
        ridges, values = RIDGES[:, None], self.eigenvalues
        floor = 1e-9 * n_rows
        penalised = np.maximum(variation - (squares / (values + ridges)).sum(axis=1), floor)
        residual = np.maximum(penalised - (squares * ridges / (values + ridges) ** 2).sum(1), floor)
        degrees = 1 + (values / (values + ridges)).sum(axis=1)
        spare = np.maximum(1 - _DEGREES_INFLATION * degrees / n_rows, 1e-9)
        cost = np.log(residual / spare**2 * penalised) + np.log1p(values / ridges).sum(1) / n_rows
        # On a flat stretch take the largest ridge, whatever the rounding.
        return float(RIDGES[np.flatnonzero(cost <= cost.min() + 1e-9)[-1]])


def _of_blocks(problem: CentredProblem) -> Spectrum:
    size = len(problem.scale)
    values, entries, rows, columns = np.zeros(size), [], [], []
    for indices, blocks in problem.votes.diagonal_blocks(problem.rows.weights):
        means, scale = problem.means[indices], problem.scale[indices]
        blocks = blocks - problem.total * means[:, :, None] * means[:, None]
        values[indices], vectors = np.linalg.eigh(blocks * scale[:, :, None] * scale[:, None])
        entries.append(vectors.ravel())
        rows.append(np.broadcast_to(indices[:, :, None], vectors.shape).ravel())
        columns.append(np.broadcast_to(indices[:, None], vectors.shape).ravel())
    places = np.concatenate(rows), np.concatenate(columns)
    basis = sparse.csr_array((np.concatenate(entries), places), shape=(size, size))
    kept = np.flatnonzero(values > 1e-10 * problem.total * problem.scale.max() ** 2)
    return Spectrum(basis[:, kept], values[kept])
