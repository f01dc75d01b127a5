"""A year of daily batches: false alarms of a monitor and of daily checks, and delays."""

from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit, logit, ndtri
from sklearn.linear_model import LogisticRegression

from benchmarks.data.known_risk import METRICS, most_violations
from benchmarks.suite import read_r
from benchmarks.tables import publish
from cbound_sklearn import CBoundMajorityVote, CertifiedClassifier, Monitor, check_certificate

N_MODELS, N_CHANGES, N_DAYS, DAILY_ROWS, DELTA = 200, 60, 365, 100, 0.05
ERROR, BOUND = 0.17, 0.20
N_DATED, PAST_DAYS = 60, 200
# The standard deviation of a day's log-odds of an error: about 3 points.
SPREAD = 0.2


def sample(rng, n_rows, error=ERROR, shift=0.0):
    """The sign of the first of five columns is wrong so often. The second may be shifted."""
    X = rng.normal(size=(n_rows, 5))
    noise = np.tan(np.pi * error) * ndtri(rng.random(n_rows))
    return X + np.array([0, shift, 0, 0, 0]), 1 * (X[:, 0] + noise > 0)


def model_near_the_bound(rng):
    """Return a model with the usual five claims, whose certified error is within 0.002 of ours."""
    while True:
        model = CertifiedClassifier(LogisticRegression(), random_state=int(rng.integers(1 << 31)))
        if abs(model.fit(*sample(rng, 5000)).certificate_.bound - BOUND) < 0.002:
            return model


def quiet_year(seed, n_days=N_DAYS, delta=DELTA):
    rng = np.random.default_rng(seed)
    model = CertifiedClassifier(LogisticRegression(), random_state=seed).fit(*sample(rng, 5000))
    watch, has_alarmed = Monitor(model, delta), False
    for _ in range(n_days):
        watch.update(*(batch := sample(rng, DAILY_ROWS)))
        has_alarmed = has_alarmed or check_certificate(model, *batch).verdict != "consistent"
    return watch.verdict != "consistent", has_alarmed


def a_day(rng, number, n_rows=DAILY_ROWS, error=ERROR, shift=0.0, spread=SPREAD):
    """Rows as from `sample`, with their date and weekday. Some days are harder than others."""
    X, y = sample(rng, n_rows, min(expit(logit(error) + spread * rng.normal()), 0.49), shift)
    X = pd.DataFrame(X).add_prefix("x")
    return X.assign(weekday=number % 7, date=np.datetime64("2024-01-01") + number), y


def past_days(rng, **options):
    days = [a_day(rng, number, **options) for number in range(PAST_DAYS)]
    return pd.concat([X for X, _ in days], ignore_index=True), np.concatenate([y for _, y in days])


def dated_model(rng, time=None, **options):
    model = CertifiedClassifier(random_state=int(rng.integers(1 << 31)))
    return model.fit(*past_days(rng, **options), time=time)


def stormy_year(seed, time=None):
    """Say whether a year with weekdays, uneven days and one very bad day raises an alarm."""
    rng = np.random.default_rng(seed)
    watch, storm = Monitor(dated_model(rng, time), DELTA), rng.integers(N_DAYS)
    for day in range(N_DAYS):
        watch.update(*a_day(rng, PAST_DAYS + day, error=0.49 if day == storm else ERROR))
    return watch.verdict != "consistent"


def weather_day(rng, number, n_rows=DAILY_ROWS, skill=1.0):
    """A rare event, which hangs on a row's own column and on weather that the day's rows share."""
    own = rng.normal(size=n_rows)
    X = pd.DataFrame(
        {"own": own, "weather": rng.normal(), "date": np.datetime64("2024-01-01") + number}
    )
    return X, 1 * (0.7 * skill * own + 1.5 * X["weather"] - 3 + rng.logistic(size=n_rows) > 0)


def weather_model(rng):
    days = [weather_day(rng, number) for number in range(PAST_DAYS)]
    model = CertifiedClassifier(metrics=METRICS, random_state=int(rng.integers(1 << 31)))
    return model.fit(*map(pd.concat, zip(*days, strict=True)))


def weather_year(seed, n_days=N_DAYS):
    """Say whether an alarm is raised. The AUC within a day is far below that of all the rows."""
    rng = np.random.default_rng(seed)
    watch = Monitor(weather_model(rng), DELTA)
    for day in range(n_days):
        watch.update(*weather_day(rng, PAST_DAYS + day))
    return watch.verdict != "consistent"


def windowed_year(seed, n_days=N_DAYS):
    """Say whether the last 30 days, sent daily at 10 rows a day, raise an alarm."""
    rng = np.random.default_rng(seed)
    model = CertifiedClassifier(LogisticRegression(), random_state=seed).fit(*sample(rng, 5000))
    watch, (X, y) = Monitor(model, DELTA), sample(rng, 10 * n_days)
    for stop in range(10, len(y) + 1, 10):
        watch.update(X[max(stop - 300, 0) : stop], y[max(stop - 300, 0) : stop])
    return watch.verdict != "consistent"


@cache
def flights():
    table = read_r("flights", "nycflights13").dropna(subset="arr_delay")
    dates = pd.to_datetime(table[["year", "month", "day"]])
    X = table[["day", "sched_dep_time", "carrier", "origin", "distance"]]
    return X.assign(date=dates, weekday=dates.dt.dayofweek), (table["arr_delay"] > 15).to_numpy()


def month_of_flights(month, time=None, *, flipped=False):
    """Fit on half of a month's flights, and watch the others day by day.

    Return the verdict or, with every label flipped, the day on which a claim is contradicted.
    """
    X, y = flights()
    is_own, is_fitted = X["date"].dt.month == month, np.random.default_rng(0).random(len(y)) < 0.5
    model = CBoundMajorityVote().fit(X[is_own & is_fitted], y[is_own & is_fitted], time=time)
    watch, X, y = Monitor(model, DELTA), X[is_own & ~is_fitted], y[is_own & ~is_fitted]
    for day, rows in enumerate(X.groupby("date").indices.values(), 1):
        if watch.update(X.iloc[rows], y[rows] ^ flipped).verdict == "contradicted" and flipped:
            return day
    return np.inf if flipped else watch.verdict


def days_to_alarm(seed, n_quiet, spread=None, **change):
    """With a `spread`, the rows have dates, and their days vary by so much."""
    rng = np.random.default_rng(seed)
    model = model_near_the_bound(rng) if spread is None else dated_model(rng, spread=spread)

    def rows(day, **change):
        if spread is None:
            return sample(rng, DAILY_ROWS, **change)
        return a_day(rng, PAST_DAYS + day, spread=spread, **change)

    watch = Monitor(model, DELTA)
    for day in range(n_quiet):
        watch.update(*rows(day))
    for day in range(1, N_DAYS):
        if watch.update(*rows(n_quiet + day, **change)).verdict != "consistent":
            return day
    return np.inf


def false_alarms():
    def count(function, cases):
        return f"{sum(Parallel(-1)(map(delayed(function), cases)))} of {len(cases)}"

    def flights_alarm(month, time=None):
        return month_of_flights(month, time) != "consistent"

    found = np.array(Parallel(-1)(map(delayed(quiet_year), range(N_MODELS)))).sum(axis=0)
    months = range(1, 13)
    rows = [
        ["A year without change", f"{found[0]} of {N_MODELS}"],
        ["The same, with `check_certificate` each day", f"{found[1]} of {N_MODELS}"],
        ["The last 30 days sent daily, at 10 rows a day", count(windowed_year, range(N_DATED))],
        ["Weekdays, uneven days and one very bad day", count(stormy_year, range(N_DATED))],
        ["The same, with `time=False`", count(partial(stormy_year, time=False), range(N_DATED))],
        ["Weather that makes a rare event likely", count(weather_year, range(N_DATED))],
        ["Daily flights of the month that was certified", count(flights_alarm, months)],
        ["The same, with `time=False`", count(partial(flights_alarm, time=False), months)],
    ]
    publish("monitor_alarms", ["what is watched", "models that ever raise an alarm"], rows)
    return found[0]


def delays():
    changes = {
        "the error rises from 17% to 25%": {"error": 0.25},
        "to 30%": {"error": 0.30},
        "a column moves by half its standard deviation": {"shift": 0.5},
    }
    rows = []
    for name, change in changes.items():
        rows.append([name])
        for spread, n_quiet in product((None, 0.0, SPREAD), (0, 100)):
            seeds = range(N_CHANGES)
            runs = (delayed(days_to_alarm)(seed, n_quiet, spread, **change) for seed in seeds)
            days = np.quantile(Parallel(-1)(runs), [0.5, 0.9], method="higher")
            rows[-1].append("{:.0f} ({:.0f})".format(*days))
    kinds = "no dates", "dates", "dates and uneven days"
    header = [each for kind in kinds for each in (f"{kind}: at once", "after 100 days")]
    publish("monitor_delays", ["days to the alarm: median (nine in ten)", *header], rows)


def main():
    n_false = false_alarms()
    delays()
    if n_false > most_violations(N_MODELS, DELTA):
        raise SystemExit("A monitor raised false alarms more often than its δ allows.")
