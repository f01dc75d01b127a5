"""Votes that were cast elsewhere."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_model, blobs, outputs, vote
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from cbound_sklearn import Precomputed

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_precomputed_labels_may_abstain(gap):
    votes = pd.DataFrame(
        {"rule": ["a", gap, "c", "b"] * 10, "model": ["a", "b", gap, gap] * 10}, dtype=object
    )
    model = vote(Precomputed(), objective="prior").fit(votes, list("abcb") * 10)
    assert_allclose(
        model.decision_function(votes)[:2], [[1, 0, 0], [1 / 6, 2 / 3, 1 / 6]], atol=1e-12
    )
    assert list(map(str, model.voters_)) == ["rule", "model"]


def labellers(shares, named, seed=0, n_rows=8000):
    """Each names its one class on half of that class's rows and a few others, or else says -1."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n_rows, p=shares)
    fires = rng.random((n_rows, len(named))) < np.where(y[:, None] == named, 0.55, 0.06)
    return np.where(fires, named, -1), y


@pytest.mark.parametrize(
    ("shares", "named"),
    [
        ([0.5, 0.5], [1] * 10),
        ([0.2, 0.8], [0] * 10),
        ([0.9, 0.1], [0, 1, 1] * 3),
        ([0.6, 0.2, 0.2], [1, 2] * 6),
    ],
)
def test_silence_is_evidence_as_it_is_for_logistic_regression(shares, named):
    X, y = labellers(shares, named)
    model = vote(Precomputed(abstain=-1)).fit(X[:2000], y[:2000])
    peer = LogisticRegression().fit(X[:2000] >= 0, y[:2000])
    assert model.score(X[2000:], y[2000:]) > peer.score(X[2000:] >= 0, y[2000:]) - 0.01
    assert model.weights_.shape == model.feature_importances_.shape == (len(named),)
    # They are still voters: distributions, whose mean is the vote, also for a class new to them.
    rows = np.vstack([X[:50], np.zeros_like(X[0]), np.ones_like(X[0])])
    each = outputs(model, rows)
    assert each.min() >= 0 and np.allclose(each.sum(axis=2), 1)
    assert_array_equal(np.tensordot(model.weights_, each, 1).argmax(axis=1), model.predict(rows))


def test_silence_is_not_learned_from_rows_that_certify():
    X, y = labellers([0.5, 0.5], [1] * 4, n_rows=200)
    with pytest.warns(UserWarning, match="'x0' names one class.*holdout"):
        model = vote(Precomputed(abstain=-1), certification="self").fit(X, y)
    plain = vote(Precomputed(abstain=-1), objective="prior", certification=None).fit(X, y)
    for each in (model, plain):
        assert_array_equal(each.voters_[0](X), X[:, 0] == 1)


@pytest.mark.parametrize("abstain", [-1, np.int64(-1), "pass"])
def test_an_abstain_value_is_a_gap(abstain):
    X, y = labellers([0.5, 0.3, 0.2], [0, 1, 2, 2], n_rows=300)
    marked = np.where(X < 0, abstain, X.astype(object))
    model = pickle.loads(pickle.dumps(vote(Precomputed(abstain=abstain)).fit(marked, y)))
    assert_same_model(model, vote(Precomputed()).fit(np.where(X < 0, np.nan, X), y))
    assert model.score(marked, y) > 0.6


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_give_the_vote_of_the_frozen_models(n_classes):
    X, y = blobs(600, n_classes=n_classes)
    fitted = {"linear": LogisticRegression(), "bayes": GaussianNB()}
    given = np.hstack([m.fit(X[:200], y[:200]).predict_proba(X[200:]) for m in fitted.values()])
    frame = pd.DataFrame(given, columns=[f"{n}_{c}" for n in fitted for c in range(n_classes)])
    model = vote(Precomputed("probabilities")).fit(frame, y[200:])
    frozen = vote([(name, FrozenEstimator(m)) for name, m in fitted.items()]).fit(X[200:], y[200:])
    assert_same_model(model, frozen)
    assert list(map(str, model.voters_)) == list(fitted)
    assert len(model.feature_importances_) == frame.shape[1]
    assert_allclose(outputs(model, frame * np.nan), 1 / n_classes)


@pytest.mark.parametrize(
    ("voters", "votes", "message"),
    [
        (Precomputed(), [[0, -1], [1, 1]], r"\[-1\].*Precomputed\(abstain="),
        (Precomputed(abstain=0), [[0, 1], [1, 1]], "abstain must be no label of y"),
        (Precomputed(abstain=[]), [[0, 1], [1, 1]], "abstain must be"),
        (Precomputed("odds"), [[0, 1], [1, 1]], "kind must be"),
        (Precomputed("probabilities"), [[0, 1, 0], [1, 0, 0]], "3 columns"),
        (Precomputed("probabilities"), [[0.2, 0.3], [1, 0]], "must add up to 1"),
        (Precomputed("probabilities"), [[np.nan, 1], [1, 0]], "must add up to 1"),
    ],
)
def test_bad_votes_name_their_cause(voters, votes, message):
    with pytest.raises(ValueError, match=message):
        vote(voters).fit(votes * 20, [0, 1] * 20)
