"""Random tests, of which a tree takes the best for each level.

Trying a few is much cheaper than trying all, and overfits less.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._utils import Array

_BYTES = np.arange(256, dtype=np.uint8)
# Once there are more than a few winners, some proposals are one of them with its cut moved by
# up to this share of the bins. That finds the features that matter, and their best cuts.
_FEW_WINNERS, _JITTER = 60, 0.05
# A level's mean residual is shrunk as if by so many rows of none.
_LEVEL_RIDGE = 10.0
# Of the tests on a feature with gaps, so many ask only whether it is missing.
_GAP_TESTS = 0.2
_SINGLE_LEVEL_TESTS = 0.4


@dataclass(frozen=True)
class Features:
    """What the search needs to know about each row of the codes."""

    n_bins: Array
    # Its bins have no order.
    is_nominal: Array
    # For a category of two levels, which is cut as a number is, the commoner. Otherwise -1.
    usual_levels: Array
    # The bin of its missing values if it is ordered and has any, and otherwise 0.
    gap_bins: Array
    # How much it says about the labels on its own, with mean 1.
    promise: Array


class Sample(NamedTuple):
    """Row numbers, with those rows' weighted residuals and, in a last column, their weights."""

    rows: Array
    sums: Array


class Proposals(NamedTuple):
    features: Array
    places: Array
    masks: Array
    # A row for each test, and a column for each row of the sample.
    answers: Array


class Proposer:
    """It proposes new tests, and tests close to those that have won before."""

    def __init__(
        self, codes: Array, about: Features, reuse: float, rng: np.random.Generator
    ) -> None:
        self.codes, self.about, self.reuse, self.rng = codes, about, reuse, rng
        self.odds = np.cumsum(1 + about.promise)
        self.won_features, self.won_places = np.zeros(0, dtype=np.intp), np.zeros(0)

    def _places(self, n_tests: int) -> tuple[Array, Array]:
        """Return features, and for each a place in [0, 1) among its bins."""
        which, places, chances = self.rng.random((3, n_tests))
        features, n_won = np.searchsorted(self.odds, self.odds[-1] * which), len(self.won_places)
        again = np.flatnonzero(chances < self.reuse * min(n_won / _FEW_WINNERS, 1))
        earlier = (which[again] * n_won).astype(np.intp)
        features[again] = self.won_features[earlier]
        moved = self.won_places[earlier] + _JITTER * (2 * places[again] - 1)
        places[again] = np.minimum(np.abs(moved), 1 - 1e-9)
        return features, places

    def propose(self, n_tests: int, sample: Sample, spare: Sample) -> Proposals:
        (features, places), about, rng = self._places(n_tests), self.about, self.rng
        asked = _gathered(self.codes, features, sample.rows)
        cuts = (places * (about.n_bins[features] - 1)).astype(np.uint8)[:, None]
        masks, answers = cuts < _BYTES, asked > cuts

        gaps = about.gap_bins[features]
        if len(gapped := np.flatnonzero(gaps)):
            kinds = rng.random(len(gapped))
            masks[gapped[kinds < _GAP_TESTS]] = False
            masks[gapped, gaps[gapped]] = kinds < (1 + _GAP_TESTS) / 2
        if len(nominal := np.flatnonzero(about.is_nominal[features])):
            pivots = asked[nominal, rng.integers(len(sample.rows), size=len(nominal))]
            masks[nominal] = pivots[:, None] == _BYTES
            is_set = rng.random(len(nominal)) > _SINGLE_LEVEL_TESTS
            if is_set.any() and len(spare.rows):
                sets = nominal[is_set]
                masks[sets] |= _beyond(self.codes, features[sets], pivots[is_set], spare, rng)
        if len(others := np.concatenate([gapped, nominal])):
            answers[others] = masks.take(asked[others] + 256 * others[:, None], mode="clip")
        return Proposals(features, places, masks, answers)

    def accept(self, proposals: Proposals, chosen: Array) -> tuple[Array, Array]:
        """Remember the winners, and return their features and masks."""
        self.won_features = np.concatenate([self.won_features, proposals.features[chosen]])
        self.won_places = np.concatenate([self.won_places, proposals.places[chosen]])
        return proposals.features[chosen], proposals.masks[chosen]


def _gathered(codes: Array, features: Array, rows: Array) -> Array:
    if len(features) > len(codes):
        return codes.take(rows, axis=1)[features]
    distinct, which = np.unique(features, return_inverse=True)
    return np.array([codes[feature].take(rows) for feature in distinct.tolist()])[which]


def _beyond(
    codes: Array, features: Array, pivots: Array, spare: Sample, rng: np.random.Generator
) -> Array:
    """Mark the levels whose residuals lie further from 0 than the pivot's, on the same side.

    Spare rows rank them. Ranked on the rows that judge it, a set of many levels would always win.
    """
    distinct, which = np.unique(features, return_inverse=True)
    cells = (
        _gathered(codes, distinct, spare.rows) + 256 * np.arange(len(distinct))[:, None]
    ).ravel()
    score = rng.integers(spare.sums.shape[1] - 1)
    residuals, weights = (
        np.bincount(cells, np.tile(spare.sums[:, column], len(distinct)), 256 * len(distinct))
        for column in (score, -1)
    )
    means = (residuals / (weights + _LEVEL_RIDGE)).reshape(-1, 256)[which]
    pivot = means[np.arange(len(features)), pivots][:, None]
    return np.asarray(means * pivot > pivot**2)
