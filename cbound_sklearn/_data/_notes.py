"""Remarks about columns. A column may be read several times, perhaps on several machines, so they
can be gathered and then said once."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import islice
from typing import NamedTuple

_SHOWN_CELLS, _SHOWN_LENGTH = 5, 40
_WARN = partial(warnings.warn, stacklevel=4)


class Note(NamedTuple):
    column: str
    cause: str
    cure: str
    is_refusal: bool = False

    def __str__(self) -> str:
        return f"Column {self.column!r} {self.cause}. {self.cure}."


def quoted(cells: Iterable[object]) -> str:
    shown = [repr(cell)[:_SHOWN_LENGTH] for cell in islice(cells, _SHOWN_CELLS + 1)]
    return ", ".join(shown[:_SHOWN_CELLS]) + ", ..." * (len(shown) > _SHOWN_CELLS)


_GATHERED: ContextVar[list[Note] | None] = ContextVar("notes", default=None)


def notify(*notes: Note) -> None:
    if (gathered := _GATHERED.get()) is None:
        announce(notes)
    else:
        gathered.extend(notes)


@contextmanager
def gathering() -> Iterator[list[Note]]:
    gathered: list[Note] = []
    token = _GATHERED.set(gathered)
    try:
        yield gathered
    finally:
        _GATHERED.reset(token)


def announce(notes: Iterable[Note], warn: Callable[..., None] = _WARN) -> None:
    for note in {(each.column, each.is_refusal): each for each in notes}.values():
        if note.is_refusal:
            raise ValueError(str(note))
        warn(str(note), UserWarning)
