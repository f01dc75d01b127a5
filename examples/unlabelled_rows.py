"""Tighten bounds with unlabelled rows: measuring how often voters differ needs no labels."""

from _shared import rounded_up
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier

from cbound_sklearn import CBoundMajorityVote

X, y = make_classification(
    62_000, 10, n_informative=6, n_clusters_per_class=1, class_sep=1.5, random_state=0
)
X_train, y_train = X[:2000], y[:2000]
X_test, y_test = X[2000:12_000], y[2000:12_000]
X_unlabeled = X[12_000:]  # from the same distribution, and new to fit

# The default holdout would be tighter still. These bounds let every row help to fit the weights.
model = CBoundMajorityVote(
    AdaBoostClassifier(n_estimators=10), certification="self", random_state=0
)
model.fit(X_train, y_train)
labelled_only, with_unlabelled = model.pac_bounds(), model.pac_bounds(X_unlabeled=X_unlabeled)

print(f"Test error: {1 - model.score(X_test, y_test):.3f}")
print("Each bound holds alone. In real use, choose one before seeing any of them.")
print(f"{'':<20}{'labelled only':>15}{f'+ {len(X_unlabeled):,} rows':>15}")
# germain1 uses the unlabelled rows. lacasse3 and prior_disagreement cannot do without them, so each
# follows its nearest relatives that can.
names = ["germain1", "lacasse1", "lacasse2", "lacasse3", "margin_residual", "prior_disagreement"]
for name in names:
    before = rounded_up(labelled_only[name]) if name in labelled_only else "-"
    print(f"{name:<20}{before:>15}{rounded_up(with_unlabelled[name]):>15}")
