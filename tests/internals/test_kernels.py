"""Each kernel against a plain version."""

import re

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cbound_sklearn._compiled import _bin_kernels, _tree_kernels
from cbound_sklearn._compiled._bin_kernels import charge
from cbound_sklearn._compiled._lanes import padded, widened
from cbound_sklearn._compiled._tree_kernels import find_leaves

RNG = np.random.default_rng
BINS = np.arange(256)


def words_of(features, masks):
    packed = np.packbits(masks.reshape(-1, 256), axis=1)
    return _tree_kernels.as_words(features.ravel(), packed).reshape(*features.shape, -1)


def plain_leaves(codes, words):
    masks = np.unpackbits(_tree_kernels.as_packed_masks(words), axis=1).astype(int)
    answers = [
        mask[codes[split[_tree_kernels.FEATURE]]] for split, mask in zip(words, masks, strict=True)
    ]
    return 2 ** np.arange(len(words))[::-1] @ np.array(answers)


@pytest.mark.parametrize("order", ["C", "F"])
def test_values_fall_between_their_thresholds_also_at_and_beside_them(order):
    rng, counts = RNG(0), np.array([0, 1, 7, 8, 9, 63, 64, 71, 72, 73, 253, 254])
    cuts = [np.sort(rng.normal(size=count)) for count in counts]
    cuts[4][[0, 1, -1]] = -np.inf, -1e308, 1e308
    special = [np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324]
    pools = [np.r_[c, np.nextafter(c, np.inf), np.nextafter(c, -np.inf), special] for c in cuts]
    values = np.array([np.resize(pool, 800) for pool in pools]).T.copy(order)
    feature_info = np.column_stack([counts, counts // 2, np.arange(len(counts)) % 2])
    codes, table = (
        np.zeros((len(counts), 803), np.uint8),
        _bin_kernels.search_table(np.concatenate(cuts), counts),
    )
    _bin_kernels.bin_values(values, np.arange(len(counts)), table, feature_info, 3, codes)
    for column, own, (_, middle, has_gaps), found in zip(
        values.T, cuts, feature_info, codes, strict=True
    ):
        below = (column[:, None] > own).sum(axis=1)
        expected = np.where(
            np.isnan(column), middle + has_gaps, below + has_gaps * (below > middle)
        )
        assert_array_equal(found, [0, 0, 0, *expected])


@pytest.mark.parametrize("n_features", [1, 4, 7])
@pytest.mark.parametrize("n_scores", [1, 3, 11])
def test_look_ups_and_counts_are_products_with_the_one_hot_bins(n_features, n_scores):
    rng = RNG(n_features)
    sizes = np.append(256, rng.integers(1, 9, n_features - 1))
    starts, codes = np.r_[0, sizes.cumsum()], rng.integers(sizes[:, None], size=(n_features, 2500))
    one_hot = np.eye(starts[-1])[codes + starts[:-1, None]].sum(axis=0)
    codes, some, weights = codes.astype(np.uint8), one_hot[5:], rng.random(2500)
    table, values = (widened(rng.normal(size=(n, n_scores))) for n in (starts[-1], len(some)))

    totals, sums = values.copy(), table.copy()
    _bin_kernels.look_up(codes, 5, starts, table, totals)
    assert_allclose(totals, values + some @ table, atol=1e-12)
    _bin_kernels.sum_by_bin(codes, 5, starts, values, sums)
    assert_allclose(sums, table + some.T @ values, atol=1e-10)

    labels, counts = rng.integers(n_scores, size=len(some)), np.zeros((starts[-1], n_scores))
    _bin_kernels.count_classes(codes, 5, starts, labels, weights[5:], counts)
    assert_allclose(counts, some.T @ (np.eye(n_scores)[labels] * weights[5:, None]))
    joint = np.zeros((starts[-1], starts[-1]))
    for feature in range(n_features):
        _bin_kernels.count_pairs(codes, feature, starts, weights, joint)
    assert_allclose(joint, np.triu(one_hot.T @ (one_hot * weights[:, None]), 1))


def test_every_form_of_test_answers_as_its_mask_does():
    rng = RNG(0)
    cuts = np.arange(-1, 256)[:, None] < BINS
    flips = [cuts ^ (rng.integers(256, size=(257, 1)) == BINS) for _ in range(3)]
    small = rng.random((40, 256))[:, np.minimum(BINS, 31)] < 0.5
    large = rng.random((40, 256)) < np.linspace(0, 1, 40)[:, None] ** 3
    masks = np.vstack([cuts, *flips, flips[0] ^ (BINS == 9), np.eye(256, dtype=bool), small, large])
    words = words_of(np.ones((len(masks), 1), np.intp), masks)
    assert_array_equal(np.unpackbits(_tree_kernels.as_packed_masks(words[:, 0]), axis=1), masks)
    codes, leaves = np.array([0 * BINS, BINS], np.uint8), np.empty((len(masks), 256), np.uint8)
    _tree_kernels.find_leaves(codes, 0, words, leaves)
    assert_array_equal(leaves, masks)
    kinds = words[:, 0, _tree_kernels.KIND]
    assert (kinds[1:257] == _tree_kernels.CUT).all() and (
        kinds[-80:-40] == _tree_kernels.SMALL_SET
    ).all()


def test_the_first_level_gives_the_highest_bit_of_a_leaf():
    rng = RNG(0)
    codes, features = rng.integers(256, size=(3, 700), dtype=np.uint8), rng.integers(3, size=(4, 8))
    words = words_of(features, rng.integers(256, size=(4, 8, 1)) < BINS)
    leaves = np.empty((4, 650), np.uint8)
    _tree_kernels.find_leaves(codes, 20, words, leaves)
    assert_array_equal(leaves, [plain_leaves(codes[:, 20:670], tree) for tree in words])


def test_charge_counts_only_a_score_that_falls_short_of_its_target():
    rng, targets = RNG(0), np.eye(4) - 1 / 4
    scores, labels, weights = (
        rng.normal(size=(50, 8))[:, :4],
        rng.integers(4, size=50),
        rng.random(50),
    )
    errors = targets[labels] - scores
    errors = np.where(np.eye(4)[labels], errors.clip(min=0), errors.clip(max=0))
    pulls, sums = np.empty((50, 4)), np.zeros((2, 4))
    charge(scores, labels, weights, targets, pulls, sums)
    assert_allclose(pulls, weights[:, None] * errors)
    assert_allclose(sums, [weights @ errors**2, weights @ (errors != 0)])


class GrownForest:
    """Two trees of depth 3 on the rows from 7 on, and all that a plain version needs."""

    def __init__(self, n_classes, n_bytes=2):
        rng, n_rows, self.n_scores = RNG(n_classes), 400, 1 if n_classes == 2 else n_classes
        feature_info = np.array([[200, 0, 0], [9, 0, 4], [12, 1, 0], [90, 1, 0]])
        self.codes = rng.integers(feature_info[:, :1], size=(4, n_rows + 7), dtype=np.uint8)
        self.labels = rng.integers(n_classes, size=n_rows, dtype=np.uint32)
        self.weights = rng.choice([0, 0.5, 2], n_rows).astype(np.float32)
        self.before = np.full((n_rows, padded(self.n_scores)), -1e30, np.float32)
        self.before[:, : self.n_scores] = rng.normal(size=(n_rows, self.n_scores))
        self.before[np.arange(n_rows), self.labels * (n_classes > 2)] += 2.5 * (n_classes > 2)
        self.scores, self.splits = (
            self.before.copy(),
            np.zeros((2, 3, _tree_kernels.SPLIT_WORDS), np.uint32),
        )
        self.steps = np.zeros((2, 8, self.scores.shape[1]), np.float32)
        self.space = _tree_kernels.work_space(n_rows + 30, self.n_scores, 3, n_bytes)
        rows = self.codes, 7, self.labels, self.weights, self.scores
        feature_info = np.pad(feature_info, [(0, 0), (0, 2)])  # no direction, and no special value
        settings = feature_info, np.arange(4), self.n_scores, 0.3, 9.0, 0.5, 1
        _tree_kernels.grow_trees(*rows, *settings, self.splits, self.steps, 0, 2, *self.space)
        self.leaves = np.array([plain_leaves(self.codes[:, 7:], each) for each in self.splits])

    def loss(self, scores):
        both = np.hstack([-scores, scores]) if self.n_scores == 1 else scores
        leads = both[np.arange(len(both)), self.labels, None] - both
        return self.weights * ((np.maximum(1 - leads / 2, 0) ** 2).sum(axis=1) - 1)

    def slopes(self, scores):
        """Return residuals and curvatures, by differences of the loss."""
        moves, now = 1e-5 * np.eye(self.n_scores), self.loss(scores)[:, None]
        up, down = (np.transpose([self.loss(scores + s * e) for e in moves]) for s in (1, -1))
        factor = 1 / 2 if self.n_scores == 1 else 1
        return factor * (down - up) / 2e-5, 2 * factor**2 * (up + down - 2 * now) / 1e-10


@pytest.mark.parametrize("n_classes", [2, 4, 11])
def test_leaves_take_newton_steps_on_the_one_sided_loss_shrunk_toward_their_parents(n_classes):
    grown = GrownForest(n_classes)
    scores, losses = grown.before[:, : grown.n_scores].astype(np.float64), []
    for leaves, found in zip(grown.leaves, grown.steps[:, :, : grown.n_scores], strict=True):
        (residuals, curvatures), steps = grown.slopes(scores), np.zeros((1, grown.n_scores))
        for level in (1, 2, 3):
            members = np.eye(2**level)[leaves >> 3 - level].T
            steps = (members @ residuals + 9 * steps.repeat(2, axis=0)) / (members @ curvatures + 9)
        assert_allclose(found, 0.3 * steps, atol=1e-4)
        scores = scores + found[leaves]
        losses.append(grown.loss(scores).sum())
    assert_allclose(grown.scores[:, : grown.n_scores], scores, atol=1e-5)

    followed, found = grown.before.copy(), np.zeros(2)
    given = grown.steps, grown.labels, grown.weights, followed, found
    _tree_kernels.follow_trees(grown.leaves.astype(np.uint8), *given)
    assert_array_equal(followed, grown.scores)
    assert_allclose(found, losses, rtol=1e-5)


@pytest.mark.parametrize(("n_classes", "n_bytes"), [(2, 1), (2, 3), (4, 2), (4, 4)])
def test_a_level_takes_the_best_of_its_proposals_on_the_rows_that_it_searched(n_classes, n_bytes):
    """The work space still holds the last level's proposals, and the charged rows in order."""
    grown = GrownForest(n_classes, n_bytes)
    scores = (grown.before + grown.steps[0][grown.leaves[0]])[:, : grown.n_scores]
    residuals, curvatures = grown.slopes(scores.astype(np.float64))
    charged, listed = np.flatnonzero(curvatures.max(axis=1) > 0.1), grown.space[0][0, -401:]
    assert sorted(listed[: len(charged)]) == charged.tolist()
    rows, proposals = listed[: int(np.ceil(0.7 * len(charged)))], np.vstack(grown.space[5])

    def gain(split):
        leaves = plain_leaves(grown.codes[:, 7:], np.vstack([grown.splits[1, :2], split]))
        members = np.eye(8)[leaves[rows]].T
        stiffness = members @ curvatures[rows].sum(axis=1) + 5
        return (((members @ residuals[rows]) ** 2).sum(axis=1) / stiffness).sum()

    gains = [*map(gain, proposals)]
    assert gain(grown.splits[1, 2]) == pytest.approx(max(gains), rel=1e-4) and np.ptp(gains) > 0.1


def test_a_set_holds_the_levels_whose_residuals_lie_beyond_those_of_its_first():
    rng = RNG(0)
    codes, rows = rng.integers(40, size=(1, 600), dtype=np.uint8), np.arange(100, 600)
    spare = np.array([rng.normal(size=500), rng.random(500)])
    sums, weights = (np.bincount(codes[0, rows], each) for each in spare)
    means, splits = sums / (weights + 10), np.zeros((1, 1, _tree_kernels.SPLIT_WORDS), np.uint32)
    for level in range(40):
        splits[0, 0, _tree_kernels.FLIPPED] = level
        given = (
            codes.astype(int),
            40,
            rows,
            spare,
            500,
            np.zeros((256, 2)),
            splits.astype(int),
            0,
            0,
        )
        _tree_kernels.widen_to_set(*given)
        found = np.unpackbits(_tree_kernels.as_packed_masks(given[6][0].astype(np.uint32)))
        assert_array_equal(np.flatnonzero(found), np.flatnonzero(means / means[level] >= 1))


def test_a_split_is_put_to_many_rows_at_once():
    """It reads LLVM's optimised code, from which each processor's assembly is made."""
    loop = numba.njit(find_leaves.__wrapped__)
    loop(np.zeros((1, 9), np.uint8), 0, np.zeros((1, 1, 12), np.uint32), np.empty((1, 9), np.uint8))
    assert re.search(r"icmp \w+ <\d\d x i8>", loop.inspect_llvm(loop.signatures[0]))
