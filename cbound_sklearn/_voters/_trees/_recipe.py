"""How the trees are grown, from the size of the table and the balance of its classes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..._solvers._balance import balancing_factors
from ..._utils import Array
from .._protocol import BaseRows

# Up to here there are five models, each checked on the fold that it leaves out. Beyond, there are
# two, one for each of two threads, and each leaves out a tenth at most.
_FOLDED_ROWS = 6000
# There are five also if one of two classes is rare and has fewer rows than this. A fifth of those
# could not say when to stop, or set the probabilities.
_FEW_OF_A_CLASS = 1000
# Equal classes would leave the trees blind to where a rare class takes the lead.
_BALANCING_POWER = 0.8
# A rare class makes a node's step noisier, so that it follows its parent more, up to this factor.
_MOST_STIFFENING = 12
# A monotone tree cannot undo a step that went too far, so steps are this many times smaller.
_MONOTONE_CAUTION = 3
# From the first number of rows to ten times as many, the trees get fewer and stiffer.
_MANY_ROWS = 20_000
# For five models and for two; with two classes and with more.
_RATES = (0.2, 0.25), (0.25, 0.3)


@dataclass(frozen=True)
class Recipe:
    depth: int
    rate: float
    most_rounds: int
    # Each level tries seven tests for each of these.
    n_bytes: int
    # A node moves as its parent does, unless it has more rows than about this to say otherwise.
    parent_rows: float
    # The share of the proposals that are made from earlier winners.
    reuse: float
    # The share of its first value by which the held-out loss must fall to count as progress.
    progress: float
    # There are five models, and every row is held out from one.
    is_folded: bool
    # The weight of each class in rows, and what it is multiplied by.
    totals: Array
    factors: Array

    @classmethod
    def of(
        cls,
        rows: BaseRows,
        n_features: int,
        depth: int,
        most: Any,
        rate: Any,
        *,
        is_monotone: bool = False,
    ) -> Self:
        """Few rows need a random search, or it overfits. Many need few trees, or it is too slow."""
        n_rows, n_classes = len(rows.labels), len(rows.classes)
        totals = np.bincount(rows.labels, rows.weights, n_classes).astype(np.float64)
        totals *= n_rows / (totals.sum() or 1.0)
        factors = balancing_factors(totals, _BALANCING_POWER)
        # More classes have mostly common ones, whose rows should count as they would have.
        factors = factors / (factors.min() if n_classes > 2 else 1)
        imbalance = float(factors.max() / factors.min()) if n_classes == 2 else 1
        is_paired = n_rows > _FOLDED_ROWS and (imbalance == 1 or totals.min() >= _FEW_OF_A_CLASS)
        growth, is_shallow = min(max(is_paired * n_rows / _MANY_ROWS, 1), 10), depth <= 2
        n_bytes = min(max(round(n_features / 16), 1 + is_paired), 4)
        is_easy = n_classes == 2 and n_bytes < 4 and not (is_paired or is_shallow)
        caution = _MONOTONE_CAUTION if is_monotone else 1
        if isinstance(most, str):
            most = min(round(1000 / growth**0.7), 300 * n_bytes if is_paired else 1000)
            most *= (2 if is_shallow else 1) * caution
        if isinstance(rate, str):
            rate = _RATES[bool(is_paired)][n_classes > 2] + 0.05 * np.log10(growth)
            rate *= (1.5 if is_shallow else 1) / caution
        return cls(
            depth=int(depth),
            rate=float(rate),
            most_rounds=int(most),
            n_bytes=int(n_bytes) * (3 if is_shallow else 1),
            parent_rows=15 * max(growth**1.3, min(imbalance, _MOST_STIFFENING)),
            reuse=0.6 if is_paired else 0.2,
            # An easy problem is soon learnt, and more rounds would only widen its margins.
            progress=(1.5e-3 if is_easy else 6e-4) / caution,
            is_folded=not is_paired,
            totals=totals,
            factors=factors,
        )
