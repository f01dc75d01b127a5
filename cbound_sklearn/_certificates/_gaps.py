"""The largest difference in a rate between two values of a protected attribute."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._data._cells import saveable
from .._monitoring._profile import Crossed
from .._utils import Array, require
from ._confusion import Breakdown, Confusion
from ._rates import Rate

# Of a gap's δ, for showing that it exists. The rest is for showing that it is small.
_LOWER_SHARE = 0.2
_FEW_ROWS = 30


def _selections(part: Confusion, code: int) -> Rate:
    return Rate(float(part.margins[code, 1]), part.total, part.n_groups)


def _hits(part: Confusion, code: int) -> Rate:
    actual, _, right = part.margins[code].tolist()
    return Rate(right, actual, part.n_groups)


def _false_alarms(part: Confusion, code: int) -> Rate:
    actual, predicted, right = part.margins[code].tolist()
    return Rate(predicted - right, part.total - actual, part.n_groups)


RATES: dict[str, Callable[[Confusion, int], Rate]] = {
    "selection_rate": _selections,
    "recall": _hits,
    "false_alarm_rate": _false_alarms,
    "error": lambda part, code: part.error(),
}


@dataclass(frozen=True)
class Gaps:
    """Plain values, so that a certificate can hold it. The first three are a `Breakdown`."""

    column: str
    values: list[Any]
    cells: list[list[list[Any]]]
    # The class that the rates are about, or None for whichever has the largest gap.
    positive: Any

    @classmethod
    def of(
        cls,
        sensitive: Crossed,
        codes: Array,
        whole: Confusion,
        truth: Array,
        predicted: Array,
        masses: Array | None,
        pos_label: Any,
    ) -> Self:
        name, values, labels = sensitive.name, sensitive.values, whole.labels
        if pos_label is not None:
            is_label = np.ndim(pos_label) == 0 and saveable(pos_label) in labels
            require(is_label, "pos_label", pos_label, f"one of the classes {labels[:20]}")
            positive = labels[labels.index(saveable(pos_label))]
        else:
            positive = labels[1] if len(labels) == 2 else None
        cells = Breakdown.of(name, values, codes, whole, truth, predicted, masses).cells
        return cls(name, values, cells, positive)

    def parts(self, whole: Confusion) -> dict[str, Confusion]:
        return {
            _in_words(value): Confusion(whole.labels, cells, whole.n_groups)
            for value, cells in zip(self.values, self.cells, strict=True)
        }

    def rates(self, name: str, whole: Confusion) -> list[list[Rate]]:
        """Return, for each class that it is about, the rate in each subgroup."""
        codes: Any = [0] if name == "error" else range(len(whole.labels))
        codes = codes if self.positive is None else [whole.labels.index(self.positive)]
        parts = self.parts(whole).values()
        return [[RATES[name](part, code) for part in parts] for code in codes]

    def ranges(self, whole: Confusion, delta: float) -> dict[str, tuple[float, float]]:
        """Return the least and the most that each gap can be. All of them hold together.

        The upper bound need not pay for the number of subgroups or classes: it can fail only if
        it misjudges one of the two subgroups that truly lie farthest apart, and they are fixed.
        """
        found = {}
        for name in RATES:
            by_class, share = self.rates(name, whole), delta / len(RATES)
            upper = (1 - _LOWER_SHARE) * share / 2
            lower = _LOWER_SHARE * share / (2 * len(by_class) * len(self.values))
            most = max(_spread(rates, Rate.at_most, Rate.at_least, upper) for rates in by_class)
            least = max(_spread(rates, Rate.at_least, Rate.at_most, lower) for rates in by_class)
            found[name] = max(least, 0.0), min(most, 1.0)
        return found

    def title(self, name: str) -> str:
        words = name.replace("_", " ")
        if name == "error":
            return words
        return f"{words} for {'any class' if self.positive is None else repr(self.positive)}"

    def notes(self, whole: Confusion) -> list[str]:
        value, part = min(self.parts(whole).items(), key=lambda item: item[1].total)
        if part.total >= _FEW_ROWS:
            return []
        unit = "rows" if whole.n_groups is None else "groups' worth"
        return [
            f"The gaps are wide because {self.column} is {value} in only {part.total:.3g} of these "
            f"{unit}. Join small subgroups, or raise certification_size."
        ]


def _spread(
    rates: list[Rate],
    top: Callable[[Rate, float], float],
    bottom: Callable[[Rate, float], float],
    delta: float,
) -> float:
    return max(top(each, delta) for each in rates) - min(bottom(each, delta) for each in rates)


def _in_words(value: Any) -> str:
    parts = value if isinstance(value, list) else [value]
    return " and ".join("missing" if each is None else repr(each) for each in parts)
