"""A card of whole points beside optbinning's scorecard, on the messy sets of two classes."""

import time

import numpy as np
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.suite import MESSY, SEEDS, load, split
from benchmarks.tables import publish, with_progress
from cbound_sklearn import CBoundMajorityVote, PointScale, Stumps

SCALE = {"pdo": 20, "odds": 50, "scorecard_points": 600}


def ours(X, y, X_test, seed, voters=None, **options):
    model = CBoundMajorityVote(voters, max_voters=20, scaling=PointScale(), random_state=seed)
    model.set_params(**{"certification": None} | options).fit(X, y)
    return model.points(X_test), len(model.scorecard())


def theirs(X, y, X_test, seed, **selection):
    texts = dict.fromkeys(X.select_dtypes("category"), object)
    binning = BinningProcess(list(X), categorical_variables=list(texts), **selection)
    options = {"scaling_method": "pdo_odds", "scaling_method_params": SCALE, "rounding": True}
    card = Scorecard(binning, LogisticRegression(max_iter=1000), **options)
    card.fit(X.astype(texts), y, metric_missing="empirical")
    table = card.table("detailed")
    return card.score(X_test.astype(texts)), int((table["Count"] > 0).sum())


CARDS = {
    "optbinning": theirs,
    "with IV ≥ 0.02": lambda *given: theirs(*given, selection_criteria={"iv": {"min": 0.02}}),
    "ours, `max_voters=20`": ours,
    "with `min_bin_share=0.05`": lambda *given: ours(*given, Stumps(min_bin_share=0.05)),
    "with a certificate": lambda *given: ours(*given, certification="auto"),
}


def measure(name):
    """Return the AUC, the lines and the seconds of each card on each split."""
    event, found = load(name)[1].value_counts().idxmin(), []
    for seed in SEEDS:
        X, X_test, y, y_test = split(name, seed)
        for card in CARDS.values():
            start = time.perf_counter()
            points, n_lines = card(X, (y == event).astype(int), X_test, seed)
            found += [roc_auc_score(y_test != event, points), n_lines, time.perf_counter() - start]
    return np.reshape(found, (len(SEEDS), len(CARDS), 3))


def main():
    names = [name for name in MESSY if load(name)[1].nunique() == 2]
    found = np.array([*with_progress(map(measure, names), len(names), "scorecards")])

    def cells(runs):
        return [f"{each[:, 0].mean():.4f} ({each[:, 1].max():.0f})" for each in runs.swapaxes(0, 1)]

    rows = [[name, *cells(runs)] for name, runs in zip(names, found, strict=True)]
    rows.append(["**mean**", *cells(np.concatenate(found))])
    rows.append(["median seconds", *(f"{t:.2f}" for t in np.median(found[..., 2], axis=(0, 1)))])
    publish("scorecards", ["AUC (most lines)", *CARDS], rows)
