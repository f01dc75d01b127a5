"""Generated data of any size, and ways to time and weigh a fit on it."""

import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil
from scipy import sparse


def dense(n_rows, n_features, seed, dtype=np.float64):
    """Return correlated features, of which 20 at most matter: by curves, steps and a product."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_features), dtype=dtype)
    n_used = min(n_features, 20)
    X[:, 1:n_used:2] += X[:, : n_used - 1 : 2]
    signal = X[:, 0] * X[:, 2] / 2
    effects = np.asarray, lambda x: np.sin(2 * x), lambda x: x > 0.5, np.abs
    for j in range(n_used):
        signal += effects[j % 4](X[:, j]) * (-0.85) ** j * 2
    return X, (signal + rng.logistic(size=n_rows) > -2).astype(np.int8)


def sparse_counts(n_rows, n_features, seed):
    """Return a matrix that is 0.1% filled, in which one column in twenty matters."""
    rng = np.random.default_rng(seed)
    X = sparse.csr_matrix(sparse.random_array((n_rows, n_features), density=0.001, rng=rng))
    effects = np.random.default_rng(0).normal(size=n_features) * (np.arange(n_features) % 20 == 0)
    return X, (X @ effects + 0.1 * rng.normal(size=n_rows) > 0).astype(np.int8)


def seconds(action, repeats=1):
    """Return the median time of some calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


class PeakMemory:
    """Watch the resident size of some processes, by default this one, in bytes."""

    def __init__(self, pids=(None,), interval=0.002):
        self._interval = interval
        self._processes = [psutil.Process(pid) for pid in pids]
        self._done = threading.Event()
        self._watcher = threading.Thread(target=self._watch)

    def _largest(self):
        return max(process.memory_info().rss for process in self._processes)

    def _watch(self):
        while not self._done.wait(self._interval):
            self.peak = max(self.peak, self._largest())

    def __enter__(self):
        self.before = self.peak = self._largest()
        self._watcher.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._watcher.join()


def in_fresh_process(function, *arguments):
    """Call it where earlier work has left no memory behind."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def lightgbm_stumps(**options):
    from lightgbm import LGBMClassifier

    return LGBMClassifier(
        n_estimators=200, max_depth=1, num_leaves=2, n_jobs=-1, verbose=-1, **options
    )
