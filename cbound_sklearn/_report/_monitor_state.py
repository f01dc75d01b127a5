"""What a report says of a monitor."""

from dataclasses import dataclass
from typing import Any

from .._certificates._certificate import Certificate
from .._monitoring._ledger import Ledger
from .._monitoring._verdicts import CONSISTENT, VERDICTS, first_few, verdict_in_words
from ._html import as_html
from ._section import Section, without_empty_columns
from ._text import as_text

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
        return verdict_in_words(self.ledger.verdict, f"rows of {n_updates:,} {noun}")

    @property
    def findings(self) -> list[str]:
        alarms = [alarm for alarm in self.ledger.alarms if alarm.verdict != CONSISTENT]
        alarms.sort(key=lambda alarm: -VERDICTS.index(alarm.verdict))
        names = [_update_name(line) for line in self.ledger.history]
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


def _update_name(line: dict[str, Any]) -> str:
    return str(line["update"]) + (f" ({line['period']})" if line["period"] else "")


def _cells(line: dict[str, Any]) -> list[str]:
    largest = ""
    indices = [(value, key) for key, value in line.items() if key.startswith("psi_")]
    if indices:
        value, key = max(indices)
        largest = f"{key.removeprefix('psi_')} {value:.3f}"
    return [
        _update_name(line),
        f"{line['n_rows']:,}",
        f"{line['n_labels']:,}",
        "" if line["error"] is None else f"{line['error']:.1%}",
        "" if line["score_psi"] is None else f"{line['score_psi']:.3f}",
        largest,
        line["verdict"],
    ]
