"""Fit users' estimators on our rows as they would be fitted alone."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from .._utils._arrays import Array, PerClass, PerRow, Table
from ._eval_sets import ENCODERS, are_codes, with_labels
from ._introspection import (
    Part,
    _has_classes,
    copy_of,
    ends_frozen,
    final_step,
    is_from,
    is_ours,
    parts,
)
from ._weight_routing import route_weights, weight_argument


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


def allow_new_categories(estimator: Any) -> None:
    """A twin meets categories that it has not seen, and must answer. This changes our own copy."""
    for part in parts(estimator):
        encoder = part.estimator
        if not part.is_trained or getattr(encoder, "handle_unknown", None) != "error":
            continue
        if isinstance(encoder, OneHotEncoder):
            encoder.set_params(handle_unknown="ignore")
        elif isinstance(encoder, OrdinalEncoder):
            encoder.set_params(handle_unknown="use_encoded_value", unknown_value=-1)


def fit_on_labels(
    estimator: Any, X: Table, labels: PerRow, classes: PerClass, params: dict[str, Any]
) -> Array | None:
    """Fit our own copy of a classifier. If it was given codes, return the label behind each."""
    present, codes = np.unique(labels, return_inverse=True)
    own = classes[present]
    reached = [part.estimator for part in parts(estimator) if _gets_our_labels(part)]
    # XGBoost takes only the labels 0, 1, 2..., also from inside a wrapper.
    is_coded = any(is_from(each, "xgboost") for each in reached)

    # A frozen classifier keeps its labels, and one of ours shows them in its scorecard.
    is_coded &= not (ends_frozen(estimator) or any(map(is_ours, reached)))
    if is_coded:
        code_of_label = {label: code for code, label in enumerate(own.tolist())}
        for each in reached:
            _rename_classes(each, code_of_label)
    params = with_labels(estimator, params, X, own, is_coded=is_coded)
    estimator.fit(X, codes if is_coded else classes[labels], **params)
    return own if is_coded and not are_codes(own) else None


def _gets_our_labels(part: Part) -> bool:
    is_encoded_for = any(isinstance(wrapper, ENCODERS) for wrapper in part.wrappers)
    return part.is_trained and not part.is_in_ours and not is_encoded_for


def _rename_classes(estimator: Any, codes: dict[Any, int]) -> None:
    """Among the labels 1 and 2, a parameter that names 1 would otherwise mean the other class."""
    given = estimator.get_params(deep=False)
    searched = repr([given.get(name) for name in ("scoring", "param_grid", "param_distributions")])
    is_confusing = any(label != code and label in codes.values() for label, code in codes.items())
    named = re.search(r"pos_label|labels=|class_weight", searched)
    if is_confusing and named:
        raise ValueError(
            f"XGBoost is fitted on codes for the labels {list(codes)[:20]}, so {named[0]} in "
            f"{type(estimator).__name__} would name another class. Use the labels 0, 1, 2..."
        )

    weights = given.get("class_weight")
    if isinstance(weights, Mapping):
        by_code = {codes.get(label, label): weight for label, weight in weights.items()}
        estimator.set_params(class_weight=by_code)
    label = given.get("pos_label")
    if label in codes:
        estimator.set_params(pos_label=codes[label])


def fit_classifier(
    estimator: Any,
    name: str,
    X: Table,
    labels: PerRow,
    classes: PerClass,
    weights: PerRow | None,
    params: dict[str, Any],
) -> tuple[Any, Array | None]:
    """Fit a classifier. Return it and, if it was given codes, the label behind each code."""
    is_routed = bool(params)
    if weights is not None and not ends_frozen(estimator):
        argument = weight_argument(estimator)
        if argument is None:
            raise TypeError(
                f"{name} does not accept sample_weight by name, so it cannot vote in a fit with "
                "sample_weight or class_weight."
            )
        if is_routed:
            params, is_routed = route_weights(estimator, name, params, weights)
        else:  # whatever requests the user has or has not set
            params = {argument: weights}
    present = np.unique(labels)
    if len(present) == 1:  # most refuse one class, and none could learn more
        return DummyClassifier().fit(np.zeros((1, 1)), classes[present]), None
    with config_context(enable_metadata_routing=is_routed):
        return estimator, fit_on_labels(estimator, X, labels, classes, params)
