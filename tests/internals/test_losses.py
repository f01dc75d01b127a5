"""The bets behind the AUC, the Brier score and balanced accuracy, against plain versions."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import binom
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from benchmarks.data.known_risk import most_violations
from benchmarks.tightness.metric_widths import delong
from cbound_sklearn._certificates._backtests._trial import ALONG_TIME, UNITS, Trial
from cbound_sklearn._certificates._losses import (
    ClassLoss,
    PairLoss,
    RowLoss,
    as_rate,
    measure_blocks,
    measure_loss,
)
from cbound_sklearn._certificates._rates import Units


def rate_of(loss, groups=None, seed=0):
    return as_rate(measure_loss(loss, Units.of(groups), both_ways=True, seed=seed))


def wealth(bets, mean):
    return sum(weight * np.exp(gain) / (1 - stake * mean) ** n for weight, n, stake, gain in bets)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.8])
def test_the_measured_losses_are_scikit_learns(share):
    rng = np.random.default_rng(0)
    y, masses = rng.random(500) < share, rng.random(500)
    scores = np.round(rng.normal(size=500) + y)
    pairs = PairLoss.of(scores, y)
    assert 1 - rate_of(pairs).observed == pytest.approx(roc_auc_score(y, scores))
    weighted = roc_auc_score(y, scores, sample_weight=masses)
    assert 1 - pairs.linearised(masses).mean == pytest.approx(weighted)
    influences = pairs.linearised(None).influences
    assert np.sqrt(influences @ influences) == pytest.approx(delong(scores, y)[1], rel=0.02)

    truth = y + (rng.random(500) < 0.3).astype(np.int8)
    predicted = np.clip(scores, 0, 2)
    classes = ClassLoss(1.0 * (predicted != truth), truth, 3)
    assert 1 - rate_of(classes).observed == pytest.approx(balanced_accuracy_score(truth, predicted))


@pytest.mark.parametrize(("n_positive", "n_negative"), [(1, 1), (2, 3), (2, 4), (4, 2), (3, 3)])
def test_bets_on_pairs_are_exactly_fair(n_positive, n_negative):
    """Every sample of scores from 0 to 2 is listed, with its chance."""
    chances = {True: np.array([0.1, 0.3, 0.6]), False: np.array([0.5, 0.3, 0.2])}
    lost = np.sign(np.arange(3) - np.arange(3)[:, None]) / 2 + 0.5
    true_loss = chances[True] @ lost @ chances[False]
    y = np.arange(n_positive + n_negative) < n_positive
    expected = np.zeros(2)
    for scores in product(range(3), repeat=len(y)):
        chance = np.prod([chances[label][score] for label, score in zip(y, scores, strict=True)])
        rate = rate_of(PairLoss.of(np.array(scores, dtype=float), y))
        found = wealth(rate.bets, true_loss), wealth(rate.counter_bets, 1 - true_loss)
        expected += chance * np.array(found)
    np.testing.assert_allclose(expected, 1)


@pytest.mark.parametrize("errors", [(0.3, 0.3), (0.05, 0.6), (0.7, 0.0)])
def test_bets_on_classes_are_at_most_fair(errors):
    truth, expected = np.array([0, 1, 0, 0, 1, 0, 0]), 0.0
    for is_wrong in map(np.array, product([0.0, 1.0], repeat=len(truth))):
        chance = binom.pmf(is_wrong, 1, np.take(errors, truth)).prod()
        expected += chance * wealth(rate_of(ClassLoss(is_wrong, truth, 2)).bets, np.mean(errors))
    assert expected <= 1 + 1e-12 and (errors[0] != errors[1] or expected == pytest.approx(1))


def test_rows_that_come_sorted_look_no_steadier_than_others():
    rng = np.random.default_rng(0)
    truth = 1 * (np.arange(3000) < 100)
    scores = rng.normal(size=3000) + 3 * truth
    is_wrong = 1.0 * (rng.random(3000) < 0.3 * (1 - truth))
    for make, values in (PairLoss.of, scores), (partial(ClassLoss, n_classes=2), is_wrong):
        spreads = []
        for order in np.arange(3000), np.lexsort([values, truth]):
            terms = make(values[order], truth[order] == 1).terms(8, rng)
            spreads.append(np.average(terms.values**2, weights=terms.counts.sum(axis=0)))
        assert spreads[1] == pytest.approx(spreads[0], rel=0.03 if values is is_wrong else 0.15)


def test_the_bound_is_where_the_wealth_reaches_one_over_delta():
    rate = rate_of(RowLoss(np.random.default_rng(0).beta(1, 4, 300)))
    assert wealth(rate.bets, rate.at_most(0.03)) == pytest.approx(1 / 0.03)
    assert wealth(rate.counter_bets, 1 - rate.at_least(0.03)) == pytest.approx(1 / 0.03)
    assert rate._replace(counter_bets=None).at_least(0.5) == 0


def test_a_row_without_a_score_loses_all_its_pairs():
    scores = np.array([np.nan, np.inf, 1, -np.inf, np.nan, 0])
    y = np.array([True, True, True, False, False, False])
    assert rate_of(PairLoss.of(scores, y)).observed == pytest.approx(5 / 9)


def test_groups_count_equally_and_their_rows_are_not_taken_for_independent():
    """Large groups are ranked well and small ones at random. A group's rows are all one."""
    n_false, widths = 0, []
    truth = 0.25 * ndtr(2**0.5) + 0.5 * ndtr(0.5**0.5) + 0.25 * 0.5
    for seed in range(n_runs := 150):
        rng = np.random.default_rng(seed)
        y, is_large = rng.random((2, 200)) < [[0.3], [0.5]]
        scores = rng.normal(size=200) + is_large * (2 * y - 1)
        groups = np.arange(200).repeat(1 + 9 * is_large)
        rate = rate_of(PairLoss.of(scores[groups], y[groups]), groups, seed)
        n_false += 1 - rate.at_most(0.3) > truth
        widths.append(truth - 1 + rate.at_most(0.3))
    assert n_false <= most_violations(n_runs, 0.3) / 2 and 0.04 < np.mean(widths) < 0.12


def test_a_change_of_base_rate_between_periods_is_no_skill():
    rng = np.random.default_rng(0)
    blocks = np.arange(4000) // 500
    y = rng.random(4000) < 0.1 + 0.1 * blocks
    scores = blocks + rng.normal(size=4000)
    trial = Trial(ALONG_TIME, None, np.arange(9), np.arange(4000), blocks)
    measured = measure_blocks(PairLoss.of(scores, y), trial, [Units()] * 8)
    rate = trial.pooled([as_rate(each) for each in measured], 0.05)
    assert roc_auc_score(y, scores) > 0.7 and 0.45 < 1 - rate.at_most(0.05) < 0.5


@pytest.mark.parametrize("unit_size", [1, 25])
def test_blocks_of_units_are_as_uncertain_as_their_units(unit_size):
    rng = np.random.default_rng(0)
    y = rng.random(300) < 0.3
    scores = rng.normal(size=300) + y
    units = np.arange(300).repeat(unit_size)
    trial = Trial(UNITS, None, None, np.arange(len(units)), units % 20)
    measured = measure_blocks(PairLoss.of(scores[units], y[units]), trial, [])
    rate = trial.pooled([as_rate(each) for each in measured], 0.05)
    auc, standard_error = delong(scores, y)
    assert 1 - rate.observed == pytest.approx(auc)
    assert 2 < (rate.at_most(0.05) - rate.observed) / standard_error < 3.6
