"""Judge the Pipeline steps that come before our estimator, and notice if they have changed."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from numbers import Number
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ..._utils import is_one_of
from .._wording import OTHER_ROUTES

Steps = list[tuple[str, Any]]

# Exact types throughout: a subclass may learn anything.
_LEARN_NOTHING = (
    preprocessing.Normalizer,
    preprocessing.PolynomialFeatures,
    preprocessing.Binarizer,
)
_AFFINE_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)
_NO_EFFECT = ("copy", "memory", "n_jobs", "verbose")


@dataclass(frozen=True)
class Verdict:
    # Shifting or stretching a column here would change none of the voters.
    ignores_scale: bool
    has_frozen_steps: bool = False
    # Why the certificate is void, if it is.
    leak: str | None = None


def judge(steps: Steps, after: Verdict, prefix: str = "") -> Verdict:
    for name, step in reversed(steps):
        after = after if after.leak else _judge_step(prefix + name, step, after)
    return after


def _judge_step(name: str, step: Any, after: Verdict) -> Verdict:
    kind = type(step)
    only_renames = kind is preprocessing.FunctionTransformer and step.func is None
    if only_renames or is_one_of(step, [None, "passthrough", "drop"]):
        return after
    if kind in _AFFINE_SCALERS and after.ignores_scale:
        return after
    if kind in _LEARN_NOTHING or kind is FrozenEstimator:
        return Verdict(False, after.has_frozen_steps or kind is FrozenEstimator)
    if kind is Pipeline:
        return judge(step.steps, after, f"{name}__")
    if kind is ColumnTransformer and all(
        not callable(columns) or type(columns) is make_column_selector
        for *_, columns in step.transformers
    ):
        parts = [*(entry[:2] for entry in step.transformers), ("remainder", step.remainder)]
        branches = [judge([part], after, f"{name}__") for part in parts]
        return Verdict(
            all(branch.ignores_scale for branch in branches),
            any(branch.has_frozen_steps for branch in branches),
            next((branch.leak for branch in branches if branch.leak), None),
        )
    leak = (
        f"The step {name!r} ({kind.__name__}) was fitted on all rows, the bound rows among them, "
        f"so the model's certificate is void. You can {OTHER_ROUTES}, or move the step inside "
        "voters=, where it sees the prior rows only: "
        "CBoundMajorityVote(voters=make_pipeline(step, Stumps()))."
    )
    return replace(after, leak=leak)


def digests(steps: Steps) -> list[str]:
    """Return a digest of each step's settings and state that saving and loading do not change."""
    return [blake2b(_state(step, 0), digest_size=16).hexdigest() for _, step in steps]


def _state(value: Any, depth: int) -> bytes:
    if isinstance(value, Number | np.ndarray) and np.asarray(value).dtype.kind in "biuf":
        return np.asarray(value, dtype=np.float64).tobytes()
    if isinstance(value, str | slice | None):
        return repr(str(value)).encode()
    if isinstance(value, list | tuple) and depth < 12:
        return b"[%b]" % b",".join(_state(each, depth + 1) for each in value)
    if hasattr(type(value), "get_params") and depth < 12:
        names = [name for name in sorted(vars(value)) if name[0] != "_" and name not in _NO_EFFECT]
        return _state([type(value).__name__, *(vars(value)[name] for name in names)], depth + 1)
    return b""
