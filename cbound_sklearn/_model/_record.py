"""What a model keeps of its reserved rows: counts and histograms, and never a row."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from .._certificates._claim import Evidence
from .._certificates._confusion import Breakdown, Confusion
from .._certificates._groups import Units
from .._certificates._moments import MomentEvidence
from .._certificates._thresholds import Sweep
from .._data._notes import gathering
from .._monitoring._profile import Bins, columns_of
from .._utils import Array, Table, saved_as
from ._measures import Measures

# Fixed, so that they depend on no row, and off the round numbers on which many scores fall.
CHANCE_CUTS = expit(np.arange(-14, 15) / 2 + 2**-2.5)
# Counts by value are kept unasked only where they take little room.
MOST_CLASSES, MOST_COLUMNS = 10, 100


class Answers(NamedTuple):
    """What a model says of some rows."""

    # Positions among its classes.
    predicted: Array
    # A number for each row that no reserved row has shaped: how positive, or how sure, it is.
    scores: Array | None
    # Of shape (n_rows, n_classes).
    chances: Array | None = None
    accepted: Array | None = None
    # Of the shape of `chances`: whether each class is in the row's prediction set.
    sets: Array | None = None

    def take(self, rows: Array | slice) -> "Answers":
        return Answers(self.predicted[rows], *(None if a is None else a[rows] for a in self[1:]))

    def misfit(self, truth: Array) -> Array:
        """Return one minus the probability of each row's label, or else whether it is wrong."""
        if self.chances is None or not np.isfinite(self.chances).all():
            return np.asarray(self.predicted != truth, dtype=np.float64)
        return np.asarray(1 - self.chances[np.arange(len(truth)), truth])


@saved_as("histogram")
@dataclass(frozen=True)
class Histogram:
    bins: Bins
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
    by_value: dict[int, Array] = field(default_factory=dict)
    # For two classes, from format 3 on: `score_counts` for the rows of each.
    label_counts: Array | None = None

    @classmethod
    def of(
        cls,
        classes: Array,
        truth: Array,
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
        return len(self.confusion.labels) <= MOST_CLASSES and n_columns <= MOST_COLUMNS

    def subgroup_bins(self, position: int) -> Bins | None:
        kept = (each.bins for each in self.columns if each.bins.position in self.by_value)
        return next((bins for bins in kept if bins.position == position), None)

    def breakdown(self, bins: Bins) -> Breakdown:
        labels, n_groups = self.confusion.labels, self.confusion.n_groups
        truth, said = np.divmod(np.arange(len(labels) ** 2), len(labels))
        kept = self.by_value[bins.position]
        parts = [Confusion.of(labels, truth, said, sums, n_groups) for sums in kept]
        return Breakdown(bins.name, bins.values or [], [part.cells for part in parts])


@saved_as("measured")
@dataclass(frozen=True)
class Measured:
    """What a model keeps of one sample of bound rows. The fields mean what the model's own do."""

    record: Record | None
    evidence: dict[str, Evidence]
    calibrated_evidence: MomentEvidence | None = None
    sweep: Sweep | None = None


def count_scores(cuts: Array, scores: Array, masses: Array | None) -> Array:
    return np.bincount(np.searchsorted(cuts, scores), masses, len(cuts) + 1)


def count_by_class(cuts: Array, scores: Array, truth: Array, masses: Array | None) -> Array:
    cells = np.searchsorted(cuts, scores) + (len(cuts) + 1) * truth.astype(np.intp)
    return np.bincount(cells, masses, 2 * (len(cuts) + 1)).reshape(2, -1)


def count_columns(
    listed: list[Bins], X: Table, masses: Array | None, pairs: Array | None, n_pairs: int
) -> tuple[list[Histogram], dict[int, Array]]:
    """Count rows that had no part in making the bins. `pairs` numbers their cells, if known."""
    columns, by_value = [], {}
    for bins, column in zip(listed, columns_of(X, listed), strict=True):
        with gathering(), suppress(TypeError, ValueError):  # no fit may fail for a histogram
            codes = bins.codes(column)
            columns.append(Histogram(bins, bins.counts(codes, masses)))
            if pairs is not None and (values := bins.values) is not None:
                sums = np.bincount(codes * n_pairs + pairs, masses, (bins.n_present + 2) * n_pairs)
                by_value[bins.position] = sums.reshape(-1, n_pairs)[: len(values)]
    return columns, by_value
