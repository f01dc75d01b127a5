"""Make derived columns, and give each model their bins on the prior rows without a leak.

A row's rate is counted without the row's own fold, and without the rows that the model holds out.
So no row sees its own label, and no rate that a model reads has counted a label that judges it.
"""

from dataclasses import dataclass, replace
from itertools import chain
from math import prod

import numpy as np

from ..._binning._category_groups import N_RATE_FOLDS
from ..._binning._derived import (
    CYCLES,
    CellColumn,
    DatePart,
    Derived,
    Inputs,
    count_keys,
    join_keys,
)
from ..._compiled._proposals import FEATURE, Features
from ..._data._cells import TIME
from ..._utils._arrays import Array
from .._family import PriorRows
from ._booster import Booster, TrainingSet
from ._coding import TICKETS, BinnedRows
from ._folds import ShuffledRows
from ._screening import COUNT_CUTS, Candidate, Screen, count_bins

# A cell counts as empty unless it has rows in so many folds. So the model never holds the outcome
# of a single row, or of a single group.
_FEWEST_FOLDS = 2
# A cell's rate is drawn toward that of all the rows, as if each class had so many more.
_PSEUDO_ROWS = 6.0
# The middle bin is for the rate of all the rows.
_N_RATE_BINS = 65
_USUAL_BIN = _N_RATE_BINS // 2
# The largest so many cells of a column are listed.
_MOST_CELLS = 50_000
# A rate is drawn less often than a column of the table, or the trees would lean on its noise.
_RATE_TICKETS = TICKETS // 2


@dataclass(frozen=True)
class DerivedBins:
    """A derived column, and its bins on the shuffled rows as each model may see them."""

    column: Derived
    by_model: list[Array]


class Deriver:
    def __init__(self, rows: PriorRows, binned: BinnedRows, shuffled: ShuffledRows) -> None:
        """The codes of `binned` are those of the shuffled rows."""
        X, chosen = rows.source.uncopied()
        chosen = shuffled.order if chosen is None else chosen[shuffled.order]
        self._inputs = Inputs(binned.binning, binned.columns, binned.codes, X, chosen)
        self._binned = binned
        self._rows = shuffled
        self._classes = rows.classes
        barred = _barred_columns(rows, binned)
        columns = [column for column in binned.columns.tolist() if column not in barred]
        self._dates = [column for column in columns if binned.binning.schema[column].kind == TIME]
        # A date gets no rates. Later rows all fall in its last bin, and would get that bin's luck.
        others = [column for column in columns if column not in self._dates]
        self._screen = Screen(self._inputs, others, len(rows.labels))

    @property
    def may_find_any(self) -> bool:
        return bool(self._rows.held and (self._dates or self._screen.may_find_any))

    def derive(self, boosters: list[Booster]) -> tuple[list[Derived], list[TrainingSet]]:
        """Return the columns that any of the models wants, and each model's rows with them.

        A model may ask only about those that its own rows chose.
        """
        choices: list[list[Candidate]] = [[] for _ in boosters]
        if self._screen.may_find_any:
            own = self._binned.columns
            choices = [self._screen.candidates(each, own, self._rows.folds) for each in boosters]
        candidates = list(dict.fromkeys(each for choice in choices for each in choice))
        date_parts = self._date_parts()
        if not candidates and not date_parts:
            return [], []

        n_own, n_rows = self._binned.codes.shape
        n_features = n_own + len(candidates) + len(date_parts)
        codes = np.empty((len(boosters), n_features, n_rows), np.uint8)
        columns = []
        # One column is made at a time, since each takes several times the room of its bins.
        for feature, made in enumerate(chain(map(self.make, candidates), date_parts), n_own):
            codes[:, feature] = made.by_model
            columns.append(made.column)

        sets = []
        for booster, choice, own_codes in zip(boosters, choices, codes, strict=True):
            own_codes[:n_own] = booster.data.codes
            tickets = [_RATE_TICKETS * (each in choice) for each in candidates]
            tickets += [TICKETS] * len(date_parts)
            features = _with_derived(booster.data.features, columns, tickets)
            sets.append(replace(booster.data, codes=own_codes, features=features))
        return columns, sets

    def _for_all_models(self, column: Derived) -> DerivedBins:
        return DerivedBins(column, [column.codes(self._inputs)] * len(self._rows.held))

    def _date_parts(self) -> list[DerivedBins]:
        parts = (DatePart(measure, [column]) for column in self._dates for measure in CYCLES)
        made = map(self._for_all_models, parts)
        return [each for each in made if np.ptp(each.by_model[0])]

    def make(self, candidate: Candidate) -> DerivedBins:
        if candidate.label is not None:
            return self._rates(list(candidate.inputs), candidate.label)
        bins = count_bins(self._inputs, candidate.inputs[0])
        column = CellColumn(
            measure="count",
            inputs=list(candidate.inputs),
            n_keys=[len(bins)],
            cells=np.flatnonzero(bins),
            bins=bins[bins > 0],
            unlisted_bin=0,
            cuts=COUNT_CUTS[: bins.max()],
        )
        return self._for_all_models(column)

    def _rates(self, inputs: list[int], label: int) -> DerivedBins:
        rows = self._rows
        n_keys = [count_keys(self._inputs.binning, column) for column in inputs]
        cells, row_cells = self._listed_cells(inputs, n_keys)
        # A *lot* is the rows of one cell in one fold.
        lots, row_lots = _number(
            row_cells * N_RATE_FOLDS + rows.folds, (len(cells) + 1) * N_RATE_FOLDS
        )
        lot_cells, lot_folds = np.divmod(lots, N_RATE_FOLDS)
        weights = np.bincount(row_lots, rows.weights)
        hits = np.bincount(row_lots, rows.weights * (rows.labels == label))
        # For each lot: the weight of the class and of all rows, and 1 if it has any.
        by_lot = np.array([hits, weights, weights > 0], np.float32) * (lot_cells < len(cells))
        del row_cells, lots, weights, hits

        def by_cell(counts: Array) -> Array:
            return np.array([np.bincount(lot_cells, each) for each in counts], np.float32)

        by_model = []
        for held in rows.held:
            is_seen = np.bincount(self._rows.folds[held], minlength=N_RATE_FOLDS)[lot_folds] == 0
            seen = by_lot * is_seen
            in_other_folds = by_cell(seen).take(lot_cells, axis=1) - seen
            by_model.append(_rate_bins(in_other_folds, _usual_rate(seen)).take(row_lots))

        usual_rate = _usual_rate(by_lot)
        bins = _rate_bins(by_cell(by_lot), usual_rate)[: len(cells)]
        column = CellColumn(
            measure=f"rate of {self._classes[label]}",
            inputs=inputs,
            n_keys=n_keys,
            cells=cells[bins != _USUAL_BIN],
            bins=bins[bins != _USUAL_BIN],
            unlisted_bin=_USUAL_BIN,
            cuts=_rate_cuts(usual_rate),
        )
        return DerivedBins(column, by_model)

    def _listed_cells(self, inputs: list[int], n_keys: list[int]) -> tuple[Array, Array]:
        """Return the heaviest cells, and each row's place among them, or just past them."""
        keys = [self._inputs.keys(column) for column in inputs]
        cells, row_cells = _number(join_keys(keys, n_keys), prod(n_keys))
        if len(cells) <= _MOST_CELLS:
            return cells, row_cells
        heaviest_first = np.argsort(-np.bincount(row_cells, self._rows.weights), kind="stable")
        listed = np.sort(heaviest_first[:_MOST_CELLS])
        places = np.full(len(cells), _MOST_CELLS, np.int32)
        places[listed] = np.arange(_MOST_CELLS)
        return cells[listed], places.take(row_cells)


def _barred_columns(rows: PriorRows, binned: BinnedRows) -> set[int]:
    """A derived column would break a monotone column's order.

    It would also tell apart the categories of one bin, and an earlier imputer is known to be
    harmless only because its fill stays in one.
    """
    monotone = [] if binned.monotone is None else np.flatnonzero(binned.monotone).tolist()
    return set(monotone) | (set(rows.windows) & set(binned.binning.category_bins))


def _with_derived(own: Features, derived: list[Derived], tickets: list[int]) -> Features:
    table = np.zeros(len(derived), FEATURE)
    table["n_bins"] = [each.n_bins for each in derived]
    lottery = np.repeat(np.arange(len(derived)), tickets)
    return own.followed_by(Features(table, np.zeros(len(derived), np.intp), lottery))


def _number(values: Array, stop: int) -> tuple[Array, Array]:
    """Return the distinct values, which are below `stop`, and the place of each among them."""
    if stop > 16 * len(values):
        return np.unique(values, return_inverse=True)
    is_present = np.zeros(stop, dtype=bool)
    is_present[values] = True
    distinct = np.flatnonzero(is_present)
    places = np.empty(stop, np.int32)
    places[distinct] = np.arange(len(distinct))
    return distinct, places.take(values)


def _usual_rate(counts: Array) -> float:
    hits, weight, _ = counts.sum(axis=1, dtype=np.float64)
    return float((hits + 0.5) / (weight + 1))


def _rate_bins(counts: Array, usual_rate: float) -> Array:
    """The bins are even in the rate that a cell would have if the classes were balanced."""
    hits, weights, n_folds = counts
    own = hits / usual_rate + _PSEUDO_ROWS
    others = (weights - hits) / (1 - usual_rate) + _PSEUDO_ROWS
    bins = np.rint(own / (own + others) * (_N_RATE_BINS - 1))
    return np.where(n_folds >= _FEWEST_FOLDS, bins, _USUAL_BIN).astype(np.uint8)


def _rate_cuts(usual_rate: float) -> Array:
    balanced = np.arange(0.5, _N_RATE_BINS - 1) / (_N_RATE_BINS - 1)
    own = balanced * usual_rate
    return np.asarray(own / (own + (1 - balanced) * (1 - usual_rate)))
