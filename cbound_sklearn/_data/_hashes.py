"""A 64-bit hash of each row, the same in any container, batch or process."""

from collections.abc import Sequence
from hashlib import blake2b
from numbers import Real
from typing import NamedTuple

import numpy as np

from .._utils._arrays import Array, PerRow, Table, row_chunks
from .._utils._threads import run_on_threads
from ._columns import Column, as_float_matrix, get_columns, plain_numbers
from ._frames import is_documents, is_numeric_matrix, is_sparse

# So many stay in the cache from one step to the next.
_ENTRIES_HASHED_AT_ONCE = 1 << 15
_ROWS_IN_CACHE = _ENTRIES_HASHED_AT_ONCE // 2
_RATIO = 0x9E3779B97F4A7C15


def mixed(words: Array) -> Array:
    """Spread each bit over the whole word, with the constants of SplitMix64."""
    words = words + np.uint64(_RATIO)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(factor)
    return np.asarray(words ^ (words >> np.uint64(31)))


def _words(numbers: Array, space: Array | None = None) -> Array:
    """Zero gives zero, so that a sparse matrix hashes as its dense form does."""
    if space is None:
        floats, spare = np.empty((2, *numbers.shape))
    else:
        floats, spare = space[:, : len(numbers)]
    np.add(numbers, 0.0, out=floats, dtype=np.float64)  # no negative zero
    words = np.fmin(floats, np.inf, out=floats).view(np.uint64)  # and one kind of NaN
    words ^= np.right_shift(words, np.uint64(40), out=spare.view(np.uint64))
    return np.asarray(words)


def column_words(column: Column) -> Array:
    """Return a word for each cell, equal where the cells are."""
    if column.is_ordered:
        return _words(column.numbers())
    boxed = column.boxed_numbers
    if boxed is not None:
        return _words(boxed)
    try:
        codes, values = column.distinct
    except TypeError:  # lists and dicts, which the user's own steps may understand
        codes = np.arange(len(column))
        values = list(column.data)

    are_numbers = [type(value) is not str and isinstance(value, Real) for value in values]
    numbers = [v if is_number else 0 for v, is_number in zip(values, are_numbers, strict=True)]
    words = _words(np.array([*numbers, np.nan], float))
    for code, value in enumerate(values):
        if not are_numbers[code]:
            text = str(value).encode(errors="surrogatepass")
            words[code] = int.from_bytes(blake2b(text, digest_size=8).digest())
    return np.asarray(words.take(codes))


def row_hashes(X: Table, skipped: Sequence[int] = ()) -> PerRow:
    """The `skipped` columns have no part in it."""
    return hashes_with_and_without(X, skipped)[-1]


def hashes_with_and_without(X: Table, skipped: Sequence[int], n_jobs: int | None = None) -> Array:
    """Return the hashes of whole rows and, in the same pass, of the rows without any `skipped`."""
    if is_documents(X):
        return mixed(column_words(Column("X", np.asarray(X))))[None]
    n_rows, n_columns = X.shape
    X = as_float_matrix(X)
    skipped = list(skipped)
    keys = mixed(np.arange(n_columns, dtype=np.uint64)) | np.uint64(1)
    if is_sparse(X):
        running = np.cumsum(_words(X.data) * keys[X.indices])
        running = np.concatenate([np.zeros(1, np.uint64), running])
        return mixed(np.diff(running[X.indptr]))[None]

    numbers = X if is_numeric_matrix(X) else plain_numbers(X)
    if numbers is None:
        sums = _sums_by_column(X, keys, skipped)
    else:
        sums = _sums_of_matrix(numbers, keys, skipped, n_jobs)
    for rows in row_chunks(n_rows, _ROWS_IN_CACHE):
        sums[:, rows] = mixed(sums[:, rows])
    return sums


def _sums_of_matrix(numbers: Array, keys: Array, skipped: list[int], n_jobs: int | None) -> Array:
    """Sum each row's words times the keys of their columns: all, and then those not skipped."""
    n_rows, n_columns = numbers.shape
    sums = np.zeros((2 if skipped else 1, n_rows), dtype=np.uint64)
    size = max(_ENTRIES_HASHED_AT_ONCE // n_columns, 1)

    def add(part: slice) -> None:
        # Dask's workers return freed memory to the system at once, so fresh arrays are slow.
        space = np.empty((2, min(size, n_rows), n_columns))
        for start in range(part.start, part.stop, size):
            rows = slice(start, start + size)
            words = _words(numbers[rows], space)
            np.einsum("ij,j->i", words, keys, out=sums[0, rows])
            if skipped:
                sums[1, rows] = words[:, skipped] @ keys[skipped]

    run_on_threads(add, row_chunks(n_rows, 64 * size), n_jobs)
    if skipped:
        sums[1] = sums[0] - sums[1]
    return sums


def _sums_by_column(X: Table, keys: Array, skipped: list[int]) -> Array:
    """Return the same for a table whose columns have types of their own."""
    n_rows = X.shape[0]
    sums = np.zeros((2 if skipped else 1, n_rows), dtype=np.uint64)
    chunks = row_chunks(n_rows, _ROWS_IN_CACHE)
    for position, column in enumerate(get_columns(X)):
        total = sums[0] if position in skipped else sums[-1]
        if not column.is_ordered:
            total += column_words(column) * keys[position]
            continue
        values = column.numbers()
        for rows in chunks:
            total[rows] += _words(values[rows]) * keys[position]
    if skipped:
        sums[0] += sums[1]
    return sums


class Digest(NamedTuple):
    """Tells whether two runs of rows are the same."""

    in_any_order: int
    in_order: int

    @classmethod
    def of(cls, hashes: PerRow) -> "Digest":
        powers = np.cumprod(np.broadcast_to(np.uint64(_RATIO), len(hashes)))
        return cls(int(hashes.sum()), int(np.einsum("i,i->", hashes, powers)))
