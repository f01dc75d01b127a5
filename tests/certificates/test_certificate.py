"""The certificate, the estimator's bound methods, and the margin and Occam bounds behind them."""

import dataclasses
import json

import numpy as np
import pytest
from helpers import blobs, bound_rows, problem, vote
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import beta, binom, norm

from cbound_sklearn import Certificate, Stumps, VoteStatistics, bounds
from cbound_sklearn._certificates._wording import percent
from cbound_sklearn._fit import _finish
from cbound_sklearn._matrices._matrix import leads

X, Y = blobs(900, flip_y=0.05)
UNLABELED = blobs(900, flip_y=0.05)[0] + 0.01


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("stumps", {}),
        ("stumps", {"alpha": 0.1}),
        ("forest", {}),
        ("AdaBoost", {"alpha": 0}),
        ("list", {"certification": "holdout"}),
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
        f"With 95% confidence, this model's error is at most {percent(certificate.bound)}."
    )
    assert all(
        part in text
        for part in ("occam", "180 rows", "independent", "No earlier step", "certify(model)")
    )
    assert (percent(0.12341), percent(0.12349, up=False)) == ("12.4%", "12.3%")


@pytest.mark.parametrize(
    ("options", "data", "reason"),
    [
        ({}, (X[:20], Y[:20]), "too few rows"),
        ({}, (X, np.arange(900) % 2), "Label noise"),
        ({"voters": "precomputed_scores", "objective": "tandem"}, (X / 99, Y), "disagreement"),
        ({"alpha": 0}, (X, Y), "certification='holdout'"),
    ],
)
def test_a_loose_one_says_why(options, data, reason):
    assert reason in " ".join(vote(**options).fit(*data).certificate_.notes)


def test_methods_that_do_not_apply_list_those_that_do():
    model = vote().fit(X, Y)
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
    model = vote(voters, alpha=0.01).fit(X, y)
    rows = bound_rows(model, 3000)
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

    def prior_says(X):
        return model._vote.voters.votes(X).product(model._vote.prior_coef)[:, 0] > 0

    counts = [
        ((prior_says(X[rows]) != y[rows]).sum(), 750),
        ((prior_says(fresh) != model.predict(fresh)).sum(), 20_000),
    ]
    assert found["prior_disagreement"] == pytest.approx(
        sum(beta.isf(0.025, k + 1, m - k) for k, m in counts)
    )


def test_groups_count_once_however_large():
    groups = np.minimum(np.arange(900), 399)
    model = vote(certification="holdout", certification_size=0.99).fit(X, Y, groups=groups)
    rows = bound_rows(model, 900, groups)
    wrong = model.margins(X[rows], Y[rows]) <= 0
    mean = np.mean([wrong[groups[rows] == group].mean() for group in set(groups[rows])])
    assert model.certificate_.bound == pytest.approx(bounds.kl_upper(mean, np.log(20) / 396))
    assert "396 groups" in str(model.certificate_)


def test_the_bound_rows_correct_the_prior_when_that_is_worth_its_price():
    model = vote()
    rows, y = bound_rows(model, 900), Y.copy()
    y[rows[X[rows, 0] > 0]] = 2
    certificate = model.fit(X, y).certificate_
    n_errors, nats = (model.margins(X[rows], y[rows]) <= 0).sum(), certificate.inputs["code_length"]
    assert nats > 3 and not np.array_equal(model._vote.coef, model._vote.prior_coef)
    assert binom.logcdf(n_errors, 180, certificate.bound) == pytest.approx(np.log(0.05) - nats)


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
    calls, gather = [], _finish.margin_evidence
    monkeypatch.setattr(
        _finish, "margin_evidence", lambda *given: calls.append(given) or gather(*given)
    )
    model = vote(voters, alpha=0.05).fit(X, y)
    ((rows, _, prior, coef, prior_is_right),) = calls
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
    grid, m = model._vote.evidence["margin"], len(rows)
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
    n_wrong = (~prior_is_right).sum()
    residual = beta.isf(0.025, n_wrong + 1, m - n_wrong) + least(prior_is_right, 0.025)
    assert model.pac_bound("margin_residual") == pytest.approx(min(residual, 1), abs=1e-4)


def test_statistics_are_public_and_feed_the_pure_bounds():
    statistics = vote().fit(X, Y).statistics(X, Y)
    assert isinstance(statistics, VoteStatistics)
    assert bounds.germain2(statistics) >= statistics.c_bound >= 1 - vote().fit(X, Y).score(X, Y)
