"""Count false certificates from `partial_fit` and from Dask, where the true risk is known."""

import warnings

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.data.known_risk import most_violations
from benchmarks.tables import publish, with_progress
from benchmarks.validity.coverage import DELTAS, N_FITS, SELF, WORLDS
from cbound_sklearn import CBoundMajorityVote

N_ROWS, N_BATCHES = 400, 4


def streamed(model, X, y, classes):
    """Yield the model after each call: a stream is false if any of its certificates is."""
    for rows in np.split(np.arange(N_ROWS), N_BATCHES):
        yield model.partial_fit(X[rows], y[rows], classes)


def on_dask(rearrange):
    def fit(model, X, y, _):
        frame = pd.DataFrame(X)
        frame[X.shape[1]] = y
        frame = frame.sort_values(X.shape[1], ignore_index=True)
        lazy = rearrange(dd.from_pandas(frame, npartitions=2), frame[:0])
        with dask.config.set(scheduler="sync"):
            yield model.fit(lazy[list(range(X.shape[1]))], lazy[X.shape[1]])

    return fit


ROUTES = {
    "`partial_fit`": streamed,
    "Dask, sorted by label": on_dask(lambda lazy, _: lazy),
    "Dask, in a new order at each pass": on_dask(
        lambda lazy, meta: lazy.map_partitions(lambda part: part.sample(frac=1), meta=meta)
    ),
}
CONFIGURATIONS = [
    *(("`partial_fit`", kind, {}) for kind in ("stumps", "kernels", "labellers")),
    ("`partial_fit`", "stumps", SELF),
    ("Dask, sorted by label", "stumps", {}),
    ("Dask, sorted by label", "stumps", SELF),
    ("Dask, sorted by label", "trees", {}),
    ("Dask, in a new order at each pass", "selection", {}),
]


def count(route, kind, options, world):
    """Return the false certificates at each δ, and the runs that raised a warning."""
    (voters, as_input), false, n_warned = world.voters()[kind], np.zeros(len(DELTAS), dtype=int), 0
    for seed in range(N_FITS):
        X, y = world.sample(N_ROWS, seed)
        model, is_false = CBoundMajorityVote(voters, random_state=seed, **options), False
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            for fitted in ROUTES[route](model, as_input(X), y, range(world.n_classes)):
                risk = world.risk(lambda X, fitted=fitted: fitted.predict(as_input(X)))
                is_false |= np.array([fitted.pac_bound(delta=delta) < risk for delta in DELTAS])
        false, n_warned = false + is_false, n_warned + bool(caught)
    return *false, n_warned


def main():
    jobs = [(*each, world) for each in CONFIGURATIONS for world in WORLDS.values()]
    results = Parallel(-1, return_as="generator", batch_size=1)(delayed(count)(*j) for j in jobs)
    counts = np.reshape(list(with_progress(results, len(jobs), "batches")), (-1, len(WORLDS), 3))
    rows = [
        [
            ", ".join([route, kind, *(f"`{key}={value!r}`" for key, value in options.items())]),
            *(f"{low} / {half}" for low, half, _ in found),
            found[:, 2].sum(),
        ]
        for (route, kind, options), found in zip(CONFIGURATIONS, counts, strict=True)
    ]
    publish("coverage_batches", ["false at δ = 0.05 / 0.5", *WORLDS, "runs with a warning"], rows)
    if (counts[..., :2] > [most_violations(N_FITS, delta) for delta in DELTAS]).any():
        raise SystemExit("A certificate was false more often than its δ allows.")
