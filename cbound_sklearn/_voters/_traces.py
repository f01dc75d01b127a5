"""What a fitted estimator remembers of its training rows, by which they can be recognised."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import nbdtrc
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.utils import check_array

from .._data._hashes import row_hashes
from .._data._inputs import check_table
from .._data._sketch import Sketch
from .._utils._arrays import Array, Table
from ._introspection import innermost, steps_of, through

_MOST_TREES = 20
_SMALL_LEAF = 10
_MOST_DRAWS = 1e7


@dataclass(frozen=True)
class SketchTrace:
    """Our own models keep a sketch of their rows. Like the next, it adds up over partitions."""

    kept: Sketch
    found: Sketch

    def __add__(self, other: Any) -> "SketchTrace":
        return SketchTrace(self.kept, self.found + other.found)

    def shows_training_rows(self) -> bool:
        return self.kept.overlaps(self.found)


@dataclass(frozen=True)
class LeafTrace:
    """scikit-learn's trees keep the number of training rows in each leaf."""

    kept: list[Array]
    found: list[Array]

    def __add__(self, other: Any) -> "LeafTrace":
        return LeafTrace(self.kept, [a + b for a, b in zip(self.found, other.found, strict=True)])

    def shows_training_rows(self) -> bool:
        pairs = {kept.tobytes(): (kept, f) for kept, f in zip(self.kept, self.found, strict=True)}
        if any((found < kept).any() for kept, found in pairs.values()):
            return False
        # No leaf has fewer rows than in training. How surprising would that be of new rows?
        matched = filled = 0.0
        for kept, found in pairs.values():
            if (kept == found).all():
                matched += np.log(4 * np.pi * np.sort(kept)[:-1]).sum() / 2
            small = kept[kept <= _SMALL_LEAF]
            share = kept.sum() / (kept.sum() + found.sum())
            filled -= np.log(nbdtrc(small - 1, small + 1, share)).sum()
        return bool(matched > np.log(500) or filled > np.log(1e6))


Trace = SketchTrace | LeafTrace


def sketch_of(X: Table) -> Sketch:
    return Sketch.of(row_hashes(check_table(X, documents=True)))


def traces(model: Any, X: Table) -> list[Trace]:
    """Return a trace for each part of a fitted model that has any memory of its rows."""
    steps = steps_of(model)
    model = innermost(model)
    before_steps = X if steps else None
    X = through(steps, X)
    if isinstance(model, VotingClassifier | StackingClassifier):
        return [trace for member in model.estimators_ for trace in traces(member, X)]

    ours = getattr(model, "_vote", None) or getattr(model, "_rule", None)
    provenance = getattr(ours, "provenance", None)
    if provenance is not None:
        # A step may round differently in fit and in transform, so the rows before it tell more.
        pairs = (provenance.sketch, X), (provenance.sketch_before_steps, before_steps)
        return [
            SketchTrace(kept, sketch_of(rows)) for kept, rows in pairs if kept and rows is not None
        ]
    return _leaf_traces(model, X)


def _leaf_traces(model: Any, X: Table) -> list[Trace]:
    if not type(model).__module__.startswith(("sklearn.ensemble", "sklearn.tree")):
        return []
    members = getattr(model, "estimators_", [model])
    trees = list(members.flat if isinstance(members, np.ndarray) else members)[:_MOST_TREES]
    if not all(hasattr(tree, "tree_") for tree in trees):
        return []

    X = check_array(X, "csr", dtype=np.float32, ensure_all_finite=False)
    if X.shape[1] != model.n_features_in_:
        return []
    features = getattr(model, "estimators_features_", None)
    kept = []
    found = []
    in_bags = []

    # A small forest's leaves tell little, unless the rows are in the order that its bags name.
    n_drawn = trees[0].tree_.weighted_n_node_samples[0]
    is_small = X.shape[0] == n_drawn and n_drawn * len(members) < _MOST_DRAWS
    bags = getattr(model, "estimators_samples_", None) if is_small else None
    for index, tree in enumerate(tree.tree_ for tree in trees):
        leaves = tree.apply(X if features is None else X[:, features[index]])
        bag = np.unique(bags[index]) if bags else np.zeros(0, dtype=np.intp)
        is_leaf = tree.children_left < 0
        kept.append(tree.n_node_samples[is_leaf])
        found.append(np.bincount(leaves, minlength=tree.node_count)[is_leaf])
        leaves_of_bag = leaves[bag[bag < len(leaves)]]
        in_bags.append(np.bincount(leaves_of_bag, minlength=tree.node_count)[is_leaf])
    return [LeafTrace(kept, found), LeafTrace(kept, in_bags)]


def add_traces(ours: list[Trace], theirs: list[Trace]) -> list[Trace]:
    return [first + second for first, second in zip(ours, theirs, strict=True)]


def show_training_rows(found: list[Trace]) -> bool:
    return any(trace.shows_training_rows() for trace in found)
