"""The certificate, the estimator's bound methods, and the margin and Occam bounds behind them."""

import dataclasses
import json
import math

import numpy as np
import pytest
from helpers import blobs, problem, reserved_rows, vote
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import beta, binom, norm

from cbound_sklearn import Certificate, Stumps, VoteStatistics, bounds
from cbound_sklearn._certificates import _named_bounds as _margin
from cbound_sklearn._certificates._named_bounds import NAMED_BOUNDS
from cbound_sklearn._certificates._wording import percent
from cbound_sklearn._linear._matrices import leads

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
    assert text.startswith(
        f"With 95% confidence, this model's error is at most {percent(certificate.bound)} on new"
    )
    assert all(
        part in text
        for part in (
            "a holdout with the exact binomial bound, on 180 rows",
            "rows and their split",
            "transformed by hand",
        )
    )
    assert (percent(0.12341), percent(0.12349, up=False)) == ("12.4%", "12.3%")


@pytest.mark.parametrize("objective", ["c_bound", "first_order", "lacasse2", "tandem"])
@pytest.mark.parametrize("kind", ["stumps", "forest", "list"])
def test_the_method_is_printed_in_words(kind, objective):
    voters, X, y = problem(kind, 2)
    text = str(vote(voters, objective=objective, certification="self").fit(X, y).certificate_)
    method = text.split("Method: ")[1].split(",")[0]
    assert "bound" in method and "_" not in method and method not in NAMED_BOUNDS


@pytest.mark.parametrize(
    ("options", "data", "reason"),
    [
        ({}, (X[:20], Y[:20]), "too few rows"),
        ({}, (X, np.arange(900) % 2), "does not beat the baseline"),
        ({"voters": "precomputed_scores", "objective": "tandem"}, (X / 99, Y), "disagreement"),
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


def test_bounds_from_unlabelled_rows():
    voters, X, y = problem("AdaBoost", 2, n_rows=3000)
    fresh = problem("AdaBoost", 2, n_rows=20_000, seed=1)[1]
    model = vote(voters, alpha=0.01, certification="self").fit(X, y)
    rows = reserved_rows(model, 3000)
    statistics, found = model.statistics(X[rows], y[rows]), model.pac_bounds(X_unlabeled=fresh)
    extra = {
        "kl": model.kl_divergence_,
        "unlabeled_disagreement": (1 - np.mean(model.decision_function(fresh) ** 2)) / 2,
        "n_unlabeled": 20_000,
    }
    assert found["lacasse3"] == pytest.approx(bounds.lacasse3(statistics, **extra))
    assert found["germain1"] == pytest.approx(bounds.germain1(statistics, **extra))
    assert found["germain1"] < model.pac_bound("germain1") < 1
    assert model.variance_bound("lacasse3", X_unlabeled=fresh) == pytest.approx(
        bounds.lacasse3_variance(statistics, **extra)
    )
    assert model.gibbs_risk_bound("lacasse3", X_unlabeled=fresh) == pytest.approx(
        bounds.gibbs_risk_from_c_bound(statistics, "lacasse3", **extra)
    )

    def pilot_says(X):
        return model._vote.voters.votes(X).product(model._vote.pilot_coef)[:, 0] > 0

    counts = [
        ((pilot_says(X[rows]) != y[rows]).sum(), 750),
        ((pilot_says(fresh) != model.predict(fresh)).sum(), 20_000),
    ]
    assert found["prior_disagreement"] == pytest.approx(
        sum(beta.isf(0.025, k + 1, m - k) for k, m in counts)
    )


def test_groups_count_once_however_large():
    groups = np.minimum(np.arange(900), 399)
    model = vote(certification="holdout", certification_size=0.99).fit(X, Y, groups=groups)
    rows = reserved_rows(model, 900, groups)
    wrong = model.margins(X[rows], Y[rows]) <= 0
    mean = np.mean([wrong[groups[rows] == group].mean() for group in set(groups[rows])])
    assert model.certificate_.inputs["error"] == pytest.approx(mean)
    assert 0 < bounds.kl_upper(mean, np.log(20) / 396) - model.certificate_.bound < 1e-3
    assert "a betting bound, on 396 groups" in str(model.certificate_)


def test_under_self_the_bound_rows_fit_the_weights_and_occam_pays_for_every_bit():
    model = vote(max_voters=3, certification="self")
    rows, y = reserved_rows(model, 900), Y.copy()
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
    certificate = vote("precomputed", objective="prior").fit(X_tied, Y).certificate_
    assert certificate.inputs["error"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("kind", "n_classes", "shape"),
    [
        ("stumps", 2, (1500, 4)),
        ("stumps", 3, (160, 30)),
        ("kernels", 2, None),
        ("AdaBoost", 3, None),
        ("list", 3, None),
        ("scores", 2, None),
    ],
)
def test_the_margin_bound_against_an_explicit_covariance(monkeypatch, kind, n_classes, shape):
    voters, X, y = (
        problem(kind, n_classes, n_rows=600)
        if shape is None
        else (Stumps(6), *blobs(*shape, n_classes, class_sep=3))
    )
    calls, measure = [], _margin._measure_grid
    monkeypatch.setattr(
        _margin, "_measure_grid", lambda *given: calls.append(given) or measure(*given)
    )
    model = vote(voters, alpha=0.05, certification="self").fit(X, y)
    ((bound_rows, prior, pilot_is_right),) = calls
    rows, coef = bound_rows.rows, bound_rows.coef
    size, n_scores = coef.shape

    to_u = (np.eye(size) + np.outer(np.eye(size)[0], prior.means)) / prior.scale[:, None]
    precision = (
        to_u.T
        @ ((prior.basis * prior.eigenvalues) @ prior.basis.T + prior.ridge * np.eye(size))
        @ to_u
    )
    precision = np.kron(precision, np.eye(n_scores))
    # Every lead is linear in the coefficients; these are its slopes.
    units = np.eye(coef.size).reshape(-1, size, n_scores)
    slopes = np.stack([leads(rows.votes.product(unit), rows.labels) for unit in units], axis=-1)
    exact = np.sqrt(
        np.einsum("nja,ab,njb->nj", slopes, np.linalg.inv(precision), slopes, optimize=True)
    )
    deviations = np.broadcast_to(prior.lead_deviations(rows.votes, rows.labels), exact.shape)
    assert (deviations >= exact * (1 - 1e-12)).all()
    assert_allclose(deviations, exact, rtol=1e-4)

    w, centre = coef.ravel(), prior.centre.ravel()
    w = w * (centre @ precision @ centre) / (centre @ precision @ w)
    grid, m = dataclasses.asdict(model._vote.evidence["margin"].margin), len(rows)
    log_xi = np.log(binom.pmf(np.arange(m + 1), m, np.arange(m + 1) / m).sum())

    def least(kept, delta):
        values = []
        for sigma in grid["noise_levels"]:
            radius = (
                (w - centre) @ precision @ (w - centre) / (2 * sigma**2)
                + log_xi
                + np.log(48 / delta)
            ) / m
            for t in grid["thresholds"]:
                ratios = np.divide(
                    slopes @ w, sigma * exact, out=np.full(exact.shape, -np.inf), where=exact > 0
                )
                q = np.mean(kept * np.minimum(norm.cdf(t - ratios).sum(axis=1), 1))

                def excess(p, q=q, radius=radius):
                    return rel_entr(q, p) + rel_entr(1 - q, 1 - p) - radius

                if q < 0.999 and excess(1 - 1e-12) > 0:
                    values.append(brentq(excess, q, 1 - 1e-12) / norm.cdf(t))
        return min(1, *values)

    assert model.pac_bound("margin") == pytest.approx(least(1, 0.05), abs=1e-4)
    n_wrong = (~pilot_is_right).sum()
    pilot_bound = beta.isf(0.025, n_wrong + 1, m - n_wrong) if n_wrong < m else 1
    residual = pilot_bound + least(pilot_is_right, 0.025)
    assert model.pac_bound("margin_residual") == pytest.approx(min(residual, 1), abs=1e-4)


def test_statistics_are_public_and_feed_the_pure_bounds():
    statistics = vote().fit(X, Y).statistics(X, Y)
    assert isinstance(statistics, VoteStatistics)
    assert bounds.germain2(statistics) >= statistics.c_bound >= 1 - vote().fit(X, Y).score(X, Y)
