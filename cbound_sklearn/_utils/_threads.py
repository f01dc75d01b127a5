"""Run work on threads, in a way that changes no result."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from joblib import cpu_count

from ._arrays import row_chunks

Item = TypeVar("Item")

Result = TypeVar("Result")


def count_threads(n_jobs: int | None) -> int:
    """Resolve `n_jobs`. "All cores" means this process's share of them inside a parallel search."""
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    allowed = os.environ.get("OMP_NUM_THREADS", "")  # joblib sets it in each of its workers
    if allowed.isdigit():
        n_cores = min(cpu_count(), int(allowed))
    else:
        n_cores = cpu_count()
    return max(int(n_cores) + 1 + n_jobs, 1)


@contextmanager
def threads(n_jobs: int | None) -> Iterator[Callable[..., Iterator[Any]]]:
    """Give a `map` that runs on threads. No pool outlives it, so a later fork finds none."""
    n_threads = count_threads(n_jobs)
    if n_threads == 1:
        yield map
        return
    pool = ThreadPoolExecutor(n_threads)
    try:
        yield pool.map
        pool.shutdown()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C need not wait for them


def map_on_threads(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Yield the results in the order of `items`, so that sums do not depend on `n_jobs`."""
    if n_jobs in (None, 1) or len(items) < 2:
        return map(function, items)
    return _on_threads(function, items, n_jobs)


def run_on_threads(
    function: Callable[[Item], object], items: Sequence[Item], n_jobs: int | None
) -> None:
    """Call a function that writes its results in place."""
    for _ in map_on_threads(function, items, n_jobs):
        pass


def _on_threads(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> Iterator[Result]:
    # Handing over a task costs as much as a short one takes, so many go in batches.
    batches = row_chunks(len(items), min(len(items) // 8, 16))

    def run_batch(batch: slice) -> list[Result]:
        return [function(item) for item in items[batch]]

    with threads(n_jobs) as run:
        for results in run(run_batch, batches):
            yield from results
