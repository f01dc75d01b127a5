"""`"auto"` beside its members, LightGBM and CatBoost, on tables that are not cut short."""

import sys

from . import peers
from .tables import publish
from .tree_suites import WHOLE

MODELS = ["stumps", "`Trees()`", '`"auto"`', "LightGBM", "CatBoost"]


def line(label, rows):
    means = rows.groupby("model")[["error", "log-loss", "seconds"]].mean().loc[MODELS]
    return [
        label,
        *(f"{error:.4f} / {loss:.3f} / {time:.1f}" for error, loss, time in means.values),
    ]


def main():
    table, lines = peers.run("whole_tables", MODELS, range(2), WHOLE, sys.maxsize), []
    for title, names in WHOLE.items():
        lines += [line(name, table[table.set == name]) for name in names]
        lines.append(line(f"**{title}**", table[table.suite == title]))
    publish("whole_tables", ["table", *MODELS], [*lines, line("**all**", table)])
