"""What a report says, section by section."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from .._certificates._certificate import Certificate
from .._certificates._counts import Confusion
from .._certificates._rates import Band, event_rates
from .._certificates._record import Measures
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
from .._data._inputs import find_event
from .._fit._base import BaseCertified, BaseVote
from .._fit._rule import CertifiedRule
from .._fit._vote import FittedVote
from .._monitoring._check import (
    CONSISTENT,
    VERDICTS,
    CertificateCheck,
    Examination,
    first_few,
    in_words,
    opening,
)
from .._monitoring._ledger import Ledger
from ..plot._drawing import fold_vacuous
from ._rendering import Grid, Section, as_html, as_text, without_empty_columns

# --- A monitor's verdict, findings and history, in words and as a table.

_SHOWN_UPDATES = 24


@dataclass(frozen=True)
class MonitorState:
    ledger: Ledger
    certificate: Certificate
    notes: list[str]

    @property
    def opening(self) -> str:
        n_updates = len(self.ledger.history)
        if not n_updates:
            return "The monitor has had no update."
        noun = "updates" if n_updates > 1 else "update"
        return in_words(self.ledger.verdict, f"rows of {n_updates:,} {noun}")

    @property
    def findings(self) -> list[str]:
        alarms = [alarm for alarm in self.ledger.alarms if alarm.verdict != CONSISTENT]
        alarms.sort(key=lambda alarm: -VERDICTS.index(alarm.verdict))
        names = [_name(line) for line in self.ledger.history]
        return [f"Update {names[alarm.update - 1]}: {alarm.text}" for alarm in alarms]

    def summary(self) -> dict[str, Any]:
        ledger = self.ledger
        found = {"verdict": ledger.verdict, "delta": ledger.delta, "findings": self.findings}
        return found | {"history": ledger.history}

    def section(self) -> Section:
        history = self.ledger.history
        is_alarm = self.ledger.verdict != CONSISTENT
        text = (
            f"If nothing has changed, the chance of ever raising an alarm is at most "
            f"{100 * self.ledger.delta:g}%. The population stability index (PSI) is a measurement "
            "and raises none: chance alone gives about 9 over the number of rows."
        )
        header = ["Update", "Rows", "Labels", "Error", "PSI of the score", "Largest PSI", "Verdict"]
        tables = [without_empty_columns([header, *map(_cells, history[-_SHOWN_UPDATES:])])]
        notes = (
            [f"These are the last {_SHOWN_UPDATES} updates."]
            if len(history) > _SHOWN_UPDATES
            else []
        )
        return Section(
            "Monitoring",
            lead=self.opening,
            paragraphs=[text],
            items=first_few(self.findings, "findings"),
            tables=tables if history else [],
            footnote=" ".join([*notes, *self.notes]),
            picture="monitor",
            is_alarm=is_alarm,
        )

    def text(self) -> str:
        return as_text([self.section()])

    def html(self) -> str:
        return as_html([self.section()], {})


def _name(line: dict[str, Any]) -> str:
    return str(line["update"]) + (f" ({line['period']})" if line["period"] else "")


def _cells(line: dict[str, Any]) -> list[str]:
    largest = ""
    indices = [(value, key) for key, value in line.items() if key.startswith("psi_")]
    if indices:
        value, key = max(indices)
        largest = f"{key.removeprefix('psi_')} {value:.3f}"
    return [
        _name(line),
        f"{line['n_rows']:,}",
        f"{line['n_labels']:,}",
        "" if line["error"] is None else f"{line['error']:.1%}",
        "" if line["score_psi"] is None else f"{line['score_psi']:.3f}",
        largest,
        line["verdict"],
    ]


# --- The first part of a report: the verdict, the claims, and what was measured on which rows.

_MOST_CLASSES = 30
_WIDEST_MATRIX = 10
_BOUND = "Bound rows"
_GIVEN = "Given rows"
_TOO_FEW = f"under {FEWEST_SHOWN_ROWS}"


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
    shown = claims[: 2 * _MOST_CLASSES + 3]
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
    return _count(subgroup.total, subgroup) if _is_shown(subgroup) else _TOO_FEW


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
    codes = np.sort(np.argsort(-first.margins[:, 0], kind="stable")[:_MOST_CLASSES])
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


# --- The certified event rates of a model's score bands, in the units that its user reads.

POINTS = "points"
PROBABILITY = "probability"
SCORE = "score"


def event_of(model: BaseCertified, inner: BaseVote | None) -> int:
    """A report names the class that it counts, and so needs no `pos_label`."""
    pos_label = getattr(model, "pos_label", None)
    if inner is not None:
        return inner._fitted().event(pos_label)
    return find_event(model._fitted().classes.tolist(), pos_label, None)


def score_bands(
    model: BaseCertified, certificate: Certificate | None, inner: BaseVote | None
) -> dict[str, Any] | None:
    """Return plain values, or None unless two classes' scores were counted on unseen rows."""
    fitted = model._fitted()
    vote = inner._fitted() if inner else None
    records = [sample.record for sample in fitted.samples if sample.blocks is None]
    samples = [each.label_counts for each in records if each and each.label_counts is not None]
    record = fitted.record
    if not (certificate and samples and record) or certificate.withheld:
        return None
    if certificate._is_fresh:  # these counts are from the model's own bound rows
        return None
    assert record.score_cuts is not None
    rule = fitted.rule if isinstance(fitted, CertifiedRule) else None
    scale = vote and vote.scale
    event = event_of(model, inner)
    samples = [each if event else each[::-1] for each in samples]
    delta = certificate._budget(certificate.delta)
    found = event_rates(record.score_cuts, samples, record.confusion.n_groups, delta)

    unit = SCORE
    ends = np.array([band[:2] for band in found])
    if rule is None or rule.has_chances:
        unit = POINTS if scale else PROBABILITY
        log_odds = logit(ends.clip(0, 1))
        if isinstance(fitted, FittedVote) and not fitted.voters.is_calibrated:
            log_odds *= fitted.slope / (fitted.prior_slope or fitted.slope)
            log_odds -= fitted.undone_shift
        chances = expit(log_odds if event else -log_odds)
        ends = scale.even + scale.per_log_odds * log_odds if scale else chances
    bands = []
    for (start, stop), band in sorted(zip(np.sort(ends).tolist(), found, strict=True)):
        limits = {
            "from": start if math.isfinite(start) else None,
            "to": stop if math.isfinite(stop) else None,
        }
        bands.append(limits | _band_figures(band))
    return {"event": fitted.classes.tolist()[event], "unit": unit, "bands": bands}


def _band_figures(band: Band) -> dict[str, float | None]:
    if band.n_rows < FEWEST_SHOWN_ROWS:  # its limits would give its counts away too
        return {"n_rows": None, "rate": None, "low": 0.0, "high": 1.0}
    return {"n_rows": band.n_rows, "rate": band.rate, "low": band.low, "high": band.high}


def bands_section(found: dict[str, Any], certificate: dict[str, Any], is_whole: bool) -> Section:
    event = found["event"]
    unit = found["unit"]
    delta = certificate["delta"]
    is_backtested = "backtests" in certificate["inputs"]
    rows = "random rows of the same source, with no backtest," if is_backtested else "new rows"

    def written(end: float, step: int) -> str:
        return str(math.floor(end) + step) if is_whole else f"{end:.4g}"

    def scores(start: float | None, stop: float | None) -> str:
        if unit == PROBABILITY:
            return f"{start:.2%} to {stop:.2%}"
        # A band starts just above its lower end, which in whole points is at the next one.
        low = None if start is None else written(start, 1)
        high = None if stop is None else written(stop, 0)
        if low is None:
            return f"up to {high}"
        if high is None:
            return f"from {low}"
        return f"{low} to {high}"

    title = {POINTS: "Points", PROBABILITY: f"Probability of {event!r}", SCORE: "Score"}[unit]
    lines = [
        (
            scores(band["from"], band["to"]),
            _TOO_FEW if band["n_rows"] is None else f"{band['n_rows']:,.0f}",
            "" if band["rate"] is None else f"{band['rate']:.1%}",
            percent(band["low"], up=False),
            percent(band["high"]),
        )
        for band in found["bands"]
    ]
    text = (
        f"With {confidence(delta)}, the rate of {event!r} among {rows} lies between these limits "
        "in all the bands at once. This is a statement beside the certificate: the two hold "
        f"together with {confidence(min(2 * delta, 1))}."
    )
    table = [(title, "Bound rows", "Rate", "At least", "At most"), *lines]
    return Section("Event rate by score band", paragraphs=[text], tables=[table])


# --- The second part of a report: the named bounds, and what the vote is made of.

_LISTED_CLASSES = 30
_STATISTICS = {
    "error": "Error",
    "c_bound": "C-bound",
    "gibbs_risk": "Gibbs risk (one voter is wrong)",
    "disagreement": "Disagreement (two voters differ)",
    "joint_error": "Joint error (two voters are wrong)",
}


def explanation_sections(summary: dict[str, Any]) -> Iterator[Section]:
    if "top_rules" in summary:
        yield _voters(summary["top_rules"], summary["model"])
    if summary["bounds"]:
        yield _bounds(summary["bounds"], summary["calibrated_bounds"], summary["certificate"])
    if "statistics" in summary:
        yield _statistics(**summary["statistics"])
    yield _model(summary["model"])


def _bounds(
    plain: dict[str, float], calibrated: dict[str, float], certificate: dict[str, Any]
) -> Section:
    text = (
        f"Each holds alone, at {confidence(certificate['delta'])} and under the assumptions above. "
        "Their minimum does not: quote the certificate."
    )
    if "backtests" in certificate["inputs"]:
        text += " They are about a random row of the same source, and have no backtest."
    if certificate["n_candidates"] > 1:
        text += " They pay for a search that fitted the model, and for no choice stated afterwards."
    if calibrated:
        text += " The calibrated vote predicts the same, so its bounds are about the same error."
    least = {name: min(value, calibrated.get(name, 1.0)) for name, value in plain.items()}
    shown = fold_vacuous(least)[0]
    columns = (plain, calibrated)
    # A bound that says nothing beside one that says something is a blank.
    cells = [{name: percent(v) for name, v in fold_vacuous(each)[0].items()} for each in columns]
    lines = [(name, *(each.get(name, "") for each in cells)) for name in shown]
    grid = without_empty_columns([("Bound", "Error at most", "Calibrated vote"), *lines])
    silent = [name for name in plain if name not in cells[0]]
    footnote = (
        f"These say nothing of the plain vote, at 100%: {', '.join(silent)}." if silent else ""
    )
    return Section(
        title="Named bounds",
        lead="",
        paragraphs=[text],
        items=(),
        tables=[grid] if lines else [],
        footnote=footnote,
        picture="bounds",
    )


def _statistics(fit: dict[str, float], given_rows: dict[str, float] | None) -> Section:
    text = (
        "These were measured, and guarantee nothing about new rows. Those from fit are on the rows "
        "that fitted the weights, weighted as the fit was."
    )
    columns = {"In fit": fit}
    if given_rows is not None:
        columns[f"On {given_rows['n_rows']:,} given rows"] = given_rows
        text += " The given rows are a fair test only if the model never saw them."
    rows = [
        (label, *(f"{values[key]:.2%}" if key in values else "" for values in columns.values()))
        for key, label in _STATISTICS.items()
        if any(key in values for values in columns.values())
    ]
    table = [("Statistic", *columns), *rows]
    return Section("Statistics of the vote", paragraphs=[text], tables=[table], picture="margins")


def _voters(top_voters: list[dict[str, Any]], model: dict[str, Any]) -> Section:
    text = (
        f"Voters with weight: {model['n_weighted_voters']:,} of {model['n_voters']:,}. Those below "
        f"hold {sum(entry['weight'] for entry in top_voters):.1%} of the vote."
    )
    constant = model["constant_weight"]
    if constant:
        text += f" Another {constant:.1%} is a constant, the same for every row."
    if any(" → " in entry["voter"] for entry in top_voters):
        text += " A rule votes the other way where its condition is false."
    rows = [(entry["voter"], f"{100 * entry['weight']:.3g}%") for entry in top_voters]
    table = [("Voter", "Weight"), *rows]
    return Section("Heaviest voters", paragraphs=[text], tables=[table], picture="contributions")


def _model(model: dict[str, Any]) -> Section:
    classes = model["classes"]
    listed = ", ".join(map(str, classes[:_LISTED_CLASSES]))
    if len(classes) > _LISTED_CLASSES:
        listed += ", …"
    items = [
        " ".join(model["description"].split()),
        f"Classes ({len(classes):,}): {listed}",
        f"Features: {model['n_features']:,}" if model["n_features"] else "Input: texts",
    ]
    if model["threshold"] is not None:
        items.append(f"Threshold: {model['threshold']!r}")
    if model.get("kl_divergence"):
        items.append(f"KL divergence of the weights from the prior: {model['kl_divergence']:.3g}")
    return Section(
        "Model", items=[*items, f"Reported by cbound_sklearn {model['library_version']}"]
    )
