"""A scorecard as a query that a person can review: read the columns, add up CASEs, rank reasons."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial, reduce
from typing import Any

import numpy as np
from sqlglot import ErrorLevel, exp

from .._data._cells import NAIVE, NUMBER, TIME
from .._fit._vote import LEAST_LOSS, LOSS_DIGITS
from .._tables._card import Line
from .._utils import is_integer
from ._program import FILLERS, Card, Program, Spellings
from ._sql_cells import Cell
from ._sql_parts import (
    SQLITE,
    TESTED,
    Node,
    Steps,
    apply,
    call,
    case,
    cast,
    column,
    is_null,
    joined,
    value,
)

# Each reason's rank takes a comparison with every other feature.
_MOST_RANKED = 100
_LONGEST_SUM = 100
# PostgreSQL raises an error where an exponential overflows.
_LARGEST_EXPONENT = 700.0
# These can store NaN, and sort it above every number.
_KNOW_NAN = (
    *("duckdb", "postgres", "spark", "spark2", "databricks"),
    *("snowflake", "redshift", "materialize", "risingwave"),
)


class CardCell(Cell):
    """A column that the first step tidies and hands on under its own name."""

    def _read(self, form: str, node: Node) -> Node:
        if form != ("folded" if self.feature.cuts is None else "number"):
            return super()._read(form, node)
        self.readings[self.name] = node
        return column(self.name)

    @property
    def _is_typed(self) -> bool:
        field = self.feature.field
        return not (field.is_loose or field.origin) and field.kind in (NUMBER, TIME)

    def _interval(self, values: Sequence[int]) -> Node:
        field, cuts = self.feature.field, np.asarray(self.feature.cuts).tolist()
        if self.dialect in TESTED and not (self._is_typed and field.kind == NUMBER):
            return super()._interval(values)
        if not self._is_typed:
            raise self._refusal(f"holds {field.kind} as text or in a form that differs by engine")
        number = self._read("number", self._number() if field.kind == NUMBER else self._raw())
        branches = [(is_null(number), value(values[self.feature.gap]))]
        if self.dialect == SQLITE:  # any column may hold text, which sorts above every number
            branches += [(apply(exp.EQ, call("TYPEOF", number.copy()), "text"), value(None))]
        branches += self._up_to_each_cut(number, values)
        last = value(values[len(cuts)])
        steps = np.flatnonzero(np.diff(values[: len(cuts) + 1]))
        if self.dialect in _KNOW_NAN or self.dialect == SQLITE or not len(steps):
            return case(branches, last)
        # Elsewhere a NaN, if there can be one, meets no comparison.
        above = apply(exp.GT, number.copy(), self._cut(cuts[steps[-1]]))
        return case([*branches, (above, last)], value(values[self.feature.gap]))

    def _number(self) -> Node:
        if not self._is_typed:
            return super()._number()
        if self.dialect == SQLITE:
            other = call("NULLIF", call("TRIM", self._raw()), value(""))
            return case([(self._is_numeral(), cast(self._raw(), "DOUBLE"))], other)
        if self.type == "bool":
            return cast(self._raw(), "INT")
        if self.dialect not in _KNOW_NAN:
            return cast(self._raw(), "DOUBLE") if self.type == "float32" else self._raw()
        if self.dialect in TESTED and np.asarray(self.feature.cuts).tolist() in ([], [0], [0.5]):
            return self._loose_number()  # it may be stored as a boolean
        nan = cast(value("NaN"), "DOUBLE")
        return exp.Nullif(this=cast(self._raw(), "DOUBLE"), expression=nan)

    def _cut(self, cut: float) -> Node:
        field = self.feature.field
        if not np.isfinite(cut):
            return self._real(cut)
        if field.kind == TIME and self.dialect not in TESTED:
            moment, is_naive = datetime(1970, 1, 1) + timedelta(seconds=cut), field.zone == NAIVE
            text = moment.isoformat(" ") + "+00:00" * (not is_naive)
            return cast(value(text), "TIMESTAMP" if is_naive else "TIMESTAMPTZ")
        node = _short(cut)
        if field.kind != NUMBER:
            node.add_comments([field.written(cut)])
        return node

    def _level(self, values: Sequence[int]) -> Node:
        feature, is_tested = self.feature, self.dialect in TESTED
        levels, codes = feature.field.levels or [], np.asarray(feature.codes)
        if not is_tested and all(map(is_integer, levels)):
            key = self._read("folded", self._raw())
            branches = _among(key, zip(levels, codes, strict=False), values)
            return case(
                [(is_null(key), value(values[feature.gap])), *branches], value(values[codes[-1]])
            )
        known = Spellings.of(feature, self.name, are_listed=not is_tested)
        if not is_tested:
            self._require_plain_text(values)
        folded = self._read("folded", self._folded())
        branches = [(is_null(folded), value(values[feature.gap]))]
        if known.exact:
            branches += _among(
                self._read("text", self._text()), known.exact.items(), values, self._literal
            )
        if known.trimmed:
            key = self._read("trimmed", self._trimmed())
            branches += _among(key, known.trimmed.items(), values, self._literal)
        branches += _among(folded, known.folded.items(), values, self._literal)
        if known.filled != known.other:
            is_filled = apply(exp.EQ, self._trim(folded.copy(), FILLERS), "")
            branches += [(is_filled, value(values[known.filled]))]
        if known.numbers:
            key = self._read("number", self._loose_number())
            branches += _among(key, known.numbers.items(), values, self._real)
        return case(branches, value(values[known.other]))

    def _require_plain_text(self, values: Sequence[int]) -> None:
        """Many engines compare text without regard to case, accents or spaces at the end."""
        found: dict[str, tuple[Any, int]] = {}
        for level, code in zip(self.feature.field.levels or (), self.feature.codes, strict=False):  # type: ignore[arg-type]
            if not isinstance(level, str):
                raise self._refusal(f"has levels such as {level!r}, which are no text or integers")
            letters = unicodedata.normalize("NFKD", level.strip().casefold())
            key = "".join(each for each in letters if not unicodedata.combining(each))
            twin, points = found.setdefault(key, (level, values[code]))
            if points != values[code]:
                raise self._refusal(
                    f"has the levels {twin!r} and {level!r}, which may compare equal"
                )

    def _refusal(self, cause: str) -> ValueError:
        return ValueError(
            f"Column {self.name!r} cannot be exported to {self.dialect}: it {cause}. Convert it to "
            "plain numbers, dates or distinct names, fit again, and store it with that type."
        )

    def _literal(self, text: str) -> Node:
        is_wide = self.dialect in ("tsql", "fabric") and not text.isascii()
        return exp.National(this=text) if is_wide else value(text)

    def _text(self) -> Node:
        return super()._text() if self.dialect in TESTED else self._raw()

    def _trimmed(self) -> Node:
        return super()._trimmed() if self.dialect in TESTED else exp.Trim(this=self._raw())


def _among(
    key: Node, pairs: Iterable[tuple[Any, Any]], values: Sequence[int], write: Any = value
) -> list[tuple[Node, Node]]:
    """Return a branch for each of the values, with the levels whose codes have it."""
    lists = defaultdict(list)
    for level, code in pairs:
        lists[values[code]].append(write(level))
    return [
        (exp.In(this=key.copy(), expressions=lists[each]), value(each)) for each in sorted(lists)
    ]


def _short(number: float) -> Node:
    """Every engine reads so few digits as the nearest float."""
    text = f"{number:.15g}"
    return exp.Literal(this=text, is_string=False) if float(text) == number else value(number)


def _sum(terms: list[Node]) -> Node:
    if len(terms) > _LONGEST_SUM:
        return joined(exp.Add, terms)
    return reduce(lambda left, right: exp.Add(this=left, expression=right), terms)


def _as_a_table(node: Node, dialect: str) -> Node:
    """Give each branch of a CASE one line, where sqlglot would break it at every bracket."""

    def text(part: Node) -> str:
        return str(part.sql(dialect, unsupported_level=ErrorLevel.RAISE))

    if not isinstance(node, exp.Case) or node.this:
        return node if isinstance(node, exp.Column) else exp.Var(this=text(node))
    lines = [f"WHEN {text(each.this)} THEN {text(each.args['true'])}" for each in node.args["ifs"]]
    lines += [f"ELSE {text(node.args['default'])}"] if node.args.get("default") else []
    return exp.Var(this="CASE" + "".join(f"\n  {line}" for line in lines) + "\nEND")


def add_card(
    steps: Steps, program: Program, cells: Sequence[Cell], n_reasons: int
) -> tuple[Node, dict[str, Node]]:
    """Return the log-odds of the second class, and the columns of the points and the reasons."""
    card, by_position = program.card, {cell.feature.position: cell for cell in cells}
    assert card is not None
    names, steps.lay_out = program.schema.own_names, partial(_as_a_table, dialect=steps.dialect)
    scored, flags = _score_lines(card, by_position, steps.headings("points", names))
    steps.add({alias: node for cell in cells for alias, node in cell.readings.items()})
    steps.add({alias: node for alias, node, _ in scored.values()} | flags)

    terms = [value(card.points[0]), *(column(alias) for alias, _, _ in scored.values())]
    losses = {
        j: [apply(exp.Sub, _short(round(mean, LOSS_DIGITS)), column(alias))]
        for j, (alias, _, mean) in scored.items()
    }
    for index, (line, points) in enumerate(card.pairs):
        both = [f"pair_{index}_{side}" for side in "ab"]
        terms.append(_product(value(points), both))
        for side, j in enumerate(line.masks):
            losses.setdefault(j, []).append(_pair_loss(line, points, both, side))
    shown = [alias for alias, _, _ in scored.values()]
    outputs = {alias: column(alias) for alias in ["points", *shown]}
    lost = steps.headings("lost", names)
    ranked = {j: lost[j] for j in sorted(losses) if n_reasons}
    steps.add({"points": _sum(terms)} | {ranked[j]: _sum(losses[j]) for j in ranked}, shown)
    if n_reasons:
        outputs |= _reasons(steps, ranked, program.schema.names, n_reasons, [*outputs])

    scale = card.scale
    beyond_even = apply(
        exp.Sub, cast(column("points"), "DOUBLE"), _short(float(f"{scale.even:.15g}"))
    )
    log_odds = apply(exp.Mul, beyond_even, _short(float(f"{1 / scale.per_log_odds:.15g}")))
    if (np.abs(card.points).sum() + abs(scale.even)) / abs(scale.per_log_odds) > _LARGEST_EXPONENT:
        ends = [(exp.GT, _LARGEST_EXPONENT), (exp.LT, -_LARGEST_EXPONENT)]
        log_odds = case(
            [(apply(op, log_odds.copy(), end), value(end)) for op, end in ends], log_odds
        )
    return log_odds, outputs


def _score_lines(
    card: Card, cells: dict[int, Cell], headings: list[str]
) -> tuple[dict[int, tuple[str, Node, float]], dict[str, Node]]:
    """Return each feature's heading, points and mean; and 1 or 0 for each condition of a pair."""
    by_feature = defaultdict(list)
    for line, points in zip(card.lines, card.points, strict=True):
        if len(line.masks) == 1:
            by_feature[min(line.masks)].append((line, points))
    scored, flags = {}, {}
    for j, lines in by_feature.items():
        by_bin = np.sum([points * line.masks[j] for line, points in lines], axis=0)
        mean = sum(points * line.share for line, points in lines)
        scored[j] = headings[j], cells[j].code(by_bin[cells[j].feature.bins].tolist()), mean
    for index, (line, _) in enumerate(card.pairs):
        for side, (j, mask) in zip("ab", line.masks.items(), strict=True):
            flags[f"pair_{index}_{side}"] = cells[j].code(
                (1 * mask[cells[j].feature.bins]).tolist()
            )
    return scored, flags


def _product(factor: Node, names: list[str]) -> Node:
    return reduce(lambda left, name: exp.Mul(this=left, expression=column(name)), names, factor)


def _pair_loss(line: Line, points: int, both: list[str], side: int) -> Node:
    """Return minus the Shapley value that one of its two features has in a pair's points."""
    assert line.joint is not None
    _, second_alone, first_alone, together = line.joint[0].tolist()
    shares = first_alone + together, second_alone + together
    factors = [
        (together, []),
        (-shares[1 - side], [both[side]]),
        (shares[side], [both[1 - side]]),
        (-1, both),
    ]
    terms = [_product(_short(round(points * each / 2, 9)), names) for each, names in factors]
    return exp.Paren(this=_sum(terms))


def _reasons(
    steps: Steps, losses: dict[int, str], names: list[str], n_reasons: int, carried: list[str]
) -> dict[str, Node]:
    if len(losses) > _MOST_RANKED:
        raise ValueError(
            f"The card has {len(losses):,} features, and a query ranks at most {_MOST_RANKED} as "
            "reasons. Lower max_voters, or pass n_reasons=0."
        )
    ranks, headings = {}, steps.headings("rank", names)
    for j, own in losses.items():
        is_ahead = [
            apply(exp.GTE if k < j else exp.GT, column(other), column(own))
            for k, other in losses.items()
            if k != j
        ]
        rank = _sum([value(1), *(case([(each, value(1))], value(0)) for each in is_ahead)])
        is_lost = apply(exp.GT, column(own), _short(LEAST_LOSS))
        is_scored = exp.Not(this=is_null(column("points")))
        ranks[headings[j]] = case([(exp.And(this=is_lost, expression=is_scored), rank)])
    steps.add(ranks, carried)
    return {
        f"reason_{place}": case(
            [(apply(exp.EQ, column(headings[j]), place), value(names[j])) for j in losses]
        )
        or value(None)
        for place in range(1, n_reasons + 1)
    }
