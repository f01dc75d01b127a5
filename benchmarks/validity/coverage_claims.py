"""Count how often a target, or any claim beside it, is false where the truth is known."""

import warnings
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from benchmarks.data.known_risk import (
    GRID,
    METRICS,
    World,
    false_claims,
    false_metrics,
    most_violations,
    true_gaps,
    true_metrics,
)
from benchmarks.tables import publish, with_progress
from cbound_sklearn import (
    CBoundMajorityVote,
    CertifiedClassifier,
    certify,
    check_certificate,
    compare,
)
from cbound_sklearn.plot import ThresholdDisplay

N_FITS, DELTA = 1000, 0.05
COST, COLUMN = np.array([[0, 1], [5, -1]]), 0
TARGETS = ("recall", "specificity", "precision", "accepted_accuracy")


@dataclass(frozen=True)
class Case:
    world: World
    estimator: object
    n_units: int
    # For each of the targets: about as high as is often within reach, so that a test can fail.
    levels: tuple
    grouped: bool = False

    def sample(self, seed):
        if self.grouped:
            return self.world.sample_groups(self.n_units, seed)
        return *self.world.sample(self.n_units, seed), None


CASES = {
    "ordinary": Case(World(2, 1.0), GaussianNB(), 1500, (0.9, 0.9, 0.85, 0.9)),
    "a rare class": Case(World(2, 1.5, bias=9), GaussianNB(), 3000, (0.8, 0.99, 0.4, 0.98)),
    "tied scores": Case(
        World(2, 1.0), DecisionTreeClassifier(max_depth=3), 1500, (0.85, 0.85, 0.8, 0.85)
    ),
    "groups": Case(World(2, 1.0), GaussianNB(), 1500, (0.8, 0.8, 0.75, 0.8), grouped=True),
}


def wrapped(case, target, seed, delta=DELTA):
    """Return whether the target was met, and whether anything that was stated is false."""
    X, y, groups = case.sample(seed)
    level = case.levels[TARGETS.index(target)] if target else 0.9
    options = {"cost": COST, "subgroups": COLUMN, "delta": delta, "random_state": seed}
    model = CertifiedClassifier(case.estimator, target=target, level=level, **options)
    certificate = model.fit(X, y, groups=groups).certificate_
    false = false_claims(case.world, model, certificate, cost=COST, column=COLUMN, level=level)
    return certificate.target_met, bool(false)


def with_metrics(case, seed, delta=DELTA, target=None, n_classes=2):
    case = replace(case, world=replace(case.world, n_classes=n_classes))
    X, y, groups = case.sample(seed)
    options = {"target": target, "level": case.levels[0], "delta": delta, "random_state": seed}
    model = CertifiedClassifier(case.estimator, metrics=METRICS, **options)
    certificate = model.fit(X, y, groups=groups).certificate_
    return certificate.target_met, bool(false_claims(case.world, model, certificate))


def one_metric(name, case, seed, delta=DELTA):
    """Alone beside the error, a metric has the most of δ that it ever gets."""
    model = clone(case.estimator).fit(*case.world.sample(300, [seed, 2]))
    X, y, groups = case.sample(seed)
    certificate = certify(model, X, y, groups=groups, metrics=[name], delta=delta)
    return None, bool(false_metrics(case.world, model, certificate))


def sets(target, case, seed, delta=DELTA):
    X, y, groups = case.sample(seed)
    model = CertifiedClassifier(case.estimator, target=target, delta=delta, random_state=seed)
    certificate = model.set_params(level=0.8).fit(X, y, groups=groups).certificate_
    return None, bool(false_claims(case.world, model, certificate, level=0.8))


def gaps(case, seed, delta=DELTA):
    X, y, groups = case.sample(seed)
    model = CertifiedClassifier(case.estimator, delta=delta, random_state=seed)
    found = model.fit(X, y, groups=groups, sensitive_features=X[:, COLUMN] // 2).certificate_
    truths = true_gaps(case.world, model.predict(GRID), GRID[:, COLUMN] // 2).items()
    are_true = [found.least_gaps[name] <= gap <= found.gaps[name] for name, gap in truths]
    return None, not all(are_true) or bool(false_claims(case.world, model, found))


def bands(case, seed, delta=DELTA):
    X, y, groups = case.sample(seed)
    model = CertifiedClassifier(case.estimator, delta=delta, random_state=seed)
    found = model.fit(X, y, groups=groups).report().to_dict()["score_bands"]["bands"]
    scores, is_false = model.predict_proba(GRID)[:, 1], False
    for band in found:
        is_inside = (scores > (band["from"] or -1)) & (scores <= band["to"])
        is_false |= not band["low"] <= case.world.chances[is_inside, 1].mean() <= band["high"]
    return None, is_false


def differences(case, seed, delta=DELTA, metric="error"):
    X, y, groups = case.sample(seed)
    models = {"first": case.estimator, "second": DecisionTreeClassifier(max_depth=5)}
    cost = COST if metric == "cost" else None
    found = compare(models, X, y, groups, delta, seed, metric=metric, cost=cost)

    def truth(model):
        if metric in METRICS:
            return true_metrics(case.world, model)[metric]
        costs = 1 - np.eye(2) if cost is None else cost
        return (case.world.confusion(model.predict(GRID)) * costs).sum()

    low, high = found.difference("first", "second")
    difference = truth(found.models["first"]) - truth(found.models["second"])
    fitted = found.models.values()
    is_false = any(false_claims(case.world, each, each.certificate_, cost=cost) for each in fitted)
    return None, is_false or not low <= difference <= high


def restated(case, seed, delta=DELTA):
    X, y, groups = case.sample(seed)
    model = CBoundMajorityVote(delta=delta, random_state=seed).fit(X, y, groups=groups)
    certificate = certify(model, per_class=True, cost=COST, subgroups=COLUMN, metrics=METRICS)
    return None, bool(false_claims(case.world, model, certificate, cost=COST, column=COLUMN))


def calibrated(case, seed, delta=DELTA):
    """Count the least of the bounds, which is false whenever any of them is."""
    X, y, groups = case.sample(seed)
    model = CBoundMajorityVote(delta=delta, random_state=seed).fit(X, y, groups=groups)
    return None, min(model.pac_bounds(calibrated=True).values()) < case.world.risk(model.predict)


def curves(case, seed, delta=DELTA):
    X, y, groups = case.sample(seed)
    model = CertifiedClassifier(case.estimator, delta=delta, random_state=seed)
    display = ThresholdDisplay._compute(model.fit(X, y, groups=groups))
    is_called = model.predict_proba(GRID)[:, 1] >= display.thresholds[:, None]
    (false_calls, hits), (negatives, positives) = (
        (is_called @ case.world.chances).T,
        case.world.chances.sum(axis=0),
    )
    sums = {
        "recall": (hits, positives),
        "precision": (hits, hits + false_calls),
        "specificity": (negatives - false_calls, negatives),
    }
    return None, any((a + 1e-9 < display.bounds[name] * b).any() for name, (a, b) in sums.items())


def alarms(case, seed, delta=DELTA, *, is_fresh=False):
    X, y, groups = case.sample(seed)
    model = CertifiedClassifier(case.estimator, metrics=METRICS, delta=delta, random_state=seed)
    model.fit(X, y, groups=groups)
    certificate = None
    if is_fresh:
        X, y, groups = case.sample([seed, 2])
        certificate = certify(model, X, y, groups=groups)
    X, y, groups = case.sample([seed, 1])
    check = check_certificate(model, X, y, groups=groups, certificate=certificate)
    return None, check.verdict != "consistent"


TRIALS = {
    **{
        f"`target={target!r}`": lambda case, seed, t=target, **more: wrapped(case, t, seed, **more)
        for target in (None, *TARGETS)
    },
    **{f"`target={each!r}`": partial(sets, each) for each in ("coverage", "class_coverage")},
    **{f"`certify(..., metrics=[{name!r}])`": partial(one_metric, name) for name in METRICS},
    "all four `metrics`": with_metrics,
    "the same, beside a recall target": partial(with_metrics, target="recall"),
    "the same, for three classes": partial(with_metrics, n_classes=3),
    "with `sensitive_features`": gaps,
    "score bands of the report": bands,
    "`compare`": differences,
    **{
        f"`compare(metric={m!r})`": partial(differences, metric=m) for m in ("auc", "brier", "cost")
    },
    "`certify(vote, per_class=True, ...)`": restated,
    "calibrated bounds": calibrated,
    "`ThresholdDisplay`": curves,
    "alarms of `check_certificate`": alarms,
    "the same, against a fresh certificate": partial(alarms, is_fresh=True),
}


def count(trial, case):
    warnings.filterwarnings("ignore", "The target cannot|Every set holds")
    met, false = zip(*(TRIALS[trial](CASES[case], seed) for seed in range(N_FITS)), strict=True)
    return sum(false), None if met[0] is None else sum(met)


def main():
    jobs = [(trial, case) for trial in TRIALS for case in CASES]
    results = Parallel(-1, return_as="generator", batch_size=1)(
        delayed(count)(*job) for job in jobs
    )
    found = dict(zip(jobs, list(with_progress(results, len(jobs), "claims")), strict=True))

    def cell(n_false, n_met):
        return f"{n_false}" if n_met is None else f"{n_false} ({n_met:,})"

    rows = [[trial, *(cell(*found[trial, case]) for case in CASES)] for trial in TRIALS]
    publish("coverage_claims", [f"claims, at δ = {DELTA}", *CASES], rows)
    if max(n_false for n_false, _ in found.values()) > most_violations(N_FITS, DELTA):
        raise SystemExit("A claim was false more often than its δ allows.")
