"""One row of a mixed frame beside LightGBM, and balanced weights beside logistic regression."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score

from cbound_sklearn import CBoundMajorityVote, KernelVoters, Trees

from .synthetic import seconds
from .tables import publish


def timings():
    X, y = make_classification(20_000, 20, n_informative=10, random_state=0)
    frame = pd.DataFrame(X).add_prefix("x")
    for name in frame.columns[8:12]:
        frame[name] = (10 * frame[name]).astype(int)
    for name in frame.columns[12:14]:
        frame[name] = frame[name] > 0
    for name in frame.columns[14:]:
        frame[name] = pd.Categorical(np.char.add("level ", frame[name].round().to_numpy(str)))

    def one_row(model, table):
        row = table[:1]
        model.fit(table, y)
        return seconds(lambda: model.predict(row), 501)

    peer = one_row(LGBMClassifier(verbose=-1), frame)
    model = CBoundMajorityVote(random_state=0)
    for name, convert in {
        "pandas": pd.DataFrame,
        "polars": pl.from_pandas,
        "Arrow": pa.table,
    }.items():
        yield f"Predict one row of {name}", one_row(model, convert(frame)), "LightGBM, pandas", peer
    trees = one_row(CBoundMajorityVote(Trees(), random_state=0), frame)
    yield "Predict one row of pandas, `Trees()`", trees, "LightGBM, pandas", peer
    floats = frame.iloc[:, :8]
    mixed = floats.assign(x7=frame.x8)
    yield (
        "The same, one integer among 8 floats",
        one_row(model, mixed),
        "ours, floats",
        one_row(model, floats),
    )
    fits = (seconds(lambda t=t: model.fit(t, y).predict(t), 7) for t in (X.astype(object), X))
    yield "Fit and predict, floats as objects", next(fits), "ours, floats", next(fits)


def recalls(n_rows):
    def balanced(voters):
        return CBoundMajorityVote(voters, class_weight="balanced", random_state=0)

    models = {
        "stumps": balanced(None),
        "kernels": balanced(KernelVoters(n_anchors=300)),
        "AdaBoost voters": balanced(AdaBoostClassifier()),
        "forest voters": balanced(RandomForestClassifier(30)),
        "logistic regression": LogisticRegression(class_weight="balanced"),
    }
    found = {name: [] for name in models}
    for seed in range(10):
        X, y = make_classification(n_rows + 20_000, weights=[0.95], flip_y=0, random_state=seed)
        for name, model in models.items():
            said = model.fit(X[:n_rows], y[:n_rows]).predict(X[n_rows:])
            found[name].append(recall_score(y[n_rows:], said, average=None)[::-1])
    return {name: "{:.3f} / {:.3f}".format(*np.mean(each, axis=0)) for name, each in found.items()}


def main():
    rows = [[task, f"{1e3 * a:.2f}", peer, f"{1e3 * b:.2f}"] for task, a, peer, b in timings()]
    publish("inputs", ["task", "ours, ms", "beside", "ms"], rows)
    found = {n_rows: recalls(n_rows) for n_rows in (500, 2000, 10_000)}
    rows = [[f"{n_rows:,}", *each.values()] for n_rows, each in found.items()]
    publish("balanced", ["rows", *found[500]], rows)
