"""x"""

from dataclasses import replace

from ..._data._cells import masked
from ..._data._profile import FEW_LEVELS, SeenLevels, kind_of_levels, type_in_words
from ..._utils._saving import unpack
from ._records import Fields, each_record

_MEASURED = "evidence", "record", "calibrated_evidence", "sweep"


def from_format_3(fitted: Fields) -> Fields:
    """A model kept what it had measured in fields of its own, and its counts in the certificate."""

    def update(record: str, inside: Fields) -> None:
        if record == "outline":
            update_outline(inside)
        if record == "notation":  # it was a real cell
            inside["example"] = masked(inside["example"])
        if record == "provenance":  # they let anyone look up the label of a row
            sketch = unpack(inside.get("sketch"))
            inside["sketch"] = sketch and sketch.without_labels()
        if record not in ("vote", "certified_rule"):
            return
        kept = [{name: inside.pop(name) for name in _MEASURED if name in inside}]
        distinct = inside.pop("distinct", None)
        if distinct:
            kept.append(distinct["fields"])
        for measured in kept:
            measured["sweeps"] = list(filter(None, [measured.pop("sweep", None)]))
        certificate = inside.get("certificate")
        counted = certificate._samples if certificate else []
        inside["samples"] = [
            replace(sample, **unpack(measured))
            for sample, measured in zip(counted, kept, strict=False)
        ]

    return dict(unpack(each_record(fitted, update)))


def update_outline(inside: Fields) -> None:
    """It had a field for each column, and the shares by which it judged a whole batch."""
    known = unpack(inside.pop("fields"))
    shares = inside.pop("shares", {})
    as_given = inside.pop("as_given")
    n_rows = inside.pop("n_rows", 0)
    inside.pop("gap_shares", None)
    levels = {}
    types = {}
    for j, each in known.items():
        if each.levels:
            # The last share is that of missing values.
            has_gaps = j not in shares or bool(shares[j][-1])
            has_few_levels = len(each.levels) <= FEW_LEVELS and (each.unlisted or 0) < 0.05
            kind = kind_of_levels(each.levels)
            levels[j] = SeenLevels(
                field=each,
                as_given=as_given,
                kind=kind,
                has_gaps=has_gaps,
                has_few_levels=has_few_levels,
                tolerated=[],
            )
        elif as_given and not each.unlisted:
            types[j] = type_in_words(each.kind, each.zone)
    inside.update(levels=levels, types=types, is_unsure=not n_rows)
