"""Checks of parameters, whose errors name the parameter and what it may be."""

import math
from collections.abc import Sequence
from numbers import Integral, Real


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_one_of(value: object, options: Sequence[str | None]) -> bool:
    return (value is None or isinstance(value, str)) and value in options


def require(ok: bool, name: str, value: object, allowed: str) -> None:
    if not ok:
        raise ValueError(f"{name} must be {allowed}; got {value!r}.")


def require_option(name: str, value: object, options: Sequence[str | None]) -> None:
    require(is_one_of(value, options), name, value, f"one of {', '.join(map(repr, options))}")


def require_integer(name: str, value: int, low: int, high: float = math.inf) -> None:
    allowed = f"an integer from {low} to {high}" if high < math.inf else f"an integer ≥ {low}"
    require(is_integer(value) and low <= value <= high, name, value, allowed)


def check_delta(delta: object, *, may_be_one: bool = False) -> float:
    """Return a failure probability. A formula has a value at 1, but a guarantee says nothing."""
    value = float(delta) if isinstance(delta, float | Real) else math.nan
    allowed = "a number in (0, 1]" if may_be_one else "a number between 0 and 1"
    require(0 < value < 1 or (may_be_one and value == 1), "delta", delta, allowed)
    return value
