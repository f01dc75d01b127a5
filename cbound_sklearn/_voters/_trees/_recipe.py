"""How the trees are grown, from the size of the table and the balance of its classes.

Few rows need a random search, or it overfits. Many need an exact one, and cannot afford many trees.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..._compiled._boosting import LeafSteps
from ..._compiled._splitter import Search
from ..._tables._card import MOST_QUESTIONS
from ..._utils._arrays import PerClass
from .._family import PriorRows

# Up to here there are five models, each checked on the fold that it leaves out. Beyond, there are
# two, one for each of two threads, and each leaves out a tenth at most.
_FOLDED_ROWS = 6000
# There are five also if one of two classes is rare and has fewer rows than this. A fifth of those
# could not say when to stop, or set the probabilities.
_FEW_OF_A_CLASS = 1000
_MOST_ROUNDS = 1000
# Each pair is for two classes and for more, whose rows have more gradient.
_LEARNING_RATES = 0.22, 0.27
_PARENT_ROWS = 36.0, 18.0
_ENTRIES_PER_ROW = 0.5, 1.0
_PATIENCE = 20
# From so many rows to ten times as many, the learning rate and the patience grow by so much. On
# many rows the loss often rests for a while, until the search comes upon an interaction.
_MANY_ROWS = 20_000
_RATE_GROWTH = 0.08
_PATIENCE_GROWTH = 40
# A monotone tree cannot undo a step that went too far, so steps are this many times smaller.
_MONOTONE_CAUTION = 3
_SHALLOW_SLOWNESS = 4
_SEARCHED_ROWS = 16_000
# Five models search this share of the entries that two would, and differ the more for it.
_FOLDED_ENTRIES = 0.75
# Wide tables get more random splits at each level.
_FEATURES_PER_BYTE = 16
_MOST_BYTES_OF_SPLITS = 4
_N_HISTOGRAMS = 3
# See `Recipe`. The price of a round grows with the rows as its time does, up to so many. Five
# models stop sooner than two: their mean gains little from what each would still learn.
_PROGRESS = 3e-4
_PRICE_PER_ROW = 1.4e-10
_PRICED_ROWS = 1_000_000
_FOLDED_PROGRESS = 8e-4
_FOLDED_PRICE = 1.5e-4
_EXTRA_ROUNDS = 1.3


@dataclass(frozen=True)
class Recipe:
    depth: int
    most_rounds: int
    steps: LeafSteps
    search: Search
    # To count as progress, the held-out loss must fall by the first share of its first value, and
    # by the second for each round since the last progress. That is a share of the geometric mean of
    # the first and latest values, since halving a loss that is already tiny changes few answers.
    progress: float
    price: float
    # Growth stops after so many rounds without progress, or the extra ones if those are more.
    patience: int
    # Rounds beyond the best are kept up to this factor: an average overfits later than each model.
    extra_rounds: float
    # There are five models, and every row is held out from one.
    is_folded: bool
    # The weight of each class, in rows.
    class_totals: PerClass

    @classmethod
    def of(
        cls,
        rows: PriorRows,
        n_features: int,
        depth: int,
        *,
        n_estimators: Any = "auto",
        learning_rate: Any = "auto",
        is_monotone: bool = False,
    ) -> Self:
        n_rows = len(rows.labels)
        n_classes = len(rows.classes)
        totals = np.bincount(rows.labels, rows.weights, n_classes).astype(np.float64)
        totals *= n_rows / (totals.sum() or 1.0)
        is_folded = n_rows <= _FOLDED_ROWS or (
            has_rare_class(totals) and totals.min() < _FEW_OF_A_CLASS
        )
        is_shallow = depth <= MOST_QUESTIONS
        caution = _MONOTONE_CAUTION if is_monotone else 1
        has_more_classes = n_classes > 2
        largeness = 0.0 if is_folded else np.log10(np.clip(n_rows / _MANY_ROWS, 1, 10))

        if isinstance(learning_rate, str):
            learning_rate = _LEARNING_RATES[has_more_classes] + _RATE_GROWTH * largeness
            learning_rate *= (1.5 if is_shallow else 1) / caution
        progress = _FOLDED_PROGRESS if is_folded else _PROGRESS
        price = 0.0
        if isinstance(n_estimators, str):
            n_estimators = _MOST_ROUNDS * (2 if is_shallow else 1) * caution
            price = _FOLDED_PRICE if is_folded else _PRICE_PER_ROW * min(n_rows, _PRICED_ROWS)
        # These trees each do less, so less counts as progress.
        slowness = caution * (_SHALLOW_SLOWNESS if is_shallow else 1)

        n_bytes = min(max(round(n_features / _FEATURES_PER_BYTE), 1), _MOST_BYTES_OF_SPLITS)
        entries_per_row = _ENTRIES_PER_ROW[has_more_classes] * (_FOLDED_ENTRIES if is_folded else 1)
        return cls(
            depth=int(depth),
            most_rounds=int(n_estimators),
            steps=LeafSteps(
                learning_rate=float(learning_rate),
                parent_rows=_PARENT_ROWS[has_more_classes],
                is_monotone=is_monotone,
            ),
            search=Search(
                n_scores=n_classes if has_more_classes else 1,
                most_rows=_SEARCHED_ROWS,
                entries_per_row=entries_per_row,
                n_bytes=n_bytes * (3 if is_shallow else 1),
                n_histograms=0 if is_folded else _N_HISTOGRAMS,
                reuse=0.2 if is_folded else 0.6,
            ),
            progress=progress / slowness,
            price=price / slowness,
            patience=int(_PATIENCE + _PATIENCE_GROWTH * largeness),
            extra_rounds=_EXTRA_ROUNDS,
            is_folded=bool(is_folded),
            class_totals=totals,
        )


def has_rare_class(totals: PerClass) -> bool:
    """Say whether there are two, and one has under a third of the weight."""
    return len(totals) == 2 and bool(totals.max() > 2 * totals.min() > 0)
