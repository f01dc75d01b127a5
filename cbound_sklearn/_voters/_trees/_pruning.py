"""Bin new rows by only those thresholds that some tree asks about, which is much faster."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._matrices._forest import Forest
from ..._utils import Array
from .._binning import Binning


@dataclass(frozen=True)
class _Pruned(Binning):
    # A gap must stay where it was, and that may no longer be the middle.
    old_middle: Array

    @cached_property
    def middle(self) -> Array:
        return self.old_middle


def pruned(binning: Binning, columns: Array, forest: Forest) -> tuple[Binning, Forest]:
    """Return coarser bins, and the same trees reading those."""
    masks, counts = forest.masks.copy(), np.zeros_like(binning.n_thresholds)
    thresholds, middle = [np.zeros(0)], np.zeros_like(binning.middle)
    for feature in np.unique(forest.features).tolist():
        if not binning.is_numeric[column := int(columns[feature])]:
            continue
        tests, cuts = np.flatnonzero(forest.features == feature), binning.cuts(column)
        old_middle, has_gaps = int(binning.middle[column]), binning.has_gaps[column]
        bins = np.arange(len(cuts) + 1)
        bins += (bins > old_middle) & has_gaps
        is_used = np.diff(masks[np.ix_(tests, bins)]).sum(axis=0) > 0
        thresholds.append(cuts[is_used])
        counts[column], middle[column] = is_used.sum(), is_used[:old_middle].sum()
        kept = bins[np.append(True, is_used)]
        kept = np.insert(kept, int(middle[column]) + 1, old_middle + 1) if has_gaps else kept
        masks[tests] = masks[np.ix_(tests, np.pad(kept, (0, 256 - len(kept)), "edge"))]
    coarse = _Pruned(binning.schema, np.concatenate(thresholds), counts, binning.has_gaps, middle)
    return coarse, replace(forest, packed_masks=np.packbits(masks, axis=1))
