"""Read numbers and dates as people write them, such as $1,244.83 or 29/06/2023."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from .._utils._saving import saved_as
from ._cells import CLOCK, DURATION, NUMBER, Reading, read_cell

# A way is a decimal mark, or an order of year, month and day.
WAYS = {".": "a decimal point", ",": "a decimal comma"}
WAYS |= {"dmy": "the day first", "mdy": "the month first", "ymd": "the year first"}

_SYMBOLS = "$¢-¥฿₠-₿"
_LETTER = r"[^\W\d_]"
# Feet and inches, or what a spreadsheet puts around a number to keep it as text.
_QUOTES = "'\"′″"
CURRENCY = re.compile(
    rf".*[{_SYMBOLS}].*|r[mps]?\.|rs|kr|zł|aed|aud|brl|cad|chf|cny|czk|dkk|eur|gbp|hkd|huf|idr|ils"
    r"|inr|jpy|krw|mxn|ngn|nok|nzd|pln|rub|sar|sek|sgd|thb|try|usd|zar"
)
# A number without one of these may be on another scale: is 0.5 half, or half a per cent?
SCALE = re.compile(r".*[%‰].*|.*(?<![a-z])(k|m|mm|mn|mio|b|bn|bp|pct|percent|thousand|.*illion)\.?")
_QUANTITY = re.compile(
    rf"([-+(]*)((?:{_LETTER}{{1,8}}\.?|[~≈={_QUOTES}]{{1,2}})?[{_SYMBOLS}]?\s*)([-+(]*)"
    r"([.,]?\d(?:[\d.,'’\s]*\d)?(?:[eE][-+]?\d+)?)([-)]?)"
    rf"(\s*(?:{_LETTER}|[%‰°{_SYMBOLS}{_QUOTES}])[^\d(),+-]{{0,15}})?(\)?)"
)
_NUMERALS = {
    mark: re.compile(
        rf"([1-9]\d{{0,2}}([{other}'’\s])(\d\d\d?\2)*\d\d\d|\d*)([{mark}]\d+)?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_MOMENT = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(.*?)(?:(?:^|t|,? +\+?)(\d\d?):(\d\d)"
    r"(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)? ?(utc|gmt|z)?([+-]\d\d(?::?\d\d)?)?)?"
)
_PARTS = re.compile(r"(\d+)(?:st|nd|rd|th)?|(q[1-4]|[a-z]+)")
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTH_NUMBERS = {name[:n]: i for i, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}
_MONTH_NUMBERS |= {f"q{quarter}": 3 * quarter - 2 for quarter in range(1, 5)}
_TWO_PARTS = re.compile(r"(?:19|20)\d\d[-/ ]?\w\w?\w?|\w+[-/ ,]+(?:19|20)\d\d|[a-z]{3}-\d\d")
_FULL_YEAR = re.compile(r"\d{4}")
# Two digits in between may be a birth or a due date, a century apart.
_YEARS = {f"{year % 100:02}": year for year in range(1969, 2050)}


class Parsed(NamedTuple):
    readings: dict[str, Reading]
    # What stands around a number.
    prefix: str = ""
    suffix: str = ""
    # It is a date whose century is a guess.
    has_short_year: bool = False

    @property
    def unit(self) -> str:
        unit = (self.prefix + self.suffix).replace(" ", "").casefold()
        return unit.removesuffix("s") if len(unit) > 2 else unit


def parse(value: Any) -> Parsed:
    reading = read_cell(value)
    text = value.strip() if isinstance(value, str) else None
    if text is None or (reading and (reading.kind != NUMBER or "." not in text)):
        return Parsed(dict.fromkeys(WAYS, reading) if reading else {})
    if reading and not _point_may_mark_thousands(text):
        return Parsed({".": reading})
    if not reading and text.lstrip("-")[:1].isalnum():
        moments = _moments(text.lower())
        if moments:
            before_the_clock = text.partition(":")[0]
            return Parsed(moments, has_short_year=not _FULL_YEAR.search(before_the_clock))
    return _quantity(text.replace("−", "-"))


def _point_may_mark_thousands(text: str) -> bool:
    whole, point, decimals = text.rpartition(".")
    has_three_decimals = len(decimals) == 3 and decimals.isdecimal()
    return bool(point and whole.lstrip("+-")) and has_three_decimals


def _quantity(text: str) -> Parsed:
    found = _QUANTITY.fullmatch(text)
    if not found or ("(" in text) != (")" in text):
        return Parsed({})
    before, prefix, between, digits, after, suffix, _ = found.groups("")
    sign = -1 if {"-", "("} & {*before, *between, *after} else 1
    readings = {}
    for mark, numeral in _NUMERALS.items():
        parts = numeral.fullmatch(digits)
        if parts:
            plain = digits.replace(parts[2] or "_", "").replace(mark, ".")
            readings[mark] = Reading(NUMBER, sign * float(plain))
    return Parsed(readings, prefix, suffix)


def _moments(text: str) -> dict[str, Reading]:
    found = _MOMENT.fullmatch(text) if len(text) <= 60 else None
    if not found:
        return {}
    day, hour, minute, second, half, utc, offset = found.groups("")
    hours = int(hour or 0)
    if half:
        hours = hours % 12 + (12 if half == "pm" else 0)
    zone = offset or ("Z" if utc else "")
    clock = f"{hours:02}:{minute or '00'}:{second or '00'}{zone}"

    days = re.fullmatch(r"(?:(-?\d+) days?)?", day) if hour else None
    if days:
        return _without_a_date(days[1], clock)
    dates = _dates(day)
    moments = {date: read_cell(f"{date} {clock}") for date in set(dates.values())}
    readings = {}
    for order, date in dates.items():
        moment = moments[date]
        if moment:
            readings[order] = moment
    return readings


def _without_a_date(n_days: str | None, clock: str) -> dict[str, Reading]:
    """Read a time of day or, after a number of days, a duration."""
    since_midnight = read_cell(f"1970-01-01 {clock}")
    if not since_midnight:
        return {}
    if n_days is None:
        return dict.fromkeys(WAYS, Reading(CLOCK, since_midnight.value))
    return dict.fromkeys(WAYS, Reading(DURATION, 86400 * int(n_days) + since_midnight.value))


@lru_cache(1 << 14)
def _dates(text: str) -> dict[str, str]:
    """Return the ISO text for each order in which the parts have the right shapes."""
    parts = [digits or word for digits, word in _PARTS.findall(text)]
    if len(parts) == 2 and _TWO_PARTS.fullmatch(text):
        starts_with_year = parts[0].isdigit() and len(parts[0]) == 4
        year, month = parts if starts_with_year else parts[::-1]
        parts = [str(_YEARS.get(year, year)), month, "1"]

    dates = {}
    is_named = not all(map(str.isdecimal, parts))
    # Without a month's name and a full year, 2:3:10 or "May 20-26" would pass for a date.
    is_spelled_out = is_named and 4 in map(len, filter(str.isdecimal, parts))
    has_one_separator = len(set(re.findall(r"\W+", text))) < 2
    if len(parts) != 3 or ":" in text or not (is_spelled_out or has_one_separator):
        return {}
    for order in ("dmy", "mdy", "ymd"):
        year, month, day = (parts[order.index(each)] for each in "ymd")
        if len(year) == 2 and not (is_named and order == "ymd"):  # a spreadsheet writes 29-Jun-23
            year = str(_YEARS.get(year, ""))
        if year.isdecimal() and len(year) == 4 and day.isdecimal() and len(day) < 3:
            dates[order] = f"{year}-{_MONTH_NUMBERS.get(month, month):0>2}-{day:0>2}"

    is_plain = is_named or len(parts[0]) == 4
    if is_plain and len(dates) == 1:
        return dict.fromkeys(WAYS, *dates.values())
    return dates


@saved_as("notation")
@dataclass(frozen=True)
class Notation:
    """How a column of text is written."""

    # Those that read every prior row. A later cell on which they differ is not read.
    ways: list[str]
    prefix: str = ""
    suffix: str = ""
    # The shape of a cell as no database writes its numbers and dates, if there was one.
    example: str = ""
    # Every cell had three digits after a point, which may as well have marked thousands.
    needs_a_point: bool = False
    # The first and last time at which a date with a year of two digits is surely of that century.
    sure_times: list[float] | None = None

    @cached_property
    def unit(self) -> str:
        return Parsed({}, self.prefix, self.suffix).unit

    def read(self, parsed: Parsed) -> Reading | None:
        found = {parsed.readings[way] for way in self.ways if way in parsed.readings}
        if len(found) != 1:
            return None
        (reading,) = found
        unit = self.unit
        if self._is_a_guess(parsed, reading):
            return None
        if (parsed.prefix, parsed.suffix) == (self.prefix, self.suffix):
            return reading
        is_optional = not reading.value or (CURRENCY.fullmatch(unit) and not SCALE.fullmatch(unit))
        if parsed.unit == unit or (is_optional and not parsed.unit):
            return reading
        return None

    def _is_a_guess(self, parsed: Parsed, reading: Reading) -> bool:
        if self.sure_times and parsed.has_short_year:
            return not self.sure_times[0] <= reading.value <= self.sure_times[1]
        has_no_mark = parsed.readings.get(",") == reading
        return self.needs_a_point and has_no_mark and bool(reading.value)


def masked(cell: str) -> str:
    """A model holds no real cell."""
    return re.sub(r"\d", "#", cell)
