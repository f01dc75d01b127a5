"""Measure a frozen vote on its bound rows, ask the guards, and have the certificate issued."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from .._certificates._certifier import issue
from .._certificates._claims import Wanted
from .._certificates._guards import inspect
from .._certificates._guards._held_out import HeldOut
from .._certificates._metrics import (
    MeasuredLosses,
    WantedMetrics,
    list_losses,
    measure_losses,
    metrics_to_measure,
)
from .._certificates._named_bounds import BoundRows, MomentEvidence, measure_bounds
from .._certificates._provenance import Provenance
from .._certificates._rates import Units
from .._certificates._record import Answers, Histogram, Record
from .._certificates._samples import Counts, Sample
from .._linear._matrices import as_logits, winners
from .._linear._statistics import moment_sums, statistics_from_sums
from .._utils._arrays import PerRow
from .._utils._saving import saved_as
from ._papers._price import pay_for_bound_rows
from ._plan import Plan, Proof
from ._vote import FittedVote
from ._weighing import WeighedVote

# Adds histograms of the columns to the record of the bound rows. It is given their labels and their
# predictions.
ColumnCounter = Callable[[Record, tuple[PerRow, PerRow]], Record]


@saved_as("backtested")
@dataclass(frozen=True)
class Backtested:
    """A sample for each backtest, and the reasons and notes of `Backtests`."""

    samples: list[Sample] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def certify_vote(
    plan: Plan,
    weighed: WeighedVote,
    held_out: HeldOut,
    count_columns: ColumnCounter,
    backtest: Callable[[FittedVote, Proof, Record | None], Backtested],
    *,
    metrics: WantedMetrics,
    n_calls: int | None = None,
) -> FittedVote:
    """`backtest` is given the record of the bound rows. Of `metrics`, it claims what it can."""
    vote = weighed.vote
    proof = weighed.proof
    if not plan.certifies:
        return replace(vote, provenance=Provenance.of(held_out, None))
    bound_rows = _bound_rows(weighed)
    if not proof.unseen:
        vote, bound_rows = pay_for_bound_rows(plan, weighed, bound_rows)
    first = measure(vote, proof, bound_rows, count_columns)
    if proof.unseen and bound_rows.n_samples:
        first = replace(first, counts=replace(first.counts, losses=_losses(vote, bound_rows)))
    metrics = {name: codes for name, codes in metrics.items() if name in first.counts.losses}

    backtested = backtest(vote, proof, first.record) if bound_rows.n_samples else Backtested()
    samples = [first, *backtested.samples]
    held_out = replace(
        held_out,
        assumptions=plan.assumptions,
        reasons=[*held_out.reasons, *backtested.reasons],
        outputs=None if vote.voters.ignores_scale else vote.vote,
        is_by_rank=vote.voters.ignores_scale,
        is_tested_in_time=any(sample.is_along_time for sample in samples),
    )
    findings = inspect(held_out)
    notes = [*vote.notes, *backtested.notes]
    certificate = issue(
        samples,
        Wanted(metrics=metrics),
        findings,
        plan.settings.delta,
        methods=proof.methods,
        notes=notes,
        n_calls=n_calls,
    )
    provenance = Provenance.of(held_out, findings.leak)
    return replace(
        vote, samples=samples, notes=notes, certificate=certificate, provenance=provenance
    )


def counted_before(columns: list[Histogram]) -> ColumnCounter:
    """For bound rows that are kept only as votes, so that other rows made the histograms."""
    return lambda record, *_: replace(record, columns=columns)


def _bound_rows(weighed: WeighedVote) -> BoundRows:
    problem = weighed.problem
    votes = weighed.votes
    rows = votes.bound_rows
    if rows is None:
        rows = problem.parts[0].take(np.arange(0))
    return BoundRows(
        rows=rows,
        shares=problem.shares,
        n_samples=problem.n_bound,
        units=Units.of(votes.bound_groups),
        layout=problem.layout,
        coef=weighed.vote.coef,
        forfeited=votes.forfeited,
    )


def measure(
    vote: FittedVote,
    proof: Proof,
    bound_rows: BoundRows,
    count_columns: ColumnCounter | None = None,
) -> Sample:
    evidence = measure_bounds(proof.named_bounds, bound_rows)
    calibrated = None
    if not bound_rows.n_samples:
        return Sample(evidence)
    labels = bound_rows.rows.labels
    answers = vote.answers(bound_rows.vote)
    record = Record.of(vote.classes, labels, answers, bound_rows.units, unseen=proof.unseen)
    forfeited = bound_rows.forfeited
    if forfeited is not None:
        masses = bound_rows.units.masses
        mass = len(forfeited) if masses is None else float(masses[forfeited].sum())
        record = replace(record, confusion=replace(record.confusion, forfeited=mass))
    if count_columns is not None:
        record = count_columns(record, (labels, answers.predicted))
    if proof.unseen:
        sums = moment_sums(vote.calibrated(bound_rows.vote), labels, bound_rows.shares)
        statistics = statistics_from_sums(sums, bound_rows.n_samples, len(vote.classes))
        calibrated = MomentEvidence(*bound_rows.basics, statistics, 0.0)
    counts = Counts(record.confusion)
    return Sample(evidence, counts, record=record, calibrated_evidence=calibrated)


def _losses(vote: FittedVote, bound_rows: BoundRows) -> MeasuredLosses:
    """Measure those that the bound rows have not shaped."""
    n_classes = len(vote.classes)
    answers = Answers(winners(bound_rows.vote), None)
    if vote.has_unseen_probabilities:
        chances = vote.probabilities(bound_rows.vote)
        answers = answers._replace(chances=chances, class_scores=chances)
    elif n_classes == 2:  # no slope changes the order of the rows
        answers = answers._replace(class_scores=as_logits(bound_rows.vote))
    if bound_rows.forfeited is not None and answers.class_scores is not None:
        answers.class_scores[bound_rows.forfeited] = np.nan
    names = metrics_to_measure(n_classes)
    losses = list_losses(names, bound_rows.rows.labels, answers, n_classes)
    return measure_losses(losses, bound_rows.units)
