"""The AUC, F1, Brier score and balanced accuracy as claims of a certificate."""

import json
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from helpers import blobs, bound_rows_of, loans, vote, wrapped, wrapped_split
from scipy.stats import beta
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, f1_score, roc_auc_score
from sklearn.multiclass import OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from benchmarks.data.known_risk import METRICS, most_violations
from benchmarks.tightness.metric_widths import one_run
from benchmarks.validity.coverage_claims import CASES, one_metric
from cbound_sklearn import Certificate, Trees, bounds, certify

pytestmark = pytest.mark.filterwarnings("error::UserWarning:cbound_sklearn")
X, Y = blobs(6000, weights=[0.88], flip_y=0.05, class_sep=0.7, shuffle=True)
X3, Y3 = blobs(6000, n_classes=3, weights=[0.6, 0.3], class_sep=0.7, shuffle=True)
PRIOR, BOUND = wrapped_split(wrapped(), 6000)


def measured(model, X, y):
    chances, predicted = model.predict_proba(X), model.predict(X)
    is_class = y[:, None] == model.classes_
    auc = [roc_auc_score(*each) for each in zip(is_class.T, chances.T, strict=True)]
    f1 = f1_score(y, predicted, average=None)
    brier = np.square(chances - is_class).sum(axis=1).mean()
    balanced = balanced_accuracy_score(y, predicted)
    if len(model.classes_) == 2:
        return {"auc": auc[1], "f1": f1[1], "brier": brier / 2, "balanced_accuracy": balanced}
    return {"auc": np.array(auc), "f1": f1, "brier": brier, "balanced_accuracy": balanced}


def slack(certificate, values):
    """Return how far each claim is on the safe side of these values."""
    found = {}
    for name, value in values.items():
        claimed = getattr(certificate, name)
        claimed = np.array([*claimed.values()]) if isinstance(claimed, dict) else claimed
        found[name] = claimed - value if name == "brier" else value - claimed
    return found


@pytest.mark.parametrize(("X", "y"), [(X, Y), (X3, Y3)], ids=["two", "three"])
@pytest.mark.parametrize("route", ["wrapped", "restated", "vote", "fresh", "frozen", "dask"])
def test_each_route_states_a_little_less_than_scikit_learn_measures(route, X, y):
    model = LogisticRegression().fit(X[PRIOR], y[PRIOR])
    if route == "wrapped":
        certificate = wrapped(LogisticRegression(), metrics=METRICS).fit(X, y).certificate_
    elif route == "restated":
        certificate = certify(wrapped(LogisticRegression()).fit(X, y), metrics=METRICS)
    elif route == "vote":
        certificate = certify(model := vote().fit(X, y), metrics=METRICS)
    elif route == "fresh":
        certificate = certify(model, X[BOUND], y[BOUND], metrics=METRICS)
    elif route == "frozen":
        frozen = wrapped(FrozenEstimator(model), metrics=METRICS)
        certificate = frozen.fit(X[BOUND], y[BOUND]).certificate_
    else:
        lazy = da.from_array(X[BOUND], chunks=(500, -1)), da.from_array(y[BOUND], chunks=500)
        certificate = certify(model, *lazy, metrics=METRICS)
    for name, found in slack(certificate, measured(model, X[BOUND], y[BOUND])).items():
        assert np.all((found > 0.005) & (found < (0.06 if name == "brier" else 0.17))), name
    saved = Certificate.from_dict(json.loads(json.dumps(certificate.to_dict())))
    assert str(saved) == str(pickle.loads(pickle.dumps(certificate))) == str(certificate)
    assert certificate.recompute() == certificate.bound


def test_f1_is_an_exact_binomial_bound_and_the_auc_takes_half_of_delta():
    model = LogisticRegression().fit(X[PRIOR], Y[PRIOR])
    predicted, truth = model.predict(X[BOUND]), Y[BOUND]
    n_wrong = np.sum(predicted != truth)
    certificate = certify(model, X[BOUND], truth, metrics=["f1", "auc"])
    share = beta.ppf(0.05 / 4, np.sum(predicted & truth), n_wrong + 1)
    assert certificate.f1 == pytest.approx(2 * share / (1 + share))
    assert certificate.bound == pytest.approx(bounds.binomial(n_wrong, 1200, delta=0.05 / 4))
    assert certificate.auc == certify(model, X[BOUND], truth, metrics="auc").auc
    assert certificate.brier is None and certificate.balanced_accuracy is None


@pytest.mark.parametrize(("n_classes", "target"), [(2, None), (2, "recall"), (3, None)])
def test_all_the_claims_spend_delta_once(n_classes, target):
    X, y = loans(3000, n_classes)
    options = {"metrics": METRICS, "cost": 1 - np.eye(n_classes), "subgroups": "owner"}
    model = wrapped(target=target, level=0.7, pos_label="unpaid", **options)
    certificate = model.fit(X, y, time=False).certificate_
    n_thresholds = certificate.inputs["target"]["n_thresholds"] if target else 1
    of_scores = "AUC", "Brier score", "Recall of 'repaid'"
    spent = sum(
        claim.delta
        * (1 if claim.title.startswith(of_scores) and not claim.subgroup else n_thresholds)
        for claim in certificate._claims
    )
    assert spent == pytest.approx(0.005 if target else 0.05)


@pytest.mark.parametrize("case", [(120, 1880, 0.85), (600, 1400, 0.8), (400, 5600, 0.95)])
def test_the_auc_is_about_twice_as_wide_as_delongs_limit(case):
    ours, theirs, seen = np.mean([one_run(*case, seed) for seed in range(25)], axis=0)
    assert 1.5 < (seen - ours) / (seen - theirs) < 2.2


@pytest.mark.slow
@pytest.mark.parametrize("case", ["a rare class", "tied scores", "groups"])
@pytest.mark.parametrize("name", METRICS)
def test_a_metric_is_seldom_false(name, case):
    n_false = sum(one_metric(name, CASES[case], seed, delta=0.4)[1] for seed in range(80))
    assert n_false <= most_violations(80, 0.4 / 2, chance=0.01)


def streamed(X, y):
    model = vote()
    for rows in np.split(np.arange(len(y)), 3):
        model.partial_fit(X[rows], y[rows], [0, 1])
    return model


FITS = {
    "stumps": lambda X, y: vote().fit(X, y),
    "balanced trees": lambda X, y: vote(Trees(n_estimators=9), class_weight="balanced").fit(X, y),
    "AdaBoost": lambda X, y: vote(AdaBoostClassifier(n_estimators=9)).fit(X, y),
    "wrapped": lambda X, y: wrapped(LinearSVC()).fit(X, y),
    "stream": streamed,
    "dask": lambda X, y: vote().fit(da.from_array(X, (2000, -1)), da.from_array(y, 2000)),
}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_the_default_states_the_auc_just_where_a_class_is_rare(fit):
    for y in (Y, 1 - Y):
        model = fit(X, y)
        assert 0.01 < roc_auc_score(y, model.decision_function(X)) - model.certificate_.auc < 0.17
        assert "The AUC is at least 0." in str(model.certificate_)
    assert certify(model) == model.certificate_
    without = certify(model, metrics=[])
    assert without.auc is None and without.bound < model.certificate_.bound
    assert fit(*blobs(6000, weights=[0.7])).certificate_.auc is None


def test_the_bound_rows_have_no_say_in_whether_the_auc_is_claimed():
    y = np.zeros(6000, dtype=int)
    y[PRIOR[:1199]], y[BOUND[:1100]] = 1, 1
    assert vote().fit(X, y).certificate_.auc is not None
    assert wrapped(LinearSVC()).fit(X, y).certificate_.auc is not None
    y[PRIOR[:1200]], y[BOUND[5:]] = 1, 0
    assert vote().fit(X, y).certificate_.auc is None
    assert wrapped(LinearSVC()).fit(X, y).certificate_.auc is None


def test_fresh_rows_get_the_metrics_of_the_models_own_certificate():
    model = vote().fit(X[:4000], Y[:4000])
    assert certify(model, X[4000:], Y[4000:]).auc > 0.7
    assert wrapped(FrozenEstimator(model)).fit(X[4000:], Y[4000:]).certificate_.auc > 0.7
    assert certify(model, X[4000:], Y[4000:], metrics=()).auc is None


def test_probabilities_that_the_bound_rows_shaped_get_no_brier_score():
    model = vote(AdaBoostClassifier(n_estimators=9)).fit(X, Y)
    other = Y.copy()
    other[bound_rows_of(model, 6000)[:300]] ^= 1
    refitted = vote(AdaBoostClassifier(n_estimators=9)).fit(X, other)
    assert np.array_equal(model.decision_function(X), refitted.decision_function(X))
    assert not np.allclose(model.predict_proba(X), refitted.predict_proba(X))
    with pytest.raises(ValueError, match=r"did not measure its Brier score.*fresh rows"):
        certify(model, metrics=["brier"])
    with pytest.raises(ValueError, match="never saw"):
        certify(vote(certification="self").fit(X, Y), metrics=["f1"])


def test_a_threshold_costs_the_metrics_of_scores_nothing():
    aimed = wrapped(LogisticRegression(), target="recall", level=0.7, metrics=["auc", "brier"])
    plain = wrapped(LogisticRegression(), metrics=["auc", "brier"], delta=0.005)
    aimed, plain = (each.fit(X, Y).certificate_ for each in (aimed, plain))
    assert (aimed.auc, aimed.brier) == pytest.approx((plain.auc, plain.brier))


def test_balanced_accuracy_is_at_least_the_mean_of_the_claimed_recalls():
    certificate = wrapped(LogisticRegression(), metrics=METRICS).fit(X, Y).certificate_
    assert certificate.balanced_accuracy >= np.mean([*certificate.recall.values()])


def test_f1_is_about_the_event():
    words = np.where(Y, "fraud", "honest")
    with pytest.raises(ValueError, match="Name it with pos_label"):
        wrapped(LogisticRegression(), metrics=["f1"]).fit(X, words)
    model = wrapped(LogisticRegression(), metrics=["f1"], pos_label="fraud").fit(X, words)
    assert (
        model.certificate_.f1
        == wrapped(LogisticRegression(), metrics=["f1"]).fit(X, Y).certificate_.f1
    )
    assert certify(model, metrics=["f1"]).f1 == model.certificate_.f1 < 0.8
    assert certify(model, metrics=["f1"], pos_label="honest").f1 > 0.9


def test_an_inherited_f1_follows_a_new_event():
    model = wrapped(LogisticRegression(), metrics=["f1"]).fit(X[:4000], Y[:4000])
    fresh = X[4000:], Y[4000:]
    assert certify(model, *fresh).f1 < 0.8
    assert certify(model, pos_label=0).f1 > 0.9
    assert certify(model, *fresh, pos_label=0).f1 > 0.9
    assert wrapped(FrozenEstimator(model), pos_label=0).fit(*fresh).certificate_.f1 > 0.9


def drifting(n_rows, seed, turn):
    """The boundary turns by this angle over 1,000 days."""
    rng = np.random.default_rng(seed)
    days = np.sort(rng.integers(1000, size=n_rows))
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"])
    signal = np.cos(turn * days / 1000) * X["a"] + np.sin(turn * days / 1000) * X["b"]
    y = 1 * (2.5 * signal - 2 + rng.logistic(size=n_rows) > 0)
    return X, y.to_numpy(), np.datetime64("2020-01-01") + days


def test_under_drift_the_metrics_are_those_of_the_next_period():
    X, y, dates = drifting(22_000, 0, turn=1.7)
    past, later = slice(20_000), slice(20_000, None)
    model = wrapped(LogisticRegression(), metrics=METRICS).fit(X[past], y[past], time=dates[past])
    unaware = wrapped(LogisticRegression(), metrics=METRICS).fit(X[past], y[past])
    happened = measured(model, X[later], y[later])
    assert max(slack(unaware.certificate_, happened).values()) < 0
    assert min(slack(model.certificate_, happened).values()) > 0
    assert certify(model, X[later], y[later]).auc < model.certificate_.auc + 0.01


def test_without_drift_a_backtest_costs_the_metrics_little():
    X, y, dates = drifting(20_000, 1, turn=0)
    dated = certify(vote().fit(X, y, time=dates), metrics=METRICS)
    plain = certify(vote().fit(X, y), metrics=METRICS)
    assert dated.backtests
    assert all(abs(getattr(dated, name) - getattr(plain, name)) < 0.02 for name in METRICS)


def test_what_is_memorised_of_customers_or_copies_is_no_skill():
    rng = np.random.default_rng(0)
    units = rng.integers(150, size=4000)
    y = (rng.random(150) < 0.2)[units]
    with_key = pd.DataFrame({"customer": units, "noise": rng.normal(size=4000)})
    for X in (with_key, rng.normal(size=(150, 3))[units]):
        certificate = wrapped(RandomForestClassifier(9), metrics=METRICS).fit(X, y).certificate_
        assert certificate.inputs["error"] < 0.15
        assert certificate.auc < 0.5 and certificate.balanced_accuracy < 0.5
        assert certificate.brier > 0.15 and certificate.f1 < 0.35


@pytest.mark.parametrize("metrics", [["roc_auc"], "AUC", 3, [["auc"]], {"auc": 1}, [None]], ids=str)
def test_an_unknown_metric_is_named(metrics):
    model = wrapped(LogisticRegression()).fit(X, Y)
    for call in (
        lambda: certify(model, metrics=metrics),
        lambda: certify(model, X, Y, metrics=metrics),
        lambda: model.set_params(metrics=metrics).fit(X, Y),
    ):
        with pytest.raises(ValueError, match=r"metrics must be.*'balanced_accuracy'"):
            call()


@pytest.mark.parametrize(
    ("estimator", "metric", "n_classes"),
    [
        (OutputCodeClassifier(LinearSVC(), random_state=0), "auc", 2),
        (LinearSVC(), "brier", 2),
        (SVC(decision_function_shape="ovo"), "auc", 4),
    ],
)
def test_a_model_without_the_scores_is_refused(estimator, metric, n_classes):
    X, y = blobs(400, n_classes=n_classes, weights=[0.8] if n_classes == 2 else None)
    message = f"needs predict_proba.*{type(estimator).__name__} has none"
    with pytest.raises(ValueError, match=message):
        wrapped(estimator, metrics=[metric]).fit(X, y)
    model = wrapped(estimator).fit(X[:300], y[:300])
    with pytest.raises(ValueError, match=message):
        certify(model.estimator_, X[300:], y[300:], metrics=[metric])
    with pytest.raises(ValueError, match="did not measure"):
        certify(model, metrics=[metric])
    assert certify(model, metrics=["balanced_accuracy"]).balanced_accuracy > 0.3


def test_a_class_without_bound_rows_gets_claims_that_say_nothing():
    y = np.isin(np.arange(6000), PRIOR[:30])
    certificate = wrapped(LogisticRegression(), metrics=METRICS).fit(X, y).certificate_
    assert certificate.auc == certificate.f1 == 0 and certificate.balanced_accuracy < 0.5
    assert "None of these rows has the class True" in str(certificate)
    tiny = wrapped(LogisticRegression(), metrics=METRICS).fit(*blobs(20)).certificate_
    assert [getattr(tiny, name) for name in METRICS] == [0, 0, 1, 0]


def test_a_withheld_certificate_states_no_metric():
    model = vote().fit(X, Y)
    with pytest.warns(UserWarning, match="withheld"):
        certificate = certify(model, X, Y, metrics=METRICS)
    assert [getattr(certificate, name) for name in METRICS] == [0, 0, 1, 0]


class RankedInItsBatch(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.zeros(len(X), dtype=int)

    def decision_function(self, X):
        return np.argsort(np.argsort(X[:, 0])) / len(X)


def test_scores_that_depend_on_the_batch_are_withheld():
    with pytest.warns(UserWarning, match="other rows in the batch"):
        assert wrapped(RankedInItsBatch()).fit(X, Y).certificate_.auc == 0
    with pytest.warns(UserWarning, match="other rows in the batch"):
        assert certify(RankedInItsBatch().fit(X, Y), X, Y, metrics=["auc"]).auc == 0


def test_a_step_that_changes_its_input_is_given_a_copy():
    found = []
    for copy in (True, False):
        model = make_pipeline(StandardScaler(copy=copy), LogisticRegression())
        model.fit(3 * X[PRIOR] + 5, Y[PRIOR])
        found.append(certify(model, 3 * X[BOUND] + 5, Y[BOUND], metrics=METRICS))
    assert found[0] == found[1]


def test_partitions_of_unlike_sizes_and_rows_count_by_their_rows(override):
    override("_GATHERED_ROWS", 1000)
    model = LogisticRegression().fit(*blobs(6000, weights=[0.88], class_sep=0.7, seed=0))
    order = np.argsort(np.abs(model.predict_proba(X)[:, 1] - Y))
    chunks = (300, 300, 300, 300, 4800)
    lazy = da.from_array(X[order], (chunks, 5)), da.from_array(Y[order], (chunks,))
    assert certify(model, *lazy, metrics=["brier"]).brier > measured(model, X, Y)["brier"]


def test_many_classes_are_measured_when_asked():
    X, y = blobs(3000, 8, n_classes=12, n_informative=6, class_sep=2)
    model = wrapped(LogisticRegression(), metrics=["auc"]).fit(X, y)
    assert list(model.certificate_.auc) == list(range(12))
    assert min(model.certificate_.auc.values()) > 0.7
    with pytest.raises(ValueError, match="up to 10 classes"):
        certify(model, metrics=["brier"])
