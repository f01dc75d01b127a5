"""Put each partition of a Dask X beside its own labels and weights, or say why that is unsafe."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._utils import Table
from ._inputs import as_vector
from ._partitions import blocks, known_lengths, on_worker
from ._tables import is_dask, stack_rows

ONE_FRAME = (
    "Keep them in one Dask frame, call .persist() on it after any shuffle, sort or merge, and "
    "only then select X and y from it"
)
# These tasks hand rows on in the order in which they happened to arrive.
_UNSTABLE = re.compile("diskshuffle|p2p")


def _task_names(parts: list[Any]) -> set[str]:
    return {str(key[0] if isinstance(key, tuple) else key) for key in parts[0].dask}


def _unstable(names: set[str]) -> set[str]:
    return set(filter(_UNSTABLE.search, names))


def _length(block: Table) -> int:
    return int(block.shape[0])


def paired(X: Any, *vectors: Any) -> list[Any]:
    """Return, for each partition of X, a lazy tuple of it and the same rows of each vector."""
    import dask

    parts, lengths = blocks(X), known_lengths(X)
    tasks, columns, needs_index = _task_names(parts), [], []
    for vector in vectors:
        own = blocks(vector) if is_dask(vector) else []
        own_tasks = _task_names(own) if own else set()
        needs_index.append(_unstable(own_tasks) != _unstable(tasks))
        if vector is None:
            columns.append([None] * len(parts))
        elif len(own) == len(parts) and tasks & own_tasks and not known_lengths(vector):
            columns.append(own)  # cut from one source, and each pair checks its own lengths
        else:
            lengths = lengths or dask.compute(*map(dask.delayed(_length), parts))
            columns.append(_recut(vector, own, lengths))
    return [dask.delayed(_pair)(needs_index, *row) for row in zip(parts, *columns, strict=True)]


def _recut(vector: Any, own: list[Any], lengths: Sequence[int]) -> list[Any]:
    import dask

    if own:
        sizes = known_lengths(vector) or dask.compute(*map(dask.delayed(_length), own))
    else:
        vector = vector if _index(vector) is not None else as_vector(vector)
        vector = np.full(sum(lengths), vector) if not vector.ndim else vector
        sizes = (len(vector),)
    if sum(sizes) != sum(lengths):
        raise ValueError(f"X has {sum(lengths)} rows, but y or sample_weight has {sum(sizes)}.")
    ends = np.cumsum(lengths).tolist()
    spans = [(end - length, end) for length, end in zip(lengths, ends, strict=True)]
    if not own:
        return [_rows([vector], *span) for span in spans]
    starts, cut = np.cumsum(sizes) - sizes, []
    for start, end in spans:
        first = int(np.searchsorted(starts, start, side="right")) - 1
        pieces = own[first : max(int(np.searchsorted(starts, end)), first + 1)]
        cut.append(dask.delayed(_rows)(pieces, start - starts[first], end - starts[first]))
    return cut


def _rows(pieces: list[Any], start: int, end: int) -> Any:
    if _index(pieces[0]) is None:
        return np.concatenate(pieces)[start:end] if len(pieces) > 1 else pieces[0][start:end]
    import pandas

    return (pandas.concat(pieces) if len(pieces) > 1 else pieces[0]).iloc[start:end]


def _index(block: Any) -> Any:
    is_pandas = nw.dependencies.is_pandas_dataframe(block) or nw.dependencies.is_pandas_series(
        block
    )
    return block.index if is_pandas else None


def _pair(needs_index: list[bool], X: Table, *vectors: Any) -> tuple[Any, ...]:
    for vector, needs_proof in zip(vectors, needs_index, strict=True):
        if vector is not None and (reason := _mismatch(X, vector, needs_proof)):
            raise ValueError(
                f"The rows of X cannot be matched with those of y or sample_weight: {reason}. "
                f"{ONE_FRAME}."
            )
    return X, *vectors


def _mismatch(X: Table, vector: Any, needs_proof: bool) -> str | None:
    if X.shape[0] != len(vector):
        return f"a partition has {X.shape[0]} of the one and {len(vector)} of the other"
    ours, theirs = _index(X), _index(vector)
    are_indexed = ours is not None and theirs is not None
    if are_indexed and ours.equals(theirs):
        # A merge numbers the rows of each partition afresh, which proves nothing.
        if ours.is_unique and not np.array_equal(ours, np.arange(len(ours))):
            return None
    elif are_indexed and not (ours.is_monotonic_increasing and theirs.is_monotonic_increasing):
        return "their indexes are in different orders (if the rows do agree, pass y as an array)"
    if needs_proof and len(vector):
        return "they did not go through the same shuffle, whose order differs from run to run"
    return None


def in_memory(X: Table, *vectors: Any) -> tuple[Any, ...]:
    """Return X and the vectors, loaded together if they are on Dask."""
    if is_dask(X):
        import dask

        parts = dask.compute(*paired(X, *vectors))
        tables, *columns = zip(*([p for p in parts if p[0].shape[0]] or parts[:1]), strict=True)
        whole = (None if c[0] is None else np.concatenate([*map(as_vector, c)]) for c in columns)
        return stack_rows(tables), *whole
    if any(is_dask(vector) and _unstable(_task_names(blocks(vector))) for vector in vectors):
        raise ValueError(
            "X is in memory, but y or sample_weight comes from a Dask shuffle, whose order differs "
            f"from run to run. {ONE_FRAME}."
        )
    return X, *(vector.compute() if is_dask(vector) else vector for vector in vectors)


def compute_on_each(function: Callable[..., Any], model: Any, X: Any, *vectors: Any) -> list[Any]:
    """Return function(model, X, *vectors) for each partition that has rows."""
    import dask

    shared = dask.delayed(model, traverse=False)
    tasks = (dask.delayed(_call)(function, shared, part) for part in paired(X, *vectors))
    if not (results := [each for found in dask.compute(*tasks) for each in found]):
        raise ValueError("X has no rows.")
    return results


def _call(function: Callable[..., Any], model: Any, part: tuple[Any, ...]) -> list[Any]:
    return [on_worker(function, model, *part)] if part[0].shape[0] else []
