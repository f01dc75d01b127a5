"""Fit the user's estimators on our rows, as they would be fitted alone."""

import inspect
import re
import warnings
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from .._utils import Array, Table
from ._nesting import copy_of, parts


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


def _parts(estimator: Any) -> list[Any]:
    """Return it and all that it holds."""
    return [estimator, *estimator.get_params(deep=True).values()]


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


def through(steps: list[tuple[str, Any]], X: Table) -> Table:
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


def weight_argument(estimator: Any) -> str | None:
    """Return the name under which `fit` takes sample weights, if it is known to use them."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = weight_argument(last)
        return inner and f"{name}__{inner}"
    if "sample_weight" in inspect.signature(estimator.fit).parameters:
        return "sample_weight"
    # scikit-learn's wrappers hand on what they are given, or raise. Others may drop it unread.
    if isinstance(estimator, VotingClassifier | StackingClassifier):
        members = [member for _, member in estimator.estimators if not isinstance(member, str)]
        is_used = all(weight_argument(member) == "sample_weight" for member in members)
    elif type(estimator).__module__.startswith("sklearn.") and hasattr(estimator, "estimator"):
        return weight_argument(estimator.estimator)
    else:
        is_used = bool(get_routing_for_object(estimator).consumes("fit", ["sample_weight"]))
    return "sample_weight" if is_used else None


def _wants_codes(estimator: Any) -> bool:
    """XGBoost takes only the labels 0, 1, 2..., also from inside a wrapper."""
    parts = _parts(estimator)
    frozen = [id(each) for p in parts if unfreeze(p)[1] for each in _parts(unfreeze(p)[0])]
    return any(type(p).__module__.startswith("xgboost") and id(p) not in frozen for p in parts)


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
    options = dict(params)
    if weights is not None and not ends_frozen(estimator):
        if (argument := weight_argument(estimator)) is None:
            raise TypeError(
                f"{name} does not accept sample_weight by name, so it cannot vote in a fit with "
                "sample_weight or class_weight."
            )
        options["sample_weight" if params else argument] = weights
    present, compact = np.unique(labels, return_inverse=True)
    if len(present) == 1:  # most classifiers refuse one class, and none could learn more from it
        return DummyClassifier().fit(np.zeros((1, 1)), classes[present]), None
    wants_codes = _wants_codes(estimator)
    # Weights alone go to the argument named above, whatever requests the user has or has not set.
    with config_context(enable_metadata_routing=bool(params)):
        estimator.fit(X, compact if wants_codes else classes[labels], **options)
    return estimator, classes[present] if wants_codes else None


def as_labels(own: Any, classes: Array) -> Array:
    """Return a member's `classes_` as the labels that it was given: an EBM writes floats out."""
    own = np.asarray(own)
    if own.dtype.kind != "U" or classes.dtype.kind not in "fiu":
        return own
    is_written = all(re.fullmatch(r"-?\d+\.0", label) for label in np.unique(own))
    return own.astype(np.float64) if is_written else own
