"""A part of a report, as words and cells. Nothing here is markup."""

from collections.abc import Sequence
from dataclasses import dataclass

# The first row is the header.
Grid = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Section:
    """Its parts are shown in this order."""

    title: str
    lead: str = ""
    paragraphs: Sequence[str] = ()
    items: Sequence[str] = ()
    tables: Sequence[Grid] = ()
    footnote: str = ""
    picture: str = ""
    # The lead is a reason not to rely on the model.
    is_alarm: bool = False
    # Its table is to be filled in by hand.
    is_form: bool = False
    # In text, a first cell goes on in the next line, and is never cut short.
    wraps: bool = False


def without_empty_columns(grid: Grid) -> Grid:
    kept = [j for j in range(len(grid[0])) if any(row[j] for row in grid[1:])]
    return [[row[j] for j in kept] for row in grid]
