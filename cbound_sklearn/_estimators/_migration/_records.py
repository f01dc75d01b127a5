"""Walk through the saved records of an older format, and open them."""

from collections.abc import Callable
from typing import Any

from ..._utils._saving import default_fields, is_record, unpack
from ._untyped_field import NUMBERS_OR_DATES

Fields = dict[str, Any]

# By record, the fields that had another name up to format 3.
_RENAMED_IN_FORMAT_4 = {
    "field": {"levels": "categories", "strays_are_gaps": "strays_are_missing"},
    "binning": {"has_gaps": "has_missing", "level_bins": "category_bins"},
    "encoding": {"has_gaps": "has_missing"},
    "column_bins": {"has_gaps": "has_missing"},
}


def each_record(saved: Any, update: Callable[[str, Fields], str | None]) -> Any:
    """Return a copy in which `update` has changed the fields of each record, the inmost first.

    If `update` returns a name, the record gets it.
    """
    if is_record(saved):
        inside = each_record(saved["fields"], update)
        new_name = update(saved["record"], inside)
        return {"record": new_name or saved["record"], "fields": inside}
    if type(saved) is dict:
        return {key: each_record(each, update) for key, each in saved.items()}
    if type(saved) in (list, tuple):
        return type(saved)(each_record(each, update) for each in saved)
    return saved


def rename_fields(inside: Fields, new_names: dict[str, str]) -> None:
    for old, new in new_names.items():
        if old in inside:
            inside[new] = inside.pop(old)


def open_records(saved: Any) -> Any:
    """Unpack records that differ from today's only in the names of fields, or by lacking some."""
    return unpack(each_record(saved, _to_todays_layout))


def _to_todays_layout(record: str, inside: Fields) -> str:
    rename_fields(inside, _RENAMED_IN_FORMAT_4.get(record, {}))
    if record == "field" and inside.get("kind") == NUMBERS_OR_DATES:
        record = "untyped_field"
    for name, default in default_fields(record).items():
        inside.setdefault(name, default)
    return record
