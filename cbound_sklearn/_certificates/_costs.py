"""What each kind of mistake costs."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._data._frames import axis_labels
from .._utils._arrays import Array, PerClass
from ..bounds._checks import ROUNDING
from ._counts import Confusion
from ._rates import Rate


@dataclass(frozen=True)
class Costs:
    matrix: Array

    @classmethod
    def check(cls, cost: Any, classes: PerClass) -> Self:
        labels = classes.tolist()
        width = len(classes)
        expected = (
            f"cost must be a {width} × {width} matrix of finite numbers, with a row for each true "
            f"class and a column for each predicted one, in the order {labels[:20]}"
        )
        try:
            matrix = np.array(cost, dtype=np.float64)
        except (TypeError, ValueError):
            raise ValueError(f"{expected}; got {cost!r}.") from None
        if matrix.shape != (width, width):
            raise ValueError(f"{expected}; got the shape {matrix.shape}.")

        span = float(matrix.max()) - float(matrix.min())
        if not np.isfinite(span):
            raise ValueError(f"{expected}; it holds NaN or infinity.")
        names = list(map(str, labels))
        given = axis_labels(cost)
        if all(sorted(side) == sorted(names) for side in given):
            rows, columns = ([side.index(name) for name in names] for side in given)
            return cls(matrix[np.ix_(rows, columns)])
        if any(sorted(side) == sorted(names) and side != names for side in given):
            raise ValueError(f"{expected}. To use another, label both its rows and its columns.")
        return cls(matrix)

    @property
    def _range(self) -> tuple[float, float]:
        return float(self.matrix.min()), float(np.ptp(self.matrix))

    @property
    def scaled_matrix(self) -> Array:
        least, span = self._range
        return (self.matrix - least) / (span or 1.0)

    def rate(self, confusion: Confusion, *, is_whole: bool) -> Rate:
        """Return the mean on a scale from 0 to 1. Among whole groups it is no ratio."""
        rate = confusion.cost(self.scaled_matrix)
        return rate._replace(n_groups=None) if is_whole else rate

    def scaled(self, cost: float) -> float:
        least, span = self._range
        return (cost - least) / span if span else 1.0

    def unscaled(self, value: float) -> float:
        least, span = self._range
        return least + span * value

    def rounded_up(self, cost: float) -> float:
        rounding = ROUNDING * float(np.abs(self.matrix).max())
        return min(cost + rounding, float(self.matrix.max()))

    def best_constant(self, confusion: Confusion) -> tuple[Any, float]:
        """Return the label that costs least when always predicted, and that mean cost."""
        means = confusion.margins[:, 0] @ self.matrix / confusion.total
        return confusion.labels[means.argmin()], float(means.min())
