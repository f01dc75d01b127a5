"""A weighted forest as tables, and each column's part in its scores."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._data._frames import in_chunks
from ..._tables._terms import Product, Tables, Term
from ..._utils._arrays import Array, BinCodes, Positions, Table
from ._forest import WeightedForest
from ._shapley import TreeExplainer

_CODES_AT_ONCE = 1 << 26


class _Square(NamedTuple):
    """The four leaves of a tree that asks two questions: no-no, no-yes, yes-no and yes-yes."""

    scores: Array
    shares: Array
    counts: Array | None


@dataclass(frozen=True, kw_only=True)
class TreeTables(Tables):
    """A row's scores are those of its leaves. As a vote makes them, the bins add nothing."""

    model: WeightedForest
    # The column of X behind each of the forest's features.
    columns: Array
    # Gives the bins of those features and the derived ones, on some rows of a table or on all.
    read_codes: Callable[[Table, Positions | None, int | None], BinCodes]
    # The weight of a sample of the prior rows in each leaf, also of the trees that have none.
    leaf_weights: Array
    # As `bin_counts`, for each of those leaves.
    leaf_counts: Array | None = None

    @cached_property
    def features(self) -> Array:
        """What each split asks about: a column, or a derived one, which is numbered after them."""
        derived = self.binning.schema.n_columns + np.arange(len(self.derived))
        return np.asarray(np.append(self.columns, derived)[self.model.forest.features])

    @cached_property
    def _owners(self) -> Array:
        """For each tree and level, the two columns behind its split, or the one column twice."""
        inputs = [(each.inputs[0], each.inputs[-1]) for each in self.derived]
        by_feature = np.vstack([np.column_stack([self.columns, self.columns]), *inputs])
        forest = self.model.forest
        return np.asarray(by_feature[forest.features[forest.splits]])

    @cached_property
    def used_columns(self) -> Positions:
        return np.unique(self._owners)

    @cached_property
    def _explainer(self) -> TreeExplainer:
        owners = np.searchsorted(self.used_columns, self._owners)
        return TreeExplainer(self.model, self.leaf_shares, owners)

    @cached_property
    def leaf_shares(self) -> Array:
        weights = self.leaf_weights[self.model.trees].astype(np.float64)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    @property
    def depth(self) -> int:
        return self.model.forest.depth

    def scores(self, X: Table, n_jobs: int | None) -> Array:
        parts = in_chunks(X, _CODES_AT_ONCE // len(self.columns))
        codes = (self.read_codes(part, None, n_jobs) for part in parts)
        return np.concatenate([self.model.scores(each, n_jobs) for each in codes])

    @cached_property
    def mean(self) -> Array:
        return np.asarray(np.einsum("tl,tlk->k", self.leaf_shares, self.model.tables))

    def parts(self, X: Table, n_jobs: int | None) -> Array:
        codes = self.read_codes(X, None, n_jobs)
        return self._explainer.parts(codes, len(self.used_columns), n_jobs)

    def derived_bins(self, X: Table, n_jobs: int | None) -> Array:
        return self.read_codes(X, None, n_jobs)[len(self.columns) :].T.astype(np.intp)

    def importances(self) -> Array:
        """Return the variance of the trees that each feature explains."""
        shares = self.leaf_shares
        explained = []
        sums = self.model.tables * shares[:, :, None]
        # From the leaves up to the root, joining each two siblings.
        for depth in range(self.depth, -1, -1):
            by_node = np.square(sums).sum(axis=2) / np.maximum(shares, 1e-300)
            explained.append(by_node.sum(axis=1))
            if depth:
                sums = sums[:, ::2] + sums[:, 1::2]
                shares = shares[:, ::2] + shares[:, 1::2]
        gains = np.maximum(np.diff(explained[::-1], axis=0).T, 0)
        halves = np.repeat(gains.ravel() / 2, 2)
        return np.bincount(self._owners.ravel(), halves, self.binning.schema.n_columns)

    def terms(self) -> list[Term]:
        """Return a term for each tree, with an axis for each of its splits."""
        listed = list(map(self.binning.listed_bins, range(self.binning.schema.n_columns)))
        listed += [np.arange(each.n_bins) for each in self.derived]
        forest = self.model.forest
        features = self.features.tolist()
        answers = [mask[listed[j]] for mask, j in zip(forest.masks, features, strict=True)]
        cubes = np.array(self.model.tables).reshape(len(forest), *[2] * self.depth, -1)
        terms = []
        for splits, cube in zip(forest.splits.tolist(), cubes, strict=True):
            own_features = tuple(features[split] for split in splits)
            places = tuple(answers[split] for split in splits)
            terms.append(Term(own_features, places, cube))
        return terms

    def flattened(self, anchor: Callable[[Array], Array]) -> tuple[Tables, list[Product]]:
        """For a depth of 1 or 2. `anchor` is given the four shares of a tree's leaves."""
        forest = self.model.forest
        leaves = self.model.tables
        shares = self.leaf_shares
        if forest.depth == 1:  # as if it asked its question twice
            leaves = leaves[:, [0, 0, 1, 1]]
            shares = shares[:, [0, 0, 1, 1]] * [1, 0, 0, 1]
        by_splits = defaultdict(list)
        for tree, (first, last) in enumerate(forest.splits[:, [0, -1]].tolist()):
            order = [0, 1, 2, 3] if first <= last else [0, 2, 1, 3]
            counts = None
            if self.leaf_counts is not None and forest.depth == 2:
                counts = self.leaf_counts[self.model.trees[tree], order]
            square = _Square(leaves[tree, order], shares[tree, order], counts)
            by_splits[min(first, last), max(first, last)].append(square)

        offset = self.offset.copy()
        by_bin = self.by_bin.copy()
        products = []
        for splits, alike in by_splits.items():
            no_no, no_yes, yes_no, yes_yes = np.sum([each.scores for each in alike], axis=0)
            alpha, beta = anchor(alike[0].shares)
            features = self.features[list(splits)].tolist()
            spans = list(map(self.bins_of, features))
            both = yes_yes - yes_no - no_yes + no_no
            factors = [
                forest.masks[split, : span.stop - span.start] - float(centre)
                for split, span, centre in zip(splits, spans, (alpha, beta), strict=True)
            ]
            first_alone = yes_no - no_no
            second_alone = no_yes - no_no
            offset += no_no + alpha * first_alone + beta * second_alone + alpha * beta * both
            by_bin[spans[0]] += np.outer(factors[0], first_alone + beta * both)
            by_bin[spans[1]] += np.outer(factors[1], second_alone + alpha * both)
            if features[0] == features[1]:
                by_bin[spans[0]] += np.outer(factors[0] * factors[1], both)
            else:
                products.append(Product(features, factors, both, alike[0].shares, alike[0].counts))
        flat = Tables(self.binning, self.bin_shares, offset, by_bin, self.steps, self.bin_counts)
        return flat, products
