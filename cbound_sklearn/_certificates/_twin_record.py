"""What a model keeps of a backtest beside its counts, in the bins of its bound rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._binning._histograms import columns_of
from .._data._frames import SomeRows, read_once
from .._data._notes import gathering
from .._utils._arrays import Array, PerRow, Table
from ._backtests._trial import ALONG_TIME, WITHOUT_COPIES, Trial
from ._column_counts import thinned
from ._record import CHANCE_CUTS, Answers, Histogram, Record, count_columns
from ._samples import LabelledRows
from ._variation import Periods, Variation


@dataclass(frozen=True)
class TwinRecorder:
    labelled: LabelledRows
    X: SomeRows
    # Those of the bound rows, and the positions of the columns that were counted by value there.
    columns: list[Histogram]
    by_value: set[int]
    score_cuts: Array

    @classmethod
    def like(
        cls,
        record: Record | None,
        labelled: LabelledRows,
        X: SomeRows,
        columns: Sequence[Histogram] = (),
    ) -> Self:
        """Go by the record of the bound rows or, while there is none, by these columns."""
        if record is None:
            return cls(labelled, X, list(columns), set(), CHANCE_CUTS)
        cuts = CHANCE_CUTS if record.score_cuts is None else record.score_cuts
        return cls(labelled, X, record.columns, set(record.by_value), cuts)

    def record(self, trial: Trial, answers: Answers) -> Record:
        truth = self.labelled.truth[trial.scored]
        units = self.labelled.units(trial.scored)
        classes = np.array(self.labelled.classes, dtype=object)
        record = Record.of(classes, truth, answers, units, score_cuts=self.score_cuts)
        record = replace(record, by_value=self._count_by_value(trial, truth, answers))
        if trial.kind == WITHOUT_COPIES:  # a monitor compares new rows with these
            listed = [each.bins for each in self.columns]
            rows = self._countable(trial)
            columns = count_columns(listed, self._table(trial, rows), None, None, 0)[0]
            copied_share = None if trial.fitted is None else trial.copied_share
            return replace(record, columns=columns, copied_share=copied_share)
        if trial.times is None or trial.blocks is None:
            return record
        periods = Periods.of(trial.times, trial.blocks)
        return replace(record, variation=self._variation(trial, periods, truth, answers))

    def _table(self, trial: Trial, rows: PerRow) -> Table:
        table, kept = self.X.uncopied()
        return SomeRows(read_once(table), kept).part(trial.scored[rows]).copy()

    def _countable(self, trial: Trial) -> PerRow:
        width = len(self.columns)
        return thinned(np.arange(len(trial.scored)), None, width, np.random.default_rng(0))

    def _count_by_value(self, trial: Trial, truth: PerRow, answers: Answers) -> dict[int, Array]:
        listed = [each.bins for each in self.columns if each.bins.position in self.by_value]
        if not listed:
            return {}
        n_classes = len(self.labelled.classes)
        cells = truth.astype(np.intp) * n_classes + answers.predicted
        masses = None if self.labelled.groups is None else np.empty(len(truth))
        for block, part in enumerate(trial.parts):
            cells[part] += block * n_classes**2
            if masses is not None:
                masses[part] = self.labelled.units(trial.scored[part]).masses
        table = self._table(trial, np.arange(len(truth)))
        n_cells = len(trial.parts) * n_classes**2
        return count_columns(listed, table, masses, cells, n_cells)[1]

    def _variation(
        self, trial: Trial, periods: Periods, truth: PerRow, answers: Answers
    ) -> Variation:
        outputs = periods.correlation(answers.predicted)
        if answers.scores is not None:
            bands = np.searchsorted(self.score_cuts, answers.scores)
            outputs = max(outputs, periods.correlation(bands, len(self.score_cuts) + 1))
        rows = self._countable(trial)

        # The later rows are more, and tell more of the columns than the bound rows could add.
        listed = [each.bins for each in self.columns] if trial.kind == ALONG_TIME else []
        some = periods.take(rows)
        columns = {}
        for bins, column in zip(listed, columns_of(self._table(trial, rows), listed), strict=True):
            with gathering(), suppress(TypeError, ValueError):  # no fit may fail for a histogram
                n_ordered = bins.n_present * bins.is_ordered
                columns[bins.name] = some.correlation(bins.codes(column), n_ordered)
        is_wrong = (truth != answers.predicted).astype(np.intp)
        return Variation(
            periods.clock,
            periods.step,
            periods.rows_a_day,
            trial.first_time,
            columns,
            outputs=outputs,
            labels=periods.correlation(truth),
            errors=periods.correlation(is_wrong),
        )
