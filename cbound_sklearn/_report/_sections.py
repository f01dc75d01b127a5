"""What a report says, section by section."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._certificates._certificate import Certificate
from .._certificates._counts import Confusion
from .._certificates._measures import Measures
from .._certificates._samples import Counts
from .._certificates._sentences import backtest_name, basis, comparison, headline
from .._certificates._wording import (
    UNCERTIFIED,
    confidence,
    gap_limits,
    percent,
    warnings_in,
)
from .._data._few_rows import FEWEST_SHOWN_ROWS
from .._monitoring._check import CertificateCheck, Examination, opening
from .._monitoring._verdicts import CONSISTENT
from ._monitor_state import MonitorState
from ._section import Grid, Section, without_empty_columns

_MOST_LISTED_CLASSES = 30
_WIDEST_MATRIX = 10
_BOUND = "Bound rows"
_GIVEN = "Given rows"
TOO_FEW = f"under {FEWEST_SHOWN_ROWS}"


def validation_sections(
    certificate: Certificate | None,
    measures: Measures | None,
    given: Examination,
    bands: Section | None,
    monitor: MonitorState | None,
    event: int,
) -> Iterator[Section]:
    """`measures` are those of the bound rows."""
    bound = certificate._samples[0].all_counts if certificate and certificate._confusion else None
    rows = {_BOUND: (bound, measures), _GIVEN: (given.counts, given.measures)}
    seen = {name: (counts.whole, m) for name, (counts, m) in rows.items() if counts and m}
    if certificate is None:
        yield Section("Verdict", "This model has no guarantee.", [UNCERTIFIED], is_alarm=True)
    else:
        yield _with_monitor(_verdict(certificate, given.check), certificate, monitor)
        yield _claims(certificate, bound, given.counts)
        if certificate.backtests:
            yield _backtests(certificate)
        yield Section("What the certificate assumes", items=certificate.assumptions)
    if seen:
        yield _confusion({name: confusion for name, (confusion, _) in seen.items()})
        yield _rates(seen, is_unseen=certificate is None or "binomial" in certificate.methods)

    tenths = {name: m.shown_calibration for name, (_, m) in seen.items() if m.shown_calibration}
    if tenths:
        yield _calibration(tenths, next(iter(seen.values()))[0].labels, event)
    if bands:
        yield bands
    if certificate is not None and bound is not None and bound.parts:
        yield _subgroups(certificate, bound, given.counts)
    if certificate is not None and bound is not None and certificate._gap_claims:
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
    earlier = ""
    if verdict.lead.startswith(headline(certificate)) and not certificate.withheld:
        earlier = "For rows like those that it was fitted on, it said: "
    paragraphs = [*monitor.findings[:3], earlier + verdict.lead, *verdict.paragraphs]
    return replace(verdict, lead=monitor.opening, paragraphs=paragraphs, is_alarm=True)


def _gaps(certificate: Certificate, whole: Confusion) -> Section:
    gaps = certificate._grounds.counts.gaps
    assert gaps is not None
    limits = [("Largest gap in", "Certified", _BOUND)]
    by_value = [[gaps.column, _BOUND]]
    by_value += [[name, _size(part)] for name, part in gaps.parts(whole).items()]
    for claim in certificate._gap_claims:
        name = claim.name
        rates = [[rate.observed for rate in each] for each in gaps.rates(name, whole)]
        spreads = [np.ptp([rate for rate in each if rate is not None] or [0]) for each in rates]
        limits.append((gaps.title(name), gap_limits(*claim.ends), f"{max(spreads):.1%}"))
        if len(rates) == 1:
            heading, *lines = by_value
            heading.append(name.replace("_", " ").capitalize())
            for line, rate, part in zip(lines, rates[0], gaps.parts(whole).values(), strict=True):
                line.append(f"{rate:.1%}" if _is_shown(part) and rate is not None else "")
    text = (
        f"A gap is the difference in a rate between two values of {gaps.column}. The certified "
        "values hold together with the claims above. The rates of each value are measurements."
    )
    return Section("Fairness gaps", paragraphs=[text], tables=[limits, by_value])


def _claims(certificate: Certificate, bound: Counts | None, given: Counts | None) -> Section:
    claims = certificate._claims_on_all_rows
    shown = claims[: 2 * _MOST_LISTED_CLASSES + 3]
    grid = [
        ("Claim", "Certified", _BOUND, _GIVEN),
        *((each.name, each.limit, each.observed(bound), each.observed(given)) for each in shown),
    ]
    text = basis(certificate)
    if len(claims) > 1:
        text = f"The certified values hold together, at {confidence(certificate.delta)}. {text}"
    if certificate._is_fresh:
        text += " The bound rows of this report are the fresh rows on which it was certified."
    if certificate.backtests:
        text += " Each is stated at its worst over the proof and the backtests."

    rest = (
        f"The certificate lists {len(claims) - len(shown):,} more."
        if len(claims) > len(shown)
        else ""
    )
    tables = [without_empty_columns(grid)]
    return Section("Claims", paragraphs=[text], tables=tables, footnote=rest, picture="thresholds")


def _backtests(certificate: Certificate) -> Section:
    text = (
        "A backtest scores the same learner on rows that differ from its own as the future will. "
        "Its figure is an estimate, and no proof. The certificate states the worst of these lines."
    )
    own = f"{certificate.n_samples:,}", f"{certificate.inputs['error']:.1%}"
    overview = [
        ("Test", "Rows", "Error", "At most"),
        ("Proved for a random row", *own, percent(certificate.proved_bound)),
    ]
    tables: list[Grid] = [overview]
    for backtest in certificate.backtests:
        name = f"Backtest {backtest_name(backtest)}"
        measured = f"{backtest.n_samples:,}", f"{backtest.error:.1%}"
        overview.append((name, *measured, percent(backtest.bound)))
        if backtest.blocks:
            periods = zip(backtest.blocks, backtest.sizes, backtest.errors, strict=True)
            lines = [(period, f"{size:,}", f"{error:.1%}") for period, size, error in periods]
            tables.append([("Period", "Rows", "Error"), *lines])
    return Section("Backtests", paragraphs=[text], tables=tables, picture="backtest")


def _count(value: float, confusion: Confusion) -> str:
    return format(value, ",.0f" if confusion.n_groups is None else ",.1f")


def _is_shown(subgroup: Confusion | None) -> bool:
    return subgroup is not None and subgroup.total >= FEWEST_SHOWN_ROWS


def _size(subgroup: Confusion) -> str:
    return _count(subgroup.total, subgroup) if _is_shown(subgroup) else TOO_FEW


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
        mistakes = [cell for cell in confusion.cells if cell[0] != cell[1]]
        mistakes.sort(key=lambda cell: -cell[2])
        lines = [(labels[i], labels[j], _count(mass, confusion)) for i, j, mass in mistakes[:10]]
        return [(f"{name}: truth", "Predicted", "Rows"), *lines]
    grid = [[name, *(f"Predicted {label}" for label in labels)]]
    for label, masses in zip(labels, confusion.matrix().tolist(), strict=True):
        grid.append([f"Truly {label}", *(_count(mass, confusion) for mass in masses)])
    return grid


def _rates(seen: dict[str, tuple[Confusion, Measures]], *, is_unseen: bool) -> Section:
    first = next(iter(seen.values()))[0]
    codes = np.sort(np.argsort(-first.margins[:, 0], kind="stable")[:_MOST_LISTED_CLASSES])
    names = ["Rows", *(f"Base rate of {first.labels[code]!r}" for code in codes)]
    names += ["Error of the commonest class", "Error of the model"]
    names += ["AUC" if len(first.labels) == 2 else "AUC, each class against the rest"]
    names += ["Gini", "KS", "Brier score" if len(first.labels) == 2 else "Brier score, halved"]
    columns = []
    for confusion, measures in seen.values():
        base_rates = confusion.margins[codes, 0] / confusion.total
        shares = [*base_rates, confusion.commonest()[1], confusion.error().observed]
        column = [f"{measures.n_rows:,}", *(f"{share:.1%}" for share in shares)]
        for value in (measures.auc, measures.gini, measures.ks, measures.brier):
            column.append("" if value is None else f"{value:.3f}")
        columns.append(column)

    text = "These were measured, and guarantee nothing about new rows."
    if not is_unseen:
        text += " The weights were fitted on the bound rows too, which flatters the model there."
    grid = [
        ("Measure", *seen),
        *(line for line in zip(names, *columns, strict=True) if any(line[1:])),
    ]
    return Section("Base rate and AUC", paragraphs=[text], tables=[grid])


def _calibration(bands: dict[str, Any], labels: list[Any], event: int) -> Section:
    if len(labels) == 2:
        what = repr(labels[1])
    else:
        what = "the likeliest class"
    if len(labels) == 2 and not event:
        what = repr(labels[0])
        bands = {key: [(n, 1 - p, 1 - q) for n, p, q in each[::-1]] for key, each in bands.items()}

    text = (
        f"Rows are put in bands by the predicted probability of {what}. If it can be taken at "
        "face value, the last two columns agree, up to the noise of so few rows."
    )
    tables = []
    for name, lines in bands.items():
        cells = [(f"{n_rows:,}", f"{said:.1%}", f"{found:.1%}") for n_rows, said, found in lines]
        tables.append([(name, "Predicted", "Observed"), *cells])
    return Section("Calibration", paragraphs=[text], tables=tables)


def _subgroups(certificate: Certificate, bound: Counts, given: Counts | None) -> Section:
    tables = []
    for name, claims in certificate._claims_by_subgroup():
        part = bound.parts[name.value]
        own = claims[: 2 * _WIDEST_MATRIX + 2]
        unit = "rows" if part.n_groups is None else "groups' worth"
        header = f"{name} ({_size(part)} {unit})", "Certified", _BOUND, _GIVEN
        sides = [
            side if side and _is_shown(side.parts.get(name.value)) else None
            for side in (bound, given)
        ]
        lines = [(each.name, each.limit, *map(each.observed, sides)) for each in own]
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
