"""A vote as data: a baseline, and a table of scores for each feature and some pairs of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._data._cells import LOCAL, TIME
from .._utils import Array, Table, require_memory
from ._binning import Binning
from ._conditions import condition


@dataclass(frozen=True)
class Term:
    """What one feature adds to the scores. It has either `cuts` or `levels`."""

    name: str
    # A row for each interval between the cuts, closed on the right, or for each level.
    scores: Array
    # For a missing value, if the base rows had any.
    missing: Array | None
    # Dates, or numbers (seconds for a duration), to be compared with the feature minus `origin`.
    cuts: Array | None = None
    origin: int = 0
    levels: list[object] | None = None
    # For a level that is not listed.
    other: Array | None = None
    # The levels of an ordered category. Its cuts lie between their positions.
    order: list[object] | None = None
    # The share of the base rows for each row of `scores`.
    shares: Array | None = None
    # Its dates are in UTC, and those of the column in another zone.
    is_zoned: bool = False


@dataclass(frozen=True)
class Pair:
    """What two features add to the scores beyond their own terms."""

    features: tuple[int, int]
    # For each of the two, the row or column of the table that each of its bins falls in.
    groups: tuple[Array, Array]
    scores: Array


@dataclass(frozen=True)
class Terms:
    """The terms of all features, each with mean 0 on the base rows, in one table over the bins."""

    binning: Binning
    scores: Array
    # Each bin's share of the base rows.
    shares: Array
    baseline: Array
    # Turns the user's table into the features, where steps come before the voters.
    prepare: Callable[[Table], Table] = lambda X: X
    pairs: list[Pair] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return self.binning.schema.names

    def __getitem__(self, feature: int) -> Term:
        binning, name = self.binning, self.names[feature]
        bins = self.scores[binning.starts[feature] : binning.starts[feature + 1]]
        shares = self.shares[binning.starts[feature] : binning.starts[feature + 1]]
        column, has_gaps = binning.schema[feature], binning.has_gaps[feature]
        if not binning.is_numeric[feature]:
            missing = bins[-2] if has_gaps else None
            levels = list(column.levels or ())
            return Term(name, bins[:-2], missing, levels=levels, other=bins[-1], shares=shares[:-2])
        cuts = binning.cuts(feature).copy()
        if column.kind == TIME:
            cuts = np.floor(1e6 * cuts).astype(np.int64).astype("datetime64[us]")
        gap = int(binning.middle[feature]) + 1
        scores, missing = (np.delete(bins, gap, axis=0), bins[gap]) if has_gaps else (bins, None)
        shares = np.delete(shares, gap) if has_gaps else shares
        term = Term(name, scores, missing, cuts, column.origin, order=column.levels, shares=shares)
        return replace(term, is_zoned=column.zone == LOCAL)

    def deviations(self) -> Array:
        """Return each term's standard deviation."""
        squares = np.square(self.scores).sum(axis=1) * self.shares
        return np.sqrt(np.add.reduceat(np.maximum(squares, 0), self.binning.starts[:-1]))

    def ranked_pairs(self) -> list[Pair]:
        """Return the pairs by falling variance, taking their two features to be independent."""

        def variance(pair: Pair) -> float:
            first, second = (
                np.bincount(groups, self.shares[self.binning.starts[j] :][: len(groups)])
                for j, groups in zip(pair.features, pair.groups, strict=True)
            )
            return float(first @ np.square(pair.scores).sum(axis=2) @ second)

        return sorted(self.pairs, key=variance, reverse=True)

    def names_of(self, pair: Pair) -> tuple[str, str]:
        return self.names[pair.features[0]], self.names[pair.features[1]]

    def as_table(self, pair: Pair) -> dict[str, Any]:
        """Return a pair with a condition in words for each of its rows and columns."""
        rows, columns = (
            [condition(self.binning, j, groups == each) for each in range(groups.max() + 1)]
            for j, groups in zip(pair.features, pair.groups, strict=True)
        )
        values = pair.scores[:, :, 0] if pair.scores.shape[2] == 1 else pair.scores
        return {"rows": rows, "columns": columns, "values": values}

    def on_rows(self, X: Table, n_jobs: int | None) -> Array:
        """Return each feature's own term on each row, and last the baseline."""
        values = empty_contributions(X, len(self.baseline))
        bins = self.binning.transform(X, None, n_jobs).to_codes().T + self.binning.starts[:-1]
        values[:, :-1], values[:, -1] = self.scores[bins], self.baseline
        return values


def empty_contributions(X: Table, n_scores: int) -> Array:
    shape = X.shape[0], X.shape[1] + 1, n_scores
    what = f"The contributions of {X.shape[0]:,} rows"
    require_memory(16.0 * np.prod(shape, dtype=float), what, "Ask for fewer rows at a time.")
    return np.zeros(shape)
