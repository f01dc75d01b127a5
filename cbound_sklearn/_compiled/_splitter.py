"""Choose the splits of one tree, level by level.

A level takes the best of a few random splits, which is much cheaper than trying all, and overfits
less. On many rows it also searches the histograms of the winner's feature and of a few others.
"""

from typing import NamedTuple, Self

import numpy as np

from .._utils._arrays import Array
from . import OutBytes, OutLongWords, OutSingles, OutSingles3, inlined, subroutine
from ._histograms import SPLITS_PER_BYTE, Level, best_bucket, best_of_seven, room_for_sums
from ._lanes import LANES, aligned_empty
from ._proposals import Features, propose_categories, propose_cut, rank_categories, set_threshold
from ._sampling import SearchSample, below, draw_sample, uniform
from ._splits import N_BINS, SPLIT_DTYPE, Splits, Splits2, append_answers, fill_answers

# A run of this share of the rows is spare: it ranks categories, and the search does not see it.
# Ranked on the rows that judge it, a set of many categories would always win.
_SPARE_SHARE = 0.15
# The ridge of a gain, in rows whose gradients have the mean size.
_SPLIT_RIDGE_ROWS = 4.0
# Neighbouring bins share a bucket of a histogram, until a cell has about so many entries in each.
_ENTRIES_PER_BUCKET = 2.0
_FEWEST_BUCKETS = 8.0
# With more scores, the sample has room for so many entries a row.
_MOST_ENTRIES_PER_ROW = 4


class Search(NamedTuple):
    """How hard the splits are looked for."""

    n_scores: int
    # One tree's splits are chosen on a run of at most so many rows.
    most_rows: int
    entries_per_row: float
    # Each level tries seven random splits for each of these bytes, and then so many histograms.
    n_bytes: int
    n_histograms: int
    # The share of the random splits that are made from earlier ones.
    reuse: float


class Splitter(NamedTuple):
    """A search, with the memory that it works in."""

    search: Search
    random_state: OutLongWords
    sample: SearchSample
    proposals: Splits
    answers: OutBytes
    # For each feature, what `rank_categories` found; and 1 if that was for this tree.
    category_means: OutSingles3
    is_ranked: OutBytes
    buckets: OutBytes
    sums: OutSingles

    @classmethod
    def of(cls, search: Search, n_rows: int, n_features: int, depth: int, seed: int) -> Self:
        n_rows = min(n_rows, search.most_rows)
        n_buckets = N_BINS if search.n_histograms else 0
        return cls(
            search=search,
            random_state=np.array([seed], np.uint64),
            sample=SearchSample.empty(n_rows * min(search.n_scores, _MOST_ENTRIES_PER_ROW) + 1),
            proposals=np.zeros(SPLITS_PER_BYTE, SPLIT_DTYPE),
            answers=np.zeros(n_rows, np.uint8),
            category_means=np.empty((n_features, N_BINS, 2), np.float32),
            is_ranked=np.zeros(n_features, np.uint8),
            buckets=np.zeros(N_BINS, np.uint8),
            sums=aligned_empty((room_for_sums(search.n_scores, depth, n_buckets),), np.float32),
        )


class RowWindow(NamedTuple):
    """The run of rows that is searched."""

    codes: Array
    first_row: int
    n_rows: int
    # Where the spare rows begin among them, their derivatives, and the score that they rank by.
    first_spare: int
    spare_gradients: Array
    spare_hessians: Array
    ranked_score: int


@subroutine
def _propose_seven(
    splitter: Splitter, features: Features, earlier: Splits2, window: RowWindow, n_entries: int
) -> None:
    random_state = splitter.random_state
    for index in range(SPLITS_PER_BYTE):
        split = splitter.proposals[index]
        propose_cut(features, earlier, splitter.search.reuse, random_state, split)
        which = split["feature"]
        if not features.table[which]["is_categorical"]:
            continue
        bins = window.codes[which, window.first_row :]
        n_bins = features.table[which]["n_bins"]
        means = splitter.category_means[which]
        if not splitter.is_ranked[which]:
            splitter.is_ranked[which] = 1
            rank_categories(
                bins[window.first_spare :],
                n_bins,
                window.spare_gradients[:, window.ranked_score],
                window.spare_hessians[:, window.ranked_score],
                means,
            )
        row = splitter.sample.rows[below(random_state, n_entries)]
        category = np.intp(bins[min(row, window.n_rows - 1)])  # the sample may be empty
        propose_categories(category, means[:n_bins], random_state, split)


@subroutine
def _move_to_best_threshold(
    splitter: Splitter, feature: Array, bins: Array, level: Level, split: Array
) -> float:
    """Return the gain there. Missing values keep the answer that `split` gave them."""
    n_bins = feature["n_bins"]
    n_cells = level.n_scores * max(level.n_nodes, LANES)
    most_buckets = max(len(level.sample.rows) / (_ENTRIES_PER_BUCKET * n_cells), _FEWEST_BUCKETS)
    scale = min(most_buckets / n_bins, 1.0)
    # The shift lets every threshold be the edge of a bucket some time.
    shift = uniform(splitter.random_state) * (1 - scale)
    buckets = splitter.buckets
    for code in range(N_BINS):
        buckets[code] = int(min(code, n_bins - 1) * scale + shift)

    last_bucket = np.intp(buckets[N_BINS - 1])
    missing = feature["missing_bin"]
    is_missing_yes = (missing > split["threshold"]) != (missing == split["flipped"])
    if missing:
        buckets[missing] = last_bucket if is_missing_yes else 0

    bucket, gain = best_bucket(level, bins, buckets, last_bucket + 1, splitter.sums)
    threshold = 0
    for code in range(n_bins):
        if code != missing and buckets[code] <= bucket:
            threshold = code
    is_flipped = (missing > threshold) != is_missing_yes
    set_threshold(split, threshold, missing if is_flipped else 0)
    return gain


@inlined
def _choose_split(
    splitter: Splitter,
    features: Features,
    earlier: Splits2,
    window: RowWindow,
    level: Level,
    chosen: Splits,
) -> None:
    """Put the best split that is found in `chosen[0]`."""
    proposals = splitter.proposals
    answers = splitter.answers[: window.n_rows]
    best_gain = 0.0
    for attempt in range(splitter.search.n_bytes):
        _propose_seven(splitter, features, earlier, window, len(level.sample.rows))
        fill_answers(window.codes, window.first_row, proposals, answers)
        index, gain = best_of_seven(level, answers, splitter.sums)
        if attempt == 0 or gain > best_gain:
            best_gain = gain
            chosen[0] = proposals[index]

    for attempt in range(splitter.search.n_histograms):
        split = proposals[0]
        if attempt == 0:
            proposals[0] = chosen[0]
        else:
            propose_cut(features, earlier, splitter.search.reuse, splitter.random_state, split)
        feature = features.table[split["feature"]]
        # The best cut of a constrained feature is often one that its leaves may not follow.
        is_constrained = features.directions[split["feature"]] != 0
        if feature["is_categorical"] or feature["n_bins"] <= 2 or is_constrained:
            continue
        bins = window.codes[split["feature"], window.first_row :]
        gain = _move_to_best_threshold(splitter, feature, bins, level, split)
        if gain > best_gain:
            best_gain = gain
            chosen[0] = proposals[0]


@inlined
def choose_splits(
    splitter: Splitter,
    features: Features,
    codes: Array,
    first_row: int,
    gradients: Array,
    hessians: Array,
    mean_size: float,
    splits: Splits2,
    leaves: Array,
) -> None:
    """Fill in the last tree of `splits`, and the `leaves` of the rows from `first_row` on."""
    search = splitter.search
    random_state = splitter.random_state
    n_windows = -(-len(leaves) // search.most_rows)
    n_rows = len(leaves) // n_windows
    start = below(random_state, n_windows) * n_rows
    n_spare = int(_SPARE_SHARE * n_rows)
    first_spare = below(random_state, n_rows - n_spare + 1)
    window = RowWindow(
        codes=codes,
        first_row=first_row + start,
        n_rows=n_rows,
        first_spare=first_spare,
        spare_gradients=gradients[start + first_spare : start + first_spare + n_spare],
        spare_hessians=hessians[start + first_spare : start + first_spare + n_spare],
        ranked_score=below(random_state, search.n_scores),
    )
    for feature in range(len(features.table)):
        splitter.is_ranked[feature] = 0

    rows, slots, sizes = splitter.sample
    n_entries = draw_sample(
        gradients[start : start + n_rows],
        search.n_scores,
        (first_spare, first_spare + n_spare),
        mean_size / search.entries_per_row,
        random_state,
        splitter.sample,
    )
    sample = SearchSample(rows[:n_entries], slots[:n_entries], sizes[:n_entries])

    tree = len(splits) - 1
    for row in range(len(leaves)):
        leaves[row] = 0
    for depth in range(splits.shape[1]):
        level = Level(
            sample=sample,
            nodes=leaves[start:],
            n_nodes=1 << depth,
            n_scores=search.n_scores,
            ridge=_SPLIT_RIDGE_ROWS * mean_size,
        )
        _choose_split(splitter, features, splits[:tree], window, level, splits[tree, depth:])
        append_answers(codes, first_row, splits[tree, depth], leaves)
