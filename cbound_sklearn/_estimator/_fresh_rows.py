"""Measure any classifier on fresh rows, in memory or on Dask, and check that they are fresh."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._certificates._holdout import HoldoutEvidence
from .._data import _doubts as doubts
from .._data._hashes import row_hashes
from .._data._inputs import check_groups, check_table, check_target
from .._data._labels import distinct_labels, encode_labels
from .._data._notices import gathering
from .._data._pairing import compute_on_each, in_memory
from .._data._repeats import are_copied, variety
from .._data._sketch import Sketch
from .._data._tables import is_dask
from .._fit._split import unit_shares
from .._utils import Array, Table
from .._voters._batches import depends_on_batch
from .._voters._traces import Trace, add_traces, doubts_from, traces
from .._voters._training import as_labels, unfreeze
from ._classifier import CBoundMajorityVote


@dataclass(frozen=True)
class _Tally:
    # How often each label is true, predicted, and both.
    counts: dict[Any, Array]
    # These are empty where X is something other than a table or texts, such as images.
    sketches: list[Sketch]
    variety: float
    traces: list[Trace]
    depends_on_batch: bool

    def __add__(self, other: "_Tally") -> "_Tally":
        both = {label: c + self.counts.get(label, 0) for label, c in other.counts.items()}
        return _Tally(
            self.counts | both,
            [a + b for a, b in zip(self.sketches, other.sketches, strict=True)],
            max(self.variety, other.variety),
            add_traces(self.traces, other.traces),
            self.depends_on_batch or other.depends_on_batch,
        )


def innermost(model: Any) -> Any:
    thawed = unfreeze(model)[0]
    if isinstance(thawed, Pipeline):
        return innermost(thawed.steps[-1][1])
    return innermost(thawed.best_estimator_) if hasattr(thawed, "best_estimator_") else thawed


def measure(
    model: Any, X: Table, y: Any, groups: Any, per_class: bool
) -> tuple[HoldoutEvidence, list[dict[str, Any]], list[str]]:
    """Return the evidence on the error, the counts for each class, and any doubts."""
    if per_class and not hasattr(model, "classes_"):
        raise ValueError("per_class needs the model's classes_, to divide delta among them.")
    if is_dask(X):
        tally = reduce(add, compute_on_each(_tally_partition, model, X, y))
    else:
        X, y, groups = in_memory(X, y, groups)
        labels, truth, predicted = _outcomes(model, X, y)
        tally = _tally(model, X, labels, truth, predicted)
    n_rows, _, n_right = sum(tally.counts.values(), np.zeros(3, dtype=np.int64)).tolist()
    if not n_rows:
        raise ValueError("X has no rows to certify on.")
    evidence = HoldoutEvidence(n_rows, False, 1 - n_right / n_rows)
    if groups is not None:
        codes = check_groups(groups, n_rows)
        error = min(float(unit_shares(n_rows, codes) @ (truth != predicted)), 1.0)
        evidence = HoldoutEvidence(len(np.unique(np.asarray(codes))), True, error)
    classes, keys = [], ("label", "n_actual", "n_predicted", "n_right")
    for label in np.asarray(model.classes_).tolist() if per_class else []:
        counts = tally.counts.get(label, np.zeros(3, dtype=np.int64))
        classes.append(dict(zip(keys, [label, *counts.tolist()], strict=True)))
    return evidence, classes, _doubts(model, tally, grouped=groups is not None)


def _doubts(model: Any, tally: _Tally, *, grouped: bool) -> list[str]:
    found = doubts_from(tally.traces)
    if tally.depends_on_batch:
        found.append(doubts.batch_dependent(f"{type(model).__name__}.predict"))
    if grouped:
        return found
    if isinstance(last := innermost(model), CBoundMajorityVote) and last._fitted().is_grouped:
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
    columns = [
        np.bincount(codes, minlength=len(labels))
        for codes in (truth, predicted, truth[truth == predicted])
    ]
    counts = dict(zip(labels.tolist(), np.transpose(columns), strict=True))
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
