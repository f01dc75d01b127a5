"""How well scores rank rows and match frequencies. These are measured, and guarantee nothing."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._certificates._confusion import Confusion
from .._utils import Array, saved_as

_N_BANDS = 10
_MOST_CLASSES = 30
_STANDARD_ERRORS = 2.0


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
    # From format 3 on. For two classes, the largest gap between the distributions of their scores.
    ks: float | None = None
    # The mean squared error of the probabilities. It is summed over the classes and halved, which
    # for two is that of either.
    brier: float | None = None

    @property
    def gini(self) -> float | None:
        return None if self.auc is None else 2 * self.auc - 1

    @classmethod
    def of(cls, truth: Array, scores: Array | None, chances: Array | None) -> Self:
        """Without `chances`, the `scores` must rise toward the second of two classes."""
        if chances is None or not len(truth) or not np.isfinite(chances).all():
            auc, ks = (None, None) if scores is None else _ranking(scores, truth == 1)
            return cls(len(truth), auc, [], ks)
        own = chances[np.arange(len(truth)), truth]
        brier = float((1 + np.einsum("ij,ij->i", chances, chances) - 2 * own).mean() / 2)
        if (width := chances.shape[1]) == 2:
            auc, ks = _ranking(chances[:, 1], is_second := truth == 1)
            return cls(len(truth), auc, _bands(chances[:, 1], is_second), ks, brier)
        each = [
            _ranking(chances[:, c], truth == c) for c in range(width * (width <= _MOST_CLASSES))
        ]
        known = [auc for auc, _ in each if auc is not None]
        bands = _bands(chances.max(axis=1), chances.argmax(axis=1) == truth)
        return cls(len(truth), float(np.mean(known)) if known else None, bands, None, brier)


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

    def declines(self, then: "Performance") -> list[str]:
        """Say what is clearly worse. It only names a change that a test has already shown."""
        sizes, found = (then.n_units, self.n_units), []
        # Each has about the variance of so many times as many coin tosses.
        for name, form, sign, old, new, tosses in (
            ("error", ".1%", 1, then.error, self.error, sizes),
            ("AUC", ".3f", -1, then.auc, self.auc, (2 * then.n_rarer, 2 * self.n_rarer)),
            ("Brier score", ".3f", 1, then.brier, self.brier, (2 * sizes[0], 2 * sizes[1])),
        ):
            if old is not None and new is not None and min(tosses) > 0:
                pooled = np.average([old, new], weights=tosses)
                variance = max(pooled * (1 - pooled), 0) * (1 / tosses[0] + 1 / tosses[1])
                if sign * (new - old) > _STANDARD_ERRORS * variance**0.5:
                    found.append(f"The {name} went from {old:{form}} to {new:{form}}.")
        return found


def _ranking(scores: Array, is_positive: Array) -> tuple[float | None, float | None]:
    """Return the AUC and KS. This runs in every fit, where scikit-learn's checks would be slow."""
    positives, negatives = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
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
    return float(positives @ (negatives.cumsum() - negatives / 2) / n_pairs) if n_pairs else None


def _bands(chances: Array, happened: Array) -> list[list[float]]:
    cuts = np.sort(chances)[(len(chances) * np.arange(1, _N_BANDS) - 1) // _N_BANDS]
    bands = np.searchsorted(cuts, chances)
    sizes, *sums = (np.bincount(bands, values) for values in (None, chances, happened))
    return [
        [int(sizes[band]), *(float(total[band] / sizes[band]) for total in sums)]
        for band in np.flatnonzero(sizes)
    ]
