"""Count new rows as the bound rows were counted, for one check or for a monitor."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._binning._histograms import HistogramBins, columns_of
from .._binning._subgroups import Subgroups
from .._certificates._certificate import Certificate
from .._certificates._counts import Breakdown, Confusion
from .._certificates._measures import Measures
from .._certificates._metrics import list_losses, measure_losses
from .._certificates._prediction_sets import uncovered
from .._certificates._rates import Units
from .._certificates._record import Answers, Record, count_by_class, count_scores
from .._certificates._samples import Counts, count_accepted
from .._certificates._variation import Variation
from .._certificates._wording import GIVEN_APART
from .._data._columns import CATEGORICAL, column_at
from .._data._dask_pairing import in_memory_with_time
from .._data._field import Field
from .._data._frames import SomeRows, column_names, is_dask, printed_name, take_rows
from .._data._inputs import check_groups, check_partial_target, check_table
from .._data._labels import encode_labels
from .._data._notes import gathering
from .._data._times import find_by_name, require_times, time_column
from .._fit._base import BaseCertified
from .._utils._arrays import Array, PerRow, Positions, Table, row_chunks
from .._voters._introspection import through
from ._histograms import COLUMNS, OUTPUTS, SCORES, with_the_rest
from ._profile import as_profile, score_cuts_of
from ._reference import own_record, variation_of

_SCORED_CHUNK_ROWS = 20_000


class LabelledCounts(NamedTuple):
    """What the rows with a label show."""

    counts: Counts
    measures: Measures
    histograms: dict[str, Array]
    # As `Record.label_counts`.
    by_class: Array | None


@dataclass(frozen=True)
class NewRows:
    model: BaseCertified
    X: Table
    answers: Answers
    groups: Array | None
    # The user has said which rows are related, if only that none are.
    has_groups: bool
    # The rows that have a label, and its code for each of them.
    known: Array
    truth: Array
    # The rows as they were before the steps of a Pipeline, and the period of each if it is known.
    given: Table
    periods: PerRow | None

    @classmethod
    def read(
        cls,
        model: BaseCertified,
        X: Table,
        y: Any,
        groups: Any,
        *,
        steps: Sequence[tuple[str, Any]] = (),
        time: Any = None,
    ) -> "NewRows":
        """`steps` are those of the Pipelines around the model."""
        classes = model._fitted().classes
        given = X
        X, y, groups, time = in_memory_with_time(through(list(steps), X), y, groups, time=time)
        with gathering():  # a column that has changed is a finding here, and no reason to stop
            X = model._checked(X)
            answers = model._answers(X)

        given = _as_table(given, X) if steps else X
        known, labels = check_partial_target(y, X.shape[0], classes)
        return cls(
            model,
            X,
            answers,
            groups=check_groups(groups, X.shape[0]),
            has_groups=groups is not None,
            known=known,
            truth=encode_labels(labels, classes),
            given=given,
            periods=_periods(variation_of(model), [given, X], time),
        )

    def take(self, rows: Positions) -> "NewRows":
        """`rows` are in order."""
        if len(rows) == self.X.shape[0]:
            return self
        is_taken = np.isin(self.known, rows)
        X = take_rows(self.X, rows)
        return replace(
            self,
            X=X,
            answers=self.answers.take(rows),
            groups=None if self.groups is None else self.groups[rows],
            known=np.searchsorted(rows, self.known[is_taken]),
            truth=self.truth[is_taken],
            given=X if self.given is self.X else take_rows(self.given, rows),
            periods=None,
        )

    def with_labels_of(self, is_wanted: PerRow) -> "NewRows":
        is_kept = is_wanted[self.known]
        return replace(self, known=self.known[is_kept], truth=self.truth[is_kept])

    @property
    def column_names(self) -> list[str]:
        """Those of the rows as they were given."""
        labels = self.model._profile.labels if self.given is self.X else None
        return list(map(printed_name, labels or ())) or column_names(self.given)

    def profile(self) -> dict[str, Any]:
        """Return what a certificate keeps of these rows, which all have a label."""
        own = own_record(self.model)
        classes = self.model._fitted().classes
        units = Units.of(self.groups)
        fresh = Record.of(classes, self.truth, self.answers, units, score_cuts=score_cuts_of(own))
        return as_profile(fresh, self.histograms(own)[COLUMNS])

    @property
    def has_label(self) -> PerRow:
        has_label = np.zeros(self.X.shape[0], dtype=bool)
        has_label[self.known] = True
        return has_label

    def histograms(self, record: Record | None) -> dict[str, dict[str, Array]]:
        """Count the model's outputs and the columns."""
        if record is None:
            return {OUTPUTS: {}, COLUMNS: {}}
        masses = Units.of(self.groups).masses
        answers = self.answers
        n_rows = self.X.shape[0]
        n_classes = len(record.confusion.labels)
        outputs = {"predictions": np.bincount(answers.predicted, masses, n_classes)}
        if record.score_cuts is not None and answers.scores is not None:
            outputs[SCORES] = count_scores(record.score_cuts, answers.scores, masses)

        listed = [each.bins for each in record.columns]
        columns = {each.bins.name: np.zeros(len(each.counts)) for each in record.columns}
        for rows in row_chunks(n_rows * bool(listed), _SCORED_CHUNK_ROWS):
            some = SomeRows(self.X, np.arange(n_rows)[rows]).copy()
            with gathering():  # the model has had its say about these columns
                for bins, column in zip(listed, columns_of(some, listed), strict=True):
                    own = None if masses is None else masses[rows]
                    columns[bins.name] += bins.counts(_codes(bins, column), own)
        return {OUTPUTS: outputs, COLUMNS: columns}

    def labelled(self, certificate: Certificate | None, seed: int = 0) -> LabelledCounts | None:
        """Each batch of a series needs another `seed`, for the rows that stand for its groups."""
        known = self.known
        if not len(known):
            return None
        fitted = self.model._fitted()
        truth = self.truth
        answers = self.answers.take(known)
        units = Units.of(None if self.groups is None else self.groups[known])
        counts = self._count(certificate, answers, units)
        by_class = None
        if certificate is not None:
            names = certificate._grounds.wanted.metrics
            losses = list_losses(names, truth, answers, len(fitted.classes))
            counts = replace(
                counts, losses=measure_losses(losses, units, both_ways=True, seed=seed)
            )

        wrong = counts.whole.error().failures
        histograms = {
            "labels": counts.whole.margins[:, 0],
            "errors": np.array([wrong, counts.whole.total - wrong]),
        }
        record = fitted.record
        if record and record.label_counts is not None and answers.scores is not None:
            assert record.score_cuts is not None
            by_class = count_by_class(record.score_cuts, answers.scores, truth, units.masses)
            for code, joint in enumerate(with_the_rest(by_class)):
                histograms |= {f"class {code}": joint[:-1], f"joint {code}": joint}
        measures = Measures.of(truth, answers.scores, answers.chances)
        return LabelledCounts(counts, measures, histograms, by_class)

    def _count(self, certificate: Certificate | None, answers: Answers, units: Units) -> Counts:
        model = self.model
        truth = self.truth
        labels = model._fitted().classes.tolist()
        whole = Confusion.of(labels, truth, answers.predicted, *units)
        counts = Counts(whole)
        if answers.accepted is not None:
            counts = replace(counts, accepted=count_accepted(labels, truth, answers, units))
        if certificate is None:
            return counts

        target = certificate._target
        if answers.sets is not None and target:
            is_covered = answers.sets[np.arange(len(truth)), truth]
            rates = uncovered(target.goal, is_covered, truth, len(labels), units)
            counts = replace(counts, uncovered=rates)
        kept = certificate._grounds.counts.subgroups
        if kept and kept.column != GIVEN_APART and kept.column in self.column_names:
            column = column_at(self.given, self.column_names.index(kept.column))
            listed = Field(CATEGORICAL, [value for value in kept.values if value is not None], 1.0)
            subgroups = Subgroups(kept.column, kept.values, listed.positions(column)[self.known])
            found = Breakdown.of(subgroups, whole, truth, answers.predicted, units.masses)
            counts = replace(counts, subgroups=found)
        return counts


def _as_table(given: Any, X: Table) -> Table:
    """Return X in its place if only the steps can read it."""
    with suppress(TypeError, ValueError):
        table = X if is_dask(given) else check_table(given, documents=True)
        if table.shape[0] == X.shape[0]:
            return table
    return X


def _periods(variation: Variation | None, tables: list[Table], time: Any) -> PerRow | None:
    """Number the period of each row. Rows without a time are a period of their own."""
    if variation is None:
        if time is not None:
            raise ValueError("time is of no use here: the model was not backtested along time.")
        return None
    clock = variation.clock
    if time is not None:
        given = time_column(time, tables, tables[0].shape[0])
        with gathering():  # a stray cell is refused next
            times = clock.read(given)
        return np.asarray(require_times(times, given) // variation.step)
    with gathering(), suppress(TypeError, ValueError):  # the model has had its say about it
        column = find_by_name(clock.column, tables)
        if column is not None:
            times = clock.read(column)
            return np.where(np.isfinite(times), np.nan_to_num(times) // variation.step, -np.inf)
    return None


def _codes(bins: HistogramBins, column: Any) -> Array:
    try:
        return bins.codes(column)
    except (TypeError, ValueError):  # it has changed its type, and the model does not read it
        return np.full(len(column), bins.n_present + 1)
