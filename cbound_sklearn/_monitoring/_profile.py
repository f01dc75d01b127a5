"""What a certificate keeps of fresh rows, so that later ones are compared with these.

It is plain values, in the model's own bins. A certificate may be published, so no figure in it
tells the labels of a few rows.
"""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from .._certificates._counts import Confusion
from .._certificates._measures import Measures
from .._certificates._record import CHANCE_CUTS, Histogram, Record
from .._utils._arrays import Array


def score_cuts_of(own: Record | None) -> Array:
    return CHANCE_CUTS if own is None or own.score_cuts is None else own.score_cuts


def as_profile(fresh: Record, columns: dict[str, Array]) -> dict[str, Any]:
    measures = replace(fresh.measures, calibration=fresh.measures.shown_calibration)
    return {
        "confusion": replace(fresh.confusion, by_group=None).as_inputs(),
        "measures": asdict(measures),
        "scores": None if fresh.score_counts is None else fresh.score_counts.tolist(),
        "columns": {name: counts.tolist() for name, counts in columns.items()},
    }


def as_record(profile: dict[str, Any], own: Record | None) -> Record:
    """Invert `as_profile`. `own` is the model's record, which has the bins."""
    record = Record(Confusion(**profile["confusion"]), Measures(**profile["measures"]), unseen=True)
    if profile["scores"] is not None:
        scores = np.array(profile["scores"])
        record = replace(record, score_cuts=score_cuts_of(own), score_counts=scores)
    listed = [] if own is None else [each.bins for each in own.columns]
    columns = [Histogram(bins, np.array(profile["columns"][bins.name])) for bins in listed]
    return replace(record, columns=columns)
