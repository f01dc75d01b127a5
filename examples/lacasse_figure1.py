"""Figure 1 of Lacasse et al. (2006): which statistic of AdaBoost's vote tracks its risk?

Fetches the benchmark suite on first use. Needs pandas and matplotlib.
"""

import matplotlib.pyplot as plt
import numpy as np
from _shared import benchmark_suite, parse_arguments, save
from scipy.stats import pearsonr, spearmanr
from sklearn.ensemble import AdaBoostClassifier

from cbound_sklearn import VoteStatistics

N_ROUNDS = 100
STATISTICS = {"gibbs_risk": "Gibbs risk", "variance": "Variance of W", "c_bound": "C-bound"}


def measure(X_train, X_test, y_train, y_test):
    """Return the risk of AdaBoost over stumps, and its statistics, on the test half."""
    boost = AdaBoostClassifier(n_estimators=N_ROUNDS, random_state=0).fit(X_train, y_train)
    positive, members = boost.classes_[1], boost.estimators_
    votes = np.transpose([np.where(stump.predict(X_test) == positive, 1, -1) for stump in members])
    statistics = VoteStatistics.from_votes(
        votes, np.where(y_test == positive, 1, -1), boost.estimator_weights_[: len(members)]
    )
    return [1 - boost.score(X_test, y_test), *(getattr(statistics, key) for key in STATISTICS)]


def draw(output):
    suite, rows = benchmark_suite(), []
    print(f"{'':<14}" + "".join(f"{name:>15}" for name in ["Risk", *STATISTICS.values()]))
    for name in suite.TWO_CLASS:
        rows.append(measure(*suite.split(name, seed=0, one_hot=True, test_size=0.5)))
        print(f"{name:<14}" + "".join(f"{value:15.4f}" for value in rows[-1]))
    risk, *columns = np.transpose(rows)
    print(f"The risk is below the Gibbs risk on {(risk < columns[0]).sum()} of {len(risk)} sets.")

    figure, axes = plt.subplots(1, 3, figsize=(9, 3.2), sharey=True, layout="constrained")
    for ax, label, values in zip(axes, STATISTICS.values(), columns, strict=True):
        linear, ranked = pearsonr(values, risk).statistic, spearmanr(values, risk).statistic
        print(f"{label} against the risk: Pearson {linear:.2f}, Spearman {ranked:.2f}")
        ax.scatter(values, risk, s=18, clip_on=False)
        ax.set(xlabel=label, xlim=(0, None), title=f"correlation {linear:.2f}")
    axes[0].set(ylabel="Risk of the vote", ylim=(0, None))
    save(figure, output / "lacasse_figure1.png")


if __name__ == "__main__":
    draw(parse_arguments(__doc__).output)
