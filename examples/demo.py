"""Our default and our trees beside AdaBoost and histogram boosting, and then one certificate."""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate

from cbound_sklearn import CBoundMajorityVote, Trees

N_FOLDS, N_REPEATS = 3, 2
DATA = {
    "breast cancer": load_breast_cancer(return_X_y=True),
    "wine": load_wine(return_X_y=True),
    "a third of digits": [each[::3] for each in load_digits(return_X_y=True)],
}
MODELS = {
    "vote, default": CBoundMajorityVote(random_state=0),
    "vote, Trees()": CBoundMajorityVote(Trees(), random_state=0),
    "AdaBoost, 200 stumps": AdaBoostClassifier(n_estimators=200, random_state=0),
    "histogram boosting": HistGradientBoostingClassifier(random_state=0),
}


def print_line(name, cells):
    print(f"{name:<22}" + "".join(f"{cell:>26}" for cell in cells), flush=True)


def measure(model, X, y):
    folds = RepeatedStratifiedKFold(n_splits=N_FOLDS, n_repeats=N_REPEATS, random_state=0)
    found = cross_validate(model, X, y, cv=folds, n_jobs=2)
    errors = 1 - found["test_score"]
    return f"{errors.mean():.3f} ± {errors.std(ddof=1):.3f}{np.mean(found['fit_time']):6.2f} s"


print(
    f"Test error (mean ± standard deviation) and time to fit, over {N_REPEATS} repeats of "
    f"{N_FOLDS}-fold cross-validation.\n"
    "The two votes learn from a fifth fewer rows, which they set aside for a certificate.\n"
)
print_line("", DATA)
for name, model in MODELS.items():
    print_line(name, [measure(model, *data) for data in DATA.values()])
print("\nOn so few rows, a difference below the ± says little. docs/benchmarks.md has 46 sets.")

model = MODELS["vote, default"].fit(*DATA["breast cancer"])
print(f"\nThe default's certificate, from one fit to the breast cancer data:\n{model.certificate_}")
