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
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.comparisons import one_run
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
