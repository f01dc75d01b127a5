"""Take rows in pieces: random draws, or chunks that fit in a cache, on threads if asked."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from joblib import cpu_count

from ._types import Array

Item = TypeVar("Item")
Result = TypeVar("Result")


def row_chunks(n_rows: int, size: int) -> list[slice]:
    """Return slices that cover the rows; one empty slice if there are none."""
    size = max(size, 1)
    return [slice(start, min(start + size, n_rows)) for start in range(0, max(n_rows, 1), size)]


def draw(n_rows: int, n_drawn: int, rng: np.random.Generator) -> Array:
    """Return distinct row numbers at random, in order."""
    return np.sort(rng.choice(n_rows, n_drawn, replace=False, shuffle=False))


def count_threads(n_jobs: int | None) -> int:
    """Resolve `n_jobs`. "All cores" means this process's share of them inside a parallel search."""
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    allowed = os.environ.get("OMP_NUM_THREADS", "")  # joblib sets it in each of its workers
    n_cores = min(cpu_count(), int(allowed)) if allowed.isdigit() else cpu_count()
    return max(int(n_cores) + 1 + n_jobs, 1)


@contextmanager
def threads(n_jobs: int | None) -> Iterator[Callable[..., Iterator[Any]]]:
    """Give a `map` that runs on threads. No pool outlives it, so a later fork finds none."""
    if (n_threads := count_threads(n_jobs)) == 1:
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


def _on_threads(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> Iterator[Result]:
    # Handing over a task costs as much as a short one takes, so many go in batches.
    batches = row_chunks(len(items), min(len(items) // 8, 16))
    with threads(n_jobs) as run:
        for results in run(lambda some: [*map(function, some)], [items[b] for b in batches]):
            yield from results
