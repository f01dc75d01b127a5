"""A scorecard as a query that a person can review: add up CASEs, and rank the reasons."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from sqlglot import ErrorLevel, exp

from ..._fit._vote import LEAST_LOSS, LOSS_DIGITS
from ..._tables._card import Line
from ..._utils._arrays import Array
from .._program import Card, Program
from ._cells import Cell
from ._decision import LARGEST_EXPONENT, OneTotal, clipped
from ._parts import (
    Node,
    apply,
    case,
    cast,
    column,
    is_null,
    joined,
    short,
    value,
)
from ._steps import Steps

# Each reason's rank takes a comparison with every other feature.
_MOST_RANKED = 100
_LONGEST_SUM = 100


class _FeaturePoints(NamedTuple):
    heading: str
    points: Node
    mean: float


def _sum(terms: list[Node]) -> Node:
    if len(terms) > _LONGEST_SUM:
        return joined(exp.Add, terms)
    return reduce(lambda left, right: exp.Add(this=left, expression=right), terms)


def lay_out_as_a_table(query: Node, dialect: str) -> None:
    """Give each branch of a CASE one line, where sqlglot would break it at every bracket."""

    def text(part: Node) -> str:
        return str(part.sql(dialect, unsupported_level=ErrorLevel.RAISE))

    def lines(case: Node) -> Iterator[str]:
        for each in case.args["ifs"]:
            yield f"\n  WHEN {text(each.this)} THEN {text(each.args['true'])}"
        default = case.args.get("default")
        if default:
            yield f"\n  ELSE {text(default)}"

    for alias in list(query.find_all(exp.Alias)):
        node = alias.this
        if isinstance(node, exp.Case) and not node.this:
            alias.set("this", exp.Var(this=f"CASE{''.join(lines(node))}\nEND"))
        elif not isinstance(node, exp.Column):
            alias.set("this", exp.Var(this=text(node)))


def add_card(
    steps: Steps, program: Program, cells: Sequence[Cell], n_reasons: int
) -> tuple[OneTotal, dict[str, Node]]:
    """Return the total, and the columns of the points and the reasons."""
    card = program.card
    by_position = {cell.feature.position: cell for cell in cells}
    assert card is not None
    if len(card.pairs) > steps.engine.most_pairs:
        raise ValueError(
            f"The card has {len(card.pairs):,} lines about pairs, and {steps.dialect} can add up "
            f"{steps.engine.most_pairs}. Lower max_voters."
        )

    names = program.schema.own_names
    scored = _score_lines(card, by_position, steps.headings("points", names))
    paired = sorted({j for line, _ in card.pairs for j in line.masks})
    codes = {f"code_{j}": by_position[j].code() for j in paired}
    steps.add({alias: node for cell in cells for alias, node in cell.readings.items()})
    steps.add({each.heading: each.points for each in scored.values()} | codes)

    shown = [each.heading for each in scored.values()]
    terms = [value(card.points[0]), *map(column, shown)]
    losses = {
        j: [apply(exp.Sub, short(round(each.mean, LOSS_DIGITS)), column(each.heading))]
        for j, each in scored.items()
    }

    # A cell that cannot be read has no code, and must leave its row without points.
    terms += [apply(exp.Mul, value(0), column(code)) for code in codes]
    for line, points in card.pairs:
        both = [_meets(j, mask[by_position[j].feature.bins]) for j, mask in line.masks.items()]
        terms.append(case([(_and(*both), value(points))], value(0)))
        for side, j in enumerate(line.masks if n_reasons else ()):
            losses.setdefault(j, []).append(_pair_loss(line, points, both, side))

    outputs = {alias: column(alias) for alias in ["points", *shown]}
    lost = steps.headings("lost", names)
    ranked = {j: lost[j] for j in sorted(losses) if n_reasons}
    total_losses = {heading: _total_loss(losses[j]) for j, heading in ranked.items()}
    steps.add({"points": _sum(terms)} | total_losses, shown)
    if n_reasons:
        outputs |= _reasons(steps, ranked, program.schema.names, n_reasons, list(outputs))

    total = OneTotal(
        name="points",
        log_odds=_log_odds(card),
        cutoff=card.cutoff,
        low_class=card.scale.event,
        unsure=card.unsure,
    )
    return total, outputs


def _log_odds(card: Card) -> Node:
    """Return those of the second class."""
    scale = card.scale
    even = short(float(f"{scale.even:.15g}"))
    per_point = short(float(f"{1 / scale.per_log_odds:.15g}"))
    beyond_even = apply(exp.Sub, cast(column("points"), "DOUBLE"), even)
    log_odds = apply(exp.Mul, beyond_even, per_point)
    largest = (np.abs(card.points).sum() + abs(scale.even)) / abs(scale.per_log_odds)
    return clipped(log_odds) if largest > LARGEST_EXPONENT else log_odds


def _score_lines(
    card: Card, cells: dict[int, Cell], headings: list[str]
) -> dict[int, _FeaturePoints]:
    by_feature = defaultdict(list)
    for line, points in zip(card.lines, card.points, strict=True):
        if len(line.masks) == 1:
            by_feature[min(line.masks)].append((line, points))
    scored = {}
    for j, lines in by_feature.items():
        by_bin = np.sum([points * line.masks[j] for line, points in lines], axis=0)
        mean = sum(points * line.share for line, points in lines)
        by_code = by_bin[cells[j].feature.bins].tolist()
        scored[j] = _FeaturePoints(headings[j], cells[j].code(by_code), mean)
    return scored


def _meets(feature: int, is_met: Array) -> Node:
    """Say whether the feature's code is marked. Mostly a run of codes is, and missing values."""
    edges = np.flatnonzero(np.diff(is_met, prepend=False, append=False)).reshape(-1, 2).tolist()
    runs = [
        exp.Between(this=column(f"code_{feature}"), low=value(first), high=value(stop - 1))
        for first, stop in edges
    ]
    if len(runs) > 1:
        return exp.Paren(this=joined(exp.Or, runs))
    return runs[0]


def _and(first: Node, second: Node) -> Node:
    return exp.And(this=first.copy(), expression=second.copy())


def _total_loss(parts: list[Node]) -> Node:
    """Round it as the model does, so that a tie goes to the same feature."""
    if len(parts) > 1:
        return exp.Round(this=_sum(parts), decimals=value(LOSS_DIGITS))
    return parts[0]


def _pair_loss(line: Line, points: int, both: list[Node], side: int) -> Node:
    """Return minus the Shapley value that one of its two features has in a pair's points."""
    assert line.joint is not None
    _, second_alone, first_alone, together = line.joint[0].tolist()
    shares = first_alone + together, second_alone + together

    def loss(meets_own: int, meets_other: int) -> Node:
        share = together - meets_own * shares[1 - side] + meets_other * shares[side]
        return short(round(points * (share - meets_own * meets_other) / 2, 9))

    own = both[side]
    other = both[1 - side]
    branches = [
        (_and(own, other), loss(1, 1)),
        (own.copy(), loss(1, 0)),
        (other.copy(), loss(0, 1)),
    ]
    return case(branches, loss(0, 0))


def _reasons(
    steps: Steps, losses: dict[int, str], names: list[str], n_reasons: int, carried: list[str]
) -> dict[str, Node]:
    if len(losses) > _MOST_RANKED:
        raise ValueError(
            f"The card has {len(losses):,} features, and a query ranks at most {_MOST_RANKED} as "
            "reasons. Lower max_voters, or pass n_reasons=0."
        )
    ranks = {}
    headings = steps.headings("rank", names)
    for j, own in losses.items():
        is_ahead = [
            apply(exp.GTE if k < j else exp.GT, column(other), column(own))
            for k, other in losses.items()
            if k != j
        ]
        rank = _sum([value(1), *(case([(each, value(1))], value(0)) for each in is_ahead)])
        is_lost = apply(exp.GT, column(own), short(LEAST_LOSS))
        is_scored = exp.Not(this=is_null(column("points")))
        ranks[headings[j]] = case([(exp.And(this=is_lost, expression=is_scored), rank)])

    steps.add(ranks, carried)
    reasons = {}
    for place in range(1, n_reasons + 1):
        branches = [
            (apply(exp.EQ, column(headings[j]), place), steps.engine.literal(names[j]))
            for j in losses
        ]
        reasons[f"reason_{place}"] = case(branches) or value(None)
    return reasons
