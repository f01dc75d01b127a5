"""Fit more categories than a byte can number into one, by grouping those with like class rates.

A row must not be placed by its own label, or the group would seem to say more than it does. So
the rows that the rates come from are each given the group that their category would have without
them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import vq

from .._data._limits import MOST_BINS
from .._utils._arrays import Array, Positions, narrowed

N_RATE_FOLDS = 10
_MOST_GROUPS = 24
_ROWS_OF_A_GROUP = 100
# A category with so many rows, and such a share of them, keeps a bin to itself. A tree can then
# find what it does together with other features, which its rate does not show.
_OWN_ROWS = 40
_OWN_SHARE = 0.001
# Rows of one category must be more alike than chance by so many standard errors.
_EVIDENCE = 2.0
# The rarest classes beyond so many count as one.
_MOST_RATED_CLASSES = 32
_CLUSTERED_ROWS = 5000
_CLUSTERING_STEPS = 8


@dataclass(frozen=True)
class CategoryCounts:
    """For each row: its category or a number past them all, its label, weight and fold."""

    categories: Array
    n_categories: int
    labels: Array
    weights: Array
    folds: Array

    def __post_init__(self) -> None:
        commonest_first = np.argsort(-np.bincount(self.labels), kind="stable")
        ranks = np.argsort(commonest_first)
        ranks = np.minimum(ranks, _MOST_RATED_CLASSES - 1).astype(np.uint8)
        # Trees keep these for every such column while they grow, so the types are narrow.
        object.__setattr__(self, "labels", ranks[self.labels])
        object.__setattr__(self, "categories", narrowed(self.categories))
        object.__setattr__(self, "folds", narrowed(self.folds))

    def by_fold(self) -> list[Array]:
        is_listed = self.categories < self.n_categories
        return [np.flatnonzero(is_listed & (self.folds == fold)) for fold in range(N_RATE_FOLDS)]

    def sums(self, rows: Positions) -> Array:
        """Return the weight of each class in each category."""
        n_classes = int(self.labels.max()) + 1
        cells = self.categories[rows].astype(np.intp) * n_classes + self.labels[rows]
        sums = np.bincount(cells, self.weights[rows], self.n_categories * n_classes)
        return sums.reshape(-1, n_classes)

    def pseudo_count(self) -> float | None:
        """Return how many rows the overall rates are worth beside a category's own, or None if all.

        It follows from how alike the labels of a category are, in pairs of rows from different
        folds.
        """
        folds = self.by_fold()
        total = self.sums(np.concatenate(folds))
        sizes = total.sum(axis=1)
        usual = total.sum(axis=0) / (sizes.sum() or 1.0)
        products = np.square(total - np.outer(sizes, usual)).sum(axis=1)
        pairs = sizes**2
        for part in map(self.sums, folds):
            own = part.sum(axis=1)
            products -= np.square(part - np.outer(own, usual)).sum(axis=1)
            pairs -= own**2

        products = products / np.maximum(sizes, 1)
        pairs = pairs / np.maximum(sizes, 1)
        if products.sum() <= _EVIDENCE * np.sqrt(products @ products) + 1e-6:
            return None
        label_variance = 1 - usual @ usual
        inverse_correlation = float(pairs.sum() * label_variance / products.sum())
        return max(inverse_correlation - 1, 0.1)


class CategoryGroups:
    """The bins are the groups by rate, then single categories, missing values and all others."""

    def __init__(self, counts: CategoryCounts, pseudo_count: float) -> None:
        self._counts = counts
        self._pseudo_count = pseudo_count
        self._total = counts.sums(np.flatnonzero(counts.categories < counts.n_categories))
        self._prior = pseudo_count * self._total.sum(axis=0) / self._total.sum()
        sizes = np.bincount(counts.categories, minlength=counts.n_categories)
        largest_first = np.argsort(-sizes[: counts.n_categories], kind="stable")
        candidates = largest_first[: MOST_BINS - _MOST_GROUPS]
        fewest_rows = max(_OWN_ROWS, _OWN_SHARE * sizes.sum())
        singles = np.sort(candidates[sizes[candidates] >= fewest_rows])
        pooled = np.delete(np.arange(counts.n_categories), singles)
        self._centres = _centres(self._roots(self._total[pooled]), sizes[pooled])
        self._own_bins = np.full(counts.n_categories, -1)
        self._own_bins[singles] = len(self._centres) + np.arange(len(singles))
        self._other_bin = len(self._centres) + len(singles) + 1

    def _roots(self, sums: Array) -> Array:
        """On this scale a rate is about as sure when it is small as when it is large."""
        sizes = sums.sum(axis=1, keepdims=True)
        return np.asarray(np.sqrt((sums + self._prior) / (sizes + self._pseudo_count)))

    def _bins_of(self, categories: Array, sums: Array) -> Array:
        nearest = vq(self._roots(sums), self._centres)[0]
        bins = np.where(sums.sum(axis=1) > 1e-9, nearest, self._other_bin)
        own_bins = self._own_bins[categories]
        return np.where(own_bins >= 0, own_bins, bins).astype(np.uint8)

    def category_bins(self) -> Array:
        return self._bins_of(np.arange(self._counts.n_categories), self._total + 1e-8)

    def row_bins(self, folds: Array | None = None, uncounted: Positions | None = None) -> Array:
        """Return the bin of each row, as if its fold and the `uncounted` rows were not there.

        Those must be whole folds. By default the folds are those of the counts.
        """
        counts = self._counts
        if folds is None:
            folds = counts.folds
        is_listed = counts.categories < counts.n_categories
        is_counted = is_listed.copy()
        if uncounted is not None:
            is_counted[uncounted] = False

        total = counts.sums(np.flatnonzero(is_counted))
        is_missing = counts.categories == counts.n_categories
        bins = (self._other_bin - is_missing).astype(np.uint8)
        for fold in range(int(folds.max()) + 1):
            rows = np.flatnonzero(is_listed & (folds == fold))
            others = np.maximum(total - counts.sums(rows[is_counted[rows]]), 0)
            categories = np.flatnonzero(np.bincount(counts.categories[rows]))
            by_category = np.zeros(counts.n_categories, np.uint8)
            by_category[categories] = self._bins_of(categories, others[categories])
            bins[rows] = by_category[counts.categories[rows]]
        return bins


def _centres(points: Array, sizes: Array) -> Array:
    """Cluster categories by Lloyd's method, from quantiles along the way they differ most."""
    ends = np.cumsum(sizes)
    n_groups = int(np.clip(ends[-1] // _ROWS_OF_A_GROUP, 3, _MOST_GROUPS))
    some = points[np.searchsorted(ends, np.linspace(0.5, ends[-1], _CLUSTERED_ROWS))]
    axis = np.linalg.eigh(np.cov(some.T))[1][:, -1]
    axis *= np.sign(axis[np.abs(axis).argmax()])
    ranks = ((np.arange(n_groups) + 0.5) * len(some) / n_groups).astype(np.intp)
    along_axis = np.argsort(some @ axis, kind="stable")
    centres = np.unique(some[along_axis[ranks]], axis=0)
    for _ in range(_CLUSTERING_STEPS):
        nearest = vq(some, centres)[0]
        centres = np.array([some[nearest == each].mean(axis=0) for each in np.unique(nearest)])
    centres = centres[np.unique(vq(points, centres)[0])]
    return np.asarray(centres[np.argsort(centres @ axis, kind="stable")])
