"""A small sample of a table's rows, kept as hashes, that shows when rows come more than once.

It holds the rows with the smallest hashes, so two tables, batches or partitions sample the same
rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._data._hashes import Digest
from .._utils import Array, saved_as

_SIZE = 1024
_RECENT_BATCHES = 1024
NO_CUT = (1 << 64) - 1
_FALSE_ALARMS = 1e-6
# A table with fewer rows than this beside its commonest one can recur by chance.
_TELLING_ROWS = 20


@saved_as("sketch")
@dataclass(frozen=True)
class Sketch:
    # An entry for each pair of a row and a label, in order of hash.
    hashes: Array
    labels: Array
    counts: Array
    # Every row whose hash is at most this is counted.
    cut: int
    n_rows: int
    # A digest of each of the last tables that went into it.
    batches: Array

    @classmethod
    def of(cls, hashes: Array, labels: Array | None = None, size: int = _SIZE) -> "Sketch":
        labels = np.zeros(len(hashes), np.int16) if labels is None else labels
        n_rows, digest = len(hashes), Digest.of(hashes).in_order
        for share in (4 * size / max(n_rows, 1), 64 * size / max(n_rows, 1)):  # spares a sort
            if share < 1:
                low = np.flatnonzero(hashes <= np.uint64(share * 2.0**64))
                if len(np.unique(hashes[low])) > size:
                    hashes, labels = hashes[low], labels[low]
                    break
        ones, none = np.ones(len(hashes), dtype=np.int64), np.zeros(0, dtype=np.uint64)
        sketch = _tallied(hashes, labels.astype(np.int16), ones, NO_CUT, n_rows, none, size)
        totals = sketch.rows()[1]
        if totals.sum() - totals.max(initial=0) < _TELLING_ROWS:
            return sketch
        return replace(sketch, batches=np.array([digest], dtype=np.uint64))

    def __add__(self, other: "Sketch") -> "Sketch":
        return _tallied(
            np.concatenate([self.hashes, other.hashes]),
            np.concatenate([self.labels, other.labels]),
            np.concatenate([self.counts, other.counts]),
            min(self.cut, other.cut),
            self.n_rows + other.n_rows,
            np.concatenate([self.batches, other.batches])[-_RECENT_BATCHES:],
        )

    def rows(self, cut: int = NO_CUT) -> tuple[Array, Array]:
        """Return the hash of each distinct row, whatever its label, and how often it came."""
        low = self.hashes <= np.uint64(cut)
        distinct, which = np.unique(self.hashes[low], return_inverse=True)
        return distinct, np.bincount(which, self.counts[low], len(distinct))

    def overlaps(self, other: "Sketch") -> bool:
        """Say whether two tables share more rows than two draws from one source would.

        If they were such draws, each copy of a row would have fallen into either at random. So
        rows that honestly recur, as those of discrete data do, raise no alarm.
        """
        # Not by a table, for which NumPy 2.0.0 turns a digest into a signed integer.
        if np.isin(self.batches, other.batches, kind="sort").any():
            return True
        (ours, our_counts), (theirs, their_counts) = self.rows(other.cut), other.rows(self.cut)
        _, which, n_tables = np.unique(
            np.concatenate([ours, theirs]), return_inverse=True, return_counts=True
        )
        copies = np.bincount(which, np.concatenate([our_counts, their_counts]))
        share = self.n_rows / max(self.n_rows + other.n_rows, 1)
        chances = 1 - share**copies - (1 - share) ** copies
        telling = (copies > 1) & (chances < 0.9)
        chances, n_shared = chances[telling], int((n_tables[telling] == 2).sum())
        # Chernoff's bound on so many being in both tables.
        tilts = np.geomspace(0.05, 20, 30)
        log_tails = np.log1p(np.outer(np.expm1(tilts), chances)).sum(axis=1) - tilts * n_shared
        return bool(log_tails.min() < np.log(_FALSE_ALARMS))


def _tallied(
    hashes: Array,
    labels: Array,
    counts: Array,
    cut: int,
    n_rows: int,
    batches: Array,
    size: int = _SIZE,
) -> Sketch:
    distinct, which = np.unique(hashes, return_inverse=True)
    if len(distinct) > size:
        cut = min(cut, int(distinct[size - 1]))
    low, width = hashes <= np.uint64(cut), int(labels.max(initial=0)) + 1
    pairs, entry = np.unique(which[low] * width + labels[low], return_inverse=True)
    totals = np.bincount(entry, counts[low], len(pairs)).astype(np.int64)
    return Sketch(
        distinct[pairs // width], (pairs % width).astype(np.int16), totals, cut, n_rows, batches
    )
