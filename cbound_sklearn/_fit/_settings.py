"""The estimator's parameters, each checked alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from .._solvers._result import Effort
from .._utils._checks import (
    check_delta,
    is_integer,
    is_number,
    is_one_of,
    require,
    require_integer,
    require_option,
)
from .._utils._persistence import saved_as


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

    @classmethod
    def check(cls, model: Any, objectives: list[str]) -> Self:
        alpha, mu, size = model.alpha, model.mu, model.certification_size
        require_option("objective", model.objective, objectives)
        require_option("certification", model.certification, ("auto", "holdout", "self", None))
        require(
            is_one_of(alpha, ["auto"]) or (is_number(alpha) and alpha >= 0),
            "alpha",
            alpha,
            "'auto' or a number ≥ 0",
        )
        require(
            is_one_of(mu, ["auto"]) or (is_number(mu) and 0 < mu <= 1),
            "mu",
            mu,
            "'auto' or a number in (0, 1]",
        )
        require(
            is_one_of(size, ["auto"])
            or (size >= 1 if is_integer(size) else is_number(size) and 0 < size < 1),
            "certification_size",
            size,
            "'auto', a fraction between 0 and 1, or a whole number of rows",
        )
        if model.max_voters is not None:
            require_integer("max_voters", model.max_voters, 1)
        check_delta(model.delta)
        require(is_number(model.tol) and model.tol > 0, "tol", model.tol, "a positive number")
        require_integer("max_iter", model.max_iter, 1)
        require(
            is_one_of(model.class_weight, [None, "balanced"])
            or isinstance(model.class_weight, Mapping),
            "class_weight",
            model.class_weight,
            "None, 'balanced' or a dict from label to weight",
        )
        n_jobs = model.n_jobs
        require(
            n_jobs is None or (is_integer(n_jobs) and n_jobs != 0),
            "n_jobs",
            n_jobs,
            "None or an integer other than 0",
        )
        if not isinstance(model.verbose, bool):
            require_integer("verbose", model.verbose, 0)
        return cls(
            str(model.objective),
            None if isinstance(alpha, str) else float(alpha),
            None if isinstance(mu, str) else float(mu),
            model.max_voters and int(model.max_voters),
            model.certification,
            size if isinstance(size, str) else int(size) if is_integer(size) else float(size),
            float(model.delta),
            float(model.tol),
            int(model.max_iter),
        )

    @property
    def effort(self) -> Effort:
        return Effort(self.tol, self.max_iter)
