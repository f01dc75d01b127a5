"""The certificate, the estimator's bound methods, and the margin and Occam bounds behind them."""

import dataclasses
import json
import math
import re

import numpy as np
import pytest
from helpers import blobs, bound_rows_of, problem, vote
from numpy.testing import assert_allclose
from scipy.stats import binom

from cbound_sklearn import Certificate, Precomputed, VoteStatistics, bounds

X, Y = blobs(900, flip_y=0.05)
UNLABELED = blobs(900, flip_y=0.05)[0] + 0.01


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("stumps", {}),
        ("stumps", {"certification": "self"}),
        ("forest", {"certification": "self"}),
        ("AdaBoost", {"alpha": 0, "certification": "self"}),
        ("list", {"certification": "self"}),
    ],
)
def test_it_goes_to_json_and_back_and_recomputes(kind, options):
    voters, X, y = problem(kind, 3, n_rows=600)
    model = vote(voters, **options).fit(X, y)
    certificate = Certificate.from_dict(
        json.loads(json.dumps(model.certificate_.to_dict(), allow_nan=False))
    )
    assert certificate == model.certificate_
    assert certificate.recompute() == certificate.bound == model.pac_bound() < 1
    assert model.pac_bound(delta=0.5) < certificate.bound < model.pac_bound(delta=1e-6)
    alone = model.pac_bounds(delta=0.05 / len(certificate.methods))
    assert certificate.bound == pytest.approx(min(alone[name] for name in certificate.methods))
    with pytest.raises(dataclasses.FrozenInstanceError):
        certificate.bound = 0


def test_it_reads_as_sentences():
    certificate = vote().fit(X, Y).certificate_
    text = " ".join(str(certificate).split())
    printed = float(
        re.match(r"With 95% confidence, this model's error is at most (.*?)% on", text)[1]
    )
    assert 0 <= printed - 100 * certificate.bound < 0.1
    assert all(
        part in text
        for part in (
            "a holdout with the exact binomial bound, on 180 rows",
            "rows and their split",
            "transformed by hand",
        )
    )
    assert "at most 12.4%" in str(dataclasses.replace(certificate, bound=0.12341))


@pytest.mark.parametrize("objective", ["c_bound", "first_order", "lacasse2", "tandem"])
@pytest.mark.parametrize("kind", ["stumps", "forest", "list"])
def test_the_method_is_printed_in_words(kind, objective):
    voters, X, y = problem(kind, 2)
    text = str(vote(voters, objective=objective, certification="self").fit(X, y).certificate_)
    method = text.split("Method: ")[1].split(",")[0]
    assert "bound" in method and "_" not in method and " " in method


@pytest.mark.parametrize(
    ("options", "data", "reason"),
    [
        ({}, (X[:20], Y[:20]), "too few rows"),
        ({}, (X, np.arange(900) % 2), "does not beat the baseline"),
        ({"voters": Precomputed("scores"), "objective": "tandem"}, (X / 99, Y), "disagreement"),
        ({"alpha": 0, "certification": "self"}, (X, Y), "certification='holdout'"),
    ],
)
def test_a_loose_one_says_why(options, data, reason):
    assert reason in " ".join(vote(**options).fit(*data).certificate_.notes)


def test_methods_that_do_not_apply_list_those_that_do():
    model = vote(certification="self").fit(X, Y)
    for method in ("tandom", "binomial", None):
        with pytest.raises(ValueError, match=r"apply are: auto, lacasse1, .*margin.*occam"):
            model.pac_bound(method)
    with pytest.raises(ValueError, match="needs X_unlabeled"):
        model.variance_bound("lacasse3")
    with pytest.raises(ValueError, match="delta must be"):
        model.pac_bounds(delta=0)
    with pytest.raises(ValueError, match="groups"):
        vote().fit(X, Y, groups=np.arange(900) // 2).pac_bounds(X_unlabeled=UNLABELED)
    uncertified = vote(certification=None).fit(X, Y)
    assert uncertified.certificate_ is None
    for name in ("pac_bound", "pac_bounds", "variance_bound", "gibbs_risk_bound"):
        with pytest.raises(ValueError, match="certification=None"):
            getattr(uncertified, name)()


def test_groups_count_once_however_large():
    groups = np.minimum(np.arange(900), 399)
    model = vote(certification="holdout", certification_size=0.99).fit(X, Y, groups=groups)
    rows = bound_rows_of(model, 900, groups)
    wrong = model.margins(X[rows], Y[rows]) <= 0
    mean = np.mean([wrong[groups[rows] == group].mean() for group in set(groups[rows])])
    assert model.certificate_.inputs["error"] == pytest.approx(mean)
    assert 0 < bounds.kl_upper(mean, np.log(20) / 396) - model.certificate_.bound < 1e-3
    assert "a betting bound, on 396 groups" in str(model.certificate_)


def test_under_self_the_bound_rows_fit_the_weights_and_occam_pays_for_every_bit():
    model = vote(max_voters=3, certification="self")
    rows, y = bound_rows_of(model, 900), Y.copy()
    y[rows[:20]] ^= 1
    before = model.fit(X, Y).weights_
    assert np.abs(model.fit(X, y).weights_ - before).max() > 1e-3
    n_errors, n = (model.margins(X[rows], y[rows]) <= 0).sum(), len(before) // 2
    nats = np.log((n + 1) * math.comb(n, 3)) + 3 * 51 * np.log(2)
    assert binom.logcdf(n_errors, len(rows), model.pac_bound("occam")) == pytest.approx(
        np.log(0.05) - nats
    )


def test_a_few_members_are_rounded_and_pay_for_the_size_of_the_grid():
    voters, X, y = problem("precomputed", 2, n_rows=400)
    model = vote(voters, certification="self").fit(X, y)
    assert_allclose(21 * model.weights_, np.round(21 * model.weights_), atol=1e-12)
    n_errors = (model.margins(X, y) <= 0).sum()
    tail = binom.cdf(n_errors, 400, model.certificate_.bound)
    assert tail == pytest.approx(0.05 / math.comb(21 + 5, 5))


def test_a_tie_is_an_error():
    X_tied = np.column_stack([Y, np.where(np.arange(900) < 300, 1 - Y, Y)])
    certificate = vote(Precomputed(), objective="prior").fit(X_tied, Y).certificate_
    assert certificate.inputs["error"] == pytest.approx(1 / 3)


def test_statistics_are_public_and_feed_the_pure_bounds():
    statistics = vote().fit(X, Y).statistics(X, Y)
    assert isinstance(statistics, VoteStatistics)
    assert bounds.germain2(statistics) >= statistics.c_bound >= 1 - vote().fit(X, Y).score(X, Y)
