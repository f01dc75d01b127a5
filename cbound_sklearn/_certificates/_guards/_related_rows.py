"""Signs that rows are not independent: a patient who recurs, or errors that drift with time."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import numpy as np

from ..._data._binning import marked_columns
from ..._data._cells import DURATION, TIME
from ..._data._columns import CATEGORY, LOOSE, RANK, get_columns
from ..._data._frames import MOST_BINS, SomeRows, column_labels, is_numeric_matrix
from ..._data._hashes import row_hashes
from ..._utils import Array, PerRow, draw
from ._copies import row_numbers
from ._held_out import HeldOut, centred_ranks, read

# --- Find a column that names a patient, a customer or a device with several rows.

_SAMPLED_ROWS, _SAMPLED_VALUES, _MOST_COLUMNS, _COMPARED_COLUMNS = 12_000, 1_000_000, 500, 60
_FEWEST_UNITS = 20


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
    is_declared[: len(columns)] = [column.kind in (CATEGORY, RANK) for column in columns]
    for chosen in held_out.surroundings.categories:
        with suppress(ValueError):  # it is about the columns that come out of a step
            is_declared |= marked_columns(chosen, column_labels(some), width)
    labels, order = held_out.labels[rows], rng.permutation(size)
    n_rows, reading = max(held_out.n_rows, n_rows), cache(lambda j: read(columns[j]))

    def names(among: Array) -> Iterator[tuple[int, Array]]:
        for j in np.flatnonzero(among[: len(columns)]).tolist():
            if reading(j)[0] not in (TIME, DURATION) and _could_name(reading(j)[1], n_rows):
                yield j, reading(j)[1]

    suspects = {j: values for j, values in names(~is_declared) if _pairs(values, labels, order)}
    # A trait of a unit, such as a patient's postcode, would pass for its name.
    for _, known in names(is_declared) if suspects else ():
        suspects = {j: values for j, values in suspects.items() if not _is_a_trait(values, known)}
    if not suspects:
        return None
    # Copies of a row share every value, and are paid for as copies.
    hashes = row_hashes(some, row_numbers(SomeRows(some)))
    order = rng.permutation(np.sort(np.unique(hashes, return_index=True)[1]))
    compared = range(0, len(columns), 1 + len(columns) // _COMPARED_COLUMNS)
    ranks = {k: centred_ranks(reading(k)[1]) for k in compared}
    for j in sorted(suspects, key=lambda j: -len(np.unique(suspects[j]))):
        pairs = _pairs(suspects[j], labels, order)
        if pairs and (
            _columns_go_together([ranks[k][pairs[0]] for k in compared if k != j], pairs[1])
            or (columns[j].kind == LOOSE and _fixes_the_label(labels[pairs[0]], pairs[1]))
        ):
            return (
                f"Column {columns[j].name!r} seems to name a patient, customer or device that has "
                "several rows. Those are not independent, and a new one is harder to predict. Pass "
                "the column as groups=. If the same ones will come again, declare it a category."
            )
    return None


def _is_a_trait(values: PerRow, units: Array) -> bool:
    by_unit = np.argsort(units)
    changes = np.abs(np.diff(values[by_unit]))[np.diff(units[by_unit]) == 0] > 0
    return bool(changes.sum() <= 0.1 * len(changes))


def _could_name(values: PerRow, n_rows: int) -> bool:
    """The values are those of a sample of so many rows."""
    values = values[~np.isnan(values)]
    if not len(values) or (values != np.floor(values)).any():
        return False
    if values.max() < values.min() + _FEWEST_UNITS - 1:  # it spares a sort
        return False
    counts, share = np.unique(values, return_counts=True)[1], len(values) / n_rows
    has_enough = len(counts) >= max(_FEWEST_UNITS, np.sqrt(n_rows))
    do_recur = len(values) - len(counts) >= 0.1 * share * len(values)
    return bool(has_enough and do_recur and counts.max() <= max(30, 0.05 * len(values)))


def _pairs(values: PerRow, labels: PerRow, shuffled: Array) -> tuple[Array, Array] | None:
    """If labels go with the values, return the rows by value, and which share it with the next."""
    present = shuffled[~np.isnan(values[shuffled])]
    by_value = present[np.argsort(values[present])]
    is_same, differ = np.diff(values[by_value]) == 0, np.diff(labels[by_value]) != 0
    if (n_same := np.count_nonzero(is_same)) in (0, len(is_same)):
        return None
    n_differ, n_other = np.count_nonzero(differ & is_same), len(is_same) - n_same
    same, other = n_differ / n_same, (np.count_nonzero(differ) - n_differ) / n_other
    noise = np.sqrt(differ.var() * (1 / n_same + 1 / n_other))
    return (by_value, is_same) if same < min(0.85 * other, other - 2 * noise) else None


def _fixes_the_label(labels: PerRow, is_same: Array) -> bool:
    """The model would learn hundreds of such names by heart, whatever the other columns do."""
    differ, by_chance = np.diff(labels) != 0, 1 - np.square(np.bincount(labels) / len(labels)).sum()
    same, other = differ[is_same].mean(), differ[~is_same].mean()
    return bool(np.count_nonzero(~is_same) > MOST_BINS and other > by_chance / 2 > 10 * same)


def _columns_go_together(columns: list[Array], is_same: Array) -> bool:
    n_varying = n_together = 0
    for ranks in columns:
        squares = np.diff(ranks) ** 2
        same, other = squares[is_same].mean(), squares[~is_same].mean()
        n_varying += ranks.var() > 0
        # A column that follows the suspect's own order hardly changes between neighbours either.
        n_together += same < other / 2 and other > 0.1 * ranks.var()
    return bool(n_together >= max(n_varying / 3, 1))


# --- Notice that the errors change along the dates by which the rows are sorted.

_PROBED_ROWS, _TESTED_ROWS, _SEARCHED_COLUMNS, _TESTED_COLUMNS = 100, 3000, 500, 40
_IN_ORDER = 0.95
# It fires if at most one of these is as extreme as the true order: on 1% of honest tables.
_N_PERMUTATIONS = 199


def drift_along_a_date(held_out: HeldOut) -> str | None:
    table, misfit, rng = held_out.table, held_out.misfit, np.random.default_rng(0)
    if table is None or misfit is None or len(misfit) < 20:
        return None
    if (position := _date_in_order(table)) is None:
        return None
    chosen = draw(len(misfit), min(len(misfit), _TESTED_ROWS), rng)
    if held_out.groups is not None:  # the rows of a group are not exchangeable with others
        chosen = rng.permutation(chosen)
        chosen = chosen[
            np.unique(held_out.groups[held_out.bound_rows[chosen]], return_index=True)[1]
        ]
    rows, width = held_out.bound_rows[chosen], min(table.shape[1], _SEARCHED_COLUMNS)
    some = table.part(rows).copy()
    (date,) = get_columns(some, [position])
    times = read(date)[1]
    # Rows of one date may be sorted by something else.
    times, order = centred_ranks(times), np.lexsort((rng.random(len(rows)), times))
    columns = get_columns(some, range(0, width, 1 + width // _TESTED_COLUMNS))
    ranks = [centred_ranks(read(column)[1]) for column in columns if column.kind != CATEGORY]
    ranks = [each for each in ranks if not _follow(each, times)]
    terms = _terms(misfit[chosen], held_out.labels[rows], ranks)[order]
    found, n_beyond = _largest_sum(terms), 0
    for _ in range(_N_PERMUTATIONS):
        n_beyond += _largest_sum(terms[rng.permutation(len(terms))]) >= found
        if n_beyond > 1:
            return None
    return (
        f"The rows are in the order of {date.name!r}, and the model's errors drift along it, so a "
        "random sample of them does not stand for the future. Keep the latest period out of the "
        "fit, use certify(model, X, y) on it, and watch later rows with check_certificate."
    )


def _date_in_order(table: SomeRows) -> int | None:
    if is_numeric_matrix(table.uncopied()[0]):
        return None
    n_rows, width = table.shape
    columns = get_columns(table.uncopied()[0], range(min(width, _SEARCHED_COLUMNS)))
    suspects = [j for j, column in enumerate(columns) if column.kind in (TIME, LOOSE)]
    some = table.part(np.arange(0, n_rows, 1 + n_rows // _PROBED_ROWS)).copy()
    for position, column in zip(suspects, get_columns(some, suspects), strict=True):
        if (found := read(column))[0] == TIME:
            ranks = centred_ranks(found[1][~np.isnan(found[1])])
            if _follow(ranks, np.sort(ranks)) or _follow(ranks, np.sort(ranks)[::-1]):
                return position
    return None


def _follow(ranks: Array, others: Array) -> bool:
    return bool(abs(ranks @ others) > _IN_ORDER * np.sqrt((ranks @ ranks) * (others @ others)))


def _terms(misfit: PerRow, labels: PerRow, ranks: list[Array]) -> Array:
    """The misfit shows errors that grow; signed and times a rank, a boundary that turns."""
    signed = np.where(labels == np.bincount(labels).argmax(), misfit, -misfit)
    terms = np.column_stack([misfit, *(signed * each for each in ranks)])
    for label in np.unique(labels):
        terms[labels == label] -= terms[labels == label].mean(axis=0)
    terms = np.column_stack([terms, misfit - misfit.mean()])
    return np.asarray(terms / np.maximum(terms.std(axis=0), 1e-9), dtype=np.float32)


def _largest_sum(terms: Array) -> float:
    return float(np.abs(terms.cumsum(axis=0)).max())
