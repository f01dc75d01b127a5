"""The histograms of the bound rows, with which those of new rows are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._binning._histograms import HistogramBins
from .._certificates._record import Histogram, Record
from .._data._cells import TIME
from .._utils._arrays import Array
from ._days import in_a_period

_N_STABILITY_BANDS = 10


class Shares(NamedTuple):
    """For each of `sets_of_bins`: its two shares, whether it moved beyond chance, and which way."""

    then: Array
    now: Array
    moved: Array
    fell: Array


def sets_of_bins(counts: Array, n_ordered: int) -> Array:
    """Count all the bins up to each of the first `n_ordered`, and each later bin alone."""
    return np.append(counts[:n_ordered].cumsum(), counts[n_ordered:])


def stability_index(kept: Array, found: Array, n_ordered: int) -> float:
    """Return the population stability index, with ordered bins joined into about tenths."""
    bands = np.arange(len(kept)) + _N_STABILITY_BANDS
    ordered = kept[:n_ordered]
    middles = (ordered.cumsum() - ordered / 2) / (ordered.sum() or 1)
    bands[:n_ordered] = np.minimum(_N_STABILITY_BANDS * middles, _N_STABILITY_BANDS - 1)
    sums = np.array([np.bincount(bands, counts) for counts in (kept, found)])
    sums = sums[:, sums.any(axis=0)]
    never_empty = np.where(sums, sums, 0.5)  # half a row for none
    p, q = never_empty / sums.sum(axis=1, keepdims=True)
    return float((q - p) @ np.log(q / p))


# The kinds of thing that are compared.
OUTPUTS = "outputs"
COLUMNS = "columns"
LABELS = "labels"
CLAIMS = "claims"
# The name of one histogram of the outputs.
SCORES = "scores"


@dataclass(frozen=True)
class ReferenceHistogram:
    """A histogram of the bound rows, of which the first `n_ordered` bins have an order."""

    name: str
    kept: Array
    n_ordered: int
    # Names the rows in a bin or, among the ordered bins, up to it.
    describe: Callable[[int], str]
    is_date: bool = False
    # Its rows are those of one class, whose number is not that of any independent units.
    is_conditional: bool = False
    # It is the time of the rows, so that whatever it does is the calendar's doing.
    is_time: bool = False
    # How much alike the rows of one period are in it.
    correlation: float = 0.0
    # It is of the scores of a model that sees the time. That scores all later rows as it does its
    # last ones, which may carry many of them over one cut.
    follows_time: bool = False

    def usual(self, inside: Array, outside: Array) -> tuple[Array, Array]:
        """Return how high the shares in and outside each set of bins get in a usual period."""
        inside = in_a_period(inside, self.correlation)
        outside = in_a_period(outside, self.correlation)
        if self.follows_time:
            return np.append(inside[1:], 1.0), np.append(1.0, outside[:-1])
        return inside, outside

    def largest_move(self, shares: Shares, *, of_calendar: bool) -> tuple[float, str] | None:
        """Return the size and the words of the largest move, either to later dates or not."""
        positions = np.arange(len(shares.fell))
        if self.is_time:  # any day of the past is a period like another, but no time is none
            is_later = positions != self.n_ordered
        else:
            is_later = self.is_date & shares.fell & (positions < self.n_ordered - 1)

        moved = shares.moved & (is_later == of_calendar)
        if not moved.any():
            return None
        sizes = np.where(moved, np.abs(shares.now - shares.then), -1)
        at = int(sizes.argmax())
        then = float(shares.then[at])
        now = float(shares.now[at])
        text = f"The share of {self.describe(at)} went from {then:.1%} to {now:.1%}."
        return abs(now - then), text


# By kind.
Histograms = dict[str, list[ReferenceHistogram]]


def list_histograms(record: Record | None, *, is_tuned: bool) -> Histograms:
    """`is_tuned` says that the record's rows chose a threshold, and so shaped the predictions."""
    if record is None:
        return {OUTPUTS: [], COLUMNS: [], LABELS: []}
    labels = record.confusion.labels
    actual, predicted, right = record.confusion.margins.T
    of_outputs = []
    of_labels = [ReferenceHistogram("labels", actual, 0, partial(_rows_of, "labelled", labels))]

    is_own = record.copied_share is None  # a twin's scores are not the model's
    if record.unseen and not is_tuned:
        if is_own:
            describe = partial(_rows_of, "predicted as", labels)
            of_outputs.append(ReferenceHistogram("predictions", predicted, 0, describe))
        outcomes = np.array([record.confusion.total - right.sum(), right.sum()]).clip(0)
        names = ["errors", "right answers"]
        of_labels.append(ReferenceHistogram("errors", outcomes, 0, names.__getitem__))

    cuts = record.score_cuts
    scores = record.score_counts
    if cuts is not None and scores is not None and is_own:
        describe = partial(_scored_at_most, "rows", cuts)
        of_outputs.append(ReferenceHistogram(SCORES, scores, len(scores), describe))
        of_labels += _scores_by_class(record, cuts)

    of_columns = [_of_column(column) for column in record.columns]
    return {OUTPUTS: of_outputs, COLUMNS: of_columns, LABELS: of_labels}


def _of_column(column: Histogram) -> ReferenceHistogram:
    bins = column.bins
    return ReferenceHistogram(
        name=bins.name,
        kept=column.counts,
        n_ordered=bins.n_present if bins.is_ordered else 0,
        describe=partial(_rows_where, bins),
        is_date=bins.field.kind == TIME,
    )


def _scores_by_class(record: Record, cuts: Array) -> list[ReferenceHistogram]:
    if record.label_counts is None:
        return []
    n_bins = record.label_counts.shape[1]
    histograms = []
    for code, joint in enumerate(with_the_rest(record.label_counts)):
        rows = f"rows of {record.confusion.labels[code]!r}"
        if record.confusion.n_groups is None:
            describe = partial(_scored_at_most, f"the {rows}", cuts)
            histogram = ReferenceHistogram(
                f"class {code}", record.label_counts[code], n_bins, describe, is_conditional=True
            )
        else:  # each group spreads its mass over both classes
            describe = partial(_labelled_and, partial(_scored_at_most, rows, cuts), n_bins)
            histogram = ReferenceHistogram(f"joint {code}", joint, n_bins, describe)
        histograms.append(histogram)
    return histograms


def _rows_of(role: str, labels: list[Any], at: int) -> str:
    return f"rows {role} {labels[at]!r}"


def _scored_at_most(rows: str, cuts: Array, at: int) -> str:
    return f"{rows} with a score of at most {[*cuts, np.inf][at]:.3g}"


def _rows_where(bins: HistogramBins, at: int) -> str:
    return f"rows where {bins.name} {bins.describe(at)}"


def _labelled_and(describe: Callable[[int], str], n_bins: int, at: int) -> str:
    if at < n_bins:
        return describe(at)
    return f"other rows than the {describe(n_bins - 1)}"


def with_the_rest(by_class: Array) -> Array:
    """Add to each of two classes' histograms a last bin, for the rows of the other class."""
    return np.column_stack([by_class, by_class.sum(axis=1)[::-1]])
