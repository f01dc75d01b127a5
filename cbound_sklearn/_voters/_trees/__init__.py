"""Oblivious trees, grown one after another in log-odds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._binning._bins import DenseBins
from ..._binning._derived import Inputs, with_derived_codes
from ..._tables._card import MOST_QUESTIONS
from ..._utils._arrays import Array, draw
from ..._utils._checks import is_integer, is_number, is_one_of, require, require_integer
from .._family import Family, FamilyFit, PriorRows, Traits, VoterSettings
from .._features import ColumnSettings
from .._monotone import Constraints, nonzero_constraints
from ._coding import BinnedRows, code_rows
from ._forest import DEEPEST
from ._grower import GrownForest, grow
from ._recipe import Recipe
from ._voters import TreeVoters

# So many rows are the background of `contributions`.
_BACKGROUND_ROWS = 10_000


class Trees(VoterSettings):
    """Voters that are small trees, grown one after another to lower the log loss.

    Each level of a tree asks all its rows the same question: whether a feature is above a
    threshold, is missing, or is in a set of categories. Growth stops when rows that are held out of
    it no longer gain. On up to 6,000 rows five such models are averaged, each with its own fifth
    held out; on more there are two.

    Parameters
    ----------
    max_depth : int, default=6
        The number of questions in a tree, from 1 to 8. At 2 the vote is a sum of tables over one
        or two features, which `CBoundMajorityVote.pair_tables` shows.
    n_estimators : "auto" or int, default="auto"
        The most trees in each model. "auto" is 1,000, and also stops once a further round would
        gain too little for its time. A number goes on while the held-out rows still gain. Under
        "auto", trees of depth 1 or 2 may be twice as many, and monotone ones three times.
    learning_rate : "auto" or float, default="auto"
        The share of its step that each tree takes, in (0, 1]. "auto" is 0.22 on small data with two
        classes, and up to 0.35 on large data with more. Shallow trees take half as much again,
        and monotone ones a third as much.
    categorical_features : "from_dtype" or array-like, default="from_dtype"
        As in `Stumps`.
    monotonic_cst : dict or array-like of shape (n_features,), default=None
        As in `Stumps`: 1 if the probability of ``classes_[1]`` may never fall as a feature grows,
        and -1 if it may never rise. Every tree obeys it, so it holds exactly on every row.
    special_values : list or dict, default=None
        As in `Stumps`: numbers that are codes, and so are outside the order of their column.

    derived_columns : bool, default=True
        Whether trees deeper than 2 may also ask about columns that are derived from yours: the rate
        of a class in a category or in a pair of them, a category's count, and the parts of a date.
        They are kept only if held-out rows gain, and `CBoundMajorityVote.derived_columns_` lists
        them.

    Examples
    --------
    >>> from cbound_sklearn import CBoundMajorityVote, Trees
    >>> model = CBoundMajorityVote(Trees(), n_jobs=-1)
    >>> model = CBoundMajorityVote(Trees(monotonic_cst={"debt": 1, "income": -1}))
    """

    def __init__(
        self,
        max_depth: int = 6,
        *,
        n_estimators: str | int = "auto",
        learning_rate: str | float = "auto",
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        special_values: Any = None,
        derived_columns: bool = True,
    ) -> None:
        self.max_depth = max_depth
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.special_values = special_values
        self.derived_columns = derived_columns


GROWN = Traits(memorises=True, grown=True, learns_from_sample=True)


@dataclass(frozen=True)
class TreeFamily(Family):
    settings: Trees
    is_built_in = reads_columns = True

    @cached_property
    def traits(self) -> Traits:  # type: ignore[override]
        depth = self.settings.max_depth  # a wrong one is for `fit` to report
        return replace(GROWN, table_depth=depth if is_integer(depth) else DEEPEST)

    @classmethod
    def of(cls, voters: Any, **_: Any) -> Family | None:
        return cls(voters) if isinstance(voters, Trees) else None

    def constraints(self) -> Constraints:
        return nonzero_constraints(self.settings.monotonic_cst)

    def _check(self) -> None:
        most: Any = self.settings.n_estimators
        rate: Any = self.settings.learning_rate
        require_integer("max_depth", self.settings.max_depth, 1, DEEPEST)
        is_valid = is_one_of(most, ["auto"]) or (is_integer(most) and most >= 1)
        require(is_valid, "n_estimators", most, "'auto' or an integer ≥ 1")
        is_valid = is_one_of(rate, ["auto"]) or (is_number(rate) and 0 < rate <= 1)
        require(is_valid, "learning_rate", rate, "'auto' or a number in (0, 1]")
        derives: Any = self.settings.derived_columns
        require(isinstance(derives, bool | np.bool_), "derived_columns", derives, "True or False")

    def fit(self, rows: PriorRows) -> FamilyFit:
        self._check()
        settings = self.settings
        rng = np.random.default_rng(rows.seed)
        of_columns = ColumnSettings(
            categorical_features=settings.categorical_features,
            monotonic_cst=settings.monotonic_cst,
            special_values=settings.special_values,
        )
        binned = code_rows(rows, settings.max_depth, of_columns, rng)
        recipe = Recipe.of(
            rows,
            len(binned.columns),
            settings.max_depth,
            n_estimators=settings.n_estimators,
            learning_rate=settings.learning_rate,
            is_monotone=binned.monotone is not None,
        )
        is_shallow = settings.max_depth <= MOST_QUESTIONS
        derives = settings.derived_columns and not is_shallow
        grown = grow(rows, binned, recipe, rng, derives=derives)
        leaf_weights, bin_shares = _background(rows, binned, grown, rng)
        voters = TreeVoters(
            binning=binned.binning,
            columns=binned.columns,
            derived=grown.derived,
            forest=grown.forest,
            leaf_weights=leaf_weights,
            bin_shares=bin_shares,
            losses=grown.losses,
            slope=grown.slope,
            monotone=binned.monotone,
            ends_in_constant=grown.ends_in_constant,
        )
        if is_shallow and len(rows.classes) == 2:
            votes = voters.votes(*rows.source.uncopied(), rows.n_jobs)
            voters = voters.counted(votes, rows.labels)
        return FamilyFit(voters, grown.unseen_votes, unseen_rows=grown.unseen_rows)


def _background(
    rows: PriorRows, binned: BinnedRows, grown: GrownForest, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the weight of a sample of the rows in each leaf, and its share in each bin."""
    n_rows = len(rows.labels)
    sample = draw(n_rows, _BACKGROUND_ROWS, rng) if n_rows > _BACKGROUND_ROWS else np.arange(n_rows)
    weights = grown.rows.weights[sample]
    weights = (weights if weights.any() else weights + 1).astype(float)[:, None]
    codes = binned.codes.take(sample, axis=1)
    starts = binned.binning.starts[np.append(binned.columns, -1)]
    bin_shares = DenseBins(codes, starts).histogram(weights)[:, 0] / weights.sum()
    if grown.derived:
        source = rows.source.part(grown.rows.order[sample])
        inputs = Inputs(binned.binning, binned.columns, codes, *source.uncopied())
        codes = with_derived_codes(codes, grown.derived, inputs)
    leaf_weights = grown.forest.leaf_sums(codes, weights, rows.n_jobs)[:, :, 0]
    return leaf_weights.astype(np.float32), bin_shares
