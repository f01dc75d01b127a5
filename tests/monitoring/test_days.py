"""Real days: weekdays, one bad day, windows that overlap and rows that are sent again."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import vote, wrapped
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.validity.monitor import (
    PAST_DAYS,
    a_day,
    dated_model,
    past_days,
    sample,
    windowed_year,
)
from cbound_sklearn import Monitor, check_certificate

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
LATER = range(PAST_DAYS, PAST_DAYS + 40)


def day(number, **options):
    return a_day(np.random.default_rng(number), number, **{"n_rows": 500} | options)


@pytest.fixture(scope="module")
def model():
    return dated_model(np.random.default_rng(0))


def test_weekdays_and_one_bad_day_raise_no_alarm(model):
    watch, unaware = Monitor(model), Monitor(dated_model(np.random.default_rng(0), time=False))
    for number in LATER:
        rows = day(number, error=0.49, shift=3) if number == LATER[9] else day(number)
        watch.update(*rows), unaware.update(*rows)
    assert watch.verdict == "consistent" and list(watch.moved_dates) == ["date"]
    assert unaware.history[0]["verdict"] == "shifted" and unaware.verdict == "contradicted"
    assert check_certificate(model, *day(LATER[0])).verdict == "consistent"


@pytest.mark.parametrize("seed", [8, 22, 46])
def test_nor_does_a_model_that_leans_a_little_on_the_date(seed):
    rng = np.random.default_rng(seed)
    leaning = dated_model(rng)
    assert leaning.feature_importances_[-1] > 0
    watch = Monitor(leaning)
    for number in range(60):
        watch.update(*a_day(rng, PAST_DAYS + number))
    assert watch.verdict == "consistent"


def test_scores_that_move_far_are_still_seen(model):
    watch = Monitor(model)
    for number in range(20):
        X, _ = day(number)
        watch.update(X.assign(x0=X["x0"] + 1))
    assert any("with a score of" in finding for finding in watch.findings)


def test_nor_does_a_bad_day_by_the_hour_or_within_a_week():
    model = dated_model(np.random.default_rng(0), spread=0)
    X, y = day(LATER[0], n_rows=4800, spread=0)
    hourly = Monitor(model)
    for rows in np.split(np.arange(4800), 24):
        hourly.update(X.iloc[rows], 1 - y[rows])
    others = [day(number, spread=0) for number in LATER[1:7]]
    week = pd.concat([X, *(X for X, _ in others)]), np.concatenate([1 - y, *(y for _, y in others)])
    assert hourly.verdict == Monitor(model).update(*week).verdict == "consistent"


@pytest.mark.parametrize(
    ("change", "verdict"), [({"error": 0.35}, "contradicted"), ({"shift": 1}, "shifted")], ids=str
)
def test_a_lasting_change_is_caught_day_by_day_or_all_at_once(model, change, verdict):
    days, watch = [day(number, **change) for number in LATER[:20]], Monitor(model)
    for rows in days:
        watch.update(*rows)
    assert watch.verdict == verdict and watch.history[1]["verdict"] == "consistent"
    month = pd.concat(X for X, _ in days), np.concatenate([y for _, y in days])
    assert Monitor(model).update(*month).verdict == verdict
    assert check_certificate(model, *month).verdict == verdict


def test_times_that_the_model_never_sees():
    X, y = past_days(np.random.default_rng(0))
    month = [day(number, error=0.4) for number in LATER[:20]]
    X_new, y_new = pd.concat(X for X, _ in month), np.concatenate([y for _, y in month])
    dropping = make_pipeline(make_column_transformer(("passthrough", ["x0", "x1"])), vote())
    assert Monitor(dropping.fit(X, y)).update(X_new, y_new).verdict == "contradicted"
    model = vote().fit(X[["x0"]], y, time=X["date"])
    assert Monitor(model).update(X_new[["x0"]], y_new).verdict == "consistent"
    watch = Monitor(model).update(X_new[["x0"]], y_new, time=X_new["date"])
    assert watch.verdict == "contradicted"


def test_a_bad_year_is_no_passing_event():
    X, y = sample(np.random.default_rng(0), 6000)
    model = vote().fit(np.c_[X, 2000 + np.arange(6000) // 1000], y)
    for error, verdict in ((0.17, "consistent"), (0.4, "contradicted")):
        X, y = sample(np.random.default_rng(1), 1000, error)
        assert Monitor(model).update(np.c_[X, np.full(1000, 2006)], y).verdict == verdict


# --- Rows that come again.

X_ALL, Y_ALL = sample(np.random.default_rng(1), 700)


@pytest.fixture(scope="module")
def undated():
    return wrapped(LogisticRegression()).fit(*sample(np.random.default_rng(0), 5000))


def n_labels(watch):
    return [line["n_labels"] for line in watch.history]


def test_windows_that_overlap_count_each_row_and_label_once(undated):
    windowed, once = Monitor(undated), Monitor(undated)
    for stop in range(100, 700, 50):
        rows = np.random.default_rng(stop).permutation(np.arange(max(stop - 300, 0), stop))
        windowed.update(X_ALL[rows], np.where(rows < stop - 50, Y_ALL[rows], np.nan))
        once.update(X_ALL[stop - 100 : stop - 50], Y_ALL[stop - 100 : stop - 50])
        windowed = pickle.loads(pickle.dumps(windowed))
    assert n_labels(windowed) == [50] * 12
    assert [line["error"] for line in windowed.history] == [line["error"] for line in once.history]


@pytest.mark.slow
def test_a_daily_window_of_thirty_days_raises_no_false_alarm():
    assert sum(windowed_year(seed, n_days=150) for seed in range(10)) <= 1


@pytest.mark.parametrize(
    "as_ids", [np.asarray, lambda ids: [f"#{each}" for each in ids], lambda ids: ids + 2**62]
)
def test_ids_tell_apart_rows_that_look_alike(as_ids):
    X = np.random.default_rng(0).integers(2, size=(1000, 2))
    watch = Monitor(vote().fit(X, X[:, 0]))
    for ids in (
        np.arange(100),
        np.arange(50, 150),
        np.arange(150, 250),
        np.arange(245, 255).repeat(10),
    ):
        watch.update(X[:100], X[:100, 0], ids=as_ids(ids))
    assert n_labels(watch) == [100, 50, 100, 5]


def test_one_row_that_is_common_is_not_taken_for_a_resent_one(undated):
    watch = Monitor(undated)
    for rows in np.split(np.arange(700), 7):
        watch.update(np.where((rows % 5 == 0)[:, None], 0, X_ALL[rows]), Y_ALL[rows])
    assert n_labels(watch) == [100] * 7


def test_memory_is_bounded_and_a_window_beyond_it_is_sampled(undated, override):
    override("MOST_REMEMBERED", 400)
    watch = Monitor(undated)
    for start in range(0, 200, 40):
        watch.update(
            X_ALL[start : start + 500], Y_ALL[start : start + 500], ids=range(start, start + 500)
        )
    assert n_labels(watch)[0] == 200 and max(n_labels(watch)[1:]) < 30
    size = len(pickle.dumps(watch))
    for start in range(1000, 5000, 500):
        watch.update(X_ALL[:500], ids=range(start, start + 500))
    assert len(pickle.dumps(watch)) < size + 20_000


def test_bad_ids_and_times_are_named_and_change_nothing(undated, model):
    watch = Monitor(undated).update(X_ALL[100:], Y_ALL[100:])
    before = pickle.dumps(watch)
    for options, message in [
        ({"ids": [1, 2]}, "a value for each of the 3 rows"),
        ({"ids": [1, None, 2]}, "missing value in row 1"),
        ({"time": [1, 2, 3]}, "not backtested along time"),
    ]:
        with pytest.raises(ValueError, match=message):
            watch.update(X_ALL[:3], Y_ALL[:3], **options)
    assert pickle.dumps(watch) == before
    with pytest.raises(ValueError, match="no valid time in 2 row"):
        Monitor(model).update(*day(LATER[0], n_rows=2), time=["soon", "later"])
