"""Bounds on how often something fails among the rows that it concerns, such as one class's."""

import math
from typing import NamedTuple

from scipy.special import betaincc

from ..bounds._binomial import binomial
from ..bounds._kl import kl_lower, kl_upper, safe_bound
from ._groups import Shares, rate_at_most, rules_out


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

    @property
    def observed(self) -> float | None:
        return self.failures / self.total if self.total else None

    def at_most(self, delta: float) -> float:
        """Return a bound on the true rate that fails with probability δ at most."""
        if self.total <= 0 or delta <= 0:
            return 1.0
        if self.shares:
            return rate_at_most(self.shares, delta)
        failures = min(max(self.failures, 0), self.total)
        if (m := self.n_groups) is not None:
            radius = math.log(2 / delta) / m
            most = kl_upper(min(failures / m, 1), radius)
            return safe_bound(most / (most + kl_lower(min((self.total - failures) / m, 1), radius)))
        if self.is_count:
            return binomial(round(failures), round(self.total), delta=delta)
        return kl_upper(failures / self.total, -math.log(delta) / self.total)

    def at_least(self, delta: float) -> float:
        shares = self.shares and [[succeeded, failed, n] for failed, succeeded, n in self.shares]
        return 1 - self._replace(failures=self.total - self.failures, shares=shares).at_most(delta)

    def scaled(self, factor: float) -> "Rate":
        """Return what so many times as many rows would show."""
        n_groups = self.n_groups and max(round(self.n_groups * factor), 1)
        shares = self.shares and [[*pair, n * factor] for *pair, n in self.shares]
        return Rate(self.failures * factor, self.total * factor, n_groups, self.is_count, shares)

    def is_below(self, limit: float, delta: float) -> bool:
        """Say whether `at_most(delta) <= limit`, without the search for a root where it can."""
        if delta <= 0 or self.failures >= self.total:
            return False
        if self.shares:
            return rules_out(self.shares, limit, delta)
        if self.n_groups is not None or not self.is_count or delta < 1e-100:
            return self.at_most(delta) <= limit
        k, n = round(self.failures), round(self.total)
        return k < n and bool(betaincc(k + 1, n - k, limit * (1 - 1e-11)) < delta)
