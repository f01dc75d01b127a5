"""Rows that a unit or a date ties together, and the cases of the guards' benchmark."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from engines import Sqlite, assert_agrees
from helpers import vote, wrapped
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from benchmarks import guards
from cbound_sklearn import Stumps, certify

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:Column")
VISITS, Y_VISITS = guards.visits(np.random.default_rng(0), 300)


def turning(degrees, n_rows=3000):
    rng, angles = np.random.default_rng(0), np.radians(np.linspace(0, degrees, n_rows))
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=[*"abc"])
    y = rng.random(n_rows) < expit(4 * (X["a"] * np.cos(angles) + X["b"] * np.sin(angles)))
    return X.assign(day=pd.date_range("2020-01-01", periods=n_rows, freq="6h").floor("D")), y


DATED, Y_DATED = turning(90)
ROUTES = {
    "vote": lambda X, y: vote().fit(X, y).certificate_,
    "wrapped": lambda X, y: wrapped().fit(X, y).certificate_,
    "fresh": lambda X, y: certify(vote(certification=None).fit(X[::9], y[::9]), *others(X, y)),
    "polars": lambda X, y: vote().fit(pl.from_pandas(X), y).certificate_,
    "objects": lambda X, y: vote().fit(X.to_numpy(), y).certificate_,
    "dropped by a step": lambda X, y: (
        make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), vote())
        .fit(X, y)[-1]
        .certificate_
    ),
    "dask": lambda X, y: (
        vote(certification_size=0.5).fit(dd.from_pandas(X, 3), np.asarray(y)).certificate_
    ),
}


def others(X, y):
    rows = np.arange(len(y)) % 9 > 0
    return X[rows], y[rows]


@pytest.fixture(autouse=True)
def no_cluster():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("route", ROUTES)
def test_a_recurring_unit_withholds_it(route, as_text):
    X = VISITS.assign(patient="p" + VISITS["patient"].astype(str)) if as_text else VISITS
    with pytest.warns(UserWarning, match="Column '(patient|x5)' seems to name"):
        assert ROUTES[route](X, Y_VISITS).bound == 1


def test_so_it_does_in_a_stream_for_good_and_in_a_shuffled_table_too_large_to_read_whole():
    with pytest.warns(UserWarning, match="seems to name"):
        model = vote().partial_fit(VISITS, Y_VISITS, [0, 1])
    assert model.partial_fit(VISITS[:9] + 0.5, Y_VISITS[:9]).certificate_.withheld
    X, y = guards.visits(np.random.default_rng(0), 30_000)
    order = np.random.default_rng(1).permutation(len(y))
    with pytest.warns(UserWarning, match="seems to name"):
        vote(Stumps(2)).fit(X.iloc[order], y[order])


def test_the_name_of_the_column_stays_text():
    name = "*/ <b>\n; DROP TABLE rows; --"
    with pytest.warns(UserWarning, match="seems to name"):
        model = vote().fit(X := VISITS.rename(columns={"patient": name}), Y_VISITS)
    assert (
        len(model.certificate_.withheld.splitlines()) == 1 and "<b>" not in model.report().to_html()
    )
    assert_agrees(Sqlite(), model, X)


def test_each_cure_for_a_unit_works():
    marked = Stumps(categorical_features=["patient"])
    with_trait = VISITS.assign(postcode=VISITS["patient"] * 7919 % 1000)
    for model in (
        vote().fit(VISITS, Y_VISITS, groups=VISITS["patient"]),
        vote().fit(VISITS.astype({"patient": "category"}), Y_VISITS),
        vote().fit(with_trait.astype({"patient": "category"}), Y_VISITS),
        vote(marked).fit(VISITS, Y_VISITS),
        wrapped(vote(marked)).fit(VISITS, Y_VISITS),
    ):
        assert model.certificate_.bound < 0.6


def test_a_quantity_that_other_columns_follow_is_no_unit():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 90, 2000)
    X = np.c_[age, 2020 - age, age // 10, age + rng.normal(size=2000)]
    assert vote().fit(X, rng.random(2000) < expit(age / 5 - 10)).certificate_.withheld is None


@pytest.mark.parametrize("route", ROUTES)
def test_drift_along_a_date_withholds_it_and_the_order_alone_does_not(route):
    with pytest.warns(UserWarning, match="errors drift along it"):
        assert ROUTES[route](DATED, Y_DATED).bound == 1
    assert ROUTES[route](*turning(0)).bound < 0.25


def test_dates_may_be_text_or_run_backwards_and_the_latest_period_is_the_cure():
    texts = (DATED.assign(day=DATED["day"].dt.strftime(each)) for each in ("%F %T", "%d/%m/%Y"))
    for X, y in [*((each, Y_DATED) for each in texts), (DATED[::-1], Y_DATED[::-1])]:
        with pytest.warns(UserWarning, match="in the order of 'day'"):
            vote().fit(X, y)
    model = vote(certification=None).fit(DATED[:2700], Y_DATED[:2700])
    assert certify(model, DATED[2700:], Y_DATED[2700:]).withheld is None


CHEAP = [
    name for name in guards.BREAKING | guards.HONEST if "SMOTE" not in name and "30°" not in name
]


@pytest.mark.slow
@pytest.mark.parametrize("name", CHEAP)
def test_few_certificates_are_issued_and_false(name):
    issued, allowed, truth = np.transpose([guards.trial(name, seed) for seed in range(10)])
    assert (truth > allowed).sum() <= 3 and (name in guards.BREAKING or issued.sum() >= 9)
