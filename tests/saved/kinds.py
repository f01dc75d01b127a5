"""A fit of every kind, and everything that its model answers, through public names alone.

Run as a script under a release, it saves that release's models and answers in a new folder.
Existing folders are never rewritten: they stand for files and programs that users already have.
"""

import gzip
import json
import pickle
import re
import sys
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict, is_dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from scipy import sparse
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import cbound_sklearn
from cbound_sklearn import (
    CBoundMajorityVote,
    CertifiedClassifier,
    KernelVoters,
    Precomputed,
    Stumps,
    Trees,
    certify,
    check_certificate,
)

N_FITTED, N_ASKED = 240, 6
METRICS = ["auc", "f1", "brier", "balanced_accuracy"]


def rows(n_classes, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(320, 3)).round(2)
    cuts = [0] if n_classes == 2 else [-0.7, 0.7]
    return X, np.digitize(X[:, 0] + X[:, 1] + 0.4 * rng.normal(size=320), cuts)


def with_text_and_gaps(X):
    mixed = np.where(X > 1.5, np.nan, X).astype(object)
    mixed[:, 2] = np.array(["red", "blue"])[(X[:, 0] > 0) * 1]
    return mixed


def with_codes(X):
    return np.where(X < -1.5, -9, X)


def with_a_key(X):
    bands = np.floor(8 * (X[:, 0] + X[:, 1])).astype(int)
    return pd.DataFrame(X, columns=[*"abc"]).assign(key=[f"unit {band}" for band in bands])


def in_cells(X):
    """Only both columns together tell the band of a row."""
    bands = np.floor(2 * (X[:, 0] + X[:, 1])).astype(int)
    first = np.arange(len(X)) % 20
    return pd.DataFrame({"first": first, "second": (7 * bands + 3 * first) % 20}).astype("category")


def by_weekday(X):
    """Weekends hold the rows of one class, in weeks that say nothing."""
    days = 7 * np.arange(len(X)) + np.where(X[:, 0] + X[:, 1] > 0, 5, 1)
    return pd.DataFrame({"day": np.datetime64("2024-01-01", "s") + days.astype("m8[D]")})


def as_frame(X):
    grades = pd.cut(X[:, 1], [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"])
    return pd.DataFrame(
        {
            "amount": np.where(X[:, 0] > 1.5, np.nan, X[:, 0]).astype(np.float32),
            "grade": grades,
            "colour": np.array(["red", "blue"])[(X[:, 0] > 0) * 1],
            "day": np.datetime64("2024-01-01", "s") + (1e6 * X[:, 1]).astype("timedelta64[s]"),
            "serial": 2**62 + (100 * X[:, 2]).astype(np.int64),
        }
    )


def as_written(X):
    frame = as_frame(X)
    return pd.DataFrame(
        {
            2021: [f"${1000 * value:,.2f}" for value in X[:, 0]],
            2022: frame["day"].dt.strftime("%d/%m/%Y"),
            2023: frame["day"].dt.tz_localize("Asia/Tokyo"),
            2024: frame["colour"].mask(X[:, 2] > 1, frame["colour"].str.upper()),
        }
    )


def voters_and_input(kind, n_classes):
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    pairs = [("bayes", GaussianNB()), ("tree", tree)]

    def frozen(model):
        return FrozenEstimator(model.fit(*rows(n_classes, seed=1)))

    def labels(X):
        return np.digitize(X, [0] if n_classes == 2 else [-0.5, 0.5])

    def chances(X):
        return np.hstack([np.eye(n_classes)[each] * 0.7 + 0.3 / n_classes for each in labels(X).T])

    return {
        "stumps": lambda: (Stumps(4), np.asarray),
        "mixed": lambda: (Stumps(3), with_text_and_gaps),
        "sparse": lambda: (Stumps(3), lambda X: sparse.csr_array(np.maximum(X, 0))),
        "kernels": lambda: (KernelVoters(n_anchors=6), np.asarray),
        "pipeline": lambda: (make_pipeline(StandardScaler(), Stumps(3)), np.asarray),
        "adaboost": lambda: (AdaBoostClassifier(n_estimators=14), np.asarray),
        "forest": lambda: (RandomForestClassifier(4, max_depth=2), np.asarray),
        "extra": lambda: (ExtraTreesClassifier(3, max_depth=2), np.asarray),
        "bagging": lambda: (BaggingClassifier(tree, 3, max_features=2), np.asarray),
        "list": lambda: (pairs, np.asarray),
        "voting": lambda: (frozen(VotingClassifier(pairs)), np.asarray),
        "frozen": lambda: (frozen(GaussianNB()), np.asarray),
        "labels": lambda: (Precomputed(), labels),
        "scores": lambda: (Precomputed("scores"), lambda X: np.tanh(np.tile(X, 5))),
        "frame": lambda: (Stumps(3), as_frame),
        "trees": lambda: (Trees(max_depth=3, n_estimators=4), as_frame),
        "pairs": lambda: (Trees(max_depth=2, n_estimators=4), np.asarray),
        "auto": lambda: ("auto", np.asarray),
        "mixture": lambda: ([("stumps", Stumps(3)), ("bayes", GaussianNB())], np.asarray),
        "framed forest": lambda: (RandomForestClassifier(4, max_depth=2), as_frame),
        "tuned": lambda: (KernelVoters("laplacian", gamma="tuned", n_anchors=6), np.asarray),
        "framed kernels": lambda: (KernelVoters(n_anchors=6), as_frame),
        "chances": lambda: (Precomputed("probabilities"), chances),
        "labellers": lambda: (Precomputed(abstain=-1), lambda X: np.where(X > 0, 1, -1)),
        "written": lambda: (Stumps(3), as_written),
        "coded": lambda: (Stumps(3), with_codes),
        "monotone trees": lambda: (Trees(2, n_estimators=4, monotonic_cst=[1, 1, -1]), with_codes),
        "coarse": lambda: (Stumps(cuts={"amount": [-1, 0.5]}, min_bin_share=0.2), as_frame),
        "listed codes": lambda: (Stumps(3, special_values=[-9]), with_codes),
        "keyed": lambda: (Stumps(3), with_a_key),
        "weekdays": lambda: (Trees(3, n_estimators=4), by_weekday),
        "cells": lambda: (Trees(3, n_estimators=4), in_cells),
        "monotone": lambda: (Stumps(4, monotonic_cst=[1, 1, -1]), np.asarray),
    }[kind]()


KINDS = "stumps mixed sparse kernels pipeline adaboost forest extra bagging list".split()  # noqa: SIM905
KINDS += ["voting", "frozen", "labels", "scores"]
CERTIFICATIONS = [{"certification": each} for each in ("self", "holdout", None)]
OTHERS = [{"alpha": 0.1}, {"max_voters": 2}]
OTHERS += [{"objective": each} for each in ("one_sided", "mincq", "tandem", "lacasse2")]
# The kind of voter, the number of classes, how it is fitted, and its parameters.
FITS = [
    *product(KINDS, [2], ["fit"], [{}]),
    *product(KINDS[:-1], [3], ["fit"], [{}]),
    *product(["stumps", "adaboost", "forest", "list", "labels"], [2], ["fit"], CERTIFICATIONS),
    *product(["stumps", "forest", "scores"], [2], ["fit"], OTHERS),
    *product(["forest", "list", "voting", "labels"], [3], ["fit"], [{"objective": "prior"}]),
    *product(["stumps", "forest", "labels"], [2], ["groups", "weights", "few rows"], [{}]),
    *product(["mixed", "sparse", "kernels", "pipeline", "frozen", "labels"], [3], ["stream"], [{}]),
    *product(["stumps", "scores"], [2], ["stream"], [{}, *CERTIFICATIONS[1:], *OTHERS[:2]]),
    *product(["stumps", "labels"], [2], ["one batch", "dask"], [{}, {"objective": "tandem"}]),
]
# From format 2 on.
NEW_KINDS = ["frame", "trees", "pairs", "auto", "mixture", "framed forest", "tuned"]
NEW_KINDS += ["framed kernels", "chances", "labellers"]
NEW_OPTIONS = [{"class_weight": "balanced"}]
NEW_OPTIONS += [{"objective": each} for each in ("first_order", "cctnd", "brier")]
TARGETS = [{"target": each, "level": 0.6} for each in ("recall", "precision", "specificity")]
NAMED_BOUNDS = [{}, {"target": "accepted_accuracy", "level": 0.6}, {"subgroups": "colour"}]
FITS += [
    *product(NEW_KINDS, [2, 3], ["fit"], [{}]),
    *product(["monotone"], [2], ["fit", "stream", "dask"], [{}]),
    *product(["frame", "chances"], [2], ["stream"], [{}]),
    *product(["pairs"], [2], ["groups", "weights", "dask"], [{}]),
    *product(["stumps", "list"], [2], ["fit"], NEW_OPTIONS),
    *product(["frame", "trees"], [2], ["certified"], [*TARGETS, {"cost": [[0, 1], [5, 0]]}]),
    *product(["frame"], [2, 3], ["certified"], NAMED_BOUNDS),
    *product(["stumps"], [2], ["certified other", "certified frozen"], TARGETS[:1]),
]
# From format 3 on.
FITS += [
    *product(["stumps"], [2], ["copies"], [{}]),
    *product(["stumps"], [2], ["certified copies", "certified groups"], TARGETS[:1]),
    *product(["stumps"], [2], ["certified"], [{"target": "accepted_accuracy", "level": 0.999}]),
    *product(["stumps"], [2], ["leak"], [{}]),
    *product(["written", "coded"], [2], ["fit", "stream"], [{}]),
    *product(["monotone trees"], [2], ["fit", "rare"], [{}]),
    *product(["coarse", "pairs"], [2], ["scaled"], [{}]),
    *product(["frame"], [3], ["certified"], [{"target": "class_coverage", "level": 0.6}]),
    *product(["frame"], [2], ["certified sensitive", "monitor"], [{}]),
]
# From format 4 on. The frames above have dates, and so a backtest along time.
FITS += [
    *product(["keyed"], [2], ["fit", "certified", "stream"], [{}]),
    *product(["stumps"], [2], ["imputed"], [{}]),
    *product(["listed codes"], [2], ["scaled"], [{"class_weight": {0: 1, 1: 3}}]),
    *product(["stumps"], [2], ["fit and batch"], [{}]),
    *product(["weekdays"], [2], ["fit"], [{}]),
    *product(["cells"], [2], ["many rows"], [{}]),
    *product(["frame", "keyed"], [2, 3], ["certified"], [{"metrics": METRICS}]),
    *product(["stumps"], [2], ["certified groups"], [{"metrics": METRICS}]),
    *product(["frame"], [2], ["fresh monitor", "certified fresh monitor"], [{}]),
]
CALLS = {
    " ".join([*map(str, fit[:3]), *(f"{key}={value}" for key, value in fit[3].items())]): fit
    for fit in FITS
}


def data(name):
    kind, n_classes, _, _ = CALLS[name]
    voters, as_input = voters_and_input(kind, n_classes)
    X, y = rows(n_classes)
    return voters, as_input(X), y


def unfitted(voters, how, options):
    if not how.startswith("certified"):
        return CBoundMajorityVote(voters, random_state=0, **options)
    inner = {
        "certified": CBoundMajorityVote(voters, certification=None),
        "certified other": make_pipeline(StandardScaler(), GaussianNB()),
        "certified frozen": FrozenEstimator(GaussianNB().fit(*rows(2, seed=1))),
    }[re.sub(" (copies|groups|sensitive|fresh monitor)$", "", how)]
    return CertifiedClassifier(inner, certification_size=0.5, random_state=0, **options)


def fit(name):
    (voters, X, y), (_, n_classes, how, options) = data(name), CALLS[name]
    model = unfitted(voters, how, options)
    size = 20 if how == "few rows" else N_FITTED
    X, y = X[:size], y[:size]
    if how.endswith("copies"):
        X, y = (np.concatenate([each, each[:60]]) for each in (X, y))
    if how == "many rows":
        X, y = pd.concat([X] * 6), np.tile(y, 6)
    if how == "rare":
        y = y * (np.arange(size) % 3 == 0)
    if how == "scaled":
        model.set_params(scaling=cbound_sklearn.PointScale())
    if how.endswith("sensitive"):
        return model.fit(X, y, sensitive_features=X[["colour"]].assign(odd=np.arange(size) % 2))
    if how == "monitor":
        watch, (_, X_all, y_all) = cbound_sklearn.Monitor(model.fit(X, y)), data(name)
        wrong = np.where(np.arange(len(y_all) - size) % 4, 1 - y_all[size:], np.nan)
        return watch.update(X_all[size:], wrong, period="May")
    if how.endswith("fresh monitor"):
        fresh = certify(model.fit(X[:150], y[:150]), X[150:], y[150:], metrics=METRICS)
        return cbound_sklearn.Monitor(model, certificate=fresh)
    if how == "leak":
        return make_pipeline(SelectKBest(k="all"), model).fit(X, y)[-1]
    if how == "fit and batch":
        return model.fit(X[:200], y[:200]).partial_fit(X[200:], y[200:])
    if how == "imputed":
        table = np.where((np.arange(size) % 9 == 0)[:, None], np.nan, np.sign(X))
        return make_pipeline(SimpleImputer(strategy="median"), model).fit(table, y)[-1]
    if how in ("stream", "one batch"):
        step = size // 3 if how == "stream" else size
        for start in range(0, size, step):
            model.partial_fit(X[start : start + step], y[start : start + step], range(n_classes))
        return model
    if how == "dask":
        import dask.array

        X = dask.array.from_array(X, chunks=100)
    weights = 1 + np.arange(size) % 3 if how == "weights" else None
    return model.fit(X, y, weights, np.arange(size) // 2 if how.endswith("groups") else None)


# Ragged and long. `decision_function` answers for them.
TABLES = "bins_", "term_bins_", "term_features_", "term_scores_", "derived_columns_"


def flattened(name, value):
    """Yield a path and a plain value for each leaf of nested dicts."""
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    elif is_dataclass(value):
        value = asdict(value)
    if isinstance(value, dict):
        for key, each in value.items():
            yield from flattened(f"{name}/{key}", each)
    else:
        yield name, value.tolist() if isinstance(value, np.ndarray) else value


def answers(name, model):
    """Return the result of every question that the model does not refuse."""
    _, X_all, y_all = data(name)
    X, y, unlabeled = X_all[-N_ASKED:], y_all[-N_ASKED:], {"X_unlabeled": X_all[N_FITTED:]}
    questions = {
        "voters_": lambda: list(map(str, model.voters_)),
        "estimators_": lambda: [type(each).__name__ for each in model.estimators_],
        "named_estimators_": lambda: list(model.named_estimators_),
        "last voter": lambda: model.voters_[-1](X),
        "predict_gibbs": lambda: model.predict_gibbs(X, random_state=0),
        "pac_bounds": lambda: model.pac_bounds(delta=0.2),
        "unlabeled": lambda: model.pac_bounds(**unlabeled),
        "pac_bound": lambda: model.pac_bound(delta=0.01),
        "recompute": lambda: model.certificate_.recompute(0.3),
        "certify": lambda: certify(model, n_candidates=3).bound,
        "report": lambda: model.report(X, y),
        "check": lambda: check_certificate(model, X_all[N_FITTED:], y_all[N_FITTED:]),
        "scorecard": lambda: model.scorecard().to_dict(),
        "sets": lambda: model.predict_set(X),
        "points": lambda: model.points(X),
        "reasons": lambda: model.reasons(X),
        "gaps": lambda: model.certificate_.gaps,
        "metrics": lambda: {
            each: getattr(certify(model, metrics=METRICS), each) for each in METRICS
        },
        "watched": lambda: model.model.report(certificate=model.certificate).to_dict()["measures"],
        "next update": lambda: deepcopy(model).update(X, y).history,
        "findings": lambda: model.findings,
        "estimator_": lambda: type(model.estimator_).__name__,
        "has": lambda: {each: True for each in dir(model) if is_offered(model, each)},
    }
    for each in dir(model):
        if each.endswith("_") and not each.startswith("_") and each not in TABLES:
            questions.setdefault(each, lambda each=each: getattr(model, each))
    for each in ("predict", "predict_proba", "decision_function", "contributions", "accepts"):
        questions[each] = lambda each=each: getattr(model, each)(X)
    for each in ("margins", "statistics", "score"):
        questions[each] = lambda each=each: getattr(model, each)(X, y)
    methods = ["theorem1", "lacasse1", "lacasse2", "lacasse3", "germain1", "germain2", "tandem"]
    for each, method in product(["variance_bound", "gibbs_risk_bound"], methods):
        questions[f"{each}/{method}"] = lambda each=each, method=method: getattr(model, each)(
            method, **unlabeled if method == "lacasse3" else {}
        )
    found = {}
    for question, ask in questions.items():
        with suppress(ValueError, AttributeError):
            found |= flattened(question, ask())
    return json.loads(json.dumps(found))


def is_offered(model, name):
    # What scikit-learn adds differs between its versions.
    is_ours = not hasattr(GaussianNB, name) or name in ("fit", "partial_fit")
    return is_ours and name != "set_callbacks" and name[0] != "_" and hasattr(model, name)


def continued(name, model):
    _, X, y = data(name)
    return model.partial_fit(X[N_FITTED:], y[N_FITTED:])


def main(folder):
    folder.mkdir()
    models, record = {}, {"scikit-learn": sklearn.__version__, "answers": {}, "continued": {}}
    for name, (_, _, how, _) in CALLS.items():
        model = fit(name)
        models[name] = pickle.dumps(model, protocol=4)
        record["answers"][name] = answers(name, model)
        if how in ("stream", "one batch"):
            record["continued"][name] = answers(name, continued(name, model))
    (folder / "models.pickle.gz").write_bytes(gzip.compress(pickle.dumps(models, protocol=4)))
    (folder / "answers.json.gz").write_bytes(gzip.compress(json.dumps(record).encode()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
