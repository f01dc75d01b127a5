"""Get weights and groups to a user's estimator, however deep inside it they are taken."""

import inspect
from typing import Any

from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFECV
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from ._introspection import Part, own_requests, parts

_SAMPLE_WEIGHT = "sample_weight"

_HAND_ON = "sklearn.", "optuna"


def _has_parameter(method: Any, argument: str) -> bool:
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
    if _has_parameter(estimator.fit, _SAMPLE_WEIGHT):
        return _SAMPLE_WEIGHT
    # scikit-learn's wrappers hand on what they are given, or raise. Others may drop it unread.
    if isinstance(estimator, VotingClassifier | StackingClassifier):
        members = [member for _, member in estimator.estimators if not isinstance(member, str)]
        is_used = all(weight_argument(member) == _SAMPLE_WEIGHT for member in members)
    elif type(estimator).__module__.startswith(_HAND_ON) and hasattr(estimator, "estimator"):
        return weight_argument(estimator.estimator)
    else:
        is_used = _requests_weights(estimator)
    return _SAMPLE_WEIGHT if is_used else None


def groups_argument(estimator: Any) -> str | None:
    if isinstance(estimator, Pipeline):
        if _sampler_in(estimator):  # the rows that it makes belong to no group
            return None
        name, last = estimator.steps[-1]
        inner = groups_argument(last)
        return inner and f"{name}__{inner}"
    splitter = get_routing_for_object(getattr(estimator, "cv", None))
    is_used = _has_parameter(estimator.fit, "groups") or splitter.consumes("split", ["groups"])
    return "groups" if is_used else None


def _trained(estimator: Any) -> list[Part]:
    return [part for part in parts(estimator) if part.is_trained and not part.is_in_ours]


def _learners(estimator: Any) -> list[Any]:
    """Return the parts that take weights by name, but for the steps before a classifier."""
    found = (part.estimator for part in _trained(estimator) if not part.is_preprocessing)
    return [each for each in found if _has_parameter(getattr(each, "fit", None), _SAMPLE_WEIGHT)]


def declines_weights(estimator: Any) -> bool:
    requests = (own_requests(each, "fit").get(_SAMPLE_WEIGHT) for each in _learners(estimator))
    return any(request not in (None, True) for request in requests)


def route_weights(
    estimator: Any, name: str, params: dict[str, Any], weights: Any
) -> tuple[dict[str, Any], bool]:
    """Return routed `params` with weights, and whether `fit` must be called with routing enabled.

    This sets requests, so `estimator` must be our own copy.
    """
    for each in _learners(estimator):
        alias = own_requests(each, "fit").get(_SAMPLE_WEIGHT)
        given_as = _SAMPLE_WEIGHT if each is estimator else alias
        if isinstance(alias, str) and given_as in params:
            raise ValueError(
                f"{name} requests {alias!r} as its weights, and sample_weight or class_weight "
                "would give it others. Pass their product as sample_weight."
            )
        if hasattr(each, "set_fit_request"):
            each.set_fit_request(sample_weight=True)
    # CatBoost cannot make requests, nor can bagging of members that take no weights.
    for each in _learners(estimator):
        if each is not estimator and not _requests_weights(each):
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
    return params | {_SAMPLE_WEIGHT: weights}, True


def _requests_weights(estimator: Any) -> bool:
    return bool(get_routing_for_object(estimator).consumes("fit", [_SAMPLE_WEIGHT]))


def _is_router(estimator: Any) -> bool:
    return isinstance(get_routing_for_object(estimator), MetadataRouter)


def _settle(each: Any, method: str, *, wanted: bool) -> None:
    """Make a request for weights where the user has made none, for routing would raise."""
    setter = getattr(each, f"set_{method}_request", None)
    if (
        _has_parameter(setter, _SAMPLE_WEIGHT)
        and own_requests(each, method).get(_SAMPLE_WEIGHT) is None
    ):
        getattr(each, f"set_{method}_request")(sample_weight=wanted)


def _weighted(scoring: Any) -> Any:
    if isinstance(scoring, dict):
        return {name: _weighted(each) for name, each in scoring.items()}
    if isinstance(scoring, list | tuple | set):
        return {name: _weighted(name) for name in scoring}
    scorer = get_scorer(scoring)
    is_unsaid = own_requests(scorer, "score").get(_SAMPLE_WEIGHT, False) is None
    return scorer.set_score_request(sample_weight=True) if is_unsaid else scorer


def _unrouted(
    estimator: Any, name: str, params: dict[str, Any], weights: Any, unable: Any
) -> dict[str, Any]:
    arguments = {weight_argument(estimator): weights}
    for key, value in params.items():
        argument = groups_argument(estimator) if key == "groups" else None
        arguments[argument] = value
    if None in arguments:
        raise TypeError(
            f"{type(unable).__name__} cannot request weights, so inside {name} it cannot get "
            f"them in a fit that routes {sorted(params)}. Leave out one or the other."
        )
    return {str(argument): value for argument, value in arguments.items()}
