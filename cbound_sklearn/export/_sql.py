"""The query: steps that read the cells, code them, add up the points and decide."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sqlglot import Dialects, ErrorLevel, UnsupportedError, exp

from .._utils._arrays import Array, row_chunks
from .._utils._checks import is_one_of, require, require_integer, require_option
from ._program import CellCodes, DateCodes, Program, TreeArrays
from ._sql_card import add_card, lay_out_as_a_table
from ._sql_card_cells import CardCell, TypedCell
from ._sql_cells import Cell
from ._sql_engines import ASCII_BY_NUMBER, Engine, engine_for
from ._sql_parts import (
    POSTGRES,
    TESTED,
    Node,
    apply,
    call,
    case,
    cast,
    column,
    greatest,
    is_null,
    joined,
    look_up,
    look_up_in_lists,
    value,
)
from ._sql_steps import Steps, as_compared

_NOT_SQL = {"", "dax", "prql"}
_TREES_AT_ONCE = 200
_MOST_REASONS = 100
_MOST_POINTS = 2_000_000
# PostgreSQL raises an error where an exponential underflows.
_LEAST_EXPONENT = -700.0


def write_query(
    program: Program, table: Any, dialect: Any, *, keep: Any, n_reasons: int, exact_names: bool
) -> str:
    engine = engine_for(_check_dialect(dialect, program))
    require_integer("n_reasons", n_reasons, 0, _MOST_REASONS)
    try:
        query = _build(program, table, engine, keep, n_reasons)
        text = _as_text(query, program, engine, exact_names=exact_names)
    except UnsupportedError as error:
        raise ValueError(f"sqlglot cannot write this query for {dialect}: {error}") from None
    n_bytes = len(text.encode())
    if n_bytes > engine.longest_query:
        raise ValueError(
            f"The query would have {n_bytes:,} bytes, and {dialect} takes "
            f"{engine.longest_query:,}. Lower max_voters, or pass n_reasons=0."
        )
    return text


def _build(program: Program, table: Any, engine: Engine, keep: Any, n_reasons: int) -> Node:
    parts = _as_names("table", table)
    kept = _as_names("keep", keep)
    require(1 <= len(parts) <= 3, "table", table, "a name, or a tuple of up to three")
    _require_size(program)
    schema = program.schema
    dialect = engine.dialect
    kind = Cell
    if program.card:
        kind = CardCell if engine.reads_text else TypedCell
    names = schema.own_names
    cells = [
        kind(each, names[each.position], schema.type_of(each.position), dialect)
        for each in program.features
    ]
    _require_distinct([cell.name for cell in cells], names, dialect)
    for each in [*kept, *(cell.name for cell in cells)]:
        if each and not engine.takes_name(each):
            raise ValueError(f"{dialect} cannot safely name a column {each!r}. Rename it.")
    if not engine.reads_text and ASCII_BY_NUMBER.search("".join(parts)):
        raise ValueError(f"{dialect} cannot safely name the table {table!r}. Rename it.")

    steps = Steps(parts, kept, engine, is_long=bool(program.trees and not program.card))
    if program.card:
        log_odds, points = add_card(steps, program, cells, n_reasons)
        aliases = [alias for cell in cells for alias in cell.readings]
        _require_distinct(aliases, [*aliases, *steps.kept_aliases], dialect)
        outputs = _decide_by_card(steps, program, log_odds) | points
    else:
        codes = {f"code_{index}": cell.code() for index, cell in enumerate(cells)}
        steps.add({alias: node for cell in cells for alias, node in cell.readings.items()})
        code_names = _add_codes(steps, program, cells, codes)
        outputs = _decide(steps, program, _add_points(steps, program, code_names))
    _require_distinct(kept, [*kept, *outputs], dialect)
    return steps.finish(outputs)


def _as_text(query: Node, program: Program, engine: Engine, *, exact_names: bool) -> str:
    names = list(query.find_all(exp.Identifier))
    for each in names if engine.capitalises_names and not exact_names else ():
        each.set("this", engine.stored_name(each.this))
    if program.card:
        lay_out_as_a_table(query, engine.dialect)
    query.ctes[0].parent.add_comments([_comment(program)])
    # Some versions of sqlglot would indent the rest of a name after a line break.
    is_pretty = not any("\n" in each.this for each in names)
    options = {"pretty": is_pretty, "max_text_width": 160, "unsupported_level": ErrorLevel.RAISE}
    return engine.with_settings(query.sql(engine.dialect, copy=False, **options))


def _check_dialect(given: Any, program: Program) -> str:
    dialect = POSTGRES if is_one_of(given, ["postgresql"]) else given
    require_option("dialect", dialect, sorted({each.value for each in Dialects} - _NOT_SQL))
    if dialect not in TESTED and not program.card:
        raise ValueError(
            f"dialect must be one of {', '.join(map(repr, TESTED))} for this model; got {given!r}. "
            "The others are for a scorecard in whole points: fit with scaling=PointScale()."
        )
    return str(dialect)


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


def _require_distinct(needed: list[str], among: list[str], dialect: str) -> None:
    counts = Counter(as_compared(each, dialect) for each in among)
    for each in needed:
        if counts[as_compared(each, dialect)] > 1:
            raise ValueError(
                f"{dialect} cannot tell the column {each!r} from another of the table or of the "
                "result. Rename it."
            )


def _add_codes(
    steps: Steps, program: Program, cells: list[Cell], codes: dict[str, Node]
) -> list[str]:
    """Return the names of the features' codes, and then of the derived columns'."""
    if not (program.trees and program.trees.derived):
        steps.add(codes)
        return list(codes)
    names = list(codes)
    derived = {f"derived_{index}": each for index, each in enumerate(program.trees.derived)}
    seconds = {
        cells[each.feature].number_alias for each in derived.values() if isinstance(each, DateCodes)
    }
    steps.add(codes, sorted(seconds))
    steps.add({alias: _key(each, names, cells) for alias, each in derived.items()}, names)
    found = {alias: _derived_code(each, column(alias), names) for alias, each in derived.items()}
    steps.add(found, names)
    return [*names, *derived]


def _key(derived: CellCodes | DateCodes, codes: list[str], cells: list[Cell]) -> Node:
    if isinstance(derived, CellCodes):
        inputs = (cast(column(codes[feature]), "BIGINT") for feature in derived.features)
        terms = zip(inputs, derived.factors, strict=True)
        return joined(exp.Add, [apply(exp.Mul, code, factor) for code, factor in terms])
    seconds = column(cells[derived.feature].number_alias)
    units = call("FLOOR", apply(exp.Div, seconds, float(derived.unit_seconds)))
    # The engines' own remainder would be negative before 1970.
    period = float(len(derived.codes))
    n_periods = call("FLOOR", apply(exp.Div, units.copy(), period))
    return apply(exp.Sub, units, apply(exp.Mul, n_periods, period))


def _derived_code(derived: CellCodes | DateCodes, key: Node, codes: list[str]) -> Node:
    """It is NULL where a cell that it is made from cannot be read."""
    if isinstance(derived, CellCodes):
        found = look_up_in_lists(key, derived.codes.items(), value(derived.unlisted))
        return case([(is_null(key.copy()), value(None))], found)
    found = look_up_in_lists(key, enumerate(derived.codes.tolist()), value(derived.missing))
    return case([(is_null(column(codes[derived.feature])), value(None))], found)


def _add_points(steps: Steps, program: Program, codes: list[str]) -> list[str]:
    """Return the names of the totals."""
    trees = program.trees
    totals = [f"total_{k}" for k in range(len(program.offset))]
    # Points are written as their excess over the least in their table, which needs no sign.
    offset = program.offset + (trees.points.min(axis=1).sum(axis=0) if trees else 0)
    sums = {}
    for k, total in enumerate(totals):
        terms = [value(offset[k])] + [
            look_up(column(code), enumerate(feature.points[:, k]))
            for code, feature in zip(codes, program.features, strict=not trees)
            if trees is None
        ]
        sums[total] = joined(exp.Add, [cast(term, "BIGINT") for term in terms])
    steps.add(sums, codes if trees else ())
    if trees is None:
        return totals
    points_of = partial(_leaf_points, dialect=steps.dialect)
    for chunk in row_chunks(len(trees.splits), _TREES_AT_ONCE):
        leaves = {
            f"leaf_{tree}": _leaf(trees, tree, codes) for tree in range(len(trees.splits))[chunk]
        }
        steps.add(leaves, [*codes, *totals])
        sums = {
            total: joined(exp.Add, [column(total), *map(points_of, leaves, points)])
            for total, points in zip(totals, trees.points[chunk].transpose(2, 0, 1), strict=True)
        }
        steps.add(sums, codes)
    return totals


def _leaf(trees: TreeArrays, tree: int, codes: list[str]) -> Node:
    bits = []
    answer: Node
    for level, split in enumerate(reversed(trees.splits[tree])):
        code = column(codes[trees.features[split]])
        chosen = np.flatnonzero(trees.answers[split])
        if not len(chosen) or (np.diff(chosen) > 1).any():
            answer = exp.In(this=code, expressions=list(map(value, chosen)) or [value(-1)])
        elif chosen[-1] == len(trees.answers[split]) - 1:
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


def _decide(steps: Steps, program: Program, totals: list[str]) -> dict[str, Node]:
    largest = partial(greatest, dialect=steps.dialect)
    labels = program.labels
    # One total is the lead of the second class over the first.
    if len(totals) == 1:
        scores = [value(0), column(totals[0])]
    else:
        scores = list(map(column, totals))
    steps.add({"most": largest([each.copy() for each in scores])}, totals)
    odds = {}
    for k, score in enumerate(scores):
        behind = cast(apply(exp.Sub, score.copy(), column("most")), "DOUBLE")
        exponent = apply(exp.Mul, behind, program.scale)
        if k and program.shift:
            exponent = apply(exp.Sub, exponent, program.shift)
        # GREATEST would pass over the NULL of a row that cannot be read.
        floor = apply(exp.LT, exponent.copy(), _LEAST_EXPONENT), value(_LEAST_EXPONENT)
        exponent = case([floor], exponent)
        odds[f"odds_{k}"] = call("EXP", exponent)
    steps.add(odds, [*totals, "most"])
    steps.add({"all_odds": joined(exp.Add, list(map(column, odds)))}, [*totals, "most", *odds])

    if len(totals) == 1:
        wins = [apply(side, column(totals[0]), program.cutoff) for side in (exp.LT, exp.GTE)]
    else:
        wins = [apply(exp.EQ, score, column("most")) for score in scores]
    outputs = {"prediction": case(zip(wins, map(value, labels), strict=True))}
    chances = [apply(exp.Div, column(each), column("all_odds")) for each in odds]
    outputs |= _by_class(steps, program, chances)
    if isinstance(program.acceptance, tuple):
        ends = zip((exp.LTE, exp.GTE), program.acceptance, strict=True)
        outputs["accepted"] = joined(
            exp.Or, [apply(op, column(totals[0]), end) for op, end in ends]
        )
    elif program.acceptance is not None:
        top = apply(exp.Div, value(1.0), column("all_odds"))
        outputs["accepted"] = apply(exp.GTE, top, program.acceptance)
    return outputs


def _decide_by_card(steps: Steps, program: Program, log_odds: Node) -> dict[str, Node]:
    card = program.card
    points = column("points")
    assert card is not None
    labels = list(map(steps.engine.literal, program.labels))
    event = labels[card.scale.event]
    other = labels[1 - card.scale.event]
    sides = [apply(side, points.copy(), card.cutoff) for side in (exp.LTE, exp.GT)]
    outputs = {"prediction": case(zip(sides, (event, other), strict=True))}
    against = log_odds, exp.Neg(this=exp.Paren(this=log_odds.copy()))
    odds = (apply(exp.Add, value(1), exp.Exp(this=each)) for each in against)
    outputs |= _by_class(steps, program, [apply(exp.Div, value(1.0), each) for each in odds])
    if card.unsure:
        low, high = card.unsure
        outputs["accepted"] = _truth(
            apply(exp.Or, apply(exp.LTE, points.copy(), low), apply(exp.GT, points.copy(), high))
        )
    return outputs


def _truth(condition: Node) -> Node:
    """Not every engine takes a condition for a column."""
    is_false = exp.Not(this=exp.Paren(this=condition.copy()))
    return case([(condition, value(1)), (is_false, value(0))])


def _by_class(steps: Steps, program: Program, chances: list[Node]) -> dict[str, Node]:
    """`chances` are those of the vote's labels. A class that it never saw has none."""
    labels = program.all_labels
    known = program.labels
    never = apply(exp.Mul, chances[0].copy(), 0)
    chances = [chances[known.index(each)] if each in known else never.copy() for each in labels]
    outputs = dict(zip(steps.headings("probability", labels), chances, strict=True))
    if program.set_thresholds is None:
        return outputs
    found = zip(steps.headings("in_set", labels), chances, program.set_thresholds, strict=True)
    return outputs | {
        heading: _truth(apply(exp.GTE, chance.copy(), least)) for heading, chance, least in found
    }


def _comment(program: Program) -> str:
    """No label can end the comment, or open one inside it: both take an asterisk. Nor can it
    name a variable for Spark to fill in.
    """
    first, *rest = program.statement().replace("*", "∗").replace("${", "$ {").split("\n")
    lines = ["", *textwrap.wrap(first, 88), *rest]
    saved = program.saved_certificate()
    if saved:
        lines += [
            "",
            "For Certificate.from_dict:",
            saved.replace("*", "\\u002a").replace("${", "\\u0024{"),
        ]
    return "\n".join("".join(filter(str.isprintable, line)) for line in [*lines, ""])
