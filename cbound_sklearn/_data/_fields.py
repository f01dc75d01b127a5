"""How one column is read, once that is settled: as an ordered number, or as a level.

A cell is read in the same way whatever the other rows hold, or it is refused.
"""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from .._utils import Array, saved_as
from ._cells import (
    CLOCK,
    DURATION,
    LOCAL,
    NAIVE,
    NUMBER,
    TIME,
    UTC,
    exact_integer,
    holds_no_value,
    marks_a_gap,
    meaning,
    read_cell,
    saveable,
)
from ._columns import RANK, Column
from ._notation import SCALE, Notation, parse
from ._notes import Note, notify, quoted

# The prior rows had no value in it, so nothing that it holds later can matter.
EMPTY = "nothing"
# A model of format 1 knows only that the column had an order.
ORDERED = "numbers or dates"
AS_NAMES = "If its values are only names, give it a categorical type and fit"


@saved_as("field")
@dataclass(frozen=True)
class Field:
    kind: str = NUMBER
    # Those of a category that are listed, or all those of an ordered one.
    levels: list[Any] | None = None
    # The share of new rows that should have no listed level. A model of format 1 does not know it.
    unlisted: float | None = None
    # Subtracted first from integers that are too large for a float.
    origin: int = 0
    zone: str = ""
    # It came as text or objects, so it may hold marks for gaps.
    is_loose: bool = False
    # Set for such numbers and dates, except in format 2, where any other text is a gap.
    notation: Notation | None = None
    # The level that each other spelling in the prior rows stands for.
    aliases: dict[str, str] | None = None
    # The time zone in which to print its times: a name, or an offset such as +0900.
    zone_name: str = ""

    @property
    def is_plain(self) -> bool:
        """Say whether numbers may be taken as they are."""
        is_written = self.notation and self.notation.example
        return self.kind in (NUMBER, ORDERED) and not (self.origin or is_written)

    @property
    def step(self) -> int:
        """What its `numbers` are multiples of if they are whole numbers or dates; else 0."""
        return {NUMBER: 1, TIME: 86400}.get(self.kind, 0)

    def written(self, value: float, digits: int = 6) -> str:
        """Return one of `numbers` in the column's own unit or zone."""
        if self.kind == TIME:
            with suppress(ValueError, OverflowError, KeyError):  # a zone or a year out of reach
                name = self.zone_name
                zone = datetime.strptime(name, "%z").tzinfo if name[:1] in "+-" else ZoneInfo(name)
                return datetime.fromtimestamp(value // 1, zone).isoformat()
            text = str(np.datetime64(int(value // 1), "s")).removesuffix("T00:00:00")
            return text + "Z" * (self.zone in (UTC, LOCAL) and "T" in text)
        if self.kind in (DURATION, CLOCK):
            return "-" * int(value < 0) + str(timedelta(seconds=abs(value)))
        text = str(self.origin + int(value // 1)) if self.origin else f"{value:.{digits}g}"
        return f"{self.notation.prefix}{text}{self.notation.suffix}" if self.notation else text

    def numbers(self, column: Column) -> Array:
        """Return floats, with NaN for gaps."""
        if self.kind == EMPTY:
            return np.full(len(column), np.nan)
        if self.kind == RANK:
            ranks = self.positions(column)
            return np.where(ranks < len(self.levels or ()), ranks, np.nan)
        if (numbers := column.numbers() if column.is_ordered else column.boxed_numbers) is None:
            numbers = self._read_cells(column)
        elif not self.is_plain or column.kind != NUMBER:
            self._require_kind(column, numbers, column.kind if column.is_ordered else NUMBER)
        if not self.origin:
            return numbers
        codes, values = column.distinct
        exact = [np.nan if (n := exact_integer(v)) is None else n - self.origin for v in values]
        shifted = np.array([*exact, np.nan], dtype=np.float64)[codes]
        return np.where(np.isnan(shifted), numbers.astype(np.float64) - self.origin, shifted)

    def _require_kind(self, column: Column, numbers: Array, kind: str) -> None:
        if np.isnan(numbers).all():
            return
        if self.kind not in (kind, ORDERED):
            raise self._refusal(column, kind)
        self._require_zone(column, column.zone, column.data[int(np.isnan(numbers).argmin())])
        if self.notation and SCALE.fullmatch(self.notation.unit) and np.nan_to_num(numbers).any():
            raise self._refusal(column, f"bare numbers, such as {np.nanmax(numbers):g}")

    def _require_zone(self, column: Column, zone: str, cell: Any) -> None:
        if {zone, self.zone} == {NAIVE, LOCAL}:
            then, now = ("a", "none") if zone == NAIVE else ("no", "one")
            raise ValueError(
                f"Column {column.name!r} is read with {then} time zone, but {str(cell)!r} has "
                f"{now}, so it could be hours out. Give all its times a zone or none, as in fit."
            )

    def _refusal(self, column: Column, found: str) -> ValueError:
        example = self.notation and (self.notation.example or "2023-06-29" * (self.kind == TIME))
        return ValueError(
            f"Column {column.name!r} must hold {self.kind}{f' like {example!r}' * bool(example)}, "
            f"as the rows that fit the voters do, but it holds {found}. Write these cells like the "
            f"others, or make them missing values. {AS_NAMES}."
        )

    def _read_cells(self, column: Column) -> Array:
        codes, values = column.distinct
        numbers, odd, notation = np.full(len(values) + 1, np.nan), [], self.notation
        for code, value in enumerate(values):
            reading = notation.read(parse(value)) if notation else read_cell(value)
            if reading and self.kind in (reading.kind, ORDERED):
                self._require_zone(column, reading.zone, value)
                # Format 1 read times of day in nanoseconds.
                numbers[code] = reading.value * (1e9 if self.kind != reading.kind == CLOCK else 1)
            elif not (self.is_loose and holds_no_value(value)):
                odd.append(value)
        if odd and self._forgives(odd, len(values)):
            cause = f"holds {quoted(odd)}, which count as missing, as they did in fit"
            notify(Note(column.name, cause, "Convert them, and fit again"))
        elif odd:
            raise self._refusal(column, quoted(odd))
        return np.asarray(numbers[codes])

    def _forgives(self, odd: list[Any], n_values: int) -> bool:
        """A model of format 2 was fitted with stray cells as gaps, but on no other notation."""
        is_older = self.is_loose and not self.notation
        return is_older and 2 * sum(bool(parse(value).readings) for value in odd) <= n_values

    @cached_property
    def _by_value(self) -> dict[Any, int]:
        found = {level: position for position, level in enumerate(self.levels or ())}
        return found | {alias: found[level] for alias, level in (self.aliases or {}).items()}

    @cached_property
    def _by_meaning(self) -> dict[Any, int]:
        """Leave out a meaning that two levels share: it would be a guess."""
        meanings = [meaning(level) for level in self.levels or ()]
        counts = Counter(meanings)
        return {each: position for position, each in enumerate(meanings) if counts[each] == 1}

    @property
    def spellings(self) -> list[Any]:
        return [*self._by_value]

    def position(self, value: Any, *, as_given: bool = False) -> int:
        """Return a cell's index in `levels`; one past them for a gap, two past if it is unknown.

        With `as_given`, a level that is spelled in another way is unknown. So it is for format 1,
        whose certificates are about a vote that did not know it.
        """
        gap = len(self.levels or ())
        if (found := self._by_value.get(saveable(value))) is not None:
            return found
        if as_given or self.unlisted is None:
            return gap + 1
        if isinstance(value, str) and value.strip() in self._by_value:
            return self._by_value[value.strip()]
        return gap if marks_a_gap(value) else self._by_meaning.get(meaning(value), gap + 1)

    def positions(self, column: Column) -> Array:
        codes, values = column.distinct
        return np.array([*map(self.position, values), len(self.levels or ())]).take(codes)
