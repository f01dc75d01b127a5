"""Code that was written for AdaBoost or VotingClassifier, with one line changed."""

import numpy as np
import pytest
from helpers import KINDS, blobs, loans, problem, vote, wrapped
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, recall_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

from cbound_sklearn import Stumps, Trees

MEMBERS = [("linear", LogisticRegression()), ("bayes", GaussianNB())]
MODELS = {
    "stumps": vote(),
    "trees": vote(Trees(n_estimators=20, max_depth=2)),
    "list": vote(MEMBERS),
    "certified": wrapped(),
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def rising(n_rows, seed=0):
    """The first column alone bears on the label, and one row in six is positive."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, (X[:, 0] + 0.5 * rng.normal(size=n_rows) > 1.1).astype(int)


@pytest.mark.parametrize(("kind", "n_classes"), KINDS)
def test_the_votes_are_those_of_the_voters_and_average_to_the_decision(kind, n_classes):
    voters, X, y = problem(kind, n_classes)
    model = vote(voters).fit(X, y)
    votes = model.votes(X)
    assert votes.shape == (len(y), len(model.voters_), *[n_classes] * (n_classes > 2))
    average = np.average(votes, axis=1, weights=model.weights_)
    np.testing.assert_allclose(average, model.decision_function(X), atol=1e-6)
    for position in np.linspace(0, votes.shape[1] - 1, 7, dtype=int):
        np.testing.assert_allclose(votes[:, position], model.voters_[position](X), atol=1e-6)
    assert len(model.estimators_) == len(model.estimator_weights_)
    assert model.estimator_weights_.sum() == pytest.approx(1)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("model", [AdaBoostClassifier(), vote(max_voters=12)], ids=["ada", "ours"])
def test_a_script_for_adaboost_runs(model, n_classes):
    X, y = blobs(n_classes=n_classes)
    model.fit(X, y := np.array([*"abc"])[y])
    assert model.n_classes_ == n_classes
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))
    tally = sum(
        weight * member.predict_proba(X)
        for member, weight in zip(model.estimators_, model.estimator_weights_, strict=True)
    )
    assert (model.classes_[tally.argmax(axis=1)] == model.predict(X)).mean() > 0.8
    assert set(model.estimators_[-1].predict(X)) <= set(y)
    assert model.feature_importances_.shape == (5,)


@pytest.mark.parametrize("make", [VotingClassifier, vote])
def test_a_script_for_a_voting_classifier_runs(make):
    X, y = blobs()
    model = clone(make(MEMBERS)).set_params(linear__C=0.5).fit(X, y)
    assert list(model.named_estimators_) == ["linear", "bayes"]
    assert model.named_estimators_.linear is model.estimators_[0]
    assert model.named_estimators_["linear"].coef_.shape == (1, 5)
    assert model.estimators_[0].C == 0.5
    assert model.estimators_[1].score(X, y) > 0.8


def test_a_grid_may_name_members_as_it_did_and_our_own_parameters_come_first():
    model = vote([*MEMBERS, ("alpha", GaussianNB())])
    grid = {"bayes": ["drop"], "linear__C": [3.0], "alpha": [0.5]}
    best = GridSearchCV(model, grid, cv=2).fit(*blobs()).best_estimator_
    assert list(best.named_estimators_) == ["linear", "alpha"]
    assert (best.estimators_[0].C, best.alpha_) == (3.0, 0.5)


def test_members_that_come_with_their_opposites_have_one_signed_weight_each():
    X, y = blobs()
    model = vote(MEMBERS, objective="mincq").fit(X, y)
    net = model.votes(X)[:, ::2] @ model.estimator_weights_
    np.testing.assert_allclose(net, model.decision_function(X), atol=1e-9)
    assert [type(each) for each in model.estimators_] == [LogisticRegression, GaussianNB]


def test_the_members_of_a_forest_are_its_trees():
    model = vote(RandomForestClassifier(7)).fit(*blobs())
    assert [each.tree_.node_count > 1 for each in model.estimators_] == [True] * 7
    np.testing.assert_array_equal(model.estimator_weights_, model.weights_)


def test_our_own_voters_in_a_list_are_members_that_predict():
    X, y = blobs()
    model = vote([("stumps", Stumps()), *MEMBERS]).fit(X, y)
    assert (model.named_estimators_.stumps.predict(X) == y).mean() > 0.8


def test_what_is_not_there_is_an_attribute_error():
    for name in ("n_classes_", "estimators_", "named_estimators_", "estimator_weights_"):
        with pytest.raises(NotFittedError):
            getattr(vote(), name)
    assert not hasattr(vote().fit(*blobs()), "named_estimators_")
    assert not hasattr(wrapped(LinearSVC()), "predict_log_proba")


@each_model
def test_partial_dependence_and_permutation_importance_find_the_column(model):
    X, y = rising(600)
    model.fit(X, y)
    assert model.n_classes_ == 2
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))
    curves = [partial_dependence(model, X, [j], grid_resolution=5)["average"][0] for j in (0, 1)]
    assert curves[0][-1] - curves[0][0] > 0.5 > 0.15 > np.ptp(curves[1])
    drops = permutation_importance(model, X, y, n_repeats=2, random_state=0).importances_mean
    assert drops[0] > 0.1 > drops[1:].max()


def test_inspection_takes_a_frame_with_categories():
    X, y = loans(600)
    model = vote().fit(X, y)
    X = X.dropna()
    found = partial_dependence(model, X, ["purpose"], categorical_features=["purpose"])
    assert found["grid_values"][0][found["average"][0].argmax()] == "car"
    drops = permutation_importance(model, X, y[X.index], n_repeats=2, random_state=0)
    assert X.columns[drops.importances_mean.argmax()] in ("income", "debt")


@pytest.mark.filterwarnings("ignore:.*certificate")
@each_model
def test_calibration_and_threshold_tuning_work(model):
    (X, y), (X_new, y_new) = rising(600), rising(2000, seed=1)
    calibrated = CalibratedClassifierCV(model, cv=2).fit(X, y)
    assert brier_score_loss(y_new, calibrated.predict_proba(X_new)[:, 1]) < 0.09
    tuned = TunedThresholdClassifierCV(model, cv=2, thresholds=20).fit(X, y)
    plain = recall_score(y_new, model.fit(X, y).predict(X_new))
    assert tuned.best_threshold_ < 0.5
    assert recall_score(y_new, tuned.predict(X_new)) > plain
    fixed = FixedThresholdClassifier(FrozenEstimator(model), threshold=0.1).fit(X, y)
    assert recall_score(y_new, fixed.predict(X_new)) > plain
