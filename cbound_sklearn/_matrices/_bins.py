"""Binned features, dense or sparse, and the histograms and look-ups that run on them.

The bins of all features are numbered in one sequence: those of feature j start at `starts[j]`,
and `starts[-1]` is their number. Every row is in exactly one bin of each feature.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache, reduce
from itertools import chain, combinations
from math import prod
from operator import iadd
from typing import Self

import numpy as np
from scipy import sparse

from .._utils import Array, map_on_threads, row_chunks

_CHUNK_ROWS = 1 << 16
# Teams that are counted together share their work space. Dask's workers return freed memory to the
# system at once, and there fresh arrays would take as long as the counting.
_TEAM_CHUNK_ROWS, _TEAMS_AT_ONCE = 1 << 18, 12
# Three features share one histogram if its cells can be numbered in 16 bits and stay in cache.
_TRIPLE_BINS = 40
_INDICATOR_ENTRIES = 1 << 23
_BLOCK_ENTRIES = 1 << 18
_FEW_OUTPUTS = 3


class DenseBins:
    """One byte for each feature and row, a feature's rows together."""

    def __init__(self, codes: Array, starts: Array, n_jobs: int | None = None) -> None:
        self.codes, self.starts, self.n_jobs = codes, starts, n_jobs
        self.n_rows, self._n_passes = codes.shape[1], 0

    def lookup(self, table: Array) -> Array:
        """Return, for each row, the sum of `table` (n_bins, n_outputs) over its bins."""
        result = np.zeros((self.n_rows, table.shape[1]))
        if self._prefers_indicator():
            return result + self._indicator @ table
        flat = np.ascontiguousarray(table[:, 0] if table.shape[1] == 1 else table)

        def add(rows: slice) -> None:
            total = result[rows, 0] if flat.ndim == 1 else result[rows]
            for start, codes in zip(self.starts, self.codes[:, rows], strict=False):
                total += flat[start:].take(codes, axis=0)

        list(map_on_threads(add, row_chunks(self.n_rows, _CHUNK_ROWS // 4), self.n_jobs))
        return result

    def histogram(self, values: Array) -> Array:
        """Return the sums of `values` (n_rows, n_outputs) in each bin."""
        if self._prefers_indicator():
            return np.asarray(self._indicator.T @ values)
        if values.shape[1] > _FEW_OUTPUTS:  # one pass for them all, a block of rows at a time

            def count(rows: slice) -> Array:
                return np.asarray(self.take(rows)._indicator.T @ values[rows])

            chunks = row_chunks(self.n_rows, max(_BLOCK_ENTRIES // max(len(self.codes), 1), 500))
            return np.asarray(sum(map_on_threads(count, chunks, self.n_jobs)))
        return np.column_stack([self._counts(None, 1, column)[:, 0] for column in values.T])

    def class_histogram(self, labels: Array, n_classes: int, weights: Array | None) -> Array:
        """Return the weight of each class in each bin."""
        if self._prefers_indicator():
            return self.histogram(_class_weights(labels, n_classes, weights))
        return self._counts(labels, n_classes, weights)

    def _counts(self, labels: Array | None, n_classes: int, weights: Array | None) -> Array:
        def count(rows: slice) -> Array:
            counts = np.empty((self.starts[-1], n_classes))
            chunk_weights = None if weights is None else np.ascontiguousarray(weights[rows])
            shift = 0 if labels is None else labels[rows].astype(np.int32) << 8
            # bincount would widen them itself, in fresh memory each time.
            cells = np.empty(rows.stop - rows.start, dtype=np.intp)
            for feature, codes in enumerate(self.codes[:, rows]):
                start, stop = self.starts[feature : feature + 2]
                np.add(codes, shift, out=cells)
                found = np.bincount(cells, chunk_weights, minlength=n_classes << 8)
                counts[start:stop] = found.reshape(n_classes, -1)[:, : stop - start].T
            return counts

        chunks = row_chunks(self.n_rows, _CHUNK_ROWS)
        return np.asarray(sum(map_on_threads(count, chunks, self.n_jobs)))

    def joint_histogram(self, weights: Array | None) -> Array:
        """Return the weight of the rows in each pair of bins."""
        sizes = np.diff(self.starts)
        use_triples = self.n_rows >= 50_000 and sizes.max(initial=0) <= _TRIPLE_BINS
        teams = _teams(len(sizes), 3 if use_triples else 2)
        if not teams:
            return np.diag(self._counts(None, 1, weights)[:, 0])
        joint = np.zeros((self.starts[-1], self.starts[-1]))
        spans = [slice(*self.starts[j : j + 2]) for j in range(len(sizes))]
        chunks = row_chunks(len(teams), _TEAMS_AT_ONCE)
        found = map_on_threads(lambda c: self._team_counts(teams[c], weights), chunks, self.n_jobs)
        for team, counts in zip(teams, chain.from_iterable(found), strict=True):
            for a, b in combinations(range(len(team)), 2):
                block = counts.sum(axis=3 - a - b) if len(team) == 3 else counts
                joint[spans[team[a]], spans[team[b]]] = block
                joint[spans[team[b]], spans[team[a]]] = block.T
        # A bin's own weight is its joint weight with all the bins of any other feature.
        own = joint[:, spans[0]].sum(axis=1)
        own[spans[0]] = joint[spans[0], spans[1]].sum(axis=1)
        np.fill_diagonal(joint, own)
        return joint

    def _team_counts(self, teams: list[tuple[int, ...]], weights: Array | None) -> list[Array]:
        chunks, sizes = row_chunks(self.n_rows, _TEAM_CHUNK_ROWS), np.diff(self.starts).tolist()
        narrow, wide = (np.empty(chunks[0].stop, dtype) for dtype in (np.uint16, np.intp))

        def count(team: tuple[int, ...], rows: slice) -> Array:
            cells, shape = narrow[: rows.stop - rows.start], [sizes[j] for j in team]
            cells[:] = self.codes[team[0], rows]
            for feature in team[1:]:
                cells *= sizes[feature]
                cells += self.codes[feature, rows]
            wide[: len(cells)], some = cells, None if weights is None else weights[rows]
            return np.bincount(wide[: len(cells)], some, prod(shape)).reshape(shape)

        return [reduce(iadd, (count(team, rows) for rows in chunks)) for team in teams]

    def pair_lookup(self, table: Array) -> Array:
        """Return, for each row, the sum of a symmetric table over all pairs of its bins."""
        total = self.lookup(np.diag(table)[:, None])[:, 0]
        for a, b in combinations(range(len(self.codes)), 2):
            block = 2 * table[slice(*self.starts[a : a + 2]), slice(*self.starts[b : b + 2])]
            total += block.ravel().take(self.codes[a] * np.uint16(block.shape[1]) + self.codes[b])
        return total

    def take(self, rows: Array | slice) -> Self:
        codes = self.codes[:, rows] if isinstance(rows, slice) else self.codes.take(rows, axis=1)
        return type(self)(codes, self.starts, self.n_jobs)

    def select(self, features: Array) -> Self:
        return type(self)(self.codes[features], _starts_of(self.starts, features), self.n_jobs)

    def stack(self, others: Sequence[Self]) -> Self:
        codes = np.concatenate([part.codes for part in (self, *others)], axis=1)
        return type(self)(codes, self.starts, self.n_jobs)

    def to_codes(self) -> Array:
        """Return each row's bin within each feature, of shape (n_features, n_rows)."""
        return self.codes

    def _prefers_indicator(self) -> bool:
        """Say whether to go through a sparse matrix, which is faster but takes time and memory.

        It pays with few rows, where a loop over the features is mostly overhead, and for a solver
        that keeps coming back.
        """
        self._n_passes += 1
        return bool(
            self.n_rows < 4000 or (self._n_passes > 3 and self.codes.size < _INDICATOR_ENTRIES)
        )

    @cached_property
    def _indicator(self) -> sparse.csr_array:
        bins = (np.ascontiguousarray(self.codes.T) + self.starts[:-1].astype(np.int32)).ravel()
        ends = np.arange(self.n_rows + 1, dtype=np.int32) * len(self.codes)
        return sparse.csr_array((np.ones(len(bins)), bins, ends), (self.n_rows, self.starts[-1]))


class SparseBins:
    """An indicator of the bins other than each feature's `usual` one, which holds the value 0."""

    def __init__(self, indicator: sparse.csr_array, usual: Array, starts: Array) -> None:
        self.indicator, self.usual, self.starts = indicator, usual, starts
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

    def class_histogram(self, labels: Array, n_classes: int, weights: Array | None) -> Array:
        return self.histogram(_class_weights(labels, n_classes, weights))

    def joint_histogram(self, weights: Array | None) -> Array:
        weighted = (
            self.indicator if weights is None else sparse.diags_array(weights) @ self.indicator
        )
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

    def take(self, rows: Array | slice) -> Self:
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

    def to_codes(self) -> Array:
        usual = (self.usual - self.starts[:-1]).astype(np.uint8)
        codes = np.repeat(usual[:, None], self.n_rows, axis=1)
        rows, bins = self.indicator.nonzero()
        features = np.searchsorted(self.starts, bins, side="right") - 1
        codes[features, rows] = bins - self.starts[features]
        return codes


def _starts_of(starts: Array, features: Array) -> Array:
    return np.concatenate([[0], np.cumsum(np.diff(starts)[features])])


def _class_weights(labels: Array, n_classes: int, weights: Array | None) -> Array:
    onehot = np.eye(n_classes)[labels]
    return onehot if weights is None else onehot * weights[:, None]


@lru_cache(maxsize=8)
def _teams(n_features: int, size: int) -> list[tuple[int, ...]]:
    """Return pairs or triples of features such that every pair is inside one of them.

    One pass over a triple counts three pairs, so triples need about a third of the passes.
    """
    if size == 2:
        return list(combinations(range(n_features), 2))
    # Triples that sum to 0 modulo the number of features share no pair, and miss only a few.
    teams: list[tuple[int, ...]] = []
    unmet = [set(range(n_features)) - {feature} for feature in range(n_features)]

    def add(*team: int) -> None:
        for feature in team:
            unmet[feature] -= set(team)
        teams.append(team)

    for a, b in combinations(range(n_features), 2):
        if (c := -(a + b) % n_features) > b:
            add(a, b, c)
    for a, b in combinations(range(n_features), 2):
        if b in unmet[a]:
            add(a, b, *sorted((unmet[a] | unmet[b]) - {a, b})[:1])
    return teams
