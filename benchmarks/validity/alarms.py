"""Use every set of the three suites in the ordinary ways, and list the warnings that it raises."""

import warnings
from collections import Counter

import numpy as np
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split

from benchmarks.suite import MESSY, MULTICLASS, SEEDS, TWO_CLASS, load
from benchmarks.tables import publish, with_progress
from cbound_sklearn import CBoundMajorityVote, certify


def use(X, y, seed):
    X_fit, X_new, y_fit, y_new = train_test_split(X, y, test_size=0.5, random_state=seed)
    CBoundMajorityVote(random_state=seed).fit(X, y).predict(X)
    for voters in (None, RandomForestClassifier(10)):
        model = CBoundMajorityVote(voters, random_state=seed).fit(X_fit, y_fit)
        model.predict(X_new[:1]), certify(model, X_new, y_new)
    CBoundMajorityVote(FrozenEstimator(model)).fit(X_new, y_new)
    stream = CBoundMajorityVote(random_state=seed).partial_fit(X_fit, y_fit, y.unique())
    for rows in np.array_split(np.arange(len(y_new)), 3):
        stream.partial_fit(X_new.iloc[rows], y_new.iloc[rows])


def alarms(name):
    """Return, for each warning's opening words, the number of runs that raised it."""
    found = Counter()
    for seed in SEEDS:
        for as_read in (False, True):
            with warnings.catch_warnings(record=True, action="always") as caught:
                use(*load(name, as_read=as_read), seed)
            found.update({" ".join(str(each.message).split()[:12]) for each in caught})
    return found


def main():
    names = [*TWO_CLASS, *MULTICLASS, *MESSY]
    load(names[0]), load(names[-1])  # fetch once, before the workers start
    results = Parallel(-1, return_as="generator", batch_size=1)(map(delayed(alarms), names))
    found = dict(zip(names, with_progress(results, len(names), "alarms"), strict=True))
    n_runs = 2 * len(SEEDS)
    rows = [
        [name, f"{text} …", f"{n} of {n_runs}"] for name in names for text, n in found[name].items()
    ]
    n_quiet = sum(not each for each in found.values())
    publish(
        "alarms", ["set", "warning", "runs"], [[f"{n_quiet} of {len(names)}", "none", "all"], *rows]
    )
