"""Splits made at random, for the search to choose among."""

from typing import Annotated, NamedTuple

import numpy as np

from .._utils._arrays import Array
from . import OutIndices, records, subroutine
from ._sampling import below, uniform
from ._splits import CUT, LARGE_SET, LAST_BIN, SMALL_SET, WORD_BITS, Splits2

MOST_SPECIAL_SPLITS = 8
FEATURE = np.dtype(
    [
        ("n_bins", np.intp),
        ("is_categorical", np.intp),
        # 0 if the feature is categorical, or if its missing values have no bin of their own.
        ("missing_bin", np.intp),
        # The threshold and flipped bin of the cut that sets each special value apart.
        ("n_special", np.intp),
        ("special_thresholds", np.uint8, MOST_SPECIAL_SPLITS),
        ("special_flips", np.uint8, MOST_SPECIAL_SPLITS),
    ],
    align=True,
)

# Until there are so many earlier splits, fewer proposals are made from them.
_FEW_EARLIER_SPLITS = 60
# One that is made from an earlier split moves its threshold by up to this share of the bins.
_JITTER = 0.05
# The shares of proposals that ask only whether a value is missing, or about only one category.
_MISSING_SHARE = 0.2
_ONE_CATEGORY_SHARE = 0.4
# Each special value gets this share of its feature's proposals, and all of them at most half.
_SPECIAL_SHARE = 0.125
# A category's mean gradient is taken from about so many rows, and shrunk as if by so many at 0.
_ROWS_PER_CATEGORY = 32
_CATEGORY_RIDGE = 2.0


class Features(NamedTuple):
    """What the search knows about each feature of the codes."""

    table: Annotated[Array, records(FEATURE, n_axes=1)]
    # 1 or -1 if the scores may only rise or only fall with it, and otherwise 0.
    directions: OutIndices
    # Features are drawn from this list, in which the promising ones stand more often.
    lottery: OutIndices

    def followed_by(self, others: "Features") -> "Features":
        return Features(
            table=np.concatenate([self.table, others.table], dtype=FEATURE),
            directions=np.concatenate([self.directions, others.directions]),
            lottery=np.concatenate([self.lottery, len(self.table) + others.lottery]),
        )


@subroutine
def set_threshold(split: Array, threshold: int, flipped: int) -> None:
    """Make it a cut. With `flipped` 0, no bin is flipped."""
    split["kind"] = CUT
    # To flip the bin at a threshold is to lower that threshold by one.
    split["threshold"] = threshold if flipped else threshold + 1
    split["flipped"] = flipped if flipped else threshold + 1


@subroutine
def propose_cut(
    features: Features, earlier: Splits2, reuse: float, random_state: Array, split: Array
) -> None:
    """Make `split` a new cut, or in the share `reuse` of cases one near an `earlier` split."""
    place = uniform(random_state)
    if uniform(random_state) < reuse * min(earlier.size / _FEW_EARLIER_SPLITS, 1.0):
        tree = below(random_state, earlier.shape[0])
        model = earlier[tree, below(random_state, earlier.shape[1])]
        split["feature"] = model["feature"]
        n_thresholds = features.table[split["feature"]]["n_bins"] - 1
        old = model["threshold"] - (model["threshold"] == model["flipped"])
        moved = abs(old + uniform(random_state) + _JITTER * n_thresholds * (2 * place - 1))
        if moved < n_thresholds:
            place = moved / n_thresholds
    else:
        split["feature"] = features.lottery[below(random_state, len(features.lottery))]

    feature = features.table[split["feature"]]
    threshold = int(place * (feature["n_bins"] - 1))
    flipped = 0
    if feature["missing_bin"]:
        chance = uniform(random_state)
        if chance < _MISSING_SHARE:
            threshold = LAST_BIN
        if chance < (1 + _MISSING_SHARE) / 2:
            flipped = feature["missing_bin"]

    n_special = feature["n_special"]
    if n_special and uniform(random_state) < min(_SPECIAL_SHARE * n_special, 0.5):
        which = below(random_state, n_special)
        threshold = np.intp(feature["special_thresholds"][which])
        flipped = np.intp(feature["special_flips"][which])
    set_threshold(split, threshold, flipped)


@subroutine
def rank_categories(
    bins: Array, n_bins: int, gradients: Array, hessians: Array, means: Array
) -> None:
    """Put each category's Newton step, negated, in the first column of `means` (N_BINS, 2)."""
    for category in range(len(means)):
        means[category, 0] = 0
        means[category, 1] = _CATEGORY_RIDGE
    for row in range(min(len(gradients), _ROWS_PER_CATEGORY * n_bins)):
        means[bins[row], 0] += gradients[row]
        means[bins[row], 1] += hessians[row]
    for category in range(n_bins):
        means[category, 0] /= means[category, 1]


@subroutine
def propose_categories(category: int, means: Array, random_state: Array, split: Array) -> None:
    """Ask for this category, and perhaps those whose `means` lie further from 0 on its side."""
    split["kind"] = CUT
    split["threshold"] = LAST_BIN
    split["flipped"] = category
    n_bins = len(means)
    if n_bins <= 3 or category >= n_bins or uniform(random_state) < _ONE_CATEGORY_SHARE:
        return

    split["kind"] = SMALL_SET if n_bins < WORD_BITS else LARGE_SET
    words = split["bits"]
    pivot = means[category, 0]
    for word in range(len(words)):
        own = means[word * WORD_BITS : (word + 1) * WORD_BITS]
        bits = 0
        for place in range(len(own)):
            bits |= int((own[place, 0] - pivot) * pivot > 0) << place
        words[word] = bits
    words[category // WORD_BITS] |= 1 << (category % WORD_BITS)
