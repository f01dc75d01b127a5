"""Choose which features vote, and the ridge, when there are too many voters to decompose.

Features join in growing batches, ranked by how much of the current residual each explains. Rows
held out of that ranking choose the ridge and say when to stop.
"""

from dataclasses import dataclass

import numpy as np

from .._utils._arrays import Array, PerColumn
from ._ridge import RIDGES, CentredProblem, Effort, Spectrum, conjugate_gradients
from ._rows import Rows, stack

_ROUGH = Effort(tol=0.02, max_iter=40)
_FIRST_BATCH = 3
_GROWTH = 2.5
_RIDGE_STEP = 4.0
_TIED_GAINS = 1e-10
_N_SCREENING_FOLDS = 5
# From this many rows on, one held-out fold is precise enough. Uneven weights make them fewer.
_ROWS_FOR_ONE_FOLD = 4000
_MOST_SCREENING_ROWS = 10_000


@dataclass(frozen=True)
class Screened:
    columns: Array
    ridge: float
    start: Array
    held_out: Rows
    held_out_scores: Array


class _Grower:
    """A ridge fit on a growing set of features."""

    def __init__(self, rows: Rows, penalty: PerColumn, features: PerColumn) -> None:
        self.rows = rows
        self.penalty = penalty
        self.features = features
        self.whole = CentredProblem(rows, penalty, "matrix-free")
        # What each feature's score would be if the residual were noise; exact for stumps.
        self.chance = np.bincount(features, self.whole.scale**2 * (1 - self.whole.means**2))
        self.active = np.arange(len(self.chance)) == 0
        self.coef = self.whole.coefficients(np.zeros_like(self.whole.cross))
        self.columns = np.zeros(1, dtype=np.intp)
        self.problem = self.whole

    def grow(self, n_features: int) -> None:
        gradient = self.whole.cross
        if len(self.columns) > 1:
            residual = self.rows.targets - self.problem.votes.product(self.coef[self.columns])
            weighted = residual * self.rows.row_weights[:, None]
            products = self.whole.votes.transposed_product(weighted)
            gradient = self.whole.whiten(products)
        scores = np.bincount(self.features, np.square(gradient).sum(axis=1)) / (self.chance + 1e-12)
        scores[self.active] = np.inf
        self.active[np.argsort(-scores, kind="stable")[: n_features + 1]] = True
        self.columns = np.flatnonzero(self.active[self.features])
        rows = self.rows.select(self.columns)
        self.problem = CentredProblem(rows, self.penalty[self.columns], "matrix-free")
        self.guide = Spectrum.of(self.problem, "matrix-free")

    def solve(self, ridge: float) -> Array:
        start = self.coef[self.columns]
        return conjugate_gradients(self.problem, self.guide, ridge, _ROUGH, start).coef


@dataclass(frozen=True)
class _ScreeningTrial:
    ridge: float
    # The first fold's columns, and each fold's coefficients.
    columns: Array
    coefs: list[Array]
    scores: Array
    # Each held-out row's share of the C-bound.
    losses: Array


def screen(rows: Rows, penalty: PerColumn, features: PerColumn) -> Screened:
    features = np.unique(features, return_inverse=True)[1]
    order = np.random.default_rng(0).permutation(len(rows))
    folds = np.array_split(order, min(_N_SCREENING_FOLDS, len(rows)))
    if rows.total >= _ROWS_FOR_ONE_FOLD:
        n_held_out = round(_MOST_SCREENING_ROWS * max(len(rows) / rows.total, 1))
        folds = [folds[0][:n_held_out]]
    parts = [rows.take(np.sort(fold)) for fold in folds]
    growers = [_Grower(rows.take(np.setdiff1d(order, fold)), penalty, features) for fold in folds]
    held_out = stack(parts)
    shares = held_out.row_weights / held_out.total

    def attempt(ridge: float, tests: list[Rows]) -> _ScreeningTrial:
        coefs = [grower.solve(ridge) for grower in growers]
        scores = np.vstack([t.votes.product(coef) for t, coef in zip(tests, coefs, strict=True)])
        fit = shares @ (scores * held_out.targets).sum(1)
        size = shares @ np.square(scores).sum(1)
        errors = held_out.targets - scores * max(fit, 0) / max(size, 1e-300)
        losses = shares * np.square(errors).sum(axis=1)
        return _ScreeningTrial(ridge, growers[0].columns, coefs, scores, losses)

    path: list[tuple[int, _ScreeningTrial]] = []
    best = 0
    ridge = 4.0
    strikes = 0
    for size in _sizes(features.max()):
        for grower in growers:
            grower.grow(size)
        tests = [part.select(g.columns) for part, g in zip(parts, growers, strict=True)]
        trial = attempt(ridge, tests)
        for step in (_RIDGE_STEP, 1 / _RIDGE_STEP):
            while RIDGES[0] <= trial.ridge * step <= RIDGES[-1]:
                other = attempt(trial.ridge * step, tests)
                if other.losses.sum() >= trial.losses.sum() * (1 - 1e-3):
                    break
                trial = other
            if trial.ridge != ridge:
                break
        ridge = trial.ridge
        for grower, coef in zip(growers, trial.coefs, strict=True):
            grower.coef[grower.columns] = coef
        path.append((size, trial))

        excess = trial.losses - path[best][1].losses
        if abs(excess.sum()) < _TIED_GAINS:  # or rounding would decide how large the model is
            continue
        standard_error = excess.std() * np.sqrt(len(excess)) + 1e-300
        deviations = excess.sum() / standard_error
        if deviations <= 0:
            best = len(path) - 1
            strikes = 0
        else:
            strikes += int(deviations > 1) + int(deviations > 2.5)
        if strikes >= 2:
            break

    # With a ridge that grows as the rows do, the final scores are on the scale of those held out.
    growth = rows.total / float(np.mean([grower.rows.total for grower in growers]))
    trial = path[best][1]
    ridge = growth * path[best][1].ridge
    if len(folds) == 1:  # the few rows that were held out would not change the choice
        return Screened(trial.columns, ridge, trial.coefs[0], held_out, trial.scores)
    final = _Grower(rows, penalty, features)
    for size, trial in path[: best + 1]:
        final.grow(size)
        final.coef[final.columns] = final.solve(growth * trial.ridge)
    return Screened(final.columns, ridge, final.coef[final.columns], held_out, trial.scores)


def _sizes(n_features: int) -> list[int]:
    sizes = [_FIRST_BATCH]
    while sizes[-1] < n_features:
        sizes.append(round(sizes[-1] * _GROWTH))
    return [*sizes[:-1], n_features]
