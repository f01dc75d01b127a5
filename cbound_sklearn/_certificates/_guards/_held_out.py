"""All that a guard may read: the model, its rows, and the Pipelines and searches around it."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid, ParameterSampler, TimeSeriesSplit
from sklearn.pipeline import Pipeline

from ..._data._cells import DURATION, NUMBER, TIME
from ..._data._columns import LOOSE, Column
from ..._data._frames import SomeRows, gathering, is_dask, is_sparse, take_rows
from ..._data._hashes import NO_CUT, Sketch, row_hashes
from ..._data._inputs import check_groups, check_table
from ..._data._schema import infer_field
from ..._utils import Array, PerRow, Positions, Table
from ..._voters._introspection import Trace, final_step
from ._pipeline_steps import Steps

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


# --- Read from the call stack who is fitting our estimator.
#
# scikit-learn and imbalanced-learn show it nowhere else: a search keeps no record of its groups,
# and tells its refit nothing of the other candidates. The frames of a worker process are enough,
# since a search refits in its own process and a wrapper's function for one fit lives in the
# wrapper's module.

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
_INCIDENTAL = ("sklearn.model_selection._validation.", "cbound_sklearn._fit.")


def surroundings_of(estimator: Any) -> Surroundings:
    found, frame = Surroundings.within(estimator), inspect.currentframe()
    # By identity: all that have a method running, and the Pipelines and searches that lead to us.
    running, chain = {id(estimator)}, [id(estimator)]
    is_direct = True
    while frame := frame and frame.f_back:
        code = frame.f_code
        place = f"{frame.f_globals.get('__name__')}.{code.co_qualname}"
        if place.startswith(_DECIDERS):
            found = replace(found, decider=".".join(place.split(".")[:2]))
        elif place.startswith(_INCIDENTAL):
            found = replace(found, is_incidental=True)
        if code.co_varnames[:1] != ("self",):
            continue
        given = inspect.getargvalues(frame)
        owner, arguments = given.locals.get("self"), given.locals.get(given.keywords or "")
        running.add(id(owner))
        if isinstance(owner, Pipeline):
            inner = owner.steps[-1][1]
        else:
            inner = getattr(owner, "__dict__", {}).get("best_estimator_")
        if inner is None or id(inner) not in running or id(owner) in chain:
            continue
        is_direct = is_direct and id(inner) == chain[-1]
        chain.append(id(owner))
        if isinstance(owner, Pipeline):
            found = found.inside_pipeline(owner, given.locals.get("X") if is_direct else None)
        else:
            results = given.locals.get("results")
            settings = results.get("params", []) if isinstance(results, dict) else []
            groups = given.locals.get("groups", (arguments or {}).get("groups"))
            found = found.inside_search(owner, settings, groups)
    return found


# --- All that a guard may read, and what it may charge.

_PROBED_CELLS = 100


class Price(NamedTuple):
    n_candidates: int = 1
    # Positions among the bound rows.
    distinct: Array | None = None


class Keys(NamedTuple):
    """A hash of each row's content. Of the prior rows, only those up to `cut` need be there."""

    hashes: PerRow
    labels: PerRow
    is_bound: PerRow
    # Most tables repeat no row, and never need to measure it.
    variety: Callable[[], float]
    cut: int = NO_CUT
    # Of these very hashes, if it is at hand.
    sketch: Sketch | None = None


def _no_rows() -> Array:
    return np.zeros(0, dtype=np.intp)


@dataclass(frozen=True)
class HeldOut:
    """A frozen model on its bound rows. A guard passes if what it reads is not there."""

    assumptions: Sequence[str] = ()
    surroundings: Surroundings = field(default_factory=Surroundings)
    # Those that were found earlier, such as in the batches of a stream.
    reasons: Sequence[str] = ()
    # The rows at hand, with their labels as codes and their groups, and how many there are in all.
    X: SomeRows | None = None
    labels: PerRow = field(default_factory=_no_rows)
    groups: PerRow | None = None
    n_rows: int = 0
    # The user has said which rows are related, and did so when the model was fitted.
    has_groups: bool = False
    needs_groups: bool = False
    # The positions of the bound rows among them, and one minus the probability of each's label.
    bound_rows: Positions = field(default_factory=_no_rows)
    misfit: Array | None = None
    keys: Keys | None = None
    # Of all the rows, for the model to keep.
    sketch: Sketch | None = None
    traces: Sequence[Trace] = ()
    # The scores for a table of rows, unless they surely treat each row alone.
    outputs: Callable[[Table], Any] | None = None
    # The model is made of our stumps or trees, which read the order of a column's values alone.
    is_by_rank: bool = False
    # Every row is a bound row for some voters and a prior row for others.
    is_out_of_bag: bool = False

    @cached_property
    def before_steps(self) -> Table | None:
        """The table that the first step of a Pipeline got, if its rows are those of X."""
        given = self.surroundings.X
        if given is None or self.X is None:
            return None
        return given if given.shape[0] == self.X.uncopied()[0].shape[0] else None

    @cached_property
    def table(self) -> SomeRows | None:
        """The rows with the columns that the user gave them, if that is a dense table."""
        if self.X is None:
            return None
        X, rows = self.X.uncopied()
        X = X if self.before_steps is None else self.before_steps
        return SomeRows(X, rows) if len(X.shape) == 2 and not is_sparse(X) else None


def read(column: Column) -> tuple[str, Array]:
    """Return its kind and values as the voters read them, with levels in alphabetical order."""
    if column.is_ordered:
        return column.kind, column.numbers()
    try:
        with gathering(), suppress(ValueError):  # the voters have had their say
            some, found = np.arange(0, len(column), 1 + len(column) // _PROBED_CELLS), None
            if column.kind == LOOSE:
                found = infer_field(column.take(some), None, 1, marked=False)
            if found and found.kind in (NUMBER, TIME, DURATION):
                return found.kind, found.numbers(column)
        codes, values = column.distinct
    except (TypeError, ValueError):  # cells that only the user's own steps understand
        return LOOSE, np.full(len(column), np.nan)
    order = sorted(range(len(values)), key=lambda code: str(values[code]))
    return column.kind, np.append(np.argsort(order), np.nan)[codes]


def centred_ranks(numbers: PerRow) -> Array:
    values, counts = np.unique(numbers, return_counts=True)
    which = np.searchsorted(values, numbers)  # sorting positions is slow among many ties
    return np.asarray((counts.cumsum() - counts / 2)[which] / len(numbers) - 0.5)
