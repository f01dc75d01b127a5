"""Votes with their labels, and the sums over them from which the C-bound is minimised."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Self

import numpy as np

from .._utils import Array, draw, require_memory, saved_as
from ._matrix import VoteMatrix, targets

# An eigendecomposition holds this many square matrices at its peak.
_SQUARE_COPIES = 6
# Enough rows to place a temperature and an intercept, and few enough to keep.
SAMPLE_ROWS = 10_000


@saved_as("moments")
@dataclass(frozen=True)
class Moments:
    """Weighted sums over rows. Those of two sets of rows add up to those of their union."""

    gram: Array
    cross: Array
    total: float

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.gram + other.gram, self.cross + other.cross, self.total + other.total)

    def select(self, columns: Array) -> Self:
        return replace(self, gram=self.gram[np.ix_(columns, columns)], cross=self.cross[columns])


@dataclass(frozen=True)
class Rows:
    """A vote matrix with a class code and perhaps a weight for each row.

    When the data has gone by in a stream, `summary` stands for all of it and the rows are only a
    random sample.
    """

    votes: VoteMatrix
    labels: Array
    n_classes: int
    weights: Array | None = None
    summary: Moments | None = None
    # Numbers that follow the rows into samples and folds, for a caller who must know them again.
    ids: Array | None = None

    def __len__(self) -> int:
        return self.votes.n_rows

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def targets(self) -> Array:
        return targets(self.labels, self.n_classes)

    @property
    def target_square(self) -> float:
        """The squared norm of any row's target."""
        return 1.0 if self.n_classes == 2 else 1 - 1 / self.n_classes

    @property
    def total(self) -> float:
        if self.summary is not None:
            return self.summary.total
        return float(len(self) if self.weights is None else self.weights.sum())

    @cached_property
    def cross(self) -> Array:
        """The weighted sum of each column times the targets."""
        if self.summary is not None:
            return self.summary.cross
        return self.votes.label_products(self.labels, self.n_classes, self.weights)

    @cached_property
    def moments(self) -> Moments:
        if self.summary is not None:
            return self.summary
        size = self.votes.n_columns
        require_memory(
            8.0 * _SQUARE_COPIES * size**2,
            f"The Gram matrix of {size:,} voters",
            "Use fewer voters: lower n_thresholds, n_anchors or n_estimators, or drop columns.",
        )
        return Moments(self.votes.gram(self.weights), self.cross, self.total)

    @property
    def has_moments(self) -> bool:
        return self.summary is not None or "moments" in vars(self)

    def gram_product(self, coef: Array) -> Array:
        """Return Gram·coef, without forming the Gram matrix for the purpose."""
        if self.has_moments:
            return np.asarray(self.moments.gram @ coef)
        return self.votes.transposed_product(self.votes.product(coef) * self.row_weights[:, None])

    def take(self, rows: Array | slice) -> "Rows":
        weights, ids = (None if each is None else each[rows] for each in (self.weights, self.ids))
        return Rows(self.votes.take(rows), self.labels[rows], self.n_classes, weights, ids=ids)

    def select(self, columns: Array) -> "Rows":
        if len(columns) == self.votes.n_columns:
            return self
        summary = None if self.summary is None else self.summary.select(columns)
        return replace(self, votes=self.votes.select(columns), summary=summary)

    def scaled(self, factor: float) -> "Rows":
        """Multiply every weight."""
        summary = self.summary and Moments(
            factor * self.summary.gram, factor * self.summary.cross, factor * self.summary.total
        )
        return replace(self, weights=factor * self.row_weights, summary=summary)

    def thinned(self, limit: int) -> "Rows":
        """Return at most `limit` of the rows, spread over all of them."""
        if len(self) <= limit:
            return replace(self, summary=None)
        # A fixed stride could keep step with a pattern in the order of the rows.
        return self.take(draw(len(self), limit, np.random.default_rng(0)))


def stack(parts: Sequence[Rows]) -> Rows:
    """Return the rows of all the parts, without their summaries."""
    weighted = any(part.weights is not None for part in parts)
    ids = [part.ids for part in parts if part.ids is not None]
    return Rows(
        parts[0].votes.stack([part.votes for part in parts[1:]]),
        np.concatenate([part.labels for part in parts]),
        parts[0].n_classes,
        np.concatenate([part.row_weights for part in parts]) if weighted else None,
        ids=np.concatenate(ids) if len(ids) == len(parts) else None,
    )


def pool(parts: Sequence[Rows], *, keep_rows: bool = False) -> Rows:
    """Return all the parts as one, reusing the moments that the first has already summed."""
    if len(parts) == 1:
        return parts[0]
    if keep_rows or not parts[0].has_moments:
        return stack(parts)
    sample = stack([part.thinned(SAMPLE_ROWS) for part in parts])
    return replace(sample, summary=reduce(add, (part.moments for part in parts)))
