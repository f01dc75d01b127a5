"""Test whether two histograms over the same bins come from one source."""

from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr
from scipy.stats import hypergeom

from .._utils import Array

# Below this likelihood ratio, in nats, no exact test comes near to rejecting.
_TELLING = 1.0
_N_BANDS, _N_DEALS = 10, 9999


class Shares(NamedTuple):
    """For each of `sets_of_bins`: its two shares, whether it moved beyond chance, and which way."""

    then: Array
    now: Array
    moved: Array
    fell: Array


def sets_of_bins(counts: Array, n_ordered: int) -> Array:
    """Count all the bins up to each of the first `n_ordered`, and each later bin alone."""
    return np.append(counts[:n_ordered].cumsum(), counts[n_ordered:])


def compare_shares(
    kept: Array, found: Array, n_ordered: int, delta: float, *, are_counts: bool
) -> Shares:
    """If nothing has changed, any share moves with probability δ at most.

    Unless they `are_counts`, each independent unit has spread a mass of 1 over the bins.
    """
    m, n = kept.sum(), found.sum()
    then, now = sets_of_bins(kept, n_ordered), sets_of_bins(found, n_ordered)
    if not (m and n):
        return Shares(then, now, *np.zeros((2, len(then)), dtype=bool))
    p, q, pooled = (np.clip(each, 0, 1) for each in (then / m, now / n, (then + now) / (m + n)))
    ratio = m * _kl(p, pooled) + n * _kl(q, pooled)
    tails = (1 + ratio) * np.exp(-ratio)
    if are_counts and (some := ratio > _TELLING).any():
        # Fisher's test, as the lower tail of whichever table has the lesser share.
        count, size = np.where(p < q, then, now)[some], np.where(p < q, m, n)[some]
        tails[some] = hypergeom.cdf(count, m + n, (then + now)[some], size)
    return Shares(p, q, 2 * len(tails) * tails <= delta, q < p)


def compare_ranks(kept: Array, found: Array, delta: float) -> Shares:
    """Test two counts over ordered bins by their mean ranks. If they differ, every share moved.

    One test sees more in a few dozen rows than a test for each bin can. It deals the rows out
    again at random, which is exact if they come from one source.
    """
    if delta * _N_DEALS < 5:  # so few deals could never show it
        return compare_shares(kept, found, len(kept), delta, are_counts=True)
    pooled, n = (kept + found).astype(np.int64), int(found.sum())
    ranks = 2 * pooled.cumsum() - pooled - pooled.sum()
    dealt = np.random.default_rng(0).multivariate_hypergeometric(pooled, n, _N_DEALS)
    n_as_far = np.count_nonzero(np.abs(dealt @ ranks) >= abs(found @ ranks))
    then, now = (each.cumsum() / (each.sum() or 1) for each in (kept, found))
    return Shares(then, now, np.full(len(kept), 1 + n_as_far <= delta * (1 + _N_DEALS)), now < then)


def stability_index(kept: Array, found: Array, n_ordered: int) -> float:
    """Return the population stability index, with ordered bins joined into about tenths."""
    bands, ordered = np.arange(len(kept)) + _N_BANDS, kept[:n_ordered]
    middles = (ordered.cumsum() - ordered / 2) / (ordered.sum() or 1)
    bands[:n_ordered] = np.minimum(_N_BANDS * middles, _N_BANDS - 1)
    sums = np.array([np.bincount(bands, counts) for counts in (kept, found)])
    sums = sums[:, sums.any(axis=0)]
    p, q = np.where(sums, sums, 0.5) / sums.sum(axis=1, keepdims=True)  # half a row for none
    return float((q - p) @ np.log(q / p))


def _kl(p: Array, q: Array) -> Array:
    q = np.clip(q, 1e-15, 1 - 1e-15)  # a sum of masses may round past its total
    return np.asarray(np.maximum(rel_entr(p, q) + rel_entr(1 - p, 1 - q), 0))
