"""Figure 2 of Lacasse et al. (2006): PAC-Bounds 1 to 3 by round of AdaBoost, on Mushroom.

Without --mushroom it fetches the benchmark suite, whose copy lacks the rows with gaps, and needs
pandas. Needs matplotlib.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from _mushroom import read_mushroom
from _shared import benchmark_suite, parse_arguments, rounded_up, save
from scipy.special import rel_entr
from sklearn.model_selection import train_test_split

from cbound_sklearn import VoteStatistics, bounds
from cbound_sklearn.plot import BoostingCurveDisplay

N_ROUNDS = 100


def category_stumps(X, source):
    """Return the votes on X of "column = level" for each level in `source`, then the opposites."""
    tests = [X[:, [j]] == np.unique(column) for j, column in enumerate(source.T)]
    votes = np.where(np.hstack(tests), 1.0, -1.0)
    return np.hstack([votes, -votes])


def adaboost(votes, y):
    """Yield Q after each round of AdaBoost over a fixed set of voters."""
    row_weights, alphas = np.full(len(y), 1 / len(y)), np.zeros(votes.shape[1])
    for _ in range(N_ROUNDS):
        edges = (row_weights * y) @ votes
        best = edges.round(12).argmax()  # rounded, so that equal voters tie on every machine
        step = np.arctanh(np.clip(edges[best], 1e-12, 1 - 1e-12))
        alphas[best] += step
        row_weights *= np.exp(-step * y * votes[:, best])
        row_weights /= row_weights.sum()
        yield alphas / alphas.sum()


def measure(X, labels):
    """Return bounds on Var W, bounds on the risk and test values, each a list by round."""
    y = np.where(labels == "p", 1, -1)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
    # The bounds are computed on the training half, so the list of voters must not come from it.
    train, test = category_stumps(X_train, X_test), category_stumps(X_test, X_test)
    print(f"{len(y_train):,} training rows, {len(y_test):,} test rows, {train.shape[1]} voters")
    variance, risk, measured = defaultdict(list), defaultdict(list), defaultdict(list)
    for q in adaboost(train, y_train):
        kl = rel_entr(q, 1 / len(q)).sum()
        vote, test_vote = train @ q, test @ q
        seen = VoteStatistics.from_votes(vote[:, None], y_train)
        unseen = VoteStatistics.from_votes(test_vote[:, None], y_test)
        # As in the paper, the test half's disagreement stands in for unlimited unlabelled rows.
        unlimited = {"unlabeled_disagreement": unseen.disagreement, "n_unlabeled": 10**15}
        for number, options in ((1, {}), (2, {}), (3, unlimited)):
            for curves, suffix in ((variance, "_variance"), (risk, "")):
                bound = getattr(bounds, f"lacasse{number}{suffix}")
                curves[f"Bound {number}"].append(bound(seen, kl=kl, **options))
        risk["higher_order"].append(bounds.higher_order((1 - y_train * vote) / 2, kl=kl))
        measured["variance"].append(unseen.variance)
        measured["C-bound"].append(unseen.c_bound)
        measured["error"].append(np.mean(y_test * test_vote <= 0))
        measured["disagreement"].append(unseen.disagreement)
    return variance, risk, measured


def print_curves(title, curves, show):
    print(f"{title:<22}{'least':>8}{'at round':>10}{f'round {N_ROUNDS}':>11}")
    for name, values in curves.items():
        print(
            f"  {name:<20}{show(min(values)):>8}{np.argmin(values) + 1:>10}{show(values[-1]):>11}"
        )


def draw(output, table=None):
    X, labels = table or (part.to_numpy(dtype=str) for part in benchmark_suite().load("mushroom"))
    variance, risk, measured = measure(X, labels)
    print_curves("Bounds on Var W", variance, lambda value: rounded_up(value, digits=4))
    print_curves("Bounds on the risk", risk, rounded_up)
    print_curves("On the test half", measured, "{:.4f}".format)
    for name, curves in {"Var W": variance, "the risk": risk}.items():
        n_below = np.less(curves["Bound 2"], curves["Bound 1"]).sum()
        print(f"On {name}, Bound 2 is below Bound 1 in {n_below} of {N_ROUNDS} rounds.")

    rounds = np.arange(1, N_ROUNDS + 1)
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained")
    BoostingCurveDisplay(rounds, variance, {"test variance": measured["variance"]}).plot(left)
    on_test = {f"test {name}": measured[name] for name in ("error", "C-bound")}
    BoostingCurveDisplay(rounds, risk, on_test).plot(right)
    left.set(ylabel="Variance of W", title="Bounds on the variance")
    right.set(title="Bounds on the vote's risk")
    figure.suptitle("δ = 0.05. Bound 3 takes the test half's disagreement as exact.", size="small")
    save(figure, output / "lacasse_figure2.png")


def mushroom_parser():
    def table(path):
        try:
            return read_mushroom(Path(path))
        except (OSError, ValueError) as error:
            raise argparse.ArgumentTypeError(error) from None

    parser = argparse.ArgumentParser()
    parser.add_argument(
        "--mushroom", type=table, metavar="FILE", help="UCI's agaricus-lepiota.data"
    )
    return parser


if __name__ == "__main__":
    arguments = parse_arguments(__doc__, mushroom_parser())
    draw(arguments.output, arguments.mushroom)
