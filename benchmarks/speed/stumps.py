"""The time to fit and to predict, certificate included, beside AdaBoost and LightGBM."""

from functools import partial

from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from benchmarks.data.synthetic import lightgbm_stumps, seconds
from benchmarks.tables import publish, with_progress
from cbound_sklearn import CBoundMajorityVote, VoteStatistics, bounds


def faster(what, ours, theirs, peer):
    return what, f"{ours * 1e3:,.4g}", peer, f"{theirs * 1e3:,.6g}", f"{theirs / ours:.1f}"


def timings():
    model, boosted, lightgbm = (
        CBoundMajorityVote(random_state=0),
        AdaBoostClassifier(n_estimators=200),
        lightgbm_stumps(),
    )

    def fit(estimator, repeats):
        return round(seconds(lambda: estimator.fit(X, y), repeats), 3)

    X, y = load_breast_cancer(return_X_y=True)
    yield faster("Fit, breast cancer", fit(model, 21), fit(boosted, 5), "AdaBoost")
    linear = LogisticRegression().fit(scale(X), y)
    one_row = [round(seconds(lambda m=m: m.predict(X[:1]), 2001), 6) for m in (model, linear)]
    yield faster("Predict, one row of 30 features", *one_row, "LogisticRegression")

    X_all, y_all = make_classification(1_200_000, 20, n_informative=10, random_state=0)
    X, y = X_all[:100_000], y_all[:100_000]
    ours = fit(model, 5)
    yield faster("Fit, 100,000 × 20", ours, fit(boosted, 1), "AdaBoost")
    yield faster("Fit, 100,000 × 20", ours, fit(lightgbm, 3), "LightGBM")
    predicting = [round(seconds(lambda m=m: m.predict(X), 5), 4) for m in (model, lightgbm)]
    yield faster("Predict, 100,000 rows", *predicting, "LightGBM")

    X, y = X_all[:1_000_000], y_all[:1_000_000]
    yield faster("Fit, 1,000,000 × 20", fit(model, 5), fit(lightgbm, 3), "LightGBM")

    slowest = max(
        seconds(partial(getattr(bounds, name), statistics, kl=3), 5)
        for name in [
            "first_order",
            "lacasse1",
            "lacasse2",
            "lacasse3",
            "germain1",
            "germain2",
            "tandem",
            "cctnd",
            "brier",
        ]
        for statistics in (
            VoteStatistics(gibbs_risk=0.3, disagreement=0.41, n_samples=10**power)
            for power in range(10)
        )
    )
    yield "Slowest bound from statistics, up to 10⁹ rows", f"{slowest * 1e3:.2f}", "", "", ""


def main():
    header = ["task", "ours, ms", "peer", "the peer's, ms", "times as fast"]
    publish("speed", header, list(with_progress(timings(), 7, "speed")))
