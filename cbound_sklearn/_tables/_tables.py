"""The one form of a vote of stumps or trees. Predictions, explanations and exports all read it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._data._cells import NUMBER
from .._data._tables import take_rows
from .._matrices._forest import WeightedForest
from .._utils import Array, Table, require_memory, row_chunks
from ._binning import Binning
from ._conditions import threshold_value
from ._shapley import shapley_values

_CODES_AT_ONCE = 1 << 26


@dataclass(frozen=True)
class TreeTables:
    model: WeightedForest
    # The column of X behind each of the forest's features.
    columns: Array
    # The weight of a sample of the prior rows in each leaf, also of the trees that have none.
    leaf_weights: Array
    # As `Tables.bin_counts`, for each of those leaves.
    leaf_counts: Array | None = None

    @cached_property
    def features(self) -> Array:
        """The column that each test asks about."""
        return np.asarray(self.columns[self.model.forest.features])

    @cached_property
    def leaf_shares(self) -> Array:
        weights = self.leaf_weights[self.model.trees].astype(np.float64)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))


class Term(NamedTuple):
    """A table with an axis for each of some features, and a last one for the scores."""

    features: tuple[int, ...]
    # For each of them, the place on its axis of each of its bins.
    places: tuple[Array, ...]
    scores: Array


@dataclass(frozen=True)
class Tables:
    """A row's scores are the offset, plus those of each bin or each leaf that it falls in.

    As a vote makes them, all are on the grain of the coefficients. So equal scores are exactly
    equal, and any order of adding gives the same sum.
    """

    binning: Binning
    # Each bin's share of the prior rows.
    bin_shares: Array
    offset: Array
    # Of shape (n_bins, n_scores). Beside trees it is zero, as the offset is.
    by_bin: Array
    trees: TreeTables | None = None
    # The names of the steps that make the features.
    steps: tuple[str, ...] = ()
    # The prior rows of each of two classes in each bin, if they were counted.
    bin_counts: Array | None = None

    @property
    def depth(self) -> int:
        """The most questions that one table asks."""
        return self.trees.model.forest.depth if self.trees else 1

    def bins_of(self, feature: int) -> slice:
        return slice(*self.binning.starts[feature : feature + 2])

    @cached_property
    def varies(self) -> Array:
        """Marks the features whose bins do not all have the same scores."""
        by_bin, starts = self.by_bin, self.binning.starts[:-1]
        is_step = np.append(False, (by_bin[1:] != by_bin[:-1]).any(axis=1))
        is_step[starts] = False
        return np.asarray(np.logical_or.reduceat(is_step, starts))

    @cached_property
    def _lean(self) -> tuple[Binning, Array]:
        """Without the thresholds that change nothing, and with the offset in the first feature."""
        lean, starts = self.binning.only(self.varies), self.binning.starts
        sizes = np.diff(lean.starts)
        table = self.by_bin[
            np.arange(sizes.sum()) + np.repeat(starts[:-1] - lean.starts[:-1], sizes)
        ]
        table[: sizes[0]] += self.offset
        return lean, table

    def scores(self, X: Table, n_jobs: int | None) -> Array:
        if (trees := self.trees) is None:
            binning, table = self._lean
            return binning.transform(X, None, n_jobs).lookup(table)
        chunks = row_chunks(X.shape[0], _CODES_AT_ONCE // len(trees.columns))
        parts = (X if len(chunks) == 1 else take_rows(X, rows) for rows in chunks)
        codes = (self.binning.codes(part, None, trees.columns, n_jobs) for part in parts)
        return np.concatenate([trees.model.scores(each, n_jobs) for each in codes])

    def centred(self) -> Self:
        """Move each feature's mean over the prior rows into the offset."""
        starts = self.binning.starts
        means = np.add.reduceat(self.by_bin * self.bin_shares[:, None], starts[:-1], axis=0)
        by_bin = self.by_bin - np.repeat(means, np.diff(starts), axis=0)
        return replace(self, offset=self.offset + means.sum(axis=0), by_bin=by_bin)

    def mean(self) -> Array:
        """Return the mean scores of the prior rows."""
        if (trees := self.trees) is None:
            return self.centred().offset
        return np.asarray(np.einsum("tl,tlk->k", trees.leaf_shares, trees.model.tables))

    def contributions(self, X: Table, n_jobs: int | None) -> Array:
        """Return Shapley values, (n_rows, n_features + 1, n_scores), with the baseline last."""
        shape = X.shape[0], X.shape[1] + 1, len(self.offset)
        what = f"The contributions of {X.shape[0]:,} rows"
        require_memory(16.0 * np.prod(shape, dtype=float), what, "Ask for fewer rows at a time.")
        values, binning = np.zeros(shape), self.binning
        if (trees := self.trees) is None:
            bins, own = binning.transform(X, None, n_jobs).to_codes().T, self.centred()
            values[:, :-1], values[:, -1] = own.by_bin[bins + binning.starts[:-1]], own.offset
            return values
        codes = binning.codes(X, None, trees.columns, n_jobs)
        by_feature = shapley_values(trees.model, trees.leaf_shares, codes)
        values[:, trees.columns] = by_feature.transpose(1, 0, 2)
        values[:, -1] = self.mean()
        return values

    def importances(self) -> Array:
        """Return each feature's standard deviation, or the variance of trees that it explains."""
        if (trees := self.trees) is None:
            squares = np.square(self.centred().by_bin).sum(axis=1) * self.bin_shares
            return np.sqrt(np.add.reduceat(np.maximum(squares, 0), self.binning.starts[:-1]))
        shares, explained = trees.leaf_shares, []
        sums = trees.model.tables * shares[:, :, None]
        for _ in range(self.depth + 1):
            explained.append((np.square(sums).sum(axis=2) / np.maximum(shares, 1e-300)).sum(axis=1))
            sums, shares = (
                each[:, ::2] + each[:, 1::2] if len(each[0]) > 1 else each
                for each in (sums, shares)
            )
        gains = np.maximum(np.diff(explained[::-1], axis=0).T, 0)
        owners = trees.features[trees.model.forest.tests]
        return np.bincount(owners.ravel(), gains.ravel(), self.binning.schema.n_columns)

    def cuts_or_levels(self, feature: int) -> Array | list[Any]:
        """Say what the first of `Binning.listed_bins` hold, in the type of the column."""
        field, cuts = self.binning.schema[feature], self.binning.cuts(feature)
        if field.levels is not None:
            return list(field.levels)
        if field.kind == NUMBER and not field.origin:
            return cuts.copy()
        return np.array([threshold_value(self.binning, feature, rank) for rank in range(len(cuts))])

    def terms(self) -> list[Term]:
        """Return a term for each feature or else for each tree, over `Binning.listed_bins`."""
        listed = [*map(self.binning.listed_bins, range(self.binning.schema.n_columns))]
        if (trees := self.trees) is None:
            tables = (self.by_bin[self.bins_of(j)][bins] for j, bins in enumerate(listed))
            return [Term((j,), (np.arange(len(each)),), each) for j, each in enumerate(tables)]
        forest, features = trees.model.forest, trees.features.tolist()
        answers = [mask[listed[j]] for mask, j in zip(forest.masks, features, strict=True)]
        cubes = np.array(trees.model.tables).reshape(len(forest), *[2] * self.depth, -1)
        return [
            Term(
                tuple(features[test] for test in tests),
                tuple(answers[test] for test in tests),
                cube,
            )
            for tests, cube in zip(forest.tests.tolist(), cubes, strict=True)
        ]
