"""Open format 2.

It has no count of rows for the `TableProfile`, which then only warns. Its trees have no validation
scores, its digests of steps cover numbers alone, and its streams have no sums by class, so that a
rare class gets an offset there and is not weighed up.
"""

from dataclasses import replace

from ..._certificates._guards import GROUPS_OF_A_SEARCH
from ..._certificates._wording import WARNING, warnings_in
from ..._data._field import Field
from ..._data._profile import TableProfile
from ..._fit._vote import FittedVote
from ._format_3 import from_format_3, update_outline
from ._records import Fields, each_record, open_records, rename_fields

# By record, the fields of format 2 that have another name now.
_RENAMED = {
    "vote": {"sharpness": "slope", "blind_sharpness": "prior_slope"},
    "inner_vote": {"sharpness": "slope"},
    "stream": {"reserved": "bound_rows"},
    "forest": {"tests": "splits"},
}


def from_format_2(fitted: Fields, params: Fields) -> Fields:
    # There was an outline before each of the user's estimators, and our own voters watched
    # categories.
    outlines = []

    def update(record: str, inside: Fields) -> None:
        outline = inside.pop("outline", None)
        if outline:
            outlines.append(dict(enumerate(open_records(outline["fields"]["fields"]))))
        rename_fields(inside, _RENAMED.get(record, {}))
        if "remarks" in inside:
            _sort_remarks(record, inside)
        if record == "field":
            inside["strays_are_gaps"] = inside["is_loose"]

    fitted = from_format_3(each_record(fitted, update))
    if fitted.get("vote"):
        fitted["vote"] = _completed(fitted["vote"], params["objective"])

    if outlines:
        known = outlines[0]
    else:
        schema = fitted["vote"].voters.schema
        known = schema.fields if schema else {}
    columns = fitted["columns"]
    columns["_profile"] = _profile(known, columns, as_given=bool(outlines))
    return fitted


def _completed(vote: FittedVote, objective: str) -> FittedVote:
    """Only the certificate may know of groups, and only the parameters of the objective."""
    is_grouped = vote.provenance.grouped
    if vote.certificate and vote.certificate.inputs["grouped"]:
        is_grouped = True
    provenance = replace(vote.provenance, grouped=is_grouped)
    return replace(vote, provenance=provenance, objective=vote.objective or objective)


def _profile(known: dict[int, Field], columns: Fields, *, as_given: bool) -> TableProfile:
    names = list(columns.get("feature_names_in_", ())) or None
    fields = {column: field for column, field in known.items() if field}
    outline: Fields = {"fields": fields, "as_given": as_given}
    update_outline(outline)
    return TableProfile(names, **outline)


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
