"""Codes such as -9 and 999, and other values that many rows share, keep their own risks."""

import numpy as np
import pandas as pd
import pytest
from helpers import vote
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from cbound_sklearn import PointScale, Stumps, Trees
from cbound_sklearn._binning._binning import Binning
from cbound_sklearn._data._schema import Schema

RNG = np.random.default_rng
RISKS = [0.9, 0.05, 0.9]
SMOOTH = RNG(0).uniform(0, 100, 3000)


def coded(codes, *, whole=False, n_rows=20_000):
    """Return a table whose risk rises with x, its labels, and the rows of each code."""
    rng = RNG(0)
    X = pd.DataFrame({"x": rng.uniform(0, 100, n_rows), "noise": rng.normal(size=n_rows)})
    X["x"] = X.x.round() if whole else X.x
    risk, rows = expit(X.x.to_numpy() / 30 - 2), rng.permutation(n_rows)[:450].reshape(3, -1)
    for some, code, own in zip(rows, codes, RISKS, strict=True):
        X.loc[some, "x"], risk[some] = code, own
    return X, rng.random(n_rows) < risk, rows


def bins(X, n_thresholds=32):
    return Binning.fit(Schema.fit(X, None, 254), X, np.arange(X.shape[0]) % 2, None, n_thresholds)


@pytest.mark.parametrize(
    ("ordinary", "extra", "codes", "spikes"),
    [
        (SMOOTH, {-9: 9, -8: 2, -7: 9}, [-9, -8, -7], []),
        (SMOOTH.round(), {-999: 30, -1: 400, 999: 30}, [-999, -1, 999], []),
        (SMOOTH // 20, {9: 20}, [9], []),
        (SMOOTH // 8, {96: 5, 98: 200}, [96, 98], []),
        (SMOOTH + 300, {0: 500, 350: 40}, [], [0, 350]),
        (SMOOTH.clip(0, 99).round(), {99: 500}, [], [99]),  # a ceiling
        (SMOOTH // 20 - 2, {}, [], []),  # a scale from -2 to 2
        (SMOOTH.round() - 50, {-50: 500}, [], [-50]),  # a floor
        (2 ** (SMOOTH // 20), {5000: 100}, [], []),
        (SMOOTH, {-9: 2, np.inf: 50, np.nan: 50}, [], []),
    ],
)
def test_which_values_are_special_in_dense_and_sparse_columns(ordinary, extra, codes, spikes):
    column = np.append(ordinary, np.repeat([*extra], [*extra.values()]) if extra else [])
    X = np.column_stack([np.arange(len(column)), column])
    dense, other = bins(X), bins(sparse.csr_array(X))
    assert_array_equal(dense.thresholds, other.thresholds)
    for special in (dense.special, other.special):
        assert special.values[special.is_code].tolist() == codes
        assert special.values[~special.is_code].tolist() == spikes
    found = dense.transform(X, None, None).codes[1]
    for value in codes + spikes:
        assert_array_equal(found == found[column == value][0], column == value)


def test_there_is_room_in_a_byte_for_the_most_special_values():
    column = np.r_[RNG(0).uniform(0, 100, 20_000), np.repeat(np.arange(5, 100, 7), 40), np.nan]
    binning = bins(column[:, None], 254)
    assert len(binning.special.values) == 8 and binning.size(0) == 256
    assert (np.diff(binning.cuts(0)) > 0).all()


@pytest.mark.parametrize("constraint", [None, {"x": 1}], ids=["free", "monotone"])
@pytest.mark.parametrize("kind", [Stumps, Trees])
@pytest.mark.parametrize(("codes", "whole"), [([-9, -8, -7], False), ([997, 998, 999], True)])
def test_each_code_keeps_its_risk_and_all_other_values_their_order(codes, whole, kind, constraint):
    X, y, rows = coded(codes, whole=whole)
    listed = {"x": codes} if constraint and codes[0] > 0 else None
    model = vote(kind(monotonic_cst=constraint, special_values=listed)).fit(X, y)
    assert_allclose(model.predict_proba(X)[:, 1][rows].mean(axis=1), RISKS, atol=0.11)
    grid = np.r_[-50, -9.5, -6.5, np.linspace(0, 100, 300), 600, 996.5, 999.5, 5000]
    votes = model.decision_function(pd.DataFrame({"x": grid, "noise": 0.0}))
    assert constraint is None or (np.diff(votes) >= 0).all()


@pytest.mark.parametrize("kind", [Stumps, Trees])
def test_a_spike_among_the_values_has_its_own_risk_unless_they_are_constrained(kind):
    X, y, rows = coded([10, 80, 30])
    free, held = (vote(kind(monotonic_cst=each)).fit(X, y) for each in (None, {"x": 1}))
    assert_allclose(free.predict_proba(X)[:, 1][rows].mean(axis=1), RISKS, atol=0.15)
    assert (np.diff(held.decision_function(X.assign(noise=0.0).sort_values("x"))) >= 0).all()


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("voters", [Stumps(), Trees(max_depth=1)], ids=repr)
def test_codes_have_their_own_lines_and_rules(voters, whole):
    X, y, _ = coded([-9, -8, 999], whole=whole)
    model = vote(voters).fit(X, y)
    card = model.scorecard().to_frame().query("feature == 'x'")
    assert {"x = -9", "x = -8", "x = 999"} <= {*card.range}
    assert not card.range.str.contains(r"9999|0002").any()
    for value in (-20, -9, -8, -3, 50, 998, 999, 2000):
        assert ((card.low < value) & (value <= card.high)).sum() == 1
    voter = next(each for each in model.voters_ if each.levels == [-8])
    assert "x = -8" in repr(voter) and voter.cut is None
    assert len({*voter(X)[X.x == -8]} | {*voter(X)[X.x != -8]}) == 2


def test_behind_a_scaler_that_saw_the_bound_rows_no_value_counts_as_a_code():
    """This scaler changes nothing here, but one bound row could have made it do so."""
    X = np.append(RNG(0).uniform(0, 1, 2000), np.full(20, -1))[:, None]
    y = RNG(1).random(len(X)) < 0.5
    alone, scaled = vote().fit(X, y), make_pipeline(MaxAbsScaler(), vote()).fit(X, y)[-1]
    assert any(each.levels for each in alone.voters_)
    assert not any(each.levels for each in scaled.voters_)


@pytest.mark.parametrize("kind", [Stumps, Trees])
@pytest.mark.parametrize(("ordinary", "odd"), [([0, 1, 2, 3], 9), ([-2, -1, 0, 1, 2, 3], -99)])
def test_a_constraint_binds_a_value_that_may_be_an_amount_unless_it_is_listed(kind, ordinary, odd):
    late = np.append(RNG(0).choice(ordinary, 4000), np.full(200, odd))
    risk = np.where(late == odd, 0.05 if odd > 0 else 0.95, expit(late - 1.5))
    X, y = pd.DataFrame({"late": late}), RNG(1).random(len(late)) < risk
    grid = pd.DataFrame({"late": np.arange(-101, 12, 0.5)})
    bound = vote(kind(monotonic_cst={"late": 1})).fit(X, y)
    assert (np.diff(bound.decision_function(grid)) >= 0).all()
    free = vote(kind(monotonic_cst={"late": 1}, special_values=[odd])).fit(X, y)
    assert (np.diff(free.decision_function(grid[grid.late != odd])) >= 0).all()
    assert free.predict_proba(X[-1:])[0, 1] == pytest.approx(risk[-1], abs=0.1)


@pytest.mark.parametrize("scaling", [None, PointScale()], ids=["plain", "scaled"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("kind", "options"),
    [(Stumps, {}), (Stumps, {"cuts": {"x": [30, 60]}}), (Trees, {"max_depth": 1})],
)
def test_listed_values_among_the_others_get_their_own_lines(kind, options, dtype, scaling):
    X, y, rows = coded([10, 80, 81], whole=True)
    voters = kind(monotonic_cst={"x": 1}, special_values={"x": [10, 80, 81, 555]}, **options)
    model = vote(voters, scaling=scaling).fit(X := X.astype(dtype), y)
    for some in rows:
        is_code = X.x == X.x[some[0]]
        assert model.predict_proba(X[is_code])[:, 1].mean() == pytest.approx(
            y[is_code].mean(), abs=0.1
        )
    card = model.scorecard().to_frame().query("feature == 'x'")
    assert {"x = 10", "x = 80", "x = 81"} <= {*card.range} and card.share.min() > 0
    others = X[~X.x.isin([10, 80, 81])].assign(noise=0.0).sort_values("x")
    assert (np.diff(model.decision_function(others)) >= 0).all()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (9, "a list of up to 8"),
        ({"x": [np.nan]}, "finite numbers"),
        ({"x": range(9)}, "up to 8"),
        ({"z": [1]}, "which X does not have"),
        ({"town": [1]}, "holds categories"),
    ],
)
def test_bad_special_values_are_named(given, message):
    X = pd.DataFrame({"x": np.arange(99), "town": ["Ay", "Bo", "Cu"] * 33})
    with pytest.raises(ValueError, match=message):
        vote(Stumps(special_values=given)).fit(X, X.x > 40)
