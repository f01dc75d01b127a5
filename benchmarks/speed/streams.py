"""100,000,000 rows of 20 features, generated in batches, through partial_fit and through Dask."""

import os
from functools import partial

import numpy as np

from benchmarks.data.synthetic import PeakMemory, dense, in_fresh_process, seconds
from benchmarks.tables import publish, with_progress
from cbound_sklearn import CBoundMajorityVote

N_BATCHES, BATCH_ROWS = 200, 500_000
# Closer watching takes time from Dask, which has no core to spare. Each batch repeats the peak.
WATCH_SECONDS = 0.05
NO_TRIMMING = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}


def batch(number):
    return dense(BATCH_ROWS, 20, seed=10 + number, dtype=np.float32)


def outcome(model, elapsed, memory):
    error = 1 - model.score(*dense(1_000_000, 20, seed=1))
    return elapsed, memory.peak / 1e9, error, model.certificate_.bound


def in_memory():
    model, (X, y) = CBoundMajorityVote(random_state=0), dense(1_000_000, 20, 0, np.float32)
    with PeakMemory() as memory:
        elapsed = seconds(lambda: model.fit(X, y))
    return outcome(model, elapsed, memory)


def streamed():
    model = CBoundMajorityVote(random_state=0)

    def stream():
        for number in range(N_BATCHES):
            model.partial_fit(*batch(number), classes=[0, 1])

    with PeakMemory(interval=WATCH_SECONDS) as memory:
        elapsed = seconds(stream)
    return outcome(model, elapsed, memory)


def on_dask(config=None):
    import dask
    import dask.array as da
    from dask.distributed import Client, LocalCluster

    batches = [dask.delayed(batch, nout=2)(number) for number in range(N_BATCHES)]
    X = da.concatenate([da.from_delayed(part, (BATCH_ROWS, 20), np.float32) for part, _ in batches])
    y = da.concatenate([da.from_delayed(part, (BATCH_ROWS,), np.int8) for _, part in batches])
    model = CBoundMajorityVote(random_state=0)
    with (
        dask.config.set(config),
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
        PeakMemory([None, *client.run(os.getpid).values()], WATCH_SECONDS) as memory,
    ):
        elapsed = seconds(lambda: model.fit(X, y))
    return outcome(model, elapsed, memory)


def main():
    ways = {
        "`fit`, 1,000,000 rows": in_memory,
        "`partial_fit`": streamed,
        "Dask, two workers": on_dask,
        "The same, without memory trimming": partial(on_dask, NO_TRIMMING),
    }
    results = list(with_progress(map(in_fresh_process, ways.values()), len(ways), "streams"))
    publish(
        "streams",
        ["", "seconds", "largest process, GB", "error", "certificate"],
        [
            [name, f"{elapsed:.1f}", f"{peak:.2f}", f"{error:.4f}", f"{bound:.4f}"]
            for name, (elapsed, peak, error, bound) in zip(ways, results, strict=True)
        ],
    )
