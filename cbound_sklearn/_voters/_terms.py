"""A vote as data: a baseline, and a table of scores for each feature."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._data._cells import TIME
from .._utils import Array, Table, require_memory
from ._binning import Binning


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

    @property
    def names(self) -> list[str]:
        return self.binning.schema.names

    def __getitem__(self, feature: int) -> Term:
        binning, name = self.binning, self.names[feature]
        bins = self.scores[binning.starts[feature] : binning.starts[feature + 1]]
        field, has_gaps = binning.schema[feature], binning.has_gaps[feature]
        if not binning.is_numeric[feature]:
            missing = bins[-2] if has_gaps else None
            return Term(name, bins[:-2], missing, levels=list(field.levels or ()), other=bins[-1])
        cuts = binning.cuts(feature).copy()
        if field.kind == TIME:
            cuts = np.floor(1e6 * cuts).astype(np.int64).astype("datetime64[us]")
        gap = int(binning.middle[feature]) + 1
        scores, missing = (np.delete(bins, gap, axis=0), bins[gap]) if has_gaps else (bins, None)
        return Term(name, scores, missing, cuts, field.origin, order=field.levels)

    def deviations(self) -> Array:
        """Return each term's standard deviation."""
        squares = np.square(self.scores).sum(axis=1) * self.shares
        return np.sqrt(np.add.reduceat(np.maximum(squares, 0), self.binning.starts[:-1]))

    def on_rows(self, X: Table, n_jobs: int | None) -> Array:
        """Return (n_rows, n_terms + 1, n_scores): each term's scores, and last the baseline."""
        X = self.prepare(X)
        shape = X.shape[0], X.shape[1] + 1, len(self.baseline)
        what = f"The contributions of {X.shape[0]:,} rows"
        require_memory(16.0 * np.prod(shape, dtype=float), what, "Ask for fewer rows at a time.")
        bins = self.binning.transform(X, None, n_jobs).to_codes().T + self.binning.starts[:-1]
        values = np.empty(shape)
        values[:, :-1], values[:, -1] = self.scores[bins], self.baseline
        return values
