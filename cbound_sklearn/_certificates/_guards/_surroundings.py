"""The Pipelines and searches around a model, whether they are fitting it now or did so before."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid, ParameterSampler, TimeSeriesSplit
from sklearn.pipeline import Pipeline

from ..._data._hashes import row_hashes
from ..._data._inputs import check_groups, check_table
from ..._data._tables import is_dask, take_rows
from ..._utils import Table
from ..._voters._training import final_step
from ._steps import Steps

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
    # The fit is one of many, such as a fold's, whose certificate nobody asked for.
    is_incidental: bool = False
    # The value of each `categorical_features` in the model.
    categories: list[Any] = field(default_factory=list)

    @classmethod
    def within(cls, model: Any) -> Self:
        """Return what the model's own parameters say."""
        own = [*_parameters(model).items()]
        frozen = [value for _, value in [("", model), *own] if isinstance(value, FrozenEstimator)]
        every = own + [pair for each in frozen for pair in _parameters(each.estimator).items()]
        return cls(
            is_time_series=any(isinstance(value, TimeSeriesSplit) for _, value in own),
            categories=[value for name, value in every if name.endswith("categorical_features")],
        )

    @property
    def is_heard(self) -> bool:
        """Say whether the user will want to hear of this fit's certificate."""
        return not self.is_incidental and self.decider is None

    def inside_pipeline(self, pipeline: Pipeline, X: Table | None = None) -> Self:
        table = None
        with suppress(TypeError, ValueError):  # the steps may take what we cannot read
            if X is not None and not is_dask(X):
                row_hashes(take_rows(checked := check_table(X, documents=True), slice(1)))
                table = checked
        return replace(self, steps=[*pipeline.steps[:-1], *self.steps], X=table)

    def inside_search(
        self, search: Any, settings: list[dict[str, Any]], groups: Any = None
    ) -> Self:
        if (tried := _candidates(search, settings)) is None or self.n_candidates is None:
            varies = any(key.split("__")[-1] == "delta" for setting in settings for key in setting)
            tried, n_candidates = [value for each in settings for value in each.values()], None
        else:
            varies, n_candidates = False, max(len(tried), len(settings) * self.n_candidates)
        deltas = {repr(each.delta) for each in tried if hasattr(each, "certification_size")}
        had_groups = groups is not None and check_groups(groups, len(groups)) is not None
        is_time_series = isinstance(getattr(search, "cv", None), TimeSeriesSplit)
        return replace(
            self,
            n_candidates=n_candidates if settings else None,
            searches_delta=self.searches_delta or varies or len(deltas) > 1,
            search_had_groups=self.search_had_groups or had_groups,
            is_time_series=self.is_time_series or is_time_series,
        )


def _parameters(model: Any) -> dict[str, Any]:
    return model.get_params(deep=True) if hasattr(model, "get_params") else {}


def lists_its_candidates(search: Any) -> bool:
    kind = type(search)
    return kind.__name__ in _LISTING_SEARCHES and kind.__module__.startswith("sklearn.")


def _is_search(estimator: Any) -> bool:
    return hasattr(estimator, "refit") and hasattr(estimator, "estimator")


def _candidates(search: Any, settings: list[dict[str, Any]]) -> list[Any] | None:
    """Return the final estimator under each setting, with those of every search inside it.

    Return None if some search may pick its candidates by their scores.
    """
    if not lists_its_candidates(search):
        return None
    found = []
    for setting in settings:
        last = final_step(clone(search.estimator).set_params(**clone(setting, safe=False)))
        inner = _planned(last) if _is_search(last) else [last]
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
    return found if found and len(found) == len(settings) else None
