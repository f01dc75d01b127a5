"""The default objective: the C-bound as a least-squares problem, for every kind of voter."""

from dataclasses import replace

import numpy as np

from .._linear._balancing import balancing_factors
from .._linear._one_sided import shortfalls
from .._linear._pilot import WarmStart, fit_pilot
from .._linear._remix import MOST_REMIXED_CLASSES
from .._linear._rows import Rows
from .._linear._selection import select_voters
from .._utils._arrays import PerClass
from ._member_weights import weigh_members
from ._objectives import Objective, Posterior, WeighingProblem, may_balance
from ._penalised_loss import PenalisedLoss, PriorFit

# --- The empirical C-bound, min E(1 - cM)², and its one-sided form, min E max(0, 1 - cM)².


class CBound(Objective):
    name = "c_bound"
    is_penalised = True
    # None leaves it to the prior rows.
    one_sided: bool | None = False

    def weigh(self, problem: WeighingProblem) -> Posterior:
        if problem.penalty is None:
            return weigh_members(problem, one_sided=self.one_sided)
        return weigh_features(problem, one_sided=self.one_sided)


class OneSided(CBound):
    name = "one_sided"
    one_sided = True
    one_pass = False


class Automatic(CBound):
    name = "auto"
    one_sided = None


# --- Least-squares objectives for stumps and kernels.
#
# The prior rows settle the columns, the penalty and a complete solution, the pilot vote.

# Fewer rows have a one-sided loss, so the same ridge would weigh more against it.
_ONE_SIDED_RIDGE = 0.5
# A rare class may need all of the ridge or, if it is easy to tell, little. These are tried in turn.
_BALANCED_RIDGES = [1.0, 0.25, 0.06]
# A sparse vote is regularised by its size. This ridge, worth a few rows, only steadies it.
_SPARSE_RIDGE = 25.0
_BALANCED_SPARSE_RIDGE = 100.0
# objective="auto" tries the one-sided loss if overshooting is this share of the squared loss. For
# two classes and a vote matrix of more entries, it is worth the time only at the larger share.
_OVERSHOOT = 0.005
_CHEAP_ENTRIES = 2e6
_LARGE_OVERSHOOT = 0.05
# Its left-out scores are a rougher and gloomier estimate, so it may lose by this factor.
_BENEFIT_OF_DOUBT = 1.05

# With more leverage than this, the rows are fitted so closely that they cannot set the slope.
_MEMORISING_LEVERAGE = 1 / 4


def _better_loss(plain: PriorFit) -> PriorFit:
    """Try the one-sided loss if much of the squared loss comes from being more than right."""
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
        other = PriorFit.of(replace(loss, ridge=ridge, is_one_sided=True, refines=True))
        if other.log_loss() >= best.log_loss() * doubt:
            break
        best = other
    return best


def weigh_features(problem: WeighingProblem, *, one_sided: bool | None) -> Posterior:
    fit, warm_start = fit_prior_rows(problem, one_sided=one_sided)
    posterior = fit.posterior(fit.solution, fit.slope, fit.loss.pilot.rows.total)
    is_penalty_given = problem.settings.alpha is not None
    memorised = is_penalty_given and float(np.mean(fit.leverage)) > _MEMORISING_LEVERAGE
    return replace(posterior, warm_start=warm_start, memorised=memorised)


def fit_prior_rows(
    problem: WeighingProblem, *, one_sided: bool | None
) -> tuple[PriorFit, WarmStart | None]:
    """With `one_sided` None, left-out scores choose the loss, and may remix the classes."""
    loss, warm_start = _prepare(problem, one_sided)
    fit = PriorFit.of(loss)
    may_choose = one_sided is None and problem.settings.alpha is None
    if may_choose and fit.sample.total:
        is_dense = loss.support is None
        if not loss.pilot.is_screened and (is_dense or loss.is_balanced):
            fit = _better_loss(fit)
        if is_dense and 2 < problem.layout.n_classes <= MOST_REMIXED_CLASSES:
            fit = fit.remixed()
    return fit, warm_start


def _prepare(
    problem: WeighingProblem, one_sided: bool | None
) -> tuple[PenalisedLoss, WarmStart | None]:
    """Fix the columns, the penalty and the ridge from the prior rows."""
    settings = problem.settings
    rows = problem.prior_rows
    assert rows is not None and problem.penalty is not None
    penalty, features = problem.penalty

    factors = np.ones(rows.n_classes)
    has_sums_by_class = rows.summary is None or rows.summary.second_gram is not None
    # The offset takes one of a few voters, and for more classes would take one for each.
    has_room = settings.max_voters is None or (settings.max_voters > 1 and rows.n_classes == 2)
    if may_balance(settings, one_sided) and has_sums_by_class and has_room:
        factors = balancing_factors(rows.class_totals)
        rows = rows.reweighed(factors)
    if settings.max_voters is not None:
        return _sparse_loss(problem, rows, factors, is_one_sided=bool(one_sided)), None

    ridge = None if settings.alpha is None else settings.alpha * rows.total
    warm_start = problem.warm_start
    if warm_start is not None and warm_start.serves(rows):
        pilot = warm_start.resume(rows, settings.effort, adapt=ridge is None)
    else:
        pilot = fit_pilot(
            rows, penalty, features, settings.effort, adapt=ridge is None, least_ridge=ridge or 0.0
        )
        warm_start = None if rows.summary is None else WarmStart.of(pilot)
    if ridge is None:
        ridge = pilot.ridge * (_ONE_SIDED_RIDGE if one_sided else 1)
    loss = PenalisedLoss(
        problem=problem,
        pilot=pilot,
        ridge=ridge,
        support=None,
        is_one_sided=bool(one_sided),
        factors=factors,
    )
    return loss, warm_start


def _sparse_loss(
    problem: WeighingProblem, rows: Rows, factors: PerClass, *, is_one_sided: bool
) -> PenalisedLoss:
    """Choose `max_voters` voters on the prior rows, which `factors` have already weighted."""
    settings = problem.settings
    assert problem.penalty is not None and settings.max_voters is not None
    penalty, features = problem.penalty
    has_offset = bool((factors != 1).any())
    if settings.alpha is None:
        penalty = np.minimum(penalty, min(penalty.max(), 1.0))
        ridge = _BALANCED_SPARSE_RIDGE if has_offset else _SPARSE_RIDGE
    else:
        ridge = settings.alpha * rows.total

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
    return PenalisedLoss(
        problem=problem,
        pilot=replace(pilot, columns=columns),
        ridge=ridge,
        support=support[columns],
        is_one_sided=is_one_sided,
        factors=factors,
    )
