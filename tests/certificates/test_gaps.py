"""Certified gaps between the values of an attribute that the model never sees."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from engines import Sqlite, assert_agrees
from helpers import blobs, vote, wrapped, wrapped_split
from numpy.testing import assert_array_equal
from scipy.stats import beta
from sklearn import config_context
from sklearn.model_selection import cross_validate
from sklearn.naive_bayes import GaussianNB

from benchmarks.data.known_risk import most_violations
from cbound_sklearn import Certificate, certify

X, Y = blobs(6000, class_sep=0.7, shuffle=True)
RNG = np.random.default_rng(0)
SEX = pd.Series(np.where(RNG.random(6000) < 0.3 + 0.4 * Y, "f", "m"), name="sex")
AGE = pd.Series(RNG.choice(["old", "young"], 6000), name="age")


def by_hand(truth, said, values, delta):
    """Each gap has a quarter of δ, and its upper bound four fifths of that, half to a side."""
    rates = {
        "selection_rate": (said, truth | True),
        "recall": (said, truth),
        "false_alarm_rate": (said, ~truth),
        "error": (said != truth, truth | True),
    }
    found = {}
    for name, (event, among) in rates.items():
        parts = [event[among & (values == value)] for value in set(values)]
        k, n = np.array([[part.sum(), len(part)] for part in parts]).T
        found[name] = (
            beta.isf(delta / 10, k + 1, n - k).max() - beta.ppf(delta / 10, k, n - k + 1).min()
        )
    return found


@pytest.mark.parametrize("pos_label", [0, 1])
def test_the_gaps_take_half_of_delta_and_the_model_is_the_same(pos_label):
    model = wrapped(pos_label=pos_label).fit(X, Y, sensitive_features=SEX)
    plain, (_, bound) = wrapped().fit(X, Y), wrapped_split(model, len(Y))
    assert_array_equal(model.predict_proba(X), plain.predict_proba(X))
    outcomes = Y[bound] == pos_label, model.predict(X[bound]) == pos_label
    certificate = model.certificate_
    assert certificate.gaps == pytest.approx(by_hand(*outcomes, SEX.to_numpy()[bound], 0.025))
    assert certificate.bound == pytest.approx(plain.certificate_.recompute(0.025))
    assert 0 < certificate.least_gaps["selection_rate"] < certificate.gaps["selection_rate"]
    assert certificate.least_gaps["recall"] == 0 and plain.certificate_.gaps == {}
    assert f"By sex, the gap in selection rate for {pos_label} is at least" in " ".join(
        str(certificate).split()
    )
    saved = json.loads(json.dumps(certificate.to_dict()))
    assert Certificate.from_dict(saved).gaps == pickle.loads(pickle.dumps(model)).certificate_.gaps
    assert certify(model, cost=[[0, 1], [2, 0]]).gaps == certificate.gaps
    assert_agrees(Sqlite(), model, X[:50])


def test_any_classifier_on_fresh_rows_and_crossed_columns_in_any_form():
    model, rows = GaussianNB().fit(X[:1000], Y[:1000]), slice(1000, None)
    frame = pd.concat([SEX, AGE], axis=1)[rows]
    crossed = (frame["sex"] + frame["age"]).to_numpy()
    expected = by_hand(Y[rows] == 1, model.predict(X[rows]) == 1, crossed, 0.025)
    typed = frame.assign(
        age=frame["age"].mask(frame.index % 2 == 0, " " + frame["age"].str.upper())
    )
    for given in (frame, pl.from_pandas(frame), frame.to_dict("list"), frame.to_numpy(), typed):
        assert certify(model, X[rows], Y[rows], sensitive_features=given).gaps == pytest.approx(
            expected
        )


def test_a_target_makes_the_gaps_pay_for_its_thresholds():
    model = wrapped(target="recall").fit(X, Y, sensitive_features=SEX)
    bound, target = wrapped_split(model, len(Y))[1], model.certificate_.inputs["target"]
    outcomes = Y[bound] == 1, model.predict(X[bound]) == 1, SEX.to_numpy()[bound]
    expected = by_hand(*outcomes, 0.05 * 0.1 / target["n_thresholds"] / 2)
    assert model.certificate_.gaps == pytest.approx(expected)


def test_many_subgroups_with_two_at_the_ends_are_seldom_misjudged():
    class Given:
        classes_ = np.array([0, 1])

        def predict(self, X):
            return X[:, 0].astype(int)

    chances, n_false = np.array([0.2, *[0.35] * 6, 0.5]), 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        values = rng.integers(8, size=800)
        rows = np.column_stack([rng.random(800) < chances[values], rng.random(800)])
        found = certify(
            Given(), rows, rng.integers(2, size=800), sensitive_features=values, delta=0.5
        )
        for name, gap in {"selection_rate": 0.3, "recall": 0.3, "error": 0}.items():
            n_false += not found.least_gaps[name] <= gap <= found.gaps[name]
    assert n_false <= most_violations(40, 0.25)


@pytest.mark.parametrize("groups", [None, np.arange(6000) // 2])
def test_a_value_that_few_rows_have_is_never_left_out(groups):
    for row in (each[0] for each in wrapped_split(wrapped(), 6000, groups)):
        model = wrapped().fit(X, Y, groups=groups, sensitive_features=SEX.mask(SEX.index == row))
        assert model.certificate_.gaps["error"] > 0.7
        assert "because sex is missing in under 30" in " ".join(model.certificate_.notes)


def test_more_classes_and_rows_of_no_weight():
    rows, y = blobs(3000, n_classes=3)
    values, weights = np.r_[[5] * 10, y[10:] == 2], np.r_[[0] * 10, [1] * 2990]
    model = wrapped().fit(
        rows, y, weights, sensitive_features=1 * (values + np.arange(3000) % 2 > 0)
    )
    assert model.certificate_.least_gaps["selection_rate"] > 0.3
    assert "selection rate for any class" in str(model.report())


def test_they_are_routed_to_the_wrapper_and_no_further():
    with config_context(enable_metadata_routing=True):
        params = {"sensitive_features": SEX}
        found = cross_validate(wrapped(vote()), X, Y, cv=2, params=params, return_estimator=True)
    assert all(len(each.certificate_.gaps) == 4 for each in found["estimator"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("sex", "not the name of a column"),
        (SEX[1:], "each of the 6,000 rows"),
        ({}, "each of the 6,000 rows"),
        (X[:, 0], "makes 6,000. Cut it into a few bands"),
        (["f"] * 6000, "from 2 to 100 subgroups"),
    ],
)
def test_bad_values_are_named_and_change_nothing(given, message):
    model = wrapped(GaussianNB()).fit(X[:500], Y[:500])
    before = model.certificate_
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y, sensitive_features=given)
    assert model.certificate_ is before


def test_what_certify_cannot_do_is_named():
    model = wrapped(GaussianNB()).fit(X[:500], Y[:500])
    for rows, options, message in [
        ((), {}, "sensitive_features describes fresh rows"),
        ((X, Y), {"groups": np.arange(6000) // 2}, "listed from other rows"),
        ((X, Y), {"pos_label": 7}, "one of the classes"),
    ]:
        with pytest.raises(ValueError, match=message):
            certify(model, *rows, sensitive_features=SEX, **options)
