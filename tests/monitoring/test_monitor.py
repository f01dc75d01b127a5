"""A monitor may be updated for ever, with late or partial labels, and keeps no rows."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import skops.io
from helpers import loans, vote, wrapped
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.validity.monitor import days_to_alarm, quiet_year, sample
from cbound_sklearn import Monitor, Trees, check_certificate
from cbound_sklearn.plot import MonitorDisplay


def batch(seed, n_rows=400, **change):
    return sample(np.random.default_rng(seed), n_rows, **change)


@pytest.fixture(scope="module")
def model():
    return wrapped(LogisticRegression()).fit(*batch(0, 5000))


@pytest.mark.slow
def test_a_quiet_year_and_a_rise_in_the_error():
    alarms, daily = np.sum([quiet_year(seed, delta=0.2) for seed in range(12)], axis=0)
    assert alarms <= 2 and daily > 6
    assert np.median([days_to_alarm(seed, 60, error=0.25) for seed in range(11)]) <= 25


@pytest.mark.parametrize("seed", range(8))
def test_a_small_reference_is_paid_for(seed):
    """So many new rows would soon refute the shares of 40 bound rows, if taken for the truth."""
    watch = Monitor(vote(random_state=seed).fit(*batch(seed, 200)), delta=0.01)
    assert watch.update(batch(100, 20_000)[0]).verdict == "consistent"


@pytest.mark.parametrize("voters", [None, Trees()], ids=["stumps", "trees"])
@pytest.mark.parametrize("n_times", [1, 400])
def test_copies_among_the_training_rows_raise_no_alarm_later(n_times, voters):
    (X, y), rows = batch(0, 2000), np.r_[np.arange(2000), np.arange(8).repeat(n_times)]
    model, new = vote(voters).fit(X[rows], y[rows]), batch(1, 5000)
    assert Monitor(model).update(batch(2, 2000, shift=1)[0]).verdict == "shifted"
    assert Monitor(model).update(*new).verdict == "consistent"
    assert check_certificate(model, *new).verdict == "consistent"


def test_each_verdict_with_its_finding_and_its_line(model):
    watch = Monitor(model)
    assert (watch.verdict, watch.history) == ("consistent", []) and "no update" in str(watch)
    watch.update(*batch(1), period="May").update(batch(2, shift=1.5)[0], period="June")
    assert (watch.verdict, watch.moved) == ("shifted", {"x1": 2})
    assert watch.findings[0].startswith("Update 2 (June): The share of rows where x1 is at most")
    watch.update(*batch(3, error=0.45)).update(*batch(4))
    assert watch.verdict == "contradicted" and watch.findings[0].startswith("Update 3: Error is 4")
    history = pd.DataFrame(watch.history)
    assert history["verdict"].tolist() == ["consistent", "shifted", *["contradicted"] * 2]
    assert history["n_labels"].tolist() == [400, 0, 400, 400]
    assert history["error"][0] == pytest.approx(1 - model.score(*batch(1)))
    assert (
        history["psi_x1"][1] > 1 > 0.1 > history[["score_psi", "psi_x0", "psi_x4"]].max(axis=None)
    )
    assert "Do not rely" in str(watch) and "2 (June)" in watch._repr_html_()
    upper, lower = MonitorDisplay.from_monitor(watch, ax=Figure().add_subplot()).axes_
    np.testing.assert_allclose(upper.lines[0].get_ydata(), 100 * history["error"].dropna())
    assert lower.get_legend().get_texts()[1].get_text() == "x1"


def test_degraded_while_the_claims_stand():
    def rare(seed, n_rows, offset=-5.0):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows, 3))
        return X, 1 * (1.3 * X[:, 0] + offset + rng.logistic(size=n_rows) > 0)

    model = wrapped(LogisticRegression(), target="specificity", level=0.5).fit(*rare(0, 30_000))
    worse, better = Monitor(model), Monitor(model)
    for seed in range(1, 9):
        worse.update(*rare(seed, 500, offset=-5.0 if seed < 4 else -3.3))
    assert worse.verdict == "degraded" and "Brier score went from" in worse.findings[0]
    assert better.update(*rare(1, 3000)).verdict == "consistent"


def test_labels_that_come_late_or_in_parts_count_once(model):
    (X, y), watch = batch(1), Monitor(model)
    for n_known in (0, 100, 100, 250, 400, 400):
        watch.update(X, np.where(np.arange(400) < n_known, y, np.nan))
    assert [line["n_labels"] for line in watch.history] == [0, 100, 0, 150, 150, 0]
    assert watch.history[3]["error"] == pytest.approx(1 - model.score(X[100:250], y[100:250]))


def test_an_unlucky_batch_is_no_more_evidence_for_each_label_that_is_corrected(model):
    X, y = batch(1, 100, error=0.27, shift=0.35)
    watch = Monitor(model).update(X, y)
    for row in range(40):
        with pytest.warns(UserWarning, match="came before with other labels"):
            watch.update(X, np.where(np.arange(100) == row, 1 - y, y))
    assert watch.verdict == "consistent"
    assert sum(line["n_labels"] for line in watch.history) == 100
    assert watch.update(X, 1 - y, ids=np.arange(100)).verdict == "contradicted"


def test_an_unlucky_batch_is_no_more_evidence_for_coming_again(model):
    (X, y), watch = batch(1, 100, error=0.27, shift=0.35), Monitor(model)
    for _ in range(40):
        watch.update(X, y)
    assert watch.verdict == "consistent"
    for seed in range(2, 42):
        watch.update(*batch(seed, 100, error=0.27, shift=0.35))
    assert watch.verdict == "contradicted" and list(watch.moved) == ["x1"]


def test_single_rows_that_recur_by_chance_all_count():
    X = np.random.default_rng(0).integers(2, size=(1000, 1))
    watch = Monitor(vote().fit(X, X[:, 0]))
    for _ in range(12):
        watch.update([[1]], [0])
    assert watch.verdict == "contradicted"


def test_dates_move_on_without_an_alarm():
    (X, y), (new, _) = loans(3000), loans(500, seed=1)
    model = vote().fit(X.assign(opened=X["opened"].sample(frac=1, random_state=0).to_numpy()), y)
    watch = Monitor(model).update(new.assign(opened=np.datetime64("2024-01-15", "s")))
    assert (watch.verdict, watch.moved, watch.moved_dates) == ("consistent", {}, {"opened": 1})
    assert "expected to move on" in str(watch)


def test_groups_count_once_each():
    groups = np.arange(5000) // 2
    model = wrapped(LogisticRegression(), cost=[[0, 1], [3, 0]]).fit(*batch(0, 5000), groups=groups)
    rows, watch = np.arange(20).repeat(200), Monitor(model)
    X, y = batch(1, 20, error=0.3)
    assert watch.update(X[rows], y[rows], groups=rows).verdict == "consistent"
    watch.update(*batch(2, 2000, error=0.4), groups=groups[:2000])
    assert any("Mean cost is" in each for each in watch.findings)
    with pytest.warns(UserWarning, match="came without any"):
        watch.update(*batch(3))


def test_it_goes_on_after_saving_and_keeps_no_rows():
    model = GridSearchCV(make_pipeline(StandardScaler(), vote()), {}, cv=2).fit(*batch(0, 3000))
    watch = Monitor(model).update(*batch(1))
    size = len(pickle.dumps(watch))
    model.fit(*batch(9, 300, error=0.49))
    X, y = batch(2, 20_000)
    assert len(pickle.dumps(watch.update(X, y))) < size + 1000 + 14 * len(y)  # a hash of each
    saved = skops.io.dumps(watch)
    copies = [pickle.loads(pickle.dumps(watch))]
    copies.append(skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved)))
    for each in (watch, *copies):
        each.update(*batch(3, error=0.4))
        assert each.history == watch.history and each.verdict == "contradicted"


def test_bad_input_is_named_and_changes_nothing(model):
    (X, y), watch = batch(1), Monitor(model).update(*batch(2))
    before = pickle.dumps(watch)
    for arguments, message in [
        ((X[:, :3],), "3 features"),
        ((X[:0],), "0 sample"),
        ((X, y[1:]), "inconsistent numbers"),
        ((X, y + 1), "not in classes_"),
    ]:
        with pytest.raises(ValueError, match=message):
            watch.update(*arguments)
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="training rows"):
        watch.update(*batch(0, 5000))
    watch.history[0]["verdict"] = "lost"
    assert pickle.dumps(watch) == before
    for arguments, message in [
        ((model, 0), "delta must be"),
        ((vote(certification=None).fit(X, y),), "no rows to compute"),
        ((vote().fit(X[:20], y[:20]),), "too few rows"),
        ((LogisticRegression().fit(X, y),), "CertifiedClassifier"),
    ]:
        with pytest.raises(ValueError, match=message):
            Monitor(*arguments)
