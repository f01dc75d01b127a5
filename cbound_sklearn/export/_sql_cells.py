"""Read the columns of a table in SQL as the model reads them in Python."""

import numpy as np
from sqlglot import exp

from .._data._cells import CLOCK, DURATION, TIME
from ._program import Feature
from ._spellings import FILLERS, NUMBER_WORDS, NUMERAL, SPACES, Spellings
from ._sql_parts import (
    POSTGRES,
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
    unbounded,
    value,
)

SOURCE = "source"
_DATE = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"
_ZONED = f"^{_DATE}.[0-9:.]+ ?(z|[+-][0-9:]+)$"


class Cell:
    """One column. Each method returns a new expression, as a node can have only one parent."""

    def __init__(self, feature: Feature, name: str, dialect: str) -> None:
        self.feature, self.name, self.dialect = feature, name, dialect
        # What the first step of the query must compute for `code`, by its name there.
        self.readings: dict[str, Node] = {}

    def code(self) -> Node:
        return self._level() if self.feature.cuts is None else self._interval()

    def _read(self, form: str, node: Node) -> Node:
        self.readings[alias := f"{form}_{self.feature.position}"] = node
        return column(alias)

    def _interval(self) -> Node:
        feature, kind = self.feature, self.feature.field.kind
        assert feature.cuts is not None
        reading = self._seconds() if kind in (TIME, DURATION, CLOCK) else self._number()
        if self.dialect == SQLITE and not feature.field.is_loose:
            # Any column may hold text there. What the model would refuse makes the row's code NULL.
            reading = call("COALESCE", reading, call("NULLIF", self._trimmed(), value("")))
        number = self._read("number", reading)
        branches = [(is_null(number), value(feature.gap))]
        if self.dialect == SQLITE and not feature.field.is_loose:
            branches.append((apply(exp.EQ, call("TYPEOF", number.copy()), "text"), value(None)))
        for code, cut in enumerate(feature.cuts.tolist()):
            branches.append((apply(exp.LTE, number.copy(), self._real(cut)), value(code)))
        return case(branches, value(len(feature.cuts)))

    def _level(self) -> Node:
        known = Spellings.of(self.feature, self.name)
        found, folded = value(known.other), self._read("folded", self._folded())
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
        return case([(is_null(folded), value(self.feature.gap))], found)

    def _real(self, number: float) -> Node:
        return unbounded(number, self.dialect)

    def _raw(self) -> Node:
        # Without its table, SQLite would take the name of a missing column for a string.
        return column(self.name, SOURCE)

    def _text(self) -> Node:
        # The empty text makes SQLite forget that a column ignores case.
        return apply(exp.DPipe, cast(self._raw(), "TEXT"), "")

    def _trim(self, text: Node, letters: str) -> Node:
        return call("BTRIM" if self.dialect == POSTGRES else "TRIM", text, value(letters))

    def _trimmed(self) -> Node:
        return self._trim(self._text(), SPACES)

    def _folded(self) -> Node:
        return call("LOWER", self._trimmed())

    def _matches(self, pattern: str) -> Node:
        return exp.RegexpLike(this=self._folded(), expression=value(pattern))

    def _number(self) -> Node:
        field = self.feature.field
        if field.origin:
            whole = (
                self._raw() if self.dialect == SQLITE else exp.cast(self._raw(), "DECIMAL(38, 0)")
            )
            shifted = cast(apply(exp.Sub, whole, field.origin), "DOUBLE")
            return case([(self._is_numeral(), shifted)]) if self.dialect == SQLITE else shifted
        if field.is_loose or self.dialect == SQLITE:
            return self._loose_number()
        number = cast(self._raw(), "DOUBLE")
        if self.dialect == POSTGRES and np.array_equal(np.asarray(self.feature.cuts), [0.5]):
            # It may be a boolean, which PostgreSQL will not turn into a float.
            number = cast(
                look_up(self._text(), [("true", "1"), ("false", "0")], self._text()), "DOUBLE"
            )
        return call("NULLIF", number, cast(value("NaN"), "DOUBLE"))

    def _is_numeral(self) -> Node:
        if self.dialect != SQLITE:
            return self._matches(f"^{NUMERAL}$")
        # The comparison turns text into a number only if all of it is one.
        numeric = exp.DataType(this=exp.DataType.Type.USERDEFINED, kind="NUMERIC")
        return apply(exp.EQ, exp.Cast(this=self._raw(), to=numeric), self._raw())

    def _loose_number(self) -> Node:
        """NULL where the cell is no number."""
        number = cast(self._raw() if self.dialect == SQLITE else self._trimmed(), "DOUBLE")
        words = ((word, self._real(each)) for word, each in NUMBER_WORDS.items())
        return case([(self._is_numeral(), number)], look_up(self._folded(), words))

    def _seconds(self) -> Node:
        field = self.feature.field
        if self.dialect == SQLITE:
            return self._sqlite_seconds()
        if not (field.kind == TIME and field.is_loose):
            return self._epoch(self._raw())
        return case(
            (self._matches(pattern), self._epoch(cast(self._trimmed(), kind)))
            for pattern, kind in [(_ZONED, "TIMESTAMPTZ"), (f"^{_DATE}", "TIMESTAMP")]
        )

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
        if self.feature.field.kind == CLOCK:
            text = apply(exp.DPipe, value("1970-01-01 "), text)
        # Its dates stop at milliseconds, so the fraction of a second is read apart.
        head, tail = (call("SUBSTR", text.copy(), *map(value, at)) for at in [(1, 19), (20,)])
        has_fraction = exp.Glob(this=tail.copy(), expression=value(".*"))
        zone = call("LTRIM", tail.copy(), value(".0123456789"))
        moment = case([(has_fraction, apply(exp.DPipe, head, zone))], text.copy())
        fraction = case([(has_fraction.copy(), cast(tail, "DOUBLE"))], value(0))
        parts = [cast(call("STRFTIME", value("%s"), moment), "BIGINT"), fraction]
        micros = joined(exp.Add, [call("ROUND", apply(exp.Mul, each, 1e6)) for each in parts])
        is_date = exp.Glob(this=text, expression=value(f"{_DATE}*"))
        return case([(is_date, apply(exp.Div, micros, 1e6))])
