"""Thresholds, categories and the rules that a user reads."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, vote
from numpy.testing import assert_allclose, assert_array_equal

from cbound_sklearn import Stumps


@pytest.mark.parametrize(
    "pair",
    [
        np.array([1.0, np.nextafter(1.0, 2)]),
        np.array([1, np.nextafter(np.float32(1), np.float32(2))], dtype=np.float32),
        np.array([2**60, 2**60 + 1]),
        np.array([-np.inf, np.inf]),
        np.array([1e308, np.inf]),
        np.array(["2024-01-01T00:00:00", "2024-01-01T00:00:01"], dtype="datetime64[ns]"),
    ],
    ids=str,
)
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_neighbouring_values_stay_apart(pair, container):
    y = np.arange(2000) % 2
    X = container(pair[y][:, None])
    model = vote().fit(X, y)
    assert model.score(X, y) == 1
    assert_array_equal(model.predict(X[:2]), [0, 1])
    assert "→ 1" in str(model.voters_[model.weights_.argmax()])


def test_float32_rows_are_compared_with_the_exact_threshold():
    """The threshold is 0.1, and the nearest float32 lies above it."""
    y = np.arange(2000) % 2
    model = vote().fit(0.2 * y[:, None], y)
    X = np.float32([np.nextafter(np.float32(0.1), np.float32(0)), 0.1])[y, None]
    assert_array_equal(model.predict(X.astype(np.float64)), y)
    assert_array_equal(model.predict(X), y)


def test_rules_say_what_the_voters_do():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"age": rng.integers(20, 26, 200) * 1.0, "town": rng.choice(["Ay", "Bo", None], 200)}
    )
    X.loc[::9, "age"] = np.nan
    model = vote().fit(X, np.where(X.age > 22, "old", "young"))
    rules = {str(voter): voter(X) > 0 for voter in model.voters_}
    assert len(rules) == len(model.weights_) == 2 * (1 + 6 + 3)
    assert_array_equal(rules["age > 22.5 → old"], ~(X.age > 22.5))
    assert_array_equal(rules["age > 20.5 or missing → young"], (X.age > 20.5) | X.age.isna())
    assert_array_equal(rules["age is missing → young"], X.age.isna())
    assert_array_equal(rules["town = Bo → young"], X.town == "Bo")
    assert_array_equal(rules["town is missing → young"], X.town.isna())
    assert rules["always → young"].all()
    assert str(model.voters_[model.weights_.argmax()]) == "age > 22.5 → old"


@pytest.mark.parametrize("marked", [[1], [False, True], ["code"], [-1]])
def test_integer_codes_can_be_marked_categorical(marked):
    X = pd.DataFrame({"x": np.arange(90.0), "code": np.arange(90) % 3})
    model = vote(Stumps(categorical_features=marked, max_categories=2), certification=None)
    names = [str(voter) for voter in model.fit(X, X.code == 1).voters_[::2] if "code" in str(voter)]
    assert names == ["code = 0 → True", "code = 1 → True"]


def test_a_gap_first_seen_at_predict_counts_as_the_median():
    X = np.arange(101.0)[:, None]
    model = vote(certification=None).fit(X, X[:, 0] > 20)
    assert model.decision_function([[np.nan]]) == model.decision_function([[50.0]])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_contributions_are_exact_and_belong_to_their_feature(n_classes):
    X, y = blobs(n_classes=n_classes)
    X[::5, 1] = np.nan
    model = vote().fit(X, y)
    terms = model.contributions(X)
    assert_allclose(terms.sum(axis=1), model.decision_function(X), atol=1e-12)
    changed = X.copy()
    changed[:, 2] += 1
    moved = np.abs(model.contributions(changed) - terms).reshape(len(X), 6, -1).max(axis=(0, 2))
    assert_array_equal(moved > 0, np.arange(6) == 2)


def test_importances_find_the_informative_features():
    importances = vote().fit(*blobs(2000, 8, shuffle=False, seed=1)).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances[:3].sum() > 0.8
