"""Fit one batch at a time, in memory that does not grow with the rows seen.

Each row draws a random key. The bound rows are those with the smallest keys, so they are a
label-blind sample of the stream. Every other row, and each that is pushed out later, is added to
the moments and forgotten.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._certificates._column_counts import histograms_without_split
from .._certificates._guards._copies import COPIES_NOTE
from .._certificates._guards._held_out import HeldOut
from .._certificates._guards._streams import ONE_LABEL, SEEN_BATCH, StreamGuard
from .._certificates._metrics import WantedMetrics
from .._certificates._record import Histogram
from .._data._inputs import Data
from .._data._sketch import Sketch
from .._linear._pilot import WarmStart
from .._linear._rows import SAMPLE_ROWS, Moments, Rows, stack
from .._utils._arrays import Array, PerClass, PerRow
from .._utils._saving import are_indices, require_intact, saved_as
from .._voters._family import FamilyFit, Voters
from .._voters._traces import SketchTrace
from ._certifying import Backtested, certify_vote, counted_before
from ._plan import Plan, Proof, Sizes
from ._planner import make_plan
from ._row_weights import Weighting, WeightTally
from ._settings import Settings
from ._setup import COLUMNS, RESERVOIR, FitSetup
from ._training_data import TrainingData
from ._twins import Twins
from ._vote import FittedVote
from ._weighing import Votes, weigh_voters

_DRIFT = 1.25
# A first batch of so many rows makes poor voters, or as good ones as any.
_SMALL_BATCH = 30
_AMPLE_BATCH = 1000
_FITTED_WITH_GROUPS = "The model was fitted with groups, which partial_fit does not take. Call fit."


@saved_as("reservoir")
@dataclass(frozen=True)
class Reservoir:
    votes: Any
    labels: Array
    weights: Array | None
    keys: Array

    def rows(self, voters: Voters, n_classes: int) -> Rows:
        """They may come from a file, and go to the kernels."""
        votes = voters.recall(self.votes)
        has_weights = self.weights is None or len(self.weights) == votes.n_rows
        has_labels = len(self.labels) == votes.n_rows and are_indices(self.labels, n_classes)
        require_intact(has_labels and has_weights, "a row of its stream has no label or weight")
        return Rows(votes, self.labels, n_classes, self.weights)


def _refill(
    reservoir: Reservoir | None,
    voters: Voters,
    rows: Rows,
    keys: PerRow,
    capacity: int,
    *,
    by_class: bool = False,
) -> tuple[Reservoir | None, Rows]:
    """Offer rows to a reservoir. Return the new one, and the rows for which it has no room."""
    if reservoir is not None:
        rows = stack([reservoir.rows(voters, rows.n_classes), rows])
        keys = np.concatenate([reservoir.keys, keys])
    order = np.argsort(keys, kind="stable")
    if by_class:  # two classes take turns, until one has no more rows
        is_second = rows.labels[order] == 1
        turns = np.where(is_second, np.cumsum(is_second), np.cumsum(~is_second))
        order = order[np.argsort(turns, kind="stable")]
    stay = np.sort(order[:capacity])
    leave = np.sort(order[capacity:])
    kept = rows.take(stay)
    refilled = Reservoir(voters.keep(kept.votes), kept.labels, kept.weights, keys[stay])
    return refilled if len(stay) else None, rows.take(leave)


def _contenders(keys: PerRow, eligible: PerRow, capacity: int) -> Array:
    """Mark the eligible rows that could win a place, so that the others are never copied."""
    if eligible.sum() <= capacity:
        return eligible
    first_loser = np.partition(keys[eligible], capacity)[capacity]
    return np.asarray(eligible & (keys < first_loser))


@saved_as("stream")
@dataclass(frozen=True)
class Stream:
    """What the next call needs beside the voters. A call returns a new one and changes nothing."""

    settings: Settings
    # What the certificate relies on about the voters: whether they are signed, and fixed.
    role: list[bool]
    # The route of the first call. Any other would void what the rows were used for until now.
    certification: str | None
    seed: int
    weighting: Weighting
    notes: list[str]
    n_calls: int = 0
    # Of the prior rows: their sums, and a sample to calibrate on.
    moments: Moments | None = None
    sample: Reservoir | None = None
    bound_rows: Reservoir | None = None
    warm_start: WarmStart | None = None
    # The sum of the prior rows' squared weights. None where weights are taken as they come.
    squares: float | None = None
    watch: StreamGuard | None = None
    # Of the first batch, since the bound rows are kept only as votes.
    columns: list[Histogram] = field(default_factory=list)
    # The first batch built them into the voters, so a later change would have no effect.
    constraints: dict[Any, int] = field(default_factory=dict)
    # Why the certificate is withheld, and will stay so.
    reasons: list[str] = field(default_factory=list)
    is_weighted: bool = False
    # Those of the first batch, which alone is known to be large and typical.
    backtested: Backtested = field(default_factory=Backtested)
    # If it has the voters of an earlier `fit`: the rows of that, and how many more it needs to
    # have seen more. Until then the model keeps the vote of the fit.
    fitted_rows: Sketch | None = None
    n_awaited: int = 0
    # What every certificate claims beside the error. The first batch, or an earlier fit, chose it.
    metrics: WantedMetrics = field(default_factory=dict)

    def check_rows(self, voters: Voters, n_classes: int) -> None:
        for reservoir in filter(None, [self.sample, self.bound_rows]):
            reservoir.rows(voters, n_classes)


def _role(setup: FitSetup) -> list[bool]:
    return [setup.family.traits.signed, setup.family.traits.fixed]


def start_stream(
    setup: FitSetup, data: Data, classes: PerClass, time: Any
) -> tuple[Stream, FamilyFit]:
    """Fix the voters and the class weights from the prior rows of the first batch."""
    plan = make_plan(setup.settings, setup.family.traits, Sizes(None, len(classes)))
    notes = setup.family.notes()
    if len(data.y) < _SMALL_BATCH and (plan.traits.is_tuned or not plan.traits.fixed):
        warnings.warn(
            f"The first batch fixes the voters for the whole stream, and has only {len(data.y)} "
            "row(s). Start again with a clone and a first batch of hundreds of rows or more.",
            UserWarning,
            stacklevel=4,
        )

    keys = setup.rng(RESERVOIR, 0).random(len(data.y))
    offered = _offered(plan, keys, is_first=True, has_voters=False)
    prior_rows = np.flatnonzero(~offered)
    bound_rows = np.flatnonzero(offered)
    source = TrainingData.of(data, classes).with_time(time, setup.surroundings)
    fit, weighting = source.fit_voters(setup, plan, prior_rows, bound_rows)
    stream = Stream(
        settings=setup.settings,
        role=_role(setup),
        certification=plan.certification,
        seed=setup.seed,
        weighting=weighting,
        notes=notes,
        metrics=source.default_metrics(prior_rows),
    )
    if plan.certifies:
        columns = histograms_without_split(data.rows, None, setup.rng(COLUMNS))
        stream = replace(stream, columns=columns, backtested=_backtest(setup, source, columns))
    squares = 0.0 if setup.settings.alpha is None else None
    return replace(stream, squares=squares, constraints=setup.family.constraints()), fit


def _count_rows(vote: FittedVote) -> int:
    sketch = vote.provenance.sketch
    return sketch.n_rows if sketch else vote.statistics.n_samples


def is_worth_continuing(vote: FittedVote, n_new_rows: int) -> bool:
    """Say whether the voters of a fit are as good as those that a first batch would make."""
    return _count_rows(vote) >= min(n_new_rows, _AMPLE_BATCH)


def continue_fit(setup: FitSetup, vote: FittedVote, data: Data, time: Any) -> Stream:
    """Start a stream with the voters of a fit. That kept no rows to update its weights on."""
    classes = vote.classes
    constraints = setup.family.constraints()
    plan = make_plan(setup.settings, setup.family.traits, Sizes(None, len(classes)))
    was_constrained = vote.voters.directions() is not None
    if vote.signed != plan.signed or was_constrained != bool(constraints):
        raise ValueError(
            "The voters or monotonic_cst changed since fit, and partial_fit goes on with the "
            "fitted voters. Restore them, or start again with a clone."
        )

    source = TrainingData.of(data, classes).with_time(time, setup.surroundings)
    keys = setup.rng(RESERVOIR, 0).random(len(data.y))
    offered = _offered(plan, keys, is_first=True, has_voters=True)
    prior_rows = np.flatnonzero(~offered | plan.has_no_prior_rows)
    labels = source.labels[prior_rows]
    weights = source.sample_weight(prior_rows)
    tally = WeightTally.of(labels, len(classes), weights)
    columns = vote.record.columns if vote.record else []
    samples = [sample for sample in vote.samples if sample.blocks]
    backtested = Backtested(samples)
    if plan.certifies and not samples:
        backtested = _backtest(setup, source, columns)

    reasons = list(vote.certificate._reasons) if vote.certificate else []
    if vote.provenance.grouped:
        reasons.append(_FITTED_WITH_GROUPS)
    return Stream(
        settings=setup.settings,
        role=_role(setup),
        certification=plan.certification,
        seed=setup.seed,
        weighting=setup.weighting(tally, classes),
        notes=setup.family.notes(),
        squares=0.0 if setup.settings.alpha is None else None,
        columns=columns,
        constraints=constraints,
        reasons=reasons,
        backtested=backtested,
        fitted_rows=vote.provenance.sketch,
        n_awaited=_count_rows(vote) + 1,
        metrics=vote.certificate._grounds.wanted.metrics if vote.certificate else {},
    )


def _backtest(setup: FitSetup, source: TrainingData, columns: list[Histogram]) -> Backtested:
    """Copies are for the `StreamGuard`, which sees all the batches."""
    if len(source.labels) < _SMALL_BATCH and isinstance(source.time, bool):
        return Backtested()
    held_out = HeldOut(
        surroundings=setup.surroundings, X=source.X, labels=source.labels, time=source.time
    )
    return Twins(setup, source, held_out, columns).backtest(None, Proof([], []), None)


def _offered(plan: Plan, keys: PerRow, *, is_first: bool, has_voters: bool) -> Array:
    """Mark the rows that may become bound rows."""
    if is_first and not plan.has_no_prior_rows:
        share = plan.share if has_voters else plan.first_batch_share
        return np.asarray(keys < min(share, keys.max()))  # one prior row at least
    return keys < plan.share


def _require_same_settings(setup: FitSetup, stream: Stream) -> None:
    expected = replace(stream.settings, tol=setup.settings.tol, max_iter=setup.settings.max_iter)
    if setup.settings != expected or _role(setup) != stream.role:
        raise ValueError(
            "The parameters changed between calls of partial_fit, which would void the "
            "certificate. Restore them, or start again with a clone."
        )
    if setup.family.constraints() != stream.constraints:
        raise ValueError(
            "monotonic_cst changed between calls of partial_fit, but the first call fixed the "
            "voters. Restore it, or start again with a clone."
        )


def advance(
    setup: FitSetup,
    stream: Stream,
    fit: FamilyFit,
    classes: PerClass,
    data: Data,
    stage: Callable[[str], None],
) -> tuple[Stream, FittedVote, float]:
    """Return the stream after this batch, its vote, and the solver's `shortfall`."""
    _require_same_settings(setup, stream)
    settings = replace(setup.settings, certification=stream.certification)
    n_classes = len(classes)
    weighted = stream.is_weighted or data.sample_weight is not None or bool(setup.class_weight)
    plan = make_plan(settings, setup.family.traits, Sizes(None, n_classes, weighted=weighted))

    stage("votes")
    source = TrainingData.of(data, classes)
    rng = setup.rng(RESERVOIR, stream.n_calls)
    voters = fit.voters
    batch = source.voted(voters, np.arange(len(data.y)), stream.weighting, setup.n_jobs)
    if fit.unseen_votes is not None and plan.traits.signed:  # they were made from all this batch
        batch = replace(batch, votes=fit.unseen_votes)
    if stream.n_awaited and n_classes == 2:  # the fit's counts may be those of its own card alone
        voters = voters.counted(batch.votes, batch.labels)

    keys = rng.random(len(batch))
    capacity = plan.n_bound
    eligible = _offered(plan, keys, is_first=not stream.n_calls, has_voters=stream.n_awaited > 0)
    offered = _contenders(keys, eligible, capacity)
    bound_rows, pushed_out = _refill(
        stream.bound_rows, voters, batch.take(np.flatnonzero(offered)), keys[offered], capacity
    )

    summed = stack([batch.take(np.flatnonzero(~offered)), pushed_out])
    stream = replace(stream, bound_rows=bound_rows, is_weighted=weighted)
    if len(summed):
        stream = _add_prior_rows(stream, voters, summed, rng, by_class=plan.may_balance)

    watch, found = (stream.watch or StreamGuard.start(n_classes)).see(source.X, source.labels)
    if SEEN_BATCH in stream.reasons:  # then its rows are copies too, and one reason is enough
        found = [reason for reason in found if reason != COPIES_NOTE]
    traces = source.traces(setup, plan)
    sketch = watch.sketch
    if stream.fitted_rows and sketch:
        traces.append(SketchTrace(stream.fitted_rows, sketch))
        sketch = sketch + stream.fitted_rows

    held_out = HeldOut(
        surroundings=setup.surroundings,
        reasons=stream.reasons + found,
        X=None if stream.n_calls else source.X,
        labels=source.labels,
        traces=traces,
        sketch=sketch,
    )
    votes = _votes(stream, voters, classes)
    stage("weights")
    weighed = weigh_voters(plan, votes)
    stage("certificate")
    columns = counted_before(stream.columns)
    backtested = stream.backtested
    n_calls = stream.n_calls + 1
    vote = certify_vote(
        plan,
        weighed,
        held_out,
        columns,
        lambda *_: backtested,
        metrics=stream.metrics,
        n_calls=n_calls,
    )
    reasons = vote.certificate._reasons if vote.certificate else []
    stream = replace(
        stream,
        reasons=[reason for reason in reasons if reason != ONE_LABEL],
        watch=watch,
        n_calls=n_calls,
        warm_start=weighed.posterior.warm_start,
        n_awaited=max(stream.n_awaited - len(batch), 0),
    )
    return stream, vote, weighed.shortfall


def _add_prior_rows(
    stream: Stream, voters: Voters, rows: Rows, rng: np.random.Generator, *, by_class: bool
) -> Stream:
    """Add them to the sums, and offer them to the sample."""
    moments = rows.class_moments() if by_class else rows.moments
    if stream.moments is not None:
        moments = stream.moments + moments
    squares = stream.squares
    if squares is not None:
        squares += float((rows.row_weights**2).sum())

    keys = rng.random(len(rows))
    is_apart = by_class & (rows.labels == 1)
    is_offered = _contenders(keys, is_apart, SAMPLE_ROWS) | _contenders(
        keys, ~is_apart, SAMPLE_ROWS
    )
    offered = np.flatnonzero(is_offered)
    sample, _ = _refill(
        stream.sample, voters, rows.take(offered), keys[offered], SAMPLE_ROWS, by_class=by_class
    )
    return replace(stream, moments=moments, sample=sample, squares=squares)


def _votes(stream: Stream, voters: Voters, classes: PerClass) -> Votes:
    prior_rows = None
    if stream.sample is not None:
        prior_rows = replace(stream.sample.rows(voters, len(classes)), summary=stream.moments)
    bound_rows = None
    if stream.bound_rows is not None:
        bound_rows = stream.bound_rows.rows(voters, len(classes))

    # The first batch set the unit of weight, and later ones may be heavier or lighter.
    factor = stream.moments.total / stream.squares if stream.moments and stream.squares else 1.0
    if not 1 / _DRIFT < factor < _DRIFT:
        prior_rows = None if prior_rows is None else prior_rows.scaled(factor)
        bound_rows = None if bound_rows is None else bound_rows.scaled(factor)
    return Votes(
        voters,
        classes,
        prior_rows,
        bound_rows,
        stream.notes,
        warm_start=stream.warm_start,
        class_shift=stream.weighting.class_shift,
    )
