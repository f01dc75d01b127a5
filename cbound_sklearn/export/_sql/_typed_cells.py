"""Read the columns of a scorecard, so that each CASE of its query reads like a part of the card."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from sqlglot import exp

from ..._data._cells import NAIVE, NUMBER, TIME, last_moment
from ..._utils._arrays import row_chunks
from ..._utils._checks import is_integer
from .._spellings import FILLERS, Spellings
from ._cells import Cell
from ._engines import Engine, SortsNaNLast, engine_for
from ._parts import SQLITE, Node, apply, call, case, cast, column, is_null, short, value

# Oracle takes no longer list.
_MOST_LISTED = 1000


class CardCell(Cell):
    """A column that the first step tidies and hands on under its own name."""

    @cached_property
    def engine(self) -> Engine:
        return engine_for(self.dialect)

    def _read(self, form: str, node: Node) -> Node:
        if form != ("folded" if self.feature.cuts is None else "number"):
            return super()._read(form, node)
        self.readings[self.name] = node
        return column(self.name)

    @property
    def _is_typed(self) -> bool:
        field = self.feature.field
        return not (field.is_loose or field.origin) and field.kind in (NUMBER, TIME)

    def _interval(self, values: Sequence[int]) -> Node:
        if self._is_typed and self.feature.field.kind == NUMBER:
            return self._ladder(self._number(), values)
        return super()._interval(values)

    def _ladder(self, reading: Node, values: Sequence[int]) -> Node:
        number = self._read("number", reading)
        cuts = np.asarray(self.feature.cuts).tolist()
        gap = value(values[self.feature.gap])
        last = value(values[len(cuts)])
        branches = [(is_null(number), gap)]
        if self.dialect == SQLITE:  # any column may hold text, which sorts above every number
            branches += [(apply(exp.EQ, call("TYPEOF", number.copy()), "text"), value(None))]
        branches += self._up_to_each_cut(number, values)
        steps = np.flatnonzero(np.diff(values[: len(cuts) + 1]))
        if isinstance(self.engine, SortsNaNLast):
            return case(branches, last)
        # Elsewhere a NaN, if there can be one, meets no comparison.
        if len(steps):
            is_last = apply(exp.GT, number.copy(), self._cut(cuts[steps[-1]]))
        else:
            is_last = apply(exp.EQ, number.copy(), number.copy())
        return case([*branches, (is_last, last)], gap.copy())

    def _number(self) -> Node:
        if not self._is_typed:
            return super()._number()
        if self.dialect == SQLITE:
            other = call("NULLIF", call("TRIM", self._raw()), value(""))
            return case([(self._is_numeral(), cast(self._raw(), "DOUBLE"))], other)
        if self.type == "bool":
            return cast(self._raw(), "INT")
        if self.engine.reads_text and np.asarray(self.feature.cuts).tolist() in ([], [0], [0.5]):
            return self._loose_number()  # it may be stored as a boolean
        return self.engine.as_number(self._raw(), is_single=self.type == "float32")

    def _cut(self, cut: float) -> Node:
        if not np.isfinite(cut):
            return self._real(cut)
        node = short(cut)
        if self.feature.field.kind != NUMBER:
            node.add_comments([self.feature.field.written(cut)])
        return node

    def _spellings(self, values: Sequence[int]) -> Spellings:
        return Spellings.of(self.feature, self.name)

    def _level(self, values: Sequence[int]) -> Node:
        known = self._spellings(values)
        literal = self.engine.literal
        folded = self._read("folded", self._folded())
        branches = [(is_null(folded), value(values[self.feature.gap]))]
        if known.exact:
            key = self._read("text", self._text())
            branches += _among(key, known.exact.items(), values, literal)
        if known.trimmed:
            key = self._read("trimmed", self._trimmed())
            branches += _among(key, known.trimmed.items(), values, literal)
        branches += _among(folded, known.folded.items(), values, literal)
        if known.filled != known.other:
            is_filled = self.engine.is_empty(self._trim(folded.copy(), FILLERS))
            branches += [(is_filled, value(values[known.filled]))]
        if known.numbers:
            key = self._read("number", self._loose_number())
            branches += _among(key, known.numbers.items(), values, self._real)
        return case(branches, value(values[known.other]))


class TypedCell(CardCell):
    """The same for an engine that is trusted to read no number or date from text."""

    def _interval(self, values: Sequence[int]) -> Node:
        field = self.feature.field
        if not self._is_typed:
            raise self._refusal(f"holds {field.kind} as text or in a form that differs by engine")
        if field.kind == NUMBER:
            return self._ladder(self._number(), values)
        return self._ladder(self.engine.as_time(self._raw(), is_zoned=field.zone != NAIVE), values)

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
        levels = self.feature.field.levels or []
        odd = [level for level in levels if not isinstance(level, str)]
        if odd:
            raise self._refusal(f"has levels such as {odd[0]!r}, which are no text or integers")
        if not self.engine.compares_exactly:
            self._require_distinct_texts(values)
        return Spellings.of(self.feature, self.name, spaces=self.engine.spaces, is_typed=True)

    def _level(self, values: Sequence[int]) -> Node:
        feature = self.feature
        levels = feature.field.levels or []
        codes = np.asarray(feature.codes)
        if not (levels and all(map(is_integer, levels))):
            return super()._level(values)
        key = self._read("folded", self._raw())
        branches = _among(key, zip(levels, codes, strict=False), values, value)
        gap = is_null(key), value(values[feature.gap])
        return case([gap, *branches], value(values[codes[-1]]))

    def _require_distinct_texts(self, values: Sequence[int]) -> None:
        """Many engines compare text without regard to case, accents or spaces at the end."""
        found: dict[str, tuple[Any, int]] = {}
        codes = np.asarray(self.feature.codes)
        for level, code in zip(self.feature.field.levels or (), codes, strict=False):
            letters = unicodedata.normalize("NFKD", level.strip().casefold())
            key = "".join(each for each in letters if not unicodedata.combining(each))
            twin, points = found.setdefault(key, (level, values[code]))
            if points != values[code]:
                raise self._refusal(
                    f"has the levels {twin!r} and {level!r}, which may compare equal"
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


def _among(
    key: Node, pairs: Iterable[tuple[Any, Any]], values: Sequence[int], write: Callable[[Any], Node]
) -> list[tuple[Node, Node]]:
    """Return branches for each of the values, with the levels whose codes have it."""
    lists = defaultdict(list)
    for level, code in pairs:
        lists[values[code]].append(write(level))
    return [
        (exp.In(this=key.copy(), expressions=lists[each][some]), value(each))
        for each in sorted(lists)
        for some in row_chunks(len(lists[each]), _MOST_LISTED)
    ]
