"""Read the columns in an engine that is trusted to read no number or date from text."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._data._cells import NAIVE, NUMBER, last_moment
from ..._utils._checks import is_integer
from .._spellings import Spellings
from ._cells import Cell
from ._parts import Node, case, is_null, short, value


class TypedCell(Cell):
    """It refuses a column that had no type of its own in `fit`."""

    def _interval(self, values: Sequence[int]) -> Node:
        field = self.feature.field
        if not self._is_typed:
            raise self._refusal(f"holds {field.kind} as text or in a form that differs by engine")
        return super()._interval(values)

    def _seconds(self) -> Node:
        """Here a time stays a time, and `_cut` writes times to compare it with."""
        return self.engine.as_time(self._raw(), is_zoned=self.feature.field.zone != NAIVE)

    def _unread(self, if_missing: Node) -> Node:
        return if_missing

    def _cut(self, cut: float) -> Node:
        field = self.feature.field
        if field.kind == NUMBER:  # few engines can write an infinity
            return short(float(np.nan_to_num(cut)))
        text = str(last_moment(cut)).replace("T", " ")
        node = self.engine.time(text, is_zoned=field.zone != NAIVE)
        if node is None:
            raise self._refusal(f"is cut at {field.written(cut, None)}, which is not safe there")
        return node

    def _spellings(self, values: Sequence[int]) -> Spellings:
        categories = self.feature.field.categories or []
        odd = [category for category in categories if not isinstance(category, str)]
        if odd:
            raise self._refusal(f"has categories such as {odd[0]!r}, which are no text or integers")
        if not self.engine.compares_exactly:
            self._require_distinct_texts(values)
        return Spellings.of(self.feature, self.name, spaces=self.engine.spaces, is_typed=True)

    def _category(self, values: Sequence[int]) -> Node:
        feature = self.feature
        categories = feature.field.categories or []
        codes = np.asarray(feature.codes)
        if not (categories and all(map(is_integer, categories))):
            return super()._category(values)
        key = self._read("folded", self._raw())
        pairs = [
            (value(category), values[code])
            for category, code in zip(categories, codes, strict=False)
        ]
        found = self._among(key, pairs, value(values[codes[-1]]))
        return case([(is_null(key), value(values[feature.missing_code]))], found)

    def _require_distinct_texts(self, values: Sequence[int]) -> None:
        """Many engines compare text without regard to case, accents or spaces at the end."""
        found: dict[str, tuple[Any, int]] = {}
        codes = np.asarray(self.feature.codes)
        for category, code in zip(self.feature.field.categories or (), codes, strict=False):
            letters = unicodedata.normalize("NFKD", category.strip().casefold())
            key = "".join(each for each in letters if not unicodedata.combining(each))
            twin, points = found.setdefault(key, (category, values[code]))
            if points != values[code]:
                raise self._refusal(
                    f"has the categories {twin!r} and {category!r}, which may compare equal"
                )

    def _refusal(self, cause: str) -> ValueError:
        return ValueError(
            f"Column {self.name!r} cannot be exported to {self.dialect}: it {cause}. Convert it to "
            "plain numbers, dates without a zone or distinct names, fit again, and store it with "
            "that type."
        )

    def _text(self) -> Node:
        return self.engine.as_text(self._raw())

    def _trim(self, text: Node, letters: str) -> Node:
        return self.engine.trim(text, letters)
