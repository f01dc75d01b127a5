"""Compare with AdaBoost: proved differences, time, calibration and margins. Needs matplotlib."""

import time

import matplotlib.pyplot as plt
from _shared import parse_arguments, save
from sklearn.calibration import CalibrationDisplay
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from cbound_sklearn import CBoundMajorityVote, Trees, compare
from cbound_sklearn.plot import BoostingCurveDisplay, ComparisonDisplay, MarginDisplay

output = parse_arguments(__doc__).output
X, y = make_classification(6000, 10, n_informative=6, n_clusters_per_class=1, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.4, random_state=0)

boost = AdaBoostClassifier(n_estimators=100, random_state=0)
vote = CBoundMajorityVote(random_state=0)
models = {"AdaBoost": boost, "C-bound vote": vote}

comparison = compare(models | {"vote of trees": CBoundMajorityVote(Trees())}, X, y, random_state=0)
print(f"{comparison}\n\nWhat follows is measured on another split, and proves nothing.")
save(ComparisonDisplay.from_comparison(comparison).figure_, output / "comparison.png")

figure, axes = plt.subplots(1, 3, figsize=(15, 4.5), layout="constrained")
results = {}
for name, model in models.items():
    start = time.perf_counter()
    model.fit(X_train, y_train)
    seconds = time.perf_counter() - start
    error, loss = 1 - model.score(X_test, y_test), log_loss(y_test, model.predict_proba(X_test))
    results[name] = {"error": error, "log_loss": loss}
    print(f"{name:<13} test error {error:.3f}, log loss {loss:.3f}, fitted in {seconds:.2f} s")
    CalibrationDisplay.from_estimator(model, X_test, y_test, n_bins=10, name=name, ax=axes[0])

# objective="prior" keeps AdaBoost's own weights, so these are the margins of AdaBoost itself.
as_vote = CBoundMajorityVote(FrozenEstimator(boost), objective="prior", certification=None)
for name, model, ax in zip(results, [as_vote.fit(X_test, y_test), vote], axes[1:], strict=True):
    MarginDisplay.from_estimator(model, X_test, y_test, ax=ax)
    ax.set_title(f"{name}: margins on the test rows")
axes[0].set_title("Calibration on the test rows")
save(figure, output / "against_adaboost.png")

# AdaBoost's weights are a valid prior only on rows that it never saw.
curve = BoostingCurveDisplay.from_estimator(boost, X_test, y_test)
save(curve.figure_, output / "boosting.png")
