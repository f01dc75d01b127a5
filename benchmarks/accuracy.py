"""Error, log-loss and certificates on the suite, beside the peers on the same splits."""

import time

import pandas as pd
from joblib import Parallel, delayed

from . import suite
from .metrics import judge
from .models import one_hot_models, stump_votes
from .tables import OUTPUT, publish, with_progress

# The others would take hours on letter.
MULTICLASS_MODELS = (
    *stump_votes(0),
    "AdaBoost voters",
    "forest voters",
    "AdaBoost",
    "gradient boosting",
    "random forest",
)
SHOWN = ["default", "AdaBoost", "gradient boosting", "random forest"]


def score(model, X, y, X_test, y_test, weights=None):
    start = time.perf_counter()
    model.fit(X, y)
    record = {"seconds": time.perf_counter() - start}
    record["error"] = 1 - model.score(X_test, y_test, sample_weight=weights)
    if hasattr(model, "predict_proba"):
        record |= judge(model.predict_proba(X_test), y_test[:, None] == model.classes_, weights)
    if getattr(model, "certificate_", None):
        record["certificate"] = model.certificate_.bound
    return record


def contenders(name, seed, wanted=None):
    """Yield each model's label, the model, and the split in the form that it takes."""
    for one_hot, models in ((False, stump_votes(seed)), (True, one_hot_models(seed))):
        split = suite.split(name, seed, one_hot=one_hot)
        yield from (
            (label, models[label], split) for label in models if label in (wanted or models)
        )


def measure(name, seed):
    wanted = MULTICLASS_MODELS if name in suite.MULTICLASS else None
    return [
        {"model": label} | score(model, X, y, X_test, y_test)
        for label, model, (X, X_test, y, y_test) in contenders(name, seed, wanted)
    ]


def on_each_split(measure, names, title):
    """Return the records of every split of these sets as one frame, and keep it as a file."""
    jobs = [(name, seed) for name in names for seed in suite.SEEDS]
    suite.load("wine")  # fetch once, before the workers need it
    results = Parallel(-1, return_as="generator", batch_size=1)(
        delayed(measure)(*job) for job in jobs
    )
    found = zip(with_progress(results, len(jobs), title), jobs, strict=True)
    table = pd.DataFrame([row | {"set": name} for rows, (name, _) in found for row in rows])
    OUTPUT.mkdir(exist_ok=True)
    table.to_csv(OUTPUT / f"{title}.csv", index=False)
    return table


def means(table):
    by_model = table.drop(columns="set").groupby("model", sort=False)
    return by_model.mean().assign(**{"slope": by_model.slope.median()} if "slope" in table else {})


def cell(value):
    return "" if pd.isna(value) else f"{value:.3f}"


def publish_sets(title, table, column, models):
    """Give each set's errors, and the mean of one more column for some of the models."""

    def line(name, rows):
        errors = [rows[rows.model == model].error for model in SHOWN]
        return [
            name,
            f"{len(suite.load(name)[1]):,}",
            *(f"{each.mean():.3f} ± {each.std():.3f}" for each in errors),
            *map(cell, means(rows).loc[models, column]),
        ]

    mean = means(table)
    overall = [*(f"{each:.4f}" for each in [*mean.error[SHOWN], *mean.loc[models, column]])]
    header = ["set", "rows", *SHOWN, *(f"{column}, {model}" for model in models)]
    publish(
        title, header, [*(line(*each) for each in table.groupby("set")), ["mean", "", *overall]]
    )


def main():
    two = on_each_split(measure, suite.TWO_CLASS, "two_classes")
    more = on_each_split(measure, suite.MULTICLASS, "more_classes")
    columns = means(two)[["error", "log-loss", "AUC", "slope", "certificate", "seconds"]].join(
        means(more)[["error", "certificate"]], rsuffix=", more classes"
    )
    rows = [[model, *map(cell, values)] for model, values in columns.iterrows()]
    publish("models", ["model", *columns.rename(columns={"seconds": "seconds to fit"})], rows)
    publish_sets("sets_two", two, "certificate", ["default"])
    publish_sets("sets_multi", more, "certificate", ["default"])
