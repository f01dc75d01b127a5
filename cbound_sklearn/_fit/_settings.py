"""The estimator's parameters, each checked alone, and the rule that they set for row weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._linear._ridge import Effort
from .._tables._card import Scale
from .._utils import (
    Array,
    PerClass,
    PerRow,
    check_delta,
    is_integer,
    is_number,
    is_one_of,
    require,
    require_integer,
    require_option,
    saved_as,
)


@saved_as("settings")
@dataclass(frozen=True)
class Settings:
    """Plain values. `alpha` and `mu` are None for "auto"."""

    objective: str
    alpha: float | None
    mu: float | None
    max_voters: int | None
    certification: str | None
    certification_size: str | float
    delta: float
    tol: float
    max_iter: int
    scale: Scale | None = None

    @classmethod
    def check(cls, model: Any, objectives: list[str]) -> Self:
        alpha = model.alpha
        mu = model.mu
        require_option("objective", model.objective, objectives)
        require_option("certification", model.certification, ("auto", "holdout", "self", None))
        _require_auto_or("alpha", alpha, is_number(alpha) and alpha >= 0, "a number ≥ 0")
        _require_auto_or("mu", mu, is_number(mu) and 0 < mu <= 1, "a number in (0, 1]")
        size = check_size(model.certification_size)
        if model.max_voters is not None:
            require_integer("max_voters", model.max_voters, 1)
        check_delta(model.delta)
        require(is_number(model.tol) and model.tol > 0, "tol", model.tol, "a positive number")
        require_integer("max_iter", model.max_iter, 1)
        weight = model.class_weight
        n_jobs = model.n_jobs
        is_weight = is_one_of(weight, [None, "balanced"]) or isinstance(weight, Mapping)
        require(
            is_weight, "class_weight", weight, "None, 'balanced' or a dict from label to weight"
        )
        is_count = n_jobs is None or (is_integer(n_jobs) and n_jobs != 0)
        require(is_count, "n_jobs", n_jobs, "None or an integer other than 0")
        if not isinstance(model.verbose, bool):
            require_integer("verbose", model.verbose, 0)
        return cls(
            objective=str(model.objective),
            alpha=None if isinstance(alpha, str) else float(alpha),
            mu=None if isinstance(mu, str) else float(mu),
            max_voters=model.max_voters and int(model.max_voters),
            certification=model.certification,
            certification_size=size,
            delta=float(model.delta),
            tol=float(model.tol),
            max_iter=int(model.max_iter),
            scale=None if model.scaling is None else Scale.check(model.scaling),
        )

    @property
    def effort(self) -> Effort:
        return Effort(self.tol, self.max_iter)


def check_size(size: Any) -> str | float:
    if is_integer(size):
        is_size = size >= 1
    else:
        is_size = is_number(size) and 0 < size < 1
    allowed = "a fraction between 0 and 1, or a whole number of rows"
    _require_auto_or("certification_size", size, is_size, allowed)
    if isinstance(size, str):
        return size
    return int(size) if is_integer(size) else float(size)


def _require_auto_or(name: str, value: object, is_valid: bool, allowed: str) -> None:
    require(is_valid or is_one_of(value, ["auto"]), name, value, f"'auto' or {allowed}")


# --- Combine sample and class weights by a rule that is learned from the prior rows alone.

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
