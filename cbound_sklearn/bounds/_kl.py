"""From a mean on a sample to a bound on the true mean: the kl inverses and the binomial tail."""

import math
import sys
from functools import lru_cache
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincc

from .._utils._checks import check_delta

# --- Checks of scalars, votes and weights, shared by the bounds and the statistics record.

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


# --- The inverses of the binary kl divergence, and the radii that PAC-Bayes theorems give them.

# A few dozen units in the last place: more than any short formula here can lose to rounding.
ROUNDING = 32 * sys.float_info.epsilon


def check_kl(kl: object) -> float:
    """Return KL(Q‖P) as a float in [0, inf]. A sum that rounded to just below 0 counts as 0."""
    return check_range("kl", kl, 0.0, math.inf)


def kl_radius(n_samples: int, log_moment: float, *, order: int, kl: float, delta: float) -> float:
    """Return [order·KL + log_moment + ln(1/δ)]/m, for a loss on `order` voters at once.

    `log_moment` is the logarithm of the theorem's constant, times the number of events that
    share δ. Adding logarithms keeps a tiny δ from underflowing when it is divided.
    """
    cost = order * check_kl(kl) + log_moment - math.log(check_delta(delta, may_be_one=True))
    return cost / n_samples if n_samples else math.inf


def safe_bound(value: float, cap: float = 1.0) -> float:
    """Round a bound up and cap it.

    A negative value means that no distribution fits all of the confidence intervals behind it.
    One of them has then failed, so the bound is the cap, not 0.
    """
    padded = value + ROUNDING
    return padded if 0 <= padded < cap else cap


def log_two_sqrt(m: int) -> float:
    """Return ln(2√m), which is at least ln ξ(m)."""
    return math.log(4 * max(m, 1)) / 2


@lru_cache(maxsize=256)
def log_xi(m: int) -> float:
    """Return ln ξ(m), ξ(m) = Σ_k Binom(k; m, k/m), at most 1e-9 too large and never too small."""
    if m <= 1000:
        # ξ(m) = Σ_k m!/((m - k)!·m^k), in which each term follows from the one before.
        xi = term = 1.0
        for k in range(m):
            term *= 1 - k / m
            xi += term
    else:
        # That sum is 1 + m!·e^m/(2·m^m) - θ with Ramanujan's θ ≥ 1/3 + 4/(135(m + 8/45)), and
        # Stirling's series, cut after 1/(12m), overestimates m!.
        theta = 1 / 3 + 4 / (135 * (m + 8 / 45))
        xi = 1 + math.sqrt(math.pi * m / 2) * math.exp(1 / (12 * m)) - theta
    return math.log(xi) + 1e-13


def kl_upper(q: float, epsilon: float) -> float:
    """Return the largest p with kl(q‖p) ≤ ε, rounded up.

    kl(q‖p) = q·ln(q/p) + (1 - q)·ln((1 - q)/(1 - p)).

    Parameters
    ----------
    q : float in [0, 1]
        The observed mean.
    epsilon : float in [0, inf]
        The radius.

    Returns
    -------
    float
        A value in [q, 1], within about 1e-13 of the root.
    """
    q = check_range("q", q)
    epsilon = check_range("epsilon", epsilon, 0.0, math.inf)
    if q == 1 or epsilon == 0:
        return q
    lost = -(1 - q) * math.expm1(-_log_shrinkage(1 - q, q, epsilon))
    return min(1.0, (q + lost) * (1 + ROUNDING))


def kl_lower(q: float, epsilon: float) -> float:
    """Return the smallest p with kl(q‖p) ≤ ε, rounded down.

    Parameters
    ----------
    q : float in [0, 1]
        The observed mean.
    epsilon : float in [0, inf]
        The radius.

    Returns
    -------
    float
        A value in [0, q], within about 1e-13 of the root.
    """
    q = check_range("q", q)
    epsilon = check_range("epsilon", epsilon, 0.0, math.inf)
    if q == 0 or epsilon == 0:
        return q
    root = q * math.exp(-_log_shrinkage(q, 1 - q, epsilon)) * (1 - ROUNDING)
    # Subnormal numbers are too coarse for a relative margin to protect them.
    return root if root >= sys.float_info.min else 0.0


def _log_shrinkage(mass: float, rest: float, epsilon: float) -> float:
    """Return, rounded up, the t at which shrinking `mass` to mass·exp(-t) costs a kl of ε.

    The kl is convex and increasing in t, so every Newton step lands at or above the root, and
    stopping early can only loosen the answer.
    """
    if epsilon > 750 * mass:  # t ≥ ε/mass, so exp(-t) underflows
        return math.inf
    # Both floors move the root outward. They keep the quotients below finite and above noise.
    rest = max(rest, 1e-300)
    epsilon = max(epsilon, 1e-28 * mass, 1e-300)
    t = math.sqrt(2 * rest * (epsilon / mass)) + epsilon / mass
    for _ in range(50):
        moved = -mass * math.expm1(-t)
        excess = mass * t - rest * math.log1p(moved / rest) - epsilon
        step = excess / moved * (rest + moved)
        t -= step
        if abs(step) <= 1e-9 * t + ROUNDING * rest:
            break
    return t + ROUNDING * (t + rest)


# --- The exact bound for a classifier that never saw the rows it is tested on.

# Below this a binomial tail may underflow on the way, and look smaller than it is.
_SMALLEST_TAIL = 1e-100


def binomial(n_errors: int, n_samples: int, *, delta: float = 0.05) -> float:
    """Return the Clopper-Pearson bound: the largest p with P[Bin(m, p) ≤ k] ≥ δ, rounded up.

    It is valid only for one classifier that was fixed before the rows were seen.

    Parameters
    ----------
    n_errors : int
        k, the number of rows that the classifier gets wrong.
    n_samples : int
        m, the number of rows.
    delta : float in (0, 1], default=0.05
        The probability, over the draw of the rows, that the result fails. Below 1e-100 the
        slightly looser kl_upper(k/m, ln(1/δ)/m) is returned.

    Returns
    -------
    float
        An upper bound on the risk, never below k/m; 1 if there are no rows.
    """
    k = check_count("n_errors", n_errors)
    m = check_count("n_samples", n_samples)
    delta = check_delta(delta, may_be_one=True)
    if k > m:
        raise ValueError(f"n_errors must be at most n_samples, got {k} errors on {m} rows.")
    if k == m:
        return 1.0
    # Chernoff's bound is never below the root. Bisection keeps an end that is known to be safe,
    # which a library inverse does not promise.
    low = k / m
    high = kl_upper(k / m, -math.log(delta) / m)
    while delta >= _SMALLEST_TAIL and high - low > 1e-13 * high:
        middle = (low + high) / 2
        if betaincc(k + 1, m - k, middle) < delta:
            high = middle
        else:
            low = middle
    return min(1.0, high * (1 + 1e-12))
