"""A 64-bit hash of each row, the same in any container, batch or process."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from numbers import Real
from typing import NamedTuple

import numpy as np

from .._utils import Array, PerRow, Table, map_on_threads, row_chunks, saved_as
from ._columns import Column, as_float_matrix, get_columns, plain_numbers
from ._frames import is_documents, is_numeric_matrix, is_sparse

_BLOCK_ENTRIES = 1 << 15
_RATIO = 0x9E3779B97F4A7C15


def mixed(words: Array) -> Array:
    """Spread each bit over the whole word, with the constants of SplitMix64."""
    words = words + np.uint64(_RATIO)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(factor)
    return np.asarray(words ^ (words >> np.uint64(31)))


def _words(numbers: Array, space: Array | None = None) -> Array:
    """Zero gives zero, so that a sparse matrix hashes as its dense form does."""
    if space is None:
        floats, spare = np.empty((2, *numbers.shape))
    else:
        floats, spare = space[:, : len(numbers)]
    np.add(numbers, 0.0, out=floats, dtype=np.float64)  # no negative zero
    words = np.fmin(floats, np.inf, out=floats).view(np.uint64)  # and one kind of NaN
    words ^= np.right_shift(words, np.uint64(40), out=spare.view(np.uint64))
    return np.asarray(words)


def column_words(column: Column) -> Array:
    """Return a word for each cell, equal where the cells are."""
    if column.is_ordered:
        return _words(column.numbers())
    boxed = column.boxed_numbers
    if boxed is not None:
        return _words(boxed)
    try:
        codes, values = column.distinct
    except TypeError:  # lists and dicts, which the user's own steps may understand
        codes = np.arange(len(column))
        values = list(column.data)
    are_numbers = [type(value) is not str and isinstance(value, Real) for value in values]
    numbers = [v if is_number else 0 for v, is_number in zip(values, are_numbers, strict=True)]
    words = _words(np.array([*numbers, np.nan], float))
    for code, value in enumerate(values):
        if not are_numbers[code]:
            text = str(value).encode(errors="surrogatepass")
            words[code] = int.from_bytes(blake2b(text, digest_size=8).digest())
    return np.asarray(words.take(codes))


def row_hashes(X: Table, skipped: Sequence[int] = ()) -> PerRow:
    """The `skipped` columns have no part in it."""
    return hashes_with_and_without(X, skipped)[-1]


def hashes_with_and_without(X: Table, skipped: Sequence[int], n_jobs: int | None = None) -> Array:
    """Return the hashes of whole rows and, in the same pass, of the rows without any `skipped`."""
    if is_documents(X):
        return mixed(column_words(Column("X", np.asarray(X))))[None]
    n_rows, n_columns = X.shape
    X = as_float_matrix(X)
    skipped = list(skipped)
    keys = mixed(np.arange(n_columns, dtype=np.uint64)) | np.uint64(1)
    if is_sparse(X):
        running = np.concatenate([keys[:1] * 0, np.cumsum(_words(X.data) * keys[X.indices])])
        return mixed(np.diff(running[X.indptr]))[None]
    sums = np.zeros((1 + bool(skipped), n_rows), dtype=np.uint64)
    chunks = row_chunks(n_rows, _BLOCK_ENTRIES // 2)  # so that each step finds them in the cache
    numbers = X if is_numeric_matrix(X) else plain_numbers(X)
    if numbers is not None:
        size = max(_BLOCK_ENTRIES // n_columns, 1)

        def add(part: slice) -> None:
            # Dask's workers return freed memory to the system at once, so fresh arrays are slow.
            space = np.empty((2, min(size, n_rows), n_columns))
            for start in range(part.start, part.stop, size):
                rows = slice(start, start + size)
                words = _words(numbers[rows], space)
                np.einsum("ij,j->i", words, keys, out=sums[0, rows])
                if skipped:
                    sums[1, rows] = words[:, skipped] @ keys[skipped]

        list(map_on_threads(add, row_chunks(n_rows, 64 * size), n_jobs))
        sums[1:] = sums[0] - sums[1:]
    else:
        for position, column in enumerate(get_columns(X)):
            total = sums[0 if position in skipped else -1]
            values = column.numbers() if column.is_ordered else None
            if values is None:
                total += column_words(column) * keys[position]
                continue
            for rows in chunks:
                total[rows] += _words(values[rows]) * keys[position]
        if skipped:
            sums[0] += sums[1]
    for rows in chunks:
        sums[:, rows] = mixed(sums[:, rows])
    return sums


class Digest(NamedTuple):
    """Tells whether two runs of rows are the same."""

    in_any_order: int
    in_order: int

    @classmethod
    def of(cls, hashes: PerRow) -> "Digest":
        powers = np.cumprod(np.broadcast_to(np.uint64(_RATIO), len(hashes)))
        return cls(int(hashes.sum()), int(np.einsum("i,i->", hashes, powers)))


# --- A small sample of a table's rows, kept as hashes, that shows when rows come more than once.
#
# It holds the rows with the smallest hashes, so two tables, batches or partitions sample the same
# rows.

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
        if totals.sum() - totals.max(initial=0) < _TELLING_ROWS:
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
