"""Pool the rates of a backtest's blocks, allowing for how much the blocks differ."""

import math

import numpy as np
from scipy.special import chdtri, ndtri, stdtrit

from .._utils._arrays import Array
from ._rates import Rate

# With so few periods their spread is all but unknown, and Student's quantile would turn mere noise
# into tens of points.
_FEWEST_DEGREES = 4

# Quantiles are positive below a half.
_LARGEST_DELTA = 0.4


def drift_between(sums: Array, sizes: Array, variance: float, delta: float) -> float:
    """Return how far above their mean that of a new period may lie, by a random-effects model.

    Each period has a sum of so many terms, and one term has this variance.
    """
    sums = sums[sizes > 0]
    sizes = sizes[sizes > 0]
    n_periods = len(sizes)
    if n_periods < 2:
        return 0.0

    total = sizes.sum()
    deviations = sums / sizes - sums.sum() / total
    squares = sizes @ np.square(deviations)
    effective_size = total - sizes @ sizes / total
    between = (squares - (n_periods - 1) * variance) / effective_size
    n_degrees = max(n_periods - 1, _FEWEST_DEGREES)
    quantile = -stdtrit(n_degrees, min(delta, _LARGEST_DELTA))
    variance_of_a_period = max(between, 0.0) * (1 + 1 / n_periods)
    return float(quantile * math.sqrt(variance_of_a_period))


def design_effect(sums: Array, sizes: Array, variance: float, delta: float) -> float:
    """Return how many rows count as one, given such sums over blocks of whole units."""
    sums = sums[sizes > 0]
    sizes = sizes[sizes > 0]
    total = sizes.sum()
    n_blocks = len(sizes)
    if n_blocks < 2:
        return max(float(total), 1.0)
    if variance <= 0:
        return 1.0
    residuals = sums - sizes * sums.sum() / total
    squares = np.square(residuals).sum() * n_blocks / (n_blocks - 1)
    delta = min(delta, _LARGEST_DELTA)
    for_few_blocks = (stdtrit(n_blocks - 1, delta) / ndtri(delta)) ** 2
    return max(float(squares / (total * variance) * for_few_blocks), 1.0)


def _sums(rates: list[Rate]) -> tuple[Array, Array, float]:
    """Return the failures and the totals, and the variance of one row."""
    failures, totals = np.array([rate[:2] for rate in rates], dtype=np.float64).T
    mean = failures.sum() / (totals.sum() or 1.0)
    return failures, totals, mean * (1 - mean)


def _as_rows(failures: float, total: float, like: Rate, drift: float = 0.0) -> Rate:
    if like.is_count:  # rounded to the safe side, and not past a sum that should be whole
        failures = math.ceil(failures - 1e-9)
        total = math.ceil(total - 0.5)
    return Rate(min(failures, total), total, is_count=like.is_count, drift=drift)


def periods_differ(rates: list[Rate], level: float) -> bool:
    """Pearson's test of whether the rates are all one, which errs on this share of such tables."""
    failures, totals, variance = _sums([rate for rate in rates if rate.total] or rates[:1])
    if len(totals) < 2:
        return False
    deviations = failures / totals - failures.sum() / totals.sum()
    squares = totals @ np.square(deviations)
    return bool(squares > variance * chdtri(len(totals) - 1, level))


def over_periods(rates: list[Rate], delta: float) -> Rate:
    """Return a rate whose bounds are about the next period."""
    failures, totals, variance = _sums(rates)
    drift = drift_between(failures, totals, variance, delta)
    return _as_rows(float(failures.sum()), float(totals.sum()), rates[0], drift)


def over_units(rates: list[Rate], delta: float) -> Rate:
    """Return a rate whose bounds are about the rows of new units."""
    failures, totals, variance = _sums(rates)
    effect = design_effect(failures, totals, variance, delta)
    return _as_rows(float(failures.sum()) / effect, float(totals.sum()) / effect, rates[0])
