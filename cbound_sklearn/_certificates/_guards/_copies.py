"""Tell copied rows from rows that recur because the data is discrete."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from ..._data._cells import NUMBER
from ..._data._columns import CATEGORICAL, RANK, Column, get_columns
from ..._data._frames import SomeRows, is_documents, is_sparse
from ..._data._hashes import column_words, mixed, row_hashes
from ..._data._sketch import Sketch
from ..._utils._arrays import Array, PerRow, Table, draw

_FEWEST_PATTERNS = _FEWEST_PAIRS = 20
_INSPECTED_ROWS = 2000
_INSPECTED_COLUMNS = 200
# A column with more values than this is a measurement. The others often go together, as the
# columns of a one-hot code do, and so count half.
_FEW_VALUES_OF_A_COLUMN = 10
_LONG_TEXT = 50
# Not even a billion such rows would repeat.
_AMPLE_VARIETY = 45
_FEWEST_COPIES = 5
# Of the rows. Where copies cannot be backtested, the model is one that cannot learn a row by heart,
# and it takes this many.
MANY = 0.1
# With this share of copies, a sample of the rows should show that a column repeats.
_FEW = 0.005
COPIES_NOTE = (
    "Many rows are exact copies of others, and a copy is no new evidence. Drop the copies, or pass "
    "groups= with one value for all the copies of a row. To rebalance classes, use class_weight."
)


class RowContent(NamedTuple):
    """What some rows say about how to compare the rows of a table."""

    # The columns that only number the rows.
    skipped: Sequence[int]
    # Minus the logarithm of the chance that two independent rows are alike in all the others.
    variety: float

    @classmethod
    def of(cls, X: SomeRows) -> Self:
        skipped = row_numbers(X)
        return cls(skipped, variety_of(X, skipped))


def _inspected(X: SomeRows) -> Table:
    n_rows = X.shape[0]
    if n_rows > _INSPECTED_ROWS:
        X = X.part(draw(n_rows, _INSPECTED_ROWS, np.random.default_rng(0)))
    return X.copy()


def variety_of(X: SomeRows, skipped: list[int]) -> float:
    some = _inspected(X)
    if is_documents(some):
        if np.median([len(str(text)) for text in some]) > _LONG_TEXT:
            return np.inf
        return 0.0
    if is_sparse(some):
        filled = np.bincount(some.indices, minlength=some.shape[1])
        fullest = np.argsort(-filled, kind="stable")[:_INSPECTED_COLUMNS]
        some = some[:, np.sort(fullest)].toarray()
    return _variety(some, skipped)


def row_numbers(X: SomeRows) -> list[int]:
    """Return the columns that only number the rows."""
    if len(X.shape) < 2 or is_sparse(X.uncopied()[0]):
        return []
    some = _inspected(X)
    n_rows, width = X.shape
    ends = [j for j in range(width) if min(j, width - 1 - j) < _INSPECTED_COLUMNS // 2]
    found = [j for j, c in zip(ends, get_columns(some, ends), strict=True) if _numbers_rows(c)]
    if found and n_rows > _INSPECTED_ROWS:  # so few rows seldom hold both of two twins
        more = get_columns(X.part(_enough_to_meet_twins(n_rows)).copy(), found)
        found = [j for j, column in zip(found, more, strict=True) if _numbers_rows(column)]
    return found if len(found) < width else []


def _enough_to_meet_twins(n_rows: int) -> Array:
    """If even a few rows are copies, expect a dozen pairs among these."""
    share = min(np.sqrt(12 / _FEW / max(n_rows, 1)), 1.0)
    if share == 1:
        return np.arange(n_rows)
    # Independent draws, made from the distances between them, so that no other row is visited.
    distances = np.random.default_rng(0).geometric(share, int(share * n_rows))
    rows = distances.cumsum() - 1
    return np.asarray(rows[rows < n_rows])


def count_surplus(words: Array) -> int:
    ordered = np.sort(words)
    return int((ordered[1:] == ordered[:-1]).sum())


def _numbers_rows(column: Column) -> bool:
    """A serial number, a key or a time of entry may; a measurement does not."""
    if len(column) < _FEWEST_PATTERNS or column.kind in (CATEGORICAL, RANK):
        return False
    numbers = column.numbers() if column.kind == NUMBER else column.boxed_numbers
    is_whole = numbers is None or bool((numbers == np.floor(numbers)).all())
    return is_whole and not count_surplus(column_words(column))


def _variety(some: Table, skipped: list[int]) -> float:
    """Count the pairs that agree in all columns so far, and multiply once there are too few."""
    distinct = np.unique(row_hashes(some, skipped), return_index=True)[1]
    n_pairs = max(len(distinct) * (len(distinct) - 1) // 2, 1)
    joint = np.zeros(len(distinct), dtype=np.uint64)
    chosen = np.delete(np.arange(some.shape[1]), skipped)
    total = 0.0
    n_left = n_pairs
    for column in get_columns(some, chosen[:: 1 + len(chosen) // _INSPECTED_COLUMNS]):
        words = column_words(column)[distinct]
        n_agree, n_values = _agreeing(words)
        if len(chosen) == 1:
            return float(np.log(n_values))
        if n_left >= _FEWEST_PAIRS:
            n_expected = n_left * n_agree / n_pairs
            joint = mixed(joint + words)
            n_left = _agreeing(joint)[0]
            if n_left >= _FEWEST_PAIRS:
                total = np.log(n_pairs / n_left)
                continue
            if not n_left and n_expected >= _FEWEST_PAIRS / 2:  # such pairs were one and the same
                return float(np.log(n_pairs / n_expected))
        own_variety = np.log(n_pairs / max(n_agree, 1))
        total += own_variety if n_values > _FEW_VALUES_OF_A_COLUMN else own_variety / 2
        if total > _AMPLE_VARIETY:
            break
    return float(total)


def _agreeing(words: Array) -> tuple[int, int]:
    """Return the number of equal pairs, and of distinct values."""
    ordered = np.sort(words)
    is_edge = np.ones(len(words) + 1, dtype=bool)
    is_edge[1:-1] = ordered[1:] != ordered[:-1]
    edges = is_edge.nonzero()[0]
    counts = edges[1:] - edges[:-1]
    return int(counts @ (counts - 1)) // 2, len(counts)


def are_copied(sketch: Sketch, variety: float, least_share: float = MANY) -> bool:
    totals = sketch.rows()[1]
    n_repeated = int((totals > 1).sum())
    n_surplus = totals.sum() - len(totals)
    least_surplus = max(least_share * totals.sum(), _FEWEST_COPIES)
    if len(totals) < _FEWEST_PATTERNS or n_surplus < least_surplus:
        return False
    # Copies of a row have its label, where rows that merely look alike often differ in theirs.
    is_pure = len(sketch.counts) - len(totals) <= 0.05 * n_repeated
    n_surplus_of_all = n_surplus * 2.0**64 / sketch.cut
    is_rich = _is_rich(variety, sketch.n_rows, n_surplus_of_all)
    return is_too_even(sketch) or (is_pure and is_rich)


def _is_rich(variety: float, n_rows: int, n_surplus: float) -> bool:
    """Say whether independent rows would repeat ten times more seldom than this."""
    least_variety = np.log(5 * max(n_rows, 1) ** 2 / max(n_surplus, 1))
    return bool(variety >= least_variety)


def is_too_even(sketch: Sketch) -> bool:
    """Independent draws leave counts as scattered as a mixture of Poisson variables, at least."""
    if len(sketch.rows()[0]) < _FEWEST_PATTERNS:
        return False
    counts = sketch.counts
    if np.gcd.reduce(counts) > 1:
        return True
    # For any such mixture, Cauchy and Schwarz give c·f(c)² ≤ (c + 1)·f(c - 1)·f(c + 1), where f
    # counts the rows that came c times.
    least = int(counts.min())
    at_least = (counts == least).sum()
    above = (counts == least + 1).sum()
    left_side = least * at_least**2
    right_side = (least + 1) * (above + 3)
    return bool(least > 1 and left_side > 30 * right_side)


def has_copies(
    hashes: PerRow, labels: PerRow, measure_variety: Callable[[], float], least_share: float = 0.0
) -> bool:
    """Count every row, since a sketch could miss one that has very many copies."""
    n_rows = len(hashes)
    n_surplus = count_surplus(hashes)
    if n_surplus < max(least_share * n_rows, _FEWEST_COPIES):
        return False
    variety = measure_variety()
    if not _is_rich(variety, n_rows, n_surplus):
        return False
    return are_copied(Sketch.of(hashes, labels, n_rows), variety, least_share)
