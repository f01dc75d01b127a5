"""Share a forest's scores out among the columns that it reads."""

import numpy as np

from ..._compiled._shapley import Scratch, add_leaf_values, fill_leaf_values
from ..._utils._arrays import Array, BinCodes, row_chunks
from ..._utils._threads import run_on_threads
from ._forest import WeightedForest

# The values of leaves are worked out when a row first falls in them. They are kept for later calls
# if they are no more than so many, and otherwise made for so many at a time.
_KEPT_VALUES = 1 << 23
_LEAVES_AT_ONCE = 1 << 24
# The parts of a run of rows stay in the cache while the trees go by.
_SHAPLEY_PARTS_AT_ONCE = 1 << 15
_FEWEST_ROWS_AT_ONCE = 256


class TreeExplainer:
    """Levels that ask about the same column, or about the same two, are one player."""

    def __init__(self, model: WeightedForest, shares: Array, owners: Array) -> None:
        """`shares` are the background's in each leaf. `owners` are as in `add_leaf_values`."""
        self._model = model
        self._shares = shares
        self._owners = np.ascontiguousarray(owners)
        n_trees, n_leaves, n_scores = model.tables.shape
        depth = owners.shape[1]
        is_same = (owners[:, :, None] == owners[:, None]).all(axis=3)
        is_first = is_same.argmax(axis=2) == np.arange(depth)
        self._players = (is_same @ (1 << np.arange(depth)[::-1])) * is_first
        self._shape = n_leaves, depth, n_scores
        self._batches = row_chunks(n_trees, _KEPT_VALUES // (n_leaves * depth * n_scores))
        self._kept = self._no_values(n_trees) if len(self._batches) == 1 else None

    def _no_values(self, n_trees: int) -> tuple[Array, Array]:
        """Return room for the values of leaves, and the marks of those that are known."""
        return np.zeros((n_trees, *self._shape)), np.zeros((n_trees, self._shape[0]), dtype=bool)

    def parts(self, codes: BinCodes, n_columns: int, n_jobs: int | None) -> Array:
        """Return the Shapley values, of shape (n_rows, n_columns, n_scores)."""
        parts = np.zeros((codes.shape[1], n_columns, self._shape[2]))
        for trees in self._batches:
            n_trees = trees.stop - trees.start
            values, is_known = self._kept or self._no_values(n_trees)
            for rows in row_chunks(len(parts), _LEAVES_AT_ONCE // n_trees):
                leaves = self._model.leaves(codes, rows, trees)
                self._fill(trees, leaves, values, is_known)
                _add(leaves, values, self._owners[trees], parts[rows], n_jobs)
        return parts

    def _fill(self, trees: slice, leaves: Array, values: Array, is_known: Array) -> None:
        is_wanted = ~is_known
        if leaves.shape[1] < is_known.shape[1]:  # otherwise most leaves have a row
            has_a_row = np.zeros_like(is_known)
            has_a_row[np.arange(len(leaves))[:, None], leaves] = True
            is_wanted &= has_a_row
        if not is_wanted.any():
            return
        fill_leaf_values(
            tables=np.ascontiguousarray(self._model.tables[trees].transpose(0, 2, 1)),
            shares=self._shares[trees],
            players=self._players[trees],
            is_wanted=is_wanted.view(np.uint8),
            scratch=Scratch.empty(self._shape[1]),
            values=values,
        )
        is_known |= is_wanted  # last, as another thread may be reading


def _add(leaves: Array, values: Array, owners: Array, parts: Array, n_jobs: int | None) -> None:
    def add(rows: slice) -> None:
        add_leaf_values(np.ascontiguousarray(leaves[:, rows]), values, owners, parts[rows])

    n_rows = max(_SHAPLEY_PARTS_AT_ONCE // (parts.shape[1] * parts.shape[2]), _FEWEST_ROWS_AT_ONCE)
    run_on_threads(add, row_chunks(len(parts), n_rows), n_jobs)
