"""The frequent values of a categorical column, matched by value and never by code."""

from numbers import Real
from typing import Any

import numpy as np

from .._data._tables import Column
from .._utils import Array


def _plain(value: Any) -> Any:
    """Return a value that any serialiser can keep."""
    return value if type(value) in (str, bool, int, float) else str(value)


def frequent_levels(column: Column, weights: Array | None, limit: int) -> tuple[list[Any], bool]:
    """Return the heaviest levels in order of value, and whether any value is missing."""
    codes, values = column.categories()
    values = [_plain(value) for value in values]
    # Rounding makes a tie a tie whatever order the weights were added in.
    totals = np.bincount(codes + 1, weights, len(values) + 1)[1:].round(9)

    def by_value(value: Any) -> tuple[bool, Any]:
        return not isinstance(value, Real), value

    ranked = sorted(range(len(values)), key=lambda i: (-totals[i], by_value(values[i])))
    return sorted({values[i] for i in ranked[:limit]}, key=by_value), bool((codes < 0).any())


def match_levels(column: Column, levels: list[Any]) -> Array:
    """Return each row's index in `levels`; one past them if missing, two past if unknown."""
    codes, values = column.categories()
    index = {level: position for position, level in enumerate(levels)}
    positions = [index.get(_plain(value), len(levels) + 1) for value in values]
    return np.array([*positions, len(levels)], dtype=np.uint8)[codes]
