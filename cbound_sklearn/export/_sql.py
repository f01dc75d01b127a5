"""The query: steps that read the cells, code them, add up the points and decide."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sqlglot import exp

from .._utils import Array, require, require_option, row_chunks
from ._program import Program, Trees
from ._sql_cells import SOURCE, Cell
from ._sql_parts import (
    DUCKDB,
    POSTGRES,
    SQLITE,
    Node,
    apply,
    call,
    case,
    cast,
    column,
    greatest,
    joined,
    look_up,
    name,
    value,
)

# PostgreSQL's limit on the columns of a step, which is the lowest of the three.
_MOST_COLUMNS = 1664
_TREES_AT_ONCE = 200
_MOST_POINTS = 2_000_000
_NAME_BYTES = 63
# PostgreSQL raises an error where an exponential underflows.
_LEAST_EXPONENT = -700.0


def write_query(program: Program, table: Any, dialect: Any, keep: Any) -> str:
    require_option("dialect", dialect, [SQLITE, DUCKDB, POSTGRES, "postgresql"])
    dialect = POSTGRES if dialect == "postgresql" else dialect
    parts, kept = _as_names("table", table), _as_names("keep", keep)
    require(1 <= len(parts) <= 3, "table", table, "a name, or a tuple of up to three")
    _require_size(program)
    names = program.schema.own_names
    cells = [Cell(each, names[each.position], dialect) for each in program.features]
    _require_distinct([cell.name for cell in cells], names, dialect)

    steps = _Steps(parts, kept, dialect, is_long=program.trees is not None)
    codes = {f"code_{index}": cell.code() for index, cell in enumerate(cells)}
    steps.add({alias: node for cell in cells for alias, node in cell.readings.items()})
    steps.add(codes)
    totals = _add_points(steps, program, list(codes))
    outputs = _decide(steps, program, totals)
    _require_distinct(kept, [*kept, *outputs], dialect)
    query = steps.finish(outputs)
    query.ctes[0].parent.add_comments([_comment(program)])
    # Some versions of sqlglot would indent the rest of a name after a line break.
    is_pretty = "\n" not in "".join([*parts, *kept, *outputs, *(cell.name for cell in cells)])
    return str(query.sql(dialect, pretty=is_pretty, max_text_width=160, copy=False))


def _as_names(parameter: str, given: Any) -> list[str]:
    names = [given] if isinstance(given, str) else given
    is_valid = isinstance(names, Sequence) and all(isinstance(each, str) for each in names)
    require(is_valid, parameter, given, "a name, or a list or tuple of names")
    return list(names)


def _require_size(program: Program) -> None:
    if program.trees and program.trees.points.size > _MOST_POINTS:
        raise ValueError(
            f"The query would hold {program.trees.points.size:,} numbers, and the limit is "
            f"{_MOST_POINTS:,}. Lower max_voters or max_depth, or use to_onnx."
        )


def _as_compared(text: str, dialect: str) -> bytes:
    return text.encode()[:_NAME_BYTES] if dialect == POSTGRES else text.encode().lower()


def _require_distinct(needed: list[str], among: list[str], dialect: str) -> None:
    counts = Counter(_as_compared(each, dialect) for each in among)
    for each in needed:
        if counts[_as_compared(each, dialect)] > 1:
            raise ValueError(
                f"{dialect} cannot tell the column {each!r} from another of the table or of the "
                "result. Rename it."
            )


class _Steps:
    """A chain of common table expressions. Each hands on the columns that the user keeps."""

    def __init__(self, table: list[str], kept: list[str], dialect: str, *, is_long: bool) -> None:
        self.kept, self.dialect, self.is_long = kept, dialect, is_long
        parts = dict(zip(("this", "db", "catalog"), map(name, reversed(table)), strict=False))
        self._last = exp.Table(**parts, alias=exp.TableAlias(this=name(SOURCE)))
        self._handed_on = [column(each, SOURCE) for each in kept]
        # A step would hide a table of its own name.
        self._prefix = "stage" if table[-1].lower().startswith("step") else "step"
        self._steps: dict[str, Node] = {}

    def _select(self, aliases: list[str], columns: dict[str, Node], carried: Sequence[str]) -> Node:
        named = dict(zip(aliases, self._handed_on, strict=True)) | columns
        nodes = [exp.Alias(this=node, alias=name(alias)) for alias, node in named.items()]
        nodes += map(column, carried)
        if len(nodes) > _MOST_COLUMNS:
            raise ValueError(
                f"The query would need {len(nodes):,} columns at once, and the limit is "
                f"{_MOST_COLUMNS:,}. Lower max_voters, or use to_onnx."
            )
        return exp.Select(expressions=nodes or [value(1)]).from_(self._last, copy=False)

    def add(self, columns: dict[str, Node], carried: Sequence[str] = ()) -> None:
        aliases = [f"kept_{index}" for index in range(len(self.kept))]
        select = self._select(aliases, columns, carried)
        if self.dialect == POSTGRES and self.is_long:
            # This is no limit, but at each step the planner expects a tenth of the rows. So it does
            # not compile the query to machine code, which takes minutes for many trees.
            select = select.limit(exp.select(cast(value(None), "BIGINT")).subquery(), copy=False)
        elif self.dialect != DUCKDB:  # or a column would be computed again wherever it is used
            select = select.limit(value(-1), copy=False) if self.dialect == SQLITE else select
            select = select.offset(0, copy=False)
        self._steps[step := f"{self._prefix}_{len(self._steps) + 1}"] = select
        self._last, self._handed_on = exp.Table(this=name(step)), [*map(column, aliases)]

    def finish(self, outputs: dict[str, Node]) -> Node:
        query = self._select(self.kept, outputs, ())
        for step, select in self._steps.items():
            query = query.with_(exp.TableAlias(this=name(step)), select, copy=False)
        return query


def _add_points(steps: _Steps, program: Program, codes: list[str]) -> list[str]:
    """Return the names of the totals."""
    trees, totals = program.trees, [f"total_{k}" for k in range(len(program.offset))]
    # Points are written as their excess over the least in their table, which needs no sign.
    offset = program.offset + (trees.points.min(axis=1).sum(axis=0) if trees else 0)
    sums = {}
    for k, total in enumerate(totals):
        terms = [value(offset[k])] + [
            look_up(column(code), enumerate(feature.points[:, k]))
            for code, feature in zip(codes, program.features, strict=True)
            if trees is None
        ]
        sums[total] = joined(exp.Add, [cast(term, "BIGINT") for term in terms])
    steps.add(sums, codes if trees else ())
    if trees is None:
        return totals
    points_of = partial(_leaf_points, dialect=steps.dialect)
    for chunk in row_chunks(len(trees.tests), _TREES_AT_ONCE):
        leaves = {
            f"leaf_{tree}": _leaf(trees, tree, codes) for tree in range(len(trees.tests))[chunk]
        }
        steps.add(leaves, [*codes, *totals])
        sums = {
            total: joined(exp.Add, [column(total), *map(points_of, leaves, points)])
            for total, points in zip(totals, trees.points[chunk].transpose(2, 0, 1), strict=True)
        }
        steps.add(sums, codes)
    return totals


def _leaf(trees: Trees, tree: int, codes: list[str]) -> Node:
    bits = []
    answer: Node
    for level, test in enumerate(reversed(trees.tests[tree])):
        code, chosen = column(codes[trees.features[test]]), np.flatnonzero(trees.answers[test])
        if not len(chosen) or (np.diff(chosen) > 1).any():
            answer = exp.In(this=code, expressions=[*map(value, chosen)] or [value(-1)])
        elif chosen[-1] == len(trees.answers[test]) - 1:
            answer = apply(exp.GTE, code, chosen[0])
        else:
            answer = exp.Between(this=code, low=value(chosen[0]), high=value(chosen[-1]))
        bits.append(apply(exp.Mul, cast(answer, "INT"), 1 << level))
    return joined(exp.BitwiseOr, bits)


def _leaf_points(leaf: str, points: Array, dialect: str) -> Node:
    """Index into one literal, which is far less for an engine to plan than a CASE for each leaf."""
    excess = (points - points.min()).tolist()
    if dialect == POSTGRES:  # its SUBSTR is slow
        array = exp.cast(value(f"{{{','.join(map(str, excess))}}}"), "BIGINT[]")
        position = apply(exp.Add, column(leaf), 1)
        return exp.Bracket(this=exp.Paren(this=array), expressions=[position], offset=1)
    width = len(str(max(excess)))
    digits = value("".join(f"{each:0{width}}" for each in excess))
    start = apply(exp.Add, apply(exp.Mul, column(leaf), width), 1)
    return cast(call("SUBSTR", digits, start, value(width)), "BIGINT")


def _decide(steps: _Steps, program: Program, totals: list[str]) -> dict[str, Node]:
    largest, labels = partial(greatest, dialect=steps.dialect), program.labels
    # One total is the lead of the second class over the first.
    scores = [value(0), column(totals[0])] if len(totals) == 1 else [*map(column, totals)]
    steps.add({"most": largest([each.copy() for each in scores])}, totals)
    odds = {}
    for k, score in enumerate(scores):
        behind = cast(apply(exp.Sub, score.copy(), column("most")), "DOUBLE")
        exponent = apply(exp.Mul, behind, program.scale)
        # GREATEST would pass over the NULL of a row that cannot be read.
        floor = apply(exp.LT, exponent.copy(), _LEAST_EXPONENT), value(_LEAST_EXPONENT)
        exponent = case([floor], exponent)
        odds[f"odds_{k}"] = call("EXP", exponent)
    steps.add(odds, [*totals, "most"])
    steps.add({"all_odds": joined(exp.Add, [*map(column, odds)])}, [*totals, "most", *odds])

    if len(totals) == 1:
        wins = [apply(side, column(totals[0]), program.cutoff) for side in (exp.LT, exp.GTE)]
    else:
        wins = [apply(exp.EQ, score, column("most")) for score in scores]
    outputs = {"prediction": case(zip(wins, map(value, labels), strict=True))}
    for heading, label in zip(_headings(program, steps.dialect), program.all_labels, strict=True):
        own = column(f"odds_{labels.index(label)}") if label in labels else value(0.0)
        outputs[heading] = apply(exp.Div, own, column("all_odds"))
    if isinstance(program.acceptance, tuple):
        ends = zip((exp.LTE, exp.GTE), program.acceptance, strict=True)
        outputs["accepted"] = joined(
            exp.Or, [apply(op, column(totals[0]), end) for op, end in ends]
        )
    elif program.acceptance is not None:
        top = apply(exp.Div, value(1.0), column("all_odds"))
        outputs["accepted"] = apply(exp.GTE, top, program.acceptance)
    return outputs


def _headings(program: Program, dialect: str) -> list[str]:
    """Go by position where the engine would take two of the names for one."""
    headings = [f"probability_{label}" for label in program.all_labels]
    is_distinct = len({_as_compared(each, dialect) for each in headings}) == len(headings)
    return headings if is_distinct else [f"probability_{k}" for k in range(len(headings))]


def _comment(program: Program) -> str:
    """No label can end the comment, or open one inside it: both take an asterisk."""
    first, *rest = program.statement().replace("*", "∗").split("\n")
    lines = ["", *textwrap.wrap(first, 88), *rest]
    if saved := program.saved_certificate():
        lines += ["", "For Certificate.from_dict:", saved.replace("*", "\\u002a")]
    return "\n".join("".join(filter(str.isprintable, line)) for line in [*lines, ""])
