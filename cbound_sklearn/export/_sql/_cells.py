"""Read the columns of a table in SQL as the model reads them in Python.

A row with a cell that the model would refuse gets no code, and so a NULL prediction.
"""

from collections.abc import Sequence

import numpy as np
from sqlglot import exp

from ..._data import _cells as cells
from ..._data._cells import CLOCK, DURATION, LOCAL, NAIVE, TIME
from .._features import Feature
from .._spellings import FILLERS, GAP_WORDS, NUMBER_WORDS, Spellings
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
    joined,
    look_up,
    name,
    unbounded,
    value,
)

_NO_VALUE = sorted({*GAP_WORDS.lower().split(), *cells.NO_VALUE.split(",")})
# PostgreSQL stops the whole query at a date that is not in the calendar, so the pattern knows it.
_FOURTH = "(0[48]|[2468][048]|[13579][26])"
_DAY = (
    "([1-9][0-9]{3}|0[1-9][0-9][0-9]|00[1-9][0-9]|000[1-9])-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])"
    f"|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9][0-9]{_FOURTH}|{_FOURTH}00)-02-29"
)
_MOMENT = f"^({_DAY})([ T]{cells.ISO_CLOCK})?$"
_ZONED = f"^({_DAY})[ T]{cells.ISO_CLOCK}{cells.ISO_ZONE}(:[0-5][0-9])?$"
_IN_UTC = "(Z|[+-]00(:?00)?)$"


class Cell:
    """One column. Each method returns a new expression, as a node can have only one parent."""

    def __init__(self, feature: Feature, name: str, type: str, dialect: str) -> None:
        self.feature = feature
        self.name = name
        self.type = type
        self.dialect = dialect
        # What the first step of the query must compute for `code`, by its name there.
        self.readings: dict[str, Node] = {}

    def code(self, values: Sequence[int] | None = None) -> Node:
        """Return the cell's code, or the one of these values that belongs to it."""
        values = values or range(len(self.feature.bins))
        return self._level(values) if self.feature.cuts is None else self._interval(values)

    @property
    def number_alias(self) -> str:
        """That of its reading as a number, or as seconds."""
        return f"number_{self.feature.position}"

    def _read(self, form: str, node: Node) -> Node:
        alias = f"{form}_{self.feature.position}"
        self.readings[alias] = node
        return column(alias)

    def _interval(self, values: Sequence[int]) -> Node:
        feature = self.feature
        field = self.feature.field
        assert feature.cuts is not None
        if field.notation and field.notation.example:
            raise ValueError(
                f"Column {self.name!r} cannot be exported to SQL, which does not read text such as "
                f"{field.notation.example!r}. Convert it to {field.kind}, fit again, and store it "
                "with that type."
            )
        reading = self._seconds() if field.kind in (TIME, DURATION, CLOCK) else self._number()
        number = self._read("number", reading)
        unread = is_null(number), self._unread(value(values[feature.gap]))
        branches = [unread, *self._up_to_each_cut(number, values)]
        return case(branches, value(values[len(feature.cuts)]))

    def _up_to_each_cut(self, number: Node, values: Sequence[int]) -> list[tuple[Node, Node]]:
        return [
            (apply(exp.LTE, number.copy(), self._cut(cut)), value(values[code]))
            for code, cut in enumerate(np.asarray(self.feature.cuts).tolist())
            if values[code] != values[code + 1]
        ]

    def _cut(self, cut: float) -> Node:
        return self._real(cut)

    def _unread(self, gap: Node) -> Node:
        """What a cell gets that has no number: the same as a gap, or NULL."""
        field = self.feature.field
        if not (field.is_loose or field.zone == LOCAL or self.dialect == SQLITE):
            return gap
        folded = self._read("folded", call("COALESCE", self._folded(), value("")))
        if not field.is_loose:
            return case([(apply(exp.EQ, folded, ""), gap)])
        if field.strays_are_gaps:  # but a time is no stray
            is_time = exp.Like(this=folded.copy(), expression=value("____-__-___%"))
            return case(
                [(apply(exp.And, is_time, apply(exp.GT, folded, "0001")), value(None))], gap
            )
        is_word = exp.In(this=folded.copy(), expressions=list(map(value, _NO_VALUE)))
        return case([(apply(exp.Or, is_word, apply(exp.EQ, self._trim(folded, FILLERS), "")), gap)])

    def _level(self, values: Sequence[int]) -> Node:
        known = Spellings.of(self.feature, self.name)
        found = value(known.other)
        folded = self._read("folded", self._folded())
        if known.numbers:
            pairs = ((self._real(number), code) for number, code in known.numbers.items())
            found = look_up(self._read("number", self._loose_number()), pairs, found)
        if known.filled != known.other:
            is_filled = apply(exp.EQ, self._trim(folded.copy(), FILLERS), "")
            found = case([(is_filled, value(known.filled))], found)
        found = look_up(folded.copy(), known.folded.items(), found)
        if known.trimmed:
            found = look_up(self._read("trimmed", self._trimmed()), known.trimmed.items(), found)
        if known.exact:
            found = look_up(self._read("text", self._text()), known.exact.items(), found)
        return case([(is_null(folded), value(values[self.feature.gap]))], found)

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

    def _number(self) -> Node:
        field = self.feature.field
        cuts = np.asarray(self.feature.cuts).tolist()
        if field.origin:
            given = self._trimmed() if field.is_loose else self._raw()
            whole = self._raw() if self.dialect == SQLITE else exp.cast(given, "DECIMAL(38, 0)")
            shifted = cast(apply(exp.Sub, whole, field.origin), "DOUBLE")
            is_checked = field.is_loose or self.dialect == SQLITE
            return case([(self._is_numeral(), shifted)]) if is_checked else shifted
        if field.is_loose or self.dialect == SQLITE:
            return self._loose_number()
        if self.dialect == POSTGRES and cuts in ([], [0.5]):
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
            return self._sqlite_seconds()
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
            branches += [(self._matches(_MOMENT), self._epoch(cast(self._trimmed(), "TIMESTAMP")))]
        return case(branches)

    def _epoch(self, moment: Node) -> Node:
        if self.dialect == POSTGRES:
            return cast(exp.Extract(this=exp.var("EPOCH"), expression=moment), "DOUBLE")
        return call("EPOCH", moment)

    def _sqlite_seconds(self) -> Node:
        if self.feature.field.kind == DURATION:
            raise ValueError(
                f"Column {self.name!r} cannot be exported to SQLite, which has no type for "
                "durations. Convert it to a number of seconds, and fit again."
            )
        text = self._trimmed()
        field = self.feature.field
        if field.kind == CLOCK:
            text = apply(exp.DPipe, value("1970-01-01 "), text)

        def part(whole: Node, *at: Node) -> Node:
            return call("SUBSTR", whole.copy(), *map(value, at))

        # Its own dates stop at milliseconds, know one way to write a zone, and allow 30 February.
        day = part(text, 1, 10)
        rest = part(text, 12)
        digits = value("0123456789:.")
        zone = call("LTRIM", rest.copy(), digits)
        clock = part(rest, 1, apply(exp.Sub, call("LENGTH", rest), call("LENGTH", zone.copy())))
        moment = joined(exp.DPipe, [day, value(" "), part(clock, 1, 8)])
        signed = call("REPLACE", call("LTRIM", zone), value(":"), value(""))
        sign = apply(exp.DPipe, part(signed, 1, 1), "1")  # in a sum, Z1 is 0
        shifts = [apply(exp.Mul, part(signed, 2 * k + 2, 2), 60 ** (2 - k)) for k in range(3)]
        offset = apply(exp.Mul, sign, joined(exp.Add, shifts))
        whole = apply(exp.Sub, cast(call("STRFTIME", value("%s"), moment), "BIGINT"), offset)
        micros = call("ROUND", apply(exp.Mul, part(clock, 9, 7), 1e6))
        checks = [
            apply(exp.EQ, call("DATE", day.copy(), value("+0 days")), day.copy()),
            apply(exp.GT, day.copy(), "0001"),
            apply(exp.LT, part(text, 12, 2), "24"),
            exp.In(
                this=call("RTRIM", signed.copy(), digits.copy()),
                expressions=list(
                    map(value, ["Z", "+", "-", *([""] if field.zone != LOCAL else [])])
                ),
            ),
            *([apply(exp.EQ, offset.copy(), 0)] if field.zone == NAIVE else []),
        ]
        seconds = apply(exp.Div, apply(exp.Add, apply(exp.Mul, whole, 1e6), micros), 1e6)
        return case([(joined(exp.And, checks), seconds)])
