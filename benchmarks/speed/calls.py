"""Each public call on a small and a large input, beside the call that a user would make instead."""

import pickle
import warnings
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks import suite
from benchmarks.data.synthetic import seconds
from benchmarks.tables import publish
from cbound_sklearn import CBoundMajorityVote, Trees, certify
from cbound_sklearn.export import to_onnx, to_sql

N_MANY_ROWS = 4000
N_TEXTS = 200_000


def vote(voters=None):
    return CBoundMajorityVote(voters, random_state=0)


def booster(**options):
    return LGBMClassifier(n_jobs=1, verbose=-1, **options)


def line(label, ours, peer=None, theirs=None):
    """The first call may work out what later ones look up, so it is timed apart."""
    first = seconds(ours)
    later = seconds(ours, 5 if first < 0.5 else 1)
    if theirs is None:
        return [label, f"{1e3 * first:.1f}", f"{1e3 * later:.1f}", "", "", ""]
    other = seconds(theirs)
    other = seconds(theirs, 5) if other < 0.5 else other
    times = (f"{1e3 * each:.1f}" for each in (first, later))
    return [label, *times, peer, f"{1e3 * other:.1f}", f"{later / other:.2f}"]


def calls_of_trees():
    X, y = suite.load("credit_data")
    y = (y == "bad").to_numpy()
    for label, rows in (("300 rows", slice(300)), (f"{len(y):,} rows", slice(None))):
        fits = (partial(each.fit, X[rows], y[rows]) for each in (vote(Trees()), booster()))
        yield line(f"`fit`, {label}", next(fits), "LightGBM", next(fits))

    ours = vote(Trees()).fit(X, y)
    theirs = booster().fit(X, y)
    many = X[:N_MANY_ROWS]
    for label, rows in (("one row", X[:1]), (f"{N_MANY_ROWS:,} rows", many)):
        explain = partial(theirs.predict, rows, pred_contrib=True)
        predict = partial(theirs.predict_proba, rows)
        yield line(
            f"`predict_proba`, {label}", partial(ours.predict_proba, rows), "LightGBM", predict
        )
        for name in ("reasons", "contributions"):
            fresh = pickle.loads(pickle.dumps(ours))
            yield line(
                f"`{name}`, {label}", partial(getattr(fresh, name), rows), "LightGBM", explain
            )
    deep = vote(Trees(8)).fit(X, y)
    explain = partial(theirs.predict, X[:1], pred_contrib=True)
    yield line("`reasons`, one row, depth 8", partial(deep.reasons, X[:1]), "LightGBM", explain)

    yield line(
        "`feature_importances_`",
        lambda: ours.feature_importances_,
        "LightGBM",
        lambda: theirs.feature_importances_,
    )
    yield line(
        "pickle and load",
        lambda: pickle.loads(pickle.dumps(ours)),
        "LightGBM",
        lambda: pickle.loads(pickle.dumps(theirs)),
    )
    yield line("`term_scores_`", lambda: ours.term_scores_, "LightGBM", theirs.booster_.dump_model)
    yield line("`certify`", partial(certify, ours, per_class=True))
    yield line("`pac_bounds`", ours.pac_bounds)
    yield line("`report`", lambda: ours.report().to_html())
    yield line("`to_sql`", partial(to_sql, ours, "loans", "duckdb"))
    yield line("`to_onnx`", partial(to_onnx, ours))


def calls_of_shallow_trees():
    X, y = suite.load("magic")
    model = vote(Trees(2))
    yield line("`fit`, depth 2", partial(model.fit, X, y))
    yield line("`scorecard`, depth 2", lambda: str(model.scorecard()))
    yield line("`pair_tables`, depth 2", model.pair_tables)
    yield line("`report`, depth 2", lambda: model.report().to_html())


def calls_on_wide_input():
    X = sparse.random_array((5000, 20_000), density=0.002, rng=0, format="csr")
    y = X[:, :2000].sum(axis=1) > X[:, 2000:4000].sum(axis=1)
    explain = partial(booster().fit(X, y).predict, sparse.csr_matrix(X), pred_contrib=True)
    for name, voters in (("stumps", None), ("trees", Trees())):
        reasons = partial(vote(voters).fit(X, y).reasons, X)
        yield line(f"`reasons` of {name}, sparse 5,000 × 20,000", reasons, "LightGBM", explain)

    rng = np.random.default_rng(0)
    y = np.arange(5140) % 257
    X = rng.normal(size=(257, 10))[y] + rng.normal(scale=0.5, size=(len(y), 10))
    ours = vote(Trees()).fit(X, y)
    explain = partial(booster(n_estimators=20).fit(X, y).predict, X[:1], pred_contrib=True)
    label = "`contributions`, one row, 257 classes"
    yield line(label, partial(ours.contributions, X[:1]), "LightGBM, 20 rounds", explain)


def calls_on_text():
    rng = np.random.default_rng(0)
    amounts = rng.uniform(0, 1e5, N_TEXTS)
    times = pd.Timestamp("2015-01-01") + pd.to_timedelta(amounts * 3000 // 1, "s")
    columns = {
        "amounts": (
            [f"${each:,.2f}" for each in amounts],
            lambda text: text.str.replace("[$,]", "", regex=True).astype(float),
        ),
        "day-first times": (
            times.strftime("%d/%m/%Y %H:%M"),
            partial(pd.to_datetime, dayfirst=True),
        ),
        "ISO times": (times.strftime("%Y-%m-%d %H:%M:%S"), pd.to_datetime),
    }
    for name, (texts, parse) in columns.items():
        X = pd.DataFrame({"text": texts})
        model = vote().fit(X[:2000], rng.random(2000) < amounts[:2000] / 1e5)
        label = f"`predict` on {N_TEXTS:,} {name} as text"
        yield line(label, partial(model.predict, X), "pandas parses them", partial(parse, X.text))


def main():
    groups = calls_of_trees, calls_of_shallow_trees, calls_on_wide_input, calls_on_text
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for _ in calls_of_trees():  # so that no kernel is compiled or loaded on the clock
            pass
        lines = [each for group in groups for each in group()]
    publish(
        "call_times", ["call", "first, ms", "later, ms", "peer", "its ms", "ours over its"], lines
    )
