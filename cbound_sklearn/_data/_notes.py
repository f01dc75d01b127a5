"""Remarks about columns, which are gathered and then said once."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import islice
from typing import NamedTuple

_SHOWN_CELLS = 5
_SHOWN_LENGTH = 40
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
    return ", ".join(shown[:_SHOWN_CELLS]) + (", ..." if len(shown) > _SHOWN_CELLS else "")


_GATHERED: ContextVar[list[Note] | None] = ContextVar("notes", default=None)
_IS_MUTED = ContextVar("is_muted", default=False)


def notify(*notes: Note) -> None:
    gathered = _GATHERED.get()
    if gathered is None:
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


@contextmanager
def muted() -> Iterator[None]:
    """Drop all notes. A check that would only make one need not run then."""
    token = _IS_MUTED.set(True)
    try:
        with gathering():
            yield
    finally:
        _IS_MUTED.reset(token)


def is_muted() -> bool:
    return _IS_MUTED.get()


def announce(notes: Iterable[Note], warn: Callable[..., None] = _WARN) -> None:
    for note in {(each.column, each.is_refusal): each for each in notes}.values():
        if note.is_refusal:
            raise ValueError(str(note))
        warn(str(note), UserWarning)
