"""How each database writes and compares text, times and names, where sqlglot does not see to it."""

import re
import sys
from functools import reduce
from typing import ClassVar

from sqlglot import exp

from ..._data._cells import SPACES
from ._parts import TESTED, Node, apply, call, cast, value

# A backslash is an escape in some engines and settings, and Spark fills in ${variables}.
ASCII_BY_NUMBER = re.compile(r"([\\\x00-\x1f\x7f]|\$(?=\{))")
_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


class Engine:
    """One that we know only through sqlglot. It gets what standard SQL makes safe, and no more."""

    # It reads numbers and dates from text, so it can run any vote and not only a scorecard.
    reads_text: ClassVar[bool] = False
    # `as_text` frees a column from a collation under which different texts are equal.
    compares_exactly: ClassVar[bool] = False
    # What `trim` can take from the ends of a text. With these alone, it takes no other letters.
    spaces: ClassVar[str] = " "
    has_booleans: ClassVar[bool] = True
    # An unquoted name is stored in capitals, and a quoted one must match it.
    capitalises_names: ClassVar[bool] = False
    longest_name: ClassVar[int] = 128
    # Oracle takes no longer list after IN.
    longest_list: ClassVar[int] = 1000
    longest_query: ClassVar[float] = float("inf")
    # Lines of a card that are about two features.
    most_pairs: ClassVar[float] = float("inf")

    def __init__(self, dialect: str) -> None:
        self.dialect = dialect

    def literal(self, given: object) -> Node:
        if isinstance(given, bool) and not self.has_booleans:
            return value(int(given))
        if not isinstance(given, str) or "\0" in given:
            return value(given)
        parts = [
            self._character(ord(part)) if odd % 2 else self._string(part)
            for odd, part in enumerate(ASCII_BY_NUMBER.split(given))
            if part or not given
        ]
        return self._concatenated(parts) if len(parts) > 1 else parts[0]

    def _concatenated(self, parts: list[Node]) -> Node:
        return reduce(lambda left, right: exp.DPipe(this=left, expression=right), parts)

    def _string(self, text: str) -> Node:
        return exp.Literal.string(text)

    def _character(self, code: int) -> Node:
        """Beyond ASCII, engines differ on what a number means."""
        return exp.Chr(expressions=[value(code)])

    def takes_name(self, name: str) -> bool:
        return len(name.encode()) <= self.longest_name and not ASCII_BY_NUMBER.search(name)

    def stored_name(self, name: str) -> str:
        """Return what a table that was made without quotes calls it."""
        return name.upper() if self.capitalises_names and _PLAIN_NAME.fullmatch(name) else name

    def as_text(self, cell: Node) -> Node:
        return cell

    def trim(self, text: Node, letters: str) -> Node:
        return exp.Trim(this=text)

    def is_empty(self, text: Node) -> Node:
        return apply(exp.EQ, text, self.literal(""))

    def as_number(self, cell: Node, *, is_single: bool) -> Node:
        """A NaN must become NULL, unless it meets no comparison."""
        return cast(cell, "DOUBLE") if is_single else cell

    def as_time(self, cell: Node, *, is_zoned: bool) -> Node:
        return cell

    def time(self, text: str, *, is_zoned: bool) -> Node | None:
        """Take a time in UTC, as in 2024-03-15 12:00:00.500000. Return None if it is not safe."""
        if is_zoned or not text.endswith(".000000"):
            return None
        return cast(value(text.removesuffix(".000000")), "TIMESTAMP")

    def computed_once(self, step: Node) -> Node:
        return step

    def with_settings(self, query: str) -> str:
        return query


class SortsNaNLast(Engine):
    def as_number(self, cell: Node, *, is_single: bool) -> Node:
        return exp.Nullif(this=cast(cell, "DOUBLE"), expression=cast(value("NaN"), "DOUBLE"))


class Tested(SortsNaNLast):
    """SQLite, DuckDB or PostgreSQL, whose cells `Cell` reads."""

    reads_text = True
    compares_exactly = True
    spaces = SPACES
    longest_list = sys.maxsize

    def literal(self, given: object) -> Node:
        return value(given)

    def takes_name(self, name: str) -> bool:
        return True


class TrimsAnyLetters(Engine):
    spaces = SPACES

    def trim(self, text: Node, letters: str) -> Node:
        return call("TRIM", text, self.literal(letters))


def _ends_pattern(letters: str) -> str:
    """It has no backslash. The hyphen comes last, where it is no range."""
    among = letters.replace("-", "") + ("-" if "-" in letters else "")
    return f"^[{among}]+|[{among}]+$"


class MySQL(TrimsAnyLetters):
    compares_exactly = True
    longest_name = 64

    def _character(self, code: int) -> Node:
        return exp.Var(this=f"CHAR({code} USING utf8mb4)")

    def takes_name(self, name: str) -> bool:
        return super().takes_name(name) and not name.endswith(" ") and max(name) <= "\uffff"

    def as_text(self, cell: Node) -> Node:
        as_unicode = exp.Var(this=f"CONVERT({cell.sql(self.dialect)} USING utf8mb4)")
        return exp.Collate(this=as_unicode, expression=exp.var("utf8mb4_bin"))

    def trim(self, text: Node, letters: str) -> Node:
        """Its own TRIM takes a whole string from the ends."""
        return call("REGEXP_REPLACE", text, self.literal(_ends_pattern(letters)), value(""))

    def time(self, text: str, *, is_zoned: bool) -> Node | None:
        """No type says whether a column holds UTC or the session's time."""
        return None if is_zoned else exp.cast(value(text), "DATETIME(6)", dialect=self.dialect)

    def computed_once(self, step: Node) -> Node:
        """Without a limit it merges the steps, and computes each column wherever it is used."""
        return step.limit(value(2**64 - 1), copy=False)


class Spark(SortsNaNLast, TrimsAnyLetters):
    compares_exactly = True
    most_pairs = 200  # it nests a sum as deep as it is long, and runs out of stack

    def as_text(self, cell: Node) -> Node:
        return cast(cast(cast(cell, "TEXT"), "VARBINARY"), "TEXT")

    def trim(self, text: Node, letters: str) -> Node:
        return exp.Trim(this=text, expression=self.literal(letters))

    def as_time(self, cell: Node, *, is_zoned: bool) -> Node:
        return cell if is_zoned else cast(cell, "TIMESTAMPNTZ")

    def time(self, text: str, *, is_zoned: bool) -> Node:
        return cast(
            value(text + ("Z" if is_zoned else "")), "TIMESTAMPTZ" if is_zoned else "TIMESTAMPNTZ"
        )


class ClickHouse(TrimsAnyLetters):
    compares_exactly = True
    longest_query = 1 << 18

    def as_text(self, cell: Node) -> Node:
        return call("toString", cell)

    def trim(self, text: Node, letters: str) -> Node:
        """Its own TRIM goes byte by byte."""
        return call("replaceRegexpAll", text, self.literal(_ends_pattern(letters)), value(""))

    def as_time(self, cell: Node, *, is_zoned: bool) -> Node:
        """Every time is an instant there. One without a zone is what the column's clock shows."""
        return self._in_utc(cell if is_zoned else call("toString", cell))

    def time(self, text: str, *, is_zoned: bool) -> Node | None:
        return self._in_utc(value(text)) if "1900" < text < "2300" else None

    def with_settings(self, query: str) -> str:
        """A user who may only read can change no setting, so a short query asks for none."""
        is_long = len(query) > self.longest_query // 8
        return query + ("\nSETTINGS max_ast_elements = 1000000" if is_long else "")

    def _in_utc(self, node: Node) -> Node:
        return call("toDateTime64", node, value(6), value("UTC"))


class SQLServer(TrimsAnyLetters):
    has_booleans = False

    def _string(self, text: str) -> Node:
        """Without the N, it is read in the database's code page."""
        return exp.Literal.string(text) if text.isascii() else exp.National(this=text)

    def _concatenated(self, parts: list[Node]) -> Node:
        return call("CONCAT", *parts)

    def trim(self, text: Node, letters: str) -> Node:
        return exp.Trim(this=text, expression=self.literal(letters))

    def time(self, text: str, *, is_zoned: bool) -> Node:
        moment = value(text.replace(" ", "T") + ("+00:00" if is_zoned else ""))
        return cast(moment, "TIMESTAMPTZ" if is_zoned else "DATETIME2")


class Oracle(TrimsAnyLetters):
    has_booleans = False
    capitalises_names = True

    def takes_name(self, name: str) -> bool:
        return super().takes_name(name) and '"' not in name

    def trim(self, text: Node, letters: str) -> Node:
        """Its own TRIM takes one letter."""
        return call("LTRIM", call("RTRIM", text, self.literal(letters)), self.literal(letters))

    def is_empty(self, text: Node) -> Node:
        """An empty text is NULL there."""
        return apply(exp.EQ, call("COALESCE", call("LENGTH", text), value(0)), 0)

    def as_number(self, cell: Node, *, is_single: bool) -> Node:
        """Its DOUBLE PRECISION is a decimal type."""
        binary = exp.DataType(this=exp.DataType.Type.USERDEFINED, kind="BINARY_DOUBLE")
        number = exp.Cast(this=cell, to=binary.copy())
        nan = exp.Cast(this=value("NaN"), to=binary.copy())
        return exp.Nullif(this=number, expression=nan)

    def time(self, text: str, *, is_zoned: bool) -> Node:
        """A cast would read it in the session's format."""
        return exp.Var(this=f"TIMESTAMP '{text}{' +00:00' * is_zoned}'")


class Snowflake(SortsNaNLast, TrimsAnyLetters):
    capitalises_names = True

    def time(self, text: str, *, is_zoned: bool) -> Node:
        """The session says which type a plain TIMESTAMP is."""
        moment = value(text + (" +00:00" if is_zoned else ""))
        return cast(moment, "TIMESTAMPTZ" if is_zoned else "TIMESTAMPNTZ")


class BigQuery(TrimsAnyLetters):
    longest_query = 1 << 20

    def takes_name(self, name: str) -> bool:
        return super().takes_name(name) and not set(name) & set('!"$()*,./;?@[]^`{}~')

    def as_time(self, cell: Node, *, is_zoned: bool) -> Node:
        """It will not compare a DATETIME with a TIMESTAMP. This cast is in UTC."""
        return cast(cell, "DATETIME")

    def time(self, text: str, *, is_zoned: bool) -> Node:
        return cast(value(text), "DATETIME")


_ENGINES: dict[str, type[Engine]] = {
    **dict.fromkeys(TESTED, Tested),
    **dict.fromkeys(["spark", "databricks"], Spark),
    **dict.fromkeys(["tsql", "fabric"], SQLServer),
    **dict.fromkeys(["spark2", "redshift", "materialize", "risingwave"], SortsNaNLast),
    "mysql": MySQL,
    "clickhouse": ClickHouse,
    "oracle": Oracle,
    "snowflake": Snowflake,
    "bigquery": BigQuery,
}


def engine_for(dialect: str) -> Engine:
    return _ENGINES.get(dialect, Engine)(dialect)
