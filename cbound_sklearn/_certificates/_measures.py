"""Plain estimates of how a model performs, such as its AUC. No claim rests on them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._data._few_rows import FEWEST_SHOWN_ROWS
from .._utils._arrays import Array, PerRow
from .._utils._saving import saved_as
from ._counts import Confusion

_N_CALIBRATION_BANDS = 10
_MOST_MEASURED_CLASSES = 30
_CALIBRATION_STANDARD_ERRORS = 2.0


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
    # For two classes, the largest distance between the distributions of their scores.
    ks: float | None = None
    # The mean squared error of the probabilities. It is summed over the classes and halved, which
    # for two is that of either.
    brier: float | None = None

    @property
    def shown_calibration(self) -> list[list[float]]:
        """The bands of `calibration`, joined until none has too few rows to be shown."""
        joined: list[list[float]] = []
        n_left = self.n_rows
        for band in self.calibration:
            must_join = joined and min(joined[-1][0], n_left) < FEWEST_SHOWN_ROWS
            n_left -= int(band[0])
            if must_join:
                both = np.array([joined.pop(), band])
                sizes = both[:, 0]
                means = np.average(both[:, 1:], axis=0, weights=sizes)
                band = [int(sizes.sum()), *means.tolist()]
            joined.append(band)
        return joined if self.n_rows >= FEWEST_SHOWN_ROWS else []

    @property
    def gini(self) -> float | None:
        return None if self.auc is None else 2 * self.auc - 1

    @classmethod
    def of(cls, truth: PerRow, scores: PerRow | None, chances: Array | None) -> Self:
        """Without `chances`, the `scores` must rise toward the second of two classes."""
        if chances is None or not len(truth) or not np.isfinite(chances).all():
            auc, ks = (None, None) if scores is None else _ranking(scores, truth == 1)
            return cls(len(truth), auc, [], ks)
        own = chances[np.arange(len(truth)), truth]
        squared_errors = 1 + np.einsum("ij,ij->i", chances, chances) - 2 * own
        brier = float(squared_errors.mean() / 2)
        width = chances.shape[1]
        if width == 2:
            is_second = truth == 1
            auc, ks = _ranking(chances[:, 1], is_second)
            return cls(len(truth), auc, _bands(chances[:, 1], is_second), ks, brier)

        codes = range(width) if width <= _MOST_MEASURED_CLASSES else ()
        by_class = [_ranking(chances[:, code], truth == code)[0] for code in codes]
        known = [auc for auc in by_class if auc is not None]
        bands = _bands(chances.max(axis=1), chances.argmax(axis=1) == truth)
        mean_auc = float(np.mean(known)) if known else None
        return cls(len(truth), mean_auc, bands, None, brier)


@dataclass(frozen=True)
class Performance:
    """The headline measures, with the sizes that say how far chance could move them."""

    n_units: float
    n_rarer: float
    error: float
    auc: float | None
    brier: float | None

    @classmethod
    def of(cls, confusion: Confusion, measures: Measures) -> Self:
        n_rarer = confusion.total - confusion.margins[:, 0].max()
        error = confusion.error().observed or 0.0
        return cls(confusion.total, float(n_rarer), error, measures.auc, measures.brier)

    def on_at_most(self, n_units: float) -> Self:
        share = min(n_units / self.n_units, 1.0)
        return replace(self, n_units=share * self.n_units, n_rarer=share * self.n_rarer)

    def declines(self, then: "Performance") -> list[str]:
        """Say what is clearly worse. It only names a change that a test has already shown."""
        sizes = (then.n_units, self.n_units)
        found = []
        # Each has about the variance of so many times as many coin tosses.
        rarer_sizes = (2 * then.n_rarer, 2 * self.n_rarer)
        doubled_sizes = (2 * then.n_units, 2 * self.n_units)
        measures = [
            ("error", ".1%", 1, then.error, self.error, sizes),
            ("AUC", ".3f", -1, then.auc, self.auc, rarer_sizes),
            ("Brier score", ".3f", 1, then.brier, self.brier, doubled_sizes),
        ]
        for name, form, sign, old, new, tosses in measures:
            if old is None or new is None or min(tosses) <= 0:
                continue
            pooled = np.average([old, new], weights=tosses)
            variance_of_a_toss = max(pooled * (1 - pooled), 0)
            variance = variance_of_a_toss * (1 / tosses[0] + 1 / tosses[1])
            if sign * (new - old) > _CALIBRATION_STANDARD_ERRORS * variance**0.5:
                found.append(f"The {name} went from {old:{form}} to {new:{form}}.")
        return found


def _ranking(scores: PerRow, is_positive: PerRow) -> tuple[float | None, float | None]:
    """Return the AUC and KS. This runs in every fit, where scikit-learn's checks would be slow."""
    positives = np.sort(scores[is_positive])
    negatives = np.sort(scores[~is_positive])
    if not (len(positives) and len(negatives)):
        return None, None
    sides: Any = "left", "right"
    others = np.array([np.searchsorted(negatives, positives, s) for s in sides]) / len(negatives)
    own = np.array([np.searchsorted(positives, positives, s) for s in sides]) / len(positives)
    return float(others.mean()), float(np.abs(others - own).max())


def binned_auc(by_class: Array) -> float | None:
    """Return the AUC of scores that are known by their bins alone."""
    negatives, positives = by_class
    n_pairs = negatives.sum() * positives.sum()
    if not n_pairs:
        return None
    return float(positives @ (negatives.cumsum() - negatives / 2) / n_pairs)


def _bands(chances: Array, happened: PerRow) -> list[list[float]]:
    ranks = (len(chances) * np.arange(1, _N_CALIBRATION_BANDS) - 1) // _N_CALIBRATION_BANDS
    cuts = np.sort(chances)[ranks]
    bands = np.searchsorted(cuts, chances)
    sizes = np.bincount(bands)
    expected = np.bincount(bands, chances)
    observed = np.bincount(bands, happened)
    found = []
    for band in np.flatnonzero(sizes):
        size = int(sizes[band])
        found.append([size, float(expected[band] / size), float(observed[band] / size)])
    return found
