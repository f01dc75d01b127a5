"""Test that a function treats each row alone, as every certificate assumes of `predict`."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from .._data._columns import Column, get_columns
from .._data._hashes import column_words, mixed
from .._data._notes import gathering
from .._data._tables import is_frame, is_numeric_matrix, is_sparse, take_rows
from .._utils import Array, Table, draw

_BATCH_ROWS, _SINGLE_ROWS = 400, 6
# Of a column's range. Rounding, and solvers that stop when the whole batch has settled, stay below.
_TOLERANCE = 0.005
_REFUSALS = ValueError, LookupError, TypeError, AttributeError


def depends_on_batch(function: Callable[[Table], Any], X: Table) -> bool:
    """Compare its output for some rows in a batch, in half of that batch, and alone."""
    X = np.fromiter(X, object, len(X)) if isinstance(X, list) else X  # as a step may give texts
    if (n_rows := getattr(X, "shape", [0])[0]) < 2:
        return False
    X = X.tocsr() if is_sparse(X) else X
    X = take_rows(X, draw(n_rows, min(n_rows, _BATCH_ROWS), np.random.default_rng(0)))
    n_rows, n_changed = X.shape[0], 0
    # What there is to say about these rows is said elsewhere. A refusal is no wrong answer.
    with gathering(), suppress(*_REFUSALS):
        whole = _as_numbers(function(X))
        if whole.shape[0] != n_rows:
            return False
        ranked = np.argsort(np.nan_to_num(np.ravel(whole.sum(axis=1))), kind="stable")
        singles = ranked[np.linspace(0, n_rows - 1, _SINGLE_ROWS, dtype=np.intp), None]
        for rows in (np.sort(ranked[n_rows // 2 :]), *singles):
            with suppress(*_REFUSALS):
                part = _as_numbers(function(take_rows(X, rows)))
                n_changed += _count_changed(whole, rows, part)
    return n_changed > 1  # one row may sit on a tie, which rounding decides


def _as_numbers(output: Any) -> Any:
    if is_sparse(output):
        return sparse.csr_array(output, dtype=np.float64)
    if not is_frame(output):
        output = np.asarray(output, dtype=object if isinstance(output, list) else None)
        output = output.reshape(len(output), -1)
    if is_numeric_matrix(output):
        return output.astype(np.float64)
    return np.column_stack([_column_numbers(column) for column in get_columns(output)])


def _column_numbers(column: Column) -> Array:
    if column.is_ordered:
        return column.numbers()
    boxed = column.boxed_numbers()
    return mixed(column_words(column)) / 2.0**64 if boxed is None else boxed


def _count_changed(whole: Any, rows: Array, part: Any) -> int:
    if part.shape != (len(rows), whole.shape[1]):
        return len(rows)
    if is_sparse(whole) or is_sparse(part):
        changes = abs(sparse.csr_array(whole[rows] - part)).max(axis=1).toarray()
        return int((changes > _TOLERANCE * abs(whole).max()).sum())
    finite = np.where(np.isfinite(whole), whole, np.nan)
    spread = np.nan_to_num(np.fmax.reduce(finite) - np.fmin.reduce(finite))
    is_same = np.isclose(part, whole[rows], 1e-6, _TOLERANCE * spread + 1e-6, equal_nan=True)
    return int((~is_same).any(axis=1).sum())
