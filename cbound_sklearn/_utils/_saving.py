"""The saved form of fitted state: dicts, lists, arrays and public classes, never a module path.

A record is saved under a name of its own, so that files keep opening after its class has moved.
"""

from collections.abc import Callable
from dataclasses import MISSING, fields
from typing import Any, TypeVar
from zlib import crc32

import numpy as np

from ._arrays import Array
from ._layout import LAYOUT

FORMAT_VERSION = 4
_FIRST_SEALED_FORMAT = 4
_COMPACT = "mostly_one_value"
_LARGE_ARRAY = 10_000

SavedClass = TypeVar("SavedClass", bound=type)
_BY_NAME: dict[str, type] = {}
_RECORD_NAMES: dict[type, str] = {}


def saved_as(name: str) -> Callable[[SavedClass], SavedClass]:
    """Register a dataclass as the record of this name in `LAYOUT`.

    If a kernel will trust its fields, it must have a method `check_loaded`.
    """

    def register(cls: SavedClass) -> SavedClass:
        _BY_NAME[name] = cls
        _RECORD_NAMES[cls] = name
        return cls

    return register


def is_record(saved: Any) -> bool:
    return type(saved) is dict and saved.keys() == {"record", "fields"}


def default_fields(record: str) -> dict[str, Any]:
    """Return the defaults of those fields of a record that have one."""
    defaults = {}
    declared = fields(_BY_NAME[record]) if record in _BY_NAME else ()
    for field in declared:
        if field.default_factory is not MISSING:
            defaults[field.name] = field.default_factory()
        elif field.default is not MISSING:
            defaults[field.name] = field.default
    return defaults


def pack(value: Any) -> Any:
    # By identity, so that an array that stands in two places is still saved once.
    arrays: dict[int, Any] = {}

    def packed(value: Any) -> Any:
        if type(value) is np.ndarray:
            if id(value) not in arrays:
                arrays[id(value)] = _compact(value)
            return arrays[id(value)]
        if type(value) not in _RECORD_NAMES:
            return _inside(value, packed)
        record = _RECORD_NAMES[type(value)]
        inside = {name: packed(getattr(value, name)) for name in LAYOUT[record]}
        return {"record": record, "fields": inside}

    return packed(value)


def _compact(array: Array) -> Any:
    """Most of a wide model's weights are 0, or all alike: keep the others, and a bit for each."""
    if array.size < _LARGE_ARRAY or array.dtype != np.float64:
        return array
    values, counts = np.unique(array.flat[:: array.size // 1000 | 1], return_counts=True)
    usual = float(values[counts.argmax()])
    is_other = array != usual
    if is_other.mean() > 0.5:
        return array
    parts = {"usual": usual, "mask": np.packbits(is_other), "others": array[is_other]}
    return {"record": _COMPACT, "fields": parts | {"shape": list(array.shape)}}


def _expanded(usual: float, mask: Array, others: Array, shape: list[int]) -> Array:
    array = np.full(shape, usual)
    array[np.unpackbits(mask, count=array.size).view(bool).reshape(shape)] = others
    return array


def unpack(value: Any) -> Any:
    if not is_record(value):
        return _inside(value, unpack)
    name = value["record"]
    _require_layout(name, value["fields"])
    make = _expanded if name == _COMPACT else _BY_NAME[name]
    record = make(**unpack(value["fields"]))
    if hasattr(record, "check_loaded"):
        record.check_loaded()
    return record


def _require_layout(record: str, inside: dict[str, Any]) -> None:
    require_intact(record in LAYOUT, f"there is no kind of record called {record!r}")
    odd_fields = sorted(set(LAYOUT[record]).symmetric_difference(inside))
    require_intact(not odd_fields, f"its {record} lacks, or should not have, {odd_fields}")


def _inside(value: Any, convert: Callable[[Any], Any]) -> Any:
    if type(value) is dict:
        return {key: convert(each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(convert, value))
    return value


def require_intact(is_intact: Any, what: str) -> None:
    if not is_intact:
        raise ValueError(
            f"The saved file is damaged: {what}. Restore it from a copy, or fit the model again."
        )


def are_indices(values: Array, stop: Any) -> bool:
    """Say whether they are integers from 0 up to `stop`, which is left out."""
    return values.dtype.kind in "iu" and bool(((values >= 0) & (values < stop)).all())


def checksum(saved: Any, start: int = 0) -> int:
    """Cover the numbers and texts of a packed value, on any machine and after any serialiser."""
    if isinstance(saved, np.ndarray) and saved.dtype.kind in "biuf":
        little_endian = np.ascontiguousarray(saved, saved.dtype.newbyteorder("<"))
        return crc32(little_endian.tobytes(), start)
    if isinstance(saved, np.ndarray | np.generic):
        return checksum(saved.tolist(), start)
    if isinstance(saved, str | int | float):
        return crc32(str(saved).encode(errors="surrogatepass"), start)
    if type(saved) in (dict, list, tuple):
        for each in saved.items() if type(saved) is dict else saved:
            start = checksum(each, start)
    return start


def sealed(state: dict[str, Any], covered: Any) -> dict[str, Any]:
    """Return the state as it is saved. `covered` is the part of it that `unsealed` checks."""
    return state | {"format_version": FORMAT_VERSION, "checksum": checksum(covered)}


def unsealed(saved: dict[str, Any], covered: Any, what: str) -> tuple[dict[str, Any], int]:
    """Invert `sealed`, and return the number of the format too."""
    state = dict(saved)
    version = state.pop("format_version", None)
    check_format(version, what)
    if version >= _FIRST_SEALED_FORMAT:
        is_intact = state.pop("checksum", None) == checksum(covered)
        require_intact(is_intact, f"the {what} does not match its checksum")
    return state, version


def check_format(version: object, what: str) -> None:
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"This is not a saved {what}: its format_version is {version!r}.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {what} was saved in format {version} by a newer cbound_sklearn. This release "
            f"reads formats up to {FORMAT_VERSION}: upgrade cbound_sklearn to open it."
        )
