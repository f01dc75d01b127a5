"""The pilot vote: the fit of stumps or kernels to the prior rows alone.

It settles which columns vote, their penalty and the ridge, and it is the centre of every prior.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._utils._arrays import Array, PerColumn, Positions, Scores
from .._utils._saving import saved_as
from ._calibration import left_out_scores
from ._relevance import reweigh, thinned_columns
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
