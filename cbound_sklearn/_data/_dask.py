"""Dask collections as lists of row partitions, and what orders them. Dask is imported on use."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._utils._arrays import Array, Table
from ._notes import announce, gathering

# These order the rows by how their input was cut, which Dask decides anew for each set of columns.
_REORDERS = re.compile(
    r"(^|-)((disk|task|simple|p2p)shuffle|hashjoinp2p|broadcastjoin|blockwisemerge|sample|pd_split"
    r"|sort_index|SortValuesBlockwise|stackpartitioninterleaved)[-.]|\._groupby\."
)
# Persisted data has only a name for a past: that of its last steps, with "fused" for any left out.
# Those may hide a merge, which matters for Parquet, whose cuts depend on the columns.
_AS_READ = re.compile(
    r"(array|read|from-?(pandas|array|delayed|dask-array))-"
    r"|read_?parquet(?!.*-(operation|fused-(?!parq|[0-9a-f]{32})))"
)


def is_lazy_frame(collection: Any) -> bool:
    """Ask the type: a frame answers to the name of any of its columns. A Series counts."""
    return hasattr(type(collection), "divisions")


def blocks(collection: Any, optimised: bool = False) -> list[Any]:
    """Return a lazy block for each partition of the rows."""
    if is_lazy_frame(collection):
        # Fused, X and y would each run the tasks that they share.
        if optimised:
            collection = collection.optimize(fuse=False)
    elif len(getattr(collection, "numblocks", ())) == 2:
        collection = collection.rechunk({1: -1})
    return list(np.ravel(collection.to_delayed(optimize_graph=False)))


def tasks_in(graph: Any) -> Iterator[tuple[str, Any]]:
    """Yield each step's name with its tasks or data. Open fused tasks, and skip aliases."""
    for key, task in graph.items():
        kind = type(task[0] if isinstance(task, tuple) and task else task).__name__
        if isinstance(key, tuple) and kind not in ("Alias", "str"):
            first = next(iter(task.args), None) if kind == "Task" else None
            inner = list(tasks_in(first)) if isinstance(first, dict) else []
            yield from inner or [(str(key[0]), task)]


def reorderings(collection: Any, optimised: bool = False) -> set[str]:
    """Name the steps that may have moved rows. Two of one name are one step, with one past."""
    if is_lazy_frame(collection):
        if optimised:
            collection = collection.optimize(fuse=False)
        # These leave the rows in order, whatever it took to compute a new column.
        collection = next(f for f in lineage(collection) if not _is(f, "Elemwise", "Repartition"))
    found = set()
    tasks = dict(tasks_in(collection.dask))
    is_from_frame = is_lazy_frame(collection) or any("values-" in name for name in tasks)
    for name, task in tasks.items():
        is_data = hasattr(type(task), "shape") or hasattr(type(task), "result")  # or its future
        if not is_data:
            if _moves_rows(name, task):
                found.add(name)
        elif is_from_frame and (_REORDERS.search(name) or not _AS_READ.match(name)):
            found.add(f"persisted {name}")
    return found


def _moves_rows(name: str, task: Any) -> bool:
    if name.startswith("blockwisemerge-") and task.kwargs["how"] == "left":  # a look-up
        return False
    function = task[1] if "-tree-" in name and isinstance(task, tuple) else None
    function = function or getattr(getattr(task, "func", None), "__qualname__", "")
    return bool(_REORDERS.search(f"{name}-{function}"))


def lineage(X: Any, *kinds: str) -> list[Any]:
    """Return a frame and each that its rows came from, or only those made by some kinds of step."""
    frames = [X] if is_lazy_frame(X) else []
    while frames and frames[-1].expr.dependencies():
        from dask.dataframe import DataFrame, Series

        inputs = frames[-1].expr.dependencies()
        step = max(inputs, key=lambda each: getattr(each, "ndim", 0))
        frames.append(DataFrame(step) if getattr(step, "ndim", 0) == 2 else Series(step))
    return [each for each in frames if not kinds or _is(each, *kinds)]


def _is(frame: Any, *kinds: str) -> bool:
    return any(kind.__name__ in kinds for kind in type(frame.expr).__mro__)


def blocks_in_order(X: Any) -> list[Any]:
    """Return the blocks in the order of `X.compute()`, or refuse if that has none."""
    steps = reorderings(X)
    if not steps and not lineage(X, "MapPartitions"):
        return blocks(X)  # as many as X says that it has, so that a result can be assigned to it
    # This is what `compute` runs. It may sort all rows at once, and so break ties differently.
    whole = X.repartition(npartitions=1) if is_lazy_frame(X) else X
    needed = reorderings(whole, optimised=True)
    varies = any(name.startswith("diskshuffle") for name in needed)
    if not varies and needed == reorderings(X, optimised=True):
        return blocks(X, optimised=True)
    for ordered in lineage(X, "SortValues", "SetIndex")[:1]:
        keys = ordered[ordered.expr.by] if _is(ordered, "SortValues") else ordered.index
        if reorderings(ordered) == steps and not any(keys.map_partitions(_has_ties).compute()):
            return blocks(X, optimised=True)
    if varies:
        raise ValueError(
            "X comes from a shuffle, sort or merge on disk, which orders its rows differently in "
            "each run, so no result could be matched with its row. Call X = X.persist() first."
        )
    return blocks(whole, optimised=True)


def _has_ties(keys: Any) -> bool:
    return bool(keys.duplicated().any())


def known_lengths(collection: Any) -> tuple[int, ...] | None:
    is_known = hasattr(type(collection), "chunks") and not np.isnan(collection.chunks[0]).any()
    return tuple(collection.chunks[0]) if is_known else None


def empty_like(X: Any) -> Table:
    """Return a table with the columns of X and no rows."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2-D Dask array or data frame, got {X.ndim} dimension(s).")
    if is_lazy_frame(X):
        import pandas

        return pandas.DataFrame(columns=X.columns)
    if np.isnan(X.shape[1]):
        raise ValueError("The number of columns of X is unknown: call X.compute_chunk_sizes().")
    return np.empty((0, X.shape[1]))


def map_partitions(method: Callable[[Table], Array], X: Any, like: Array) -> Any:
    """Return a lazy Dask array of `method` on each partition. `like` is its result for no rows."""
    import dask
    import dask.array

    parts = blocks_in_order(X)
    shared = dask.delayed(method, traverse=False)
    lengths = known_lengths(X) or [np.nan] * len(parts)
    results = []
    for part, length in zip(parts, lengths, strict=True):
        task = dask.delayed(_apply)(shared, part, like)
        results.append(dask.array.from_delayed(task, (length, *like.shape[1:]), meta=like))
    return dask.array.concatenate(results)


def _apply(method: Callable[[Table], Array], part: Table, like: Array) -> Array:
    return on_worker(method, part) if part.shape[0] else like


def on_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call it, and send what it has to say about columns to the user and not to a worker's log."""
    from dask.distributed import warn

    with gathering() as notes:
        result = function(*arguments)
    announce(notes, warn)
    return result
