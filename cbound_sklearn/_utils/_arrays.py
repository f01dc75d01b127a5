"""Arrays and their rows: type names, random draws, chunks, threads and memory."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray

# --- Type names shared by every layer.

# A float holds every integer up to this one.
LARGEST_EXACT_INTEGER = 1 << 53

Array = NDArray[Any]
# An annotation states the shape of an array by one of these names, where one fits.
PerRow = Array  # (n_rows,). Labels, predictions and groups are codes from 0.
PerClass = Array  # (n_classes,)
PerColumn = Array  # (n_columns,), of a vote matrix
PerVoter = Array  # (n_voters,). A column can stand for several voters: see `Layout`.
Positions = Array  # (n_chosen,), of rows or columns
Scores = Array  # (n_rows, n_scores), with one score for two classes and else one for each
Coef = Array  # (n_columns, n_scores), or (n_columns, 1) if each column votes for all classes
BinCodes = Array  # (n_features, n_rows), a byte each
# What users pass as X: an array, a sparse matrix, or any frame that narwhals reads.
Table = Any


# --- Take rows in pieces: random draws, or chunks that fit in a cache, on threads if asked.

Item = TypeVar("Item")
Result = TypeVar("Result")


def row_chunks(n_rows: int, size: int) -> list[slice]:
    """Return slices that cover the rows; one empty slice if there are none."""
    size = max(size, 1)
    return [slice(start, min(start + size, n_rows)) for start in range(0, max(n_rows, 1), size)]


def draw(n_rows: int, n_drawn: int, rng: np.random.Generator) -> Positions:
    """Return distinct row numbers at random, in order."""
    return np.sort(rng.choice(n_rows, n_drawn, replace=False, shuffle=False))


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


# --- Refuse a job that cannot fit in memory before it allocates anything.

# Asking the system costs more than an allocation this small can.
_ALWAYS_ALLOWED = 1 << 28


def available_bytes() -> float:
    """Return the memory that this process may still claim, or infinity where that is unknown."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError, ValueError, IndexError):
        meminfo = Path("/proc/meminfo").read_text()
        limits.append(1024 * int(meminfo.split("MemAvailable:")[1].split()[0]))
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def require_memory(n_bytes: float, what: str, cure: str) -> None:
    """Raise MemoryError, with the size and the cure, if `what` needs more than there is."""
    if n_bytes <= _ALWAYS_ALLOWED:
        return
    available = available_bytes()
    if n_bytes > available:
        raise MemoryError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB and {available / 1e9:,.1f} GB is "
            f"available. {cure}"
        )


def narrowed(whole_numbers: Array) -> Array:
    """Return them in the smallest type that holds them. None may be negative."""
    return whole_numbers.astype(np.min_scalar_type(whole_numbers.max(initial=0)))
