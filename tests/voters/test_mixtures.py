"""Tuned kernels, our own voters in a list, and `voters="auto"`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, vote
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, make_circles
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from benchmarks.accuracy.calibration import sample
from cbound_sklearn import KernelVoters, Stumps, Trees

TUNED = KernelVoters(gamma="tuned", n_anchors=150)
OURS = [("trees", Trees(n_estimators=15)), ("stumps", Stumps()), ("kernels", TUNED)]


def chequers(n_rows, frequency, seed=0):
    X = np.random.default_rng(seed).uniform(-1, 1, (n_rows, 2))
    return X, np.sin(frequency * X).prod(axis=1) > 0


def test_the_width_follows_the_data_and_the_units_do_not_matter():
    (X, y), test = chequers(600, 7), chequers(2000, 7, 1)
    model = vote(TUNED).fit(X, y)
    assert model.score(*test) > 0.85 > vote(KernelVoters(n_anchors=150)).fit(X, y).score(*test)
    other = vote(TUNED).fit(X * [1e-9, 1e200] + [1e-7, 0], y)
    assert_allclose(
        other.predict_proba(X * [1e-9, 1e200] + [1e-7, 0]), model.predict_proba(X), atol=1e-6
    )


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "cosine"])
def test_tuned_kernels_take_outliers_infinity_gaps_categories_and_sparse_rows(kernel):
    X, y = blobs(class_sep=2)
    frame = pd.DataFrame(X).assign(town=pd.Categorical(np.arange(300) % 3)).rename(columns=str)
    frame.iloc[::30, 0], frame.iloc[1::30, 1], frame.iloc[2::30, 2] = np.inf, np.nan, 40
    for table in (frame, sparse.csr_array(X)):
        model = vote(KernelVoters(kernel, gamma="tuned", n_anchors=60)).fit(table, y)
        assert model.score(table, y) > 0.93
    assert_allclose(model.predict_proba(X), model.predict_proba(table), atol=1e-9)


def test_auto_leans_on_the_family_that_suits_and_its_probabilities_are_their_mean():
    X, y = make_circles(700, noise=0.02, random_state=0)
    model = vote("auto").fit(X, y)
    assert list(map(str, model.voters_)) == ["trees", "stumps", "kernels"]
    assert model.weights_.argmax() == 0 and model.certificate_.bound < 0.05
    digits = vote("auto", certification=None).fit(
        *(each[:600] for each in load_digits(return_X_y=True))
    )
    assert digits.weights_.argmax() == 2
    mean = model.weights_ @ [(1 + voter(X)) / 2 for voter in model.voters_]
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(X)[:, 1], mean, atol=1e-12)


def test_the_trees_of_auto_follow_a_ratio_that_plain_trees_cannot():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(size=(6000, 9)), columns=[*"abcdefghi"])
    X["b"] = X.a * rng.uniform(0.97, 1.03, 6000)
    y = (X.a > X.b) ^ (rng.random(6000) < 0.05) | (X.a > 4)
    X = X.assign(kind=np.where(X.c > 1, "p", "q"), a=X.a.mask(X.d > 8), b=X.b.mask(X.e > 20, 0))
    X = X.drop(columns=[*"fghi"])
    auto, plain = (vote(voters).fit(X[:2000], y[:2000]) for voters in ("auto", Trees()))
    assert auto.score(X[2000:], y[2000:]) > 0.9 > 0.8 > plain.score(X[2000:], y[2000:])
    one_by_one = [auto.predict_proba(X[row : row + 1])[0] for row in range(5)]
    assert_allclose(pickle.loads(pickle.dumps(auto)).predict_proba(X[:5]), one_by_one, atol=1e-12)


def test_a_list_is_weighed_on_rows_with_the_true_share_of_a_rare_class():
    X, y, _ = sample(0.03, 24_000)
    model = vote([("fine", Stumps()), ("coarse", Stumps(4))], certification=None).fit(X, y)
    assert model.gibbs_risk_ == pytest.approx(model.statistics(X, y).gibbs_risk, rel=0.15)


def test_auto_leaves_kernels_out_of_sparse_and_large_data(override):
    X, y = blobs()
    assert len(vote("auto").fit(sparse.csr_array(X), y).voters_) == 2
    override("_KERNEL_ROWS", 100)
    assert len(vote("auto").fit(X, y).voters_) == 2


@pytest.mark.parametrize("route", ["left out", "groups", "large"])
def test_a_list_is_weighed_on_votes_that_did_not_see_the_row(route, override):
    """On noise, any vote that had seen it would lower the C-bound."""
    rng, groups = np.random.default_rng(0), np.arange(900) // (5 if route == "groups" else 1)
    X, y = rng.normal(size=(900, 4))[groups], rng.integers(2, size=900)[groups]
    override("LEFT_OUT_ROWS", 500 if route == "large" else 10_000)
    model = vote(OURS, certification=None).fit(X, y, groups=groups if route == "groups" else None)
    assert model.c_bound_ > 0.93 and model.statistics(X, y).c_bound < model.c_bound_


def test_our_voters_are_fitted_once_and_sit_beside_classifiers_and_behind_steps():
    sizes = []
    select = SelectKBest(lambda X, y: sizes.append(len(y)) or f_classif(X, y), k=1)
    listed = [("bayes", GaussianNB()), ("few", make_pipeline(select, Stumps())), OURS[0]]
    X, y = chequers(600, 3)
    model = vote(listed, n_jobs=2).set_params(voters__few__stumps__n_thresholds=4).fit(X, y)
    assert sizes == [480] and model.weights_[2] > 0.8 and model.score(X, y) > 0.9
    assert_array_equal(model.weights_, vote(listed).fit(X, y).weights_)


def test_a_column_is_warned_of_once_though_three_families_read_it():
    X, y = blobs()
    frame = pd.DataFrame({"x": X[:, 0], "text": [f"key {row}" for row in range(len(X))]})
    with pytest.warns(UserWarning, match="'text'") as caught:
        vote(OURS, n_jobs=2).fit(frame, y)
    assert len(caught) == 1
