"""From the totals to the prediction, the probabilities, and what a target adds to them."""

from functools import partial

from sqlglot import exp

from .._program import Program
from ._parts import Node, apply, call, case, cast, column, greatest, joined, value
from ._steps import Steps

# PostgreSQL raises an error where an exponential underflows.
_LEAST_EXPONENT = -700.0


def decide(steps: Steps, program: Program, totals: list[str]) -> dict[str, Node]:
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


def decide_by_card(steps: Steps, program: Program, log_odds: Node) -> dict[str, Node]:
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
