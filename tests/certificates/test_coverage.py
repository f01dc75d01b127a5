"""Count violations where the true risk is known.

A holdout's bound is exact, so many fits show a δ that is off by half. The PAC-Bayes bounds have too
much slack for that: a few dozen fits expose only a leak, and their formulas are checked elsewhere.
Each count is also shown to fail on the fault that it looks for. Since a bound of 1 is never false,
the bounds must also lie near the risk where there is something to learn.
"""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from helpers import VOTERS, combinations, vote
from scipy.stats import beta, binom
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from benchmarks.data.known_risk import GRID, World, most_violations
from cbound_sklearn import Precomputed, Stumps, certify

DELTA = 0.05
N_FITS = 24
NOISE = World(2, 0)
# Of a certificate over the risk, from 1,500 rows. A vacuous one has 0.7 or more.
MOST_EXCESS = {"holdout": 0.06, "self": 0.2}


def limit(n_fits=N_FITS, delta=DELTA):
    """A bound that fails with probability exactly δ exceeds it once in a thousand times."""
    return most_violations(n_fits, delta, chance=1e-3)


def violations(fit_and_bound, n_fits=N_FITS):
    """Return the most violations by any one of the bounds that each fit gives."""
    false = Counter()
    for bounds, risk in map(fit_and_bound, range(n_fits)):
        false.update({name: int(bound < risk) for name, bound in bounds.items()})
    return max(false.values())


def fit_in_memory(model, X, y):
    return model.fit(X, y).certificate_


def fit_on_a_stream(model, X, y):
    model.partial_fit(X[:30], y[:30], [0, 1]).partial_fit(X[30:], y[30:])
    return model.certificate_


def fit_and_certify_on_fresh_rows(model, X, y):
    return certify(model.fit(X[:40], y[:40]), X[40:], y[40:], n_candidates=2)


@pytest.mark.parametrize(
    ("kind", "fit", "share"),
    [
        ("stumps", fit_in_memory, 1),
        pytest.param("kernels", fit_in_memory, 1, marks=pytest.mark.exhaustive),
        pytest.param("scores", fit_in_memory, 1, marks=pytest.mark.exhaustive),
        ("stumps", fit_on_a_stream, 1 / 6),
        ("stumps", fit_and_certify_on_fresh_rows, 1 / 2),
    ],
)
@pytest.mark.slow
def test_a_holdout_fails_as_often_as_its_delta_says_and_no_more(kind, fit, share):
    """Noise makes each leak as flattering as it can be, and the risk exactly ½."""
    (voters, as_input), n_fits, delta = VOTERS[2][kind], 600, 0.2
    n_false, chance, excess, variance = 0, 0.0, 0.0, 0.0
    for seed in range(n_fits):
        X, y = NOISE.sample(300, seed)
        model = vote(voters, alpha=1e-4, certification_size=0.5, random_state=seed)
        certificate = fit(model.set_params(delta=min(delta / share, 0.9)), as_input(X), y)
        n_false += certificate.bound < 0.5
        # The largest chance of failing that whole counts allow, without passing the share of δ.
        m = certificate.n_samples
        tails = binom.cdf(np.arange(m), m, 0.5)
        chance += tails[tails < certificate.delta * share].max() / n_fits
        excess, variance = excess + m * (certificate.inputs["error"] - 0.5), variance + m / 4
    assert binom.ppf(1e-4, n_fits, chance * 0.8) <= n_false <= most_violations(n_fits, chance)
    # All the fits' bound rows together show a leak that is far too small for the count.
    assert excess > -4 * np.sqrt(variance)


def measure(kind, options, world, n_rows):
    """Return the most violations by any bound, and the certificate's mean excess over the risk."""
    voters, as_input = VOTERS[world.n_classes][kind]
    excesses = []

    def run(seed):
        X, y = world.sample(n_rows, seed)
        model = vote(voters, delta=DELTA, random_state=seed, **options).fit(as_input(X), y)
        found = model.pac_bounds(X_unlabeled=as_input(world.sample(500, 1000 + seed)[0]))
        risk = world.risk(lambda X: model.predict(as_input(X)))
        excesses.append(model.certificate_.bound - risk)
        return found | {"certificate": model.certificate_.bound}, risk

    return violations(run), np.mean(excesses)


@pytest.mark.parametrize(
    ("kind", "options"), combinations(VOTERS[2], ["self", "holdout"], one_in=61)
)
@pytest.mark.slow
def test_combinations(kind, options):
    n_false, excess = measure(kind, options, World(2, 1.5), n_rows=1500)
    assert n_false <= limit()
    # Under "self" an objective brings its own bound, and some of the papers' are nearly vacuous.
    assert options["certification"] == "self" or excess < MOST_EXCESS["holdout"]


@pytest.mark.parametrize("kind", ["stumps", "trees", "AdaBoost", "list", "precomputed"])
@pytest.mark.slow
def test_the_pac_bayes_certificate_lies_near_the_risk(kind):
    n_false, excess = measure(kind, {"certification": "self"}, World(2, 1.5), n_rows=1500)
    assert n_false <= limit()
    assert excess < MOST_EXCESS["self"]


@pytest.mark.parametrize(
    "world",
    [NOISE, World(3, 0), pytest.param(World(3, 1.5), marks=pytest.mark.exhaustive)],
    ids=str,
)
@pytest.mark.parametrize("options", [{}, {"alpha": 0}], ids=str)
@pytest.mark.parametrize("kind", ["stumps", "kernels", "AdaBoost", "forest", "list"])
@pytest.mark.slow
def test_noise_and_memorising_voters(kind, options, world):
    n_false, _ = measure(kind, options | {"certification": "self"}, world, n_rows=150)
    assert n_false <= limit()


@pytest.mark.parametrize("certification", ["self", "holdout"])
def test_that_count_exposes_voters_that_have_seen_the_bound_rows(certification):
    def run(seed):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(150, 5)), rng.integers(2, size=150)
        forest = RandomForestClassifier(4, random_state=seed).fit(X, y)
        votes = np.column_stack([tree.predict(X) for tree in forest])
        model = vote(Precomputed(), certification=certification, delta=DELTA).fit(votes, y)
        return {"certificate": model.certificate_.bound}, 0.5

    assert violations(run, n_fits=limit() + 1) > limit()


@pytest.mark.parametrize("world", [World(2, 1.5, bias=7), World(2, 0, bias=2)], ids=str)
@pytest.mark.parametrize("kind", ["stumps", "kernels"])
@pytest.mark.slow
def test_a_rare_class(kind, world):
    assert 0.05 < world.chances[:, 1].mean() < 0.15
    for certification, most_excess in MOST_EXCESS.items():
        n_false, excess = measure(kind, {"certification": certification}, world, n_rows=1500)
        assert n_false <= limit()
        assert excess < most_excess


@pytest.mark.parametrize("alpha", ["auto", 0])
def test_interpolating_stumps_never_certify_noise(alpha):
    def run(seed):
        rng = np.random.default_rng(seed)
        model = vote(Stumps(8), alpha=alpha, delta=DELTA, certification="self").fit(
            rng.normal(size=(100, 40)), rng.integers(2, size=100)
        )
        return model.pac_bounds(), 0.5

    assert violations(run) <= limit()


@pytest.mark.slow
@pytest.mark.parametrize("leaky", [True, False])
def test_selection_ahead_of_the_fit_is_caught_and_selection_inside_it_is_not(leaky):
    def run(seed):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(200, 3000)), rng.integers(2, size=200)
        if leaky:
            model = vote(Stumps(4), delta=DELTA).fit(SelectKBest(k=50).fit_transform(X, y), y)
        else:
            model = vote(make_pipeline(SelectKBest(k=50), Stumps(4)), delta=DELTA).fit(X, y)
        return {"certificate": model.certificate_.bound}, 0.5

    assert (violations(run) > limit()) == leaky


@pytest.mark.parametrize("grouped", [True, False])
@pytest.mark.parametrize("certification", ["self", "holdout"])
def test_repeated_rows_are_covered_with_and_without_groups(grouped, certification):
    """Taken for independent rows, they would get a bound of about 0.05."""

    def run(seed):
        rng = np.random.default_rng(seed)
        rows = np.repeat(np.arange(60), 5)
        X, y = rng.normal(size=(60, 5))[rows], rng.integers(2, size=60)[rows]
        model = vote(
            KNeighborsClassifier(1), certification=certification, delta=DELTA, random_state=seed
        )
        certificate = model.fit(X, y, groups=rows if grouped else None).certificate_
        assert not certificate.withheld
        return {"certificate": certificate.bound}, 0.5

    assert violations(run) <= limit()


@pytest.mark.parametrize("pays", [True, False])
@pytest.mark.slow
def test_a_search_must_pay_for_its_choice(pays):
    def run(seed):
        X, y = NOISE.sample(100, seed)
        search = GridSearchCV(
            vote(certification="holdout", delta=0.15, alpha=1.0),
            {"random_state": range(12)},
            scoring=lambda model, X, y: -model.certificate_.bound,
            cv=[(np.arange(100), np.arange(100))],
        ).fit(X, y)
        certificate = search.best_estimator_.certificate_
        unpaid = replace(certificate, n_candidates=1).recompute()
        return {"certificate": certificate.bound if pays else unpaid}, 0.5

    assert (violations(run) <= limit(delta=0.15)) == pays


@pytest.mark.slow
@pytest.mark.parametrize("pays", [True, False])
def test_a_stream_may_be_stopped_at_its_best_bound(pays):
    n_fits, delta = 80, 0.25

    def as_if_it_were_the_only_call(certificate):
        if not certificate.n_samples:
            return 1.0
        n_errors = round(certificate.inputs["error"] * certificate.n_samples)
        return beta.isf(delta, n_errors + 1, certificate.n_samples - n_errors)

    def run(seed):
        model = vote(delta=delta, random_state=seed)
        bounds = []
        for call in range(8):
            certificate = model.partial_fit(*NOISE.sample(60, [seed, call]), [0, 1]).certificate_
            bounds.append(certificate.bound if pays else as_if_it_were_the_only_call(certificate))
        return {"certificate": min(bounds)}, 0.5

    assert (violations(run, n_fits) <= limit(n_fits, delta)) == pays


@pytest.mark.slow
def test_per_class_bounds_hold_together():
    world = World(3, 1.5)
    model = KNeighborsClassifier(3).fit(*world.sample(100, 999))
    confusion = np.eye(3)[model.predict(GRID)].T @ world.chances / len(GRID)
    right = np.diag(confusion)
    n_false = 0
    for seed in range(200):
        found = certify(model, *world.sample(150, seed), delta=0.5, per_class=True)
        claims = [1 - found.bound, *found.recall.values(), *found.precision.values()]
        n_false += (
            claims > np.r_[right.sum(), right / confusion.sum(0), right / confusion.sum(1)]
        ).any()
    assert 10 < n_false <= most_violations(200, 0.5)
