"""Divide the base rows, keeping groups whole, to see how voters do on rows that they never saw."""

import numpy as np

from .._utils import Array, draw
from ._protocol import BaseRows

# Enough to tell when to stop, or whom to trust, to within a fraction of a percent.
_MOST_HELD_OUT = 16_000
# There are more if it takes more to have so many of the rarer of two classes.
_RARER_HELD_OUT = 500


def random_ranks(rows: BaseRows, rng: np.random.Generator) -> Array:
    """Number the rows, or their groups, in a random order."""
    if rows.groups is None:
        return rng.permutation(len(rows.labels))
    distinct, units = np.unique(rows.groups, return_inverse=True)
    return rng.permutation(len(distinct))[units]


def make_folds(
    rows: BaseRows, rng: np.random.Generator, n_folds: int = 5, *, by_class: bool = False
) -> list[Array]:
    """Return the rows of each fold, or no folds for a single row or group."""
    ranks = random_ranks(rows, rng)
    if by_class and rows.groups is None:
        ranks = np.argsort(np.lexsort((ranks, rows.labels)))
    n_folds = min(n_folds, int(ranks.max()) + 1)
    return [np.flatnonzero(ranks % n_folds == f) for f in range(n_folds)] if n_folds > 1 else []


def hold_out(rows: BaseRows, share: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the rows to fit on, and about this share of others; none for a single group."""
    n_rows = len(rows.labels)
    units = (
        np.arange(n_rows) if rows.groups is None else np.unique(rows.groups, return_inverse=True)[1]
    )
    n_rarer = np.count_nonzero(rows.labels) if len(rows.classes) == 2 else n_rows / 2
    enough = max(_MOST_HELD_OUT / n_rows, _RARER_HELD_OUT / max(min(n_rarer, n_rows - n_rarer), 1))
    n_units, share = int(units.max()) + 1, min(share, enough)
    is_held = np.zeros(n_units, dtype=bool)
    is_held[draw(n_units, min(int(np.ceil(share * n_units)), n_units - 1), rng)] = True
    is_held = is_held[units]
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)
