"""What a certificate says beside its bound, and what it takes over from a fitted model."""

import numpy as np
import pandas as pd
import pytest
from helpers import vote, wrapped
from scipy.stats import beta
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from cbound_sklearn import certify


class FirstColumn(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return X[:, 0].astype(int)


def certificate_of(confusion, **options):
    """Take the number of rows with each label and prediction."""
    labels, predicted = np.divmod(
        np.repeat(np.arange(np.size(confusion)), np.ravel(confusion)), len(confusion)
    )
    X = np.column_stack([predicted, np.random.default_rng(0).normal(size=len(labels))])
    return certify(FirstColumn().fit(X, np.arange(len(confusion))), X, labels, **options)


def notes_of(confusion, **options):
    return " ".join(certificate_of(confusion, **options).notes)


def test_the_bound_is_the_exact_binomial_one_at_each_candidates_share_of_delta():
    certificate = certificate_of([[450, 50], [30, 470]], delta=0.1, n_candidates=4)
    assert certificate.bound == pytest.approx(beta.isf(0.1 / 4, 81, 920))
    assert (certificate.method, certificate.methods) == ("binomial", ("binomial",))
    assert (certificate.delta, certificate.n_samples, certificate.n_candidates) == (0.1, 1000, 4)
    assert (certificate.notes, certificate.withheld, certificate.n_calls) == ((), None, None)


@pytest.mark.parametrize(
    ("n_classes", "listed"),
    [
        (2, "the class 1. Fit with class_weight='balanced', or use"),
        (3, "the classes 1, 2. Fit with class_weight='balanced'."),
        (6, "the classes 1, 2, 3, 4, 5. "),
        (8, "the classes 1, 2, 3, 4, 5 and 2 more. "),
    ],
)
def test_classes_that_are_never_predicted_are_named(n_classes, listed):
    confusion = np.zeros((n_classes, n_classes), dtype=int)
    confusion[:, 0] = 50
    assert f"never predicts {listed}" in notes_of(confusion)


def test_a_class_that_no_row_has_is_named_if_it_has_claims():
    confusion = [[200, 5, 0], [5, 200, 0], [0, 0, 0]]
    assert "None of these rows has the class 2" in notes_of(confusion, per_class=True)
    assert "None of these rows" not in notes_of(confusion)


@pytest.mark.parametrize(
    ("confusion", "note"),
    [
        ([[790, 10], [190, 10]], "The model does not beat the baseline"),
        ([[790, 10], [180, 20]], "The bound does not beat the baseline, although the model erred"),
        ([[790, 10], [100, 100]], None),
    ],
)
def test_it_says_what_does_not_beat_the_baseline(confusion, note):
    notes = certificate_of(confusion).notes
    assert [each[: len(note or "")] for each in notes] == ([note] if note else [])


@pytest.mark.parametrize(("n_rows", "is_loose"), [(8, True), (40, False)])
def test_a_bound_is_called_loose_at_fifteen_points_above_the_error(n_rows, is_loose):
    notes = notes_of([[n_rows // 2, 0], [0, n_rows // 2]])
    assert (f"The bound is loose because {n_rows} is a small sample" in notes) == is_loose


def customers(n_rows, seed):
    """Each has a leaning of their own, and the days pass."""
    rng = np.random.default_rng(seed)
    customer = rng.integers(n_rows // 10, size=n_rows)
    X = pd.DataFrame({"x": rng.normal(size=n_rows), "customer": customer})
    X["day"] = 20240101 + np.arange(n_rows) * 20 // n_rows
    leaning = 4 * rng.normal(size=n_rows)[customer]
    return X, (X["x"] + leaning > 0).to_numpy(int)


@pytest.fixture(scope="module")
def backtested():
    model = vote().fit(*customers(1500, seed=0))
    assert [each.kind for each in model.certificate_.backtests] == ["time", "units"]
    return model


@pytest.mark.parametrize(
    ("n_days", "options", "inherited"),
    [
        (1, {}, ["time", "units"]),
        (2, {}, ["units"]),
        (1, {"time": False}, ["units"]),
        (1, {"groups": np.arange(200)}, ["time"]),
    ],
)
def test_fresh_rows_inherit_the_backtests_that_they_cannot_stand_in_for(
    backtested, n_days, options, inherited
):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"x": rng.normal(size=200), "customer": np.arange(200)})
    X["day"] = 20240201 + np.arange(200) % n_days
    fresh = certify(backtested, X, rng.integers(2, size=200), **options)
    own = [each.errors for each in backtested.certificate_.backtests]
    assert [each.kind for each in fresh.backtests if each.errors in own] == inherited


def test_an_inherited_backtest_has_the_metrics_that_the_model_measured(backtested):
    X, y = customers(300, seed=2)
    fresh = certify(backtested, X.assign(day=20240201), y, metrics=["brier"])
    assert fresh.brier < 0.6
    assert not any("did not measure" in note for note in fresh.notes)


def test_fresh_rows_claim_the_metrics_of_the_models_own_certificate():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 2))
    y = (X[:, 0] + rng.normal(size=900) > 0).astype(int)
    model = wrapped(LogisticRegression(), metrics=["brier"]).fit(X[:500], y[:500])
    for each in (model, make_pipeline(model)):
        fresh = certify(each, X[500:], y[500:])
        assert 0.1 < fresh.brier < 0.3 and fresh.auc is None


def test_a_backtest_of_one_period_does_not_stand_in_for_the_models_own(backtested):
    X, y = customers(1000, seed=3)
    fresh = certify(backtested, X.assign(day=20240201), y)
    own = backtested.certificate_.backtests[0]
    assert [each.kind for each in fresh.backtests].count("units") == 2
    assert own.errors in [each.errors for each in fresh.backtests]


def test_a_rare_class_that_is_ranked_well_gets_the_advice_to_certify_a_threshold():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2))
    y = (X[:, 0] + rng.logistic(size=6000) > 3.5).astype(int)
    (note,) = (note for note in vote().fit(X, y).certificate_.notes if "baseline" in note)
    assert "the AUC does beat chance" in note


def test_only_a_backtested_certificate_assumes_that_the_future_is_like_the_past(backtested):
    X, y = customers(1500, seed=0)
    plain = vote().fit(X[["x"]], y).certificate_
    (added,) = set(backtested.certificate_.assumptions) - set(plain.assumptions)
    assert "backtest" in added


@pytest.mark.parametrize(("n_copies", "costs_width"), [(1, False), (5, True)])
def test_it_says_when_copies_cost_width(n_copies, costs_width):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(150, 3)), n_copies, axis=0)
    notes = vote().fit(X, X[:, 0] + X[:, 1] > 0).certificate_.notes
    assert any("The copies cost width" in note for note in notes) == costs_width
