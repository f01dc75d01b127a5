"""The estimator's parameters, checked alone and in combination."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from .._certificates._evidence import STATISTIC_BOUNDS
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
from .._voters._protocol import Family

PENALISED = ("c_bound", "one_sided")
OBJECTIVES = (*PENALISED, "mincq", "prior", *STATISTIC_BOUNDS)
# These cannot be certified out of bag: MinCq adds complements, and the other two are stated for
# voters that are all measured on the same rows.
NEED_COMMON_ROWS = ("mincq", "lacasse1", "lacasse2")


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
    def check(cls, model: Any) -> Self:
        alpha, mu, size = model.alpha, model.mu, model.certification_size
        require_option("objective", model.objective, OBJECTIVES)
        require_option("certification", model.certification, ("self", "holdout", None))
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

    def refuse_nonsense(self, family: Family, n_classes: int) -> None:
        """Raise, with the reason, if the parameters contradict one another or the voters."""
        objective, has_features = self.objective, family.traits.signed
        reason = None
        if objective not in PENALISED and self.alpha:
            reason = f"it has no penalty for alpha={self.alpha!r} to scale. Leave alpha='auto'"
        elif objective == "prior" and has_features:
            reason = "stumps and kernels come with their complements, so the prior's vote is a tie"
        elif objective == "prior" and self.max_voters:
            reason = "it keeps every voter's own weight, so max_voters could not drop any"
        elif objective == "mincq" and self.max_voters:
            reason = "it gives each voter and its complement 1/n, so max_voters could not drop any"
        elif objective == "mincq" and n_classes > 2:
            reason = f"y has {n_classes} classes. Only binary classification is supported by MinCq"
        elif (
            objective in STATISTIC_BOUNDS
            and objective != "germain1"
            and has_features
            and n_classes > 3
        ):
            reason = (
                f"with {n_classes} classes, stumps and kernels never give a class half the vote, "
                "so this bound is 1 for every Q. Use objective='c_bound', or a forest as voters"
            )
        if reason:
            raise ValueError(f"objective={objective!r} cannot be used here: {reason}.")


def streaming_obstacle(family: Family, objective: object, certification: object) -> str | None:
    """Return the reason why a fit cannot be made from sums over batches, if there is one."""
    if not family.traits.streams:
        return "these voters must be trained on all their rows at once"
    is_bound = is_one_of(objective, STATISTIC_BOUNDS)
    if is_one_of(objective, ["one_sided"]) or (is_bound and not is_one_of(certification, ["self"])):
        return f"objective={objective!r} must pass over the same rows many times"
    return None
