"""The pilot vote of stumps or kernels, and the Gaussian prior around it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._utils._arrays import Array, Coef, PerColumn, PerRow, Positions, Scores
from .._utils._saving import saved_as
from ._calibration import left_out_scores
from ._layout import Layout
from ._matrices import ClassVotes, FeatureMatrix, VoteMatrix
from ._ridge import (
    FACTORED_SIZE,
    CentredProblem,
    Effort,
    Solution,
    Spectrum,
    choose_method,
    conjugate_gradients,
    solve_ridge,
)
from ._rows import Rows
from ._screening import screen

# --- The Gaussian over coefficients from which the margin bound measures distance and noise.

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


# --- Penalise each input feature by how little it matters, so that noise columns cost little.

# A feature's importance shows on a few of its thresholds, at a fraction of the cost.
_COARSE_THRESHOLDS = 6
# Each feature's estimate is pulled to the average as if by this many degrees of freedom.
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


# --- The fit to the prior rows alone, for voters with complements.
#
# It settles which columns vote, their penalty and the ridge, and it is the centre of every prior.

# With this many rows for each voter, noise features cost nothing worth the time to shrink them.
_AMPLE_ROWS_PER_VOTER = 50
_STALE_GROWTH = 1.5
# With so many rows for each voter, a few of each feature's thresholds find the ridge as well as all
# would. That spares the eigendecomposition, which past so many voters takes most of the time.
_TALL = 8
_GUIDING_THRESHOLDS = 11
_QUICK_VOTERS = 300


@dataclass(frozen=True)
class Pilot:
    columns: Positions
    penalty: PerColumn
    ridge: float
    solution: Solution
    problem: CentredProblem
    # It counts degrees of freedom. If `is_thinned`, it is that of a share of the thresholds.
    guide: Spectrum
    # Some rows, and scores on them that are as good as out of sample.
    sample: Rows
    unseen_scores: Scores
    # Those rows were then held out, and the scores cannot be compared with estimated ones.
    is_screened: bool = False
    is_thinned: bool = False

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum.of(self.problem, "direct") if self.is_thinned else self.guide

    @property
    def rows(self) -> Rows:
        return self.problem.rows

    def gaussian(self, centre: Coef) -> GaussianPrior:
        """Return the prior whose precision is the curvature of the penalised loss."""
        problem = self.problem
        spectrum = self.spectrum
        if not isinstance(spectrum.basis, np.ndarray):  # only a diagonal is cheap to apply exactly
            spectrum = Spectrum(np.zeros((len(centre), 0)), np.zeros(0))
        scale = np.append(np.sqrt(self.ridge / problem.total), problem.scale[1:])
        basis = np.asarray(spectrum.basis)
        prior = GaussianPrior(centre, scale, problem.means, basis, spectrum.eigenvalues, self.ridge)
        return replace(prior.measured_on(self.sample), columns=self.columns)


def fit_pilot(
    rows: Rows,
    penalty: PerColumn,
    features: PerColumn,
    effort: Effort,
    *,
    adapt: bool,
    least_ridge: float,
) -> Pilot:
    """Fit with a ridge chosen from the data. To `adapt` is also to reweigh or drop features."""
    columns = np.arange(len(penalty))
    screened = None
    has_features = features.max() > 0
    if len(penalty) > FACTORED_SIZE and not rows.has_moments and adapt and len(rows) >= 10:
        screened = screen(rows, penalty, features)
        columns = screened.columns
        rows = rows.select(columns)
        penalty = penalty[columns]
        features = features[columns]
    method = choose_method(rows, has_start=screened is not None)
    kept, strides = thinned_columns(penalty, features, _GUIDING_THRESHOLDS)
    is_scarce = rows.total < _AMPLE_ROWS_PER_VOTER * len(penalty)
    if adapt and has_features and is_scarce and method != "matrix-free":
        penalty = reweigh(rows, penalty, features)

    problem = CentredProblem(rows, penalty, method)
    is_tall = method == "direct" and rows.total >= _TALL * len(penalty) and screened is None
    is_worth_thinning = len(penalty) > _QUICK_VOTERS and 2 * len(kept) < len(penalty)
    if adapt and is_tall and is_worth_thinning:
        thin = replace(rows, summary=rows.moments).select(kept)
        guiding = CentredProblem(thin, penalty[kept] / strides, method)
        guide = Spectrum.of(guiding, method)
        ridge = guide.best_ridge(guiding.cross, guiding.variation, rows.total)
        solution = solve_ridge(rows, penalty, ridge, effort)
        sample, scores = _left_out(rows, solution, guide, ridge, by_weight=True)
        return Pilot(
            columns=columns,
            penalty=penalty,
            ridge=ridge,
            solution=solution,
            problem=problem,
            guide=guide,
            sample=sample,
            unseen_scores=scores,
            is_thinned=True,
        )

    spectrum = Spectrum.of(problem, method)
    if screened is not None:
        ridge = screened.ridge
    elif method == "matrix-free":
        ridge = max(least_ridge, float(problem.scale @ problem.scale), 1.0)
    else:
        ridge = max(least_ridge, spectrum.best_ridge(problem.cross, problem.variation, rows.total))
    if method == "matrix-free":
        start = screened.start if screened else None
        solution = conjugate_gradients(problem, spectrum, ridge, effort, start)
    else:
        solution = Solution(problem.coefficients(spectrum.solve(problem.cross, ridge)))
    if screened is None:
        sample, scores = _left_out(rows, solution, spectrum, ridge, by_weight=adapt)
    else:
        sample = screened.held_out.select(columns)
        scores = screened.held_out_scores
    return Pilot(
        columns=columns,
        penalty=penalty,
        ridge=ridge,
        solution=solution,
        problem=problem,
        guide=spectrum,
        sample=sample,
        unseen_scores=scores,
        is_screened=screened is not None,
    )


def _left_out(
    rows: Rows, solution: Solution, spectrum: Spectrum, ridge: float, *, by_weight: bool
) -> tuple[Rows, Array]:
    sample = rows.for_calibration()
    degrees = 1 + spectrum.degrees(ridge)
    # Blocks ignore how features overlap, so on wide data their degrees can exceed the rows.
    leverage = degrees / (rows.total + (0 if isinstance(spectrum.basis, np.ndarray) else degrees))
    scores = sample.votes.product(solution.coef)
    return sample, left_out_scores(sample, scores, leverage, by_weight=by_weight)


@saved_as("warm_start")
@dataclass(frozen=True)
class WarmStart:
    """What one call of a stream leaves for the next."""

    penalty: Array
    ridge: float
    coef: Array
    basis: Array
    eigenvalues: Array
    total: float

    @classmethod
    def of(cls, pilot: Pilot) -> "WarmStart":
        basis = np.asarray(pilot.spectrum.basis)
        values = pilot.spectrum.eigenvalues
        return cls(
            penalty=pilot.penalty,
            ridge=pilot.ridge,
            coef=pilot.solution.coef,
            basis=basis,
            eigenvalues=values,
            total=pilot.rows.total,
        )

    def serves(self, rows: Rows) -> bool:
        """Say whether the rows have grown little enough for the old spectrum to guide a solve."""
        return 1 / _STALE_GROWTH <= rows.total / self.total <= _STALE_GROWTH

    def resume(self, rows: Rows, effort: Effort, *, adapt: bool) -> Pilot:
        problem = CentredProblem(rows, self.penalty, "direct")
        spectrum = Spectrum(self.basis, self.eigenvalues * rows.total / self.total)
        solution = conjugate_gradients(problem, spectrum, self.ridge, effort, self.coef)
        unseen = _left_out(rows, solution, spectrum, self.ridge, by_weight=adapt)
        columns = np.arange(len(self.penalty))
        return Pilot(columns, self.penalty, self.ridge, solution, problem, spectrum, *unseen)
