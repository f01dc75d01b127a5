"""Bring the fitted state of an older format up to date, before it is unpacked."""

from dataclasses import MISSING, fields
from typing import Any

from .._certificates._guards import GROUPS_OF_A_SEARCH
from .._certificates._named_bounds import CLAIMS, MarginGrid, claims_that_hold
from .._certificates._wording import WARNING, warnings_in
from .._data._cells import TIME
from .._data._columns import CATEGORY
from .._data._schema import ORDERED, Field, Schema
from .._data._seen_columns import Outline
from .._utils import unpack

_KEYS = "vote", "stream", "rule"


def migrated(fitted: dict[str, Any], version: int) -> dict[str, Any]:
    fitted = _from_format_1(fitted) if version < 2 else fitted
    if version < 3:
        parts = {key: _from_format_2(key, fitted[key]) for key in _KEYS if fitted.get(key)}
        return _with_one_outline(fitted | parts)
    return fitted


def _with_one_outline(fitted: dict[str, Any]) -> dict[str, Any]:
    """Format 2 had one before each of the user's estimators, and its own voters watched levels."""
    found = []

    def lifted(saved: Any) -> Any:
        if not (isinstance(saved, dict) and saved.keys() == {"record", "fields"}):
            return [*map(lifted, saved)] if type(saved) is list else saved
        inside = dict(saved["fields"])
        if outline := inside.pop("outline", None):
            found.append(dict(enumerate(unpack(outline["fields"]["fields"]))))
        return saved | {"fields": {name: lifted(value) for name, value in inside.items()}}

    fitted = unpack({key: lifted(saved) for key, saved in fitted.items()})
    schema = None if found else fitted["vote"].voters.schema
    known = found[0] if found else schema.fields if schema else {}
    names = [*fitted["columns"].get("feature_names_in_", ())] or None
    outline = Outline(names, {j: each for j, each in known.items() if each}, bool(found))
    return fitted | {"columns": fitted["columns"] | {"_outline": outline}}


def _from_format_2(key: str, saved: dict[str, Any]) -> dict[str, Any]:
    """Its remarks held the warnings for which a certificate is now withheld.

    A certificate stays as it was issued, with them among its notes. The next one of a stream is
    withheld, and `certify` still refuses a vote whose search kept its groups.
    """
    inside = dict(saved["fields"])
    inside["notes"] = notes = inside.pop("remarks")
    if key == "stream":
        inside["reasons"] = [note.removeprefix(WARNING) for note in warnings_in(notes)]
        inside["notes"] = [note for note in notes if not note.startswith(WARNING)]
        inside["is_weighted"] = True  # it may have been
    elif any(note.startswith(f"{WARNING}The search was given groups") for note in notes):
        provenance = inside["provenance"]["fields"] | {"leak": GROUPS_OF_A_SEARCH}
        inside["provenance"] = {"record": "provenance", "fields": provenance}
    return saved | {"fields": inside}


def _from_format_1(fitted: dict[str, Any]) -> dict[str, Any]:
    vote = dict(fitted["vote"]["fields"])
    vote["voters"] = _with_schemas(vote["voters"])
    vote["pilot_coef"] = vote.pop("prior_coef")
    vote["evidence"] = _typed(vote["evidence"], len(vote["classes"])) if vote["evidence"] else {}
    stream = fitted["stream"] and {
        "record": "stream",
        "fields": _stream(fitted["stream"]["fields"]),
    }
    return fitted | {"vote": {"record": "vote", "fields": vote}, "stream": stream}


def _with_schemas(saved: Any) -> Any:
    """Format 1 kept what it knew of the columns in lists, inside a binning or an encoding."""
    if not (isinstance(saved, dict) and saved.keys() == {"record", "fields"}):
        return saved
    inside = {name: _with_schemas(value) for name, value in saved["fields"].items()}
    if saved["record"] in ("binning", "encoding"):
        levels = inside.pop("levels")
        dates, origins = (inside.pop(name, [0] * len(levels)) for name in ("is_date", "origins"))
        unusual = {
            j: Field(CATEGORY, each)
            if each is not None
            else Field(TIME if date else ORDERED, origin=origin)
            for j, (each, date, origin) in enumerate(zip(levels, dates, origins, strict=True))
            if each is not None or date or origin
        }
        inside["schema"] = Schema(len(levels), inside.pop("names", None), unusual, Field(ORDERED))
    return {"record": saved["record"], "fields": inside}


def _typed(flat: dict[str, Any], n_classes: int) -> dict[str, Any]:
    """Format 1 had one dict, in which a claim held if all of its keys were there."""
    if not flat["n_samples"] and "margin" in flat:  # nothing was measured, and it was left empty
        flat = flat | {"margin": {each.name: [] for each in fields(MarginGrid)}}
    flat = {"error": 1.0} | flat
    out_of_bag = flat["statistics"]["n_pair_samples"] is not None
    held = claims_that_hold(unseen="unseen" in flat, out_of_bag=out_of_bag, n_classes=n_classes)
    kinds = {name: CLAIMS[name].evidence_type for name in held}
    return {
        name: kind.read(flat)
        for name, kind in kinds.items()
        if all(each.name in flat for each in fields(kind) if each.default is MISSING)
    }


def _stream(old: dict[str, Any]) -> dict[str, Any]:
    stream = {key: value for key, value in old.items() if key not in ("bound", "n_summed")}
    settings, signed = old["settings"]["fields"], old["role"][0] == "features"
    route = settings["certification"]
    # Such a stream kept its sums and its reserved rows apart exactly as a holdout does.
    if route and signed and settings["objective"] == "c_bound" and settings["alpha"] is None:
        route = "holdout"
    if old["moments"] is not None:
        sums = {key: old["moments"]["fields"][key] for key in ("gram", "cross", "total")}
        stream["moments"] = {"record": "moments", "fields": sums}
    role = [signed, old["role"][1]]
    return stream | {"role": role, "certification": route, "reserved": old["bound"]}
