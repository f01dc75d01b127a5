"""Find a column that names a patient, a customer or a device with several rows."""

from contextlib import suppress

import numpy as np

from ..._data._columns import LOOSE, NUMBER, get_columns
from ..._data._hashes import row_hashes
from ..._data._tables import SomeRows
from ..._utils import Array, draw
from ..._voters._binning import marked_columns
from ._copies import Content
from ._held_out import HeldOut, as_numbers, centred_ranks

_SAMPLED_ROWS, _SAMPLED_VALUES, _MOST_COLUMNS, _COMPARED_COLUMNS = 20_000, 1_000_000, 500, 60


def recurring_unit(held_out: HeldOut) -> str | None:
    """Rows with the same value are far more alike than rows with neighbouring values.

    That tells a name from a quantity such as age, and from a category that bears on the label only.
    """
    if (table := held_out.table) is None or held_out.has_groups:
        return None
    (n_rows, width), rng = table.shape, np.random.default_rng(0)
    size = min(n_rows, _SAMPLED_ROWS, _SAMPLED_VALUES // min(width, _MOST_COLUMNS))
    rows = draw(n_rows, size, rng)
    some = table.part(rows).copy()
    columns = get_columns(some, range(min(width, _MOST_COLUMNS)))
    is_declared = np.zeros(width, dtype=bool)
    for chosen in held_out.surroundings.categories:
        with suppress(ValueError):  # it is about the columns that come out of a step
            is_declared |= marked_columns(chosen, some)
    numbers = [as_numbers(column) for column in columns]
    suspects = [
        j
        for j, column in enumerate(columns)
        if column.kind in (NUMBER, LOOSE)
        and not is_declared[j]
        and _could_name(numbers[j], max(held_out.n_rows, n_rows))
    ]
    if not suspects:
        return None
    # Copies of a row share every value, and are paid for as copies.
    hashes = row_hashes(some, Content.of(SomeRows(some)).skipped)
    order = rng.permutation(np.sort(np.unique(hashes, return_index=True)[1]))
    ranks: dict[int, Array] = {}
    for j in suspects:
        present = order[~np.isnan(numbers[j][order])]
        by_value = present[np.argsort(numbers[j][present], kind="stable")]
        is_same = np.diff(numbers[j][by_value]) == 0
        if not _labels_go_together(np.diff(held_out.labels[rows][by_value]) != 0, is_same):
            continue
        compared = range(0, len(columns), 1 + len(columns) // _COMPARED_COLUMNS)
        ranks = ranks or {k: centred_ranks(numbers[k]) for k in compared}
        others = [ranks[k][by_value] for k in compared if k != j]
        if _columns_go_together(others, is_same):
            return (
                f"Column {columns[j].name!r} seems to name a patient, customer or device that has "
                "several rows. Those are not independent, and a new one is harder to predict. Pass "
                "the column as groups=. If the same ones will come again, declare it a category."
            )
    return None


def _could_name(values: Array, n_rows: int) -> bool:
    """The values are those of a sample of so many rows."""
    values = values[~np.isnan(values)]
    if not len(values) or (values != np.floor(values)).any():
        return False
    counts, share = np.unique(values, return_counts=True)[1], len(values) / n_rows
    has_enough = len(counts) >= max(20, np.sqrt(n_rows))
    do_recur = len(values) - len(counts) >= 0.1 * share * len(values)
    return bool(has_enough and do_recur and counts.max() <= max(30, 0.05 * len(values)))


def _labels_go_together(differ: Array, is_same: Array) -> bool:
    if is_same.all() or not is_same.any():
        return False
    same, other = differ[is_same], differ[~is_same]
    noise = np.sqrt(differ.var() * (1 / len(same) + 1 / len(other)))
    return bool(same.mean() < min(0.85 * other.mean(), other.mean() - 2 * noise))


def _columns_go_together(columns: list[Array], is_same: Array) -> bool:
    n_varying = n_together = 0
    for ranks in columns:
        squares = np.diff(ranks) ** 2
        same, other = squares[is_same].mean(), squares[~is_same].mean()
        n_varying += ranks.var() > 0
        # A column that follows the suspect's own order hardly changes between neighbours either.
        n_together += same < other / 2 and other > 0.1 * ranks.var()
    return bool(n_together >= max(n_varying / 3, 1))
