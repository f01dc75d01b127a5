"""Combine sample and class weights by a rule that is learned from the base rows alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._utils import Array, is_number, require, saved_as


@dataclass(frozen=True)
class WeightTally:
    """What the rule needs to know about each class's weights. Tallies add up."""

    counts: Array
    totals: Array
    least: Array
    most: Array
    n_fractional: int

    @classmethod
    def of(cls, labels: Array, n_classes: int, weights: Array | None, factors: Array) -> Self:
        """Tally `weights` times the given factor of each class."""
        counts = np.bincount(labels, minlength=n_classes)
        least, most = np.full(n_classes, np.inf), np.zeros(n_classes)
        if weights is None:
            least[counts > 0] = most[counts > 0] = factors[counts > 0]
            return cls(counts, counts * factors, least, most, int(counts @ (factors % 1 > 0)))
        weights = weights * factors[labels]
        np.minimum.at(least, labels, weights)
        np.maximum.at(most, labels, weights)
        totals = np.bincount(labels, weights, n_classes)
        return cls(counts, totals, least, most, int((weights % 1 > 0).sum()))

    def __add__(self, other: "WeightTally") -> "WeightTally":
        return WeightTally(
            self.counts + other.counts,
            self.totals + other.totals,
            np.minimum(self.least, other.least),
            np.maximum(self.most, other.most),
            self.n_fractional + other.n_fractional,
        )


def class_factors(class_weight: Any, classes: Array) -> Array:
    """Return the factors that a dict states; ones for None and "balanced"."""
    if not isinstance(class_weight, Mapping):
        return np.ones(len(classes))
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # As in scikit-learn, an extra key is harmless only if no class has been left without one.
    is_valid = not unknown or all(label in class_weight for label in labels)
    require(is_valid, "class_weight", class_weight, f"keyed by the classes {labels}")
    is_valid = all(is_number(value) and value >= 0 for value in class_weight.values())
    require(is_valid, "class_weight", class_weight, "a dict of finite, non-negative numbers")
    return np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)


@saved_as("weighting")
@dataclass(frozen=True)
class Weighting:
    """A row's weight is its sample weight times its class's factor, divided by `unit`."""

    factors: Array
    unit: float

    @classmethod
    def learn(cls, tally: WeightTally, factors: Array, *, balanced: bool) -> Self:
        """Whole numbers stay as counts. Anything else is rescaled to mean 1."""
        total, present = float(tally.totals.sum()), tally.totals > 0
        if total <= 0:
            raise ValueError(
                "class_weight is zero for every class in the rows that fit the voters."
            )
        if not tally.n_fractional:
            unit = 1.0
        elif tally.least.min() == tally.most.max():
            unit = float(tally.most.max())  # exactly, so that equal weights change nothing at all
        else:
            unit = total / float(tally.counts.sum())
        if balanced:
            factors = np.divide(
                total / present.sum(), tally.totals, out=factors.copy(), where=present
            )
        return cls(factors, unit)

    def __call__(self, labels: Array, sample_weight: Array | None) -> Array | None:
        """Return the rows' weights, or None if they are all 1."""
        if sample_weight is None and (self.factors == self.unit).all():
            return None
        weights = (
            self.factors[labels] * (1.0 if sample_weight is None else sample_weight) / self.unit
        )
        return None if (weights == 1).all() else np.asarray(weights)
