"""`objective="auto"`: when it goes on to the one-sided loss, and how it sets classes apart."""

import numpy as np
import pytest
from helpers import assert_same_model, blobs, vote
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification

from benchmarks.accuracy import awkward
from cbound_sklearn import Stumps


def separable(n_rows, seed=0):
    X = np.random.default_rng(seed).integers(2, size=(n_rows, 8))
    return X, X @ 2 ** np.arange(8) > 100


def test_it_goes_on_where_that_helps_and_reaches_the_one_sided_optimum():
    X, y = separable(1500)
    model, plain = vote(tol=1e-10).fit(X, y), vote(objective="c_bound").fit(X, y)
    assert (model.objective_, plain.objective_) == ("one_sided", "c_bound")
    assert 1 - model.score(*separable(5000, 1)) < (1 - plain.score(*separable(5000, 1))) / 2
    assert_allclose(model.weights_, vote(objective="one_sided").fit(X, y).weights_, atol=1e-4)


def test_it_reaches_the_one_sided_optimum_of_weighted_classes(override):
    override("MOST_REMIXED_CLASSES", 2)  # "one_sided" never remixes
    X, y = separable(1500)
    y, weights = y + X[:, 7] * X[:, 6], np.random.default_rng(0).integers(4, size=1500)
    model = vote(tol=1e-12).fit(X, y, sample_weight=weights)
    exact = vote(objective="one_sided", tol=1e-12).fit(X, y, sample_weight=weights)
    assert model.objective_ == "one_sided"
    assert_allclose(model.decision_function(X), exact.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"alpha": 0}, {"max_voters": 3}], ids=str)
def test_it_is_the_plain_c_bound_on_noisy_data_or_with_a_penalty_given(options):
    X, y = separable(500) if options else blobs(flip_y=0.7)
    model = vote(**options).fit(X, y)
    assert model.objective_ == "c_bound"
    assert_same_model(model, vote(objective="c_bound", **options).fit(X, y))


def test_a_stream_keeps_to_the_c_bound():
    assert vote().partial_fit(*separable(1500), [False, True]).objective_ == "c_bound"


@pytest.mark.parametrize("route", ["holdout", "self", "stream"])
def test_ordered_classes_are_not_masked_and_the_vote_stays_additive(route):
    rng = np.random.default_rng(0)
    (X, y), test = awkward.ordered_classes(rng, 4000), awkward.ordered_classes(rng, 4000)
    if route == "stream":
        model = vote().partial_fit(X, y, range(5))
    else:
        model = vote(certification=route).fit(X, y)
    assert model.score(*test) > 0.85 > 0.7 > vote(objective="c_bound").fit(X, y).score(*test)
    assert_allclose(model.contributions(X).sum(axis=1), model.decision_function(X), atol=1e-12)
    assert model.predict_proba(test[0]).max(axis=1).mean() == pytest.approx(0.87, abs=0.04)


@pytest.mark.parametrize(
    ("problem", "most_error", "least_recall"),
    [
        (awkward.class_in_the_tail, 0.003, 0.75),
        (awkward.mostly_zeros, 0.025, 0.9),
        (awkward.many_levels, 0.09, 0.9),
    ],
)
def test_awkward_columns(problem, most_error, least_recall):
    error, recall = awkward.error_and_recall(vote(), problem, seed=7)
    assert error < most_error and recall > least_recall


def test_a_ridge_from_a_few_thresholds_gives_nearly_the_vote_of_the_whole_spectrum(override):
    X, y = blobs(6000, 12, flip_y=0.2, n_clusters_per_class=2)
    quick = vote(Stumps(), objective="c_bound").fit(X, y)
    override("_TALL", np.inf)
    whole = vote(Stumps(), objective="c_bound").fit(X, y)
    assert quick.alpha_ == pytest.approx(whole.alpha_, rel=0.6)
    assert 0 < np.abs(quick.predict_proba(X) - whole.predict_proba(X)).mean() < 0.01


@pytest.mark.parametrize("n_classes", [2, 10])
def test_on_many_rows_samples_guide_the_one_sided_loss_to_the_same_vote(n_classes, override):
    X, y = make_classification(
        26_000, 9, n_informative=7, n_classes=n_classes, class_sep=2.5, flip_y=0, random_state=0
    )
    whole = vote(Stumps(8), certification=None).fit(X, y)
    override("_LINE_ROWS", 1500)
    guided = vote(Stumps(8), certification=None).fit(X, y)
    plain = vote(Stumps(8), certification=None, objective="c_bound").fit(X, y)
    gaps = [np.abs(m.predict_proba(X) - whole.predict_proba(X)).mean() for m in (guided, plain)]
    assert guided.objective_ == "one_sided" and 0 < gaps[0] < gaps[1] / 4
