"""What a monitor has learnt from its updates: the wealth of each bet, alarms and a history."""

import math
import warnings
from dataclasses import dataclass, field, replace
from typing import Any, Self
from zlib import crc32

import numpy as np

from .._certificates._measures import Performance, binned_auc
from .._certificates._record import Record
from .._certificates._variation import Variation
from .._utils._arrays import Array, PerRow
from .._utils._saving import saved_as
from .._voters._traces import sketch_of
from ._comparison import Finding, compare_claims, compare_histograms
from ._days import Days
from ._histograms import (
    CLAIMS,
    COLUMNS,
    LABELS,
    OUTPUTS,
    SCORES,
    Histograms,
    stability_index,
)
from ._memory import RowMemory, keys_of_ids, variety_shown_by
from ._new_rows import LabelledCounts, NewRows
from ._reference import Reference
from ._sequential_test import Limits, SequentialTest, Today, share_limits
from ._verdicts import CONSISTENT, DEGRADED, VERDICTS

# Whether a change made the model worse is judged on about so many of the latest labels.
_HALF_LIFE = 4000
_RELABELLED = (
    "This batch came before with other labels. The first label of a row stands, so these changes "
    "are not counted. Pass a label only once it is final, or ids= if these are other rows."
)


@saved_as("alarm")
@dataclass(frozen=True)
class Alarm:
    update: int
    # The rest is as in `Finding`.
    verdict: str
    kind: str
    name: str
    text: str


@saved_as("monitor")
@dataclass(frozen=True)
class Ledger:
    """An update returns a new one and changes nothing."""

    delta: float
    limits: Limits
    # For each series of batches: their number, and the wealth of the bets on each histogram.
    n_batches: dict[str, int] = field(default_factory=dict)
    wealth: dict[str, dict[str, Array]] = field(default_factory=dict)
    # By the digest of a batch: the rows whose labels were counted, and a digest of those labels.
    # The rows are bits, or one truth for all.
    counted: dict[str, tuple[Array | bool, int]] = field(default_factory=dict)
    # Fading sums over the labelled rows: their number, errors and Brier scores, then `by_class`.
    recent: Array | None = None
    alarms: list[Alarm] = field(default_factory=list)
    history: list[dict[str, Any]] = field(default_factory=list)
    memory: RowMemory = field(default_factory=RowMemory)
    today: dict[str, Today] = field(default_factory=dict)

    @classmethod
    def start(cls, reference: Reference, delta: float) -> Self:
        limits = share_limits(reference.histograms, delta, are_counts=not reference.has_groups)
        sketch = reference.model._fitted().provenance.sketch
        return cls(delta, limits, memory=RowMemory(variety_shown_by(sketch)))

    @property
    def verdict(self) -> str:
        return max([CONSISTENT, *(alarm.verdict for alarm in self.alarms)], key=VERDICTS.index)

    def updated(
        self, rows: NewRows, reference: Reference, period: str | None, ids: Any
    ) -> "Ledger":
        # The steps below fill the copies of these.
        new = replace(
            self,
            n_batches=dict(self.n_batches),
            wealth=dict(self.wealth),
            counted=dict(self.counted),
            alarms=list(self.alarms),
            today=dict(self.today),
        )
        is_complete = len(rows.known) == rows.X.shape[0]
        found = rows.histograms(reference.record)
        new, rows, is_new = new._without_what_was_counted(rows, ids)
        new._compare_rows(rows, is_new, found, reference, is_complete=is_complete)

        labelled = rows.labelled(reference.certificate, seed=new.n_batches.get(CLAIMS, 0))
        if labelled:
            new._compare_labels(rows, labelled, reference)
            if reference.record:
                new = new._judged(reference, labelled)

        line = {
            "update": len(self.history) + 1,
            "period": period,
            "n_rows": rows.X.shape[0],
            "n_labels": len(rows.known),
            "verdict": new.verdict,
            "error": labelled.counts.whole.error().observed if labelled else None,
            **_stability_indices(reference.histograms, found),
        }
        return replace(new, history=[*self.history, line])

    def _compare_rows(
        self,
        rows: NewRows,
        is_new: PerRow,
        of_all_rows: dict[str, dict[str, Array]],
        reference: Reference,
        *,
        is_complete: bool,
    ) -> None:
        """Bet on the outputs and the columns of the new rows, day by day."""
        histograms = reference.histograms_for(rows.periods)
        for days in Days.of(np.flatnonzero(is_new), rows.periods, reference.variation):
            found = of_all_rows
            if len(days.rows) < len(is_new):
                found = rows.take(days.rows).histograms(reference.record)
            for kind in (OUTPUTS, COLUMNS):
                # A row may come without its label and then with it, and pass for new each time.
                series = f"{kind} with labels" if is_complete else kind
                test = self._next_round(series, days, reference.variation)
                self._raise(compare_histograms(test, kind, histograms[kind], found[kind]))

    def _compare_labels(
        self, rows: NewRows, of_all_rows: LabelledCounts, reference: Reference
    ) -> None:
        """Bet against the claims, and on a change in the labels, day by day."""
        histograms = reference.histograms[LABELS]
        for days in Days.of(rows.known, rows.periods, reference.variation):
            labelled: LabelledCounts | None = of_all_rows
            if len(days.rows) < len(rows.known):
                seed = self.n_batches.get(CLAIMS, 0)
                labelled = rows.take(days.rows).labelled(reference.certificate, seed)
            assert labelled is not None
            test = self._next_round(CLAIMS, days, reference.variation)
            self._raise(compare_claims(test, reference, labelled.counts))
            test = self._next_round(LABELS, days, reference.variation)
            self._raise(compare_histograms(test, LABELS, histograms, labelled.histograms))

    def _without_what_was_counted(
        self, rows: NewRows, ids: Any
    ) -> tuple["Ledger", NewRows, PerRow]:
        """Return the next ledger, the rows with only their new labels, and which rows are new."""
        update = len(self.history) + 1
        n_rows = rows.X.shape[0]
        if ids is not None:
            memory, fresh = self.memory.see_ids(keys_of_ids(ids, n_rows), rows.has_label, update)
            return replace(self, memory=memory), rows.with_labels_of(fresh.labels), fresh.rows
        # Rows that are too much alike to be known one by one are still known as a whole batch.
        unmet, is_new = self._without_counted_labels(rows)
        memory, fresh = self.memory.see_rows(rows.given, rows.has_label, update)
        return replace(self, memory=memory), unmet.with_labels_of(fresh.labels), fresh.rows & is_new

    def _without_counted_labels(self, rows: NewRows) -> tuple[NewRows, bool]:
        """Return the batch with only its new labels, and whether it is new."""
        # A few rows, or many that are alike, can recur by chance, and have no digest.
        digests = [] if len(rows.X.shape) > 2 else list(sketch_of(rows.X).batches)
        if not digests:
            return rows, True
        key = f"{digests[0]:x}"
        codes = np.full(rows.X.shape[0], -1, dtype=np.int32)
        is_new = key not in self.counted
        codes[rows.known] = rows.truth
        bits, digest = self.counted.get(key, (False, 0))
        is_counted = np.full(len(codes), bits is True)
        if isinstance(bits, np.ndarray):
            is_counted = np.unpackbits(bits, count=len(codes)).astype(bool)

        has_them_all = bool(digest and (codes[is_counted] >= 0).all())
        if has_them_all and crc32(codes[is_counted].tobytes()) != digest:
            warnings.warn(_RELABELLED, UserWarning, stacklevel=5)
        unmet = rows.with_labels_of(~is_counted)
        is_counted[rows.known] = True
        # If some earlier labels were left out this time, there is no digest of them all.
        has_them_all = bool((codes[is_counted] >= 0).all())
        digest = crc32(codes[is_counted].tobytes()) if has_them_all else 0
        is_mixed = is_counted.any() and not is_counted.all()
        bits = np.packbits(is_counted) if is_mixed else bool(is_counted[0])
        self.counted[key] = (bits, digest)
        return unmet, is_new

    def _next_round(self, series: str, days: Days, variation: Variation | None) -> SequentialTest:
        self.n_batches[series] = self.n_batches.get(series, 0) + 1
        self.wealth[series] = dict(self.wealth.get(series, {}))
        today = Today(days.day)
        if days.day is not None:
            latest = self.today.get(series)
            if latest and latest.day == days.day:
                today = Today(days.day, dict(latest.n_rows), dict(latest.gains))
            self.today[series] = today
        return SequentialTest(
            delta=self.delta,
            limits=self.limits,
            batch=self.n_batches[series],
            wealth=self.wealth[series],
            today=today,
            n_periods=days.n_periods,
            n_days=math.inf if variation is None else days.count(variation),
            correlation=0.0 if variation is None else variation.of_claims,
        )

    def _raise(self, findings: list[Finding]) -> None:
        """Each alarm is raised once, and stays."""
        update = len(self.history) + 1
        for verdict, kind, name, text, _ in findings:
            raised = [(alarm.verdict, alarm.kind, alarm.name) for alarm in self.alarms]
            if (verdict, kind, name) not in raised:
                self.alarms.append(Alarm(update, verdict, kind, name, text))

    def _judged(self, reference: Reference, labelled: LabelledCounts) -> "Ledger":
        """Once the labelled rows are shown to have changed, ask whether for the worse."""
        latest = Performance.of(labelled.counts.whole, labelled.measures)
        by_class = labelled.by_class
        sums = latest.n_units * np.array([1, latest.error, latest.brier or 0])
        sums = np.append(sums, [] if by_class is None else by_class)
        if self.recent is not None:
            sums += self.recent * 0.5 ** (latest.n_units / _HALF_LIFE)
        if any(alarm.kind == LABELS for alarm in self.alarms):
            n_units, n_errors, brier_sum = sums[:3]
            now = Performance(n_units, 0, n_errors / n_units, None, brier_sum / n_units)
            if by_class is not None:
                by_class = sums[3:].reshape(2, -1)
                now = replace(now, n_rarer=by_class.sum(axis=1).min(), auc=binned_auc(by_class))
            worse = reference.declines(now, _by_its_bins)
            if worse:
                text = " ".join(["Recent labels show a decline.", *worse])
                self._raise([Finding(DEGRADED, LABELS, "performance", text)])
        return replace(self, recent=sums)


def _by_its_bins(record: Record) -> Performance:
    """A monitor knows its AUC only by bins, and must compare like with like."""
    auc = None if record.label_counts is None else binned_auc(record.label_counts)
    return replace(Performance.of(record.confusion, record.measures), auc=auc)


def _stability_indices(
    histograms: Histograms, found: dict[str, dict[str, Array]]
) -> dict[str, float | None]:
    indices: dict[str, float | None] = {"score_psi": None}
    for kept in histograms[OUTPUTS]:
        if kept.name == SCORES:
            now = found[OUTPUTS][SCORES]
            indices["score_psi"] = stability_index(kept.kept, now, kept.n_ordered)
    for kept in histograms[COLUMNS]:
        now = found[COLUMNS][kept.name]
        indices[f"psi_{kept.name}"] = stability_index(kept.kept, now, kept.n_ordered)
    return indices
