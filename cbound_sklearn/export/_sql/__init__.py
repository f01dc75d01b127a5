"""The query: steps that read the cells, code them, add up the points and decide."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlglot import Dialects, ErrorLevel, UnsupportedError, exp

from ..._utils._arrays import Array as Array
from ..._utils._arrays import row_chunks as row_chunks
from ..._utils._checks import is_one_of, require, require_integer, require_option
from .._program import Program
from .._trees import CellCodes as CellCodes
from .._trees import DateCodes as DateCodes
from .._trees import TreeArrays as TreeArrays
from ._card import add_card, lay_out_as_a_table
from ._cells import Cell
from ._decision import OneTotal, decide
from ._engines import ASCII_BY_NUMBER, Engine, engine_for
from ._parts import (
    POSTGRES,
    TESTED,
    Node,
)
from ._parts import apply as apply
from ._parts import call as call
from ._parts import case as case
from ._parts import cast as cast
from ._parts import column as column
from ._parts import greatest as greatest
from ._parts import is_null as is_null
from ._parts import joined as joined
from ._parts import look_up as look_up
from ._parts import look_up_in_lists as look_up_in_lists
from ._parts import value as value
from ._steps import Steps, as_compared
from ._totals import add_totals
from ._typed_cells import TypedCell

_NOT_SQL = {"", "dax", "prql"}
_MOST_REASONS_IN_A_QUERY = 100
_MOST_POINTS = 2_000_000


def write_query(
    program: Program, table: Any, dialect: Any, *, keep: Any, n_reasons: int, exact_names: bool
) -> str:
    engine = engine_for(_check_dialect(dialect, program))
    require_integer("n_reasons", n_reasons, 0, _MOST_REASONS_IN_A_QUERY)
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
    dialect = engine.dialect
    cells = _cells(program, engine)
    for each in [*kept, *(cell.name for cell in cells)]:
        if each and not engine.takes_name(each):
            raise ValueError(f"{dialect} cannot safely name a column {each!r}. Rename it.")
    if not engine.reads_text and ASCII_BY_NUMBER.search("".join(parts)):
        raise ValueError(f"{dialect} cannot safely name the table {table!r}. Rename it.")

    steps = Steps(parts, kept, engine, is_long=bool(program.trees and not program.card))
    totals: OneTotal | list[str]
    if program.card:
        totals, explanation = add_card(steps, program, cells, n_reasons)
    else:
        totals = add_totals(steps, program, cells)
        explanation = {}
    outputs = decide(steps, program, totals) | explanation

    aliases = [alias for cell in cells for alias in cell.readings]
    _require_distinct(aliases, [*aliases, *steps.kept_aliases], dialect)
    _require_distinct(kept, [*kept, *outputs], dialect)
    return steps.finish(outputs)


def _cells(program: Program, engine: Engine) -> list[Cell]:
    schema = program.schema
    names = schema.own_names
    cell_type = Cell if engine.reads_text else TypedCell
    cells = []
    for feature in program.features:
        name = names[feature.position]
        dtype = schema.type_of(feature.position)
        cells.append(cell_type(feature, name, dtype, engine, is_on_card=bool(program.card)))
    _require_distinct([cell.name for cell in cells], names, engine.dialect)
    return cells


def _as_text(query: Node, program: Program, engine: Engine, *, exact_names: bool) -> str:
    names = list(query.find_all(exp.Identifier))
    if engine.capitalises_names and not exact_names:
        for each in names:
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
