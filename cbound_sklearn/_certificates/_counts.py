"""What a classifier predicted for the rows of each class: the counts behind every claim."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._binning._subgroups import Subgroups
from .._data._cells import saveable
from .._utils._arrays import Array, PerRow
from .._utils._saving import saved_as
from ._rates import Rate, Shares, Units

_LARGEST_DENSE = 1 << 16
_MOST_LABELS_BY_GROUP = 20


@saved_as("confusion")
@dataclass(frozen=True)
class Confusion:
    """Plain values, so that a certificate can hold it."""

    labels: list[Any]
    # [truth, prediction, mass] for each pair that occurs, since there can be thousands of classes.
    # The first two are positions in `labels`. The mass counts rows, or parts of groups.
    cells: list[list[Any]]
    n_groups: int | None = None
    # With groups: under "errors" one entry, and under "recall", "precision" and "f1" one for each
    # of the first labels. Without it, a claim about groups rests on their means alone.
    by_group: dict[str, list[Shares | None]] | None = None
    # The mass of rows whose prediction is not known. The cells have each as the next class after
    # its own, and it may have been any other.
    forfeited: float = 0.0

    @classmethod
    def of(
        cls,
        labels: Sequence[Any],
        truth: PerRow,
        predicted: PerRow,
        masses: PerRow | None = None,
        n_groups: int | None = None,
        ids: PerRow | None = None,
    ) -> Self:
        width = len(labels)
        pairs = np.arange(min(width**2, _LARGEST_DENSE))
        keys = truth.astype(np.intp) * width
        keys += predicted
        if width**2 > _LARGEST_DENSE:
            pairs, keys = np.unique(keys, return_inverse=True)

        sums = np.bincount(keys, masses)
        if n_groups is None:
            sums = sums.round().astype(np.int64)
        cells = []
        for cell in np.flatnonzero(sums):
            true_code, predicted_code = divmod(int(pairs[cell]), width)
            cells.append([true_code, predicted_code, sums[cell].item()])

        by_group = None
        if ids is not None:
            units = Units(masses, n_groups, ids)
            right = truth == predicted
            codes = range(min(width, _MOST_LABELS_BY_GROUP))
            concerned = {
                "recall": [truth == code for code in codes],
                "precision": [predicted == code for code in codes],
                "f1": [(truth == code) | (predicted == code) for code in codes],
            }
            by_group = {"errors": [units.shares(~right, right)]}
            for name, by_class in concerned.items():
                by_group[name] = [units.shares(rows & ~right, rows & right) for rows in by_class]
        return cls([saveable(label) for label in labels], cells, n_groups, by_group)

    def as_inputs(self) -> dict[str, Any]:
        # Not `asdict`, which would copy each of many cells.
        names = ["labels", "cells", "n_groups", "by_group"]
        if self.forfeited:
            names.append("forfeited")
        return {name: getattr(self, name) for name in names}

    def shares(self, name: str, code: int = 0) -> Shares | None:
        kept = self.by_group.get(name, []) if self.by_group else []
        return kept[code] if code < len(kept) else None

    @cached_property
    def _columns(self) -> tuple[Array, Array, Array]:
        truth, predicted, masses = np.reshape(self.cells, (-1, 3)).T
        return truth.astype(np.intp), predicted.astype(np.intp), masses

    @cached_property
    def margins(self) -> Array:
        """For each label, the mass for which it is true, is predicted, and is both."""
        truth, predicted, masses = self._columns
        width = len(self.labels)
        sums = np.column_stack(
            [
                np.bincount(truth, masses, width),
                np.bincount(predicted, masses, width),
                np.bincount(truth, masses * (truth == predicted), width),
            ]
        )
        return sums if self.n_groups is not None else sums.round().astype(np.int64)

    def class_totals(self) -> list[dict[str, Any]]:
        """Return the `margins` of each label by name."""
        keys = "label", "n_actual", "n_predicted", "n_right"
        return [
            dict(zip(keys, [label, *margins], strict=True))
            for label, margins in zip(self.labels, self.margins.tolist(), strict=True)
        ]

    @property
    def total(self) -> float:
        return float(self._columns[2].sum())

    def matrix(self) -> Array:
        truth, predicted, masses = self._columns
        matrix = np.zeros((len(self.labels),) * 2, dtype=self.margins.dtype)
        matrix[truth, predicted] = masses
        return matrix

    def commonest(self) -> tuple[Any, float]:
        """Return the commonest label, and the error of always predicting it."""
        actual = self.margins[:, 0]
        commonest_share = actual.max() / actual.sum()
        return self.labels[actual.argmax()], float(1 - commonest_share)

    def never_predicted(self) -> list[Any]:
        actual, predicted, _ = self.margins.T
        is_never_predicted = (actual > 0) & (predicted == 0)
        return [self.labels[code] for code in np.flatnonzero(is_never_predicted)]

    def error(self) -> Rate:
        truth, predicted, masses = self._columns
        wrong = float(masses[truth != predicted].sum())
        return Rate(wrong, self.total, self.n_groups, shares=self.shares("errors"))

    def misses(self, code: int) -> Rate:
        """One minus the recall."""
        actual, _, right = self.margins[code].tolist()
        return Rate(actual - right, actual, self.n_groups, shares=self.shares("recall", code))

    def false_calls(self, code: int) -> Rate:
        """One minus the precision."""
        _, predicted, right = self.margins[code].tolist()
        shares = self.shares("precision", code)
        return self._if_all_called(Rate(predicted - right, predicted, self.n_groups, shares=shares))

    def mistakes_about(self, code: int) -> Rate:
        """Misses and false calls, among the rows that are of the class or are predicted so."""
        actual, predicted, right = self.margins[code].tolist()
        concerned = actual + predicted - right
        shares = self.shares("f1", code)
        return self._if_all_called(Rate(concerned - right, concerned, self.n_groups, shares=shares))

    def _if_all_called(self, rate: Rate) -> Rate:
        """Among more than two classes, a forfeited row may be a false call of any."""
        if not self.forfeited or len(self.labels) == 2:
            return rate
        return Rate(rate.failures + self.forfeited, rate.total + self.forfeited, self.n_groups)

    def cost(self, scaled: Array) -> Rate:
        truth, predicted, masses = self._columns
        as_counted = np.roll(scaled, -1, axis=1).diagonal()
        largest_rise = float((scaled.max(axis=1) - as_counted).max())
        most_uncounted = self.forfeited * largest_rise
        counted = float(masses @ scaled[truth, predicted])
        cost = min(counted + most_uncounted, self.total)
        return Rate(cost, self.total, self.n_groups, is_count=False)


@saved_as("breakdown")
@dataclass(frozen=True)
class Breakdown:
    """A confusion matrix for each listed value of one column. None stands for a missing value."""

    column: str
    values: list[Any]
    cells: list[list[list[Any]]]

    @classmethod
    def of(
        cls,
        subgroups: Subgroups,
        whole: Confusion,
        truth: PerRow,
        predicted: PerRow,
        masses: PerRow | None,
    ) -> Self:
        cells = []
        for rows in (subgroups.codes == code for code in range(len(subgroups.values))):
            some = None if masses is None else masses[rows]
            part = Confusion.of(whole.labels, truth[rows], predicted[rows], some, whole.n_groups)
            cells.append(part.cells)
        return cls(subgroups.name, subgroups.values, cells)

    def as_inputs(self) -> dict[str, Any]:
        return asdict(self)

    def parts(self, whole: Confusion) -> dict[Any, Confusion]:
        return {
            value: Confusion(whole.labels, cells, whole.n_groups)
            for value, cells in zip(self.values, self.cells, strict=True)
        }
