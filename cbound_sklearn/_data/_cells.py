"""What one Python object in a cell stands for."""

import datetime
import math
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

# The kinds of value that have an order. They are saved, and they appear in messages.
NUMBER = "numbers"
TIME = "dates"
DURATION = "durations"
CLOCK = "times of day"
# A time has no zone, is in UTC, or is in a zone whose clocks differ from UTC.
NAIVE = "naive"
UTC = "utc"
LOCAL = "local"

_TRUTHS = {"true": 1.0, "false": 0.0}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# A category such as 4E501 is a code. As a number it would be infinite, and equal to any other such.
_HUGE = re.compile(r"[\d.][eE][+-]?\d{3}")
# The spellings that databases write, and so the only ones that a query reads.
SPACES = " \t\n\r\xa0"
NUMERAL = "[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]{1,4})?"
ISO_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?"
ISO_ZONE = " ?(Z|[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)"
# Beside numbers or dates these are missing values too. Among names they are names.
NO_VALUE = "none,unknown,missing,not available,not applicable,0000-00-00,0000-00-00 00:00:00"
_MISSING_MARK = re.compile(
    r"[\s?.*_\-–—]*|None|(?i:n/?a|n\.a\.|nan|nat|null|<na>|\\n|#n/a|#[a-z/0]+[!?])"
)


class Reading(NamedTuple):
    """An ordered value as a float. Times are seconds since 1970, and durations are seconds."""

    kind: str
    value: float
    zone: str = ""


def saveable(value: Any) -> Any:
    """Return a category or a label that any serialiser can keep."""
    return value if type(value) in (str, bool, int, float) else str(value)


def is_missing(value: object) -> bool:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, Real | Decimal | np.datetime64) and bool(value != value)


def marks_missing(value: object) -> bool:
    """Say whether it is text that files use for a missing value."""
    return isinstance(value, str) and bool(_MISSING_MARK.fullmatch(value.strip()))


def holds_no_value(value: object) -> bool:
    return marks_missing(value) or str(value).strip().lower() in NO_VALUE.split(",")


def is_truth(value: object) -> bool:
    return isinstance(value, bool) or (isinstance(value, str) and value.strip().lower() in _TRUTHS)


def seconds(times: Any) -> Any:
    elapsed = times - np.datetime64(0, "s") if times.dtype.kind == "M" else times
    return elapsed / np.timedelta64(1, "s")


def last_moment(cut: float) -> np.datetime64:
    """Return the last microsecond that is read as at most so many seconds since 1970."""
    micros = round(Fraction(float(cut)) * 10**6)
    return np.datetime64(micros - int(micros / 10**6 > cut), "us")


def read_cell(value: Any) -> Reading | None:
    """Return None if the value has no order."""
    if isinstance(value, str):
        return _read_text(value.strip())
    if isinstance(value, np.datetime64):
        return Reading(TIME, seconds(value), NAIVE)
    if isinstance(value, np.timedelta64):
        return Reading(DURATION, seconds(value))
    if isinstance(value, Real | Decimal):
        return Reading(NUMBER, float(value))
    if isinstance(value, datetime.datetime):
        offset = value.utcoffset()
        if offset is None:
            return Reading(TIME, value.replace(tzinfo=datetime.UTC).timestamp(), NAIVE)
        return Reading(TIME, value.timestamp(), LOCAL if offset else UTC)
    if isinstance(value, datetime.date):
        return read_cell(datetime.datetime.combine(value, datetime.time()))
    if isinstance(value, datetime.timedelta):
        return Reading(DURATION, value.total_seconds())
    if isinstance(value, datetime.time):
        whole = 3600 * value.hour + 60 * value.minute + value.second
        return Reading(CLOCK, whole + value.microsecond / 1e6)
    for inside in ("start_time", "mid"):  # of a period, and of an interval
        if hasattr(value, inside):
            return read_cell(getattr(value, inside))
    return None


def _read_text(text: str) -> Reading | None:
    with suppress(ValueError):
        if _ISO_DATE.match(text):
            return read_cell(datetime.datetime.fromisoformat(text))
        if text.lower() in _TRUTHS:
            return Reading(NUMBER, _TRUTHS[text.lower()])
        # Python alone reads 1_0 as ten, and NaN is a missing value.
        if "_" not in text and not math.isnan(float(text)):
            return Reading(NUMBER, float(text))
    return None


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def bare(text: str) -> str:
    """Fold it, and drop what cannot be seen and the full stop that a typist may add."""
    seen = "".join(filter(str.isprintable, folded(text)))
    return seen.strip(" .,;") or seen


def exact_integer(value: Any) -> int | None:
    with suppress(ValueError, TypeError, OverflowError):
        return int(value)
    return None


def meaning(value: Any) -> Any:
    """Return what is left of a category when its type, case and spacing are forgotten."""
    if isinstance(value, int):
        return value
    if isinstance(value, str) and value.strip().isdecimal() and len(value) < 100:
        return int(value)  # a long code would lose digits as a float
    reading = read_cell(value)
    if reading is None or (isinstance(value, str) and _HUGE.search(value)):
        return folded(str(value))
    if reading.kind != NUMBER:
        return reading
    is_whole = not abs(reading.value) < 1e30 or reading.value.is_integer()
    return reading.value if is_whole else float(np.float32(reading.value))
