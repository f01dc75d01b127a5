"""Fit on Dask. Only counts, the voters and the finished vote ever reach the client.

There are three passes: count the labels, sample base rows for the voters, and sum the moments.
The client draws every row number, as it would in memory, so each task is a pure function that can
be run again after a worker is lost.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from .._data._inputs import Data, check_target, check_weights, distinct_labels
from .._data._partitions import aligned, reduce_in_order
from .._data._tables import stack_rows, take_rows
from .._matrices._rows import SAMPLE_ROWS, Moments, Rows, stack
from .._utils import Array, Table, draw
from .._voters._protocol import Voters
from ._finish import CastVotes, FinishedFit, finish_fit
from ._plan import Plan, Sizes, make_plan, obstacle_to_batches
from ._setup import SPLIT, FitSetup, Labelled
from ._split import draw_among_rest
from ._weighting import Weighting, WeightTally


def fit_distributed(
    setup: FitSetup, X: Any, y: Any, sample_weight: Any, stage: Callable[[str], None]
) -> FinishedFit:
    import dask

    settings, traits = setup.settings, setup.family.traits
    if reason := obstacle_to_batches(traits, settings.objective, settings.certification):
        raise ValueError(
            f"This model cannot be fitted on a Dask collection: {reason}. Pass the data in memory; "
            "members then train on the cluster inside joblib.parallel_config(backend='dask')."
        )
    if y is None:
        check_target(y, 0)
    stage("voters")
    parts = aligned(X, y, sample_weight)
    counted = dask.compute(*(dask.delayed(_count)(*part[1:]) for part in parts))
    counts, found = zip(*counted, strict=True)
    ends = np.cumsum(counts)
    n_rows = int(ends[-1])
    if not n_rows:
        raise ValueError("X has no rows of positive weight.")
    classes = setup.classes(
        distinct_labels(np.concatenate([labels for labels in found if len(labels)]))
    )
    plan = make_plan(settings, traits, Sizes(n_rows, len(classes)))
    remarks = setup.family.remarks(n_rows * plan.certifies)
    reserved = draw(n_rows, plan.n_reserved, setup.rng(SPLIT))
    hidden = reserved[:0] if plan.reserves_all else reserved
    n_features = len(X.columns) if hasattr(X, "columns") else X.shape[1]
    for_voters = setup.voter_sample(n_rows, n_features, hidden)
    for_calibration = draw_among_rest(n_rows, reserved, SAMPLE_ROWS, np.random.default_rng(0))

    def on_each(function: Callable[..., Any], shared: Any, *drawn: Array) -> list[Any]:
        """Call it on each partition that has rows, with its own part of each set of row numbers."""
        return [
            dask.delayed(function)(shared, *part, *(_within(rows, end - n, end) for rows in drawn))
            for part, n, end in zip(parts, counts, ends, strict=True)
            if n
        ]

    shared = dask.delayed(_Shared(setup, plan, classes), traverse=False)
    trained = dask.delayed(_train)(shared, on_each(_sample, shared, hidden, for_voters)).compute()
    stage("votes")
    shared = dask.delayed(trained, traverse=False)
    sums = reduce_in_order(_Sums.merge, on_each(_summarise, shared, reserved, for_calibration))
    finished: FinishedFit = dask.delayed(_finish)(shared, sums, remarks).compute()
    stage("weights")
    stage("certificate")
    return finished


class _Shared:
    """Not a dataclass, which Dask would take apart and rebuild in every task."""

    # Set on the copy that `_train` returns.
    voters: Voters
    weighting: Weighting

    def __init__(self, setup: FitSetup, plan: Plan, classes: Array) -> None:
        self.setup, self.plan, self.classes = setup, plan, classes

    def load(self, X: Table, y: Any, sample_weight: Any) -> Labelled:
        return Labelled.of(Data.check(X, y, sample_weight, partial=True), self.classes)


def _within(rows: Array, start: int, stop: int) -> Array:
    return np.asarray(rows[slice(*np.searchsorted(rows, [start, stop]))] - start)


def _others(source: Labelled, rows: Array) -> Array:
    return np.delete(np.arange(len(source.labels)), rows)


def _count(y: Any, sample_weight: Any) -> tuple[int, Array]:
    labels, weights = check_target(y, len(y)), check_weights(sample_weight, len(y))
    labels = labels if weights is None else labels[weights > 0]
    return len(labels), distinct_labels(labels)


def _sample(
    shared: _Shared, X: Table, y: Any, sample_weight: Any, reserved: Array, drawn: Array
) -> tuple[WeightTally, Table, Array, Array | None]:
    source = shared.load(X, y, sample_weight)
    base = _others(source, reserved)
    tally = WeightTally.of(source.labels[base], len(shared.classes), source.sample_weight(base))
    sample = take_rows(source.data.X, source.data.rows_of_X(drawn))
    return tally, sample, source.labels[drawn], source.sample_weight(drawn)


def _train(shared: _Shared, samples: list[tuple[Any, ...]]) -> _Shared:
    tallies, tables, labels, weights = zip(*samples, strict=True)
    setup, classes, trained = shared.setup, shared.classes, copy(shared)
    trained.weighting = weighting = setup.weighting(reduce(add, tallies), classes)
    all_labels = np.concatenate(labels)
    all_weights = weighting(all_labels, None if weights[0] is None else np.concatenate(weights))
    trained.voters = setup.train(stack_rows(tables), all_labels, classes, all_weights).voters
    return trained


@dataclass(frozen=True)
class _Sums:
    """All that leaves a partition: the moments of its base rows, and a few rows' votes."""

    moments: Moments
    sample: Rows
    reserved: Rows

    @staticmethod
    def merge(parts: list["_Sums"]) -> "_Sums":
        return _Sums(
            reduce(add, (part.moments for part in parts)),
            stack([part.sample for part in parts]),
            stack([part.reserved for part in parts]),
        )


def _summarise(
    shared: _Shared, X: Table, y: Any, sample_weight: Any, reserved: Array, drawn: Array
) -> _Sums:
    source = shared.load(X, y, sample_weight)
    rows = source.voted(shared.voters, np.arange(len(source.labels)), shared.weighting, None)
    moments = rows.take(_others(source, reserved)).moments
    return _Sums(moments, rows.take(drawn), rows.take(reserved))


def _finish(shared: _Shared, sums: _Sums, remarks: list[str]) -> FinishedFit:
    base = replace(sums.sample, summary=sums.moments) if len(sums.sample) else None
    reserved = sums.reserved if len(sums.reserved) else None
    cast = CastVotes(shared.voters, shared.classes, base, reserved, remarks)
    return replace(finish_fit(shared.plan, cast), warm_start=None)
