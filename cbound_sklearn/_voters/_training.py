"""Fit the user's estimators on our rows, as they would be fitted alone."""

import inspect
import warnings
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._utils import Array, Table


def unfreeze(estimator: Any) -> tuple[Any, bool]:
    """Return the estimator inside any `FrozenEstimator`, and whether there was one."""
    frozen = isinstance(estimator, FrozenEstimator)
    while isinstance(estimator, FrozenEstimator):
        estimator = estimator.estimator
    return estimator, frozen


def require_classifier(estimator: Any, what: str, *, fitted: bool) -> None:
    is_estimator = not isinstance(estimator, type) and hasattr(estimator, "__sklearn_tags__")
    if not is_estimator or estimator.__sklearn_tags__().estimator_type != "classifier":
        raise ValueError(f"{what} must be a scikit-learn classifier instance; got {estimator!r}.")
    if fitted and not hasattr(estimator, "classes_"):
        raise ValueError(f"{what} is inside FrozenEstimator but has not been fitted.")


def has_frozen_part(estimator: Any) -> bool:
    parts = [estimator, *estimator.get_params(deep=True).values()]
    return any(isinstance(part, FrozenEstimator) for part in parts)


def final_step(estimator: Any) -> Any:
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    return estimator


def warn_if_fitted(estimator: Any, name: str) -> None:
    last = final_step(estimator)
    if not isinstance(last, FrozenEstimator) and hasattr(last, "classes_"):
        warnings.warn(
            f"{name} is already fitted, and a copy of it will be refitted. To use it as it is, "
            "wrap it in sklearn.frozen.FrozenEstimator.",
            UserWarning,
            stacklevel=2,
        )


def warn_if_trained_on(estimator: Any, n_rows: int) -> None:
    """Warn if a tree inside the estimator records having been grown on exactly `n_rows`."""
    tree = final_step(unfreeze(getattr(estimator, "best_estimator_", estimator))[0])
    members = getattr(tree, "estimators_", None)
    if members is not None and len(members):
        tree = members.flat[0] if isinstance(members, np.ndarray) else members[0]
    if not hasattr(tree, "tree_"):
        return
    # A bootstrap shows in the root's weight, and boosting's weights in its count.
    if n_rows in (tree.tree_.n_node_samples[0], tree.tree_.weighted_n_node_samples[0]):
        warnings.warn(
            f"{type(estimator).__name__} was trained on {n_rows} rows, and just as many are given "
            "here as fresh. If they are its training rows, the guarantee is false.",
            UserWarning,
            stacklevel=2,
        )


def seeded_clone(estimator: Any, rng: np.random.Generator) -> Any:
    """Clone an estimator and seed whatever the user left unseeded."""
    copy = clone(estimator)
    unseeded = [
        name
        for name, value in sorted(copy.get_params(deep=True).items())
        if name.split("__")[-1] == "random_state" and value is None
    ]
    return copy.set_params(**{name: int(rng.integers(1 << 31)) for name in unseeded})


def weight_argument(estimator: Any) -> str | None:
    """Return the name under which `fit` takes sample weights, if it does."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = weight_argument(last)
        return inner and f"{name}__{inner}"
    parameters = inspect.signature(estimator.fit).parameters.values()
    accepted = any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)
    return "sample_weight" if accepted else None


def fit_classifier(
    estimator: Any, name: str, X: Table, labels: Array, classes: Array, weights: Array | None
) -> tuple[Any, Array | None]:
    """Fit a classifier. Return it and, if it was given codes, the label behind each code."""
    options = {}
    if weights is not None:
        argument = weight_argument(estimator)
        if argument is None:
            raise TypeError(
                f"{name} does not accept sample_weight, so it cannot vote in a fit with "
                "sample_weight or class_weight."
            )
        options[argument] = weights
    present, compact = np.unique(labels, return_inverse=True)
    if len(present) == 1:  # most classifiers refuse one class, and none could learn more from it
        return DummyClassifier().fit(np.zeros((1, 1)), classes[present]), None
    wants_codes = type(final_step(estimator)).__module__.startswith("xgboost")
    # The weights go to the argument named above, whatever requests the user has or has not set.
    with config_context(enable_metadata_routing=False):
        estimator.fit(X, compact if wants_codes else classes[labels], **options)
    return estimator, classes[present] if wants_codes else None
