"""Notice a model whose answer for a row depends on the other rows that come with it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ..._data._columns import Column
from ..._data._frames import take_rows
from ..._data._hashes import column_words, mixed
from ..._data._notes import gathering
from ..._utils._arrays import Array, Positions, Table, draw
from ._held_out import HeldOut

_BATCH_ROWS = 400
_SINGLE_ROWS = 6

# Of a column's range. Rounding, and solvers that stop when the whole batch has settled, stay below.
_BATCH_TOLERANCE = 0.005

# One row, and this share of a batch, may sit on a tie or a threshold, where rounding decides.
_ON_A_CUT = 0.05
_REFUSALS = ValueError, LookupError, TypeError, AttributeError
BATCH_DEPENDENCE = (
    "The model's output for a row depends on the other rows in the batch. Have each step and voter "
    "learn its statistics in fit, as StandardScaler does."
)


def batch_dependence(held_out: HeldOut) -> str | None:
    X = held_out.X
    if held_out.outputs is None or X is None:
        return None
    some = draw(X.shape[0], min(X.shape[0], _BATCH_ROWS), np.random.default_rng(0))
    return BATCH_DEPENDENCE if depends_on_batch(held_out.outputs, X.part(some).copy()) else None


def depends_on_batch(function: Callable[[Table], Any], X: Table) -> bool:
    """Compare its output for some rows in a batch, in half of that batch, and alone."""
    n_rows = X.shape[0]
    if n_rows < 2:
        return False
    batch = draw(n_rows, min(n_rows, _BATCH_ROWS), np.random.default_rng(0))
    X = take_rows(X, batch)
    n_rows = X.shape[0]
    n_changed = 0.0
    # What there is to say about these rows is said elsewhere. A refusal is no wrong answer.
    with gathering(), suppress(*_REFUSALS):
        whole = _as_numbers(function(X))
        if whole.shape[0] != n_rows:
            return False
        ranked = np.argsort(np.nan_to_num(whole[:, -1]), kind="stable")
        singles = ranked[np.linspace(0, n_rows - 1, _SINGLE_ROWS, dtype=np.intp), None]
        for rows in (np.sort(ranked[n_rows // 2 :]), *singles):
            with suppress(*_REFUSALS):
                part = _as_numbers(function(take_rows(X, rows)))
                n_excused = 1 + len(rows) * _ON_A_CUT
                n_changed += _count_changed(whole, rows, part) / n_excused
    return n_changed > 1


def _as_numbers(output: Any) -> Array:
    """Labels that are text become hashes."""
    output = np.asarray(output)
    if output.dtype.kind not in "biuf":
        output = mixed(column_words(Column("output", output.ravel()))) / 2.0**64
    return np.asarray(output.reshape(len(output), -1), dtype=np.float64)


def _count_changed(whole: Array, rows: Positions, part: Array) -> int:
    if part.shape != (len(rows), whole.shape[1]):
        return len(rows)
    finite = np.where(np.isfinite(whole), whole, np.nan)
    spread = np.nan_to_num(np.fmax.reduce(finite) - np.fmin.reduce(finite))
    is_same = np.isclose(part, whole[rows], 1e-6, _BATCH_TOLERANCE * spread + 1e-6, equal_nan=True)
    return int((~is_same).any(axis=1).sum())
