"""`Trees`, and the way from the base rows to fitted trees: bins, folds, boosting, background."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ..._data._limits import MOST_LEVELS
from ..._matrices._forest import Forest
from ..._matrices._matrix import require_scores
from ..._matrices._trees import TreeVotes
from ..._utils import (
    Array,
    count_threads,
    draw,
    is_integer,
    is_number,
    is_one_of,
    require,
    require_integer,
    require_memory,
)
from .._binning import Binning, marked_columns
from .._folds import hold_out, make_folds
from .._protocol import BaseRows, Family, FamilyFit, Traits
from ._boosting import Booster, Problem, Recipe, boost
from ._features import survey
from ._voters import TreeVoters, read_codes

# A leaf is numbered in a byte.
_DEEPEST = 8
_N_THRESHOLDS = 63
# Up to here there are five models, each checked on the fold that it leaves out. Beyond, one.
_FOLDED_ROWS = 20_000
# So many rows place the bins, and so many are the background of `contributions`.
_SURVEYED_ROWS, _BACKGROUND_ROWS = 20_000, 10_000
# The leaves of one tree are fitted on about so many rows.
_BLOCK_ROWS = 1 << 17


class Trees(BaseEstimator):
    """Voters that are small trees, grown one after another on the one-sided C-bound.

    Each level of a tree asks all its rows the same question: whether a feature is above a
    threshold, is missing, or is in a set of levels. Growth stops when rows that are held out of it
    no longer gain. On up to 20,000 rows five such models are averaged, each with its own fifth
    held out; on more there is one.

    Parameters
    ----------
    max_depth : int, default=6
        The number of questions in a tree, from 1 to 8. At 2 the vote is a sum of tables over one
        or two features, which `CBoundMajorityVote.pair_tables` shows.
    n_estimators : "auto" or int, default="auto"
        The most trees in each model. "auto" is 1,000, and falls to 200 on large data, where a
        larger number buys accuracy with time. Trees of depth 1 or 2 get twice as many.
    learning_rate : "auto" or float, default="auto"
        The share of its step that each tree takes, in (0, 1]. "auto" is 0.2 for five models, and
        more for shallow trees and on large data.
    categorical_features : "from_dtype" or array-like, default="from_dtype"
        As in `Stumps`. The 254 commonest levels of each feature are told apart.

    Examples
    --------
    >>> from cbound_sklearn import CBoundMajorityVote, Trees
    >>> model = CBoundMajorityVote(Trees(), n_jobs=-1)
    """

    def __init__(
        self,
        max_depth: int = 6,
        *,
        n_estimators: str | int = "auto",
        learning_rate: str | float = "auto",
        categorical_features: Any = "from_dtype",
    ) -> None:
        self.max_depth = max_depth
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.categorical_features = categorical_features


@dataclass(frozen=True)
class TreeFamily(Family):
    settings: Trees
    traits = Traits(memorises=True, grown=True, learns_from_sample=True)
    is_built_in = True

    @classmethod
    def of(cls, voters: Any, **_: Any) -> Family | None:
        return cls(voters) if isinstance(voters, Trees) else None

    def _check(self) -> None:
        most: Any = self.settings.n_estimators
        rate: Any = self.settings.learning_rate
        require_integer("max_depth", self.settings.max_depth, 1, _DEEPEST)
        is_valid = is_one_of(most, ["auto"]) or (is_integer(most) and most >= 1)
        require(is_valid, "n_estimators", most, "'auto' or an integer ≥ 1")
        is_valid = is_one_of(rate, ["auto"]) or (is_number(rate) and 0 < rate <= 1)
        require(is_valid, "learning_rate", rate, "'auto' or a number in (0, 1]")

    def fit(self, rows: BaseRows) -> FamilyFit:
        self._check()
        n_rows, n_classes = len(rows.labels), len(rows.classes)
        rng = np.random.default_rng(rows.seed)
        some = rows.part(draw(n_rows, min(n_rows, _SURVEYED_ROWS), rng))
        marked = marked_columns(
            self.settings.categorical_features, rows.column_labels, some.X.shape[1]
        )
        given = some.X, some.labels, some.weights, marked, _N_THRESHOLDS, MOST_LEVELS
        binning = Binning.fit(*given, cuts_low=rows.cuts_low).renamed(rows.labels_out)
        binning, columns, about = survey(binning, some, n_rows)
        del some

        parts, n_held = _parts(rows, rng)
        order, edges = np.concatenate(parts), np.cumsum([0, *map(len, parts)]).tolist()
        spans = [slice(*each) for each in pairwise(edges)]
        recipe = _recipe(self.settings, n_rows, len(columns))
        _require_room(n_rows, n_classes, n_held, recipe)
        codes = read_codes(binning, columns, *rows.source.part(order).uncopied(), rows.n_jobs)
        weights = np.ones(n_rows, np.float32)
        if rows.weights is not None:
            weights[:] = rows.weights[order] / (rows.weights.mean() or 1.0)
        problem = Problem(codes, about, rows.labels[order], n_classes, weights)
        blocks = spans[1:] if n_held == 1 else [slice(0, n_rows)]
        boosters = [
            Booster(problem, recipe, held, blocks, int(rng.integers(1 << 62)))
            for held in spans[:n_held] or [slice(0)]
        ]
        n_rounds = boost(boosters, count_threads(rows.n_jobs), rows.say)

        forest = _as_forest(boosters, n_rounds)
        voters = _with_background(binning, columns, forest, problem, rng)
        if not (rows.cross_fit and n_held):
            return FamilyFit(voters)
        row_folds = np.repeat(np.arange(n_held), np.diff(edges)[:n_held])
        tree_folds, held = np.tile(np.arange(n_held), n_rounds), slice(edges[n_held])
        unseen = TreeVotes(forest, codes[:, held].copy(), row_folds, tree_folds, n_held)
        return FamilyFit(voters, unseen, unseen_rows=order[held])


def _recipe(settings: Trees, n_rows: int, n_features: int) -> Recipe:
    """Few rows need a random search, or it overfits. Many need few trees, or it takes too long."""
    growth = min(max(n_rows / _FOLDED_ROWS, 1), 10)
    is_large, is_shallow = growth > 1, settings.max_depth <= 2
    most: Any = settings.n_estimators
    rate: Any = settings.learning_rate
    if isinstance(most, str):
        most = round(1000 / growth**0.7) * (2 if is_shallow else 1)
    if isinstance(rate, str):
        rate = (0.2 + 0.1 * np.log10(growth)) * (1.5 if is_shallow else 1)
    fewest, most_tried = (12, 14) if is_large else (8, 32)
    return Recipe(
        depth=int(settings.max_depth),
        rate=float(rate),
        most_rounds=int(most),
        n_tried=min(max(n_features // 2, fewest), most_tried) * (3 if is_shallow else 1),
        parent_rows=15 * growth**1.3,
        reuse=0.6 if is_large else 0.2,
    )


def _parts(rows: BaseRows, rng: np.random.Generator) -> tuple[list[Array], int]:
    """Divide the rows at random. Each of the first so many parts is held out from one model."""
    if rows.groups is not None and (rows.groups == rows.groups[0]).all():
        rows = replace(rows, groups=None)  # or nothing could say when to stop
    if len(rows.labels) <= _FOLDED_ROWS:
        folds = make_folds(rows, rng, by_class=True)
        return folds or [np.arange(len(rows.labels))], len(folds)
    kept, held = hold_out(rows, 1 / 10, rng)
    n_blocks = max(round(len(kept) / _BLOCK_ROWS), 1)
    places = rng.integers(n_blocks, size=len(kept), dtype=np.uint16)
    blocks = np.split(kept[np.argsort(places, kind="stable")], np.cumsum(np.bincount(places))[:-1])
    return [held, *blocks], 1


def _require_room(n_rows: int, n_classes: int, n_models: int, recipe: Recipe) -> None:
    require_scores(n_rows, n_classes, 1 + n_models)
    n_trees = recipe.most_rounds * max(n_models, 1)
    require_memory(
        20.0 * n_trees * n_classes * 2**recipe.depth,
        f"Up to {n_trees:,} trees for {n_classes:,} classes",
        "Lower n_estimators or max_depth, or merge rare classes.",
    )


def _as_forest(boosters: list[Booster], n_rounds: int) -> Forest:
    """Put the trees in the order of their rounds. Each model's first takes its constant too."""
    trees = [booster.trees[index] for index in range(n_rounds) for booster in boosters]
    features, masks, steps = map(np.array, zip(*trees, strict=True))
    steps[: len(boosters)] += np.array([booster.start for booster in boosters])[:, None]
    # A third level, or a gap, is likelier to be like the commoner of two levels than the later.
    usual = boosters[0].problem.about.usual_levels[features]
    masks[usual >= 0, 2:] = masks[usual >= 0, usual[usual >= 0]][:, None]
    return Forest.of(features, masks, steps)


def _with_background(
    binning: Binning, columns: Array, forest: Forest, problem: Problem, rng: np.random.Generator
) -> TreeVoters:
    n_rows = len(problem.weights)
    rows = draw(n_rows, min(n_rows, _BACKGROUND_ROWS), rng)
    codes, weights = problem.codes.take(rows, axis=1), problem.weights[rows].astype(np.float64)
    weights = weights if weights.any() else weights + 1
    bins = codes + binning.starts[columns, None]
    shares = np.bincount(bins.ravel(), np.tile(weights, len(codes)), binning.starts[-1])
    leaf_weights = forest.leaf_sums(codes, weights[:, None])[:, :, 0].astype(np.float32)
    return TreeVoters(binning, columns, forest, leaf_weights, shares / weights.sum())
