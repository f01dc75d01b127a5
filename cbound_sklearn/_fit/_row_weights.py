"""Combine sample and class weights by a rule that is learned from the prior rows alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._utils._arrays import Array, PerClass, PerRow
from .._utils._checks import is_number, require
from .._utils._saving import saved_as

# Weights are rounded to this many bits, so that a common factor does not even change the rounding.
_BITS = 32
# Counts are a few small whole numbers.
_LARGEST_COUNT = 64


@dataclass(frozen=True)
class WeightTally:
    """What the rule needs to know about each class's sample weights. Tallies add up."""

    counts: Array
    # The largest weight. The sums are in this unit, and so cannot overflow.
    scale: float
    totals: Array
    squares: Array
    # The first few distinct weights of each class.
    values: list[Array]

    @classmethod
    def of(cls, labels: PerRow, n_classes: int, weights: PerRow | None) -> Self:
        counts = np.bincount(labels, minlength=n_classes)
        if weights is None or not len(weights):
            values = [np.ones(min(count, 1)) for count in counts]
            return cls(counts, float(weights is None), counts * 1.0, counts * 1.0, values)
        scale = float(weights.max())
        relative = weights / scale
        totals = np.bincount(labels, relative, n_classes)
        squares = np.bincount(labels, relative**2, n_classes)
        in_order = weights[np.argsort(labels, kind="stable")]
        by_class = np.split(in_order, np.cumsum(counts)[:-1])
        return cls(counts, scale, totals, squares, [_first_few(each) for each in by_class])

    def among(self, codes: Array, n_classes: int) -> "WeightTally":
        """Return the tally for more classes, among which its own have these codes."""
        counts = np.bincount(codes, self.counts, n_classes)
        totals = np.bincount(codes, self.totals, n_classes)
        squares = np.bincount(codes, self.squares, n_classes)
        own = dict(zip(codes.tolist(), self.values, strict=True))
        values = [own.get(code, np.zeros(0)) for code in range(n_classes)]
        return WeightTally(counts, self.scale, totals, squares, values)

    def __add__(self, other: "WeightTally") -> "WeightTally":
        scale = max(self.scale, other.scale)
        ours = self.scale / (scale or 1)
        theirs = other.scale / (scale or 1)
        values = [
            _first_few(np.append(a, b)) for a, b in zip(self.values, other.values, strict=True)
        ]
        return WeightTally(
            self.counts + other.counts,
            scale,
            self.totals * ours + other.totals * theirs,
            self.squares * ours**2 + other.squares * theirs**2,
            values,
        )


def _first_few(weights: PerRow) -> Array:
    return np.unique(weights)[: _LARGEST_COUNT + 1]


def class_factors(class_weight: Any, classes: PerClass) -> Array:
    """Return the factors that a dict states, relative to the largest. Otherwise return ones."""
    if not isinstance(class_weight, Mapping):
        return np.ones(len(classes))
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # As in scikit-learn, an extra key is harmless only if no class has been left without one.
    is_valid = not unknown or all(label in class_weight for label in labels)
    require(is_valid, "class_weight", class_weight, f"keyed by the classes {labels}")
    is_valid = all(is_number(value) and value >= 0 for value in class_weight.values())
    require(is_valid, "class_weight", class_weight, "a dict of finite, non-negative numbers")
    factors = np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
    return np.asarray(factors / (factors.max() or 1.0))


@saved_as("weighting")
@dataclass(frozen=True)
class Weighting:
    """A row's weight is its sample weight times its class's factor, divided by `unit`."""

    factors: Array
    unit: float

    @classmethod
    def learn(
        cls, tally: WeightTally, factors: PerClass, *, balanced: bool, as_counts: bool
    ) -> Self:
        """Scale the weights to add up to Kish's effective number of rows, (Σw)²/Σw².

        The solvers read that sum as the size of the sample. With `as_counts`, small multiples of
        the lightest weight stand for repeated rows.
        """
        if balanced:
            least = tally.totals[tally.totals > 0].min(initial=np.inf)
            factors = np.divide(least, tally.totals, out=factors.copy(), where=tally.totals > 0)
        heaviest = (factors * np.sqrt(tally.squares)).max()
        if not heaviest:
            raise ValueError(
                "class_weight is zero for every class in the rows that fit the voters."
            )

        relative = np.where(tally.squares > 0, factors, 0) / heaviest
        unit = heaviest * (relative**2 @ tally.squares) / (relative @ tally.totals)
        pairs = zip(factors, tally.values, strict=True)
        values = np.concatenate([each / tally.scale * factor for factor, each in pairs if factor])
        if as_counts and values.max() <= _LARGEST_COUNT * values.min():
            multiples = values / values.min()
            if np.allclose(multiples, multiples.round(), 1e-9, 0):
                unit = values.min()
        return cls(factors / unit, tally.scale)

    @property
    def class_shift(self) -> float:
        """How much it raises the log-odds of the second of two classes."""
        if len(self.factors) != 2 or not self.factors.all():
            return 0.0
        return float(np.log(self.factors[1] / self.factors[0]))

    def __call__(self, labels: PerRow, sample_weight: PerRow | None) -> Array | None:
        """Return the rows' weights, or None if they are all 1."""
        with np.errstate(over="ignore"):
            if sample_weight is None and rounded(self.factors / self.unit) is None:
                return None
            relative = (1.0 if sample_weight is None else sample_weight) / np.float64(self.unit)
        # A row that comes after the prior rows may be heavier than any of them, without limit.
        return rounded(self.factors[labels] * np.minimum(relative, 1e100))


def rounded(weights: Array) -> Array | None:
    fractions, exponents = np.frexp(weights)
    weights = np.ldexp(np.round(fractions * 2.0**_BITS), exponents - _BITS)
    return None if (weights == 1).all() else weights
