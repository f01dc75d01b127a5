"""Fitted trees as voters: each is scaled into the range of a vote, and its scale is its weight."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._data._schema import Schema
from ..._data._tables import take_rows
from ..._matrices._forest import Forest, WeightedForest
from ..._matrices._trees import TreeVotes
from ..._tables._binning import Binning
from ..._tables._conditions import Condition, condition
from ..._tables._lookup import Lookup, TreeTables
from ..._tables._pairs import as_terms
from ..._tables._shapley import shapley_values
from ..._tables._terms import Terms, empty_contributions
from ..._utils import Array, Table, row_chunks, saved_as
from .._protocol import Scorer, Voters

_CODES_AT_ONCE = 1 << 26


def read_codes(
    binning: Binning, columns: Array, X: Table, rows: Array | None, n_jobs: int | None
) -> Array:
    """Return the bins of these columns, of shape (n_columns, n_rows)."""
    bins = binning.transform(X, rows, n_jobs)
    return (bins if len(columns) == X.shape[1] else bins.select(columns)).to_codes()


@saved_as("trees")
@dataclass(frozen=True)
class TreeVoters(Voters):
    binning: Binning
    # The column of X behind each of the forest's features.
    columns: Array
    forest: Forest
    # The weight of the background, a sample of the base rows, in each leaf and in each bin.
    leaf_weights: Array
    bin_shares: Array
    # On the rows held out of growth, before the first round and after each. Format 2 has none.
    losses: Array = field(default_factory=lambda: np.zeros(0))
    ignores_scale = True  # their cuts depend on ranks alone
    reads_columns = True

    @property
    def n_columns(self) -> int:
        return len(self.forest)

    def held_out_losses(self) -> Array:
        return self.losses

    def own_weights(self) -> Array:
        return np.asarray(self.forest.scales / self.forest.scales.sum())

    def _codes(self, X: Table, n_jobs: int | None) -> Array:
        return read_codes(self.binning, self.columns, X, None, n_jobs)

    def votes(self, X: Table, rows: Array | None = None, n_jobs: int | None = None) -> TreeVotes:
        return self.recall(read_codes(self.binning, self.columns, X, rows, n_jobs))

    def keep(self, votes: TreeVotes) -> Array:
        return votes.codes

    def recall(self, kept: Any) -> TreeVotes:
        return TreeVotes.on_new_rows(self.forest, kept)

    def single(self, X: Table, column: int) -> Array:
        return self.scorer(1.0 * (np.arange(self.n_columns) == column)[:, None])(X, None)

    def scorer(self, coef: Array) -> Scorer:
        binning, model = self.binning, WeightedForest(self.forest, coef)

        def score(X: Table, n_jobs: int | None) -> Array:
            chunks = row_chunks(X.shape[0], _CODES_AT_ONCE // len(self.columns))
            parts = (X if len(chunks) == 1 else take_rows(X, rows) for rows in chunks)
            codes = (read_codes(binning, self.columns, part, None, n_jobs) for part in parts)
            return np.concatenate([model.scores(each, n_jobs) for each in codes])

        return score

    def describe(self, column: int, verdict: str, *, complement: bool) -> str:
        forest = self.forest
        questions = dict.fromkeys(
            condition(self.binning, self.columns[forest.features[test]], forest.masks[test])
            for test in forest.tests[column]
        )
        return f"{'opposite of ' * complement}tree {column}: {'; '.join(questions)}"

    def conditions(self, column: int) -> list[Condition]:
        forest = self.forest
        return [
            Condition.of(self.binning, self.columns[forest.features[test]], forest.masks[test])
            for test in dict.fromkeys(forest.tests[column].tolist())
        ]

    @property
    def schema(self) -> Schema:
        return self.binning.schema

    def _weighted(self, coef: Array) -> tuple[WeightedForest, Array]:
        """Return the trees that have weight, and their leaves' shares of the background."""
        model = WeightedForest(self.forest, coef)
        weights = self.leaf_weights[model.trees].astype(np.float64)
        return model, weights / weights.sum(axis=1, keepdims=True)

    def term_names(self) -> list[str]:
        return self.binning.schema.names

    def terms(self, coef: Array) -> Terms | None:
        if self.forest.depth > 2:
            return None
        return as_terms(*self._weighted(coef), self.binning, self.bin_shares, self.columns)

    def lookup(self, coef: Array) -> Lookup:
        model, shares = self._weighted(coef)
        trees = TreeTables(model, self.columns[model.forest.features], shares)
        by_bin = np.zeros((len(self.bin_shares), model.tables.shape[2]))
        return Lookup(self.binning, self.bin_shares, by_bin[0], by_bin, trees)

    def kind(self) -> str:
        return f"Trees of depth {self.forest.depth}"

    def contributions(self, coef: Array, X: Table, n_jobs: int | None) -> Array:
        model, shares = self._weighted(coef)
        values = empty_contributions(X, model.tables.shape[2])
        by_feature = shapley_values(model, shares, self._codes(X, n_jobs))
        values[:, self.columns] = by_feature.transpose(1, 0, 2)
        values[:, -1] = np.einsum("tl,tlk->k", shares, model.tables)
        return values

    def importances(self, coef: Array) -> Array:
        """Credit each level's feature with the variance of the tree that the level explains."""
        model, shares = self._weighted(coef)
        forest, sums, explained = model.forest, model.tables * shares[:, :, None], []
        for _ in range(forest.depth + 1):
            explained.append((np.square(sums).sum(axis=2) / np.maximum(shares, 1e-300)).sum(axis=1))
            sums, shares = (
                each[:, ::2] + each[:, 1::2] if len(each[0]) > 1 else each
                for each in (sums, shares)
            )
        gains = np.maximum(np.diff(explained[::-1], axis=0).T, 0)
        owners = self.columns[forest.features[forest.tests]]
        return np.bincount(owners.ravel(), gains.ravel(), self.binning.schema.n_columns)
