"""x"""

from dataclasses import replace
from typing import Any

from ..._certificates._guards import GROUPS_OF_A_SEARCH
from ..._certificates._wording import WARNING, warnings_in
from ..._data._profile import SeenColumns
from ..._utils._saving import unpack
from ._format_3 import from_format_3, update_outline
from ._records import Fields, each_record

# By record, the fields of format 2 that have another name now.
_RENAMED = {
    "vote": {"sharpness": "slope", "blind_sharpness": "prior_slope"},
    "inner_vote": {"sharpness": "slope"},
    "stream": {"reserved": "bound_rows"},
    "forest": {"tests": "splits"},
}


def from_format_2(fitted: Fields, params: Fields) -> Fields:
    # There was an outline before each of the user's estimators, and our own voters watched levels.
    outlines = []

    def update(record: str, inside: Fields) -> None:
        outline = inside.pop("outline", None)
        if outline:
            outlines.append(dict(enumerate(unpack(outline["fields"]["fields"]))))
        for old in _RENAMED.get(record, {}).keys() & inside.keys():
            inside[_RENAMED[record][old]] = inside.pop(old)
        if "remarks" in inside:
            _sort_remarks(record, inside)
        if record == "field":
            inside["strays_are_gaps"] = inside["is_loose"]

    fitted = from_format_3(each_record(fitted, update))
    vote: Any = fitted.get("vote")
    if vote:
        grouped = vote.provenance.grouped or bool(
            vote.certificate and vote.certificate.inputs["grouped"]
        )
        provenance = replace(vote.provenance, grouped=grouped)
        objective = vote.objective or params["objective"]
        fitted["vote"] = replace(vote, provenance=provenance, objective=objective)
    schema = None if outlines else vote.voters.schema
    if outlines:
        known = outlines[0]
    elif schema:
        known = schema.fields
    else:
        known = {}
    names = list(fitted["columns"].get("feature_names_in_", ())) or None
    known = {j: each for j, each in known.items() if each}
    outline: Fields = {"fields": known, "as_given": bool(outlines)}
    update_outline(outline)
    seen = SeenColumns(names, **outline)
    return fitted | {"columns": fitted["columns"] | {"_seen_columns": seen}}


def _sort_remarks(record: str, inside: Fields) -> None:
    """They held the warnings for which a certificate is now withheld.

    The next certificate of such a stream is withheld, and `certify` still refuses a vote whose
    search kept its groups.
    """
    inside["notes"] = notes = inside.pop("remarks")
    if record == "stream":
        inside["reasons"] = [note.removeprefix(WARNING) for note in warnings_in(notes)]
        inside["notes"] = [note for note in notes if not note.startswith(WARNING)]
        inside["is_weighted"] = True  # it may have been
    elif any(note.startswith(f"{WARNING}The search was given groups") for note in notes):
        provenance = inside["provenance"]["fields"] | {"leak": GROUPS_OF_A_SEARCH}
        inside["provenance"] = {"record": "provenance", "fields": provenance}
