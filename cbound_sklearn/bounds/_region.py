"""The region that holds the true joint error and success, and the worst C-bound within it."""

import math
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from scipy.optimize import brentq

from ._checks import ROUNDING, TOLERANCE
from ._kl import safe_bound

_SEARCH_TOLERANCE = 1e-13

# The dual's slope is at most 1, so keeping its variable above this costs no more than this.
_LOG_SMALLEST_SHIFT = math.log(1e-14)

_Triple = tuple[float, float, float]


@dataclass(frozen=True)
class JointRegion:
    """The pairs (e, s) with kl(ê, ŝ‖e, s) ≤ radius.

    Attributes
    ----------
    joint_error, joint_success : float
        The observed ê and ŝ.
    radius : float
        The largest trinomial kl divergence inside the region.
    """

    joint_error: float
    joint_success: float
    radius: float

    def contains(self, joint_error: float, joint_success: float) -> bool:
        """Return whether the region holds this joint error and joint success."""
        e = joint_error
        s = joint_success
        if not (e >= 0 and s >= 0 and e + s <= 1 + TOLERANCE):
            return False
        observed = _outcomes(self.joint_error, self.joint_success)
        # The slack keeps a rounded 1 - e - s from turning an exact 0 into an infinite divergence.
        divergence = sum(
            q * math.log(q / (p + ROUNDING))
            for q, p in zip(observed, _outcomes(e, s), strict=True)
            if q > 0
        )
        unreachable = (e == 0 < self.joint_error) or (s == 0 < self.joint_success)
        return bool((math.inf if unreachable else divergence) <= self.radius)


def largest_variance(region: JointRegion) -> float:
    """Return the supremum of Var W over the region, rounded up.

    For every centre a, 4·Var W ≤ E(M - a)², which is linear in p. The best a is the E M of the
    point that maximises it, and there the inequality is tight.
    """
    if region.radius == math.inf:
        return 0.25
    extreme = cache(partial(_maximise_moments, region))

    def slope(centre: float) -> float:
        return centre - extreme(-2 * centre, 1.0).mean

    centre = brentq(slope, -1.0, 1.0, xtol=_SEARCH_TOLERANCE, disp=False)
    return safe_bound((centre**2 + extreme(-2 * centre, 1.0).value) / 4, cap=0.25)


def largest_c_bound(region: JointRegion) -> float:
    """Return the supremum of 1 - (E M)²/E M² over the region, rounded up; 1 if E M can be ≤ 0.

    For every scale c ≥ 0, C ≤ E(1 - cM)², which is linear in p. The best c is E M/E M² at the
    point that maximises it, and there the inequality is tight. Searching t = c/(1 + c) keeps the
    bracket finite.
    """
    if region.radius == math.inf:
        return 1.0
    extreme = cache(partial(_maximise_moments, region))

    def slope(t: float) -> float:
        point = extreme(-2 * (1 - t), t)
        return t * point.second_moment - (1 - t) * point.mean

    # The first test finds E M ≤ 0 in the region, the second a region without any real vote.
    if slope(0.0) >= 0 or slope(1.0) <= 0:
        return 1.0
    t = brentq(slope, 0.0, 1.0, xtol=_SEARCH_TOLERANCE, disp=False)
    if t == 1:
        return 1.0
    return safe_bound(1 + t / (1 - t) ** 2 * extreme(-2 * (1 - t), t).value)


class _Extreme(NamedTuple):
    value: float  # never below the supremum
    mean: float  # E M where it is reached
    second_moment: float  # E M² there


def _outcomes(joint_error: float, joint_success: float) -> _Triple:
    total = max(joint_error + joint_success, 1.0)
    return joint_error / total, joint_success / total, max(1 - joint_error - joint_success, 0.0)


def _maximise_moments(region: JointRegion, on_mean: float, on_second_moment: float) -> _Extreme:
    """Maximise on_mean·E M + on_second_moment·E M² over the region.

    Write it as top - Σ p_i·g_i with shortfalls g_i ≥ 0. For any shift z > 0, the weighted
    inequality of arithmetic and geometric means gives, everywhere in the region,

        z + Σ p_i·g_i = Σ p_i·(z + g_i) ≥ exp(-radius)·Π (z + g_i)^q_i.
    """
    q = _outcomes(region.joint_error, region.joint_success)
    payoffs = (on_second_moment - on_mean, on_second_moment + on_mean, -on_second_moment)
    top = max(payoffs)
    shortfalls = (top - payoffs[0], top - payoffs[1], top - payoffs[2])
    shift = _best_shift(q, shortfalls, region.radius)

    log_product = sum(
        mass * math.log1p(shortfall / shift) for mass, shortfall in zip(q, shortfalls, strict=True)
    )
    exponent = log_product - region.radius
    drop = shift * math.expm1(exponent)
    scale = shift * math.exp(exponent)
    # The exponent's rounding error is in proportion to its terms, and exp scales it by `scale`.
    rounding = ROUNDING * (max(shortfalls) + abs(drop) + scale * log_product) / 4

    p = [scale * mass / (shift + shortfall) for mass, shortfall in zip(q, shortfalls, strict=True)]
    # Mass left over goes to the best outcome, even one that was never observed.
    p[payoffs.index(top)] += 1 - sum(p)
    mean = min(max(p[1] - p[0], -1.0), 1.0)
    return _Extreme(top - drop + rounding, mean, 1 - 2 * p[2])


def _best_shift(q: _Triple, shortfalls: _Triple, radius: float) -> float:
    """Find the z at which p_i ∝ q_i/(z + g_i) lies on the boundary of the region.

    The divergence of that p falls with z, like 1/z² once z is large, so Newton's method runs on
    the logarithms of both. Bisection takes over whenever a step leaves the bracket.
    """
    low = _LOG_SMALLEST_SHIFT
    if _tilted_divergence(q, shortfalls, math.exp(low))[0] <= radius:
        return math.exp(low)
    # Kantorovich's inequality keeps the divergence below (max g/2z)².
    high = math.log(max(shortfalls) / (2 * math.sqrt(radius)))
    log_shift = high
    for _ in range(100):
        divergence, slope = _tilted_divergence(q, shortfalls, math.exp(log_shift))
        if divergence > radius:
            low = log_shift
        else:
            high = log_shift
        step = math.inf
        if divergence > 0 and slope < 0:
            step = math.log(radius / divergence) * divergence / slope
        if abs(step) < 1e-6:  # convergence is quadratic: this last step leaves about 1e-12
            return math.exp(log_shift + step)
        if low < log_shift + step < high:
            log_shift = log_shift + step
        else:
            log_shift = (low + high) / 2
    return math.exp(log_shift)


def _tilted_divergence(q: _Triple, shortfalls: _Triple, shift: float) -> tuple[float, float]:
    """Return kl(q‖p) for p_i ∝ q_i/(z + g_i), and its derivative in ln z.

    The sums are written out because this is the innermost loop of a bound that gets minimised.
    """
    q0, q1, q2 = q
    g0 = shortfalls[0] / shift
    g1 = shortfalls[1] / shift
    g2 = shortfalls[2] / shift
    w0 = 1 / (1 + g0)
    w1 = 1 / (1 + g1)
    w2 = 1 / (1 + g2)
    total = q0 * w0 + q1 * w1 + q2 * w2
    deficit = q0 * g0 * w0 + q1 * g1 * w1 + q2 * g2 * w2  # 1 - total, without cancellation
    if deficit < 0.5:
        log_total = math.log1p(-deficit)
    else:
        log_total = math.log(total)
    divergence = q0 * math.log1p(g0) + q1 * math.log1p(g1) + q2 * math.log1p(g2) + log_total
    spread = q0 * (w0 - total) ** 2 + q1 * (w1 - total) ** 2 + q2 * (w2 - total) ** 2
    return divergence, -spread / total
