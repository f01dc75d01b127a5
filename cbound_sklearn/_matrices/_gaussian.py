"""The Gaussian over coefficients from which the margin bound measures distance and noise."""

from dataclasses import dataclass, replace

import numpy as np

from .._utils import Array
from ._classes import ClassVotes
from ._layout import Layout
from ._matrix import FeatureMatrix, VoteMatrix
from ._rows import Rows

# Variances are differences of two sums, and the basis is orthonormal only to rounding. Adding this
# share of the larger sum keeps them from ever being too small.
_VARIANCE_PADDING = 1e-9


@dataclass(frozen=True)
class GaussianPrior:
    """N(centre, σ²Σ) on each column of the coefficients, for any σ. It never sees a reserved row.

    Write the score as Σ_i scale_i·u_i·(φ_i - means_i). Then u has the precision matrix
    basis·diag(eigenvalues)·basisᵀ + ridge·I, which is positive definite and exactly invertible
    at any rank of the basis. `means` is zero unless column 0 is constant, and `means[0]` is zero.
    `spread` is a typical ratio of a score under `centre` to its deviation under Σ.
    """

    centre: Array
    scale: Array
    means: Array
    basis: Array
    eigenvalues: Array
    ridge: float
    spread: float = 1.0
    # The columns that it covers, if the base rows alone have ruled the others out.
    columns: Array | None = None

    @classmethod
    def around(cls, centre: Array, variances: Array) -> "GaussianPrior":
        """Return a prior with independent coordinates, which needs no data."""
        size = len(centre)
        return cls(
            centre, np.sqrt(variances), np.zeros(size), np.zeros((size, 0)), np.zeros(0), 1.0
        )

    def measured_on(self, base: Rows) -> "GaussianPrior":
        """Return the same prior with its `spread` measured."""
        some = base.thinned(32)
        deviation = self.lead_deviations(some.votes, some.labels).mean()
        size = np.sqrt(np.square(some.votes.product(self.centre)).mean())
        return replace(
            self, spread=float(size / deviation) if min(size, deviation) > 1e-12 else 1.0
        )

    def pilot_coefficients(self, layout: Layout) -> Array:
        """Return the coefficients of the vote at the centre, as a fitted vote would store them."""
        whole = np.zeros(layout.shape)
        whole[slice(None) if self.columns is None else self.columns] = self.centre
        return layout.coefficients(layout.distribution(whole)) if whole.any() else whole

    def whiten(self, coef: Array) -> Array:
        """Return a vector whose squared length is that of `coef` in the Σ⁻¹ norm."""
        shifted = coef.copy()
        shifted[0] += self.means @ coef
        u = shifted / self.scale[:, None]
        along = np.sqrt(self.eigenvalues)[:, None] * (self.basis.T @ u)
        return np.concatenate([np.sqrt(self.ridge) * u.ravel(), along.ravel()])

    def lead_deviations(self, votes: VoteMatrix, labels: Array) -> Array:
        """Return upper bounds on the standard deviations of `leads` under N(0, Σ)."""
        return np.vstack([self._deviations(each, labels[rows]) for rows, each in votes.blocks()])

    def _deviations(self, votes: VoteMatrix, labels: Array) -> Array:
        if isinstance(votes, ClassVotes):
            offsets = range(1, votes.n_classes)
            return np.sqrt([self._variances(votes.contrast(labels, k)) for k in offsets]).T
        assert isinstance(votes, FeatureMatrix)
        # With more than two classes a lead is the difference of two independent scores.
        return np.sqrt(min(self.centre.shape[1], 2) * self._variances(votes))[:, None]

    def _variances(self, votes: FeatureMatrix) -> Array:
        squares = self.scale**2
        uncentred = votes.squared_product(squares) + squares @ self.means**2
        norms = uncentred + _VARIANCE_PADDING * uncentred
        if self.means.any():
            norms -= 2 * votes.product((squares * self.means)[:, None])[:, 0]
        if self.eigenvalues.size:
            known = np.sqrt(self.eigenvalues / (self.eigenvalues + self.ridge))
            if votes.n_rows < len(known):  # then the rows are the smaller thing to transform
                centred = (votes.to_array() - self.means) * self.scale
                norms -= np.square(centred @ self.basis) @ known**2
            else:
                directions = self.basis * known
                directions *= self.scale[:, None]
                directions[0] -= self.means @ directions
                norms -= votes.projected_norms(directions)
        return np.asarray(np.maximum(norms, _VARIANCE_PADDING * uncentred) / self.ridge)
