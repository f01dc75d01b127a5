"""How large the exports are, and how fast real engines run them beside `predict`."""

import sqlite3
from functools import partial

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.data.synthetic import seconds
from benchmarks.tables import publish, with_progress
from cbound_sklearn import CBoundMajorityVote, Trees, export

MODELS = {
    "stumps, `max_voters=20`": {"max_voters": 20},
    "stumps": {},
    "`Trees(max_depth=2, n_estimators=40)`": {"voters": Trees(max_depth=2, n_estimators=40)},
    "`Trees(n_estimators=200)`": {"voters": Trees(n_estimators=200)},
}


def measure(name):
    X, y = make_classification(20_000, 20, n_informative=12, random_state=0)
    frame = pd.DataFrame(X).add_prefix("x")
    model = CBoundMajorityVote(random_state=0, **MODELS[name]).fit(X, y)
    graph = export.to_onnx(model).SerializeToString()
    session, lite = onnxruntime.InferenceSession(graph), sqlite3.connect(":memory:")
    frame.to_sql("t", lite)
    (duck := duckdb.connect()).register("t", frame)
    queries = [export.to_sql(model, "t", dialect) for dialect in ("sqlite", "duckdb")]

    def ask(database, query):
        return [row[0] for row in database.execute(query).fetchall()]

    runs = [partial(model.predict, X), lambda: session.run(None, {"X": X})[0]]
    runs += [partial(ask, *pair) for pair in zip((lite, duck), queries, strict=True)]
    n_different = sum(np.count_nonzero(run() != runs[0]()) for run in runs[1:])
    sizes = f"{len(graph) / 1e3:,.0f} / {len(queries[0]) / 1e3:,.0f}"
    times = (f"{seconds(run, 2):.3f}" for run in runs)
    return name, len(model.estimators_), sizes, *times, n_different


def main():
    header = ["model", "voters", "kB, ONNX / SQL", "`predict`", "onnxruntime", "SQLite", "DuckDB"]
    rows = list(with_progress(map(measure, MODELS), len(MODELS), "exports"))
    publish("exports", [*header, "rows that differ"], rows)
