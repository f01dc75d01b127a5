"""A small sample of a table's rows, kept as hashes, that shows when rows come more than once.

It holds the rows with the smallest hashes, so two tables, batches or partitions sample the same
rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._utils._arrays import Array, PerRow
from .._utils._saving import saved_as
from ._hashes import Digest

_SIZE = 1024
_RECENT_BATCHES = 1024
NO_CUT = (1 << 64) - 1
_OVERLAP_FALSE_ALARMS = 1e-6
# A table with fewer rows than this beside its commonest one can recur by chance.
_TELLING_OVERLAP_ROWS = 20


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
    def of(cls, hashes: PerRow, labels: PerRow | None = None, size: int = _SIZE) -> "Sketch":
        if labels is None:
            labels = np.zeros(len(hashes), np.int16)
        n_rows = len(hashes)
        digest = Digest.of(hashes).in_order
        for share in (4 * size / max(n_rows, 1), 64 * size / max(n_rows, 1)):  # spares a sort
            if share < 1:
                low = np.flatnonzero(hashes <= np.uint64(share * 2.0**64))
                if len(np.unique(hashes[low])) > size:
                    hashes = hashes[low]
                    labels = labels[low]
                    break

        ones = np.ones(len(hashes), dtype=np.int64)
        none = np.zeros(0, dtype=np.uint64)
        sketch = _tallied(
            hashes=hashes,
            labels=labels.astype(np.int16),
            counts=ones,
            cut=NO_CUT,
            n_rows=n_rows,
            batches=none,
            size=size,
        )
        totals = sketch.rows()[1]
        if totals.sum() - totals.max(initial=0) < _TELLING_OVERLAP_ROWS:
            return sketch
        return replace(sketch, batches=np.array([digest], dtype=np.uint64))

    def __add__(self, other: "Sketch") -> "Sketch":
        return _tallied(
            hashes=np.concatenate([self.hashes, other.hashes]),
            labels=np.concatenate([self.labels, other.labels]),
            counts=np.concatenate([self.counts, other.counts]),
            cut=min(self.cut, other.cut),
            n_rows=self.n_rows + other.n_rows,
            batches=np.concatenate([self.batches, other.batches])[-_RECENT_BATCHES:],
        )

    def without_labels(self) -> "Sketch":
        """Return it as a model may keep it. With labels, it would tell that of any row in it."""
        hashes, counts = self.rows()
        labels = np.zeros(len(hashes), np.int16)
        return replace(self, hashes=hashes, labels=labels, counts=counts.astype(np.int64))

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
        ours, our_counts = self.rows(other.cut)
        theirs, their_counts = other.rows(self.cut)
        _, which, n_tables = np.unique(
            np.concatenate([ours, theirs]), return_inverse=True, return_counts=True
        )
        copies = np.bincount(which, np.concatenate([our_counts, their_counts]))
        share = self.n_rows / max(self.n_rows + other.n_rows, 1)
        chances = 1 - share**copies - (1 - share) ** copies
        telling = (copies > 1) & (chances < 0.9)
        chances = chances[telling]
        n_shared = int((n_tables[telling] == 2).sum())

        # Chernoff's bound on so many being in both tables.
        tilts = np.geomspace(0.05, 20, 30)
        log_tails = np.log1p(np.outer(np.expm1(tilts), chances)).sum(axis=1) - tilts * n_shared
        return bool(log_tails.min() < np.log(_OVERLAP_FALSE_ALARMS))


def _tallied(
    hashes: Array,
    labels: Array,
    counts: Array,
    cut: int,
    n_rows: int,
    batches: Array,
    size: int = _SIZE,
) -> Sketch:
    ordered = np.sort(hashes)  # far quicker than an argsort, if many are equal
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]
    if len(distinct) > size:
        cut = min(cut, int(distinct[size - 1]))
    low = hashes <= np.uint64(cut)
    width = int(labels.max(initial=0)) + 1
    by_pair = np.bincount(np.searchsorted(distinct, hashes[low]) * width + labels[low], counts[low])
    pairs = np.flatnonzero(by_pair)
    totals = by_pair[pairs].astype(np.int64)
    return Sketch(
        hashes=distinct[pairs // width],
        labels=(pairs % width).astype(np.int16),
        counts=totals,
        cut=cut,
        n_rows=n_rows,
        batches=batches,
    )
