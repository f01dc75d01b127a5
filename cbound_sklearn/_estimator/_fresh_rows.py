"""Measure any classifier on fresh rows, in memory or on Dask, and check that they are fresh."""

from collections import Counter
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from .._certificates._confusion import Breakdown, Confusion
from .._certificates._groups import Units
from .._data import _doubts as doubts
from .._data._columns import Column
from .._data._hashes import row_hashes
from .._data._inputs import as_vector, check_groups, check_table, check_target
from .._data._labels import distinct_labels, encode_labels
from .._data._notes import gathering
from .._data._pairing import compute_on_each, in_memory
from .._data._profile import subgroup_bins, subgroup_column
from .._data._repeats import are_copied, variety
from .._data._sketch import Sketch
from .._data._tables import is_dask
from .._model._owner import Owner
from .._utils import Array, Table
from .._voters._batches import depends_on_batch
from .._voters._traces import Trace, add_traces, doubts_from, traces
from .._voters._training import as_labels, innermost


@dataclass(frozen=True)
class _Tally:
    # For each pair of a label and a prediction.
    counts: Counter[tuple[Any, Any]]
    # These are empty where X is something other than a table or texts, such as images.
    sketches: list[Sketch]
    variety: float
    traces: list[Trace]
    depends_on_batch: bool

    def __add__(self, other: "_Tally") -> "_Tally":
        return _Tally(
            self.counts + other.counts,
            [a + b for a, b in zip(self.sketches, other.sketches, strict=True)],
            max(self.variety, other.variety),
            add_traces(self.traces, other.traces),
            self.depends_on_batch or other.depends_on_batch,
        )


def measure(
    model: Any, X: Table, y: Any, groups: Any, subgroups: Any
) -> tuple[Confusion, Breakdown | None, list[str]]:
    """Return the counts, whose labels start with the model's classes, and any doubts."""
    if is_dask(X):
        tally = reduce(add, compute_on_each(_tally_partition, model, X, y))
        index = _index(model, sorted({label for pair in tally.counts for label in pair}))
        truth, said = np.transpose([[index[label] for label in pair] for pair in tally.counts])
        confusion = Confusion.of(list(index), truth, said, np.array([*tally.counts.values()]))
        return confusion, None, _doubts(model, tally, grouped=False)
    X, y, groups = in_memory(X, y, groups)
    labels, *outcomes = _outcomes(model, X, y)
    tally, index = _tally(model, X, labels, *outcomes), _index(model, labels.tolist())
    codes = np.array([index[label] for label in labels.tolist()], dtype=np.intp)
    truth, predicted = codes[outcomes[0]], codes[outcomes[1]]
    units = Units.of(check_groups(groups, len(truth)))
    confusion, breakdown = Confusion.of(list(index), truth, predicted, *units), None
    if subgroups is not None:
        column = _subgroups(X, subgroups, len(truth))
        bins = subgroup_bins(0, column)
        listed = bins.name, bins.values or [], bins.codes(column)
        breakdown = Breakdown.of(*listed, confusion, truth, predicted, None)
    return confusion, breakdown, _doubts(model, tally, grouped=groups is not None)


def _index(model: Any, found: list[Any]) -> dict[Any, int]:
    if not found:
        raise ValueError("X has no rows to certify on.")
    known = as_labels(getattr(model, "classes_", []), np.array(found)).tolist()
    return {label: code for code, label in enumerate(dict.fromkeys([*known, *found]))}


def _subgroups(X: Table, subgroups: Any, n_rows: int) -> Column:
    if np.ndim(subgroups) == 1 and len(subgroups) == n_rows:
        return Column("the subgroup", as_vector(subgroups))
    return subgroup_column(check_table(X, documents=True, tensors=True), subgroups)[1]


def _doubts(model: Any, tally: _Tally, *, grouped: bool) -> list[str]:
    found = doubts_from(tally.traces)
    if tally.depends_on_batch:
        found.append(doubts.batch_dependent(f"{type(model).__name__}.predict"))
    if grouped:
        return found
    if isinstance(last := innermost(model), Owner) and last._fitted().is_grouped:
        found.append(doubts.UNGROUPED)
    elif any(are_copied(sketch, lambda: tally.variety) for sketch in tally.sketches):
        found.append(doubts.COPIES)
    return found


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


def _tally_partition(model: Any, X: Table, y: Any) -> _Tally:
    return _tally(model, X, *_outcomes(model, X, y))


def _tally(model: Any, X: Table, labels: Array, truth: Array, predicted: Array) -> _Tally:
    cells = Confusion.of(range(len(labels)), truth, predicted).cells
    names = labels.tolist()
    counts = Counter({(names[actual], names[said]): n for actual, said, n in cells})
    try:
        table = check_table(X, documents=True)
    except (TypeError, ValueError):
        return _Tally(counts, [], 0.0, [], False)
    # Each partition numbers the labels that it has, so their hashes stand in for them.
    marks = row_hashes(labels.astype(object)) % np.uint64(1 << 15)
    sketch = Sketch.of(row_hashes(table), marks[truth])
    with gathering():
        found = traces(model, X)
    return _Tally(counts, [sketch], variety(table), found, depends_on_batch(model.predict, table))
