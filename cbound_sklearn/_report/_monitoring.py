"""A monitor's verdict, findings and history, in words and as a table."""

from dataclasses import dataclass
from typing import Any

from .._certificates._certificate import Certificate
from .._model._check import CONSISTENT, VERDICTS, first_few, in_words
from .._model._ledger import Ledger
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
        if not (n_updates := len(self.ledger.history)):
            return "The monitor has had no update."
        return in_words(self.ledger.verdict, f"rows of {n_updates:,} update{'s' * (n_updates > 1)}")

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
        history, is_alarm = self.ledger.history, self.ledger.verdict != CONSISTENT
        text = (
            f"If nothing has changed, the chance of ever raising an alarm is at most "
            f"{100 * self.ledger.delta:g}%. The population stability index (PSI) is a measurement "
            "and raises none: chance alone gives about 9 over the number of rows."
        )
        header = ["Update", "Rows", "Labels", "Error", "PSI of the score", "Largest PSI", "Verdict"]
        tables = [without_empty_columns([header, *map(_cells, history[-_SHOWN_UPDATES:])])]
        notes = [f"These are the last {_SHOWN_UPDATES} updates."] * (len(history) > _SHOWN_UPDATES)
        parts = [text], first_few(self.findings, "findings"), tables * bool(history)
        footnote = " ".join([*notes, *self.notes])
        return Section("Monitoring", self.opening, *parts, footnote, "monitor", is_alarm)

    def text(self) -> str:
        return as_text([self.section()])

    def html(self) -> str:
        return as_html([self.section()], {})


def _name(line: dict[str, Any]) -> str:
    return str(line["update"]) + f" ({line['period']})" * bool(line["period"])


def _cells(line: dict[str, Any]) -> list[str]:
    indices = [(value, key[4:]) for key, value in line.items() if key.startswith("psi_")]
    return [
        _name(line),
        f"{line['n_rows']:,}",
        f"{line['n_labels']:,}",
        "" if line["error"] is None else f"{line['error']:.1%}",
        "" if line["score_psi"] is None else f"{line['score_psi']:.3f}",
        "{1} {0:.3f}".format(*max(indices)) if indices else "",
        line["verdict"],
    ]
