"""Probabilities against a known logistic truth, from a very rare class to an even one."""

import dask.array as da
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import brentq
from scipy.special import expit

from benchmarks.tables import publish, with_progress
from cbound_sklearn import CBoundMajorityVote, KernelVoters, Trees

N_TEST, SEEDS = 100_000, range(5)
# The share of positives, and the number of rows.
CASES = (0.005, 60_000), (0.014, 30_000), (0.08, 4000), (0.08, 30_000), (0.5, 20_000)
MODELS = {
    "stumps": {},
    "a stream of ten batches": {},
    "Dask": {},
    "`max_voters=20`": {"max_voters": 20},
    "`Trees()`": {"voters": Trees()},
    "kernels": {"voters": KernelVoters()},
    '`"auto"`': {"voters": "auto"},
}


def sample(share, n_rows, seed=0):
    """Return eight normal columns of which four matter, labels, and the true probabilities."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 8))
    score = X[:, :4] @ [0.9, -0.7, 0.5, 0.3]
    truth = expit(score + brentq(lambda shift: expit(score + shift).mean() - share, -20, 20))
    return X, rng.random(n_rows) < truth, truth


def against_truth(chances, truth):
    """Return the riskiest tenth's probability and the log loss, each over the truth's own."""
    riskiest = np.argsort(chances)[-len(truth) // 10 :]
    losses = [-(truth @ np.log(p) + (1 - truth) @ np.log1p(-p)) for p in (chances, truth)]
    return chances[riskiest].sum() / truth[riskiest].sum(), losses[0] / losses[1]


def fitted(name, X, y, seed=0):
    if name == "LightGBM":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_jobs=1, verbose=-1, random_state=seed).fit(X, y)
    model = CBoundMajorityVote(random_state=seed, **MODELS[name])
    if name == "Dask":
        return model.fit(da.from_array(X, (len(y) // 4, -1)), da.from_array(y, len(y) // 4))
    if "stream" not in name:
        return model.fit(X, y)
    for rows in np.array_split(np.arange(len(y)), 10):
        model.partial_fit(X[rows], y[rows], classes=[False, True])
    return model


def measure(name, case, seed):
    share, n = case
    X, y, truth = sample(share, n + N_TEST, seed)
    chances = fitted(name, X[:n], y[:n], seed).predict_proba(X[n:])[:, 1]
    return name, case, *against_truth(chances.clip(1e-12, 1 - 1e-12), truth[n:])


def main():
    jobs = [(m, case, seed) for m in [*MODELS, "LightGBM"] for case in CASES for seed in SEEDS]
    results = Parallel(-1, return_as="generator")(delayed(measure)(*job) for job in jobs)
    table = pd.DataFrame(with_progress(results, len(jobs), "calibration"))
    means = table.groupby([0, 1], sort=False).mean().apply(lambda r: f"{r[2]:.2f} / {r[3]:.3f}", 1)
    header = ["model", *(f"{100 * share:g}% of {n:,}" for share, n in CASES)]
    publish("calibration", header, [[name, *means[name]] for name in table[0].unique()])
