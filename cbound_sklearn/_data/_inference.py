"""Settle how a column is read. Its declared type decides, and only text is looked into."""

import re
from collections import Counter
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from .._utils import Array
from ._cells import LOCAL, NAIVE, NUMBER, TIME, is_truth, marks_a_gap, read_cell
from ._columns import CATEGORY, LOOSE, RANK, Column
from ._fields import CONVERT, EMPTY, Field, saveable
from ._notes import Note, notify, quoted

# Up to this many distinct numerals may well be codes, which the user made text on purpose.
_FEW_VALUES = 20
_NEARLY_ALL = 0.9
_LARGEST_EXACT_INTEGER = 1 << 53
# Digits among signs and perhaps a unit: 1,200.5, $3, 12%, 31/12/2020, 7 kg.
_FORMATTED = re.compile(r"\W*\d[\d\W]*[^\W\d]{0,3}")


def infer_field(column: Column, weights: Array | None, max_levels: int, *, marked: bool) -> Field:
    """A `marked` column is categorical whatever its type."""
    if column.is_ordered and not marked:
        return _ordered_field(column)
    if column.kind == RANK and not marked:
        return Field(RANK, [saveable(level) for level in column.order()], unlisted=0.0)
    is_loose = column.kind == LOOSE and not marked
    if is_loose and (numbers := column.boxed_numbers()) is not None:
        return Field(EMPTY) if np.isnan(numbers).all() else Field(is_loose=True)
    if not column.distinct[1]:
        return Field(EMPTY)
    if is_loose and (field := _cast_field(column)):
        return field
    field = replace(frequent_levels(column, weights, max_levels), is_loose=is_loose)
    if not marked:
        _note_useless(column, field)
    return field


def declared_field(column: Column) -> Field:
    return Field(column.kind, zone=column.zone if column.kind == TIME else "")


def _ordered_field(column: Column) -> Field:
    numbers = column.numbers()
    if np.isnan(numbers).all():
        return Field(EMPTY)
    if column.kind != NUMBER:
        return declared_field(column)
    is_huge = np.nanmax(np.abs(numbers)) > _LARGEST_EXACT_INTEGER // 4
    if is_huge and (integers := column.integers()) is not None:
        middle = int(np.sort(integers)[len(integers) // 2])
        return Field(origin=middle if abs(middle) > _LARGEST_EXACT_INTEGER // 2 else 0)
    return Field()


def _counts(column: Column) -> Array:
    codes, values = column.distinct
    return np.bincount(codes + 1, minlength=len(values) + 1)[1:]


def _cast_field(column: Column) -> Field | None:
    """Return the field if the cells are ordered values, whether as objects or written out."""
    values, counts = column.distinct[1], _counts(column)
    readings = [read_cell(value) for value in values]
    kinds = Counter(reading.kind for reading in readings if reading)
    if not kinds:
        return None
    kind, n_read = kinds.most_common(1)[0]
    zones = {reading.zone for reading in readings if reading and reading.kind == kind}
    zone = "" if {NAIVE, LOCAL} <= zones else min(zones)  # local, else naive, else UTC
    field = Field(kind, zone=zone, is_loose=True)
    is_read = np.array([bool(reading and reading.kind == kind) for reading in readings])
    if is_read.all() and all(is_truth(value) or not isinstance(value, str) for value in values):
        return field

    is_mark = np.array([marks_a_gap(value) for value in values])
    share = max(n_read / (~is_mark).sum(), counts[is_read].sum() / counts[~is_mark].sum())
    # With few values, a mark for a gap explains why numbers came as text.
    is_explained = is_mark.any() and (is_read | is_mark).all()
    is_plain = kind != NUMBER or n_read > _FEW_VALUES
    if not (is_explained or (is_plain and share >= _NEARLY_ALL)):
        return None
    odd = tuple(value for value, read in zip(values, is_read, strict=True) if not read)
    cause = f"has text in it, but holds {kind} and is read as {kind}"
    notify(Note(column.name, cause, CONVERT, odd))
    return field


def frequent_levels(
    column: Column, weights: Array | None, limit: int, *, trim: bool = True
) -> Field:
    """List the heaviest levels in order of value. To `trim` is to ignore the spaces around text."""
    codes, values = column.distinct
    totals: dict[Any, float] = {}
    counts: Counter[Any] = Counter()
    masses = np.bincount(codes + 1, weights, len(values) + 1)[1:]
    for value, mass, count in zip(values, masses.tolist(), _counts(column).tolist(), strict=True):
        level = value.strip() if trim and isinstance(value, str) else value
        if (level := saveable(level)) != "" or not trim:
            totals[level] = totals.get(level, 0.0) + mass
            counts[level] += count

    def by_value(value: Any) -> tuple[bool, Any]:
        return not isinstance(value, Real), value

    # Rounding makes a tie a tie whatever order the weights were added in.
    listed = sorted(totals, key=lambda level: (-round(totals[level], 9), by_value(level)))[:limit]
    # A level that was seen once stands for those not yet seen (Good and Turing).
    covered = sum(counts[level] for level in listed if counts[level] > 1)
    unlisted = 1 - covered / (counts.total() or 1)
    return Field(CATEGORY, sorted(listed, key=by_value), unlisted)


def _note_useless(column: Column, field: Field) -> None:
    values, counts, levels = column.distinct[1], _counts(column), field.levels or []
    is_unique = (counts == 1).sum() > counts.sum() / 2
    has_many = len(values) > _FEW_VALUES
    is_formatted = [bool(_FORMATTED.fullmatch(str(value).strip())) for value in values]
    if has_many and field.is_loose and np.mean(is_formatted) >= _NEARLY_ALL:
        odd = [value for value in values if not read_cell(value)]
        cause = (
            f"looks like numbers or dates, but text such as {quoted(odd)} can be read in more "
            f"than one way, so its {len(values):,} values count as unordered categories"
        )
        notify(Note(column.name, cause, CONVERT))
    elif has_many and (is_unique or (field.is_loose and (field.unlisted or 0) > 0.5)):
        cause = (
            f"has {len(values):,} distinct values in {counts.sum():,} rows, such as "
            f"{quoted(values)}: too many to be of use as categories"
        )
        cure = (
            "Drop it if it is an ID, convert it if it holds numbers or dates, vectorise it inside "
            "voters= if it is prose, or else group its values"
        )
        notify(Note(column.name, cause, cure))
    elif field.is_loose:
        # Single letters are often codes in which case matters.
        words = [level for level in levels if isinstance(level, str) and len(level) > 1]
        spellings = Counter(word.casefold() for word in words)
        if alike := sorted(
            (word for word in words if spellings[word.casefold()] > 1), key=str.lower
        ):
            cause = f"has levels that differ only in case and are kept apart: {quoted(alike)}"
            cure = "Write them alike, or give it a categorical type if they do differ"
            notify(Note(column.name, cause, cure))
