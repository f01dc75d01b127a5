"""Error, log-loss and certificates on the suite, beside the peers on the same splits."""

import time

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score

from . import suite
from .models import one_hot_models, stump_votes
from .tables import OUTPUT, publish, publish_targets, with_progress

# The others would take hours on letter, and no target needs them there.
MULTICLASS_MODELS = (
    *stump_votes(0),
    "AdaBoost voters",
    "forest voters",
    "AdaBoost",
    "gradient boosting",
    "random forest",
)
SHOWN = ["default", "AdaBoost", "gradient boosting", "random forest"]
RARE_SETS = ("letter", "optdigits", "penbased", "satimage", "segment", "texture", "vowel")
# The two-class sets that still have dozens of rows in a class once it is thinned.
LARGE_SETS = ("banana", "chess", "magic", "phoneme", "ring", "spambase", "twonorm")
THINNED_SHARE = 0.02


def thin(X, y, seed):
    """Drop rows of the positive class at random until it has the thinned share."""
    n_kept = round((~y).sum() * THINNED_SHARE / (1 - THINNED_SHARE))
    keep = ~y
    keep[np.random.default_rng(seed).permutation(np.flatnonzero(y))[:n_kept]] = True
    return X[keep], y[keep]


def measure(kind, name, seed):
    records = []
    for one_hot, models in ((False, stump_votes(seed)), (True, one_hot_models(seed))):
        X, X_test, y, y_test = suite.split(name, seed, one_hot=one_hot)
        is_rare, weights = kind in ("rare", "thinned"), None
        if is_rare:
            classes = np.unique(y)
            rare = classes[seed % len(classes)]
            y, y_test = y == rare, y_test == rare
        if kind == "thinned":
            X, y = thin(X, y, seed)
            # Weighing the test rows gives the same share with less noise than dropping them.
            share = y_test.mean()
            weights = np.where(y_test, THINNED_SHARE / share, (1 - THINNED_SHARE) / (1 - share))
        wanted = {"two": models, "multi": MULTICLASS_MODELS}.get(kind, SHOWN)
        for label in (label for label in models if label in wanted):
            start = time.perf_counter()
            model = models[label].fit(X, y)
            record = {"kind": kind, "set": name, "seed": seed, "model": label}
            record |= {
                "seconds": time.perf_counter() - start,
                "error": 1 - model.score(X_test, y_test, sample_weight=weights),
            }
            if hasattr(model, "predict_proba"):
                chances = model.predict_proba(X_test)
                right = (chances * (y_test[:, None] == model.classes_)).sum(axis=1)
                record["log-loss"] = -np.average(np.log(np.maximum(right, 1e-15)), weights=weights)
                if is_rare:
                    record["AUC"] = roc_auc_score(y_test, chances[:, 1])
            if getattr(model, "certificate_", None):
                record |= model.pac_bounds() | {"certificate": model.certificate_.bound}
                record["moved"] = model.certificate_.inputs.get("code_length", 0) > 1
            records.append(record)
    return records


def main():
    kinds = {"two": suite.TWO_CLASS, "multi": suite.MULTICLASS, "rare": RARE_SETS}
    kinds["thinned"] = (*RARE_SETS, *LARGE_SETS)
    jobs = [
        (kind, name, seed)
        for kind, names in kinds.items()
        for name in names
        for seed in suite.SEEDS
    ]
    suite.load("wine")  # fetch once, before the workers need it
    results = Parallel(-1, return_as="generator", batch_size=1)(
        delayed(measure)(*job) for job in jobs
    )
    table = pd.DataFrame(
        [row for rows in with_progress(results, len(jobs), "suite") for row in rows]
    )
    OUTPUT.mkdir(exist_ok=True)
    table.to_csv(OUTPUT / "accuracy.csv", index=False)
    summarise(table)


def cell(value):
    return "" if pd.isna(value) else f"{value:.3f}"


def summarise(table):
    means = table.drop(columns=["set", "moved"]).groupby(["kind", "model"], sort=False).mean()
    two, multi = means.loc["two"], means.loc["multi"].reindex(means.loc["two"].index)
    columns = [
        two.error,
        two["log-loss"],
        two.certificate,
        two.seconds,
        multi.error,
        multi.certificate,
    ]
    publish(
        "models",
        [
            "model",
            "error",
            "log-loss",
            "certificate",
            "fit, s",
            "error, K > 2",
            "certificate, K > 2",
        ],
        [[model, *(cell(column[model]) for column in columns)] for model in two.index],
    )
    names = [
        "occam",
        "margin",
        "margin_residual",
        "higher_order",
        "first_order",
        "germain2",
        "lacasse2",
    ]
    certified = ["default", "alpha=0", "AdaBoost voters", "forest voters"]
    publish(
        "named_bounds", ["model", *names], [[m, *map(cell, two.loc[m, names])] for m in certified]
    )

    def spread(rows, model, column):
        values = rows[rows.model == model][column]
        return f"{values.mean():.3f} ± {values.std():.3f}"

    for kind in table.kind.unique():
        is_whole = kind in ("two", "multi")
        extra = ["default", "holdout"] if is_whole else ["default", "AdaBoost"]
        column = "certificate" if is_whole else "AUC"
        publish(
            f"sets_{kind}",
            ["set", "rows", *SHOWN, *(f"{column}, {model}" for model in extra)],
            [
                [
                    name,
                    f"{len(suite.load(name)[1]):,}",
                    *(spread(rows, model, "error") for model in SHOWN),
                    *(cell(rows[rows.model == model][column].mean()) for model in extra),
                ]
                for name, rows in table[table.kind == kind].groupby("set")
            ],
        )
    moved = table[(table.model == "default") & table.kind.isin(["two", "multi"])].moved
    publish(
        "moved",
        ["default fits", "in which the bound rows moved the weights"],
        [[len(moved), moved.sum()]],
    )
    publish_targets("accuracy_targets", targets(table, means))


def targets(table, means):
    def ratio(what, ours, peer, limit, kind="two", column="error"):
        a, b = means.loc[(kind, ours), column], means.loc[(kind, peer), column]
        return (
            what,
            f"≤ {limit} × {peer}",
            f"{a:.4f} against {b:.4f}: {a / b:.3f} ×",
            a <= limit * b,
        )

    def ranking(what, kind):
        ours, peer = means.loc[kind].AUC[["default", "AdaBoost"]]
        return what, "≥ AdaBoost", f"{ours:.4f} against {peer:.4f}", ours >= peer

    two = means.loc["two"]
    stronger = two.error[["gradient boosting", "random forest"]].idxmin()
    default = table[(table.model == "default") & table.kind.isin(["two", "multi"])]
    worst = default[
        default["set"].map(lambda name: len(suite.load(name)[1]) >= 1000)
    ].certificate.max()
    overhead = two.seconds["forest voters"] / two.seconds["random forest"] - 1

    return [
        ratio("Error, two classes", "default", "AdaBoost", 1),
        ratio("Error, more classes", "default", "AdaBoost", 0.6, "multi"),
        ratio("Error, rare class", "default", "AdaBoost", 1, "rare"),
        ranking("AUC, rare class", "rare"),
        ratio("Error, class thinned to 2%", "default", "AdaBoost", 1, "thinned"),
        ranking("AUC, class thinned to 2%", "thinned"),
        ratio("Log-loss", "default", "boosted stumps", 1, column="log-loss"),
        ratio("Error, AdaBoost voters", "AdaBoost voters", "AdaBoost", 1.01),
        ratio("Error, `one_sided`", "one_sided", "AdaBoost", 0.94),
        ratio("Error, `max_voters=20`", "max_voters=20", "AdaBoost, 20 stumps", 1),
        ratio("Error, forest voters", "forest voters", "random forest", 1.02),
        ("Overhead of forest voters", "< the forest's fit time", f"{overhead:.2f} ×", overhead < 1),
        ratio("Error, kernel voters", "kernel voters", "SVC", 1.05),
        ratio("Error, blend", "blend", stronger, 0.96),
        (
            "Certificate, two classes",
            "≤ 0.37",
            cell(two.certificate["default"]),
            two.certificate["default"] <= 0.37,
        ),
        ratio("Certificate, two classes", "default", "holdout", 1.9, column="certificate"),
        ("Largest certificate, sets of 1,000 rows or more", "< 1", cell(worst), worst < 1),
    ]
