"""Probabilities where the truth is known, with a rare class and without."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from helpers import vote
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.accuracy.calibration import MODELS, against_truth, fitted, sample
from cbound_sklearn import Stumps, Trees

RNG = np.random.default_rng


@pytest.mark.parametrize(("share", "n"), [(0.014, 30_000), (0.2, 8000)])
@pytest.mark.parametrize(
    "name",
    [pytest.param(m, marks=[pytest.mark.slow] * ("auto" in m or m == "kernels")) for m in MODELS],
)
def test_the_riskiest_tenth_and_the_log_loss_are_near_the_truth(name, share, n):
    X, y, truth = sample(share, n + 20_000)
    model = fitted(name, X[:n], y[:n])
    chances = model.predict_proba(X[n:])[:, 1]
    riskiest, log_loss = against_truth(chances, truth[n:])
    assert 0.8 < riskiest < 1.2 and log_loss < 1.035
    assert_array_equal(model.predict(X[n:]), model.decision_function(X[n:]) > 0)
    assert_array_equal(model.predict(X[n:]), chances > 0.5)


@pytest.mark.parametrize("options", [{"max_voters": 60}, {"certification": "self"}], ids=str)
def test_trees_that_are_weighed_again_keep_the_offset(options):
    X, y, truth = sample(0.02, 45_000)
    model = vote(Trees(), **options).fit(X[:25_000], y[:25_000])
    riskiest, log_loss = against_truth(model.predict_proba(X[25_000:])[:, 1], truth[25_000:])
    assert 0.65 < riskiest < 1.25 and log_loss < 1.04
    assert np.count_nonzero(model.weights_) <= options.get("max_voters", np.inf)
    assert str(model.voters_[-1]).endswith("always") and np.ptp(model.voters_[-1](X)) == 0


@pytest.mark.parametrize("voters", [Stumps(), Trees()], ids=repr)
def test_a_rare_class_beside_two_common_ones(voters):
    X, is_rare, truth = sample(0.02, 50_000)
    y = np.where(is_rare, 2, X[:, 7] > RNG(1).logistic(size=len(X)))
    chances = vote(voters).fit(X[:30_000], y[:30_000]).predict_proba(X[30_000:])[:, 2]
    riskiest, log_loss = against_truth(chances, truth[30_000:])
    assert 0.75 < riskiest < 1.25 and log_loss < 1.05


def test_dask_picks_the_same_rows_to_calibrate_on():
    X, y, _ = sample(0.02, 16_000)
    tables = (X, y), (da.from_array(X, (3000, -1)), da.from_array(y, 3000))
    both = [vote(objective="c_bound").fit(*each).predict_proba(X) for each in tables]
    assert_allclose(*both, atol=1e-7)


def test_a_stream_whose_first_batch_has_no_positive_row():
    X, y, truth = sample(0.01, 60_000)
    model = vote(certification=None).partial_fit(X[~y][:300], y[~y][:300], [False, True])
    riskiest, log_loss = against_truth(model.partial_fit(X, y).predict_proba(X)[:, 1], truth)
    assert 0.8 < riskiest < 1.2 and log_loss < 1.03


def test_a_numeric_alpha_is_balanced_unless_the_objective_is_named():
    X, y, truth = sample(0.02, 20_000)
    free, plain = (vote(alpha=0.1, objective=each).fit(X, y) for each in ("auto", "c_bound"))
    assert 0.8 < against_truth(free.predict_proba(X)[:, 1], truth)[0] < 1.2
    assert plain.c_bound_ < free.c_bound_


@pytest.mark.parametrize("voters", [Stumps(), Trees()], ids=repr)
@pytest.mark.parametrize("share", [0.03, 0.35])
def test_on_noise_every_row_gets_the_base_rate(voters, share):
    for seed in range(8):
        X, y = RNG(seed).normal(size=(1500, 2)), RNG(seed + 100).random(1500) < share
        chances = vote(voters, certification=None).fit(X, y).predict_proba(X)[:, 1]
        assert abs(chances.mean() / y.mean() - 1) < 0.1


def test_grades_of_a_rare_risk_are_in_order_and_apart_with_few_rules():
    rng, risks = RNG(0), np.array([0.008, 0.014, 0.022, 0.035, 0.05, 0.065, 0.083])
    grade = rng.choice(7, 40_000, p=[0.25, 0.3, 0.22, 0.11, 0.06, 0.03, 0.03])
    X = pd.DataFrame(rng.normal(size=(40_000, 4)), columns=[*"wxyz"])
    X["grade"], y = np.array([*"ABCDEFG"])[grade], rng.random(40_000) < risks[grade]
    model = vote(max_voters=15).fit(X, y)
    found = pd.Series(model.predict_proba(X)[:, 1]).groupby(grade).mean()
    assert_allclose(found, risks, rtol=0.35)
    assert np.count_nonzero(model.weights_) <= 15
