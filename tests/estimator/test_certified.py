"""`CertifiedClassifier` as a scikit-learn estimator, around whatever users put inside it."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import skops.io
from helpers import blobs, wrapped, wrapped_split
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from cbound_sklearn import CBoundMajorityVote, Certificate, CertifiedClassifier, certify

X, Y = blobs(1000)


class Spy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None, groups=None, extra=None):
        self.given_ = {"X": X, "sample_weight": sample_weight, "groups": groups, "extra": extra}
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[(X[:, 0] > 0) * 1]


def expected_failures(model):
    names = [f"check_sample_weight_equivalence_on_{data}_data" for data in ("dense", "sparse")]
    found = {}
    # Their table is too small to be split, so a logistic regression must pass.
    if model.estimator is None:
        found = dict.fromkeys(names, "repeated rows are evidence for alpha; weights are not")
    if model.target == "recall" and sklearn.__version__.startswith("1.6."):
        found = dict.fromkeys(names, "the check makes two classes of its two tables in other ways")
    if model.target == "recall":
        found["check_classifiers_train"] = "the threshold is not where the probability is ½"
        found["check_classifiers_classes"] = "a recall of labels that are text needs a pos_label"
    return found


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        CertifiedClassifier(),
        CertifiedClassifier(LogisticRegression(), target="accepted_accuracy"),
        CertifiedClassifier(LogisticRegression(), target="recall", level=0.5),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_column_names():
    check_dataframe_column_names_consistency("CertifiedClassifier", CertifiedClassifier())


def table():
    rng = np.random.default_rng(0)
    region = rng.choice(["north", "south", "east"], len(Y))
    return {"income": np.where(rng.random(len(Y)) < 0.1, np.nan, X[:, 0]), "debt": X[:, 1]} | {
        "region": region.tolist()
    }


def usual_pipeline():
    steps = (SimpleImputer(), [0, 1]), (OneHotEncoder(handle_unknown="ignore"), [2])
    return make_pipeline(make_column_transformer(*steps), LogisticRegression())


def test_the_usual_pipeline_and_a_search_get_the_certificate_of_their_holdout():
    frame, y = pd.DataFrame(table()), np.array(["good", "bad"])[Y]
    search = GridSearchCV(usual_pipeline(), {"logisticregression__C": [1e-3, 1]}, cv=2)
    model = wrapped(search, subgroups="region").fit(frame, y)
    rows = wrapped_split(model, len(y))[1]
    fresh = certify(model.estimator_, frame.iloc[rows], y[rows], per_class=True, subgroups="region")
    certificate = model.certificate_
    assert (certificate.n_samples, certificate.n_candidates) == (200, 1)
    for name in ("bound", "recall", "precision", "subgroups", "baseline"):
        assert getattr(certificate, name) == getattr(fresh, name)
    assert_array_equal(model.predict(frame), model.estimator_.predict(frame))
    assert model.threshold_ is None and certificate.target_met is None
    assert model.accepts(frame).all() and certify(model) == certificate


def test_every_frame_gives_the_same_certificate():
    columns = table()
    frames = pd.DataFrame(columns), pl.DataFrame(columns), pd.DataFrame(columns).astype(object)
    first, *others = (wrapped(subgroups="region").fit(each, Y).certificate_ for each in frames)
    assert set(first.subgroups) == {"north", "south", "east"}
    assert all(other == first for other in others)


def test_texts_sparse_rows_and_images():
    texts = [f"{'fine' if label else 'poor'} thing number {n}" for n, label in enumerate(Y)]
    model = wrapped(make_pipeline(TfidfVectorizer(), LogisticRegression()), target="recall")
    assert model.fit(texts, Y).certificate_.target_met
    assert model.predict(["poor thing"]).tolist() == [0]
    dense = wrapped(LogisticRegression()).fit(X, Y).certificate_
    assert wrapped(LogisticRegression()).fit(sparse.coo_array(X), Y).certificate_ == dense
    flat = make_pipeline(FunctionTransformer(lambda X: X[:, :, 0]), LogisticRegression())
    assert wrapped(flat).fit(X[:, :, None], Y).certificate_ == dense


@pytest.mark.parametrize("routing", [False, True])
def test_the_estimator_gets_the_prior_rows_of_everything(routing):
    groups, weights = np.arange(1000) // 4, np.arange(1000.0)
    with config_context(enable_metadata_routing=routing):
        spy = (
            Spy().set_fit_request(sample_weight=True, groups=True, extra=True) if routing else Spy()
        )
        model = wrapped(spy).fit(
            X, Y, sample_weight=weights, groups=groups, extra=list(range(1000))
        )
    given = model.estimator_.given_
    rows = np.array(given["extra"])
    assert 0 not in rows and model.certificate_.n_samples == 50 == 250 - len(set(groups[rows]))
    for name, whole in {"X": X, "sample_weight": weights, "groups": groups}.items():
        assert_array_equal(given[name], whole[rows])
    assert all(word in " ".join(model.certificate_.assumptions) for word in ("groups", "weight"))


def test_a_step_that_works_in_place_changes_nothing():
    first, second = (
        wrapped(make_pipeline(StandardScaler(copy=copy), GaussianNB()), target="recall").fit(
            5 * X + 3, Y
        )
        for copy in (True, False)
    )
    assert (first.threshold_, first.certificate_) == (second.threshold_, second.certificate_)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_splitter_of_a_search(routing):
    search = GridSearchCV(CBoundMajorityVote(), {"alpha": [1, 2]}, cv=GroupKFold(2))
    with config_context(enable_metadata_routing=routing):
        model = wrapped(search).fit(X, Y, groups=np.arange(1000) // 5)
    assert model.certificate_.n_samples == 40


def test_it_asks_for_groups_where_they_are_routed():
    with config_context(enable_metadata_routing=True):
        params = {"groups": np.arange(1000) // 5}
        found = cross_validate(
            wrapped(), X, Y, cv=GroupKFold(2), params=params, return_estimator=True
        )
    assert [model.certificate_.n_samples for model in found["estimator"]] == [20, 20]


def test_a_frozen_model_is_certified_on_most_rows_and_its_training_rows_are_noticed():
    frozen = FrozenEstimator(RandomForestClassifier(10, random_state=0).fit(X[:400], Y[:400]))
    model = wrapped(frozen, target="recall").fit(X[400:], Y[400:])
    assert model.certificate_.n_samples == 480 and "frozen" in str(model.certificate_)
    with pytest.warns(UserWarning, match="training rows"):
        wrapped(frozen).fit(X[:400], Y[:400])


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda: wrapped().fit(np.repeat(X.round(), 9, axis=0), np.repeat(Y, 9)), "exact copies"),
        (
            lambda: make_pipeline(StandardScaler(), wrapped(GaussianNB())).fit(X, Y)[-1],
            "'standardscaler'",
        ),
        (
            lambda: wrapped(GridSearchCV(GaussianNB(), {}, cv=TimeSeriesSplit())).fit(
                X, Y, time=False
            ),
            "time series",
        ),
        (
            lambda: wrapped(make_pipeline(FunctionTransformer(scale), GaussianNB())).fit(X, Y),
            "batch",
        ),
        (lambda: certify(wrapped().fit(X, Y), X, Y), "training rows"),
    ],
)
def test_an_assumption_that_visibly_fails_withholds_it(fit, message):
    with pytest.warns(UserWarning, match=message):
        found = fit()
    certificate = getattr(found, "certificate_", found)
    assert message in certificate.withheld and certificate.bound == 1


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"subgroups": "sex"}, Y, "names 'sex', which X does not have"),
        ({"subgroups": [0, 1]}, Y, "join them into one"),
        ({"subgroups": 0}, Y, "limit is 100"),
        ({"cost": np.ones((3, 3))}, Y, r"2 × 2 matrix.*\(3, 3\)"),
        ({"cost": [[0, np.inf], [1, 0]]}, Y, "NaN or infinity"),
        ({"cost": {0: 1, 1: 5}}, Y, "2 × 2 matrix"),
        ({"target": "recall"}, np.arange(1000) % 3, "y has 3 classes"),
        ({"target": "f1"}, Y, "target must be"),
        ({"target": "recall", "level": 90}, Y, "level must be"),
        ({"target": "recall", "pos_label": "bad"}, Y, "pos_label must be"),
        ({"target": "recall", "estimator": Spy()}, Y, "needs scores"),
        ({"estimator": LinearRegression()}, Y, "must be a scikit-learn classifier"),
        ({"estimator": SVC(kernel="precomputed")}, Y, "would show it the bound rows"),
        ({"certification_size": 1000}, Y, "leaves none"),
        ({"delta": 0}, Y, "delta must be"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(options, y, message):
    model = wrapped(GaussianNB()).fit(X, Y)
    before = model.certificate_, model.estimator_
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(X, y)
    assert (model.certificate_, model.estimator_) == before


def test_weights_are_not_dropped_in_silence():
    with pytest.raises(TypeError, match="does not accept sample_weight"):
        wrapped(KNeighborsClassifier()).fit(X, Y, sample_weight=np.ones(1000))


def test_a_class_on_one_side_of_the_split_only():
    prior, bound = wrapped_split(wrapped(), len(Y))
    y = Y.copy()
    y[prior[:5]], y[bound[:5]] = 2, -1
    model = wrapped(LogisticRegression()).fit(X, y)
    assert model.classes_.tolist() == [-1, 0, 1, 2]
    assert model.certificate_.recall[2] == model.certificate_.recall[-1] == 0
    assert "None of these rows has the class 2" in " ".join(model.certificate_.notes)
    assert_array_equal(model.predict_proba(X)[:, 1:], model.estimator_.predict_proba(X))
    with pytest.raises(ValueError, match="no prior row had"):
        model.decision_function(X)
    with pytest.raises(ValueError, match="prior rows are of one class"):
        wrapped().fit(X, y == -1)


def test_a_level_that_is_spelled_anew_is_refused():
    frame = pd.DataFrame(table())
    model = wrapped(usual_pipeline()).fit(frame, Y)
    with pytest.raises(ValueError, match="Column 'region' holds"):
        model.predict(frame.assign(region=frame["region"].str.upper()))


@pytest.mark.parametrize("estimator", [None, RidgeClassifier()], ids=str)
def test_it_is_saved_whole(estimator):
    frame = pd.DataFrame(X).add_prefix("x").assign(side=(X[:, 0] > 0) * 1)
    options = {"target": "precision", "level": 0.8, "cost": [[0, 1], [4, 0]], "subgroups": "side"}
    model = wrapped(estimator, **options).fit(frame, Y)
    data = skops.io.dumps(model)
    untrusted = skops.io.get_untrusted_types(data=data)
    assert all(name.count(".") == 1 for name in untrusted if name.startswith("cbound_sklearn"))
    assert b"cbound_sklearn._" not in pickle.dumps(model)
    for copy in (pickle.loads(pickle.dumps(model)), skops.io.loads(data, trusted=untrusted)):
        assert_array_equal(copy.predict(frame), model.predict(frame))
        assert str(copy.report()) == str(model.report())
    saved = json.loads(json.dumps(model.certificate_.to_dict(), allow_nan=False))
    assert str(Certificate.from_dict(saved)) == str(model.certificate_)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "model",
    [
        GaussianNB(),
        make_pipeline(KNNImputer(), CBoundMajorityVote()),
        CBoundMajorityVote(certification=None),
        GridSearchCV(CBoundMajorityVote(), {"delta": [0.1, 0.2]}, cv=2),
        GridSearchCV(CBoundMajorityVote(), {"alpha": [1]}, cv=2, refit=False),
        GridSearchCV(CertifiedClassifier(GaussianNB()), {"level": [0.5]}, cv=2),
    ],
    ids=range(6),
)
def test_every_refusal_by_certify_points_to_it(model):
    with pytest.raises(ValueError, match="CertifiedClassifier"):
        certify(model.fit(X, Y))
