"""From binned rows to a forest: folds, boosting, and the slope and offsets of the log-odds."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..._compiled._trees import FEATURE, as_packed_masks
from ..._matrices._forest import Forest
from ..._matrices._matrix import require_scores
from ..._matrices._trees import TreeVotes
from ..._solvers._balance import restored_weights
from ..._solvers._calibration import fit_softmax
from ..._utils import Array, map_on_threads, require_memory, row_chunks
from .._folds import hold_out, make_folds
from .._protocol import BaseRows
from ._boosting import Booster, Problem, boost
from ._features import Features
from ._recipe import Recipe

# The mean of the models is less noisy than each, and its log-odds are steeper by so much a model.
_GAIN_OF_A_MODEL = 0.01
# The leaves of one tree are fitted on about so many rows.
_BLOCK_ROWS = 1 << 16


@dataclass(frozen=True)
class Grown:
    forest: Forest
    # As `TreeVoters` keeps them.
    losses: Array
    slope: float
    ends_in_constant: bool
    # The rows as they were shuffled.
    problem: Problem
    # If they were asked for: the votes on the held-out rows, and which rows those are.
    unseen_votes: TreeVotes | None = None
    unseen_rows: Array | None = None


def grow(
    rows: BaseRows, codes: Array, features: Features, recipe: Recipe, rng: np.random.Generator
) -> Grown:
    """It shuffles `codes` in place."""
    n_rows, n_classes = len(rows.labels), len(rows.classes)
    parts, n_held = _parts(rows, recipe.is_folded, rng)
    order, edges = np.concatenate(parts), np.cumsum([0, *map(len, parts)]).tolist()
    spans = [slice(*each) for each in pairwise(edges)]
    del parts
    _require_room(n_rows, n_classes, n_held, recipe)
    _reorder(codes, order, rows.n_jobs)
    labels = rows.labels.astype(np.uint32)[order]
    weights = recipe.factors.astype(np.float32)[labels]
    if rows.weights is not None:
        weights *= rows.weights[order] / (rows.weights.mean() or 1.0)
    # Among several classes, the few heavy rows of a rare one would stop the others by chance.
    # At their true weight it would be left half learnt.
    is_plain = n_classes == 2 or (recipe.factors == 1).all()
    judging = weights if is_plain else weights / np.sqrt(recipe.factors, dtype=np.float32)[labels]
    problem = Problem(codes, features, labels, n_classes, weights, judging)
    blocks = row_chunks(n_rows, -(-n_rows // max(round(n_rows / _BLOCK_ROWS), 1)))
    # Two models start at opposite ends.
    boosters = [
        Booster(problem, recipe, held, blocks[:: (-1) ** model], int(rng.integers(1 << 62)))
        for model, held in enumerate(spans[:n_held] or [slice(0, 0)])
    ]
    losses = boost(boosters, rows.n_jobs, rows.say)

    n_rounds = len(losses) - 1
    slope, offsets = _calibration(boosters, n_rounds, recipe.totals, recipe.factors)
    # If the trees are weighed again, the offset of a rare class must still be free to move.
    has_constant = n_classes == 2 and bool((recipe.factors != 1).any())
    forest = _as_forest(boosters, n_rounds, offsets * (not has_constant))
    if has_constant:
        forest = _with_constant(forest, len(boosters) * offsets[0])
    del boosters
    grown = Grown(forest, losses, slope / max(n_held, 1), has_constant, problem)
    if not (rows.cross_fit and n_held):
        return grown
    row_folds = np.repeat(np.arange(n_held), np.diff(edges)[:n_held])
    tree_folds, held = np.tile(np.arange(n_held), n_rounds), slice(edges[n_held])
    tree_folds = np.append(tree_folds, np.full(int(has_constant), -1))
    unseen = TreeVotes(forest, codes[:, held].copy(), row_folds, tree_folds, n_held)
    return replace(grown, unseen_votes=unseen, unseen_rows=order[held])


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


def _with_constant(forest: Forest, score: float) -> Forest:
    """Add a tree that asks what the first does, and gives every row the same score."""
    steps = np.concatenate([forest.steps, np.full_like(forest.steps[:1], score)])
    return replace(forest, tests=np.vstack([forest.tests, forest.tests[:1]]), steps=steps)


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
