"""Look inside users' estimators: what they wrap, and what is frozen."""

import re
import warnings
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter

from .._tables._scale import PointScale
from .._utils._arrays import Array, PerClass, Table

_OURS = __name__.split(".")[0]


def is_from(estimator: Any, library: str) -> bool:
    return any(kind.__module__.split(".")[0] == library for kind in type(estimator).__mro__)


def is_ours(estimator: Any) -> bool:
    return is_from(estimator, _OURS)


class Part(NamedTuple):
    estimator: Any
    # From the outside in.
    wrappers: tuple[Any, ...]

    @property
    def is_trained(self) -> bool:
        return not any(isinstance(e, FrozenEstimator) for e in (*self.wrappers, self.estimator))

    @property
    def is_in_ours(self) -> bool:
        """Our estimators see to the labels and weights of what they hold."""
        return any(map(is_ours, self.wrappers))

    @property
    def is_preprocessing(self) -> bool:
        path = (*self.wrappers, self.estimator)
        return any(
            isinstance(outer, Pipeline) and inner is not outer.steps[-1][1]
            for outer, inner in zip(self.wrappers, path[1:], strict=True)
        )


def parts(value: Any, wrappers: tuple[Any, ...] = ()) -> Iterator[Part]:
    """Yield an estimator and all that it holds, also in lists and in the grid of a search."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from parts(each, wrappers)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield Part(value, wrappers)
        yield from parts(value.get_params(deep=False), (*wrappers, value))


def own_requests(estimator: Any, method: str) -> dict[str, Any]:
    """Return what a method was told to request for itself, and not for the estimators inside."""
    # get_routing_for_object would add the requests that scikit-learn 1.10 makes unasked.
    routing = getattr(estimator, "get_metadata_routing", lambda: None)()
    if isinstance(routing, MetadataRouter):
        routing = next((pair.router for name, pair in routing if name == "$self_request"), None)
    return {} if routing is None else dict(getattr(routing, method).requests)


def copy_of(estimator: Any) -> Any:
    """Return a deep copy in which what was frozen still is.

    `FrozenEstimator` hands `__deepcopy__` on to a model that has one, as CatBoost does. The copy is
    then the bare model, and `fit` would train it anew.
    """
    copies: dict[int, Any] = {}
    for each, _ in reversed(list(parts(estimator))):
        if isinstance(each, FrozenEstimator) and hasattr(each.estimator, "__deepcopy__"):
            copies[id(each)] = FrozenEstimator(deepcopy(each.estimator, copies))
    return deepcopy(estimator, copies)


def unfreeze(estimator: Any) -> tuple[Any, bool]:
    """Return the estimator inside any `FrozenEstimator`, and whether there was one."""
    frozen = isinstance(estimator, FrozenEstimator)
    while isinstance(estimator, FrozenEstimator):
        estimator = estimator.estimator
    return estimator, frozen


def _has_classes(estimator: Any) -> bool:
    classes = getattr(estimator, "classes_", None)  # CatBoost has the attribute before it is fitted
    return classes is not None and len(classes) > 0


def is_search(estimator: Any) -> bool:
    return hasattr(estimator, "refit") and hasattr(estimator, "estimator")


def is_classifier(estimator: Any) -> bool:
    if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__"):
        return False
    kind = estimator.__sklearn_tags__().estimator_type
    if kind is None:
        last = final_step(unfreeze(estimator)[0])
        if is_search(last):  # Optuna's search does not pass its tags on
            return is_classifier(last.estimator)
    return bool(kind == "classifier")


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
    if is_ours(model) or not hasattr(model, "best_estimator_"):
        return [model]
    return [model, *layers(model.best_estimator_)]


def scales_in(estimator: Any) -> list[Part]:
    """Return the `PointScale` of each vote inside it, also of those in the grid of a search."""
    return [part for part in parts(estimator) if isinstance(part.estimator, PointScale)]


def named_event(estimator: Any) -> Any:
    """Return the `pos_label` of one of ours or, if it has none, that of the scales inside it."""
    own = getattr(estimator, "pos_label", None) if is_ours(estimator) else None
    named = [own, *(part.estimator.pos_label for part in scales_in(estimator))]
    return next((label for label in named if label is not None), None)


def innermost(model: Any) -> Any:
    return layers(model)[-1]


def steps_of(model: Any) -> list[tuple[str, Any]]:
    """Return the steps of all the Pipelines around the innermost model."""
    pipelines = (each for each in layers(model) if isinstance(each, Pipeline))
    return [step for pipeline in pipelines for step in pipeline.steps[:-1]]


def through(steps: list[tuple[Any, Any]], X: Table) -> Table:
    for _, step in steps:
        if hasattr(step, "transform"):
            X = step.transform(X)
    return X


def predicts_as_its_best(search: Any) -> bool:
    if not hasattr(search, "best_estimator_") or "predict" in vars(search):
        return False
    source = next((kind for kind in type(search).__mro__ if "predict" in vars(kind)), object)
    predict = getattr(search, "predict", None)
    is_handed_on = getattr(predict, "__self__", False) is search.best_estimator_
    return is_handed_on or source.__name__ in ("BaseSearchCV", "OptunaSearchCV")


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


def as_labels(own: Any, classes: PerClass) -> Array:
    """Return a member's `classes_` as the labels that it was given: an EBM writes floats out."""
    own = np.asarray(own)
    if own.dtype.kind != "U" or classes.dtype.kind not in "fiu":
        return own
    is_written = all(re.fullmatch(r"-?\d+\.0", label) for label in np.unique(own))
    return own.astype(np.float64) if is_written else own
