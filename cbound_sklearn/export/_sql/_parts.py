"""Small expressions. Every name and value becomes SQL here, by sqlglot."""

import math
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from sqlglot import exp

from ..._utils._arrays import row_chunks

SQLITE = "sqlite"
DUCKDB = "duckdb"
POSTGRES = "postgres"
TESTED = SQLITE, DUCKDB, POSTGRES
SOURCE = "source"
# sqlglot has renamed the base class of its nodes between versions.
Node = Any

# PostgreSQL can be set to read a backslash as an escape, and DuckDB or an editor may change spaces.
_UNSAFE = re.compile(r"([\\\x01-\x1f\x7f-\xa0\u2000-\u200f\u2028-\u202f\u205f\u2060\u3000\ufeff])")
_MOST_BRANCHES = 1000
_MOST_ARGUMENTS = 50


def name(text: str) -> Node:
    if not text or "\0" in text:
        raise ValueError(f"SQL cannot name a table or column {text!r}. Rename it.")
    return exp.to_identifier(text, quoted=True)


def column(text: str, table: str | None = None) -> Node:
    return exp.Column(this=name(text), table=table and name(table))


def value(given: Any) -> Node:
    """Return a plain value as a literal, and an expression as it is."""
    if isinstance(given, exp.Expression):
        return given
    if given is None:
        return exp.Null()
    if isinstance(given, bool):
        return exp.Boolean(this=given)
    if isinstance(given, str):
        return _text(given)
    if isinstance(given, float):
        return _real(float(given))
    return exp.Literal(this=str(int(given)), is_string=False)


def _text(given: str) -> Node:
    if "\0" in given:
        raise ValueError(f"SQL cannot hold the text {given!r}, which has a NUL character.")
    parts = [
        exp.Chr(expressions=[value(ord(part))]) if odd % 2 else exp.Literal.string(part)
        for odd, part in enumerate(_UNSAFE.split(given))
        if part or not given
    ]
    return joined(exp.DPipe, parts)


def _real(given: float) -> Node:
    # SQLite can misread the shortest digits. The exponent stops DuckDB from reading a decimal.
    is_short = Decimal(repr(given)) == Decimal(given) and len(repr(given)) < 15
    return exp.Literal(this=repr(given) if is_short else f"{given:.17e}", is_string=False)


def short(number: float) -> Node:
    """Every engine reads so few digits as the nearest float."""
    text = f"{number:.15g}"
    if float(text) == number:
        return exp.Literal(this=text, is_string=False)
    return value(number)


def unbounded(given: float, dialect: str) -> Node:
    """Return a float that may be infinite: SQLite takes only an overflow, and the others a word."""
    if np.isfinite(given):
        return value(given)
    return cast(value(f"{np.sign(given):.0f}e999" if dialect == SQLITE else str(given)), "DOUBLE")


def cast(node: Node, to: str) -> Node:
    return exp.Cast(this=node, to=exp.DataType(this=exp.DataType.Type[to]))


def call(function: str, *arguments: Node) -> Node:
    """Call one of the engine's functions as it is, with no translation."""
    return exp.Anonymous(this=function, expressions=list(arguments))


def apply(operator: Callable[..., Node], left: Node, right: Any) -> Node:
    sides = left, value(right)
    this, other = (exp.Paren(this=each) if isinstance(each, exp.Binary) else each for each in sides)
    return operator(this=this, expression=other)


def joined(operator: Callable[..., Node], nodes: Sequence[Node]) -> Node:
    """Balance the tree, as every engine limits the depth of an expression."""
    if len(nodes) == 1:
        return nodes[0]
    half = len(nodes) // 2
    return apply(operator, joined(operator, nodes[:half]), joined(operator, nodes[half:]))


def case(branches: Iterable[tuple[Node, Node]], default: Node = None, on: Node = None) -> Node:
    ifs = [exp.If(this=when, true=then) for when, then in branches]
    if not ifs:
        return default
    if on is None and isinstance(default, exp.Case) and not default.this:  # one flat CASE will do
        return exp.Case(ifs=ifs + default.args["ifs"], default=default.args.get("default"))
    return exp.Case(this=on, ifs=ifs, default=default)


def look_up(key: Node, pairs: Iterable[tuple[Any, Any]], default: Node = None) -> Node:
    pairs = list(pairs)
    if len(pairs) > _MOST_BRANCHES:
        return look_up_in_lists(key, pairs, default)
    return case(((value(when), value(then)) for when, then in pairs), default, key)


def look_up_in_lists(
    key: Node,
    pairs: Iterable[tuple[Any, Any]],
    default: Node = None,
    *,
    longest_list: int = sys.maxsize,
) -> Node:
    """An engine tries the branches one by one, and looks a list up in an index."""
    pairs = list(pairs)
    results = sorted({then for _, then in pairs})
    if len(results) > _MOST_BRANCHES and all(type(each) is int for each in results):
        # The high and low digits of so many codes take far fewer branches, with longer lists.
        base = math.isqrt(results[-1] - results[0]) + 1
        high = _in_lists(key, [(when, then // base) for when, then in pairs], longest_list)
        low = _in_lists(key, [(when, then % base) for when, then in pairs], longest_list)
        found = apply(exp.Add, apply(exp.Mul, case(high), base), case(low))
        return found if default is None else call("COALESCE", found, default)
    return case(_in_lists(key, pairs, longest_list), default)


def _in_lists(key: Node, pairs: list[tuple[Any, Any]], longest: int) -> list[tuple[Node, Node]]:
    lists = defaultdict(list)
    for when, then in pairs:
        lists[then].append(value(when))
    branches = []
    for then in sorted(lists):
        for some in row_chunks(len(lists[then]), longest):
            branches.append((exp.In(this=key.copy(), expressions=lists[then][some]), value(then)))
    return branches


def is_null(node: Node) -> Node:
    return exp.Is(this=node, expression=exp.Null())


def greatest(nodes: Sequence[Node], dialect: str) -> Node:
    if len(nodes) > _MOST_ARGUMENTS:
        nodes = [greatest(nodes[start::2], dialect) for start in (0, 1)]
    return call("MAX" if dialect == SQLITE else "GREATEST", *nodes)
