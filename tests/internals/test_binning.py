"""Thresholds, and the groups that very many levels fall into."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from cbound_sklearn._binning._category_groups import N_RATE_FOLDS, CategoryCounts, CategoryGroups
from cbound_sklearn._binning._thresholds import dense_thresholds, sparse_thresholds

RNG = np.random.default_rng


def test_a_row_is_placed_without_the_labels_of_its_fold():
    rng = RNG(0)
    levels, labels, folds = rng.integers([600, 2, N_RATE_FOLDS], size=(3000, 3)).T
    counts = CategoryCounts(levels, 600, labels, np.ones(3000), folds)
    groups = CategoryGroups(counts, 2.0)
    category_bins, row_bins = groups.category_bins(), groups.row_bins()
    is_known = row_bins <= category_bins.max()
    assert abs(np.corrcoef(category_bins[levels], labels)[0, 1]) > 0.3
    assert abs(np.corrcoef(row_bins[is_known], labels[is_known])[0, 1]) < 0.06


def test_the_shrinkage_is_that_of_the_true_spread_of_rates():
    rng = RNG(0)
    levels, folds = rng.integers([5000, N_RATE_FOLDS], size=(50_000, 2)).T
    for rates, expected in [(rng.beta(2, 6, 5000), pytest.approx(8, 0.15)), (0.3, None)]:
        labels = (rng.random(50_000) < np.broadcast_to(rates, 5000)[levels]).astype(np.intp)
        assert (
            CategoryCounts(levels, 5000, labels, np.ones(50_000), folds).pseudo_count() == expected
        )


def thresholds(values, limit, weights=None):
    return dense_thresholds(np.array([values], dtype=float), weights, limit)[0].tolist()


def test_thresholds_are_midpoints_at_quantiles_that_lean_toward_the_tails():
    assert thresholds([3, 1, np.nan, 2, 2], 8) == [1.5, 2.5]
    assert thresholds(range(100), 3) == [21.5, 50.5, 78.5]
    assert thresholds([7, 7], 3) == thresholds([np.nan], 3) == []


def test_a_mass_point_is_cut_on_each_side_that_has_values():
    assert thresholds([*range(10), *[50] * 90], 3) == [4.5, 29.5]
    assert thresholds([*range(-5, 0), *[0] * 90, *range(1, 6)], 3) == [-0.5, 0.5, 1.5]


def test_a_column_of_mostly_zeros_is_cut_among_its_other_values():
    found = thresholds([*[0] * 4800, *range(1, 201)], 32)
    assert found[0] == 0.5 and 28 <= len(found) <= 32 and np.diff(found).max() < 12


@pytest.mark.parametrize("n_rows", [2, 7, 40, 900])
def test_columns_cut_at_shared_ranks_get_the_thresholds_of_the_general_rule(n_rows):
    rng = np.random.default_rng(0)
    X = np.array([rng.normal(size=n_rows).round(digits) for digits in (9, 0, 4, 2, 3, 9)])
    X[-1, 0] = np.nan
    for limit in (1, 5, 32):
        found, expected = (dense_thresholds(X, w, limit) for w in (None, np.ones(n_rows)))
        assert_array_equal(found[0], expected[0])
        assert_array_equal(found[1], expected[1])
        assert found[1].max() <= limit


def test_weights_count_as_repeats_and_sparse_equals_dense():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 30)).round(1) * (rng.random((200, 30)) < np.linspace(0, 1, 30))
    counts = rng.integers(1, 5, 200)
    expected = dense_thresholds(np.repeat(X, counts, axis=0).T, None, 6)
    assert expected[1].max() == 6
    for found in (
        dense_thresholds(X.T, 1.0 * counts, 6),
        sparse_thresholds(sparse.csr_array(X), 1.0 * counts, 6),
    ):
        assert_array_equal(found[0], expected[0])
        assert_array_equal(found[1], expected[1])
