"""A vote of stumps or trees as the very tables that `predict` looks up and adds."""

from dataclasses import dataclass

import numpy as np

from .._matrices._forest import WeightedForest
from .._utils import Array
from ._binning import Binning


@dataclass(frozen=True)
class TreeTables:
    model: WeightedForest
    # The feature that each test asks about, and each leaf's share of the base rows.
    features: Array
    leaf_shares: Array


@dataclass(frozen=True)
class Lookup:
    """A row's scores are the offset, plus those of each bin and each leaf that it falls in.

    Unlike `Terms`, nothing here is centred. Every number is on the grain of the coefficients, so
    equal scores are exactly equal and any order of adding gives the same sum.
    """

    binning: Binning
    bin_shares: Array
    offset: Array
    by_bin: Array
    trees: TreeTables | None = None
    # The names of the steps that make the features.
    steps: tuple[str, ...] = ()

    def varying(self, by_bin: Array) -> Array:
        """Mark the features whose bins do not all have the same scores."""
        starts = self.binning.starts[:-1]
        spreads = np.maximum.reduceat(by_bin, starts) - np.minimum.reduceat(by_bin, starts)
        return np.asarray(spreads.any(axis=1))

    def bins_of(self, feature: int) -> slice:
        return slice(*self.binning.starts[feature : feature + 2])
