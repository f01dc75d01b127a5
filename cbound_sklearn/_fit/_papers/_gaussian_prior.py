"""The Gaussian over coefficients, from which the margin bound measures distance and noise."""

from dataclasses import dataclass, replace

import numpy as np

from ..._linear._layout import Layout
from ..._linear._matrices import ClassVotes, FeatureMatrix, VoteMatrix
from ..._linear._member_weights import MemberProblem
from ..._linear._pilot import Pilot, fit_pilot
from ..._linear._ridge import Spectrum
from ..._linear._rows import Rows
from ..._utils._arrays import Array, Coef, PerColumn, PerRow, Positions
from .._objectives import WeighingProblem

# Variances are differences of two sums, and the basis is orthonormal only to rounding. Adding this
# share of the larger sum keeps them from ever being too small.
_VARIANCE_PADDING = 1e-9


@dataclass(frozen=True)
class GaussianPrior:
    """N(centre, σ²Σ) on each column of the coefficients, for any σ. It never sees a bound row.

    Write the score as Σ_i scale_i·u_i·(φ_i - means_i). Then u has the precision matrix
    basis·diag(eigenvalues)·basisᵀ + ridge·I, which is positive definite and exactly invertible
    at any rank of the basis. `means` is zero unless column 0 is constant, and `means[0]` is zero.
    `spread` is a typical ratio of a score under `centre` to its deviation under Σ.
    """

    centre: Coef
    scale: PerColumn
    means: PerColumn
    basis: Array
    eigenvalues: Array
    ridge: float
    spread: float = 1.0
    # The columns that it covers, if the prior rows alone have ruled the others out.
    columns: Positions | None = None

    @classmethod
    def around(cls, centre: Coef, variances: PerColumn) -> "GaussianPrior":
        """Return a prior with independent coordinates, which needs no data."""
        size = len(centre)
        return cls(
            centre=centre,
            scale=np.sqrt(variances),
            means=np.zeros(size),
            basis=np.zeros((size, 0)),
            eigenvalues=np.zeros(0),
            ridge=1.0,
        )

    def measured_on(self, prior_rows: Rows) -> "GaussianPrior":
        """Return the same prior with its `spread` measured."""
        some = prior_rows.thinned(32)
        deviation = self.lead_deviations(some.votes, some.labels).mean()
        size = np.sqrt(np.square(some.votes.product(self.centre)).mean())
        spread = float(size / deviation) if min(size, deviation) > 1e-12 else 1.0
        return replace(self, spread=spread)

    def pilot_coefficients(self, layout: Layout) -> Coef:
        """Return the coefficients of the vote at the centre, as a fitted vote would store them."""
        whole = np.zeros(layout.shape)
        whole[slice(None) if self.columns is None else self.columns] = self.centre
        return layout.coefficients(layout.distribution(whole)) if whole.any() else whole

    def whiten(self, coef: Coef) -> Array:
        """Return a vector whose squared length is that of `coef` in the Σ⁻¹ norm."""
        shifted = coef.copy()
        shifted[0] += self.means @ coef
        u = shifted / self.scale[:, None]
        along = np.sqrt(self.eigenvalues)[:, None] * (self.basis.T @ u)
        return np.concatenate([np.sqrt(self.ridge) * u.ravel(), along.ravel()])

    def lead_deviations(self, votes: VoteMatrix, labels: PerRow) -> Array:
        """Return upper bounds on the standard deviations of `leads` under N(0, Σ)."""
        return np.vstack([self._deviations(each, labels[rows]) for rows, each in votes.blocks()])

    def _deviations(self, votes: VoteMatrix, labels: PerRow) -> Array:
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


def prior_around_pilot(pilot: Pilot, centre: Coef) -> GaussianPrior:
    """Return the prior whose precision is the hessian of the pilot's penalised loss."""
    problem = pilot.problem
    spectrum = pilot.spectrum
    if not isinstance(spectrum.basis, np.ndarray):  # only a diagonal is cheap to apply exactly
        spectrum = Spectrum(np.zeros((len(centre), 0)), np.zeros(0))
    constant_scale = np.sqrt(pilot.ridge / problem.total)
    prior = GaussianPrior(
        centre=centre,
        scale=np.append(constant_scale, problem.scale[1:]),
        means=problem.means,
        basis=np.asarray(spectrum.basis),
        eigenvalues=spectrum.eigenvalues,
        ridge=pilot.ridge,
    )
    return replace(prior.measured_on(pilot.sample), columns=pilot.columns)


def fit_gaussian_prior(problem: WeighingProblem) -> GaussianPrior:
    """Centre the prior on a least-squares fit to the prior rows, or else on P."""
    layout = problem.layout
    prior_rows = problem.prior_rows
    weights = problem.prior
    if problem.penalty is not None:
        assert prior_rows is not None
        effort = problem.settings.effort
        pilot = fit_pilot(prior_rows, *problem.penalty, effort, adapt=False, least_ridge=0.0)
        return prior_around_pilot(pilot, pilot.solution.coef)
    if layout.signed:
        variances = np.full(layout.n_columns, 1 / layout.n_columns)
        return GaussianPrior.around(np.zeros(layout.shape), variances)
    if prior_rows is None:
        return GaussianPrior.around(weights[:, None], weights)

    squares = MemberProblem(
        prior_rows.moments, weights, prior_rows.target_square, boosted=problem.in_sample
    )
    ridge = squares.best_ridge()
    prior = GaussianPrior(
        centre=squares.solve(ridge).coef,
        scale=squares.scale,
        means=np.zeros_like(weights),
        basis=np.asarray(squares.spectrum.basis),
        eigenvalues=squares.spectrum.eigenvalues,
        ridge=ridge,
    )
    return prior.measured_on(prior_rows)
