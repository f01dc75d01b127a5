"""From binned rows to a forest: boosting, derived columns if they gain, and calibration."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._binning._derived import Derived
from ..._compiled._log_loss import best_constant
from ..._compiled._splits import as_packed_masks
from ..._linear._calibration import fit_softmax
from ..._linear._matrices import require_scores
from ..._utils._arrays import Array, Positions
from ..._utils._memory import require_memory
from ..._utils._threads import run_on_threads
from .._family import PriorRows
from ._booster import Booster, Growth, TrainingSet
from ._coding import BinnedRows
from ._deriving import Deriver
from ._folds import ShuffledRows, reorder, shuffle_rows
from ._forest import Forest
from ._recipe import Recipe, has_rare_class
from ._votes import TreeVotes

# The trees without derived columns get so many rounds to show what they miss. Those with them then
# get as many to do better.
_TRIAL_ROUNDS = 20
# Derived columns must save this share of the loss, over the root of the number of held-out rows.
# That is about one standard error.
_LEAST_LEAD = 0.4
# The plain models get at least this share of their rivals' rounds. After that, they may yet gain so
# many times what the later half of their rounds did.
_FAIR_SHARE = 0.25
_HOPE = 4.0
# The mean of the models is less noisy than each, and its log-odds are steeper by so much a model.
_GAIN_OF_A_MODEL = 0.01


@dataclass(frozen=True)
class GrownForest:
    forest: Forest
    # As `TreeVoters` keeps them.
    derived: list[Derived]
    losses: Array
    slope: float
    ends_in_constant: bool
    rows: ShuffledRows
    # If they were asked for: the votes on the held-out rows, and which rows those are.
    unseen_votes: TreeVotes | None
    unseen_rows: Positions | None


def grow(
    rows: PriorRows, binned: BinnedRows, recipe: Recipe, rng: np.random.Generator, *, derives: bool
) -> GrownForest:
    """It shuffles the codes of `binned` in place."""
    shuffled = shuffle_rows(rows, recipe.is_folded, rng)
    _require_room(len(rows.labels), len(rows.classes), len(shuffled.held), recipe)
    reorder(binned.codes, shuffled.order, rows.n_jobs)
    sets = [_training_set(binned, shuffled, held) for held in shuffled.held or [slice(0, 0)]]
    growth = _start(sets, recipe, rng, rows.n_jobs)
    derived: list[Derived] = []
    deriver = Deriver(rows, binned, shuffled) if derives else None
    if deriver and deriver.may_find_any:
        growth, derived = _with_derived_columns(growth, deriver, rng, rows.say)
    growth.grow(recipe.most_rounds, rows.say)

    boosters = growth.boosters
    n_rounds = growth.n_kept
    slope, offsets = _calibration(growth, shuffled)
    # If the trees are weighed again, the offset of a rare class must still be free to move.
    has_constant = has_rare_class(recipe.class_totals)
    usual_categories = np.append(binned.usual_categories, np.full(len(derived), -1))
    forest = unseen_forest = _as_forest(boosters, n_rounds, offsets, usual_categories, has_constant)
    if recipe.is_folded and len(boosters[0].blocks) == 1:
        run_on_threads(lambda each: each.refit_leaves(n_rounds), boosters, growth.n_jobs)
        forest = replace(forest, steps=_steps(boosters, n_rounds, offsets, has_constant))

    unseen_votes = unseen_rows = None
    if rows.cross_fit and shuffled.held:
        unseen_votes = _unseen_votes(unseen_forest, forest, boosters, n_rounds)
        unseen_rows = shuffled.order[shuffled.all_held]
    held_weight = float(shuffled.weights[shuffled.all_held].sum())
    return GrownForest(
        forest=forest,
        derived=derived,
        losses=np.array(growth.losses[: n_rounds + 1]) / (held_weight or 1.0),
        slope=slope / len(boosters),
        ends_in_constant=has_constant,
        rows=shuffled,
        unseen_votes=unseen_votes,
        unseen_rows=unseen_rows,
    )


def _require_room(n_rows: int, n_classes: int, n_models: int, recipe: Recipe) -> None:
    require_scores(n_rows, n_classes, 1 + n_models)
    n_trees = recipe.most_rounds * max(n_models, 1)
    require_memory(
        32.0 * n_trees * n_classes * 2**recipe.depth,
        f"Up to {n_trees:,} trees for {n_classes:,} classes",
        "Lower n_estimators or max_depth, or merge rare classes.",
    )


def _training_set(binned: BinnedRows, rows: ShuffledRows, held: slice) -> TrainingSet:
    """Grouped categories get their bins as derived rates do, without the held-out labels."""
    codes = binned.codes
    if binned.category_groups:
        codes = codes.copy()
        folds = np.empty_like(rows.folds)
        folds[rows.order] = rows.folds
        for feature, groups in binned.category_groups.items():
            codes[feature] = groups.row_bins(folds, uncounted=rows.order[held])[rows.order]
    return TrainingSet(codes, binned.features, rows.labels, rows.weights, held)


def _start(
    sets: list[TrainingSet], recipe: Recipe, rng: np.random.Generator, n_jobs: int | None
) -> Growth:
    return Growth([Booster(each, recipe, int(rng.integers(1 << 62))) for each in sets], n_jobs)


def _with_derived_columns(
    plain: Growth, deriver: Deriver, rng: np.random.Generator, say: Callable[[str], None]
) -> tuple[Growth, list[Derived]]:
    """Return new models with derived columns, if those end clearly ahead of the `plain` ones."""
    plain.grow(_TRIAL_ROUNDS, say)
    derived, sets = deriver.derive(plain.boosters)
    if not derived:
        return plain, []
    rival = _start(sets, plain.recipe, rng, plain.n_jobs)
    rival.grow(_TRIAL_ROUNDS, say)
    if rival.least_loss >= plain.least_loss:
        return plain, []

    rival.grow(plain.recipe.most_rounds, say)
    # A rate is quick to learn from, so an early lead proves little. The plain models go on for as
    # long as they might catch up.
    n_held = sum(each.data.held.stop - each.data.held.start for each in plain.boosters)
    loss_to_reach = rival.least_loss * (1 + _LEAST_LEAD / np.sqrt(n_held))
    plain.grow(int(_FAIR_SHARE * rival.n_kept), say)
    while plain.least_loss > loss_to_reach:
        if plain.has_stopped or plain.least_loss - _HOPE * plain.recent_fall > loss_to_reach:
            return rival, derived
        plain.grow(2 * plain.n_grown, say)
    return plain, []


def _calibration(growth: Growth, rows: ShuffledRows) -> tuple[float, Array]:
    """Return the slope and the offsets that make the models' mean score the log-odds."""
    scores = np.vstack([each.held_out_scores(growth.n_kept) for each in growth.boosters])
    weights = rows.weights[rows.all_held].astype(np.float64)
    # Unless the rows say otherwise, `fit_softmax` expects this slope.
    usual_slope = 2.0 if scores.shape[1] == 1 else 4.0
    slope, offsets = fit_softmax(
        scores / usual_slope, rows.labels[rows.all_held], weights, with_offsets=True
    )
    slope /= usual_slope
    offsets *= usual_slope
    # The gain makes the scores steeper about those of the best constant.
    gain = 1 + _GAIN_OF_A_MODEL * (len(growth.boosters) - 1)
    centre = best_constant(growth.recipe.class_totals)
    return slope * gain, offsets - centre / slope * (1 - 1 / gain)


def _steps(boosters: list[Booster], n_rounds: int, offsets: Array, has_constant: bool) -> Array:
    """Put the trees in the order of their rounds.

    The models' constants make a last tree of their own, or else are added to their first trees.
    """
    n_scores = len(offsets)
    factors = np.stack([each.trees.factors[:n_rounds, :, :n_scores] for each in boosters], axis=1)
    steps = np.log(factors, dtype=np.float64 if boosters[0].recipe.steps.is_monotone else None)
    constants = np.array([each.first_scores for each in boosters]) + offsets
    if not has_constant:
        steps[0] += constants[:, None]
    steps = steps.reshape(-1, *steps.shape[2:])
    if has_constant:
        steps = np.concatenate([steps, np.full_like(steps[:1], constants.sum())])
    return np.asarray(steps.astype(np.float16))  # ample for a step, and half the saved model


def _as_forest(
    boosters: list[Booster],
    n_rounds: int,
    offsets: Array,
    usual_categories: Array,
    has_constant: bool,
) -> Forest:
    splits = np.stack([each.trees.splits[:n_rounds] for each in boosters], axis=1)
    splits = splits.reshape(-1, splits.shape[2])
    if has_constant:  # it asks what the first tree does
        splits = np.concatenate([splits, splits[:1]])
    masks = as_packed_masks(splits.ravel())
    _answer_others_as_usual(masks, usual_categories[splits["feature"].ravel()])
    return Forest.of(splits["feature"], masks, _steps(boosters, n_rounds, offsets, has_constant))


def _answer_others_as_usual(packed_masks: Array, usual_categories: Array) -> None:
    """A third category, or a missing one, is likelier to be like the commoner of two."""
    splits = np.flatnonzero(usual_categories >= 0)
    masks = np.unpackbits(packed_masks[splits], axis=1)
    masks[:, 2:] = masks[np.arange(len(splits)), usual_categories[splits], None]
    packed_masks[splits] = np.packbits(masks, axis=1)


def _unseen_votes(
    unseen_forest: Forest, forest: Forest, boosters: list[Booster], n_rounds: int
) -> TreeVotes:
    """Each model votes on its held-out rows, with the leaves that it had before it saw them."""
    codes = [each.data.codes[:, each.data.held] for each in boosters]
    models = np.arange(len(boosters))
    tree_folds = np.full(len(forest), -1)
    tree_folds[: n_rounds * len(models)] = np.tile(models, n_rounds)
    return TreeVotes(
        forest=unseen_forest,
        codes=np.hstack(codes),
        row_folds=np.repeat(models, [each.shape[1] for each in codes]),
        tree_folds=tree_folds,
        n_folds=len(models),
        tree_factors=unseen_forest.scales / forest.scales,
    )
