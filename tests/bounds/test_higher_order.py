"""The committee bound against its formula, evaluated without binning."""

import math

import numpy as np
import pytest
from scipy.stats import binom

from cbound_sklearn import VoteStatistics, bounds
from cbound_sklearn.bounds._higher_order import GRID, from_tail_means, tail_means

WRONG = np.random.default_rng(0).beta(2, 6, size=400)


def exact_means(wrong):
    return np.array([binom.sf(j - 1, k, wrong).mean() for k, j in GRID])


def test_binning_only_raises_the_means():
    assert np.all(exact_means(WRONG) <= tail_means(WRONG))
    assert np.all(tail_means(WRONG) <= exact_means(WRONG + 1 / 2048))


def test_row_weights_act_like_repeated_rows():
    counts = np.arange(len(WRONG)) % 4
    assert tail_means(WRONG, counts) == pytest.approx(tail_means(np.repeat(WRONG, counts)))


@pytest.mark.parametrize("kl", [0, 0.3, 5])
def test_formula(kl):
    wrong = np.round(WRONG * 64) / 64
    cost = math.log(2 * math.sqrt(400) * len(GRID) / 0.1)
    expected = min(
        bounds.kl_upper(mean, (k * kl + cost) / 400) / binom.sf(j - 1, k, 0.5)
        for (k, j), mean in zip(GRID, exact_means(wrong), strict=True)
    )
    assert expected <= bounds.higher_order(wrong, kl=kl, delta=0.1) <= expected + 1e-9


@pytest.mark.sampled
@pytest.mark.parametrize("wrong", [WRONG, [0.0], [0.5], [1.0], [0, 0, 0, 0.5]])
def test_in_range_and_monotone(wrong):
    means = tail_means(wrong)
    paths = [
        [from_tail_means(means, m) for m in (10**9, 1000, 2, 1, 0)],
        [from_tail_means(means, 1000, kl=kl) for kl in (0, 1, 1e308, math.inf)],
        [from_tail_means(means, 100, delta=delta) for delta in (1, 0.05, 5e-324)],
    ]
    for values in paths:
        assert values == sorted(values)
        assert bounds.vote_risk_interval(wrong)[1] <= values[0] <= values[-1] == 1


def test_informative_where_the_c_bound_family_is_not():
    # The moments of 100 rounds of AdaBoost on Mushroom.
    wrong = np.random.default_rng(0).normal(0.376, 0.034, size=4062)
    stats = VoteStatistics.from_votes((1 - 2 * wrong)[:, None], np.ones(4062))
    assert bounds.higher_order(wrong, kl=2.7) < 0.27
    assert bounds.lacasse2(stats, kl=2.7) > 0.75


def test_no_rows():
    assert bounds.higher_order([]) == 1


@pytest.mark.parametrize("wrong", [[0.2, 1.5], [-0.2], [math.nan], [[0.2]], 0.2])
def test_bad_wrong_weights_are_refused(wrong):
    with pytest.raises(ValueError, match="wrong_weights must"):
        bounds.higher_order(wrong)


def test_means_of_another_grid_are_refused():
    with pytest.raises(ValueError, match="one entry a grid pair"):
        from_tail_means(tail_means(WRONG)[1:], 400)
