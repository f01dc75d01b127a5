"""Dask arrays and data frames as lists of row partitions. Dask is imported on use."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._utils import Array, Table
from ._notes import announce, gathering

_FAN_IN = 8


def _is_array(collection: Any) -> bool:
    """Ask the type: a frame answers to the name of any of its columns."""
    return hasattr(type(collection), "numblocks")


def blocks(collection: Any) -> list[Any]:
    """Return a lazy block for each partition of the rows."""
    if _is_array(collection) and collection.ndim == 2 and collection.numblocks[1] > 1:
        collection = collection.rechunk({1: -1})
    # The optimiser would give X and y each its own shuffle, and its own number of partitions.
    return list(np.ravel(collection.to_delayed(optimize_graph=False)))


def known_lengths(collection: Any) -> tuple[int, ...] | None:
    is_known = _is_array(collection) and not np.isnan(collection.chunks[0]).any()
    return tuple(collection.chunks[0]) if is_known else None


def empty_like(X: Any) -> Table:
    """Return a table with the columns of X and no rows."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2-D Dask array or data frame, got {X.ndim} dimension(s).")
    if not _is_array(X):
        import pandas

        return pandas.DataFrame(columns=X.columns)
    if np.isnan(X.shape[1]):
        raise ValueError("The number of columns of X is unknown: call X.compute_chunk_sizes().")
    return np.empty((0, X.shape[1]))


def reduce_in_order(combine: Callable[[list[Any]], Any], tasks: list[Any]) -> Any:
    """Combine in a fixed tree, so that the result does not depend on which worker did what."""
    import dask

    while len(tasks) > 1:
        tasks = [
            dask.delayed(combine)(tasks[i : i + _FAN_IN]) for i in range(0, len(tasks), _FAN_IN)
        ]
    return tasks[0]


def map_partitions(method: Callable[[Table], Array], X: Any, like: Array) -> Any:
    """Return a lazy Dask array of `method` on each partition. `like` is its result for no rows."""
    import dask
    import dask.array

    parts, shared = blocks(X), dask.delayed(method, traverse=False)
    lengths = known_lengths(X) or [np.nan] * len(parts)
    return dask.array.concatenate(
        [
            dask.array.from_delayed(
                dask.delayed(_apply)(shared, part, like), (length, *like.shape[1:]), meta=like
            )
            for part, length in zip(parts, lengths, strict=True)
        ]
    )


def _apply(method: Callable[[Table], Array], part: Table, like: Array) -> Array:
    return on_worker(method, part) if part.shape[0] else like


def on_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call it, and send what it has to say about columns to the user and not to a worker's log."""
    from dask.distributed import warn

    with gathering() as notes:
        result = function(*arguments)
    announce(notes, warn)
    return result
