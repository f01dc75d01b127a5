"""Notice that the errors change along the dates by which the rows are sorted."""

import numpy as np

from ..._data._cells import TIME
from ..._data._columns import CATEGORY, LOOSE, get_columns
from ..._data._tables import SomeRows, is_numeric_matrix
from ..._utils import Array, draw
from ._held_out import HeldOut, centred_ranks, read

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
        chosen = chosen[np.unique(held_out.groups[held_out.bound[chosen]], return_index=True)[1]]
    rows, width = held_out.bound[chosen], min(table.shape[1], _SEARCHED_COLUMNS)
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


def _terms(misfit: Array, labels: Array, ranks: list[Array]) -> Array:
    """The misfit shows errors that grow; signed and times a rank, a boundary that turns."""
    signed = np.where(labels == np.bincount(labels).argmax(), misfit, -misfit)
    terms = np.column_stack([misfit, *(signed * each for each in ranks)])
    for label in np.unique(labels):
        terms[labels == label] -= terms[labels == label].mean(axis=0)
    terms = np.column_stack([terms, misfit - misfit.mean()])
    return np.asarray(terms / np.maximum(terms.std(axis=0), 1e-9), dtype=np.float32)


def _largest_sum(terms: Array) -> float:
    return float(np.abs(terms.cumsum(axis=0)).max())
