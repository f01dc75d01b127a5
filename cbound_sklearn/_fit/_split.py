"""Divide the rows into prior rows and bound rows, looking at neither labels nor values."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from .._utils._chunks import draw
from .._utils._types import Array

# Below this, the rows are worth more to the fit than to a bound that would be near 1.
FEWEST_UNITS = 30
# Beyond this, the bound improves by less than half a point.
MOST_BOUND_UNITS = 30_000


@dataclass(frozen=True)
class Split:
    """Sorted row numbers. Sizes count units, which are groups if there are any, else rows."""

    prior: Array
    bound: Array
    n_prior: int
    n_bound: int


def bound_share(
    certification: str | None, objective: str, *, members: bool, memorises: bool, rounded: bool
) -> float:
    """Return the share of bound rows for "auto". It is larger the more use Q makes of them."""
    if certification == "holdout":
        return 1 / 5
    if members:
        return 1 / 3 if memorises else 1 / 4
    if not rounded:
        return 1 / 2
    return 1 / 10 if objective == "one_sided" else 1 / 5  # the former is chosen for its accuracy


def bound_size(n_units: int, size: str | float, auto_share: float) -> int:
    """Return the number of bound units for a `certification_size`."""
    if isinstance(size, str):
        return 0 if n_units < FEWEST_UNITS else min(round(n_units * auto_share), MOST_BOUND_UNITS)
    wanted = int(size) if isinstance(size, Integral) else max(round(n_units * size), 1)
    if wanted >= n_units:
        raise ValueError(
            f"certification_size={size!r} asks for {wanted} of the {n_units} rows or groups, which "
            "leaves none to fit the voters."
        )
    return wanted


def draw_among_rest(n_rows: int, taken: Array, limit: int, rng: np.random.Generator) -> Array:
    """Draw up to `limit` of the rows that are not `taken`, without listing them all."""
    n_rest = n_rows - len(taken)
    ranks = np.arange(n_rest) if n_rest <= limit else draw(n_rest, limit, rng)
    return ranks + np.searchsorted(taken - np.arange(len(taken)), ranks, side="right")


def split_rows(
    n_rows: int,
    groups: Array | None,
    size: str | float,
    auto_share: float,
    rng: np.random.Generator,
) -> Split:
    units = None if groups is None else np.unique(groups, return_inverse=True)[1]
    n_units = n_rows if units is None else int(units.max()) + 1
    n_bound = bound_size(n_units, size, auto_share)
    is_bound = np.zeros(n_units, dtype=bool)
    is_bound[draw(n_units, n_bound, rng)] = True
    if units is not None:
        is_bound = is_bound[units]
    return Split(np.flatnonzero(~is_bound), np.flatnonzero(is_bound), n_units - n_bound, n_bound)


def unit_shares(n_rows: int, groups: Array | None) -> Array:
    """Return weights that turn a sum over rows into a mean of group means."""
    if groups is None:
        return np.full(n_rows, 1 / max(n_rows, 1))
    _, units, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.asarray(1 / (sizes[units] * len(sizes)))
