"""The Pipelines, searches and wrappers inside which a model is being fitted."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any, Self

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid, ParameterSampler, TimeSeriesSplit
from sklearn.pipeline import Pipeline

from ..._data._frames import is_dask, take_rows
from ..._data._hashes import row_hashes
from ..._data._inputs import check_groups, check_table
from ..._utils._arrays import Table
from ..._voters._introspection import final_step, is_search
from ._pipeline_steps import Steps

# Searches whose candidates are all drawn before any is scored. The halving ones are experimental,
# and can only be imported once the user has enabled them.
_GRIDS = ("GridSearchCV", "HalvingGridSearchCV")
_LISTING_SEARCHES = (*_GRIDS, "RandomizedSearchCV", "HalvingRandomSearchCV")


@dataclass(frozen=True)
class Surroundings:
    # Those of all the Pipelines, and the table that the first of them got, if it is known.
    steps: Steps = field(default_factory=list)
    X: Table | None = None
    # None after a search that chose its candidates as it went.
    n_candidates: int | None = 1
    searches_delta: bool = False
    search_had_groups: bool = False
    is_time_series: bool = False
    # The module of a wrapper whose predictions are not the model's own.
    decider: str | None = None
    # The module of a wrapper that sent this fit to a worker, which cannot see what is around it.
    worker: str | None = None
    # The fit is one of many, such as a fold's, whose certificate nobody asked for.
    is_incidental: bool = False
    # The value of each `categorical_features` in the model.
    categories: list[Any] = field(default_factory=list)

    @classmethod
    def within(cls, model: Any) -> Self:
        """Return what the model's own parameters say."""
        own = list(_parameters(model).items())
        frozen = [value for _, value in [("", model), *own] if isinstance(value, FrozenEstimator)]
        every = own + [pair for each in frozen for pair in _parameters(each.estimator).items()]
        is_time_series = any(isinstance(value, TimeSeriesSplit) for _, value in own)
        categories = [value for name, value in every if name.endswith("categorical_features")]
        return cls(
            is_time_series=is_time_series,
            categories=categories,
        )

    @property
    def is_heard(self) -> bool:
        """Say whether the user will want to hear of this fit's certificate."""
        return not self.is_incidental and self.decider is None

    def inside_pipeline(self, pipeline: Pipeline, X: Table | None = None) -> Self:
        table = None
        with suppress(TypeError, ValueError):  # the steps may take what we cannot read
            if X is not None and not is_dask(X):
                checked = check_table(X, documents=True)
                row_hashes(take_rows(checked, slice(1)))
                table = checked
        return replace(self, steps=[*pipeline.steps[:-1], *self.steps], X=table)

    def with_groups(self, groups: Any) -> Self:
        """These were given to a search around the model."""
        if groups is None or check_groups(groups, len(groups)) is None:
            return self
        return replace(self, search_had_groups=True)

    def inside_search(self, search: Any, settings: list[dict[str, Any]]) -> Self:
        tried = _candidates(search, settings)
        if tried is None or self.n_candidates is None:
            space = getattr(search, "param_distributions", None)
            listed = [*settings, space] if isinstance(space, Mapping) else settings
            varies = any(key.split("__")[-1] == "delta" for setting in listed for key in setting)
            tried = [value for each in settings for value in each.values()]
            n_candidates = None
        else:
            varies = False
            n_candidates = max(len(tried), len(settings) * self.n_candidates)
        deltas = {repr(each.delta) for each in tried if hasattr(each, "certification_size")}
        is_time_series = isinstance(getattr(search, "cv", None), TimeSeriesSplit)
        return replace(
            self,
            n_candidates=n_candidates if settings else None,
            searches_delta=self.searches_delta or varies or len(deltas) > 1,
            is_time_series=self.is_time_series or is_time_series,
        )


def _parameters(model: Any) -> dict[str, Any]:
    return model.get_params(deep=True) if hasattr(model, "get_params") else {}


def lists_its_candidates(search: Any) -> bool:
    kind = type(search)
    return kind.__name__ in _LISTING_SEARCHES and kind.__module__.startswith("sklearn.")


def _candidates(search: Any, settings: list[dict[str, Any]]) -> list[Any] | None:
    """Return the final estimator under each setting, with those of every search inside it.

    Return None if some search may pick its candidates by their scores.
    """
    if not lists_its_candidates(search):
        return None
    found = []
    for setting in settings:
        candidate = clone(search.estimator).set_params(**clone(setting, safe=False))
        last = final_step(candidate)
        inner = _planned(last) if is_search(last) else [last]
        if inner is None:
            return None
        found += inner
    return found


def _planned(search: Any) -> list[Any] | None:
    """The searches that lost are gone, so count what their parameters ask for."""
    if type(search).__name__ in _GRIDS:
        return _candidates(search, list(ParameterGrid(search.param_grid)))
    n_draws = getattr(search, "n_iter", getattr(search, "n_candidates", None))
    if not (lists_its_candidates(search) and isinstance(n_draws, int)):
        return None
    settings = list(ParameterSampler(search.param_distributions, n_draws, random_state=0))
    found = _candidates(search, settings)
    # If it draws among searches, another seed could give another count.
    if found and len(found) == len(settings):
        return found
    return None


_DECIDERS = (
    "sklearn.multiclass.",
    "sklearn.calibration.",
    "sklearn.model_selection._classification_threshold.",
    "sklearn.multioutput._BaseChain.",
    "sklearn.ensemble.",
    "sklearn.semi_supervised.",
    "sklearn.feature_selection.",
    "imblearn.ensemble.",
)

# Their workers are given the whole model, with all its steps.
_INCIDENTAL = ("sklearn.model_selection._validation.", "cbound_sklearn._fit.")
_TASK = "sklearn.utils.parallel._FuncWrapper."
_DISPATCHER = "sklearn.utils.parallel.Parallel."
_OUR_MODULE_PREFIX = "cbound_sklearn."


def _callers() -> list[tuple[str, FrameType]]:
    """Return the frames above this one, the nearest first, each with its module and function."""
    callers = []
    frame = inspect.currentframe()
    while frame is not None and frame.f_back is not None:
        frame = frame.f_back
        module = frame.f_globals.get("__name__")
        callers.append((f"{module}.{frame.f_code.co_qualname}", frame))
    return callers


def _blind_worker(places: list[str]) -> str | None:
    """Return the module of a wrapper that sent this fit to another thread or process."""
    for depth in reversed(range(1, len(places))):
        if places[depth].startswith(_DISPATCHER):
            return None
        if places[depth].startswith(_TASK):
            task = places[depth - 1]
            if task.startswith((*_INCIDENTAL, _OUR_MODULE_PREFIX, "__main__.")):
                return None
            return task.rpartition(".")[0]
    return None


def _inside(owner: Any) -> Any:
    """Return the estimator that a Pipeline or a search is fitting. It runs no caller's own code."""
    if issubclass(type(owner), Pipeline):
        return owner.steps[-1][1]
    with suppress(AttributeError):
        return object.__getattribute__(owner, "__dict__").get("best_estimator_")
    return None


def surroundings_of(estimator: Any) -> Surroundings:
    callers = _callers()
    worker = _blind_worker([place for place, _ in callers])
    found = replace(Surroundings.within(estimator), worker=worker)
    # By identity: all that have a method running, and the Pipelines and searches that lead to us.
    running = {id(estimator)}
    chain = [id(estimator)]
    is_direct = True
    for place, frame in callers:
        if place.startswith(_DECIDERS):
            found = replace(found, decider=".".join(place.split(".")[:2]))
        elif place.startswith(_INCIDENTAL):
            found = replace(found, is_incidental=True)
        if frame.f_code.co_varnames[:1] != ("self",):
            continue
        given = inspect.getargvalues(frame)
        owner = given.locals.get("self")
        running.add(id(owner))
        inner = _inside(owner)
        if inner is None or id(inner) not in running:
            continue
        is_pipeline = issubclass(type(owner), Pipeline)
        if not is_pipeline:  # of a search's methods, any may be the one that got the groups
            keywords = given.locals.get(given.keywords or "") or {}
            found = found.with_groups(given.locals.get("groups", keywords.get("groups")))
        if id(owner) in chain:
            continue
        is_direct = is_direct and id(inner) == chain[-1]
        chain.append(id(owner))
        if is_pipeline:
            found = found.inside_pipeline(owner, given.locals.get("X") if is_direct else None)
        else:
            results = given.locals.get("results")
            settings = results.get("params", []) if isinstance(results, dict) else []
            found = found.inside_search(owner, settings)
    return found
