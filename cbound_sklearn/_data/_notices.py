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
class Notice:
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


_GATHERED: ContextVar[list[Notice] | None] = ContextVar("notices", default=None)


def notify(*notices: Notice) -> None:
    if (gathered := _GATHERED.get()) is not None:
        gathered.extend(replace(each, cells=each.cells[: 2 * _SHOWN_CELLS]) for each in notices)
    else:
        announce(notices, with_minor=False)


@contextmanager
def gathering() -> Iterator[list[Notice]]:
    gathered: list[Notice] = []
    token = _GATHERED.set(gathered)
    try:
        yield gathered
    finally:
        _GATHERED.reset(token)


def messages(notices: Iterable[Notice], *, with_minor: bool) -> list[str]:
    """Return the first notice about each column, with the cells of all the others."""
    merged: dict[str, Notice] = {}
    for notice in notices:
        if with_minor or not notice.is_minor:
            first = merged.setdefault(notice.column, notice)
            merged[notice.column] = replace(first, cells=first.cells + notice.cells)
    return [str(notice) for notice in merged.values()]


def announce(notices: Iterable[Notice], *, with_minor: bool) -> None:
    for message in messages(notices, with_minor=with_minor):
        warnings.warn(message, UserWarning, stacklevel=4)
