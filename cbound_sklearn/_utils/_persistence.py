"""The saved form of fitted state: dicts, lists, arrays and public classes, never a module path.

A record is saved under a name of its own, so that files keep opening after its class has moved.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

FORMAT_VERSION = 2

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
    if type(value) not in _NAMES:
        return _inside(value, pack)
    packed = {field.name: pack(getattr(value, field.name)) for field in fields(value)}
    return {"record": _NAMES[type(value)], "fields": packed}


def unpack(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() == {"record", "fields"}:
        return _BY_NAME[value["record"]](**unpack(value["fields"]))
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
