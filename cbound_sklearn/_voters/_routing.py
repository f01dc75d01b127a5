"""Route fit parameters to users' estimators, by scikit-learn's metadata routing."""

from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from .._data._frames import take_rows
from .._utils._arrays import Positions
from ._introspection import is_from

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
