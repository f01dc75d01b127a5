"""What a model keeps of its rows: measures, counts, histograms and a sketch, and never a row."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from .._binning._histograms import HistogramBins, columns_of
from .._data._few_rows import FEWEST_SHOWN_ROWS
from .._data._notes import gathering
from .._utils._arrays import Array, PerClass, PerRow, Positions, Table
from .._utils._saving import saved_as
from ._counts import Breakdown, Confusion
from ._measures import Measures
from ._rates import Units
from ._variation import Variation

# Fixed, so that they depend on no row, and off the round numbers on which many scores fall.
CHANCE_CUTS = expit(np.arange(-14, 15) / 2 + 2**-2.5)
# Counts by value are kept unasked only where they take little room.
MOST_RECORDED_CLASSES = 10
MOST_RECORDED_COLUMNS = 100


class Answers(NamedTuple):
    """What a model says of some rows."""

    # Positions among its classes.
    predicted: PerRow
    # A number for each row that no bound row has shaped: how positive, or how sure, it is.
    scores: PerRow | None
    # Of shape (n_rows, n_classes).
    chances: Array | None = None
    accepted: PerRow | None = None
    # Of the shape of `chances`: whether each class is in the row's prediction set.
    sets: Array | None = None
    # Of that shape too: the chances, or else any scores that rank the rows for each class.
    class_scores: Array | None = None

    def take(self, rows: Positions | slice) -> "Answers":
        others = [None if values is None else values[rows] for values in self[1:]]
        return Answers(self.predicted[rows], *others)


@saved_as("histogram")
@dataclass(frozen=True)
class Histogram:
    bins: HistogramBins
    counts: Array


@saved_as("record")
@dataclass(frozen=True)
class Record:
    confusion: Confusion
    measures: Measures
    # The model does not depend on these rows, so its answers on them are like those on new rows.
    unseen: bool
    score_cuts: Array | None = None
    score_counts: Array | None = None
    columns: list[Histogram] = field(default_factory=list)
    # By position, for columns with few values: the mass of each value, truth and prediction.
    # A backtest has those of each block, side by side.
    by_value: dict[int, Array] = field(default_factory=dict)
    # For two classes: `score_counts` for the rows of each.
    label_counts: Array | None = None
    # Set for a backtest along time.
    variation: Variation | None = None
    # Set if it is that of a twin without copies: as in `Trial`.
    copied_share: float | None = None

    @classmethod
    def of(
        cls,
        classes: PerClass,
        truth: PerRow,
        answers: Answers,
        units: Units,
        *,
        unseen: bool = True,
        score_cuts: Array = CHANCE_CUTS,
    ) -> Self:
        confusion = Confusion.of(classes.tolist(), truth, answers.predicted, *units)
        record = cls(confusion, Measures.of(truth, answers.scores, answers.chances), unseen)
        if not unseen or answers.scores is None:
            return record
        counts = count_scores(score_cuts, answers.scores, units.masses)
        if len(classes) == 2:
            by_class = count_by_class(score_cuts, answers.scores, truth, units.masses)
            record = replace(record, label_counts=by_class)
        return replace(record, score_cuts=score_cuts, score_counts=counts)

    def has_room_for_values(self, n_columns: int) -> bool:
        return (
            len(self.confusion.labels) <= MOST_RECORDED_CLASSES
            and n_columns <= MOST_RECORDED_COLUMNS
        )

    def subgroup_bins(self, position: int) -> HistogramBins | None:
        kept = (each.bins for each in self.columns if each.bins.position in self.by_value)
        return next((bins for bins in kept if bins.position == position), None)

    def breakdown(self, bins: HistogramBins, block: int = 0) -> Breakdown:
        labels = self.confusion.labels
        n_groups = self.confusion.n_groups
        truth, said = np.divmod(np.arange(len(labels) ** 2), len(labels))
        n_cells = len(truth)
        kept = self.by_value[bins.position][:, block * n_cells : (block + 1) * n_cells]
        parts = [Confusion.of(labels, truth, said, sums, n_groups) for sums in kept]
        return Breakdown(bins.name, bins.values or [], [part.cells for part in parts])


def count_scores(cuts: Array, scores: PerRow, masses: PerRow | None) -> Array:
    return np.bincount(np.searchsorted(cuts, scores), masses, len(cuts) + 1)


def count_by_class(cuts: Array, scores: PerRow, truth: PerRow, masses: PerRow | None) -> Array:
    n_bins = len(cuts) + 1
    cells = np.searchsorted(cuts, scores) + n_bins * truth.astype(np.intp)
    return np.bincount(cells, masses, 2 * n_bins).reshape(2, -1)


def count_columns(
    listed: list[HistogramBins], X: Table, masses: PerRow | None, pairs: PerRow | None, n_pairs: int
) -> tuple[list[Histogram], dict[int, Array]]:
    """Count rows that had no part in making the bins. `pairs` numbers their cells, if known."""
    columns = []
    by_value = {}
    for bins, column in zip(listed, columns_of(X, listed), strict=True):
        with gathering(), suppress(TypeError, ValueError):  # no fit may fail for a histogram
            codes = bins.codes(column)
            columns.append(Histogram(bins, bins.counts(codes, masses)))
            values = None if pairs is None else bins.values
            if pairs is not None and values is not None:
                sums = np.bincount(codes * n_pairs + pairs, masses, (bins.n_present + 2) * n_pairs)
                # So few rows would prove nothing, and their labels could be looked up.
                is_kept = bins.counts(codes, None) >= FEWEST_SHOWN_ROWS
                kept = sums.reshape(-1, n_pairs) * is_kept[:, None]
                by_value[bins.position] = kept[: len(values)]
    return columns, by_value
