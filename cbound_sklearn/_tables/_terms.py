"""The one form of a vote of stumps or trees. Predictions, explanations and exports all read it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._data._binning import Binning
from .._data._cells import NUMBER
from .._data._frames import take_rows
from .._utils import Array, Table, require_memory, row_chunks
from ._conditions import condition, threshold_value
from ._forest import WeightedForest, shapley_values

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
        """The column that each split asks about."""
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

    As a vote makes them, all are in fixed point, as its coefficients are. So equal scores are
    exactly equal, and any order of adding gives the same sum.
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
        owners = trees.features[trees.model.forest.splits]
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
                tuple(features[split] for split in splits),
                tuple(answers[split] for split in splits),
                cube,
            )
            for splits, cube in zip(forest.splits.tolist(), cubes, strict=True)
        ]


# --- Trees of depth 1 or 2 as a table for each feature, and what only two features can do together.
#
# With answers a and b, a tree is a constant plus multiples of a - α, b - β and their product, for
# any *anchors* α and β. The curves take the mean answers, so that a pair holds as little as can be.

_ANSWERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


class Product(NamedTuple):
    """What two questions about different features add: `scores` times (a - α)(b - β)."""

    features: list[int]
    # For each of the two, a - α in each of its bins.
    factors: list[Array]
    scores: Array
    # Of the prior rows, for each pair of answers.
    shares: Array
    counts: Array | None


def flatten_trees(tables: Tables, anchor: Callable[[Array], Array]) -> tuple[Tables, list[Product]]:
    """Return tables without trees, and the rest. `anchor` is given the shares of the leaves."""
    if (trees := tables.trees) is None:
        return tables, []
    forest, leaves, shares = trees.model.forest, trees.model.tables, trees.leaf_shares
    if forest.depth == 1:  # as if it asked its question twice
        leaves, shares = leaves[:, [0, 0, 1, 1]], shares[:, [0, 0, 1, 1]] * [1, 0, 0, 1]
    by_splits = defaultdict(list)
    for tree, (first, last) in enumerate(forest.splits[:, [0, -1]].tolist()):
        order = [0, 1, 2, 3] if first <= last else [0, 2, 1, 3]
        by_splits[min(first, last), max(first, last)].append(
            (leaves[tree, order], shares[tree, order], (trees.model.trees[tree], order))
        )

    offset, by_bin, products = tables.offset.copy(), tables.by_bin.copy(), []
    for splits, alike in by_splits.items():
        no_no, no_yes, yes_no, yes_yes = np.sum([each[0] for each in alike], axis=0)
        (alpha, beta), features = anchor(alike[0][1]), trees.features[list(splits)].tolist()
        spans, both = [*map(tables.bins_of, features)], yes_yes - yes_no - no_yes + no_no
        a, b = (forest.masks[t, : s.stop - s.start] for t, s in zip(splits, spans, strict=True))
        factors = [a - float(alpha), b - float(beta)]
        offset += no_no + alpha * (yes_no - no_no) + beta * (no_yes - no_no) + alpha * beta * both
        by_bin[spans[0]] += np.outer(factors[0], yes_no - no_no + beta * both)
        by_bin[spans[1]] += np.outer(factors[1], no_yes - no_no + alpha * both)
        if features[0] == features[1]:
            by_bin[spans[0]] += np.outer(factors[0] * factors[1], both)
        else:
            counts = None if trees.leaf_counts is None else trees.leaf_counts[alike[0][2]]
            products.append(Product(features, factors, both, alike[0][1], counts))
    return replace(tables, offset=offset, by_bin=by_bin, trees=None), products


def curves_and_pairs(tables: Tables) -> tuple[Tables, list[Term]]:
    """All have mean 0 on the prior rows. The pairs that vary most come first."""
    curves, products = flatten_trees(tables, lambda shares: shares @ _ANSWERS)
    by_features, offset, pairs = defaultdict(list), curves.offset.copy(), []
    for each in products:
        by_features[min(each.features), max(each.features)].append(each)
    for features, alike in sorted(by_features.items()):
        factors = (np.array([p.factors[p.features.index(j)] for p in alike]) for j in features)
        (first, rows), (second, columns) = map(_merged, factors, [tables.binning] * 2, features)
        scores, shares = np.array([p.scores for p in alike]), np.array([p.shares for p in alike])
        mean = (shares[:, 3] - (shares @ _ANSWERS).prod(axis=1)) @ scores
        table = np.einsum("ta,tb,tk->abk", first, second, scores, optimize=len(alike) > 20)
        pairs.append(Term(features, (rows, columns), table - mean))
        offset += mean

    def variance(pair: Term) -> float:
        """Take its two features to be independent."""
        shares = (tables.bin_shares[tables.bins_of(j)] for j in pair.features)
        first, second = map(np.bincount, pair.places, shares)
        return float(first @ np.square(pair.scores).sum(axis=2) @ second)

    return replace(curves, offset=offset).centred(), sorted(pairs, key=variance, reverse=True)


def _merged(answers: Array, binning: Binning, feature: int) -> tuple[Array, Array]:
    """Merge the bins that no split tells apart. Return their answers, and each bin's new number."""
    order = list(range(answers.shape[1]))
    if binning.is_numeric[feature] and binning.has_gaps[feature]:  # a reader expects gaps last
        order.append(order.pop(int(binning.middle[feature]) + 1))
    numbers: dict[bytes, int] = {}
    groups = np.zeros(len(order), dtype=np.intp)
    groups[order] = [numbers.setdefault(each.tobytes(), len(numbers)) for each in answers.T[order]]
    return answers[:, np.unique(groups, return_index=True)[1]], groups


def in_words(binning: Binning, pair: Term) -> tuple[tuple[str, str], dict[str, Any]]:
    """Return its two names, and its table with a condition for each row and column."""
    rows, columns = (
        [condition(binning, j, places == each) for each in range(places.max() + 1)]
        for j, places in zip(pair.features, pair.places, strict=True)
    )
    first, second = (binning.schema.names[j] for j in pair.features)
    values = pair.scores[:, :, 0] if pair.scores.shape[2] == 1 else pair.scores
    return (first, second), {"rows": rows, "columns": columns, "values": values}
