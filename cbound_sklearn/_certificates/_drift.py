"""Test whether two histograms over the same bins come from one source."""

from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr
from scipy.stats import hypergeom

from .._utils import Array

# Below this likelihood ratio, in nats, no exact test comes near to rejecting.
_TELLING = 1.0


class Shift(NamedTuple):
    """The set of bins whose share has changed most, among those that changed beyond chance."""

    # The set is this bin alone or, if `is_cumulative`, all the bins up to it.
    bin: int
    is_cumulative: bool
    then: float
    now: float

    @property
    def size(self) -> float:
        return abs(self.now - self.then)


def find_shift(
    kept: Array, found: Array, n_ordered: int, delta: float, *, are_counts: bool
) -> Shift | None:
    """Return a shift with probability δ at most, if there is none.

    The first `n_ordered` bins have an order. Unless they `are_counts`, each independent unit has
    spread a mass of 1 over the bins.
    """
    m, n = kept.sum(), found.sum()
    if not (m and n):
        return None
    then, now = (np.append(c[:n_ordered].cumsum(), c[n_ordered:]) for c in (kept, found))
    p, q, pooled = (np.clip(each, 0, 1) for each in (then / m, now / n, (then + now) / (m + n)))
    ratio = m * _kl(p, pooled) + n * _kl(q, pooled)
    tails = (1 + ratio) * np.exp(-ratio)
    if are_counts and (some := ratio > _TELLING).any():
        # Fisher's test, as the lower tail of whichever table has the lesser share.
        count, size = np.where(p < q, then, now)[some], np.where(p < q, m, n)[some]
        tails[some] = hypergeom.cdf(count, m + n, (then + now)[some], size)
    if not (moved := 2 * len(tails) * tails <= delta).any():
        return None
    index = int(np.argmax(np.abs(q - p) * moved))
    return Shift(index, index < n_ordered, float(p[index]), float(q[index]))


def _kl(p: Array, q: Array) -> Array:
    q = np.clip(q, 1e-15, 1 - 1e-15)  # a sum of masses may round past its total
    return np.asarray(np.maximum(rel_entr(p, q) + rel_entr(1 - p, 1 - q), 0))
