"""What a true monotone constraint costs, in AUC and in time, on made-up data where it is true."""

from functools import partial

import numpy as np
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.data.synthetic import seconds
from benchmarks.tables import publish, with_progress
from cbound_sklearn import CBoundMajorityVote, Stumps, Trees

N_TEST = 50_000
CURVES = (np.positive, np.tanh, np.sign, lambda x: np.maximum(x, 0), lambda x: x**3 / 4)
# Rows, columns, how many of them are constrained, the strength of the signal, a shift of the
# log-odds, and the model's options.
CASES = {
    "500 × 30": (500, 30, 30, 1, 0, {}),
    "500 × 30, 3 constrained": (500, 30, 3, 1, 0, {}),
    "5,000 × 20": (5000, 20, 20, 1, 0, {}),
    "5,000 × 20, 3 constrained": (5000, 20, 3, 1, 0, {}),
    "5,000 × 20, a rare class": (5000, 20, 20, 1, -4, {}),
    "5,000 × 20, nearly separable": (5000, 20, 20, 5, 0, {}),
    '5,000 × 20, `"one_sided"`': (5000, 20, 20, 1, 0, {"objective": "one_sided"}),
    "5,000 × 20, `max_voters=20`": (5000, 20, 20, 1, 0, {"max_voters": 20}),
    "20,000 × 60": (20_000, 60, 60, 1, 0, {}),
    "20,000 × 500": (20_000, 500, 500, 1, 0, {}),
    "100,000 × 20": (100_000, 20, 20, 1, 0, {}),
    "100,000 × 20, nearly separable": (100_000, 20, 20, 5, 0, {}),
    "1,000,000 × 20": (1_000_000, 20, 20, 1, 0, {}),
    "1,000,000 × 20, nearly separable": (1_000_000, 20, 20, 5, 0, {}),
}
TREE_CASES = [
    name for name, (n, width, *_, options) in CASES.items() if n * width <= 2e6 and not options
]


def sample(n_rows, n_columns, strength, shift):
    """Return correlated columns with gaps, labels, and the way that each column moves them."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns), np.float32) + 0.5 * rng.normal(size=(n_rows, 1))
    directions = np.resize([1, -1], n_columns)
    effects = (
        directions[j] * CURVES[j % 5](X[:, j]) / (1 + j / 3) for j in range(min(n_columns, 15))
    )
    y = strength * sum(effects) + shift > rng.logistic(size=n_rows)
    X[rng.random(n_rows) < 0.05, 1] = np.nan
    return X, y, directions


def measure(kind, name):
    n_rows, n_columns, n_constrained, strength, shift, options = CASES[name]
    X, y, directions = sample(n_rows + N_TEST, n_columns, strength, shift)
    found = []
    for constraint in (None, dict(enumerate(directions[:n_constrained]))):
        model = CBoundMajorityVote(kind(monotonic_cst=constraint), random_state=0, **options)
        time = seconds(partial(model.fit, X[:n_rows], y[:n_rows]), 3)
        chances, truth = model.predict_proba(X[n_rows:])[:, 1], y[n_rows:]
        found.append((roc_auc_score(truth, chances), log_loss(truth, chances), time))
    cells = [
        f"{free:.{n}f} / {held:.{n}f}" for free, held, n in zip(*found, (4, 4, 2), strict=True)
    ]
    return name, *cells, f"{found[1][2] / found[0][2]:.1f}"


def main():
    for title, kind, names in (("monotone", Stumps, CASES), ("monotone_trees", Trees, TREE_CASES)):
        rows = list(with_progress(map(partial(measure, kind), names), len(names), title))
        publish(title, ["rows × columns", "AUC", "log-loss", "seconds", "times as long"], rows)
