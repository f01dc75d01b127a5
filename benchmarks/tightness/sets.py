"""Our prediction sets beside MAPIE's, from one fitted model and the same held-out rows."""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from mapie.classification import SplitConformalClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split

from benchmarks.suite import load
from benchmarks.tables import publish
from cbound_sklearn import CBoundMajorityVote, CertifiedClassifier

NAMES = ["contraceptive", "diamonds", "hpc_data", "letter", "satimage", "vehicle"]
LEVEL, N_SPLITS, MOST_ROWS = 0.9, 20, 12_000


def mapie_sets(model, X, y, X_test, level):
    sets = SplitConformalClassifier(model, confidence_level=level, prefit=True)
    return sets.conformalize(X, y).predict_set(X_test)[1][:, :, 0]


def one_split(model, X, y, seed):
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.6, random_state=seed)
    is_label = y_test[:, None] == model.classes_

    def ours(target):
        options = {"level": LEVEL, "certification_size": len(y) - 1, "random_state": seed}
        wrapper = CertifiedClassifier(FrozenEstimator(model), target=target, **options)
        return wrapper.fit(X, y).predict_set(X_test)

    def coverage_and_size(sets):
        return sets[is_label].mean(), sets.sum(axis=1).mean()

    own = coverage_and_size(ours("coverage"))
    # MAPIE's level is raised until its sets cover as many of the test rows as ours do.
    low, high = LEVEL - 0.1, 1 - 1.01 / len(y)
    for _ in range(10):
        level = (low + high) / 2
        found = coverage_and_size(mapie_sets(model, X, y, X_test, level))[0]
        low, high = (low, level) if found >= own[0] else (level, high)
    theirs = (mapie_sets(model, X, y, X_test, level) for level in (high, LEVEL))
    return [own, *map(coverage_and_size, [*theirs, ours("class_coverage")])]


def measure(name):
    warnings.simplefilter("ignore")  # rare classes, and tables that repeat rows
    X, y = load(name)
    # MAPIE tries a model on a row of zeros, which is no level of any category.
    X, y = pd.get_dummies(X).to_numpy(float), np.unique(y, return_inverse=True)[1]
    half = min(len(y), MOST_ROWS) // 2
    X_fit, X, y_fit, y = train_test_split(X, y, train_size=half, test_size=half, random_state=0)
    model = CBoundMajorityVote(certification=None, random_state=0).fit(X_fit, y_fit)
    found = np.array([one_split(model, X, y, seed) for seed in range(N_SPLITS)])
    cells = [f"{coverage:.1%}, {size:.2f}" for coverage, size in found.mean(axis=0)]
    return [name, *cells[:2], f"{found[:, 0, 1].mean() / found[:, 1, 1].mean():.3f}", *cells[2:]]


def main():
    load(NAMES[0]), load(NAMES[1])  # fetch once, before the workers start
    header = ["coverage, mean size", "ours", "MAPIE at our coverage", "ratio of sizes"]
    header += ["MAPIE at 90%", "ours, for each class"]
    publish("sets", header, Parallel(-1)(map(delayed(measure), NAMES)))
