"""Open a saved estimator of any format. Nothing else in the package knows the older ones.

Certificates stay as they were issued. What an older format did not keep is left at the default of
its field, which the rest of the package reads as "not known":

- Format 1 has no record of its bound rows, so it has no baseline, calibrated bounds or further
  claims, and new rows are checked by their labels alone. It has no sketch of its rows, no digests
  of steps and no types of columns, and knows each level by one spelling.
- Format 2 has no count of rows for `SeenColumns`, which then only warns. Its trees have no
  validation scores, its digests of steps cover numbers alone, and its streams have no sums by
  class, so that a rare class gets an offset there and is not weighed up.
"""

from collections.abc import Callable
from dataclasses import MISSING, fields, replace
from typing import Any

from .._certificates._guards import GROUPS_OF_A_SEARCH
from .._certificates._named_bounds import NAMED_BOUNDS, MarginGrid, bounds_that_hold
from .._certificates._wording import WARNING, warnings_in
from .._data._cells import TIME, masked
from .._data._columns import CATEGORY
from .._data._field import ORDERED, Field
from .._data._profile import FEW_LEVELS, SeenColumns, SeenLevels, kind_of_levels, type_in_words
from .._data._schema import Schema
from .._utils._checks import is_one_of
from .._utils._saving import unpack, unsealed
from .._voters._precomputed import Precomputed

Fields = dict[str, Any]
# By record, the fields of format 2 that have another name now.
_RENAMED = {
    "vote": {"sharpness": "slope", "blind_sharpness": "prior_slope"},
    "inner_vote": {"sharpness": "slope"},
    "stream": {"reserved": "bound_rows"},
    "forest": {"tests": "splits"},
}
_MEASURED = "evidence", "record", "calibrated_evidence", "sweep"


def read_state(state: Fields) -> tuple[Fields, Fields | None]:
    """Return the parameters, and the fitted state as today's objects if there is any."""
    params, version = unsealed(state, state.get("fitted"), "model")
    fitted = params.pop("fitted", None)
    if version < 3 and "voters" in params:
        params["scaling"] = None
    if version < 4 and is_one_of(params.get("voters"), ["precomputed"]):
        params["voters"] = Precomputed()
    if version < 4 and is_one_of(params.get("voters"), ["precomputed_scores"]):
        params["voters"] = Precomputed("scores")
    if version < 4 and "estimator" in params:
        params["metrics"] = None
    if fitted is None or version == 4:
        return params, unpack(fitted)
    if version == 3:
        return params, _from_format_3(fitted)
    return params, _from_format_2(_from_format_1(fitted) if version == 1 else fitted, params)


def _each_record(saved: Any, update: Callable[[str, Fields], None]) -> Any:
    """Return a copy in which `update` has changed the fields of each record, the inmost first."""
    if type(saved) is dict and saved.keys() == {"record", "fields"}:
        inside = _each_record(saved["fields"], update)
        update(saved["record"], inside)
        return saved | {"fields": inside}
    if type(saved) is dict:
        return {key: _each_record(each, update) for key, each in saved.items()}
    if type(saved) in (list, tuple):
        return type(saved)(_each_record(each, update) for each in saved)
    return saved


def _from_format_3(fitted: Fields) -> Fields:
    """A model kept what it had measured in fields of its own, and its counts in the certificate."""

    def update(record: str, inside: Fields) -> None:
        if record == "outline":
            _update_outline(inside)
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

    return dict(unpack(_each_record(fitted, update)))


def _update_outline(inside: Fields) -> None:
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


def _from_format_2(fitted: Fields, params: Fields) -> Fields:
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

    fitted = _from_format_3(_each_record(fitted, update))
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
    _update_outline(outline)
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


def _from_format_1(fitted: Fields) -> Fields:
    def update(record: str, inside: Fields) -> None:
        if record in ("binning", "encoding"):
            inside["schema"] = _pop_schema(inside)
        elif record == "vote":
            inside["pilot_coef"] = inside.pop("prior_coef")
            inside["objective"] = None
            flat = inside["evidence"]
            n_classes = len(inside["classes"])
            inside["evidence"] = _typed_evidence(flat, n_classes) if flat else {}
        elif record == "stream":
            _update_stream(inside)

    return dict(_each_record(fitted, update))


def _pop_schema(inside: Fields) -> Schema:
    """What was known of the columns stood in lists, inside a binning or an encoding."""
    levels = inside.pop("levels")
    dates = inside.pop("is_date", [0] * len(levels))
    origins = inside.pop("origins", [0] * len(levels))
    unusual = {
        j: Field(TIME if date else ORDERED, origin=origin)
        if each is None
        else Field(CATEGORY, each)
        for j, (each, date, origin) in enumerate(zip(levels, dates, origins, strict=True))
        if each is not None or date or origin
    }
    return Schema(len(levels), inside.pop("names", None), unusual, Field(ORDERED))


def _typed_evidence(flat: Fields, n_classes: int) -> Fields:
    """There was one dict, in which a named bound held if all of its keys were there."""
    if not flat["n_samples"] and "margin" in flat:  # nothing was measured, and it was left empty
        flat = flat | {"margin": {each.name: [] for each in fields(MarginGrid)}}
    flat = {"error": 1.0} | flat
    out_of_bag = flat["statistics"]["n_pair_samples"] is not None
    held = bounds_that_hold(unseen="unseen" in flat, out_of_bag=out_of_bag, n_classes=n_classes)
    kinds = {name: NAMED_BOUNDS[name].evidence_type for name in held}
    return {
        name: kind.read(flat)
        for name, kind in kinds.items()
        if all(each.name in flat for each in fields(kind) if each.default is MISSING)
    }


def _update_stream(stream: Fields) -> None:
    settings = stream["settings"]["fields"]
    signed = stream["role"][0] == "features"
    route = settings["certification"]
    # Such a stream kept its sums and its bound rows apart exactly as a holdout does.
    if route and signed and settings["objective"] == "c_bound" and settings["alpha"] is None:
        route = "holdout"
    if stream["moments"] is not None:
        sums = {key: stream["moments"]["fields"][key] for key in ("gram", "cross", "total")}
        stream["moments"] = {"record": "moments", "fields": sums}
    stream.pop("n_summed", None)
    stream.update(
        role=[signed, stream["role"][1]], certification=route, reserved=stream.pop("bound")
    )
