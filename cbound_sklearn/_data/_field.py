"""How one column is read, once that is settled: as an ordered number, or as a category.

A cell is read in the same way whatever the other rows hold, or it is refused.
"""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import compress
from typing import Any, Self
from zoneinfo import ZoneInfo

import numpy as np

from .._utils._arrays import Array, PerRow
from .._utils._saving import saved_as
from ._cells import (
    CLOCK,
    DURATION,
    LOCAL,
    NAIVE,
    NUMBER,
    TIME,
    UTC,
    Reading,
    exact_integer,
    holds_no_value,
    last_moment,
    marks_missing,
    meaning,
    read_cell,
    saveable,
)
from ._columns import RANK, Column
from ._many_cells import read_many
from ._notation import SCALE, WAYS, Notation, parse
from ._notes import Note, notify, quoted

# The prior rows had no value in it, so nothing that it holds later can matter.
EMPTY = "nothing"
AS_NAMES = "If its values are only names, give it a categorical type and fit"


@saved_as("field")
@dataclass(frozen=True)
class Field:
    kind: str = NUMBER
    # Those that are listed, or all of them if they have an order.
    categories: list[Any] | None = None
    # The share of new rows that should have no listed category. If None, each has one spelling.
    unlisted: float | None = None
    # Subtracted first from integers that are too large for a float.
    origin: int = 0
    zone: str = ""
    # It came as text or objects, so it may hold marks for missing values.
    is_loose: bool = False
    # How such numbers and dates are written. If None, as Python writes them.
    notation: Notation | None = None
    # The category that each other spelling in the prior rows stands for.
    aliases: dict[str, str] | None = None
    # The time zone in which to print its times: a name, or an offset such as +0900.
    zone_name: str = ""
    # Cells that are no such numbers or dates count as missing values, and are not refused.
    strays_are_missing: bool = False

    @property
    def is_plain(self) -> bool:
        """Say whether numbers may be taken as they are."""
        is_written = self.notation and self.notation.example
        return self.takes(NUMBER) and not (self.origin or is_written)

    @property
    def step(self) -> int:
        """What its `numbers` are multiples of if they are whole numbers or dates; else 0."""
        return {NUMBER: 1, TIME: 86400}.get(self.kind, 0)

    def takes(self, kind: str) -> bool:
        """Say whether the column may hold cells of this kind."""
        return kind == self.kind

    def number_of(self, reading: Reading) -> float:
        return reading.value

    def written(self, value: float, digits: int | None = 6) -> str:
        """Return one of `numbers` in the column's own unit or zone. None is for all its digits."""
        if self.kind == TIME:
            moment = last_moment(value if digits is None else value // 1)
            with suppress(ValueError, OverflowError, KeyError):  # a zone or a year out of reach
                return self._in_own_zone(moment)
            text = str(moment).removesuffix(".000000").removesuffix("T00:00:00")
            is_in_utc = self.zone in (UTC, LOCAL) and "T" in text
            return f"{text}Z" if is_in_utc else text
        if self.kind in (DURATION, CLOCK):
            sign = "-" if value < 0 else ""
            return f"{sign}{timedelta(seconds=abs(value))}"
        if self.origin:
            text = str(self.origin + int(value // 1))
        else:
            if digits is None:
                text = repr(float(value)).removesuffix(".0")
            else:
                text = f"{value:.{digits}g}"
        return f"{self.notation.prefix}{text}{self.notation.suffix}" if self.notation else text

    def _in_own_zone(self, moment: np.datetime64) -> str:
        name = self.zone_name
        is_offset = name[:1] in "+-"
        zone = datetime.strptime(name, "%z").tzinfo if is_offset else ZoneInfo(name)
        return datetime.fromisoformat(f"{moment}Z").astimezone(zone).isoformat()

    def numbers(self, column: Column) -> Array:
        """Return floats, with NaN for missing values."""
        if self.kind == EMPTY:
            return np.full(len(column), np.nan)
        if self.kind == RANK:
            ranks = self.positions(column)
            return np.where(ranks < len(self.categories or ()), ranks, np.nan)

        numbers = column.typed_numbers()
        if numbers is None:
            numbers = self._read_cells(column)
        elif not self.is_plain or column.kind != NUMBER:
            self._require_kind(column, numbers, column.kind if column.is_ordered else NUMBER)
        return self._from_origin(column, numbers) if self.origin else numbers

    def _from_origin(self, column: Column, numbers: PerRow) -> Array:
        """Subtract the origin from each integer before it is rounded to a float."""
        codes, values = column.distinct
        integers = [exact_integer(value) for value in values]
        exact = [np.nan if each is None else each - self.origin for each in integers]
        shifted = np.array([*exact, np.nan], dtype=np.float64)[codes]
        return np.where(np.isnan(shifted), numbers.astype(np.float64) - self.origin, shifted)

    def _require_kind(self, column: Column, numbers: PerRow, kind: str) -> None:
        if np.isnan(numbers).all():
            return
        if not self.takes(kind):
            raise self._refusal(column, kind)
        self._require_zone(column, column.zone, column.data[int(np.isnan(numbers).argmin())])
        if not self._takes_bare_numbers and np.nan_to_num(numbers).any():
            raise self._refusal(column, f"bare numbers, such as {np.nanmax(numbers):g}")

    @cached_property
    def _takes_bare_numbers(self) -> bool:
        """Numbers that are no text could be on another scale than the column's."""
        if self.notation is None or not self.notation.unit:
            return True
        return not (SCALE.fullmatch(self.notation.unit) or self.notation.needs_a_point)

    def _clashes(self, zone: str) -> bool:
        return {zone, self.zone} == {NAIVE, LOCAL}

    def _require_zone(self, column: Column, zone: str, cell: Any) -> None:
        if self._clashes(zone):
            then, now = ("a", "none") if zone == NAIVE else ("no", "one")
            raise ValueError(
                f"Column {column.name!r} is read with {then} time zone, but {str(cell)!r} has "
                f"{now}, so it could be hours out. Give all its times a zone or none, as in fit."
            )

    def _refusal(self, column: Column, found: str) -> ValueError:
        return ValueError(
            f"Column {column.name!r} must hold {self.kind}{self._how_it_is_written()}, "
            f"as the rows that fit the voters do, but it holds {found}. Write these cells like the "
            f"others, or make them missing values. {AS_NAMES}."
        )

    def _how_it_is_written(self) -> str:
        notation = self.notation
        if notation is None:
            return ""
        example = notation.example or ("2023-06-29" if self.kind == TIME else "")
        rules = [f"like {example!r}"] if example else []
        if notation.needs_a_point or (notation.example and len(notation.ways) == 1):
            rules.append(f"with {WAYS[notation.ways[0]]}")
        if notation.sure_times and notation.example:
            rules.append("and with four digits for a year far from the others")
        return "".join(f" {rule}" for rule in rules)

    def _read_cell(self, value: Any) -> Reading | None:
        is_bare = not isinstance(value, str) and self._takes_bare_numbers
        if self.notation is None or is_bare:
            return read_cell(value)
        return self.notation.read(parse(value))

    def _read_cells(self, column: Column) -> Array:
        texts = column.varied_texts()
        if texts is None:
            return self._read_one_by_one(column)

        def read(text: str) -> Reading | None:
            reading = self._read_cell(text)
            is_fit = reading and reading.kind == self.kind
            return reading if reading and is_fit and not self._clashes(reading.zone) else None

        numbers = read_many(texts, self.kind, self.notation.ways if self.notation else [], read)
        rest = np.flatnonzero(np.isnan(numbers))
        if len(rest):
            numbers[rest] = self._read_one_by_one(column.cells(rest))
        return numbers

    def _read_one_by_one(self, column: Column) -> Array:
        codes, values = column.distinct
        numbers = np.full(len(values) + 1, np.nan)
        odd = []
        for code, value in enumerate(values):
            reading = self._read_cell(value)
            if reading and self.takes(reading.kind):
                self._require_zone(column, reading.zone, value)
                numbers[code] = self.number_of(reading)
            elif not (self.is_loose and holds_no_value(value)):
                odd.append(value)
        if odd and self.strays_are_missing and not any(map(self._is_in_another_notation, odd)):
            cause = f"holds {quoted(odd)}, which count as missing, as they did in fit"
            notify(Note(column.name, cause, "Convert them, and fit again"))
        elif odd:
            raise self._refusal(column, quoted(odd))
        return np.asarray(numbers[codes])

    def _is_in_another_notation(self, cell: Any) -> bool:
        """Such a cell is no stray. One like 1,200 is, since it stands among numbers like 950."""
        parsed = parse(cell)
        is_bare_number = self.kind == NUMBER and "." in parsed.readings and not parsed.unit
        return bool(parsed.readings) and not is_bare_number

    @cached_property
    def _by_value(self) -> dict[Any, int]:
        found = {category: position for position, category in enumerate(self.categories or ())}
        return found | {alias: found[category] for alias, category in (self.aliases or {}).items()}

    @cached_property
    def _by_meaning(self) -> dict[Any, int]:
        """Leave out a meaning that two categories share: it would be a guess."""
        meanings = [meaning(category) for category in self.categories or ()]
        counts = Counter(meanings)
        return {each: position for position, each in enumerate(meanings) if counts[each] == 1}

    @property
    def spellings(self) -> list[Any]:
        return list(self._by_value)

    def only(self, is_kept: Array) -> Self:
        """Forget the other categories, and their spellings."""
        if is_kept.all():
            return self
        categories = list(compress(self.categories or (), is_kept))
        pairs = (self.aliases or {}).items()
        aliases = {
            alias: category for alias, category in pairs if is_kept[self._by_value[category]]
        }
        return replace(self, categories=categories, aliases=aliases or None)

    def position(self, value: Any, *, as_given: bool = False) -> int:
        """Return a cell's index in `categories`; one past them if missing, two past if unknown.

        With `as_given`, a category that is spelled in another way is unknown.
        """
        n_listed = len(self.categories or ())
        found = self._by_value.get(saveable(value))
        if found is not None:
            return found
        if as_given or self.unlisted is None:
            return n_listed + 1
        if isinstance(value, str) and value.strip() in self._by_value:
            return self._by_value[value.strip()]
        if marks_missing(value):
            return n_listed
        return self._by_meaning.get(meaning(value), n_listed + 1) if n_listed else 1

    def positions(self, column: Column) -> Array:
        codes, values = column.distinct
        listed = self._by_value if set(map(type, values)) <= {str, int} else {}
        found = [listed[value] if value in listed else self.position(value) for value in values]
        return np.array([*found, len(self.categories or ())]).take(codes)
