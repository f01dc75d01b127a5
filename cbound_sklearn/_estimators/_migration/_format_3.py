"""Open format 3.

A model kept what it had measured in fields of its own, and its counts in the certificate. Its
profile was an "outline", with a field for each column and the shares by which it judged a batch.
"""

from dataclasses import replace

from ..._data._notation import masked
from ..._data._profile import FEW_CATEGORIES, CategoryProfile, kind_of_categories, type_in_words
from ._records import Fields, each_record, open_records, rename_fields

_MEASURED = "evidence", "record", "calibrated_evidence", "sweep"


def from_format_3(fitted: Fields) -> Fields:
    opened = dict(open_records(each_record(fitted, _update_record)))
    _rename_profile(opened["columns"])
    return opened


def _update_record(record: str, inside: Fields) -> str | None:
    if record == "outline":
        update_outline(inside)
        return "table_profile"
    if record == "notation":
        # The example was a real cell.
        inside["example"] = masked(inside["example"])
    elif record == "provenance":
        # The labels let anyone look up that of a row.
        sketch = open_records(inside.get("sketch"))
        inside["sketch"] = sketch and sketch.without_labels()
    elif record == "stream":
        _rename_profile(inside.get("columns") or {})
    elif record in ("vote", "certified_rule"):
        _gather_samples(inside)
    return None


def _rename_profile(columns: Fields) -> None:
    rename_fields(columns, {"_seen_columns": "_profile"})


def _gather_samples(inside: Fields) -> None:
    """Put what was measured on each sample together with the certificate's counts of it."""
    on_all_rows = {name: inside.pop(name) for name in _MEASURED if name in inside}
    measured = [on_all_rows]
    on_distinct_rows = inside.pop("distinct", None)
    if on_distinct_rows:
        measured.append(on_distinct_rows["fields"])
    for each in measured:
        sweep = each.pop("sweep", None)
        each["sweeps"] = [sweep] if sweep else []

    certificate = inside.get("certificate")
    counted = certificate._samples if certificate else []
    inside["samples"] = [
        replace(sample, **open_records(each))
        for sample, each in zip(counted, measured, strict=False)
    ]


def update_outline(inside: Fields) -> None:
    """Give an outline the fields of a `TableProfile`."""
    known = open_records(inside.pop("fields"))
    shares = inside.pop("shares", {})
    as_given = inside.pop("as_given")
    n_rows = inside.pop("n_rows", 0)
    inside.pop("gap_shares", None)
    categories = {}
    types = {}
    for j, each in known.items():
        if each.categories:
            # The last share is that of missing values.
            has_missing = j not in shares or bool(shares[j][-1])
            has_few_categories = (
                len(each.categories) <= FEW_CATEGORIES and (each.unlisted or 0) < 0.05
            )
            kind = kind_of_categories(each.categories)
            categories[j] = CategoryProfile(
                field=each,
                as_given=as_given,
                kind=kind,
                has_missing=has_missing,
                has_few_categories=has_few_categories,
                tolerated=[],
            )
        elif as_given and not each.unlisted:
            types[j] = type_in_words(each.kind, each.zone)
    inside.update(categories=categories, types=types, is_unsure=not n_rows)
