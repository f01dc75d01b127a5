"""The trees of `voters="auto"`, which spend time for accuracy and need not be explained.

They take smaller steps for longer, and may also ask about pairs of the most telling columns: a tree
needs many cuts to follow a boundary that one cut on a ratio or a difference would.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from .._binning._binning import Binning
from .._data._columns import RANK, get_columns
from .._data._frames import SomeRows, in_chunks, is_sparse, take_rows
from .._data._schema import Schema
from .._utils._arrays import Array, BinCodes, Coef, Positions, Table, draw
from .._utils._saving import require_intact, saved_as
from ._family import Family, FamilyFit, PriorRows, Scorer
from ._features import ColumnSettings
from ._inner_votes import LEFT_OUT_ROWS
from ._trees import GROWN, TreeFamily, Trees
from ._trees._coding import BinnedRows, code_rows
from ._trees._forest import WeightedForest
from ._trees._grower import grow
from ._trees._recipe import Recipe
from ._trees._voters import TreeVoters

# So many columns are paired, of those with so many thresholds. A first fit this size picks them.
_PAIRED_COLUMNS = 6

_FEWEST_THRESHOLDS = 10

_SCOUTING_ROWS = 20_000

_SCOUTING_ROUNDS = 50

# For each split that is tried on a column, at most so many are tried on pairs.
_PAIR_PROPOSALS = 0.3

# The steps are so many times smaller, and more, than those of `Trees()`.
_SLOWDOWN = 2.5

_MOST_THOROUGH_ROUNDS = 1500

_THOROUGH_EXTRA_ROUNDS = 1.6

# With more rows and no more classes than these, the trees ask one more question.
_DEEPER_ROWS = 6000

_DEEPER_CLASSES = 10

# With more classes, there is no room for more trees than `Trees()` has.
_MOST_CLASSES_FOR_MORE_TREES = 30

_PAIR_ROWS_AT_ONCE = 1 << 16


@saved_as("column_pairs")
@dataclass(frozen=True)
class ColumnPairs:
    """The sum and difference of each two columns on one scale, and the ratio of positive ones."""

    columns: Array
    scales: Array
    are_positive: Array

    @classmethod
    def fit(cls, schema: Schema, X: Table, columns: Positions) -> Self:
        numbers = _numbers(schema, X, columns)
        known = [each[np.isfinite(each)] for each in numbers]
        scales = [np.ptp(np.quantile(each, [0.05, 0.95])) if len(each) else 0 for each in known]
        are_positive = np.array([each.min(initial=0) == 0 for each in known])
        return cls(columns, np.where(np.array(scales) > 0, scales, 1.0), are_positive)

    def transform(self, schema: Schema, X: Table) -> Array:
        numbers = _numbers(schema, X, self.columns)
        made = []
        with np.errstate(all="ignore"):  # a ratio may be infinite or missing, as any value may
            numbers /= self.scales[:, None]
            for a, b in combinations(range(len(numbers)), 2):
                made += [numbers[a] - numbers[b], numbers[a] + numbers[b]]
                if self.are_positive[a] and self.are_positive[b]:
                    made.append(numbers[a] / numbers[b])
        return np.array(made).T


def _numbers(schema: Schema, X: Table, columns: Positions) -> Array:
    pairs = zip(columns.tolist(), get_columns(X, columns), strict=True)
    return np.array([schema[j].numbers(column) for j, column in pairs], dtype=np.float64)


@saved_as("thorough_trees")
@dataclass(frozen=True, kw_only=True)
class ThoroughTreeVoters(TreeVoters):
    """Only as a member of a list, which asks for nothing but votes and scores."""

    # If there are any: with their bins, and those of them that follow the columns in the forest.
    pairs: tuple[ColumnPairs, Binning, Array] | None

    def check_loaded(self) -> None:
        super().check_loaded()
        if self.pairs is not None:
            _, binning, used = self.pairs
            require_intact(binning.has_columns(used), "it reads a pair of columns that it lacks")

    def _n_features(self) -> int:
        return super()._n_features() + (0 if self.pairs is None else len(self.pairs[2]))

    def codes(self, X: Table, rows: Positions | None, n_jobs: int | None) -> BinCodes:
        """The pairs come between the columns and the derived ones."""
        X = take_rows(X, rows)
        codes = super().codes(X, None, n_jobs)
        if self.pairs is None:
            return codes
        pairs, binning, used = self.pairs
        paired = binning.codes(pairs.transform(self.schema, X), None, used, n_jobs)
        own, derived = np.split(codes, [len(self.columns)])
        return np.vstack([own, paired, derived])

    def scorer(self, coef: Coef) -> Scorer:
        model = WeightedForest(self.forest, coef)

        def score(X: Table, n_jobs: int | None) -> Array:
            parts = in_chunks(X, _PAIR_ROWS_AT_ONCE)
            scores = [model.scores(self.codes(part, None, n_jobs), n_jobs) for part in parts]
            return np.concatenate(scores)

        return score


class ThoroughTreeFamily(Family):
    traits = GROWN

    def fit(self, rows: PriorRows) -> FamilyFit:
        rng = np.random.default_rng(rows.seed)
        is_deeper = len(rows.labels) > _DEEPER_ROWS and len(rows.classes) <= _DEEPER_CLASSES
        depth = 7 if is_deeper else 6
        binned = code_rows(rows, depth, ColumnSettings(), rng)
        paired = None
        columns = _telling_columns(rows, binned, rng)
        if len(columns) > 1:
            schema = binned.binning.schema
            pairs = ColumnPairs.fit(schema, rows.X, columns)
            made = replace(rows, source=SomeRows(pairs.transform(schema, rows.X)), labels_out=None)
            binned_pairs = code_rows(made, depth, ColumnSettings(), rng)
            binned = _joined(binned, binned_pairs)
            paired = pairs, binned_pairs.binning, binned_pairs.columns

        recipe = _thorough_recipe(rows, len(binned.codes), depth)
        grown = grow(rows, binned, recipe, rng, derives=True)
        voters = ThoroughTreeVoters(
            binning=binned.binning,
            columns=binned.columns,
            derived=grown.derived,
            pairs=paired,
            forest=grown.forest,
            leaf_weights=np.zeros(0),
            bin_shares=np.zeros(0),
            losses=grown.losses,
            slope=grown.slope,
        )
        return FamilyFit(voters, grown.unseen_votes, unseen_rows=grown.unseen_rows)


def _thorough_recipe(rows: PriorRows, n_features: int, depth: int) -> Recipe:
    usual = Recipe.of(rows, n_features, depth)
    if len(rows.classes) > _MOST_CLASSES_FOR_MORE_TREES:
        return usual
    search = usual.search
    return replace(
        usual,
        most_rounds=_MOST_THOROUGH_ROUNDS,
        steps=usual.steps._replace(learning_rate=usual.steps.learning_rate / _SLOWDOWN),
        search=search._replace(
            n_bytes=2 * search.n_bytes, n_histograms=max(search.n_histograms, 1)
        ),
        extra_rounds=_THOROUGH_EXTRA_ROUNDS,
        progress=usual.progress / _SLOWDOWN**2,
        price=usual.price / _SLOWDOWN**2,
        is_folded=usual.is_folded or len(rows.labels) <= LEFT_OUT_ROWS,
    )


def _telling_columns(rows: PriorRows, coded: BinnedRows, rng: np.random.Generator) -> Array:
    binning = coded.binning
    n_rows = len(rows.labels)
    is_quantity = binning.n_thresholds >= _FEWEST_THRESHOLDS
    ranks = [column for column, field in binning.schema.fields.items() if field.kind == RANK]
    is_quantity[ranks] = False
    columns = np.flatnonzero(is_quantity)
    if is_sparse(rows.source.uncopied()[0]):
        return columns[:0]
    if len(columns) <= _PAIRED_COLUMNS:
        return columns

    some = rows.part(draw(n_rows, min(n_rows, _SCOUTING_ROWS), rng))
    few_trees = Trees(n_estimators=_SCOUTING_ROUNDS, derived_columns=False)
    scout = TreeFamily(few_trees).fit(replace(some, cross_fit=False))
    importances = scout.voters.importances(scout.voters.own_weights()[:, None])
    assert importances is not None
    best_first = np.argsort(-importances[columns], kind="stable")
    return np.sort(columns[best_first[:_PAIRED_COLUMNS]])


def _joined(own: BinnedRows, pairs: BinnedRows) -> BinnedRows:
    lottery = pairs.features.lottery
    n_tickets = min(int(_PAIR_PROPOSALS * len(own.features.lottery)), len(lottery))
    tickets = lottery[np.linspace(0, len(lottery) - 1, n_tickets, dtype=int)]
    return replace(
        own,
        codes=np.vstack([own.codes, pairs.codes]),
        features=own.features.followed_by(pairs.features._replace(lottery=tickets)),
        usual_categories=np.append(own.usual_categories, pairs.usual_categories),
    )
