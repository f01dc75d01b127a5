"""The votes of stumps as a matrix that is never built: its products come from histograms."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._binning._bins import DenseBins, SparseBins
from .._linear._matrices import FeatureMatrix, targets
from .._utils._arrays import Array, Coef, PerRow, Positions, Scores, row_chunks


class BinnedVotes(FeatureMatrix):
    """Column 0 is constant. Column i + 1 is +1 on bins `low[i]` to `high[i] - 1`, else -1.

    Each range lies within one feature, and the columns are in the order of their features. Any
    sum over a range is then a difference of two running sums.
    """

    def __init__(self, bins: DenseBins | SparseBins, low: Array, high: Array) -> None:
        self.bins = bins
        self.low = low
        self.high = high
        self.n_rows = bins.n_rows
        self.n_columns = len(low) + 1

    def _features(self) -> Array:
        return np.searchsorted(self.bins.starts, self.low, side="right") - 1

    def _spread(self, coef: Array) -> Array:
        return spread_over_bins(coef, self.low, self.high, self.bins.starts[-1])

    def _range_sums(self, counts: Array) -> Array:
        running = _running_sums(counts)
        return np.asarray(running[self.high] - running[self.low])

    def _from_histogram(self, counts: Array, total: Array) -> Array:
        return np.vstack([total, 2 * self._range_sums(counts) - total])

    def _table(self, coef: Coef) -> Array:
        """Return the scores of each bin. Every row is in one bin of the first feature."""
        table = 2 * self._spread(coef[1:])
        table[: self.bins.starts[1]] += coef[0] - coef[1:].sum(axis=0)
        return table

    def _from_sums(self, sums: Array) -> Array:
        return self._from_histogram(sums, sums[: self.bins.starts[1]].sum(axis=0))

    def product(self, coef: Coef) -> Scores:
        if self.n_columns == 1:  # there may be no feature
            return np.tile(coef, (self.n_rows, 1))
        return self.bins.lookup(self._table(coef))

    def transposed_product(self, values: Array) -> Coef:
        if self.n_columns == 1:
            return np.asarray(values.sum(axis=0, keepdims=True))
        return self._from_sums(self.bins.histogram(values))

    def one_sided_pass(self, coef: Coef, labels: PerRow, weights: PerRow) -> tuple[Array, Array]:
        is_trivial = 1 in coef.shape
        if is_trivial or not isinstance(self.bins, DenseBins):
            return super().one_sided_pass(coef, labels, weights)
        n_classes = coef.shape[1]
        class_targets = targets(np.arange(n_classes), n_classes)
        weights = np.ascontiguousarray(weights, float)
        sums = self.bins.one_sided_sums(self._table(coef), labels, class_targets, weights)
        loss_and_active_weight = sums[-2:]
        descent_by_bin = sums[:-2]
        return loss_and_active_weight, self._from_sums(descent_by_bin)

    def label_products(self, labels: PerRow, n_classes: int, weights: PerRow | None) -> Coef:
        counts = self.bins.class_histogram(labels, n_classes, weights)
        by_class = self._from_histogram(counts, np.bincount(labels, weights, n_classes))
        return np.asarray(by_class @ targets(np.arange(n_classes), n_classes))

    def _multiplying_is_cheaper(self) -> bool:
        """Compare rough costs in nanoseconds: BLAS on the entries, or a histogram for each pair."""
        n_pairs = (len(self.bins.starts) - 1) ** 2 / 2
        n_bins = float(self.bins.starts[-1])
        multiplying = self.n_rows * self.n_columns * (3 + 0.01 * self.n_columns)
        counting = n_pairs * (10_000 + self.n_rows) + 20 * n_bins**2
        return isinstance(self.bins, DenseBins) and multiplying < counting

    def _multiplied_gram(self, weights: PerRow | None) -> Array:
        gram = np.zeros((self.n_columns, self.n_columns))
        for rows in row_chunks(self.n_rows, 2048):
            signs = self.take(rows)._signs()
            # Sums of 2,048 signs are exact in float32.
            if weights is None:
                block = signs.astype(np.float32)
            else:
                block = signs * np.sqrt(weights[rows])
            gram += block @ block.T
        return gram

    def gram(self, weights: PerRow | None) -> Array:
        if self._multiplying_is_cheaper():
            return self._multiplied_gram(weights)
        total = self.n_rows if weights is None else weights.sum()
        joint = self.bins.joint_histogram(weights)
        # The weight of the rows in both of two ranges. A vote is 2·[in its range] - 1.
        both = self._range_sums(self._range_sums(joint).T)
        sums = 2 * np.diag(both) - total
        gram = np.empty((self.n_columns, self.n_columns))
        gram[1:, 1:] = 4 * both - sums - sums[:, None] - total
        gram[0, 0] = total
        gram[0, 1:] = sums
        gram[1:, 0] = sums
        return gram

    def to_array(self) -> Array:
        return self._signs().astype(np.float64).T

    def _signs(self) -> Array:
        """Return the transposed entries, a byte each."""
        features = self._features()
        codes = self.bins.to_codes()[features]
        starts = self.bins.starts[features]
        first = (self.low - starts).astype(np.uint8)[:, None]
        last = (self.high - starts - 1).astype(np.uint8)[:, None]
        inside = np.ones((self.n_columns, self.n_rows), dtype=np.int8)
        inside[1:] = (codes >= first) & (codes <= last)
        return 2 * inside - 1

    def squared_product(self, coef: Array) -> PerRow:
        return np.full(self.n_rows, coef.sum())

    def diagonal_blocks(self, weights: PerRow | None) -> list[tuple[Array, Array]]:
        if weights is None:
            weights = np.ones(self.n_rows)
        total = weights.sum()
        running = _running_sums(self.bins.histogram(weights[:, None])[:, 0])
        _, firsts, sizes = np.unique(self._features(), return_index=True, return_counts=True)
        blocks = [(np.zeros((1, 1), dtype=np.intp), np.full((1, 1, 1), total))]
        # Features with as many voters are done at once. Two ranges overlap in a range.
        for size in np.unique(sizes):
            columns = firsts[sizes == size, None] + np.arange(size)
            below = running[self.low[columns]]
            upto = running[self.high[columns]]
            both = np.minimum(upto[:, :, None], upto[:, None])
            both -= np.maximum(below[:, :, None], below[:, None])
            sums = 2 * (upto - below) - total
            block = 4 * np.maximum(both, 0) - sums[:, :, None] - sums[:, None] - total
            blocks.append((columns + 1, block))
        return blocks

    def projected_norms(self, directions: Array) -> PerRow:
        n_features = len(self.bins.starts) - 1
        if not n_features or self.n_rows < 2 * self.bins.starts[-1]:
            return np.square(self.to_array() @ directions).sum(axis=1)
        table = self._table(directions)
        return self.bins.pair_lookup(table @ table.T)

    def take(self, rows: Positions | slice) -> Self:
        return type(self)(self.bins.take(rows), self.low, self.high)

    def select(self, columns: Positions) -> Self:
        """Return these columns, of which the first must be the constant one."""
        ranges = columns[1:] - 1
        old = self._features()[ranges]
        features, new = np.unique(old, return_inverse=True)
        uses_all = len(features) == len(self.bins.starts) - 1
        bins = self.bins if uses_all else self.bins.select(features)
        shift = bins.starts[new] - self.bins.starts[old]
        return type(self)(bins, self.low[ranges] + shift, self.high[ranges] + shift)

    def stack(self, others: Sequence[Self]) -> Self:
        parts: list[Any] = [part.bins for part in (self, *others)]
        if len({type(part) for part in parts}) > 1:  # a stream may mix dense and sparse batches
            parts = [DenseBins(part.to_codes(), part.starts) for part in parts]
        return type(self)(parts[0].stack(parts[1:]), self.low, self.high)


def spread_over_bins(coef: Array, low: Array, high: Array, n_bins: int) -> Array:
    """Return, for each bin, the sum of `coef` over the ranges that hold it."""
    steps = np.zeros((n_bins + 1, coef.shape[1]))
    if coef.shape[1] == 1:
        # `at` is many times faster in one dimension.
        steps = steps[:, 0]
        coef = coef[:, 0]
    np.add.at(steps, low, coef)
    np.subtract.at(steps, high, coef)
    return np.cumsum(steps, axis=0).reshape(n_bins + 1, -1)[:-1]


def _running_sums(counts: Array) -> Array:
    running = np.zeros((len(counts) + 1, *counts.shape[1:]))
    np.cumsum(counts, axis=0, out=running[1:])
    return running
