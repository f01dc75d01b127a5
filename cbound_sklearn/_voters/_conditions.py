"""Conditions on a feature's bins, in words."""

from datetime import timedelta
from itertools import compress

import numpy as np

from .._data._cells import CLOCK, DURATION, TIME
from .._data._columns import RANK
from .._utils import Array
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


def condition(binning: Binning, feature: int, mask: Array) -> str:
    """Say when a row is in one of the feature's bins that `mask` marks."""
    name, has_gaps = binning.schema.names[feature], binning.has_gaps[feature]
    marked = mask[: binning.starts[feature + 1] - binning.starts[feature]].astype(bool)
    if marked.all() or not marked.any():
        return "always" if marked.all() else "never"
    if binning.is_numeric[feature]:
        gap = int(binning.middle[feature]) + 1
        takes_gaps = has_gaps and marked[gap]
        parts = _intervals(binning, feature, np.delete(marked, gap) if has_gaps else marked)
    else:
        takes_gaps, takes_others = marked[-2:]
        known = binning.schema[feature].levels or []
        if takes_gaps and takes_others and (~marked).sum() == 1:
            return f"{name} ≠ {known[marked.argmin()]}"
        levels = [*map(str, compress(known, marked))]
        listed = f"= {levels[0]}" if len(levels) == 1 else f"in {{{', '.join(levels)}}}"
        parts = [f"{name} {listed}"] * bool(levels)
        if takes_others:
            parts.append("unlisted" if parts else f"{name} is unlisted")
    if takes_gaps:
        parts.append("missing" if parts else f"{name} is missing")
    return " or ".join(parts)


def _intervals(binning: Binning, feature: int, marked: Array) -> list[str]:
    name, parts = binning.schema.names[feature], []
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    for first, stop in edges.reshape(-1, 2).tolist():
        low = threshold_text(binning, feature, first - 1) if first else None
        high = threshold_text(binning, feature, stop - 1) if stop < len(marked) else None
        if high is None:
            parts.append(f"{name} is present" if low is None else f"{name} > {low}")
        else:
            parts.append(f"{name} ≤ {high}" if low is None else f"{low} < {name} ≤ {high}")
    return parts
