"""`Trees()` with its certificate beside LightGBM and XGBoost, on generated tables and all cores."""

from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from xgboost import XGBClassifier

from benchmarks.data.synthetic import PeakMemory, dense, in_fresh_process, seconds
from benchmarks.tables import publish, with_progress
from cbound_sklearn import CBoundMajorityVote, Trees

N_TEST = 200_000
SOURCES = {
    "clusters": lambda *shape: make_classification(*shape, n_informative=10, random_state=0),
    "curves": lambda *shape: dense(*shape, seed=0),
}
CASES = [(source, *shape) for shape in ((1_000_000, 20), (200_000, 100)) for source in SOURCES]
MODELS = {
    "ours": CBoundMajorityVote(Trees(), n_jobs=-1, random_state=0),
    "LightGBM's": LGBMClassifier(n_jobs=-1, verbose=-1),
    "XGBoost's": XGBClassifier(n_jobs=-1),
}


def run(source, n_rows, n_features, whose):
    X, y = SOURCES[source](n_rows + N_TEST, n_features)
    X, y, test = X[:n_rows], y[:n_rows], (X[n_rows:], y[n_rows:])
    model = MODELS[whose]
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
    figures = [in_fresh_process(run, source, *shape, whose) for whose in MODELS]
    return [
        f"{source}, {shape[0]:,} × {shape[1]}",
        *map(" / ".join, zip(*figures, strict=True)),
    ]


def main():
    header = [" / ".join(MODELS), "fit, s", "predict, s", "error", "extra memory, in sizes of X"]
    lines = with_progress((line(*case) for case in CASES), len(CASES), "tree speed")
    publish("tree_speed", header, list(lines))
