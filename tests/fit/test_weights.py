"""Weights shape the vote, and never add evidence."""

import numpy as np
import pytest
from helpers import assert_same_model, blobs, problem, vote
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score

from cbound_sklearn import KernelVoters

X, Y = blobs(flip_y=0.3)
TRAINED = [None, KernelVoters(n_anchors=50), AdaBoostClassifier(n_estimators=10)]


@pytest.mark.parametrize("voters", TRAINED, ids=str)
def test_zero_and_equal_weights_change_nothing(voters):
    plain = vote(voters).fit(X, Y)
    padded = np.vstack([np.full((9, 5), 1e9), X]), np.append([7] * 9, Y), np.arange(309) >= 9
    for other in (
        vote(voters).fit(*padded),
        vote(voters, class_weight={0: 10, 1: 10}).fit(X, Y),
        *(vote(voters).fit(X, Y, np.full(300, each)) for each in (1e-300, 1 / 300, 50, 1e300)),
    ):
        assert_array_equal(other.weights_, plain.weights_)
        assert other.certificate_.inputs == plain.certificate_.inputs
        assert other.certificate_.bound == plain.certificate_.bound


@pytest.mark.sampled
@pytest.mark.parametrize("voters", [*TRAINED, [("a", LogisticRegression())]], ids=str)
@pytest.mark.parametrize("alpha", ["auto", 0.01])
@pytest.mark.parametrize("whole", [True, False])
def test_a_common_factor_changes_nothing(voters, alpha, whole):
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 5, 300) if whole else rng.lognormal(size=300)
    first, *others = (
        vote(voters, alpha=alpha, class_weight={0: factor, 1: 3 * factor}).fit(
            X, Y, factor * weights
        )
        for factor in (1, 1e-300, 0.37, 1000, 1e14, 1e300)
    )
    for other in others:
        assert_same_model(first, other)
        assert_allclose(other.predict_proba(X), first.predict_proba(X), atol=1e-8)


def test_with_a_numeric_alpha_a_weight_of_two_is_a_repeated_row():
    counts = np.random.default_rng(0).integers(1, 4, 300)
    weighted, repeated = (vote(alpha=0.1, certification=None) for _ in range(2))
    weighted.fit(X, Y, 0.1 * counts), repeated.fit(X.repeat(counts, 0), Y.repeat(counts))
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_a_stream_whose_weights_change_scale_is_regularised_by_its_rows(factor):
    _, X, y = problem("stumps", 2, n_rows=600)
    model = vote(certification=None).partial_fit(X[:300], y[:300], [0, 1])
    model.partial_fit(X[300:], y[300:], sample_weight=np.full(300, factor))
    heavy = slice(300, None) if factor > 1 else slice(300)
    assert model.alpha_ == pytest.approx(
        vote(certification=None, objective="c_bound").fit(X[heavy], y[heavy]).alpha_, 0.3
    )


def test_class_weights_are_sample_weights_that_drop_no_row():
    by_class = vote(class_weight={1: 3}).fit(X, Y)
    assert_same_model(by_class, vote().fit(X, Y, 1 + 2 * Y))
    assert by_class.predict(X).mean() > vote().fit(X, Y).predict(X).mean()
    ignored = vote(class_weight={1: 0}).fit(X, Y)
    assert ignored.certificate_.n_samples == 60 and ignored.certificate_.bound > 0.4


@pytest.mark.parametrize("voters", TRAINED[:2], ids=str)
@pytest.mark.parametrize("n_rows", [600, 3000])
def test_balanced_weights_raise_a_rare_class_s_recall_as_for_logistic_regression(voters, n_rows):
    recalls = []
    for seed in range(4):
        X, y = make_classification(9000, weights=[0.95], n_clusters_per_class=1, random_state=seed)
        models = vote(voters), LogisticRegression()
        fitted = (m.set_params(class_weight="balanced").fit(X[:n_rows], y[:n_rows]) for m in models)
        recalls.append([recall_score(y[3000:], model.predict(X[3000:])) for model in fitted])
    ours, theirs = np.mean(recalls, axis=0)
    assert ours > theirs - 0.05
