"""Fit on Dask. Only counts, the voters and the finished vote ever reach the client.

There are three passes: count the rows unless that is known, sample prior rows for the voters, and
sum the moments.
The client draws every row number, as it would in memory, so each task is a pure function that can
be run again after a worker is lost. A row number must mean one row in the last two passes, or a
bound row could make the voters: each pass reports a digest of what it read.
"""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from .._certificates._column_counts import histograms_without_split
from .._certificates._guards._copies import RowContent
from .._certificates._metrics import default_metrics
from .._certificates._record import Histogram
from .._data._columns import Column
from .._data._dask import empty_like, known_lengths
from .._data._dask_pairing import ONE_FRAME, paired
from .._data._feature_names import describe_columns
from .._data._frames import SomeRows, is_sparse, stack_rows, take_rows
from .._data._hashes import Digest, column_words, mixed
from .._data._inputs import Data, check_target, check_weights
from .._data._labels import distinct_labels, encode_labels
from .._data._notes import Note, gathering, notify
from .._data._profile import TableProfile
from .._data._sketch import NO_CUT, Sketch
from .._data._splitting import draw_among_rest
from .._data._times import require_label
from .._linear._rows import SAMPLE_ROWS, Moments, Rows, calibration_rows, stack
from .._utils._arrays import Array, PerClass, PerRow, Positions, Table, draw
from .._voters._family import Voters
from .._voters._traces import Trace, add_traces
from ._certifying import certify_vote, counted_before
from ._plan import Plan, Sizes
from ._planner import make_plan, obstacle_to_batches
from ._row_weights import Weighting, WeightTally
from ._setup import COLUMNS, SPLIT, FitSetup
from ._training_data import TrainingData
from ._twins import Twins
from ._vote import FittedVote
from ._weighing import Votes, weigh_voters

Partition = tuple[Table, Any, Any]
# The guards and the backtests get about so many rows, with no more than so many values.
_SHOWN_ROWS = 50_000
_SHOWN_VALUES = 3_000_000
# Rows are picked by their hash if fewer than one in so many would repeat by chance.
_SELDOM = 1000
_FAN_IN = 8
_CHANGED = (
    "A partition of the Dask collection held other rows each time that it was computed, so the "
    f"bound rows could not be kept apart from the rest. {ONE_FRAME}."
)


def fit_distributed(
    setup: FitSetup, X: Any, y: Any, sample_weight: Any, time: Any, stage: Callable[[str], None]
) -> tuple[FittedVote, float, dict[str, Any]]:
    """Return the vote, the solver's `shortfall`, and the attributes that describe the columns."""
    import dask

    settings = setup.settings
    traits = setup.family.traits
    reason = obstacle_to_batches(traits, settings.objective, settings.certification)
    if reason and not traits.learns_from_sample:
        raise ValueError(
            f"This model cannot be fitted on a Dask collection: {reason}. Pass the data in memory; "
            "members then train on the cluster inside joblib.parallel_config(backend='dask')."
        )
    if y is None:
        check_target(y, 0)

    require_label(time)
    stage("voters")
    parts = paired(X, y, sample_weight)
    counts = known_lengths(X) if sample_weight is None else None
    counts = counts or dask.compute(*map(dask.delayed(_count), parts))
    ends = np.cumsum(counts)
    n_rows = int(ends[-1])
    if not n_rows:
        raise ValueError("X has no rows of positive weight.")

    # The split does not depend on the classes, which are found with the sample.
    n_fixed_voters = setup.family.count_fixed_voters(X, 2)
    sizes = Sizes(n_rows, 2, weighted=sample_weight is not None, n_fixed_voters=n_fixed_voters)
    plan = make_plan(settings, traits, sizes)
    notes = setup.family.notes()
    bound_rows = draw(n_rows, plan.n_bound, setup.rng(SPLIT))
    hidden = bound_rows[:0] if plan.has_no_prior_rows else bound_rows
    for_calibration = draw_among_rest(n_rows, bound_rows, SAMPLE_ROWS, np.random.default_rng(0))

    def on_each(function: Callable[..., Any], shared: Any, *drawn: Array) -> list[Any]:
        """Call it on each partition that has rows, with its own part of each set of row numbers."""
        tasks = []
        for part, count, end in zip(parts, counts, ends, strict=True):
            if not count:
                continue
            start = end - count
            n_earlier_prior_rows = int(start - np.searchsorted(bound_rows, start))
            place = _Place(count, n_earlier_prior_rows)
            own_rows = [_within(rows, start, end) for rows in drawn]
            tasks.append(dask.delayed(function)(shared, part, place, *own_rows))
        return tasks

    def train(sorts: bool, *, is_large: bool) -> tuple[_Shared, _Log]:
        for_voters = setup.voter_sample(n_rows, X.shape[1], hidden, is_large=is_large)
        is_sample = not is_large and len(for_voters) < n_rows - len(hidden)
        shared = dask.delayed(_Shared(setup, plan, time, sorts), traverse=False)
        samples = on_each(_sample, shared, hidden, for_voters)
        trained, log = dask.delayed(_train)(shared, samples, is_sample).compute()
        if trained is None:
            return train(sorts, is_large=True)
        return trained, log

    # After a shuffle a partition has the same rows in any order, and we must give them one.
    for sorts in (False, True):
        trained, first = train(sorts, is_large=traits.learns_from_sample)
        if not sorts:
            stage("votes")
        shared = dask.delayed(trained, traverse=False)
        sums = _merged(on_each(_summarise, shared, bound_rows, for_calibration))
        finished = dask.delayed(_finish)(shared, sums, notes + trained.notes)
        vote, shortfall, second = finished.compute()
        if first.digests == second.digests:
            notify(*first.notes, *second.notes)
            stage("weights")
            stage("certificate")
            return vote, shortfall, describe_columns(empty_like(X), trained.profile)
        if first.contents != second.contents:
            break
    raise ValueError(_CHANGED)


@dataclass(frozen=True)
class _Log:
    """What a pass has to tell the client."""

    digests: list[Digest]
    notes: list[Note]

    @property
    def contents(self) -> list[int]:
        """Digests of each partition that do not depend on the order of its rows."""
        return [digest.in_any_order for digest in self.digests]

    def __add__(self, other: "_Log") -> "_Log":
        notes = list({repr(each): each for each in self.notes + other.notes}.values())
        return _Log(self.digests + other.digests, notes)


class _Place(NamedTuple):
    """Of one partition."""

    n_rows: int
    n_earlier_prior_rows: int


class _Shared:
    """Not a dataclass, which Dask would take apart and rebuild in every task."""

    # Set on the copy that `_train` returns.
    classes: Array
    voters: Voters
    weighting: Weighting
    # The number of prior rows in each class.
    counts: Array
    content: RowContent
    profile: TableProfile
    columns: list[Histogram]
    # For voters that are weighed on their sample: their votes on rows of it that they did not see.
    unseen: Rows | None = None
    # If not, the weights come from the sample too.
    is_summed: bool

    def __init__(self, setup: FitSetup, plan: Plan, time: Any, sorts: bool) -> None:
        self.setup = setup
        self.plan = plan
        self.sorts = sorts
        self.time = time
        self.notes: list[str] = []

    def shown_rows(self, source: TrainingData, hashes: PerRow) -> Positions:
        """Pick a partition's share of a random sample, in which a row comes with all its copies."""
        n_rows = self.plan.sizes.n_units or 1
        n_here = len(hashes)
        width = 1 if is_sparse(source.data.X) else source.data.X.shape[1]
        share = min(_SHOWN_ROWS, _SHOWN_VALUES / width) / n_rows
        if share >= 1:
            return np.arange(n_here)

        rng = np.random.default_rng(0)
        if self.content.variety < np.log(_SELDOM * n_rows):
            return draw(n_here, math.ceil(share * n_here), rng)
        skipped = self.content.skipped
        if skipped:
            hashes = source.hashes(skipped)
        picked = np.flatnonzero(hashes <= np.uint64(share * NO_CUT))
        limit = math.ceil(4 * share * n_here) + 10  # one row may have millions of copies
        return picked[draw(len(picked), min(len(picked), limit), rng)]

    def load(
        self, part: Partition, n_rows: int, classes: PerClass | None
    ) -> tuple[TrainingData, Digest, Array]:
        """Return the hash of each row too. Without `classes`, use those that the partition has."""
        data = Data.check(*part, partial=True)
        if len(data.y) != n_rows:
            raise ValueError(_CHANGED)
        source = TrainingData.of(data, distinct_labels(data.y) if classes is None else classes)
        of_X = source.hashes()
        of_classes = mixed(column_words(Column("y", source.classes)))
        hashes = of_X + of_classes.take(source.labels)
        if data.sample_weight is not None:
            hashes = mixed(hashes) + data.sample_weight.view(np.uint64)

        hashes = mixed(hashes)
        if not self.sorts:
            return source, Digest.of(hashes), of_X
        order = np.argsort(hashes)
        data = Data(source.X_in(order), data.y[order], source.sample_weight(order), None, None)
        return (
            TrainingData(data, source.classes, source.labels[order]),
            Digest.of(hashes[order]),
            of_X[order],
        )


def _merged(sums: list[Any]) -> Any:
    """Merge in a fixed tree, so that the result does not depend on which worker did what."""
    import dask

    merge = dask.delayed(_Sums.merge)
    while len(sums) > 1:
        sums = [merge(sums[i : i + _FAN_IN]) for i in range(0, len(sums), _FAN_IN)]
    return sums[0]


def _within(rows: Positions, start: int, stop: int) -> Array:
    first, last = np.searchsorted(rows, [start, stop])
    return np.asarray(rows[first:last] - start)


def _others(source: TrainingData, rows: Positions) -> Array:
    return np.delete(np.arange(len(source.labels)), rows)


def _count(part: Partition) -> int:
    _, y, sample_weight = part
    weights = check_weights(sample_weight, len(y))
    if weights is None:
        return len(y)
    return int(np.count_nonzero(weights))


class _PartitionSample(NamedTuple):
    # Those of its own partition, which the tally and the labels go by.
    classes: Array
    tally: WeightTally
    X: Table
    labels: Array
    weights: Array | None
    digest: Digest


def _sample(
    shared: _Shared, part: Partition, place: _Place, bound_rows: Positions, drawn: Positions
) -> _PartitionSample:
    source, digest, _ = shared.load(part, place.n_rows, None)
    prior_rows = _others(source, bound_rows)
    tally = WeightTally.of(
        source.labels[prior_rows], len(source.classes), source.sample_weight(prior_rows)
    )
    labels = source.labels[drawn]
    weights = source.sample_weight(drawn)
    return _PartitionSample(
        classes=source.classes,
        tally=tally,
        X=source.X_in(drawn),
        labels=labels,
        weights=weights,
        digest=digest,
    )


def _train(
    shared: _Shared, samples: list[_PartitionSample], may_grow: bool
) -> tuple[_Shared | None, _Log]:
    """Return None if the voters ask for a larger sample, and one can be had."""
    found, tallies, tables, labels, weights, digests = zip(*samples, strict=True)
    setup = shared.setup
    trained = copy(shared)
    with gathering() as notes:
        classes = setup.classes(distinct_labels(np.concatenate(found)))
        sizes = replace(shared.plan.sizes, n_classes=len(classes))
        plan = make_plan(setup.settings, shared.plan.traits, sizes)
        codes = [encode_labels(own, classes) for own in found]
        recoded = [own.among(code, len(classes)) for own, code in zip(tallies, codes, strict=True)]
        tally = reduce(add, recoded)
        weighting = setup.weighting(tally, classes)
        all_labels = np.concatenate(list(map(np.take, codes, labels)))
        sample_weight = None if weights[0] is None else np.concatenate(weights)
        all_weights = weighting(all_labels, sample_weight)
        X = stack_rows(tables)
        fit = setup.train(plan, SomeRows(X), all_labels, classes, all_weights, is_sample=may_grow)
    if fit.wants_all_rows:
        return None, _Log([], [])

    trained.classes = classes
    trained.plan = plan
    trained.counts = tally.counts
    trained.weighting = weighting
    # The sums would count the rows of the sample with votes that their own labels have shaped.
    trained.is_summed = plan.traits.streams and (may_grow or fit.unseen_votes is None)
    if not trained.is_summed and len(all_labels) < tally.counts.sum():
        n_rows = plan.sizes.n_units
        trained.notes = [f"The model learned from a random {len(all_labels):,} of {n_rows:,} rows."]
    if not trained.is_summed and plan.weighs_on_prior_rows:
        votes = fit.voters.votes(X) if fit.unseen_votes is None else fit.unseen_votes
        voted = None if all_weights is None else take_rows(all_weights, fit.unseen_rows)
        trained.unseen = Rows(votes, take_rows(all_labels, fit.unseen_rows), len(classes), voted)

    trained.voters = fit.voters
    trained.content = RowContent.of(SomeRows(X))
    trained.profile = fit.voters.fit_profile(SomeRows(X), None)
    trained.columns = histograms_without_split(SomeRows(X), None, setup.rng(COLUMNS))
    return trained, _Log(list(digests), notes)


@dataclass(frozen=True)
class _Sums:
    """All that leaves a partition: the moments of its prior rows, a few rows, and a sketch."""

    moments: Moments | None
    sample: Rows
    bound_rows: Rows
    log: _Log
    sketch: Sketch
    traces: list[Trace]
    # The rows that are shown to the guards and the backtests.
    X: Table
    labels: PerRow
    weights: PerRow | None

    @staticmethod
    def merge(parts: list["_Sums"]) -> "_Sums":
        moments = [part.moments for part in parts if part.moments]
        weights = [part.weights for part in parts if part.weights is not None]
        return _Sums(
            moments=reduce(add, moments) if moments else None,
            sample=stack([part.sample for part in parts]),
            bound_rows=stack([part.bound_rows for part in parts]),
            log=reduce(add, (part.log for part in parts)),
            sketch=reduce(add, (part.sketch for part in parts)),
            traces=reduce(add_traces, (part.traces for part in parts)),
            X=stack_rows([part.X for part in parts]),
            labels=np.concatenate([part.labels for part in parts]),
            weights=np.concatenate(weights) if weights else None,
        )


def _summarise(
    shared: _Shared, part: Partition, place: _Place, bound_rows: Positions, drawn: Positions
) -> _Sums:
    n_rows, n_earlier = place
    source, digest, hashes = shared.load(part, n_rows, shared.classes)
    with gathering() as notes:
        if shared.is_summed:
            rows = source.voted(shared.voters, np.arange(n_rows), shared.weighting, None)
            prior_rows = rows.take(_others(source, bound_rows))
            if shared.plan.may_balance:
                picked = calibration_rows(prior_rows.labels, shared.counts, n_earlier)
                sample = prior_rows.take(picked)
                moments = prior_rows.class_moments()
            else:
                moments = prior_rows.moments
                sample = rows.take(drawn)
            rows = rows.take(bound_rows)
        else:
            rows = source.voted(shared.voters, bound_rows, shared.weighting, None)
            moments = None
            sample = rows.take(slice(0))

    log = _Log([digest], notes)
    traces = source.traces(shared.setup, shared.plan)
    shown = shared.shown_rows(source, hashes)
    return _Sums(
        moments=moments,
        sample=sample,
        bound_rows=rows,
        log=log,
        sketch=Sketch.of(hashes, source.labels),
        traces=traces,
        X=source.X_in(shown),
        labels=source.labels[shown],
        weights=source.sample_weight(shown),
    )


def _finish(shared: _Shared, sums: _Sums, notes: list[str]) -> tuple[FittedVote, float, _Log]:
    prior_rows = replace(sums.sample, summary=sums.moments) if len(sums.sample) else shared.unseen
    bound_rows = sums.bound_rows if len(sums.bound_rows) else None
    setup = shared.setup
    classes = shared.classes
    votes = Votes(shared.voters, classes, prior_rows, bound_rows, notes)
    weighed = weigh_voters(shared.plan, replace(votes, class_shift=shared.weighting.class_shift))

    data = Data(sums.X, classes[sums.labels], sums.weights, None, None)
    source = TrainingData(data, classes, sums.labels).with_time(shared.time, setup.surroundings)
    rows = np.arange(len(sums.labels))
    held_out = source.held_out(setup.surroundings, rows[:0], rows)
    held_out = replace(held_out, traces=sums.traces, sketch=sums.sketch)
    twins = Twins(setup, source, held_out)
    columns = counted_before(shared.columns)
    metrics = {} if shared.plan.has_no_prior_rows else default_metrics(shared.counts)
    vote = certify_vote(shared.plan, weighed, held_out, columns, twins.backtest, metrics=metrics)
    return vote, weighed.shortfall, sums.log
