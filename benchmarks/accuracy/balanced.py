"""The recall of a rare class under balanced weights, beside logistic regression."""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score

from benchmarks.tables import publish
from cbound_sklearn import CBoundMajorityVote, KernelVoters


def recalls(n_rows):
    def balanced(voters):
        return CBoundMajorityVote(voters, class_weight="balanced", random_state=0)

    models = {
        "stumps": balanced(None),
        "kernels": balanced(KernelVoters(n_anchors=300)),
        "AdaBoost voters": balanced(AdaBoostClassifier()),
        "forest voters": balanced(RandomForestClassifier(30)),
        "logistic regression": LogisticRegression(class_weight="balanced"),
    }
    found = {name: [] for name in models}
    for seed in range(10):
        X, y = make_classification(n_rows + 20_000, weights=[0.95], flip_y=0, random_state=seed)
        for name, model in models.items():
            said = model.fit(X[:n_rows], y[:n_rows]).predict(X[n_rows:])
            found[name].append(recall_score(y[n_rows:], said, average=None)[::-1])
    return {name: "{:.3f} / {:.3f}".format(*np.mean(each, axis=0)) for name, each in found.items()}


def main():
    found = {n_rows: recalls(n_rows) for n_rows in (500, 2000, 10_000)}
    rows = [[f"{n_rows:,}", *each.values()] for n_rows, each in found.items()]
    publish("balanced", ["rows", *found[500]], rows)
