"""The test that may be looked at after every batch, for ever: it bets on each change.

`docs/method.md` has the proofs.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import betaincinv, logsumexp

from .._certificates._claims import Claim
from .._certificates._rates import Rate
from .._utils._arrays import Array
from .._utils._saving import saved_as
from ..bounds._kl import kl_upper
from ._days import worth_of_a_row
from ._histograms import (
    CLAIMS,
    COLUMNS,
    LABELS,
    OUTPUTS,
    Histograms,
    ReferenceHistogram,
    Shares,
    sets_of_bins,
)

# The rises in a rate's log-odds that are bet on. One of them wins nine tenths of the best gain.
_TILTS = 0.07 * 1.8 ** np.arange(7)


def no_wealth(n_rates: int) -> Array:
    return np.full((n_rates, len(_TILTS)), -np.inf)


def gains_of(limits: Array, failures: Array, totals: Array) -> Array:
    """Return the logarithm of what each bet that a rate is above its limit wins on these rows."""
    fair = np.log1p(np.outer(limits, np.expm1(_TILTS)))
    return np.asarray(np.outer(failures, _TILTS) - np.reshape(totals, (-1, 1)) * fair)


def bet(wealth: Array, batch: int, gains: Array) -> Array:
    """Return the logarithm of the wealth after these gains.

    Each batch, counted from 1, adds a fresh stake, so a late change is not held back by the losses
    before it. The stakes sum to 1.
    """
    stake = 1 / math.log(batch + math.e - 1) - 1 / math.log(batch + math.e)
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


_SHARES_OF_DELTA = {CLAIMS: 1 / 2, LABELS: 1 / 4, OUTPUTS: 1 / 8, COLUMNS: 1 / 8}

# Where the model knows the time, so many days alone can raise no alarm, however bad they are. A
# share may follow the week, so it must move for longer than that.
_DAYS_OF_A_CLAIM = 2
_DAYS_OF_A_SHARE = 7

# For each kind of histogram and each one's name: the most that each of its shares can be, and then
# the most that the rest can be.
Limits = dict[str, dict[str, Array]]


@saved_as("today")
@dataclass(frozen=True)
class Today:
    """What the latest day of one series has brought, by the name of each bet. More may come."""

    day: float | None = None
    n_rows: dict[str, float] = field(default_factory=dict)
    gains: dict[str, Array] = field(default_factory=dict)


def share_limits(histograms: Histograms, delta: float, *, are_counts: bool) -> Limits:
    """The bound rows are a sample too. Half of each histogram's δ pays for that, once."""
    limits: Limits = {kind: {} for kind in histograms}
    for kind, of_kind in histograms.items():
        for histogram in of_kind:
            counts, total = _both_ways(histogram.kept, histogram.n_ordered)
            own_delta = delta * _SHARES_OF_DELTA[kind] / len(of_kind) / 2 / len(counts)
            most = upper_limits(counts, total, own_delta, are_counts=are_counts)
            inside, outside = most.reshape(2, -1)
            limits[kind][histogram.name] = np.concatenate(histogram.usual(inside, outside))
    return limits


@dataclass(frozen=True)
class SequentialTest:
    """One round of the bets of one series, on some days. It updates `wealth` and `today`."""

    delta: float
    limits: Limits
    # The number of this round in its series, from 1.
    batch: int
    wealth: dict[str, Array]
    today: Today
    n_periods: int
    # Infinite if the model knows no time.
    n_days: float
    # How alike the rows of one period are in the rates of the claims.
    correlation: float

    def test_shares(
        self, kind: str, histogram: ReferenceHistogram, found: Array, n_histograms: int
    ) -> Shares | None:
        limits = self.limits[kind][histogram.name]
        counts, total = _both_ways(found, histogram.n_ordered)
        gains = gains_of(limits, counts, np.array(total))
        # Outputs and columns have one series for rows with labels, and one for the others.
        n_series = 1 if kind == LABELS else 2
        share = _SHARES_OF_DELTA[kind] / n_histograms / 2 / len(limits) / n_series
        harmless_days = 0 if histogram.is_time else _DAYS_OF_A_SHARE
        won = self._place_bets(histogram.name, gains, self.delta * share, harmless_days)
        if not (total and won.any()):
            return None

        rose, fell = won.reshape(2, -1)
        then = sets_of_bins(histogram.kept, histogram.n_ordered) / histogram.kept.sum()
        now = counts[: len(then)] / total
        return Shares(then, now, moved=rose | fell, fell=fell)

    def refutes(self, claim: Claim, rate: Rate, most: float, n_claims: int) -> bool:
        gains = gains_of(np.array([most]), np.array([rate.failures]), np.array([rate.total]))
        n_before = self.today.n_rows.get(claim.title, 0.0)
        self.today.n_rows[claim.title] = n_before + rate.total
        gains *= worth_of_a_row(rate.total / self.n_periods, n_before, self.correlation)
        # The error takes half of their δ, however many others there are.
        is_error = claim.title == "Error"
        share = _SHARES_OF_DELTA[CLAIMS] * (1 / n_claims + is_error) / 2
        (won,) = self._place_bets(claim.title, gains, self.delta * share, _DAYS_OF_A_CLAIM)
        return bool(rate.total and won)

    def _place_bets(self, name: str, gains: Array, delta: float, harmless_days: float) -> Array:
        """Say which have won. To give up a part of a gain keeps them fair."""
        if harmless_days and math.isfinite(self.n_days):
            largest_gain = -math.log(delta) * self.n_days / harmless_days
            earlier = self.today.gains.get(name, np.zeros_like(gains))
            gains = np.minimum(gains, largest_gain - earlier)
            self.today.gains[name] = earlier + gains
        wealth = self.wealth.get(name, no_wealth(len(gains)))
        self.wealth[name] = bet(wealth, self.batch, gains)
        return has_won(self.wealth[name], delta)


def _both_ways(histogram: Array, n_ordered: int) -> tuple[Array, float]:
    """Return the count of each set of bins, then that of the rows outside each; and the total."""
    counts = sets_of_bins(histogram, n_ordered)
    total = float(histogram.sum())
    return np.append(counts, total - counts).clip(0), total
