"""Time, memory and saved size when one dimension of a usual table is ten times as large."""

import pickle

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from cbound_sklearn import CBoundMajorityVote, Stumps

from .synthetic import PeakMemory, in_fresh_process, seconds
from .tables import publish, with_progress

USUAL = {"rows": 100_000, "columns": 20, "classes": 10, "levels": 25}
SIZES = {"usual": {}} | {f"{10 * n:,} {name}": {name: 10 * n} for name, n in USUAL.items()}
TEXT = "tf-idf, 11,000 × 50,000, 20 classes"
NEW_ROWS = 10_000


def table(rows, columns, classes, levels):
    """A quarter of the columns are categories, and every column says something about the class."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(classes, columns))[y]
    frame = pd.DataFrame(X).add_prefix("x")
    for name in frame.columns[::4]:
        frame[name] = pd.qcut(frame[name], levels, labels=False).astype(str).astype("category")
    return frame, y


def documents(n_rows, n_words=50_000, n_classes=20, length=150):
    """Words follow Zipf's law, except for a few that are drawn from their class's own."""
    rng = np.random.default_rng(0)
    y, shape = rng.integers(n_classes, size=n_rows), (n_rows, length)
    own = 200 + 150 * y[:, None] + rng.integers(300, size=shape)
    words = np.where(rng.random(shape) < 0.08, own, (rng.zipf(1.15, shape) - 1) % n_words)
    entries = np.ones(words.size), (np.repeat(np.arange(n_rows), length), words.ravel())
    return TfidfTransformer().fit_transform(sparse.csr_array(entries, (n_rows, n_words))), y


def run(name, objective):
    if name == TEXT:
        X, y = documents(11_000 + NEW_ROWS)
    else:
        size = USUAL | SIZES[name]
        X, y = table(**size | {"rows": size["rows"] + NEW_ROWS})
    new, X, y = (X[:NEW_ROWS], y[:NEW_ROWS]), X[NEW_ROWS:], y[NEW_ROWS:]
    model = CBoundMajorityVote(Stumps(max_categories=254), objective=objective, random_state=0)
    model.fit(X[:300], y[:300] % 3).predict(X[:9])  # to load its code, which is no part of a fit
    with PeakMemory() as memory:
        fitting = seconds(lambda: model.fit(X, y))
    predicting, extra = seconds(lambda: model.predict(X)), (memory.peak - memory.before) / 1e6
    error, saved = 1 - model.score(*new), len(pickle.dumps(model)) / 1e6
    return [f"{fitting:.2f}", f"{extra:,.0f}", f"{error:.3f}", f"{predicting:.2f}", f"{saved:.2f}"]


def compare(name):
    default, plain = (in_fresh_process(run, name, each) for each in ("auto", "c_bound"))
    return [name, *map(" / ".join, zip(default[:3], plain[:3], strict=True)), *default[3:]]


def main():
    names = [*SIZES, TEXT]
    header = ['default / `"c_bound"`', "fit, s", "extra memory, MB", "error", "predict, s"]
    publish(
        "growth", [*header, "saved, MB"], with_progress(map(compare, names), len(names), "growth")
    )
