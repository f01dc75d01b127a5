"""A categorical column with hundreds to a hundred thousand categories, beside LightGBM."""

import warnings

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

from benchmarks.data.synthetic import seconds
from benchmarks.tables import publish, with_progress
from cbound_sklearn import CBoundMajorityVote, Trees

N_TEST = 30_000
CASES = {
    "2,000 categories in 100,000 rows": (100_000, 2000, {"effect": 5}),
    "The same, weak beside the other columns": (100_000, 2000, {"effect": 0.5}),
    "20,000 categories of very uneven size, in 100,000 rows": (100_000, 20_000, {"skew": 1}),
    "100,000 categories in 300,000 rows": (300_000, 100_000, {}),
    "500 categories in 3,000 rows": (3000, 500, {}),
    "1,000 categories and four classes, in 50,000 rows": (50_000, 1000, {"n_classes": 4}),
    "300 categories that turn another column's effect": (50_000, 300, {"effect": 0.5, "turn": 2}),
    "2,000 categories of no use, in 20,000 rows": (20_000, 2000, {"effect": 0}),
    "IDs in 20,000 rows": (20_000, 5_000_000, {"effect": 0}),
}


def sample(n_rows, n_categories, effect=2, skew=0, turn=0, n_classes=2):
    """Each category adds a normal term to the log-odds, and so do two of five numeric columns."""
    rng, sizes = np.random.default_rng(0), np.arange(1.0, n_categories + 1) ** -skew
    category, X = (
        rng.choice(n_categories, n_rows, p=sizes / sizes.sum()),
        rng.normal(size=(n_rows, 5)),
    )
    own, slopes = rng.normal(size=(2, n_categories, n_classes - 1))[:, category]
    odds = effect * own + (0.7 + turn * slopes) * X[:, :1] - 0.5 * X[:, 1:2]
    y = (np.pad(odds, [(0, 0), (1, 0)]) + rng.gumbel(size=(n_rows, n_classes))).argmax(axis=1)
    return pd.DataFrame(X).add_prefix("x").assign(category=pd.Categorical(category)), y


def measure(name):
    n, n_categories, options = CASES[name]
    X, y = sample(n + N_TEST, n_categories, **options)
    ours = [CBoundMajorityVote(voters, random_state=0) for voters in (None, Trees())]
    cells = []
    with warnings.catch_warnings(action="ignore"):
        for model in (*ours, LGBMClassifier(n_jobs=1, verbose=-1)):
            time = seconds(lambda model=model: model.fit(X[:n], y[:n]))
            cells.append(f"{1 - model.score(X[n:], y[n:]):.3f} / {time:.1f}")
    return name, *cells


def main():
    measure("500 categories in 3,000 rows")  # so that no kernel is compiled on the clock
    rows = list(with_progress(map(measure, CASES), len(CASES), "many_categories"))
    publish("many_categories", ["column", "stumps", "`Trees()`", "LightGBM"], rows)
