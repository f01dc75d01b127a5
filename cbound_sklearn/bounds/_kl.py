"""From a mean on a sample to a bound on the true mean: the kl inverses and the binomial tail."""

import math
import sys
from functools import lru_cache

from scipy.special import betaincc

from .._utils._checks import check_delta
from ._checks import ROUNDING, check_count, check_kl, check_range

# --- The inverses of the binary kl divergence, and the radii that PAC-Bayes theorems give them.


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
