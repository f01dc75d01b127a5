"""Contributions in log-odds add up to `predict_proba`, and SHAP's own plots draw them."""

import re
from pathlib import Path

import numpy as np
import pytest
from helpers import blobs, loans, vote, wrapped
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from cbound_sklearn import PointScale, Stumps, Trees

PAGE = Path(__file__).parents[2] / "docs" / "explaining.md"
SCALE = PointScale(pos_label="unpaid")
TREES = Trees(n_estimators=9)
MODELS = {
    "stumps": vote(),
    "trees": vote(TREES),
    "balanced": vote(class_weight="balanced"),
    "a card": vote(scaling=SCALE, class_weight={"repaid": 1, "unpaid": 4}),
    "trees on a scale": vote(TREES, scaling=PointScale(pos_label="repaid")),
    "a target": wrapped(vote(scaling=SCALE), target="recall", level=0.7),
}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_two_classes(model):
    X, y = loans()
    parts = model.fit(X, y, time=False).contributions(X, log_odds=True)
    assert parts.shape == (len(X), X.shape[1] + 1) and not np.ptp(parts[:, -1])
    assert_allclose(expit(parts.sum(axis=1)), model.predict_proba(X)[:, 1], atol=1e-9)


@pytest.mark.parametrize("voters", [Stumps(), TREES, make_pipeline(PCA(3), Stumps())], ids=repr)
def test_more_classes(voters):
    X, y = blobs(600, n_classes=3)
    model = vote(voters).fit(X, y)
    parts = model.contributions(X, log_odds=True)
    assert_allclose(softmax(parts.sum(axis=1), axis=1), model.predict_proba(X), atol=1e-9)


@pytest.mark.libraries
def test_the_manuals_lines_draw_with_shap():
    pyplot.switch_backend("agg")
    X, y = loans()
    X = X[["income", "debt", "children"]]
    model = vote(TREES).fit(X, y)
    (code,) = re.findall(r"^```py\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.S | re.M)
    names = {"model": model, "X_test": X[:200]}
    exec(code, names)
    explanation = names["explanation"]
    log_odds = explanation.base_values + explanation.values.sum(axis=1)
    assert_allclose(expit(log_odds), model.predict_proba(X[:200])[:, 1], atol=1e-9)
    pyplot.close("all")
    ax = names["shap"].plots.waterfall(explanation[0], show=False)
    labels = " ".join(text.get_text() for each in ax.figure.axes for text in each.get_xticklabels())
    assert f"{log_odds[0]:.3f}".lstrip("-").rstrip("0") in labels
    assert all(any(name in text.get_text() for text in ax.get_yticklabels()) for name in X)
    pyplot.close("all")


@pytest.mark.libraries
def test_they_are_shaps_own_exact_values():
    import shap

    X, y = blobs(90, 4)
    model = vote(Trees(3, n_estimators=5, derived_columns=False), certification=None).fit(X, y)

    def log_odds(rows):
        return np.diff(model.predict_log_proba(rows))[:, 0]

    theirs = shap.explainers.Exact(log_odds, X)(X[:5], silent=True)
    ours = model.contributions(X[:5], log_odds=True)
    assert_allclose(ours, np.c_[theirs.values, theirs.base_values], atol=1e-7)
