"""The tests that tell two samples apart, once or batch after batch."""

import numpy as np
import pytest
from helpers import wrapped
from scipy.stats import fisher_exact
from sklearn.linear_model import LogisticRegression

from benchmarks.data.known_risk import most_violations
from benchmarks.validity.monitor import sample
from cbound_sklearn import Monitor
from cbound_sklearn._monitoring._batch_test import compare_ranks, compare_shares
from cbound_sklearn._monitoring._histograms import stability_index
from cbound_sklearn._monitoring._sequential_test import bet, gains_of, has_won, no_wealth


@pytest.mark.parametrize("are_counts", [True, False])
@pytest.mark.parametrize("n_ordered", [0, 6])
def test_two_histograms_of_one_source_seldom_differ(are_counts, n_ordered):
    rng, shares = np.random.default_rng(0), [0.5, 0.2, 0.2, 0.05, 0.04, 0.01, 0]
    pairs = ((rng.multinomial(80, shares), rng.multinomial(900, shares)) for _ in range(300))
    found = [compare_shares(*pair, n_ordered, 0.2, are_counts=are_counts) for pair in pairs]
    assert sum(each.moved.any() for each in found) <= most_violations(300, 0.2)


def test_the_ranks_of_one_source_seldom_differ_and_those_of_two_often_do():
    rng, shares = np.random.default_rng(0), np.array([0.4, 0.3, 0.2, 0.1, 0])

    def n_moved(others, n_runs):
        pairs = ((rng.multinomial(40, shares), rng.multinomial(30, others)) for _ in range(n_runs))
        return sum(compare_ranks(*pair, 0.2).moved.any() for pair in pairs)

    assert 10 < n_moved(shares, 100) <= most_violations(100, 0.2)
    assert n_moved([0.2, 0.3, 0.3, 0.2, 0], 20) > 12


def test_the_exact_test_is_fishers():
    kept, found = np.array([30, 70]), np.array([190, 210])
    tail = fisher_exact([kept, found], alternative="less").pvalue
    assert compare_shares(kept, found, 0, 4.01 * tail, are_counts=True).moved.all()
    assert not compare_shares(kept, found, 0, 3.99 * tail, are_counts=True).moved.any()


@pytest.mark.parametrize("limit", [0.002, 0.2, 0.9])
def test_a_rate_exactly_at_its_limit_seldom_ever_wins(limit):
    rng, wealth, has_alarmed = np.random.default_rng(0), no_wealth(2000), False
    for day in range(1, 366):
        failures = rng.binomial(100, limit, 2000)
        wealth = bet(wealth, day, gains_of(np.full(2000, limit), failures, np.array(100)))
        has_alarmed |= has_won(wealth, 0.2)
    assert 20 < has_alarmed.sum() <= most_violations(2000, 0.2)


def test_the_stability_index_is_the_textbooks():
    then, now = np.array([50, 30, 20, 0]), np.array([60, 60, 80, 0])
    expected = -0.2 * np.log(0.3 / 0.5) + 0.2 * np.log(0.4 / 0.2)
    assert stability_index(then, now, 0) == pytest.approx(expected)
    tilted = np.r_[[1, 3] * 10, [3, 1] * 10]
    assert stability_index(np.full(40, 2), tilted, 40) == 0  # each tenth has its share


def batch(seed, n_rows=400, **change):
    return sample(np.random.default_rng(seed), n_rows, **change)


@pytest.fixture(scope="module")
def model():
    return wrapped(LogisticRegression()).fit(*batch(0, 5000))


def test_rows_that_return_with_their_labels_are_not_counted_twice(model):
    X, y = batch(1, 2000, shift=0.22)
    watch = Monitor(model).update(X)
    for rows in np.split(np.arange(2000), 4):
        watch.update(X[rows], y[rows])
    assert watch._ledger.n_batches["columns"] == 1 and watch._ledger.n_batches["claims"] == 4
