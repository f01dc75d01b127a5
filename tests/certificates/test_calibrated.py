"""The calibrated vote is a majority vote that predicts the same, and is blind to the bound rows."""

import numpy as np
import pytest
from helpers import KINDS, blobs, bound_rows_of, problem, vote
from scipy.special import logit

from cbound_sklearn import bounds

X, Y = blobs(3000, class_sep=1.5)


def test_its_statistics_are_those_of_the_voters_that_compare_it_with_a_uniform_number():
    model = vote().fit(X, Y)
    h = np.tanh(logit(model.predict_proba(X[:200])[:, 1]))
    errs = (h[:, None] > np.linspace(-1, 1, 4001)) != Y[:200, None]
    found, wrong = model.statistics(X[:200], Y[:200], calibrated=True), errs.mean(axis=1)
    assert found.gibbs_risk == pytest.approx(wrong.mean(), abs=1e-3)
    assert found.joint_error == pytest.approx((wrong**2).mean(), abs=1e-3)
    assert ((wrong > 0.5) == (model.predict(X[:200]) != Y[:200])).all()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_its_bounds_are_the_formulas_on_the_bound_rows_and_far_tighter(n_classes):
    X, y = blobs(4000, n_classes=n_classes, class_sep=2)
    model = vote().fit(X[:3000], y[:3000])
    rows = bound_rows_of(model, 3000)
    statistics = model.statistics(X[rows], y[rows], calibrated=True)
    for name, value in model.pac_bounds(calibrated=True).items():
        assert value == pytest.approx(getattr(bounds, name)(statistics))
    assert model.pac_bound("lacasse2", calibrated=True) < 0.5 < model.pac_bound("lacasse2")
    assert model.variance_bound(calibrated=True) == pytest.approx(
        bounds.lacasse2_variance(statistics)
    )
    if n_classes == 2:
        d = model.statistics(X[3000:], y[3000:], calibrated=True).disagreement
        expected = bounds.lacasse3(statistics, unlabeled_disagreement=d, n_unlabeled=1000)
        found = model.pac_bound("lacasse3", X_unlabeled=X[3000:], calibrated=True)
        assert found == pytest.approx(expected)


@pytest.mark.parametrize(("kind", "n_classes"), [each for each in KINDS if each[1] == 2])
def test_the_labels_of_the_bound_rows_do_not_reach_it(kind, n_classes):
    voters, X, y = problem(kind, n_classes)
    other, rows = y.copy(), bound_rows_of(vote(voters), len(y), n_columns=X.shape[1])
    other[rows] = 1 - y[rows]
    first, second = (
        vote(voters).fit(X, each).statistics(X, y, calibrated=True) for each in (y, other)
    )
    assert first == second


def test_it_is_refused_where_the_weights_saw_the_bound_rows():
    with pytest.raises(ValueError, match="never saw its bound rows"):
        vote(certification="self").fit(X, Y).pac_bound("lacasse2", calibrated=True)
    with pytest.raises(ValueError, match="does not apply"):
        vote().fit(X, Y).pac_bound("margin", calibrated=True)
