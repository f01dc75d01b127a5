"""Generated problems on which a vote of stumps can easily fail, beside the peer that suits each."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.tables import publish
from cbound_sklearn import CBoundMajorityVote, Trees


def ordered_classes(rng, n_rows):
    X = rng.normal(size=(n_rows, 5))
    return X, np.digitize(X.sum(axis=1) + 0.1 * rng.normal(size=n_rows), [-1.9, -0.6, 0.6, 1.9])


def class_in_the_tail(rng, n_rows):
    X = rng.normal(size=(n_rows, 5))
    return X, (X[:, 0] > 2.326).astype(int)


def mostly_zeros(rng, n_rows):
    X = rng.exponential(size=(n_rows, 20)) * (rng.random((n_rows, 20)) < 0.04)
    return X, (X.max(axis=1) > 1).astype(int)


def many_levels(rng, n_rows):
    level, noise = rng.integers(250, size=n_rows), rng.normal(size=n_rows)
    X = pd.DataFrame({"level": pd.Categorical(level), "noise": noise})
    return X, (level % 2) ^ (rng.random(n_rows) < 0.08)


PROBLEMS = {
    "five ordered classes": (ordered_classes, LogisticRegression(C=100, max_iter=1000)),
    "a class in the last 1% of a feature": (class_in_the_tail, HistGradientBoostingClassifier()),
    "columns that are 96% zeros": (mostly_zeros, HistGradientBoostingClassifier()),
    "a category of 250 levels": (many_levels, HistGradientBoostingClassifier()),
}


def error_and_recall(model, problem, seed, n_rows=5000):
    """Return the error, and the recall of the class that is found least often."""
    rng = np.random.default_rng(seed)
    (X, y), (X_test, y_test) = problem(rng, n_rows), problem(rng, 20_000)
    is_right = model.set_params(random_state=seed).fit(X, y).predict(X_test) == y_test
    return 1 - is_right.mean(), (np.bincount(y_test, is_right) / np.bincount(y_test)).min()


def main():
    rows = []
    for name, (problem, peer) in PROBLEMS.items():
        models = CBoundMajorityVote(), CBoundMajorityVote(Trees()), peer
        means = (np.mean([error_and_recall(m, problem, s) for s in range(5)], 0) for m in models)
        rows.append([name, *("{:.3f} / {:.2f}".format(*each) for each in means)])
    publish("awkward", ["error / least recall", "default", "`Trees()`", "peer"], rows)
