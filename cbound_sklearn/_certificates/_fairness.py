"""Fairness gaps: how far a rate differs between subgroups."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Self

from .._data._labels import find_event
from .._utils._saving import saved_as
from ._counts import Breakdown, Confusion
from ._rates import Rate

# Of a gap's δ, for showing that it exists. The rest is for showing that it is small.
_LOWER_SHARE = 0.2
_FEW_ROWS_OF_A_VALUE = 30


def _selections(part: Confusion, code: int) -> Rate:
    return Rate(float(part.margins[code, 1]), part.total, part.n_groups)


def _hits(part: Confusion, code: int) -> Rate:
    actual, _, right = part.margins[code].tolist()
    return Rate(right, actual, part.n_groups)


def _false_alarms(part: Confusion, code: int) -> Rate:
    actual, predicted, right = part.margins[code].tolist()
    return Rate(predicted - right, part.total - actual, part.n_groups)


GAP_RATES: dict[str, Callable[[Confusion, int], Rate]] = {
    "selection_rate": _selections,
    "recall": _hits,
    "false_alarm_rate": _false_alarms,
    "error": lambda part, code: part.error(),
}


@saved_as("gaps")
@dataclass(frozen=True)
class Gaps:
    """Plain values, so that a certificate can hold it. The first three are a `Breakdown`."""

    column: str
    values: list[Any]
    cells: list[list[list[Any]]]
    # The class that the rates are about, or None for whichever has the largest gap.
    positive: Any

    @classmethod
    def of(cls, breakdown: Breakdown, labels: list[Any], pos_label: Any) -> Self:
        positive = None
        if pos_label is not None or len(labels) == 2:
            positive = labels[find_event(labels, pos_label, "pos_label={}")]
        return cls(breakdown.column, breakdown.values, breakdown.cells, positive)

    def as_inputs(self) -> dict[str, Any]:
        return asdict(self)

    def parts(self, whole: Confusion) -> dict[str, Confusion]:
        return {
            _in_words(value): Confusion(whole.labels, cells, whole.n_groups)
            for value, cells in zip(self.values, self.cells, strict=True)
        }

    def rates(self, name: str, whole: Confusion) -> list[list[Rate]]:
        """Return, for each class that it is about, the rate in each subgroup."""
        codes: Any = [0] if name == "error" else range(len(whole.labels))
        if self.positive is not None:
            codes = [whole.labels.index(self.positive)]
        parts = self.parts(whole).values()
        return [[GAP_RATES[name](part, code) for part in parts] for code in codes]

    def title(self, name: str) -> str:
        words = name.replace("_", " ")
        if name == "error":
            return words
        return f"{words} for {'any class' if self.positive is None else repr(self.positive)}"

    def notes(self, whole: Confusion) -> list[str]:
        value, part = min(self.parts(whole).items(), key=lambda item: item[1].total)
        if part.total >= _FEW_ROWS_OF_A_VALUE:
            return []
        unit = "rows" if whole.n_groups is None else "groups' worth"
        return [
            f"The gaps are wide because {self.column} is {value} in under {_FEW_ROWS_OF_A_VALUE} "
            f"of these {unit}. Join small subgroups, or raise certification_size."
        ]


def gap_range(by_class: list[list[Rate]], delta: float) -> tuple[float, float]:
    """Return the least and the most that the gap in some `Gaps.rates` can be.

    The upper bound need not pay for the number of subgroups or classes: it can fail only if it
    misjudges one of the two subgroups that truly lie farthest apart, and they are fixed.
    """
    upper = (1 - _LOWER_SHARE) * delta / 2
    n_rates = len(by_class) * len(by_class[0])
    lower = _LOWER_SHARE * delta / (2 * n_rates)
    most = max(_spread(rates, Rate.at_most, Rate.at_least, upper) for rates in by_class)
    least = max(_spread(rates, Rate.at_least, Rate.at_most, lower) for rates in by_class)
    return max(least, 0.0), min(most, 1.0)


def _spread(
    rates: list[Rate],
    top: Callable[[Rate, float], float],
    bottom: Callable[[Rate, float], float],
    delta: float,
) -> float:
    highest = max(top(rate, delta) for rate in rates)
    lowest = min(bottom(rate, delta) for rate in rates)
    return highest - lowest


def _in_words(value: Any) -> str:
    parts = value if isinstance(value, list) else [value]
    return " and ".join("missing" if each is None else repr(each) for each in parts)
