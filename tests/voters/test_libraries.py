"""Other libraries' classifiers as voters: alone, wrapped and frozen."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, outputs, vote, wrapped
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cbound_sklearn import Stumps, certify

pytestmark = [
    pytest.mark.libraries,
    pytest.mark.filterwarnings("error::UserWarning:cbound_sklearn"),
]
X_ALL, CODES = blobs(700, n_classes=3, class_sep=2)
X, X_NEW = X_ALL[:300], X_ALL[300:]
LABELS = {"text": np.array(["b", "c", "a"]), "floats": np.array([10.0, 2.0, 5.0])}


def make(name, **options):
    """Import on use, so that the default tests need none of these libraries."""
    if name == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier(n_estimators=10, n_jobs=1, **options)
    if name == "lightgbm":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1, **options)
    if name == "catboost":
        from catboost import CatBoostClassifier

        return CatBoostClassifier(20, verbose=0, allow_writing_files=False, **options)
    if name == "ebm":
        from interpret.glassbox import ExplainableBoostingClassifier

        return ExplainableBoostingClassifier(outer_bags=1, interactions=0, max_rounds=60, n_jobs=1)
    from imblearn import ensemble, over_sampling, pipeline

    if name == "smote":
        return pipeline.make_pipeline(StandardScaler(), over_sampling.SMOTE(), GaussianNB())
    return getattr(ensemble, name)(n_estimators=5)


BOOSTERS = ["xgboost", "lightgbm", "catboost", "ebm"]
BALANCED = [
    "BalancedRandomForestClassifier",
    "BalancedBaggingClassifier",
    "EasyEnsembleClassifier",
    "smote",
]
WRAPPERS = {
    "alone": lambda member: member,
    "listed": lambda member: [("it", member), ("bayes", GaussianNB())],
    "scaled": lambda member: make_pipeline(StandardScaler(), member),
    "calibrated": lambda member: CalibratedClassifierCV(member, cv=2),
    "searched": lambda member: GridSearchCV(member, {}, cv=2, scoring="neg_log_loss"),
    "bagged": lambda member: BaggingClassifier(member, 3),
}


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("name", BOOSTERS + BALANCED)
def test_trained_here(name, wrapper, labels):
    if (name, wrapper) == ("ebm", "bagged"):
        pytest.skip("bagging gives some rows a weight of zero, which an EBM refuses")
    y = LABELS[labels][CODES]
    model = vote(WRAPPERS[wrapper](make(name))).fit(X, y[:300])
    assert model.score(X_NEW, y[300:]) > 0.85 and model.certificate_.bound < 0.3
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X_NEW), model.predict(X_NEW))


@pytest.mark.parametrize("name", [*BOOSTERS, "smote"])
@pytest.mark.parametrize("dtype", [int, float])
def test_frozen(name, dtype):
    y = CODES.astype(dtype)
    fitted = make(name).fit(X, y[:300])
    model = vote(FrozenEstimator(fitted)).fit(X_NEW, y[300:])
    assert_allclose(model.decision_function(X_NEW), fitted.predict_proba(X_NEW), atol=1e-6)
    assert model.certificate_.bound == pytest.approx(certify(fitted, X_NEW, y[300:]).bound)


AROUND_FROZEN = {
    "alone": lambda frozen: frozen,
    "piped": lambda frozen: make_pipeline("passthrough", frozen),
    "searched": lambda frozen: GridSearchCV(make_pipeline("passthrough", frozen), {}, cv=2),
    "in a grid": lambda frozen: GridSearchCV(
        make_pipeline(GaussianNB()), {"gaussiannb": [frozen]}, cv=2
    ),
    "voting": lambda frozen: VotingClassifier([("it", frozen)], voting="soft"),
}


@pytest.mark.parametrize("around", AROUND_FROZEN)
@pytest.mark.parametrize("name", BOOSTERS)
def test_what_is_frozen_is_not_trained_again(name, around):
    fitted = make(name).fit(X, CODES[:300])
    given = AROUND_FROZEN[around](FrozenEstimator(fitted))
    certified, listed = (
        model.fit(X_NEW, CODES[300:]) for model in (wrapped(given), vote([("it", given)]))
    )
    assert_allclose(certified.predict_proba(X), fitted.predict_proba(X), atol=1e-6)
    assert_allclose(outputs(listed, X)[0], fitted.predict_proba(X), atol=1e-6)
    assert "frozen" in str(certified.certificate_)


@pytest.mark.parametrize("name", BALANCED[:3])
def test_a_balanced_ensemble_is_frozen_or_certified_by_a_split(name):
    fitted = make(name).fit(X, CODES[:300])
    assert vote(FrozenEstimator(fitted)).fit(X_NEW, CODES[300:]).score(X, CODES[:300]) > 0.85
    assert vote(make(name), certification="self").fit(X, CODES[:300]).certificate_.n_samples <= 100


@pytest.mark.parametrize("name", BOOSTERS)
def test_weights_arrive(name):
    X, y = blobs(flip_y=0.6)
    plain, weighted = (vote(make(name), class_weight={1: w}).fit(X, y) for w in (1, 30))
    assert weighted.predict(X).mean() > plain.predict(X).mean() + 0.1


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("catboost", {"cat_features": ["kind"]}),
        ("xgboost", {"enable_categorical": True}),
        ("lightgbm", {"min_data_per_group": 5}),
    ],
)
def test_their_own_handling_of_categories(name, options):
    frame = pd.DataFrame({"kind": pd.Categorical(LABELS["text"][CODES]), "x": X_ALL[:, 0]})
    model = vote([("it", make(name, **options)), ("same", make(name, **options))])
    assert model.fit(frame, CODES).score(frame, CODES) == 1


def test_one_against_all_probabilities_are_normalised():
    fitted = make("lightgbm", objective="multiclassova").fit(X, CODES[:300])
    given = fitted.predict_proba(X_NEW)
    assert np.abs(given.sum(axis=1) - 1).max() > 0.01
    found = outputs(vote(FrozenEstimator(fitted)).fit(X_NEW, CODES[300:]), X_NEW)[0]
    assert_allclose(found, given / given.sum(axis=1, keepdims=True))


def test_a_sampler_before_the_vote_or_its_stumps_is_refused():
    from imblearn.over_sampling import RandomOverSampler
    from imblearn.pipeline import make_pipeline

    with pytest.raises(ValueError, match="class_weight"):
        vote(make_pipeline(RandomOverSampler(), Stumps())).fit(X, CODES[:300])
    with pytest.raises(ValueError, match="fresh rows"):
        certify(make_pipeline(RandomOverSampler(), vote()).fit(X, CODES[:300]))


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "catboost", "ebm"])
def test_each_is_certified_behind_a_sampler(name):
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline as with_sampler

    X, y = blobs(4000, weights=[0.85])
    model = wrapped(with_sampler(SMOTE(), make(name)), target="recall", level=0.8)
    certificate = model.fit(X[:2000], y[:2000]).certificate_
    assert certificate.target_met and certificate.n_samples == 400
    assert certificate.inputs["classes"][1]["n_actual"] < 90  # no made-up row is among them
    assert model.predict(X[2000:])[y[2000:] == 1].mean() >= 0.8
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
