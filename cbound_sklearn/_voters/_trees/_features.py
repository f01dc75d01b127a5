"""The rows as bins: which columns the trees may ask about, and how much each promises."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._compiled._search import N_SPECIAL, SPECIAL
from ..._data._limits import MOST_LEVELS
from ..._data._tables import take_rows
from ..._matrices._bins import DenseBins, SparseBins
from ..._tables._binning import Binning
from ..._tables._special import MOST_SPECIAL
from ..._utils import Array, draw
from .._binned import fit_bins
from .._monotone import feature_directions
from .._protocol import BaseRows

# The trees hold a byte for each row of each column that they use, even if X is sparse.
_MOST_BYTES = 1 << 28
_FEWEST_COLUMNS, _MOST_COLUMNS = 500, 4000
_CARDS = 8
# Shallow trees are read as curves and scorecards, which have a line for each threshold.
_N_THRESHOLDS, _SHALLOW_THRESHOLDS = 254, 63
# So many rows place the bins.
_SURVEYED_ROWS = 20_000


@dataclass(frozen=True)
class Features:
    """What the search needs to know about each row of the codes."""

    # A line for each: its number of bins; 1 if they have no order; the bin of its missing
    # values if it is ordered and has any, or else 0; its direction; and its special values.
    about: Array
    # To draw features from. Those that say more about the labels on their own come more often.
    deck: Array
    # For a category of two levels, which is cut as a number is, the commoner. Otherwise -1.
    usual_levels: Array


@dataclass(frozen=True)
class Coded:
    binning: Binning
    # The column of X behind each row of the codes.
    columns: Array
    features: Features
    codes: Array
    monotone: Array | None


def code_rows(
    rows: BaseRows, depth: int, categorical: Any, constraints: Any, rng: np.random.Generator
) -> Coded:
    n_rows = len(rows.labels)
    drawn = draw(n_rows, _SURVEYED_ROWS, rng) if n_rows > _SURVEYED_ROWS else None
    some = rows if drawn is None else rows.part(drawn)
    n_thresholds = _N_THRESHOLDS if depth > 2 else _SHALLOW_THRESHOLDS
    binned = fit_bins(rows, some, categorical, n_thresholds, MOST_LEVELS)
    monotone = feature_directions(constraints, binned.binning.schema, rows.classes)
    bins = binned.binning.transform(some.X, None, some.n_jobs)
    for j, unseen_bins in binned.unseen_bins.items():
        bins.to_codes()[j] = take_rows(unseen_bins, drawn)
    binning, columns, features = _survey(binned.binning, bins, some, n_rows, monotone)
    del some, bins
    codes = binning.codes(*rows.source.uncopied(), columns, rows.n_jobs)
    for j in {*binned.unseen_bins} & {*columns.tolist()}:
        codes[np.searchsorted(columns, j)] = binned.unseen_bins[j]
    return Coded(binning, columns, features, codes, monotone)


def _survey(
    binning: Binning,
    bins: DenseBins | SparseBins,
    some: BaseRows,
    n_rows: int,
    monotone: Array | None,
) -> tuple[Binning, Array, Features]:
    """Keep the columns that vary in `some` rows; of very many, those that say most on their own."""
    starts = binning.starts
    counts = bins.class_histogram(some.labels, len(some.classes), some.weights)
    is_filled = counts.any(axis=1)
    promise = _best_cut_gains(counts, binning)
    varies = np.flatnonzero(np.add.reduceat(is_filled, starts[:-1]) > 1)
    limit = min(max(_MOST_BYTES // n_rows, _FEWEST_COLUMNS), _MOST_COLUMNS)
    columns = np.sort(varies[np.argsort(-promise[varies], kind="stable")[:limit]])
    columns = columns if len(columns) else np.arange(1)

    ranks = np.arange(starts[-1]) - np.repeat(starts[:-1], np.diff(starts))
    n_bins = np.maximum.reduceat(ranks * is_filled, starts[:-1])[columns] + 1
    is_numeric = binning.is_numeric[columns]
    totals = np.append(counts.sum(axis=1), 0).round(6)
    is_second_commoner = totals[starts[columns] + 1] > totals[starts[columns]]
    gap_bins = (binning.middle[columns] + 1) * (is_numeric & binning.has_gaps[columns])
    n_cards = np.rint(_CARDS * (1 + promise[columns] / promise[columns].mean())).astype(np.intp)
    directions = 0 * columns if monotone is None else monotone[columns]
    about = np.zeros((len(columns), SPECIAL + 2 * MOST_SPECIAL), dtype=np.intp)
    about[:, :N_SPECIAL] = np.column_stack(
        [n_bins, ~is_numeric & (n_bins > 2), gap_bins, directions]
    )
    _list_special_tests(binning, columns, monotone, about)
    features = Features(
        about,
        np.repeat(np.arange(len(columns)), n_cards),
        np.where(~is_numeric & (n_bins <= 2), is_second_commoner, -1),
    )
    return binning.only(np.bincount(columns, minlength=len(promise)) > 0), columns, features


def _list_special_tests(
    binning: Binning, columns: Array, monotone: Array | None, about: Array
) -> None:
    """A value is asked for by itself or, at an end of its feature, by the cut beside it."""
    if not len(features := binning.special.features):
        return
    ranks, bins, is_alone = (
        binning.special_ranks,
        binning.special_bins,
        binning.singled_out(monotone),
    )
    is_end = (ranks == 0) | (ranks == binning.n_thresholds[features])
    flipped = np.maximum(bins, 1)
    tests = np.column_stack([np.where(is_alone, 255, flipped), flipped])
    kept = (is_alone | is_end) & np.isin(features, columns)
    lines = np.searchsorted(columns, features[kept])
    places = SPECIAL + 2 * (np.arange(len(lines)) - np.searchsorted(lines, lines))
    about[lines, places], about[lines, places + 1] = tests[kept].T
    about[:, N_SPECIAL] = np.bincount(lines, minlength=len(columns))


def _best_cut_gains(counts: Array, binning: Binning) -> Array:
    """Return how much each feature's best threshold, or best level, lowers the squared loss."""
    starts, sizes = binning.starts[:-1], np.diff(binning.starts)
    totals = counts[: sizes[0]].sum(axis=0)
    running = np.cumsum(counts, axis=0)
    below = running - np.repeat(running[starts] - counts[starts], sizes, axis=0)
    inside = np.where(np.repeat(binning.is_numeric, sizes)[:, None], below, counts)
    weights, total = inside.sum(axis=1), max(totals.sum(), 1e-300)
    squares = np.square(inside - np.outer(weights, totals / total)).sum(axis=1)
    gains = squares / (weights * (1 - weights / total) + 1)
    # Rounding makes dense and sparse input agree, though their sums are made in different ways.
    return np.asarray(np.maximum.reduceat(gains, starts).round(6) + 1e-6)
