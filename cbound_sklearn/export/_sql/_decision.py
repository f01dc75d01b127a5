"""From the totals to the prediction, the probabilities, and what a target adds to them."""

from typing import NamedTuple

from sqlglot import exp

from .._program import Program
from ._parts import Node, apply, call, case, cast, column, greatest, joined, value
from ._steps import Steps

# PostgreSQL raises an error where an exponential overflows or underflows.
LARGEST_EXPONENT = 700.0


class OneTotal(NamedTuple):
    """The column that decides between two classes, and how it does."""

    name: str
    # Those of the second class.
    log_odds: Node
    # Up to this total, the class at `low_class` is predicted.
    cutoff: int
    low_class: int
    # A row is not accepted above the first of these totals and up to the second.
    unsure: tuple[int, int] | None


class _OutputColumns(NamedTuple):
    # For each of the vote's classes: the condition that it is predicted, and its probability.
    wins: dict[int, Node]
    chances: list[Node]
    is_accepted: Node | None


def decide(steps: Steps, program: Program, totals: OneTotal | list[str]) -> dict[str, Node]:
    """Return the query's columns. With more than two classes, each has a total of its own."""
    if isinstance(totals, OneTotal):
        outcome = _of_two_classes(totals)
    else:
        outcome = _of_many_classes(steps, program, totals)

    labels = [steps.engine.literal(label) for label in program.labels]
    outputs = {"prediction": case((wins, labels[k]) for k, wins in outcome.wins.items())}

    chances = _for_all_labels(program, outcome.chances)
    headings = steps.headings("probability", program.all_labels)
    outputs |= dict(zip(headings, chances, strict=True))
    if program.set_thresholds is not None:
        headings = steps.headings("in_set", program.all_labels)
        for heading, chance, least in zip(headings, chances, program.set_thresholds, strict=True):
            outputs[heading] = _as_number(apply(exp.GTE, chance.copy(), least))
    if outcome.is_accepted is not None:
        is_accepted = outcome.is_accepted
        outputs["accepted"] = _as_number(is_accepted) if program.card else is_accepted
    return outputs


def clipped(exponent: Node) -> Node:
    """GREATEST and LEAST would pass over the NULL of a row that cannot be read."""
    too_high = (apply(exp.GT, exponent.copy(), LARGEST_EXPONENT), value(LARGEST_EXPONENT))
    too_low = (apply(exp.LT, exponent.copy(), -LARGEST_EXPONENT), value(-LARGEST_EXPONENT))
    return case([too_high, too_low], exponent)


def _of_two_classes(total: OneTotal) -> _OutputColumns:
    wins = {
        total.low_class: apply(exp.LTE, column(total.name), total.cutoff),
        1 - total.low_class: apply(exp.GT, column(total.name), total.cutoff),
    }
    negated = exp.Neg(this=exp.Paren(this=total.log_odds.copy()))
    chances = []
    for log_odds_against in (total.log_odds, negated):
        all_odds = apply(exp.Add, value(1), exp.Exp(this=log_odds_against))
        chances.append(apply(exp.Div, value(1.0), all_odds))

    is_accepted = None
    if total.unsure:
        low, high = total.unsure
        is_low = apply(exp.LTE, column(total.name), low)
        is_high = apply(exp.GT, column(total.name), high)
        is_accepted = apply(exp.Or, is_low, is_high)
    return _OutputColumns(wins, chances, is_accepted)


def _of_many_classes(steps: Steps, program: Program, totals: list[str]) -> _OutputColumns:
    steps.add({"most": greatest([column(total) for total in totals], steps.dialect)}, totals)
    odds = {}
    for k, total in enumerate(totals):
        behind = cast(apply(exp.Sub, column(total), column("most")), "DOUBLE")
        odds[f"odds_{k}"] = call("EXP", clipped(apply(exp.Mul, behind, program.scale)))
    steps.add(odds, [*totals, "most"])
    all_odds = joined(exp.Add, [column(each) for each in odds])
    steps.add({"all_odds": all_odds}, [*totals, "most", *odds])

    wins = {k: apply(exp.EQ, column(total), column("most")) for k, total in enumerate(totals)}
    chances = [apply(exp.Div, column(each), column("all_odds")) for each in odds]
    is_accepted = None
    if program.acceptance is not None:
        top_chance = apply(exp.Div, value(1.0), column("all_odds"))
        is_accepted = apply(exp.GTE, top_chance, program.acceptance)
    return _OutputColumns(wins, chances, is_accepted)


def _for_all_labels(program: Program, chances: list[Node]) -> list[Node]:
    """A class that the vote never saw gets 0, or NULL in a row that cannot be read."""
    known = program.labels
    never = apply(exp.Mul, chances[0].copy(), 0)
    return [
        chances[known.index(label)] if label in known else never.copy()
        for label in program.all_labels
    ]


def _as_number(condition: Node) -> Node:
    """Not every engine takes a condition for a column."""
    is_false = exp.Not(this=exp.Paren(this=condition.copy()))
    return case([(condition, value(1)), (is_false, value(0))])
