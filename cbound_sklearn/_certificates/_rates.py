"""Bounds on a rate, such as an error or one class's recall, over rows or over groups."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaincc, logsumexp

from .._utils._arrays import Array, PerRow
from ..bounds._kl import binomial, kl_lower, kl_upper, safe_bound

# --- Bounds over groups of rows, by betting against each value that the truth could have.
#
# A fair bet seldom multiplies its stake by 1/δ, so a value against which it does is ruled out.
# Unlike Hoeffding's bound, this gains when the groups are alike. `docs/method.md` has the proofs.

# [share of a group's rows that fail, share that succeed, number of such groups]. The group's other
# rows are those that the rate does not concern.
Shares = list[list[float]]

_STAKE_GRID = np.linspace(0, 1, 13) ** 2
_STAKES = (0.95, 0.7, 0.5, 0.3, 0.15, 0.07, 0.03, 0.015, 0.007, 0.003)


class Units(NamedTuple):
    """With groups: each row's share of its own group, their number, and each row's group."""

    masses: PerRow | None = None
    n_groups: int | None = None
    ids: PerRow | None = None

    @classmethod
    def of(cls, groups: PerRow | None) -> "Units":
        if groups is None:
            return cls()
        _, ids, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        return cls(1 / sizes[ids], len(sizes), ids)

    def shares(self, fails: PerRow, succeeds: PerRow) -> Shares | None:
        """Divide each group between the grid points around it, which can only lower a gain."""
        if self.ids is None:
            return None
        failed = _between_points(np.bincount(self.ids, self.masses * fails))
        succeeded = _between_points(np.bincount(self.ids, self.masses * succeeds))
        counts = failed.T @ succeeded
        shares = []
        for row, column in np.argwhere(counts):
            shares.append(
                [float(_STAKE_GRID[row]), float(_STAKE_GRID[column]), float(counts[row, column])]
            )
        return shares


def _between_points(values: Array) -> Array:
    """Return weights on the grid whose mean is each value."""
    place = np.interp(values, _STAKE_GRID, np.arange(len(_STAKE_GRID)))
    distances = np.abs(place[:, None] - np.arange(len(_STAKE_GRID)))
    return np.asarray(np.maximum(1 - distances, 0))


def _least(is_ruled_out: Callable[[float], bool], high: float) -> float:
    """Bisect, keeping the end that is known to be safe."""
    low = 0.0
    for _ in range(44):
        middle = (low + high) / 2
        low, high = (low, middle) if is_ruled_out(middle) else (middle, high)
    return high


def error_at_most(shares: Shares, delta: float) -> float:
    """Bound the mean share that fails. The result is never above Hoeffding's.

    Against each value it makes the bet of Hoeffding's proof, and then counts what that really won.
    """
    losses, _, counts = np.transpose(shares)
    cost = -math.log(delta)
    mean = min(float(counts @ losses / counts.sum()), 1.0)
    radius = cost / counts.sum()

    def is_ruled_out(alternative: float) -> bool:
        risk = kl_upper(alternative, radius)
        if risk >= 1:
            return True
        on_successes = (1 - losses) * (1 - alternative) / (1 - risk)
        on_failures = losses * alternative / risk
        gains = on_successes + on_failures
        return bool(counts @ np.log(gains) > cost * (1 + 1e-9))

    least_alternative = _least(is_ruled_out, mean) if mean else 0.0
    return safe_bound(kl_upper(least_alternative, radius))


def rules_out(shares: Shares, rate: float, delta: float) -> bool:
    """Say whether the failures among the rows concerned are shown to be rarer than this."""
    failed, succeeded, counts = np.transpose(shares)
    # The more groups there are, the smaller a stake can be the best.
    n_groups = round(counts.sum())
    n_stakes = 7 + sum(n_groups > size for size in (1e3, 5e3, 25e3))
    stakes = np.array(_STAKES[:n_stakes])
    returns = succeeded * rate / (1 - rate) - failed
    gains = np.log1p(np.outer(stakes, returns)) @ counts
    least_log_wealth = math.log(len(stakes)) - math.log(delta) + 1e-9
    return bool(logsumexp(gains) > least_log_wealth)


def rate_at_most(shares: Shares, delta: float) -> float:
    return _least(lambda rate: rules_out(shares, rate, delta), 1.0)


# --- Bounds on the mean of independent terms from 0 to 1, from bets that were placed on them.

# [share of the first wealth, number of terms, stake c, sum of ln(1 - c·term)]. Against a mean μ,
# each term multiplies the wealth of a line by (1 - c·term) / (1 - c·μ).
Bets = list[list[float]]


def mean_at_most(bets: Bets, delta: float) -> float:
    """The wealth rises with μ, so all above the result are ruled out too."""
    weights, n_terms, stakes, log_gains = np.reshape(bets, (-1, 4)).T
    log_kept = np.log(weights) + log_gains

    def is_ruled_out(mean: float) -> bool:
        log_wealth = np.logaddexp.reduce(log_kept - n_terms * np.log1p(-stakes * mean))
        return bool(log_wealth > 1e-9 - math.log(delta))

    return _least(is_ruled_out, 1.0)


def _scaled_bets(bets: Bets | None, factor: float) -> Bets | None:
    if bets is None:
        return None
    return [[weight, n * factor, stake, gain * factor] for weight, n, stake, gain in bets]


# --- Bounds on how often something fails among the rows that it concerns, such as one class's.


class Rate(NamedTuple):
    """Two sums over rows. With groups, the rows of each group share a mass of 1."""

    failures: float
    total: float
    # Set if the total is random in a way that cannot be conditioned on: a sum of parts of groups.
    n_groups: int | None = None
    # Each independent term is 0 or 1, where a cost may be anything between.
    is_count: bool = True
    # How the two sums are spread over the groups, where that was kept.
    shares: Shares | None = None
    # For a backtest along time: how far above this rate that of another period may lie.
    drift: float = 0.0
    # For a loss that is no count: the bets that it is low, and any that it is high.
    bets: Bets | None = None
    counter_bets: Bets | None = None

    @property
    def observed(self) -> float | None:
        return self.failures / self.total if self.total else None

    def at_most(self, delta: float) -> float:
        """Return a bound on the true rate that fails with probability δ at most."""
        if self.total <= 0 or delta <= 0:
            return 1.0
        if self.drift:
            observed = self.failures / self.total
            slack = self._replace(drift=0.0).at_most(delta) - observed
            return min(observed + math.hypot(slack, self.drift), 1.0)
        if self.bets is not None:
            return mean_at_most(self.bets, delta)
        if self.shares:
            return rate_at_most(self.shares, delta)

        failures = min(max(self.failures, 0), self.total)
        m = self.n_groups
        if m is not None:
            radius = math.log(2 / delta) / m
            most = kl_upper(min(failures / m, 1), radius)
            success_share = min((self.total - failures) / m, 1)
            least_successes = kl_lower(success_share, radius)
            return safe_bound(most / (most + least_successes))
        if self.is_count:
            return binomial(round(failures), round(self.total), delta=delta)
        return kl_upper(failures / self.total, -math.log(delta) / self.total)

    def at_least(self, delta: float) -> float:
        shares = self.shares and [[succeeded, failed, n] for failed, succeeded, n in self.shares]
        bets = None if self.bets is None else self.counter_bets or []
        complement = self._replace(failures=self.total - self.failures, shares=shares, bets=bets)
        return 1 - complement.at_most(delta)

    def scaled(self, factor: float) -> "Rate":
        """Return what so many times as many rows would show."""
        n_groups = self.n_groups and max(round(self.n_groups * factor), 1)
        shares = self.shares and [[*pair, n * factor] for *pair, n in self.shares]
        return self._replace(
            failures=self.failures * factor,
            total=self.total * factor,
            n_groups=n_groups,
            shares=shares,
            bets=_scaled_bets(self.bets, factor),
            counter_bets=_scaled_bets(self.counter_bets, factor),
        )

    def is_below(self, limit: float, delta: float) -> bool:
        """Say whether `at_most(delta) <= limit`, without the search for a root where it can."""
        if delta <= 0 or self.failures >= self.total:
            return False
        if self.shares:
            return rules_out(self.shares, limit, delta)
        if self.n_groups is not None or self.drift or not self.is_count or delta < 1e-100:
            return self.at_most(delta) <= limit
        k = round(self.failures)
        n = round(self.total)
        return k < n and bool(betaincc(k + 1, n - k, limit * (1 - 1e-11)) < delta)
