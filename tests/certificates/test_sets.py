"""Prediction sets whose coverage is certified, overall or for each class."""

import pickle

import numpy as np
import pytest
from helpers import blobs, wrapped, wrapped_split
from mapie.classification import SplitConformalClassifier
from numpy.testing import assert_array_equal
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from cbound_sklearn import Monitor, certify, check_certificate

ALL, LABELS = blobs(8000, n_classes=4, class_sep=0.8, weights=[0.5, 0.3, 0.1], shuffle=True)
X, Y, NEW, Y_NEW = ALL[:4000], LABELS[:4000], ALL[4000:], LABELS[4000:]


def order_statistic(scores, delta):
    k = np.flatnonzero(binom.cdf(np.arange(len(scores)), len(scores), 0.1) <= delta).max()
    return np.sort(scores)[k]


@pytest.mark.parametrize("target", ["coverage", "class_coverage"])
def test_the_floor_is_the_exact_order_statistic(target):
    model = wrapped(GaussianNB(), target=target).fit(X, Y)
    bound = wrapped_split(model, len(Y))[1]
    own = model.predict_proba(X)[bound, Y[bound]]
    floors = order_statistic(own, 0.045)
    if target == "class_coverage":
        floors = np.array([order_statistic(own[Y[bound] == c], 0.045 / 4) for c in range(4)])
    sets = pickle.loads(pickle.dumps(model)).predict_set(ALL)
    assert sets.dtype == bool and model.certificate_.target_met and model.threshold_ is None
    assert_array_equal(sets, model.predict_proba(ALL) >= floors)
    assert_array_equal(model.predict(NEW), model.estimator_.predict(NEW))
    assert "coverage" in str(model.certificate_).splitlines()[0]
    assert f"a set held {sets[bound].sum(axis=1).mean():.2f} classes" in model.certificate_.notes[0]


def test_at_equal_coverage_they_are_the_size_of_mapies():
    model = wrapped(LogisticRegression(), target="coverage").fit(X, Y)
    bound, ours = wrapped_split(model, len(Y))[1], model.predict_set(NEW)
    level = model.predict_set(X)[bound, Y[bound]].mean() - 1 / len(bound)
    theirs = SplitConformalClassifier(model.estimator_, confidence_level=level, prefit=True)
    theirs = theirs.conformalize(X[bound], Y[bound]).predict_set(NEW)[1][:, :, 0]
    assert (ours != theirs).mean() < 0.005


@pytest.mark.parametrize("estimator", [RidgeClassifier(), DecisionTreeClassifier(max_depth=3)])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_any_score_will_do_and_ties_stay_in(estimator, n_classes):
    names = np.array([*"dcba"])[LABELS % n_classes]
    model = wrapped(estimator, target="class_coverage").fit(X, names[:4000])
    sets = model.predict_set(NEW)
    assert all(sets[names[4000:] == each, k].mean() > 0.9 for k, each in enumerate(model.classes_))
    assert sets.mean() < 0.95


def test_a_class_with_too_few_rows_is_in_every_set():
    y = np.where(np.arange(4000) < 20, 9, Y)
    with pytest.warns(UserWarning, match="Every set holds 9: there are too few bound rows"):
        model = wrapped(RidgeClassifier(), target="class_coverage").fit(X, y)
    assert model.certificate_.target_met
    assert model.predict_set(NEW).all(axis=0).tolist() == [False] * 4 + [True]


def test_copies_cannot_make_the_sets_too_small():
    rows = np.r_[np.arange(2500), np.arange(300).repeat(10)]
    model = wrapped(DecisionTreeClassifier(min_samples_leaf=5), target="coverage", level=0.8)
    sets = model.fit(X[rows], Y[rows]).predict_set(NEW)
    assert "distinct" in model.certificate_.inputs and sets[np.arange(4000), Y_NEW].mean() > 0.8


def test_the_coverage_is_checked_and_is_not_restated_at_another_delta():
    model = wrapped(GaussianNB(), target="class_coverage").fit(X, Y)
    assert check_certificate(model, NEW, Y_NEW).verdict == "consistent"
    wrong = np.where(~model.predict_set(NEW)[:, 3] & (np.arange(4000) % 8 == 0), 3, Y_NEW)
    assert "Coverage of 3 is" in str(check_certificate(model, NEW, wrong))
    assert "Coverage of 3 is" in " ".join(Monitor(model).update(NEW, wrong).findings)
    assert "Coverage of 0" in str(model.report(NEW, Y_NEW))
    with pytest.warns(UserWarning, match="not certified here"):
        assert not certify(model, delta=1e-6).target_met


def test_misuse_is_named():
    assert not hasattr(wrapped(), "predict_set")
    with pytest.raises(ValueError, match="Fit it again"):
        wrapped(GaussianNB()).fit(X, Y).set_params(target="coverage").predict_set(NEW)
    with pytest.raises(ValueError, match="needs scores"):
        wrapped(OutputCodeClassifier(GaussianNB()), target="coverage").fit(X, Y)
