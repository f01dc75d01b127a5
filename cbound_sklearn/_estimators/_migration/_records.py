"""Walk through the saved records of an older format, and open them."""

from collections.abc import Callable
from typing import Any


def each_record(saved: Any, update: Callable[[str, Fields], None]) -> Any:
    """Return a copy in which `update` has changed the fields of each record, the inmost first."""
    if type(saved) is dict and saved.keys() == {"record", "fields"}:
        inside = each_record(saved["fields"], update)
        update(saved["record"], inside)
        return saved | {"fields": inside}
    if type(saved) is dict:
        return {key: each_record(each, update) for key, each in saved.items()}
    if type(saved) in (list, tuple):
        return type(saved)(each_record(each, update) for each in saved)
    return saved


Fields = dict[str, Any]
