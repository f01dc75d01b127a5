"""Fit the user's estimators on our rows, as they would be fitted alone."""

import re
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._utils import Array, Table
from ._nesting import copy_of, is_from, is_ours, parts
from ._validation_sets import ENCODERS, are_codes, with_labels
from ._weights import route_weights, weight_argument


def unfreeze(estimator: Any) -> tuple[Any, bool]:
    """Return the estimator inside any `FrozenEstimator`, and whether there was one."""
    frozen = isinstance(estimator, FrozenEstimator)
    while isinstance(estimator, FrozenEstimator):
        estimator = estimator.estimator
    return estimator, frozen


def _has_classes(estimator: Any) -> bool:
    classes = getattr(estimator, "classes_", None)  # CatBoost has the attribute before it is fitted
    return classes is not None and len(classes) > 0


def is_classifier(estimator: Any) -> bool:
    is_estimator = not isinstance(estimator, type) and hasattr(estimator, "__sklearn_tags__")
    return is_estimator and estimator.__sklearn_tags__().estimator_type == "classifier"


def require_classifier(estimator: Any, what: str, *, fitted: bool) -> None:
    if not is_classifier(estimator):
        raise ValueError(f"{what} must be a scikit-learn classifier instance; got {estimator!r}.")
    if fitted and not _has_classes(estimator):
        raise ValueError(f"{what} is inside FrozenEstimator but has not been fitted.")


def has_frozen_part(estimator: Any) -> bool:
    return not all(part.is_trained for part in parts(estimator))


def final_step(estimator: Any) -> Any:
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    return estimator


def layers(model: Any) -> list[Any]:
    """Return a fitted model and each that it leaves its predictions to, from the outside in."""
    if isinstance(model, FrozenEstimator):
        return [model, *layers(model.estimator)]
    if isinstance(model, Pipeline):
        return [model, *layers(model.steps[-1][1])]
    return [model, *(layers(model.best_estimator_) if hasattr(model, "best_estimator_") else [])]


def innermost(model: Any) -> Any:
    return layers(model)[-1]


def steps_of(model: Any) -> list[tuple[str, Any]]:
    """Return the steps of all the Pipelines around the innermost model."""
    pipelines = (each for each in layers(model) if isinstance(each, Pipeline))
    return [step for pipeline in pipelines for step in pipeline.steps[:-1]]


def through(steps: list[tuple[Any, Any]], X: Table) -> Table:
    for _, step in steps:
        X = step.transform(X) if hasattr(step, "transform") else X
    return X


def predicts_as_its_best(search: Any) -> bool:
    if not hasattr(search, "best_estimator_") or "predict" in vars(search):
        return False
    source = next((kind for kind in type(search).__mro__ if "predict" in vars(kind)), object)
    is_handed_on = getattr(getattr(search, "predict", 0), "__self__", 0) is search.best_estimator_
    return is_handed_on or source.__name__ == "BaseSearchCV"


def ends_frozen(estimator: Any) -> bool:
    """Say whether `fit` leaves its classifier, and so its labels, as they were."""
    return isinstance(final_step(estimator), FrozenEstimator)


def warn_if_fitted(estimator: Any, name: str) -> None:
    if not ends_frozen(estimator) and _has_classes(final_step(estimator)):
        warnings.warn(
            f"{name} is already fitted, and a copy of it will be refitted. To use it as it is, "
            "wrap it in sklearn.frozen.FrozenEstimator.",
            UserWarning,
            stacklevel=2,
        )


def seeded_clone(estimator: Any, rng: np.random.Generator) -> Any:
    """Clone an estimator, sharing nothing with it, and seed whatever the user left unseeded."""
    try:
        copy = copy_of(clone(estimator))
    except RuntimeError:  # it copies its parameters, as CatBoost does with `cat_features`
        if _has_classes(final_step(estimator)):
            raise
        copy = copy_of(estimator)
    unseeded = [
        name
        for name, value in sorted(copy.get_params(deep=True).items())
        if name.split("__")[-1] == "random_state" and value is None
    ]
    copy.set_params(**{name: int(rng.integers(1 << 31)) for name in unseeded})
    return copy


def fit_on_labels(
    estimator: Any, X: Table, labels: Array, classes: Array, params: dict[str, Any]
) -> Array | None:
    """Fit our own copy of a classifier. If it was given codes, return the label behind each."""
    present, codes = np.unique(labels, return_inverse=True)
    own = classes[present]
    reached = [
        part.estimator
        for part in parts(estimator)
        if part.is_trained
        and not (part.is_in_ours or any(isinstance(each, ENCODERS) for each in part.wrappers))
    ]
    # XGBoost takes only the labels 0, 1, 2..., also from inside a wrapper.
    is_coded = any(is_from(each, "xgboost") for each in reached)
    # A frozen classifier keeps its labels, and one of ours shows them in its scorecard.
    is_coded &= not (ends_frozen(estimator) or any(map(is_ours, reached)))
    for each in reached if is_coded else ():
        _rename_classes(each, {label: code for code, label in enumerate(own.tolist())})
    params = with_labels(estimator, params, X, own, is_coded=is_coded)
    estimator.fit(X, codes if is_coded else classes[labels], **params)
    return own if is_coded and not are_codes(own) else None


def _rename_classes(estimator: Any, codes: dict[Any, int]) -> None:
    """Among the labels 1 and 2, a parameter that names 1 would otherwise mean the other class."""
    given = estimator.get_params(deep=False)
    searched = repr([given.get(name) for name in ("scoring", "param_grid", "param_distributions")])
    is_confusing = any(label != code and label in codes.values() for label, code in codes.items())
    if is_confusing and (named := re.search(r"pos_label|labels=|class_weight", searched)):
        raise ValueError(
            f"XGBoost is fitted on codes for the labels {list(codes)[:20]}, so {named[0]} in "
            f"{type(estimator).__name__} would name another class. Use the labels 0, 1, 2..."
        )
    if isinstance(weights := given.get("class_weight"), Mapping):
        estimator.set_params(class_weight={codes.get(k, k): w for k, w in weights.items()})
    if (label := given.get("pos_label")) in codes:
        estimator.set_params(pos_label=codes[label])


def fit_classifier(
    estimator: Any,
    name: str,
    X: Table,
    labels: Array,
    classes: Array,
    weights: Array | None,
    params: dict[str, Any],
) -> tuple[Any, Array | None]:
    """Fit a classifier. Return it and, if it was given codes, the label behind each code."""
    is_routed = bool(params)
    if weights is not None and not ends_frozen(estimator):
        if (argument := weight_argument(estimator)) is None:
            raise TypeError(
                f"{name} does not accept sample_weight by name, so it cannot vote in a fit with "
                "sample_weight or class_weight."
            )
        if is_routed:
            params, is_routed = route_weights(estimator, name, params, weights)
        else:  # whatever requests the user has or has not set
            params = {argument: weights}
    if len(present := np.unique(labels)) == 1:  # most refuse one class, and none could learn more
        return DummyClassifier().fit(np.zeros((1, 1)), classes[present]), None
    with config_context(enable_metadata_routing=is_routed):
        return estimator, fit_on_labels(estimator, X, labels, classes, params)


def as_labels(own: Any, classes: Array) -> Array:
    """Return a member's `classes_` as the labels that it was given: an EBM writes floats out."""
    own = np.asarray(own)
    if own.dtype.kind != "U" or classes.dtype.kind not in "fiu":
        return own
    is_written = all(re.fullmatch(r"-?\d+\.0", label) for label in np.unique(own))
    return own.astype(np.float64) if is_written else own
