"""Bounds over groups of rows, by betting against each value that the truth could have.

A fair bet seldom multiplies its stake by 1/δ, so a value against which it does is ruled out. Unlike
Hoeffding's bound, this gains when the groups are alike. `docs/method.md` has the proofs.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from .._utils import Array
from ..bounds._kl import kl_upper, safe_bound

# [share of a group's rows that fail, share that succeed, number of such groups]. The group's other
# rows are those that the rate does not concern.
Shares = list[list[float]]

_GRID = np.linspace(0, 1, 13) ** 2
_STAKES = (0.95, 0.7, 0.5, 0.3, 0.15, 0.07, 0.03, 0.015, 0.007, 0.003)


class Units(NamedTuple):
    """With groups: each row's share of its own group, their number, and each row's group."""

    masses: Array | None = None
    n_groups: int | None = None
    ids: Array | None = None

    @classmethod
    def of(cls, groups: Array | None) -> "Units":
        if groups is None:
            return cls()
        _, ids, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        return cls(1 / sizes[ids], len(sizes), ids)

    def shares(self, fails: Array, succeeds: Array) -> Shares | None:
        """Divide each group between the grid points around it, which can only lower a gain."""
        if self.ids is None:
            return None
        sums = (np.bincount(self.ids, self.masses * rows) for rows in (fails, succeeds))
        first, second = map(_between_points, sums)
        counts = first.T @ second
        return [[*_GRID[cell].tolist(), float(counts[*cell])] for cell in np.argwhere(counts)]


def _between_points(values: Array) -> Array:
    """Return weights on the grid whose mean is each value."""
    place = np.interp(values, _GRID, np.arange(len(_GRID)))
    return np.asarray(np.maximum(1 - np.abs(place[:, None] - np.arange(len(_GRID))), 0))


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
    cost, mean = -math.log(delta), min(float(counts @ losses / counts.sum()), 1.0)
    radius = cost / counts.sum()

    def is_ruled_out(alternative: float) -> bool:
        if (risk := kl_upper(alternative, radius)) >= 1:
            return True
        gains = (1 - losses) * (1 - alternative) / (1 - risk) + losses * alternative / risk
        return bool(counts @ np.log(gains) > cost * (1 + 1e-9))

    return safe_bound(kl_upper(_least(is_ruled_out, mean) if mean else 0.0, radius))


def rules_out(shares: Shares, rate: float, delta: float) -> bool:
    """Say whether the failures among the rows concerned are shown to be rarer than this."""
    failed, succeeded, counts = np.transpose(shares)
    # The more groups there are, the smaller a stake can be the best.
    stakes = np.array(_STAKES[: 7 + sum(round(counts.sum()) > n for n in (1e3, 5e3, 25e3))])
    gains = np.log1p(np.outer(stakes, succeeded * rate / (1 - rate) - failed)) @ counts
    return bool(logsumexp(gains) > math.log(len(stakes)) - math.log(delta) + 1e-9)


def rate_at_most(shares: Shares, delta: float) -> float:
    return _least(lambda rate: rules_out(shares, rate, delta), 1.0)
