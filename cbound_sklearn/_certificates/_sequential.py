"""Tests that may be looked at after every batch, for ever. `docs/method.md` has the proofs."""

import math

import numpy as np
from scipy.special import betaincinv, logsumexp

from .._utils import Array
from ..bounds._kl import kl_upper

# The rises in a rate's log-odds that are bet on. One of them wins nine tenths of the best gain.
_TILTS = 0.07 * 1.8 ** np.arange(7)


def no_wealth(n_rates: int) -> Array:
    return np.full((n_rates, len(_TILTS)), -np.inf)


def bet(wealth: Array, batch: int, limits: Array, failures: Array, totals: Array) -> Array:
    """Return the logarithm of the wealth after betting that each rate is above its limit.

    Each batch, counted from 1, adds a fresh stake, so a late change is not held back by the losses
    before it. The stakes sum to 1.
    """
    stake = 1 / math.log(batch + math.e - 1) - 1 / math.log(batch + math.e)
    fair = np.log1p(np.outer(limits, np.expm1(_TILTS)))
    gains = np.outer(failures, _TILTS) - np.reshape(totals, (-1, 1)) * fair
    return np.asarray(np.logaddexp(wealth, math.log(stake)) + gains)


def has_won(wealth: Array, delta: float) -> Array:
    """If a rate is at most its limit, this is ever true of it with probability δ at most."""
    won = wealth.max(axis=1) > -math.log(delta)  # spares nearly all of the sums
    if won.any():
        won[won] = logsumexp(wealth[won], axis=1) > math.log(len(_TILTS) / delta)
    return np.asarray(won)


def upper_limits(counts: Array, total: float, delta: float, *, are_counts: bool) -> Array:
    """Bound the true share of each of some sets of rows, of which a sample had these counts."""
    if not total:
        return np.ones(len(counts))
    if not are_counts:
        shares = np.clip(counts / total, 0, 1).tolist()
        return np.array([kl_upper(share, -math.log(delta) / total) for share in shares])
    limits = 1 - betaincinv(np.maximum(total - counts, 1), counts + 1, delta)
    return np.where(counts < total, limits, 1.0)
