"""The bounds that rest on the pilot vote, against explicit formulas."""

import dataclasses

import numpy as np
import pytest
from helpers import blobs, bound_rows_of, problem, vote
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import beta, binom, norm

from cbound_sklearn import Stumps, bounds
from cbound_sklearn._fit._papers import _margins
from cbound_sklearn._linear._matrices import leads


def test_bounds_from_unlabelled_rows():
    voters, X, y = problem("AdaBoost", 2, n_rows=3000)
    fresh = problem("AdaBoost", 2, n_rows=20_000, seed=1)[1]
    model = vote(voters, alpha=0.01, certification="self").fit(X, y)
    rows = bound_rows_of(model, 3000)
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
    calls, measure = [], _margins._measure_grid
    monkeypatch.setattr(
        _margins, "_measure_grid", lambda *given: calls.append(given) or measure(*given)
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
    grid, m = dataclasses.asdict(model._vote.samples[0].evidence["margin"].margin), len(rows)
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
