"""Thresholds against plain versions of their rules, and what happens when none will do."""

import re
from dataclasses import replace

import numpy as np
import pytest
from helpers import blobs, wrapped, wrapped_split
from numpy.testing import assert_array_equal
from scipy.stats import beta, binom
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.data.known_risk import World
from benchmarks.tightness.sample_sizes import PROBLEMS, advised_range
from cbound_sklearn import certify

X, Y = blobs(3000, flip_y=0.1, class_sep=0.9)
PRIOR, BOUND = wrapped_split(wrapped(), len(Y))


def strengths(model, X):
    positive = 1 if model.pos_label is None else model.pos_label
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, positive]
    return model.decision_function(X) * (1 if positive else -1)


@pytest.mark.parametrize("estimator", [LogisticRegression(), RidgeClassifier()], ids=str)
@pytest.mark.parametrize("pos_label", [0, 1])
@pytest.mark.parametrize("target", ["recall", "specificity"])
def test_it_is_the_order_statistic_rounded_to_the_safe_side(estimator, pos_label, target):
    model = wrapped(estimator, target=target, level=0.8, pos_label=pos_label).fit(X, Y)
    scores, is_recall = strengths(model, X[BOUND]), target == "recall"
    label = pos_label if is_recall else 1 - pos_label
    own = scores[Y[BOUND] == label]
    allowed = max(k for k in range(len(own)) if binom.cdf(k, len(own), 0.2) <= 0.9 * 0.05)
    n_failed = ((own >= model.threshold_) != is_recall).sum()
    assert allowed - 3 <= n_failed <= allowed
    assert model.certificate_.target_met and model.certificate_.recall[label] == 0.8
    assert_array_equal(model.predict(X) == pos_label, strengths(model, X) >= model.threshold_)


@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), RandomForestClassifier(20), RidgeClassifier()], ids=str
)
def test_precision_is_certified_near_the_best_threshold_even_if_the_model_memorises(estimator):
    model = wrapped(estimator, target="precision", level=0.85).fit(X, Y)
    scores, y = strengths(model, X[BOUND]), Y[BOUND]

    def floor(threshold, delta):
        called = y[scores >= threshold]
        return beta.ppf(delta, called.sum(), len(called) - called.sum() + 1)

    assert model.certificate_.target_met and floor(model.threshold_, 0.045) >= 0.85
    by_bonferroni = min(each for each in scores if floor(each, 0.05 / 100) >= 0.85)
    assert model.threshold_ <= by_bonferroni


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("estimator", [LogisticRegression(), RidgeClassifier()], ids=str)
def test_abstention_changes_no_prediction(estimator, n_classes):
    X, y = World(n_classes, 1.0).sample(3000, seed=0)
    X += np.random.default_rng(0).normal(scale=0.01, size=X.shape)
    model = wrapped(estimator, target="accepted_accuracy", level=0.88).fit(X, y)
    assert_array_equal(model.predict(X), model.estimator_.predict(X))
    accepted = model.accepts(X[BOUND])
    assert model.score(X[BOUND][accepted], y[BOUND][accepted]) > 0.88 > model.score(X, y)
    share = 0.005 / (2 + 2 * n_classes) / model.certificate_.inputs["target"]["n_thresholds"]
    expected = beta.ppf(share, accepted.sum(), (~accepted).sum() + 1)
    assert model.certificate_.accepted_share == pytest.approx(expected)


def test_no_threshold_sits_on_a_tied_score():
    for estimator in (RandomForestClassifier(10), DecisionTreeClassifier(max_depth=3)):
        model = wrapped(estimator, target="recall").fit(X, Y)
        assert np.abs(strengths(model, X) - model.threshold_).min() > 1e-7


def test_other_claims_pay_for_the_threshold():
    certificate = wrapped(LogisticRegression(), target="recall").fit(X, Y).certificate_
    n_errors, n_listed = (
        round(600 * certificate.inputs["error"]),
        certificate.inputs["target"]["n_thresholds"],
    )
    expected = beta.isf(0.05 * 0.1 / n_listed / 5, n_errors + 1, 600 - n_errors)
    assert certificate.bound == pytest.approx(expected) and n_listed > 400


def test_the_target_is_recomputed_from_the_certificates_own_tests():
    model = wrapped(LogisticRegression(), target="precision", level=0.85).fit(X, Y)
    certificate = model.certificate_
    higher = certificate.inputs | {"target": certificate.inputs["target"] | {"level": 0.9}}
    assert certificate.target_met and not replace(certificate, inputs=higher).target_met
    with pytest.warns(UserWarning, match="not certified here"):
        restated = certify(model, n_candidates=1000)
    assert restated.target_met is False and restated.precision[1] < 0.85


@pytest.mark.parametrize("target", ["recall", "specificity"])
def test_the_other_class_pays_for_no_threshold(target):
    model = wrapped(LogisticRegression(), target=target, level=0.8).fit(X, Y)
    other = int(target == "specificity")
    is_right = model.predict(X[BOUND][Y[BOUND] == other]) == other
    expected = beta.ppf(0.05 * 0.1 / 5, is_right.sum(), (~is_right).sum() + 1)
    assert model.certificate_.recall[other] == pytest.approx(expected)


@pytest.mark.parametrize("groups", [None, np.arange(len(Y)) // 3], ids=["rows", "groups"])
@pytest.mark.parametrize("target", ["recall", "specificity", "precision", "accepted_accuracy"])
def test_a_missed_target_falls_back_and_states_one_figure(target, groups):
    model = wrapped(LogisticRegression(), target=target, level=0.995)
    with pytest.warns(UserWarning, match="target cannot be certified") as caught:
        certificate = model.fit(X, Y, groups=groups).certificate_
    message = str(caught.pop(UserWarning).message)
    assert certificate.target_met is False
    assert " ".join(str(certificate).split()).startswith(message.split(" Its error")[0])
    level = float(re.search(r"is at least ([\d.]+)% on new rows", message)[1]) / 100
    claims = {"recall": certificate.recall[1], "specificity": certificate.recall[0]}
    claims["precision"] = certificate.precision[1]
    assert 0.75 < level < 0.995 and claims.get(target, level) == pytest.approx(level, abs=1e-3)
    assert np.isfinite(model.threshold_) and model.accepts(X).any()
    assert target != "accepted_accuracy" or 0 < certificate.accepted_share < model.accepts(X).mean()
    if target in ("recall", "specificity") and groups is None:
        # 0.995**619 is 0.045, and half the rows count.
        low, high = advised_range(certificate)
        assert 1050 <= low < 1280 < high <= 1550
        assert model.set_params(level=level).fit(X, Y).certificate_.target_met
    elif groups is None:
        assert "unlikely to reach" in message


@pytest.mark.parametrize(
    ("name", "needed"), [("recall of 95%, of a rare class", 1325), ("precision of 90%", 1566)]
)
def test_the_advised_range_holds_the_rows_that_it_takes(name, needed):
    problem = PROBLEMS[name]
    met = [problem.certificate(needed, seed).target_met for seed in range(30)]
    assert 18 <= sum(met) < 30
    found = [problem.certificate(problem.n_bound, seed) for seed in range(30)]
    lows, highs = np.transpose([each for each in map(advised_range, found) if each])
    assert len(lows) > 20 and np.mean((lows <= needed) & (needed <= highs)) > 0.75
    assert np.median(lows) > needed / 4 and np.isfinite(highs).mean() > 0.3


def test_a_class_with_no_bound_rows_meets_no_target():
    y = np.isin(np.arange(len(Y)), PRIOR[:30])
    for rows in (slice(None), PRIOR[20:45]):
        with pytest.warns(UserWarning, match="No level is within reach"):
            model = wrapped(LogisticRegression(), target="recall").fit(X[rows], y[rows])
        assert model.threshold_ is None and model.certificate_.recall[True] == 0


@pytest.mark.parametrize("target", ["recall", "precision", "specificity"])
@pytest.mark.parametrize("pos_label", [0, 1])
@pytest.mark.parametrize("has_groups", [False, True])
def test_on_separable_classes_a_target_gives_nothing_away(target, pos_label, has_groups):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=12_000)
    X = (rng.random(len(y)) + 1.2 * y)[:, None]
    groups = np.arange(4000) // 2 if has_groups else None
    model = wrapped(LogisticRegression(C=0.01), target=target, pos_label=pos_label)
    certificate = model.fit(X[:4000], y[:4000], groups=groups).certificate_
    assert certificate.target_met and model.score(X[4000:], y[4000:]) == 1
    # Both classes had a say in the threshold, so it is paid for.
    assert not certificate.inputs["target"]["is_one_sided"]
