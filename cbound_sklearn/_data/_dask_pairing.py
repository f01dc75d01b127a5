"""Put each partition of a Dask X beside its own labels and weights, or say why that is unsafe.

Rows are matched by position if the same steps set the order of both, or none did. Otherwise the
vector must turn out to be a column of X's frame, or an index must show that the rows agree.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from .._utils._arrays import Array, Table
from ._dask import (
    blocks,
    blocks_in_order,
    is_lazy_frame,
    known_lengths,
    lineage,
    on_worker,
    reorderings,
    tasks_in,
)
from ._frames import is_dask, stack_rows
from ._inputs import as_vector

ONE_FRAME = (
    "Keep them in one Dask frame, call .persist() on it after any shuffle, sort or merge, and "
    "only then select X and y from it"
)

_RESORTED = "from_pandas"


def _refusal(steps: set[str], reason: str = "") -> ValueError:
    if _RESORTED in steps:
        reason = "from_pandas sorted one of them by its index, which sort=False would prevent"
    elif any(step.startswith("persisted") for step in steps):
        reason = "they were not persisted as one frame, and what was done to them before is lost"
    elif steps:
        reason = (
            "they do not come from one run of a shuffle, sort, merge or sample, whose order "
            "depends on the columns selected. An array, such as y.values, has a run of its own"
        )
    return ValueError(
        f"The rows of X cannot be matched with those of y, sample_weight or groups: {reason}. "
        f"{ONE_FRAME}."
    )


def _length(block: Table) -> int:
    return int(block.shape[0])


def paired(X: Any, *vectors: Any) -> list[Any]:
    """Return, for each partition of X, a lazy tuple of it and the same rows of each vector."""
    import dask

    optimised, doubts = _plan(X, vectors)
    if any(doubts):
        vectors = tuple(_column(X, v) if d else v for v, d in zip(vectors, doubts, strict=True))
        optimised, doubts = _plan(X, vectors)
    # A merge numbers its rows afresh, which proves nothing, but gives no name and no divisions.
    is_sorted = is_lazy_frame(X) and X.known_divisions
    is_keyed = is_sorted or (is_lazy_frame(X) and X.index.name is not None)
    parts = blocks(X, optimised)
    lengths = known_lengths(X)
    columns = []
    for vector, doubt in zip(vectors, doubts, strict=True):
        own = blocks(vector, optimised) if is_dask(vector) else []
        is_cut_alike = len(own) == len(parts) and not (doubt or known_lengths(vector))
        if vector is None:
            columns.append([None] * len(parts))
        elif is_cut_alike and not parts[0].dask.keys().isdisjoint(own[0].dask):
            columns.append(own)  # cut from one source, and each pair checks its own lengths
        else:
            lengths = lengths or dask.compute(*map(dask.delayed(_length), parts))
            columns.append(_recut(vector, own, lengths))
    pair = dask.delayed(partial(_pair, doubts, is_sorted, is_keyed))
    return [pair(*row) for row in zip(parts, *columns, strict=True)]


def _plan(X: Any, vectors: Sequence[Any]) -> tuple[bool, list[set[str]]]:
    """Say whether to optimise, and for each vector the reorderings that it and X do not share."""
    # The optimiser gives X and y each its own shuffle, but not beneath these steps. Their rows
    # depend on its cuts, so there we follow it to get the rows that Dask itself would give.
    follows = any(lineage(each, "Sample", "Split", "MapPartitions") for each in (X, *vectors))
    for optimised in (True, False) if follows else (False,):
        ours = reorderings(X, optimised)
        doubts = [_doubts(X, ours, vector, optimised) for vector in vectors]
        if not any(doubts):
            break
    return optimised, doubts


def _doubts(X: Any, ours: set[str], vector: Any, optimised: bool) -> set[str]:
    if vector is None or np.isscalar(vector):
        return set()
    doubts = ours ^ reorderings(vector, optimised) if is_dask(vector) else ours
    is_one_sorted = {_is_resorted(X), _is_resorted(vector)} == {True, False}
    return doubts | {_RESORTED} if is_one_sorted else doubts


def _is_resorted(values: Any) -> bool | None:
    """Say whether `from_pandas` sorted the rows by their index. An array of them cannot tell."""
    if is_lazy_frame(values) or not is_dask(values):
        return any(f.expr.frame is not f.expr.operands[0] for f in lineage(values, "FromPandas"))
    if any("frompandas" in name for name, _ in tasks_in(values.dask)):
        return None
    return False


def _column(X: Any, vector: Any) -> Any:
    """Return the column of X's frame that computes to these very values, or else the vector."""
    frames = [each for each in lineage(X) if each.ndim == 2]
    own = list(X.columns) if frames and X.ndim == 2 else []
    for frame in [each for each in frames if set(each.columns) - set(own)][:1]:
        values = as_vector(vector.compute() if is_dask(vector) else vector)
        for name, dtype in frame.dtypes.drop(own, errors="ignore").items():
            is_alike = dtype.kind == values.dtype.kind or "O" in (dtype.kind, values.dtype.kind)
            with suppress(TypeError):  # pandas.NA cannot be compared
                if is_alike and np.array_equal(as_vector(frame[name].compute()), values):
                    return frame[name]
    return vector


def _recut(vector: Any, own: list[Any], lengths: Sequence[int]) -> list[Any]:
    import dask

    if own:
        sizes = known_lengths(vector) or dask.compute(*map(dask.delayed(_length), own))
    else:
        if _index(vector) is None:
            vector = as_vector(vector)
        if not vector.ndim:
            vector = np.full(sum(lengths), vector)
        sizes = (len(vector),)
    if sum(sizes) != sum(lengths):
        raise ValueError(f"X has {sum(lengths)} rows, but y or sample_weight has {sum(sizes)}.")

    ends = np.cumsum(lengths).tolist()
    spans = [(end - length, end) for length, end in zip(lengths, ends, strict=True)]
    if not own:
        return [_rows([vector], *span) for span in spans]
    starts = np.cumsum(sizes) - sizes
    cut = []
    for start, end in spans:
        first = int(np.searchsorted(starts, start, side="right")) - 1
        pieces = own[first : max(int(np.searchsorted(starts, end)), first + 1)]
        cut.append(dask.delayed(_rows)(pieces, start - starts[first], end - starts[first]))
    return cut


def _rows(pieces: list[Any], start: int, end: int) -> Any:
    if len(pieces) == 1 and end - start == len(pieces[0]):
        return pieces[0]
    if _index(pieces[0]) is None:
        if len(pieces) > 1:
            return np.concatenate(pieces)[start:end]
        return pieces[0][start:end]
    import pandas

    return (pandas.concat(pieces) if len(pieces) > 1 else pieces[0]).iloc[start:end]


def _index(block: Any) -> Any:
    return block.index if hasattr(type(block), "iloc") else None


def _pair(doubts: list[set[str]], is_sorted: bool, is_keyed: bool, X: Table, *vectors: Any) -> Any:
    for vector, steps in zip(vectors, doubts, strict=True):
        if vector is not None and X.shape[0] != len(vector):
            raise _refusal(steps, f"a partition has {len(vector)} for {X.shape[0]} rows")
        ours = _index(X)
        theirs = _index(vector)
        if ours is None or theirs is None:
            # Whatever happened before they were persisted, a sorted index without ties undid it.
            is_past = steps and is_sorted and _all(steps, "persisted")
            is_shown = not steps or (is_past and ours.is_unique and ours.is_monotonic_increasing)
        elif not ours.equals(theirs):
            is_shown = not steps and ours.is_monotonic_increasing and theirs.is_monotonic_increasing
        else:
            # Views of one index come from one frame. Files that were cut alike are ordered alike.
            is_one = ours.is_(theirs) or _all(steps, "persisted read")
            # Rows that were sorted by their index say nothing to a vector that is merely numbered.
            is_numbered = _RESORTED in steps and type(ours) is not type(theirs)
            is_shown = is_one or (is_keyed and ours.is_unique and not is_numbered)
        if not is_shown and X.shape[0]:
            raise _refusal(steps, "their indexes are in different orders")
    return X, *vectors


def _all(steps: set[str], start: str) -> bool:
    return all(step.startswith(start) for step in steps)


def in_memory(X: Table, *vectors: Any) -> tuple[Any, ...]:
    """Return X and the vectors, loaded together if they are on Dask. X alone keeps its order."""
    if not is_dask(X):
        loaded = [_loaded(X, vector) if is_dask(vector) else vector for vector in vectors]
        return X, *loaded
    import dask

    lazy_parts = paired(X, *vectors) if vectors else [(block,) for block in blocks_in_order(X)]
    parts = dask.compute(*lazy_parts)
    with_rows = [part for part in parts if part[0].shape[0]]
    tables, *by_vector = zip(*(with_rows or parts[:1]), strict=True)
    return stack_rows(tables), *map(_joined, by_vector)


def _joined(pieces: Sequence[Any]) -> Array | None:
    if pieces[0] is None:
        return None
    return np.concatenate([as_vector(piece) for piece in pieces])


def in_memory_with_time(X: Table, *vectors: Any, time: Any) -> tuple[Any, ...]:
    """Return the same and, last, `time=`, which may be a vector too."""
    if is_dask(time) or (hasattr(time, "__len__") and not isinstance(time, str)):
        return in_memory(X, *vectors, time)
    return *in_memory(X, *vectors), time


def _loaded(X: Table, vector: Any) -> Any:
    """Load a vector for an X in memory, as after the steps of a Pipeline."""
    steps = _doubts(X, set(), vector, optimised=False)
    tasks = tasks_in(vector.dask)
    # A column of a persisted frame has the order of all its other columns.
    is_column = any(name.startswith("getitem") and hasattr(type(t), "func") for name, t in tasks)
    if steps and not (is_column and _all(steps, "persisted")):
        raise _refusal(steps)
    return vector.compute()


def compute_on_each(function: Callable[..., Any], model: Any, X: Any, *vectors: Any) -> list[Any]:
    """Return function(model, X, *vectors) for each partition that has rows."""
    import dask

    shared = dask.delayed(model, traverse=False)
    tasks = (dask.delayed(_call)(function, shared, part) for part in paired(X, *vectors))
    results = [each for found in dask.compute(*tasks) for each in found]
    if not results:
        raise ValueError("X has no rows.")
    return results


def _call(function: Callable[..., Any], model: Any, part: tuple[Any, ...]) -> list[Any]:
    return [on_worker(function, model, *part)] if part[0].shape[0] else []
