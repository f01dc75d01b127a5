"""What a certified precision or accuracy leaves, beside MAPIE's risk control on the same scores."""

import warnings

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import suite
from benchmarks.data.scores import cell, means, on_each_split
from benchmarks.tables import publish
from cbound_sklearn import CertifiedClassifier
from cbound_sklearn._data._splitting import split_rows
from cbound_sklearn._fit._setup import SPLIT, draw_seed

DELTA = 0.05
SETS = [*suite.TWO_CLASS, "attrition", "cells", "credit_data", "lending_club", "mlc_churn"]
SETS += ["stackoverflow", "wa_churn"]
FEWEST_ROWS = 1000
TARGETS = [("precision", 0.8), ("precision", 0.9), ("precision", 0.95)]
TARGETS += [("accepted_accuracy", 0.9), ("accepted_accuracy", 0.95), ("accepted_accuracy", 0.99)]
MODELS = {
    "stumps": None,
    "logistic": make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=1000)),
    "forest": make_pipeline(SimpleImputer(), RandomForestClassifier(50)),
    "LightGBM": LGBMClassifier(verbose=-1, n_jobs=1),
}
PEERS = {"MAPIE, Holm": "bonferroni_holm", "MAPIE, learned sequence": "split_fixed_sequence"}


def prior_and_bound_rows(model, n_rows):
    rng = np.random.default_rng([draw_seed(model.random_state), SPLIT])
    return split_rows(n_rows, model.certificate_.n_samples, None, rng)


def as_precision(target, chances, y):
    """Accuracy among accepted rows is the precision of "is right", with confidence as its score."""
    if target == "precision":
        return chances[:, 1], y
    return chances.max(axis=1), (chances.argmax(axis=1) == y).astype(int)


def mapie_threshold(method, level, prior, bound):
    """Each of `prior` and `bound` is a pair of scores and outcomes."""
    from mapie.risk_control import BinaryClassificationController

    controller = BinaryClassificationController(
        lambda scores: np.column_stack([1 - scores, scores]),
        "precision",
        level,
        confidence_level=1 - DELTA,
        # Its default grid, and more points near 1, without which it could not reach 99%.
        list_predict_params=np.append(np.linspace(0, 0.99, 100), 1 - np.geomspace(7e-3, 1e-4, 10)),
        fwer_method=method,
    )
    if method == "split_fixed_sequence":
        controller.learn_fixed_sequence_order(*prior, binary=True)
    threshold = controller.calibrate(*bound).best_predict_param
    return np.inf if threshold is None else threshold


def usefulness(target, threshold, scores, outcomes):
    """Return the recall, or the share of rows accepted."""
    return np.mean((scores[outcomes == 1] if target == "precision" else scores) >= threshold)


def measure(name, seed):
    warnings.simplefilter("ignore")  # a missed target counts as 0
    X, X_test, y, y_test = suite.split(name, seed, one_hot=True)
    rarer = min(np.unique(y), key=lambda label: (y == label).sum())
    y, y_test, records = (y == rarer).astype(int), (y_test == rarer).astype(int), []
    for label, estimator in MODELS.items():
        for target, level in TARGETS:
            model = CertifiedClassifier(estimator, target=target, level=level, random_state=seed)
            model.fit(X, y)
            prior, bound = (
                as_precision(target, model.predict_proba(X[rows]), y[rows])
                for rows in prior_and_bound_rows(model, len(y))
            )
            thresholds = {"ours": model.threshold_ if model.certificate_.target_met else np.inf}
            for peer, method in PEERS.items():
                thresholds[peer] = mapie_threshold(method, level, prior, bound)
            test = as_precision(target, model.predict_proba(X_test), y_test)
            found = {who: usefulness(target, each, *test) for who, each in thresholds.items()}
            records.append({"model": f"{label}/{target}/{level}"} | found)
    return records


def main():
    names = [name for name in SETS if len(suite.load(name)[1]) >= FEWEST_ROWS]
    table = on_each_split(measure, names, "targets")
    columns = ["ours", *PEERS]
    kinds = table["model"].str.split("/", expand=True)
    by_target = means(table.assign(model=kinds[1] + " ≥ " + kinds[2]))
    by_model = means(table.assign(model=kinds[0]))
    print(f"{len(names)} sets")
    for peer in PEERS:
        print(f"{peer} leads by over 0.01 in {(table[peer] > table['ours'] + 0.01).sum()} runs")
    for title, first, mean in (
        ("targets", "target", by_target),
        ("targets_by_model", "model", by_model),
    ):
        publish(
            title, [first, *columns], [[k, *map(cell, mean.loc[k, columns])] for k in mean.index]
        )
