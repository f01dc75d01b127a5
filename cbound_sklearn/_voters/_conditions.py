"""Conditions on a feature's bins, in words."""

from datetime import timedelta

import numpy as np

from .._data._cells import CLOCK, DURATION, TIME
from .._data._columns import RANK
from ._binning import Binning


def threshold_text(binning: Binning, feature: int, rank: int) -> str:
    field, thresholds = binning.schema[feature], binning.cuts(feature)
    value = thresholds[rank]
    if field.kind == TIME:
        return str(np.datetime64(int(np.floor(value)), "s")).removesuffix("T00:00:00")
    if field.kind in (DURATION, CLOCK):
        return "-" * int(value < 0) + str(timedelta(seconds=abs(value)))
    if field.kind == RANK:
        return str((field.levels or [])[int(value)])
    if field.origin:
        return str(field.origin + int(np.floor(value)))
    # Six digits, or as many more as it takes to tell this feature's thresholds apart.
    digits = next(
        digits
        for digits in range(6, 18)
        if len({f"{threshold:.{digits}g}" for threshold in thresholds}) == len(thresholds)
    )
    return f"{value:.{digits}g}"
