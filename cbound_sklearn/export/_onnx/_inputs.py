"""The inputs of the graph, and the code of each feature on each row."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from onnx import ValueInfoProto

from ..._data._cells import CLOCK, DURATION, SPACES, TIME
from ..._data._schema import Schema
from ..._utils._arrays import LARGEST_EXACT_INTEGER, Array, row_chunks
from ..._utils._checks import require
from .._features import Feature
from .._program import Program
from .._spellings import FILLERS, NUMBER_WORDS, Spellings
from .._trees import CellCodes, DateCodes
from ._graph import ROW_AXIS, Graph, declare

MATRIX = "X"

_TEXT = np.dtype(object)

_DOUBLE = np.dtype(np.float64)

_MOST_IN_A_PATTERN = 2000

# A runtime stops the whole batch at a numeral that is too large or small for a float.
_CASTABLE = "[+-]?([0-9]{1,99}([.][0-9]{0,99})?|[.][0-9]{1,99})([eE][+-]?[0-9]{1,2})?"


class GraphInputs:
    def __init__(self, program: Program, dtype: Any) -> None:
        schema = program.schema
        self.features = program.features
        chosen = None if dtype is None else np.dtype(dtype)
        is_valid = chosen is None or (chosen.kind in "biuf" and chosen.itemsize <= 8)
        require(is_valid, "dtype", dtype, "None, or a type of numbers such as float64")
        self.schema = schema
        self.types = [
            _input_type(schema, j, chosen, had) for j, had in enumerate(program.had_missing)
        ]
        for feature in self.features:
            position = feature.position
            _require_exact_integers(feature, self.types[position], schema.own_names[position])

        is_array = isinstance(schema.types, str)
        if schema.types is None:  # then only the names tell
            is_array = schema.own_names == [f"x{j}" for j in range(schema.n_columns)]
        self.is_matrix = is_array and len(set(self.types)) == 1 and self.types[0] != _TEXT
        self.names = [MATRIX] if self.is_matrix else schema.own_names
        if "" in self.names or len(set(self.names)) < len(self.names):
            raise ValueError("ONNX needs a distinct name for each column, and none may be empty.")

    def declared(self) -> list[ValueInfoProto]:
        width = self.schema.n_columns if self.is_matrix else 1
        pairs = zip(self.names, self.types, strict=False)
        return [declare(name, dtype, [ROW_AXIS, width]) for name, dtype in pairs]

    def codes(self, graph: Graph) -> str:
        """Return integers of shape (n_features, n_rows)."""
        ordered = [each for each in self.features if each.cuts is not None]
        named = [each for each in self.features if each.cuts is None]
        blocks = [_intervals(graph, self._numbers(graph, ordered), ordered)] if ordered else []
        blocks += [self._category(graph, each) for each in named]
        order = np.argsort([each.position for each in ordered + named])
        by_feature = graph("Transpose", graph("Concat", *blocks, axis=1))
        return graph("Gather", by_feature, order)

    def derived_codes(self, graph: Graph, derived: CellCodes | DateCodes, codes: str) -> str:
        """Return integers of shape (1, n_rows), given the `codes` of the features."""
        if isinstance(derived, CellCodes):
            inputs = graph("Transpose", graph("Gather", codes, derived.features))
            cells = graph("ReduceSum", graph("Mul", inputs, derived.factors), [1])
            return graph("Transpose", _find(graph, cells, derived.codes, derived.unlisted))
        seconds = self._number(graph, self.features[derived.feature])
        units = graph("Floor", graph("Div", seconds, float(derived.unit_seconds)))
        is_known = graph("Less", graph("Abs", units), np.inf)
        whole = graph.cast(graph("Where", is_known, units, 0.0), np.int64)
        found = graph("Gather", derived.codes, graph("Mod", whole, len(derived.codes)))
        return graph("Transpose", graph("Where", is_known, found, derived.missing))

    def _column(self, graph: Graph, feature: Feature) -> str:
        if self.is_matrix:
            return graph("Gather", MATRIX, [feature.position], axis=1)
        return self.names[feature.position]

    def _numbers(self, graph: Graph, features: list[Feature]) -> str:
        if self.is_matrix and not any(each.field.origin for each in features):
            positions = [each.position for each in features]
            return graph.cast(graph("Gather", MATRIX, positions, axis=1), _DOUBLE)
        return graph("Concat", *(self._number(graph, each) for each in features), axis=1)

    def _number(self, graph: Graph, feature: Feature) -> str:
        column = self._column(graph, feature)
        origin = feature.field.origin
        if not origin or self.types[feature.position] != np.int64:
            return graph("Sub", graph.cast(column, _DOUBLE), float(origin))
        # By halves, whose differences cannot overflow and are exact as floats.
        whole = graph.cast(column, np.int64)
        base = 1 << 32
        low = graph("Mod", whole, base)
        high = graph("Div", graph("Sub", whole, low), base)
        origin_high, origin_low = divmod(origin, base)
        upper = graph.cast(graph("Sub", high, origin_high), _DOUBLE)
        lower = graph.cast(graph("Sub", low, origin_low), _DOUBLE)
        return graph("Add", graph("Mul", upper, float(base)), lower)

    def _category(self, graph: Graph, feature: Feature) -> str:
        known = Spellings.of(feature, self.schema.own_names[feature.position])
        column = self._column(graph, feature)
        dtype = self.types[feature.position]
        if dtype == _TEXT:
            return _text_category(graph, column, known)
        if dtype.kind in "iu":
            assert feature.codes is not None
            exact = {int(each): code for each, code in known.numbers.items() if each.is_integer()}
            categories = zip(feature.field.categories or (), feature.codes.tolist(), strict=False)
            exact |= {category: code for category, code in categories if type(category) is int}
            return _find(graph, graph.cast(column, np.int64), exact, known.other)
        numbers = graph.cast(column, _DOUBLE)
        found = _find(graph, numbers, known.numbers, known.other)
        return graph("Where", graph("IsNaN", numbers), feature.missing_code, found)


def _input_type(schema: Schema, position: int, chosen: Any, has_missing: bool) -> np.dtype[Any]:
    field = schema[position]
    seen = schema.type_of(position)
    categories = field.categories or []
    if not seen and field.categories is not None:
        if any(isinstance(category, str) for category in categories):
            return _TEXT
        seen = np.array(categories).dtype.name
    if field.kind in (TIME, DURATION, CLOCK):
        return _DOUBLE
    dtype = np.dtype(seen or _DOUBLE)
    if chosen is not None:
        return chosen
    return _DOUBLE if has_missing and dtype.kind != "f" else dtype


def _require_exact_integers(feature: Feature, dtype: np.dtype[Any], name: str) -> None:
    given = [feature.field.origin, *(feature.field.categories or ())]
    largest = max(abs(each) for each in given if type(each) is int)
    if largest > LARGEST_EXACT_INTEGER and dtype not in (np.int64, _TEXT):
        raise ValueError(
            f"Column {name!r} cannot be exported to ONNX as {dtype}: integers as large as its own "
            "need int64, which cannot hold a missing value."
        )


def _count_below(graph: Graph, values: str, ends: list[Array]) -> str:
    """Bisect, for each column of `values`, to count its `ends` that are less than the value."""
    width = 1 << max(map(len, ends)).bit_length()
    top = np.inf if ends[0].dtype.kind == "f" else np.iinfo(np.int64).max
    padded = np.concatenate([np.pad(e, (0, width - len(e)), constant_values=top) for e in ends])
    table = graph.constant(padded)
    starts = width * np.arange(len(ends))
    at = graph("Expand", starts, graph("Shape", values))
    for step in 2 ** np.arange(width.bit_length() - 1)[::-1]:
        end = graph("Gather", table, graph("Add", at, step - 1))
        exceeds = graph("Greater", values, end)
        at = graph("Where", exceeds, graph("Add", at, step), at)
    return graph("Sub", at, starts)


def _intervals(graph: Graph, numbers: str, features: list[Feature]) -> str:
    below = _count_below(graph, numbers, [np.asarray(each.cuts) for each in features])
    return graph("Where", graph("IsNaN", numbers), [each.missing_code for each in features], below)


def _find(graph: Graph, values: str, codes: dict[Any, int], default: int) -> str:
    if not codes:
        return graph("Expand", default, graph("Shape", values))
    keys = np.array(sorted(codes))
    at = _count_below(graph, values, [keys[:-1]])
    is_found = graph("Equal", values, graph("Gather", keys, at))
    found_codes = graph("Gather", [codes[k] for k in keys.tolist()], at)
    return graph("Where", is_found, found_codes, default)


def _text_category(graph: Graph, text: str, known: Spellings) -> str:
    spaces = f"[{_escaped(SPACES)}]*"

    def matches(pattern: str) -> str:
        return graph("RegexFullMatch", text, pattern=pattern)

    def look_up(codes: dict[str, int], template: str, default: str) -> str:
        """ONNX cannot trim or fold text, so match a pattern for each bit of the code."""
        if not codes:
            return default
        if len(codes) > _MOST_IN_A_PATTERN:  # the engine would refuse to compile it
            pairs = sorted(codes.items(), key=lambda pair: pair[1])
            for some in row_chunks(len(pairs), _MOST_IN_A_PATTERN):
                default = look_up(dict(pairs[some]), template, default)
            return default
        found = graph.constant(0)
        for place in range(max(codes.values()).bit_length()):
            bit = 1 << place
            having = [key for key, code in codes.items() if code & bit]
            if having:
                has_bit = graph.cast(matches(template.replace("…", _any_of(having))), np.int64)
                found = graph("Add", found, graph("Mul", has_bit, bit))
        return graph("Where", matches(template.replace("…", _any_of(codes))), found, default)

    padded = f"{spaces}…{spaces}"
    found = graph.constant(known.other)
    if known.numbers:
        is_numeral = matches(rf"\s*{_CASTABLE}{spaces}")
        numeral = graph("Where", is_numeral, text, np.array("NaN", dtype=object))
        found = _find(graph, graph.cast(numeral, _DOUBLE), known.numbers, known.other)
    words = {word: known.numbers[n] for word, n in NUMBER_WORDS.items() if n in known.numbers}
    found = graph("Where", matches(f"[{_escaped(SPACES + FILLERS)}]*"), known.filled, found)
    found = look_up(words | known.folded, f"(?i){padded}", found)
    return look_up(known.exact, "…", look_up(known.trimmed, padded, found))


def _any_of(texts: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(_escaped, texts))})"


def _escaped(text: str) -> str:
    return "".join(c if c.isascii() and c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text)
