"""Read `monotonic_cst`: the way that the vote must move as each feature grows."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np

from .._data._columns import CATEGORY
from .._data._notes import quoted
from .._data._schema import Schema
from .._utils import Array, is_integer, is_number, require

Constraints = dict[str | int, int]
_ALLOWED = "a dict from names or positions to -1, 0 or 1, or one of those for each column"


def read_constraints(given: Any) -> Constraints:
    """Return the direction that was given for each name or position."""
    if given is None:
        return {}
    # A Series of directions has names for an index, and their order need not be that of X.
    if not hasattr(given, "items"):
        require(np.ndim(np.array(given, dtype=object)) == 1, "monotonic_cst", given, _ALLOWED)
    pairs = list(given.items() if hasattr(given, "items") else enumerate(given))
    for key, direction in pairs:
        is_valid = (isinstance(key, str) or is_integer(key)) and is_number(direction)
        require(is_valid and direction in (-1, 0, 1), "monotonic_cst", given, _ALLOWED)
    return {str(key) if isinstance(key, str) else int(key): int(way) for key, way in pairs}


def feature_directions(given: Any, schema: Schema, classes: Array) -> Array | None:
    """Return -1, 0 or 1 for each feature, or None if none is constrained."""
    constraints, n_columns = read_constraints(given), schema.n_columns
    is_listed = given is not None and not isinstance(given, Mapping)
    if is_listed and all(map(is_integer, constraints)) and len(constraints) != n_columns:
        raise ValueError(
            f"monotonic_cst has {len(constraints)} entries, but X has {n_columns} columns. Give "
            "one for each, or a dict."
        )
    by_name = {name: j for j, name in enumerate(schema.given_names or ())}
    by_position: dict[int, int] = {}
    for key, direction in constraints.items():
        j = _position(key, by_name, n_columns)
        if by_position.setdefault(j, direction) != direction:
            raise ValueError(f"monotonic_cst gives column {schema.names[j]!r} two directions.")
        if direction and schema[j].kind == CATEGORY:
            raise ValueError(
                f"monotonic_cst constrains column {schema.names[j]!r}, which is categorical: "
                f"{quoted(schema[j].levels or ())} have no order. Convert it to numbers, give it "
                "an ordered categorical type, or drop the constraint."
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


def _position(key: str | int, by_name: dict[str, int], n_columns: int) -> int:
    if isinstance(key, int):
        if -n_columns <= key < n_columns:
            return key % n_columns
        hint = f"It has {n_columns} columns, numbered from 0."
    elif key in by_name:
        return by_name[key]
    elif by_name:
        hint = f"It has {quoted(get_close_matches(key, by_name) or by_name)}."
    else:
        hint = (
            "It has no names: pass a data frame, or use positions. Steps before the stumps keep "
            "the names after set_output(transform='pandas')."
        )
    raise ValueError(f"monotonic_cst names the column {key!r}, which X does not have. {hint}")
