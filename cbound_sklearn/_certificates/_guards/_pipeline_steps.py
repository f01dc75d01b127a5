"""Judge the Pipeline steps that come before our estimator, and notice if they have changed.

A step is harmless if the model is the one that it would have been had the step never seen the bound
rows. `docs/method.md` has the argument for each.
"""

from collections.abc import Callable
from functools import cache, partial
from hashlib import blake2b
from numbers import Number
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

from ..._data._frames import take_rows
from ..._utils import Array, Table, is_one_of
from ..._voters._introspection import through
from .._wording import OTHER_ROUTES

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
_NO_EFFECT = ("copy", "memory", "n_jobs", "verbose")


class Replay(NamedTuple):
    """What a step was fitted on, and which of those rows are no bound rows."""

    get_input: Callable[[], Table]
    prior_rows: Array
    n_rows: int

    def after(self, function: Callable[[Table], Table]) -> "Replay":
        return self._replace(get_input=cache(lambda: function(self.get_input())))


class _LeakError(Exception):
    pass


def find_leak(steps: Steps, replay: Replay | None, *, is_by_rank: bool) -> str | None:
    """Without a `replay`, a step that is harmless only on some tables counts as a leak."""
    if any(getattr(part, "copy", True) is False for part in _parts(steps)):
        replay = None  # the table is no longer what the steps got
    try:
        _judge(steps, "", replay, is_by_rank)
    except _LeakError as leak:
        return (
            f"The step {leak} was fitted on all rows, the bound rows among them. You can "
            f"{OTHER_ROUTES}, or move the step inside voters=, where it sees the prior rows only: "
            "CBoundMajorityVote(voters=make_pipeline(step, Stumps()))."
        )
    return None


def _judge(steps: Steps, prefix: str, replay: Replay | None, is_by_rank: bool) -> bool:
    """Say whether the model reads the input of these steps by rank, if it so reads their output."""
    for index, (name, step) in reversed([*enumerate(steps)]):
        own = replay and replay.after(partial(through, steps[:index]))
        is_by_rank = _judge_step(prefix + name, step, own, is_by_rank)
    return is_by_rank


def _judge_step(name: str, step: Any, replay: Replay | None, is_by_rank: bool) -> bool:
    kind = type(step)
    if kind is preprocessing.FunctionTransformer and isinstance(step.func, np.ufunc | None):
        return is_by_rank and step.func is None
    if is_one_of(step, [None, "passthrough", "drop"]) or (kind in _AFFINE_SCALERS and is_by_rank):
        return is_by_rank
    if kind in _LEARN_NOTHING:
        return False
    if kind is Pipeline:
        return _judge(step.steps, f"{name}__", replay, is_by_rank)
    if kind is ColumnTransformer and all(
        not callable(columns) or type(columns) is make_column_selector
        for *_, columns in step.transformers
    ):
        given: list[Any] = [*step.transformers, ("remainder", step.remainder, [])]
        branches = [
            _judge_step(f"{name}__{key}", part, replay and replay.after(_taking(on)), is_by_rank)
            for key, part, on in getattr(step, "transformers_", given)
        ]
        return all(branches)
    if replay and is_by_rank and kind in _INCREASING_MAPS and _keeps_order(step, replay):
        return True
    if replay and kind in _LEARNT and _learns_as_much_without(step, replay, is_by_rank):
        return False
    raise _LeakError(f"{name!r} ({kind.__name__})")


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


def _pools_levels(encoder: Any) -> bool:
    return encoder.min_frequency is not None or encoder.max_categories is not None


def _keeps_order(step: Any, replay: Replay) -> bool:
    if type(step) is preprocessing.OrdinalEncoder:
        # A level of the bound rows alone would have a code, where a new one is unknown.
        return step.handle_unknown == "error" and not _pools_levels(step)
    # Beyond the ends of a subsample, all values are mapped to one.
    return replay.n_rows <= (getattr(step, "subsample", None) or replay.n_rows)


def _learns_as_much_without(step: Any, replay: Replay, is_by_rank: bool) -> bool:
    if (X := replay.get_input()) is None:  # it was given no columns
        return True
    try:
        refitted = clone(step).fit(take_rows(X, replay.prior_rows))
    except ValueError:  # there are no prior rows, or they lack a level that it was told to drop
        return False
    if type(step) is SimpleImputer and not step.add_indicator:
        # Where no row has a gap, the bound would stand even if every new row with one were wrong.
        filled = clone(step).set_params(add_indicator=True).fit(X).indicator_.features_
        return bool((step.statistics_ == refitted.statistics_)[filled].all())
    if type(step) is preprocessing.OneHotEncoder and is_by_rank and not _pools_levels(step):
        # Any further level makes a column that is constant on the prior rows, and so is never cut.
        return _dropped(step) == _dropped(refitted)
    learnt = ([getattr(it, key, None) for key in _LEARNT[type(step)]] for it in (step, refitted))
    return len({_state(each, 0, with_text=True) for each in learnt}) == 1


def _dropped(encoder: preprocessing.OneHotEncoder) -> list[str | None]:
    indices = [] if encoder.drop_idx_ is None else encoder.drop_idx_
    pairs = zip(encoder.categories_, indices, strict=False)
    return [None if index is None else str(levels[index]) for levels, index in pairs]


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


def digests(steps: Steps) -> list[str]:
    """Return a digest of each step's settings and state that saving and loading do not change.

    Its first half is about the numbers alone, and can be compared without the second.
    """
    states = ([_state(step, 0, with_text=each) for each in (False, True)] for _, step in steps)
    return ["".join(blake2b(s, digest_size=16).hexdigest() for s in pair) for pair in states]


def _state(value: Any, depth: int, *, with_text: bool) -> bytes:
    if isinstance(value, Number | np.ndarray) and np.asarray(value).dtype.kind in "biuf":
        return np.asarray(value, dtype=np.float64).tobytes()
    if isinstance(value, str | slice | None):
        return repr(str(value)).encode()
    if with_text and isinstance(value, dict):
        value = sorted(value.items(), key=lambda item: str(item[0]))
    elif with_text and hasattr(value, "__array__"):
        return str(np.asarray(value).tolist()).encode(errors="surrogatepass")
    elif hasattr(type(value), "get_params"):
        names = [name for name in sorted(vars(value)) if name[0] != "_" and name not in _NO_EFFECT]
        value, depth = [type(value).__name__, *(vars(value)[name] for name in names)], depth + 1
    if isinstance(value, list | tuple) and depth < 12:
        return b"[%b]" % b",".join(_state(each, depth + 1, with_text=with_text) for each in value)
    return b""
