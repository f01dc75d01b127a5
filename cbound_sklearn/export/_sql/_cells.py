"""Read the columns of a table in SQL as the model reads them in Python.

A row with a cell that the model would refuse gets no code, and so a NULL prediction.
"""

from collections.abc import Sequence

import numpy as np
from sqlglot import exp

from ..._data import _cells as cells
from ..._data._cells import CLOCK, DURATION, LOCAL, NAIVE, NUMBER, TIME
from .._features import Feature
from .._spellings import FILLERS, MISSING_WORDS, NUMBER_WORDS, Spellings
from ._engines import Engine, SortsNaNLast
from ._parts import (
    DUCKDB,
    POSTGRES,
    SOURCE,
    SQLITE,
    Node,
    apply,
    call,
    case,
    cast,
    column,
    is_null,
    look_up,
    look_up_in_lists,
    name,
    short,
    unbounded,
    value,
)
from ._sqlite_times import sqlite_seconds

_NO_VALUE_LITERALS = sorted({*MISSING_WORDS.lower().split(), *cells.NO_VALUE.split(",")})
# PostgreSQL stops the whole query at a date that is not in the calendar, so the pattern knows it.
_FOURTH = "(0[48]|[2468][048]|[13579][26])"
_DAY_PATTERN = (
    "([1-9][0-9]{3}|0[1-9][0-9][0-9]|00[1-9][0-9]|000[1-9])-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])"
    f"|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9][0-9]{_FOURTH}|{_FOURTH}00)-02-29"
)
_MOMENT_PATTERN = f"^({_DAY_PATTERN})([ T]{cells.ISO_CLOCK})?$"
_ZONED = f"^({_DAY_PATTERN})[ T]{cells.ISO_CLOCK}{cells.ISO_ZONE}(:[0-5][0-9])?$"
_IN_UTC = "(Z|[+-]00(:?00)?)$"


class Cell:
    """One column. Each method returns a new expression, as a node can have only one parent."""

    def __init__(
        self, feature: Feature, name: str, dtype: str, engine: Engine, *, is_on_card: bool
    ) -> None:
        self.feature = feature
        self.name = name
        self.dtype = dtype
        self.engine = engine
        self.dialect = engine.dialect
        # A person will review the query, so it names the column and says as little as it can.
        self.is_on_card = is_on_card
        # What the first step of the query must compute for `code`, by its name there.
        self.readings: dict[str, Node] = {}

    def code(self, values: Sequence[int] | None = None) -> Node:
        """Return the cell's code, or the one of these values that belongs to it."""
        values = values or range(len(self.feature.bins))
        return self._category(values) if self.feature.cuts is None else self._interval(values)

    @property
    def number_alias(self) -> str:
        """That of its reading as a number, or as seconds."""
        return f"number_{self.feature.position}"

    def _read(self, form: str, node: Node) -> Node:
        main_form = "folded" if self.feature.cuts is None else "number"
        if self.is_on_card and form == main_form:
            alias = self.name
        else:
            alias = f"{form}_{self.feature.position}"
        self.readings[alias] = node
        return column(alias)

    @property
    def _cuts(self) -> list[float]:
        assert self.feature.cuts is not None
        return list(self.feature.cuts.tolist())

    @property
    def _is_typed(self) -> bool:
        """In `fit` it had a type for numbers or dates, which every engine has too."""
        field = self.feature.field
        return not (field.is_loose or field.origin) and field.kind in (NUMBER, TIME)

    def _interval(self, values: Sequence[int]) -> Node:
        field = self.feature.field
        if field.notation and field.notation.example:
            raise ValueError(
                f"Column {self.name!r} cannot be exported to SQL, which does not read text such as "
                f"{field.notation.example!r}. Convert it to {field.kind}, fit again, and store it "
                "with that type."
            )
        missing = value(values[self.feature.missing_code])
        if self.is_on_card and self._is_typed and field.kind == NUMBER:
            number = self._read("number", self._typed_number())
            first = [(is_null(number), missing)]
            if self.dialect == SQLITE:  # any column may hold text, which sorts above every number
                is_text = apply(exp.EQ, call("TYPEOF", number.copy()), "text")
                first.append((is_text, value(None)))
        else:
            is_time = field.kind in (TIME, DURATION, CLOCK)
            number = self._read("number", self._seconds() if is_time else self._number())
            first = [(is_null(number), self._unread(missing))]
        return case(first, self._ladder(number, values))

    def _ladder(self, number: Node, values: Sequence[int]) -> Node:
        """Compare the number with each cut at which the value changes, from the lowest up."""
        cuts = self._cuts
        changes = [code for code in range(len(cuts)) if values[code] != values[code + 1]]
        branches = [
            (apply(exp.LTE, number.copy(), self._cut(cuts[code])), value(values[code]))
            for code in changes
        ]
        last = value(values[len(cuts)])
        if isinstance(self.engine, SortsNaNLast):
            return case(branches, last)
        # Elsewhere a NaN, if there can be one, meets no comparison.
        if changes:
            is_last = apply(exp.GT, number.copy(), self._cut(cuts[changes[-1]]))
        else:
            is_last = apply(exp.EQ, number.copy(), number.copy())
        return case([*branches, (is_last, last)], value(values[self.feature.missing_code]))

    def _cut(self, cut: float) -> Node:
        if not (self.is_on_card and np.isfinite(cut)):
            return self._real(cut)
        node = short(cut)
        if self.feature.field.kind != NUMBER:
            node.add_comments([self.feature.field.written(cut)])
        return node

    def _unread(self, if_missing: Node) -> Node:
        """What a cell gets that has no number: the same as a missing value, or NULL."""
        field = self.feature.field
        if not (field.is_loose or field.zone == LOCAL or self.dialect == SQLITE):
            return if_missing
        folded = self._read("folded", call("COALESCE", self._folded(), value("")))
        if not field.is_loose:
            return case([(apply(exp.EQ, folded, ""), if_missing)])
        if field.strays_are_missing:  # but a time is no stray
            is_time = exp.Like(this=folded.copy(), expression=value("____-__-___%"))
            return case(
                [(apply(exp.And, is_time, apply(exp.GT, folded, "0001")), value(None))], if_missing
            )
        is_word = exp.In(this=folded.copy(), expressions=list(map(value, _NO_VALUE_LITERALS)))
        return case(
            [(apply(exp.Or, is_word, apply(exp.EQ, self._trim(folded, FILLERS), "")), if_missing)]
        )

    def _spellings(self, values: Sequence[int]) -> Spellings:
        return Spellings.of(self.feature, self.name)

    def _category(self, values: Sequence[int]) -> Node:
        """Built from the last resort up, so that the most exact match is tried first."""
        known = self._spellings(values)
        literal = self.engine.literal
        folded = self._read("folded", self._folded())
        found = value(values[known.other])
        if known.numbers:
            number = self._read("number", self._loose_number())
            pairs = [(self._real(each), values[code]) for each, code in known.numbers.items()]
            found = self._among(number, pairs, found)
        if known.filled != known.other:
            is_filled = self.engine.is_empty(self._trim(folded.copy(), FILLERS))
            found = case([(is_filled, value(values[known.filled]))], found)

        stages = [(folded, known.folded)]
        if known.trimmed:
            stages.append((self._read("trimmed", self._trimmed()), known.trimmed))
        if known.exact:
            stages.append((self._read("text", self._text()), known.exact))
        for key, codes in stages:
            pairs = [(literal(text), values[code]) for text, code in codes.items()]
            found = self._among(key, pairs, found)
        return case([(is_null(folded), value(values[self.feature.missing_code]))], found)

    def _among(self, key: Node, pairs: list[tuple[Node, int]], default: Node) -> Node:
        return look_up_in_lists(key, pairs, default, longest_list=self.engine.longest_list)

    def _real(self, number: float) -> Node:
        return unbounded(number, self.dialect)

    def _raw(self) -> Node:
        # Without its table, SQLite would take the name of a missing column for a string.
        return column(self.name, SOURCE)

    def _text(self) -> Node:
        """Without the column's collation, which may ignore case or have a Turkish I."""
        if self.dialect == SQLITE:
            return apply(exp.DPipe, cast(self._raw(), "TEXT"), "")
        return exp.Collate(this=cast(self._raw(), "TEXT"), expression=name("C"))

    def _trim(self, text: Node, letters: str) -> Node:
        return call("BTRIM" if self.dialect == POSTGRES else "TRIM", text, value(letters))

    def _trimmed(self) -> Node:
        return self._trim(self._text(), cells.SPACES)

    def _folded(self) -> Node:
        return call("LOWER", self._trimmed())

    def _matches(self, pattern: str) -> Node:
        return exp.RegexpLike(this=self._trimmed(), expression=value(pattern))

    def _typed_number(self) -> Node:
        """A shorter reading than `_number`, which takes no word for a number."""
        if self.dialect == SQLITE:
            other = call("NULLIF", call("TRIM", self._raw()), value(""))
            return case([(self._is_numeral(), cast(self._raw(), "DOUBLE"))], other)
        if self.dtype == "bool":
            return cast(self._raw(), "INT")
        if self.engine.reads_text and self._cuts in ([], [0], [0.5]):
            return self._loose_number()  # it may be stored as a boolean
        return self.engine.as_number(self._raw(), is_single=self.dtype == "float32")

    def _number(self) -> Node:
        field = self.feature.field
        if field.origin:
            given = self._trimmed() if field.is_loose else self._raw()
            whole = self._raw() if self.dialect == SQLITE else exp.cast(given, "DECIMAL(38, 0)")
            shifted = cast(apply(exp.Sub, whole, field.origin), "DOUBLE")
            is_checked = field.is_loose or self.dialect == SQLITE
            return case([(self._is_numeral(), shifted)]) if is_checked else shifted
        if field.is_loose or self.dialect == SQLITE:
            return self._loose_number()
        if self.dialect == POSTGRES and self._cuts in ([], [0.5]):
            return self._loose_number()  # it will not turn a boolean into a float
        return call("NULLIF", cast(self._raw(), "DOUBLE"), cast(value("NaN"), "DOUBLE"))

    def _is_numeral(self) -> Node:
        if self.dialect != SQLITE:
            return self._matches(f"^{cells.NUMERAL}$")
        # The comparison turns text into a number only if all of it is one.
        numeric = exp.DataType(this=exp.DataType.Type.USERDEFINED, kind="NUMERIC")
        return apply(exp.EQ, exp.Cast(this=self._raw(), to=numeric), self._raw())

    def _loose_number(self) -> Node:
        """NULL where the cell is no number."""
        number = cast(self._raw() if self.dialect == SQLITE else self._trimmed(), "DOUBLE")
        if self.dialect == POSTGRES:  # it stops at a number that is too large or small for a float
            exact = exp.cast(self._trimmed(), "DECIMAL")
            size = call("ABS", exact)
            sign = cast(call("SIGN", exact.copy()), "DOUBLE")
            ends = [(exp.GT, np.finfo(float).max, np.inf), (exp.LT, 5e-324, 0.0)]
            beyond = [
                (apply(side, size.copy(), end), apply(exp.Mul, sign.copy(), self._real(instead)))
                for side, end, instead in ends
            ]
            number = case(beyond, number)
        words = ((word, self._real(each)) for word, each in NUMBER_WORDS.items())
        return case([(self._is_numeral(), number)], look_up(self._folded(), words))

    def _seconds(self) -> Node:
        field = self.feature.field
        if self.dialect == SQLITE:
            return sqlite_seconds(self._trimmed(), field, self.name)
        if field.kind == DURATION or not (field.is_loose or field.zone == LOCAL):
            return self._epoch(self._raw())
        if field.kind == CLOCK:
            is_clock = self._matches(f"^{cells.ISO_CLOCK}$")
            return case([(is_clock, self._epoch(cast(self._trimmed(), "TIME")))])

        is_zoned = self._matches(_ZONED)
        text = self._trimmed()
        if field.zone == NAIVE:
            is_zoned = apply(exp.And, is_zoned, self._matches(_IN_UTC))
        if self.dialect == DUCKDB:  # it takes a zone only right after seconds
            for pattern, instead in [(" ([Z+-])", r"\1"), ("^(.{16})([Z+-])", r"\1:00\2")]:
                text = call("REGEXP_REPLACE", text, value(pattern), value(instead))
        branches = [(is_zoned, self._epoch(cast(text, "TIMESTAMPTZ")))]
        if field.zone != LOCAL:
            branches += [
                (self._matches(_MOMENT_PATTERN), self._epoch(cast(self._trimmed(), "TIMESTAMP")))
            ]
        return case(branches)

    def _epoch(self, moment: Node) -> Node:
        if self.dialect == POSTGRES:
            return cast(exp.Extract(this=exp.var("EPOCH"), expression=moment), "DOUBLE")
        return call("EPOCH", moment)
