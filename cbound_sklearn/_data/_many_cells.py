"""Read many cells of text at once, where they differ only in their digits.

Cells of one *shape*, such as $#,###.## or ##/##/####, are read alike. The reader of single cells
is asked how, and array arithmetic does the same to them all. A cell for which its digits could
matter in any other way is left to that reader.
"""

import re
from collections.abc import Callable, Iterator

import numpy as np

from .._utils._arrays import Array
from ._cells import NUMBER, TIME, Reading

Reader = Callable[[str], Reading | None]

_ZERO = ord("0")
_SHAPE_OF_A_BYTE = np.arange(256, dtype=np.uint8)
_SHAPE_OF_A_BYTE[_ZERO : _ZERO + 10] = _ZERO
_LONGEST_CELL = 40
# Among the cells of one length. A rarer shape would not repay the questions about it.
_MOST_SHAPES = 16
_FEWEST_CELLS_OF_A_SHAPE = 20

# Shapes have a 0 for each digit.
_AMOUNT_SHAPE = re.compile(r"[^0:]*0[0.,'’\s]*[^0:]*")
# Up to here a whole number and a power of ten are exact as floats, and so is their quotient.
_MOST_DIGITS = 15
_MOMENT_SHAPE = re.compile(
    r" *(?P<first>0000|00?)(?P<mark>[-/.])(?P<second>00?)(?P=mark)(?P<third>0000|00?)"
    r"([ T](?P<hour>00?):(?P<minute>00)(:(?P<seconds>00)(\.(?P<fraction>0{1,6}))?)?"
    r"(Z|(?P<sign>[+-])(?P<zone_hour>00):(?P<zone_minute>00))?)? *",
    re.ASCII,
)
# Where each order has its year, month and day.
_ORDERS = {
    "ymd": ("first", "second", "third"),
    "dmy": ("third", "second", "first"),
    "mdy": ("third", "first", "second"),
}
# In between, a time is exact as a float of microseconds.
_FIRST_TABULATED_YEAR = 1700
_LAST_TABULATED_YEAR = 2200
_MONTH_STARTS = np.arange(
    str(_FIRST_TABULATED_YEAR), str(_LAST_TABULATED_YEAR + 2), dtype="datetime64[M]"
)
_FIRST_DAYS = _MONTH_STARTS.astype("datetime64[D]").astype(np.int64)
_MONTH_LENGTHS = np.diff(_FIRST_DAYS)


def read_many(cells: list[str], kind: str, ways: list[str], read: Reader) -> Array:
    """Return what `read` makes of each cell, with NaN for those that are left to it.

    `ways` are those of the column's notation.
    """
    numbers = np.full(len(cells), np.nan)
    for rows, letters in _by_shape(cells):
        if kind == NUMBER:
            numbers[rows] = _amounts(letters, read)
        elif kind == TIME:
            numbers[rows] = _moments(letters, ways, read)
    return numbers


def _by_shape(cells: list[str]) -> Iterator[tuple[Array, Array]]:
    """Yield the positions of the cells of one shape, and their bytes: (n_bytes, n_cells)."""
    text = np.frombuffer("\0".join([*cells, ""]).encode(errors="replace"), np.uint8)
    stops = np.flatnonzero(text == 0)
    if len(stops) != len(cells):  # a cell holds the separator
        return
    lengths = np.diff(stops, prepend=-1) - 1
    n_by_length = np.bincount(lengths.clip(max=_LONGEST_CELL + 1))[:_LONGEST_CELL]
    is_common = n_by_length >= _FEWEST_CELLS_OF_A_SHAPE
    for length in (np.flatnonzero(is_common[1:]) + 1).tolist():
        rows = np.flatnonzero(lengths == length)
        windows = np.lib.stride_tricks.sliding_window_view(text, length)
        letters = np.ascontiguousarray(windows[stops[rows] - length].T)
        for _ in range(_MOST_SHAPES):
            if len(rows) < _FEWEST_CELLS_OF_A_SHAPE:
                break
            # A digit may be any from 0 to 9, and another letter only itself.
            shape = _SHAPE_OF_A_BYTE[letters[:, :1]]
            leeway = np.uint8(9) * (shape == _ZERO)
            is_alike = (letters - shape <= leeway).all(axis=0)  # a byte below wraps around
            yield rows[is_alike], letters.compress(is_alike, axis=1)
            rows = rows[~is_alike]
            letters = letters.compress(~is_alike, axis=1)


def _text(letters: Array) -> str:
    return letters.tobytes().decode()


def _whole_numbers(digits: Array) -> Array:
    numbers = np.zeros(digits.shape[1], np.int64)
    for place in digits:
        numbers *= 10
        numbers += place - np.uint8(_ZERO)
    return numbers


def _amounts(letters: Array, read: Reader) -> Array | float:
    shape = _SHAPE_OF_A_BYTE[letters[:, 0]]
    places = np.flatnonzero(shape == _ZERO)
    if len(places) > _MOST_DIGITS or not _AMOUNT_SHAPE.fullmatch(_text(shape)):
        return np.nan

    def divisor(digit: str) -> float | None:
        """Return the power of ten, with its sign, that turns these digits into their reading."""
        probe = shape.copy()
        probe[places] = ord(digit)
        reading = read(_text(probe))
        if not (reading and reading.value):
            return None
        return float(round(int(digit * len(places)) / reading.value))

    # Ones could also be a day, a month or a year, and nines could not.
    found = divisor("9")
    if not found or found != divisor("1"):
        return np.nan
    wholes = _whole_numbers(letters[places])
    is_plain = wholes > 0

    # After a leading zero, a mark cannot be one for thousands.
    n_first = len(re.findall("0+", _text(shape))[0])
    if len(places) - n_first >= 3:
        is_plain &= letters[places[0]] != _ZERO
    # Beside one other number or word, a year makes a date.
    for year in re.finditer(b"0000+", shape.tobytes()):
        centuries = _whole_numbers(letters[year.start() : year.start() + 2])
        is_plain &= (centuries != 19) & (centuries != 20)
    return np.where(is_plain, wholes / found, np.nan)


def _moments(letters: Array, ways: list[str], read: Reader) -> Array | float:
    parts = _MOMENT_SHAPE.fullmatch(_text(_SHAPE_OF_A_BYTE[letters[:, 0]]))
    if not parts:
        return np.nan
    # Cells that more than one of the ways can read are refused, unless they come out the same.
    if len(parts["first"]) == 4:
        orders = ["ymd"]
    else:
        orders = [way for way in ways if way in ("dmy", "mdy")]
    if len(orders) != 1 or [len(parts["first"]), len(parts["third"])].count(4) != 1:
        return np.nan

    def number(name: str) -> Array:
        if parts[name]:
            return _whole_numbers(letters[slice(*parts.span(name))])
        return np.zeros(1, int)

    year, month, day = map(number, _ORDERS[orders[0]])
    hour, minute, second = map(number, ("hour", "minute", "seconds"))
    zone_hour, zone_minute = map(number, ("zone_hour", "zone_minute"))
    months = (year - _FIRST_TABULATED_YEAR) * 12 + month - 1
    is_valid = (year >= _FIRST_TABULATED_YEAR) & (year <= _LAST_TABULATED_YEAR)
    is_valid &= (month >= 1) & (month <= 12)
    is_valid &= (day >= 1) & (day <= _MONTH_LENGTHS.take(months, mode="clip"))
    is_valid &= (hour < 24) & (minute < 60) & (second < 60) & (zone_hour < 24) & (zone_minute < 60)
    offset = (60 * zone_hour + zone_minute) * (-1 if parts["sign"] == "-" else 1)
    # A time in UTC and one in another zone are not allowed in the same columns.
    is_valid &= (offset == 0) == (offset[0] == 0)

    days = _FIRST_DAYS.take(months, mode="clip") + day - 1
    whole = days * 86400 + (hour * 60 + minute - offset) * 60 + second
    n_decimals = len(parts["fraction"] or "")
    micros = whole * 10**6 + number("fraction") * 10 ** (6 - n_decimals)
    seconds = np.where(is_valid, micros / 1e6, np.nan)
    example = int(is_valid.argmax())
    reading = read(_text(letters[:, example]))
    return seconds if reading and reading.value == seconds[example] else np.nan
