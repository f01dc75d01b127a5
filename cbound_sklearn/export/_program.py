"""What both exports compute: a code for each feature, points for codes and leaves, and a decision.

Points are the model's own scores in units of their grain. They are whole numbers, so any engine
adds them to the very same total, and a tie is a tie.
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
from .._certificates._target import ACCEPTED
from .._data._cells import saveable
from .._data._fields import Field
from .._data._schema import Schema
from .._matrices._layout import GRAIN_BITS
from .._model._points import Scale
from .._model._rule import Rule
from .._model._vote import FittedVote
from .._monitoring._outline import Outline
from .._tables._card import Line, card_lines
from .._tables._tables import Tables
from .._utils import Array, __version__
from ._source import NO_STEPS, find_source

# More than any total, and still exact as a float.
_OUT_OF_REACH = 1 << 52
_RESPELLINGS = (
    "It predicts as the model does, so the certificate holds for it, if levels are spelled as they "
    "were in training, up to the case of English letters and the spaces around them."
)


@dataclass(frozen=True)
class Feature:
    """A column that matters, with only the distinctions that the vote makes."""

    position: int
    field: Field
    # For numbers, the code is how many of these the value exceeds. None for levels.
    cuts: Array | None
    # For levels, the code of each of `Field.positions`.
    codes: Array | None
    gap: int
    # For each code: a bin of the model's that it stands for, and its points for each score.
    bins: Array
    points: Array
    # For levels, the ways in which the rows of `fit` spelled them.
    spellings: list[Any]


@dataclass(frozen=True)
class Trees:
    # For each test: its index among the features, and its answer for each code.
    features: Array
    answers: list[Array]
    # For each tree and level, its test. The first level's answer is the highest bit of a leaf.
    tests: Array
    points: Array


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
        if not (vote.point and (scale := vote.scale) and (tables := vote.voters.tables(vote.coef))):
            return None
        lines = card_lines(tables, vote.point)
        points = [round(line.scores[0] / vote.point) for line in lines]
        points[0] = int(vote.points(lines[0].scores[None])[0])

        def last_before(grains: int) -> int:
            """Return the lower of the two totals between which the vote reaches so many grains."""
            middle = Fraction(2 * grains - 1, 2 << GRAIN_BITS) / Fraction(vote.point or 1)
            return math.floor(Fraction(scale.even) + middle)

        ends, unsure = _acceptance(vote, rule), None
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
    had_gaps: Array
    features: list[Feature]
    trees: Trees | None
    offset: Array
    # The log-odds that one point is worth.
    scale: float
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
        vote, outline, rule, certificate = find_source(model, certificate)
        if (tables := vote.voters.tables(vote.coef)) is None:
            raise ValueError(
                f"A vote of {vote.voters.kind()} cannot be exported. Use voters=Stumps() or "
                "voters=Trees()."
            )
        if tables.steps:
            raise ValueError(f"The steps {', '.join(tables.steps)} cannot be exported. {NO_STEPS}")
        features, offset = _features(tables, outline)
        labels = [saveable(label) for label in (rule or vote).classes.tolist()]
        # Centring takes the same from every class, which changes no probability.
        divisor = len(vote.classes) - 1 if vote.signed else 1
        return cls(
            tables.binning.schema,
            tables.binning.has_gaps,
            features,
            _trees(tables, features),
            _as_points(offset),
            vote.sharpness / divisor * 2.0**-GRAIN_BITS,
            [labels[column] for column in rule.own_columns()] if rule else labels,
            labels,
            _cutoff(vote, rule),
            _acceptance(vote, rule),
            certificate,
            Card.of(vote, rule),
            None if rule is None or rule.floors is None else rule.floors.clip(0).tolist(),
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


def _as_points(scores: Array) -> Array:
    return np.asarray(np.ldexp(scores, GRAIN_BITS).astype(np.int64))


def _features(tables: Tables, outline: Outline) -> tuple[list[Feature], Array]:
    """Return those that matter, and the offset with what the others add to every row."""
    used, starts = tables.varies.copy(), tables.binning.starts[:-1]
    if tables.trees:
        used[tables.trees.features] = True
    features = [_feature(tables, j, outline) for j in np.flatnonzero(used).tolist()]
    return features, tables.offset + tables.by_bin[starts[~used]].sum(axis=0)


def _feature(tables: Tables, position: int, outline: Outline) -> Feature:
    binning, scores = tables.binning, tables.by_bin[tables.bins_of(position)]
    field, effects = binning.schema[position], scores
    if tables.trees:
        masks = tables.trees.model.forest.masks[tables.trees.features == position]
        effects = np.column_stack([scores, masks[:, : len(scores)].T])
    values, gap = binning.value_bins(position), binning.gap_bin(position)
    cuts = codes = None
    if field.levels is None:
        matters = np.diff(effects[values], axis=0).any(axis=1)
        cuts, bins = binning.cuts(position)[matters], np.r_[values[np.r_[True, matters]], gap]
    else:
        *levels, other, _ = binning.listed_bins(position)
        by_position = np.array([*levels, gap, other])
        _, firsts, codes = np.unique(effects[by_position], True, True, axis=0)
        codes, bins = codes.ravel(), by_position[firsts]
    return Feature(
        position,
        field,
        cuts,
        codes,
        len(bins) - 1 if codes is None else int(codes[-2]),
        bins,
        _as_points(scores[bins]),
        [*field.spellings, *outline.fields.get(position, field).spellings],
    )


def _trees(tables: Tables, features: list[Feature]) -> Trees | None:
    if tables.trees is None:
        return None
    model = tables.trees.model
    owners = np.searchsorted([each.position for each in features], tables.trees.features)
    tests = zip(model.forest.masks, owners, strict=True)
    answers = [mask[features[owner].bins].astype(bool) for mask, owner in tests]
    return Trees(owners, answers, model.forest.tests, _as_points(model.tables))


def _least_total(vote: FittedVote, holds: Callable[[Array], Any]) -> int:
    """Ask the model itself from where its probabilities pass a test, so that it rounds for us."""

    def passes(total: int) -> bool:
        return bool(holds(vote.probabilities(np.ldexp([[float(total)]], -GRAIN_BITS))[0]))

    return bisect_left(range(-_OUT_OF_REACH, _OUT_OF_REACH), True, key=passes) - _OUT_OF_REACH


def _cutoff(vote: FittedVote, rule: Rule | None) -> int:
    if rule is None or not rule.moves_predictions:
        return 1
    if rule.positive == rule.own_columns()[1]:
        return _least_total(vote, lambda chances: chances[1] >= rule.threshold)
    return _least_total(vote, lambda chances: chances[0] < rule.threshold)


def _acceptance(vote: FittedVote, rule: Rule | None) -> tuple[int, int] | float | None:
    if rule is None or rule.target != ACCEPTED:
        return None
    least = 0.0 if rule.threshold is None else rule.threshold
    least = float(least) if np.isfinite(least) else 2.0
    if len(vote.classes) > 2:
        return least
    return (
        min(_least_total(vote, lambda chances: chances[0] < least) - 1, 0),
        max(_least_total(vote, lambda chances: chances[1] >= least), 1),
    )
