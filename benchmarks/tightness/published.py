"""Certificates on the splits for which other programs have published theirs."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks import suite
from benchmarks.tables import publish, with_progress
from cbound_sklearn import CBoundMajorityVote, Precomputed


def certificate(name, test_size, certification):
    splits = [suite.split(name, seed, test_size=test_size) for seed in suite.SEEDS]
    models = [
        CBoundMajorityVote(certification=certification, random_state=seed).fit(X, y)
        for seed, (X, _, y, _) in enumerate(splits)
    ]
    return np.mean([model.certificate_.bound for model in models])


def self_bounding(objective):
    """Follow the published set-up, in which thresholds are spread over the training rows' range."""
    bounds = []
    for seed in suite.SEEDS:
        X, _, y, _ = suite.split("wdbc", seed, one_hot=True, test_size=0.5)
        thresholds = np.linspace(X.min(axis=0), X.max(axis=0), 12)[1:-1]
        stumps = np.where(X[:, None] > thresholds, 1.0, -1.0).reshape(len(X), -1)
        model = CBoundMajorityVote(Precomputed("scores"), objective=objective)
        bounds.append(model.fit(np.hstack([stumps, -stumps]), y).pac_bound(objective))
    return np.mean(bounds)


def beside_published():
    for name, test_size, published in (
        ("mushroom", 0.2, 0.0595),
        ("tic-tac-toe", 0.2, 0.456),
        ("wdbc", 0.5, 0.412),
    ):
        ours = (f"{certificate(name, test_size, route):.4f}" for route in ("self", "holdout"))
        yield [name, f"{1 - test_size:.0%}", published, *ours]


def forest_out_of_bag():
    X, _, y, _ = suite.split("letter", 0)
    model = CBoundMajorityVote(RandomForestClassifier(), certification="self", random_state=0)
    # A row that is out of bag may have a copy in the bag, which withholds the certificate.
    is_first = ~X.duplicated().to_numpy()
    bounds = model.fit(X[is_first], y[is_first]).pac_bounds()
    return [f"{bounds[name]:.3f}" for name in ("tandem", "brier")]


def trade_off(share):
    results = []
    for name in suite.TWO_CLASS:
        for seed in suite.SEEDS:
            X, X_test, y, y_test = suite.split(name, seed)
            model = CBoundMajorityVote(certification_size=share, random_state=seed).fit(X, y)
            results.append((1 - model.score(X_test, y_test), model.certificate_.bound))
    return 100 * np.mean(results, axis=0)


def main():
    header = ["set", "share to train", "published, PAC-Bayes", "ours, PAC-Bayes", "ours, holdout"]
    publish("published", header, beside_published())
    published = {"germain2": 0.578, "tandem": 0.54, "first_order": 0.412}
    rows = [[f"`{name}`", value, f"{self_bounding(name):.3f}"] for name, value in published.items()]
    publish("self_bounding", ["bound minimised", "published, PAC-Bayes", "ours, PAC-Bayes"], rows)
    publish("letter", ["`tandem`", "`brier`"], [forest_out_of_bag()])
    usual = trade_off(0.2)
    rows = []
    for share in with_progress((0.1, 0.35, 0.5), 3, "certification_size"):
        rows.append([share, *(f"{change:+.1f}" for change in trade_off(share) - usual)])
    publish("trade_off", ["`certification_size`", "error", "certificate"], rows)
