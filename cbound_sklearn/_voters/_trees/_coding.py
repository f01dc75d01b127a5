"""The prior rows as bins: which columns the trees may ask about, and how much each promises."""

from dataclasses import dataclass

import numpy as np

from ..._binning._binning import Binning
from ..._binning._category_groups import CategoryGroups
from ..._compiled._proposals import FEATURE, Features
from ..._compiled._splits import LAST_BIN
from ..._data._frames import take_rows
from ..._data._limits import MOST_CATEGORIES
from ..._tables._card import MOST_QUESTIONS
from ..._utils._arrays import Array, BinCodes, Positions, draw
from .._family import PriorRows
from .._features import ColumnSettings, fit_bins

# The trees hold a byte for each row of each column that they use, even if X is sparse. These are
# the most bytes, and the limits on the number of columns that follows from them.
_MOST_CODE_BYTES = 1 << 28
_FEWEST_COLUMNS = 500
_MOST_TREE_COLUMNS = 4000
# A feature of no promise has so many tickets in the lottery, and an average one twice as many.
TICKETS = 8
_N_THRESHOLDS = 254
# Shallow trees are read as curves and scorecards, which have a line for each threshold.
_SHALLOW_THRESHOLDS = 63
# So many rows place the bins.
_ROWS_SURVEYED_FOR_TREES = 20_000


@dataclass(frozen=True)
class BinnedRows:
    binning: Binning
    # The column of X behind each row of the codes.
    columns: Positions
    codes: BinCodes
    features: Features
    # For a feature of two categories, which is cut as a number is, the commoner. Otherwise -1.
    usual_categories: Array
    # For each feature whose categories are grouped by their rates. In `codes`, its bins have seen
    # the rows' own labels.
    category_groups: dict[int, CategoryGroups]
    # As from `feature_directions`.
    monotone: Array | None


def code_rows(
    rows: PriorRows, depth: int, settings: ColumnSettings, rng: np.random.Generator
) -> BinnedRows:
    n_rows = len(rows.labels)
    drawn = (
        draw(n_rows, _ROWS_SURVEYED_FOR_TREES, rng) if n_rows > _ROWS_SURVEYED_FOR_TREES else None
    )
    sample = rows if drawn is None else rows.part(drawn)
    n_thresholds = _N_THRESHOLDS if depth > MOST_QUESTIONS else _SHALLOW_THRESHOLDS
    binned = fit_bins(rows, sample, settings, n_thresholds, MOST_CATEGORIES)
    binning = binned.binning

    bins = binning.transform(sample.X, None, rows.n_jobs)
    for column, groups in binned.category_groups.items():
        bins.to_codes()[column] = take_rows(groups.row_bins(), drawn)
    counts = bins.class_histogram(sample.labels, len(rows.classes), sample.weights)
    promise = _best_cut_gains(counts, binning)
    columns = _useful_columns(counts, binning, promise, n_rows)
    features = _describe(binning, columns, counts, promise, binned.monotone)
    usual_categories = _usual_categories(binning, columns, counts, features)

    binning = binning.only(np.bincount(columns, minlength=len(promise)) > 0)
    if drawn is None and not binned.category_groups:
        codes = bins.select(columns).to_codes()
    else:
        del sample, bins
        codes = binning.codes(*rows.source.uncopied(), columns, rows.n_jobs)
    category_groups = {
        int(np.searchsorted(columns, column)): groups
        for column, groups in binned.category_groups.items()
        if column in columns
    }
    return BinnedRows(
        binning=binning,
        columns=columns,
        codes=codes,
        features=features,
        usual_categories=usual_categories,
        category_groups=category_groups,
        monotone=binned.monotone,
    )


def _best_cut_gains(counts: Array, binning: Binning) -> Array:
    """Return how much each feature's best threshold, or best category, lowers the squared loss.

    `counts` has shape (n_bins, n_classes).
    """
    starts = binning.starts[:-1]
    sizes = np.diff(binning.starts)
    class_totals = counts[: sizes[0]].sum(axis=0)
    total = max(class_totals.sum(), 1e-300)
    running = np.cumsum(counts, axis=0)
    below = running - np.repeat(running[starts] - counts[starts], sizes, axis=0)
    inside = np.where(np.repeat(binning.is_numeric, sizes)[:, None], below, counts)
    weights = inside.sum(axis=1)
    squares = np.square(inside - np.outer(weights, class_totals / total)).sum(axis=1)
    gains = squares / (weights * (1 - weights / total) + 1)
    # Rounding makes dense and sparse input agree, though their sums are made in different ways.
    return np.asarray(np.maximum.reduceat(gains, starts).round(6) + 1e-6)


def _useful_columns(counts: Array, binning: Binning, promise: Array, n_rows: int) -> Positions:
    """Return the columns that vary; of very many, those that say most on their own."""
    n_filled_bins = np.add.reduceat(counts.any(axis=1), binning.starts[:-1])
    varying = np.flatnonzero(n_filled_bins > 1)
    if not len(varying):
        return np.arange(1)
    limit = min(max(_MOST_CODE_BYTES // n_rows, _FEWEST_COLUMNS), _MOST_TREE_COLUMNS)
    return np.sort(varying[np.argsort(-promise[varying], kind="stable")[:limit]])


def _describe(
    binning: Binning, columns: Positions, counts: Array, promise: Array, monotone: Array | None
) -> Features:
    starts = binning.starts
    own_bins = np.arange(starts[-1]) - np.repeat(starts[:-1], np.diff(starts))
    last_filled_bins = np.maximum.reduceat(own_bins * counts.any(axis=1), starts[:-1])
    is_numeric = binning.is_numeric[columns]

    table = np.zeros(len(columns), FEATURE)
    table["n_bins"] = last_filled_bins[columns] + 1
    table["is_categorical"] = ~is_numeric & (table["n_bins"] > 2)
    table["missing_bin"] = (binning.middle[columns] + 1) * (
        is_numeric & binning.has_missing[columns]
    )
    _list_special_splits(binning, columns, monotone, table)

    if monotone is None:
        directions = np.zeros(len(columns))
    else:
        directions = monotone[columns]
    n_tickets = np.rint(TICKETS * (1 + promise[columns] / promise[columns].mean()))
    lottery = np.repeat(np.arange(len(columns)), n_tickets.astype(np.intp))
    return Features(table, directions.astype(np.intp), lottery)


def _list_special_splits(
    binning: Binning, columns: Positions, monotone: Array | None, table: Array
) -> None:
    """A value is asked for by itself or, at an end of its feature, by the cut beside it."""
    owners = binning.special.features
    if not len(owners):
        return
    ranks = binning.special_ranks
    is_alone = binning.singled_out(monotone)
    is_at_an_end = (ranks == 0) | (ranks == binning.n_thresholds[owners])
    flips = np.maximum(binning.special_bins, 1)
    thresholds = np.where(is_alone, LAST_BIN, flips)

    is_kept = (is_alone | is_at_an_end) & np.isin(owners, columns)
    features = np.searchsorted(columns, owners[is_kept])
    places = np.arange(len(features)) - np.searchsorted(features, features)
    table["special_thresholds"][features, places] = thresholds[is_kept]
    table["special_flips"][features, places] = flips[is_kept]
    table["n_special"] = np.bincount(features, minlength=len(columns))


def _usual_categories(
    binning: Binning, columns: Positions, counts: Array, features: Features
) -> Array:
    totals = np.append(counts.sum(axis=1), 0).round(6)
    firsts = binning.starts[columns]
    is_second_commoner = totals[firsts + 1] > totals[firsts]
    has_two = ~binning.is_numeric[columns] & (features.table["n_bins"] <= 2)
    return np.where(has_two, is_second_commoner, -1)
