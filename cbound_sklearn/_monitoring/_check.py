"""Hold new rows against a certificate: their labels against its claims, the rest against counts."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._certificates._certificate import Certificate
from .._certificates._claims import Claim
from .._certificates._measures import Measures, Performance
from .._certificates._samples import Counts
from .._certificates._sentences import headline
from .._certificates._wording import GIVEN_APART, WARNING, fill
from .._utils._arrays import Array
from .._voters._traces import show_training_rows, traces
from ._days import worth_of_a_row
from ._new_rows import (
    COLUMNS,
    LABELS,
    OUTPUTS,
    NewRows,
    ReferenceHistogram,
    Shares,
    compare_ranks,
    compare_shares,
    declines,
    reference,
    variation_of,
    watched,
)

# From the best to the worst.
CONSISTENT = "consistent"
SHIFTED = "shifted"
DEGRADED = "degraded"
CONTRADICTED = "contradicted"
VERDICTS = CONSISTENT, SHIFTED, DEGRADED, CONTRADICTED
_SHOWN = 5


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
    text = in_words(check.verdict, f"{check.n_samples:,} given rows")
    if check.verdict != CONTRADICTED:
        return text
    rows = "them" if check.n_labels == check.n_samples else f"the {check.n_labels:,} with a label"
    return f"{text} The model errs on {check.error:.1%} of {rows}."


def in_words(verdict: str, rows: str) -> str:
    return {
        CONTRADICTED: f"Do not rely on the certificate: the {rows} contradict it.",
        DEGRADED: (
            f"The model has degraded: it does worse on the {rows} than on its bound rows, although "
            "they refute no claim."
        ),
        SHIFTED: (
            f"The certificate may no longer apply: the {rows} differ from those that it was "
            "computed on."
        ),
        CONSISTENT: f"The {rows} are consistent with the certificate.",
    }[verdict]


class Examination(NamedTuple):
    # None if there is nothing to compare the rows with, and the other two without labels.
    check: CertificateCheck | None
    counts: Counts | None
    measures: Measures | None


def examine(rows: NewRows, certificate: Certificate | None) -> Examination:
    """A quarter of δ each goes to the claims, the labels, the model's outputs and the columns."""
    record = reference(rows.model, certificate)
    labelled = rows.labelled(certificate)
    counts, measures = labelled[:2] if labelled else (None, None)
    if certificate is None or not certificate.n_samples or not (labelled or record):
        return Examination(None, counts, measures)

    delta = certificate.delta / 4
    listed = rows.compared_with(watched(rows.model, certificate))
    are_counts = rows.groups is None and not (record and record.confusion.n_groups)

    def moves(
        kind: str, found: dict[str, Array], *, of_calendar: bool = False
    ) -> dict[str, tuple[float, str]]:
        """Return what moved, the farthest first."""
        sized = {}
        for each in listed[kind]:
            if (of_calendar and not (each.is_date or each.is_time)) or (
                each.is_conditional and not are_counts
            ):
                continue
            # Either kind of output keeps its half, as a model may lack the other.
            share = delta / max(len(listed[kind]), 2 * (kind == OUTPUTS))
            given = each.kept, found[each.name]
            if each.is_conditional:
                shares = compare_ranks(*given, share)
            else:
                shares = compare_shares(*given, each.n_ordered, share, are_counts=are_counts)
            shares = _beyond_usual_periods(shares, each)
            finding = each.finding(shares, of_calendar=of_calendar)
            if finding:
                sized[each.name] = finding
        return dict(sorted(sized.items(), key=lambda item: -item[1][0]))

    found = rows.histograms(record)
    outputs = moves(OUTPUTS, found[OUTPUTS])
    columns = moves(COLUMNS, found[COLUMNS])
    dates = moves(COLUMNS, found[COLUMNS], of_calendar=True)
    changes = {}
    refuted = []
    worse = []
    if labelled:
        refuted = _refuted(certificate._claims, rows, labelled.counts, delta)
        changes = moves(LABELS, labelled.histograms)
        if changes and record:
            now = Performance.of(labelled.counts.whole, labelled.measures)
            worse = declines(
                rows.model, record, now, lambda then: Performance.of(then.confusion, then.measures)
            )
    signs = [True, outputs or columns, worse, refuted]
    check = CertificateCheck(
        verdict=[verdict for verdict, sign in zip(VERDICTS, signs, strict=True) if sign][-1],
        n_samples=rows.X.shape[0],
        n_labels=len(rows.known),
        error=counts.whole.error().observed if counts else None,
        moved={name: size for name, (size, _) in columns.items()},
        moved_dates={name: size for name, (size, _) in dates.items()},
        score_shift=max((size for size, _ in outputs.values()), default=None),
        findings=(
            *first_few([refutation(claim, counts) for claim in refuted], "claims"),
            *worse,
            *[text for _, text in changes.values() if worse or refuted][:2],
            *(text for _, text in outputs.values()),
            *first_few([text for _, text in columns.values()], "columns"),
        ),
        notes=(
            *warnings_about(rows, certificate),
            *limits(rows.model, certificate, bool(labelled), list(dates)),
        ),
    )
    return Examination(check, counts, measures)


def _beyond_usual_periods(shares: Shares, histogram: ReferenceHistogram) -> Shares:
    if not (histogram.correlation or histogram.follows_time):
        return shares
    inside, outside = histogram.usual(shares.then, 1 - shares.then)
    is_unusual = (shares.now > inside) | (1 - shares.now > outside)
    return shares._replace(moved=shares.moved & is_unusual)


def _refuted(claims: list[Claim], rows: NewRows, counts: Counts, delta: float) -> list[Claim]:
    variation = variation_of(rows.model)
    if rows.periods is None:
        n_periods = 1
    else:
        n_periods = len(np.unique(rows.periods[rows.known]))
    refuted = []
    for claim in claims:
        rate = claim.rate(counts)
        if rate is None:
            continue
        most = claim.most
        if variation is not None:
            rate = rate.scaled(worth_of_a_row(rate.total / n_periods, 0, variation.of_claims))
            most = claim.most_within_a_day(variation.outputs)
        if rate.at_least(delta / len(claims)) > most:
            refuted.append(claim)
    return refuted


def first_few(texts: list[str], what: str) -> list[str]:
    return texts[:_SHOWN] + (
        [f"And {len(texts) - _SHOWN:,} more {what}."] if len(texts) > _SHOWN else []
    )


def refutation(claim: Claim, counts: Counts | None) -> str:
    observed = claim.observed(counts)
    return f"{claim.title} is {observed} on these rows, against a certified value of {claim.limit}."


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


def limits(model: Any, certificate: Certificate, has_labels: bool, dates: list[str]) -> list[str]:
    """Say what was not compared, or does not count."""
    record = reference(model, certificate)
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
