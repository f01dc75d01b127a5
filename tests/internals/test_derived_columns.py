"""Rates, counts and parts of dates: what they gain, what they never leak, and how they are read."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import bound_rows_of, shop_visits, vote
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cbound_sklearn import Trees
from cbound_sklearn._binning._derived import CYCLES, DatePart
from cbound_sklearn._voters._trees import _grower

RNG = np.random.default_rng
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def names(model):
    return [each.name for each in model.derived_columns_]


@cache
def fitted(n_rows=9000, n_classes=2, **options):
    return vote(Trees(**options), certification=None).fit(*shop_visits(n_rows, n_classes))


@pytest.mark.parametrize(("n_rows", "n_classes"), [(9000, 2), (5000, 3)])
def test_they_find_what_plain_trees_cannot_and_the_held_out_loss_is_honest(n_rows, n_classes):
    model, plain = fitted(n_rows, n_classes), fitted(n_rows, n_classes, derived_columns=False)
    X, y = shop_visits(20_000, n_classes, seed=1)
    loss = log_loss(y, model.predict_proba(X))
    assert loss < 0.95 * log_loss(y, plain.predict_proba(X)) and names(plain) == []
    assert {"rate of 1(shop, aisle)", "hour(when)", "weekday(when)"} <= {*names(model)}
    assert 0.96 < -model.validation_score_[-1] / loss < 1.15
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))


def test_a_count_tells_of_categories_whose_rates_have_too_few_rows():
    rng = RNG(0)
    sizes = rng.choice([3, 6], 1500)
    X = pd.DataFrame({"seller": pd.Categorical(np.repeat(np.arange(1500), sizes))})
    y = rng.random(len(X)) < np.where(np.repeat(sizes, sizes) == 3, 0.85, 0.3)
    model = vote(Trees(), certification=None).fit(X.assign(noise=rng.random(len(X))), y)
    assert "count(seller)" in names(model) and model.validation_score_[-1] > -0.59


def test_whole_numbers_that_are_names_get_rates_whatever_their_scale():
    rng = RNG(0)
    X = np.column_stack([rng.integers(150, size=3000), rng.normal(size=3000)])
    y = rng.random(3000) < rng.choice([0.05, 0.95], 150)[X[:, 0].astype(int)]
    model = vote(Trees(), certification=None).fit(X, y)
    assert names(model) == ["rate of True(x0)"] and model.validation_score_[-1] > -0.3
    scaled = make_pipeline(StandardScaler(), vote(Trees(), certification=None)).fit(X, y)
    assert_array_equal(scaled.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("n_rows", [3000, 9000])
def test_on_noise_nothing_is_derived_and_nothing_is_flattered(n_rows):
    X, y = shop_visits(n_rows)
    model = vote(Trees(), certification=None).fit(X, RNG(0).integers(2, size=len(y)))
    assert names(model) == [] and model.c_bound_ > 0.99
    assert model.validation_score_.max() < -0.69


def test_rows_of_one_group_do_not_vouch_for_each_other():
    """Each cell is one group, so its rate would give the label away and say nothing of new ones."""
    rng = RNG(0)
    groups = np.arange(8000) // 8
    X = pd.DataFrame({"a": groups % 40, "b": groups // 40}).astype("category")
    X["noise"], y = rng.random(8000), rng.integers(2, size=1000)[groups]
    model = vote(Trees(), certification=None)
    assert names(model.fit(X, y)) == ["rate of 1(a, b)"]
    assert names(model.fit(X, y, groups=groups)) == []


@pytest.mark.parametrize("n_rows", [3000, 9000])
def test_no_model_reads_a_bin_that_its_held_out_labels_or_a_rows_own_have_shaped(
    monkeypatch, n_rows
):
    seen = []

    class Watched(_grower.Deriver):
        def derive(self, boosters):
            seen.append((self, boosters[0]))
            return super().derive(boosters)

    monkeypatch.setattr(_grower, "Deriver", Watched)
    vote(Trees(n_estimators=20), certification=None).fit(*shop_visits(n_rows))
    ((deriver, booster),) = seen
    rows = deriver._rows

    def choose():
        return deriver._screen.candidates(booster, deriver._binned.columns, rows.folds)

    candidates = choose()
    before = deriver.make(candidates[0]).by_model
    rows.labels[rows.held[0]] ^= 1
    after = deriver.make(candidates[0]).by_model
    assert_array_equal(after[0], before[0])
    assert (after[1] != before[1]).any() and choose() == candidates

    # Labels trade places within a fold, so that the rate of all the rows stays as it is.
    in_fold = rows.folds == 9
    rows.labels[in_fold] = np.roll(rows.labels[in_fold], 1)
    shuffled = deriver.make(candidates[0]).by_model[0]
    assert_array_equal(shuffled[in_fold], after[0][in_fold])
    assert (shuffled != after[0]).any()


def test_the_bound_rows_shape_nothing():
    X, y = shop_visits(9000)
    model = vote(Trees(n_estimators=25)).fit(X, y)
    rows, changed = bound_rows_of(model, 9000), X.copy()
    changed.iloc[rows, :2] = X.iloc[rows[::-1], :2].to_numpy()
    y[rows] = 1 - y[rows]
    again = vote(Trees(n_estimators=25)).fit(changed, y)
    assert any(name.startswith("rate") for name in names(model))
    assert_array_equal(again.predict_proba(X), model.predict_proba(X))


def test_a_rate_is_that_of_the_cell_and_a_cell_of_one_row_is_as_one_of_none():
    (X, y), model = shop_visits(9000), fitted()
    index = names(model).index("rate of 1(shop, aisle)")
    bins = model.derived_bins(X)[:, index]
    shops, aisles = model.bins_[:2]
    is_listed = X.shop.isin(shops) & X.aisle.isin(aisles)
    cells = pd.Series(y).groupby([X.shop, X.aisle], observed=True)
    sizes, rates = cells.transform("size") * is_listed, cells.transform("mean")
    assert np.corrcoef(bins[sizes > 5], rates[sizes > 5])[0, 1] > 0.96
    usual_bin = np.searchsorted(model.derived_columns_[index].cuts, y.mean())
    assert (sizes == 1).sum() > 50 and {*bins[sizes == 1]} == {usual_bin}


def test_of_too_many_cells_the_largest_keep_their_rates(override):
    X, y = shop_visits(9000)
    override("_MOST_CELLS", 300)
    model = vote(Trees(n_estimators=40), certification=None).fit(X, y)
    index = names(model).index("rate of 1(shop, aisle)")
    bins = model.derived_bins(X)[:, index]
    cells = pd.Series(y).groupby([X.shop, X.aisle], observed=True)
    sizes, rates = cells.transform("size"), cells.transform("mean")
    least_size = cells.size().nlargest(300).min()
    is_listed = X.shop.isin(model.bins_[0]) & X.aisle.isin(model.bins_[1])
    assert len({*bins[is_listed & (sizes < least_size)]}) == 1
    is_large = is_listed & (sizes > least_size + 2)
    assert np.corrcoef(bins[is_large], rates[is_large])[0, 1] > 0.96


def test_two_continuous_columns_are_left_to_the_cuts(monkeypatch):
    X = RNG(0).normal(size=(20_000, 3))
    monkeypatch.setattr(_grower.Deriver, "derive", lambda *_: pytest.fail("it looked for pairs"))
    y = X[:, 0] * X[:, 1] > 0
    assert vote(Trees()).fit(X, y).score(X, y) > 0.99


def test_later_days_do_not_get_the_rate_of_the_last_one():
    rng = RNG(0)
    days = rng.integers(150, size=9000)
    X = pd.DataFrame({"day": pd.Timestamp("2020") + pd.to_timedelta(days, "D")})
    X["gate"] = pd.Categorical(rng.integers(4, size=9000))
    y = rng.random(9000) < rng.choice([0.1, 0.9], (150, 4))[days, X.gate.cat.codes]
    assert not any("rate" in name for name in names(vote(Trees()).fit(X, y)))
    numbered = X.assign(day=days)
    assert "rate of True(day, gate)" in names(vote(Trees()).fit(numbered, y))


def test_a_split_that_only_missing_dates_pass_says_so():
    X, _ = shop_visits(3000)
    model = vote(Trees(n_estimators=30)).fit(X[["when"]], X.when.dt.day_of_week.fillna(9) > 4)
    text = " ".join(map(str, model.voters_))
    assert "weekday(when) > 4.5" in text and "(when) is missing" in text and "inf" not in text


@pytest.mark.parametrize("measure", CYCLES)
def test_the_parts_of_a_date_are_those_of_the_calendar(measure):
    times = pd.Timestamp("1901-01-01") + pd.to_timedelta(
        RNG(0).integers(6_270_000_000, size=9999), "s"
    )

    class Read:
        def seconds(self, column):
            return np.append(times.to_numpy("M8[s]").astype(float), [np.nan, np.inf])

    part = DatePart(measure, [0])
    expected = np.searchsorted(part.cuts, getattr(times, measure.replace("weekday", "day_of_week")))
    assert_array_equal(part.codes(Read()), [*expected, part.n_bins - 1, part.n_bins - 1])


def test_their_contributions_go_to_the_columns_that_they_are_made_from():
    (X, _), model = shop_visits(9000), fitted()
    parts = model.contributions(X)
    assert_allclose(parts.sum(axis=1), model.decision_function(X), atol=1e-9)
    assert parts.shape[1] == X.shape[1] + 1
    assert_allclose(parts[:, -1], model.decision_function(X).mean(), atol=1e-7)
    spread = pd.Series(parts[:, :-1].std(axis=0), X.columns)
    assert spread[["shop", "aisle", "when"]].min() > 3 * spread["noise"]
    assert pd.Series(model.feature_importances_, X.columns).idxmin() == "noise"
    pushes = parts[:50, :-1]
    first = np.where(
        model._vote.slope * pushes.max(axis=1) > 1e-4, X.columns[pushes.argmax(axis=1)], None
    )
    assert_array_equal(model.reasons(X[:50], 1)[:, 0], first)


def test_a_tree_that_asks_about_one_says_so():
    model = fitted()
    tree = next(each for each in model.voters_ if "weekday(when)" in each.columns)
    cut = next(each.cut for each in tree.conditions if each.column == "weekday(when)")
    assert f"weekday(when) > {cut}" in str(tree) and cut % 1 == 0.5


def test_nothing_is_derived_from_a_monotone_column():
    X, y = shop_visits(9000)
    trees = Trees(n_estimators=40, monotonic_cst={"basket": 1, "when": -1})
    model = vote(trees, certification=None).fit(X, y)
    assert {name for each in model.derived_columns_ for name in each.columns} >= {"shop", "aisle"}
    for name, sign in trees.monotonic_cst.items():
        grid = X[name].dropna().sort_values().to_numpy()[::20]
        for row in range(20):
            votes = model.decision_function(X.iloc[[row] * len(grid)].assign(**{name: grid}))
            assert (sign * np.diff(votes) >= 0).all()


def test_trees_that_make_a_scorecard_derive_nothing():
    assert names(fitted(max_depth=2, n_estimators=30)) == []


def test_a_file_whose_derived_column_does_not_fit_its_inputs_is_refused():
    voters = pickle.loads(pickle.dumps(fitted()))._vote.voters
    voters.derived[0].n_keys[0] += 1
    with pytest.raises(ValueError, match="damaged"):
        voters.check_loaded()
