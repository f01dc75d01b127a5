"""Settle how a column is read. Its declared type decides, and only text is looked into."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from .._utils._arrays import LARGEST_EXACT_INTEGER, Array, PerRow
from . import _cells as cells
from ._cells import NUMBER, SPACES, TIME, Reading, bare, holds_no_value, saveable
from ._columns import CATEGORICAL, LOOSE, RANK, Column
from ._field import AS_NAMES, EMPTY, Field
from ._notation import CURRENCY, WAYS, Notation, Parsed, masked, parse
from ._notes import Note, notify, quoted

# Up to this many distinct numerals may well be codes, which the user made text on purpose.
_FEW_NUMERALS = 20
# Whole numbers with more suffixes than this are names, as are those with a letter that is no unit.
_FEW_UNITS = 5
_LEAST_SHARE_READ = 0.9
_VALUES_PROBED_FOR_A_KIND = 200
# In seconds. Of the years of a century that a column lacks, this part at each end belongs to it.
_CENTURY = 36525 * 86400
_SURE_PART = 0.2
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
_NUMBERED_NAME = re.compile(r"([^\W\d_]+) ?\d+")
# Such as 5 3/4, 2h 30m, 5'11", 10 to 20 or <5. A bare 10-20 or 10/20 is as often an ID.
_AMOUNT_IN_A_RANGE = r"[$£€]?\d[\d.,]*[kKM%]?"
_IN_PARTS = re.compile(
    r"\d+ \d+/\d+|\d+ ?[a-z]+(,? \d+ ?[a-z]+)+|\d+['′] ?\d+[\"″]?"
    rf"|({_AMOUNT_IN_A_RANGE}( - | to | ?[–±] ?|-(?=[$£€]))|[<>≤≥]=? ?){_AMOUNT_IN_A_RANGE}"
)


def infer_field(
    column: Column, weights: PerRow | None, max_categories: int, *, marked: bool
) -> Field:
    """A `marked` column is categorical whatever its type."""
    if column.is_ordered and not marked:
        return _ordered_field(column, declared_field(column), column.numbers())
    if column.kind == RANK and not marked:
        return Field(RANK, [saveable(category) for category in column.order()], unlisted=0.0)
    is_loose = column.kind == LOOSE and not marked
    numbers = column.boxed_numbers if is_loose else None
    if numbers is not None:
        return _ordered_field(column, Field(is_loose=True, notation=Notation([".", ","])), numbers)
    if not column.distinct[1]:
        return Field(EMPTY)

    field = _written_field(column) if is_loose else None
    if field:
        return _ordered_field(column, field, field.numbers(column))
    field = frequent_categories(column, weights, max_categories, fold=is_loose)
    counts = _counts(column)
    n_values = len(counts)
    n_rows = counts.sum()
    n_singles = (counts == 1).sum()
    is_useless = n_singles > n_rows / 2 or (is_loose and (field.unlisted or 0) > 0.5)
    if is_useless and n_values > _FEW_NUMERALS and not marked:
        probed = column.distinct[1][:_VALUES_PROBED_FOR_A_KIND] if is_loose else []
        in_parts = [v for v in probed if _IN_PARTS.fullmatch(str(v))]
        if 2 * len(in_parts) > len(probed):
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


def _ordered_field(column: Column, field: Field, numbers: PerRow) -> Field:
    present = ~np.isnan(numbers)
    if not present.any():
        return Field(EMPTY)
    if field.zone == cells.LOCAL:
        return replace(field, zone_name=_zone_name(column.data[int(present.argmax())]))
    if field.kind == NUMBER and np.nanmax(np.abs(numbers)) > LARGEST_EXACT_INTEGER // 2:
        middle = column.data[int(np.argsort(numbers)[present.sum() // 2])]
        if isinstance(middle, float | np.floating):
            origin = 0
        else:
            origin = cells.exact_integer(middle) or 0
        is_large = abs(origin) > LARGEST_EXACT_INTEGER // 2
        return replace(field, origin=origin if is_large else 0)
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
    if _are_plainly_names(values):
        return None

    # Are enough of the cells meant as numbers or dates?
    parsed = {value: parse(value) for value in values}
    parsed = {value: each for value, each in parsed.items() if each.readings}
    meant = [value for value in values if value in parsed or _DATE_LIKE.fullmatch(str(value))]
    share_of_values = len(meant) / len(values)
    share_of_rows = sum(counts[value] for value in meant) / sum(counts[value] for value in values)
    has_many = len(meant) > _FEW_NUMERALS
    texts = [value.strip(SPACES) for value in meant if isinstance(value, str)]

    # Whole numbers, alone or with a word, are often names: "store 17", "12A", a ticket's number.
    is_telling = has_many and any(
        re.search(r"\d[-/.,:]\d", text) for text in texts[:_VALUES_PROBED_FOR_A_KIND]
    )
    least_share = 0.5 if is_telling else _LEAST_SHARE_READ
    if max(share_of_values, share_of_rows) < least_share or _are_codes(texts):
        return None

    # Is what stands around them a unit, or a part of a name?
    units = Counter(each.unit for each in parsed.values())
    unit = _commonest_unit(units)
    usual = next((each for each in parsed.values() if each.unit == unit), Parsed({}))
    if _are_parts_of_names(usual.prefix, units) and (usual.prefix.isalpha() or not is_telling):
        return None

    # Does one notation read them all?
    kind, ways = _commonest_ways(parsed.values())
    example = next((text for text in texts if not _STANDARD.fullmatch(text)), "")
    first = Notation(ways[:1], usual.prefix, usual.suffix, example)
    readings = {value: first.read(each) for value, each in parsed.items()}
    read = {value: each for value, each in readings.items() if each and each.kind == kind}
    odd = [value for value in values if value not in read]
    if not (has_many or (kind == TIME and read)):
        # Only a mark for a missing value, a unit or the like explains why so few numbers came as
        # text.
        is_explained = example or len(values) < len(counts) or all(map(cells.is_truth, texts))
        if odd or (kind == NUMBER and not is_explained):
            return None
    if odd:
        raise _mixed_notations(column.name, kind, odd, list(read))

    # Of the ways that read every cell, keep those that the column as a whole allows.
    all_have_points = all(map(_has_thousands_or_is_zero, read, read.values()))
    could_be_thousands = ways == [".", ","] and all_have_points
    ways = _settled(column.name, ways, list(parsed.items()), unit)
    if not example and kind == NUMBER and "." not in ways:
        example = texts[0]
    needs_a_point = could_be_thousands and ways == ["."]
    notation = replace(first, ways=ways, example=masked(example), needs_a_point=needs_a_point)
    if kind == TIME:
        notation = replace(notation, sure_times=_sure_times(column.name, notation, parsed))
    zone = min(reading.zone for reading in read.values())  # local, else naive, else UTC
    return Field(kind, zone=zone, is_loose=True, notation=notation)


def _are_plainly_names(values: list[Any]) -> bool:
    """Judge by the first few, which spares reading thousands of them."""
    first = values[:_VALUES_PROBED_FOR_A_KIND]
    if not any(parse(value).readings or _DATE_LIKE.fullmatch(str(value)) for value in first):
        return True
    return len(values) > _VALUES_PROBED_FOR_A_KIND and all(map(_is_numbered_name, first))


def _commonest_unit(units: Counter[str]) -> str:
    """A currency comes before any other."""

    def rank(unit: str) -> tuple[bool, int, str]:
        return bool(CURRENCY.fullmatch(unit)), units[unit], unit

    return max(units, key=rank, default="")


def _are_parts_of_names(prefix: str, units: Counter[str]) -> bool:
    is_worded = bool(prefix) and not CURRENCY.fullmatch(prefix.strip().casefold())
    is_lettered = len(units) > 1 and any(re.fullmatch("[ac-fh-jn-z]", unit) for unit in units)
    return is_worded or is_lettered or len(units) > _FEW_UNITS


def _commonest_ways(parsed: Iterable[Parsed]) -> tuple[str, list[str]]:
    """Return the kind of value and the ways to read it that take the most cells."""
    votes: Counter[tuple[str, str]] = Counter()
    for each in parsed:
        votes.update((reading.kind, way) for way, reading in each.readings.items())
    (kind, _), most = max(votes.items(), key=lambda item: item[1], default=((TIME, ""), 0))
    return kind, [way for way in WAYS if votes[kind, way] == most]


def _mixed_notations(name: str, kind: str, odd: list[Any], read: list[Any]) -> ValueError:
    others = f" as well as {quoted(read)}" if read else ""
    years = "years with four digits, " if kind == TIME else ""
    return ValueError(
        f"Column {name!r} looks like {kind}, but no one notation reads {quoted(odd)}{others}. "
        f"Write its cells alike, {years}and those without a value as missing; or convert it to "
        f"{kind}. {AS_NAMES}."
    )


def _has_thousands_or_is_zero(cell: Any, reading: Reading) -> bool:
    return not reading.value or (isinstance(cell, str) and "." in cell)


def _sure_times(name: str, notation: Notation, parsed: dict[Any, Parsed]) -> list[float]:
    """Return the times that lie far nearer to the column's than they would a century away."""
    times = np.sort([each.readings[notation.ways[0]].value for each in parsed.values()])
    outside = _CENTURY - np.ptp(times)
    guessed = [cell for cell, each in parsed.items() if each.has_short_year]
    if guessed and np.diff(times).max(initial=0) > outside:
        raise ValueError(
            f"Column {name!r} has years of two digits, as in {quoted(guessed)}, and they may be of "
            f"either century. Write them with four, or convert it to dates. {AS_NAMES}."
        )
    margin = max(outside, 0) * _SURE_PART
    return [float(times[0] - margin), float(times[-1] + margin)]


def _is_numbered_name(value: Any) -> bool:
    """Such as "store 17" or "C0042"."""
    found = _NUMBERED_NAME.fullmatch(value) if isinstance(value, str) else None
    return found is not None and not CURRENCY.fullmatch(found[1].casefold()) and not _is_date(value)


def _is_date(text: str) -> bool:
    return any(reading.kind == TIME for reading in parse(text).readings.values())


def _are_codes(texts: list[str]) -> bool:
    digits = [text for text in texts if text.isdecimal()]
    is_padded = any(len(text) > 1 and text[0] == "0" for text in digits)
    have_one_length = len(set(map(len, digits))) == 1
    return is_padded and have_one_length and 2 * len(digits) > len(texts)


def _settled(name: str, ways: list[str], parsed: list[tuple[Any, Parsed]], unit: str) -> list[str]:
    """Of ways that each read every cell, return those that the column as a whole allows."""
    if len(ways) == 1:
        return ways
    by_way = {way: np.array([each.readings[way].value for _, each in parsed]) for way in ways}
    differs = np.any([by_way[way] != by_way[ways[0]] for way in ways], axis=0)
    if not differs.any():
        return ["."] if {"$", "£"} & set(unit) else ways

    disputed = [str(value) for (value, _), each in zip(parsed, differs, strict=True) if each]
    if ways == [".", ","]:
        mark, *others = set(",.") & set("".join(disputed))
        has_whole = by_way["."][~differs].any()
        # No format writes both 950 and 1,640 with a decimal comma.
        if has_whole and not others and any(re.search(r"[.,]\d\d0", each) for each in disputed):
            return [",.".replace(mark, "")]
        # Money seldom has three decimals.
        is_decimal = mark == "." and not has_whole and not CURRENCY.fullmatch(unit)
        if not others and (is_decimal or (mark == "," and {"$", "£"} & set(unit))):
            return ["."]
    else:
        # A way that takes the days of the month for years finds all the years from 2001 to 2031.
        years = {w: by_way[w].astype("M8[s]").astype("M8[Y]").astype(int) + 1970 for w in ways}
        left = [way for way in ways if set(years[way]) != set(range(2001, 2032))]
        if len(left) == 1:
            return left
    raise ValueError(
        f"Column {name!r} can be read with {' or with '.join(WAYS[way] for way in ways)}, and "
        f"that changes {quoted(disputed)}. Convert it, with pandas.to_datetime(format=...) or "
        f"read_csv(thousands=..., decimal=...) for instance. {AS_NAMES}."
    )


def frequent_categories(
    column: Column, weights: PerRow | None, limit: int, *, trim: bool = True, fold: bool = False
) -> Field:
    """List the heaviest categories in order of value.

    To `trim` is to ignore the spaces around text, and to `fold` its case too.
    """
    codes, values = column.distinct
    masses = np.bincount(codes + 1, weights, len(values) + 1)[1:]
    spellings: defaultdict[Any, defaultdict[Any, float]] = defaultdict(partial(defaultdict, float))
    counts: defaultdict[Any, int] = defaultdict(int)
    for value, mass, count in zip(values, masses.tolist(), _counts(column).tolist(), strict=True):
        category = saveable(value.strip(SPACES) if trim and isinstance(value, str) else value)
        key = category
        # Single letters are often codes in which case matters.
        if fold and isinstance(category, str):
            if len(category.strip()) > 1:
                key = (bare(category),)
            else:
                key = category.strip()
        if key != "" or not trim:
            spellings[key][category] += mass
            counts[key] += count

    def by_value(value: Any) -> tuple[bool, Any]:
        return isinstance(value, str), value

    def by_mass(mass: float, value: Any) -> tuple[float, Any]:
        # Rounding makes a tie a tie whatever order the weights were added in.
        return -round(mass, 9), by_value(value)

    def heaviest_spelling(key: Any) -> Any:
        return min(spellings[key], key=lambda spelling: by_mass(spellings[key][spelling], spelling))

    names = {key: heaviest_spelling(key) for key in spellings}
    ranked = sorted(names, key=lambda key: by_mass(sum(spellings[key].values()), names[key]))
    listed = ranked[:limit]
    aliases = {each: names[key] for key in listed for each in spellings[key] if each != names[key]}
    # A category that was seen once stands for those not yet seen (Good and Turing).
    n_recurring = sum(counts[key] for key in listed if counts[key] > 1)
    unlisted = 1 - n_recurring / (sum(counts.values()) or 1)
    categories = sorted(map(names.__getitem__, listed), key=by_value)
    return Field(CATEGORICAL, categories, unlisted, aliases=aliases or None)
