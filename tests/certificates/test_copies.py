"""Copied rows: every claim is the worse of two, and where that cannot be done it is withheld."""

import pickle

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from helpers import WORLDS, blobs, bound_rows_of, vote, wrapped
from matplotlib.figure import Figure
from scipy import sparse
from scipy.stats import beta
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from cbound_sklearn import Certificate, Stumps, Trees, certify
from cbound_sklearn.plot import ThresholdDisplay

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:Column 'key'")
X_ALL, Y_ALL = blobs(9000, flip_y=0.5)
X_ALL[:, 4] = X_ALL[:, 4] > 0
X_NEW, Y_NEW = X_ALL[1000:], Y_ALL[1000:]


def shuffled(counts):
    return np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))


# A fifth of each class comes ten times.
PLACE = np.where(Y_ALL[:1000], Y_ALL[:1000].cumsum(), (1 - Y_ALL[:1000]).cumsum())
IDS = shuffled(1 + 9 * (PLACE % 5 == 0))
X, Y = X_ALL[IDS], Y_ALL[IDS]


def lazily(X):
    return da.from_array(X, chunks=(700, -1))


@pytest.fixture(autouse=True)
def no_cluster():
    with dask.config.set(scheduler="sync"):
        yield


def without_twins(model):
    bound = bound_rows_of(model, len(Y))
    return np.setdiff1d(IDS[bound], np.delete(IDS, bound))


NUMBERED = {
    "array": lambda X: X,
    "frame": pd.DataFrame,
    "sparse": sparse.csr_array,
    "dask": lazily,
    "row number": lambda X: np.c_[np.arange(len(X)), X],
    "row number on dask": lambda X: lazily(np.c_[X, np.arange(len(X))]),
    "key": lambda X: pd.DataFrame(X, columns=[*"abcde"]).assign(key=[*map(hex, range(len(X)))]),
}


@pytest.mark.parametrize("name", NUMBERED)
def test_the_bound_is_the_larger_of_two(name):
    model = vote(Stumps(8)).fit(NUMBERED[name](X), Y)
    bound, alone = bound_rows_of(model, len(Y)), without_twins(model)
    wrong = np.asarray(model.predict(NUMBERED[name](X))) != Y
    samples = wrong[bound], wrong[np.isin(IDS, alone)]
    expected = max(beta.isf(0.05, each.sum() + 1, (~each).sum()) for each in samples)
    certificate = pickle.loads(pickle.dumps(model)).certificate_
    assert certificate.bound == pytest.approx(expected, abs=0.005)  # a row may be thinned out
    assert certificate.inputs["distinct"]["n_samples"] == pytest.approx(len(alone), abs=2)
    assert Certificate.from_dict(certificate.to_dict()).recompute() == certificate.bound
    assert model.pac_bound("binomial") == certificate.bound == certify(model).bound
    assert "Some rows are copies" in " ".join(str(certificate).split())


def test_on_dask_a_sample_of_the_hashes_will_do(override):
    override("_MOST_KEYS", len(Y) // 2)
    model = vote(Stumps(8)).fit(lazily(X), Y)
    n_kept = model.certificate_.inputs["distinct"]["n_samples"]
    assert 0.3 < n_kept / len(without_twins(model)) < 0.7


@pytest.mark.parametrize("certification", ["auto", "self"])
@pytest.mark.parametrize("voters", [KNeighborsClassifier(1), Trees(n_estimators=50)], ids=str)
def test_no_named_bound_is_fooled_by_a_model_that_learns_by_heart(voters, certification):
    model = vote(voters, certification=certification).fit(X, Y)
    error = 1 - model.score(X_NEW, Y_NEW)
    assert model.certificate_.inputs["error"] < error - 0.05
    assert min(model.certificate_.bound, *model.pac_bounds().values()) > error
    assert model.gibbs_risk_bound() > (model.predict_gibbs(X_NEW, random_state=0) != Y_NEW).mean()


def test_nor_is_any_other_claim():
    cost = np.array([[0, 1], [3, 0]])
    model = wrapped(KNeighborsClassifier(1), cost=cost, subgroups=4).fit(X, Y)
    restated = certify(
        vote(KNeighborsClassifier(1)).fit(X, Y), cost=cost, subgroups=4, per_class=True
    )
    said = model.predict(X_NEW)
    for certificate in (model.certificate_, restated):
        assert 0 < certificate.recall[1] < (said[Y_NEW == 1] == 1).mean()
        assert 0 < certificate.precision[1] < Y_NEW[said == 1].mean()
        assert certificate.cost > cost[Y_NEW, said].mean()
        assert 1 > certificate.subgroups[1].bound > (said != Y_NEW)[X_NEW[:, 4] == 1].mean()


def test_a_threshold_must_pass_on_both_samples():
    forest = RandomForestClassifier(50, bootstrap=False)
    recalls = []
    for seed in range(5):
        model = wrapped(forest, target="recall", level=0.85, random_state=seed).fit(X, Y)
        assert model.certificate_.target_met
        recalls.append((model.predict(X_NEW)[Y_NEW == 1] == 1).mean())
    assert np.mean(recalls) > 0.87
    curves = ThresholdDisplay.from_estimator(model, ax=Figure().subplots())
    scores = model.predict_proba(X_NEW[Y_NEW == 1])[:, 1]
    assert (curves.bounds["recall"] <= (scores >= curves.thresholds[:, None]).mean(axis=1)).all()


def test_fresh_rows_and_texts_count_once():
    certificate = certify(GaussianNB().fit(X_NEW, Y_NEW), X, Y)
    assert (certificate.n_samples, certificate.inputs["distinct"]["n_samples"]) == (len(Y), 1000)
    texts = [f"the row with the values {row}" for row in X]
    model = vote(make_pipeline(CountVectorizer(max_features=5), Stumps())).fit(texts, Y)
    assert "distinct" in model.certificate_.inputs


def test_a_class_that_was_oversampled_does_not_vanish_from_the_second_sample():
    ids = shuffled(1 + 2 * Y_NEW)
    model = vote(KNeighborsClassifier(1)).fit(X_NEW[ids], Y_NEW[ids])
    counts = certify(model, per_class=True).inputs["distinct"]["classes"]
    assert 0.5 < counts[1]["n_actual"] / counts[0]["n_actual"] < 2


TWICE = [np.repeat(each, 2, axis=0) for each in WORLDS[2].sample(300, 0)]


@pytest.mark.parametrize(
    "fit",
    [
        lambda: vote().fit(*TWICE).certificate_,
        lambda: vote().fit(np.tile(X_NEW[:50], (30, 1)), np.tile(Y_NEW[:50], 30)).certificate_,
        lambda: vote(RandomForestClassifier(5), certification="self").fit(X, Y).certificate_,
        lambda: vote().partial_fit(X, Y, [0, 1]).certificate_,
        lambda: vote().partial_fit(NUMBERED["row number"](X), Y, [0, 1]).certificate_,
        lambda: certify(GaussianNB().fit(X_NEW, Y_NEW), lazily(X), Y),
    ],
    ids=["few values", "all have twins", "out of bag", "stream", "numbered stream", "fresh dask"],
)
def test_copies_that_cannot_be_paid_for_withhold_it(fit):
    with pytest.warns(UserWarning, match="exact copies"):
        certificate = fit()
    assert certificate.bound == 1 and "groups=" in certificate.withheld


def test_groups_say_all_that_there_is_to_say():
    certificate = vote().fit(X, Y, groups=IDS).certificate_
    assert certificate.n_samples == 200 and "distinct" not in certificate.inputs


def test_the_folds_follow_the_copies_among_the_prior_rows_alone():
    model = vote(Trees(n_estimators=10))
    bound, other = bound_rows_of(model, len(Y)), X.copy()
    other[bound] = X_NEW[: len(bound)]
    before = model.fit(X, Y).decision_function(X_NEW)
    np.testing.assert_array_equal(model.fit(other, Y).decision_function(X_NEW), before)
