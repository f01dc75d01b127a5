"""Fit parameters that hold other tables or labels, such as an evaluation set."""

import inspect
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFE
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier

from .._data._labels import encode_labels
from .._data._notes import quoted
from .._utils._arrays import Array, Table
from ._introspection import Part, is_from, is_ours, own_requests, parts

_PAIRS = "eval_set"
_TABLES = ("X_val", "eval_X")
_LABEL_PARAMETERS = ("y_val", "eval_y")
_BINARISERS = (OneVsRestClassifier, OneVsOneClassifier)

# These give the classifiers inside them codes, and not the labels.
ENCODERS = (BaggingClassifier, VotingClassifier, StackingClassifier, *_BINARISERS)


class _Use(NamedTuple):
    """The fit parameter `name` reaches the `fit` of `part` as `argument`."""

    name: str
    argument: str
    part: Part

    @property
    def wrappers(self) -> list[Any]:
        """Return those up to the first of ours, which sees to the rest."""
        return list(takewhile(lambda wrapper: not is_ours(wrapper), self.part.wrappers))


def _uses(estimator: Any, params: dict[str, Any]) -> Iterator[_Use]:
    if not params:
        return
    for part in parts(estimator):
        for argument in _validation_arguments(part):
            for name, value in params.items():
                if value is not None and _reaches(name, argument, part):
                    yield _Use(name, argument, part)


def _validation_arguments(part: Part) -> list[str]:
    if not part.is_trained:
        return []
    fits = [kind.fit for kind in type(part.estimator).__mro__ if hasattr(kind, "fit")]
    taken = {name for fit in fits for name in inspect.signature(fit).parameters}
    return sorted(taken & {_PAIRS, *_TABLES, *_LABEL_PARAMETERS})


def _reaches(name: str, argument: str, part: Part) -> bool:
    """A wrapper is given a parameter under its alias, or without routing under a prefix."""
    request = None
    if part.wrappers and get_config()["enable_metadata_routing"]:
        request = own_requests(part.estimator, "fit").get(argument)
    if request in (None, True):
        return name.split("__")[-1] == argument
    return bool(name == request)


def _converted(name: str, argument: str, value: Any, convert: Callable, side: str) -> Any:
    """Convert each "X" or each "y", in any of the forms that the libraries take."""
    if argument != _PAIRS:
        is_several = argument.startswith("eval") and isinstance(value, tuple)
        return tuple(map(convert, value)) if is_several else convert(value)

    def one(pair: Any) -> tuple[Any, Any]:
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise ValueError(
                f"{side} is encoded for the classifier, and the {type(pair).__name__} in {name} "
                "cannot be encoded alike. Pass a list of (X, y) pairs."
            )
        if side == "X":
            return (convert(pair[0]), pair[1])
        return (pair[0], convert(pair[1]))

    is_nested = isinstance(value, tuple) and all(isinstance(each, tuple) for each in value)
    if is_nested or isinstance(value, list):
        return [one(pair) for pair in value]
    return one(value)


def with_tables(
    estimator: Any,
    params: dict[str, Any],
    transform: Callable[[Table], Table],
    *,
    all_are_tables: bool = False,
) -> dict[str, Any]:
    """Return `params` with the X of each validation set transformed."""
    arguments = dict.fromkeys(params if all_are_tables else (), "eval_X")
    arguments |= {use.name: use.argument for use in _uses(estimator, params)}
    return params | {
        name: _converted(name, argument, params[name], transform, "X")
        for name, argument in arguments.items()
        if argument not in _LABEL_PARAMETERS
    }


def with_labels(
    estimator: Any, params: dict[str, Any], X: Table, present: Array, *, is_coded: bool
) -> dict[str, Any]:
    """Return `params` with codes for the labels of each validation set whose taker learns codes.

    `present` are the labels in y, and `is_coded` says that `estimator` is given positions in them.
    """
    result = dict(params)
    wants_codes = dict[str, bool]()
    for use in _uses(estimator, params):
        _require_same_problem(use, X, len(present))
        if use.argument in _TABLES:
            continue
        wants = is_coded or _learns_codes(use, present)
        if wants_codes.setdefault(use.name, wants) != wants and not are_codes(present):
            raise ValueError(
                f"{use.name} goes to one estimator that learns the labels and to one that learns "
                "codes for them. Request it under two aliases, or use the labels 0, 1, 2..."
            )
        if wants:
            result[use.name] = _with_codes(use, params[use.name], present)
    return result


def are_codes(labels: Array) -> bool:
    return bool(labels.tolist() == list(range(len(labels))))


def _with_codes(use: _Use, value: Any, present: Array) -> Any:
    def encode(y: Any) -> Array:
        try:
            return encode_labels(np.ravel(np.asarray(y)), present).astype(np.intp)
        except ValueError as error:
            raise ValueError(
                f"{use.name} holds a label that none of the prior rows has. They have "
                f"{quoted(present.tolist())}: write it as in y, or drop its rows from {use.name}."
            ) from error

    if are_codes(present) and is_from(use.part.estimator, "catboost"):
        return value  # so it may be a Pool
    return _converted(use.name, use.argument, value, encode, "y")


def _learns_codes(use: _Use, present: Array) -> bool:
    # LightGBM encodes y and the labels in eval_set, and leaves eval_y as it is.
    is_left = use.argument == "eval_y" and is_from(use.part.estimator, "lightgbm")
    return (is_left and not use.part.is_in_ours) or any(
        _encodes(each, present) for each in use.wrappers
    )


def _encodes(wrapper: Any, present: Array) -> bool:
    if isinstance(wrapper, CalibratedClassifierCV):
        return wrapper.method == "temperature" and isinstance(present[0], str)
    return isinstance(wrapper, ENCODERS)


def _require_same_problem(use: _Use, X: Table, n_classes: int) -> None:
    for wrapper in use.wrappers:
        other = _what_it_varies(wrapper, X, n_classes)
        if other:
            raise ValueError(
                f"{type(wrapper).__name__} gives each {type(use.part.estimator).__name__} {other} "
                f"of its own, so no one {use.name} suits them all. Leave it out."
            )


def _what_it_varies(wrapper: Any, X: Table, n_classes: int) -> str | None:
    if isinstance(wrapper, BaggingClassifier):
        size = wrapper.max_features
        takes_all = size == (1 if isinstance(size, float) else X.shape[-1])
        return "columns" if wrapper.bootstrap_features or not takes_all else None
    if isinstance(wrapper, RFE):
        return "columns"
    if isinstance(wrapper, _BINARISERS) and n_classes > 2:
        return "classes"
    return "classes" if isinstance(wrapper, OutputCodeClassifier) else None
