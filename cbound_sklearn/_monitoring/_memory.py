"""The rows that a monitor has counted, so that one which is sent again is no new evidence."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._certificates._guards._copies import variety_of
from .._data._columns import Column
from .._data._frames import SomeRows
from .._data._hashes import column_words, mixed, row_hashes
from .._data._inputs import as_vector
from .._data._sketch import Sketch
from .._utils._arrays import LARGEST_EXACT_INTEGER, Array, PerRow, Table
from .._utils._saving import saved_as

# At 14 bytes each. Of an update with over half as many rows, only those with the smallest keys
# count: they are a random sample, and the same one each time.
MOST_REMEMBERED = 500_000
# Rows are known by their hash only while a new one is this unlikely to match any that is kept.
_FALSE_MATCHES = 0.001
_VARIETY_TO_TELL_ROWS_APART = float(np.log(MOST_REMEMBERED / _FALSE_MATCHES))


class Fresh(NamedTuple):
    """Whether each row of an update is new, and whether it brings a label that is."""

    rows: PerRow
    labels: PerRow


def keys_of_ids(ids: Any, n_rows: int) -> PerRow:
    if isinstance(ids, list | tuple):
        values = np.array(ids, dtype=object)
    else:
        values = as_vector(ids)
    if values.shape != (n_rows,):
        raise ValueError(
            f"ids must have a value for each of the {n_rows:,} rows; got the shape {values.shape}."
        )

    codes, distinct = Column("ids", values).distinct
    if (codes < 0).any():
        raise ValueError(f"ids has a missing value in row {codes.argmin()}: give every row one.")
    # Beyond this, neighbouring integers are one and the same float.
    exact = [
        str(each) if isinstance(each, int) and abs(each) >= LARGEST_EXACT_INTEGER else each
        for each in distinct
    ]
    return mixed(column_words(Column("ids", np.array(exact, dtype=object))))[codes]


def variety_shown_by(sketch: Sketch | None) -> float:
    """Return the least variety that the repeats among a model's training rows allow."""
    if sketch is None or sketch.n_rows < 2:
        return 0.0
    counts = sketch.rows()[1]
    n_pairs_in_sketch = 1 + counts @ (counts - 1) / 2
    n_equal_pairs = n_pairs_in_sketch * 2.0**64 / sketch.cut
    return float(np.log(sketch.n_rows**2 / 2 / n_equal_pairs))


@saved_as("row_memory")
@dataclass(frozen=True)
class RowMemory:
    """A key for each of the latest rows, in order of key. It holds no label."""

    # As in `RowContent`: the most that the training rows or any update has shown.
    variety: float = 0.0
    keys: Array = field(default_factory=lambda: np.zeros(0, dtype=np.uint64))
    last_update: Array = field(default_factory=lambda: np.zeros(0, dtype=np.int32))
    has_label: Array = field(default_factory=lambda: np.zeros(0, dtype=bool))
    # It came twice in one update, so it stands for many rows that look alike.
    recurs: Array = field(default_factory=lambda: np.zeros(0, dtype=bool))

    def see_ids(self, keys: PerRow, has_label: PerRow, update: int) -> tuple["RowMemory", Fresh]:
        return self._see(keys, has_label, update, MOST_REMEMBERED, self.variety, by_content=False)

    def see_rows(self, X: Table, has_label: PerRow, update: int) -> tuple["RowMemory", Fresh]:
        """Rows that could match by chance are all taken as new."""
        variety = self.variety
        if len(X.shape) < 3 and variety < _VARIETY_TO_TELL_ROWS_APART:
            variety = max(variety, variety_of(SomeRows(X), []))
        capacity = round(_FALSE_MATCHES * np.exp(min(variety, _VARIETY_TO_TELL_ROWS_APART)))
        if len(X.shape) > 2 or capacity < min(2 * X.shape[0], MOST_REMEMBERED):
            return self, Fresh(np.ones(X.shape[0], dtype=bool), has_label)
        return self._see(row_hashes(X), has_label, update, capacity, variety, by_content=True)

    def _see(
        self,
        keys: PerRow,
        has_label: PerRow,
        update: int,
        capacity: int,
        variety: float,
        *,
        by_content: bool,
    ) -> tuple["RowMemory", Fresh]:
        # Of the rows with one key, the first that has a label stands for all.
        order = np.argsort(~has_label, kind="stable")
        distinct, firsts, counts = np.unique(keys[order], return_index=True, return_counts=True)
        kept = slice(capacity // 2)
        distinct = distinct[kept]
        firsts = order[firsts[kept]]
        counts = counts[kept]

        is_known = np.isin(distinct, self.keys, assume_unique=True, kind="sort")
        places = np.searchsorted(self.keys, distinct[is_known])
        had_label = np.zeros(len(distinct), dtype=bool)
        had_label[is_known] = self.has_label[places]
        recurs = (counts > 1) & by_content
        recurs[is_known] |= self.recurs[places]

        fresh = Fresh(rows=np.zeros(len(keys), dtype=bool), labels=np.zeros(len(keys), dtype=bool))
        fresh.rows[firsts] = ~is_known
        fresh.labels[firsts] = has_label[firsts] & ~had_label
        if recurs.any():
            is_alike = np.isin(keys, distinct[recurs], kind="sort")
            _like_the_others(fresh.rows, is_alike, np.ones(len(keys), dtype=bool))
            _like_the_others(fresh.labels, is_alike, has_label)

        others = np.delete(np.arange(len(self.keys)), places)
        n_surplus = len(others) + len(distinct) - capacity
        if n_surplus > 0:
            oldest_first = others[np.argsort(self.last_update[others], kind="stable")]
            others = np.sort(oldest_first[n_surplus:])

        at = np.searchsorted(self.keys[others], distinct)
        memory = RowMemory(
            variety,
            keys=np.insert(self.keys[others], at, distinct),
            last_update=np.insert(self.last_update[others], at, update),
            has_label=np.insert(self.has_label[others], at, had_label | has_label[firsts]),
            recurs=np.insert(self.recurs[others], at, recurs),
        )
        return memory, fresh


def _like_the_others(is_fresh: PerRow, is_alike: PerRow, is_concerned: PerRow) -> None:
    """Nothing tells which of the rows that look alike are new. Take the others' share of them."""
    others = is_fresh[is_concerned & ~is_alike]
    share = others.mean() if len(others) else 1.0
    rows = np.flatnonzero(is_concerned & is_alike)
    seed = [len(is_fresh), len(rows)]
    is_fresh[is_alike] = False
    is_fresh[rows] = np.random.default_rng(seed).random(len(rows)) < share
