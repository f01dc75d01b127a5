"""A list of classifiers as voters, whether given directly or inside a voting or stacking one."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed

from .._data._labels import encode_labels
from .._data._schema import Outline
from .._data._tables import take_rows
from .._matrices._classes import member_votes
from .._utils import Array, Table, require
from ._members import Members
from ._protocol import BaseRows, Family, FamilyFit, Traits
from ._routing import for_rows
from ._traces import Trace, traces
from ._training import (
    as_labels,
    ends_frozen,
    fit_classifier,
    has_frozen_part,
    require_classifier,
    seeded_clone,
    unfreeze,
    warn_if_fitted,
)

_N_FOLDS = 5
# A member may have folds of its own, each of which needs every class.
_FEWEST_OF_A_CLASS = 5
_VOTER = "voter "


@dataclass(frozen=True)
class _Entry:
    name: str
    estimator: Any
    frozen: bool
    weight: float = 1.0
    # Set if the member predicts positions in this array and not labels.
    labels: Array | None = None


class ListFamily(Family):
    takes_documents = True

    def __init__(self, entries: Sequence[_Entry], *, hard: bool = False) -> None:
        # A member with no prior weight could never be given any at a finite KL.
        self.entries = [entry for entry in entries if entry.weight > 0]
        require(bool(self.entries), "voters", list(entries), "a list with a classifier in it")
        self.hard = hard
        fixed = all(entry.frozen for entry in self.entries)
        self.traits = Traits(
            fixed=fixed,
            memorises=not fixed,
            streams=fixed,
            has_outside_training=any(
                entry.frozen or has_frozen_part(entry.estimator) for entry in self.entries
            ),
            is_single=len(self.entries) == 1,
        )

    @classmethod
    def of(cls, voters: Any, *, frozen: bool, keep_own_rule: bool) -> Family | None:
        if isinstance(voters, list | tuple):
            return cls(_entries(voters, None, frozen=False))
        if not hasattr(voters, "fit") or isinstance(voters, type):
            return None
        require_classifier(voters, "voters", fitted=frozen)
        if isinstance(voters, VotingClassifier | StackingClassifier):
            return cls._of_container(voters, frozen, keep_own_rule)
        return cls(_entries([(type(voters).__name__, voters)], None, frozen))

    @classmethod
    def _of_container(cls, container: Any, frozen: bool, keep_own_rule: bool) -> Self:
        entries = _entries(container.estimators, getattr(container, "weights", None), frozen)
        if frozen:
            prefit = isinstance(cv := getattr(container, "cv", None), str) and cv == "prefit"
            fitted = [unfreeze(member) for member in container.estimators_]
            entries = [
                _Entry(
                    entry.name,
                    member,
                    True,
                    entry.weight,
                    None if prefit or was_frozen or ends_frozen(member) else container.classes_,
                )
                for entry, (member, was_frozen) in zip(entries, fitted, strict=True)
            ]
        return cls(entries, hard=keep_own_rule and getattr(container, "voting", "") == "hard")

    def accepts(self, kind: str) -> bool:
        return all(getattr(get_tags(entry.estimator).input_tags, kind) for entry in self.entries)

    def consumers(self) -> dict[str, Any]:
        return {_VOTER + each.name: each.estimator for each in self.entries if not each.frozen}

    def known_classes(self) -> list[Any]:
        frozen = [entry for entry in self.entries if entry.frozen]
        return [label for entry in frozen for label in _own_labels(entry.estimator, entry.labels)]

    def remarks(self) -> list[str]:
        for entry in self.entries:
            if not entry.frozen:
                warn_if_fitted(entry.estimator, repr(entry.name))
        return []

    def traces(self, X: Table) -> list[Trace]:
        return [
            trace for each in self.entries if each.frozen for trace in traces(each.estimator, X)
        ]

    def fit(self, rows: BaseRows) -> FamilyFit:
        rng = np.random.default_rng(rows.seed)
        templates = [
            deepcopy(entry.estimator) if entry.frozen else seeded_clone(entry.estimator, rng)
            for entry in self.entries
        ]
        folds = _folds(rows, rng) if rows.cross_fit and not self.traits.fixed else []
        subsets = [None, *(_training_rows(rows.labels, fold) for fold in folds)]
        fitted = iter(
            Parallel(rows.n_jobs)(
                delayed(_fit_member)(template, entry.name, rows, subset)
                for subset in subsets
                for entry, template in zip(self.entries, templates, strict=True)
                if not entry.frozen
            )
        )
        final, *by_fold = (
            self._members(
                [
                    (template, entry.labels) if entry.frozen else next(fitted)
                    for entry, template in zip(self.entries, templates, strict=True)
                ],
                rows.classes,
            )
            for _ in subsets
        )
        final = replace(final, outline=Outline.fit(rows.X))
        if not folds:
            return FamilyFit(final, doubts=final.doubts(rows.X))
        parts = [
            member_votes(members.outputs(take_rows(rows.X, fold), rows.n_jobs), len(rows.classes))
            for members, fold in zip(by_fold, folds, strict=True)
        ]
        unseen = parts[0].stack(parts[1:]).take(np.argsort(np.concatenate(folds)))
        return FamilyFit(final, unseen, doubts=final.doubts(rows.X))

    def _members(self, fitted: list[tuple[Any, Array | None]], classes: Array) -> Members:
        return Members(
            [estimator for estimator, _ in fitted],
            [entry.name for entry in self.entries],
            [encode_labels(as_labels(_own_labels(*member), classes), classes) for member in fitted],
            np.array([entry.weight for entry in self.entries]),
            len(classes),
            soft=[
                not self.hard and hasattr(entry.estimator, "predict_proba")
                for entry in self.entries
            ],
        )


def _entries(pairs: Sequence[tuple[str, Any]], weights: Any, frozen: bool) -> list[_Entry]:
    allowed = "a list of (name, classifier) pairs with distinct names that have no '__' in them"
    for pair in pairs:
        is_pair = isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[0], str)
        require(is_pair and "__" not in pair[0], "voters", pair, allowed)
    names = [name for name, _ in pairs]
    require(len(set(names)) == len(names), "voters", names, allowed)
    weights = np.ones(len(pairs)) if weights is None else np.asarray(weights, dtype=np.float64)
    is_valid = weights.shape == (len(pairs),) and bool((weights >= 0).all())
    require(is_valid, "voters__weights", weights, "one non-negative number for each classifier")
    entries = []
    for (name, given), weight in zip(pairs, weights, strict=True):
        if not (isinstance(given, str) and given == "drop"):
            estimator, was_frozen = unfreeze(given)
            require_classifier(estimator, f"The voter {name!r}", fitted=was_frozen)
            entries.append(_Entry(name, estimator, frozen or was_frozen, float(weight)))
    return entries


def _own_labels(estimator: Any, labels: Array | None) -> Array:
    known = np.asarray(estimator.classes_)
    return known if labels is None else labels[known.astype(np.intp)]


def _folds(rows: BaseRows, rng: np.random.Generator) -> list[Array]:
    units = np.arange(len(rows.labels)) if rows.groups is None else rows.groups
    distinct, units = np.unique(units, return_inverse=True)
    n_folds = min(_N_FOLDS, len(distinct))
    fold_of = (rng.permutation(len(distinct)) % n_folds)[units]
    return [np.flatnonzero(fold_of == fold) for fold in range(n_folds)] if n_folds > 1 else []


def _training_rows(labels: Array, fold: Array) -> Array:
    """Return the rows outside the fold, and all those of a class that would be left too small."""
    outside = ~np.isin(np.arange(len(labels)), fold)
    return np.flatnonzero(outside | (np.bincount(labels, outside) < _FEWEST_OF_A_CLASS)[labels])


def _fit_member(
    template: Any, name: str, rows: BaseRows, subset: Array | None
) -> tuple[Any, Array | None]:
    X, labels = take_rows(rows.X, subset), take_rows(rows.labels, subset)
    weights = None if rows.weights is None else take_rows(rows.weights, subset)
    params = for_rows(rows.params.get(_VOTER + name, {}), subset, len(rows.labels))
    return fit_classifier(deepcopy(template), repr(name), X, labels, rows.classes, weights, params)
