"""Each part of the tree engine against a plain version."""

import re

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax

from cbound_sklearn._compiled import _histograms, _proposals, _sampling, _splits
from cbound_sklearn._compiled._boosting import (
    BoostingScratch,
    GrownTrees,
    LeafSteps,
    follow_trees,
    grow_trees,
)
from cbound_sklearn._compiled._cells import cross_validated_gain
from cbound_sklearn._compiled._lanes import padded, widened
from cbound_sklearn._compiled._log_loss import ScoredRows, as_scores, find_gradients
from cbound_sklearn._compiled._splits import SPLIT_DTYPE, as_packed_masks, find_leaves
from cbound_sklearn._compiled._splitter import Search, Splitter

RNG = np.random.default_rng
BINS = np.arange(256)


def splits_of(features, masks):
    packed = np.packbits(masks.reshape(-1, 256), axis=1)
    return _splits.as_splits(features.ravel(), packed).reshape(features.shape)


def plain_leaves(codes, splits):
    masks = np.unpackbits(as_packed_masks(splits), axis=1).astype(int)
    answers = [mask[codes[feature]] for feature, mask in zip(splits["feature"], masks, strict=True)]
    return 2 ** np.arange(len(splits))[::-1] @ np.array(answers)


def test_every_form_of_split_answers_as_its_mask_does():
    rng = RNG(0)
    cuts = np.arange(-1, 256)[:, None] < BINS
    flips = [cuts ^ (rng.integers(256, size=(257, 1)) == BINS) for _ in range(3)]
    small = rng.random((40, 256))[:, np.minimum(BINS, 31)] < 0.5
    large = rng.random((40, 256)) < np.linspace(0, 1, 40)[:, None] ** 3
    masks = np.vstack([cuts, *flips, flips[0] ^ (BINS == 9), np.eye(256, dtype=bool), small, large])
    splits = splits_of(np.ones((len(masks), 1), np.intp), masks)
    assert_array_equal(np.unpackbits(as_packed_masks(splits[:, 0]), axis=1), masks)

    leaves = np.empty((len(masks), 256), np.uint8)
    find_leaves(np.array([0 * BINS, BINS], np.uint8), 0, splits, leaves)
    assert_array_equal(leaves, masks)
    assert (splits["kind"][1:257] == _splits.CUT).all()
    assert (splits["kind"][-80:-40] == _splits.SMALL_SET).all()


def test_the_first_level_gives_the_highest_bit_of_a_leaf():
    rng = RNG(0)
    codes = rng.integers(256, size=(3, 700), dtype=np.uint8)
    splits = splits_of(rng.integers(3, size=(4, 8)), rng.integers(256, size=(4, 8, 1)) < BINS)
    leaves = np.empty((4, 650), np.uint8)
    find_leaves(codes, 20, splits, leaves)
    assert_array_equal(leaves, [plain_leaves(codes[:, 20:670], tree) for tree in splits])


def test_a_split_is_put_to_many_rows_at_once():
    """It reads LLVM's optimised code, from which each processor's assembly is made."""
    loop = numba.njit(find_leaves.__wrapped__)
    loop(np.zeros((1, 9), np.uint8), 0, np.zeros((1, 1), SPLIT_DTYPE), np.empty((1, 9), np.uint8))
    assert re.search(r"icmp \w+ <\d\d x i8>", loop.inspect_llvm(loop.signatures[0]))


class Problem:
    """ScoredRows from 7 on with random scores, and the log loss written out."""

    def __init__(self, n_classes, n_rows=403):
        rng = RNG(n_classes)
        self.n_scores = 1 if n_classes == 2 else n_classes
        table = np.zeros(4, _proposals.FEATURE)
        table["n_bins"] = 200, 9, 12, 90
        table["is_categorical"] = 0, 0, 1, 1
        table["missing_bin"] = 0, 4, 0, 0
        self.features = _proposals.Features(table, np.zeros(4, np.intp), np.arange(4))
        self.codes = rng.integers(table["n_bins"][:, None], size=(4, n_rows + 7), dtype=np.uint8)
        self.labels = rng.integers(n_classes, size=n_rows, dtype=np.uint32)
        self.weights = rng.choice([0, 0.5, 2], n_rows).astype(np.float32)
        self.scores = rng.normal(size=(n_rows, self.n_scores))

    def rows(self):
        odds = np.exp(self.scores if self.n_scores == 1 else log_softmax(self.scores, axis=1))
        return ScoredRows(
            self.codes, 7, self.labels, self.weights, widened(odds).astype(np.float32)
        )

    def losses(self, scores):
        logits = np.hstack([0 * scores, scores]) if self.n_scores == 1 else scores
        return -self.weights * log_softmax(logits, axis=1)[np.arange(len(scores)), self.labels]

    def derivatives(self, scores):
        """Find them by differences of the loss."""
        moves = 1e-4 * np.eye(self.n_scores)
        up = np.transpose([self.losses(scores + move) for move in moves])
        down = np.transpose([self.losses(scores - move) for move in moves])
        return (up - down) / 2e-4, (up + down - 2 * self.losses(scores)[:, None]) / 1e-8

    def grow(self, rows, n_trees, n_histograms=0, splits=None):
        width = padded(self.n_scores)
        search = Search(self.n_scores, 10_000, 1.0, 2, n_histograms, 0.5)
        trees = GrownTrees(
            np.zeros((n_trees, 3), SPLIT_DTYPE), np.zeros((n_trees, 8, width), np.float32)
        )
        if splits is not None:
            trees.splits[:] = splits
        grow_trees(
            rows=rows,
            features=self.features,
            steps=LeafSteps(learning_rate=0.3, parent_rows=9.0, is_monotone=False),
            splitter=Splitter.of(search, len(self.labels) + 30, 4, depth=3, seed=1),
            scratch=BoostingScratch.empty(len(self.labels) + 30, width, depth=3),
            trees=trees,
            first_tree=0,
            keeps_splits=splits is not None,
        )
        return trees


@pytest.mark.parametrize("n_classes", [2, 4, 11])
def test_gradients_and_hessians_are_those_of_the_log_loss(n_classes):
    problem = Problem(n_classes)
    found = np.empty((2, 403, padded(problem.n_scores)), np.float32)
    find_gradients(problem.rows(), *found)
    assert_allclose(found[:, :, : problem.n_scores], problem.derivatives(problem.scores), atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 4, 11])
def test_leaves_take_newton_steps_shrunk_toward_their_parents(n_classes):
    problem = Problem(n_classes)
    trees = problem.grow(rows := problem.rows(), 2)
    scores, losses = problem.scores, []
    for splits, factors in zip(*trees, strict=True):
        leaves = plain_leaves(problem.codes[:, 7:], splits)
        gradients, hessians = problem.derivatives(scores)
        weight = 9 * np.abs(gradients).sum(axis=1).mean()
        steps = np.zeros((1, problem.n_scores))
        for level in (1, 2, 3):
            members = np.eye(2**level)[leaves >> 3 - level].T
            descent = weight * steps.repeat(2, axis=0) - members @ gradients
            steps = descent / (members @ hessians + weight)
        assert_allclose(np.log(factors[:, : problem.n_scores]), 0.3 * steps, atol=1e-4)
        scores = scores + 0.3 * steps[leaves]
        losses.append(problem.losses(scores).sum())
    centred = scores - scores.mean(axis=1, keepdims=True) * (n_classes > 2)
    assert_allclose(as_scores(rows.odds, problem.n_scores), centred, atol=1e-4)

    followed, found = problem.rows(), np.zeros(2)
    follow_trees(followed, trees, np.empty(403, np.uint8), found)
    assert_array_equal(followed.odds, rows.odds)
    assert_allclose(found, losses, rtol=1e-5)
    refitted = problem.grow(problem.rows(), 2, splits=trees.splits)
    assert_array_equal(refitted.factors, trees.factors)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_histogram_finds_the_very_bin_at_which_the_label_changes(n_classes):
    problem = Problem(n_classes, n_rows=9000)
    problem.labels = (problem.codes[0, 7:] > 137).astype(np.uint32)
    problem.scores *= 0
    truth = problem.labels == 1

    def is_found(n_histograms):
        first = problem.grow(problem.rows(), 1, n_histograms).splits[0, :1]
        return (plain_leaves(problem.codes[:, 7:], first) == truth).all()

    assert is_found(n_histograms=1) and not is_found(n_histograms=0)


@numba.njit
def draw(gradients, n_scores, spare, sure_size, random_state, sample):
    return _sampling.draw_sample(gradients, n_scores, spare, sure_size, random_state, sample)


@pytest.mark.parametrize("n_scores", [1, 11])
def test_a_sample_is_unbiased_and_leaves_out_the_spare_rows(n_scores):
    gradients = RNG(0).normal(size=(43, n_scores))
    wide, sample = (
        widened(gradients).astype(np.float32),
        _sampling.SearchSample.empty(43 * n_scores + 1),
    )
    random_state, means, n_entries = np.array([1], np.uint64), np.zeros_like(gradients), []
    for _ in range(2000):
        n_entries.append(draw(wide, n_scores, (10, 20), 1.5, random_state, sample))
        rows, slots, sizes = (each[: n_entries[-1]] for each in sample)
        means[rows, slots % n_scores] += np.where(slots >= n_scores, sizes, -sizes) / 2000
    gradients[10:20] = 0
    assert_allclose(means, gradients, atol=0.15)
    assert not means[10:20].any()
    assert np.mean(n_entries) == pytest.approx(
        np.minimum(np.abs(gradients) / 1.5, 1).sum(), rel=0.03
    )


@numba.njit
def best_of_seven(level, answers, sums):
    return _histograms.best_of_seven(level, answers, sums)


@numba.njit
def best_bucket(level, bins, buckets, n_buckets, sums):
    return _histograms.best_bucket(level, bins, buckets, n_buckets, sums)


@pytest.mark.parametrize(("n_scores", "n_nodes"), [(1, 1), (1, 16), (3, 2)])
def test_both_searches_take_the_split_that_gains_most(n_scores, n_nodes):
    rng = RNG(n_nodes)
    rows = rng.integers(300, size=500, dtype=np.uint32)
    slots = rng.integers(2 * n_scores, size=500, dtype=np.uint32)
    sample = _sampling.SearchSample(rows, slots, rng.random(500, np.float32))
    nodes = rng.integers(n_nodes, size=300, dtype=np.uint8)
    level = _histograms.Level(sample, nodes, n_nodes, n_scores, 2.0)
    sums = np.full(_histograms.room_for_sums(n_scores, 5, 20), np.nan, np.float32)

    def gain(is_yes):
        sides = (nodes[rows] * n_scores + slots % n_scores) * 2 + is_yes[rows]
        gradients = np.bincount(sides, np.where(slots >= n_scores, 1, -1) * sample.sizes)
        return (gradients**2 / (np.bincount(sides, sample.sizes) + 2)).sum()

    answers = rng.integers(128, size=300, dtype=np.uint8)
    gains = [gain(answers >> bit & 1) for bit in range(6, -1, -1)]
    assert best_of_seven(level, answers, sums) == (
        np.argmax(gains),
        pytest.approx(max(gains), 1e-4),
    )

    buckets = rng.integers(20, size=256, dtype=np.uint8)
    gains = [gain(buckets[answers] > bucket) for bucket in range(19)]
    found = best_bucket(level, answers, buckets, 20, sums)
    assert found == (np.argmax(gains), pytest.approx(max(gains), 1e-4))


@numba.njit
def propose_set(bins, gradients, hessians, category, random_state, splits):
    means = np.empty((256, 2), np.float32)
    _proposals.rank_categories(bins, 40, gradients, hessians, means)
    _proposals.propose_categories(category, means[:40], random_state, splits[0])


def test_a_set_holds_one_category_or_also_those_whose_gradients_lie_beyond_its_own():
    rng = RNG(0)
    bins = rng.integers(40, size=500, dtype=np.uint8)
    gradients, hessians = rng.normal(size=500), rng.random(500)
    means = np.bincount(bins, gradients) / (np.bincount(bins, hessians) + 2)
    splits, random_state, n_sets = np.zeros(1, SPLIT_DTYPE), np.array([1], np.uint64), 0
    for category in range(40):
        propose_set(bins, gradients, hessians, category, random_state, splits)
        found = np.flatnonzero(np.unpackbits(as_packed_masks(splits)))
        is_set = splits["kind"][0] != _splits.CUT
        assert_array_equal(
            found, np.flatnonzero(means / means[category] >= 1) if is_set else category
        )
        n_sets += is_set
    assert 15 < n_sets < 35


def test_the_gain_of_cells_is_what_each_half_of_the_rows_gains_from_the_other():
    rng = RNG(0)
    first, second, halves = rng.integers([[5], [4], [2]], size=(3, 900))
    cells = first * 4 + second
    gradients = (rng.normal(size=20)[cells] + rng.normal(size=900)).astype(np.float32)
    hessians = rng.random(900, np.float32)
    sums = np.zeros((4096, 2, 2), np.float32)
    found = cross_validated_gain(first, second, 4, halves, gradients, hessians, 3.0, sums)

    by_half = [np.bincount(2 * cells + halves, each) for each in (gradients, hessians)]
    steps = (by_half[0] / (by_half[1] + 3))[2 * cells + 1 - halves]
    assert found == pytest.approx((steps @ gradients) ** 2 / (2 * steps**2 @ hessians), rel=1e-4)
    assert not sums.any()
