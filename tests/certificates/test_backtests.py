"""Backtests for later rows and for new customers, by every route to a certificate."""

import json
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from engines import Sqlite, assert_agrees
from helpers import vote, wrapped
from matplotlib.figure import Figure
from scipy import stats
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.validity import guards
from cbound_sklearn import Certificate, Stumps, Trees, certify, compare, export
from cbound_sklearn.plot import BacktestDisplay, ThresholdDisplay

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:Column")


@pytest.fixture(autouse=True)
def no_cluster():
    with dask.config.set(scheduler="sync"):
        yield


def words(certificate):
    return " ".join(str(certificate).split())


def kinds(certificate):
    return [(backtest.kind, backtest.column) for backtest in certificate.backtests]


def turning(degrees, n_rows=3500):
    """The boundary turns as the days go by. The first 3,000 rows are the past, in any order."""
    rng, angles = np.random.default_rng(0), np.radians(np.linspace(0, degrees, n_rows))
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=[*"abc"])
    y = rng.random(n_rows) < expit(4 * (X["a"] * np.cos(angles) + X["b"] * np.sin(angles)))
    X["day"] = pd.date_range("2020-01-01", periods=n_rows, freq="6h").floor("D")
    past = rng.permutation(3000)
    return X.iloc[past].reset_index(drop=True), y.to_numpy()[past], X[3000:], y.to_numpy()[3000:]


X, Y, X_NEXT, Y_NEXT = turning(120)
PLAIN = X[[*"abc"]]
VISITS, Y_VISITS = guards.visits(np.random.default_rng(0), 300)


def on_fresh_rows(X, y):
    rows = np.arange(len(y)) % 3 == 0
    return certify(vote().fit(X[rows], y[rows]), X[~rows], y[~rows])


def without_the_column(X, y):
    step = make_column_transformer(("passthrough", ["a", "b"]))
    return make_pipeline(step, vote()).fit(X, y)[-1].certificate_


ROUTES = {
    "vote": lambda X, y: vote().fit(X, y).certificate_,
    "self": lambda X, y: vote(certification="self").fit(X, y).certificate_,
    "wrapped": lambda X, y: wrapped().fit(X, y).certificate_,
    "fresh": on_fresh_rows,
    "polars": lambda X, y: vote().fit(pl.from_pandas(X), y).certificate_,
    "objects": lambda X, y: vote().fit(X.to_numpy(), y).certificate_,
    "dropped by a step": without_the_column,
    "dask": lambda X, y: vote().fit(dd.from_pandas(X, 3), y).certificate_,
    "stream": lambda X, y: (
        vote().partial_fit(X[:-400], y[:-400], [0, 1]).partial_fit(X[-400:], y[-400:]).certificate_
    ),
    "compare": lambda X, y: compare({"a": vote(), "b": vote(Stumps(2))}, X, y).certificates["a"],
}


# --- Later rows.


@pytest.mark.parametrize("route", ROUTES)
def test_the_bound_covers_the_next_period(route):
    certificate = ROUTES[route](X, Y)
    later_error = 1 - vote().fit(X, Y).score(X_NEXT, Y_NEXT)
    assert kinds(certificate) in ([("time", "day")], [("time", "x3")])
    assert later_error < certificate.bound < 0.8 and later_error > 0.35
    assert certificate.proved_bound < later_error or route in ("self", "stream")


@pytest.mark.parametrize("route", ["vote", "wrapped", "dask"])
def test_where_nothing_drifts_it_costs_little(route):
    certificate = ROUTES[route](*turning(0)[:2])
    assert certificate.backtests and certificate.bound < certificate.proved_bound + 0.03


def test_fresh_rows_on_dask_are_cut_into_the_same_periods():
    model = vote(certification=None).fit(X_NEXT, Y_NEXT)
    assert certify(model, dd.from_pandas(X, 3), Y) == certify(model, X, Y)
    assert kinds(certify(model, X, Y)) == [("time", "day")]


def test_the_bound_is_that_of_a_random_effects_model_on_a_twin():
    days = X["day"].rank(method="first").to_numpy()
    (backtest,) = wrapped(LogisticRegression()).fit(PLAIN, Y, time=days).certificate_.backtests
    order = np.argsort(days)
    twin = LogisticRegression().fit(PLAIN.iloc[order[:1500]], Y[order[:1500]])
    is_wrong = twin.predict(PLAIN.iloc[order[1500:]]) != Y[order[1500:]]
    errors = [block.mean() for block in np.split(is_wrong, np.cumsum(backtest.sizes)[:-1])]
    assert backtest.errors == pytest.approx(errors) and set(backtest.sizes) == {187, 188}
    mean = is_wrong.mean()
    # The error is one of five claims.
    slack = stats.beta.isf(0.01, is_wrong.sum() + 1, (~is_wrong).sum()) - mean
    between = np.var(errors, ddof=1) - mean * (1 - mean) / 187.5
    expected = mean + np.sqrt(slack**2 + stats.t.isf(0.05, 7) ** 2 * between * (1 + 1 / 8))
    assert backtest.bound == pytest.approx(expected, abs=0.001)


def test_the_model_and_what_is_proved_are_as_without_it():
    model, plain = vote().fit(X, Y), vote().fit(X, Y, time=False)
    np.testing.assert_array_equal(model.weights_, plain.weights_)
    assert not plain.certificate_.backtests and "Backtested" not in str(plain.certificate_)
    assert model.certificate_.proved_bound == plain.certificate_.bound == model.pac_bound()
    assert model.pac_bounds() == plain.pac_bounds()


def test_the_first_sentences_say_what_is_proved_and_what_is_backtested():
    certificate = vote().fit(X, Y).certificate_
    plan, proved, backtested, cure = words(certificate).split(". ")[:4]
    assert plan.startswith("Plan for an error of at most")
    assert certificate.bound <= float(plan.split()[-1][:-1]) / 100 < certificate.bound + 0.001
    assert "proved, with 95% confidence" in proved and "random row" in proved
    assert "along 'day'" in backtested and backtested.endswith("next period of about 7 weeks")
    assert cure.endswith("pass time=False")


YEARS = 2000 + np.arange(3000) // 250
MONTHS = pd.Series(pd.date_range("2001-01", periods=30, freq="MS").repeat(100))
SPELLINGS = {
    "years": (YEARS, "1 year", "2006"),
    "years as floats, with gaps": (np.where(np.arange(3000) % 50, YEARS, np.nan), "1 year", "2006"),
    "years, with a code": (np.where(np.arange(3000) % 50, YEARS, 9999), "1 year", "2006"),
    "years as text": (YEARS.astype(str), "1 year", "2006"),
    "years as categories": (pd.Categorical(YEARS), "1 year", "2006"),
    "YYYYMM": (MONTHS.dt.strftime("%Y%m").astype(int), "2 months", "2002-04"),
    "YYYYMMDD": (MONTHS.dt.strftime("%Y%m%d").astype(int), "2 months", "2002-04-01"),
    "named months": (MONTHS.dt.strftime("%b-%Y"), "2 months", "2002-04-01"),
    "the day first": (MONTHS.dt.strftime("25/%m/%Y"), "2 months", "2002-04-25"),
    "periods": (MONTHS.dt.to_period("M"), "2 months", "2002-04-01"),
    "date objects": (MONTHS.dt.date, "2 months", "2002-04-01"),
    "a zone": (MONTHS.dt.tz_localize("Asia/Tokyo"), "2 months", "2002-04-01"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_time_is_found_however_it_is_written(name):
    times, period, start = SPELLINGS[name]
    (backtest,) = vote().fit(PLAIN.assign(when=times), Y).certificate_.backtests
    assert (backtest.column, backtest.period) == ("when", period)
    assert backtest.blocks[0].partition(" to ")[0] == start


SECONDS = MONTHS.astype("datetime64[s]").astype("int64")
COUNTS = {
    "Date": SECONDS // 86_400 + 25_569,
    "orderDate": SECONDS / 86_400 + 25_569.25,
    "TIMESTAMP": SECONDS,
    "event_timestamp": SECONDS * 1000,
    "datetime (UTC)": SECONDS * 10**6,
}


@pytest.mark.parametrize("name", COUNTS)
def test_a_count_of_days_or_seconds_is_a_time_if_it_is_called_one(name):
    (backtest,) = vote().fit(PLAIN.assign(**{name: COUNTS[name]}), Y).certificate_.backtests
    assert (backtest.column, backtest.period) == (name, "2 months")
    assert backtest.blocks[0].startswith("2002-04-01 to")
    other = vote().fit(PLAIN.assign(candidates_updated=COUNTS[name]), Y).certificate_
    assert "time" not in dict(kinds(other))


def test_an_index_an_array_and_a_position_serve_as_a_column_does():
    def errors(X, **options):
        model = wrapped(make_pipeline(make_column_transformer(("passthrough", [0, 1])), vote()))
        return model.fit(X, Y, **options).certificate_.backtests[0].errors

    expected, indexed = errors(X), X.set_index("day")
    assert errors(indexed) == errors(indexed, time="day") == expected
    assert errors(indexed.rename_axis(None)) == errors(X.set_index(["c", "day"])) == expected
    assert errors(PLAIN, time=X["day"]) == errors(X, time=3) == expected
    assert errors(PLAIN.to_numpy(), time=list(X["day"].astype(str))) == expected
    assert errors(PLAIN, time=X["day"].astype("int64").to_numpy()) == expected


def test_of_several_dates_the_latest_that_varies_is_taken():
    born = 1950 + np.random.default_rng(0).integers(40, size=len(Y))
    table = X.assign(born=born, extracted=np.datetime64("2030-01-01"))
    assert kinds(vote().fit(table, Y).certificate_) == [("time", "day")]
    assert kinds(vote().fit(table, Y, time="born").certificate_)[0] == ("time", "born")
    counts = np.random.default_rng(0).integers(1000, 3000, len(Y))
    assert not vote().fit(PLAIN.assign(counts=counts), Y).certificate_.backtests


def test_a_pipeline_may_name_a_column_that_it_drops():
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), vote())
    pipeline.fit(PLAIN.assign(step=X["day"].rank()), Y, cboundmajorityvote__time="step")
    assert kinds(certify(pipeline)) == [("time", "step")]


def test_rows_of_no_weight_have_no_part_in_it():
    weights = 1.0 * (np.arange(len(Y)) % 3 > 0)
    kept = vote().fit(X[weights > 0], Y[weights > 0]).certificate_
    for time in (None, "day"):
        assert vote().fit(X, Y, weights, time=time).certificate_.backtests == kept.backtests


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ("dya", "names 'dya', which X does not have"),
        (["soon", "later"] * 1500, "time must hold dates or numbers"),
        ([None] * 3000, "time must hold dates or numbers"),
        (X["day"].mask(X.index == 7), "no valid time in 1 row.s., first in row 7"),
        (np.where(X.index == 7, np.inf, 1.0 * X.index), "first in row 7"),
        (X["day"].astype(str).mask(X.index == 7, "soon"), "soon"),
        (["01/02/2020", "02/01/2020", "03/04/2020"] * 1000, "can be read with the day first or"),
        (X["day"][1:], "a value for each of the 3,000 rows"),
        (X[["day", "a"]], "a value for each of the 3,000 rows"),
        (0.5, "the label of a column"),
    ],
    ids=range(10),
)
def test_bad_times_are_named_and_change_nothing(time, message):
    model = vote().fit(PLAIN, Y)
    before = pickle.dumps(model)
    for call in (model.fit, wrapped().fit, lambda *rows, time: certify(model, *rows, time=time)):
        with pytest.raises(ValueError, match=message):
            call(PLAIN + 1, Y, time=time)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("n_periods", [1, 2])
def test_too_few_periods_give_no_figure_for_the_next(n_periods):
    table = PLAIN.assign(year=2020 + np.arange(len(Y)) % n_periods)
    with pytest.warns(UserWarning, match="too few periods in 'year'"):
        assert vote().fit(table, Y, time="year").certificate_.bound == 1
    said = words(vote().fit(table, Y).certificate_)
    assert "next period" not in said
    assert ["show nothing about later periods", "cannot show how periods vary"][
        n_periods - 1
    ] in said


def test_time_needs_fresh_rows_and_on_dask_a_label():
    with pytest.raises(ValueError, match="time describes fresh rows"):
        certify(vote().fit(X, Y), time="day")
    with pytest.raises(ValueError, match="With a Dask collection, time must be the label"):
        vote().fit(dd.from_pandas(X, 3), Y, time=X["day"])


class Fussy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        if len(y) < 2000:
            raise RuntimeError("too\nfew")
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.asarray(X["a"] > 0)


def test_a_twin_that_cannot_be_fitted_withholds_it():
    with pytest.warns(UserWarning, match=r"backtested along 'day'.*\(RuntimeError: too few\)"):
        assert wrapped(Fussy()).fit(X, Y).certificate_.bound == 1
    is_late = (X["day"] > "2021-06").to_numpy()
    with pytest.warns(UserWarning, match="one class"):
        assert wrapped().fit(X, Y & is_late).certificate_.bound == 1
    assert vote().fit(X, Y & is_late).certificate_.bound > (Y & is_late)[is_late].mean()


def test_every_claim_holds_at_its_worst():
    cost, table, later = [[0, 1], [3, 0]], X.assign(c=X["c"] > 0), X_NEXT.assign(c=X_NEXT["c"] > 0)
    model = wrapped(cost=cost, subgroups="c").fit(table, Y, sensitive_features=X["a"] > 0)
    restated = certify(vote().fit(table, Y), per_class=True, cost=cost, subgroups="c")
    plain = wrapped(cost=cost, subgroups="c").fit(table, Y, time=False).certificate_
    said = model.predict(later)
    assert plain.recall[True] > said[Y_NEXT].mean()
    for certificate in (model.certificate_, restated):
        assert 0 < certificate.recall[True] < said[Y_NEXT].mean()
        assert 0 < certificate.precision[True] < Y_NEXT[said].mean()
        assert 3 > certificate.cost > np.array(cost)[1 * Y_NEXT, 1 * said].mean()
        assert 1 > certificate.subgroups[True].bound > (said != Y_NEXT)[later["c"]].mean()
    errors = pd.Series(said != Y_NEXT).groupby(later["a"].to_numpy() > 0).mean()
    assert model.certificate_.gaps["error"] > np.ptp(errors)


@pytest.mark.parametrize("target", ["recall", "specificity", "coverage", "class_coverage"])
def test_a_target_takes_the_more_cautious_threshold(target):
    def reached(**options):
        model = wrapped(target=target, level=0.8).fit(X, Y, **options)
        assert model.certificate_.target_met
        assert Certificate.from_dict(model.certificate_.to_dict()).target_met
        if "coverage" in target:
            return model.predict_set(X_NEXT)[np.arange(len(Y_NEXT)), 1 * Y_NEXT].mean()
        concerned = (target == "recall") == Y_NEXT
        return (model.predict(X_NEXT) == Y_NEXT)[concerned].mean()

    assert reached(time=False) < 0.75 < 0.8 < reached()


def test_a_target_that_only_the_past_reaches_is_missed():
    model = wrapped(target="accepted_accuracy", level=0.85)
    assert model.fit(X, Y, time=False).certificate_.target_met
    with pytest.warns(UserWarning, match="target cannot be certified"):
        assert model.fit(X, Y).certificate_.target_met is False


def test_the_threshold_curves_are_backtested_too():
    model, plain = wrapped().fit(X, Y), wrapped().fit(X, Y, time=False)
    curves, proved = (
        ThresholdDisplay.from_estimator(each, ax=Figure().subplots()) for each in (model, plain)
    )
    at = np.searchsorted(curves.thresholds, 0.5)
    recall = (model.predict_proba(X_NEXT[Y_NEXT])[:, 1] >= curves.thresholds[at]).mean()
    assert 0 < curves.bounds["recall"][at] < recall < proved.bounds["recall"][at]


def test_a_lead_that_does_not_last_is_not_proved():
    def only(column):
        return make_pipeline(make_column_transformer(("passthrough", [column])), vote())

    table, y = turning(60)[:2]
    models = {"a": only("a"), "b": only("b")}
    assert compare(models, table, y, time=False).difference("a", "b")[1] < 0
    found = compare(models, table, y)
    assert found.difference("a", "b")[1] > 0 and "backtest along 'day'" in words(found)


def test_fresh_rows_of_one_period_do_not_undo_the_models_own_backtest():
    model, one_day = vote().fit(X, Y), turning(0)[2].assign(day=X["day"].max())
    labels = model.predict(one_day)
    own = model.certificate_.bound
    assert certify(model, one_day, labels).bound == own
    assert wrapped(FrozenEstimator(model)).fit(one_day, labels).certificate_.bound >= own
    assert certify(model, one_day, labels, time=False).bound < 0.01


def test_a_large_table_is_backtested_on_a_sample(override):
    override("_TWIN_ROWS", 500)
    override("_SCORED_ROWS", 600)
    (backtest,) = vote().fit(X, Y).certificate_.backtests
    assert backtest.n_samples == 600 and backtest.errors[-1] > backtest.errors[0] + 0.1


def test_the_report_the_display_and_the_exports_carry_it():
    name = "$x$ */ <b>"
    model = vote().fit(X.rename(columns={"day": name}), Y)
    certificate, report = model.certificate_, model.report()
    (backtest,) = certificate.backtests
    line = f"{backtest.blocks[-1]} {backtest.sizes[-1]} {backtest.errors[-1]:.1%}"
    assert line in words(report) and "<b>" not in report.to_html()
    assert "The error in each period" in report.to_html()
    assert report.to_dict()["backtests"][0]["errors"] == list(backtest.errors)
    drawn = BacktestDisplay.from_estimator(model, ax=Figure().subplots()).ax_
    assert [bar.get_height() / 100 for bar in drawn.patches] == pytest.approx(backtest.errors)
    heights = [line.get_ydata()[0] / 100 for line in drawn.lines]
    assert heights == pytest.approx([certificate.bound, certificate.proved_bound])
    assert "next period of about 7 weeks" in words(export.to_sql(model, "rows"))
    saved = {each.key: each.value for each in export.to_onnx(model).metadata_props}
    (embedded,) = (json.loads(text) for text in saved.values() if '"inputs"' in text)
    assert Certificate.from_dict(embedded).backtests == [backtest]
    assert Certificate.from_dict(embedded).recompute() == certificate.bound
    with pytest.raises(ValueError, match="no backtest along time"):
        BacktestDisplay.from_estimator(vote().fit(PLAIN, Y))


# --- New customers.


def customers(n_customers, first=0, n_visits=20):
    """The label is nearly fixed by the customer, and no other column knows who that is."""
    rng = np.random.default_rng(first)
    customer = rng.permutation(np.repeat(np.arange(n_customers), n_visits))
    y = (rng.random(n_customers) < 0.5)[customer] ^ (rng.random(len(customer)) < 0.02)
    X = pd.DataFrame(rng.normal(size=(len(y), 2)), columns=[*"ab"])
    return X.assign(customer=first + customer), y


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("route", [name for name in ROUTES if name != "dropped by a step"])
def test_the_bound_covers_new_customers(route, as_text):
    X, y = customers(200)
    X = X.assign(customer="c" + X["customer"].astype(str)) if as_text else X
    certificate = ROUTES[route](X, y)
    assert set(kinds(certificate)) in ({("units", "customer")}, {("units", "x2")})
    assert 0.5 < certificate.bound < 0.85
    assert certificate.proved_bound < 0.15 or not as_text or route == "self"


def test_both_figures_are_given_with_the_way_to_say_that_the_same_ones_return():
    X, y = customers(200)
    certificate = vote(Trees()).fit(X.astype({"customer": str}), y).certificate_
    assert certificate.proved_bound < 0.12 and certificate.bound > 0.5
    assert "on new values of 'customer'" in words(certificate)
    assert "declare that column a category" in words(certificate)


def test_a_key_that_the_model_never_sees_counts_too():
    X, y = guards.visits(np.random.default_rng(1), 5000, first=300)
    forest = RandomForestClassifier(20, random_state=0)
    dropping = make_pipeline(
        make_column_transformer(("drop", ["patient"]), remainder="passthrough"), forest
    )
    for estimator, arrange in ((dropping, lambda X: X), (forest, lambda X: X.set_index("patient"))):
        model = wrapped(estimator).fit(arrange(VISITS), Y_VISITS)
        error = 1 - model.score(arrange(X), y)
        assert model.certificate_.proved_bound < error < model.certificate_.bound


def test_the_bound_has_the_design_effect_of_the_scored_units():
    X, y = customers(20, n_visits=100)
    model = FrozenEstimator(LogisticRegression().fit(*guards.visits(np.random.default_rng(0), 9)))
    table = X.assign(c=0.0, d=0.0, e=0.0).rename(columns={"customer": "patient"})[VISITS.columns]
    (backtest,) = certify(model, table, 1 * y).backtests
    n_wrong = pd.Series(model.predict(table) != y).groupby(table["patient"]).sum()
    mean = n_wrong.sum() / 2000
    effect = np.square(n_wrong - 100 * mean).sum() / (2000 * mean * (1 - mean)) * 20 / 19
    effect *= (stats.t.isf(0.05, 19) / stats.norm.isf(0.05)) ** 2
    n_failures, n_rows = np.ceil(n_wrong.sum() / effect), round(2000 / effect)
    assert backtest.bound == pytest.approx(
        stats.beta.isf(0.05, n_failures + 1, n_rows - n_failures)
    )


def test_a_customer_is_found_behind_a_category_that_says_more():
    X, y = customers(600, n_visits=10)
    product = np.random.default_rng(5).integers(30, size=len(y))
    y = np.where(product < 20, product % 2 == 0, y)
    found = kinds(vote().fit(X.assign(product=[f"p{each}" for each in product]), y).certificate_)
    assert found == [("units", "product"), ("units", "customer")]


def test_an_encoder_that_refuses_new_values_does_not_stop_the_twin():
    encoder = make_column_transformer((OneHotEncoder(), ["customer"]))
    certificate = (
        wrapped(make_pipeline(encoder, LogisticRegression())).fit(*customers(60)).certificate_
    )
    assert certificate.proved_bound < 0.1 and 0.5 < certificate.bound < 1


def test_the_name_of_the_column_stays_text():
    name = "*/ <b>\n; DROP TABLE rows; --"
    model = vote().fit(X := VISITS.rename(columns={"patient": name}), Y_VISITS)
    assert kinds(model.certificate_) == [("units", name)] and "<b>" not in model.report().to_html()
    assert_agrees(Sqlite(), model, X)


def test_each_way_to_say_that_it_does_not_apply():
    marked = Stumps(categorical_features=["patient"])
    for model in (
        vote().fit(VISITS, Y_VISITS, groups=VISITS["patient"]),
        vote().fit(VISITS, Y_VISITS, groups=np.arange(len(VISITS))),
        vote().fit(VISITS.astype({"patient": "category"}), Y_VISITS),
        vote(marked).fit(VISITS, Y_VISITS),
        wrapped(vote(marked)).fit(VISITS, Y_VISITS),
    ):
        assert not model.certificate_.backtests and model.certificate_.bound < 0.6


def test_a_quantity_is_no_key_however_much_it_says():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 90, 20_000)
    y = rng.random(len(age)) < expit(age / 5 - 10)
    assert not vote().fit(np.c_[age, age + rng.normal(size=len(age))], y).certificate_.backtests


def test_a_key_is_found_in_a_shuffled_table_too_large_to_survey_whole():
    X, y = guards.visits(np.random.default_rng(0), 30_000)
    order = np.random.default_rng(1).permutation(len(y))
    assert kinds(vote(Stumps(2)).fit(X.iloc[order], y[order]).certificate_) == [
        ("units", "patient")
    ]


def test_groups_and_time_go_together():
    certificate = wrapped(target="recall", level=0.6).fit(X, Y, groups=X.index // 3).certificate_
    assert kinds(certificate) == [("time", "day")] and certificate.target_met
    assert "each group counting equally" in words(certificate)
    assert certificate.bound > certificate.proved_bound


CHEAP = [name for name in guards.BREAKING | guards.HONEST if "SMOTE" not in name]


@pytest.mark.slow
@pytest.mark.parametrize("name", CHEAP)
def test_few_certificates_are_issued_and_false(name):
    issued, allowed, truth = np.transpose([guards.trial(name, seed) for seed in range(10)])
    assert (truth > allowed).sum() <= 3 and (name in guards.BREAKING or issued.sum() >= 9)
