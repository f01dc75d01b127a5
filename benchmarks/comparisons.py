"""How often `compare` proves a true difference, beside two certificates that do not overlap."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator

from cbound_sklearn import bounds, compare

from .tables import publish

N_RUNS, DELTA = 400, 0.05


class Erring(ClassifierMixin, BaseEstimator):
    """Predicts the label, in column 1, except where column 0 is between two ends."""

    def __init__(self, low=0.0, high=0.1):
        self.low, self.high = low, high

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return X[:, 1].astype(int) ^ ((self.low <= X[:, 0]) & (X[:, 0] < self.high))


def one_run(n_rows, gap, discord, seed, delta=DELTA):
    """The first errs on 15% and the second on `gap` more. Just one errs on a share `discord`."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.random(n_rows), rng.integers(2, size=n_rows)])
    y, start = X[:, 1].astype(int), (discord - gap) / 2
    ends = {"a": (0, 0.15), "b": (start, start + 0.15 + gap)}
    models = {name: FrozenEstimator(Erring(*each).fit(X, y)) for name, each in ends.items()}
    found = compare(models, X, y, delta=delta)
    low, high = found.difference("a", "b")
    right = round(n_rows * (1 - found.errors["b"]))
    at_least = 1 - bounds.binomial(right, n_rows, delta=delta / 2)
    at_most = bounds.binomial(round(n_rows * found.errors["a"]), n_rows, delta=delta / 2)
    return high < 0, at_most < at_least, not low <= -gap <= high, high - low


def main():
    rows = []
    for case in [(1000, 0, 0.04), (1000, 0.02, 0.04), (1000, 0.02, 0.1), (5000, 0.02, 0.1)]:
        *shares, width = np.mean([one_run(*case, seed) for seed in range(N_RUNS)], axis=0)
        about = f"{case[0]:,}", f"{100 * case[1]:g}", f"{case[2]:.0%}"
        rows.append([*about, *(f"{share:.1%}" for share in shares), f"{100 * width:.1f}"])
    header = ["bound rows", "true gap, points", "rows where one errs", "proved by `compare`"]
    publish("comparisons", [*header, "by two bounds", "range is false", "its width, points"], rows)
