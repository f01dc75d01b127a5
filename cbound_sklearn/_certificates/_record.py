"""What a model keeps of its rows: measures, counts, histograms and a sketch, and never a row."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit

from .._binning._histograms import SAMPLE_ROWS, ColumnBins, columns_of, has_few_columns, list_bins
from .._data._few_rows import FEWEST_SHOWN_ROWS
from .._data._frames import SomeRows
from .._data._notes import gathering
from .._data._sketch import Sketch
from .._data._splitting import number_units, split_rows
from .._utils._arrays import Array, PerClass, PerRow, Positions, Table, draw
from .._utils._saving import saved_as
from .._voters._introspection import sketch_of
from ._counts import Breakdown, Confusion
from ._guards._held_out import HeldOut
from ._guards._pipeline_steps import digests
from ._rates import Units
from ._variation import Variation

# --- How well scores rank rows and match frequencies. These are measured, and guarantee nothing.

_N_BANDS = 10
_MOST_CLASSES = 30
_STANDARD_ERRORS = 2.0


@saved_as("measures")
@dataclass(frozen=True)
class Measures:
    """Each row counts once, whatever its group."""

    n_rows: int
    # With more than two classes, the mean of each against the rest.
    auc: float | None
    # [rows, mean probability, observed share] for bands of about equal size. The probability is
    # that of the second of two classes, and otherwise that of the likeliest class.
    calibration: list[list[float]]
    # For two classes, the largest gap between the distributions of their scores.
    ks: float | None = None
    # The mean squared error of the probabilities. It is summed over the classes and halved, which
    # for two is that of either.
    brier: float | None = None

    @property
    def shown_calibration(self) -> list[list[float]]:
        """The bands of `calibration`, joined until none has too few rows to be shown."""
        joined: list[list[float]] = []
        n_left = self.n_rows
        for band in self.calibration:
            must_join = joined and min(joined[-1][0], n_left) < FEWEST_SHOWN_ROWS
            n_left -= int(band[0])
            if must_join:
                both = np.array([joined.pop(), band])
                sizes = both[:, 0]
                means = np.average(both[:, 1:], axis=0, weights=sizes)
                band = [int(sizes.sum()), *means.tolist()]
            joined.append(band)
        return joined if self.n_rows >= FEWEST_SHOWN_ROWS else []

    @property
    def gini(self) -> float | None:
        return None if self.auc is None else 2 * self.auc - 1

    @classmethod
    def of(cls, truth: PerRow, scores: PerRow | None, chances: Array | None) -> Self:
        """Without `chances`, the `scores` must rise toward the second of two classes."""
        if chances is None or not len(truth) or not np.isfinite(chances).all():
            auc, ks = (None, None) if scores is None else _ranking(scores, truth == 1)
            return cls(len(truth), auc, [], ks)
        own = chances[np.arange(len(truth)), truth]
        squared_errors = 1 + np.einsum("ij,ij->i", chances, chances) - 2 * own
        brier = float(squared_errors.mean() / 2)
        width = chances.shape[1]
        if width == 2:
            is_second = truth == 1
            auc, ks = _ranking(chances[:, 1], is_second)
            return cls(len(truth), auc, _bands(chances[:, 1], is_second), ks, brier)
        codes = range(width) if width <= _MOST_CLASSES else ()
        by_class = [_ranking(chances[:, code], truth == code)[0] for code in codes]
        known = [auc for auc in by_class if auc is not None]
        bands = _bands(chances.max(axis=1), chances.argmax(axis=1) == truth)
        mean_auc = float(np.mean(known)) if known else None
        return cls(len(truth), mean_auc, bands, None, brier)


@dataclass(frozen=True)
class Performance:
    """The headline measures, with the sizes that say how far chance could move them."""

    n_units: float
    n_rarer: float
    error: float
    auc: float | None
    brier: float | None

    @classmethod
    def of(cls, confusion: Confusion, measures: Measures) -> Self:
        n_rarer = confusion.total - confusion.margins[:, 0].max()
        error = confusion.error().observed or 0.0
        return cls(confusion.total, float(n_rarer), error, measures.auc, measures.brier)

    def on_at_most(self, n_units: float) -> Self:
        share = min(n_units / self.n_units, 1.0)
        return replace(self, n_units=share * self.n_units, n_rarer=share * self.n_rarer)

    def declines(self, then: "Performance") -> list[str]:
        """Say what is clearly worse. It only names a change that a test has already shown."""
        sizes = (then.n_units, self.n_units)
        found = []
        # Each has about the variance of so many times as many coin tosses.
        rarer_sizes = (2 * then.n_rarer, 2 * self.n_rarer)
        doubled_sizes = (2 * then.n_units, 2 * self.n_units)
        measures = [
            ("error", ".1%", 1, then.error, self.error, sizes),
            ("AUC", ".3f", -1, then.auc, self.auc, rarer_sizes),
            ("Brier score", ".3f", 1, then.brier, self.brier, doubled_sizes),
        ]
        for name, form, sign, old, new, tosses in measures:
            if old is None or new is None or min(tosses) <= 0:
                continue
            pooled = np.average([old, new], weights=tosses)
            variance_of_a_toss = max(pooled * (1 - pooled), 0)
            variance = variance_of_a_toss * (1 / tosses[0] + 1 / tosses[1])
            if sign * (new - old) > _STANDARD_ERRORS * variance**0.5:
                found.append(f"The {name} went from {old:{form}} to {new:{form}}.")
        return found


def _ranking(scores: PerRow, is_positive: PerRow) -> tuple[float | None, float | None]:
    """Return the AUC and KS. This runs in every fit, where scikit-learn's checks would be slow."""
    positives = np.sort(scores[is_positive])
    negatives = np.sort(scores[~is_positive])
    if not (len(positives) and len(negatives)):
        return None, None
    sides: Any = "left", "right"
    others = np.array([np.searchsorted(negatives, positives, s) for s in sides]) / len(negatives)
    own = np.array([np.searchsorted(positives, positives, s) for s in sides]) / len(positives)
    return float(others.mean()), float(np.abs(others - own).max())


def binned_auc(by_class: Array) -> float | None:
    """Return the AUC of scores that are known by their bins alone."""
    negatives, positives = by_class
    n_pairs = negatives.sum() * positives.sum()
    if not n_pairs:
        return None
    return float(positives @ (negatives.cumsum() - negatives / 2) / n_pairs)


def _bands(chances: Array, happened: PerRow) -> list[list[float]]:
    ranks = (len(chances) * np.arange(1, _N_BANDS) - 1) // _N_BANDS
    cuts = np.sort(chances)[ranks]
    bands = np.searchsorted(cuts, chances)
    sizes = np.bincount(bands)
    expected = np.bincount(bands, chances)
    observed = np.bincount(bands, happened)
    found = []
    for band in np.flatnonzero(sizes):
        size = int(sizes[band])
        found.append([size, float(expected[band] / size), float(observed[band] / size)])
    return found


# --- What a model keeps of its bound rows: counts and histograms, and never a row.

# Fixed, so that they depend on no row, and off the round numbers on which many scores fall.
CHANCE_CUTS = expit(np.arange(-14, 15) / 2 + 2**-2.5)
# Counts by value are kept unasked only where they take little room.
MOST_CLASSES = 10
MOST_COLUMNS = 100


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
        return Answers(self.predicted[rows], *(None if a is None else a[rows] for a in self[1:]))


@saved_as("histogram")
@dataclass(frozen=True)
class Histogram:
    bins: ColumnBins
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
        return len(self.confusion.labels) <= MOST_CLASSES and n_columns <= MOST_COLUMNS

    def subgroup_bins(self, position: int) -> ColumnBins | None:
        kept = (each.bins for each in self.columns if each.bins.position in self.by_value)
        return next((bins for bins in kept if bins.position == position), None)

    def breakdown(self, bins: ColumnBins, block: int = 0) -> Breakdown:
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
    listed: list[ColumnBins], X: Table, masses: PerRow | None, pairs: PerRow | None, n_pairs: int
) -> tuple[list[Histogram], dict[int, Array]]:
    """Count rows that had no part in making the bins. `pairs` numbers their cells, if known."""
    columns = []
    by_value = {}
    for bins, column in zip(listed, columns_of(X, listed), strict=True):
        with gathering(), suppress(TypeError, ValueError):  # no fit may fail for a histogram
            codes = bins.codes(column)
            columns.append(Histogram(bins, bins.counts(codes, masses)))
            if pairs is not None and (values := bins.values) is not None:
                sums = np.bincount(codes * n_pairs + pairs, masses, (bins.n_present + 2) * n_pairs)
                # So few rows would prove nothing, and their labels could be looked up.
                is_kept = bins.counts(codes, None) >= FEWEST_SHOWN_ROWS
                kept = sums.reshape(-1, n_pairs) * is_kept[:, None]
                by_value[bins.position] = kept[: len(values)]
    return columns, by_value


# --- Count the rows in the bins of each column, for subgroups and to notice drift later.

# Of a wide table, only so many values are copied and counted.
_COUNTED_VALUES = 3_000_000


def with_histograms(
    record: Record,
    X: SomeRows,
    groups: PerRow | None,
    split: tuple[Array, Array],
    outcomes: tuple[PerRow, PerRow],
    rng: np.random.Generator,
) -> Record:
    """`split` lists the prior and bound rows, and `outcomes` are those of the bound ones."""
    prior_rows, bound_rows = split
    if not has_few_columns(X):
        return record
    if not (len(prior_rows) and len(bound_rows)):
        return replace(record, columns=histograms_without_split(X, groups, rng))
    width = len(record.confusion.labels)
    if record.unseen and record.has_room_for_values(X.shape[1]):
        pairs = outcomes[0].astype(np.intp) * width + outcomes[1]
    else:
        bound_rows = thinned(bound_rows, groups, X.shape[1], rng)
        pairs = None
    columns, by_value = _count(
        X=X, groups=groups, split=(prior_rows, bound_rows), rng=rng, pairs=pairs, n_pairs=width**2
    )
    return replace(record, columns=columns, by_value=by_value)


def histograms_without_split(
    X: SomeRows, groups: PerRow | None, rng: np.random.Generator
) -> list[Histogram]:
    """Let some rows make the bins, and count others."""
    if not has_few_columns(X):
        return []
    units, n_units = number_units(groups, X.shape[0])
    n_counted = n_units - min(n_units // 3, SAMPLE_ROWS)
    prior_rows, counted = split_rows(n_units, n_counted, units, rng)
    return _count(X, groups, (prior_rows, thinned(counted, groups, X.shape[1], rng)), rng)[0]


def thinned(rows: Positions, groups: PerRow | None, width: int, rng: np.random.Generator) -> Array:
    share = _COUNTED_VALUES / max(len(rows) * max(width, 100), 1)
    if share >= 1:
        return rows
    units, n_units = number_units(None if groups is None else groups[rows], len(rows))
    n_kept = max(int(share * n_units), 1)
    return np.asarray(rows[split_rows(n_units, n_kept, units, rng)[1]])


def _count(
    X: SomeRows,
    groups: PerRow | None,
    split: tuple[Array, Array],
    rng: np.random.Generator,
    pairs: Array | None = None,
    n_pairs: int = 0,
) -> tuple[list[Histogram], dict[int, Array]]:
    prior_rows, counted = split
    if not len(prior_rows):
        return [], {}
    n_sampled = min(len(prior_rows), SAMPLE_ROWS)
    some = prior_rows[draw(len(prior_rows), n_sampled, rng)]
    sampled_groups = None if groups is None else groups[some]
    listed = list_bins(X.part(some).copy(), sampled_groups)
    masses = Units.of(None if groups is None else groups[counted]).masses
    return count_columns(listed, X.part(counted).copy(), masses, pairs, n_pairs)


# --- What a model remembers of how it was fitted, to notice a misuse later. No vote reads it.


@saved_as("provenance")
@dataclass(frozen=True)
class Provenance:
    # Of every row that it was fitted on.
    sketch: Sketch | None = None
    grouped: bool = False
    # If a Pipeline fitted it: the rows that the Pipeline got, and a digest of each earlier step.
    sketch_before_steps: Sketch | None = None
    steps: list[str] = field(default_factory=list)
    # Why `certify` refuses it, if it does.
    leak: str | None = None
    # As in `HeldOut`.
    n_fillings: int = 1

    @classmethod
    def of(cls, held_out: HeldOut, leak: str | None) -> Self:
        steps = held_out.surroundings.steps
        X = held_out.surroundings.X
        before = sketch_of(X) if steps and X is not None else None
        judged = [] if leak else digests(steps)
        sketch = held_out.sketch and held_out.sketch.without_labels()
        return cls(
            sketch=sketch,
            grouped=held_out.has_groups,
            sketch_before_steps=before,
            steps=judged,
            leak=leak,
            n_fillings=held_out.n_fillings,
        )
