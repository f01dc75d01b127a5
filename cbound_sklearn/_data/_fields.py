"""How one column is read, once that is settled: as an ordered number, or as a level.

A cell is read in the same way whatever the other rows hold. Only the warnings look at the batch.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import bdtrc

from .._utils import Array, saved_as
from ._cells import CLOCK, LOCAL, NAIVE, NUMBER, marks_a_gap, meaning, read_cell
from ._columns import CATEGORY, RANK, Column
from ._notes import Note, notify, quoted

# The base rows had no value in it, so nothing that it holds later can matter.
EMPTY = "nothing"
# A model of format 1 knows only that the column had an order.
ORDERED = "numbers or dates"
CONVERT = "Convert it, or give it a categorical type if its values are only names"

# So many rows may have a new level before it is more than the ordinary turnover.
_NEW_LEVELS = 0.05
_FALSE_ALARMS = 1e-6


def saveable(value: Any) -> Any:
    """Return a level that any serialiser can keep."""
    return value if type(value) in (str, bool, int, float) else str(value)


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
    # It came as text or objects, so a cell that cannot be read is a gap and not an error.
    is_loose: bool = False

    @property
    def is_plain(self) -> bool:
        """Say whether numbers may be taken as they are."""
        return self.kind in (NUMBER, ORDERED) and not self.origin

    def numbers(self, column: Column) -> Array:
        """Return floats, with NaN for gaps."""
        if self.kind == EMPTY:
            return np.full(len(column), np.nan)
        if self.kind == RANK:
            ranks = self.positions(column)
            return np.where(ranks < len(self.levels or ()), ranks, np.nan)
        if column.is_ordered:
            numbers = column.numbers()
            self._require_kind(column, numbers, column.kind, column.zone)
        elif (boxed := column.boxed_numbers()) is not None:
            self._require_kind(column, numbers := boxed, NUMBER, "")
        else:
            numbers = self._read_cells(column)
        if not self.origin:
            return numbers
        if (integers := column.integers()) is None:
            return np.asarray(numbers.astype(np.float64) - self.origin)
        exact = (integers.astype(object) - self.origin).astype(np.float64)
        return np.where(np.isnan(numbers), np.nan, exact)

    def _require_kind(self, column: Column, numbers: Array, kind: str, zone: str) -> None:
        if (self.kind not in (kind, ORDERED) or self.zone) and not np.isnan(numbers).all():
            if self.kind != kind:
                raise self._changed(column, kind)
            self._require_zone(column, zone)

    def _require_zone(self, column: Column, zone: str) -> None:
        if {zone, self.zone} == {NAIVE, LOCAL}:
            then, now = ("a", "none") if zone == NAIVE else ("no", "one")
            raise ValueError(
                f"Column {column.name!r} had {then} time zone in fit and has {now} now, so its "
                "times could be hours out. Set or remove the zone, as it was in fit."
            )

    def _changed(self, column: Column, found: str) -> ValueError:
        return ValueError(
            f"Column {column.name!r} must hold {self.kind}, as it did in the rows that fitted the "
            f"voters, but it holds {found}. Convert it back; or, if it is categorical, give it a "
            "categorical type and fit again."
        )

    def _read_cells(self, column: Column) -> Array:
        codes, values = column.distinct
        numbers, odd, n_foreign = np.full(len(values) + 1, np.nan), [], 0
        for code, (value, reading) in enumerate(zip(values, map(read_cell, values), strict=True)):
            if reading is None or self.kind not in (reading.kind, ORDERED):
                odd.append(value)
                n_foreign += reading is not None
                continue
            self._require_zone(column, reading.zone)
            # Format 1 read times of day in nanoseconds.
            numbers[code] = reading.value * (1e9 if self.kind != reading.kind == CLOCK else 1)
        if odd and (not self.is_loose or n_foreign == len(values)):
            raise self._changed(column, quoted(odd))
        if odd:
            is_minor = all(map(marks_a_gap, odd))
            notify(Note(column.name, f"is read as {self.kind}", CONVERT, tuple(odd), is_minor))
        return np.asarray(numbers[codes])

    @cached_property
    def _by_value(self) -> dict[Any, int]:
        return {level: position for position, level in enumerate(self.levels or ())}

    @cached_property
    def _by_meaning(self) -> dict[Any, int]:
        """Leave out a meaning that two levels share: it would be a guess."""
        meanings = [meaning(level) for level in self.levels or ()]
        counts = Counter(meanings)
        return {each: position for position, each in enumerate(meanings) if counts[each] == 1}

    def _respelled(self, value: Any) -> int | None:
        if isinstance(value, str) and value.strip() in self._by_value:
            return self._by_value[value.strip()]
        return len(self._by_value) if marks_a_gap(value) else self._by_meaning.get(meaning(value))

    def position(self, value: Any) -> int:
        """Return what `positions` gives a cell that is not missing, with no warning."""
        found = self._by_value.get(saveable(value))
        if found is None and self.unlisted is not None:
            found = self._respelled(value)
        return len(self._by_value) + 1 if found is None else found

    def positions(self, column: Column, *, as_given: bool = False) -> Array:
        """Return each row's index in `levels`; one past them if missing, two past if unknown.

        With `as_given`, a level that is spelled in another way is unknown, and so loud. So it is
        for format 1, whose certificates are about a vote that did not know it.
        """
        (codes, values), gap = column.distinct, len(self._by_value)
        found = [self._by_value.get(saveable(value), gap + 1) for value in values]
        if gap + 1 not in found:
            return np.array([*found, gap])[codes]
        others = {code: value for code, value in enumerate(values) if found[code] > gap}
        known = {code: self._respelled(value) for code, value in others.items()}
        respelled = {code: position for code, position in known.items() if position is not None}
        if not as_given and self.unlisted is not None:
            found = [respelled.get(code, position) for code, position in enumerate(found)]
            self._note_marks(column, [others[code] for code in respelled if found[code] == gap])
        elif odd := [others[code] for code, position in respelled.items() if position < gap]:
            self._note_unknown(column, odd)
        positions = np.array([*found, gap])[codes]
        unknown = [value for code, value in others.items() if found[code] > gap]
        if unknown and self._is_suspect(unknown, int((positions > gap).sum()), len(codes)):
            self._note_unknown(column, unknown)
        return positions

    def _is_suspect(self, unknown: list[Any], n_unknown: int, n_rows: int) -> bool:
        # One row cannot show a change of spelling, but it can show a change of type.
        types = {isinstance(level, str) for level in self._by_value}
        if len(types) == 1 and not any(isinstance(value, str) in types for value in unknown):
            sorts = {isinstance(meaning(level), str) for level in self._by_value}
            if not any(isinstance(meaning(value), str) in sorts for value in unknown):
                return True
        unlisted = 0.5 if self.unlisted is None else self.unlisted
        usual = min(_NEW_LEVELS + 1.5 * unlisted, 1.0)
        return bool(bdtrc(n_unknown - 1, n_rows, usual) < _FALSE_ALARMS)

    def _note_unknown(self, column: Column, unknown: list[Any]) -> None:
        cause = (
            f"holds {quoted(unknown)}, where the voters were fitted on {quoted(self._by_value)}: "
            "they do not know these values"
        )
        notify(Note(column.name, cause, "Restore the type and spelling that it had, or refit"))

    def _note_marks(self, column: Column, marks: list[Any]) -> None:
        """A mark that no base row had may be all that made a column of numbers into text."""
        is_text = self.kind == CATEGORY and self.is_loose
        if marks and is_text and all(map(read_cell, self._by_value)):
            cause = "is text, so its numbers are read as categories"
            notify(Note(column.name, cause, CONVERT, tuple(marks), is_minor=True))
