"""What must hold for every kind of voter, with the statistics recomputed from single voters."""

import pickle

import numpy as np
import pytest
from helpers import KINDS, assert_same_model, bound_rows_of, outputs, problem, vote
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom, entropy

from cbound_sklearn import VoteStatistics, bounds

pytestmark = pytest.mark.parametrize(("kind", "n_classes"), KINDS)
# Under "self" these are weighed on the bound rows alone.
MEMORISING = ("trees", "mixture", "forest", "extra trees", "bagged 1-NN", "list")
NAMES = ("gibbs_risk", "disagreement", "joint_error", "c_bound")


def plain_statistics(each, q, y, weights=None):
    kappa = 1 - 1 / each.shape[2]
    wrong = 1 - each[:, np.arange(len(y)), y]
    r = np.average(q @ wrong, weights=weights)
    e = np.average(np.einsum("a,b,an,bn->n", q, q, wrong, wrong, optimize=True), weights=weights)
    d = 1 - np.average(
        np.einsum("a,b,ank,bnk->n", q, q, each, each, optimize=True), weights=weights
    )
    return r, d, e, min(2 * (kappa - (kappa - r) ** 2 / (kappa - d)), 1)


@pytest.mark.sampled
def test_everything_follows_from_the_voters_and_their_weights(kind, n_classes):
    voters, X, y = problem(kind, n_classes)
    model = vote(voters).fit(X, y)
    q, each = model.weights_, outputs(model, X)
    assert q.min() >= 0 and each.min() >= -1e-12
    assert_allclose([q.sum(), model.prior_.sum(), *each.sum(axis=2).ravel()], 1)
    assert model.kl_divergence_ == pytest.approx(entropy(q, model.prior_))

    shares = np.tensordot(q, each, 1)
    expected = shares[:, 1] - shares[:, 0] if n_classes == 2 else shares
    assert_allclose(model.decision_function(X), expected, atol=1e-12)
    assert_array_equal(model.predict(X), shares.round(13).argmax(axis=1))
    assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))
    rivals = np.where(np.eye(n_classes)[y], -1, shares).max(axis=1)
    assert_allclose(model.margins(X, y), shares[np.arange(len(y)), y] - rivals, atol=1e-12)
    statistics = model.statistics(X, y)
    assert_allclose(
        [getattr(statistics, name) for name in NAMES], plain_statistics(each, q, y), atol=1e-7
    )

    repeats = np.tile(np.arange(len(y)), 100)
    gibbs_error = np.mean(model.predict_gibbs(X[repeats], random_state=0) != y[repeats])
    assert gibbs_error == pytest.approx(statistics.gibbs_risk, abs=0.015)


@pytest.mark.sampled
def test_attributes_and_bounds_use_the_rows_that_they_claim_under_self(kind, n_classes):
    voters, X, y = problem(kind, n_classes)
    # Weights send a forest down the split; two of the kinds cannot take them.
    weights = (
        None if kind in ("list", "bagged 1-NN") else np.random.default_rng(0).integers(1, 4, len(y))
    )
    model = vote(voters, certification="self").fit(X, y, sample_weight=weights)
    rows, q, each = bound_rows_of(model, len(y)), model.weights_, outputs(model, X)
    used = rows if kind in MEMORISING else np.arange(len(y))
    expected = plain_statistics(
        each[:, used], q, y[used], None if weights is None else weights[used]
    )
    assert_allclose([getattr(model, f"{name}_") for name in NAMES], expected, atol=1e-7)

    r, d, e, _ = plain_statistics(each[:, rows], q, y[rows])
    plain = VoteStatistics(
        gibbs_risk=r, disagreement=d, joint_error=e, n_samples=len(rows), n_classes=n_classes
    )
    options = {"kl": model.kl_divergence_, "delta": 0.3}
    found = model.pac_bounds(delta=0.3)
    for name in (
        "first_order",
        "lacasse1",
        "lacasse2",
        "germain1",
        "germain2",
        "tandem",
        "cctnd",
        "brier",
    ):
        assert found[name] == pytest.approx(getattr(bounds, name)(plain, **options), abs=1e-7)
    wrong = 1 - q @ each[:, rows, y[rows]]
    assert found["higher_order"] == pytest.approx(bounds.higher_order(wrong, **options), abs=2e-3)
    assert model.variance_bound(delta=0.3) == pytest.approx(
        bounds.lacasse2_variance(plain, **options)
    )
    assert model.gibbs_risk_bound(delta=0.3) == pytest.approx(
        bounds.gibbs_risk_interval(plain, **options)[1]
    )


@pytest.mark.sampled
def test_the_default_is_a_holdout_with_clopper_and_pearsons_bound(kind, n_classes):
    voters, X, y = problem(kind, n_classes)
    model = vote(voters).fit(X, y)
    assert_same_model(model, vote(voters, certification="holdout").fit(X, y))
    rows, certificate = bound_rows_of(model, len(y), n_columns=X.shape[1]), model.certificate_
    n_errors = (model.margins(X[rows], y[rows]) <= 0).sum()
    assert (certificate.method, certificate.n_samples, model.kl_divergence_) == (
        "binomial",
        len(rows),
        0,
    )
    assert binom.cdf(n_errors, len(rows), certificate.bound) == pytest.approx(0.05)
    found = model.pac_bounds()
    assert found["occam"] == certificate.bound == min(found.values())
    log_xi = np.log(
        binom.pmf(counts := np.arange(len(rows) + 1), len(rows), counts / len(rows)).sum()
    )
    assert found["margin"] == pytest.approx(
        bounds.kl_upper(n_errors / len(rows), (log_xi + np.log(20)) / len(rows))
    )


def test_only_stumps_and_trees_show_tables(kind, n_classes):
    voters, X, y = problem(kind, n_classes)
    model = vote(voters).fit(X, y)
    assert hasattr(model, "term_scores_") == (kind in ("stumps", "selection", "trees"))
    assert hasattr(model, "validation_score_") == (kind == "trees")


@pytest.mark.sampled
@pytest.mark.parametrize("objective", ["c_bound", "one_sided", "germain1"])
def test_max_voters(kind, n_classes, objective):
    voters, X, y = problem(kind, n_classes)
    model = vote(voters, max_voters=3, objective=objective).fit(X, y)
    assert 1 <= np.count_nonzero(model.weights_) <= 3
    assert model.score(X, y) > 1 / n_classes


def test_a_row_gets_the_same_vote_alone_and_after_pickling(kind, n_classes):
    voters, X, y = problem(kind, n_classes, n_rows=400)
    model = vote(voters).fit(X, y)
    restored = pickle.loads(pickle.dumps(model))
    alone = np.concatenate([restored.decision_function(X[[row]]) for row in range(5)])
    assert_allclose(alone, model.decision_function(X)[:5], atol=1e-14)
    assert restored.certificate_ == model.certificate_


@pytest.mark.sampled
def test_too_few_rows_certify_nothing_and_one_class_may_be_absent_from_the_prior(kind, n_classes):
    voters, X, y = problem(kind, n_classes, n_rows=60)
    few = np.unique(y, return_index=True)[1].tolist() + list(range(10, 15))
    model = vote(voters).fit(X[few], y[few])
    assert np.isfinite(model.predict_proba(X)).all()
    assert min(model.pac_bounds().values()) == model.certificate_.bound == 1

    model = vote(voters, certification="holdout")
    lone = bound_rows_of(model, 60)[0]
    y = np.where(np.arange(60) == lone, 0, np.maximum(y, 1))
    assert model.fit(X, y).predict_proba(X).shape == (60, n_classes)
    assert np.mean(model.predict(X) == 0) < 0.6
