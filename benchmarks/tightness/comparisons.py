"""How often `compare` proves a true difference, beside two certificates that do not overlap."""

from itertools import product

import numpy as np
from joblib import Parallel, delayed
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator

from benchmarks.tables import publish
from cbound_sklearn import bounds, compare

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


# --- The smallest difference in each metric that is proved in four runs of five.

POWER, N_POWER_RUNS = 0.8, 100
COST = np.array([[0, 1], [5, 0]])
# The better model's score is normal in each class, with means so far apart. Its AUC is 0.80.
SEPARATION = 1.19


class Scoring(ClassifierMixin, BaseEstimator):
    """Has the true probabilities, given a column whose means in the classes lie so far apart."""

    def __init__(self, column, separation, base_rate, cut):
        self.column = column
        self.separation = separation
        self.base_rate = base_rate
        self.cut = cut

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X):
        evidence = self.separation * (X[:, self.column] - self.separation / 2)
        chances = expit(evidence + logit(self.base_rate))
        return np.column_stack([1 - chances, chances])

    def predict(self, X):
        return 1 * (self.predict_proba(X)[:, 1] > self.cut)


def two_models(metric, n_rows, base_rate, correlation, worse, seed):
    """The second model's classes lie only `worse` apart. The two scores' noise is correlated."""
    rng = np.random.default_rng(seed)
    y = 1 * (rng.random(n_rows) < base_rate)
    noise = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], n_rows)
    X = noise + np.outer(y, [SEPARATION, worse])
    cut = 1 / 6 if metric == "cost" else 0.5
    models = {
        "a": FrozenEstimator(Scoring(0, SEPARATION, base_rate, cut).fit(X, y)),
        "b": FrozenEstimator(Scoring(1, worse, base_rate, cut).fit(X, y)),
    }
    return compare(models, X, y, metric=metric, cost=COST if metric == "cost" else None)


def smallest_proved(metric, n_rows, base_rate, correlation):
    """Return None if even a model that knows nothing is not told from the better one."""

    def is_proved(worse):
        runs = [
            two_models(metric, n_rows, base_rate, correlation, worse, seed).difference("a", "b")
            for seed in range(N_POWER_RUNS)
        ]
        return np.mean([low > 0 if metric == "auc" else high < 0 for low, high in runs]) >= POWER

    proved, unproved = 0.01, SEPARATION
    if not is_proved(proved):
        return None
    for _ in range(8):
        middle = (proved + unproved) / 2
        proved, unproved = (middle, unproved) if is_proved(middle) else (proved, middle)
    truths = two_models(metric, 3_000_000, base_rate, correlation, proved, 0).measured
    return abs(truths["a"] - truths["b"])


def smallest_differences():
    metrics = "error", "auc", "brier", "cost"
    cases = [*product([2000, 10_000], [0.3, 0.06], [0.8, 0.95])]
    jobs = (delayed(smallest_proved)(metric, *case) for case in cases for metric in metrics)
    cells = ["none" if gap is None else f"{gap:.4f}" for gap in Parallel(-1)(jobs)]
    rows = [
        [f"{n_rows:,}", f"{base_rate:.0%}", correlation, *line]
        for (n_rows, base_rate, correlation), line in zip(
            cases, np.reshape(cells, (len(cases), -1)), strict=True
        )
    ]
    header = ["bound rows", "positive", "correlation", "error", "AUC", "Brier score", "cost"]
    publish("smallest_differences", header, rows)


def main():
    smallest_differences()
    rows = []
    for case in [(1000, 0, 0.04), (1000, 0.02, 0.04), (1000, 0.02, 0.1), (5000, 0.02, 0.1)]:
        *shares, width = np.mean([one_run(*case, seed) for seed in range(N_RUNS)], axis=0)
        about = f"{case[0]:,}", f"{100 * case[1]:g}", f"{case[2]:.0%}"
        rows.append([*about, *(f"{share:.1%}" for share in shares), f"{100 * width:.1f}"])
    header = ["bound rows", "true difference, points", "rows where one errs", "proved by `compare`"]
    publish("comparisons", [*header, "by two bounds", "range is false", "its width, points"], rows)
