"""The default objective: the C-bound as a least-squares problem, for every kind of voter."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

from .._linear._calibration import (
    MOST_REMIXED_CLASSES,
    balancing_factors,
    fit_remix,
    fit_softmax,
    left_out_scores,
    restored_weights,
)
from .._linear._constrained import (
    MemberProblem,
    Shrinkage,
    select_voters,
    solve_on_support,
    solve_with_signs,
)
from .._linear._layout import Layout
from .._linear._matrices import as_logits
from .._linear._one_sided import one_sided_features, one_sided_few, refine_one_sided, shortfalls
from .._linear._pilot import Pilot, WarmStart, fit_pilot
from .._linear._ridge import Solution, solve_ridge
from .._linear._rows import Rows, pool
from .._utils._arrays import Array, Coef, PerClass, PerColumn, PerRow, Scores
from ._objectives import Objective, Posterior, WeighingProblem, may_balance

# --- The empirical C-bound, min E(1 - cM)², and its one-sided form, min E max(0, 1 - cM)².


class CBound(Objective):
    name = "c_bound"
    is_penalised = True
    # None leaves it to the prior rows.
    one_sided: bool | None = False

    def weigh(self, problem: WeighingProblem) -> Posterior:
        if problem.penalty is None:
            return weigh_members(problem, one_sided=self.one_sided)
        return weigh_features(problem, *problem.penalty, one_sided=self.one_sided)


class OneSided(CBound):
    name = "one_sided"
    one_sided = True
    one_pass = False


class Automatic(CBound):
    name = "auto"
    one_sided = None


# --- Least-squares objectives for stumps and kernels.
#
# The prior rows settle the columns, the penalty and a complete solution, the pilot vote. If Q may
# see the bound rows, the same loss is then minimised on all rows.

# The one-sided loss charges fewer rows, so the same ridge would weigh more against it.
_ONE_SIDED_RIDGE = 0.5
# A rare class may need all of the ridge or, if it is easy to tell, little. These are tried in turn.
_BALANCED_RIDGES = [1.0, 0.25, 0.06]
# A sparse vote is regularised by its size. This ridge, worth a few rows, only steadies it.
# The second is for classes that had to be balanced.
_SPARSE_RIDGES = 25.0, 100.0
# objective="auto" tries the one-sided loss if overshooting is this share of the squared loss. For
# two classes and a vote matrix of more entries, it is worth the time only at the larger share.
_OVERSHOOT = 0.005
_CHEAP_ENTRIES = 2e6
_LARGE_OVERSHOOT = 0.05
# Its left-out scores are a rougher and gloomier estimate, so it may lose by this factor.
_BENEFIT_OF_DOUBT = 1.05


@dataclass(frozen=True)
class _PenalisedLoss:
    """One penalised loss, to be minimised on the prior rows and again on all rows."""

    problem: WeighingProblem
    pilot: Pilot
    ridge: float
    support: Coef | None
    is_one_sided: bool
    # The weights of each class are multiplied by these.
    factors: PerClass
    # It goes on from the pilot's solution and spectrum, which is faster and less exact.
    refines: bool = False

    @property
    def is_balanced(self) -> bool:
        return bool((self.factors != 1).any())

    @property
    def layout(self) -> Layout:
        return self.problem.layout.select(self.pilot.columns)

    def minimise(self, rows: Rows, start: Coef) -> tuple[Solution, float | Array]:
        """Return the solution, and the leverage of a row that it charges."""
        penalty = self.pilot.penalty
        effort = self.problem.settings.effort
        if self.support is not None:
            coef = solve_on_support(rows, self.layout, self.ridge * penalty, self.support)
            solution = Solution(coef)
            if self.is_one_sided:
                shrinkage = Shrinkage(np.zeros_like(start), penalty, self.ridge)
                solution = one_sided_few(
                    rows=rows,
                    layout=self.layout,
                    shrinkage=shrinkage,
                    support=self.support,
                    effort=effort,
                    start=coef,
                )
            # Choosing a voter uses about as much freedom again as weighing it.
            n_chosen = self.support.sum()
            return solution, 2 * n_chosen / self.support.shape[1] / rows.total
        directions = self.layout.directions
        if directions is not None and directions.any():
            return self._minimise_with_signs(rows, start, directions)
        if self.refines:
            return refine_one_sided(self.pilot, rows, self.ridge, effort, start)
        if self.is_one_sided:
            return one_sided_features(rows, penalty, self.ridge, effort, start)
        leverage = (1 + self.pilot.guide.degrees(self.ridge)) / rows.total
        if rows is self.pilot.rows and self.ridge == self.pilot.ridge:
            return self.pilot.solution, leverage
        return solve_ridge(rows, penalty, self.ridge, effort, start), leverage

    def _minimise_with_signs(
        self, rows: Rows, start: Coef, directions: PerColumn
    ) -> tuple[Solution, float | Array]:
        penalty = self.pilot.penalty
        effort = self.problem.settings.effort
        if self.is_one_sided:
            if self.refines:
                effort = replace(effort, tol=effort.tol**0.5)
            return one_sided_features(rows, penalty, self.ridge, effort, start, directions)
        solution = solve_with_signs(
            rows=rows,
            penalty=penalty,
            ridge=self.ridge,
            signs=directions,
            effort=effort,
            start=start,
        )
        n_free = int(np.count_nonzero(solution.coef))
        degrees = min(1 + self.pilot.guide.degrees(self.ridge), n_free)
        return solution, degrees / (rows.total + degrees * self.pilot.is_screened)

    def scores(self, rows: Rows, coef: Coef) -> Array:
        """Return the scores that the loss is charged on. A sparse vote's are centred first."""
        scores = rows.votes.product(coef)
        is_centred = self.support is not None and scores.shape[1] > 1
        return scores - scores.mean(axis=1, keepdims=True) if is_centred else scores

    def unseen_scores(self, rows: Rows, coef: Coef, leverage: float | Array) -> tuple[Rows, Array]:
        """Return some of the rows, with about the scores that they would get if left out."""
        if coef is self.pilot.solution.coef:
            return self.pilot.sample, self.pilot.unseen_scores
        sample = rows.for_calibration()
        scores = self.scores(sample, coef)
        if self.is_one_sided:  # leaving out a row that costs nothing changes nothing
            leverage = leverage * (shortfalls(sample, scores) != 0)
        by_weight = self.problem.settings.alpha is None
        return sample, left_out_scores(sample, scores, leverage, by_weight=by_weight)


@dataclass(frozen=True)
class _PriorFit:
    """A loss minimised on the prior rows, and what its left-out scores say about it."""

    loss: _PenalisedLoss
    solution: Solution
    leverage: float | Array
    sample: Rows
    unseen: Scores
    # With which the sample stands for the prior rows as they were given.
    weights: PerRow
    # The log-odds are slope·(scores·remix + offsets).
    slope: float
    offsets: Array
    remix: Array

    @classmethod
    def of(cls, loss: _PenalisedLoss) -> "_PriorFit":
        pilot = loss.pilot
        solution, leverage = loss.minimise(pilot.rows, pilot.solution.coef)
        sample, unseen = loss.unseen_scores(pilot.rows, solution.coef, leverage)
        # Least squares puts the boundary too far from a rare class; a logistic fit moves it back.
        is_free = loss.problem.settings.alpha is None
        if sample.n_classes > 2:
            shifts = loss.is_balanced or (
                is_free and not loss.is_one_sided and loss.support is None
            )
        else:
            has_constant = loss.support is None or bool(loss.support[0].all())
            shifts = has_constant and (is_free or loss.is_balanced)
        totals = pilot.rows.class_totals / loss.factors
        weights = restored_weights(sample.labels, sample.row_weights, loss.factors, totals)
        slope, offsets = fit_softmax(
            unseen, sample.labels, weights, with_offsets=shifts, factors=loss.factors
        )
        remix = np.eye(len(offsets))
        return cls(loss, solution, leverage, sample, unseen, weights, slope, offsets, remix)

    def remixed(self) -> "_PriorFit":
        labels = self.sample.labels
        remix = fit_remix(self.unseen, labels, self.weights, self.slope, self.offsets) / self.slope
        # The prior on the remix shrinks it, which should not make the probabilities timid.
        scores = self.unseen @ remix[1:] + remix[0]
        slope, _ = fit_softmax(scores, labels, self.weights, with_offsets=False)
        return replace(self, slope=slope, offsets=remix[0], remix=remix[1:])

    def adjusted(self, coef: Coef) -> Array:
        coef = coef @ self.remix
        coef[0] += self.offsets
        return np.asarray(coef)

    @property
    def logits(self) -> Array:
        return np.asarray(self.slope * (self.unseen @ self.remix + self.offsets))

    def log_loss(self) -> float:
        logs = log_softmax(as_logits(self.logits), axis=1)
        sample = self.sample
        return -float(self.weights @ logs[np.arange(len(sample)), sample.labels])


def _better_loss(plain: _PriorFit) -> _PriorFit:
    """Try the one-sided loss if much of the squared loss is a charge for being more than right."""
    loss = plain.loss
    sample = plain.sample
    pilot = plain.loss.pilot
    squared_loss = plain.weights @ np.square(sample.targets - plain.unseen).sum(axis=1)
    one_sided_loss = plain.weights @ np.square(shortfalls(sample, plain.unseen)).sum(axis=1)
    is_cheap = len(pilot.rows) * len(pilot.columns) < _CHEAP_ENTRIES or sample.n_classes > 2
    least_share = _OVERSHOOT if is_cheap else _LARGE_OVERSHOOT
    if pilot.rows.summary is not None or one_sided_loss >= squared_loss * (1 - least_share):
        return plain
    best = plain
    doubt = 1.0 if loss.is_balanced else _BENEFIT_OF_DOUBT
    if loss.support is not None:  # their estimates flatter it
        doubt = 1 / _BENEFIT_OF_DOUBT
    for share in _BALANCED_RIDGES if loss.is_balanced else [_ONE_SIDED_RIDGE]:
        ridge = loss.ridge * share
        other = _PriorFit.of(replace(loss, ridge=ridge, is_one_sided=True, refines=True))
        if other.log_loss() >= best.log_loss() * doubt:
            break
        best = other
    return best


def weigh_features(
    problem: WeighingProblem, penalty: PerColumn, features: PerColumn, *, one_sided: bool | None
) -> Posterior:
    """With `one_sided` None, left-out scores choose the loss, and may remix the classes."""
    alpha = problem.settings.alpha
    loss, warm_start = _prepare(problem, penalty, features, one_sided)
    fit = _PriorFit.of(loss)
    pilot = loss.pilot
    if one_sided is None and alpha is None and fit.sample.total:
        if not pilot.is_screened and (loss.support is None or loss.is_balanced):
            fit = _better_loss(fit)
        if loss.support is None and 2 < problem.layout.n_classes <= MOST_REMIXED_CLASSES:
            fit = fit.remixed()
    loss = fit.loss
    solution = fit.solution
    slope = fit.slope
    sample = fit.sample
    total = pilot.rows.total
    gaussian = None

    if problem.bound_rows is not None:
        gaussian = pilot.gaussian(
            fit.adjusted(solution.coef) if alpha is None else pilot.solution.coef
        )
        bound_rows = problem.bound_rows.select(pilot.columns)
        slope, _ = fit_softmax(
            np.vstack([fit.unseen, loss.scores(bound_rows, solution.coef)]) @ fit.remix
            + fit.offsets,
            np.concatenate([sample.labels, bound_rows.labels]),
            np.concatenate([fit.weights, bound_rows.row_weights]),
            with_offsets=False,
        )
        bound_rows = bound_rows.reweighed(loss.factors)
        total += bound_rows.total
        if alpha is not None:
            loss = replace(loss, ridge=alpha * total)
        rows = pool([pilot.rows, bound_rows], keep_rows=loss.is_one_sided)
        solution, _ = loss.minimise(rows, solution.coef)

    coef = np.zeros(problem.layout.shape)
    coef[pilot.columns] = fit.adjusted(solution.coef)
    size = float(np.abs(coef).sum())
    is_zero = size < 1e-12
    return Posterior(
        q=problem.prior if is_zero else problem.layout.distribution(coef),
        solution=solution,
        alpha=loss.ridge / total if alpha is None else alpha,
        slope=slope * (1.0 if is_zero else size) * (problem.layout.n_classes - 1),
        gaussian=gaussian,
        warm_start=warm_start,
        is_one_sided=loss.is_one_sided,
        left_out=(sample, fit.logits),
        memorised=alpha is not None and gaussian is None and float(np.mean(fit.leverage)) > 1 / 4,
    )


def _prepare(
    problem: WeighingProblem, penalty: PerColumn, features: PerColumn, asked: bool | None
) -> tuple[_PenalisedLoss, WarmStart | None]:
    """Fix the columns, the penalty and the ridge from the prior rows."""
    settings = problem.settings
    rows = problem.prior_rows
    assert rows is not None
    is_possible = rows.summary is None or rows.summary.second_gram is not None
    factors = np.ones(rows.n_classes)
    one_sided = bool(asked)
    # The offset takes one of a few voters, and for more classes would take one for each.
    has_room = settings.max_voters is None or (settings.max_voters > 1 and rows.n_classes == 2)
    if may_balance(settings, asked) and is_possible and has_room:
        factors = balancing_factors(rows.class_totals)
        rows = rows.reweighed(factors)
    given = None if settings.alpha is None else settings.alpha * rows.total
    if settings.max_voters is not None:
        if given is None:
            penalty = np.minimum(penalty, min(penalty.max(), 1.0))
        has_offset = bool((factors != 1).any())
        ridge = _SPARSE_RIDGES[has_offset] if given is None else given
        support = select_voters(
            rows, problem.layout, ridge * penalty, settings.max_voters, with_constant=has_offset
        )
        columns = np.union1d([0], np.flatnonzero(support.any(axis=1)))
        pilot = fit_pilot(
            rows.select(columns),
            penalty[columns],
            features[columns],
            settings.effort,
            adapt=False,
            least_ridge=ridge,
        )
        pilot = replace(pilot, columns=columns)
        return _PenalisedLoss(
            problem=problem,
            pilot=pilot,
            ridge=ridge,
            support=support[columns],
            is_one_sided=one_sided,
            factors=factors,
        ), None

    warm_start = problem.warm_start
    if warm_start is not None and warm_start.serves(rows):
        pilot = warm_start.resume(rows, settings.effort, adapt=given is None)
    else:
        pilot = fit_pilot(
            rows, penalty, features, settings.effort, adapt=given is None, least_ridge=given or 0.0
        )
        warm_start = None if rows.summary is None else WarmStart.of(pilot)
    if given is None:
        given = pilot.ridge * (_ONE_SIDED_RIDGE if one_sided else 1)
    return _PenalisedLoss(
        problem=problem,
        pilot=pilot,
        ridge=given,
        support=None,
        is_one_sided=one_sided,
        factors=factors,
    ), warm_start


# --- Least-squares objectives for members, whose weights cannot be negative.

# Out of bag, each weight is judged on a third of the rows and among absent neighbours. This ridge,
# for each pair of voters, keeps the weights within about a tenth of uniform unless rows abound.
_OUT_OF_BAG_RIDGE = 1.0
# Our own votes are good and alike, so a few hundred rows cannot rank them. This prior keeps each
# weight within about a tenth of uniform until the rows say otherwise.
_MIXTURE_PRECISION = 100.0


def weigh_members(problem: WeighingProblem, *, one_sided: bool | None) -> Posterior:
    """Given a constant member, weigh the others on balanced classes and let it be the offset."""
    settings = problem.settings
    if not (problem.constant and may_balance(settings, one_sided) and settings.max_voters != 1):
        return _weigh(problem, one_sided=bool(one_sided))
    rows = pool(problem.parts, keep_rows=True)
    others = np.arange(problem.layout.n_columns - 1)
    factors = balancing_factors(rows.class_totals)
    rows = rows.select(others)
    fewer = replace(
        problem,
        settings=replace(settings, max_voters=settings.max_voters and settings.max_voters - 1),
        layout=problem.layout.select(others),
        prior=problem.prior[:-1] / problem.prior[:-1].sum(),
        parts=[rows.reweighed(factors)],
    )
    found = _weigh(fewer, one_sided=bool(one_sided))
    coef = found.solution.coef if found.solution.coef.sum() > 1e-12 else found.q[:, None]
    balanced = fewer.parts[0]
    leverage = found.solution.degrees / (balanced.total or 1.0)
    scores = left_out_scores(balanced, rows.votes.product(coef), leverage, by_weight=True)
    slope, offsets = fit_softmax(
        scores, rows.labels, rows.row_weights, with_offsets=True, factors=factors
    )
    coef = np.append(coef, max(offsets[0] / problem.constant, 0.0))
    return replace(found, q=coef / coef.sum(), slope=slope * float(coef.sum()))


def _weigh(problem: WeighingProblem, *, one_sided: bool) -> Posterior:
    settings = problem.settings
    layout = problem.layout
    rows = pool(problem.parts, keep_rows=one_sided)
    squares = MemberProblem(
        rows.moments, problem.prior, rows.target_square, boosted=problem.in_sample
    )
    if settings.alpha is not None:
        ridge = settings.alpha * rows.total
    elif settings.max_voters is not None:
        ridge = 1.0
    elif problem.is_calibrated:
        noise = max(squares.variation / rows.total, 1e-6)
        ridge = _MIXTURE_PRECISION * noise / (rows.n_classes - 1)
    else:
        ridge = squares.best_ridge()
        if problem.out_of_bag is not None:
            ridge = max(ridge, _OUT_OF_BAG_RIDGE * layout.n_columns**2)

    support = np.ones(layout.shape, dtype=bool)
    shrinkage = Shrinkage(squares.anchor, squares.penalty, ridge)
    if settings.max_voters is None:
        solution = squares.solve(ridge)
    else:
        # A few voters stand in for all the others, so their own prior weights are no guide.
        shrinkage = Shrinkage(0 * squares.anchor, squares.penalty, ridge)
        support = select_voters(rows, layout, ridge * squares.penalty, settings.max_voters)
        coef = solve_on_support(rows, layout, ridge * squares.penalty, support)
        solution = Solution(coef, degrees=2.0 * support.sum())
    if one_sided:
        found = one_sided_few(
            rows=rows,
            layout=layout,
            shrinkage=shrinkage,
            support=support,
            effort=settings.effort,
            start=solution.coef,
        )
        solution = replace(found, degrees=solution.degrees)
    q = layout.distribution(solution.coef) if solution.coef.sum() > 1e-12 else problem.prior
    alpha = ridge / rows.total if settings.alpha is None else settings.alpha
    return Posterior(q, solution, alpha, is_one_sided=one_sided)
