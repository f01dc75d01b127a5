"""A list of classifiers and built-in voters as voters."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal, Self

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, StackingClassifier, VotingClassifier
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed

from .._data._frames import SomeRows, take_rows
from .._data._labels import encode_labels
from .._linear._matrices import member_votes
from .._utils._arrays import Array, PerClass, PerRow, Positions, Table
from .._utils._checks import is_one_of, require
from ._family import Family, FamilyFit, PriorRows, Traits, make_folds
from ._inner_votes import FittedMember, fit_inner_votes
from ._introspection import (
    as_labels,
    copy_of,
    ends_frozen,
    has_frozen_part,
    require_classifier,
    unfreeze,
    warn_if_fitted,
)
from ._members import Members
from ._routing import for_rows
from ._traces import Trace, traces
from ._training import fit_classifier, seeded_clone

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
    # Set for Stumps, Trees and KernelVoters, which are weighed before they vote as one member.
    family: Family | None = None

    def accepts(self, kind: Literal["allow_nan", "sparse"]) -> bool:
        if self.family:
            return self.family.accepts(kind)
        return bool(getattr(get_tags(self.estimator).input_tags, kind))


class ListFamily(Family):
    def __init__(self, entries: Sequence[_Entry], *, hard: bool = False) -> None:
        # A member with no prior weight could never be given any at a finite KL.
        self.entries = [entry for entry in entries if entry.weight > 0]
        require(bool(self.entries), "voters", list(entries), "a list with a classifier in it")
        self.hard = hard
        families = [entry.family for entry in self.entries]
        self.takes_documents = all(each is None or each.takes_documents for each in families)
        fixed = all(entry.frozen for entry in self.entries)
        self.traits = Traits(
            fixed=fixed,
            memorises=not fixed,
            streams=fixed,
            learns_from_sample=all(families),
            has_outside_training=any(
                entry.frozen or has_frozen_part(entry.estimator) for entry in self.entries
            ),
            is_single=len(self.entries) == 1,
        )

    @classmethod
    def of(cls, voters: Any, **options: Any) -> Family | None:
        frozen = options["frozen"]
        if isinstance(voters, list | tuple):
            return cls(_entries(voters, None, frozen=False, choose=options["choose"]))
        if not hasattr(voters, "fit") or isinstance(voters, type):
            return None
        require_classifier(voters, "voters", fitted=frozen)
        if isinstance(voters, VotingClassifier | StackingClassifier):
            return cls._of_container(voters, frozen, options["keep_own_rule"])
        return cls(_entries([(type(voters).__name__, voters)], None, frozen))

    def count_fixed_voters(self, X: Table, n_classes: int) -> int | None:
        return len(self.entries) if self.traits.fixed else None

    @classmethod
    def of_our_own(cls, families: dict[str, Family], weights: dict[str, float]) -> Self:
        entries = [
            _Entry(name, None, frozen=False, weight=weights[name], family=family)
            for name, family in families.items()
        ]
        return cls(entries)

    @classmethod
    def _of_container(cls, container: Any, frozen: bool, keep_own_rule: bool) -> Self:
        entries = _entries(container.estimators, getattr(container, "weights", None), frozen)
        if frozen:
            pairs = zip(entries, container.estimators_, strict=True)
            entries = [_fitted_entry(container, entry, member) for entry, member in pairs]
        is_hard = keep_own_rule and getattr(container, "voting", "") == "hard"
        return cls(entries, hard=is_hard)

    def accepts(self, kind: Literal["allow_nan", "sparse"]) -> bool:
        return all(entry.accepts(kind) for entry in self.entries)

    def consumers(self) -> dict[str, Any]:
        trained = [each for each in self.entries if not (each.frozen or each.family)]
        # AdaBoost raises if it is so much as asked for its requests.
        asked = [each for each in trained if not isinstance(each.estimator, AdaBoostClassifier)]
        return {_VOTER + each.name: each.estimator for each in asked}

    def known_classes(self) -> list[Any]:
        frozen = [entry for entry in self.entries if entry.frozen]
        return [label for entry in frozen for label in _own_labels(entry.estimator, entry.labels)]

    def notes(self) -> list[str]:
        for entry in self.entries:
            if not entry.frozen:
                warn_if_fitted(entry.estimator, repr(entry.name))
        return []

    def traces(self, X: Table) -> list[Trace]:
        return [
            trace for each in self.entries if each.frozen for trace in traces(each.estimator, X)
        ]

    def fit(self, rows: PriorRows) -> FamilyFit:
        rng = np.random.default_rng(rows.seed)
        found = self._fit_classifiers(rows, rng)
        families = {entry.name: entry.family for entry in self.entries if entry.family}
        found |= fit_inner_votes(families, rows, rng)
        listed = [found[entry.name] for entry in self.entries]
        members = self._members(self.entries, [each.fitted for each in listed], rows.classes)
        known = reduce(np.intersect1d, (each.unseen_rows for each in listed))
        if not len(known):
            return FamilyFit(members)
        chances = [each.unseen[np.searchsorted(each.unseen_rows, known)] for each in listed]
        unseen = member_votes(np.stack(chances, axis=1), len(rows.classes))
        return FamilyFit(members, unseen, unseen_rows=known)

    def _fit_classifiers(
        self, rows: PriorRows, rng: np.random.Generator
    ) -> dict[str, FittedMember]:
        entries = [entry for entry in self.entries if not entry.family]
        if not entries:
            return {}
        templates = [
            copy_of(entry.estimator) if entry.frozen else seeded_clone(entry.estimator, rng)
            for entry in entries
        ]
        folds = make_folds(rows, rng) if rows.cross_fit and not self.traits.fixed else []
        subsets = [None, *(_training_rows(rows.labels, fold) for fold in folds)]
        final, *by_fold = _fit_on_subsets(entries, templates, rows, subsets)

        known = np.arange(len(rows.labels) if folds else 0)
        unseen = np.zeros((len(known), len(entries), len(rows.classes)))
        for members, fold in zip(by_fold, folds, strict=True):
            voters = self._members(entries, members, rows.classes)
            outputs = voters.outputs(take_rows(rows.X, fold), rows.n_jobs)
            if outputs.ndim == 3:
                unseen[fold] = outputs
            else:
                unseen[fold] = np.eye(len(rows.classes))[outputs]
        return {
            entry.name: FittedMember(final[index], known, unseen[:, index])
            for index, entry in enumerate(entries)
        }

    def _members(
        self, entries: list[_Entry], fitted: list[tuple[Any, Array | None]], classes: PerClass
    ) -> Members:
        codes = []
        for estimator, labels in fitted:
            own = as_labels(_own_labels(estimator, labels), classes)
            codes.append(encode_labels(own, classes))
        return Members(
            estimators=[estimator for estimator, _ in fitted],
            names=[entry.name for entry in entries],
            codes=codes,
            weights=np.array([entry.weight for entry in entries]),
            n_classes=len(classes),
            soft=[self._is_soft(entry) for entry in entries],
        )

    def _is_soft(self, entry: _Entry) -> bool:
        if entry.family:
            return True
        return not self.hard and hasattr(entry.estimator, "predict_proba")


def _entries(
    pairs: Sequence[tuple[str, Any]],
    weights: Any,
    frozen: bool,
    choose: Callable[[Any], Family] | None = None,
) -> list[_Entry]:
    allowed = "a list of (name, classifier) pairs with distinct names that have no '__' in them"
    for pair in pairs:
        is_pair = isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[0], str)
        require(is_pair and "__" not in pair[0], "voters", pair, allowed)
    names = [name for name, _ in pairs]
    require(len(set(names)) == len(names), "voters", names, allowed)
    if weights is None:
        weights = np.ones(len(pairs))
    else:
        weights = np.asarray(weights, dtype=np.float64)

    is_valid = weights.shape == (len(pairs),) and bool((weights >= 0).all())
    require(is_valid, "voters__weights", weights, "one non-negative number for each classifier")
    entries = []
    for (name, given), weight in zip(pairs, weights, strict=True):
        family = choose and _built_in(given, choose)
        if family:
            entries.append(_Entry(name, given, frozen=False, family=family))
        elif not (isinstance(given, str) and given == "drop"):
            estimator, was_frozen = unfreeze(given)
            require_classifier(estimator, f"The voter {name!r}", fitted=was_frozen)
            entries.append(_Entry(name, estimator, frozen or was_frozen, float(weight)))
    return entries


def _fitted_entry(container: Any, entry: _Entry, given: Any) -> _Entry:
    """A container gives codes to the members that it fits, and those predict codes."""
    member, was_frozen = unfreeze(given)
    is_prefit = is_one_of(getattr(container, "cv", None), ["prefit"])
    keeps_its_labels = is_prefit or was_frozen or ends_frozen(member)
    labels = None if keeps_its_labels else container.classes_
    return _Entry(entry.name, member, frozen=True, weight=entry.weight, labels=labels)


def _built_in(given: Any, choose: Callable[[Any], Family]) -> Family | None:
    with suppress(ValueError):  # then it is reported as the classifier that it is not
        if hasattr(given, "get_params"):
            family = choose(given)
            return family if family.is_built_in else None
    return None


def _own_labels(estimator: Any, labels: Array | None) -> Array:
    known = np.asarray(estimator.classes_)
    return known if labels is None else labels[known.astype(np.intp)]


def _training_rows(labels: PerRow, fold: Positions) -> Array:
    """Return the rows outside the fold, and all those of a class that would be left too small."""
    outside = ~np.isin(np.arange(len(labels)), fold)
    is_too_small = np.bincount(labels, weights=outside) < _FEWEST_OF_A_CLASS
    return np.flatnonzero(outside | is_too_small[labels])


def _fit_on_subsets(
    entries: list[_Entry], templates: list[Any], rows: PriorRows, subsets: list[Positions | None]
) -> list[list[tuple[Any, Array | None]]]:
    """Return, for each subset of the rows, each member with the labels behind its codes."""
    # Other processes get the prior rows themselves, and nothing that leads back to this one.
    plain = replace(rows, source=SomeRows(rows.X), say=PriorRows.say, fit_vote=None)
    pairs = list(zip(entries, templates, strict=True))
    jobs = (
        delayed(_fit_member)(template, entry.name, plain, subset)
        for subset in subsets
        for entry, template in pairs
        if not entry.frozen
    )
    fitted = iter(Parallel(rows.n_jobs)(jobs))
    by_subset = []
    for _ in subsets:
        members = [
            (template, entry.labels) if entry.frozen else next(fitted) for entry, template in pairs
        ]
        by_subset.append(members)
    return by_subset


def _fit_member(
    template: Any, name: str, rows: PriorRows, subset: Positions | None
) -> tuple[Any, Array | None]:
    X = take_rows(rows.X, subset)
    labels = take_rows(rows.labels, subset)
    weights = None if rows.weights is None else take_rows(rows.weights, subset)
    params = for_rows(rows.params.get(_VOTER + name, {}), subset, len(rows.labels))
    return fit_classifier(
        estimator=copy_of(template),
        name=repr(name),
        X=X,
        labels=labels,
        classes=rows.classes,
        weights=weights,
        params=params,
    )
