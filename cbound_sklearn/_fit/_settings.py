"""The estimator's parameters, each checked alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from .._linear._ridge import Effort
from .._tables._scale import Scale
from .._utils._checks import (
    check_delta,
    is_integer,
    is_number,
    is_one_of,
    require,
    require_integer,
    require_option,
)
from .._utils._saving import saved_as


@saved_as("settings")
@dataclass(frozen=True)
class Settings:
    """Plain values. `alpha` and `mu` are None for "auto"."""

    objective: str
    alpha: float | None
    mu: float | None
    max_voters: int | None
    certification: str | None
    certification_size: str | float
    delta: float
    tol: float
    max_iter: int
    scale: Scale | None = None

    @classmethod
    def check(cls, model: Any, objectives: list[str]) -> Self:
        alpha = model.alpha
        mu = model.mu
        require_option("objective", model.objective, objectives)
        require_option("certification", model.certification, ("auto", "holdout", "self", None))
        _require_auto_or("alpha", alpha, is_number(alpha) and alpha >= 0, "a number ≥ 0")
        _require_auto_or("mu", mu, is_number(mu) and 0 < mu <= 1, "a number in (0, 1]")
        size = check_size(model.certification_size)
        if model.max_voters is not None:
            require_integer("max_voters", model.max_voters, 1)

        check_delta(model.delta)
        require(is_number(model.tol) and model.tol > 0, "tol", model.tol, "a positive number")
        require_integer("max_iter", model.max_iter, 1)
        weight = model.class_weight
        n_jobs = model.n_jobs
        is_weight = is_one_of(weight, [None, "balanced"]) or isinstance(weight, Mapping)
        require(
            is_weight, "class_weight", weight, "None, 'balanced' or a dict from label to weight"
        )
        is_count = n_jobs is None or (is_integer(n_jobs) and n_jobs != 0)
        require(is_count, "n_jobs", n_jobs, "None or an integer other than 0")
        if not isinstance(model.verbose, bool):
            require_integer("verbose", model.verbose, 0)
        return cls(
            objective=str(model.objective),
            alpha=None if isinstance(alpha, str) else float(alpha),
            mu=None if isinstance(mu, str) else float(mu),
            max_voters=model.max_voters and int(model.max_voters),
            certification=model.certification,
            certification_size=size,
            delta=float(model.delta),
            tol=float(model.tol),
            max_iter=int(model.max_iter),
            scale=None if model.scaling is None else Scale.check(model.scaling),
        )

    @property
    def effort(self) -> Effort:
        return Effort(self.tol, self.max_iter)


def check_size(size: Any) -> str | float:
    if is_integer(size):
        is_size = size >= 1
    else:
        is_size = is_number(size) and 0 < size < 1
    allowed = "a fraction between 0 and 1, or a whole number of rows"
    _require_auto_or("certification_size", size, is_size, allowed)
    if isinstance(size, str):
        return size
    return int(size) if is_integer(size) else float(size)


def _require_auto_or(name: str, value: object, is_valid: bool, allowed: str) -> None:
    require(is_valid or is_one_of(value, ["auto"]), name, value, f"'auto' or {allowed}")
