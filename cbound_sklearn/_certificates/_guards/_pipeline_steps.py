"""Judge the Pipeline steps that come before our estimator, and notice if they have changed.

A step is harmless if the model is the one that it would have been had the step never seen the bound
rows. `docs/method.md` has the argument for each.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from ..._data._frames import is_sparse, take_rows
from ..._utils._arrays import Array, Table
from ..._utils._checks import is_one_of
from ..._voters._introspection import through
from .._wording import OTHER_ROUTES
from ._step_digests import learnt_state

Steps = list[tuple[str, Any]]

# Exact types throughout: a subclass may learn anything.
_LEARN_NOTHING = (
    preprocessing.Normalizer,
    preprocessing.PolynomialFeatures,
    preprocessing.Binarizer,
    FeatureHasher,
    HashingVectorizer,
    FrozenEstimator,
)
_AFFINE_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)
_INCREASING_MAPS = (
    preprocessing.QuantileTransformer,
    preprocessing.PowerTransformer,
    preprocessing.OrdinalEncoder,
)
# All that these learn.
_LEARNT = {
    preprocessing.OneHotEncoder: ("categories_", "drop_idx_", "infrequent_categories_"),
    preprocessing.OrdinalEncoder: ("categories_", "infrequent_categories_"),
    SimpleImputer: ("statistics_", "indicator_"),
}


class Replay(NamedTuple):
    """What a step was fitted on, and which of those rows are no bound rows."""

    get_input: Callable[[], Table]
    prior_rows: Array
    n_rows: int

    def after(self, function: Callable[[Table], Table]) -> "Replay":
        return self._replace(get_input=cache(lambda: function(self.get_input())))


class _LeakError(Exception):
    pass


class _Invariance(NamedTuple):
    """The changes of a table that leave the model, with the steps still to come, the same."""

    # Only the order of each column's values counts.
    by_rank: bool
    # Each column is mapped by itself, to columns of which only the order counts.
    by_column: bool


_NO_INVARIANCE = _Invariance(by_rank=False, by_column=False)


class Imputer(NamedTuple):
    """One that fills with a mean or a median, and the table that it was fitted on."""

    name: str
    step: SimpleImputer
    X: Table


def describe_leak(step: str) -> str:
    return (
        f"The step {step} was fitted on all rows, the bound rows among them. You can "
        f"{OTHER_ROUTES}, or move the step inside voters=, where it sees the prior rows only: "
        "CBoundMajorityVote(voters=make_pipeline(step, Stumps()))."
    )


def find_leak(steps: Steps, replay: Replay | None, *, is_by_rank: bool) -> str | None:
    """Without a `replay`, a step that is harmless only on some tables counts as a leak."""
    if _overwrites_its_input(steps):
        replay = None
    try:
        _Judge().steps(steps, "", replay, _Invariance(is_by_rank, is_by_rank))
    except _LeakError as leak:
        return describe_leak(str(leak))
    return None


def find_imputers(steps: Steps, replay: Replay) -> list[Imputer]:
    """Return those that stumps or trees can allow for, or none if any other step leaks."""
    if _overwrites_its_input(steps) or not any(map(_fills_with_an_average, _parts(steps))):
        return []
    imputers: list[Imputer] = []
    try:
        _Judge(imputers).steps(steps, "", replay, _Invariance(by_rank=True, by_column=True))
    except _LeakError:
        return []
    return imputers


def _overwrites_its_input(steps: Steps) -> bool:
    """If so, the table is no longer what the steps got."""
    return any(getattr(part, "copy", True) is False for part in _parts(steps))


def _fills_with_an_average(step: Any) -> bool:
    return type(step) is SimpleImputer and is_one_of(step.strategy, ["mean", "median"])


class _Judge(NamedTuple):
    """Each method gets the invariance after a step, and returns that before it or raises a leak."""

    # If there is a list, imputers go into it, for the fit to allow for.
    imputers: list[Imputer] | None = None

    def steps(
        self, steps: Steps, prefix: str, replay: Replay | None, invariance: _Invariance
    ) -> _Invariance:
        for index, (name, step) in reversed(list(enumerate(steps))):
            own = replay and replay.after(partial(through, steps[:index]))
            invariance = self.step(prefix + name, step, own, invariance)
        return invariance

    def step(
        self, name: str, step: Any, replay: Replay | None, invariance: _Invariance
    ) -> _Invariance:
        kind = type(step)
        by_column = invariance._replace(by_rank=False)
        if kind is preprocessing.FunctionTransformer and isinstance(step.func, np.ufunc | None):
            return invariance if step.func is None else by_column
        if is_one_of(step, [None, "passthrough", "drop"]):
            return invariance
        if kind in _AFFINE_SCALERS and invariance.by_rank:
            return invariance
        if kind in _LEARN_NOTHING:
            return _NO_INVARIANCE
        if kind is Pipeline:
            return self.steps(step.steps, f"{name}__", replay, invariance)
        if kind is ColumnTransformer and _picks_columns_blindly(step):
            return self._branches(name, step, replay, invariance)
        if replay is not None:
            if invariance.by_rank and kind in _INCREASING_MAPS and _keeps_order(step, replay):
                return invariance
            if invariance.by_column and self._notes_an_imputer(name, step, replay):
                return by_column
            if kind in _LEARNT and _learns_as_much_without(step, replay, invariance.by_rank):
                return by_column
        raise _LeakError(f"{name!r} ({kind.__name__})")

    def _branches(
        self, name: str, step: Any, replay: Replay | None, invariance: _Invariance
    ) -> _Invariance:
        given: list[Any] = [*step.transformers, ("remainder", step.remainder, [])]
        branches = [
            self.step(f"{name}__{key}", part, replay and replay.after(_taking(columns)), invariance)
            for key, part, columns in getattr(step, "transformers_", given)
        ]
        return _Invariance(
            by_rank=all(branch.by_rank for branch in branches),
            by_column=all(branch.by_column for branch in branches),
        )

    def _notes_an_imputer(self, name: str, step: Any, replay: Replay) -> bool:
        if self.imputers is None or not _fills_with_an_average(step):
            return False
        X = replay.get_input()
        if X is None or is_sparse(X):
            return False
        self.imputers.append(Imputer(name, step, X))
        return True


def _picks_columns_blindly(step: ColumnTransformer) -> bool:
    return all(
        not callable(columns) or type(columns) is make_column_selector
        for *_, columns in step.transformers
    )


def _taking(columns: Any) -> Callable[[Table], Table]:
    """Let a ColumnTransformer pick the columns, and catch them before it can change their types."""

    def take(X: Table) -> Table:
        caught: list[Table] = []

        def catch(part: Table) -> Array:
            caught.append(part)
            return np.zeros((part.shape[0], 1))

        ColumnTransformer([("it", preprocessing.FunctionTransformer(catch), columns)]).fit(X)
        return caught[0] if caught else None

    return take


def _pools_categories(encoder: Any) -> bool:
    return encoder.min_frequency is not None or encoder.max_categories is not None


def _keeps_order(step: Any, replay: Replay) -> bool:
    if type(step) is preprocessing.OrdinalEncoder:
        # A category of the bound rows alone would have a code, where a new one is unknown.
        return step.handle_unknown == "error" and not _pools_categories(step)
    # Beyond the ends of a subsample, all values are mapped to one.
    return replay.n_rows <= (getattr(step, "subsample", None) or replay.n_rows)


def _learns_as_much_without(step: Any, replay: Replay, is_by_rank: bool) -> bool:
    X = replay.get_input()
    if X is None:  # it was given no columns
        return True
    try:
        refitted = clone(step).fit(take_rows(X, replay.prior_rows))
    except ValueError:  # there are no prior rows, or they lack a category that it was told to drop
        return False
    if type(step) is SimpleImputer and not step.add_indicator:
        # Where no row has a missing value, the bound would stand even if every new row with one
        # were wrong.
        with_indicator = clone(step).set_params(add_indicator=True).fit(X)
        filled = with_indicator.indicator_.features_
        return bool((step.statistics_ == refitted.statistics_)[filled].all())
    if type(step) is preprocessing.OneHotEncoder and is_by_rank and not _pools_categories(step):
        # Any further category makes a column that is constant on the prior rows, and so is never
        # cut.
        return _dropped(step) == _dropped(refitted)

    names = _LEARNT[type(step)]
    with_all_rows = [getattr(step, name, None) for name in names]
    with_prior_rows = [getattr(refitted, name, None) for name in names]
    return learnt_state(with_all_rows, 0, with_text=True) == learnt_state(
        with_prior_rows, 0, with_text=True
    )


def _dropped(encoder: preprocessing.OneHotEncoder) -> list[str | None]:
    indices = [] if encoder.drop_idx_ is None else encoder.drop_idx_
    pairs = zip(encoder.categories_, indices, strict=False)
    return [None if index is None else str(categories[index]) for categories, index in pairs]


def _parts(steps: Steps) -> list[Any]:
    holders = [step for _, step in steps if hasattr(step, "get_params")]
    return [part for step in holders for part in (step, *step.get_params(deep=True).values())]


def has_frozen_step(steps: Steps) -> bool:
    return any(isinstance(part, FrozenEstimator) for part in _parts(steps))


def bends_a_scale(steps: Steps) -> bool:
    """If so, a threshold halfway between two values would depend on the bound rows."""
    return any(type(part) in _INCREASING_MAPS for part in _parts(steps))


def learns_a_scale(steps: Steps) -> bool:
    """If so, whether a value looks like a code, such as -9, could depend on the bound rows."""
    return any(type(part) in (*_AFFINE_SCALERS, *_INCREASING_MAPS) for part in _parts(steps))
