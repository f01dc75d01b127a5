"""Weigh a rare class up while the C-bound is minimised, and take that back in the offset.

A squared loss estimates 2p - 1, which is far from proportional to the log-odds when p is small.
With the classes made about equal it is nearly so, and the two differ by a known constant.
"""

import numpy as np

from .._utils import Array


def balancing_factors(totals: Array, power: float = 1.0) -> Array:
    """Return a factor for each class, given their weights. Only two classes are balanced.

    The rarer is raised by the ratio of the two less one, so up to 2 to 1 nothing changes. The new
    weights add up to the effective number of rows, as `Weighting` makes them.
    """
    if len(totals) > 2 or not 0 < 2 * totals.min() < totals.max():
        return np.ones(len(totals))
    factors = np.where(totals < totals.max(), totals.max() / totals.min() - 1, 1.0) ** power
    return np.asarray(factors * (factors @ totals) / (factors**2 @ totals))


def restored_weights(labels: Array, weights: Array, factors: Array, totals: Array) -> Array:
    """Undo the factors in a sample's weights, and give its classes the shares of the `totals`.

    The class that was sampled most densely keeps its own weight.
    """
    found = np.bincount(labels, weights, len(totals)) / factors
    if not (is_held := (found > 0) & (totals > 0)).any():
        return weights
    growth = np.divide(totals, found, out=np.zeros(len(totals)), where=is_held)
    return np.asarray(weights * (growth / growth[is_held].min() / factors)[labels])
