"""Classifiers as voters: the members of a list or of an ensemble."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import copy_context
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from inspect import isroutine
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import sklearn
from scipy.special import softmax
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import check_array, get_tags
from sklearn.utils.parallel import Parallel, delayed

from .._data._frames import SomeRows, column_names, is_frame, is_sparse, take_rows
from .._data._inputs import check_table, encode_labels
from .._data._schema import Schema
from .._linear._layout import Layout
from .._linear._matrices import ABSTAIN, VoteMatrix, as_logits, member_votes
from .._utils._arrays import (
    Array,
    Coef,
    PerClass,
    PerRow,
    PerVoter,
    Positions,
    Scores,
    Table,
    count_threads,
    require_memory,
)
from .._utils._checks import require
from .._utils._saving import saved_as
from ._family import (
    Family,
    FamilyFit,
    InnerFit,
    MemberVoters,
    PriorRows,
    Scorer,
    Traits,
    Voters,
    hold_out,
    make_folds,
)
from ._features import Encoding, has_only_number_types
from ._introspection import (
    Trace,
    as_labels,
    copy_of,
    ends_frozen,
    has_frozen_part,
    require_classifier,
    traces,
    unfreeze,
    warn_if_fitted,
)
from ._training import fit_classifier, for_rows, seeded_clone, with_tables

# --- A whole vote of stumps, trees or kernels as one member of a list.

# Up to here each member learns from every row, and says how it would vote had it left one out.
LEFT_OUT_ROWS = 100_000


class FittedMember(NamedTuple):
    """A fitted member, with its probabilities on some prior rows as if it had not seen them."""

    # The member and, if it predicts positions in an array of labels, that array.
    fitted: tuple[Any, Array | None]
    unseen_rows: Array
    unseen: Array


@saved_as("inner_vote")
@dataclass(frozen=True)
class InnerVote:
    voters: Voters
    coef: Array
    signed: bool
    slope: float
    classes_: Array

    @cached_property
    def _scorer(self) -> Scorer:
        return self.voters.scorer(self.coef)

    def predict_proba(self, X: Table) -> Array:
        layout = Layout(len(self.coef), len(self.classes_), self.signed)
        return _chances(self.slope * layout.centred(self._scorer(X, None)))


def _chances(logits: Scores) -> Array:
    return np.asarray(softmax(as_logits(logits), axis=1))


def fit_inner_votes(
    families: dict[str, Family], rows: PriorRows, rng: np.random.Generator
) -> dict[str, FittedMember]:
    """Each family can say how it would vote on rows that it had not seen, so it is fitted once.

    On very many rows their samples would hardly overlap, and leaving out one row tells nothing
    about a new group. Then the same rows are held out from all of them.
    """
    is_large = len(rows.labels) > LEFT_OUT_ROWS
    held = np.arange(0)
    if families and rows.cross_fit and (is_large or rows.groups is not None):
        kept, held = hold_out(rows, 1 / 10 if is_large else 1 / 4, rng)

    def fit(family: Family, some: PriorRows) -> tuple[InnerVote, InnerFit]:
        assert rows.fit_vote is not None
        found = rows.fit_vote(family, replace(some, seed=int(rng.integers(1 << 62)), params={}))
        vote = InnerVote(found.voters, found.coef, found.signed, found.slope, rows.classes)
        return vote, found

    listed = {}
    for name, family in families.items():
        rows.say(f"fitting {name}")
        vote, found = fit(family, rows.part(kept) if len(held) else rows)
        if len(held):
            known = held
            unseen = vote.predict_proba(rows.source.part(held).copy())
            if not is_large:
                vote = fit(family, rows)[0]
        else:
            order = np.argsort(found.unseen_rows)[: None if rows.cross_fit else 0]
            known = found.unseen_rows[order]
            unseen = _chances(found.unseen_logits[order])
        listed[name] = FittedMember((vote, None), known, unseen)
    return listed


# --- Fitted classifiers as voters: asking them in parallel and decoding what they answer.

PLAIN_TREES = (DecisionTreeClassifier, ExtraTreeClassifier)


@saved_as("members")
@dataclass(frozen=True)
class Members(MemberVoters):
    estimators: list[Any]
    names: list[str]
    # For each member, our code for each entry of its own `classes_`.
    codes: list[Array]
    weights: Array
    n_classes: int
    soft: list[bool]
    # Bagged members each take their own columns.
    features: list[Array] | None = None
    # Set for an ensemble's members, which take arrays. The others take X as it came.
    encoding: Encoding | None = None
    takes_arrays: bool = False

    @property
    def schema(self) -> Schema | None:
        if self.encoding:
            return self.encoding.schema
        inner = [it.voters.schema if type(it) is InnerVote else None for it in self.estimators]
        return inner[0] if all(inner) else None

    def own_weights(self) -> PerVoter:
        return np.asarray(self.weights / self.weights.sum())

    def members(self) -> list[tuple[str, Any]]:
        pairs = zip(self.names, self.estimators, strict=True)
        return [(name, None if type(each) is InnerVote else each) for name, each in pairs]

    @property
    def is_calibrated(self) -> bool:
        return all(type(each) is InnerVote for each in self.estimators)

    def votes(
        self, X: Table, rows: Positions | None = None, n_jobs: int | None = None
    ) -> VoteMatrix:
        return member_votes(self.outputs(take_rows(X, rows), n_jobs), self.n_classes)

    def single(self, X: Table, column: int) -> Scores:
        outputs = self._ask(column, self._prepare(X))[:, None]
        return member_votes(outputs, self.n_classes).product(np.ones((1, 1)))

    def outputs(self, X: Table, n_jobs: int | None) -> Array:
        """Return class codes (n_rows, n_members), or probabilities if any member has them."""
        n_rows = X.shape[0]
        shape = (n_rows, self.n_columns, *([self.n_classes] if any(self.soft) else []))
        if any(self.soft):
            dtype = np.dtype(np.float64)
        else:
            dtype = np.min_scalar_type(-self.n_classes)
        require_memory(
            np.prod(shape, dtype=float) * dtype.itemsize,
            f"The votes of {self.n_columns:,} members on {n_rows:,} rows",
            "Lower n_estimators, or list fewer classifiers.",
        )
        outputs = np.empty(shape, dtype)
        if n_rows:
            X = self._prepare(X)
            answers = Parallel(count_threads(n_jobs), require="sharedmem", return_as="generator")(
                # With our context, so that what they notice about X is still said only once.
                delayed(copy_context().run)(self._ask, member, X)
                for member in range(self.n_columns)
            )
            for member, answer in enumerate(answers):
                outputs[:, member] = answer
        return outputs

    @property
    def _all_trees(self) -> bool:
        return self.takes_arrays and all(type(tree) in PLAIN_TREES for tree in self.estimators)

    def _prepare(self, X: Table) -> Table:
        if self.encoding is not None:
            X = self.encoding.transform(X)
        elif self.takes_arrays and not is_sparse(X):
            X = np.asarray(X)
        if self._all_trees:
            # Trees compare in float32. Converting once spares each tree its own check and copy.
            X = check_array(
                X,
                dtype=np.float32,
                accept_sparse="csr",
                accept_large_sparse=False,
                ensure_all_finite=is_sparse(X) or "allow-nan",
            )
        return X

    def _ask(self, member: int, X: Table) -> Array:
        estimator = self.estimators[member]
        codes = self.codes[member]
        if self.features is not None:
            X = X[:, self.features[member]]
        if self.soft[member]:
            return self._probabilities(member, X)
        if type(estimator) in PLAIN_TREES and self.takes_arrays and X.dtype == np.float32:
            leaves = estimator.apply(X, check_input=False)
            hard = codes[estimator.tree_.value[:, 0].argmax(axis=1)][leaves]
        else:
            known = np.asarray(estimator.classes_)
            order = np.argsort(known)
            what = f"The prediction of {self.names[member]!r}"
            hard = codes[order[encode_labels(np.ravel(estimator.predict(X)), known[order], what)]]
        return np.eye(self.n_classes)[hard] if any(self.soft) else hard

    def _probabilities(self, member: int, X: Table) -> Array:
        given = np.asarray(self.estimators[member].predict_proba(X), dtype=np.float64)
        if given.shape != (X.shape[0], len(self.codes[member])):
            raise ValueError(f"predict_proba of {self.names[member]!r} gave shape {given.shape}.")
        if not (given.min() >= -1e-9 and given.max() <= 1 + 1e-3):
            raise ValueError(f"predict_proba of {self.names[member]!r} did not give probabilities.")
        # Every bound needs a distribution, and one-against-all models give a chance for each class.
        given = np.maximum(given, 0) + ~(given > 0).any(axis=1, keepdims=True)
        aligned = np.zeros((len(given), self.n_classes))
        aligned[:, self.codes[member]] = given / given.sum(axis=1, keepdims=True)
        return aligned

    def importances(self, coef: Coef) -> Array | None:
        if self.encoding is None or not self._all_trees:
            return None
        sources = self.encoding.sources
        totals = np.zeros(len(sources))
        for member in np.flatnonzero(coef[:, 0]):
            if self.features is None:
                columns = np.arange(len(sources))
            else:
                columns = self.features[member]
            own = self.estimators[member].tree_.compute_feature_importances()
            np.add.at(totals, columns, abs(coef[member, 0]) * own)
        return np.bincount(sources, totals, self.encoding.schema.n_columns)


# --- A list of classifiers and our own voters, or the members of a voting or stacking classifier.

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
        return cls(
            [
                _Entry(name, None, frozen=False, weight=weights[name], family=family)
                for name, family in families.items()
            ]
        )

    @classmethod
    def _of_container(cls, container: Any, frozen: bool, keep_own_rule: bool) -> Self:
        entries = _entries(container.estimators, getattr(container, "weights", None), frozen)
        if frozen:
            cv = getattr(container, "cv", None)
            prefit = isinstance(cv, str) and cv == "prefit"
            fitted = [unfreeze(member) for member in container.estimators_]
            entries = [
                _Entry(
                    entry.name,
                    member,
                    frozen=True,
                    weight=entry.weight,
                    labels=None
                    if prefit or was_frozen or ends_frozen(member)
                    else container.classes_,
                )
                for entry, (member, was_frozen) in zip(entries, fitted, strict=True)
            ]
        return cls(entries, hard=keep_own_rule and getattr(container, "voting", "") == "hard")

    def accepts(self, kind: Literal["allow_nan", "sparse"]) -> bool:
        return all(
            each.family.accepts(kind)
            if each.family
            else getattr(get_tags(each.estimator).input_tags, kind)
            for each in self.entries
        )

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
        # Other processes get the prior rows themselves, and nothing that leads back to this one.
        plain = replace(rows, source=SomeRows(rows.X), say=PriorRows.say, fit_vote=None)
        fitted = iter(
            Parallel(rows.n_jobs)(
                delayed(_fit_member)(template, entry.name, plain, subset)
                for subset in subsets
                for entry, template in zip(entries, templates, strict=True)
                if not entry.frozen
            )
        )
        final, *by_fold = (
            [
                (template, entry.labels) if entry.frozen else next(fitted)
                for entry, template in zip(entries, templates, strict=True)
            ]
            for _ in subsets
        )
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
        return Members(
            [estimator for estimator, _ in fitted],
            [entry.name for entry in entries],
            [encode_labels(as_labels(_own_labels(*member), classes), classes) for member in fitted],
            np.array([entry.weight for entry in entries]),
            len(classes),
            soft=[
                bool(entry.family) or (not self.hard and hasattr(entry.estimator, "predict_proba"))
                for entry in entries
            ],
        )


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


def _built_in(given: Any, choose: Callable[[Any], Family]) -> Family | None:
    with suppress(ValueError):  # then it is reported as the classifier that it is not
        if hasattr(given, "get_params") and (family := choose(given)).is_built_in:
            return family
    return None


def _own_labels(estimator: Any, labels: Array | None) -> Array:
    known = np.asarray(estimator.classes_)
    return known if labels is None else labels[known.astype(np.intp)]


def _training_rows(labels: PerRow, fold: Positions) -> Array:
    """Return the rows outside the fold, and all those of a class that would be left too small."""
    outside = ~np.isin(np.arange(len(labels)), fold)
    return np.flatnonzero(outside | (np.bincount(labels, outside) < _FEWEST_OF_A_CLASS)[labels])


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


# --- The members of an AdaBoost, forest or bagging classifier as voters.

_FORESTS = (RandomForestClassifier, ExtraTreesClassifier)
_NOT_COLUMNS = (
    "class_weight",
    "class_prior",
    "feature_range",
    "hidden_layer_sizes",
    "priors",
    "steps",
)
# In scikit-learn 1.6, a gap in any row of a column, in the bag or not, changes the random splits.
# By 1.9 it does not.
_RANDOM_SPLITS_SEE_EVERY_GAP = tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9)


class EnsembleFamily(Family):
    def __init__(self, ensemble: Any, *, frozen: bool) -> None:
        self.ensemble = ensemble
        self.frozen = frozen
        self.traits = Traits(
            fixed=frozen,
            memorises=not frozen and not isinstance(ensemble, AdaBoostClassifier),
            streams=frozen,
            has_outside_training=frozen or has_frozen_part(ensemble),
        )

    @classmethod
    def of(cls, voters: Any, *, frozen: bool = False, **_: Any) -> Family | None:
        if not isinstance(voters, (AdaBoostClassifier, BaggingClassifier, *_FORESTS)):
            return None
        require_classifier(voters, "voters", fitted=frozen)
        return cls(voters, frozen=frozen)

    def accepts(self, kind: str) -> bool:
        fills_gaps = kind == "allow_nan" and not self.frozen
        return fills_gaps or bool(getattr(get_tags(self.ensemble).input_tags, kind))

    def consumers(self) -> dict[str, Any]:
        routes = not self.frozen and not isinstance(self.ensemble, AdaBoostClassifier)
        return {"ensemble": self.ensemble} if routes else {}

    def known_classes(self) -> list[Any]:
        return list(self.ensemble.classes_) if self.frozen else []

    def _has_bags(self) -> bool:
        ensemble = self.ensemble
        if type(ensemble).fit not in (BaggingClassifier.fit, *(kind.fit for kind in _FORESTS)):
            return False  # it draws its rows in its own way, as imbalanced-learn's do
        if isinstance(ensemble, BaggingClassifier) and not ensemble.bootstrap:
            size = ensemble.max_samples
            return size is not None and not (isinstance(size, float) and size == 1)
        return self.traits.memorises and bool(ensemble.bootstrap)

    def leaves_rows_out(self, X: Table) -> bool:
        # Exact types: a subclass, or a member that is handed every row at weight zero, may learn
        # from rows outside its bag. So do class weights and an encoding of categories.
        ensemble = self.ensemble
        member = ensemble.estimator
        if type(ensemble) is BaggingClassifier:
            plain = member is None or (type(member) in PLAIN_TREES and member.class_weight is None)
        else:
            plain = type(ensemble) in _FORESTS and ensemble.class_weight is None
        if getattr(member, "splitter", "best") == "random" and _RANDOM_SPLITS_SEE_EVERY_GAP:
            return False
        return (
            plain
            and not self.frozen
            and self._has_bags()
            and has_only_number_types(X)
            and get_tags(ensemble).input_tags.allow_nan
        )

    def traces(self, X: Table) -> list[Trace]:
        return traces(self.ensemble, X) if self.frozen else []

    def notes(self) -> list[str]:
        if not self.frozen:
            warn_if_fitted(self.ensemble, type(self.ensemble).__name__)
            return []
        if isinstance(self.ensemble, AdaBoostClassifier):
            return []
        return [
            f"This is about the hard vote of the members. {type(self.ensemble).__name__}.predict "
            "averages probabilities and can differ: for that, use certify(ensemble, X, y)."
        ]

    def fit(self, rows: PriorRows) -> FamilyFit:
        if self.frozen:
            require_same_columns(self.ensemble, rows.X)
            encoding = Encoding.as_is(rows.X) if has_only_number_types(rows.X) else None
            members = _members(deepcopy(self.ensemble), rows.classes, encoding)
            return FamilyFit(members)

        ensemble = seeded_clone(self.ensemble, np.random.default_rng(rows.seed))
        if getattr(ensemble, "n_jobs", 1) is None:
            ensemble.n_jobs = rows.n_jobs
        takes_gaps = get_tags(ensemble).input_tags.allow_nan
        in_place = _may_name_columns(ensemble)
        encoding = Encoding.fit(rows, fill_gaps=not takes_gaps, in_place=in_place)
        name = type(ensemble).__name__
        X = encoding.transform(rows.X)
        encode = partial(_encoded_like, rows.X, encoding)
        params = with_tables(ensemble, rows.params.get("ensemble", {}), encode)
        given = rows.labels, rows.classes, rows.weights, params
        fitted, labels = fit_classifier(ensemble, name, X, *given)
        members = _members(fitted, rows.classes, encoding, labels)
        if not (rows.cross_fit and self._has_bags() and fitted is ensemble):
            return FamilyFit(members)
        codes = members.outputs(rows.X, rows.n_jobs)
        # Read now: scikit-learn redraws the bags from arrays that could change later.
        for member, bag in enumerate(ensemble.estimators_samples_):
            codes[bag, member] = ABSTAIN
        return FamilyFit(members, member_votes(codes, len(rows.classes)), codes)


def _encoded_like(X: Table, encoding: Encoding, other: Table) -> Table:
    other = check_table(other)
    is_renamed = is_frame(X) and is_frame(other) and column_names(X) != column_names(other)
    if is_renamed or other.shape[1] != X.shape[1]:
        raise ValueError("A validation set must have the columns of X, in the same order.")
    return encoding.transform(other)


def _may_name_columns(ensemble: Any) -> bool:
    """Any list, dict or function among the parameters may, except those known to do otherwise."""
    return any(
        isinstance(value, list | tuple | Mapping | np.ndarray) or isroutine(value)
        for name, value in ensemble.get_params(deep=True).items()
        if name.split("__")[-1] not in _NOT_COLUMNS
    )


def require_same_columns(model: Any, X: Table) -> None:
    """Members take bare arrays and could not tell for themselves."""
    name = type(model).__name__
    fitted = getattr(model, "feature_names_in_", None)
    if model.n_features_in_ != X.shape[1]:
        raise ValueError(
            f"X has {X.shape[1]} features, but the frozen {name} is expecting "
            f"{model.n_features_in_} features as input."
        )
    if fitted is not None and is_frame(X) and list(fitted) != column_names(X):
        odd = [new for new, old in zip(column_names(X), fitted, strict=True) if new != old]
        raise ValueError(f"The frozen {name} was fitted with other columns in place of {odd[:20]}.")


def _members(
    ensemble: Any, classes: PerClass, encoding: Encoding | None, labels: Array | None = None
) -> Members:
    """`labels` is set if the ensemble was fitted on positions in it."""

    def ours(own: Any) -> Array:
        if labels is None:
            given = as_labels(own, classes)
        else:
            given = labels[np.asarray(own, np.intp)]
        return encode_labels(given, classes)

    estimators = list(getattr(ensemble, "estimators_", [ensemble]))
    # AdaBoost that stops early keeps more weights than members.
    weights = getattr(ensemble, "estimator_weights_", np.ones(len(estimators)))[: len(estimators)]
    if isinstance(ensemble, (BaggingClassifier, *_FORESTS)):
        known = ours(ensemble.classes_)
        codes = [known[np.asarray(member.classes_).astype(np.intp)] for member in estimators]
    else:
        codes = [ours(member.classes_) for member in estimators]
    return Members(
        estimators,
        [f"{type(member).__name__} {index}" for index, member in enumerate(estimators)],
        codes,
        np.array(weights, dtype=np.float64),
        len(classes),
        soft=[False] * len(estimators),
        features=getattr(ensemble, "estimators_features_", None),
        encoding=encoding,
        takes_arrays=True,
    )
