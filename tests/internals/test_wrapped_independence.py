"""Nothing that a claim takes as given changes when the bound rows do."""

import pickle

import numpy as np
import pytest
from helpers import blobs, vote, wrapped, wrapped_split
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from cbound_sklearn._certificates import _thresholds

X, Y = blobs(800)
X[:, 4] = np.arange(800) % 3


def with_other_bound_rows(groups):
    other, labels, rows = X.copy(), Y.copy(), wrapped_split(wrapped(), 800, groups)[1]
    rng = np.random.default_rng(0)
    other[rows], labels[rows] = rng.integers(5, 50, (len(rows), 5)), rng.integers(2, size=len(rows))
    return other, labels


def bins_of(record):
    return [(each.bins.cuts.tolist(), each.bins.values) for each in record.columns]


@pytest.mark.filterwarnings("ignore:The target cannot")
@pytest.mark.parametrize("groups", [None, np.arange(800) // 2], ids=["rows", "groups"])
@pytest.mark.parametrize("target", ["recall", "precision", "accepted_accuracy"])
def test_the_estimator_thresholds_tests_subgroups_and_bins(target, groups, monkeypatch):
    pipeline = make_pipeline(SelectKBest(), RidgeClassifier())
    search = GridSearchCV(pipeline, {"selectkbest__k": [1, 3]}, cv=2)
    weigh, weights, seen = _thresholds.weigh_tests, [], []
    monkeypatch.setattr(
        _thresholds, "weigh_tests", lambda *a: weights.append(weigh(*a)) or weights[-1]
    )
    for rows in ((X, Y), with_other_bound_rows(groups)):
        weights.clear()
        model = wrapped(search, target=target, level=0.7, subgroups=4).fit(*rows, groups=groups)
        fitted, certificate = model._fitted(), model.certificate_
        seen.append(
            [
                pickle.dumps(model.estimator_.decision_function(X)),
                fitted.samples[0].sweeps[0].thresholds.tolist(),
                weights[0].tolist(),
                list(certificate.subgroups),
                certificate._grounds.delta_of_a_claim,
                fitted.record.score_cuts.tolist(),
                bins_of(fitted.record),
            ]
        )
    assert seen[0] == seen[1]


def test_the_subgroups_and_bins_of_a_vote():
    first, second = (
        vote().fit(*rows)._vote.record for rows in ((X, Y), with_other_bound_rows(None))
    )
    assert bins_of(first) == bins_of(
        second
    ) and first.by_value.keys() == second.by_value.keys() == {4}
