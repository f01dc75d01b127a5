"""A level that a rate must reach, and the tests by which a threshold was shown to reach it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from .._utils import saved_as
from ._rates import Rate

RECALL, PRECISION, SPECIFICITY = "recall", "precision", "specificity"
ACCEPTED = "accepted_accuracy"
TARGETS = (RECALL, PRECISION, SPECIFICITY, ACCEPTED)
# Of δ. The other claims must pay for every threshold anyway, so a little more costs them little.
TARGET_SHARE = 0.9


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
    # The positive class and the other one. Empty for accepted accuracy.
    labels: list[Any]
    # How many thresholds were listed before the bound rows were seen.
    n_thresholds: int
    # [failures, total, weight] for the unbroken run of tests that ends at the chosen threshold.
    # Empty if none passed.
    tests: list[list[float]]

    def is_met(self, delta: float, n_groups: int | None) -> bool:
        tests = [(Rate(failed, total, n_groups), weight) for failed, total, weight in self.tests]
        return bool(tests) and all(passes(tests, self.level, delta * TARGET_SHARE))

    @property
    def n_classifiers(self) -> int:
        """How many different functions `predict` could have been."""
        return 1 if self.name == ACCEPTED else self.n_thresholds

    @property
    def quantity(self) -> str:
        if self.name == ACCEPTED:
            return "accuracy on the rows that it accepts"
        return f"{self.name} for class {self.labels[0]!r}"

    @property
    def goal(self) -> str:
        return f"{100 * self.level:.14g}%"

    def as_class_claim(self) -> tuple[str, Any] | None:
        if self.name == SPECIFICITY:
            return RECALL, self.labels[1]
        return None if self.name == ACCEPTED else (self.name, self.labels[0])
