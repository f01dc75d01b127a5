"""The vote beside AdaBoost on scikit-learn's breast cancer data, then its certificate and rules."""

import time

import numpy as np
from _shared import rounded_up
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import train_test_split

from cbound_sklearn import CBoundMajorityVote

data = load_breast_cancer()
X_train, X_test, y_train, y_test = train_test_split(
    data.data, data.target_names[data.target], test_size=0.3, random_state=0
)
models = {
    "AdaBoost, 200 stumps": AdaBoostClassifier(n_estimators=200, random_state=0),
    "vote, default": CBoundMajorityVote(random_state=0),
    "vote, alpha=0": CBoundMajorityVote(alpha=0, random_state=0),
    "vote over AdaBoost": CBoundMajorityVote(AdaBoostClassifier(), random_state=0),
}
BOUNDS = ["first_order", "lacasse1", "lacasse2"]


def print_table(title, header, rows):
    print(f"\n{title}")
    for name, cells in [("", header), *rows.items()]:
        print(f"{name:<20}" + "".join(f"{cell:>13}" for cell in cells))


measured, guaranteed = {}, {}
for name, model in models.items():
    start = time.perf_counter()
    model.fit(X_train, y_train)
    seconds = time.perf_counter() - start
    measured[name] = [f"{1 - model.score(X_test, y_test):.3f}", f"{seconds:.2f} s"]
    if isinstance(model, CBoundMajorityVote):
        moments = model.c_bound_, model.gibbs_risk_, model.disagreement_
        measured[name] += [f"{value:.3f}" for value in moments]
        values = [*map(model.pac_bound, BOUNDS), model.certificate_.bound]
        guaranteed[name] = [rounded_up(value) for value in values]

print(f"Breast cancer: {len(y_train)} training rows, {len(y_test)} test rows.")
print_table(
    "Measured (the last three on training rows; none is a guarantee)",
    ["test error", "fit time", "c_bound_", "gibbs_risk_", "disagreement"],
    measured,
)
print_table(
    "Bounds on the error, from the training rows (each holds alone, with 95% confidence)",
    [*BOUNDS, "certificate"],
    guaranteed,
)

default = models["vote, default"]
print(f"\nThe default's certificate\n{default.certificate_}\n\nIts heaviest rules")
for index in np.argsort(-default.weights_, kind="stable")[:5]:
    # An array's columns are called x0, x1 and so on. With a data frame, rules use its names.
    rule = str(default.voters_[index])
    column = rule.split()[0]
    meaning = f"({column} is {data.feature_names[int(column[1:])]})" if column != "always" else ""
    print(f"{default.weights_[index]:7.1%}  {rule:<30}{meaning}")
