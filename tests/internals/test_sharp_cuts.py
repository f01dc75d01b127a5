"""Thresholds that the labels place."""

import numpy as np
import pandas as pd
import pytest
from helpers import vote
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit

from cbound_sklearn import Stumps, Trees

RNG = np.random.default_rng


@pytest.mark.parametrize("voters", [Stumps(), Trees(), Trees(2)], ids=repr)
@pytest.mark.parametrize("cut", [0.37, 0.503, 0.96])
def test_a_sharp_rule_is_learnt_to_the_row(voters, cut):
    X = RNG(0).random((60_000, 3))
    model = vote(voters).fit(X[:20_000], X[:20_000, 1] > cut)
    assert model.score(X[20_000:], X[20_000:, 1] > cut) > 0.9995


def test_several_jumps_are_found_among_noisy_labels_and_missing_values():
    rng = RNG(0)
    x = rng.random(20_000)
    y = np.where(
        rng.random(20_000) < 0.2, rng.integers(3, size=20_000), np.digitize(x, [0.21, 0.83])
    )
    X = pd.DataFrame({"x": np.where(rng.random(20_000) < 0.1, np.nan, x)})
    (cuts,) = vote().fit(X, y).bins_
    assert np.abs(cuts[:, None] - [0.21, 0.83]).min(axis=0).max() < 0.001


def test_a_smooth_trend_moves_no_threshold():
    rng = RNG(0)
    X = rng.normal(size=(20_000, 4))
    labels = rng.random(20_000) < expit(3 * X[:, 0] + X[:, 1])
    with_trend, with_noise = (vote().fit(X, y).bins_ for y in (labels, rng.permutation(labels)))
    assert_array_equal(with_trend, with_noise)


def test_the_cut_follows_the_order_of_the_values_whether_they_are_sparse_or_bent():
    X = RNG(0).random((4000, 2)) * (RNG(1).random((4000, 2)) < 0.6)
    y = X[:, 0] > 0.37
    dense, thin = (vote().fit(each, y) for each in (X, sparse.csr_array(X)))
    assert_array_equal(dense.bins_[0], thin.bins_[0])
    assert np.abs(dense.bins_[0] - 0.37).min() < 0.001
    plain, bent = (vote(certification=None).fit(each, y) for each in (X, np.exp(9 * X)))
    assert_allclose(bent.decision_function(np.exp(9 * X)), plain.decision_function(X), atol=1e-9)
