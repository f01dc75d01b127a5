"""What the guards cost where nothing is wrong: width on the three suites, and time."""

import time
import warnings
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd

from cbound_sklearn import CBoundMajorityVote
from cbound_sklearn._certificates import _guards
from cbound_sklearn._fit import _voting

from .suite import MESSY, MULTICLASS, SEEDS, TWO_CLASS, load
from .tables import publish


def widening(name, seed):
    """Return how far the bound is above that of all the bound rows. Text columns stay text."""
    with warnings.catch_warnings(action="ignore"):
        model = CBoundMajorityVote(random_state=seed).fit(*load(name, as_read=True))
    certificate = model.certificate_
    inputs = {key: value for key, value in certificate.inputs.items() if key != "distinct"}
    return certificate.bound - replace(certificate, inputs=inputs, withheld=None).recompute()


def tables(n_rows=1_000_000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 20))
    y, whole = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n_rows) > 0, (1000 * X).astype(int)
    frame = pd.DataFrame(X[:, :14], columns=[*"abcdefghijklmn"]).assign(
        key=np.arange(n_rows),
        day=pd.date_range("2020", periods=n_rows, freq="min"),
        code=whole[:, 15],
        text=pd.Series(whole[:, 16] // 100).map("level {}".format),
        count=whole[:, 17] // 500,
        kind=pd.Categorical(whole[:, 18] // 300),
    )
    kinds = {"floats": X, "whole numbers": whole, "a frame with a key, dates and text": frame}
    return kinds, y


def seconds(X, y, *, guarded):
    """Without guards a fit still hashes its rows, to know them again later."""
    with ExitStack() as stack:
        if not guarded:
            stack.enter_context(patch.object(_guards, "GUARDS", ()))
            stack.enter_context(patch.object(_voting, "row_numbers", lambda X: []))
            stack.enter_context(patch.object(_voting, "_twins", lambda *_: None))
        start = time.perf_counter()
        CBoundMajorityVote(random_state=0).fit(X, y)
        return time.perf_counter() - start


def main():
    names = [*TWO_CLASS, *MULTICLASS, *MESSY]
    found = {name: [widening(name, seed) for seed in SEEDS] for name in names}
    rows = [[n, f"{np.mean(w):.3f}", f"{max(w):.3f}"] for n, w in found.items() if max(w) > 0]
    rows.append([f"the other {len(names) - len(rows)}", "0", "0"])
    publish("guards_width", ["set", "mean widening", "largest"], rows)

    (kinds, y), rows = tables(), []
    for name, X in kinds.items():
        runs = [[seconds(X, y, guarded=each) for each in (False, True)] for _ in range(9)]
        bare, guarded = np.median(runs, axis=0)
        rows.append([name, f"{bare:.2f}", f"{guarded:.2f}", f"{guarded / bare - 1:+.0%}"])
    publish("guards_time", ["1,000,000 × 20", "without, s", "with, s", "added"], rows)
