"""The predictor of trees against walking each tree, and against what a fit certifies."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from helpers import vote
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import log_loss

from cbound_sklearn import Trees
from cbound_sklearn._tables._pairs import curves_and_pairs
from cbound_sklearn._voters._trees import _coding
from cbound_sklearn._voters._trees._booster import Booster
from cbound_sklearn._voters._trees._forest import Forest
from cbound_sklearn._voters._trees._votes import TreeVotes

RNG = np.random.default_rng


def messy(n_rows, n_classes=2, seed=0):
    """The label needs two numbers together, a set of levels, and whether a value is missing."""
    rng = RNG(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "gappy"])
    X["town"] = pd.Categorical(rng.choice(list("pqrstuvw"), n_rows))
    X.loc[rng.random(n_rows) < 0.2, "gappy"] = np.nan
    y = 1 * (X.a * X.b > 0) + X.town.isin(list("prw")) + X.gappy.isna()
    return X, np.minimum(y.to_numpy(), n_classes - 1)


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


def test_sparse_equals_dense_and_of_too_many_columns_the_telling_ones_are_kept(monkeypatch):
    monkeypatch.setattr(_coding, "_MOST_TREE_COLUMNS", 30)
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


SIZES = pd.CategoricalDtype(["small", "medium", "large"], ordered=True)


def table(n_rows, n_classes, towns="pqrst"):
    rng = np.random.default_rng(n_rows)
    X = pd.DataFrame(
        {
            "plain": rng.normal(size=n_rows),
            "gappy": np.where(rng.random(n_rows) < 0.2, np.nan, rng.integers(9, size=n_rows)),
            "town": rng.choice([*towns, None], n_rows),
            "size": pd.Categorical.from_codes(rng.integers(-1, 3, n_rows), dtype=SIZES),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(90, size=n_rows), "D"),
            "huge": 2**60 + rng.integers(50, size=n_rows),
            "constant": 1.0,
        }
    )
    signal = X.plain + (X.gappy > 4) + (X.town == "q") + X["size"].cat.codes + X.day.dt.month
    return X, pd.qcut(signal + (X.huge > 2**60 + 20), n_classes, labels=False)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_held_out_curve_is_the_loss_of_the_votes_on_rows_that_they_did_not_see(n_classes):
    X, y = table(9000, n_classes)
    model = vote(Trees(), certification=None).fit(X[:4000], y[:4000])
    curve = model.validation_score_
    assert len(curve) == model.n_iter_ + 1 == len(model.weights_) // 5 + 1
    assert curve[0] == pytest.approx(-np.log(n_classes), abs=0.01)
    assert curve.argmax() > model.n_iter_ / 2
    # On new rows, the average of five refitted models does a little better than each.
    assert 0.6 < log_loss(y[4000:], model.predict_proba(X[4000:])) / -curve[-1] < 1.05
    assert_array_equal(pickle.loads(pickle.dumps(model)).validation_score_, curve)


def test_leaves_that_are_refitted_on_all_the_rows_predict_better(monkeypatch):
    def mean_loss():
        models = (vote(Trees(), certification=None).fit(*messy(300, 3, seed)) for seed in range(8))
        X, y = messy(3000, 3, seed=99)
        return np.mean([log_loss(y, model.predict_proba(X)) for model in models])

    refitted = mean_loss()
    monkeypatch.setattr(Booster, "refit_leaves", lambda self, n_trees: None)
    assert refitted < 0.99 * mean_loss()
