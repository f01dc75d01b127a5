"""Count the rows in the bins of each column, for subgroups and to notice drift later."""

from dataclasses import replace

import numpy as np

from .._binning._histograms import HISTOGRAM_SAMPLE_ROWS, has_few_columns, list_bins
from .._data._frames import SomeRows
from .._data._splitting import number_units, split_rows
from .._utils._arrays import Array, PerRow, Positions, draw
from ._rates import Units
from ._record import Histogram, Record, count_columns

# Of a wide table, only so many values are copied and counted.
_COUNTED_VALUES = 3_000_000


def with_histograms(
    record: Record,
    X: SomeRows,
    groups: PerRow | None,
    split: tuple[Array, Array],
    outcomes: tuple[PerRow, PerRow],
    rng: np.random.Generator,
) -> Record:
    """`split` lists the prior and bound rows, and `outcomes` are those of the bound ones."""
    prior_rows, bound_rows = split
    if not has_few_columns(X):
        return record
    if not (len(prior_rows) and len(bound_rows)):
        return replace(record, columns=histograms_without_split(X, groups, rng))

    width = len(record.confusion.labels)
    if record.unseen and record.has_room_for_values(X.shape[1]):
        pairs = outcomes[0].astype(np.intp) * width + outcomes[1]
    else:
        bound_rows = thinned(bound_rows, groups, X.shape[1], rng)
        pairs = None
    columns, by_value = _count(
        X=X, groups=groups, split=(prior_rows, bound_rows), rng=rng, pairs=pairs, n_pairs=width**2
    )
    return replace(record, columns=columns, by_value=by_value)


def histograms_without_split(
    X: SomeRows, groups: PerRow | None, rng: np.random.Generator
) -> list[Histogram]:
    """Let some rows make the bins, and count others."""
    if not has_few_columns(X):
        return []
    units, n_units = number_units(groups, X.shape[0])
    n_counted = n_units - min(n_units // 3, HISTOGRAM_SAMPLE_ROWS)
    prior_rows, counted = split_rows(n_units, n_counted, units, rng)
    return _count(X, groups, (prior_rows, thinned(counted, groups, X.shape[1], rng)), rng)[0]


def thinned(rows: Positions, groups: PerRow | None, width: int, rng: np.random.Generator) -> Array:
    share = _COUNTED_VALUES / max(len(rows) * max(width, 100), 1)
    if share >= 1:
        return rows
    units, n_units = number_units(None if groups is None else groups[rows], len(rows))
    n_kept = max(int(share * n_units), 1)
    return np.asarray(rows[split_rows(n_units, n_kept, units, rng)[1]])


def _count(
    X: SomeRows,
    groups: PerRow | None,
    split: tuple[Array, Array],
    rng: np.random.Generator,
    pairs: Array | None = None,
    n_pairs: int = 0,
) -> tuple[list[Histogram], dict[int, Array]]:
    prior_rows, counted = split
    if not len(prior_rows):
        return [], {}
    n_sampled = min(len(prior_rows), HISTOGRAM_SAMPLE_ROWS)
    some = prior_rows[draw(len(prior_rows), n_sampled, rng)]
    sampled_groups = None if groups is None else groups[some]
    listed = list_bins(X.part(some).copy(), sampled_groups)
    masses = Units.of(None if groups is None else groups[counted]).masses
    return count_columns(listed, X.part(counted).copy(), masses, pairs, n_pairs)
