"""Least-squares objectives for stumps and kernels.

The prior rows give a complete solution, the centre. With a numeric `alpha`, the same loss is then
minimised on all rows. With "auto", the bound rows move the centre by whole steps of a lattice, and
only where the loss that this saves is worth what it adds to the certificate.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._matrices._layout import Layout
from ..._matrices._rows import SAMPLE_ROWS, Rows, pool
from ..._solvers._calibration import fit_softmax, left_out_scores
from ..._solvers._coding import Lattice
from ..._solvers._greedy import select_voters, solve_on_support
from ..._solvers._nonnegative import Shrinkage
from ..._solvers._one_sided import one_sided_features, one_sided_few, shortfalls
from ..._solvers._pilot import Pilot, WarmStart, fit_pilot
from ..._solvers._result import Solution
from ..._solvers._ridge import solve_ridge
from ..._utils._types import Array
from ._task import Posterior, WeighingProblem

# The one-sided loss charges fewer rows, so the same ridge would weigh more against it.
_ONE_SIDED_RIDGE = 0.5
# Below this share a class is rare. "auto" then uses the one-sided loss, which charges fewer rows
# still. Above it, the gain is too small to be worth the extra passes.
_RARE_SHARE = 1 / 6
_RARE_RIDGE = 0.25
# A sparse vote is regularised by its size. This ridge, worth a few rows, only steadies it.
_SPARSE_RIDGE = 25.0
# On nearly noiseless data, a lattice as fine as the residuals would spend nats to no purpose.
_NOISE_FLOOR = 0.1


@dataclass(frozen=True)
class _Objective:
    """One penalised loss, to be minimised on the prior rows and again on all rows."""

    task: WeighingProblem
    pilot: Pilot
    ridge: float
    support: Array | None
    is_one_sided: bool

    @property
    def layout(self) -> Layout:
        return replace(self.task.layout, n_columns=len(self.pilot.columns))

    def minimise(self, rows: Rows, start: Array) -> tuple[Solution, float | Array]:
        """Return the solution, and the leverage of a row that it charges."""
        penalty, effort = self.pilot.penalty, self.task.settings.effort
        if self.support is not None:
            solution = Solution(
                solve_on_support(rows, self.layout, self.ridge * penalty, self.support)
            )
            if self.is_one_sided:
                shrinkage = Shrinkage(np.zeros_like(start), penalty, self.ridge)
                solution = one_sided_few(
                    rows, self.layout, shrinkage, self.support, effort, solution.coef
                )
            # Choosing a voter uses about as much freedom again as weighing it.
            return solution, 2 * self.support.sum() / self.support.shape[1] / rows.total
        if self.is_one_sided:
            return one_sided_features(rows, penalty, self.ridge, effort, start)
        leverage = (1 + self.pilot.spectrum.degrees(self.ridge)) / rows.total
        if rows is self.pilot.rows and self.ridge == self.pilot.ridge:
            return self.pilot.solution, leverage
        return solve_ridge(rows, penalty, self.ridge, effort, start), leverage

    def errors(self, rows: Rows, scores: Array) -> Array:
        return shortfalls(rows, scores) if self.is_one_sided else rows.targets - scores

    def loss(self, parts: list[Rows], coef: Array) -> float:
        """Return the penalised loss on all the parts, up to a constant."""
        loss = self.ridge * self.pilot.penalty @ np.square(coef).sum(axis=1)
        for rows in parts:
            if self.is_one_sided:
                loss += rows.row_weights @ np.square(shortfalls(rows, self.scores(rows, coef))).sum(
                    1
                )
            else:
                centred = coef - coef.mean(axis=1, keepdims=True) if coef.shape[1] > 1 else coef
                loss += (centred * (rows.gram_product(centred) - 2 * rows.cross)).sum()
        return float(loss)

    def scores(self, rows: Rows, coef: Array) -> Array:
        """Return the scores that the loss is charged on. A sparse vote's are centred first."""
        scores = rows.votes.product(coef)
        is_centred = self.support is not None and scores.shape[1] > 1
        return scores - scores.mean(axis=1, keepdims=True) if is_centred else scores

    def unseen_scores(self, rows: Rows, coef: Array, leverage: float | Array) -> tuple[Rows, Array]:
        """Return some of the rows, with about the scores that they would get if left out."""
        if coef is self.pilot.solution.coef:
            return self.pilot.sample, self.pilot.unseen_scores
        sample = rows.thinned(SAMPLE_ROWS)
        scores = self.scores(sample, coef)
        if self.is_one_sided:  # leaving out a row that costs nothing changes nothing
            leverage = leverage * (shortfalls(sample, scores) != 0)
        return sample, left_out_scores(sample, scores, leverage)


def learn_features(task: WeighingProblem) -> Posterior:
    settings = task.settings
    objective, warm_start = _prepare(task)
    pilot, is_auto = objective.pilot, settings.alpha is None
    solution, leverage = objective.minimise(pilot.rows, pilot.solution.coef)
    sample, unseen = objective.unseen_scores(pilot.rows, solution.coef, leverage)

    # Least squares puts the boundary too far from a rare class; a logistic fit moves it back.
    shifts = is_auto and not objective.is_one_sided and objective.support is None
    slope, offsets = fit_softmax(unseen, sample.labels, sample.row_weights, with_offsets=shifts)
    centre = solution.coef.copy()
    centre[0] += offsets
    coef, total = centre, pilot.rows.total
    gaussian = code_length = None

    if task.bound is not None:
        bound = task.bound.select(pilot.columns)
        total, on_bound = total + bound.total, objective.scores(bound, solution.coef)
        gaussian = pilot.gaussian(centre if is_auto else pilot.solution.coef)
        if settings.alpha is None:
            pull = bound.votes.transposed_product(
                objective.errors(bound, on_bound) * bound.row_weights[:, None]
            )
            loss, start = partial(objective.loss, [pilot.rows, bound]), solution.coef
            update, code_length = _lattice(objective, sample, unseen).step(
                pull, lambda update: loss(start) - loss(start + update)
            )
            coef = centre + update
        else:
            rows = pool([pilot.rows, bound], keep_rows=objective.is_one_sided)
            solution, _ = replace(objective, ridge=settings.alpha * total).minimise(rows, centre)
            coef = solution.coef
        slope, _ = fit_softmax(
            np.vstack([unseen, on_bound]) + offsets,
            np.concatenate([sample.labels, bound.labels]),
            np.concatenate([sample.row_weights, bound.row_weights]),
            with_offsets=False,
        )

    whole = np.zeros(task.layout.shape)
    whole[pilot.columns] = coef
    size = float(np.abs(coef).sum())
    is_zero = size < 1e-12
    return Posterior(
        q=task.prior_weights if is_zero else task.layout.distribution(whole),
        sharpness=slope * (1.0 if is_zero else size) * (task.layout.n_classes - 1),
        alpha=objective.ridge / total if settings.alpha is None else settings.alpha,
        solution=solution,
        fitted_on=task.parts,
        gaussian=gaussian,
        columns=pilot.columns,
        code_length=code_length,
        warm_start=warm_start,
    )


def _has_rare_class(rows: Rows) -> bool:
    """Say whether the loss would be spent on a large, easy class, where that can be avoided."""
    if rows.n_classes > 2 or rows.summary is not None:
        return False
    return bool(np.bincount(rows.labels, rows.weights, 2).min() < _RARE_SHARE * rows.total)


def _prepare(task: WeighingProblem) -> tuple[_Objective, WarmStart | None]:
    """Fix the columns, the penalty and the ridge from the prior rows."""
    settings, rows = task.settings, task.prior
    assert rows is not None
    found = task.voters.penalty()
    assert found is not None
    penalty, features = found
    given = None if settings.alpha is None else settings.alpha * rows.total
    is_rare = given is None and _has_rare_class(rows)
    is_one_sided = settings.objective == "one_sided" or is_rare
    if settings.max_voters is not None:
        if given is None:
            penalty = np.minimum(penalty, min(penalty.max(), 1.0))
        ridge = _SPARSE_RIDGE if given is None else given
        support = select_voters(rows, task.layout, ridge * penalty, settings.max_voters)
        columns = np.union1d([0], np.flatnonzero(support.any(axis=1)))
        pilot = fit_pilot(
            rows.select(columns),
            penalty[columns],
            features[columns],
            settings.effort,
            adapt=False,
            least_ridge=ridge,
        )
        return _Objective(
            task, replace(pilot, columns=columns), ridge, support[columns], is_one_sided
        ), None

    warm_start = task.warm_start
    if warm_start is not None and warm_start.serves(rows):
        pilot = warm_start.resume(rows, settings.effort)
    else:
        pilot = fit_pilot(
            rows, penalty, features, settings.effort, adapt=given is None, least_ridge=given or 0.0
        )
        warm_start = None if rows.summary is None else WarmStart.of(pilot)
    if given is None:
        given = pilot.ridge * (_RARE_RIDGE if is_rare else _ONE_SIDED_RIDGE if is_one_sided else 1)
    return _Objective(task, pilot, given, None, is_one_sided), warm_start


def _lattice(objective: _Objective, sample: Rows, unseen: Array) -> Lattice:
    """Size the lattice by the out-of-sample errors of the prior rows."""
    task, pilot, prior = objective.task, objective.pilot, objective.pilot.rows
    errors = objective.errors(sample, unseen)
    charged = max(float(np.mean(errors != 0)), 0.01) if objective.is_one_sided else 1.0
    noise = np.average(np.square(errors).mean(axis=1), weights=sample.weights) / charged
    noise += _NOISE_FLOOR * prior.target_square / unseen.shape[1]
    # Uneven or large weights make a sum noisier than its total weight suggests.
    noise *= prior.squared_weights / prior.total
    growth = task.n_bound / task.n_prior
    return Lattice(
        pilot.problem,
        pilot.spectrum,
        objective.ridge,
        noise,
        growth,
        task.n_bound,
        charged,
        objective.support,
    )
