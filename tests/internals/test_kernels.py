"""Each kernel of the bins against a plain version."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cbound_sklearn._compiled import _bin_kernels
from cbound_sklearn._compiled._bin_kernels import one_sided_loss
from cbound_sklearn._compiled._lanes import widened

RNG = np.random.default_rng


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
    for column, own, (_, middle, has_missing), found in zip(
        values.T, cuts, feature_info, codes, strict=True
    ):
        below = (column[:, None] > own).sum(axis=1)
        expected = np.where(
            np.isnan(column), middle + has_missing, below + has_missing * (below > middle)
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
    one_sided_loss(scores, labels, weights, targets, pulls, sums)
    assert_allclose(pulls, weights[:, None] * errors)
    assert_allclose(sums, [weights @ errors**2, weights @ (errors != 0)])
