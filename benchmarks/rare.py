"""One class against the rest, as rare as it comes and thinned further."""

from functools import partial

import numpy as np

from .accuracy import SHOWN, contenders, on_each_split, publish_sets, score

RARE_SETS = ("letter", "optdigits", "penbased", "satimage", "segment", "texture", "vowel")
# The two-class sets that still have dozens of rows in a class once it is thinned.
LARGE_SETS = ("banana", "chess", "magic", "phoneme", "ring", "spambase", "twonorm")
THINNED_SHARE = 0.02


def thin(X, y, seed):
    """Drop rows of the positive class at random until it has the thinned share."""
    n_kept = round((~y).sum() * THINNED_SHARE / (1 - THINNED_SHARE))
    keep = ~y
    keep[np.random.default_rng(seed).permutation(np.flatnonzero(y))[:n_kept]] = True
    return X[keep], y[keep]


def measure(name, seed, *, thinned):
    records = []
    for label, model, (X, X_test, y, y_test) in contenders(name, seed, SHOWN):
        classes, weights = np.unique(y), None
        rare = classes[seed % len(classes)]
        y, y_test = y == rare, y_test == rare
        if thinned:
            X, y = thin(X, y, seed)
            # Weighing the test rows gives the same share with less noise than dropping them.
            share = y_test.mean()
            weights = np.where(y_test, THINNED_SHARE / share, (1 - THINNED_SHARE) / (1 - share))
        records.append({"model": label} | score(model, X, y, X_test, y_test, weights))
    return records


def main():
    for title, names in (("sets_rare", RARE_SETS), ("sets_thinned", RARE_SETS + LARGE_SETS)):
        table = on_each_split(partial(measure, thinned=names != RARE_SETS), names, title)
        publish_sets(title, table, "AUC", ["default", "AdaBoost"])
