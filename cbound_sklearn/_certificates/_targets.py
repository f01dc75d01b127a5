"""A level that a rate must reach, and the tests by which a threshold was shown to reach it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._utils._arrays import PerRow
from .._utils._checks import is_one_of
from .._utils._saving import saved_as
from ._rates import Rate

RECALL = "recall"
PRECISION = "precision"


class Outcome(NamedTuple):
    """Some rows: whether they are hits, and whether their score reaches the threshold.

    A hit is a positive row or, for a model that abstains, one that is predicted right.
    """

    is_hit: bool
    is_above: bool

    def among(self, is_hit: PerRow, is_above: PerRow) -> PerRow:
        return np.asarray((is_hit == self.is_hit) & (is_above == self.is_above))


_HITS_ABOVE = Outcome(is_hit=True, is_above=True)
_HITS_BELOW = Outcome(is_hit=True, is_above=False)
_OTHERS_ABOVE = Outcome(is_hit=False, is_above=True)
_OTHERS_BELOW = Outcome(is_hit=False, is_above=False)


@dataclass(frozen=True)
class Goal:
    """What one value of `target` means. No other code goes by that name."""

    # What must reach the level, with a place for the positive class.
    quantity: str = ""
    # Under a threshold: the rows that fail and those that succeed. Others are of no concern.
    failures: Outcome = _OTHERS_ABOVE
    successes: Outcome = _HITS_ABOVE
    # If it moves the threshold between two classes: the claim that it amounts to, and whether that
    # is about the positive class (0) or the other (1).
    class_claim: tuple[str, int] | None = None
    abstains: bool = False
    predicts_sets: bool = False
    for_each_class: bool = False

    @property
    def moves_predictions(self) -> bool:
        return self.class_claim is not None

    @property
    def has_threshold(self) -> bool:
        return self.moves_predictions or self.abstains

    @property
    def is_nested(self) -> bool:
        """It is about the rows of one class, so a harder threshold only adds failures."""
        return self.failures.is_hit == self.successes.is_hit


GOALS = {
    None: Goal(),
    RECALL: Goal("recall for class {!r}", _HITS_BELOW, _HITS_ABOVE, (RECALL, 0)),
    PRECISION: Goal("precision for class {!r}", _OTHERS_ABOVE, _HITS_ABOVE, (PRECISION, 0)),
    "specificity": Goal("specificity for class {!r}", _OTHERS_ABOVE, _OTHERS_BELOW, (RECALL, 1)),
    "accepted_accuracy": Goal("accuracy on the rows that it accepts", abstains=True),
    "coverage": Goal("coverage", predicts_sets=True),
    "class_coverage": Goal("coverage of each class", predicts_sets=True, for_each_class=True),
}


def find_goal(name: Any) -> Goal:
    """Answer for a parameter that is not checked yet: a wrong one is for `fit` to report."""
    return GOALS[name if is_one_of(name, list(GOALS)) else None]


# Of δ. The other claims must pay for every threshold anyway, so a little more costs them little.
TARGET_SHARE = 0.9

# [failures, total, weight of δ] and, with groups, their `Shares`. Along time, None and the drift.
Test = list[Any]


def as_test(rate: Rate, weight: float) -> Test:
    test: Test = [rate.failures, rate.total, float(weight)]
    if rate.drift:
        return [*test, None, rate.drift]
    return [*test, rate.shares] if rate.shares else test


def _read(test: Test, n_groups: int | None) -> tuple[Rate, float]:
    failures, total, weight, *spread = test
    return Rate(failures, total, n_groups, True, *spread), weight


def passes(tests: Iterable[tuple[Rate, float]], level: float, delta: float) -> Iterator[bool]:
    """Test in order. Each test has its own weight of δ, and that of a passed test before it."""
    held = 0.0
    for rate, weight in tests:
        held += weight
        passed = rate.is_below(1 - level, delta * min(held, 1.0))
        if not passed:
            held = 0.0
        yield passed


@saved_as("target")
@dataclass(frozen=True)
class Target:
    """Plain values, so that a certificate can hold it."""

    name: str
    level: float
    # The positive class and the other one. Empty unless the threshold lies between them.
    labels: list[Any]
    # How many thresholds were listed before the bound rows were seen.
    n_thresholds: int
    # The unbroken run of tests that ends at the chosen threshold. Empty if none passed.
    # For sets, one test for all the rows or for each class, of no rows where nothing is left out.
    tests: list[Test]
    # If none passed: the test at the threshold that was taken in its place, if there is one.
    fallback: Test | None = None
    # The rows of one class alone chose the threshold, so that it is fixed for those of the other.
    is_one_sided: bool = False

    @property
    def goal(self) -> Goal:
        return GOALS[self.name]

    def is_met(self, delta: float, n_groups: int | None) -> bool:
        tests = [_read(test, n_groups) for test in self.tests]
        if self.goal.predicts_sets:
            limit = 1 - self.level
            delta = delta * TARGET_SHARE
            if delta <= 0:
                return False
            counted = [(rate, weight) for rate, weight in tests if rate.total]
            return all(rate.is_below(limit, delta * weight) for rate, weight in counted)
        return bool(tests) and all(passes(tests, self.level, delta * TARGET_SHARE))

    def reached(self, delta: float, n_groups: int | None) -> float:
        """Return the level that the tests prove."""
        if self.fallback is None:
            return self.level if self.is_met(delta, n_groups) else 0.0
        rate, weight = _read(self.fallback, n_groups)
        if not weight:
            return 0.0
        return min(1 - rate.at_most(delta * TARGET_SHARE * weight), self.level)

    @property
    def at_threshold(self) -> Test | None:
        return self.tests[-1] if self.tests else self.fallback

    @property
    def n_classifiers(self) -> int:
        """How many different functions `predict` could have been."""
        return self.n_thresholds if self.goal.moves_predictions else 1

    @property
    def quantity(self) -> str:
        return self.goal.quantity.format(*self.labels)

    @property
    def written_level(self) -> str:
        return f"{100 * self.level:.14g}%"

    def as_class_claim(self) -> tuple[str, Any] | None:
        if self.goal.class_claim is None:
            return None
        quantity, side = self.goal.class_claim
        return quantity, self.labels[side]
