"""Tell copied rows from rows that recur because the data is discrete, and pay for the copies."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..._data._columns import CATEGORY, NUMBER, RANK, Column, get_columns
from ..._data._hashes import column_words, mixed, row_hashes
from ..._data._sketch import NO_CUT, Sketch
from ..._data._tables import SomeRows, is_documents, is_sparse, take_rows
from ..._utils import Array, Table, draw
from ._held_out import HeldOut, Price

_FEWEST_PATTERNS = 20
_INSPECTED_ROWS, _INSPECTED_COLUMNS = 2000, 200
# A column with more values than this is a measurement. The others often go together, as the
# columns of a one-hot code do, and so count half.
_FEW_VALUES = 10
_LONG_TEXT = 50
# Of the rows. Fewer copies move a bound by less than its own slack. Where they cannot be paid for,
# the model is one that cannot learn a row by heart, and it takes many more.
_FEW, MANY = 0.005, 0.1
COPIES = (
    "Many rows are exact copies of others, and a copy is no new evidence. Drop the copies, or pass "
    "groups= with one value for all the copies of a row. To rebalance classes, use class_weight."
)


class Content(NamedTuple):
    """What some rows say about how to compare the rows of a table."""

    # The columns that only number the rows.
    skipped: Sequence[int]
    # Minus the logarithm of the chance that two independent rows are alike in all the others.
    variety: float

    @classmethod
    def of(cls, X: SomeRows) -> Self:
        n_rows, rng = X.shape[0], np.random.default_rng(0)
        some = X.part(draw(n_rows, min(n_rows, _INSPECTED_ROWS), rng)).copy()
        if is_documents(some):
            is_long = np.median([len(str(text)) for text in some]) > _LONG_TEXT
            return cls([], np.inf if is_long else 0.0)
        if is_sparse(some):
            filled = np.bincount(some.indices, minlength=some.shape[1])
            chosen = np.sort(np.argsort(-filled, kind="stable")[:_INSPECTED_COLUMNS])
            return cls([], _variety(some[:, chosen].toarray(), []))
        table, rows = X.uncopied()
        ends = np.arange(some.shape[1])
        ends = np.union1d(ends[: _INSPECTED_COLUMNS // 2], ends[-_INSPECTED_COLUMNS // 2 :])
        skipped = [
            int(j)
            for j, column in zip(ends, get_columns(some, ends), strict=True)
            if _numbers_rows(column) and _all_differ(get_columns(table, [j])[0], rows)
        ]
        skipped = skipped if len(skipped) < some.shape[1] else []
        return cls(skipped, _variety(some, skipped))


def _all_differ(column: Column, rows: Array | None = None) -> bool:
    words = np.sort(take_rows(column_words(column), rows))
    return bool((words[1:] != words[:-1]).all())


def _numbers_rows(column: Column) -> bool:
    """A serial number, a key or a time of entry may; a measurement or a text does not."""
    if len(column) < _FEWEST_PATTERNS or column.kind in (CATEGORY, RANK):
        return False
    numbers = column.numbers() if column.kind == NUMBER else column.boxed_numbers()
    return (numbers is None or bool((numbers == np.floor(numbers)).all())) and _all_differ(column)


def _variety(some: Table, skipped: list[int]) -> float:
    distinct = np.unique(row_hashes(some, skipped), return_index=True)[1]
    n_pairs, total = max(len(distinct) * (len(distinct) - 1), 1), 0.0
    chosen = np.delete(np.arange(some.shape[1]), skipped)
    for column in get_columns(some, chosen[:: 1 + len(chosen) // _INSPECTED_COLUMNS]):
        counts = np.unique(column_words(column)[distinct], return_counts=True)[1]
        weight = 1.0 if len(counts) > _FEW_VALUES else 0.5
        total -= weight * np.log(min(max(int(counts @ (counts - 1)), 2) / n_pairs, 1))
    return float(total)


def are_copied(sketch: Sketch, variety: float, least_share: float = MANY) -> bool:
    totals = sketch.rows()[1]
    if len(totals) < _FEWEST_PATTERNS or totals.sum() - len(totals) < least_share * totals.sum():
        return False
    n_repeated = int((totals > 1).sum())
    # Copies of a row have its label, where rows that merely look alike often differ in theirs.
    is_pure = len(sketch.counts) - len(totals) <= 0.05 * n_repeated
    n_surplus = totals.sum() - len(totals)
    is_rich = _is_rich(variety, sketch.n_rows, n_repeated * 2.0**64 / sketch.cut)
    return _too_even(sketch.counts) or bool(is_pure and is_rich and n_surplus >= 5)


def _is_rich(variety: float, n_rows: int, n_repeated: float) -> bool:
    """Say whether independent rows would repeat a hundred times more seldom."""
    return bool(variety >= np.log(50 * n_rows**2 / max(n_repeated, 1)))


def _too_even(counts: Array) -> bool:
    """Independent draws leave counts as scattered as a mixture of Poisson variables, at least."""
    if np.gcd.reduce(counts) > 1:
        return True
    # For any such mixture, Cauchy and Schwarz give c·f(c)² ≤ (c + 1)·f(c - 1)·f(c + 1), where f
    # counts the rows that came c times.
    least = int(counts.min())
    at_least, above = (counts == least).sum(), (counts == least + 1).sum()
    return bool(least > 1 and least * at_least**2 > 30 * (least + 1) * (above + 3))


def has_copies(hashes: Array, labels: Array, variety: float, least_share: float = _FEW) -> bool:
    ordered = np.sort(hashes)
    if (n_surplus := int((ordered[1:] == ordered[:-1]).sum())) <= least_share * len(hashes):
        return False
    # A sample could miss one row with very many copies, and is enough to see even counts.
    size = len(hashes) if _is_rich(variety, len(hashes), n_surplus) else 1024
    return are_copied(Sketch.of(hashes, labels, size), variety, least_share)


def copies(held_out: HeldOut) -> str | Price | None:
    """Name the bound rows that have no twin among the prior rows, one of each."""
    if (keys := held_out.keys) is None or held_out.has_groups or not keys.is_bound.any():
        return None
    hashes, labels, is_bound = keys[:3]
    places = np.cumsum(is_bound) - 1
    if keys.cut < NO_CUT:
        low = hashes <= np.uint64(keys.cut)
        hashes, labels, is_bound, places = hashes[low], labels[low], is_bound[low], places[low]
    if not has_copies(hashes, labels, keys.variety):
        return None
    _, first, which, counts = np.unique(hashes, True, True, True)
    if held_out.is_out_of_bag or not _is_rich(keys.variety, len(hashes), len(counts)):
        return COPIES  # rows of few values that have no twin are the rare ones, and stand for none
    # A row with more copies is less likely to be left, so a class that was oversampled would all
    # but vanish. The others are thinned to match.
    own = labels[first]
    chances = np.bincount(own, is_bound.mean() ** (counts - 1)) / np.maximum(np.bincount(own), 1)
    is_large = np.bincount(labels)[: len(chances)] >= 0.02 * len(labels)
    least = chances[is_large].min() if is_large.any() else chances[own].min()
    is_left = np.bincount(which, ~is_bound) == 0
    is_left &= mixed(hashes[first]) / 2.0**64 * chances[own] <= least
    return Price(distinct=np.sort(places[first[is_left]])) if is_left.any() else COPIES
