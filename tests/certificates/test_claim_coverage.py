"""Targets, the claims beside them, and alarms, counted where the truth is known.

δ is large, so that a few fits would show a claim that spends it more than once.
"""

import numpy as np
import pytest

from benchmarks.coverage_claims import CASES, TRIALS
from benchmarks.known_risk import most_violations
from cbound_sklearn._certificates._rates import Rate
from cbound_sklearn._certificates._targets import Sweep, Target, choose_threshold
from cbound_sklearn._monitoring._new_rows import compare_ranks, compare_shares


@pytest.mark.filterwarnings("ignore:The target cannot", "ignore:Every set holds")
@pytest.mark.parametrize(
    ("trial", "case"),
    [
        pytest.param(trial, case, marks=[pytest.mark.exhaustive] * bool((i + j) % len(CASES)))
        for i, trial in enumerate(TRIALS)
        for j, case in enumerate(CASES)
    ],
)
def test_whole_fits(trial, case):
    n_false = sum(TRIALS[trial](CASES[case], seed, delta=0.2)[1] for seed in range(20))
    assert n_false <= most_violations(20, 0.2)


@pytest.mark.parametrize("name", ["recall", "specificity", "precision"])
def test_a_level_that_every_threshold_just_misses_is_seldom_certified(name):
    """The worst case for a sequence of tests, with prior rows that promise much."""
    rng, thresholds, n_false = np.random.default_rng(0), np.linspace(0.02, 0.98, 25), 0
    expected = Sweep.of(thresholds, (scores := rng.random(400)), scores > 0.3)
    for _ in range(400):
        is_hit, scores = rng.random(400) < 0.699, rng.random(400)
        if name != "precision":
            scores = (rng.random(400) < (0.699 if name == "recall" else 0.301)) * 1.0
        rates = Sweep.of(thresholds, scores, is_hit).rates(name)
        (target,) = choose_threshold(Target(name, 0.7, [], 26, []), 0.1, expected, [rates])[1]
        n_false += target.reached(0.1, None) > 0.699  # the target, or the level in its place
    assert 0 < n_false <= most_violations(400, 0.1)


def test_a_ratio_of_group_means_is_covered():
    """Small shares never fail and whole groups often do, which counting rows would miss."""
    rng, n_false = np.random.default_rng(0), 0
    for _ in range(400):
        is_whole = rng.random(60) < 0.1
        failures = (is_whole & (rng.random(60) < 0.5)).sum()
        rate = Rate(failures, is_whole.sum() + 0.1 * (~is_whole).sum(), 60)
        n_false += rate.at_most(0.1) < 0.05 / 0.19
    assert n_false <= most_violations(400, 0.1)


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
