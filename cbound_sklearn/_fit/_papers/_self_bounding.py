"""Minimise a PAC-Bayes bound itself over Q."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..._certificates._named_bounds import MomentBound
from ..._linear._layout import Layout
from ..._linear._ridge import Effort, Solution
from ..._linear._rows import Rows
from ..._linear._selection import select_voters, solve_on_support
from ..._linear._statistics import moment_sums, votes_for_label
from ..._utils._arrays import Array, PerVoter
from ..._voters._family import Traits
from .._objectives import Objective, Posterior, WeighingProblem
from .._settings import Settings
from ._out_of_bag import OutOfBag

# Where a bound is 1 it has no slope. With more rows it would have one, so we pretend to have them
# and then take them away.
_PRETENDED_ROWS = (1e6, 1e3, 100.0, 30.0, 10.0, 3.0, 1.0)
_GIBBS_STRENGTHS = (0.0, 3.0, 10.0, 30.0, 100.0, 300.0, 3000.0)
# For r, e, s and d in turn. The signs keep e + s at most 1 and d at most κ.
_STEPS = np.array([1.0, -1.0, -1.0, -1.0]) * 1e-7


class RowMeasure:
    """(r, e, s, d) as a function of Q, with the gradient of any combination of them."""

    n_pair_samples: int | None = None

    def __init__(self, rows: Rows, layout: Layout, n_samples: int) -> None:
        self.rows = rows
        self.layout = layout
        self.n_samples = n_samples
        self.n_classes = rows.n_classes

    def __call__(self, q: PerVoter) -> tuple[Array, Callable[[Array], Array]]:
        rows = self.rows
        layout = self.layout
        kappa = 1 - 1 / self.n_classes
        shares = rows.row_weights / rows.total
        vote = layout.centred(rows.votes.product(layout.linear_coefficients(q)))
        _, risk_gap, agreement, squared_gap = moment_sums(vote, rows.labels, shares)
        r = kappa - risk_gap
        e = kappa**2 - 2 * kappa * risk_gap + squared_gap

        def gradient(derivatives: Array) -> Array:
            by_r, by_e, by_s, by_d = derivatives
            wrong = kappa - votes_for_label(vote, rows.labels)
            by_wrong = by_r + 2 * by_e * wrong - 2 * by_s * (1 - wrong)
            by_vote = -by_wrong[:, None] * rows.targets - 2 * by_d * vote
            by_vote *= shares[:, None] / (2 if self.n_classes == 2 else 1)
            return layout.by_voter(rows.votes.transposed_product(layout.centred(by_vote)))

        return np.array([r, e, 1 - 2 * r + e, kappa - agreement]), gradient


class OutOfBagMeasure:
    """The same, with each voter and each pair on the rows outside their bags."""

    n_pair_samples: int | None

    def __init__(self, pairs: OutOfBag) -> None:
        self.pairs = pairs
        self.n_classes = pairs.n_classes
        self.n_samples = pairs.n_samples
        self.n_pair_samples = pairs.n_pair_samples

    def __call__(self, q: PerVoter) -> tuple[Array, Callable[[Array], Array]]:
        pairs = self.pairs
        matrices = pairs.joint_error, pairs.joint_success, pairs.disagreement
        rows = np.array([np.diag(pairs.joint_error), *(matrix @ q for matrix in matrices)])
        return rows @ q, lambda derivatives: (derivatives * [1, 2, 2, 2]) @ rows


@dataclass(frozen=True)
class _Point:
    """Statistics that need not belong to any vote, so that each can be nudged alone."""

    gibbs_risk: float
    joint_error: float
    joint_success: float
    disagreement: float
    brier_loss: float
    n_samples: int
    n_pair_samples: int | None
    n_classes: int


def minimise_bound(
    bound: Callable[..., float],
    delta: float,
    measure: RowMeasure | OutOfBagMeasure,
    prior: PerVoter,
    support: Array,
    effort: Effort,
) -> Solution:
    """Return, as `coef`, the Q on `support` with the least bound found, the prior included."""
    log_prior = np.log(prior[support])

    def distribution(logits: Array) -> tuple[Array, Array]:
        logs = log_softmax(log_prior + logits)
        q = np.zeros(len(prior))
        q[support] = np.exp(logs)
        return q, logs - log_prior

    def at(values: Array, kl: float, pretend: float) -> float:
        r, e, s, d = np.clip(values, 0, 1).tolist()
        pairs = measure.n_pair_samples and int(measure.n_pair_samples * pretend)
        brier = min(max((1 + e - s - d) / 2, 0), 1)
        size = int(measure.n_samples * pretend)
        point: Any = _Point(
            gibbs_risk=r,
            joint_error=e,
            joint_success=min(s, 1 - e),
            disagreement=d,
            brier_loss=brier,
            n_samples=size,
            n_pair_samples=pairs,
            n_classes=measure.n_classes,
        )
        return bound(point, kl=max(kl, 0.0), delta=delta)

    def value(logits: Array, pretend: float) -> float:
        q, ratios = distribution(logits)
        return at(measure(q)[0], float(q[support] @ ratios), pretend)

    def objective(logits: Array, pretend: float) -> tuple[float, Array]:
        q, ratios = distribution(logits)
        values, gradient = measure(q)
        kl = float(q[support] @ ratios)
        here = at(values, kl, pretend)
        if here >= 1:
            return here, np.zeros_like(logits)
        nudged = np.array([at(values + step, kl, pretend) for step in np.diag(_STEPS)])
        by_statistic = (nudged - here) / _STEPS
        by_kl = (at(values, kl + 1e-5, pretend) - here) / 1e-5
        by_q = gradient(by_statistic)[support] + by_kl * ratios
        return here, q[support] * (by_q - q[support] @ by_q)

    n_iter = 0
    shortfall = 0.0

    def descend(logits: Array, pretend: float) -> Array:
        nonlocal n_iter, shortfall
        is_final = pretend == 1
        options: Any = {
            "maxiter": effort.max_iter if is_final else min(effort.max_iter, 15),
            "ftol": effort.tol / 100,
            "gtol": 1e-12,
        }
        result = minimize(objective, logits, (pretend,), "L-BFGS-B", jac=True, options=options)
        n_iter += result.nit
        if is_final and result.status == 1:
            shortfall = float(np.abs(result.jac).sum())
        return np.asarray(result.x)

    _, gradient_at_prior = measure(prior)
    risks = gradient_at_prior(np.array([1.0, 0, 0, 0]))[support]
    starts = [-strength * (risks - risks.min()) for strength in _GIBBS_STRENGTHS]
    current = starts[0]
    for pretend in _PRETENDED_ROWS:
        start = min([current, *starts], key=lambda logits: value(logits, pretend))
        if value(start, pretend) < 1:
            current = descend(start, pretend)
    # On a tie at 1 this keeps the vote that would be best with more rows.
    best = min([current, *starts], key=lambda logits: value(logits, 1.0))
    return Solution(distribution(best)[0], max(n_iter, 1), shortfall)


class SelfBounding(Objective):
    one_pass = False

    def __init__(self, named_bound: MomentBound) -> None:
        self.name = self.named_bound = named_bound.name
        self.function = named_bound.function
        self.holds_out_of_bag = named_bound.holds_out_of_bag

    def weigh(self, problem: WeighingProblem) -> Posterior:
        settings = problem.settings
        layout = problem.layout
        bound_rows = problem.bound_rows
        if bound_rows is None:
            rows = problem.parts[0]
        else:
            rows = replace(bound_rows, weights=problem.shares)

        size = round(rows.total) if bound_rows is None else problem.n_bound
        measure: RowMeasure | OutOfBagMeasure = RowMeasure(rows, layout, size)
        if problem.out_of_bag is not None:
            measure = OutOfBagMeasure(problem.out_of_bag)
            if not self.holds_out_of_bag:
                # Here the formula is only an objective: the certificate, if any, is a holdout's.
                measure.n_samples = problem.out_of_bag.n_pair_samples
                measure.n_pair_samples = None

        support = layout.by_voter(layout.signs) >= 0
        if settings.max_voters is not None:
            ridges = np.full(layout.n_columns, 1e-3 * rows.total)
            chosen = select_voters(rows, layout, ridges, settings.max_voters)
            signs = np.where(solve_on_support(rows, layout, ridges, chosen) < 0, -1, 1)
            support = layout.by_voter(chosen * np.where(layout.signs, layout.signs, signs)) > 0

        solution = minimise_bound(
            bound=self.function,
            delta=settings.delta,
            measure=measure,
            prior=problem.prior,
            support=support,
            effort=settings.effort,
        )
        fitted_on = None if bound_rows is None else [bound_rows]
        return Posterior(solution.coef, solution, fitted_on=fitted_on)

    def objection(self, settings: Settings, traits: Traits, n_classes: int) -> str | None:
        if traits.signed and n_classes > 3 and self.name != "germain1":
            return (
                f"with {n_classes} classes, stumps and kernels never give a class half the vote, "
                "so this bound is 1 for every Q. Use objective='c_bound', or a forest as voters"
            )
        return None
