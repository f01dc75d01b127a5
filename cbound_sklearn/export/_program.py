"""What both exports compute: a code for each feature, points for codes and leaves, and a decision.

Points are the model's own scores in units of their last fixed-point bit. They are whole numbers, so
any engine adds them to the very same total, and a tie is a tie.
"""

import json
import math
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from itertools import product
from operator import mul
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline

from .._binning._derived import CellColumn, Derived, count_keys
from .._certificates._certificate import Certificate
from .._data._cells import NUMBER, SPACES, TIME, marks_a_gap, read_cell, saveable
from .._data._field import Field
from .._data._profile import SeenColumns
from .._data._schema import Schema
from .._fit._base import BaseCertified, BaseVote, BaseWrapper
from .._fit._identity import check_certificate_of
from .._fit._rule import Rule
from .._fit._vote import FittedVote
from .._linear._layout import FRACTION_BITS
from .._tables._card import Line, Scale, card_lines
from .._tables._terms import Tables
from .._utils import __version__
from .._utils._arrays import Array
from .._voters._introspection import layers, predicts_as_its_best, unfreeze
from .._voters._trees._tables import TreeTables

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
    # The code of each of the keys that derived columns read.
    key_codes: Array

    def codes_of_key(self, key: int) -> list[int]:
        """Missing values have a code of their own, also where they share a bin with numbers."""
        is_shared = self.cuts is not None and key == self.bins[self.gap]
        codes = {int(self.key_codes[key])}
        if is_shared:
            codes.add(self.gap)
        return list(codes)


@dataclass(frozen=True)
class CellCodes:
    """A rate or a count, from the codes of one or two of the features."""

    # Their indices among the features. A cell's number is the sum of their codes times `factors`.
    features: list[int]
    factors: list[int]
    codes: dict[int, int]
    unlisted: int


@dataclass(frozen=True)
class DateCodes:
    """The part of a date, from the seconds of one of the features."""

    feature: int
    unit_seconds: int
    # For each number of whole units since 1970, modulo their length.
    codes: Array
    missing: int


@dataclass(frozen=True)
class TreeArrays:
    derived: list[CellCodes | DateCodes]
    # For each split: its index among the features and then those, and its answer for each code.
    features: Array
    answers: list[Array]
    # For each tree and level, its split. The first level's answer is the highest bit of a leaf.
    splits: Array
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
    had_gaps: Array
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
        vote, seen_columns, rule, certificate = find_source(model, certificate)
        tables = vote.voters.tables(vote.coef)
        if tables is None:
            raise ValueError(
                f"A vote of {vote.voters.kind()} cannot be exported. Use voters=Stumps() or "
                "voters=Trees()."
            )
        if tables.steps:
            raise ValueError(f"The steps {', '.join(tables.steps)} cannot be exported. {NO_STEPS}")
        features, offset = _features(tables, seen_columns)
        labels = [saveable(label) for label in (rule or vote).classes.tolist()]
        # Centring takes the same from every class, which changes no probability.
        divisor = len(vote.classes) - 1 if vote.signed else 1
        return cls(
            schema=tables.binning.schema,
            had_gaps=tables.binning.has_gaps,
            features=features,
            trees=_trees(tables, features),
            offset=_as_points(offset),
            scale=vote.slope / divisor * 2.0**-FRACTION_BITS,
            shift=vote.undone_shift,
            labels=[labels[column] for column in rule.own_columns()] if rule else labels,
            all_labels=labels,
            cutoff=_cutoff(vote, rule),
            acceptance=_acceptance(vote, rule),
            certificate=certificate,
            card=Card.of(vote, rule),
            set_thresholds=None
            if rule is None or rule.floors is None
            else rule.floors.clip(0).tolist(),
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
    return np.asarray(np.ldexp(scores, FRACTION_BITS).astype(np.int64))


def _features(tables: Tables, seen_columns: SeenColumns) -> tuple[list[Feature], Array]:
    """Return those that matter, and the offset with what the others add to every row."""
    used = tables.varies.copy()
    starts = tables.binning.starts[:-1]
    if isinstance(tables, TreeTables):
        used[tables.used_columns] = True
    features = [_feature(tables, j, seen_columns) for j in np.flatnonzero(used).tolist()]
    return features, tables.offset + tables.by_bin[starts[~used]].sum(axis=0)


def _asked_derived(tables: TreeTables) -> dict[int, Derived]:
    """Return the derived columns that trees with a weight ask about, as numbered in `features`."""
    n_columns = tables.binning.schema.n_columns
    asked = np.unique(tables.features[tables.features >= n_columns]).tolist()
    return {feature: tables.derived[feature - n_columns] for feature in asked}


def _listed_keys(tables: Tables, position: int) -> Array:
    """Give each key of a column that is in a listed cell a number of its own, and others 0."""
    numbers = np.zeros(count_keys(tables.binning, position), np.intp)
    for each in _asked_derived(tables).values() if isinstance(tables, TreeTables) else ():
        if isinstance(each, CellColumn) and position in each.inputs:
            keys = np.unravel_index(each.cells, each.n_keys)[each.inputs.index(position)]
            numbers[keys] = keys + 1
    return numbers


def _feature(tables: Tables, position: int, seen_columns: SeenColumns) -> Feature:
    binning = tables.binning
    field = binning.schema[position]
    scores = effects = tables.by_bin[tables.bins_of(position)]
    if isinstance(tables, TreeTables):
        masks = tables.model.forest.masks[tables.features == position]
        effects = np.column_stack([scores, masks[:, : len(scores)].T])
    kinds = np.unique(effects, axis=0, return_inverse=True)[1].ravel()
    listed_keys = _listed_keys(tables, position)
    key_codes = np.zeros(len(listed_keys), np.intp)
    gap = binning.gap_bin(position)
    cuts = codes = None
    if field.levels is None:
        values = binning.value_bins(position)
        matters = (np.diff(kinds[values]) != 0) | (np.diff(listed_keys[values]) != 0)
        cuts = binning.cuts(position)[matters]
        bins = np.append(values[np.append(True, matters)], gap)
        key_codes[gap] = len(bins) - 1
        key_codes[values] = np.append(0, np.cumsum(matters))
    else:
        *levels, other, _ = binning.listed_bins(position)
        by_position = np.array([*levels, gap, other])
        keys = np.arange(len(by_position)) if position in binning.level_bins else by_position
        distinctions = kinds[by_position] * (len(listed_keys) + 1) + listed_keys[keys]
        _, firsts, codes = np.unique(distinctions, return_index=True, return_inverse=True)
        bins = by_position[firsts]
        key_codes[keys] = codes
    seen = seen_columns.levels.get(position)
    return Feature(
        position=position,
        field=field,
        cuts=cuts,
        codes=codes,
        gap=len(bins) - 1 if codes is None else int(codes[-2]),
        bins=bins,
        points=_as_points(scores[bins]),
        spellings=[*field.spellings, *(seen.field.spellings + seen.tolerated if seen else ())],
        key_codes=key_codes,
    )


def _trees(tables: Tables, features: list[Feature]) -> TreeArrays | None:
    if not isinstance(tables, TreeTables):
        return None
    forest = tables.model.forest
    positions = [each.position for each in features]
    bins = [each.bins for each in features]
    derived: list[CellCodes | DateCodes] = []
    for feature, each in _asked_derived(tables).items():
        inputs = [positions.index(column) for column in each.inputs]
        # Bins that no split tells apart share a code.
        masks = forest.masks[tables.features == feature, : each.n_bins]
        codes = np.append(0, np.cumsum(np.diff(masks, axis=1).any(axis=0)))
        if isinstance(each, CellColumn):
            derived.append(_cell_codes(each, codes, inputs, features))
        else:
            cycle = each.cycle
            derived.append(
                DateCodes(inputs[0], cycle.unit_seconds, codes[cycle.bins], int(codes[-1]))
            )
        positions.append(feature)
        bins.append(np.unique(codes, return_index=True)[1])
    owners = np.searchsorted(positions, tables.features)
    splits = zip(forest.masks, owners, strict=True)
    answers = [mask[bins[owner]].astype(bool) for mask, owner in splits]
    return TreeArrays(derived, owners, answers, forest.splits, _as_points(tables.model.tables))


def _cell_codes(
    column: CellColumn, code_of_bin: Array, inputs: list[int], features: list[Feature]
) -> CellCodes:
    keys = np.unravel_index(column.cells, column.n_keys)
    codes = code_of_bin[column.bins]
    own = [features[index] for index in inputs]
    if len(own) == 2:
        factors = [len(own[1].bins), 1]
    else:
        factors = [1]
    unlisted = int(code_of_bin[column.unlisted_bin])
    listed = {}
    for *cell, code in zip(*keys, codes.tolist(), strict=True):
        if code != unlisted:
            for input_codes in product(*map(Feature.codes_of_key, own, cell)):
                listed[sum(map(mul, input_codes, factors))] = code
    return CellCodes(inputs, factors, listed, unlisted)


def _least_total(vote: FittedVote, holds: Callable[[Array], Any]) -> int:
    """Ask the model itself from where its probabilities pass a test, so that it rounds for us."""

    def passes(total: int) -> bool:
        return bool(holds(vote.probabilities(np.ldexp([[float(total)]], -FRACTION_BITS))[0]))

    return bisect_left(range(-_OUT_OF_REACH, _OUT_OF_REACH), True, key=passes) - _OUT_OF_REACH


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
    return (
        min(_least_total(vote, lambda chances: chances[0] < least) - 1, 0),
        max(_least_total(vote, lambda chances: chances[1] >= least), 1),
    )


# --- Find the vote whose predictions are a model's own, or say what stands in the way.

NO_STEPS = "Stumps and Trees need no scaling, encoding or imputing: fit them on the table itself."


def find_source(
    model: Any, given: Certificate | None
) -> tuple[FittedVote, SeenColumns, Rule | None, Certificate | None]:
    model = unfreeze(model)[0]
    rule = None
    own: Certificate | None
    if isinstance(model, BaseWrapper):
        rule = _unchanged(model)._fitted().rule
        own = model._fitted().certificate
        inner = _as_vote(_best_of(rule.estimator))
    else:
        inner = _as_vote(model)
        own = inner._fitted().certificate
    if given is not None:
        check_certificate_of(model, given)
        given = replace(given, profile=None)  # it is large, and only a monitor reads it
    return inner._fitted(), inner._seen_columns, rule, given or own


def _best_of(estimator: Any) -> Any:
    """A search costs nothing inside a `CertifiedClassifier`."""
    thawed = (each for each in layers(estimator) if not unfreeze(each)[1])
    return next(each for each in thawed if not predicts_as_its_best(each))


def _as_vote(model: Any) -> BaseVote:
    if isinstance(model, BaseVote):
        _unchanged(model)
        return model
    name = type(model).__name__
    cure = "Only a CBoundMajorityVote of Stumps or Trees can."
    if isinstance(model, Pipeline):
        name += f"({', '.join(type(step).__name__ for _, step in model.steps)})"
        cure = NO_STEPS
    elif hasattr(model, "best_estimator_"):
        cure = "Pass search.best_estimator_."
    raise ValueError(f"{name} cannot be exported. {cure}")


def _unchanged(model: BaseCertified) -> Any:
    is_ours = type(model).__module__.split(".")[0] == __name__.split(".")[0]
    if not is_ours or {"predict", "predict_proba"} & set(vars(model)):
        raise ValueError(
            f"{type(model).__name__} cannot be exported: a subclass, or an object whose predict "
            "was replaced, may predict in any way."
        )
    return model


# --- The ways to write each level that an export knows. The model's own reader judges every one.

# Text that is nothing but these is a gap.
FILLERS = " ?.*_-–—"
NUMBER_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
GAP_WORDS = "None NA N/A N.A. NaN NaT NULL <NA> \\N #N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL!"
_EXACT_INTEGERS = 2.0**53
# Times with a zone or a fraction of a second, and durations: each engine writes them its own way.
_UNSTEADY = re.compile(
    r"[\d :-]*\d\d:\d\d:\d\d(\.\d+|[+-][\d:]+)+|-?\d+ days?,? [+\d:.]+|\d:\d\d:[\d.]+"
)


@dataclass(frozen=True)
class Spellings:
    """Codes to look for, in this order. Each dictionary holds what the later ones get wrong."""

    exact: dict[str, int]
    # For the text without its outer spaces, and then in lower case too.
    trimmed: dict[str, int]
    folded: dict[str, int]
    # For text that is all `FILLERS`, and for a cell that can be read as a number.
    filled: int
    numbers: dict[float, int]
    other: int
    # What the engine trims. With less than `SPACES`, it cannot look for `FILLERS` either.
    spaces: str = SPACES
    # The column has a type, so no text is read as a number. Its collation may be any language's.
    is_typed: bool = False

    @classmethod
    def of(
        cls, feature: Feature, name: str, *, spaces: str = SPACES, is_typed: bool = False
    ) -> Self:
        levels = feature.field.levels or []
        codes = feature.codes
        assert codes is not None
        if len(set(map(str, levels))) < len(levels):
            raise ValueError(
                f"Column {name!r} cannot be exported: it has a level both as a number and as text. "
                "Give its values one type, and fit again."
            )
        odd = [level for level in levels if _UNSTEADY.fullmatch(str(level))]
        if odd:
            raise ValueError(
                f"Column {name!r} cannot be exported: other engines write levels such as "
                f"{odd[0]!r} in other ways. Make it a column of times or durations that is not "
                "categorical, and fit again."
            )

        def code(value: Any) -> int:
            return int(codes[feature.field.position(value)])

        other = int(codes[-1])
        filled = code("?" * 9)
        numbers = {each: code(each) for level in levels for each in _as_numbers(level)}
        numbers = {each: found for each, found in numbers.items() if found != other}
        if is_typed:
            numbers = {}
        if spaces != SPACES:
            filled = other
        texts = {
            text: code(text)
            for each in [*feature.spellings, *GAP_WORDS.split()]
            for text in _texts(each)
        }
        # A database and ONNX have no other way to write such a level than as its text.
        texts |= {str(level): code(level) for level in levels}
        texts[""] = code("") if "" in levels else feature.gap
        found = cls(
            exact={},
            trimmed={},
            folded={},
            filled=filled,
            numbers=numbers,
            other=other,
            spaces=spaces,
            is_typed=is_typed,
        )
        for text in (each.strip(spaces) for each in texts):
            for stage, key, wanted in [
                (found.folded, text.lower(), code(f" {text.title().swapcase()} ")),
                (found.trimmed, text, code(f" {text} ")),
            ]:
                if key not in stage and found._guess(key, stage) != wanted:
                    stage[key] = wanted
        for text, wanted in texts.items():
            if found._guess(text, found.exact) != wanted:
                found.exact[text] = wanted
        return found

    def _guess(self, text: str, stage: dict[str, int]) -> int | None:
        """Return what the stages after this one make of a text; None if engines may differ."""
        trimmed = text.strip(self.spaces)
        if stage is self.exact and trimmed in self.trimmed:
            return self.trimmed[trimmed]
        # Under a Turkish collation, the lower case of an I has no dot.
        has_capital_i = self.is_typed and "I" in trimmed and not marks_a_gap(trimmed)
        if not trimmed.isascii() or has_capital_i:
            return None
        if stage is not self.folded and trimmed.lower() in self.folded:
            return self.folded[trimmed.lower()]
        if not trimmed.strip(FILLERS):
            return self.filled
        reading = read_cell(trimmed)
        is_number = reading and reading.kind == NUMBER
        return self.numbers.get(reading.value, self.other) if reading and is_number else self.other


def _as_numbers(level: Any) -> list[float]:
    """A level that has been through float32, or SQLite's 15 digits of text, is still that level."""
    reading = read_cell(level)
    if reading is None or reading.kind != NUMBER or _EXACT_INTEGERS <= abs(reading.value) < np.inf:
        return [level] if isinstance(level, float) else []
    narrow = np.float32(reading.value)
    return [reading.value, float(narrow), float(str(narrow)), float(f"{reading.value:.15g}")]


def _texts(level: Any) -> Iterator[str]:
    text = str(level)
    yield text
    if not text.isascii():  # engines fold only some of the other letters
        for cased in (text, text.lower(), text.upper(), text.title(), text.capitalize()):
            yield from (unicodedata.normalize(form, cased) for form in ("NFC", "NFD"))
    reading = read_cell(level)
    if reading and reading.kind == TIME:
        moment = datetime.fromtimestamp(0, UTC).replace(tzinfo=None) + timedelta(0, reading.value)
        yield str(moment.date())
        for between in " T":
            yield from (moment.isoformat(between, each) for each in ("auto", "microseconds"))
