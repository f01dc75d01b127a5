"""Measure any classifier on fresh rows, in memory or on Dask, and check that they are fresh."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from .._certificates import _wording as wording
from .._certificates._certificate import Certificate
from .._certificates._certifier import Sample, issue
from .._certificates._confusion import Breakdown, Confusion
from .._certificates._costs import Costs
from .._certificates._details import Details
from .._certificates._gaps import Gaps
from .._certificates._groups import Units
from .._certificates._guards import Findings, HeldOut, inspect
from .._certificates._guards._copies import COPIES, are_copied
from .._certificates._guards._surroundings import Surroundings
from .._data._columns import Column
from .._data._hashes import row_hashes
from .._data._inputs import Data, as_vector, check_groups, check_table, check_target
from .._data._labels import distinct_labels, encode_labels
from .._data._notes import gathering
from .._data._pairing import compute_on_each, in_memory
from .._data._tables import is_dask
from .._fit._setup import Labelled
from .._model._owner import Owner, RuleOwner
from .._monitoring._profile import Crossed, subgroup_bins, subgroup_column
from .._monitoring._sketch import Sketch
from .._utils import Array, Table
from .._voters._traces import Trace, add_traces, traces
from .._voters._training import as_labels, innermost
from ._restate import Wanted

Counted = list[tuple[Confusion, Breakdown | None, Gaps | None]]


def on_fresh_rows(
    model: Any,
    X: Table,
    y: Any,
    groups: Any,
    delta: float | None,
    n_candidates: int,
    wanted: Wanted,
) -> Certificate:
    if (wanted.per_class or wanted.cost is not None) and not hasattr(model, "classes_"):
        raise ValueError("per_class and cost need the model's classes_.")
    classes, last = np.asarray(getattr(model, "classes_", [])), innermost(model)
    costs = None if wanted.cost is None else Costs.check(wanted.cost, classes)
    # The searches that made the model are past, and these rows are the cure for them.
    categories = Surroundings.within(last).categories
    given = HeldOut(
        [wording.ROWS, wording.FRESH],
        Surroundings(n_candidates=n_candidates, categories=categories),
        has_groups=groups is not None,
        needs_groups=isinstance(last, Owner) and last._fitted().is_grouped,
    )
    if is_dask(X):
        counted, findings = _on_dask(model, X, y, given)
    else:
        X, y, groups, sensitive = in_memory(X, y, groups, wanted.sensitive)
        wanted = replace(wanted, sensitive=sensitive)
        counted, findings = _in_memory(model, X, y, groups, wanted, given)
    if costs and (unknown := counted[0][0].labels[len(classes) :]):
        raise ValueError(f"y holds the labels {unknown[:5]}, which have no cost: not in classes_.")
    n_classes = len(classes) * bool(wanted.per_class)
    details = (Details.of(c, n_classes, costs, parts, None, gaps) for c, parts, gaps in counted)
    samples = [*map(Sample.of_counts, details)]
    return issue(
        samples, findings, delta or (float(last.delta) if isinstance(last, Owner) else 0.05)
    )


def _in_memory(
    model: Any, X: Table, y: Any, groups: Any, wanted: Wanted, given: HeldOut
) -> tuple[Counted, Findings]:
    """The labels of the counts start with the model's classes."""
    labels, *outcomes = _outcomes(model, X, y)
    index = _index(model, labels.tolist())
    codes = np.array([index[label] for label in labels.tolist()], dtype=np.intp)
    truth, predicted = codes[outcomes[0]], codes[outcomes[1]]
    if (groups := check_groups(groups, len(truth))) is not None:
        given = replace(given, assumptions=[wording.GROUPS, wording.FRESH], groups=groups)
    findings, counted = inspect(_held_out(model, X, truth, predicted, given)), []
    sensitive = None if wanted.sensitive is None else Crossed.of(wanted.sensitive, len(truth))
    own = model.pos_label if isinstance(model, RuleOwner) else None
    positive, gaps = own if wanted.pos_label is None else wanted.pos_label, None
    if (subgroups := wanted.subgroups) is not None:
        column = _subgroups(X, subgroups, len(truth))
        bins = subgroup_bins(0, column)
        places = bins.codes(column)
    for rows in findings.samples(len(truth)):
        pairs = truth[rows], predicted[rows]
        confusion, parts = Confusion.of(list(index), pairs[0], pairs[1], *Units.of(groups)), None
        if subgroups is not None:
            parts = Breakdown.of(
                bins.name, bins.values or [], places[rows], confusion, *pairs, None
            )
        if sensitive is not None:
            gaps = Gaps.of(sensitive, sensitive.codes[rows], confusion, *pairs, None, positive)
        counted.append((confusion, parts, gaps))
    return counted, findings


def _held_out(model: Any, X: Table, truth: Array, predicted: Array, given: HeldOut) -> HeldOut:
    try:
        table = check_table(X, documents=True)
    except (TypeError, ValueError):  # it is something other than a table or texts, such as images
        return given
    rows, data = np.arange(len(truth)), Data(table, truth, None, given.groups, None)
    source = Labelled(replace(data, has_groups=given.has_groups), truth[:0], truth)
    with gathering():
        found = traces(model, X)
    return replace(
        source.held_out(given.surroundings, rows[:0], rows)[0],
        assumptions=given.assumptions,
        needs_groups=given.needs_groups,
        misfit=1.0 * (truth != predicted),
        traces=found,
        outputs=model.predict,
    )


@dataclass(frozen=True)
class _Tally:
    """What leaves a partition."""

    # For each pair of a label and a prediction.
    counts: Counter[tuple[Any, Any]]
    # Empty where X is no table.
    sketches: list[Sketch]
    variety: float
    traces: list[Trace]
    reasons: list[str]

    def __add__(self, other: "_Tally") -> "_Tally":
        return _Tally(
            self.counts + other.counts,
            [a + b for a, b in zip(self.sketches, other.sketches, strict=True)],
            max(self.variety, other.variety),
            add_traces(self.traces, other.traces),
            # Each partition is one more chance of a false alarm, so the first speaks for all.
            self.reasons,
        )


def _on_dask(model: Any, X: Any, y: Any, given: HeldOut) -> tuple[Counted, Findings]:
    tally = reduce(add, compute_on_each(_tally_partition, (model, given.surroundings), X, y))
    index = _index(model, sorted({label for pair in tally.counts for label in pair}))
    truth, said = np.transpose([[index[label] for label in pair] for pair in tally.counts])
    confusion = Confusion.of(list(index), truth, said, np.array([*tally.counts.values()]))
    reasons = tally.reasons + [COPIES for each in tally.sketches if are_copied(each, tally.variety)]
    return [(confusion, None, None)], inspect(replace(given, reasons=reasons, traces=tally.traces))


def _index(model: Any, found: list[Any]) -> dict[Any, int]:
    if not found:
        raise ValueError("X has no rows to certify on.")
    known = as_labels(getattr(model, "classes_", []), np.array(found)).tolist()
    return {label: code for code, label in enumerate(dict.fromkeys([*known, *found]))}


def _subgroups(X: Table, subgroups: Any, n_rows: int) -> Column:
    if np.ndim(subgroups) == 1 and len(subgroups) == n_rows:
        return Column("the subgroup", as_vector(subgroups))
    return subgroup_column(check_table(X, documents=True, tensors=True), subgroups)[1]


def _outcomes(model: Any, X: Table, y: Any) -> tuple[Array, Array, Array]:
    """Return the labels that occur, and the codes among them of the truth and the prediction."""
    predicted = np.asarray(model.predict(X))
    if predicted.ndim != 1 and predicted.shape[1:] != (1,):
        raise ValueError(f"predict must give one label a row; it gave the shape {predicted.shape}.")
    truth = check_target(y, len(predicted))
    predicted = check_target(as_labels(predicted.ravel(), truth), len(predicted))
    labels = _union(distinct_labels(truth).tolist(), distinct_labels(predicted).tolist())
    return labels, encode_labels(truth, labels), encode_labels(predicted, labels)


def _union(some: list[Any], others: list[Any]) -> Array:
    if len({isinstance(label, str) for label in (*some, *others)}) > 1:
        raise ValueError(
            f"The labels {some[:5]} and the model's, {others[:5]}, are of different types."
        )
    return np.array(sorted({*some, *others}))


def _tally_partition(shared: tuple[Any, Surroundings], X: Table, y: Any) -> _Tally:
    model, given = shared[0], HeldOut(surroundings=shared[1])
    labels, truth, predicted = _outcomes(model, X, y)
    cells, names = Confusion.of(range(len(labels)), truth, predicted).cells, labels.tolist()
    counts = Counter({(names[actual], names[said]): n for actual, said, n in cells})
    held_out = _held_out(model, X, truth, predicted, given)
    if (keys := held_out.keys) is None:
        return _Tally(counts, [], 0.0, [], [])
    # Each partition numbers the labels that it has, so their hashes stand in for them.
    marks = row_hashes(labels.astype(object)) % np.uint64(1 << 15)
    reasons = inspect(replace(held_out, keys=None, traces=())).reasons
    sketch = Sketch.of(keys.hashes, marks[truth])
    return _Tally(counts, [sketch], keys.variety(), list(held_out.traces), reasons)
