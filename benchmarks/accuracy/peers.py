"""Our strongest voters beside AdaBoost and four gradient boosters, on the same splits.

Each fit is recorded as it ends, so an interrupted run goes on where it stopped.
"""

import json
import sys
import time
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import threadpool_limits

from benchmarks import suite
from benchmarks.data.scores import judge
from benchmarks.tables import DOCS, OUTPUT, publish, with_progress
from cbound_sklearn import CBoundMajorityVote, KernelVoters, Trees

SUITES = {"two classes": suite.TWO_CLASS, "more classes": suite.MULTICLASS, "messy": suite.MESSY}
WHOLE = {"whole, tuned on": suite.WHOLE_TUNED, "whole, not tuned on": suite.WHOLE_UNSEEN}
MOST_ROWS = 6000
VOTERS = {
    "stumps": None,
    "`Trees(max_depth=2)`": Trees(max_depth=2),
    "`Trees()`": Trees(),
    "tuned kernels": KernelVoters(gamma="tuned"),
    '`"auto"`': "auto",
}
CERTIFIED = ", certified"
BOOSTERS = ["LightGBM", "XGBoost", "CatBoost", "ChimeraBoost"]
COMPARED = [*VOTERS, "AdaBoost", *BOOSTERS]
PRICED = ["stumps", "`Trees()`", '`"auto"`']
ON_WHOLE = [*PRICED, *BOOSTERS]
GLASS_BOXES = ["stumps", "`Trees(max_depth=2)`", "EBM"]


def split(name, seed, most_rows=MOST_ROWS):
    X, y = suite.load(name)
    rows = np.random.default_rng(seed).permutation(len(y))[:most_rows]
    rows = rows if len(y) > most_rows else np.arange(len(y))
    return train_test_split(X.iloc[rows], y.to_numpy(str)[rows], test_size=0.3, random_state=seed)


def make(label, seed, categories, n_threads=1):
    """Return a model with its defaults."""
    if label == "AdaBoost":  # its default of 50 stumps would flatter us
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        imputer = SimpleImputer(strategy="median", add_indicator=True)
        columns = make_column_transformer((encoder, categories), remainder=imputer)
        return make_pipeline(columns, AdaBoostClassifier(n_estimators=200, random_state=seed))
    if label == "LightGBM":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_jobs=n_threads, verbose=-1, random_state=seed)
    if label == "CatBoost":
        from catboost import CatBoostClassifier

        quiet = {"verbose": 0, "allow_writing_files": False}
        return CatBoostClassifier(
            thread_count=n_threads, cat_features=categories, random_seed=seed, **quiet
        )
    if label == "XGBoost":
        from xgboost import XGBClassifier

        return XGBClassifier(n_jobs=n_threads, enable_categorical=True, random_state=seed)
    if label == "ChimeraBoost":
        from chimeraboost import ChimeraBoostClassifier

        return ChimeraBoostClassifier(
            thread_count=n_threads, cat_features=categories or None, random_state=seed
        )
    if label == "EBM":
        from interpret.glassbox import ExplainableBoostingClassifier

        return ExplainableBoostingClassifier(n_jobs=n_threads, random_state=seed)
    certification = "auto" if label.endswith(CERTIFIED) else None
    voters = VOTERS[label.removesuffix(CERTIFIED)]
    return CBoundMajorityVote(
        voters, certification=certification, n_jobs=n_threads, random_state=seed
    )


def measure(label, name, seed, most_rows=MOST_ROWS):
    X, X_test, y, y_test = split(name, seed, most_rows)
    categories = list(X.select_dtypes("category"))
    if label == "CatBoost":  # it takes no gap in a category
        X, X_test = (
            each.assign(**{c: each[c].astype(object).fillna("?").astype(str) for c in categories})
            for each in (X, X_test)
        )
    if label == "XGBoost":  # it takes levels as text, and labels from 0 up with none skipped
        X, X_test = (
            each.assign(**{c: each[c].cat.rename_categories(str) for c in categories})
            for each in (X, X_test)
        )
        classes = pd.Index(np.unique(y))
        y, y_test = classes.get_indexer(y), classes.get_indexer(y_test)
    model = make(label, seed, categories)
    if label == "ChimeraBoost":  # it compiles on first use
        make(label, seed, categories).set_params(n_estimators=3).fit(X, y)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        model.fit(X, y)
        seconds = time.perf_counter() - start
        chances, is_label = model.predict_proba(X_test), y_test[:, None] == model.classes_
    certificate = getattr(model, "certificate_", None)
    return {"model": label, "set": name, "seed": seed} | {
        "error": np.mean(np.ravel(model.predict(X_test)) != y_test),
        **judge(chances, is_label),
        "seconds": seconds,
        "certificate": certificate and certificate.bound,
    }


def run(title, labels, seeds, suites=SUITES, most_rows=MOST_ROWS):
    """Return a frame with a line for each fit."""
    OUTPUT.mkdir(exist_ok=True)
    log = OUTPUT / f"{title}.unfinished"
    records = list(map(json.loads, log.read_text().splitlines())) if log.exists() else []
    done = {(each["model"], each["set"], each["seed"]) for each in records}
    suite_of = {name: key for key, names in suites.items() for name in names}
    jobs = [(label, name, seed) for seed in seeds for name in suite_of for label in labels]
    jobs = [job for job in jobs if job not in done]
    suite.load("wine"), suite.load("cells")  # fetch once, before the workers need them
    parallel = Parallel(-1, return_as="generator_unordered", batch_size=1)
    with log.open("a") as file:
        results = parallel(delayed(measure)(*job, most_rows) for job in jobs)
        for record in with_progress(results, len(jobs), title):
            records.append(record)
            print(json.dumps(record), file=file, flush=True)
    log.replace(log.with_suffix(".jsonl"))
    return pd.DataFrame(records).assign(suite=lambda table: table.set.map(suite_of))


def by_suite(table, column, labels):
    means = table.pivot_table(column, "model", "suite")
    means = means.reindex(index=labels, columns=SUITES | WHOLE)
    digits = 2 if column == "seconds" else 4
    return means.dropna(axis=1).map(f"{{:.{digits}f}}".format)


def publish_columns(title, table, labels, columns):
    """Each cell gives the suites in turn."""
    # The first split's fits ran close together, also if the run was interrupted later.
    sources = [table[table.seed == 0] if column == "seconds" else table for column in columns]
    pairs = zip(sources, columns, strict=True)
    cells = [by_suite(source, column, labels).agg(" / ".join, axis=1) for source, column in pairs]
    publish(title, ["model", *columns], list(zip(labels, *cells, strict=True)))


def draw(table):
    """Show each set's error against the peers', and each fit's certificate against its error."""
    errors = 100 * table.pivot_table("error", "set", "model")
    ours, peers = '`"auto"`', ["CatBoost", "LightGBM", "AdaBoost"]
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[3, 2])
    leads = errors[peers].sub(errors[ours], axis=0).round(6)
    for height, peer in enumerate(peers):
        lead, jitter = leads[peer], np.random.default_rng(0).uniform(-0.22, 0.22, len(leads))
        colours = np.select([lead > 0, lead < 0], ["#0072b2", "#d55e00"], "grey")
        left.scatter(lead, height + jitter, s=22, c=colours, alpha=0.75, linewidths=0)
    tallies = [f"{p}\nwe win {sum(leads[p] > 0)}, lose {sum(leads[p] < 0)}" for p in peers]
    left.set_xscale("symlog", linthresh=1, linscale=0.5)
    ticks = [-3, -1, 0, 1, 3, 10, 30]
    left.set_xticks(ticks, map(str, ticks))
    left.set_yticks(range(len(peers)), tallies)
    left.axvline(0, color="black", linewidth=0.8)
    left.set(xlabel="their test error minus ours, in percentage points", ylim=(-0.5, 2.5))
    left.set_title(f'voters="auto" on {len(errors)} public data sets', loc="left")

    fits = table[table.model == ours + CERTIFIED]
    is_over = fits.error > fits.certificate
    colours = np.where(is_over, "#d55e00", "#0072b2")
    right.scatter(100 * fits.error, 100 * fits.certificate, s=14, c=colours, linewidths=0)
    right.axline((0, 0), slope=1, color="black", linewidth=0.8)
    tally = f"{is_over.sum()} of {len(fits)} fits\nare below the line"
    right.text(0.97, 0.05, tally, ha="right", color="#d55e00", transform=right.transAxes)
    right.set(xlabel="test error, %", ylabel="certified at most, %")
    right.set_title("Its certificates, at 95%", loc="left")
    for ax in (left, right):
        ax.spines[["top", "right"]].set_visible(False)
        ax.minorticks_off()
    figure.savefig(DOCS / "images" / "peers.png", dpi=100)


def main():
    certified = [label + CERTIFIED for label in PRICED]
    table = run("accuracy", COMPARED + certified, range(3))
    publish_columns("accuracy", table, COMPARED, ["error", "log-loss", "AUC", "seconds"])
    publish_columns("accuracy_certified", table, certified, ["error", "certificate"])
    draw(table)

    whole = run("accuracy_whole", ON_WHOLE, range(2), WHOLE, sys.maxsize)
    publish_columns("accuracy_whole", whole, ON_WHOLE, ["error", "log-loss", "seconds"])

    by_set = pd.concat([table, whole]).groupby(["suite", "set", "model"])
    columns = ["error", "log-loss", "AUC", "slope", "certificate", "seconds"]
    means = by_set[columns].mean().astype(float).round(4).fillna("").reset_index()
    publish("accuracy_by_set", [*means], means.to_numpy().tolist())
