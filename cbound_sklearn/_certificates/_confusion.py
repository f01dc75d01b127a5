"""What a classifier predicted for the rows of each class: the counts behind every claim."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._data._cells import saveable
from .._utils import Array, saved_as
from ._groups import Shares, Units
from ._rates import Rate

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
    # With groups: under "errors" one entry, and under "recall" and "precision" one for each of the
    # first labels. Without it, a claim about groups rests on their means alone.
    by_group: dict[str, list[Shares | None]] | None = None

    @classmethod
    def of(
        cls,
        labels: Sequence[Any],
        truth: Array,
        predicted: Array,
        masses: Array | None = None,
        n_groups: int | None = None,
        ids: Array | None = None,
    ) -> Self:
        width = len(labels)
        pairs, keys = np.arange(min(width**2, _LARGEST_DENSE)), truth.astype(np.intp) * width
        keys += predicted
        if width**2 > _LARGEST_DENSE:
            pairs, keys = np.unique(keys, return_inverse=True)
        sums = np.bincount(keys, masses)
        if n_groups is None:
            sums = sums.round().astype(np.int64)
        cells = [[*divmod(int(pairs[k]), width), sums[k].item()] for k in np.flatnonzero(sums)]
        by_group = None
        if ids is not None:
            units, right = Units(masses, n_groups, ids), truth == predicted
            codes = range(min(width, _MOST_LABELS_BY_GROUP))
            by_group = {"errors": [units.shares(~right, right)]} | {
                name: [units.shares((side == c) & ~right, (side == c) & right) for c in codes]
                for name, side in (("recall", truth), ("precision", predicted))
            }
        return cls([saveable(label) for label in labels], cells, n_groups, by_group)

    def shares(self, name: str, code: int = 0) -> Shares | None:
        kept = self.by_group[name] if self.by_group else []
        return kept[code] if code < len(kept) else None

    @cached_property
    def _columns(self) -> tuple[Array, Array, Array]:
        truth, predicted, masses = np.reshape(self.cells, (-1, 3)).T
        return truth.astype(np.intp), predicted.astype(np.intp), masses

    @cached_property
    def margins(self) -> Array:
        """For each label, the mass for which it is true, is predicted, and is both."""
        (truth, predicted, masses), width = self._columns, len(self.labels)
        parts = (truth, masses), (predicted, masses), (truth, masses * (truth == predicted))
        sums = np.column_stack([np.bincount(codes, mass, width) for codes, mass in parts])
        return sums if self.n_groups is not None else sums.round().astype(np.int64)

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
        return self.labels[actual.argmax()], float(1 - actual.max() / actual.sum())

    def never_predicted(self) -> list[Any]:
        actual, predicted, _ = self.margins.T
        return [self.labels[code] for code in np.flatnonzero((actual > 0) & (predicted == 0))]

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
        return Rate(predicted - right, predicted, self.n_groups, shares=shares)

    def cost(self, scaled: Array) -> Rate:
        truth, predicted, masses = self._columns
        return Rate(float(masses @ scaled[truth, predicted]), self.total, self.n_groups, False)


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
        column: str,
        values: list[Any],
        codes: Array,
        whole: Confusion,
        truth: Array,
        predicted: Array,
        masses: Array | None,
    ) -> Self:
        cells = []
        for rows in (codes == code for code in range(len(values))):
            some = None if masses is None else masses[rows]
            part = Confusion.of(whole.labels, truth[rows], predicted[rows], some, whole.n_groups)
            cells.append(part.cells)
        return cls(column, values, cells)

    def parts(self, whole: Confusion) -> dict[Any, Confusion]:
        return {
            value: Confusion(whole.labels, cells, whole.n_groups)
            for value, cells in zip(self.values, self.cells, strict=True)
        }
