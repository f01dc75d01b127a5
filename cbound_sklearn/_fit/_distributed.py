"""Fit on Dask. Only counts, the voters and the finished vote ever reach the client.

There are three passes: count the labels, sample prior rows for the voters, and sum the moments.
The client draws every row number, as it would in memory, so each task is a pure function that can
be run again after a worker is lost.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from .._data._inputs import Data, check_target, check_weights, distinct_labels
from .._data._partitions import aligned, reduce_in_order
from .._data._tables import stack_rows, take_rows
from .._matrices._rows import SAMPLE_ROWS, Moments, Rows, stack
from .._utils._chunks import draw
from .._utils._types import Array, Table
from .._voters._protocol import Voters
from ._finish import CastVotes, FinishedFit, conclude
from ._in_memory import SPLIT, FitSetup, Labelled
from ._settings import streaming_obstacle
from ._split import MOST_BOUND_UNITS, bound_size, draw_among_rest
from ._weighting import Weighting, WeightTally


def fit_distributed(
    job: FitSetup, X: Any, y: Any, sample_weight: Any, stage: Callable[[str], None]
) -> FinishedFit:
    import dask

    settings = job.settings
    if reason := streaming_obstacle(job.family, settings.objective, settings.certification):
        raise ValueError(
            f"This model cannot be fitted on a Dask collection: {reason}. Pass the data in memory; "
            "members then train on the cluster inside joblib.parallel_config(backend='dask')."
        )
    if y is None:
        check_target(y, 0)
    stage("voters")
    parts = aligned(X, y, sample_weight)
    counts, found = zip(
        *dask.compute(*(dask.delayed(_count)(*part[1:]) for part in parts)), strict=True
    )
    ends = np.cumsum(counts)
    n_rows = int(ends[-1])
    if not n_rows:
        raise ValueError("X has no rows of positive weight.")
    classes = job.classes(
        distinct_labels(np.concatenate([labels for labels in found if len(labels)]))
    )
    remarks = job.remarks(n_rows)

    if settings.certification is None:
        n_bound = 0
    elif job.bounds_every_row:
        n_bound = min(n_rows, MOST_BOUND_UNITS)
    else:
        n_bound = bound_size(n_rows, settings.certification_size, job.bound_share)
    bound = draw(n_rows, n_bound, job.rng(SPLIT))
    hidden = bound[:0] if job.bounds_every_row else bound
    for_voters = job.voter_sample(
        n_rows, len(X.columns) if hasattr(X, "columns") else X.shape[1], hidden
    )
    for_calibration = draw_among_rest(n_rows, bound, SAMPLE_ROWS, np.random.default_rng(0))

    shared = dask.delayed(_Shared(job, classes), traverse=False)

    def on_each(function: Callable[..., Any], extra: Any, *drawn: Array) -> list[Any]:
        """Call it on each partition that has rows, with its own part of each set of row numbers."""
        return [
            dask.delayed(function)(
                shared, extra, *part, *(_within(rows, end - count, end) for rows in drawn)
            )
            for part, count, end in zip(parts, counts, ends, strict=True)
            if count
        ]

    trained = dask.delayed(_train)(shared, on_each(_sample, None, hidden, for_voters)).compute()
    stage("votes")
    tasks = on_each(_summarise, dask.delayed(trained, traverse=False), bound, for_calibration)
    sums = reduce_in_order(_Sums.merge, tasks)
    last = dask.delayed(_finish)(
        shared, dask.delayed(trained, traverse=False), sums, n_rows, remarks
    )
    conclusion: FinishedFit = last.compute()
    stage("weights")
    stage("certificate")
    return conclusion


class _Shared:
    """Not a dataclass, which Dask would take apart and rebuild in every task."""

    def __init__(self, job: FitSetup, classes: Array) -> None:
        self.job, self.classes = job, classes

    def load(self, X: Table, y: Any, sample_weight: Any) -> Labelled:
        return Labelled.of(Data.check(X, y, sample_weight, partial=True), self.classes)


class _Trained:
    def __init__(self, voters: Voters, weighting: Weighting) -> None:
        self.voters, self.weighting = voters, weighting


def _within(rows: Array, start: int, stop: int) -> Array:
    return np.asarray(rows[slice(*np.searchsorted(rows, [start, stop]))] - start)


def _others(source: Labelled, rows: Array) -> Array:
    return np.delete(np.arange(len(source.labels)), rows)


def _count(y: Any, sample_weight: Any) -> tuple[int, Array]:
    labels, weights = check_target(y, len(y)), check_weights(sample_weight, len(y))
    labels = labels if weights is None else labels[weights > 0]
    return len(labels), distinct_labels(labels)


def _sample(
    shared: _Shared, _: None, X: Table, y: Any, sample_weight: Any, bound: Array, drawn: Array
) -> tuple[WeightTally, Table, Array, Array | None]:
    source = shared.load(X, y, sample_weight)
    prior = _others(source, bound)
    tally = shared.job.tally(source.labels[prior], shared.classes, source.sample_weight(prior))
    sample = take_rows(source.data.X, source.data.rows_of_X(drawn))
    return tally, sample, source.labels[drawn], source.sample_weight(drawn)


def _train(shared: _Shared, samples: list[tuple[Any, ...]]) -> _Trained:
    tallies, tables, labels, weights = zip(*samples, strict=True)
    weighting = shared.job.weighting(reduce(add, tallies), shared.classes)
    all_labels = np.concatenate(labels)
    all_weights = weighting(all_labels, None if weights[0] is None else np.concatenate(weights))
    trained = shared.job.train(stack_rows(tables), all_labels, shared.classes, all_weights)
    return _Trained(trained.voters, weighting)


@dataclass(frozen=True)
class _Sums:
    """All that leaves a partition: the moments of its prior rows, and a few rows' votes."""

    moments: Moments
    sample: Rows
    bound: Rows

    @staticmethod
    def merge(parts: list["_Sums"]) -> "_Sums":
        return _Sums(
            reduce(add, (part.moments for part in parts)),
            stack([part.sample for part in parts]),
            stack([part.bound for part in parts]),
        )


def _summarise(
    shared: _Shared,
    trained: _Trained,
    X: Table,
    y: Any,
    sample_weight: Any,
    bound: Array,
    drawn: Array,
) -> _Sums:
    source = shared.load(X, y, sample_weight)
    rows = source.voted(trained.voters, np.arange(len(source.labels)), trained.weighting, None)
    return _Sums(rows.take(_others(source, bound)).moments, rows.take(drawn), rows.take(bound))


def _finish(
    shared: _Shared, trained: _Trained, sums: _Sums, n_rows: int, remarks: list[str]
) -> FinishedFit:
    job, n_bound = shared.job, len(sums.bound)
    rest = replace(sums.sample, summary=sums.moments) if n_rows > n_bound else None
    materials = CastVotes(
        trained.voters,
        shared.classes,
        prior=None if job.bounds_every_row else rest,
        bound=sums.bound if n_bound else None,
        n_prior=n_rows - n_bound,
        n_bound=n_bound,
        overflow=rest if job.bounds_every_row else None,
        remarks=remarks,
    )
    return replace(conclude(job.settings, job.family, materials), warm_start=None)
