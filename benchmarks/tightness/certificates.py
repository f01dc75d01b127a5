"""The default certificate beside PAC-Bayes, for every kind of voter, on the two-class suite."""

from itertools import product

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks import suite
from benchmarks.data.scores import cell, means, on_each_split, score
from benchmarks.tables import publish
from cbound_sklearn import CBoundMajorityVote, KernelVoters, Precomputed

ROUTES = ("auto", "holdout", "self")
NAMED = ["margin", "margin_residual", "higher_order", "first_order", "germain2", "lacasse2"]
CALIBRATED, LARGE = ["lacasse1", "lacasse2", "germain2"], 2000


def kinds(name, seed):
    """Yield each kind's label and voters, with the training and test rows that it takes."""
    X, X_test, y, y_test = suite.split(name, seed)
    yield "stumps", None, (X, y, X_test, y_test)
    X, X_test, y, y_test = suite.split(name, seed, one_hot=True)
    linear = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    tree = DecisionTreeClassifier(max_depth=5)
    for label, voters in {
        "kernels": make_pipeline(StandardScaler(), KernelVoters()),
        "AdaBoost": AdaBoostClassifier(),
        "forest": RandomForestClassifier(50),
        "extra trees": ExtraTreesClassifier(50),
        "list": [("linear", linear), ("tree", tree), ("bayes", GaussianNB())],
    }.items():
        yield label, voters, (X, y, X_test, y_test)
    half = len(y) // 2
    forest = RandomForestClassifier(25, random_state=seed).fit(X[: half - 1], y[: half - 1])
    yield "frozen forest", FrozenEstimator(forest), (X[half:], y[half:], X_test, y_test)
    votes, test_votes = (
        forest.classes_[np.column_stack([tree.predict(rows) for tree in forest]).astype(int)]
        for rows in (X[half:], X_test)
    )
    yield "precomputed", Precomputed(), (votes, y[half:], test_votes, y_test)


def measure(name, seed):
    records = []
    for label, voters, rows in kinds(name, seed):
        for route in ROUTES:
            model = CBoundMajorityVote(voters, certification=route, random_state=seed)
            record = {"model": f"{label}/{route}"} | score(model, *rows)
            records.append(record | model.pac_bounds())
            if route == "auto":
                bounds = model.pac_bounds(calibrated=True)
                records.append({"model": f"{label}/calibrated"} | bounds)
    return records


def main():
    table = on_each_split(measure, suite.TWO_CLASS, "certificates")
    mean = means(table)
    labels = dict.fromkeys(model.split("/")[0] for model in mean.index)
    columns = list(product(("certificate", "error"), ("auto", "self")))
    publish(
        "routes",
        ["voters", *(f'{column}, `"{route}"`' for column, route in columns)],
        [[label, *(cell(mean[c][f"{label}/{route}"]) for c, route in columns)] for label in labels],
    )
    shown = [(label, route) for label in ("stumps", "AdaBoost", "forest") for route in ROUTES[::2]]
    publish(
        "named_bounds",
        ["voters", "`certification`", *(f"`{name}`" for name in NAMED)],
        [[a, f'`"{b}"`', *map(cell, mean.loc[f"{a}/{b}", NAMED])] for a, b in shown],
    )
    is_large = table["set"].map(lambda name: len(suite.load(name)[1]) >= LARGE)
    large, columns = means(table[is_large]), list(product(("auto", "calibrated"), CALIBRATED))
    print(f"{table['set'][is_large].nunique()} large sets")
    publish(
        "calibrated_bounds",
        [
            "voters",
            "sets",
            *(f"`{name}`" + ", calibrated" * (how != "auto") for how, name in columns),
        ],
        [
            [label, sets, *(cell(found[name][f"{label}/{how}"]) for how, name in columns)]
            for label in ("stumps", "kernels", "AdaBoost", "forest")
            for sets, found in (("all", mean), (f"{LARGE:,} rows or more", large))
        ],
    )
