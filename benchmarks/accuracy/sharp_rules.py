"""Labels that one or two exact cuts decide, where any error comes from a misplaced threshold."""

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import AdaBoostClassifier

from benchmarks.tables import publish
from cbound_sklearn import CBoundMajorityVote, Trees

N_ROWS = 20_000
N_TEST = 200_000
RULES = {
    "x > 0.37": lambda X: X[:, 0] > 0.37,
    "x > 2.5, which is rare": lambda X: X[:, 0] > 2.5,
    "-0.2 < x < 0.9": lambda X: (X[:, 0] > -0.2) & (X[:, 0] < 0.9),
    "x > 0.37 and z < 0.8": lambda X: (X[:, 0] > 0.37) & (X[:, 1] < 0.8),
}
MODELS = {
    "stumps": CBoundMajorityVote(random_state=0),
    "`Trees()`": CBoundMajorityVote(Trees(), random_state=0),
    "AdaBoost": AdaBoostClassifier(random_state=0),
    "LightGBM": LGBMClassifier(verbose=-1),
}


def error(model, rule, seed):
    X, X_test = np.split(np.random.default_rng(seed).normal(size=(N_ROWS + N_TEST, 5)), [N_ROWS])
    return 1 - model.fit(X, rule(X)).score(X_test, rule(X_test))


def main():
    lines = []
    for name, rule in RULES.items():
        errors = [[error(model, rule, seed) for seed in range(3)] for model in MODELS.values()]
        lines.append([name, *map("{:.3%}".format, np.mean(errors, axis=1))])
    publish("sharp_rules", ["the label is", *MODELS], lines)
