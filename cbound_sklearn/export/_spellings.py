"""The ways to write each category that an export knows. The model's own reader judges every one."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import numpy as np

from .._data._cells import NUMBER, SPACES, TIME, marks_missing, read_cell
from .._utils._arrays import LARGEST_EXACT_INTEGER
from ._features import Feature

# Text that is nothing but these is a missing value.
FILLERS = " ?.*_-–—"
NUMBER_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}

MISSING_WORDS = (
    "None NA N/A N.A. NaN NaT NULL <NA> \\N #N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL!"
)

# Times with a zone or a fraction of a second, and durations: each engine writes them its own way.
_UNSTEADY = re.compile(
    r"[\d :-]*\d\d:\d\d:\d\d(\.\d+|[+-][\d:]+)+|-?\d+ days?,? [+\d:.]+|\d:\d\d:[\d.]+"
)


@dataclass(frozen=True)
class Spellings:
    """Codes to look for, in this order. Each dictionary holds what the later ones get wrong."""

    exact: dict[str, int]
    # For the text without its outer spaces, and then in lower case too.
    trimmed: dict[str, int]
    folded: dict[str, int]
    # For text that is all `FILLERS`, and for a cell that can be read as a number.
    filled: int
    numbers: dict[float, int]
    other: int
    # What the engine trims. With less than `SPACES`, it cannot look for `FILLERS` either.
    spaces: str = SPACES
    # The column has a type, so no text is read as a number. Its collation may be any language's.
    is_typed: bool = False

    @classmethod
    def of(
        cls, feature: Feature, name: str, *, spaces: str = SPACES, is_typed: bool = False
    ) -> Self:
        categories = feature.field.categories or []
        codes = feature.codes
        assert codes is not None
        _require_exportable(categories, name)

        def code(value: Any) -> int:
            return int(codes[feature.field.position(value)])

        other = int(codes[-1])
        filled = code("?" * 9)
        numbers = {each: code(each) for category in categories for each in _as_numbers(category)}
        numbers = {each: found for each, found in numbers.items() if found != other}
        if is_typed:
            numbers = {}
        if spaces != SPACES:
            filled = other

        texts = {
            text: code(text)
            for each in [*feature.spellings, *MISSING_WORDS.split()]
            for text in _texts(each)
        }
        # A database and ONNX have no other way to write such a category than as its text.
        texts |= {str(category): code(category) for category in categories}
        texts[""] = code("") if "" in categories else feature.missing_code
        found = cls(
            exact={},
            trimmed={},
            folded={},
            filled=filled,
            numbers=numbers,
            other=other,
            spaces=spaces,
            is_typed=is_typed,
        )
        found._add_exceptions(texts, code)
        return found

    def _add_exceptions(self, texts: dict[str, int], code: Callable[[str], int]) -> None:
        """List, from the last stage to the first, each text that the later stages get wrong."""
        for text in texts:
            trimmed = text.strip(self.spaces)
            # The model is asked about a spelling that only this stage would see.
            in_another_case = code(f" {trimmed.title().swapcase()} ")
            self._add_if_wrong(self.folded, trimmed.lower(), in_another_case)
            self._add_if_wrong(self.trimmed, trimmed, code(f" {trimmed} "))
        for text, wanted in texts.items():
            self._add_if_wrong(self.exact, text, wanted)

    def _add_if_wrong(self, stage: dict[str, int], text: str, wanted: int) -> None:
        if text not in stage and self._guess(text, stage) != wanted:
            stage[text] = wanted

    def _guess(self, text: str, stage: dict[str, int]) -> int | None:
        """Return what the stages after this one make of a text; None if engines may differ."""
        trimmed = text.strip(self.spaces)
        if stage is self.exact and trimmed in self.trimmed:
            return self.trimmed[trimmed]
        # Under a Turkish collation, the lower case of an I has no dot.
        has_capital_i = self.is_typed and "I" in trimmed and not marks_missing(trimmed)
        if not trimmed.isascii() or has_capital_i:
            return None
        if stage is not self.folded and trimmed.lower() in self.folded:
            return self.folded[trimmed.lower()]
        if not trimmed.strip(FILLERS):
            return self.filled

        reading = read_cell(trimmed)
        if reading and reading.kind == NUMBER:
            return self.numbers.get(reading.value, self.other)
        return self.other


def _require_exportable(categories: list[Any], name: str) -> None:
    if len(set(map(str, categories))) < len(categories):
        raise ValueError(
            f"Column {name!r} cannot be exported: it has a category both as a number and as "
            "text. Give its values one type, and fit again."
        )
    odd = [category for category in categories if _UNSTEADY.fullmatch(str(category))]
    if odd:
        raise ValueError(
            f"Column {name!r} cannot be exported: other engines write categories such as "
            f"{odd[0]!r} in other ways. Make it a column of times or durations that is not "
            "categorical, and fit again."
        )


def _as_numbers(category: Any) -> list[float]:
    """A number that has been through float32, or SQLite's 15 digits, is the same category."""
    reading = read_cell(category)
    is_huge = reading is not None and LARGEST_EXACT_INTEGER <= abs(reading.value) < np.inf
    if reading is None or reading.kind != NUMBER or is_huge:
        return [category] if isinstance(category, float) else []
    narrow = np.float32(reading.value)
    return [reading.value, float(narrow), float(str(narrow)), float(f"{reading.value:.15g}")]


def _texts(category: Any) -> Iterator[str]:
    text = str(category)
    yield text
    if not text.isascii():  # engines fold only some of the other letters
        for cased in (text, text.lower(), text.upper(), text.title(), text.capitalize()):
            yield from (unicodedata.normalize(form, cased) for form in ("NFC", "NFD"))
    reading = read_cell(category)
    if reading and reading.kind == TIME:
        moment = datetime.fromtimestamp(0, UTC).replace(tzinfo=None) + timedelta(0, reading.value)
        yield str(moment.date())
        for between in " T":
            yield from (moment.isoformat(between, each) for each in ("auto", "microseconds"))
