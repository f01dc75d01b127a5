"""Ridge regression on features, with the intercept eliminated and the penalty made uniform.

The problem is min Σ weight·‖target - score‖² + ridge·Σ penalty_i·‖coef_i‖², where column 0 is
constant and free. Centring the other columns and scaling them by penalty^(-1/2) leaves
(C + ridge·I)·u = cross.
"""

from functools import cached_property
from typing import Literal

import numpy as np

from .._matrices._matrix import FeatureMatrix
from .._matrices._rows import Rows
from .._utils import Array

# A factorisation of this size takes about a second; beyond it, iterating is cheaper.
FACTORED_SIZE = 2100
_DUAL_ENTRIES = 1 << 25

Method = Literal["direct", "dual", "matrix-free"]


def choose_method(rows: Rows, *, has_start: bool = False) -> Method:
    """Choose a solver from the shape. Given a ridge and a good start, iterating wins sooner."""
    limit = FACTORED_SIZE * (0.62 if has_start else 1)
    n_rows, n_columns = len(rows), rows.votes.n_columns
    if rows.has_moments or n_columns <= min(n_rows, limit):
        return "direct"
    return "dual" if n_rows <= limit and n_rows * n_columns <= _DUAL_ENTRIES else "matrix-free"


class CentredProblem:
    def __init__(self, rows: Rows, penalty: Array, method: Method) -> None:
        assert isinstance(rows.votes, FeatureMatrix)
        self.rows, self.votes, self.total = rows, rows.votes, rows.total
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

    def coefficients(self, u: Array, *, intercept: bool = True) -> Array:
        coef = self.scale[:, None] * u
        coef[0] = self.target_means * intercept - self.means @ coef
        return coef

    def coordinates(self, coef: Array) -> Array:
        """Invert `coefficients`."""
        return np.vstack([np.zeros_like(coef[:1]), coef[1:] / self.scale[1:, None]])

    def covariance(self) -> Array:
        """Return C."""
        matrix = self.rows.moments.gram - np.outer(self.total * self.means, self.means)
        matrix *= self.scale
        matrix *= self.scale[:, None]
        return matrix

    def covariance_product(self, u: Array) -> Array:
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
