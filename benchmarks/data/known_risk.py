"""Distributions on a finite grid, where the risk of any classifier can be computed exactly."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import softmax
from scipy.stats import binom
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import balanced_accuracy_score, f1_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from cbound_sklearn import KernelVoters, Precomputed, Stumps, Trees

GRID = np.array(list(product(range(4), repeat=5)), dtype=float)
METRICS = ["auc", "f1", "brier", "balanced_accuracy"]


@dataclass(frozen=True)
class World:
    """Rows are uniform on the grid. With `signal` 0 the labels are pure noise."""

    n_classes: int
    signal: float
    # Added to the first class's log-odds, to make the others rare.
    bias: float = 0.0

    @cached_property
    def chances(self):
        slopes = np.random.default_rng(self.n_classes).normal(size=(GRID.shape[1], self.n_classes))
        scores = self.signal * (GRID - 1.5) @ slopes
        scores[:, 0] += self.bias
        return softmax(scores, axis=1)

    def sample(self, n_rows, seed):
        rng = np.random.default_rng(seed)
        cells = rng.integers(len(GRID), size=n_rows)
        return GRID[cells], (
            rng.random((n_rows, 1)) > self.chances[cells].cumsum(axis=1)[:, :-1]
        ).sum(1)

    def sample_groups(self, n_groups, seed):
        """The rows of a group share one draw, which decides their labels and their number.

        A random row of a random group is still distributed as a row of `sample` is.
        """
        rng = np.random.default_rng(seed)
        draws = rng.random(n_groups)
        groups = np.repeat(np.arange(n_groups), 1 + (6 * draws).astype(int))
        cells = rng.integers(len(GRID), size=n_groups)[groups]
        is_moved = rng.random(len(groups)) < 0.3
        cells[is_moved] = rng.integers(len(GRID), size=is_moved.sum())
        labels = (draws[groups, None] > self.chances[cells].cumsum(axis=1)[:, :-1]).sum(axis=1)
        return GRID[cells], labels, groups

    def confusion(self, predicted, where=slice(None)):
        """Return the chance of each label and prediction, among some cells of the grid."""
        joint = self.chances[where].T @ np.eye(self.n_classes)[predicted[where]]
        return joint / (joint.sum() or 1.0)

    def risk(self, predict):
        return 1 - self.chances[np.arange(len(GRID)), predict(GRID)].mean()

    def voters(self):
        """Return every kind of voter, small, each with a function from rows to its input."""
        forest = RandomForestClassifier(6, random_state=0).fit(*self.sample(77, seed=10**6))

        def as_labels(X):
            return np.column_stack([tree.predict(X) for tree in forest])

        kinds = {
            "stumps": Stumps(),
            "kernels": KernelVoters(n_anchors=30),
            "trees": Trees(3, n_estimators=2),
            "mixture": [
                ("trees", Trees(2, n_estimators=1)),
                ("stumps", Stumps()),
                ("kernels", KernelVoters(gamma="tuned", n_anchors=8)),
            ],
            "selection": make_pipeline(SelectKBest(k=2), Stumps()),
            "AdaBoost": AdaBoostClassifier(DecisionTreeClassifier(max_depth=3), n_estimators=4),
            "forest": RandomForestClassifier(4),
            "extra trees": ExtraTreesClassifier(4),
            "bagged 1-NN": BaggingClassifier(KNeighborsClassifier(1), n_estimators=3),
            "list": [("nearest", KNeighborsClassifier(1)), ("bayes", GaussianNB())],
            "frozen": FrozenEstimator(forest),
        }
        found = {name: (voters, np.asarray) for name, voters in kinds.items()}
        found["precomputed"] = Precomputed(), as_labels
        found["labellers"] = Precomputed(abstain=-1), lambda X: np.where(as_labels(X) == 1, 1, -1)
        if self.n_classes == 2:
            found["scores"] = Precomputed("scores"), lambda X: np.hstack([X - 1.5, 1.5 - X]) / 1.5
        return found


def false_claims(world, model, certificate, *, cost=None, column=None, level=None):
    """Return the kinds of claim in a certificate that are false of this world."""
    predicted, false = model.predict(GRID), set()
    scopes = [("", certificate, slice(None))]
    scopes += [
        ("subgroup", c, GRID[:, column] == value) for value, c in certificate.subgroups.items()
    ]
    for scope, claims, where in scopes:
        joint = world.confusion(predicted, where)
        right = np.diag(joint) + 1e-12
        checks = {
            "error": 1 - right.sum() > claims.bound,
            "recall": any(right[c] < v * joint[c].sum() for c, v in claims.recall.items()),
            "precision": any(right[c] < v * joint[:, c].sum() for c, v in claims.precision.items()),
            "cost": claims.cost is not None and (joint * cost).sum() > claims.cost + 1e-12,
        }
        false |= {scope or name for name, is_false in checks.items() if is_false}
    false |= false_metrics(world, model, certificate)
    if certificate.accepted_share:
        accepted = model.accepts(GRID)
        stated = level if certificate.target_met else certificate._level_reached
        if np.trace(world.confusion(predicted, accepted)) < stated:
            false.add("accepted accuracy")
        if accepted.mean() < certificate.accepted_share:
            false.add("accepted share")
    if hasattr(model, "predict_set") and certificate.target_met:
        covered, totals = (world.chances * model.predict_set(GRID)).sum(0), world.chances.sum(0)
        if model.target == "coverage":
            covered, totals = covered.sum(), totals.sum()
        if np.any(covered + 1e-9 < level * totals):
            false.add("coverage")
    return false


def true_metrics(world, model):
    """Return scikit-learn's values on the whole grid, each label weighted by its chance."""
    codes = range(world.n_classes)
    truth = np.tile(codes, len(GRID))
    weights = {"sample_weight": world.chances.ravel()}
    predicted = model.predict(GRID).repeat(world.n_classes)
    chances = model.predict_proba(GRID).repeat(world.n_classes, axis=0)
    auc = np.array([roc_auc_score(truth == code, chances[:, code], **weights) for code in codes])
    f1 = f1_score(truth, predicted, average=None, **weights)
    is_binary = world.n_classes == 2
    squares = np.square(chances - np.eye(world.n_classes)[truth]).sum(axis=1) / (1 + is_binary)
    return {
        "auc": auc[1] if is_binary else auc,
        "f1": f1[1] if is_binary else f1,
        "brier": np.average(squares, weights=world.chances.ravel()),
        "balanced_accuracy": balanced_accuracy_score(truth, predicted, **weights),
    }


def false_metrics(world, model, certificate):
    """Return the names of those that a certificate states falsely."""
    claimed = {name: getattr(certificate, name) for name in METRICS}
    claimed = {name: value for name, value in claimed.items() if value is not None}
    truths = true_metrics(world, model) if claimed else {}
    false = set()
    for name, value in claimed.items():
        excess = np.array([*value.values()] if isinstance(value, dict) else value) - truths[name]
        if np.any((-excess if name == "brier" else excess) > 1e-12):
            false.add(name)
    return false


def true_gaps(world, predicted, sensitive):
    """Return the gaps for the second of two classes. `sensitive` has a value for each cell."""
    joints = np.array([world.confusion(predicted, sensitive == v) for v in np.unique(sensitive)])
    rates = {
        "selection_rate": joints[:, :, 1].sum(axis=1),
        "recall": joints[:, 1, 1] / joints[:, 1].sum(axis=1),
        "false_alarm_rate": joints[:, 0, 1] / joints[:, 0].sum(axis=1),
        "error": joints[:, 0, 1] + joints[:, 1, 0],
    }
    return {name: np.ptp(each) for name, each in rates.items()}


def most_violations(n_fits, delta, chance=1e-4):
    """Return the count that a bound failing with probability exactly δ exceeds with this chance."""
    return int(binom.isf(chance, n_fits, delta))
