"""`check_certificate` names what has changed, and stays quiet otherwise."""

from dataclasses import FrozenInstanceError

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import blobs, vote, wrapped
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cbound_sklearn import check_certificate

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
        ("day", new["day"] - np.timedelta64(365, "D"), "day is up to 2020-0"),
        ("day", new["day"].where(new.index % 5 > 0), "day is "),
    ]:
        check = check_certificate(model, new.assign(**{column: values}))
        assert list(check.moved) == [column] and words in " ".join(check.findings)


def test_later_dates_are_reported_apart_and_raise_no_alarm():
    model, new = wrapped().fit(*frame(3000, 0)), frame(600, 1)[0]
    check = check_certificate(model, new.assign(day=new["day"] + np.timedelta64(365, "D")))
    assert (check.verdict, check.moved, list(check.moved_dates)) == ("consistent", {}, ["day"])
    assert "expected to move on, and these have: day" in str(check)


def rare(n_rows, seed, offset=-5.0, shift=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3)) + np.array([shift, 0, 0])
    return X, 1 * (1.3 * X[:, 0] + offset + rng.logistic(size=n_rows) > 0)


@pytest.mark.parametrize("groups", [None, np.arange(30_000) // 2])
def test_a_worse_model_under_a_loose_certificate_is_degraded(groups):
    model = wrapped(LogisticRegression(), target="specificity", level=0.5)
    model.fit(*rare(30_000, 0), groups=groups)
    given = {"groups": None if groups is None else groups[:3000]}
    new, labels = rare(3000, 1)
    assert check_certificate(model, new, labels, **given).verdict == "consistent"
    check = check_certificate(model, *rare(3000, 1, offset=-3.3), **given)
    assert check.verdict == "degraded" and "Brier score went from 0.01" in str(check)
    assert str(check).startswith("The model has degraded")


def test_shuffled_labels_refute_the_auc_of_a_model_that_never_predicts_the_rare_class():
    model, (new, labels) = vote().fit(*rare(20_000, 0)), rare(5000, 1)
    check = check_certificate(model, new, np.random.default_rng(0).permutation(labels))
    assert check.verdict == "contradicted" and check.findings[0].startswith("AUC is 0.")
    assert "The AUC went from 0.8" in str(check)


def test_a_model_that_does_no_worse_has_not_degraded():
    model = vote().fit(*rare(20_000, 0, offset=-2))
    assert check_certificate(model, *rare(5000, 1, offset=-3)).verdict == "consistent"
    assert check_certificate(model, *rare(5000, 1, offset=-2, shift=-0.7)).verdict == "shifted"


@pytest.mark.parametrize(
    "blank",
    [
        lambda y, gone: np.where(gone, np.nan, y),
        lambda y, gone: [None if g else each for g, each in zip(gone, y.tolist(), strict=True)],
        lambda y, gone: pd.Series(y, dtype="Int64").mask(gone),
        lambda y, gone: pl.Series(y).set(pl.Series(gone), None),
        lambda y, gone: pd.Series(y, dtype="category").mask(gone),
        lambda y, gone: np.ma.array(y, mask=gone),
    ],
)
def test_only_the_labels_that_have_arrived_are_used(blank):
    model, gone = FITS["vote"](), np.arange(1000) % 3 > 0
    check = check_certificate(model, X_NEW, blank(Y_NEW, gone))
    assert (check.n_samples, check.n_labels) == (1000, 334)
    assert check.error == pytest.approx(1 - model.score(X_NEW[~gone], Y_NEW[~gone]))
    summary = model.report(X_NEW, blank(Y_NEW, gone)).to_dict()
    assert summary["statistics"]["given_rows"]["error"] == pytest.approx(check.error)
    assert check_certificate(model, X_NEW, blank(Y_NEW, gone | True)).error is None


def test_any_claim_can_be_contradicted_while_the_error_holds():
    model = wrapped(target="accepted_accuracy", level=0.92, subgroups="town").fit(*frame(3000, 0))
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
