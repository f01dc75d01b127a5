"""`Trees`, and the way from the base rows to fitted trees: bins, folds, boosting, background."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ..._compiled._trees import FEATURE, as_packed_masks
from ..._data._limits import MOST_LEVELS
from ..._data._tables import take_rows
from ..._matrices._bins import DenseBins
from ..._matrices._forest import Forest
from ..._matrices._matrix import require_scores
from ..._matrices._trees import TreeVotes
from ..._solvers._balance import balancing_factors, restored_weights
from ..._solvers._calibration import fit_softmax
from ..._tables._binning import Binning
from ..._utils import (
    Array,
    draw,
    is_integer,
    is_number,
    is_one_of,
    map_on_threads,
    require,
    require_integer,
    require_memory,
    row_chunks,
)
from .._binned import fit_bins
from .._folds import hold_out, make_folds
from .._monotone import feature_directions
from .._protocol import BaseRows, Family, FamilyFit, Traits
from ._boosting import Booster, Problem, Recipe, boost
from ._features import survey
from ._voters import TreeVoters

# A leaf is numbered in a byte.
_DEEPEST = 8
# Shallow trees are read as curves and scorecards, which have a line for each threshold.
_N_THRESHOLDS, _SHALLOW_THRESHOLDS = 254, 63
# Up to here there are five models, each checked on the fold that it leaves out. Beyond, there are
# two, one for each of two threads, and each leaves out a tenth at most.
_FOLDED_ROWS = 6000
# There are five also if one of two classes is rare and has fewer rows than this. A fifth of those
# could not say when to stop, or set the probabilities.
_FEW_OF_A_CLASS = 1000
# Equal classes would leave the trees blind to where a rare class takes the lead.
_BALANCING_POWER = 0.8
# A rare class makes a node's step noisier, so that it follows its parent more, up to this factor.
_MOST_STIFFENING = 12
# The mean of the models is less noisy than each, and its log-odds are steeper by so much a model.
_GAIN_OF_A_MODEL = 0.01
# From the first number of rows to ten times as many, the trees get fewer and stiffer.
_MANY_ROWS = 20_000
# For five models and for two; with two classes and with more.
_RATES = (0.2, 0.25), (0.25, 0.3)
# So many rows place the bins, and so many are the background of `contributions`.
_SURVEYED_ROWS, _BACKGROUND_ROWS = 20_000, 10_000
# The leaves of one tree are fitted on about so many rows.
_BLOCK_ROWS = 1 << 16


class Trees(BaseEstimator):
    """Voters that are small trees, grown one after another on the one-sided C-bound.

    Each level of a tree asks all its rows the same question: whether a feature is above a
    threshold, is missing, or is in a set of levels. Growth stops when rows that are held out of it
    no longer gain. On up to 6,000 rows five such models are averaged, each with its own fifth
    held out; on more there are two.

    Parameters
    ----------
    max_depth : int, default=6
        The number of questions in a tree, from 1 to 8. At 2 the vote is a sum of tables over one
        or two features, which `CBoundMajorityVote.pair_tables` shows.
    n_estimators : "auto" or int, default="auto"
        The most trees in each model. "auto" is 1,000 on up to 6,000 rows. On more it is less
        for few features, and falls to 200 on large data, where a larger number buys accuracy with
        time. Trees of depth 1 or 2 get twice as many.
    learning_rate : "auto" or float, default="auto"
        The share of its step that each tree takes, in (0, 1]. "auto" is 0.2 on small data with two
        classes, and up to 0.35 on large data with more. Shallow trees take half as much again.
    categorical_features : "from_dtype" or array-like, default="from_dtype"
        As in `Stumps`.
    monotonic_cst : dict or array-like of shape (n_features,), default=None
        As in `Stumps`: 1 if the probability of ``classes_[1]`` may never fall as a feature grows,
        and -1 if it may never rise. Every tree obeys it, so it holds exactly on every row.

    Examples
    --------
    >>> from cbound_sklearn import CBoundMajorityVote, Trees
    >>> model = CBoundMajorityVote(Trees(), n_jobs=-1)
    >>> model = CBoundMajorityVote(Trees(monotonic_cst={"debt": 1, "income": -1}))
    """

    monotonic_cst: Any = None  # for settings that were saved in format 2

    def __init__(
        self,
        max_depth: int = 6,
        *,
        n_estimators: str | int = "auto",
        learning_rate: str | float = "auto",
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
    ) -> None:
        self.max_depth = max_depth
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst


@dataclass(frozen=True)
class TreeFamily(Family):
    settings: Trees
    traits = Traits(memorises=True, grown=True, learns_from_sample=True)
    is_built_in = reads_columns = True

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
        drawn = draw(n_rows, _SURVEYED_ROWS, rng) if n_rows > _SURVEYED_ROWS else None
        some = rows if drawn is None else rows.part(drawn)
        n_thresholds = _N_THRESHOLDS if self.settings.max_depth > 2 else _SHALLOW_THRESHOLDS
        binned = fit_bins(rows, some, self.settings.categorical_features, n_thresholds, MOST_LEVELS)
        monotone = feature_directions(
            self.settings.monotonic_cst, binned.binning.schema, rows.classes
        )
        bins = binned.binning.transform(some.X, None, some.n_jobs)
        for j, unseen_bins in binned.unseen_bins.items():
            bins.to_codes()[j] = take_rows(unseen_bins, drawn)
        binning, columns, features = survey(binned.binning, bins, some, n_rows, monotone)
        del some, bins

        totals = np.bincount(rows.labels, rows.weights, n_classes).astype(np.float64)
        totals *= n_rows / (totals.sum() or 1.0)
        factors = balancing_factors(totals, _BALANCING_POWER)
        is_folded = n_rows <= _FOLDED_ROWS or (factors.max() > 1 and totals.min() < _FEW_OF_A_CLASS)
        parts, n_held = _parts(rows, is_folded, rng)
        order, edges = np.concatenate(parts), np.cumsum([0, *map(len, parts)]).tolist()
        spans = [slice(*each) for each in pairwise(edges)]
        del parts
        size = min(n_rows, _FOLDED_ROWS) if is_folded else n_rows
        recipe = _recipe(self.settings, size, len(columns), factors)
        _require_room(n_rows, n_classes, n_held, recipe)
        codes = binning.codes(*rows.source.uncopied(), columns, rows.n_jobs)
        for j in {*binned.unseen_bins} & {*columns.tolist()}:
            codes[np.searchsorted(columns, j)] = binned.unseen_bins[j]
        _reorder(codes, order, rows.n_jobs)
        labels = rows.labels.astype(np.uint32)[order]
        weights = factors.astype(np.float32)[labels]
        if rows.weights is not None:
            weights *= rows.weights[order] / (rows.weights.mean() or 1.0)
        problem = Problem(codes, features, labels, n_classes, weights)
        blocks = row_chunks(n_rows, -(-n_rows // max(round(n_rows / _BLOCK_ROWS), 1)))
        # Two models start at opposite ends.
        boosters = [
            Booster(problem, recipe, held, blocks[:: (-1) ** model], int(rng.integers(1 << 62)))
            for model, held in enumerate(spans[:n_held] or [slice(0, 0)])
        ]
        losses = boost(boosters, rows.n_jobs, rows.say)

        n_rounds = len(losses) - 1
        slope, offsets = _calibration(boosters, n_rounds, totals, factors)
        forest = _as_forest(boosters, n_rounds, offsets)
        del boosters
        background = _background(binning, columns, forest, problem, factors, rng, rows.n_jobs)
        voters = TreeVoters(
            binning, columns, forest, *background, losses, slope / max(n_held, 1), monotone
        )
        if not (rows.cross_fit and n_held):
            return FamilyFit(voters)
        row_folds = np.repeat(np.arange(n_held), np.diff(edges)[:n_held])
        tree_folds, held = np.tile(np.arange(n_held), n_rounds), slice(edges[n_held])
        unseen = TreeVotes(forest, codes[:, held].copy(), row_folds, tree_folds, n_held)
        return FamilyFit(voters, unseen, unseen_rows=order[held])


def _recipe(settings: Trees, n_rows: int, n_features: int, factors: Array) -> Recipe:
    """Few rows need a random search, or it overfits. Many need few trees, or it takes too long."""
    n_classes, imbalance = len(factors), float(factors.max() / factors.min())
    growth = min(max(n_rows / _MANY_ROWS, 1), 10)
    is_paired, is_shallow = n_rows > _FOLDED_ROWS, settings.max_depth <= 2
    n_bytes = min(max(round(n_features / 16), 1 + is_paired), 4)
    is_easy = n_classes == 2 and n_bytes < 4 and not (is_paired or is_shallow)
    most: Any = settings.n_estimators
    rate: Any = settings.learning_rate
    if isinstance(most, str):
        most = min(round(1000 / growth**0.7), 300 * n_bytes if is_paired else 1000)
        most *= 2 if is_shallow else 1
    if isinstance(rate, str):
        rate = _RATES[is_paired][n_classes > 2] + 0.05 * np.log10(growth)
        rate *= 1.5 if is_shallow else 1
    return Recipe(
        depth=int(settings.max_depth),
        rate=float(rate),
        most_rounds=int(most),
        n_bytes=n_bytes * (3 if is_shallow else 1),
        parent_rows=15 * max(growth**1.3, min(imbalance, _MOST_STIFFENING)),
        reuse=0.6 if is_paired else 0.2,
        # An easy problem is soon learnt, and more rounds would only widen its margins.
        progress=1.5e-3 if is_easy else 6e-4,
    )


def _parts(rows: BaseRows, is_folded: bool, rng: np.random.Generator) -> tuple[list[Array], int]:
    """Divide and shuffle the rows. Each of the first so many parts is held out from one model."""
    if rows.groups is not None and (rows.groups == rows.groups[0]).all():
        rows = replace(rows, groups=None)  # or nothing could say when to stop
    if is_folded:
        folds = make_folds(rows, rng, by_class=True)
        return [*map(rng.permutation, folds)] or [np.arange(len(rows.labels))], len(folds)
    kept, held = hold_out(rows, 1 / 5, rng)
    halves = [held[half] for half in make_folds(rows.part(held), rng, 2, by_class=True)] or [held]
    return [*map(rng.permutation, (*halves, kept))], len(halves)


def _reorder(codes: Array, order: Array, n_jobs: int | None) -> None:
    def reorder(some: slice) -> None:
        codes[some] = codes[some].take(order, axis=1)

    list(map_on_threads(reorder, row_chunks(len(codes), (1 << 20) // len(order)), n_jobs))


def _require_room(n_rows: int, n_classes: int, n_models: int, recipe: Recipe) -> None:
    require_scores(n_rows, n_classes, 1 + n_models)
    n_trees = recipe.most_rounds * max(n_models, 1)
    require_memory(
        32.0 * n_trees * n_classes * 2**recipe.depth,
        f"Up to {n_trees:,} trees for {n_classes:,} classes",
        "Lower n_estimators or max_depth, or merge rare classes.",
    )


def _calibration(
    boosters: list[Booster], n_rounds: int, totals: Array, factors: Array
) -> tuple[float, Array]:
    """Return the slope and the offsets that make the models' mean score the log-odds."""
    problem, held = boosters[0].problem, slice(boosters[-1].held.stop)
    scores = np.vstack([booster.unseen_scores(n_rounds) for booster in boosters])
    labels = problem.labels[held]
    weights = restored_weights(labels, problem.weights[held].astype(np.float64), factors, totals)
    slope, offsets = fit_softmax(scores, labels, weights, with_offsets=True, factors=factors)
    gain, usual = 1 + _GAIN_OF_A_MODEL * (len(boosters) - 1), np.log(totals + 1)
    usual = np.diff(usual) if len(totals) == 2 else usual - usual.mean()
    return slope * gain, offsets - usual / slope * (1 - 1 / gain)


def _as_forest(boosters: list[Booster], n_rounds: int, offsets: Array) -> Forest:
    """Put the trees in the order of their rounds. Each model's first takes its constant too."""
    n_scores = len(boosters[0].start)
    tests = np.stack([each.tests[:n_rounds] for each in boosters], axis=1)
    steps = np.stack([each.steps[:n_rounds, :, :n_scores] for each in boosters], axis=1)
    steps[0] += np.array([booster.start for booster in boosters])[:, None] + offsets
    features, masks = (
        tests[..., FEATURE].ravel(),
        as_packed_masks(tests.reshape(-1, tests.shape[3])),
    )
    # A third level, or a gap, is likelier to be like the commoner of two levels than the later.
    usual = boosters[0].problem.features.usual_levels[features]
    firsts = masks[usual >= 0, 0]
    answers = 255 * (firsts >> 7 - usual[usual >= 0] & 1)
    masks[usual >= 0] = answers[:, None]
    masks[usual >= 0, 0] = firsts & 0b11000000 | answers & 0b00111111
    # Half precision is ample for a step, and halves the saved model.
    steps = steps.reshape(-1, *steps.shape[2:]).astype(np.float16)
    return Forest.of(features.reshape(len(steps), -1), masks, steps)


def _background(
    binning: Binning,
    columns: Array,
    forest: Forest,
    problem: Problem,
    factors: Array,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[Array, Array]:
    """Return the weight of a sample of the rows in each leaf, and its share in each bin."""
    n_rows = len(problem.weights)
    rows = draw(n_rows, _BACKGROUND_ROWS, rng) if n_rows > _BACKGROUND_ROWS else np.arange(n_rows)
    codes, weights = (
        problem.codes.take(rows, axis=1),
        problem.weights[rows] / factors.astype(np.float32)[problem.labels[rows]],
    )
    weights = (weights if weights.any() else weights + 1).astype(float)[:, None]
    shares = DenseBins(codes, binning.starts[np.append(columns, -1)]).histogram(weights)[:, 0]
    leaf_weights = forest.leaf_sums(codes, weights, n_jobs)[:, :, 0].astype(np.float32)
    return leaf_weights, shares / weights.sum()
