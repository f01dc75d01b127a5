"""For `gamma="tuned"`: put the columns on one scale, and pick the kernel's width."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy import sparse

from .._data._frames import is_sparse
from .._utils._arrays import Array, PerRow, Table
from .._utils._memory import require_memory
from .._utils._saving import saved_as

# No value ends further than this many standard deviations from the mean.
_REACH = 3.0

# Widths are tried in steps of this factor, from the first and at most so many steps away.
_FIRST_GAMMA = 0.6

_GAMMA_STEP = 3.0

_MOST_TUNING_STEPS = 4

_TUNING_RIDGES = np.geomspace(1e-3, 1e3, 13)


@saved_as("scaling")
@dataclass(frozen=True)
class Scaling:
    """Standardise, and soften outliers by z/√(1 + (z/3)²).

    A column of two values is divided by its range, or a rare category would be far from everything.
    Sparse columns are not centred.
    """

    centres: Array
    scales: Array

    @classmethod
    def fit(cls, X: Table, weights: PerRow | None) -> Self:
        shares = np.ones(X.shape[0]) if weights is None else weights
        shares = shares / shares.sum()
        if is_sparse(X):
            X = sparse.csr_array(X)
            sizes = abs(X).max(axis=0).toarray().ravel()
            return cls(np.zeros(X.shape[1]), np.where(sizes > 0, sizes, 1.0))
        if not np.isfinite(X).all():
            X = np.where(np.isinf(X), 0.0, X)

        low = X.min(axis=0)
        high = X.max(axis=0)
        # Halved and in units of the range, so that no difference or square overflows.
        half_ranges = np.where(high > low, high / 2 - low / 2, 0.5)
        within = (X / 2 - low / 2) / half_ranges
        means = np.einsum("i,ij->j", shares, within)
        deviations = np.sqrt(np.einsum("i,ij->j", shares, np.square(within - means)))
        is_binary = ((low == X) | (high == X)).all(axis=0) | (deviations < 1e-9)
        centres = low + half_ranges * means + half_ranges * means
        scales = half_ranges * np.where(is_binary, 2, 2 * deviations)
        return cls(centres, scales)

    def transform(self, X: Table) -> Table:
        if is_sparse(X) and not self.centres.any():
            X = sparse.csr_array(X, dtype=np.float64, copy=True)
            X.data = _softened(X.data, self.scales[X.indices])
            return X
        if is_sparse(X):
            what = f"{X.shape[0]:,} sparse rows, centred as the dense rows in fit were,"
            require_memory(24.0 * X.shape[0] * X.shape[1], what, "Pass fewer rows at a time.")
            X = X.toarray()
        return _softened(X - self.centres, self.scales)


def _softened(values: Array, scales: Array) -> Array:
    with np.errstate(over="ignore"):
        z = np.clip(values / scales, -1e100, 1e100)
    return np.asarray(z / np.sqrt(1 + np.square(z / _REACH)))


def best_gamma(
    similarities: Callable[[float], Array], unit: float, targets: Array, weights: PerRow
) -> float:
    """Walk from a usual multiple of `unit` while the leave-one-out loss falls."""

    def gamma(step: float) -> float:
        return float(unit * _FIRST_GAMMA * _GAMMA_STEP**step)

    @cache
    def loss(step: int) -> float:
        return left_out_losses(similarities(gamma(step)), targets, weights).min()

    best = 0
    for direction in (1, -1):
        # The margin keeps rounding from choosing among widths that are as good as each other.
        while abs(best) < _MOST_TUNING_STEPS and loss(best + direction) < loss(best) * (1 - 1e-3):
            best += direction
    return gamma(best)


def left_out_losses(features: Array, targets: Array, weights: PerRow) -> Array:
    """Return, for each ridge, the exact mean squared loss of rows left out of a regression."""
    shares = weights / weights.sum()
    roots = np.sqrt(weights)[:, None]
    design = roots * (features - shares @ features)
    wanted = roots * (targets - shares @ targets)
    eigenvalues, vectors = np.linalg.eigh(design.T @ design)
    design = design @ vectors
    gains = 1 / (np.maximum(eigenvalues, 0)[:, None] + _TUNING_RIDGES)
    leverages = shares[:, None] + np.square(design) @ gains
    coefs = gains[:, :, None] * (design.T @ wanted)[:, None]
    fitted = design @ coefs.reshape(len(coefs), -1)
    fitted = fitted.reshape(len(design), len(_TUNING_RIDGES), -1)
    squares = np.square(wanted[:, None] - fitted).sum(axis=2)
    left_out_squares = squares / np.maximum(1 - leverages, 1e-9) ** 2
    return np.asarray(left_out_squares.sum(axis=0) / weights.sum())
