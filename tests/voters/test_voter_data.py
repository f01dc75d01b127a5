"""What a voter says about itself as data must be what it does."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, loans, vote
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cbound_sklearn import Stumps, Trees


def answers(condition, X):
    """Apply a condition as a reader of its fields would."""
    column = X[condition.column]
    if column.dtype == "category":
        is_new = column.astype(object) == "new"
        found = column.isin(condition.levels) | (is_new & condition.unlisted)
    else:
        found = np.zeros(len(X), dtype=bool) if condition.cut is None else column > condition.cut
    return np.where(column.isna(), condition.missing, found)


@pytest.fixture(scope="module")
def tables():
    X, y = loans(900)
    new = loans(300, seed=1)[0]
    for name in ("purpose", "grade"):
        new[name] = new[name].cat.add_categories("new").mask(np.arange(300) % 9 == 0, "new")
    return X, y, new.mask(np.random.default_rng(0).random(new.shape) < 0.1)


def test_a_stump_votes_as_its_condition_says(tables):
    X, y, new = tables
    constant, _, *voters = vote(Stumps(n_thresholds=4)).fit(X, y).voters_
    assert (constant.columns, constant.cut, constant.levels) == ([], None, None)
    for voter in voters[::2]:
        (condition,) = voter.conditions
        assert (voter.columns, voter.cut) == ([condition.column], condition.cut)
        np.testing.assert_array_equal(voter(new) > 0, answers(condition, new), err_msg=str(voter))
    assert {voter.columns[0] for voter in voters} == set(X)
    assert {"car"} in [set(voter.levels) for voter in voters if voter.levels]


def test_the_answers_to_a_tree_s_conditions_settle_its_vote(tables):
    X, y, new = tables
    for voter in vote(Trees(max_depth=3, n_estimators=8)).fit(X, y).voters_:
        asked = [answers(condition, new) for condition in voter.conditions]
        assert pd.Series(voter(new)).groupby(asked).nunique().max() == 1
        assert set(voter.columns) == {condition.column for condition in voter.conditions}


def test_behind_steps_the_columns_are_their_outputs_and_other_voters_have_none():
    X, y = blobs()
    last = vote(make_pipeline(StandardScaler(), Stumps())).fit(X * 100, y).voters_[-1]
    assert last.columns == ["x4"]
    assert 1 < last.cut < 5
    member = vote([("linear", LogisticRegression())]).fit(X, y).voters_[0]
    assert (member.conditions, member.columns, member.cut, member.levels) == (None,) * 4
