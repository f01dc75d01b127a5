"""Weigh a rare class up while the C-bound is minimised, and take that back in the offset.

A squared loss estimates 2p - 1, which is far from proportional to the log-odds when p is small.
With the classes made about equal it is nearly so, and the two differ by a known constant.
"""

import numpy as np

from .._utils._arrays import Array, PerClass, PerRow

# Of more than two classes, only one with under this part of the commonest's weight is raised, and
# by no more than its rows over the second: a heavy, noisy class would blur the others' boundaries.
_RARE_PART = 1 / 12

_ROWS_FOR_A_FACTOR = 10


def balancing_factors(totals: PerClass, power: float = 1.0) -> PerClass:
    """Return a factor for each class, given their weights in rows.

    The rarer of two is raised by their ratio less one, so up to 2 to 1 nothing changes. The new
    weights add up to the effective number of rows, as `Weighting` makes them.
    """
    ratios = np.divide(totals.max(), totals, out=np.ones(len(totals)), where=totals > 0)
    if len(totals) == 2:
        factors = np.maximum(ratios - 1, 1) ** power
    else:
        wanted = 1 + (ratios - 1 / _RARE_PART) / 3  # it tends to a third of the commonest's weight
        factors = np.maximum(np.minimum(wanted, totals / _ROWS_FOR_A_FACTOR), 1)
    if (factors == 1).all():
        return np.ones(len(totals))
    return np.asarray(factors * (factors @ totals) / (factors**2 @ totals))


def restored_weights(labels: PerRow, weights: PerRow, factors: PerClass, totals: PerClass) -> Array:
    """Undo the factors in a sample's weights, and give its classes the shares of the `totals`.

    The class that was sampled most densely keeps its own weight.
    """
    found = np.bincount(labels, weights, len(totals)) / factors
    is_held = (found > 0) & (totals > 0)
    if not is_held.any():
        return weights
    growth = np.divide(totals, found, out=np.zeros(len(totals)), where=is_held)
    class_factors = growth / growth[is_held].min() / factors
    return np.asarray(weights * class_factors[labels])
