"""Fit one batch at a time, in memory that does not grow with the rows seen.

Each row draws a random key. The bound rows are those with the smallest keys, so they are a
label-blind sample of the stream. Every other row, and each that is pushed out later, is added to
the moments and forgotten.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from .._data._inputs import Data
from .._matrices._rows import SAMPLE_ROWS, Moments, Rows, stack
from .._solvers._pilot import WarmStart
from .._utils._persistence import saved_as
from .._utils._types import Array
from .._voters._protocol import Voters
from ._finish import CastVotes, FinishedFit, conclude
from ._in_memory import RESERVOIR, FitSetup, Labelled
from ._settings import Settings
from ._split import MOST_BOUND_UNITS
from ._weighting import Weighting


@saved_as("reservoir")
@dataclass(frozen=True)
class Reservoir:
    votes: Any
    labels: Array
    weights: Array | None
    keys: Array

    def rows(self, voters: Voters, n_classes: int) -> Rows:
        return Rows(voters.recall(self.votes), self.labels, n_classes, self.weights)


def _refill(
    reservoir: Reservoir | None, voters: Voters, rows: Rows, keys: Array, capacity: int
) -> tuple[Reservoir | None, Rows]:
    """Offer rows to a reservoir. Return the new one, and the rows for which it has no room."""
    if reservoir is not None:
        rows = stack([reservoir.rows(voters, rows.n_classes), rows])
        keys = np.concatenate([reservoir.keys, keys])
    order = np.argsort(keys, kind="stable")
    stay, leave = np.sort(order[:capacity]), np.sort(order[capacity:])
    kept = rows.take(stay)
    refilled = Reservoir(voters.keep(kept.votes), kept.labels, kept.weights, keys[stay])
    return refilled if len(stay) else None, rows.take(leave)


def _contenders(keys: Array, eligible: Array, capacity: int) -> Array:
    """Mark the eligible rows that could win a place, so that the others are never copied."""
    if eligible.sum() <= capacity:
        return eligible
    return np.asarray(eligible & (keys < np.partition(keys[eligible], capacity)[capacity]))


@saved_as("stream")
@dataclass(frozen=True)
class Stream:
    """What the next call needs beside the voters. A call returns a new one and changes nothing."""

    settings: Settings
    # What the certificate relies on about the voters: their family, and whether they are fixed.
    role: list[Any]
    seed: int
    weighting: Weighting
    remarks: list[str]
    n_calls: int = 0
    # Of the rows that are not bound rows: their number, their sums and a sample to calibrate on.
    n_summed: int = 0
    moments: Moments | None = None
    sample: Reservoir | None = None
    bound: Reservoir | None = None
    warm_start: WarmStart | None = None


def _role(job: FitSetup) -> list[Any]:
    return [("features" if job.family.traits.signed else "members"), job.family.traits.fixed]


def require_same_job(stream: Stream, job: FitSetup) -> None:
    """Only the solver's effort may change between calls."""
    settings = replace(job.settings, tol=stream.settings.tol, max_iter=stream.settings.max_iter)
    if (settings, _role(job)) != (stream.settings, stream.role):
        raise ValueError(
            "The parameters changed between calls of partial_fit, which would void the "
            "certificate. Restore them, or start again with a clone."
        )


def start_stream(job: FitSetup, data: Data, classes: Array) -> tuple[Stream, Voters]:
    """Fix the voters and the class weights from the first batch."""
    source, rows = Labelled.of(data, classes), np.arange(len(data.y))
    remarks = job.remarks(len(rows))
    weighting = job.weighting(job.tally(source.labels, classes, data.sample_weight), classes)
    if job.family.traits.needs_only_a_sample:
        rows = job.voter_sample(len(rows), data.X.shape[1], rows[:0])
    weights = weighting(source.labels[rows], source.sample_weight(rows))
    voters = job.train(source.X(rows), source.labels[rows], classes, weights).voters
    return Stream(job.settings, _role(job), job.seed, weighting, remarks), voters


def _intake(job: FitSetup, is_first: bool) -> tuple[float, int]:
    """Return the share of rows that may become bound rows, and how many are kept."""
    size = job.settings.certification_size
    capacity = int(size) if isinstance(size, Integral) else MOST_BOUND_UNITS
    if job.bounds_every_row:
        return 1.0, capacity
    if is_first or job.settings.certification is None:
        return 0.0, capacity
    return size if isinstance(size, float) else job.bound_share, capacity


def advance(
    job: FitSetup,
    stream: Stream,
    voters: Voters,
    classes: Array,
    data: Data,
    stage: Callable[[str], None],
) -> tuple[Stream, FinishedFit]:
    stage("votes")
    batch = Labelled.of(data, classes).voted(
        voters, np.arange(len(data.y)), stream.weighting, job.n_jobs
    )
    rng = job.rng(RESERVOIR, stream.n_calls)
    share, capacity = _intake(job, is_first=not stream.n_calls)
    keys = rng.random(len(batch))
    offered = _contenders(keys, keys < share, capacity)
    bound, pushed_out = _refill(
        stream.bound, voters, batch.take(np.flatnonzero(offered)), keys[offered], capacity
    )

    summed = stack([batch.take(np.flatnonzero(~offered)), pushed_out])
    moments, sample = stream.moments, stream.sample
    if len(summed):
        moments = summed.moments if moments is None else moments + summed.moments
        keys = rng.random(len(summed))
        offered = np.flatnonzero(_contenders(keys, keys < 1, SAMPLE_ROWS))
        sample, _ = _refill(sample, voters, summed.take(offered), keys[offered], SAMPLE_ROWS)
    stream = replace(
        stream,
        n_calls=stream.n_calls + 1,
        n_summed=stream.n_summed + len(summed),
        moments=moments,
        sample=sample,
        bound=bound,
    )

    rest = None if sample is None else replace(sample.rows(voters, len(classes)), summary=moments)
    materials = CastVotes(
        voters,
        classes,
        prior=None if job.bounds_every_row else rest,
        bound=None if bound is None else bound.rows(voters, len(classes)),
        n_prior=stream.n_summed,
        n_bound=0 if bound is None else len(bound.keys),
        overflow=rest if job.bounds_every_row else None,
        warm_start=stream.warm_start,
        n_calls=stream.n_calls,
        remarks=stream.remarks,
    )
    conclusion = conclude(job.settings, job.family, materials, stage)
    return replace(stream, warm_start=conclusion.warm_start), conclusion
