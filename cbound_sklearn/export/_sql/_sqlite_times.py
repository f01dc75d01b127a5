"""Read a time in SQLite, which stores it as text.

Its own functions stop at milliseconds, know one way to write a zone, and allow 30 February.
"""

from sqlglot import exp

from ..._data._cells import CLOCK, DURATION, LOCAL, NAIVE
from ..._data._field import Field
from ._parts import Node, apply, call, case, cast, joined, value

_CLOCK_LETTERS = "0123456789:."


def sqlite_seconds(text: Node, field: Field, name: str) -> Node:
    """Return the seconds since 1970, or NULL if the model would refuse the text."""
    if field.kind == DURATION:
        raise ValueError(
            f"Column {name!r} cannot be exported to SQLite, which has no type for "
            "durations. Convert it to a number of seconds, and fit again."
        )
    if field.kind == CLOCK:
        text = apply(exp.DPipe, value("1970-01-01 "), text)

    day = _substring(text, 1, 10)
    after_day = _substring(text, 12)
    zone = call("LTRIM", after_day.copy(), value(_CLOCK_LETTERS))
    clock_length = apply(exp.Sub, call("LENGTH", after_day), call("LENGTH", zone.copy()))
    clock = _substring(after_day, 1, clock_length)
    compact_zone = call("REPLACE", call("LTRIM", zone), value(":"), value(""))
    offset = _offset_seconds(compact_zone)

    moment = joined(exp.DPipe, [day, value(" "), _substring(clock, 1, 8)])
    local_seconds = cast(call("STRFTIME", value("%s"), moment), "BIGINT")
    whole_micros = apply(exp.Mul, apply(exp.Sub, local_seconds, offset), 1e6)
    micros = call("ROUND", apply(exp.Mul, _substring(clock, 9, 7), 1e6))
    seconds = apply(exp.Div, apply(exp.Add, whole_micros, micros), 1e6)

    signs = ["Z", "+", "-"] if field.zone == LOCAL else ["Z", "+", "-", ""]
    sign = call("RTRIM", compact_zone.copy(), value(_CLOCK_LETTERS))
    checks = [
        apply(exp.EQ, call("DATE", day.copy(), value("+0 days")), day.copy()),
        apply(exp.GT, day.copy(), "0001"),
        apply(exp.LT, _substring(text, 12, 2), "24"),
        exp.In(this=sign, expressions=[value(each) for each in signs]),
    ]
    if field.zone == NAIVE:
        checks.append(apply(exp.EQ, offset.copy(), 0))
    return case([(joined(exp.And, checks), seconds)])


def _offset_seconds(zone: Node) -> Node:
    """Take a zone such as +0530."""
    sign = apply(exp.DPipe, _substring(zone, 1, 1), "1")  # in a sum, Z1 is 0
    parts = [
        apply(exp.Mul, _substring(zone, start, 2), unit)
        for start, unit in [(2, 3600), (4, 60), (6, 1)]
    ]
    return apply(exp.Mul, sign, joined(exp.Add, parts))


def _substring(text: Node, *start_and_length: Node) -> Node:
    return call("SUBSTR", text.copy(), *map(value, start_and_length))
