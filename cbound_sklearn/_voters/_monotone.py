"""Read monotonic constraints, and find the direction that they give each feature."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._data._columns import CATEGORICAL
from .._data._frames import as_label, find_columns
from .._data._notes import quoted
from .._data._schema import Schema
from .._utils._arrays import Array, PerClass
from .._utils._checks import is_number, require

Constraints = dict[Any, int]

_ALLOWED = "a dict from labels or positions to -1, 0 or 1, or one of those for each column"


def read_constraints(given: Any) -> Constraints:
    """Return the direction that was given for each label or position."""
    if given is None:
        return {}
    # A Series of directions has names for an index, and their order need not be that of X.
    if hasattr(given, "items"):
        pairs = list(given.items())
    else:
        require(np.ndim(np.array(given, dtype=object)) == 1, "monotonic_cst", given, _ALLOWED)
        pairs = list(enumerate(given))
    is_valid = all(is_number(direction) and direction in (-1, 0, 1) for _, direction in pairs)
    require(is_valid, "monotonic_cst", given, _ALLOWED)
    return {as_label(key): int(direction) for key, direction in pairs}


def nonzero_constraints(given: Any) -> Constraints:
    return {key: direction for key, direction in read_constraints(given).items() if direction}


def feature_directions(given: Any, schema: Schema, classes: PerClass) -> Array | None:
    """Return -1, 0 or 1 for each feature, or None if none is constrained."""
    constraints = read_constraints(given)
    n_columns = schema.n_columns
    # A list goes by position, and so does a Series that has no index of its own.
    is_listed = given is not None and not isinstance(given, Mapping)
    is_listed = is_listed and list(constraints) == list(range(len(constraints)))
    if is_listed and len(constraints) != n_columns:
        raise ValueError(
            f"monotonic_cst has {len(constraints)} entries, but X has {n_columns} columns. Give "
            "one for each, or a dict."
        )

    is_indexed = hasattr(given, "items") and set(constraints) == set(schema.labels or ())
    labels = schema.labels if is_indexed or not is_listed else None
    found = find_columns(constraints, labels, n_columns, "monotonic_cst")
    by_position: dict[int, int] = {}
    for column, direction in zip(found, constraints.values(), strict=True):
        if by_position.setdefault(column, direction) != direction:
            raise ValueError(f"monotonic_cst gives column {schema.names[column]!r} two directions.")
        if direction and schema[column].kind == CATEGORICAL:
            raise ValueError(
                f"monotonic_cst constrains column {schema.names[column]!r}, which is categorical: "
                f"{quoted(schema[column].categories or ())} have no order. Convert it to numbers, "
                "give it an ordered categorical type, or drop the constraint."
            )
    if not any(by_position.values()):
        return None
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported with monotonic_cst, and y has {len(classes)} "
            "classes."
        )
    directions = np.zeros(n_columns, dtype=np.int8)
    directions[list(by_position)] = list(by_position.values())
    return directions
