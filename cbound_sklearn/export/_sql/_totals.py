"""Add up the points of a vote's stumps or trees."""

import numpy as np
from sqlglot import exp

from ..._utils._arrays import Array, row_chunks
from .._program import Program
from .._trees import CellCodes, DateCodes, TreeArrays
from ._cells import Cell
from ._decision import OneTotal, clipped
from ._parts import (
    POSTGRES,
    Node,
    apply,
    call,
    case,
    cast,
    column,
    is_null,
    joined,
    look_up,
    look_up_in_lists,
    value,
)
from ._steps import Steps

_TREES_PER_STEP = 200


def add_totals(steps: Steps, program: Program, cells: list[Cell]) -> OneTotal | list[str]:
    """Return the one total of two classes, or the name of each class's total."""
    codes = {f"code_{index}": cell.code() for index, cell in enumerate(cells)}
    steps.add({alias: node for cell in cells for alias, node in cell.readings.items()})
    totals = _add_points(steps, program, _add_codes(steps, program, cells, codes))
    if len(totals) > 1:
        return totals

    # One total is the lead of the second class over the first.
    (total,) = totals
    log_odds = apply(exp.Mul, cast(column(total), "DOUBLE"), program.scale)
    if program.shift:
        log_odds = apply(exp.Sub, log_odds, program.shift)
    unsure = None
    if isinstance(program.acceptance, tuple):
        low, high = program.acceptance
        unsure = (low, high - 1)
    return OneTotal(total, clipped(log_odds), cutoff=program.cutoff - 1, low_class=0, unsure=unsure)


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
    totals = [f"total_{k}" for k in range(len(program.offset))]
    if program.trees:
        _add_trees(steps, program.trees, program.offset, codes, totals)
        return totals
    sums = {}
    for k, total in enumerate(totals):
        terms = [value(program.offset[k])]
        for code, feature in zip(codes, program.features, strict=True):
            terms.append(look_up(column(code), enumerate(feature.points[:, k])))
        sums[total] = joined(exp.Add, [cast(term, "BIGINT") for term in terms])
    steps.add(sums)
    return totals


def _add_trees(
    steps: Steps, trees: TreeArrays, offset: Array, codes: list[str], totals: list[str]
) -> None:
    # Points are written as their excess over the least in their tree, which needs no sign.
    starts = offset + trees.points.min(axis=1).sum(axis=0)
    steps.add({total: cast(value(starts[k]), "BIGINT") for k, total in enumerate(totals)}, codes)

    for chunk in row_chunks(len(trees.splits), _TREES_PER_STEP):
        leaves = {f"leaf_{tree}": tree for tree in range(chunk.start, chunk.stop)}
        found = {leaf: _leaf(trees, tree, codes) for leaf, tree in leaves.items()}
        steps.add(found, [*codes, *totals])
        sums = {}
        for k, total in enumerate(totals):
            terms = [
                _leaf_points(leaf, trees.points[tree, :, k], steps.dialect)
                for leaf, tree in leaves.items()
            ]
            sums[total] = joined(exp.Add, [column(total), *terms])
        steps.add(sums, codes)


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
