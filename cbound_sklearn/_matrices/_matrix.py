"""The interface of a vote matrix, and the conventions for scores.

Scores have one column for two classes (positive favours the second) and K columns otherwise.
Their targets are ±1, or onehot(y) - 1/K. Coefficients have a row for each column of the matrix.
A *feature* matrix holds one number a row and voter, and its coefficients have a column for each
score. A *class* matrix holds a whole distribution, and its coefficients have a single column.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from .._compiled._one_sided import charge
from .._utils import Array, require_memory, row_chunks

# Soft votes are rounded differently in each batch, so a lead this small may be lost in `predict`.
_TIE = 2e-12
_SCORES_AT_ONCE = 1 << 19


class VoteMatrix(ABC):
    """Rows × voters, seen only through products, so that it need never be held whole."""

    n_rows: int
    n_columns: int

    @abstractmethod
    def product(self, coef: Array) -> Array:
        """Return the scores, of shape (n_rows, n_scores)."""

    @abstractmethod
    def transposed_product(self, values: Array) -> Array:
        """Return the adjoint of `product`, in the shape of the coefficients."""

    @abstractmethod
    def gram(self, weights: Array | None) -> Array:
        """Return the weighted sum over rows of the inner products of two columns."""

    @abstractmethod
    def take(self, rows: Array | slice) -> Self:
        """Return these rows."""

    @abstractmethod
    def select(self, columns: Array) -> Self:
        """Return these columns, given in increasing order."""

    @abstractmethod
    def stack(self, others: Sequence[Self]) -> Self:
        """Return these rows followed by those of `others`."""

    def blocks(self) -> Iterator[tuple[slice, "VoteMatrix"]]:
        """Yield the rows in runs, each as a feature matrix or as `ClassVotes`."""
        yield slice(None), self

    def reach(self, coef: Array) -> float:
        """Return by what factor, 1 or more, the scores may exceed the range of a true vote."""
        return 1.0

    def label_products(self, labels: Array, n_classes: int, weights: Array | None) -> Array:
        """Return the transposed product with the weighted targets."""
        values = targets(labels, n_classes)
        return self.transposed_product(values if weights is None else values * weights[:, None])

    def one_sided_pass(self, coef: Array, labels: Array, weights: Array) -> tuple[Array, Array]:
        """Return the sums of `charged`, and the transposed product with its pulls."""
        sums, descent = np.zeros((2, coef.shape[1])), np.zeros_like(coef)
        for rows in row_chunks(self.n_rows, _SCORES_AT_ONCE // coef.shape[1]):
            block = self if rows == slice(0, self.n_rows) else self.take(rows)
            pulls, own = charged(block.product(coef), labels[rows], weights[rows])
            sums, descent = sums + own, descent + block.transposed_product(pulls)
        return sums, descent


class FeatureMatrix(VoteMatrix):
    """A vote matrix with one number in [-1, 1] for each row and column."""

    @abstractmethod
    def to_array(self) -> Array:
        """Return every entry, in a new float64 array."""

    @abstractmethod
    def squared_product(self, coef: Array) -> Array:
        """Return Σ_i coef_i·φ_i² for each row."""

    @abstractmethod
    def diagonal_blocks(self, weights: Array | None) -> list[tuple[Array, Array]]:
        """Return Gram blocks of closely related columns, which cover every column once.

        Each pair holds indices (n_blocks, size) and the blocks (n_blocks, size, size).
        """

    def projected_norms(self, directions: Array) -> Array:
        """Return ‖directionsᵀ·φ‖² for each row."""
        return np.square(self.product(directions)).sum(axis=1)


def require_scores(n_rows: int, n_classes: int, n_copies: int) -> None:
    require_memory(
        8.0 * n_copies * n_rows * n_classes,
        f"The scores of {n_rows:,} rows for {n_classes:,} classes",
        "Pass fewer rows at a time, or merge rare classes.",
    )


def targets(labels: Array, n_classes: int) -> Array:
    """Return the scores of a vote that is always right and sure."""
    if n_classes == 2:
        return np.where(labels, 1.0, -1.0)[:, None]
    require_scores(len(labels), n_classes, 4)
    return (np.eye(n_classes) - 1 / n_classes)[labels]


def charged(scores: Array, labels: Array, weights: Array) -> tuple[Array, Array]:
    """Return each score's weighted shortfall and, for each column, its loss and charged weight."""
    pulls, sums, n_classes = (
        np.empty(scores.shape),
        np.zeros((2, scores.shape[1])),
        max(scores.shape[1], 2),
    )
    aims, weights = targets(np.arange(n_classes), n_classes), np.ascontiguousarray(weights, float)
    charge(scores, labels.astype(np.intp), weights, aims, pulls, sums)
    return pulls, sums


def as_logits(scores: Array) -> Array:
    """Give two-class scores a column for each class."""
    return np.hstack([-scores, scores]) / 2 if scores.shape[1] == 1 else scores


def winners(scores: Array) -> Array:
    """Return the leading class of each row. A tie goes to the first of the tied classes."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)


def leads(scores: Array, labels: Array) -> Array:
    """Return the label's score minus that of each other class, of shape (n_rows, K - 1)."""
    if scores.shape[1] == 1:
        return np.where(labels[:, None], scores, -scores)
    rivals = (labels[:, None].astype(np.intp) + np.arange(1, scores.shape[1])) % scores.shape[1]
    own = np.take_along_axis(scores, labels[:, None].astype(np.intp), axis=1)
    return own - np.take_along_axis(scores, rivals, axis=1)


def losses(scores: Array, labels: Array) -> Array:
    """Return whether the vote fails on each row. A tie is a failure."""
    return np.asarray(~(leads(scores, labels) > _TIE).all(axis=1))
