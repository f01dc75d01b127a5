"""Fit users' estimators on our rows as they would be fitted alone, with their fit parameters."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFE, RFECV
from sklearn.metrics import get_scorer
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from .._data._frames import take_rows
from .._data._inputs import encode_labels
from .._data._notes import quoted
from .._utils._arrays import Array, PerClass, PerRow, Positions, Table
from ._introspection import (
    Part,
    _has_classes,
    copy_of,
    ends_frozen,
    final_step,
    is_from,
    is_ours,
    own_requests,
    parts,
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


def allow_new_levels(estimator: Any) -> None:
    """A twin meets levels that it has not seen, and must answer. This changes our own copy."""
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
    weights = given.get("class_weight")
    if isinstance(weights, Mapping):
        estimator.set_params(class_weight={codes.get(k, k): w for k, w in weights.items()})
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


# --- Fit parameters for members and steps, by scikit-learn's metadata routing.

# For each name that `Family.consumers` gives, the arguments of its `fit`.
Params = dict[str, dict[str, Any]]


def router(owner: Any, consumers: dict[str, Any]) -> MetadataRouter:
    found = MetadataRouter(owner=type(owner).__name__).add_self_request(owner)
    for name, consumer in consumers.items():
        mapping = MethodMapping().add(caller="fit", callee="fit")
        routing = get_routing_for_object(consumer)
        _decline_our_own(routing)
        found.add(method_mapping=mapping, **{name: routing})
    return found


def _decline_our_own(routing: Any) -> None:
    """We take these two ourselves, so a member that says nothing of them need not be asked.

    Nor may it ask for our weights, as from scikit-learn 1.10 it does by default: they would then
    reach a vote that had declined them.
    """
    if isinstance(routing, MetadataRouter):
        for _, pair in routing:
            _decline_our_own(pair.router)
        return
    for request in (routing.fit, routing.score):
        for name, overruled in {"sample_weight": (None, True), "groups": (None,)}.items():
            if request.requests.get(name, False) in overruled:
                request.add_request(param=name, alias=False)


def route(owner: Any, consumers: dict[str, Any], params: dict[str, Any], groups: Any) -> Params:
    if not get_config()["enable_metadata_routing"]:
        if params:
            raise TypeError(
                f"fit got the unexpected arguments {sorted(params)}. To pass them to the voters, "
                "call sklearn.set_config(enable_metadata_routing=True), and set_fit_request on "
                "each voter or step that takes them."
            )
        return {}
    if groups is not None and consumers:
        params = params | {"groups": groups}
    routed = process_routing(router(owner, consumers), "fit", **params)
    return {name: dict(routed[name]["fit"]) for name in consumers if routed[name]["fit"]}


def for_rows(params: dict[str, Any], rows: Positions | None, n_rows: int) -> dict[str, Any]:
    """Cut down each value that has an entry for every row, as cross-validation does."""

    def cut(value: Any) -> Any:
        if is_from(value, "catboost"):  # a Pool has a shape, and is always a set of its own
            return value
        if isinstance(value, list | tuple):
            if len(value) != n_rows:
                return value
            return [value[row] for row in np.asarray(rows)]
        if getattr(value, "shape", ())[:1] == (n_rows,):
            return take_rows(value, rows)
        return value

    if rows is None:
        return params
    return {name: cut(value) for name, value in params.items()}


# --- Get weights to the classifier inside any wrappers, with or without metadata routing.

_WEIGHTS = "sample_weight"
_HAND_ON = "sklearn.", "optuna"


def _names(method: Any, argument: str) -> bool:
    return callable(method) and argument in inspect.signature(method).parameters


def _sampler_in(pipeline: Pipeline) -> str | None:
    for name, step in pipeline.steps[:-1]:
        if hasattr(step, "fit_resample"):
            return f"{name!r} ({type(step).__name__})"
    return None


def weight_argument(estimator: Any) -> str | None:
    """Return the name under which `fit` takes sample weights, if it is known to use them."""
    if isinstance(estimator, Pipeline):
        sampler = _sampler_in(estimator)
        if sampler:
            raise ValueError(
                f"The step {sampler} resamples the rows, so sample_weight or class_weight would no "
                "longer match them. Leave out the weights or the sampler."
            )
        name, last = estimator.steps[-1]
        inner = weight_argument(last)
        return inner and f"{name}__{inner}"
    if _names(estimator.fit, _WEIGHTS):
        return _WEIGHTS
    # scikit-learn's wrappers hand on what they are given, or raise. Others may drop it unread.
    if isinstance(estimator, VotingClassifier | StackingClassifier):
        members = [member for _, member in estimator.estimators if not isinstance(member, str)]
        is_used = all(weight_argument(member) == _WEIGHTS for member in members)
    elif type(estimator).__module__.startswith(_HAND_ON) and hasattr(estimator, "estimator"):
        return weight_argument(estimator.estimator)
    else:
        is_used = bool(get_routing_for_object(estimator).consumes("fit", [_WEIGHTS]))
    return _WEIGHTS if is_used else None


def groups_argument(estimator: Any) -> str | None:
    if isinstance(estimator, Pipeline):
        if _sampler_in(estimator):  # the rows that it makes belong to no group
            return None
        name, last = estimator.steps[-1]
        inner = groups_argument(last)
        return inner and f"{name}__{inner}"
    splitter = get_routing_for_object(getattr(estimator, "cv", None))
    is_used = _names(estimator.fit, "groups") or splitter.consumes("split", ["groups"])
    return "groups" if is_used else None


def _trained(estimator: Any) -> list[Part]:
    return [part for part in parts(estimator) if part.is_trained and not part.is_in_ours]


def _learners(estimator: Any) -> list[Any]:
    """Return the parts that take weights by name, but for the steps before a classifier."""
    found = (part.estimator for part in _trained(estimator) if not part.is_preprocessing)
    return [each for each in found if _names(getattr(each, "fit", None), _WEIGHTS)]


def declines_weights(estimator: Any) -> bool:
    requests = (own_requests(each, "fit").get(_WEIGHTS) for each in _learners(estimator))
    return any(request not in (None, True) for request in requests)


def route_weights(
    estimator: Any, name: str, params: dict[str, Any], weights: Any
) -> tuple[dict[str, Any], bool]:
    """Return routed `params` with weights, and whether `fit` must be called with routing enabled.

    This sets requests, so `estimator` must be our own copy.
    """
    for each in _learners(estimator):
        alias = own_requests(each, "fit").get(_WEIGHTS)
        if isinstance(alias, str) and (_WEIGHTS if each is estimator else alias) in params:
            raise ValueError(
                f"{name} requests {alias!r} as its weights, and sample_weight or class_weight "
                "would give it others. Pass their product as sample_weight."
            )
        if hasattr(each, "set_fit_request"):
            each.set_fit_request(sample_weight=True)
    # CatBoost cannot make requests, nor can bagging of members that take no weights.
    for each in _learners(estimator):
        if each is not estimator and not get_routing_for_object(each).consumes("fit", [_WEIGHTS]):
            return _unrouted(estimator, name, params, weights, each), False
    for part in _trained(estimator):
        _settle(part.estimator, "fit", wanted=False)
        _settle(part.estimator, "score", wanted=True)
        if isinstance(part.estimator, RFECV) and part.estimator.scoring is None:
            part.estimator.scoring = "accuracy"  # its default, which takes no requests
        # A search weighs its scores too, as it does without routing.
        scoring = getattr(part.estimator, "scoring", None)
        if scoring and _is_router(part.estimator):
            part.estimator.scoring = _weighted(scoring)
    return params | {_WEIGHTS: weights}, True


def _is_router(estimator: Any) -> bool:
    return isinstance(get_routing_for_object(estimator), MetadataRouter)


def _settle(each: Any, method: str, *, wanted: bool) -> None:
    """Make a request for weights where the user has made none, for routing would raise."""
    setter = getattr(each, f"set_{method}_request", None)
    if _names(setter, _WEIGHTS) and own_requests(each, method).get(_WEIGHTS) is None:
        getattr(each, f"set_{method}_request")(sample_weight=wanted)


def _weighted(scoring: Any) -> Any:
    if isinstance(scoring, dict):
        return {name: _weighted(each) for name, each in scoring.items()}
    if isinstance(scoring, list | tuple | set):
        return {name: _weighted(name) for name in scoring}
    scorer = get_scorer(scoring)
    is_unsaid = own_requests(scorer, "score").get(_WEIGHTS, False) is None
    return scorer.set_score_request(sample_weight=True) if is_unsaid else scorer


def _unrouted(
    estimator: Any, name: str, params: dict[str, Any], weights: Any, unable: Any
) -> dict[str, Any]:
    arguments = {weight_argument(estimator) or "": weights}
    for key, value in params.items():
        arguments[(key == "groups" and groups_argument(estimator)) or ""] = value
    if "" in arguments:
        raise TypeError(
            f"{type(unable).__name__} cannot request weights, so inside {name} it cannot get "
            f"them in a fit that routes {sorted(params)}. Leave out one or the other."
        )
    return arguments


# --- Validation sets among fit parameters, which must be encoded as the training rows are.

_PAIRS = "eval_set"
_TABLES = ("X_val", "eval_X")
_LABELS = ("y_val", "eval_y")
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
        around = self.part.wrappers
        return [each for n, each in enumerate(around) if not any(map(is_ours, around[: n + 1]))]


def _uses(estimator: Any, params: dict[str, Any]) -> Iterator[_Use]:
    for part in parts(estimator) if params else ():
        fits = [kind.fit for kind in type(part.estimator).__mro__ if hasattr(kind, "fit")]
        taken = {name for fit in fits for name in inspect.signature(fit).parameters}
        for argument in sorted(taken & {_PAIRS, *_TABLES, *_LABELS}) if part.is_trained else ():
            # A wrapper is given a parameter under its alias, or without routing under a prefix.
            is_routed = part.wrappers and get_config()["enable_metadata_routing"]
            request = own_requests(part.estimator, "fit").get(argument) if is_routed else True
            for name, value in params.items():
                is_named = request in (None, True) and name.split("__")[-1] == argument
                if value is not None and (is_named or name == request):
                    yield _Use(name, argument, part)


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
        if argument not in _LABELS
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
    for each in use.wrappers:
        if isinstance(each, BaggingClassifier):
            size = each.max_features
            takes_all = size == (1 if isinstance(size, float) else X.shape[-1])
            other = "columns" if each.bootstrap_features or not takes_all else None
        elif isinstance(each, _BINARISERS):
            other = "classes" if n_classes > 2 else None
        else:
            other = "classes" if isinstance(each, OutputCodeClassifier) else None
            if isinstance(each, RFE):
                other = "columns"
        if other:
            raise ValueError(
                f"{type(each).__name__} gives each {type(use.part.estimator).__name__} {other} of "
                f"its own, so no one {use.name} suits them all. Leave it out."
            )
