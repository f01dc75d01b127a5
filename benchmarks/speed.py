"""The time to fit and to predict, certificate included, beside AdaBoost and LightGBM."""

from functools import partial

from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from cbound_sklearn import CBoundMajorityVote, VoteStatistics, bounds

from .models import lightgbm_stumps
from .synthetic import seconds
from .tables import publish_targets, with_progress


def faster(what, ours, theirs, peer, factor):
    measured = f"{ours * 1e3:.4g} ms against {theirs * 1e3:,.6g} ms: {theirs / ours:.1f} ×"
    return what, f"≥ {factor} × {peer}'s speed", measured, theirs >= factor * ours


def targets():
    model, boosted, lightgbm = (
        CBoundMajorityVote(random_state=0),
        AdaBoostClassifier(n_estimators=200),
        lightgbm_stumps(),
    )

    def fit(estimator, repeats):
        return round(seconds(lambda: estimator.fit(X, y), repeats), 3)

    X, y = load_breast_cancer(return_X_y=True)
    yield faster("Fit, breast cancer", fit(model, 21), fit(boosted, 5), "AdaBoost", 10)
    linear = LogisticRegression().fit(scale(X), y)
    one_row = [round(seconds(lambda m=m: m.predict(X[:1]), 2001), 6) for m in (model, linear)]
    yield faster("Predict, one row of 30 features", *one_row, "LogisticRegression", 0.5)

    X_all, y_all = make_classification(1_200_000, 20, n_informative=10, random_state=0)
    X, y = X_all[:100_000], y_all[:100_000]
    ours = fit(model, 5)
    yield faster("Fit, 100,000 × 20", ours, fit(boosted, 1), "AdaBoost", 100)
    yield faster("Fit, 100,000 × 20", ours, fit(lightgbm, 3), "LightGBM", 1.5)
    predicting = [round(seconds(lambda m=m: m.predict(X), 5), 4) for m in (model, lightgbm)]
    yield faster("Predict, 100,000 rows", *predicting, "LightGBM", 1)

    X, y = X_all[:1_000_000], y_all[:1_000_000]
    yield faster("Fit, 1,000,000 × 20", fit(model, 5), fit(lightgbm, 3), "LightGBM", 8)
    ours, theirs = (
        1 - each.score(X_all[1_000_000:], y_all[1_000_000:]) for each in (model, lightgbm)
    )
    yield (
        "Error, 1,000,000 × 20",
        "≤ LightGBM's + 0.015",
        f"{ours:.4f} against {theirs:.4f}",
        ours <= theirs + 0.015,
    )
    bound = model.certificate_.bound
    yield (
        "Certificate, 1,000,000 × 20",
        "≤ test error + 0.02",
        f"{bound:.4f} against {ours:.4f}",
        bound <= ours + 0.02,
    )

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
    yield (
        "Slowest bound from statistics, up to 10⁹ rows",
        "< 10 ms",
        f"{slowest * 1e3:.2f} ms",
        slowest < 0.01,
    )


def main():
    publish_targets("speed_targets", list(with_progress(targets(), 9, "speed")))
