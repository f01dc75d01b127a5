"""The public arrays, read as the manual says, are the model."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, shop_visits, vote
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cbound_sklearn import Stumps, Trees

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


def bins_of(column, bins):
    if isinstance(bins, list):
        found = [bins.index(level) if level in bins else -2 for level in column.fillna(bins[0])]
    else:
        found = np.searchsorted(bins, column.to_numpy())
    return np.where(column.isna(), -1, found)


def rebuilt(model, X):
    bins = [bins_of(X[name], own) for name, own in zip(X, model.bins_, strict=True)]
    bins += list(model.derived_bins(X).T)
    terms = zip(model.term_features_, model.term_bins_, model.term_scores_, strict=True)
    return model.intercept_ + sum(
        scores[tuple(index[bins[j]] for j, index in zip(features, indices, strict=True))]
        for features, indices, scores in terms
    )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("voters", [Stumps(), Trees(1), Trees(2), Trees(n_estimators=9)], ids=repr)
def test_the_terms_add_up_to_the_vote(voters, n_classes):
    model, X = vote(voters).fit(*table(500, n_classes)), table(300, 2, "pqrstu")[0]
    X.loc[::9, "plain"] = np.nan
    assert_allclose(rebuilt(model, X), model.decision_function(X), atol=1e-12)


def test_the_terms_add_up_with_derived_columns():
    model = vote(Trees(n_estimators=25)).fit(*shop_visits(9000))
    X = shop_visits(300, seed=1, n_shops=70)[0]
    assert max(map(max, model.term_features_)) >= X.shape[1] + 2
    assert_allclose(rebuilt(model, X), model.decision_function(X), atol=1e-12)


def test_the_terms_of_stumps_are_their_contributions_and_changing_them_changes_no_model():
    X, y = table(500, 2)
    model = vote().fit(X, y)
    expected = model.contributions(X)
    assert model.term_features_ == [(j,) for j in range(len(model.term_names_))]
    assert_allclose(model.term_scores_[1][bins_of(X.gappy, model.bins_[1])], expected[:, 1])
    model.term_scores_[0][:], model.bins_[0][:], model.intercept_[:] = 0, 0, 9
    assert_array_equal(model.contributions(X), expected)


def test_behind_steps_the_bins_are_those_of_their_outputs():
    X, y = blobs()
    model = vote(make_pipeline(StandardScaler(), Trees(3, n_estimators=5)), certification=None)
    model.fit(X, y)
    scaled = pd.DataFrame(StandardScaler().fit_transform(X))
    assert_allclose(rebuilt(model, scaled), model.decision_function(X), atol=1e-12)
    assert model.n_iter_ == 5 == len(model.validation_score_) - 1


def test_trees_of_format_2_show_their_tables_and_an_empty_curve():
    model = pickle.loads((Path(__file__).parents[1] / "saved/format_2/trees.pickle").read_bytes())
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)))
    assert_allclose(rebuilt(model, X), model.decision_function(X.to_numpy()), atol=1e-12)
    assert not len(model.validation_score_)
