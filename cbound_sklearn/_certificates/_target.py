"""A level that a rate must reach, and the tests by which a threshold was shown to reach it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from .._utils import saved_as
from ._rates import Rate

RECALL, PRECISION, SPECIFICITY = "recall", "precision", "specificity"
ACCEPTED = "accepted_accuracy"
COVERAGE, CLASS_COVERAGE = SETS = "coverage", "class_coverage"
# These move the threshold between two classes. The others leave `predict` alone.
MOVING = RECALL, PRECISION, SPECIFICITY
TARGETS = (*MOVING, ACCEPTED, *SETS)
# Of δ. The other claims must pay for every threshold anyway, so a little more costs them little.
TARGET_SHARE = 0.9

# [failures, total, weight of δ] and, with groups, their `Shares`.
Test = list[Any]


def as_test(rate: Rate, weight: float) -> Test:
    return [rate.failures, rate.total, float(weight), *[rate.shares] * bool(rate.shares)]


def _read(test: Test, n_groups: int | None) -> tuple[Rate, float]:
    failures, total, weight, *shares = test
    return Rate(failures, total, n_groups, True, *shares), weight


def passes(tests: Iterable[tuple[Rate, float]], level: float, delta: float) -> Iterator[bool]:
    """Test in order. Each test has its own weight of δ, and that of a passed test before it."""
    held = 0.0
    for rate, weight in tests:
        held += weight
        passed = rate.is_below(1 - level, delta * min(held, 1.0))
        held *= passed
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

    def is_met(self, delta: float, n_groups: int | None) -> bool:
        tests = [_read(test, n_groups) for test in self.tests]
        if self.name in SETS:
            limit, delta = 1 - self.level, delta * TARGET_SHARE
            return delta > 0 and all(not r.total or r.is_below(limit, delta * w) for r, w in tests)
        return bool(tests) and all(passes(tests, self.level, delta * TARGET_SHARE))

    def reached(self, delta: float, n_groups: int | None) -> float:
        """Return the level that the tests prove."""
        if self.fallback is None:
            return self.level * self.is_met(delta, n_groups)
        rate, weight = _read(self.fallback, n_groups)
        return min(1 - rate.at_most(delta * TARGET_SHARE * weight), self.level) if weight else 0.0

    @property
    def at_threshold(self) -> Test | None:
        return self.tests[-1] if self.tests else self.fallback

    @property
    def n_classifiers(self) -> int:
        """How many different functions `predict` could have been."""
        return self.n_thresholds if self.name in MOVING else 1

    @property
    def quantity(self) -> str:
        if self.name == ACCEPTED:
            return "accuracy on the rows that it accepts"
        if self.name in SETS:
            return "coverage" + " of each class" * (self.name == CLASS_COVERAGE)
        return f"{self.name} for class {self.labels[0]!r}"

    @property
    def goal(self) -> str:
        return f"{100 * self.level:.14g}%"

    def as_class_claim(self) -> tuple[str, Any] | None:
        if self.name == SPECIFICITY:
            return RECALL, self.labels[1]
        return (self.name, self.labels[0]) if self.name in MOVING else None
