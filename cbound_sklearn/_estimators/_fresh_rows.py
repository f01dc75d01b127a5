"""Measure any classifier on fresh rows, in memory or on Dask, and check that they are fresh."""

import math
from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np

from .._binning._subgroups import Subgroups, subgroup_bins, subgroup_column
from .._certificates import _wording as wording
from .._certificates._backtests import Backtests
from .._certificates._backtests._trial import Trial
from .._certificates._certificate import Certificate
from .._certificates._certifier import earlier_backtests, earlier_metrics, issue
from .._certificates._claims import Wanted
from .._certificates._column_counts import thinned
from .._certificates._costs import Costs
from .._certificates._counts import Confusion
from .._certificates._guards import (
    inspect,
)
from .._certificates._guards._copies import COPIES_NOTE, are_copied
from .._certificates._guards._held_out import HeldOut
from .._certificates._guards._surroundings import Surroundings
from .._certificates._metrics import (
    METRICS,
    WantedMetrics,
    about_event,
    check_metrics,
    require_scores_for,
)
from .._certificates._record import Answers
from .._certificates._samples import Counts, LabelledRows, Sample
from .._data._columns import Column
from .._data._dask_pairing import compute_on_each, in_memory_with_time
from .._data._frames import is_dask, stack_rows, take_rows
from .._data._hashes import row_hashes
from .._data._inputs import Data, as_vector, check_groups, check_table, check_target
from .._data._labels import distinct_labels, encode_labels
from .._data._notes import gathering, muted
from .._data._sketch import Sketch
from .._data._times import check_time, require_label
from .._fit._base import BaseCertified
from .._fit._identity import model_digest
from .._fit._rule import Rule
from .._fit._training_data import TrainingData
from .._monitoring._new_rows import NewRows
from .._monitoring._reference import reference_record
from .._utils._arrays import Array, PerRow, Positions, Table, draw
from .._voters._introspection import as_labels, innermost, named_event, steps_of
from .._voters._traces import Trace, add_traces, traces

# On Dask, the backtests get about so many rows.
_GATHERED_ROWS = 30_000


@dataclass(frozen=True)
class RequestedClaims:
    """The claims beside the error, as the user gave them."""

    per_class: bool = False
    cost: Any = None
    subgroups: Any = None
    sensitive: Any = None
    pos_label: Any = None
    metrics: Any = None

    def __bool__(self) -> bool:
        has_metrics = self.metrics is not None and len(self.metrics) > 0
        return (
            bool(self.per_class)
            or has_metrics
            or self.cost is not None
            or self.subgroups is not None
        )

    def event(self, model: Any) -> Any:
        return named_event(innermost(model)) if self.pos_label is None else self.pos_label

    def added_to(self, wanted: Wanted, classes: Array, model: Any) -> Wanted:
        """A list of metrics takes the place of any that the model has."""
        labels = classes.tolist()
        metrics = about_event(wanted.metrics, labels, self.pos_label)
        if self.metrics is not None:
            metrics = check_metrics(self.metrics, labels, self.event(model))
        return Wanted(
            labels if self.per_class else wanted.classes,
            wanted.costs if self.cost is None else Costs.check(self.cost, classes),
            metrics,
        )


def on_fresh_rows(
    model: Any,
    X: Table,
    y: Any,
    groups: Any,
    time: Any,
    delta: float | None,
    n_candidates: int,
    requested: RequestedClaims,
) -> Certificate:
    if (requested.per_class or requested.cost is not None) and not hasattr(model, "classes_"):
        raise ValueError("per_class and cost need the model's classes_.")
    if requested.metrics is not None and not hasattr(model, "classes_"):
        raise ValueError("metrics need the model's classes_.")
    classes = np.asarray(getattr(model, "classes_", []))
    last = innermost(model)
    inherited = Wanted(metrics=earlier_metrics(model, classes.tolist()))
    wanted = requested.added_to(inherited, classes, model)

    # The searches that made the model are past, and these rows are the cure for them.
    categories = Surroundings.within(last).categories
    given = HeldOut(
        [wording.ROWS, wording.FRESH],
        Surroundings(n_candidates=n_candidates, categories=categories),
        has_groups=groups is not None,
        needs_groups=isinstance(last, BaseCertified) and last._fitted().provenance.grouped,
    )
    if is_dask(X):
        require_label(time)
        first, rows = _on_dask(model, X, y, time, given, wanted.metrics)
    else:
        X, y, groups, sensitive, time = in_memory_with_time(
            X, y, groups, requested.sensitive, time=time
        )
        rows = _FreshRows.read(model, X, y, groups, time, given)
        rows = rows.with_subgroups(model, X, replace(requested, sensitive=sensitive))
        rows = rows.with_metrics(model, X, wanted.metrics)
        first = rows.labelled.count(rows.typical, rows.answers)

    def score(trial: Trial) -> Sample:
        return rows.labelled.sample(trial, rows.answers.take(trial.scored))

    backtests, backtested = Backtests.plan(rows.held_out, seed=0, has_twin=False).run(score)
    samples = [Sample.of_counts(first), *backtested]
    samples += earlier_backtests(model, samples, rows.held_out)
    findings = inspect(replace(rows.held_out, reasons=[*rows.held_out.reasons, *backtests.reasons]))
    if delta is None:
        delta = float(last.delta) if isinstance(last, BaseCertified) else 0.05
    certificate = issue(samples, wanted, findings, delta, notes=backtests.notes)
    digest = model_digest(model)
    if digest is None:
        return certificate
    return replace(certificate, model_digest=digest, profile=rows.profile(model))


@dataclass(frozen=True)
class _FreshRows:
    """The codes of the labels start with those of the model's classes."""

    labelled: LabelledRows
    answers: Answers
    held_out: HeldOut
    # Those of them that are a fair sample of all the fresh rows.
    typical: Positions

    @classmethod
    def read(cls, model: Any, X: Table, y: Any, groups: Any, time: Any, given: HeldOut) -> Self:
        labels, *outcomes = _outcomes(model, X, y)
        index = _index(model, labels.tolist())
        codes = np.array([index[label] for label in labels.tolist()], dtype=np.intp)
        truth = codes[outcomes[0]]
        predicted = codes[outcomes[1]]
        groups = check_groups(groups, len(truth))
        if groups is not None:
            given = replace(given, assumptions=[wording.GROUPS, wording.FRESH], groups=groups)
        held_out = _with_model(_held_out(X, truth, time, given), model, X)
        labelled = LabelledRows(list(index), truth, groups)
        return cls(labelled, Answers(predicted, None), held_out, np.arange(len(truth)))

    def with_subgroups(self, model: Any, X: Table, requested: RequestedClaims) -> Self:
        labelled = self.labelled
        n_rows = len(self.labelled.truth)
        if requested.sensitive is not None:
            labelled = replace(
                labelled,
                sensitive=Subgroups.of_sensitive(requested.sensitive, n_rows),
                pos_label=requested.event(model),
            )
        if requested.subgroups is not None:
            column = _subgroups(X, requested.subgroups, n_rows)
            subgroups = Subgroups.of_column(subgroup_bins(0, column), column)
            labelled = replace(labelled, subgroups=subgroups)
        return replace(self, labelled=labelled)

    def with_metrics(self, model: Any, X: Table, metrics: WantedMetrics) -> Self:
        labelled = replace(self.labelled, metrics=list(metrics))
        if not any(METRICS[name].needs for name in metrics):
            return replace(self, labelled=labelled)
        rule = Rule(model, np.array(labelled.classes), target=None, positive=None)
        with muted():  # the model has had its say about these rows
            answers = rule.with_scores(self.answers, _own_copy(model, X))
        require_scores_for(metrics, answers, len(labelled.classes), model)

        def outputs(X: Table) -> Array:
            own, _ = rule.read(X)
            return np.c_[own.predicted, own.class_scores]

        held_out = replace(self.held_out, outputs=outputs)
        return replace(self, labelled=labelled, answers=answers, held_out=held_out)

    def profile(self, model: Any) -> dict[str, Any] | None:
        """Count some of the rows as a monitor will count later ones, each without its copies."""
        table = self.held_out.X
        if table is None:
            return None
        last = innermost(model)
        groups = self.labelled.groups
        rows = self.typical
        hashes = self.held_out.copies
        if hashes is not None:
            firsts = np.unique(hashes[rows], return_index=True)[1]
            rows = np.sort(rows[firsts])
        own = reference_record(last, None)
        n_histograms = 0 if own is None else len(own.columns)
        rows = thinned(rows, groups, n_histograms, np.random.default_rng(0))

        labels = last._fitted().classes[self.labelled.truth[rows]]
        groups = None if groups is None else groups[rows]
        with muted():  # the model has had its say about these rows
            X = table.part(rows).copy()
            return NewRows.read(last, X, labels, groups, steps=steps_of(model)).profile()


def _own_copy(model: Any, X: Table) -> Table:
    """A step with copy=False changes its input, which the next call would then change again."""
    return deepcopy(X) if steps_of(model) else X


def _held_out(X: Table, truth: PerRow, time: Any, given: HeldOut) -> HeldOut:
    try:
        table = check_table(X, documents=True)
    except (TypeError, ValueError):  # it is something other than a table or texts, such as images
        return replace(given, labels=truth, time=check_time(time, [truth], len(truth)))
    rows = np.arange(len(truth))
    data = Data(table, truth, None, given.groups, None)
    source = TrainingData(replace(data, has_groups=given.has_groups), truth[:0], truth)
    source = source.with_time(time, given.surroundings)
    held_out = source.held_out(given.surroundings, prior_rows=rows[:0], bound_rows=rows)
    return replace(held_out, assumptions=given.assumptions, needs_groups=given.needs_groups)


def _with_model(held_out: HeldOut, model: Any, X: Table) -> HeldOut:
    if held_out.X is None:
        return held_out
    with gathering():
        return replace(held_out, traces=traces(model, _own_copy(model, X)), outputs=model.predict)


class _Shown(NamedTuple):
    """A few rows of a partition, for the backtests."""

    X: Table
    # Their labels and predictions, as they are written.
    outcomes: list[tuple[Any, Any]]
    # They are a random sample of so many rows.
    n_rows: int


@dataclass(frozen=True)
class _Tally:
    """What leaves a partition."""

    # For each pair of a label and a prediction.
    counts: Counter[tuple[Any, Any]]
    # These two are empty where X is no table.
    sketches: list[Sketch]
    shown: list[_Shown]
    variety: float
    traces: list[Trace]
    reasons: list[str]

    def __add__(self, other: "_Tally") -> "_Tally":
        return _Tally(
            counts=self.counts + other.counts,
            sketches=[a + b for a, b in zip(self.sketches, other.sketches, strict=True)],
            shown=self.shown + other.shown,
            variety=max(self.variety, other.variety),
            traces=add_traces(self.traces, other.traces),
            # Each partition is one more chance of a false alarm, so the first speaks for all.
            reasons=self.reasons,
        )


def _on_dask(
    model: Any, X: Any, y: Any, time: Any, given: HeldOut, metrics: WantedMetrics
) -> tuple[Counts, _FreshRows]:
    """Return the counts of all the rows, and a sample of them."""
    shared = model, given.surroundings, math.ceil(_GATHERED_ROWS / X.npartitions)
    tally = reduce(add, compute_on_each(_tally_partition, shared, X, y))
    index = _index(model, sorted({label for pair in tally.counts for label in pair}))

    def coded(pairs: Iterable[tuple[Any, Any]]) -> Array:
        codes = [[index[label] for label in pair] for pair in pairs]
        return np.array(codes, dtype=np.intp).reshape(-1, 2).T

    truth, said = coded(tally.counts)
    confusion = Confusion.of(list(index), truth, said, np.array(list(tally.counts.values())))
    truth, said = coded(pair for each in tally.shown for pair in each.outcomes)
    shown = stack_rows([each.X for each in tally.shown]) if tally.shown else None
    held_out = given if shown is None else _held_out(shown, truth, time, given)
    reasons = tally.reasons + [
        COPIES_NOTE for each in tally.sketches if are_copied(each, tally.variety)
    ]
    held_out = replace(held_out, reasons=reasons, traces=tally.traces, keys=None)
    typical = _at_one_rate(tally.shown)
    rows = _FreshRows(LabelledRows(list(index), truth), Answers(said, None), held_out, typical)
    if shown is None or not metrics:
        return Counts(confusion), rows
    rows = rows.with_metrics(model, shown, metrics)
    losses = rows.labelled.count(typical, rows.answers.take(typical)).losses
    return Counts(confusion, losses=losses), rows


def _at_one_rate(shown: list[_Shown]) -> Positions:
    """Keep as large a share of every partition, since the rows may be sorted into them."""
    rng = np.random.default_rng(0)
    sizes = [len(each.outcomes) for each in shown]
    rates = np.repeat([len(each.outcomes) / each.n_rows for each in shown], sizes)
    return np.flatnonzero(rng.random(len(rates)) * rates < rates.min(initial=1.0))


def _index(model: Any, found: list[Any]) -> dict[Any, int]:
    if not found:
        raise ValueError("X has no rows to certify on.")
    known = as_labels(getattr(model, "classes_", []), np.array(found)).tolist()
    return {label: code for code, label in enumerate(dict.fromkeys([*known, *found]))}


def _subgroups(X: Table, subgroups: Any, n_rows: int) -> Column:
    if np.ndim(subgroups) == 1 and len(subgroups) == n_rows:
        return Column(wording.GIVEN_APART, as_vector(subgroups))
    return subgroup_column(check_table(X, documents=True, tensors=True), subgroups)[1]


def _outcomes(model: Any, X: Table, y: Any) -> tuple[Array, Array, Array]:
    """Return the labels that occur, and the codes among them of the truth and the prediction."""
    predicted = np.asarray(model.predict(_own_copy(model, X)))
    if predicted.ndim != 1 and predicted.shape[1:] != (1,):
        raise ValueError(f"predict must give one label a row; it gave the shape {predicted.shape}.")
    truth = check_target(y, len(predicted))
    if hasattr(model, "classes_"):  # a label such as "pending" is no error of the model's
        encode_labels(truth, as_labels(model.classes_, truth))
    predicted = check_target(as_labels(predicted.ravel(), truth), len(predicted))
    labels = _union(distinct_labels(truth).tolist(), distinct_labels(predicted).tolist())
    return labels, encode_labels(truth, labels), encode_labels(predicted, labels)


def _union(some: list[Any], others: list[Any]) -> Array:
    if len({isinstance(label, str) for label in (*some, *others)}) > 1:
        raise ValueError(
            f"The labels {some[:5]} and the model's, {others[:5]}, are of different types."
        )
    return np.array(sorted({*some, *others}))


def _tally_partition(shared: tuple[Any, Surroundings, int], X: Table, y: Any) -> _Tally:
    model, surroundings, n_shown = shared
    labels, truth, predicted = _outcomes(model, X, y)
    cells = Confusion.of(range(len(labels)), truth, predicted).cells
    names = labels.tolist()
    counts = Counter({(names[actual], names[said]): n for actual, said, n in cells})
    held_out = _held_out(X, truth, time=False, given=HeldOut(surroundings=surroundings))
    held_out = _with_model(held_out, model, X)
    keys = held_out.keys
    if keys is None:
        return _Tally(counts=counts, sketches=[], shown=[], variety=0.0, traces=[], reasons=[])

    # Each partition numbers the labels that it has, so their hashes stand in for them.
    marks = row_hashes(labels.astype(object)) % np.uint64(1 << 15)
    reasons = inspect(replace(held_out, keys=None, traces=())).reasons
    sketch = Sketch.of(keys.hashes, marks[truth])
    rows = draw(len(truth), min(len(truth), n_shown), np.random.default_rng(0))
    outcomes = [(names[truth[row]], names[predicted[row]]) for row in rows]
    shown = _Shown(take_rows(X, rows), outcomes, len(truth))
    return _Tally(
        counts=counts,
        sketches=[sketch],
        shown=[shown],
        variety=keys.variety(),
        traces=list(held_out.traces),
        reasons=reasons,
    )
