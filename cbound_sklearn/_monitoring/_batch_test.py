"""The test for one batch of rows, which is looked at once."""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr
from scipy.stats import hypergeom

from .._certificates._claims import Claim
from .._certificates._rates import Rate
from .._utils._arrays import Array
from ._days import worth_of_a_row
from ._histograms import OUTPUTS, ReferenceHistogram, Shares, sets_of_bins

# Below this likelihood ratio, in nats, no exact test comes near to rejecting.
_TELLING = 1.0
_N_PERMUTATIONS = 9999


@dataclass(frozen=True)
class BatchTest:
    """A quarter of δ each goes to the claims, the labels, the model's outputs and the columns."""

    delta: float
    are_counts: bool
    # Of the labelled rows: the number of their periods, and how alike the rows of one are.
    n_periods: int = 1
    correlation: float | None = None

    def test_shares(
        self, kind: str, histogram: ReferenceHistogram, found: Array, n_histograms: int
    ) -> Shares | None:
        if kind == OUTPUTS:  # either kind of output keeps its half, as a model may lack the other
            n_histograms = 2
        delta = self.delta / 4 / n_histograms
        if not histogram.is_conditional:
            shares = compare_shares(
                histogram.kept, found, histogram.n_ordered, delta, are_counts=self.are_counts
            )
        elif self.are_counts:
            shares = compare_ranks(histogram.kept, found, delta)
        else:
            return None

        if not (histogram.correlation or histogram.follows_time):
            return shares
        inside, outside = histogram.usual(shares.then, 1 - shares.then)
        is_unusual = (shares.now > inside) | (1 - shares.now > outside)
        return shares._replace(moved=shares.moved & is_unusual)

    def refutes(self, claim: Claim, rate: Rate, most: float, n_claims: int) -> bool:
        if not rate.total:
            return False
        if self.correlation is not None:
            rate = rate.scaled(worth_of_a_row(rate.total / self.n_periods, 0, self.correlation))
        return rate.at_least(self.delta / 4 / n_claims) > most


def compare_shares(
    kept: Array, found: Array, n_ordered: int, delta: float, *, are_counts: bool
) -> Shares:
    """If nothing has changed, any share moves with probability δ at most.

    Unless they `are_counts`, each independent unit has spread a mass of 1 over the bins.
    """
    m = kept.sum()
    n = found.sum()
    then = sets_of_bins(kept, n_ordered)
    now = sets_of_bins(found, n_ordered)
    if not (m and n):
        never = np.zeros(len(then), dtype=bool)
        return Shares(then, now, moved=never, fell=never)

    p = np.clip(then / m, 0, 1)
    q = np.clip(now / n, 0, 1)
    pooled = np.clip((then + now) / (m + n), 0, 1)
    ratio = m * _kl(p, pooled) + n * _kl(q, pooled)
    tails = (1 + ratio) * np.exp(-ratio)
    some = ratio > _TELLING
    if are_counts and some.any():
        # Fisher's test, as the lower tail of whichever table has the lesser share.
        count = np.where(p < q, then, now)[some]
        size = np.where(p < q, m, n)[some]
        tails[some] = hypergeom.cdf(count, m + n, (then + now)[some], size)
    return Shares(p, q, moved=2 * len(tails) * tails <= delta, fell=q < p)


def compare_ranks(kept: Array, found: Array, delta: float) -> Shares:
    """Test two counts over ordered bins by their mean ranks. If they differ, every share moved.

    One test sees more in a few dozen rows than a test for each bin can. It is a permutation test,
    which is exact if the rows come from one source.
    """
    if delta * _N_PERMUTATIONS < 5:  # so few permutations could never show it
        return compare_shares(kept, found, len(kept), delta, are_counts=True)
    pooled = (kept + found).astype(np.int64)
    n = int(found.sum())
    ranks = 2 * pooled.cumsum() - pooled - pooled.sum()
    permuted = np.random.default_rng(0).multivariate_hypergeometric(pooled, n, _N_PERMUTATIONS)
    n_as_far = np.count_nonzero(np.abs(permuted @ ranks) >= abs(found @ ranks))
    differ = 1 + n_as_far <= delta * (1 + _N_PERMUTATIONS)
    then = kept.cumsum() / (kept.sum() or 1)
    now = found.cumsum() / (found.sum() or 1)
    return Shares(then, now, moved=np.full(len(kept), differ), fell=now < then)


def _kl(p: Array, q: Array) -> Array:
    q = np.clip(q, 1e-15, 1 - 1e-15)  # a sum of masses may round past its total
    return np.asarray(np.maximum(rel_entr(p, q) + rel_entr(1 - p, 1 - q), 0))
