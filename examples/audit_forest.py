"""Audit a random forest that is already fitted, on rows that it never saw."""

from _shared import rounded_up
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split

from cbound_sklearn import CBoundMajorityVote, certify

X_train, X_fresh, y_train, y_fresh = train_test_split(
    *load_digits(return_X_y=True), test_size=0.4, random_state=0
)
forest = RandomForestClassifier(50, random_state=0).fit(X_train, y_train)

# The guarantee on forest.predict. This much works for any classifier.
certificate = certify(forest, X_fresh, y_fresh)
print(certificate)

# Why it works: the trees as voters, with their equal weights kept.
audit = CBoundMajorityVote(FrozenEstimator(forest), objective="prior").fit(X_fresh, y_fresh)
print(f"\nOn these rows one tree is wrong {audit.gibbs_risk_:.1%} of the time,")
print(f"two differ {audit.disagreement_:.1%} of the time and both fail {audit.joint_error_:.1%},")
print(f"so the C-bound is {audit.c_bound_:.1%}. Their vote errs on", end=" ")
print(f"{1 - audit.score(X_fresh, y_fresh):.1%}.")
print("\nBounds on the trees' hard vote. Each holds alone; their minimum does not.")
calibrated = audit.pac_bounds(calibrated=True)
for name, bound in audit.pac_bounds().items():
    other = f" (calibrated: {rounded_up(calibrated[name])})" if name in calibrated else ""
    print(f"  {name:<17}{rounded_up(bound)}{other}")
