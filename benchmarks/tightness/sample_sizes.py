"""Whether the range of rows that a missed target names holds the number that it really takes."""

import re
import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
from joblib import Parallel, delayed
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from benchmarks.tables import publish
from cbound_sklearn import CertifiedClassifier

N_RUNS, N_FITS, POWER = 300, 100, 0.8


@dataclass(frozen=True)
class Problem:
    target: str
    level: float
    n_bound: int
    # The log-odds are `slope` times a score that is uniform on [-1, 1], plus `offset`.
    slope: float
    offset: float = 0.0
    group_size: int = 1

    def sample(self, n_units, seed):
        rng = np.random.default_rng(seed)
        n_rows = n_units * self.group_size
        X = rng.uniform(-1, 1, size=(n_rows, 1))
        y = self.slope * X[:, 0] + self.offset + rng.logistic(size=n_rows) > 0
        return X, y, None if self.group_size == 1 else np.arange(n_rows) // self.group_size

    def certificate(self, n_bound, seed):
        """The model is fixed, so that only the number of rows decides."""
        X, y, groups = self.sample(n_bound + max(n_bound, 2000), seed)
        options = {"target": self.target, "level": self.level, "certification_size": n_bound}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The target cannot")
            model = CertifiedClassifier(_model(self), random_state=seed, **options)
            return model.fit(X, y, groups=groups).certificate_


@cache
def _model(problem):
    return FrozenEstimator(LogisticRegression().fit(*problem.sample(5000, 10**6)[:2]))


PROBLEMS = {
    "recall of 95%, of a rare class": Problem("recall", 0.95, 500, 2, -3.5),
    "recall of 95%, with groups": Problem("recall", 0.95, 100, 2, -1, group_size=3),
    "precision of 90%": Problem("precision", 0.9, 200, 3.6),
    "precision of 90%, barely true": Problem("precision", 0.9, 1000, 2.8),
    "precision of 90%, with groups": Problem("precision", 0.9, 150, 3.6, group_size=3),
    "accepted accuracy of 97%": Problem("accepted_accuracy", 0.97, 300, 5),
}


def advised_range(certificate):
    """Return None if more rows are not advised, and infinity for an open end."""
    notes = " ".join(certificate.notes)
    found = re.search(r"It takes about ([\d,]+) to ([\d,]+) bound", notes)
    if found is None:
        return None
    low, high = (float(end.replace(",", "")) for end in found.groups())
    return low, np.inf if "no number may do" in notes else high


def rows_needed(problem):
    """Bisect, to within a twentieth."""

    def is_enough(n_bound):
        met = [problem.certificate(n_bound, seed).target_met for seed in range(N_FITS)]
        return np.mean(met) >= POWER

    low = problem.n_bound
    while not is_enough(2 * low):
        low *= 2
    high = 2 * low
    while high > 1.05 * low:
        middle = round((low * high) ** 0.5)
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return round((low * high) ** 0.5)


def measure(name):
    problem = PROBLEMS[name]
    needed = rows_needed(problem)
    certificates = [problem.certificate(problem.n_bound, 1000 + seed) for seed in range(N_RUNS)]
    advice = [advised_range(each) for each in certificates if not each.target_met]
    lows, highs = np.transpose([each for each in advice if each])
    closed = highs[np.isfinite(highs)]
    return [
        name,
        f"{problem.n_bound:,}",
        f"{needed:,}",
        f"{np.median(lows):,.0f}",
        f"{np.median(closed):,.0f}" if len(closed) else "",
        f"{np.sum(np.isinf(highs)) / len(advice):.0%}",
        f"{np.sum((lows <= needed) & (needed <= highs)) / len(advice):.0%}",
        f"{1 - len(lows) / len(advice):.0%}",
    ]


def main():
    rows = Parallel(-1)(delayed(measure)(name) for name in PROBLEMS)
    header = ["target", "bound rows", "really needed", "usual lower end", "usual upper end"]
    header += ["no upper end", "range holds the need", "wrongly called unlikely"]
    publish("sample_sizes", header, rows)
