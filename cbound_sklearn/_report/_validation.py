"""The first part of a report: the verdict, the claims, and what was measured on which rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._certificates._certificate import Certificate, basis, comparison, headline
from .._certificates._confusion import Confusion
from .._certificates._listing import Counts, bound_counts, list_claims
from .._certificates._wording import UNCERTIFIED, confidence, gap_limits, subgroup_name, warnings_in
from .._model._check import CONSISTENT, CertificateCheck, Examined, opening
from .._model._measures import Measures
from ._monitoring import MonitorState
from ._section import Grid, Section, without_empty_columns

_MOST_CLASSES, _WIDEST_MATRIX = 30, 10
_BOUND, _GIVEN = "Bound rows", "Given rows"


def validation_sections(
    certificate: Certificate | None,
    measures: Measures | None,
    given: Examined,
    bands: Section | None,
    monitor: MonitorState | None,
) -> Iterator[Section]:
    """`measures` are those of the bound rows."""
    bound = None if certificate is None else bound_counts(certificate)
    rows = {_BOUND: (bound, measures), _GIVEN: (given.counts, given.measures)}
    seen = {name: (counts.whole, m) for name, (counts, m) in rows.items() if counts and m}
    if certificate is None:
        yield Section("Verdict", "This model has no guarantee.", [UNCERTIFIED], is_alarm=True)
    else:
        yield _with_monitor(_verdict(certificate, given.check), certificate, monitor)
        yield _claims(certificate, bound, given.counts)
        yield Section("What the certificate assumes", items=certificate.assumptions)
    if seen:
        yield _confusion({name: confusion for name, (confusion, _) in seen.items()})
        yield _rates(seen, is_unseen=certificate is None or "binomial" in certificate.methods)
    if tenths := {name: m.calibration for name, (_, m) in seen.items() if m.calibration}:
        target = certificate._details.target if certificate else None
        yield _calibration(
            tenths, next(iter(seen.values()))[0].labels, target.labels if target else []
        )
    if bands:
        yield bands
    if certificate is not None and bound is not None and bound.parts:
        yield _subgroups(certificate, bound, given.counts)
    if certificate is not None and bound is not None and certificate._details.gaps:
        yield _gaps(certificate, bound.whole)
    if certificate is not None and (given.check or not monitor):
        yield _drift(given.check)
    if monitor:
        yield monitor.section()


def _verdict(certificate: Certificate, check: CertificateCheck | None) -> Section:
    if certificate.withheld:
        return Section("Verdict", headline(certificate), comparison(certificate), is_alarm=True)
    urgent = warnings_in([*certificate.notes, *(check.notes if check else ())])
    notes = [note for note in certificate.notes if note not in urgent]
    if check is not None and check.verdict != CONSISTENT:
        earlier = f"For rows like those that it was fitted on, it said: {headline(certificate)}"
        lead = " ".join([*urgent, opening(check)])
        return Section("Verdict", lead, [*check.findings[:3], earlier, *notes], is_alarm=True)
    lead = " ".join([*urgent, headline(certificate), *([opening(check)] if check else [])])
    is_weak = certificate.bound >= (certificate.baseline or 1) and not certificate.target_met
    is_alarm = bool(urgent) or is_weak or certificate.target_met is False
    return Section("Verdict", lead, [*comparison(certificate), *notes], is_alarm=is_alarm)


def _with_monitor(
    verdict: Section, certificate: Certificate, monitor: MonitorState | None
) -> Section:
    if monitor is None:
        return verdict
    if monitor.ledger.verdict == CONSISTENT:
        return replace(verdict, paragraphs=[f"Monitoring: {monitor.opening}", *verdict.paragraphs])
    earlier = "For rows like those that it was fitted on, it said: " * (
        verdict.lead.startswith(headline(certificate)) and not certificate.withheld
    )
    paragraphs = [*monitor.findings[:3], earlier + verdict.lead, *verdict.paragraphs]
    return replace(verdict, lead=monitor.opening, paragraphs=paragraphs, is_alarm=True)


def _gaps(certificate: Certificate, whole: Confusion) -> Section:
    gaps = certificate._details.gaps
    assert gaps is not None
    limits, by_value = [("Largest gap in", "Certified", _BOUND)], [[gaps.column, _BOUND]]
    by_value += [[name, _count(part.total, part)] for name, part in gaps.parts(whole).items()]
    for name, ends in certificate._gap_ranges.items():
        rates = [[rate.observed for rate in each] for each in gaps.rates(name, whole)]
        spreads = [np.ptp([rate for rate in each if rate is not None] or [0]) for each in rates]
        limits.append((gaps.title(name), gap_limits(*ends), f"{max(spreads):.1%}"))
        if len(rates) == 1:
            cells = ["" if rate is None else f"{rate:.1%}" for rate in rates[0]]
            for line, cell in zip(
                by_value, [name.replace("_", " ").capitalize(), *cells], strict=True
            ):
                line.append(cell)
    text = (
        f"A gap is the difference in a rate between two values of {gaps.column}. The certified "
        "values hold together with the claims above. The rates of each value are measurements."
    )
    return Section("Fairness gaps", paragraphs=[text], tables=[limits, by_value])


def _claims(certificate: Certificate, bound: Counts | None, given: Counts | None) -> Section:
    claims = [claim for claim in list_claims(certificate) if not claim.subgroup]
    shown = claims[: 2 * _MOST_CLASSES + 3]
    grid = [
        ("Claim", "Certified", _BOUND, _GIVEN),
        *((each.name, each.limit, each.observed(bound), each.observed(given)) for each in shown),
    ]
    text = basis(certificate)
    if len(claims) > 1:
        text = f"The certified values hold together, at {confidence(certificate.delta)}. {text}"
    rest = f"The certificate lists {len(claims) - len(shown):,} more." * (len(claims) > len(shown))
    tables = [without_empty_columns(grid)]
    return Section("Claims", paragraphs=[text], tables=tables, footnote=rest, picture="thresholds")


def _count(value: float, confusion: Confusion) -> str:
    return format(value, ",.0f" if confusion.n_groups is None else ",.1f")


def _confusion(seen: dict[str, Confusion]) -> Section:
    text = "A line for each true class, and a column for each prediction."
    if any(confusion.n_groups for confusion in seen.values()):
        text += " With groups, the rows of each group count as 1 together."
    tables = [_matrix(name, confusion) for name, confusion in seen.items()]
    if len(next(iter(seen.values())).labels) > _WIDEST_MATRIX:
        text = "There are too many classes for a matrix. These are the commonest mistakes."
    return Section("Confusion matrix", paragraphs=[text], tables=tables)


def _matrix(name: str, confusion: Confusion) -> Grid:
    labels = list(map(str, confusion.labels))
    if len(labels) > _WIDEST_MATRIX:
        mistakes = sorted((c for c in confusion.cells if c[0] != c[1]), key=lambda c: -c[2])[:10]
        lines = [(labels[i], labels[j], _count(mass, confusion)) for i, j, mass in mistakes]
        return [(f"{name}: truth", "Predicted", "Rows"), *lines]
    return [
        (name, *(f"Predicted {label}" for label in labels)),
        *(
            (f"Truly {label}", *(_count(mass, confusion) for mass in masses))
            for label, masses in zip(labels, confusion.matrix().tolist(), strict=True)
        ),
    ]


def _rates(seen: dict[str, tuple[Confusion, Measures]], *, is_unseen: bool) -> Section:
    first = next(iter(seen.values()))[0]
    codes = np.sort(np.argsort(-first.margins[:, 0], kind="stable")[:_MOST_CLASSES])
    names = ["Rows", *(f"Base rate of {first.labels[code]!r}" for code in codes)]
    names += ["Error of the commonest class", "Error of the model"]
    names += ["AUC" if len(first.labels) == 2 else "AUC, each class against the rest"]
    names += ["Gini", "KS", "Brier score"]
    columns = [
        [
            f"{measures.n_rows:,}",
            *(f"{share:.1%}" for share in confusion.margins[codes, 0] / confusion.total),
            f"{confusion.commonest()[1]:.1%}",
            f"{confusion.error().observed:.1%}",
            *(
                "" if each is None else f"{each:.3f}"
                for each in (measures.auc, measures.gini, measures.ks, measures.brier)
            ),
        ]
        for confusion, measures in seen.values()
    ]
    text = "These were measured, and guarantee nothing about new rows."
    if not is_unseen:
        text += " The weights were fitted on the bound rows too, which flatters the model there."
    grid = [
        ("Measure", *seen),
        *(line for line in zip(names, *columns, strict=True) if any(line[1:])),
    ]
    return Section("Base rate and AUC", paragraphs=[text], tables=[grid])


def _calibration(bands: dict[str, Any], labels: list[Any], positive_first: list[Any]) -> Section:
    what = repr(labels[1]) if len(labels) == 2 else "the likeliest class"
    if positive_first == labels:
        what = repr(labels[0])
        bands = {key: [(n, 1 - p, 1 - q) for n, p, q in each[::-1]] for key, each in bands.items()}
    text = (
        f"Rows are put in bands by the predicted probability of {what}. If it can be taken at "
        "face value, the last two columns agree, up to the noise of so few rows."
    )
    tables = [
        [
            (name, "Predicted", "Observed"),
            *((f"{n:,}", f"{said:.1%}", f"{found:.1%}") for n, said, found in lines),
        ]
        for name, lines in bands.items()
    ]
    return Section("Calibration", paragraphs=[text], tables=tables)


def _subgroups(certificate: Certificate, bound: Counts, given: Counts | None) -> Section:
    assert certificate._details.subgroups is not None
    claims, tables = list_claims(certificate), []
    for value, part in bound.parts.items():
        name = subgroup_name(certificate._details.subgroups.column, value)
        own = [claim for claim in claims if claim.subgroup == name][: 2 * _WIDEST_MATRIX + 2]
        unit = "rows" if part.n_groups is None else "groups' worth"
        header = f"{name} ({_count(part.total, part)} {unit})", "Certified", _BOUND, _GIVEN
        lines = [
            (each.name, each.limit, each.observed(bound), each.observed(given)) for each in own
        ]
        tables.append(without_empty_columns([header, *lines]))
    text = "These hold together with the claims above. A small subgroup can prove little."
    return Section("Subgroups", paragraphs=[text], tables=tables)


def _drift(check: CertificateCheck | None) -> Section:
    if check is None:
        text = "No rows were compared. Pass new ones, with or without labels, to look for drift."
        return Section("Drift", paragraphs=[text])
    text = opening(check)
    if check.verdict == CONSISTENT:
        text += " Nothing that was compared has moved beyond chance."
    notes = " ".join(note for note in check.notes if note not in warnings_in(check.notes))
    return Section("Drift", paragraphs=[text], items=check.findings, footnote=notes)
