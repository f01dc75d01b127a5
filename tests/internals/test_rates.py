"""Bounds on rates, differences, thresholds and sets, by formulas and by counting violations."""

from functools import partial

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import binom
from sklearn.metrics import confusion_matrix

from benchmarks.data.known_risk import most_violations
from cbound_sklearn import bounds
from cbound_sklearn._certificates._counts import Confusion
from cbound_sklearn._certificates._differences import more_errors_at_most
from cbound_sklearn._certificates._losses import RowLoss, as_rate, measure_loss
from cbound_sklearn._certificates._prediction_sets import SetScores, choose_floors, misses
from cbound_sklearn._certificates._rates import (
    Rate,
    Units,
    error_at_most,
    rate_at_most,
)
from cbound_sklearn._certificates._targets import GOALS, Target, passes
from cbound_sklearn._certificates._thresholds import Sweep, choose_threshold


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


@pytest.mark.slow
@pytest.mark.parametrize("risks", [[0.15], [0, 0, 0, 1], [0.02, 0.02, 0.6]], ids=str)
def test_both_cover_the_truth(risks):
    rng, n_false = np.random.default_rng(0), np.zeros(2)
    for _ in range(300):
        units, fails = draw(rng, 60, 5, risks)
        shares = units.shares(fails, ~fails)
        n_false += np.less([error_at_most(shares, 0.3), rate_at_most(shares, 0.3)], np.mean(risks))
    assert n_false[0] > 0 and n_false.max() <= most_violations(300, 0.3)


@pytest.mark.parametrize("name", ["recall", "specificity", "precision"])
def test_a_level_that_every_threshold_just_misses_is_seldom_certified(name):
    """The worst case for a sequence of tests, with prior rows that promise much."""
    rng, thresholds, n_false = np.random.default_rng(0), np.linspace(0.02, 0.98, 25), 0
    expected = Sweep.of(thresholds, (scores := rng.random(400)), scores > 0.3)
    for _ in range(400):
        is_hit, scores = rng.random(400) < 0.699, rng.random(400)
        if name != "precision":
            scores = (rng.random(400) < (0.699 if name == "recall" else 0.301)) * 1.0
        sweep = Sweep.of(thresholds, scores, is_hit)
        target, rates = Target(name, 0.7, [], 26, []), sweep.rates(GOALS[name])
        (target,) = choose_threshold(target, 0.1, expected, [rates], [sweep])[1]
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


@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize("name", ["coverage", "class_coverage"])
def test_uniform_scores_are_seldom_cut_too_high(name, is_grouped):
    n_false, n_runs = 0, 30 if is_grouped else 300
    for seed in range(n_runs):
        rng, rows = np.random.default_rng(seed), np.arange(300).repeat(1 + 2 * is_grouped)
        sample = rng.random((300, 2))[rows], rng.integers(2, size=300)[rows]
        count = partial(misses, units=Units.of(rows if is_grouped else None))
        floors, _ = choose_floors(name, 0.8, 0.2, [SetScores(*sample, count)])
        n_false += floors.max() > 0.2
        assert floors.min() > 0.05
    assert n_false <= most_violations(n_runs, 0.2) and (is_grouped or n_false > 20)


def test_a_test_inherits_delta_only_from_a_passed_neighbour():
    needs = {
        0.02: Rate(0, 38),
        0.04: Rate(0, 31),
        1: Rate(9, 10),
    }  # 0.9**38 = 0.018, 0.9**31 = 0.038
    for order, expected in [
        ((0.02, 0.04, 0.04), [True, True, True]),
        ((1, 0.04, 0.02), [False, False, False]),
        ((1, 0.02, 0.04), [False, True, False]),
    ]:
        tests = zip(map(needs.get, order), [0.5, 0.5, 0], strict=True)
        assert list(passes(tests, 0.9, 0.05)) == expected


@pytest.mark.parametrize("n_groups", [None, 400])
def test_the_quick_test_agrees_with_the_bound(n_groups):
    rng = np.random.default_rng(0)
    for total, share, delta in zip(
        rng.integers(1, 300, 60), rng.random(60), rng.random(60) / 4, strict=True
    ):
        rate = Rate(int(share * total), int(total), n_groups)
        bound = rate.at_most(delta)
        assert not rate.is_below(bound * (1 - 1e-9), delta)
        assert rate.is_below(bound * (1 + 1e-9), delta) or bound > 1 - 1e-9


def test_many_classes_are_counted_as_few_are():
    truth, predicted = np.random.default_rng(0).integers(300, size=(2, 5000))
    assert (
        Confusion.of(range(300), truth, predicted).matrix() == confusion_matrix(truth, predicted)
    ).all()


def difference_at_most(first, second, units, delta):
    if units.ids is None:
        return more_errors_at_most(first, second, delta)
    difference = RowLoss(1.0 * first).minus(RowLoss(1.0 * second))
    return 2 * as_rate(measure_loss(difference, units)).at_most(delta) - 1


@pytest.mark.parametrize(("a", "b"), [(10, 25), (10, 26), (0, 4), (0, 5), (40, 40)])
def test_a_model_is_proved_better_just_when_the_sign_test_says_so(a, b):
    rows = np.arange(500)
    most = difference_at_most(rows < a, rows >= 500 - b, Units(), 0.05)
    assert (most < 0) == (binom.cdf(a, a + b, 0.5) < 0.04) and most > (a - b) / 500


@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize("chances", [(0.02, 0.0), (0.0, 0.1), (0.1, 0.1), (0.3, 0.05)])
def test_a_difference_is_seldom_understated(chances, is_grouped):
    rng, rows, n_false = np.random.default_rng(0), np.arange(150).repeat(1 + 3 * is_grouped), 0
    for _ in range(n_runs := 40 if is_grouped else 200):
        kinds = rng.choice(3, 150, p=[*chances, 1 - sum(chances)])[rows]
        most = difference_at_most(
            kinds == 0, kinds == 1, Units.of(rows if is_grouped else None), 0.2
        )
        n_false += most < chances[0] - chances[1]
    assert n_false <= most_violations(n_runs, 0.2)


def test_a_difference_over_groups_lies_between_what_was_seen_and_hoeffdings_bound():
    rng, groups = np.random.default_rng(0), np.arange(1200) // 4
    first, second = rng.random((2, 1200)) < [[0.1], [0.25]]
    seen = first.mean() - second.mean()
    hoeffding = 2 * bounds.kl_upper((1 + seen) / 2, np.log(20) / 300) - 1
    assert (
        seen + 0.02 < difference_at_most(first, second, Units.of(groups), 0.05) < hoeffding - 0.05
    )
