"""A report as text for a terminal."""

import textwrap
from collections.abc import Sequence

from .._utils._progress import PLAIN_SIGNS, printable
from ..plot._drawing import one_line
from ._section import Grid, Section

_WIDTH = 88


def as_text(sections: Sequence[Section]) -> str:
    return printable("\n\n".join("\n".join(_lines(section)) for section in sections))


def _lines(section: Section) -> list[str]:
    lines = [section.title, "-" * len(section.title)]
    lines += [textwrap.fill(text, _WIDTH) for text in (section.lead, *section.paragraphs) if text]
    lines += [textwrap.fill(f"- {text}", _WIDTH, subsequent_indent="  ") for text in section.items]
    for table in section.tables:
        lines += ["", *_text_table(table, wraps=section.wraps)]
    if section.footnote:
        lines += ["", textwrap.fill(section.footnote, _WIDTH)]
    return lines


def _wrapped(row: Sequence[str], width: int) -> Grid:
    first, *rest = textwrap.wrap(row[0].translate(PLAIN_SIGNS), width) or [""]
    blanks = [""] * (len(row) - 1)
    return [[first, *row[1:]], *([f"  {more}", *blanks] for more in rest)]


def _text_table(table: Grid, *, wraps: bool) -> list[str]:
    if wraps:
        _, *other_columns = zip(*table, strict=True)
        taken = sum(2 + max(map(len, column)) for column in other_columns)
        width = max(_WIDTH - 4 - taken, 30)
        table = [line for row in table for line in _wrapped(row, width)]
    rows = [[one_line(printable(cell), 2 * _WIDTH) for cell in row] for row in table]
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join(["", name.ljust(first), *map(str.rjust, numbers, others)]).rstrip()
        for name, *numbers in rows
    ]
