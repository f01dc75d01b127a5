"""Conditions on a feature's bins, in words and as data."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from .._binning._binning import Binning
from .._binning._derived import Derived, derived_name
from .._data._cells import CLOCK, DURATION, NUMBER, TIME
from .._data._columns import RANK
from .._data._limits import MOST_BINS
from .._utils._arrays import Array

_SHORT = 15
_SHOWN_CATEGORIES = 10


@dataclass(frozen=True)
class Condition:
    """A question about one column. The answer is yes above `cut`, or on one of `levels`."""

    column: str
    # None for a question that is not about an order. An ordered category has `levels` too.
    cut: Any
    levels: tuple[Any, ...]
    # The answers for a missing value, and for a category that the model does not list.
    missing: bool
    unlisted: bool

    @classmethod
    def of(cls, binning: Binning, feature: int, mask: Array) -> "Condition":
        """`mask` marks the feature's bins in which the answer is yes."""
        name = binning.schema.names[feature]
        field = binning.schema[feature]
        marked = mask[: binning.size(feature)].astype(bool)
        known = field.categories or []
        missing = bool(marked[binning.missing_bin(feature)])
        if not binning.is_numeric[feature]:
            categories = tuple(binning.categories_in(feature, marked))
            return cls(name, None, categories, missing, unlisted=bool(marked[-1]))

        above = np.flatnonzero(marked[binning.value_bins(feature)])
        is_ranked = field.kind == RANK
        if not len(above):
            return cls(name, None, (), missing, missing and is_ranked)
        if _is_one_value(binning, feature, above[0], above[-1] + 1):
            special_value = binning.special_of(feature)[above[0]]
            return cls(name, None, (special_value,), missing, unlisted=False)

        rank = int(above[0]) - 1
        cut = threshold_value(binning, feature, rank) if rank >= 0 else -np.inf
        if is_ranked and rank >= 0:
            first = int(binning.cuts(feature)[rank]) + 1
        else:
            first = 0
        return cls(name, cut, tuple(known[first:]), missing, missing and is_ranked)

    @classmethod
    def of_derived(cls, derived: Derived, names: list[str], mask: Array) -> "Condition":
        """The answer is yes in the bins from some one up, which `mask` marks."""
        first_yes = np.count_nonzero(mask[: len(derived.cuts) + 1] == 0)
        cut = float(np.concatenate([[-np.inf], derived.cuts, [np.inf]])[first_yes])
        is_unlisted_yes = bool(mask[derived.unlisted_bin])
        return cls(derived_name(derived, names), cut, (), is_unlisted_yes, is_unlisted_yes)


def _is_one_value(binning: Binning, feature: int, first: int, stop: int) -> bool:
    """Say whether these intervals are just that of a special value, with a cut on each side."""
    is_inside = 0 < first == stop - 1 < binning.n_thresholds[feature]
    return bool(is_inside and first in binning.special_of(feature))


def threshold_value(binning: Binning, feature: int, rank: int) -> Any:
    """Return a threshold in the type of its column."""
    field = binning.schema[feature]
    value = float(binning.cuts(feature)[rank])
    if field.kind == RANK:
        return (field.categories or [])[int(value)]
    if not np.isfinite(value):
        return value
    if field.kind in (TIME, DURATION, CLOCK):
        elapsed = np.timedelta64(int(np.floor(1e6 * value)), "us")
        return np.datetime64(0, "us") + elapsed if field.kind == TIME else elapsed
    return field.origin + int(np.floor(value)) if field.origin else value


def _is_just_below(special: dict[int, float], rank: int) -> bool:
    """Such a threshold is printed as the special value above it, with the other inequality."""
    return rank + 1 in special and rank not in special


def above_text(binning: Binning, feature: int, rank: int) -> str:
    sign = "≥" if _is_just_below(binning.special_of(feature), rank) else ">"
    return f"{binning.schema.names[feature]} {sign} {_threshold_text(binning, feature, rank)}"


@lru_cache(16)
def _telling_digits(thresholds: tuple[float, ...]) -> int:
    """Return six, or as many more as it takes to tell these apart."""
    for digits in range(6, 17):
        texts = {f"{threshold:.{digits}g}" for threshold in thresholds}
        if len(texts) == len(set(thresholds)):
            return digits
    return 17


def _threshold_text(binning: Binning, feature: int, rank: int, *, in_full: bool = False) -> str:
    field = binning.schema[feature]
    thresholds = binning.cuts(feature).copy()
    for above, value in reversed(binning.special_of(feature).items()):
        thresholds[max(above - 1, 0) : above + 1] = value
    value = thresholds[rank]
    if field.kind == RANK:
        return str((field.categories or [])[int(value)])
    if in_full:
        return field.written(value, None)

    digits = _telling_digits(tuple(thresholds.tolist()))
    # A cut midway between two whole numbers must not be rounded onto one of them.
    if abs(value) < 1e15:
        n_whole = len(f"{abs(value):.0f}")
    else:
        n_whole = 0
    if field.kind == NUMBER and float(f"{value:.{_SHORT}g}") == value and not binning.is_by_rank:
        digits = _SHORT  # a cut that was given or made round is printed in full
    return field.written(value, max(digits, n_whole + 1))


def _whole_ends(binning: Binning, feature: int) -> list[float]:
    """Return the last whole value before the first range, and that of each range; or nothing."""
    if binning.whole_ends is None:
        return []
    ends = binning.whole_ends[feature]
    if not np.isfinite(ends).all():
        return []
    step = binning.schema[feature].step
    # Adding 0 turns -0 into 0.
    below_cuts = binning.cuts(feature) // step * step + 0.0
    lasts = [ends[0] - step, *below_cuts, ends[1]]
    for rank, value in reversed(binning.special_of(feature).items()):
        lasts[rank : rank + 2] = value - 1, value + 0.0
    return lasts


def condition(binning: Binning, feature: int, mask: Array, *, in_full: bool = False) -> str:
    """Say when a row is in one of the feature's bins that `mask` marks.

    `in_full` is for a scorecard. Every category is then listed, every cut has all its digits, and a
    feature that held only whole numbers or days is described in those.
    """
    name = binning.schema.names[feature]
    has_missing = binning.has_missing[feature]
    marked = mask[: binning.size(feature)].astype(bool)
    if marked.all():
        return "always"
    if not marked.any():
        return "never"

    if binning.is_numeric[feature]:
        missing_bin = int(binning.middle[feature]) + 1
        takes_missing = has_missing and marked[missing_bin]
        intervals = np.delete(marked, missing_bin) if has_missing else marked
        parts = _intervals(binning, feature, intervals, in_full)
    else:
        takes_missing, takes_others = marked[-2:]
        is_all_but_one = takes_missing and takes_others and (~marked).sum() == 1
        left_out = binning.categories_in(feature, ~marked) if is_all_but_one else []
        if len(left_out) == 1:
            return f"{name} ≠ {left_out[0]}"
        categories = binning.categories_in(feature, marked)
        parts = [f"{name} {_one_of(categories, in_full)}"] if categories else []
        if takes_others:
            parts.append("unlisted" if parts else f"{name} is unlisted")
    if takes_missing:
        parts.append("missing" if parts else f"{name} is missing")
    return " or ".join(parts)


def _one_of(categories: list[Any], in_full: bool) -> str:
    texts = [str(category) for category in categories]
    if len(texts) == 1:
        return f"= {texts[0]}"
    if not in_full and len(texts) > MOST_BINS:
        texts[_SHOWN_CATEGORIES:] = [f"and {len(texts) - _SHOWN_CATEGORIES:,} more"]
    return "in {" + ", ".join(texts) + "}"


def _intervals(binning: Binning, feature: int, marked: Array, in_full: bool) -> list[str]:
    name = binning.schema.names[feature]
    parts = []
    field = binning.schema[feature]
    ends = _whole_ends(binning, feature) if in_full else []

    def text(rank: int) -> str:
        if ends:
            return field.written(ends[rank + 1], None)
        return _threshold_text(binning, feature, rank, in_full=in_full)

    special = {} if ends else binning.special_of(feature)
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    for first, stop in edges.reshape(-1, 2).tolist():
        low = text(first - 1) if first else None
        high = None
        if stop < len(marked):
            high = text(stop - 1)
        includes_low = _is_just_below(special, first - 1)
        over = "≥" if includes_low else ">"
        under = "≤" if includes_low else "<"
        upto = "<" if _is_just_below(special, stop - 1) else "≤"
        is_one_step = ends and (low or high) and ends[stop] - ends[first] == field.step
        if is_one_step or _is_one_value(binning, feature, first, stop):
            parts.append(f"{name} = {text(stop - 1)}")
        elif low is None and high is None:
            parts.append(f"{name} is present")
        elif high is None:
            parts.append(f"{name} {over} {low}")
        elif not low:
            parts.append(f"{name} {upto} {high}")
        else:
            parts.append(f"{low} {under} {name} {upto} {high}")
    return parts
