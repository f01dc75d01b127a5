"""Trees: their vote against a plain one, what they can learn, and how they are read."""

import pickle
import re
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, reserved_rows, vote
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cbound_sklearn import Trees, certify
from cbound_sklearn._tables._terms import curves_and_pairs
from cbound_sklearn._voters._trees import _grower as _features
from cbound_sklearn._voters._trees import _grower as _growth
from cbound_sklearn._voters._trees import _grower as _recipe
from cbound_sklearn._voters._trees._predictor import Forest, TreeVotes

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
def large(monkeypatch):
    """Send a few thousand rows down the path of a million."""
    monkeypatch.setattr(_recipe, "_FOLDED_ROWS", 500)
    monkeypatch.setattr(_growth, "_BLOCK_ROWS", 700)
    monkeypatch.setattr(_recipe, "_FEW_OF_A_CLASS", 0)


@pytest.mark.parametrize(("n_scores", "n_folds"), [(1, 1), (1, 3), (3, 1), (3, 3)])
@pytest.mark.parametrize("n_rows", [40, 7000])
def test_the_vote_matrix_against_walking_each_tree(n_scores, n_folds, n_rows):
    rng = RNG(0)
    codes, features = (
        rng.integers(9, size=(4, n_rows), dtype=np.uint8),
        rng.integers(4, size=(6, 3)),
    )
    masks = np.arange(256) > rng.integers(-1, 9, size=(6, 3, 1))
    masks[::2, 1] = rng.random((3, 256)) < 0.5
    steps = rng.normal(size=(6, 8, n_scores)).astype(np.float16)
    forest, row_folds = (
        Forest.of(features, np.packbits(masks, axis=2), steps),
        rng.integers(n_folds, size=n_rows),
    )
    tree_folds, outputs = np.arange(6) % n_folds, forest.outputs
    assert_allclose(
        np.abs(outputs if n_scores == 1 else outputs.clip(max=0)).max((1, 2)), 1 / n_scores
    )
    plain = np.array(
        [
            outputs[t, sum(masks[t, k][codes[features[t, k]]] << 2 - k for k in range(3))]
            * (n_folds * (row_folds == tree_folds[t]))[:, None]
            for t in range(6)
        ]
    )
    votes = TreeVotes(forest, codes, row_folds, tree_folds, n_folds)
    coef, values, weights = rng.random((6, 1)), rng.normal(size=plain.shape[1:]), rng.random(n_rows)
    assert_allclose(votes.product(coef), np.tensordot(coef[:, 0], plain, 1), atol=1e-12)
    assert_allclose(votes.transposed_product(values)[:, 0], np.tensordot(plain, values, 2))
    assert_allclose(
        votes.gram(weights), np.einsum("ank,bnk,n->ab", plain, plain, weights), atol=1e-9
    )
    some = votes.take(slice(5)).stack([votes.take(np.array([9]))]).select(np.array([1, 4]))
    assert_allclose(
        some.product(coef[:2]),
        np.tensordot(coef[:2, 0], plain[[1, 4]], 1)[[*range(5), 9]],
        atol=1e-12,
    )


@pytest.mark.parametrize("n_classes", [2, pytest.param(3, marks=pytest.mark.exhaustive)])
def test_they_learn_interactions_sets_of_levels_and_gaps_and_stop_by_themselves(n_classes):
    model, test = vote(Trees()).fit(*messy(1200, n_classes)), messy(4000, n_classes, seed=1)
    error = 1 - model.score(*test)
    assert error < 0.05 < 0.15 < 1 - vote().fit(*messy(1200, n_classes)).score(*test)
    assert error < model.certificate_.bound < 0.1 and model.objective_ == "one_sided"
    assert model.n_iter_ < 700 and "town in {p, r, w}" in " ".join(map(str, model.voters_))
    chances = model.predict_proba(test[0])
    assert chances.max(axis=1).mean() == pytest.approx(1 - error, abs=0.03)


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
    model = vote(Trees(n_estimators=30), certification=None)
    assert model.fit(X, y).c_bound_ > 0.85, "exact copies need no groups"
    X = X + RNG(2).normal(scale=1e-6, size=X.shape)
    assert model.fit(X, y, groups=groups).c_bound_ > 0.85 > 0.75 > model.fit(X, y).c_bound_
    assert model.c_bound_ == model.fit(X, y, groups=0 * groups).c_bound_


def test_large_data_gets_two_models_that_see_every_block_and_no_reserved_row(large):
    X, y = messy(3000)
    X, y = X.iloc[np.argsort(y)], np.sort(y)
    model = vote(Trees(n_estimators=60)).fit(X, y)
    assert (
        len(model.weights_) // 2 == model.n_iter_ <= 60 and model.score(*messy(2000, seed=1)) > 0.94
    )
    rows, changed = reserved_rows(model, 3000), X.copy()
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


def test_sparse_equals_dense_and_of_too_many_columns_the_telling_ones_are_kept(monkeypatch):
    monkeypatch.setattr(_features, "_MOST_COLUMNS", 30)
    X = sparse.random_array((800, 300), density=0.1, rng=0, format="csr")
    y = X[:, [250, 270, 290]].sum(axis=1) > 0
    thin, dense = (vote(Trees(n_estimators=20)).fit(each, y) for each in (X, X.toarray()))
    assert_array_equal(thin.predict_proba(X.toarray()), dense.predict_proba(X))
    assert thin.score(X, y) > 0.99 and thin.feature_importances_[[250, 270, 290]].sum() > 0.9
    assert_allclose(thin.contributions(X[:5]).sum(axis=1), thin.decision_function(X[:5]))


@pytest.mark.parametrize("n_rows", [1, 3000])
def test_predict_is_exactly_the_vote_that_was_certified_also_on_gaps_that_fit_never_saw(n_rows):
    model, X = vote(Trees(n_estimators=8)).fit(*messy(500)), messy(3000, seed=1)[0]
    X.loc[::3, "a"], X.loc[1::7, "b"], X.loc[::50, "town"] = np.nan, np.inf, np.nan
    certified = model._vote.voters.votes(X).product(model._vote.coef)[:n_rows, 0]
    assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(X[:n_rows]), certified)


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


def holds(condition, name, value):
    """Read a condition as a person would."""
    if "≠" in condition:
        return value != condition.split()[-1]
    parts = condition.replace("≤", "<=").split(" or ")
    if pd.isna(value):
        return any(part.endswith("missing") for part in parts)
    if isinstance(value, str):
        return value in re.findall(r"\w+", parts[0])[1:]
    tests = [part.replace("is present", "> -9") for part in parts if "missing" not in part]
    return any(eval(test, {name: value}) for test in tests)


@pytest.mark.parametrize(("depth", "n_classes"), [(1, 2), (1, 3), (2, 2), (2, 3)])
def test_shallow_trees_are_a_sum_of_curves_and_pair_tables_read_by_their_words(depth, n_classes):
    X, y = messy(500, n_classes)
    model = vote(Trees(depth, n_estimators=25), certification=None).fit(X, y)
    tables = model.pair_tables()
    curves = curves_and_pairs(model._vote.tables())[0].contributions(X, None).squeeze()
    assert_allclose(curves[:, :-1].mean(axis=0), 0, atol=1e-9)
    total = curves.sum(axis=1)[:40]
    for (first, second), table in tables.items():
        for row in range(40):
            (i,) = [i for i, c in enumerate(table["rows"]) if holds(c, first, X[first][row])]
            (j,) = [j for j, c in enumerate(table["columns"]) if holds(c, second, X[second][row])]
            total[row] += table["values"][i, j]
    assert_allclose(total, model.decision_function(X[:40]), atol=1e-9)
    assert ("a", "b") in list(tables)[:2] if depth == 2 else not tables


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
