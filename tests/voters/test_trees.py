"""Trees: their vote against a plain one, what they can learn, and how they are read."""

import re
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, bound_rows_of, vote
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cbound_sklearn import Trees, certify

RNG = np.random.default_rng


def messy(n_rows, n_classes=2, seed=0):
    """The label needs two numbers together, a set of levels, and whether a value is missing."""
    rng = RNG(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "gappy"])
    X["town"] = pd.Categorical(rng.choice(list("pqrstuvw"), n_rows))
    X.loc[rng.random(n_rows) < 0.2, "gappy"] = np.nan
    y = 1 * (X.a * X.b > 0) + X.town.isin(list("prw")) + X.gappy.isna()
    return X, np.minimum(y.to_numpy(), n_classes - 1)


@pytest.fixture
def large(override):
    """Send a few thousand rows down the path of a million."""
    override("_FOLDED_ROWS", 500)
    override("_BLOCK_ROWS", 700)
    override("_FEW_OF_A_CLASS", 0)


@pytest.mark.parametrize("n_classes", [2, pytest.param(3, marks=pytest.mark.exhaustive)])
def test_they_learn_interactions_sets_of_levels_and_gaps_and_stop_by_themselves(n_classes):
    model, test = vote(Trees()).fit(*messy(1200, n_classes)), messy(4000, n_classes, seed=1)
    error = 1 - model.score(*test)
    assert error < 0.05 < 0.15 < 1 - vote().fit(*messy(1200, n_classes)).score(*test)
    assert error < model.certificate_.bound < 0.1 and model.objective_ == "log_loss"
    assert model.n_iter_ < 700 and "town in {p, r, w}" in " ".join(map(str, model.voters_))
    chances = model.predict_proba(test[0])
    assert chances.max(axis=1).mean() == pytest.approx(1 - error, abs=0.03)


@pytest.mark.parametrize("objective", ["c_bound", "one_sided"])
def test_a_named_objective_weighs_them_again_and_lowers_their_c_bound(objective):
    X, y = blobs(3000, class_sep=1.5, flip_y=0.05)
    grown, weighed = (vote(Trees(), objective=each).fit(X, y) for each in ("auto", objective))
    assert weighed.objective_ == objective and weighed.c_bound_ < grown.c_bound_


@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_that_are_worked_out_again_equal_those_that_are_kept(large, override, n_classes):
    X, y = messy(3000, n_classes)
    kept = vote(Trees(n_estimators=120, learning_rate=0.05)).fit(X, y)
    override("_FEW_BYTES", 0)
    forgetful = vote(Trees(n_estimators=120, learning_rate=0.05)).fit(X, y)
    assert kept.n_iter_ == 120
    assert_array_equal(forgetful.predict_proba(X), kept.predict_proba(X))


def test_a_large_table_gets_rounds_for_as_long_as_they_pay():
    rng = RNG(0)
    X = rng.random((20_000, 4))
    hard = np.sin(15 * X[:, 0] * X[:, 1] + 9 * X[:, 2]) > 0
    easy = rng.random(20_000) < X[:, 0]
    model = vote(Trees(derived_columns=False), certification=None)
    assert model.fit(X, hard).n_iter_ > 200 > 60 > model.fit(X, easy).n_iter_


def test_on_noise_they_stop_at_once_and_c_bound_is_not_flattered():
    X, y = RNG(0).normal(size=(600, 5)), RNG(1).integers(2, size=600)
    model = vote(Trees(), certification=None).fit(X, y)
    assert len(model.weights_) < 100 and model.c_bound_ > 0.98
    assert np.abs(model.predict_proba(X) - 0.5).max() < 0.1


@pytest.mark.parametrize("n_rows", [400, 2500])
def test_groups_are_held_out_whole(large, n_rows):
    """A row's copies would give its label away."""
    groups = np.arange(n_rows) // 5
    X, y = RNG(0).normal(size=(n_rows, 4))[groups], RNG(1).integers(2, size=n_rows)[groups]
    model = vote(Trees(n_estimators=100), certification=None)
    assert model.fit(X, y).c_bound_ > 0.85, "exact copies need no groups"
    X = X + RNG(2).normal(scale=1e-6, size=X.shape)
    assert model.fit(X, y, groups=groups).c_bound_ > 0.85 > 0.75 > model.fit(X, y).c_bound_
    assert model.c_bound_ == model.fit(X, y, groups=0 * groups).c_bound_


def test_large_data_gets_two_models_that_see_every_block_and_no_bound_row(large):
    X, y = messy(3000)
    X, y = X.iloc[np.argsort(y)], np.sort(y)
    model = vote(Trees(n_estimators=60)).fit(X, y)
    assert (
        len(model.weights_) // 2 == model.n_iter_ <= 60 and model.score(*messy(2000, seed=1)) > 0.94
    )
    rows, changed = bound_rows_of(model, 3000), X.copy()
    changed.iloc[rows, 0], y[rows] = np.nan, 1 - y[rows]
    assert_array_equal(
        vote(Trees(n_estimators=60)).fit(changed, y).predict_proba(X), model.predict_proba(X)
    )


@pytest.mark.parametrize("n_rows", [400, 2500])
def test_the_number_of_threads_changes_nothing_and_progress_is_shown(large, n_rows, capsys):
    X, y = messy(n_rows, 3)
    one, many = (vote(Trees(n_estimators=15), n_jobs=n, verbose=n - 1).fit(X, y) for n in (1, 3))
    assert_array_equal(one.weights_, many.weights_)
    assert_array_equal(one.predict_proba(X), many.predict_proba(X))
    assert re.findall(r"round (\d+) of at most 15", capsys.readouterr().out) == ["10", "15"]


def test_weights_move_the_vote_and_a_common_factor_does_not():
    X, y = blobs(600, weights=[0.9], class_sep=0.5, flip_y=0)
    trees, weights = Trees(n_estimators=20), np.where(y, 9.0, 1.0)
    plain, heavy, scaled = (vote(trees).fit(X, y, w) for w in (None, weights, 1e-7 * weights))
    assert heavy.predict(X)[y == 1].mean() > plain.predict(X)[y == 1].mean() + 0.15
    assert_array_equal(heavy.predict_proba(X), scaled.predict_proba(X))


@pytest.mark.parametrize("usual", ["no", "yes"])
def test_a_new_level_or_gap_beside_two_levels_is_taken_for_the_commoner(usual):
    y = np.arange(200) % 4 == 0
    X = pd.DataFrame({"flag": np.where(y, {"no": "yes", "yes": "no"}[usual], usual)})
    model = vote(Trees(n_estimators=5)).fit(X, y)
    assert len(set(model.decision_function(pd.DataFrame({"flag": [usual, "maybe", None]})))) == 1


def test_a_scaler_before_them_changes_nothing_so_certify_accepts_it():
    X, y = blobs()
    scaled = make_pipeline(StandardScaler(), vote(Trees(n_estimators=10))).fit(X, y)
    plain = vote(Trees(n_estimators=10)).fit(X, y)
    assert_array_equal(scaled[-1].weights_, plain.weights_)
    assert certify(scaled).bound == plain.certificate_.bound


@pytest.mark.parametrize(("depth", "n_classes"), [(1, 2), (2, 3), (6, 2), (8, 3)])
def test_contributions_are_shapley_values_by_brute_force(depth, n_classes):
    X, y = messy(150, n_classes)
    weights = RNG(0).integers(1, 4, 150)
    model = vote(Trees(depth, n_estimators=4), certification=None).fit(X, y, weights)
    rows, names = messy(3, seed=5)[0], list(X)
    for row, found in enumerate(model.contributions(rows)):
        worth = {}
        for known in (c for size in range(5) for c in combinations(names, size)):
            hybrid = X.assign(**{name: rows[name].iloc[[row] * 150].array for name in known})
            worth[frozenset(known)] = np.average(model.decision_function(hybrid), 0, weights)
        expected = [
            sum((worth[s | {n}] - worth[s]) / (4 * comb(3, len(s))) for s in worth if n not in s)
            for n in names
        ]
        assert_allclose(found, [*expected, worth[frozenset()]], atol=1e-7)


def test_contributions_are_the_same_for_one_row_for_many_and_with_no_room_to_keep_any(override):
    X, y = messy(400, 3)
    model = vote(Trees(n_estimators=6)).fit(X, y)
    one_by_one = np.vstack([model.contributions(X[row : row + 1]) for row in range(9)])
    assert_array_equal(model.contributions(X)[:9], one_by_one)
    override("_KEPT_VALUES", 5000)
    assert_allclose(model.fit(X, y).contributions(X)[:9], one_by_one, atol=1e-15)


@pytest.mark.parametrize(
    "options",
    [
        {"max_depth": 0},
        {"max_depth": 9},
        {"max_depth": None},
        {"n_estimators": 0},
        {"n_estimators": "many"},
        {"learning_rate": 0},
        {"learning_rate": 1.5},
        {"categorical_features": [7]},
        {"derived_columns": "yes"},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        vote(Trees(**options)).fit(*blobs())


def test_what_they_cannot_do_is_refused():
    model = vote(Trees(3, n_estimators=2)).fit(*blobs())
    assert not hasattr(model, "partial_fit")
    with pytest.raises(ValueError, match="max_depth=2"):
        model.pair_tables()


@pytest.mark.parametrize("seed", range(4))
def test_statistics_stay_in_range_when_one_fold_holds_most_of_the_weight(seed):
    """Out of fold a tree counts five times, which is more than a true vote could."""
    X, y = blobs(200, class_sep=3, seed=seed)
    model = vote(Trees(n_estimators=3), objective="one_sided", max_voters=1).fit(X, y)
    assert 0 <= model.disagreement_ <= 0.5 and 0 <= model.gibbs_risk_ <= 0.5
