"""Least-squares objectives for stumps and kernels.

The prior rows give a complete solution, the centre. The bound rows then give an update, which
`alpha="auto"` rounds to a lattice so that the certificate pays only for what they changed.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._types import Array
from .._votes._layout import Layout
from .._votes._rows import SAMPLE_ROWS, Rows, pool
from ..solvers._calibration import fit_softmax, left_out_scores
from ..solvers._centred import CentredProblem
from ..solvers._coding import Lattice
from ..solvers._greedy import select_voters, solve_on_support
from ..solvers._nonnegative import Shrinkage
from ..solvers._one_sided import one_sided_features, one_sided_few, shortfalls
from ..solvers._pilot import Pilot, WarmStart, fit_pilot
from ..solvers._result import Solution
from ..solvers._ridge import conjugate_gradients, solve_ridge
from ..solvers._spectrum import Spectrum
from ._task import Learned, Task

# The one-sided loss charges fewer rows, so the same ridge would weigh more against it.
_ONE_SIDED_RIDGE = 0.5
_RARE_SHARE = 0.1
# A sparse vote is regularised by its size. This ridge, worth a few rows, only steadies it.
_SPARSE_RIDGE = 25.0
# On nearly noiseless data, a lattice as fine as the residuals would spend nats to no purpose.
_NOISE_FLOOR = 0.1


@dataclass(frozen=True)
class _Objective:
    """One penalised loss, to be minimised on the prior rows and again on all rows."""

    task: Task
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
        if self.task.warm_start is not None and self.ridge == self.pilot.ridge:
            problem = CentredProblem(rows, penalty, "direct")
            growth, old = rows.total / self.pilot.rows.total, self.pilot.spectrum
            guide = Spectrum(old.basis, old.eigenvalues * growth)
            return conjugate_gradients(problem, guide, self.ridge, effort, start), leverage
        return solve_ridge(rows, penalty, self.ridge, effort, start), leverage

    def loss(self, rows: Rows, coef: Array) -> float:
        """Return the penalised loss, up to a constant."""
        penalty = self.ridge * self.pilot.penalty @ np.square(coef).sum(axis=1)
        if self.is_one_sided:
            errors = shortfalls(rows, self.scores(rows, coef))
            return float(rows.row_weights @ np.square(errors).sum(axis=1) + penalty)
        coef = coef - coef.mean(axis=1, keepdims=True) if coef.shape[1] > 1 else coef
        return float((coef * (rows.gram_product(coef) - 2 * rows.cross)).sum() + penalty)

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


def learn_features(task: Task) -> Learned:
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
    coef, ridge, total = centre, objective.ridge, pilot.rows.total
    gaussian = code_length = None

    if task.bound is not None:
        bound = task.bound.select(pilot.columns)
        rows = pool([pilot.rows, bound], keep_rows=objective.is_one_sided)
        total = rows.total
        if settings.alpha is not None:
            ridge = settings.alpha * total
        refitted, _ = replace(objective, ridge=ridge).minimise(rows, solution.coef)
        gaussian = pilot.gaussian(centre if is_auto else pilot.solution.coef)
        coef = refitted.coef
        if is_auto:
            update, code_length = _lattice(objective, sample, unseen).round(
                coef - solution.coef, lambda update: objective.loss(rows, solution.coef + update)
            )
            coef = centre + update
        slope, _ = fit_softmax(
            np.vstack([unseen + offsets, objective.scores(bound, centre)]),
            np.concatenate([sample.labels, bound.labels]),
            np.concatenate([sample.row_weights, bound.row_weights]),
            with_offsets=False,
        )
        shortfall = max(solution.shortfall, refitted.shortfall)
        solution = replace(refitted, shortfall=shortfall)

    whole = np.zeros(task.layout.shape)
    whole[pilot.columns] = coef
    size = float(np.abs(coef).sum())
    is_zero = size < 1e-12
    return Learned(
        q=task.prior_weights if is_zero else task.layout.distribution(whole),
        sharpness=slope * (1.0 if is_zero else size) * (task.layout.n_classes - 1),
        alpha=ridge / total if settings.alpha is None else settings.alpha,
        solution=solution,
        fitted_on=task.parts,
        gaussian=gaussian,
        columns=pilot.columns,
        code_length=code_length,
        warm_start=warm_start,
    )


def _has_rare_class(rows: Rows) -> bool:
    """Say whether squared loss would be spent on a large, easy class. A stream cannot avoid that."""
    if rows.n_classes > 2 or rows.summary is not None:
        return False
    return bool(np.bincount(rows.labels, rows.weights, 2).min() < _RARE_SHARE * rows.total)


def _prepare(task: Task) -> tuple[_Objective, WarmStart | None]:
    """Fix the columns, the penalty and the ridge from the prior rows."""
    settings, rows = task.settings, task.prior
    assert rows is not None
    penalty, features = task.voters.penalty()
    given = None if settings.alpha is None else settings.alpha * rows.total
    is_one_sided = settings.objective == "one_sided" or (given is None and _has_rare_class(rows))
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
        given = pilot.ridge * (_ONE_SIDED_RIDGE if is_one_sided else 1)
    return _Objective(task, pilot, given, None, is_one_sided), warm_start


def _lattice(objective: _Objective, sample: Rows, unseen: Array) -> Lattice:
    """Size the lattice by the out-of-sample errors of the prior rows."""
    task, pilot, prior = objective.task, objective.pilot, objective.pilot.rows
    errors, charged = sample.targets - unseen, 1.0
    if objective.is_one_sided:
        errors = shortfalls(sample, unseen)
        charged = max(float(np.mean(errors != 0)), 0.01)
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
