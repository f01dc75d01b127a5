"""The members of a forest, a bagging or a boosting ensemble as voters."""

from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from inspect import isroutine
from typing import Any

import numpy as np
import sklearn
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from sklearn.utils import get_tags

from .._data._frames import column_names, is_frame
from .._data._inputs import check_table
from .._data._labels import encode_labels
from .._linear._matrices import ABSTAIN, member_votes
from .._utils._arrays import Array, PerClass, Table
from ._encoding import Encoding, has_only_number_types
from ._eval_sets import with_tables
from ._family import Family, FamilyFit, PriorRows, Traits
from ._introspection import as_labels, has_frozen_part, require_classifier, warn_if_fitted
from ._members import PLAIN_TREES, Members
from ._traces import Trace, traces
from ._training import fit_classifier, seeded_clone

_FORESTS = (RandomForestClassifier, ExtraTreesClassifier)
_NOT_COLUMNS = (
    "class_weight",
    "class_prior",
    "feature_range",
    "hidden_layer_sizes",
    "priors",
    "steps",
)

# In scikit-learn 1.6, a missing value in any row of a column, in the bag or not, changes the random
# splits. By 1.9 it does not.
_RANDOM_SPLITS_SEE_ALL_MISSING = tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9)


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
        fills_missing = kind == "allow_nan" and not self.frozen
        return fills_missing or bool(getattr(get_tags(self.ensemble).input_tags, kind))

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
        if getattr(member, "splitter", "best") == "random" and _RANDOM_SPLITS_SEE_ALL_MISSING:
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
        takes_missing = get_tags(ensemble).input_tags.allow_nan
        in_place = _may_name_columns(ensemble)
        encoding = Encoding.fit(rows, fill_missing=not takes_missing, in_place=in_place)
        name = type(ensemble).__name__
        X = encoding.transform(rows.X)
        encode = partial(_encoded_like, rows.X, encoding)
        params = with_tables(ensemble, rows.params.get("ensemble", {}), encode)
        fitted, labels = fit_classifier(
            ensemble, name, X, rows.labels, rows.classes, rows.weights, params
        )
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
    weights = getattr(ensemble, "estimator_weights_", np.ones(len(estimators)))
    weights = weights[: len(estimators)]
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
