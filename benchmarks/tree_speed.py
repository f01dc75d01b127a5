"""`Trees()` with its certificate beside LightGBM with its defaults, on large generated data."""

from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification

from cbound_sklearn import CBoundMajorityVote, Trees

from .synthetic import PeakMemory, dense, in_fresh_process, seconds
from .tables import publish, with_progress

N_TEST = 200_000
SOURCES = {
    "clusters": lambda *shape: make_classification(*shape, n_informative=10, random_state=0),
    "curves": lambda *shape: dense(*shape, seed=0),
}
SHAPES = (1_000_000, 20, 2), (200_000, 100, 2)
CASES = [(source, *shape) for shape in SHAPES for source in SOURCES]
CASES.insert(2, ("curves", 1_000_000, 20, 1))


def run(source, n_rows, n_features, n_jobs, ours):
    X, y = SOURCES[source](n_rows + N_TEST, n_features)
    X, y, test = X[:n_rows], y[:n_rows], (X[n_rows:], y[n_rows:])
    model = LGBMClassifier(n_jobs=n_jobs, verbose=-1)
    if ours:
        model = CBoundMajorityVote(Trees(), n_jobs=n_jobs, random_state=0)
    model.fit(X[:1000], y[:1000]).predict(X[:9])  # to load its code, which is no part of a fit
    with PeakMemory() as memory:
        model.fit(X, y)
    return (
        f"{seconds(lambda: model.fit(X, y), 3):.2f}",
        f"{seconds(lambda: model.predict(X), 3):.2f}",
        f"{1 - model.score(*test):.4f}",
        f"{(memory.peak - memory.before) / X.nbytes:.2f}",
    )


def line(source, *shape):
    ours, theirs = (in_fresh_process(run, source, *shape, ours) for ours in (True, False))
    return [
        f"{source}, {shape[0]:,} × {shape[1]}{', one thread' * (shape[2] == 1)}",
        *map(" / ".join, zip(ours, theirs, strict=True)),
    ]


def main():
    header = ["ours / LightGBM's", "fit, s", "predict, s", "error", "extra memory, in sizes of X"]
    lines = with_progress((line(*case) for case in CASES), len(CASES), "tree speed")
    publish("tree_speed", header, list(lines))
