"""Several models on one split: their certificates and differences hold together."""

import pickle
import re

import numpy as np
import pytest
from helpers import blobs, vote
from matplotlib.figure import Figure
from scipy.stats import beta
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.tightness.comparisons import Scoring, one_run, two_models
from cbound_sklearn import bounds, compare
from cbound_sklearn.plot import ComparisonDisplay

X, Y = blobs(3000, shuffle=True)
OTHER = FrozenEstimator(GaussianNB().fit(X[:30] + 0.01, Y[:30]))


@pytest.fixture(scope="module")
def found():
    models = {"vote": make_pipeline(StandardScaler(), vote()), "<b>$x$": DummyClassifier()}
    found = compare(models | {"frozen": OTHER}, X, Y, random_state=0)
    assert models["vote"][-1].certification == "auto" and not hasattr(models["vote"], "classes_")
    return found


def test_one_split_and_a_share_of_delta_for_each(found):
    for name, certificate in found.certificates.items():
        expected = bounds.binomial(round(1000 * found.errors[name]), 1000, delta=0.05 / 4 / 3)
        assert certificate.n_samples == 1000 and certificate.bound == pytest.approx(expected)
    inner = found.models["vote"].estimator_[-1]
    assert inner.certificate_ is None and inner.scorecard().to_dict()["rows"][0] == 2000
    low, high = found.difference("vote", "<b>$x$")
    assert low < found.errors["vote"] - found.errors["<b>$x$"] < high < -0.2
    assert found.difference("<b>$x$", "vote") == (-high, -low)
    assert pickle.loads(pickle.dumps(found)).difference("vote", "<b>$x$") == (low, high)
    assert found.difference("vote", "vote") == (0, 0)


def test_the_table_and_the_picture(found):
    table = found.to_frame()
    assert len(table) == 3 and (table["proved"] == (table["high"] < 0)).all()
    assert re.search(r"vote minus <b>\$x\$ +-\d+\.\d +-\d+\.\d +-\d+\.\d +better", str(found))
    assert "<b>" not in found._repr_html_()
    ax = ComparisonDisplay.from_comparison(found, ax=Figure().add_subplot()).ax_
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(ends, 100 * table[["low", "high"]])
    assert not any(label.get_parse_math() for label in ax.get_yticklabels())


def test_the_pairs_share_their_part_of_delta():
    models = {"a": OTHER, "b": FrozenEstimator(GaussianNB().fit(X[30:40] + 0.01, Y[30:40]))}
    found = compare(models | {"c": OTHER}, X, Y)
    wrong = [each.predict(X) != Y for each in models.values()]
    assert found.certificates["a"].n_samples == 3000
    share, n_discordant, n_first = (
        0.0375 / 6,
        (wrong[0] != wrong[1]).sum(),
        (wrong[0] & ~wrong[1]).sum(),
    )
    lead = 2 * beta.isf(0.8 * share, n_first + 1, n_discordant - n_first) - 1
    least = beta.ppf(0.2 * share, n_discordant, 3001 - n_discordant)
    assert found.difference("a", "b")[1] == pytest.approx(lead * least) and lead < 0
    assert found.difference("a", "c") == pytest.approx((-0.0023, 0.0023), abs=1e-3)


def test_a_small_gap_is_often_proved_where_two_bounds_overlap():
    paired, apart, _, _ = np.mean([one_run(1000, 0.02, 0.04, seed) for seed in range(15)], axis=0)
    assert paired > 0.5 and apart == 0


def test_copies_do_not_make_a_memory_look_better():
    rng = np.random.default_rng(0)
    rows = np.r_[np.arange(1500), np.arange(200).repeat(15)]
    noise, y = rng.normal(size=(1500, 4))[rows], rng.integers(2, size=1500)[rows]
    models = {"memory": KNeighborsClassifier(1), "bayes": GaussianNB()}
    found = compare(models, noise, y, random_state=0)
    assert found.errors["memory"] < found.errors["bayes"] - 0.2
    assert found.difference("memory", "bayes")[1] > 0
    assert compare(models, noise, y, rows, random_state=0).difference("memory", "bayes")[1] > 0


def test_a_frozen_model_that_saw_the_rows_proves_nothing():
    models = {"seen": FrozenEstimator(DecisionTreeClassifier().fit(X, Y)), "other": OTHER}
    with pytest.warns(UserWarning, match="withheld"):
        found = compare(models, X, Y)
    assert found.difference("seen", "other") == (-1, 1) and "seen: Rows given" in str(found)


def test_bad_input_is_named(found):
    two = {"a": GaussianNB(), "b": GaussianNB()}
    for arguments, message in [
        (([GaussianNB()] * 2, X, Y), "a dict from names"),
        (({"a": GaussianNB()}, X, Y), "2 to 100"),
        (
            (two | {"c": LinearRegression()}, X, Y),
            r"models\['c'\] must be a scikit-learn classifier",
        ),
        ((two, X[:20], Y[:20]), "too few"),
        ((two, X, Y[1:]), "inconsistent numbers"),
        ((two, X, Y, None, 1.5), "delta must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            compare(*arguments)
    with pytest.raises(ValueError, match="second must be one of 'vote'"):
        found.difference("vote", "boost")


RARE_X, RARE_Y = blobs(9000, 8, n_informative=6, weights=[0.95], class_sep=0.5, flip_y=0.05)
COST = np.array([[0, 100], [2000, -50]])


class Blinkered(GaussianNB):
    """It reads only the first few columns, and calls a row positive from a chance of a tenth."""

    def __init__(self, n_columns=8):
        super().__init__()
        self.n_columns = n_columns

    def fit(self, X, y):
        return super().fit(X[:, : self.n_columns], y)

    def predict_proba(self, X):
        return super().predict_proba(X[:, : self.n_columns])

    def predict(self, X):
        return 1 * (self.predict_proba(X)[:, 1] > 0.1)


@pytest.mark.parametrize("metric", ["auc", "brier", "cost"])
def test_each_metric_has_its_limits_table_and_picture(metric):
    models = {
        name: FrozenEstimator(Blinkered(n_columns).fit(RARE_X[:3000], RARE_Y[:3000]))
        for name, n_columns in (("old", 1), ("new", 8))
    }
    X, y = RARE_X[3000:], RARE_Y[3000:]
    found = compare(models, X, y, metric=metric, cost=COST if metric == "cost" else None)
    for name, model in models.items():
        chances = model.predict_proba(X)[:, 1]
        values = {"auc": roc_auc_score(y, chances), "brier": brier_score_loss(y, chances)}
        values["cost"] = COST[y, model.predict(X)].mean()
        assert found.measured[name] == pytest.approx(values[metric])
        claimed = getattr(found.certificates[name], metric)
        assert (claimed < values[metric]) == (metric == "auc")
    low, high = found.difference("new", "old")
    assert low < found.measured["new"] - found.measured["old"] < high
    assert low > 0 if metric == "auc" else high < 0
    assert found.difference("old", "new") == (-high, -low)
    assert found.to_dict()["first"] == ["new"] and found.to_dict()["proved"] == [True]
    shown = re.search(r"new minus old +\S+ +(\S+) +(\S+) +better", str(found)).groups()
    assert float(shown[0]) <= low and high <= float(shown[1])
    ax = ComparisonDisplay.from_comparison(found, ax=Figure().add_subplot()).ax_
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 0], [low, high])
    assert ("Right of 0" in ax.get_xlabel()) == (metric == "auc")


def test_the_auc_tells_apart_two_models_whose_errors_are_alike():
    runs = {
        metric: [two_models(metric, 10_000, 0.06, 0.8, 0.95, seed) for seed in range(5)]
        for metric in ("error", "auc")
    }
    assert all(each.to_dict()["proved"] == [True] for each in runs["auc"])
    assert sum(each.to_dict()["proved"][0] for each in runs["error"]) <= 1


@pytest.mark.parametrize("metric", ["auc", "brier"])
def test_more_classes_groups_and_periods(metric):
    X, y = blobs(3000, n_classes=3, shuffle=True)
    models = {"bayes": GaussianNB(), "guess": DummyClassifier()}
    widths = []
    for options in ({}, {"groups": np.arange(3000) // 5}, {"time": np.arange(3000)}):
        found = compare(models, X, y, metric=metric, **options)
        low, high = found.difference("bayes", "guess")
        assert low < found.measured["bayes"] - found.measured["guess"] < high
        assert found.to_dict()["proved"] == [True]
        widths.append(high - low)
    assert found.measured["guess"] == pytest.approx(0.5 if metric == "auc" else 2 / 3, abs=0.01)
    assert max(widths) < 0.35


def test_a_lead_that_fades_with_time_is_not_proved():
    rng, day = np.random.default_rng(0), np.arange(8000)
    y = 1 * (rng.random(8000) < 0.2)
    X = rng.normal(size=(8000, 2)) + y[:, None] * np.c_[3 * (day < 6000), np.ones(8000)]
    models = {
        name: FrozenEstimator(Scoring(k, 1, 0.2, 0.5).fit(X, y)) for k, name in enumerate("ab")
    }
    assert compare(models, X, y, metric="auc").difference("a", "b")[0] > 0
    assert compare(models, X, y, metric="auc", time=day).difference("a", "b")[0] < -0.1


def test_a_bad_metric_is_named():
    two = {"a": GaussianNB(), "b": LinearSVC()}
    for options, message in [
        ({"metric": "f1"}, "metric must be one of 'error', 'auc', 'brier', 'cost'"),
        ({"metric": "cost"}, "go together"),
        ({"cost": COST}, "go together"),
        ({"metric": "cost", "cost": [1, 2]}, "2 × 2 matrix"),
        ({"metric": "brier"}, "LinearSVC has none"),
    ]:
        with pytest.raises(ValueError, match=message):
            compare(two, X, Y, **options)


def test_rows_of_one_class_prove_no_difference_in_auc():
    models = {"a": OTHER, "b": FrozenEstimator(GaussianNB().fit(X[30:60] + 0.01, Y[30:60]))}
    found = compare(models, X[Y == 0], Y[Y == 0], metric="auc")
    assert found.difference("a", "b") == (-1, 1) and found.to_dict()["proved"] == [False]
    assert "a minus b" in str(found)
