"""How far below the measured AUC the certified one lies, beside DeLong's limit."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from benchmarks.tables import publish
from cbound_sklearn import CertifiedClassifier

N_RUNS, DELTA = 2000, 0.05
# The rows of the rarer and of the commoner class, and the true AUC.
CASES = [
    (30, 470, 0.85),
    (120, 1880, 0.85),
    (600, 1400, 0.80),
    (400, 5600, 0.95),
    (3000, 27_000, 0.90),
    (200, 200, 0.99),
]


def delong(scores, y):
    """Return the AUC and its standard error, from each row's placement among the other class."""
    ranks = rankdata(scores)
    placements = [(ranks[side] - rankdata(scores[side])) / (~side).sum() for side in (y, ~y)]
    variance = sum(each.var(ddof=1) / len(each) for each in placements)
    return placements[0].mean(), np.sqrt(variance)


def one_run(n_rarer, n_commoner, auc, seed):
    """Return our lower limit, DeLong's, and the AUC that was measured."""
    y = np.arange(n_rarer + n_commoner) < n_rarer
    scores = np.random.default_rng(seed).normal(size=len(y)) + np.sqrt(2) * ndtri(auc) * y
    rising = FrozenEstimator(LogisticRegression().fit([[0.0], [1.0]], [False, True]))
    model = CertifiedClassifier(rising, metrics=["auc"], delta=DELTA).fit(scores[:, None], y)
    measured, standard_error = delong(scores, y)
    return model.certificate_.auc, measured + ndtri(DELTA) * standard_error, measured


def main():
    rows = []
    for n_rarer, n_commoner, auc in CASES:
        runs = [one_run(n_rarer, n_commoner, auc, seed) for seed in range(N_RUNS)]
        ours, theirs, measured = np.transpose(runs)
        widths = np.mean(measured - ours), np.mean(measured - theirs)
        about = f"{n_rarer:,} and {n_commoner:,}", f"{auc:.2f}"
        figures = f"{widths[0]:.3f}", f"{widths[1]:.3f}", f"{widths[0] / widths[1]:.2f}"
        rows.append(
            [*about, *figures, f"{np.mean(ours > auc):.1%}", f"{np.mean(theirs > auc):.1%}"]
        )
    header = ["bound rows of each class", "AUC", "our width", "DeLong's", "ratio"]
    publish("metric_widths", [*header, "ours is false", "DeLong's is false"], rows)
