"""Warnings about columns. A fit reads a column several times, perhaps on several machines, so it
gathers them and gives one for each column."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

_SHOWN_CELLS = 5
_SHOWN_LENGTH = 40


@dataclass(frozen=True)
class Note:
    column: str
    cause: str
    cure: str
    # Those that could not be read.
    cells: tuple[object, ...] = ()
    # Worth telling whoever fits a new model, and ordinary from then on.
    is_minor: bool = False

    def __str__(self) -> str:
        cells = f" These cells count as missing: {quoted(self.cells)}." if self.cells else ""
        return f"Column {self.column!r} {self.cause}.{cells} {self.cure}."


def quoted(cells: Iterable[object]) -> str:
    shown = list(dict.fromkeys(repr(cell)[:_SHOWN_LENGTH] for cell in list(cells)[:100]))
    return ", ".join(shown[:_SHOWN_CELLS]) + ", ..." * (len(shown) > _SHOWN_CELLS)


_GATHERED: ContextVar[list[Note] | None] = ContextVar("notes", default=None)


def notify(*notes: Note) -> None:
    if (gathered := _GATHERED.get()) is not None:
        gathered.extend(replace(each, cells=each.cells[: 2 * _SHOWN_CELLS]) for each in notes)
    else:
        announce(notes, with_minor=False)


@contextmanager
def gathering() -> Iterator[list[Note]]:
    gathered: list[Note] = []
    token = _GATHERED.set(gathered)
    try:
        yield gathered
    finally:
        _GATHERED.reset(token)


def messages(notes: Iterable[Note], *, with_minor: bool) -> list[str]:
    """Return the first note about each column, with the cells of all the others."""
    merged: dict[str, Note] = {}
    for note in notes:
        if with_minor or not note.is_minor:
            first = merged.setdefault(note.column, note)
            merged[note.column] = replace(first, cells=first.cells + note.cells)
    return [str(note) for note in merged.values()]


def announce(notes: Iterable[Note], *, with_minor: bool) -> None:
    for message in messages(notes, with_minor=with_minor):
        warnings.warn(message, UserWarning, stacklevel=4)
