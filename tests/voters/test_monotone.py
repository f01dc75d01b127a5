"""A constrained feature moves the vote one way only, exactly, however the vote was fitted."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from helpers import OBJECTIVES, blobs, vote
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.accuracy.monotone import sample
from cbound_sklearn import Stumps, Trees

RNG = np.random.default_rng
DIRECTIONS = [1, -1, 0, 1]
GRID = np.linspace(-4, 4, 161)


def wavy(n_rows=600, shift=0.0):
    """The first two columns mostly go their way, and the last goes against its constraint."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4))
    odds = X[:, 0] + 2 * np.sin(4 * X[:, 0]) - X[:, 1] + X[:, 2] ** 2 - 1 - X[:, 3] + shift
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, odds > rng.logistic(size=n_rows)


def steps(model, column):
    """Return how the vote and the probability change along a column, on a few rows."""
    rows = np.repeat(wavy()[0][:5], len(GRID), axis=0)
    rows[:, column] = np.tile(GRID, 5)
    outputs = model.decision_function(rows), model.predict_proba(rows)[:, 1]
    return np.diff(np.reshape(outputs, (-1, len(GRID))))


def assert_monotone(model):
    for column in np.flatnonzero(DIRECTIONS):
        assert (DIRECTIONS[column] * steps(model, column) >= 0).all()
    assert steps(model, 0).any() or steps(model, 1).any()


def constrained(n_thresholds=12, **options):
    return vote(Stumps(n_thresholds, monotonic_cst=DIRECTIONS), **options)


def test_without_a_constraint_these_rows_give_no_monotone_vote():
    model = vote(Stumps(12)).fit(*wavy())
    assert (steps(model, 0) < 0).any() and (steps(model, 3) < 0).any()


@pytest.mark.sampled
@pytest.mark.parametrize("max_voters", [None, 6])
@pytest.mark.parametrize("objective", [name for name in OBJECTIVES if name != "prior"])
def test_every_objective(objective, max_voters):
    X, y = wavy()
    model = constrained(
        objective=objective, max_voters=None if objective == "mincq" else max_voters
    )
    assert_monotone(model.fit(X, y, np.random.default_rng(1).exponential(size=len(y))))


@pytest.mark.parametrize("shift", [0, -4])
@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 0},
        {"certification": "self"},
        {"certification": None},
        {"class_weight": "balanced"},
    ],
    ids=str,
)
def test_every_way_to_fit(options, shift):
    assert_monotone(constrained(**options).fit(*wavy(shift=shift)))


@pytest.mark.parametrize("certification", ["auto", "self"])
def test_streams_and_dask(certification):
    (X, y), model = wavy(1200), constrained(certification=certification)
    for rows in np.split(np.arange(1200), 3):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[rows], y[rows], [False, True])))
        assert_monotone(model)
    with pytest.raises(ValueError, match="monotonic_cst changed"):
        model.set_params(voters__monotonic_cst={2: 1}).partial_fit(X + 1, y)
    spread = da.from_array(X, (400, 4)), da.from_array(y, 400)
    assert_monotone(constrained(certification=certification).fit(*spread))


def test_sparse_rows_steps_lists_and_searches():
    X, y = wavy()
    assert_monotone(constrained().fit(sparse.csr_array(np.where(abs(X) < 0.5, 0, X)), y))
    stumps = Stumps(12, monotonic_cst=DIRECTIONS)
    assert_monotone(vote(make_pipeline(StandardScaler(), stumps)).fit(X, y))
    assert_monotone(vote([("few", constrained(4).voters), ("more", stumps)]).fit(X, y))
    assert_monotone(GridSearchCV(vote(), {"voters__monotonic_cst": [DIRECTIONS]}, cv=2).fit(X, y))


def test_a_gap_is_outside_the_order_and_other_columns_stay_free():
    X, y = wavy(2000)
    model = constrained().fit(X, y | np.isnan(X[:, 0]))
    low, gap, high = model.decision_function([[value, 0, 0, 0] for value in (-9, np.nan, 9)])
    assert low < high and gap > model.decision_function([[0.3, 0, 0, 0]])[0]
    assert (steps(model, 2) < 0).any() and (steps(model, 2) > 0).any()


def test_names_positions_and_arrays_mean_the_same():
    X, y = wavy()
    frame, expected = pd.DataFrame(X, columns=list("abcd")), constrained().fit(X, y).weights_
    by_name = {"d": 1, "b": -1, "a": 1}
    for given in (by_name, pd.Series(by_name), {0: 1, "b": -1, -1: 1}, np.array(DIRECTIONS) * 1.0):
        assert_array_equal(vote(Stumps(12, monotonic_cst=given)).fit(frame, y).weights_, expected)
    free = vote(Stumps(12, monotonic_cst=[0] * 4)).fit(X, y)
    assert_array_equal(free.weights_, vote(Stumps(12)).fit(X, y).weights_)


def test_ordered_categories_follow_their_declared_order():
    rng, order = np.random.default_rng(0), ["low", "mid", "high"]
    codes = rng.integers(3, size=900)
    frame = pd.DataFrame({"grade": pd.Categorical.from_codes(codes, order, ordered=True)})
    y = rng.random(900) < np.array([0.3, 0.1, 0.9])[codes]
    model = vote(Stumps(monotonic_cst={"grade": 1})).fit(frame, y)
    low, mid, high = model.decision_function(frame.drop_duplicates().sort_values("grade"))
    assert low == mid < high


def test_a_constraint_that_forbids_all_that_was_learned_leaves_a_constant():
    X = np.arange(200.0)[:, None]
    model = vote(Stumps(monotonic_cst=[-1])).fit(X, X[:, 0] > 50)
    assert model.predict(X).all() and np.ptp(model.decision_function(X)) == 0


def test_a_true_constraint_costs_no_accuracy():
    X, y, directions = sample(12_000, 8, 1, 0)
    free, held = (
        roc_auc_score(y[2000:], model.fit(X[:2000], y[:2000]).decision_function(X[2000:]))
        for model in (vote(), vote(Stumps(monotonic_cst=directions)))
    )
    assert held > free - 0.002


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"town": 1}, "'town', which is categorical"),
        ({"incom": -1}, "'incom', which X does not have. It has 'income'"),
        ({5: 1}, "2 columns, numbered from 0"),
        ([1], "has 1 entries, but X has 2 columns"),
        ({"income": 1, 0: -1}, "two directions"),
        ({"income": 2}, "-1, 0 or 1"),
        ({"income": "up"}, "-1, 0 or 1"),
        ("income", "-1, 0 or 1"),
    ],
)
def test_errors_name_their_cause(given, message):
    frame = pd.DataFrame({"income": np.arange(60.0), "town": ["a", "b", "c"] * 20})
    model = vote(Stumps(monotonic_cst=given))
    with pytest.raises(ValueError, match=message):
        model.fit(frame, np.arange(60) % 2)
    assert not hasattr(model, "classes_")


def test_names_need_a_frame_and_a_direction_needs_two_classes():
    with pytest.raises(ValueError, match="It has no names"):
        vote(Stumps(monotonic_cst={"a": 1})).fit(*wavy())
    with pytest.raises(ValueError, match="monotonic_cst, and y has 3 classes"):
        constrained().fit(*blobs(n_features=4, n_classes=3))


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("trees", "options"),
    [
        ({}, {}),
        ({"max_depth": 1}, {}),
        ({"max_depth": 8, "learning_rate": 1.0}, {}),
        ({}, {"max_voters": 5}),
        ({}, {"certification": "self"}),
        ({"n_estimators": 10}, {"objective": "mincq"}),
    ],
    ids=str,
)
@pytest.mark.parametrize(("n_rows", "shift"), [(600, 0), (9000, 0), (3000, -4)])
def test_trees(trees, options, n_rows, shift):
    X, y = wavy(n_rows, shift)
    model = vote(Trees(monotonic_cst=DIRECTIONS, **trees), **options)
    model.fit(X, y, RNG(1).exponential(size=n_rows))
    assert_monotone(model)
    assert_monotone(pickle.loads(pickle.dumps(model)))


def test_each_tree_obeys_on_every_bin_and_a_free_one_does_not():
    X, y = wavy(9000)
    rows = np.repeat(X[:20], 500, axis=0)
    rows[:, 3] = np.tile(np.linspace(-5, 5, 500), 20)

    def falls(constraint):
        model = vote(Trees(n_estimators=20, monotonic_cst=constraint)).fit(X, y)
        return any((np.diff(tree(rows).reshape(20, -1)) < 0).any() for tree in model.voters_)

    assert falls(None) and not falls({3: 1})


def test_true_constraints_cost_trees_nothing():
    X, y, directions = sample(23_000, 20, 1, 0)
    free, held = (
        vote(Trees(monotonic_cst=each)).fit(X[:3000], y[:3000]).decision_function(X[3000:])
        for each in (None, directions)
    )
    assert roc_auc_score(y[3000:], held) > roc_auc_score(y[3000:], free)


def test_trees_take_names_and_refuse_what_stumps_refuse():
    X, y = wavy()
    frame = pd.DataFrame(X, columns=[*"abcd"]).assign(kind=np.where(X[:, 2] > 0, "p", "q"))
    by_name, by_place = ({"a": 1, "b": -1}, [1, -1, 0, 0, 0])
    both = [vote(Trees(monotonic_cst=c)).fit(frame, y) for c in (by_name, by_place)]
    assert_array_equal(*(model.decision_function(frame) for model in both))
    for constraint, labels, words in [
        ({"kind": 1}, y, "categorical"),
        ({"z": 1}, y, "monotonic_cst"),
        ([1, 0], y, "2 entries"),
        (by_name, np.arange(600) % 3, "binary"),
    ]:
        with pytest.raises(ValueError, match=words):
            vote(Trees(monotonic_cst=constraint)).fit(frame, labels)
