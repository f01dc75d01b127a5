"""`Trees()` with its certificate beside LightGBM with its defaults, on the real tables."""

import warnings
from itertools import product

import pandas as pd
from lightgbm import LGBMClassifier
from scipy.stats import gmean
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from benchmarks import suite
from benchmarks.accuracy import peers
from benchmarks.data.synthetic import seconds
from benchmarks.tables import publish, with_progress
from cbound_sklearn import CBoundMajorityVote, Trees

WHOLE = peers.WHOLE
SUITES = peers.SUITES | WHOLE
SEEDS, THREADS = range(3), (1, 2)


def measure(title, name, seed, n_jobs):
    """Each model follows the other at once, so that both meet the machine in the same state."""
    if title in WHOLE:
        X, y = suite.load(name)
        X, _, y, y_test = train_test_split(X, y.to_numpy(str), test_size=0.3, random_state=seed)
    else:
        X, _, y, y_test = peers.split(name, seed)
    models = {
        "ours": CBoundMajorityVote(Trees(), n_jobs=n_jobs, random_state=seed),
        "theirs": LGBMClassifier(n_jobs=n_jobs, verbose=-1, random_state=seed),
    }
    record = {"suite": title, "set": name, "threads": n_jobs, "rows": len(y) + len(y_test)}
    with threadpool_limits(n_jobs), warnings.catch_warnings(action="ignore"):
        for who, model in models.items():
            record[f"fit {who}"] = seconds(lambda model=model: model.fit(X, y))
            if title in WHOLE:
                table = suite.load(name)[0]
                record[f"predict {who}"] = seconds(lambda m=model, t=table: m.predict(t))
    return record | {"classes": len(model.classes_)}


def times_as_fast(rows, task):
    ratios = (rows[f"{task} theirs"] / rows[f"{task} ours"]).groupby(rows.threads).agg(gmean)
    return "" if ratios.isna().any() else " / ".join(map("{:.1f}".format, ratios))


def line(label, rows):
    return [label, times_as_fast(rows, "fit"), times_as_fast(rows, "predict")]


def main():
    measure("two classes", "heart", 0, 1)  # so that no kernel is compiled on the clock
    sets = [(title, name) for title, names in SUITES.items() for name in names]
    jobs = [(*each, seed, n_jobs) for each, seed, n_jobs in product(sets, SEEDS, THREADS)]
    table = pd.DataFrame(with_progress((measure(*job) for job in jobs), len(jobs), "tree suites"))

    is_whole = table.suite.isin(WHOLE)
    lines = [line(title, rows) for title, rows in table.groupby("suite", sort=False)]
    lines.insert(len(peers.SUITES), line("all three", table[~is_whole]))
    header = ["fit, times as fast", "predict, times as fast"]
    publish("tree_suites", ["suite", *header], lines)
    by_set = table.groupby(["set", "rows", "classes"], sort=False)
    lines = [line(f"{name}, {n:,} rows, {k} classes", rows) for (name, n, k), rows in by_set]
    publish("tree_sets", ["set", *header], lines)
