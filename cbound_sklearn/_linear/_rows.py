"""Votes with their labels, and the sums over them from which the C-bound is minimised."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from .._utils._arrays import Array, Coef, PerClass, PerRow, Positions, Scores, draw
from .._utils._memory import require_memory
from .._utils._saving import saved_as
from ._matrices import VoteMatrix, as_logits, targets

# An eigendecomposition holds this many square matrices at its peak.
_SQUARE_COPIES = 6
# Enough rows to place a slope and an intercept, and few enough to keep.
SAMPLE_ROWS = 10_000


@saved_as("moments")
@dataclass(frozen=True)
class Moments:
    """Weighted sums over rows. Those of two sets of rows add up to those of their union."""

    # Of shape (n_columns, n_columns).
    gram: Array
    cross: Coef
    total: float
    # The part of `gram` that is from the second of two classes, if they may have to be reweighed.
    # Column 0 is then constant.
    second_gram: Array | None = None

    def __add__(self, other: "Moments") -> "Moments":
        ours = self.second_gram
        theirs = other.second_gram
        if ours is None or theirs is None:
            second = None
        else:
            second = ours + theirs
        return Moments(
            self.gram + other.gram, self.cross + other.cross, self.total + other.total, second
        )

    def select(self, columns: Positions) -> "Moments":
        both = np.ix_(columns, columns)
        second = None if self.second_gram is None else self.second_gram[both]
        return Moments(self.gram[both], self.cross[columns], self.total, second)

    def scaled(self, factor: float) -> "Moments":
        second = None if self.second_gram is None else factor * self.second_gram
        return Moments(factor * self.gram, factor * self.cross, factor * self.total, second)


@dataclass(frozen=True)
class Rows:
    """A vote matrix with a class code and perhaps a weight for each row.

    When the data has gone by in a stream, `summary` stands for all of it and the rows are only a
    random sample.
    """

    votes: VoteMatrix
    labels: PerRow
    n_classes: int
    weights: PerRow | None = None
    summary: Moments | None = None
    # Numbers that follow the rows into samples and folds, for a caller who must know them again.
    ids: PerRow | None = None

    def __len__(self) -> int:
        return self.votes.n_rows

    @property
    def row_weights(self) -> PerRow:
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def targets(self) -> Scores:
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
    def class_totals(self) -> PerClass:
        """The weight of each class. Given a summary, column 0 must be constant."""
        if self.summary is None:
            return np.bincount(self.labels, self.weights, self.n_classes).astype(np.float64)
        totals = as_logits(self.summary.cross[:1])[0] + self.total / self.n_classes
        return np.asarray(totals * (totals > 1e-12 * self.total))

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

    def class_moments(self) -> Moments:
        """Return the moments of two classes in a form that `reweighed` can use."""
        first = self.take(np.flatnonzero(self.labels == 0)).moments
        second = self.take(np.flatnonzero(self.labels == 1)).moments
        return replace(first + second, second_gram=second.gram)

    @property
    def has_moments(self) -> bool:
        return self.summary is not None or "moments" in vars(self)

    def gram_product(self, coef: Coef) -> Coef:
        """Return Gram·coef, without forming the Gram matrix for the purpose."""
        if self.has_moments:
            return np.asarray(self.moments.gram @ coef)
        return self.votes.transposed_product(self.votes.product(coef) * self.row_weights[:, None])

    def take(self, rows: Positions | slice) -> "Rows":
        weights = None if self.weights is None else self.weights[rows]
        ids = None if self.ids is None else self.ids[rows]
        return Rows(self.votes.take(rows), self.labels[rows], self.n_classes, weights, ids=ids)

    def select(self, columns: Positions) -> "Rows":
        if len(columns) == self.votes.n_columns:
            return self
        summary = None if self.summary is None else self.summary.select(columns)
        return replace(self, votes=self.votes.select(columns), summary=summary)

    def scaled(self, factor: float) -> "Rows":
        """Multiply every weight."""
        summary = self.summary and self.summary.scaled(factor)
        return replace(self, weights=factor * self.row_weights, summary=summary)

    def reweighed(self, factors: PerClass) -> "Rows":
        """Multiply the weights of each class. Given a summary, there must be two."""
        if (factors == 1).all():
            return self
        summary = self.summary
        if summary:
            second = summary.second_gram
            assert second is not None
            first = factors[0] * (summary.gram - second)
            second = factors[1] * second
            total = float(first[0, 0] + second[0, 0])
            summary = Moments(first + second, second[:, :1] - first[:, :1], total)
        return replace(self, weights=factors[self.labels] * self.row_weights, summary=summary)

    def for_calibration(self) -> "Rows":
        """Return about `SAMPLE_ROWS` of the rows. Of two classes, the rarer loses the fewest."""
        if self.summary is not None:  # they are such a sample already
            return replace(self, summary=None)
        if self.n_classes > 2 or len(self) <= SAMPLE_ROWS:
            return self.thinned(SAMPLE_ROWS)
        return self.take(calibration_rows(self.labels, np.bincount(self.labels, minlength=2)))

    def thinned(self, limit: int) -> "Rows":
        """Return at most `limit` of the rows, spread over all of them."""
        if len(self) <= limit:
            return replace(self, summary=None)
        # A fixed stride could keep step with a pattern in the order of the rows.
        return self.take(draw(len(self), limit, np.random.default_rng(0)))


def calibration_rows(labels: PerRow, counts: PerClass, first: int = 0) -> Array:
    """Pick from the rows that start at `first` in a table with these counts of two classes."""
    keys = _spread_keys(np.arange(first, first + len(labels), dtype=np.uint32))
    return np.flatnonzero(keys < _key_limits(counts)[labels])


def in_their_true_shares(rows: Positions, counts: PerClass) -> Array:
    """Mark those of the `calibration_rows` that would have been picked with either label."""
    return np.asarray(_spread_keys(rows.astype(np.uint32)) < _key_limits(counts).min())


def _spread_keys(rows: Positions) -> Array:
    """Multiples of the golden ratio spread evenly over the rows, and keep step with no pattern."""
    return np.asarray(rows * np.uint32(0x9E3779B9))


def _key_limits(counts: PerClass) -> Array:
    wanted = np.maximum(SAMPLE_ROWS - counts[::-1], SAMPLE_ROWS / 2)
    return np.asarray(2.0**32 * wanted / np.maximum(counts, 1))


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
