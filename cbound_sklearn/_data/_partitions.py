"""Dask arrays and data frames as lists of row partitions. Dask is imported on use."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._utils import Array, Table
from ._tables import is_dask

_FAN_IN = 8


def _blocks(collection: Any) -> list[Any]:
    if hasattr(collection, "chunks") and collection.ndim == 2 and collection.numblocks[1] > 1:
        collection = collection.rechunk({1: -1})
    return list(np.ravel(collection.to_delayed()))


def _known_lengths(collection: Any) -> tuple[int, ...] | None:
    chunks = getattr(collection, "chunks", None)
    return None if chunks is None or np.isnan(chunks[0]).any() else tuple(chunks[0])


def _length(block: Table) -> int:
    return int(block.shape[0])


def empty_like(X: Any) -> Table:
    """Return a table with the columns of X and no rows."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2-D Dask array or data frame, got {X.ndim} dimension(s).")
    if hasattr(X, "columns"):
        import pandas

        return pandas.DataFrame(columns=X.columns)
    return np.empty((0, X.shape[1]))


def aligned(X: Any, *vectors: Any) -> list[tuple[Any, ...]]:
    """Return, for each partition of X, it and the same rows of each vector, all still lazy."""
    import dask
    import dask.array

    parts, lengths = _blocks(X), _known_lengths(X)

    def cut(vector: Any) -> list[Any]:
        nonlocal lengths
        if vector is None:
            return [None] * len(parts)
        if is_dask(vector) and _known_lengths(vector) is None:
            if len(blocks := _blocks(vector)) == len(parts):
                return blocks  # each partition checks its own lengths
            is_array = hasattr(vector, "chunks")
            vector = (
                vector.copy().compute_chunk_sizes()
                if is_array
                else vector.to_dask_array(lengths=True)
            )
        lengths = lengths or dask.compute(*map(dask.delayed(_length), parts))
        vector = vector if is_dask(vector) else dask.array.from_array(np.asarray(vector), chunks=-1)
        if vector.shape[0] != sum(lengths):
            raise ValueError(
                f"X has {sum(lengths)} rows, but y or sample_weight has {vector.shape[0]}."
            )
        return _blocks(vector.rechunk({0: lengths}))

    return list(zip(parts, *map(cut, vectors), strict=True))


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

    parts, shared = _blocks(X), dask.delayed(method, traverse=False)
    lengths = _known_lengths(X) or [np.nan] * len(parts)
    return dask.array.concatenate(
        [
            dask.array.from_delayed(
                dask.delayed(_apply)(shared, part, like), (length, *like.shape[1:]), meta=like
            )
            for part, length in zip(parts, lengths, strict=True)
        ]
    )


def _apply(method: Callable[[Table], Array], part: Table, like: Array) -> Array:
    return method(part) if part.shape[0] else like
