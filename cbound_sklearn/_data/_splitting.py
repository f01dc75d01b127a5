"""Divide the rows into prior rows and bound rows, looking at neither labels nor values."""

import numpy as np

from .._utils._arrays import Array, PerRow, Positions, draw


def draw_among_rest(n_rows: int, taken: Positions, limit: int, rng: np.random.Generator) -> Array:
    """Draw up to `limit` of the rows that are not `taken`, without listing them all."""
    n_rest = n_rows - len(taken)
    ranks = np.arange(n_rest) if n_rest <= limit else draw(n_rest, limit, rng)
    return ranks + np.searchsorted(taken - np.arange(len(taken)), ranks, side="right")


def split_rows(
    n_units: int, n_bound: int, units: PerRow | None, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the prior rows and the bound rows. `units` numbers each row's group, if any."""
    is_bound = np.zeros(n_units, dtype=bool)
    is_bound[slice(None) if n_bound == n_units else draw(n_units, n_bound, rng)] = True
    if units is not None:
        is_bound = is_bound[units]
    return np.flatnonzero(~is_bound), np.flatnonzero(is_bound)


def unit_shares(n_rows: int, groups: PerRow | None) -> PerRow:
    """Return weights that turn a sum over rows into a mean of group means."""
    if groups is None:
        return np.full(n_rows, 1 / max(n_rows, 1))
    _, units, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.asarray(1 / (sizes[units] * len(sizes)))


def number_units(groups: PerRow | None, n_rows: int) -> tuple[Array | None, int]:
    """Return each row's group as a number from 0, if there are groups, and how many units."""
    if groups is None:
        return None, n_rows
    distinct, units = np.unique(groups, return_inverse=True)
    return units, len(distinct)
