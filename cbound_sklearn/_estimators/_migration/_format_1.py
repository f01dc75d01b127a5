"""Bring format 1 up to format 2.

Format 1 has no record of its bound rows, so it has no baseline, calibrated bounds or further
claims, and new rows are checked by their labels alone. It has no sketch of its rows, no digests of
steps and no types of columns, and knows each category by one spelling.
"""

from dataclasses import MISSING, fields

from ..._certificates._named_bounds import NAMED_BOUNDS, MarginGrid, bounds_that_hold
from ..._data._cells import TIME
from ..._data._columns import CATEGORICAL
from ..._data._field import Field
from ..._data._schema import Schema
from ._records import Fields, each_record
from ._untyped_field import UntypedField


def from_format_1(fitted: Fields) -> Fields:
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

    return dict(each_record(fitted, update))


def _pop_schema(inside: Fields) -> Schema:
    """What was known of the columns stood in lists, inside a binning or an encoding."""
    categories = inside.pop("levels")
    dates = inside.pop("is_date", [0] * len(categories))
    origins = inside.pop("origins", [0] * len(categories))
    unusual: dict[int, Field] = {}
    for column, (listed, is_date, origin) in enumerate(
        zip(categories, dates, origins, strict=True)
    ):
        if listed is not None:
            unusual[column] = Field(CATEGORICAL, listed)
        elif is_date:
            unusual[column] = Field(TIME, origin=origin)
        elif origin:
            unusual[column] = UntypedField(origin=origin)
    return Schema(len(categories), inside.pop("names", None), unusual, UntypedField())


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
