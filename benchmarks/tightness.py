"""Certificates on the splits for which other programs have published theirs."""

import time

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from cbound_sklearn import CBoundMajorityVote

from . import suite
from .tables import publish, publish_targets, with_progress


def default_certificate(name, test_size):
    splits = [suite.split(name, seed, test_size=test_size) for seed in suite.SEEDS]
    models = [CBoundMajorityVote(random_state=s).fit(X, y) for s, (X, _, y, _) in enumerate(splits)]
    return np.mean([model.certificate_.bound for model in models])


def self_bounding(objective):
    """Follow the published set-up, in which thresholds are spread over the training rows' range."""
    bounds, seconds = [], []
    for seed in suite.SEEDS:
        X, _, y, _ = suite.split("wdbc", seed, one_hot=True, test_size=0.5)
        thresholds = np.linspace(X.min(axis=0), X.max(axis=0), 12)[1:-1]
        stumps = np.where(X[:, None] > thresholds, 1.0, -1.0).reshape(len(X), -1)
        start = time.perf_counter()
        model = CBoundMajorityVote("precomputed_scores", objective=objective)
        bounds.append(model.fit(np.hstack([stumps, -stumps]), y).pac_bound(objective))
        seconds.append(time.perf_counter() - start)
    return np.mean(bounds), max(seconds)


def targets():
    for name, test_size, limit in (
        ("mushroom", 0.2, 0.0595 / 4),
        ("tic-tac-toe", 0.2, 0.456 / 4),
        ("wdbc", 0.5, 0.412),
    ):
        bound = default_certificate(name, test_size)
        yield (
            f"Default, {name}, {1 - test_size:.0%} to train",
            f"≤ {limit:.4g}",
            f"{bound:.4f}",
            bound <= limit,
        )
    for objective, limit in (("germain2", 0.578), ("tandem", 0.54), ("first_order", 0.412)):
        bound, seconds = self_bounding(objective)
        measured = f"{bound:.3f}, at most {seconds:.2f} s"
        yield (
            f"Self-bounding `{objective}`, wdbc",
            f"≤ {limit}, under 1 s",
            measured,
            bound <= limit and seconds < 1,
        )
    X, _, y, _ = suite.split("letter", 0)
    bounds = CBoundMajorityVote(RandomForestClassifier(), random_state=0).fit(X, y).pac_bounds()
    brier, tandem = bounds["brier"], bounds["tandem"]
    measured = f"{brier:.3f} against {tandem:.3f}: {brier / tandem:.3f} ×"
    yield "Forest out of bag, letter: `brier`", "≤ 0.7 × `tandem`", measured, brier <= 0.7 * tandem


def trade_off(share):
    results = []
    for name in suite.TWO_CLASS:
        for seed in suite.SEEDS:
            X, X_test, y, y_test = suite.split(name, seed)
            model = CBoundMajorityVote(certification_size=share, random_state=seed).fit(X, y)
            results.append((1 - model.score(X_test, y_test), model.certificate_.bound))
    return [share, *(f"{mean:.3f}" for mean in np.mean(results, axis=0))]


def main():
    publish_targets("tightness_targets", list(targets()))
    shares = (0.1, 0.2, 0.35, 0.5)
    rows = list(with_progress(map(trade_off, shares), len(shares), "certification_size"))
    publish("trade_off", ["`certification_size`", "error", "certificate"], rows)
