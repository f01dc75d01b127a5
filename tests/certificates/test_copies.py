"""Copied rows: every claim must pass a backtest without them, or else it is withheld."""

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
from sklearn.tree import DecisionTreeClassifier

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
    certificate = pickle.loads(pickle.dumps(model)).certificate_
    (backtest,) = certificate.backtests
    assert (backtest.kind, backtest.n_samples) == ("copies", 300)
    wrong = (np.asarray(model.predict(NUMBERED[name](X))) != Y)[bound_rows_of(model, len(Y))]
    samples = (wrong.sum(), len(wrong)), (300 * backtest.error, 300)
    expected = max(beta.isf(0.05, n_wrong + 1, n_rows - n_wrong) for n_wrong, n_rows in samples)
    assert certificate.bound == pytest.approx(expected)
    assert Certificate.from_dict(certificate.to_dict()).recompute() == certificate.bound
    assert model.pac_bound("binomial") == certificate.proved_bound == certify(model).bound
    assert "Some rows are copies" in " ".join(str(certificate).split())


def test_on_dask_a_sample_of_the_rows_with_their_copies_will_do(override):
    override("_SHOWN_VALUES", X.size // 2)
    (backtest,) = vote(Stumps(8)).fit(lazily(X), Y).certificate_.backtests
    assert backtest.kind == "copies" and 100 < backtest.n_samples < 200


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


@pytest.mark.slow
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


@pytest.mark.parametrize(("share", "n_times"), [(0.004, 2), (0.0055, 3)])
def test_a_rare_class_that_was_copied_is_not_taken_for_one_that_is_found(share, n_times):
    """Nothing tells the class from the other, so its true recall is next to none."""
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(8000, 3)), np.arange(8000) < share * 8000
        rows = shuffled(np.where(y, n_times, 1))
        model = wrapped(DecisionTreeClassifier()).fit(X[rows], y[rows])
        assert model.predict(X[y]).mean() > 0.8 and model.certificate_.recall[True] < 0.01


def test_the_hardest_rows_copied():
    X, y = blobs(9000, flip_y=0.1)
    margins = GaussianNB().fit(X, y).predict_proba(X[:3000])[np.arange(3000), y[:3000]]
    rows = shuffled(np.where(margins < np.quantile(margins, 0.2), 5, 1))
    model = vote(DecisionTreeClassifier()).fit(X[rows], y[rows])
    error = 1 - model.score(X[3000:], y[3000:])
    assert 2 * model.certificate_.inputs["error"] < error < model.certificate_.bound < error + 0.06


def test_copies_are_backtested_where_no_bound_row_is_without_one_and_out_of_bag():
    tiled = vote(Trees()).fit(np.tile(X_ALL[:400], (15, 1)), np.tile(Y_ALL[:400], 15))
    bagged = vote(RandomForestClassifier(20), certification="self").fit(X, Y)
    for model in (tiled, bagged):
        assert model.certificate_.withheld is None
        assert model.certificate_.bound > 1 - model.score(X_NEW, Y_NEW)


TWICE = [np.repeat(each, 2, axis=0) for each in WORLDS[2].sample(300, 0)]


@pytest.mark.parametrize(
    "fit",
    [
        lambda: vote().fit(*TWICE).certificate_,
        lambda: vote().partial_fit(X, Y, [0, 1]).certificate_,
        lambda: vote().partial_fit(NUMBERED["row number"](X), Y, [0, 1]).certificate_,
        lambda: certify(GaussianNB().fit(X_NEW, Y_NEW), lazily(X), Y),
    ],
    ids=["few values", "stream", "numbered stream", "fresh dask"],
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
