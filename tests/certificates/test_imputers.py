"""A mean or median imputer before stumps or trees keeps the certificate, and it is a true one."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import bound_rows_of, vote, wrapped
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    PowerTransformer,
    StandardScaler,
)

from cbound_sklearn import Monitor, Trees, certify

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def passengers(n_rows=900, seed=0):
    """A fifth of the ages are missing, which bears on the label. Fares have a long tail."""
    rng = np.random.default_rng(seed)
    age, fare = rng.gamma(5, 6, n_rows).round(), rng.lognormal(3, 1, n_rows)
    cabin, is_unknown = rng.choice([*"abc"], n_rows), rng.random(n_rows) < 0.2
    y = rng.random(n_rows) < expit((30 - age) / 8 + np.log(fare) - 3 + (cabin == "a") - is_unknown)
    X = pd.DataFrame({"age": np.where(is_unknown, np.nan, age), "fare": fare, "cabin": cabin})
    return X.assign(fare=X["fare"].mask(rng.random(n_rows) < 0.03)), y


X, Y = passengers()
X_NEW, Y_NEW = passengers(3000, 1)
BOUND = bound_rows_of(vote(), len(Y))
NUMBERS = ["age", "fare"]


def columns(*steps, **options):
    encoder = OneHotEncoder(sparse_output=bool(options))
    return make_column_transformer(
        (make_pipeline(*steps), NUMBERS), (encoder, ["cabin"]), **options
    )


def numbers():
    return make_column_transformer(("passthrough", NUMBERS))


STEPS = {
    "alone": lambda imputer: [numbers(), imputer],
    "a scaler": lambda imputer: [columns(imputer, StandardScaler())],
    "a scaler after all": lambda imputer: [columns(imputer), MinMaxScaler()],
    "a power": lambda imputer: [columns(imputer, PowerTransformer())],
    "a logarithm": lambda imputer: [columns(imputer, FunctionTransformer(np.log1p))],
    "indicators": lambda imputer: [columns(imputer.set_params(add_indicator=True))],
    "frames": lambda imputer: [columns(imputer, StandardScaler()).set_output(transform="pandas")],
    "sparse": lambda imputer: [columns(imputer, StandardScaler(), sparse_threshold=1)],
    "an encoder later": lambda imputer: [
        make_column_transformer((imputer, NUMBERS), remainder="passthrough"),
        make_column_transformer((StandardScaler(), [0, 1]), (OneHotEncoder(), [2])),
    ],
}


@pytest.mark.sampled
@pytest.mark.parametrize("voters", [None, Trees(n_estimators=15)], ids=["stumps", "trees"])
@pytest.mark.parametrize("strategy", ["mean", "median"])
@pytest.mark.parametrize("name", STEPS)
def test_the_pipeline_is_the_same_function_whatever_the_bound_rows_hold(name, strategy, voters):
    pipeline = make_pipeline(*STEPS[name](SimpleImputer(strategy=strategy)), vote(voters))
    other = X.copy()
    other.iloc[BOUND] = X_NEW[: len(BOUND)]
    first, second = clone(pipeline).fit(X, Y), clone(pipeline).fit(other, Y)
    assert 1 - first.score(X_NEW, Y_NEW) < certify(first).bound < 0.4
    assert first[-1].certificate_ == certify(first)
    off_the_cuts = X_NEW.assign(age=X_NEW["age"] + 0.25)  # on one, a scaler's rounding decides
    votes = [each.decision_function(off_the_cuts) for each in (first, second)]
    assert_allclose(*votes, atol=1e-6)


def test_it_costs_no_accuracy_and_raises_no_alarm():
    pipeline = make_pipeline(columns(SimpleImputer(), StandardScaler()), vote())
    plain = clone(pipeline).set_params(cboundmajorityvote__certification=None).fit(X, Y)
    assert pipeline.fit(X, Y).score(X_NEW, Y_NEW) > plain.score(X_NEW, Y_NEW) - 0.015
    assert Monitor(pipeline).update(X_NEW, Y_NEW).verdict == "consistent"


@pytest.mark.parametrize("convert", [pd.DataFrame.convert_dtypes, pl.from_pandas])
def test_in_any_frame_and_in_a_search(convert):
    steps = (SimpleImputer(), [0, 1]), (OneHotEncoder(), [2])
    pipeline = make_pipeline(make_column_transformer(*steps), vote())
    grid = {"columntransformer__simpleimputer__strategy": ["mean", "median"]}
    certificate = certify(GridSearchCV(pipeline, grid, cv=2).fit(convert(X), Y))
    assert certificate.n_candidates == 2 and certificate.bound < 0.4


@pytest.mark.parametrize("is_bound", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_one_missing_value(is_bound, n_classes):
    X = np.random.default_rng(0).normal(size=(5000, 2))
    y, bound = np.digitize(X[:, 0], [-1, 1][: n_classes - 1]), bound_rows_of(vote(), 5000)
    rows = bound if is_bound else np.delete(np.arange(5000), bound)
    X[rows[X[rows, 0].argmax()], 1] = np.nan
    pipeline = make_pipeline(SimpleImputer(), vote()).fit(X, y)
    # Where no prior row lacks a value, a row that does counts as an error, although it is right.
    n_wrong = (pipeline.predict(X[bound]) != y[bound]).sum() + is_bound
    assert certify(pipeline).inputs["error"] == pytest.approx(n_wrong / 1000)


def test_no_missing_value_changes_nothing():
    table = X[NUMBERS].fillna(1.5).to_numpy()
    model = make_pipeline(SimpleImputer(), vote()).fit(table, Y)[-1]
    assert_allclose(model.weights_, vote().fit(table, Y).weights_)


@pytest.mark.parametrize("seed", range(4))
def test_a_median_between_two_common_values_is_paid_for_and_keeps_its_column(seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(1000) % 2
    table = np.where(rng.random(1000) < 0.05, np.nan, y)[:, None]
    pipeline = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), vote())
    certificate = certify(pipeline.fit(table, y))
    assert certificate.n_candidates == 2 and certificate.bound < 0.1
    assert certify(pipeline, n_candidates=5).n_candidates == 10


def test_so_is_a_mean_beside_an_outlier():
    table = np.random.default_rng(0).random((1000, 1))
    y, prior = table[:, 0] > 0.5, np.delete(np.arange(1000), bound_rows_of(vote(), 1000))
    table[::50], table[prior[prior % 50 > 0][0]] = np.nan, 1e4
    certificate = certify(make_pipeline(SimpleImputer(), vote()).fit(table, y))
    assert certificate.n_candidates > 10 and certificate.bound < 0.12


def test_bound_rows_that_drag_the_mean_out_of_its_bin_withhold_it():
    dragged = X.copy()
    dragged.loc[BOUND[0], "age"] = 1e4
    with pytest.warns(UserWarning, match="'simpleimputer' .SimpleImputer. was fitted on all rows"):
        pipeline = make_pipeline(numbers(), SimpleImputer(), vote()).fit(dragged, Y)
    with pytest.raises(ValueError, match="SimpleImputer"):
        certify(pipeline)


@pytest.mark.parametrize("step", [PolynomialFeatures(), PCA()], ids=type)
def test_a_later_step_that_mixes_columns_withholds_it(step):
    with pytest.warns(UserWarning, match="was fitted on all rows"):
        make_pipeline(numbers(), SimpleImputer(), step, vote()).fit(X, Y)


def test_the_cure_loses_nothing():
    pipeline = make_pipeline(columns(SimpleImputer()), SelectKBest(k=3), vote())
    model = wrapped(pipeline).fit(X, Y)
    prior = np.delete(np.arange(len(Y)), BOUND)
    alone = clone(pipeline).set_params(cboundmajorityvote__certification=None)
    inner = alone.fit(X.iloc[prior], Y[prior])[-1]
    for name in ("feature_importances_", "c_bound_", "gibbs_risk_", "disagreement_", "weights_"):
        assert_allclose(getattr(model, name), getattr(inner, name))
    assert (model.n_features_in_, model.certificate_.withheld) == (3, None)
    assert pipeline[-1].certification == "auto"


def test_any_estimators_attributes_come_through_but_those_of_its_input():
    pipeline = make_pipeline(columns(SimpleImputer()), LogisticRegression(max_iter=500))
    model = wrapped(GridSearchCV(pipeline, {"logisticregression__C": [0.5]}, cv=2))
    assert not hasattr(model, "coef_")
    model.fit(X, Y)
    assert model.coef_.shape == (1, 5) and model.best_params_ == {"logisticregression__C": 0.5}
    assert certify(model) == model.certificate_
    with pytest.raises(AttributeError, match="'CertifiedClassifier' object has no attribute 'c_b"):
        _ = model.c_bound_


def test_an_unforeseen_gap_counts_against_every_class_and_metric():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=3000)
    X = (y + 0.9 * rng.random(3000))[:, None]
    bound = bound_rows_of(vote(), 3000)
    gaps = bound[y[bound] == 2][:60]
    X[gaps] = np.nan
    model = make_pipeline(SimpleImputer(strategy="median"), vote()).fit(X, y)
    # They are predicted as class 1, and the confusion matrix has them as the class after their own.
    assert (model.predict(X[gaps]) == 1).all()
    cost = np.array([[0, 0, 0], [0, 0, 0], [0, 1, 0]])
    certificate = certify(model, per_class=True, cost=cost, metrics=["auc", "f1", "brier"])
    n_right = np.sum(y[bound] == 1)
    assert certificate.precision[1] < n_right / (n_right + 60)
    assert certificate.f1[1] < n_right / (n_right + 30)
    assert certificate.cost > 0.1 and certificate.brier > 0.2 and certificate.auc[1] < 0.85
