"""Real tables on which a bound for a random row is far below the error that follows."""

import numpy as np
import pandas as pd
import pytest
from helpers import vote

from benchmarks.data.real_futures import dated
from benchmarks.suite import read_r
from benchmarks.validity import backtests, monitor
from cbound_sklearn import Trees, certify

# They fetch their tables.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Column")]


@pytest.mark.parametrize("voters", [None, Trees()], ids=["stumps", "trees"])
def test_gun_laws_fitted_on_the_earlier_years(voters):
    X, y = dated("Guns")
    is_past = (X["year"] <= 1991).to_numpy()
    is_next = X["year"].between(1992, 1994).to_numpy()
    model = vote(voters).fit(X[is_past], y[is_past])
    least = backtests.least(model.predict(X[is_next]) != y[is_next])
    assert certify(model, metrics=[]).proved_bound < least < model.certificate_.bound < 0.6


def test_half_hourly_demand_with_a_sorted_date():
    table = read_r("elecdemand", "fpp2")[: 48 * 180]
    table["time"] = pd.date_range("2014", periods=len(table), freq="30min")
    y = (table["Demand"] > table["Demand"].median()).to_numpy()
    X, past = table[["time", "Temperature", "WorkDay"]], 48 * 150
    model = vote(Trees()).fit(X[:past], y[:past])
    error = 1 - model.score(X[past:], y[past:])
    assert model.certificate_.proved_bound < error < model.certificate_.bound


def test_certifying_on_the_latest_period_allows_for_how_periods_vary():
    cases = [
        (name, sixths) for name in ("Weather", "nycflights", "hotel_rates") for sixths in (4, 5)
    ]
    found = {case: backtests.latest_period(*case, "`Trees()`") for case in cases}
    # Delays double after these two calm months, which show nothing of the kind. The backtest can
    # only come near.
    winter = found.pop(("nycflights", 5))
    assert winter["proved false"] and winter["excess"] > -0.03
    assert not any(each["false"] for each in found.values())
    assert any(each["proved false"] for each in found.values())


@pytest.mark.parametrize("as_text", [False, True])
def test_yogurt_buyers(as_text):
    found = backtests.new_units("Yogurt", as_text, 0, "`Trees()`")
    assert found["key"] and found["proved false"] and 0 < found["excess"] < 0.35


def test_a_distance_in_whole_miles_withholds_nothing():
    X, y = dated("nycflights")
    certificate = vote(Trees()).fit(X, y, time=False).certificate_
    assert certificate.bound < certificate.proved_bound + 0.04 < 0.3


@pytest.mark.parametrize("month", [1, 6, 12])
def test_the_days_of_a_certified_month_of_flights_raise_no_alarm(month):
    assert monitor.month_of_flights(month) == "consistent"
    assert np.isfinite(monitor.month_of_flights(month, flipped=True))
