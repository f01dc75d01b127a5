"""The end of every fit, in memory or not: weigh the voters, freeze the vote, and certify it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._certificates._certificate import Certificate
from .._certificates._certifier import issue
from .._certificates._claim import ReservedVote
from .._certificates._claims import measure_claims
from .._certificates._details import Details
from .._certificates._groups import Units
from .._matrices._layout import Layout, kl_divergence
from .._matrices._matrix import require_scores
from .._matrices._out_of_bag import OutOfBag
from .._matrices._rows import SAMPLE_ROWS, Rows
from .._model._provenance import Provenance
from .._model._record import Histogram
from .._model._vote import FittedVote
from .._solvers._coding import round_to_simplex_grid, stored_code_length
from .._solvers._pilot import WarmStart
from .._utils import Array, require_memory
from .._voters._protocol import Voters
from ._empirical import blind_sharpness, empirical_statistics, fit_sharpness
from ._objectives._objective import WeighingProblem
from ._plan import Plan, Proof
from ._priors import gaussian_prior
from ._recording import recorded
from ._split import unit_shares

# About so many arrays of scores, or of weights, are alive at the peak of a fit.
_COPIES = 7
_LOSSES: dict[bool | None, str] = {False: "c_bound", True: "one_sided"}


@dataclass(frozen=True)
class CastVotes:
    """What a driver hands over: the voters, and their votes in place of X."""

    voters: Voters
    classes: Array
    # None if there are no such rows, or if the plan has no use for them.
    base: Rows | None
    reserved: Rows | None
    remarks: list[str]
    provenance: Provenance
    reserved_groups: Array | None = None
    out_of_bag: OutOfBag | None = None
    in_sample: bool = False
    warm_start: WarmStart | None = None
    n_calls: int | None = None


@dataclass(frozen=True)
class FinishedFit:
    vote: FittedVote
    warm_start: WarmStart | None
    shortfall: float
    left_out: tuple[Rows, Array] | None = None
    # The label and the prediction of each reserved row, if the vote has a record of them.
    outcomes: tuple[Array, Array] | None = None

    def with_columns(self, columns: list[Histogram]) -> "FinishedFit":
        record = self.vote.record and replace(self.vote.record, columns=columns)
        return replace(self, vote=replace(self.vote, record=record))

    def warn_if_unfinished(self) -> None:
        if self.shortfall:
            warnings.warn(
                f"The solver stopped at max_iter with a relative error of {self.shortfall:.2g}. "
                "Raise max_iter or tol. The certificate is valid for the weights as they are.",
                ConvergenceWarning,
                stacklevel=4,
            )


def finish_fit(
    plan: Plan, cast: CastVotes, stage: Callable[[str], None] = lambda name: None
) -> FinishedFit:
    stage("weights")
    problem = _weighing_problem(plan, cast)
    layout, proof = problem.layout, plan.proof(problem.layout.n_voters)
    posterior = plan.objective.weigh(problem)
    q, solution = posterior.q, posterior.solution
    if proof.rounds:
        q, code_length = round_to_simplex_grid(q, problem.n_reserved)
    coef, prior = layout.coefficients(q), q if proof.unseen and plan.certifies else problem.prior
    if not proof.rounds:
        code_length = 0.0 if proof.unseen else stored_code_length(coef)
    sharpness = fit_sharpness(problem, cast.reserved, posterior, coef)
    if cast.out_of_bag is not None and not layout.signed:
        statistics = cast.out_of_bag.statistics(q)
    else:
        statistics = empirical_statistics(posterior.fitted_on or problem.parts, layout, coef)

    stage("certificate")
    gaussian, evidence, reserved = None, {}, None
    if plan.certifies:
        if problem.reserved is not None and not proof.unseen:
            gaussian = posterior.gaussian or gaussian_prior(problem)
        rows, shares, n_samples = cast.reserved, problem.shares, problem.n_reserved
        if plan.out_of_bag:
            rows, n_samples = problem.parts[0], statistics.n_samples
            shares = unit_shares(len(rows), None)
        reserved = ReservedVote(
            problem.parts[0].take(np.arange(0)) if rows is None else rows,
            shares,
            n_samples,
            Units.of(cast.reserved_groups),
            layout,
            coef,
            kl_divergence(q, prior),
            code_length,
            gaussian,
            statistics if plan.out_of_bag else None,
        )
        evidence = measure_claims(proof.claims, reserved)
    vote = FittedVote(
        cast.voters,
        cast.classes,
        layout.signed,
        q,
        prior,
        sharpness,
        posterior.alpha,
        solution.n_iter,
        statistics,
        None if gaussian is None else gaussian.pilot_coefficients(layout),
        evidence,
        None,
        cast.remarks,
        cast.provenance,
        _LOSSES.get(posterior.is_one_sided, plan.objective.name),
    )
    outcomes = None
    if reserved is not None and reserved.n_samples:
        if proof.unseen:
            blind = blind_sharpness(problem, posterior, coef, sharpness)
            vote = replace(vote, blind_sharpness=blind)
        vote, outcomes = recorded(vote, reserved, unseen=proof.unseen)
    if plan.certifies:
        vote = replace(vote, certificate=_certificate(plan, proof, vote, cast.n_calls))
    return FinishedFit(vote, posterior.warm_start, solution.shortfall, posterior.left_out, outcomes)


def _certificate(plan: Plan, proof: Proof, vote: FittedVote, n_calls: int | None) -> Certificate:
    delta, details = plan.settings.delta, Details(vote.record.confusion if vote.record else None)
    given = vote.evidence, proof.methods, delta, plan.assumptions, vote.remarks
    return issue(*given, n_calls=n_calls, details=details)


def _weighing_problem(plan: Plan, cast: CastVotes) -> WeighingProblem:
    """Leave out whatever the plan hides from Q or from a prior, so that neither can read it."""
    voters, groups = cast.voters, cast.reserved_groups
    layout = Layout(voters.n_columns, len(cast.classes), plan.signed, voters.directions())
    n_rows = 0 if cast.reserved is None else len(cast.reserved)
    require_scores(n_rows + min(len(cast.base or ()), SAMPLE_ROWS), layout.n_classes, _COPIES)
    require_memory(
        8.0 * _COPIES * layout.n_voters,
        f"The weights of {layout.n_voters:,} voters for {layout.n_classes:,} classes",
        "Lower n_thresholds, drop columns, or merge rare classes.",
    )
    reserved = cast.reserved if plan.weighs_on_reserved else None
    return WeighingProblem(
        plan.settings,
        layout,
        np.full(layout.n_voters, 1 / layout.n_voters) if layout.signed else voters.own_weights(),
        voters.penalty(),
        parts=[part for part in (cast.base, reserved) if part is not None],
        base=None if plan.reserves_all else cast.base,
        reserved=reserved,
        shares=unit_shares(n_rows, groups),
        n_reserved=n_rows if groups is None else len(np.unique(groups)),
        out_of_bag=cast.out_of_bag,
        in_sample=cast.in_sample,
        warm_start=cast.warm_start,
        is_calibrated=voters.is_calibrated,
    )
