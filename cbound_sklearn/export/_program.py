"""What both exports compute: a code for each feature, points for codes and leaves, and a decision.

Points are the model's own scores in units of their last fixed-point bit. They are whole numbers, so
any engine adds them to the very same total, and a tie is a tie.
"""

import json
import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np

from .._certificates._certificate import Certificate
from .._data._cells import saveable
from .._data._schema import Schema
from .._fit._rule import Rule
from .._fit._vote import FittedVote
from .._linear._layout import FRACTION_BITS
from .._tables._card import Line, card_lines
from .._tables._scale import Scale
from .._utils import __version__
from .._utils._arrays import Array
from ._features import Feature, as_points, code_features
from ._source import NO_STEPS, find_source
from ._trees import TreeArrays, tree_arrays

# More than any total, and still exact as a float.
_UNREACHABLE_TOTAL = 1 << 52
_RESPELLINGS = (
    "It predicts as the model does, so the certificate holds for it, if categories are spelled as "
    "they were in training, up to the case of English letters and the spaces around them."
)


@dataclass(frozen=True)
class Card:
    """A scorecard in whole points. Its first line is the baseline."""

    scale: Scale
    lines: list[Line]
    points: list[int]
    # The event is predicted up to this total.
    cutoff: int
    # A row is not accepted above the first of these totals and up to the second.
    unsure: tuple[int, int] | None

    @classmethod
    def of(cls, vote: FittedVote, rule: Rule | None) -> Self | None:
        scale = vote.scale
        tables = vote.voters.tables(vote.coef) if vote.point else None
        if not (vote.point and scale and tables):
            return None
        lines = card_lines(tables, vote.point)
        points = [round(line.scores[0] / vote.point) for line in lines]
        points[0] = int(vote.points(lines[0].scores[None])[0])

        def last_before(total: int) -> int:
            """Return the lower of the two totals between which the vote reaches this one."""
            middle = Fraction(2 * total - 1, 2 << FRACTION_BITS) / Fraction(vote.point or 1)
            return math.floor(Fraction(scale.undecided(vote.class_shift)) + middle)

        ends = _acceptance(vote, rule)
        unsure = None
        if isinstance(ends, tuple):
            low, high = sorted([last_before(ends[0] + 1), last_before(ends[1])])
            unsure = low, high
        return cls(scale, lines, points, last_before(_cutoff(vote, rule)), unsure)

    @property
    def pairs(self) -> list[tuple[Line, int]]:
        both = zip(self.lines, self.points, strict=True)
        return [(line, points) for line, points in both if line.joint and points]


@dataclass(frozen=True)
class Program:
    schema: Schema
    had_missing: Array
    features: list[Feature]
    trees: TreeArrays | None
    offset: Array
    # The log-odds that one point is worth.
    scale: float
    # With one total, what is taken from the log-odds.
    shift: float
    # Those of the vote, and of the model around it, which may know more.
    labels: list[Any]
    all_labels: list[Any]
    # With one total, the second label is predicted from here up. With more, the first that leads.
    cutoff: int
    # With one total, a row is accepted outside these two. With more, from this probability up.
    acceptance: tuple[int, int] | float | None
    certificate: Certificate | None
    card: Card | None
    # For prediction sets: the least probability at which each of all the labels is in.
    set_thresholds: list[float] | None

    @classmethod
    def of(cls, model: Any, certificate: Certificate | None) -> Self:
        vote, profile, rule, certificate = find_source(model, certificate)
        tables = vote.voters.tables(vote.coef)
        if tables is None:
            raise ValueError(
                f"A vote of {vote.voters.kind()} cannot be exported. Use voters=Stumps() or "
                "voters=Trees()."
            )
        if tables.steps:
            raise ValueError(f"The steps {', '.join(tables.steps)} cannot be exported. {NO_STEPS}")

        features, offset = code_features(tables, profile)
        labels = [saveable(label) for label in (rule or vote).classes.tolist()]
        set_thresholds = None
        if rule is not None and rule.floors is not None:
            set_thresholds = rule.floors.clip(0).tolist()
        # Centring takes the same from every class, which changes no probability.
        divisor = len(vote.classes) - 1 if vote.signed else 1
        return cls(
            schema=tables.binning.schema,
            had_missing=tables.binning.has_missing,
            features=features,
            trees=tree_arrays(tables, features),
            offset=as_points(offset),
            scale=vote.slope / divisor * 2.0**-FRACTION_BITS,
            shift=vote.undone_shift,
            labels=[labels[column] for column in rule.own_columns()] if rule else labels,
            all_labels=labels,
            cutoff=_cutoff(vote, rule),
            acceptance=_acceptance(vote, rule),
            certificate=certificate,
            card=Card.of(vote, rule),
            set_thresholds=set_thresholds,
        )

    def statement(self) -> str:
        """Return what a reader of the export should know."""
        made = f"Made by cbound_sklearn {__version__}."
        if self.certificate is None:
            return f"{made} This model has no certificate."
        if self.certificate.withheld:
            return f"{made}\n\n{self.certificate}"
        return f"{made} {_RESPELLINGS}\n\n{self.certificate}"

    def saved_certificate(self) -> str | None:
        return json.dumps(self.certificate.to_dict()) if self.certificate else None


def _least_total(vote: FittedVote, holds: Callable[[Array], Any]) -> int:
    """Ask the model itself from where its probabilities pass a test, so that it rounds for us."""

    def passes(total: int) -> bool:
        return bool(holds(vote.probabilities(np.ldexp([[float(total)]], -FRACTION_BITS))[0]))

    return (
        bisect_left(range(-_UNREACHABLE_TOTAL, _UNREACHABLE_TOTAL), True, key=passes)
        - _UNREACHABLE_TOTAL
    )


def _cutoff(vote: FittedVote, rule: Rule | None) -> int:
    if rule is None or not rule.moves_predictions:
        return 1
    if rule.positive == rule.own_columns()[1]:
        return _least_total(vote, lambda chances: chances[1] >= rule.threshold)
    return _least_total(vote, lambda chances: chances[0] < rule.threshold)


def _acceptance(vote: FittedVote, rule: Rule | None) -> tuple[int, int] | float | None:
    if rule is None or not rule.goal.abstains:
        return None
    least = 0.0 if rule.threshold is None else rule.threshold
    least = float(least) if np.isfinite(least) else 2.0
    if len(vote.classes) > 2:
        return least
    last_of_first_class = _least_total(vote, lambda chances: chances[0] < least) - 1
    first_of_second_class = _least_total(vote, lambda chances: chances[1] >= least)
    return min(last_of_first_class, 0), max(first_of_second_class, 1)
