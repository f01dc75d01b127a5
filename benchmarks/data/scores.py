"""How good a model's probabilities are on test rows."""

import time

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.metrics import roc_auc_score

from benchmarks import suite
from benchmarks.tables import with_progress


def calibration_slope(chances, is_label, weights):
    """Refit the log-probabilities, with an offset for each class. A slope under 1 is too sure."""
    logs, wanted = np.log(np.maximum(chances, 1e-15)), is_label * weights[:, None] / weights.sum()

    def loss(theta):
        fitted = log_softmax(theta[0] * logs + theta[1:], axis=1)
        excess = np.exp(fitted) * wanted.sum(axis=1, keepdims=True) - wanted
        return -np.vdot(wanted, fitted), np.append(np.vdot(excess, logs), excess.sum(axis=0))

    return minimize(loss, np.eye(1 + logs.shape[1])[0], jac=True, method="L-BFGS-B").x[0]


def judge(chances, is_label, weights=None):
    """AUC is the mean over the classes of one against the rest."""
    weights, present = np.ones(len(chances)) if weights is None else weights, is_label.any(axis=0)
    right = np.maximum((chances * is_label).sum(axis=1), 1e-15)
    return {
        "log-loss": -np.average(np.log(right), weights=weights),
        "AUC": roc_auc_score(is_label[:, present], chances[:, present]),
        "slope": calibration_slope(chances, is_label, weights),
    }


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


def on_each_split(measure, names, title):
    """Return the records of every split of these sets as one frame."""
    jobs = [(name, seed) for name in names for seed in suite.SEEDS]
    suite.load("wine")  # fetch once, before the workers need it
    results = Parallel(-1, return_as="generator", batch_size=1)(
        delayed(measure)(*job) for job in jobs
    )
    found = zip(with_progress(results, len(jobs), title), jobs, strict=True)
    return pd.DataFrame([row | {"set": name} for rows, (name, _) in found for row in rows])


def means(table):
    by_model = table.drop(columns="set").groupby("model", sort=False)
    return by_model.mean().assign(**{"slope": by_model.slope.median()} if "slope" in table else {})


def cell(value):
    return "" if pd.isna(value) else f"{value:.3f}"
