"""The estimators inside an estimator, and what the wrappers around each do to its input."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter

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
    if isinstance(value, list | tuple | Mapping):
        for each in value.values() if isinstance(value, Mapping) else value:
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
