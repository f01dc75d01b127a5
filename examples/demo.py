"""One certificate, and then our default and our trees beside AdaBoost and histogram boosting."""

from sklearn.datasets import load_breast_cancer, load_digits, make_hastie_10_2
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier

from cbound_sklearn import CBoundMajorityVote, Trees, compare

DATA = {
    "Breast cancer": load_breast_cancer(return_X_y=True),
    "Digits": load_digits(return_X_y=True),
    "Nested spheres, made up": make_hastie_10_2(9000, random_state=0),
}
MODELS = {
    "stumps": CBoundMajorityVote(),
    "trees": CBoundMajorityVote(Trees()),
    "AdaBoost": AdaBoostClassifier(n_estimators=200),
    "histogram boosting": HistGradientBoostingClassifier(),
}

model = CBoundMajorityVote().fit(*DATA["Breast cancer"])
print(f"The default's certificate, from one fit to the breast cancer data:\n{model.certificate_}")

print("\nStumps, our default, and trees are votes. Each model learns from two thirds of the rows.")
for name, (X, y) in DATA.items():
    print(f"\n\n{name}: {len(y):,} rows\n\n{compare(MODELS, X, y)}", flush=True)
print("\nFew rows prove only large differences. docs/benchmarks.md has 46 sets.")
