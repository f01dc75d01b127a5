"""Settle how a column is read. Its declared type decides, and only text is looked into."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from .._utils import Array
from . import _cells as cells
from ._cells import NUMBER, SPACES, TIME, bare, holds_no_value, saveable
from ._columns import CATEGORY, LOOSE, RANK, Column
from ._fields import AS_NAMES, EMPTY, Field
from ._notation import CURRENCY, WAYS, Notation, Parsed, parse
from ._notes import Note, notify, quoted

# Up to this many distinct numerals may well be codes, which the user made text on purpose.
_FEW_VALUES = 20
# Whole numbers with more suffixes than this are names, as are those with a letter that is no unit.
_FEW_UNITS = 5
_NEARLY_ALL, _PROBED = 0.9, 200
_LARGEST_EXACT_INTEGER = 1 << 53
_STANDARD = re.compile(
    rf"{cells.NUMERAL}|(?i:true|false|[+-]?inf(inity)?)|{cells.ISO_CLOCK}"
    rf"|\d{{4}}-\d\d-\d\d([ T]{cells.ISO_CLOCK}{cells.ISO_ZONE}?)?",
    re.ASCII,
)
# With a time of day, in three parts, or a week, but in no notation that we read.
_DATE_LIKE = re.compile(
    r".{0,24}\d:[0-5]\d(:\d\d|[^:\d]|$).{0,24}|\d\d?[-/. ]+(\d\d?|[^\W\d]+)[-/. ]+(19|20)?\d\d"
    r"|(19|20)\d\d\W?W\d\d"
)
# Such as 5 3/4, 2h 30m, 5'11", 10 to 20 or <5. A bare 10-20 or 10/20 is as often an ID.
_AMOUNT = r"[$£€]?\d[\d.,]*[kKM%]?"
_IN_PARTS = re.compile(
    r"\d+ \d+/\d+|\d+ ?[a-z]+(,? \d+ ?[a-z]+)+|\d+['′] ?\d+[\"″]?"
    rf"|({_AMOUNT}( - | to | ?[–±] ?|-(?=[$£€]))|[<>≤≥]=? ?){_AMOUNT}"
)


def infer_field(column: Column, weights: Array | None, max_levels: int, *, marked: bool) -> Field:
    """A `marked` column is categorical whatever its type."""
    if column.is_ordered and not marked:
        return _ordered_field(column, declared_field(column), column.numbers())
    if column.kind == RANK and not marked:
        return Field(RANK, [saveable(level) for level in column.order()], unlisted=0.0)
    is_loose = column.kind == LOOSE and not marked
    if is_loose and (numbers := column.boxed_numbers) is not None:
        return _ordered_field(column, Field(is_loose=True, notation=Notation([".", ","])), numbers)
    if not column.distinct[1]:
        return Field(EMPTY)
    if is_loose and (field := _written_field(column)):
        return _ordered_field(column, field, field.numbers(column))
    field = frequent_levels(column, weights, max_levels, fold=is_loose)
    n_values, n_rows = len(counts := _counts(column)), counts.sum()
    is_useless = (counts == 1).sum() > n_rows / 2 or (is_loose and (field.unlisted or 0) > 0.5)
    if is_useless and n_values > _FEW_VALUES and not marked:
        probed = column.distinct[1][:_PROBED] if is_loose else []
        if 2 * len(in_parts := [v for v in probed if _IN_PARTS.fullmatch(str(v))]) > len(probed):
            raise ValueError(
                f"Column {column.name!r} looks like ranges or quantities in several parts, such as "
                f"{quoted(in_parts)}. Convert each to one number. {AS_NAMES}."
            )
        cause = (
            f"has {n_values:,} distinct values in {n_rows:,} rows, such as "
            f"{quoted(column.distinct[1])}: too many to be of use as categories"
        )
        cure = "Drop it if it is an ID, vectorise it inside voters= if it is prose, or group them"
        notify(Note(column.name, cause, cure))
    return replace(field, is_loose=is_loose)


def declared_field(column: Column) -> Field:
    return Field(column.kind, zone=column.zone if column.kind == TIME else "")


def _ordered_field(column: Column, field: Field, numbers: Array) -> Field:
    if not (present := ~np.isnan(numbers)).any():
        return Field(EMPTY)
    if field.zone == cells.LOCAL:
        return replace(field, zone_name=_zone_name(column.data[int(present.argmax())]))
    if field.kind == NUMBER and np.nanmax(np.abs(numbers)) > _LARGEST_EXACT_INTEGER // 2:
        middle = column.data[int(np.argsort(numbers)[present.sum() // 2])]
        origin = 0 if isinstance(middle, float | np.floating) else cells.exact_integer(middle) or 0
        return replace(field, origin=origin * (abs(origin) > _LARGEST_EXACT_INTEGER // 2))
    return field


def _zone_name(cell: Any) -> str:
    if isinstance(cell, datetime):
        return getattr(cell.tzinfo, "key", getattr(cell.tzinfo, "zone", "")) or f"{cell:%z}"
    offset = re.search(r":\d\d\S*? ?\D*([+-]\d\d):?(\d\d)?\s*$", str(cell))
    return "".join(offset.groups("00")) if offset else ""


def _counts(column: Column) -> Array:
    codes, values = column.distinct
    return np.bincount(codes + 1, minlength=len(values) + 1)[1:]


def _written_field(column: Column) -> Field | None:
    """Return the field if the cells are meant as ordered values, and refuse any doubt."""
    counts = dict(zip(column.distinct[1], _counts(column).tolist(), strict=True))
    values = [value for value in counts if not holds_no_value(value)]
    if not any(parse(v).readings or _DATE_LIKE.fullmatch(str(v)) for v in values[:_PROBED]):
        return None
    parsed = {value: each for value in values if (each := parse(value)).readings}
    meant = [value for value in values if value in parsed or _DATE_LIKE.fullmatch(str(value))]
    n_meant, n_rows = (sum(counts[value] for value in each) for each in (meant, values))
    share, has_many = max(len(meant) / len(values), n_meant / n_rows), len(meant) > _FEW_VALUES
    texts = [value.strip(SPACES) for value in meant if isinstance(value, str)]
    # Whole numbers, alone or with a word, are often names: "store 17", "12A", a ticket's number.
    is_telling = has_many and any(re.search(r"\d[-/.,:]\d", text) for text in texts[:_PROBED])
    if share < (0.5 if is_telling else _NEARLY_ALL) or _are_codes(texts):
        return None
    units = Counter(each.unit for each in parsed.values())
    unit = max(units, key=lambda u: (bool(CURRENCY.fullmatch(u)), units[u], u), default="")
    usual = next((each for each in parsed.values() if each.unit == unit), Parsed({}))
    is_worded = usual.prefix and not CURRENCY.fullmatch(usual.prefix.strip().casefold())
    is_lettered = len(units) > 1 and any(re.fullmatch("[ac-fh-jn-z]", each) for each in units)
    are_names = is_worded or is_lettered or len(units) > _FEW_UNITS
    if are_names and (usual.prefix.isalpha() or not is_telling):
        return None
    votes = Counter((r.kind, way) for each in parsed.values() for way, r in each.readings.items())
    (kind, _), most = max(votes.items(), key=lambda each: each[1], default=((TIME, ""), 0))
    ways = [way for way in WAYS if votes[kind, way] == most]
    example = next((text for text in texts if not _STANDARD.fullmatch(text)), "")
    first = Notation(ways[:1], usual.prefix, usual.suffix, example)
    read = {v: r for v, each in parsed.items() if (r := first.read(each)) and r.kind == kind}
    odd = [value for value in values if value not in read]
    if not (has_many or (kind == TIME and read)):
        # Only a mark for a gap, a unit or the like explains why so few numbers came as text.
        is_explained = example or len(values) < len(counts) or all(map(cells.is_truth, texts))
        if odd or (kind == NUMBER and not is_explained):
            return None
    if odd:
        raise ValueError(
            f"Column {column.name!r} looks like {kind}, but no one notation reads {quoted(odd)}"
            f"{f' as well as {quoted(read)}' * bool(read)}. Write its cells alike, "
            f"{'years with four digits, ' * (kind == TIME)}and those without a value as missing; "
            f"or convert it to {kind}. {AS_NAMES}."
        )
    ways = _settled(column.name, ways, [*parsed.items()], unit)
    example = example or (texts[0] if kind == NUMBER and "." not in ways else "")
    zone = min(reading.zone for reading in read.values())  # local, else naive, else UTC
    notation = replace(first, ways=ways, example=example)
    return Field(kind, zone=zone, is_loose=True, notation=notation)


def _are_codes(texts: list[str]) -> bool:
    digits = [text for text in texts if text.isdecimal()]
    is_padded = any(len(text) > 1 and text[0] == "0" for text in digits)
    return is_padded and len({*map(len, digits)}) == 1 and 2 * len(digits) > len(texts)


def _settled(name: str, ways: list[str], parsed: list[tuple[Any, Parsed]], unit: str) -> list[str]:
    """Of ways that each read every cell, return those that the column as a whole allows."""
    if len(ways) == 1:
        return ways
    by_way = {way: np.array([each.readings[way].value for _, each in parsed]) for way in ways}
    differs = np.any([by_way[way] != by_way[ways[0]] for way in ways], axis=0)
    if not differs.any():
        return ["."] if {"$", "£"} & {*unit} else ways
    disputed = [str(value) for (value, _), each in zip(parsed, differs, strict=True) if each]
    if ways == [".", ","]:
        (mark, *others), has_whole = {*",."} & {*"".join(disputed)}, by_way["."][~differs].any()
        # No format writes both 950 and 1,640 with a decimal comma.
        if has_whole and not others and any(re.search(r"[.,]\d\d0", each) for each in disputed):
            return [",.".replace(mark, "")]
        if not others and (not has_whole if mark == "." else {"$", "£"} & {*unit}):
            return ["."]
    else:
        # A way that takes the days of the month for years finds all the years from 2001 to 2031.
        years = {w: by_way[w].astype("M8[s]").astype("M8[Y]").astype(int) + 1970 for w in ways}
        if len(left := [way for way in ways if {*years[way]} != {*range(2001, 2032)}]) == 1:
            return left
    raise ValueError(
        f"Column {name!r} can be read with {' or with '.join(WAYS[way] for way in ways)}, and "
        f"that changes {quoted(disputed)}. Convert it, with pandas.to_datetime(format=...) or "
        f"read_csv(thousands=..., decimal=...) for instance. {AS_NAMES}."
    )


def frequent_levels(
    column: Column, weights: Array | None, limit: int, *, trim: bool = True, fold: bool = False
) -> Field:
    """List the heaviest levels in order of value.

    To `trim` is to ignore the spaces around text, and to `fold` its case too.
    """
    codes, values = column.distinct
    masses = np.bincount(codes + 1, weights, len(values) + 1)[1:]
    spellings: defaultdict[Any, defaultdict[Any, float]] = defaultdict(partial(defaultdict, float))
    counts: defaultdict[Any, int] = defaultdict(int)
    for value, mass, count in zip(values, masses.tolist(), _counts(column).tolist(), strict=True):
        key = level = saveable(value.strip(SPACES) if trim and isinstance(value, str) else value)
        # Single letters are often codes in which case matters.
        if fold and isinstance(level, str):
            key = (bare(level),) if len(level.strip()) > 1 else level.strip()
        if key != "" or not trim:
            spellings[key][level] += mass
            counts[key] += count

    def by_value(value: Any) -> tuple[bool, Any]:
        return isinstance(value, str), value

    def by_mass(mass: float, value: Any) -> tuple[float, Any]:
        # Rounding makes a tie a tie whatever order the weights were added in.
        return -round(mass, 9), by_value(value)

    names = {key: min(map(by_mass, s.values(), s))[1][1] for key, s in spellings.items()}
    listed = sorted(names, key=lambda key: by_mass(sum(spellings[key].values()), names[key]))[
        :limit
    ]
    aliases = {each: names[key] for key in listed for each in spellings[key] if each != names[key]}
    # A level that was seen once stands for those not yet seen (Good and Turing).
    unlisted = 1 - sum(counts[key] for key in listed if counts[key] > 1) / (
        sum(counts.values()) or 1
    )
    levels = sorted(map(names.__getitem__, listed), key=by_value)
    return Field(CATEGORY, levels, unlisted, aliases=aliases or None)
