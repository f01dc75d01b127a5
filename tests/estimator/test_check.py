"""`check_certificate` names what has changed, and stays quiet otherwise."""

from dataclasses import FrozenInstanceError

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import blobs, vote, wrapped
from scipy import sparse
from scipy.stats import fisher_exact
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cbound_sklearn import check_certificate
from cbound_sklearn._certificates._drift import find_shift

ALL, LABELS = blobs(4000, shuffle=True)
X, Y, X_NEW, Y_NEW = ALL[:3000], LABELS[:3000], ALL[3000:], LABELS[3000:]
FITS = {
    "vote": lambda: vote().fit(X, Y),
    "self": lambda: vote(certification="self").fit(X, Y),
    "stream": lambda: (
        vote().partial_fit(X[:2000], Y[:2000], [0, 1]).partial_fit(X[2000:], Y[2000:])
    ),
    "dask": lambda: vote().fit(da.from_array(X, (1500, -1)), da.from_array(Y, 1500)),
    "sparse": lambda: vote().fit(sparse.csr_array(X), Y),
    "search": lambda: GridSearchCV(make_pipeline(StandardScaler(), vote()), {}, cv=2).fit(X, Y),
    "wrapped": lambda: wrapped(RidgeClassifier(), target="recall", pos_label=0).fit(X, Y),
}


@pytest.mark.parametrize("kind", FITS)
def test_the_three_verdicts(kind):
    model = FITS[kind]()
    same = check_certificate(model, X_NEW, Y_NEW)
    assert (same.verdict, same.moved, same.score_shift) == ("consistent", {}, None)
    assert same.error == pytest.approx(1 - model.score(X_NEW, Y_NEW))
    moved = check_certificate(model, X_NEW + X.std(axis=0) * [0, 0.6, 0, 0, 2])
    assert (moved.verdict, list(moved.moved), moved.error) == ("shifted", ["x4", "x1"], None)
    assert 0.5 < moved.moved["x4"] < 0.8 and "where x4 is at most" in str(moved)
    wrong = check_certificate(model, X_NEW, np.where(np.arange(1000) % 3, Y_NEW, 1 - Y_NEW))
    assert wrong.verdict == "contradicted" and str(wrong).startswith("Do not rely")
    with pytest.raises(FrozenInstanceError):
        wrong.verdict = "consistent"


def frame(n_rows, seed):
    rng = np.random.default_rng(seed)
    found = {"age": rng.normal(40, 9, n_rows), "town": rng.choice(["Ayr", "Ely"], n_rows)}
    found["day"] = np.datetime64("2020-01-01") + rng.integers(300, size=n_rows)
    return pd.DataFrame(found), rng.random(n_rows) < np.where(found["age"] > 40, 0.95, 0.05)


def test_gaps_levels_and_dates_are_compared_in_any_frame():
    model, new = wrapped().fit(*frame(3000, 0)), frame(600, 1)[0]
    for same in (new, pl.from_pandas(new), new.astype({"town": "category", "age": "float32"})):
        assert check_certificate(model, same).verdict == "consistent"
    for column, values, words in [
        ("age", new["age"].where(new.index % 5 > 0), "age is missing went from 0.0% to 20.0%"),
        ("town", new["town"].where(new.index % 2 > 0, "Ely"), "town is '"),
        ("day", new["day"] + np.timedelta64(365, "D"), "day is up to 2020-10"),
    ]:
        check = check_certificate(model, new.assign(**{column: values}))
        assert list(check.moved) == [column] and words in " ".join(check.findings)


def test_any_claim_can_be_contradicted_while_the_error_holds():
    model = wrapped(target="accepted_accuracy", level=0.9, subgroups="town").fit(*frame(3000, 0))
    new, y = frame(3000, 1)
    few = (new["town"] == "Ely") & (new.index % 7 == 0)
    check = check_certificate(model, new, y ^ few)
    assert check.verdict == "contradicted"
    assert "where town is 'Ely'" in str(check) and "'Ayr'" not in str(check)
    assert "Accuracy on accepted rows is" in str(check)


def test_texts_are_compared_by_their_scores():
    def texts(labels, start):
        return [f"{'fine' if label else 'poor'} case {n}" for n, label in enumerate(labels, start)]

    model = wrapped(make_pipeline(CountVectorizer(), LogisticRegression())).fit(texts(Y, 100), Y)
    assert check_certificate(model, texts(Y_NEW, 5000)).verdict == "consistent"
    check = check_certificate(model, texts(Y_NEW | Y[:1000], 5000))
    assert check.verdict == "shifted" and 0.15 < check.score_shift < 0.35
    assert "No columns were compared" in str(check)


def test_related_rows_raise_no_alarm_if_their_groups_are_given():
    model = wrapped().fit(X, Y, groups=np.arange(3000))
    copies, groups = np.repeat(X_NEW[:25], 200, axis=0), np.arange(5000) // 200
    assert check_certificate(model, copies, groups=groups).verdict == "consistent"
    with pytest.warns(UserWarning, match="came without any"):
        assert check_certificate(model, copies).verdict == "shifted"


def test_the_exact_test_is_fishers():
    kept, found = np.array([30, 70]), np.array([190, 210])
    tail = fisher_exact([kept, found], alternative="less").pvalue
    assert find_shift(kept, found, 0, 4.01 * tail, are_counts=True).size == pytest.approx(0.175)
    assert find_shift(kept, found, 0, 3.99 * tail, are_counts=True) is None


def test_misuse_is_named():
    with pytest.warns(UserWarning, match="say nothing about new ones"):
        check_certificate(FITS["vote"](), X)
    for model, arguments, message in [
        (vote(certification=None).fit(X, Y), (X_NEW,), "no rows to compute"),
        (vote().fit(X[:20], Y[:20]), (X_NEW,), "nothing to compare"),
        (FITS["wrapped"](), (X_NEW[:, :3],), "3 features"),
        (FITS["wrapped"](), (X_NEW, Y_NEW + 1), "not in classes_"),
    ]:
        with pytest.raises(ValueError, match=message):
            check_certificate(model, *arguments)
