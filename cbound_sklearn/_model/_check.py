"""Hold new rows against a certificate: their labels against its claims, the rest against counts."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._certificates._certificate import Certificate, headline
from .._certificates._confusion import Breakdown, Confusion
from .._certificates._drift import Shift, find_shift
from .._certificates._groups import Units
from .._certificates._listing import Counts, list_claims
from .._certificates._wording import WARNING, fill
from .._data._columns import CATEGORY
from .._data._fields import Field
from .._data._inputs import check_groups, check_target
from .._data._labels import encode_labels
from .._data._notes import gathering
from .._data._pairing import in_memory
from .._data._tables import SomeRows, column_names, printed_name
from .._monitoring._profile import Bins, column_at, columns_of
from .._utils import Array, Table, row_chunks
from .._voters._traces import show_training_rows, traces
from ._measures import Measures
from ._owner import Owner
from ._record import Answers, Record, count_scores

CONTRADICTED, SHIFTED, CONSISTENT = "contradicted", "shifted", "consistent"
_SHOWN = 5
_CHUNK_ROWS = 20_000


@dataclass(frozen=True, kw_only=True)
class CertificateCheck:
    """What `check_certificate` found. Print it to read it in sentences."""

    verdict: str
    n_samples: int
    error: float | None
    moved: dict[str, float] = field(hash=False)
    score_shift: float | None
    findings: tuple[str, ...] = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)

    def __str__(self) -> str:
        return fill([opening(self), *(f"- {text}" for text in self.findings), *self.notes])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def opening(check: CertificateCheck) -> str:
    rows = f"{check.n_samples:,} given rows"
    if check.verdict == CONTRADICTED:
        return (
            f"Do not rely on the certificate: the {rows} contradict it. The model errs on "
            f"{check.error:.1%} of them."
        )
    if check.verdict == SHIFTED:
        return (
            f"The certificate may no longer apply: the {rows} differ from those that it was "
            "computed on."
        )
    return f"The {rows} are consistent with the certificate."


class Examined(NamedTuple):
    # None if there is nothing to compare the rows with, and the other two without labels.
    check: CertificateCheck | None
    counts: Counts | None
    measures: Measures | None


def examine(
    model: Owner, certificate: Certificate | None, X: Table, y: Any, groups: Any
) -> Examined:
    """Half of δ goes to the labels, and a quarter each to the model's outputs and the columns."""
    fitted = model._fitted()
    X, y, groups = in_memory(X, y, groups)
    with gathering():  # a column that has changed is a finding here, and no reason to stop
        X = model._checked(X)
        answers = model._answers(X)
    units = Units.of(check_groups(groups, X.shape[0]))
    counts = measures = None
    if y is not None:
        truth = encode_labels(check_target(y, X.shape[0]), fitted.classes)
        counts = _count(model, certificate, X, truth, answers, units)
        measures = Measures.of(truth, answers.scores, answers.chances)
    if certificate is None or not certificate.n_samples or (y is None and fitted.record is None):
        return Examined(None, counts, measures)

    record, delta = fitted.record, certificate.delta
    refuted = [] if counts is None else _refuted(certificate, counts, delta / 2)
    outputs = {} if record is None else _outputs_moved(record, certificate, answers, units)
    columns = {} if record is None else _columns_moved(record, X, units, delta / 4)
    check = CertificateCheck(
        verdict=CONTRADICTED if refuted else SHIFTED if outputs or columns else CONSISTENT,
        n_samples=X.shape[0],
        error=None if counts is None else counts.whole.error().observed,
        moved={name: size for name, (size, _) in columns.items()},
        score_shift=max((size for size, _ in outputs.values()), default=None),
        findings=(
            *_first(refuted, "claims"),
            *(text for _, text in outputs.values()),
            *_first([text for _, text in columns.values()], "columns"),
        ),
        notes=tuple(
            _notes(model, certificate, X, has_labels=y is not None, has_groups=groups is not None)
        ),
    )
    return Examined(check, counts, measures)


def _first(texts: list[str], what: str) -> list[str]:
    return texts[:_SHOWN] + [f"And {len(texts) - _SHOWN:,} more {what}."] * (len(texts) > _SHOWN)


def _count(
    model: Owner,
    certificate: Certificate | None,
    X: Table,
    truth: Array,
    answers: Answers,
    units: Units,
) -> Counts:
    labels, outcomes = model._fitted().classes.tolist(), (truth, answers.predicted)
    whole, parts, accepted = Confusion.of(labels, truth, answers.predicted, *units), {}, None
    if answers.accepted is not None:
        masses = answers.accepted * (1.0 if units.masses is None else units.masses)
        accepted = Confusion.of(labels, *outcomes, masses, units.n_groups)
    if certificate is not None and (kept := certificate._details.subgroups):
        names = [*map(printed_name, model._outline.labels or ())] or column_names(X)
        if kept.column in names:
            listed = Field(CATEGORY, [value for value in kept.values if value is not None], 1.0)
            codes = listed.positions(column_at(X, names.index(kept.column)))
            found = Breakdown.of(kept.column, kept.values, codes, whole, *outcomes, units.masses)
            parts = found.parts(whole)
    return Counts(whole, parts, accepted)


def _refuted(certificate: Certificate, counts: Counts, delta: float) -> list[str]:
    claims = list_claims(certificate)
    return [
        f"{claim.name}{f' where {claim.subgroup}' * bool(claim.subgroup)} is "
        f"{claim.observed(counts)} on these rows, against a certified value of {claim.limit}."
        for claim in claims
        if claim.is_refuted(counts, delta / len(claims))
    ]


def _change(shift: Shift) -> str:
    return f"went from {shift.then:.1%} to {shift.now:.1%}"


def _outputs_moved(
    record: Record, certificate: Certificate, answers: Answers, units: Units
) -> dict[str, tuple[float, str]]:
    if not record.unseen:
        return {}
    delta, details = certificate.delta / 4, certificate._details
    labels, moved = record.confusion.labels, {}
    are_counts = units.n_groups is None and record.confusion.n_groups is None
    found = np.bincount(answers.predicted, units.masses, len(labels))
    kept = record.confusion.margins[:, 1]
    # A threshold that was chosen on the reserved rows has shaped the predictions on them.
    is_fair = details.target is None or details.abstains
    if is_fair and (shift := find_shift(kept, found, 0, delta / 2, are_counts=are_counts)):
        text = f"The share of rows predicted as {labels[shift.bin]!r} {_change(shift)}."
        moved["predictions"] = shift.size, text
    if record.score_cuts is None or record.score_counts is None or answers.scores is None:
        return moved
    found = count_scores(record.score_cuts, answers.scores, units.masses)
    if shift := find_shift(
        record.score_counts, found, len(found), delta / 2, are_counts=are_counts
    ):
        cut = record.score_cuts[shift.bin]
        text = f"The share of rows with a score of at most {cut:.3g} {_change(shift)}."
        moved["scores"] = shift.size, text
    return moved


def _columns_moved(
    record: Record, X: Table, units: Units, delta: float
) -> dict[str, tuple[float, str]]:
    """Return the columns that moved, the farthest first."""
    listed = [each.bins for each in record.columns]
    found = [np.zeros(len(each.counts)) for each in record.columns]
    for rows in row_chunks(X.shape[0] * bool(listed), _CHUNK_ROWS):
        masses = None if units.masses is None else units.masses[rows]
        some = SomeRows(X, np.arange(X.shape[0])[rows]).copy()
        with gathering():  # the model has had its say about these columns
            for bins, counts, column in zip(listed, found, columns_of(some, listed), strict=True):
                counts += bins.counts(_codes(bins, column), masses)
    are_counts = units.n_groups is None and record.confusion.n_groups is None
    moved = {}
    for kept, counts in zip(record.columns, found, strict=True):
        bins, share = kept.bins, delta / len(listed)
        n_ordered = bins.n_present * bins.is_ordered
        if shift := find_shift(kept.counts, counts, n_ordered, share, are_counts=are_counts):
            text = (
                f"The share of rows where {bins.name} {bins.describe(shift.bin)} {_change(shift)}."
            )
            moved[bins.name] = shift.size, text
    return dict(sorted(moved.items(), key=lambda item: -item[1][0]))


def _codes(bins: Bins, column: Any) -> Array:
    try:
        return bins.codes(column)
    except (TypeError, ValueError):  # it has changed its type, and the model does not read it
        return np.full(len(column), bins.n_present + 1)


def _notes(
    model: Owner, certificate: Certificate, X: Table, *, has_labels: bool, has_groups: bool
) -> list[str]:
    fitted, notes = model._fitted(), []
    if certificate.withheld:
        notes.append(f"{WARNING}{headline(certificate)} No label can contradict it.")
    if len(X.shape) < 3 and show_training_rows(traces(model, X)):
        notes.append(
            f"{WARNING}These rows are among the model's training rows, so they say nothing about "
            "new ones."
        )
    if fitted.is_grouped and not has_groups:
        notes.append(
            f"{WARNING}The model was fitted with groups, but these rows came without any. If they "
            "are related, false alarms are more frequent than delta: pass their groups=."
        )
    if not has_labels:
        notes.append("Without labels, a change in what the columns imply cannot be seen.")
    if not (fitted.record and fitted.record.unseen):
        notes.append("No scores were compared: the model kept none from rows that it had not seen.")
    if not (fitted.record and fitted.record.columns):
        notes.append("No columns were compared: the model kept no histograms of them.")
    return notes
