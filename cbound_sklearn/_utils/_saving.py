"""The saved form of fitted state: dicts, lists, arrays and public classes, never a module path.

A record is saved under a name of its own, so that files keep opening after its class has moved.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from ._arrays import Array

FORMAT_VERSION = 4
_COMPACT, _LARGE_ARRAY = "mostly_one_value", 10_000

Record = TypeVar("Record", bound=type)
_BY_NAME: dict[str, type] = {}
_NAMES: dict[type, str] = {}


def saved_as(name: str) -> Callable[[Record], Record]:
    """Register a dataclass. Its name and its fields are then part of the format."""

    def register(cls: Record) -> Record:
        _BY_NAME[name], _NAMES[cls] = cls, name
        return cls

    return register


def pack(value: Any) -> Any:
    # By identity, so that an array that stands in two places is still saved once.
    arrays: dict[int, Any] = {}

    def packed(value: Any) -> Any:
        if type(value) is np.ndarray:
            if id(value) not in arrays:
                arrays[id(value)] = _compact(value)
            return arrays[id(value)]
        if type(value) not in _NAMES:
            return _inside(value, packed)
        inside = {field.name: packed(getattr(value, field.name)) for field in fields(value)}
        return {"record": _NAMES[type(value)], "fields": inside}

    return packed(value)


def _compact(array: Array) -> Any:
    """Most of a wide model's weights are 0, or all alike: keep the others, and a bit for each."""
    if array.size < _LARGE_ARRAY or array.dtype != np.float64:
        return array
    values, counts = np.unique(array.flat[:: array.size // 1000 | 1], return_counts=True)
    usual = float(values[counts.argmax()])
    if (is_other := array != usual).mean() > 0.5:
        return array
    parts = {"usual": usual, "mask": np.packbits(is_other), "others": array[is_other]}
    return {"record": _COMPACT, "fields": parts | {"shape": list(array.shape)}}


def _expanded(usual: float, mask: Array, others: Array, shape: list[int]) -> Array:
    array = np.full(shape, usual)
    array[np.unpackbits(mask, count=array.size).view(bool).reshape(shape)] = others
    return array


def unpack(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() == {"record", "fields"}:
        make = _expanded if value["record"] == _COMPACT else _BY_NAME[value["record"]]
        return make(**unpack(value["fields"]))
    return _inside(value, unpack)


def _inside(value: Any, convert: Callable[[Any], Any]) -> Any:
    if type(value) is dict:
        return {key: convert(each) for key, each in value.items()}
    return type(value)(map(convert, value)) if type(value) in (list, tuple) else value


def check_format(version: object, what: str) -> None:
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"This is not a saved {what}: its format_version is {version!r}.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {what} was saved in format {version} by a newer cbound_sklearn. This release "
            f"reads formats up to {FORMAT_VERSION}: upgrade cbound_sklearn to open it."
        )
