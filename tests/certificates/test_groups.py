"""Betting bounds for groups: against plain versions, Hoeffding's bound, and the truth."""

import numpy as np
import pytest
from helpers import blobs, vote, wrapped
from scipy.optimize import brentq
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression

from benchmarks.known_risk import most_violations
from cbound_sklearn import bounds, certify
from cbound_sklearn._certificates._rates import Units, error_at_most, rate_at_most

X, Y = blobs(2000, flip_y=0.1)


def draw(rng, n_groups, size, risks):
    """Return the units, and which rows fail, for groups whose risks are drawn from these."""
    groups = np.repeat(np.arange(n_groups), size)
    return Units.of(groups), rng.random(len(groups)) < rng.choice(risks, n_groups)[groups]


def test_the_histogram_keeps_the_number_of_groups_and_both_means():
    rng = np.random.default_rng(0)
    units, kind = Units.of(rng.integers(70, size=500)), rng.integers(3, size=500)
    failed, succeeded, counts = np.transpose(units.shares(kind == 0, kind == 1))
    expected = [units.n_groups, units.masses @ (kind == 0), units.masses @ (kind == 1)]
    assert [counts.sum(), counts @ failed, counts @ succeeded] == pytest.approx(expected)


@pytest.mark.parametrize("n_groups", [40, 200])
def test_a_rate_is_a_little_above_the_plain_formula(n_groups):
    rng = np.random.default_rng(0)
    units, fails = draw(rng, n_groups, 10, [0.15])
    concerned = rng.random(len(fails)) < 0.3
    f, a = (rows.reshape(-1, 10).mean(axis=1) for rows in (fails & concerned, concerned))
    stakes = np.array([[0.95, 0.7, 0.5, 0.3, 0.15, 0.07, 0.03]]).T
    plain = brentq(lambda t: (1 + stakes * (t * a - f) / (1 - t)).prod(1).mean() - 20, 0, 0.9)
    found = rate_at_most(units.shares(fails & concerned, ~fails & concerned), 0.05)
    assert plain <= found < plain + 0.003


def test_the_error_is_a_little_above_the_plain_bet():
    units, fails = draw(np.random.default_rng(0), 100, 10, [0.15])
    losses = fails.reshape(-1, 10).mean(axis=1)

    def gain(p):
        risk = bounds.kl_upper(p, np.log(20) / 100)
        return np.prod((1 - losses) * (1 - p) / (1 - risk) + losses * p / risk)

    plain = bounds.kl_upper(brentq(lambda p: gain(p) - 20, 0.01, 0.5), np.log(20) / 100)
    assert plain <= error_at_most(units.shares(fails, ~fails), 0.05) < plain + 0.002


@pytest.mark.parametrize(("risks", "gain"), [([0.15], 0.025), ([0, 1], 0), ([0], 0), ([1], 0)])
def test_the_error_is_never_above_hoeffdings_bound(risks, gain):
    units, fails = draw(np.random.default_rng(0), 200, 10, risks)
    hoeffding = bounds.kl_upper(fails.mean(), np.log(20) / 200)
    found = error_at_most(units.shares(fails, ~fails), 0.05)
    assert fails.mean() <= found <= hoeffding - gain + 1e-9


@pytest.mark.parametrize("risks", [[0.15], [0, 0, 0, 1], [0.02, 0.02, 0.6]], ids=str)
def test_both_cover_the_truth(risks):
    rng, n_false = np.random.default_rng(0), np.zeros(2)
    for _ in range(300):
        units, fails = draw(rng, 60, 5, risks)
        shares = units.shares(fails, ~fails)
        n_false += np.less([error_at_most(shares, 0.3), rate_at_most(shares, 0.3)], np.mean(risks))
    assert n_false[0] > 0 and n_false.max() <= most_violations(300, 0.3)


@pytest.mark.parametrize("model", [vote(), wrapped(LogisticRegression())], ids=["vote", "wrapped"])
def test_a_fit_with_groups_bets_and_says_whom_it_counts(model):
    certificate = model.fit(X, Y, groups=np.arange(len(Y)) // 10).certificate_
    assert certificate.n_samples == 40 and certificate.recompute() == certificate.bound
    assert certificate.bound < bounds.kl_upper(certificate.inputs["error"], np.log(20) / 40)
    assert "like these, each group counting equally" in " ".join(str(certificate).split())


def test_groups_of_one_row_get_the_binomial_bound():
    alone = np.arange(len(Y))
    assert vote().fit(X, Y, groups=alone).certificate_ == vote().fit(X, Y).certificate_
    model = LogisticRegression().fit(X[:500], Y[:500])
    n_wrong = (model.predict(X[500:]) != Y[500:]).sum()
    found = certify(model, X[500:], Y[500:], groups=alone[500:]).bound
    assert found == pytest.approx(beta.isf(0.05, n_wrong + 1, 1500 - n_wrong))
