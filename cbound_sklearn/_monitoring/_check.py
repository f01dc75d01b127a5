"""Hold new rows against a certificate: their labels against its claims, the rest against counts."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._certificates._certificate import Certificate
from .._certificates._measures import Measures, Performance
from .._certificates._record import Record
from .._certificates._samples import Counts
from .._certificates._sentences import headline
from .._certificates._wording import GIVEN_APART, WARNING, fill
from .._utils._arrays import Array
from .._voters._traces import show_training_rows, traces
from ._batch_test import BatchTest
from ._comparison import Finding, compare_claims, compare_histograms
from ._histograms import COLUMNS, LABELS, OUTPUTS
from ._new_rows import LabelledCounts, NewRows
from ._reference import Reference
from ._verdicts import CONSISTENT, CONTRADICTED, DEGRADED, SHIFTED, first_few, verdict_in_words


@dataclass(frozen=True, kw_only=True)
class CertificateCheck:
    """What `check_certificate` found. Print it to read it in sentences."""

    verdict: str
    n_samples: int
    n_labels: int
    error: float | None
    moved: dict[str, float] = field(hash=False)
    moved_dates: dict[str, float] = field(hash=False)
    score_shift: float | None
    findings: tuple[str, ...] = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)

    def __str__(self) -> str:
        return fill([opening(self), *(f"- {text}" for text in self.findings), *self.notes])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def opening(check: CertificateCheck) -> str:
    text = verdict_in_words(check.verdict, f"{check.n_samples:,} given rows")
    if check.verdict != CONTRADICTED:
        return text
    rows = "them" if check.n_labels == check.n_samples else f"the {check.n_labels:,} with a label"
    return f"{text} The model errs on {check.error:.1%} of {rows}."


class Examination(NamedTuple):
    # None if there is nothing to compare the rows with, and the other two without labels.
    check: CertificateCheck | None
    counts: Counts | None
    measures: Measures | None


def examine(rows: NewRows, certificate: Certificate | None) -> Examination:
    labelled = rows.labelled(certificate)
    check = None
    if certificate is not None and certificate.n_samples:
        reference = Reference(rows.model, certificate)
        if labelled or reference.record:
            check = _check(rows, labelled, reference)
    if labelled is None:
        return Examination(check, None, None)
    return Examination(check, labelled.counts, labelled.measures)


def _check(
    rows: NewRows, labelled: LabelledCounts | None, reference: Reference
) -> CertificateCheck:
    certificate = reference.certificate
    test = BatchTest(
        certificate.delta,
        are_counts=rows.groups is None and not reference.has_groups,
        n_periods=1 if rows.periods is None else len(np.unique(rows.periods[rows.known])),
        correlation=None if reference.variation is None else reference.variation.of_claims,
    )
    histograms = reference.histograms_for(rows.periods)

    def largest_first(kind: str, found: dict[str, Array]) -> list[Finding]:
        findings = compare_histograms(test, kind, histograms[kind], found)
        return sorted(findings, key=lambda finding: -finding.size)

    found = rows.histograms(reference.record)
    outputs = largest_first(OUTPUTS, found[OUTPUTS])
    of_columns = largest_first(COLUMNS, found[COLUMNS])
    columns = [finding for finding in of_columns if finding.verdict == SHIFTED]
    dates = [finding for finding in of_columns if finding.verdict == CONSISTENT]

    refuted = []
    label_changes = []
    declines = []
    if labelled:
        refuted = compare_claims(test, reference, labelled.counts)
        label_changes = largest_first(LABELS, labelled.histograms)
        if label_changes:
            now = Performance.of(labelled.counts.whole, labelled.measures)
            declines = reference.declines(now, _performance)

    if refuted:
        verdict = CONTRADICTED
    elif declines:
        verdict = DEGRADED
    else:
        verdict = SHIFTED if outputs or columns else CONSISTENT
        label_changes = []  # they are told only to explain a worse verdict

    moved_dates = {finding.name: finding.size for finding in dates}
    return CertificateCheck(
        verdict=verdict,
        n_samples=rows.X.shape[0],
        n_labels=len(rows.known),
        error=labelled.counts.whole.error().observed if labelled else None,
        moved={finding.name: finding.size for finding in columns},
        moved_dates=moved_dates,
        score_shift=outputs[0].size if outputs else None,
        findings=(
            *first_few(_texts(refuted), "claims"),
            *declines,
            *_texts(label_changes[:2]),
            *_texts(outputs),
            *first_few(_texts(columns), "columns"),
        ),
        notes=(
            *warnings_about(rows, certificate),
            *limits(reference, list(moved_dates), has_labels=bool(labelled)),
        ),
    )


def _performance(record: Record) -> Performance:
    return Performance.of(record.confusion, record.measures)


def _texts(findings: list[Finding]) -> list[str]:
    return [finding.text for finding in findings]


def warnings_about(rows: NewRows, certificate: Certificate) -> list[str]:
    model = rows.model
    notes = []
    if certificate.withheld:
        notes.append(f"{WARNING}{headline(certificate)} No label can contradict it.")
    if len(rows.X.shape) < 3 and show_training_rows(traces(model, rows.X)):
        notes.append(
            f"{WARNING}These rows are among the model's training rows, so they say nothing about "
            "new ones."
        )
    if model._fitted().provenance.grouped and not rows.has_groups:
        notes.append(
            f"{WARNING}The model was fitted with groups, but these rows came without any. If they "
            "are related, false alarms are more frequent than delta: pass their groups=."
        )
    return notes


def limits(reference: Reference, dates: list[str], *, has_labels: bool) -> list[str]:
    """Say what was not compared, or does not count."""
    record = reference.record
    certificate = reference.certificate
    notes = []
    if dates:
        notes.append(f"Dates are expected to move on, and these have: {', '.join(dates)}.")
    if not has_labels:
        notes.append("Without labels, a change in what the columns imply cannot be seen.")
    if not (record and record.unseen and record.copied_share is None):
        notes.append("No scores were compared: the model kept none from rows that it had not seen.")
    if not (record and record.columns):
        notes.append("No columns were compared: the model kept no histograms of them.")

    subgroups = certificate._grounds.counts.subgroups
    if subgroups and subgroups.column == GIVEN_APART:
        notes.append("The subgroups were not checked, since they are no column of X.")
    if certificate._gap_claims:
        notes.append("The gaps were not checked. For that, pass sensitive_features to certify.")
    return notes
