"""Binned features, dense or sparse, and the histograms and look-ups that run on them.

The bins of all features are numbered in one sequence: those of feature j start at `starts[j]`,
and `starts[-1]` is their number. Every row is in exactly one bin of each feature.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Self

import numpy as np
from scipy import sparse

from .._compiled._bin_kernels import (
    count_classes,
    count_pairs,
    look_up,
    one_sided_loss_by_bin,
    sum_by_bin,
)
from .._compiled._lanes import LANES, aligned_zeros, padded, widened
from .._utils._arrays import Array, BinCodes, PerRow, Positions, row_chunks
from .._utils._threads import map_on_threads, run_on_threads

# The scores of a tile of rows stay in the processor's cache while the features go by.
_TILE_SCORES = 1 << 14
# A thread takes so many rows at a time.
_BINNED_CHUNK_ROWS = 1 << 15


class DenseBins:
    """One byte for each feature and row, a feature's rows together."""

    def __init__(self, codes: BinCodes, starts: Array, n_jobs: int | None = None) -> None:
        self.codes = np.ascontiguousarray(codes)
        self.starts = starts
        self.n_jobs = n_jobs
        self.n_rows = codes.shape[1]

    def _summed(self, add: Callable[[slice, Array], None], shape: tuple[int, int]) -> Array:
        """Let `add` fill an array of this shape, one tile of rows after another."""

        def on_chunk(rows: slice) -> Array:
            total = aligned_zeros(shape)
            size = max(_TILE_SCORES // shape[1], 1)
            for start in range(rows.start, rows.stop, size):
                add(slice(start, min(start + size, rows.stop)), total)
            return total

        chunks = row_chunks(self.n_rows, max(_BINNED_CHUNK_ROWS, shape[0]))
        return np.asarray(sum(map_on_threads(on_chunk, chunks, self.n_jobs)))

    def lookup(self, table: Array) -> Array:
        """Return, for each row, the sum of `table` (n_bins, n_outputs) over its bins."""
        wide = widened(table)
        totals = aligned_zeros((self.n_rows, wide.shape[1]))
        size = _TILE_SCORES // wide.shape[1]

        def fill(rows: slice) -> None:
            for start in range(rows.start, rows.stop, size):
                tile = totals[start : min(start + size, rows.stop)]
                look_up(self.codes, start, self.starts, wide, tile)

        run_on_threads(fill, row_chunks(self.n_rows, _BINNED_CHUNK_ROWS), self.n_jobs)
        return totals[:, : table.shape[1]]

    def histogram(self, values: Array) -> Array:
        """Return the sums of `values` (n_rows, n_outputs) in each bin."""

        def add(rows: slice, sums: Array) -> None:
            sum_by_bin(self.codes, rows.start, self.starts, widened(values[rows]), sums)

        return self._summed(add, (self.starts[-1], padded(values.shape[1])))[:, : values.shape[1]]

    def class_histogram(self, labels: PerRow, n_classes: int, weights: PerRow | None) -> Array:
        """Return the weight of each class in each bin."""

        def add(rows: slice, counts: Array) -> None:
            some = labels[rows].astype(np.intp)
            if weights is None:
                masses = np.ones(len(some))
            else:
                masses = widened(weights[rows, None])[:, 0]
            count_classes(self.codes, rows.start, self.starts, some, masses, counts)

        return self._summed(add, (self.starts[-1], n_classes))

    def one_sided_sums(
        self, table: Array, labels: PerRow, targets: Array, weights: PerRow
    ) -> Array:
        """Return the sums of the one-sided loss by bin. Single precision halves the time."""

        def in_runs(values: Array) -> Array:
            runs = widened(values).reshape(len(values), -1, LANES).transpose(1, 0, 2)
            singles = aligned_zeros(runs.shape, np.float32)
            singles[:] = runs
            return singles

        tables = in_runs(table)
        aims = in_runs(targets)

        def on_chunk(rows: slice) -> Array:
            sums = aligned_zeros((len(tables), len(table) + 2, LANES), np.float32)
            own_labels = labels[rows].astype(np.intp)
            for run in zip(tables, aims, sums, strict=True):
                one_sided_loss_by_bin(
                    self.codes, rows.start, self.starts, own_labels, weights[rows], *run
                )
            return sums.astype(np.float64)

        chunks = row_chunks(self.n_rows, max(_BINNED_CHUNK_ROWS // 4, len(table)))
        sums = np.asarray(sum(map_on_threads(on_chunk, chunks, self.n_jobs)))
        return np.hstack(list(sums))[:, : table.shape[1]]

    def joint_histogram(self, weights: PerRow | None) -> Array:
        """Return the weight of the rows in each pair of bins."""
        weights = np.ones(self.n_rows) if weights is None else np.ascontiguousarray(weights, float)
        joint = np.zeros((self.starts[-1], self.starts[-1]))

        def count(feature: int) -> None:
            count_pairs(self.codes, feature, self.starts, weights, joint)

        run_on_threads(count, range(len(self.codes)), self.n_jobs)
        joint += joint.T
        np.fill_diagonal(joint, self.histogram(weights[:, None])[:, 0])
        return joint

    def pair_lookup(self, table: Array) -> Array:
        """Return, for each row, the sum of a symmetric table over all pairs of its bins."""
        total = self.lookup(np.diag(table)[:, None])[:, 0]
        for a, b in combinations(range(len(self.codes)), 2):
            block = 2 * table[self._bins_of(a), self._bins_of(b)]
            cells = self.codes[a] * np.uint16(block.shape[1]) + self.codes[b]
            total += block.ravel().take(cells)
        return total

    def _bins_of(self, feature: int) -> slice:
        return slice(self.starts[feature], self.starts[feature + 1])

    def take(self, rows: Positions | slice) -> Self:
        codes = self.codes[:, rows] if isinstance(rows, slice) else self.codes.take(rows, axis=1)
        return type(self)(codes, self.starts, self.n_jobs)

    def select(self, features: Array) -> Self:
        return type(self)(self.codes[features], _starts_of(self.starts, features), self.n_jobs)

    def stack(self, others: Sequence[Self]) -> Self:
        codes = np.concatenate([part.codes for part in (self, *others)], axis=1)
        return type(self)(codes, self.starts, self.n_jobs)

    def to_codes(self) -> BinCodes:
        """Return each row's bin within each feature, of shape (n_features, n_rows)."""
        return self.codes


class SparseBins:
    """An indicator of the bins other than each feature's `usual` one, which holds the value 0."""

    def __init__(self, indicator: sparse.csr_array, usual: Array, starts: Array) -> None:
        self.indicator = indicator
        self.usual = usual
        self.starts = starts
        self.n_rows = indicator.shape[0]

    def _relative(self, table: Array) -> Array:
        return np.asarray(table - np.repeat(table[self.usual], np.diff(self.starts), axis=0))

    def _complete(self, counts: Array, totals: Array) -> Array:
        """Put into each usual bin what the feature's other bins leave of the totals."""
        if len(self.usual):
            counts[self.usual] = totals - np.add.reduceat(counts, self.starts[:-1], axis=0)
        return counts

    def lookup(self, table: Array) -> Array:
        return np.asarray(self.indicator @ self._relative(table) + table[self.usual].sum(axis=0))

    def histogram(self, values: Array) -> Array:
        return self._complete(self.indicator.T @ values, values.sum(axis=0))

    def class_histogram(self, labels: PerRow, n_classes: int, weights: PerRow | None) -> Array:
        return self.histogram(_class_weights(labels, n_classes, weights))

    def joint_histogram(self, weights: PerRow | None) -> Array:
        if weights is None:
            weighted = self.indicator
        else:
            weighted = sparse.diags_array(weights) @ self.indicator
        joint = (self.indicator.T @ weighted).toarray()
        unusual = np.diag(joint).copy()
        total = np.asarray(self.n_rows if weights is None else weights.sum())
        counts = self._complete(unusual.copy(), total)
        return self._complete(self._complete(joint, unusual).T.copy(), counts)

    def pair_lookup(self, table: Array) -> Array:
        from_usual = table[self.usual].sum(axis=0)
        both = self._relative(self._relative(table).T)
        totals = []
        for rows in row_chunks(self.n_rows, (1 << 21) // len(table)):
            part = self.indicator[rows]
            totals.append(part.multiply(part @ both).sum(axis=1))
        linear = 2 * (self.indicator @ self._relative(from_usual))
        return np.asarray(np.concatenate(totals) + linear + from_usual[self.usual].sum())

    def take(self, rows: Positions | slice) -> Self:
        return type(self)(self.indicator[rows], self.usual, self.starts)

    def select(self, features: Array) -> Self:
        kept = np.zeros(len(self.usual), dtype=bool)
        kept[features] = True
        bins = np.flatnonzero(np.repeat(kept, np.diff(self.starts)))
        starts = _starts_of(self.starts, features)
        usual = self.usual[features] - self.starts[features] + starts[:-1]
        return type(self)(self.indicator[:, bins], usual, starts)

    def stack(self, others: Sequence[Self]) -> Self:
        parts = [part.indicator for part in (self, *others)]
        return type(self)(sparse.csr_array(sparse.vstack(parts)), self.usual, self.starts)

    def to_codes(self) -> BinCodes:
        usual = (self.usual - self.starts[:-1]).astype(np.uint8)
        codes = np.repeat(usual[:, None], self.n_rows, axis=1)
        rows, bins = self.indicator.nonzero()
        features = np.searchsorted(self.starts, bins, side="right") - 1
        codes[features, rows] = bins - self.starts[features]
        return codes


def _starts_of(starts: Array, features: Array) -> Array:
    return np.concatenate([[0], np.cumsum(np.diff(starts)[features])])


def _class_weights(labels: PerRow, n_classes: int, weights: PerRow | None) -> Array:
    onehot = np.eye(n_classes)[labels]
    return onehot if weights is None else onehot * weights[:, None]
