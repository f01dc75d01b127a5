"""How well scores rank rows and match frequencies. These are measured, and guarantee nothing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._utils import Array, saved_as

_N_BANDS = 10
_MOST_CLASSES = 30


@saved_as("measures")
@dataclass(frozen=True)
class Measures:
    """Each row counts once, whatever its group."""

    n_rows: int
    # With more than two classes, the mean of each against the rest.
    auc: float | None
    # [rows, mean probability, observed share] for bands of about equal size. The probability is
    # that of the second of two classes, and otherwise that of the likeliest class.
    calibration: list[list[float]]

    @classmethod
    def of(cls, truth: Array, scores: Array | None, chances: Array | None) -> Self:
        """Without `chances`, the `scores` must rise toward the second of two classes."""
        if chances is None or not len(truth) or not np.isfinite(chances).all():
            return cls(len(truth), None if scores is None else _auc(scores, truth == 1), [])
        if (width := chances.shape[1]) == 2:
            is_second = truth == 1
            return cls(len(truth), _auc(chances[:, 1], is_second), _bands(chances[:, 1], is_second))
        each = [_auc(chances[:, c], truth == c) for c in range(width * (width <= _MOST_CLASSES))]
        known = [auc for auc in each if auc is not None]
        bands = _bands(chances.max(axis=1), chances.argmax(axis=1) == truth)
        return cls(len(truth), float(np.mean(known)) if known else None, bands)


def _auc(scores: Array, is_positive: Array) -> float | None:
    """This runs in every fit and batch, where scikit-learn's checks would take the longest."""
    positives, negatives = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
    if not (len(positives) and len(negatives)):
        return None
    below, up_to = (np.searchsorted(negatives, positives, side) for side in ("left", "right"))
    return float((below + up_to).mean() / (2 * len(negatives)))


def _bands(chances: Array, happened: Array) -> list[list[float]]:
    cuts = np.sort(chances)[(len(chances) * np.arange(1, _N_BANDS) - 1) // _N_BANDS]
    bands = np.searchsorted(cuts, chances)
    sizes, *sums = (np.bincount(bands, values) for values in (None, chances, happened))
    return [
        [int(sizes[band]), *(float(total[band] / sizes[band]) for total in sums)]
        for band in np.flatnonzero(sizes)
    ]
