"""The one form of a vote of stumps or trees. Predictions, explanations and exports all read it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._binning._binning import Binning
from .._binning._derived import Derived
from .._data._cells import NUMBER
from .._utils._arrays import Array, Positions, Table
from .._utils._memory import require_memory
from ._conditions import threshold_value


class Term(NamedTuple):
    """A table with an axis for each of some features, and a last one for the scores."""

    features: tuple[int, ...]
    # For each of them, the place on its axis of each of its bins.
    places: tuple[Array, ...]
    scores: Array


class Product(NamedTuple):
    """What two questions about different features add: `scores` times (a - α)(b - β)."""

    features: list[int]
    # For each of the two, a - α in each of its bins.
    factors: list[Array]
    scores: Array
    # Of the prior rows, for each pair of answers.
    shares: Array
    counts: Array | None


@dataclass(frozen=True)
class Tables:
    """A row's scores are the offset, plus those of each bin that it falls in.

    As a vote makes them, all are in fixed point, as its coefficients are. So equal scores are
    exactly equal, and any order of adding gives the same sum.
    """

    binning: Binning
    # Each bin's share of the prior rows.
    bin_shares: Array
    offset: Array
    # Of shape (n_bins, n_scores).
    by_bin: Array
    # The names of the steps that make the features.
    steps: tuple[str, ...] = ()
    # The prior rows of each of two classes in each bin, if they were counted.
    bin_counts: Array | None = None
    # The columns that trees have derived from the features.
    derived: list[Derived] = field(default_factory=list)

    @property
    def depth(self) -> int:
        """The most questions that one table asks."""
        return 1

    def bins_of(self, feature: int) -> slice:
        return slice(*self.binning.starts[feature : feature + 2])

    @cached_property
    def varies(self) -> Array:
        """Marks the features whose bins do not all have the same scores."""
        by_bin = self.by_bin
        starts = self.binning.starts[:-1]
        is_step = np.append(False, (by_bin[1:] != by_bin[:-1]).any(axis=1))
        is_step[starts] = False
        return np.asarray(np.logical_or.reduceat(is_step, starts))

    @cached_property
    def _lean(self) -> tuple[Binning, Array]:
        """Without the thresholds that change nothing, and with the offset in the first feature."""
        lean = self.binning.only(self.varies)
        starts = self.binning.starts
        sizes = np.diff(lean.starts)
        shifts = np.repeat(starts[:-1] - lean.starts[:-1], sizes)
        table = self.by_bin[np.arange(sizes.sum()) + shifts]
        table[: sizes[0]] += self.offset
        return lean, table

    def scores(self, X: Table, n_jobs: int | None) -> Array:
        binning, table = self._lean
        return binning.transform(X, None, n_jobs).lookup(table)

    def centred(self) -> Self:
        """Move each feature's mean over the prior rows into the offset."""
        starts = self.binning.starts
        means = np.add.reduceat(self.by_bin * self.bin_shares[:, None], starts[:-1], axis=0)
        by_bin = self.by_bin - np.repeat(means, np.diff(starts), axis=0)
        return replace(self, offset=self.offset + means.sum(axis=0), by_bin=by_bin)

    @cached_property
    def _centred(self) -> Self:
        return self.centred()

    @cached_property
    def mean(self) -> Array:
        """The mean scores of the prior rows."""
        return self._centred.offset

    @cached_property
    def used_columns(self) -> Positions:
        """Those that can have a part in the scores. There is always one."""
        return np.flatnonzero(self.varies) if self.varies.any() else np.arange(1)

    def parts(self, X: Table, n_jobs: int | None) -> Array:
        """Return the Shapley values of `used_columns`: (n_rows, n_used_columns, n_scores)."""
        bins = self.binning.codes(X, None, self.used_columns, n_jobs).T
        return self._centred.by_bin.take(bins + self.binning.starts[self.used_columns], axis=0)

    def contributions(self, X: Table, n_jobs: int | None) -> Array:
        """Return those of all, (n_rows, n_features + 1, n_scores), with the baseline last."""
        shape = X.shape[0], X.shape[1] + 1, len(self.offset)
        what = f"The contributions of {X.shape[0]:,} rows"
        require_memory(16.0 * np.prod(shape, dtype=float), what, "Ask for fewer rows at a time.")
        values = np.zeros(shape)
        values[:, self.used_columns] = self.parts(X, n_jobs)
        values[:, -1] = self.mean
        return values

    def derived_bins(self, X: Table, n_jobs: int | None) -> Array:
        """Return each row's bin in each of `derived`."""
        return np.zeros((X.shape[0], 0), np.intp)

    def importances(self) -> Array:
        """Return the standard deviation of each feature's scores."""
        squares = np.square(self.centred().by_bin).sum(axis=1) * self.bin_shares
        return np.sqrt(np.add.reduceat(np.maximum(squares, 0), self.binning.starts[:-1]))

    def flattened(self, anchor: Callable[[Array], Array]) -> tuple["Tables", list[Product]]:
        """Return tables over single features, and what is left to pairs of them."""
        return self, []

    def cuts_or_categories(self, feature: int) -> Array | list[Any]:
        """Say what the first of `Binning.listed_bins` hold, in the type of the column."""
        column = self.binning.schema[feature]
        cuts = self.binning.cuts(feature)
        if column.categories is not None:
            return list(column.categories)
        if column.kind == NUMBER and not column.origin:
            return cuts.copy()
        return np.array([threshold_value(self.binning, feature, rank) for rank in range(len(cuts))])

    def terms(self) -> list[Term]:
        """Return a term for each feature, over `Binning.listed_bins`."""
        terms = []
        for feature in range(self.binning.schema.n_columns):
            scores = self.by_bin[self.bins_of(feature)][self.binning.listed_bins(feature)]
            terms.append(Term((feature,), (np.arange(len(scores)),), scores))
        return terms
