"""The backtests for new customers and without copies: both keep related rows on one side."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from ..._binning._binning import marked_columns
from ..._data._cells import NUMBER
from ..._data._columns import LOOSE, Column
from ..._data._hashes import row_hashes
from ..._data._inference import infer_field
from ..._data._notes import gathering
from ..._utils._arrays import PerRow, Positions
from ._trial import UNITS, WITHOUT_COPIES, Survey, Trial, to_fit, to_score

_FEWEST_CUSTOMERS = 20
# If one value, or ten, are on a larger share of the rows, they are categories or defaults.
_LARGEST_UNIT = 0.3
_LARGEST_TEN = 0.9
# Of tables without a key, this share get a backtest all the same. It costs a fit and little width.
_WRONG_GUESSES = 0.025
# Of all that a value says about the label, at least this share must be lost at the next value.
_STRANGENESS = 0.4
# In standard errors. A second key must agree so clearly.
_CLEAR = 4.0
_SCORED_SHARE = 0.3
# The scored units are divided into so many blocks, whose spread shows how alike a unit's rows are.
_N_BLOCKS = 20
_CELLS_PROBED_FOR_A_KEY = 100


def declared_categories(survey: Survey, settings: list[Any], labels: Any) -> set[int]:
    """Return the positions of the columns that some `categorical_features` names."""
    declared: set[int] = set()
    for chosen in settings:
        with suppress(ValueError):  # it is about the columns that come out of a step
            is_declared = marked_columns(chosen, labels, survey.n_columns)
            declared.update(np.flatnonzero(is_declared).tolist())
    return declared


def find_keys(survey: Survey, labels: PerRow, usable: Positions, skipped: set[int]) -> list[int]:
    """Return the position of the column whose rows agree most clearly in their labels, if any do.

    That may be a category, such as the product. So the one with the most values is returned too,
    among those that clearly agree. `labels` are those of the surveyed rows, of which only the
    `usable` ones count.
    """
    shuffled = np.random.default_rng(0).permutation(usable)
    found = {}
    for position, column in survey.columns.items():
        values = None if position in skipped else _as_names(column)
        if values is None:
            continue
        rows = shuffled[~np.isnan(values[shuffled])]
        rows = rows[np.argsort(values[rows], kind="stable")]
        agreement = _agreement(values[rows], labels[rows])
        if agreement is not None:
            found[position] = agreement

    least = -ndtri(_WRONG_GUESSES / max(len(found), 1))
    keys = [position for position in found if found[position].z > least]
    if not keys:
        return []
    clearest = max(keys, key=lambda position: found[position].z)
    keys = [position for position in keys if found[position].z > _CLEAR]
    finest = max([clearest, *keys], key=lambda position: found[position].n_values)
    return list(dict.fromkeys([clearest, finest]))


def _as_names(column: Column) -> PerRow | None:
    """Return its whole numbers, or a number for each of its names. Else return None."""
    numbers = None
    if column.kind == NUMBER:
        numbers = column.numbers()
    elif column.kind == LOOSE:
        with gathering(), suppress(TypeError, ValueError):  # only the user's own steps read it
            numbers = _read_text(column)
    if numbers is None:
        return None
    # The first few cells settle it for most measurements.
    if _has_fractions(numbers[:_CELLS_PROBED_FOR_A_KEY]) or _has_fractions(numbers):
        return None
    has_room = np.fmax.reduce(numbers) >= np.fmin.reduce(numbers) + _FEWEST_CUSTOMERS - 1
    return numbers if has_room else None


def _has_fractions(numbers: PerRow) -> bool:
    return bool((numbers > np.floor(numbers)).any())


def _read_text(column: Column) -> PerRow | None:
    """Numbers that came as text are numbers, and dates name no one."""
    if column.boxed_numbers is not None:
        return column.boxed_numbers
    codes, values = column.distinct
    if len(values) < _FEWEST_CUSTOMERS:
        return None
    with suppress(ValueError):  # names that look like numbers in places
        stride = 1 + len(column) // _CELLS_PROBED_FOR_A_KEY
        some = column.take(np.arange(0, len(column), stride))
        field = infer_field(some, None, 1, marked=False)
        if field.categories is None:
            return field.numbers(column) if field.kind == NUMBER else None
    # No model can lean on the order of names, and so neighbours must be strangers.
    ranks = np.argsort(np.argsort(row_hashes(np.array(values, dtype=object))))
    return np.asarray(np.append(ranks, np.nan)[codes])


class _Agreement(NamedTuple):
    z: float
    n_values: int


def _agreement(values: PerRow, labels: PerRow) -> _Agreement | None:
    """Measure by how many standard errors labels differ less within a value than between two.

    The rows are sorted by value. Each is compared with the next row of its value, and with a row of
    the next value. Return None if the values are too few, or too uneven, to name units.
    """
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    sizes = np.diff(starts, append=len(values))
    if len(sizes) < _FEWEST_CUSTOMERS or sizes.max() > _LARGEST_UNIT * len(values):
        return None
    if np.sort(sizes)[-10:].sum() > _LARGEST_TEN * len(values):
        return None

    run = np.repeat(np.arange(len(sizes)), sizes)
    rank = np.arange(len(values)) - starts[run]
    # No row of the next value is used twice, or the comparisons would not be independent.
    has_next_row = rank + 1 < sizes[run]
    has_neighbour = rank < np.append(sizes, 0)[run + 1]
    has_partners = has_next_row & has_neighbour
    rows = np.flatnonzero(has_partners)
    if not len(rows):
        return None

    neighbours = rows + sizes[run[rows]]
    within = np.mean(labels[rows] != labels[rows + 1])
    between = np.mean(labels[rows] != labels[neighbours])
    shares = np.bincount(labels) / len(labels)
    by_chance = np.mean(1 - shares[labels[rows]])
    # The next customer is a stranger, where the next age is much like this one.
    if between - within <= _STRANGENESS * max(by_chance - within, 0):
        return _Agreement(0.0, len(sizes))
    share = (within + between) / 2
    noise = np.sqrt(2 * share * (1 - share) / len(rows))
    return _Agreement(float((between - within) / noise), len(sizes))


def for_new_units(column: Column, *, has_twin: bool, rng: np.random.Generator) -> Trial:
    units = _number_units(column)
    ranks = rng.permutation(units.max() + 1)[units]
    fitted, scored = _divided(ranks, has_twin, rng)
    scored = to_score(scored, rng)
    blocks = np.unique(ranks[scored], return_inverse=True)[1] % _N_BLOCKS
    return Trial(UNITS, column.name, fitted, scored, blocks)


def _number_units(column: Column) -> PerRow:
    """Number them in the order in which they first come. A row without a value is a unit."""
    codes = column.distinct[0].astype(np.intp)
    is_missing = codes < 0
    codes[is_missing] = codes.max() + 1 + np.arange(is_missing.sum())
    firsts = np.full(codes.max() + 1, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return np.asarray(np.argsort(np.argsort(firsts))[codes])


def without_copies(hashes: PerRow, *, has_twin: bool, rng: np.random.Generator) -> Trial:
    """The twin learns from rows with their copies, as the model did. Each other row counts once."""
    _, firsts, which = np.unique(hashes, return_index=True, return_inverse=True)
    # By position, since a hash changes with a column's scale.
    order_of_arrival = np.argsort(np.argsort(firsts))[which]
    ranks = rng.permutation(len(firsts))[order_of_arrival]
    fitted, scored = _divided(ranks, has_twin, rng)
    scored = scored[firsts[which[scored]] == scored]
    copied_share = 1 - len(firsts) / len(hashes)
    return Trial(WITHOUT_COPIES, None, fitted, to_score(scored, rng), copied_share=copied_share)


def _divided(
    ranks: PerRow, has_twin: bool, rng: np.random.Generator
) -> tuple[Positions | None, Positions]:
    """Return the rows to fit on and those to score, given the rank of each one's unit."""
    if not has_twin:
        return None, np.arange(len(ranks))
    is_scored = ranks < round(_SCORED_SHARE * (ranks.max() + 1))
    return to_fit(np.flatnonzero(~is_scored), len(ranks), rng), np.flatnonzero(is_scored)
