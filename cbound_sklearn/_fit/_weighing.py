"""The end of every fit, in memory or not: weigh the voters, freeze the vote, and certify it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._certificates._certificate import ClaimInputs
from .._certificates._certifier import Sample, issue
from .._certificates._guards import inspect
from .._certificates._guards._held_out import HeldOut
from .._certificates._named_bounds import BoundRows, MomentEvidence, measure_bounds
from .._certificates._rates import Units
from .._certificates._record import Answers, Histogram, Provenance, Record, SampleRecord
from .._data._frames import take_rows
from .._data._hashes import Sketch
from .._data._inputs import unit_shares
from .._data._seen_columns import SeenColumns
from .._linear._calibration import fit_softmax, left_out_scores
from .._linear._constrained import MemberProblem
from .._linear._matrices import (
    FRACTION_BITS,
    Layout,
    gap_sums,
    kl_divergence,
    require_scores,
    round_to_simplex_grid,
    statistics_from_sums,
    stored_code_length,
)
from .._linear._pilot import GaussianPrior, WarmStart, fit_pilot
from .._linear._ridge import Solution
from .._linear._rows import SAMPLE_ROWS, OutOfBag, Rows, pool
from .._tables._card import Scale
from .._utils import Array, require_memory, row_chunks
from .._voters._family import Voters
from ..bounds._statistics import VoteStatistics
from ._objectives import Posterior, WeighingProblem
from ._plan import Plan, Proof
from ._vote import FittedVote

# About so many arrays of scores, or of weights, are alive at the peak of a fit.
_COPIES = 7
_LOSSES: dict[bool | None, str] = {False: "c_bound", True: "one_sided"}


@dataclass(frozen=True)
class Votes:
    """What a driver hands over: the voters, and their votes in place of X."""

    voters: Voters
    classes: Array
    # None if there are no such rows, or if the plan has no use for them.
    prior_rows: Rows | None
    bound_rows: Rows | None
    notes: list[str] = field(default_factory=list)
    # For the guards: all but what the finished vote says. `shown` picks its bound rows from ours.
    held_out: HeldOut = field(default_factory=HeldOut)
    sketch: Sketch | None = None
    shown: Array | None = None
    bound_groups: Array | None = None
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
    # The label and the prediction of each bound row, if the vote has a record of them.
    outcomes: tuple[Array, Array] | None = None
    # Which of those rows the vote's `distinct` is about.
    distinct: Array | None = None
    # Set on Dask, where the estimator sees no rows.
    seen_columns: SeenColumns = field(default_factory=SeenColumns)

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
    plan: Plan, cast: Votes, stage: Callable[[str], None] = lambda name: None
) -> FinishedFit:
    stage("weights")
    problem = _weighing_problem(plan, cast)
    layout, proof = problem.layout, plan.proof(problem.layout.n_voters)
    posterior = plan.objective.weigh(problem)
    q, solution = posterior.q, posterior.solution
    if proof.rounds:
        q, code_length = round_to_simplex_grid(q, problem.n_bound)
    coef, prior_slope = layout.coefficients(q), None
    slope = fit_slope(problem, cast.bound_rows, posterior, coef)
    if proof.unseen and plan.certifies and problem.n_bound:
        prior_slope = fit_prior_slope(problem, posterior, coef, slope)
    if scale := plan.settings.scale and plan.settings.scale.among(cast.classes):
        # The slope sets the points, and so may not have seen a holdout's bound rows.
        slope = prior_slope or slope
        if card := in_whole_points(cast.voters, coef, slope, scale):
            voters, coef, slope = card
            parts = (
                revoted(rows, cast.voters, voters) for rows in (cast.prior_rows, cast.bound_rows)
            )
            cast = replace(cast, voters=voters, prior_rows=next(parts), bound_rows=next(parts))
            problem, prior_slope = _weighing_problem(plan, cast), prior_slope and slope
            layout, posterior = problem.layout, replace(posterior, fitted_on=None)
            q = np.maximum(layout.by_voter(coef), 0) if coef.any() else problem.prior
            coef = layout.coefficients(q)
    prior = q if proof.unseen and plan.certifies else problem.prior
    if not proof.rounds:
        code_length = 0.0 if proof.unseen else stored_code_length(coef)
    if cast.out_of_bag is not None and not layout.signed:
        statistics = cast.out_of_bag.statistics(q)
    else:
        statistics = empirical_statistics(posterior.fitted_on or problem.parts, layout, coef)

    stage("certificate")
    gaussian = bound_rows = None
    if plan.certifies:
        if problem.bound_rows is not None and not proof.unseen:
            gaussian = posterior.gaussian or gaussian_prior(problem)
        rows, shares, n_samples = cast.bound_rows, problem.shares, problem.n_bound
        if plan.out_of_bag:
            rows, n_samples = problem.parts[0], statistics.n_samples
            shares = unit_shares(len(rows), None)
        bound_rows = BoundRows(
            problem.parts[0].take(np.arange(0)) if rows is None else rows,
            shares,
            n_samples,
            Units.of(cast.bound_groups),
            layout,
            coef,
            kl_divergence(q, prior),
            code_length,
            gaussian,
            statistics if plan.out_of_bag else None,
        )
    losses = cast.voters.held_out_losses()
    vote = FittedVote(
        cast.voters,
        cast.classes,
        layout.signed,
        q,
        prior,
        slope,
        posterior.alpha,
        solution.n_iter if losses is None else len(losses) - 1,
        statistics,
        None if gaussian is None else gaussian.pilot_coefficients(layout),
        {},
        None,
        cast.notes,
        _LOSSES.get(posterior.is_one_sided, plan.objective.name),
        prior_slope=prior_slope,
        scale=scale,
    )
    finished = FinishedFit(vote, posterior.warm_start, solution.shortfall, posterior.left_out)
    if bound_rows is None:
        provenance = Provenance.of(cast.sketch, cast.held_out, None)
        return replace(finished, vote=replace(vote, provenance=provenance))
    return _certified(finished, plan, proof, cast, bound_rows)


def _certified(
    finished: FinishedFit, plan: Plan, proof: Proof, cast: Votes, bound: BoundRows
) -> FinishedFit:
    vote, labels, misfit, outcomes = finished.vote, bound.rows.labels, None, None
    whole, answers = _measure(vote, proof, bound)
    if answers is not None:
        outcomes = labels, answers.predicted
        misfit = take_rows(answers.misfit(labels), cast.shown)
    is_by_rank = vote.voters.ignores_scale
    held_out = replace(
        cast.held_out,
        assumptions=plan.assumptions,
        misfit=misfit if len(cast.held_out.bound_rows) else None,
        outputs=None if is_by_rank else vote.vote,
        is_by_rank=is_by_rank,
        is_out_of_bag=plan.out_of_bag,
    )
    findings, measured = inspect(held_out), [whole]
    if (rows := findings.distinct) is not None:
        shares = unit_shares(len(rows), None)
        fewer = replace(bound, rows=bound.rows.take(rows), shares=shares, n_samples=len(rows))
        measured.append(_measure(vote, proof, fewer)[0])
    samples = [
        Sample(
            {name: each.evidence[name] for name in proof.methods},
            ClaimInputs(each.record.confusion if each.record else None),
        )
        for each in measured
    ]
    vote = replace(
        vote,
        evidence=whole.evidence,
        record=whole.record,
        calibrated_evidence=whole.calibrated_evidence,
        distinct=measured[1] if measured[1:] else None,
        certificate=issue(samples, findings, plan.settings.delta, vote.notes, cast.n_calls),
        provenance=Provenance.of(cast.sketch, held_out, findings.leak),
    )
    return replace(finished, vote=vote, outcomes=outcomes, distinct=findings.distinct)


def _measure(
    vote: FittedVote, proof: Proof, bound: BoundRows
) -> tuple[SampleRecord, Answers | None]:
    evidence, calibrated = measure_bounds(proof.named_bounds, bound), None
    if not bound.n_samples:
        return SampleRecord(None, evidence), None
    labels, answers = bound.rows.labels, vote.answers(bound.vote)
    record = Record.of(vote.classes, labels, answers, bound.units, unseen=proof.unseen)
    if proof.unseen:
        sums = gap_sums(vote.calibrated(bound.vote), labels, bound.shares)
        statistics = statistics_from_sums(sums, bound.n_samples, len(vote.classes))
        calibrated = MomentEvidence(*bound.basics, statistics, 0.0)
    return SampleRecord(record, evidence, calibrated), answers


def _weighing_problem(plan: Plan, cast: Votes) -> WeighingProblem:
    """Leave out whatever the plan hides from Q or from a prior, so that neither can read it."""
    voters, groups = cast.voters, cast.bound_groups
    layout = Layout(voters.n_columns, len(cast.classes), plan.signed, voters.directions())
    n_rows = 0 if cast.bound_rows is None else len(cast.bound_rows)
    require_scores(n_rows + min(len(cast.prior_rows or ()), SAMPLE_ROWS), layout.n_classes, _COPIES)
    require_memory(
        8.0 * _COPIES * layout.n_voters,
        f"The weights of {layout.n_voters:,} voters for {layout.n_classes:,} classes",
        "Lower n_thresholds, drop columns, or merge rare classes.",
    )
    bound_rows = cast.bound_rows if plan.weighs_on_bound_rows else None
    return WeighingProblem(
        plan.settings,
        layout,
        np.full(layout.n_voters, 1 / layout.n_voters) if layout.signed else voters.own_weights(),
        voters.penalty(),
        parts=[part for part in (cast.prior_rows, bound_rows) if part is not None],
        prior_rows=None if plan.has_no_prior_rows else cast.prior_rows,
        bound_rows=bound_rows,
        shares=unit_shares(n_rows, groups),
        n_bound=n_rows if groups is None else len(np.unique(groups)),
        out_of_bag=cast.out_of_bag,
        in_sample=cast.in_sample,
        warm_start=cast.warm_start,
        is_calibrated=voters.is_calibrated,
        own_slope=voters.own_slope(),
        constant=voters.constant(),
    )


# --- What is measured on the frozen vote and guarantees nothing: its slope and statistics.

# With no rows to fit it on. Too sharp a vote has a C-bound below four times its error, and too
# soft a one has none of any use.
_USUAL_SLOPE = 5.0


def fit_slope(
    problem: WeighingProblem, bound_rows: Rows | None, posterior: Posterior, coef: Array
) -> float:
    """Fit the slope where the vote is nearest to out of sample. It changes no prediction."""
    layout, parts, degrees = problem.layout, problem.parts, posterior.solution.degrees
    if (problem.in_sample or posterior.memorised) and bound_rows is not None and bound_rows.total:
        parts, degrees = [bound_rows], 0.0 if problem.bound_rows is None else degrees
    elif posterior.slope:
        return posterior.slope
    elif problem.in_sample:
        degrees = max(degrees, min(layout.n_columns, 0.3 * parts[0].total))
    sample = pool([part.thinned(SAMPLE_ROWS) for part in parts], keep_rows=True)
    vote = layout.centred(sample.votes.product(coef))
    if problem.out_of_bag is not None:
        vote = vote / problem.out_of_bag.share
    weights = sample.row_weights[:, None]
    fit, size = (weights * vote * sample.targets).sum(), (weights * vote**2).sum()
    if size < 1e-24 * sample.total:
        return 1.0
    # On the scale of the targets, the left-out formula applies and the prior on the slope is weak.
    stretch = max(fit / size, 0.1 * np.sqrt(sample.total / size))
    leverage = degrees / sum(part.total for part in problem.parts)
    scores = left_out_scores(sample, stretch * vote, leverage)
    slope, _ = fit_softmax(scores, sample.labels, sample.row_weights, with_offsets=False)
    return float(stretch * slope)


def fit_prior_slope(
    problem: WeighingProblem, posterior: Posterior, coef: Array, slope: float
) -> float:
    """Return a slope that no bound row has shaped, for a Q that none has shaped."""
    if problem.bound_rows is None and not (problem.in_sample or posterior.memorised):
        return slope
    if problem.prior_rows is None or not problem.prior_rows.total:
        return _USUAL_SLOPE
    alone = replace(problem, parts=[problem.prior_rows], bound_rows=None)
    return fit_slope(alone, None, Posterior(posterior.q, Solution(posterior.q)), coef)


def empirical_statistics(parts: list[Rows], layout: Layout, coef: Array) -> VoteStatistics:
    sums = np.asarray(sum(_gap_sums(p, layout, coef) for p in parts))
    if layout.n_classes > 2:
        # In a stream the last sum is an estimate, which must not contradict the exact ones.
        kappa, (gap, agreement) = 1 - 1 / layout.n_classes, sums[1:3] / sums[0]
        r, brier, rest = kappa - gap, (kappa + agreement) / 2 - gap, kappa**2 - 2 * kappa * gap
        joint_error = min(max(sums[3] / sums[0] + rest, r**2, brier), r, 2 * kappa * brier)
        sums[3] = sums[0] * (joint_error - rest)
    return statistics_from_sums(sums, sum(map(len, parts)), layout.n_classes)


def _gap_sums(rows: Rows, layout: Layout, coef: Array) -> Array:
    """Use the moments if they suffice or are all there is, and a pass over the rows otherwise."""
    reach = rows.votes.reach(coef)
    if layout.n_classes == 2 and rows.has_moments:
        coef = coef / reach
        agreement = (coef * rows.gram_product(coef)).sum() / 2
        return np.array([rows.total, (coef * rows.cross).sum() / 2, agreement, agreement / 2])
    spans = row_chunks(len(rows), 1 << 17)
    chunks = map(rows.take, spans) if len(spans) > 1 else [rows]
    votes = ((layout.centred(each.votes.product(coef)) / reach, each) for each in chunks)
    sums = np.asarray(sum(gap_sums(vote, each.labels, each.weights) for vote, each in votes))
    if rows.summary is None:
        return sums
    centred = layout.centred(coef / reach)
    agreement = (centred * rows.gram_product(centred)).sum()
    squared_gap = agreement * sums[3] / (sums[2] or 1.0)
    return np.array([rows.total, (centred * rows.cross).sum(), agreement, squared_gap])


# --- The Gaussian prior of the margin bound, for objectives that do not make their own.


def gaussian_prior(problem: WeighingProblem) -> GaussianPrior:
    """Centre it on a least-squares fit to the prior rows if there are any, and else on P."""
    layout, prior_rows, weights = problem.layout, problem.prior_rows, problem.prior
    if problem.penalty is not None:
        assert prior_rows is not None
        effort = problem.settings.effort
        pilot = fit_pilot(prior_rows, *problem.penalty, effort, adapt=False, least_ridge=0.0)
        return pilot.gaussian(pilot.solution.coef)
    if layout.signed:
        variances = np.full(layout.n_columns, 1 / layout.n_columns)
        return GaussianPrior.around(np.zeros(layout.shape), variances)
    if prior_rows is None:
        return GaussianPrior.around(weights[:, None], weights)
    squares = MemberProblem(
        prior_rows.moments, weights, prior_rows.target_square, boosted=problem.in_sample
    )
    ridge, spectrum = squares.best_ridge(), squares.spectrum
    centre, basis = squares.solve(ridge).coef, np.asarray(spectrum.basis)
    prior = GaussianPrior(centre, squares.scale, 0 * weights, basis, spectrum.eigenvalues, ridge)
    return prior.measured_on(prior_rows)


# --- Round each line of a vote's scorecard to whole points, so that the card is the model.


def in_whole_points(
    voters: Voters, coef: Array, slope: float, scale: Scale
) -> tuple[Voters, Array, float] | None:
    """Return the voters, their coefficients and the slope; None if they make no card."""
    factor = abs(scale.per_log_odds)
    # Even odds fall between two totals, and the constant voter takes up the difference.
    phase = (-np.sign(scale.per_log_odds) * scale.even) % 1
    if (found := voters.rounded(coef * slope * factor, phase)) is None:
        return None
    voters, points = found
    # Half a point is exact in fixed point, so that equal totals are exactly equal votes.
    unit = np.ldexp(
        np.ldexp(1 / (np.abs(points).sum() or 1), FRACTION_BITS - 1) // 1, 1 - FRACTION_BITS
    )
    return voters, points * unit, float(1 / (factor * unit))


def revoted(rows: Rows | None, old: Voters, new: Voters) -> Rows | None:
    """Return the votes of the rounded voters, which read the same bins."""
    if rows is None or new is old:
        return rows
    return replace(rows, votes=new.recall(old.keep(rows.votes)))
