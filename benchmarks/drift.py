"""How often `check_certificate` speaks up on real tables, when nothing or something has changed."""

import warnings

import numpy as np

from cbound_sklearn import CertifiedClassifier, check_certificate

from . import suite
from .metrics import means, on_each_split
from .tables import publish

SETS = ["magic", "phoneme", "ring", "twonorm", "cells", "credit_data", "lending_club"]
SETS += ["mlc_churn", "stackoverflow", "wa_churn"]
N_NEW = 600
VERDICTS = "shifted", "degraded", "contradicted"


def measure(name, seed):
    warnings.simplefilter("ignore")
    X, X_new, y, y_new = suite.split(name, seed)
    model = CertifiedClassifier(random_state=seed).fit(X, y)
    X_new, y_new, rng = X_new[:N_NEW], y_new[:N_NEW], np.random.default_rng(seed)
    column = rng.choice([each for each in X.select_dtypes("number") if X[each].nunique() > 20])
    changes = {"nothing": (X_new, y_new)}
    for size in (0.1, 0.25, 0.5):
        moved = X_new.assign(**{column: X_new[column] + size * X[column].std()})
        changes[f"one column up by {size} deviations, no labels"] = moved, None
    for share in (0.05, 0.1, 0.2):
        flipped = np.where(y_new == model.classes_[0], *model.classes_[::-1])
        changes[f"{share:.0%} of labels flipped"] = (
            X_new,
            np.where(rng.random(len(y_new)) < share, flipped, y_new),
        )
    changes["labels shuffled"] = X_new, rng.permutation(y_new)
    checks = {label: check_certificate(model, *rows) for label, rows in changes.items()}
    return [
        {"model": label, "that column named first": list(check.moved)[:1] == [column]}
        | {verdict: check.verdict == verdict for verdict in VERDICTS}
        for label, check in checks.items()
    ]


def main():
    mean = means(on_each_split(measure, SETS, "drift"))
    columns = [*VERDICTS, "that column named first"]
    rows = [[label, *(f"{mean[c][label]:.0%}" for c in columns)] for label in mean.index]
    publish("drift", ["what changed", *columns], rows)
