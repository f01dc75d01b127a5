"""Fit more levels than a byte can number into one, by grouping those with like rates of each class.

A row must not be placed by its own label, or the group would seem to say more than it does. So the
rows that the rates come from are each given the group that their level would have without them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import vq

from .._data._limits import MOST_BINS
from .._utils import Array

N_FOLDS = 10
_MOST_GROUPS, _ROWS_OF_A_GROUP = 24, 100
# A level with so many rows, and such a share of them, keeps a bin to itself. A tree can then find
# what it does together with other features, which its rate does not show.
_OWN_ROWS, _OWN_SHARE = 40, 0.001
# Rows of one level must be more alike than chance by so many standard errors.
_EVIDENCE = 2.0
# The rarest classes beyond so many count as one.
_MOST_CLASSES = 32
_CLUSTERED_ROWS, _CLUSTERING_STEPS = 5000, 8


@dataclass(frozen=True)
class LevelCounts:
    """For each row: its level, or a number past `n_levels`; its label, its weight and its fold."""

    levels: Array
    n_levels: int
    labels: Array
    weights: Array
    folds: Array

    def __post_init__(self) -> None:
        ranks = np.argsort(np.argsort(-np.bincount(self.labels), kind="stable"))
        object.__setattr__(self, "labels", np.minimum(ranks, _MOST_CLASSES - 1)[self.labels])

    def by_fold(self) -> list[Array]:
        is_listed = self.levels < self.n_levels
        return [np.flatnonzero(is_listed & (self.folds == fold)) for fold in range(N_FOLDS)]

    def sums(self, rows: Array) -> Array:
        """Return the weight of each class in each level."""
        n_classes = int(self.labels.max()) + 1
        cells = self.levels[rows] * n_classes + self.labels[rows]
        sums = np.bincount(cells, self.weights[rows], self.n_levels * n_classes)
        return sums.reshape(-1, n_classes)

    def prior_rows(self) -> float | None:
        """Return how many rows the overall rates are worth beside a level's own, or None if all.

        It follows from how alike the labels of a level are, in pairs of rows from different folds.
        """
        folds = self.by_fold()
        total = self.sums(np.concatenate(folds))
        sizes = total.sum(axis=1)
        usual = total.sum(axis=0) / (sizes.sum() or 1.0)
        products, pairs = np.square(total - np.outer(sizes, usual)).sum(axis=1), sizes**2
        for part in map(self.sums, folds):
            own = part.sum(axis=1)
            products -= np.square(part - np.outer(own, usual)).sum(axis=1)
            pairs -= own**2
        products, pairs = (each / np.maximum(sizes, 1) for each in (products, pairs))
        if products.sum() <= _EVIDENCE * np.sqrt(products @ products) + 1e-6:
            return None
        return max(float(pairs.sum() * (1 - usual @ usual) / products.sum()) - 1, 0.1)


def group_levels(counts: LevelCounts, prior_rows: float) -> tuple[Array, Array]:
    """Return the bin of each level, and that of each row as if its fold had not been counted.

    The groups come first, in the order of their rates; then single levels, gaps, and all others.
    """
    folds = counts.by_fold()
    total = counts.sums(np.concatenate(folds))
    sizes, n_levels = np.bincount(counts.levels, minlength=counts.n_levels), counts.n_levels
    prior = prior_rows * total.sum(axis=0) / total.sum()

    def roots(sums: Array) -> Array:
        """On this scale a rate is about as sure when it is small as when it is large."""
        return np.asarray(np.sqrt((sums + prior) / (sums.sum(axis=1, keepdims=True) + prior_rows)))

    singles = np.argsort(-sizes[:n_levels], kind="stable")[: MOST_BINS - _MOST_GROUPS]
    singles = np.sort(singles[sizes[singles] >= max(_OWN_ROWS, _OWN_SHARE * sizes.sum())])
    pooled = np.delete(np.arange(n_levels), singles)
    centres = _centres(roots(total[pooled]), sizes[pooled])

    def bins_of(sums: Array) -> Array:
        bins = np.where(sums.sum(axis=1) > 1e-9, vq(roots(sums), centres)[0], other)
        bins[singles] = len(centres) + np.arange(len(singles))
        return bins.astype(np.uint8)

    other = len(centres) + len(singles) + 1
    row_bins = np.where(counts.levels == n_levels, other - 1, other).astype(np.uint8)
    for rows in folds:
        row_bins[rows] = bins_of(np.maximum(total - counts.sums(rows), 0))[counts.levels[rows]]
    return bins_of(total + 1e-8), row_bins


def _centres(points: Array, sizes: Array) -> Array:
    """Cluster the levels by Lloyd's method, from quantiles along the way that they differ most."""
    ends = np.cumsum(sizes)
    n_groups = int(np.clip(ends[-1] // _ROWS_OF_A_GROUP, 3, _MOST_GROUPS))
    some = points[np.searchsorted(ends, np.linspace(0.5, ends[-1], _CLUSTERED_ROWS))]
    axis = np.linalg.eigh(np.cov(some.T))[1][:, -1]
    axis *= np.sign(axis[np.abs(axis).argmax()])
    ranks = ((np.arange(n_groups) + 0.5) * len(some) / n_groups).astype(np.intp)
    centres = np.unique(some[np.argsort(some @ axis, kind="stable")[ranks]], axis=0)
    for _ in range(_CLUSTERING_STEPS):
        nearest = vq(some, centres)[0]
        centres = np.array([some[nearest == each].mean(axis=0) for each in np.unique(nearest)])
    centres = centres[np.unique(vq(points, centres)[0])]
    return np.asarray(centres[np.argsort(centres @ axis, kind="stable")])
