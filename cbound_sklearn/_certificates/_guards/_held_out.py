"""All that a guard may read: the model, its rows, and the Pipelines and searches around it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import FrameType
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid, ParameterSampler, TimeSeriesSplit
from sklearn.pipeline import Pipeline

from ..._data._frames import SomeRows, is_dask, take_rows
from ..._data._hashes import row_hashes
from ..._data._inputs import check_groups, check_table
from ..._data._sketch import Sketch
from ..._data._times import Times
from ..._utils._arrays import Array, PerRow, Positions, Table
from ..._voters._introspection import Trace, final_step, is_search
from ._copies import count_surplus, has_copies
from ._pipeline_steps import Replay, Steps

# --- The Pipelines and searches around a model, whether they are fitting it now or did so before.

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


# --- Read from the call stack who is fitting our estimator.
#
# scikit-learn and imbalanced-learn show it nowhere else: a search keeps no record of its groups,
# and tells its refit nothing of the other candidates. A search refits in its own process, and a
# wrapper's function for one fit lives in the wrapper's module. But a worker cannot see what is
# around its wrapper.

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
_OURS = "cbound_sklearn."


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
            if task.startswith((*_INCIDENTAL, _OURS, "__main__.")):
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


# --- All that a guard or a backtest may read.


@dataclass(frozen=True)
class Keys:
    """A hash of each row's content."""

    hashes: PerRow
    labels: PerRow
    # Most tables repeat no row, and never need to measure it.
    variety: Callable[[], float]
    # Of these very hashes, if it is at hand.
    sketch: Sketch | None = None

    def take(self, rows: Positions) -> "Keys":
        return Keys(self.hashes[rows], self.labels[rows], self.variety)

    @cached_property
    def has_repeats(self) -> bool:
        return count_surplus(self.hashes) > 0

    @cached_property
    def has_copies(self) -> bool:
        return self.has_repeats and has_copies(self.hashes, self.labels, self.variety)


def _no_rows() -> Array:
    return np.zeros(0, dtype=np.intp)


@dataclass(frozen=True)
class HeldOut:
    """A frozen model on its bound rows. A guard passes if what it reads is not there."""

    assumptions: Sequence[str] = ()
    surroundings: Surroundings = field(default_factory=Surroundings)
    # Those that were found earlier, such as in the batches of a stream.
    reasons: Sequence[str] = ()
    # The rows at hand, with their labels as codes and their groups.
    X: SomeRows | None = None
    labels: PerRow = field(default_factory=_no_rows)
    groups: PerRow | None = None
    # Their times; or else whether to look for any.
    time: Times | bool = True
    # The user has said which rows are related, and did so when the model was fitted.
    has_groups: bool = False
    needs_groups: bool = False
    # The positions of the bound rows among them.
    bound_rows: Positions = field(default_factory=_no_rows)
    keys: Keys | None = None
    # Of all the rows, for the model to keep.
    sketch: Sketch | None = None
    traces: Sequence[Trace] = ()
    # The scores for a table of rows, unless they surely treat each row alone.
    outputs: Callable[[Table], Any] | None = None
    # The model is made of our stumps or trees, which read the order of a column's values alone.
    is_by_rank: bool = False
    # The fit has judged the steps, because it allowed for an imputer, and this is what it found.
    has_judged_steps: bool = False
    leak: str | None = None
    # The number of functions among which that imputer chose.
    n_fillings: int = 1
    # Some sample of the certificate is a backtest along time.
    is_tested_in_time: bool = False

    @property
    def copies(self) -> PerRow | None:
        """The hash of each row, if some rows are copies of others."""
        return self.keys.hashes if self.keys is not None and self.keys.has_copies else None

    @property
    def replay(self) -> Replay | None:
        """What the first step of a Pipeline was fitted on, if that is known."""
        X = self.before_steps
        if X is None or self.X is None:
            return None
        bound_rows = np.asarray(self.X.part(self.bound_rows).uncopied()[1])
        return Replay(lambda: X, np.delete(np.arange(X.shape[0]), bound_rows), X.shape[0])

    @cached_property
    def before_steps(self) -> Table | None:
        """The table that the first step of a Pipeline got, if its rows are those of X."""
        given = self.surroundings.X
        if given is None or self.X is None:
            return None
        if given.shape[0] == self.X.uncopied()[0].shape[0]:
            return given
        return None

    @cached_property
    def table(self) -> SomeRows | None:
        """The rows with the columns that the user gave them."""
        if self.X is None:
            return None
        X, rows = self.X.uncopied()
        return SomeRows(X if self.before_steps is None else self.before_steps, rows)
