"""Which columns the trees may ask about, and how much each promises."""

from dataclasses import dataclass

import numpy as np

from ..._tables._binning import Binning
from ..._utils import Array
from .._protocol import BaseRows

# The trees hold a byte for each row of each column that they use, even if X is sparse.
_MOST_BYTES = 1 << 28
_FEWEST_COLUMNS, _MOST_COLUMNS = 500, 4000
_CARDS = 8


@dataclass(frozen=True)
class Features:
    """What the search needs to know about each row of the codes."""

    # A line for each: its number of bins; 1 if they have no order; and the bin of its missing
    # values if it is ordered and has any, or else 0.
    about: Array
    # To draw features from. Those that say more about the labels on their own come more often.
    deck: Array
    # For a category of two levels, which is cut as a number is, the commoner. Otherwise -1.
    usual_levels: Array


def survey(binning: Binning, some: BaseRows, n_rows: int) -> tuple[Binning, Array, Features]:
    """Keep the columns that vary in `some` rows; of very many, those that say most on their own."""
    starts, bins = binning.starts, binning.transform(some.X, None, some.n_jobs)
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
    features = Features(
        np.column_stack([n_bins, ~is_numeric & (n_bins > 2), gap_bins]).astype(np.intp),
        np.repeat(np.arange(len(columns)), n_cards),
        np.where(~is_numeric & (n_bins <= 2), is_second_commoner, -1),
    )
    return binning.only(np.bincount(columns, minlength=len(promise)) > 0), columns, features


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
