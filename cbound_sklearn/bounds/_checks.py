"""Check the arguments of the bounds."""

import math
import sys
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

# How far rounding may carry a float64 mean outside its range before we call it a mistake.
TOLERANCE = 1e-9


def check_range(name: str, value: object, low: float = 0.0, high: float = 1.0) -> float:
    """Return `value` as a float in [low, high], forgiving rounding and nothing more."""
    if not isinstance(value, float | Real):
        raise ValueError(f"{name} must be a number, got {value!r}.")
    number = float(value)
    if not low - TOLERANCE <= number <= high + TOLERANCE:
        raise ValueError(f"{name} must lie in [{low:.10g}, {high:.10g}], got {number!r}.")
    return min(max(number, low), high)


def check_count(name: str, value: object, minimum: int = 0) -> int:
    """Return `value` as an int. A whole float such as 1e6 passes."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and number.is_integer() and number >= minimum:
            return int(number)
    raise ValueError(f"{name} must be a whole number of at least {minimum}, got {value!r}.")


def check_array(name: str, values: ArrayLike, *, ndim: int = 1, low: float = 0.0) -> Floats:
    """Return a new, non-empty float64 array with every entry in [low, 1]."""
    array = np.asarray(values, dtype=np.float64)
    if array.ndim != ndim or array.size == 0:
        raise ValueError(f"{name} must be a non-empty {ndim}-D array, got shape {array.shape}.")
    if not (array.min() >= low - TOLERANCE and array.max() <= 1 + TOLERANCE):
        raise ValueError(
            f"{name} must lie in [{low:g}, 1], got values from {array.min()} to {array.max()}."
        )
    return np.clip(array, low, 1.0)


def check_distribution(name: str, weights: ArrayLike | None, size: int) -> Floats:
    """Return `weights` scaled to sum to 1, or the uniform distribution for None."""
    if weights is None:
        return np.full(size, 1 / size)
    array = np.asarray(weights, dtype=np.float64)
    if array.shape != (size,):
        raise ValueError(f"{name} must have shape ({size},), got {array.shape}.")
    total = array.sum()
    if not (array.min() >= 0 and 0 < total < math.inf):
        raise ValueError(f"{name} must be finite, non-negative and not all zero.")
    return array / total


def check_votes(votes: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    """Return two-class votes in [-1, 1] and their labels in {-1, 1} as float64 arrays."""
    outputs = check_array("votes", votes, ndim=2, low=-1.0)
    labels = np.asarray(y)
    if labels.shape != outputs.shape[:1]:
        raise ValueError(f"y must have shape {outputs.shape[:1]} like votes, got {labels.shape}.")
    if labels.dtype.kind not in "if" or not np.all(np.abs(labels) == 1):
        raise ValueError("y must hold only the numbers -1 and 1.")
    return outputs, labels.astype(np.float64)


# A few dozen units in the last place: more than any short formula here can lose to rounding.
ROUNDING = 32 * sys.float_info.epsilon


def check_kl(kl: object) -> float:
    """Return KL(Q‖P) as a float in [0, inf]. A sum that rounded to just below 0 counts as 0."""
    return check_range("kl", kl, 0.0, math.inf)
