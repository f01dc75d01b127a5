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

from .._compiled._bin_kernels import one_sided_loss
from .._utils._arrays import Array, Coef, PerRow, Positions, Scores, row_chunks
from .._utils._memory import require_memory

# Soft votes are rounded differently in each batch, so a lead this small may be lost in `predict`.
_TIED_SCORES = 2e-12
_ONE_SIDED_SCORES_AT_ONCE = 1 << 19


class VoteMatrix(ABC):
    """Rows × voters, seen only through products, so that it need never be held whole."""

    n_rows: int
    n_columns: int

    @abstractmethod
    def product(self, coef: Coef) -> Scores:
        """Return the scores, of shape (n_rows, n_scores)."""

    @abstractmethod
    def transposed_product(self, values: Array) -> Coef:
        """Return the adjoint of `product`, in the shape of the coefficients."""

    @abstractmethod
    def gram(self, weights: PerRow | None) -> Array:
        """Return the weighted sum over rows of the inner products of two columns."""

    @abstractmethod
    def take(self, rows: Positions | slice) -> Self:
        """Return these rows."""

    @abstractmethod
    def select(self, columns: Positions) -> Self:
        """Return these columns, given in increasing order."""

    @abstractmethod
    def stack(self, others: Sequence[Self]) -> Self:
        """Return these rows followed by those of `others`."""

    def blocks(self) -> Iterator[tuple[slice, "VoteMatrix"]]:
        """Yield the rows in runs, each as a feature matrix or as `ClassVotes`."""
        yield slice(None), self

    def reach(self, coef: Coef) -> float:
        """Return by what factor, 1 or more, the scores may exceed the range of a true vote."""
        return 1.0

    def label_products(self, labels: PerRow, n_classes: int, weights: PerRow | None) -> Coef:
        """Return the transposed product with the weighted targets."""
        values = targets(labels, n_classes)
        return self.transposed_product(values if weights is None else values * weights[:, None])

    def one_sided_pass(self, coef: Coef, labels: PerRow, weights: PerRow) -> tuple[Array, Array]:
        """Return the sums of `one_sided_descent`, and the transposed product with its descent."""
        sums = np.zeros((2, coef.shape[1]))
        descent = np.zeros_like(coef)
        for rows in row_chunks(self.n_rows, _ONE_SIDED_SCORES_AT_ONCE // coef.shape[1]):
            block = self if rows == slice(0, self.n_rows) else self.take(rows)
            by_score, own = one_sided_descent(block.product(coef), labels[rows], weights[rows])
            sums = sums + own
            descent = descent + block.transposed_product(by_score)
        return sums, descent


class FeatureMatrix(VoteMatrix):
    """A vote matrix with one number in [-1, 1] for each row and column."""

    @abstractmethod
    def to_array(self) -> Array:
        """Return every entry, in a new float64 array."""

    @abstractmethod
    def squared_product(self, coef: Array) -> PerRow:
        """Return Σ_i coef_i·φ_i² for each row."""

    @abstractmethod
    def diagonal_blocks(self, weights: PerRow | None) -> list[tuple[Array, Array]]:
        """Return Gram blocks of closely related columns, which cover every column once.

        Each pair holds indices (n_blocks, size) and the blocks (n_blocks, size, size).
        """

    def projected_norms(self, directions: Array) -> PerRow:
        """Return ‖directionsᵀ·φ‖² for each row."""
        return np.square(self.product(directions)).sum(axis=1)


def require_scores(n_rows: int, n_classes: int, n_copies: int) -> None:
    require_memory(
        8.0 * n_copies * n_rows * n_classes,
        f"The scores of {n_rows:,} rows for {n_classes:,} classes",
        "Pass fewer rows at a time, or merge rare classes.",
    )


def targets(labels: PerRow, n_classes: int) -> Scores:
    """Return the scores of a vote that is always right and sure."""
    if n_classes == 2:
        return np.where(labels, 1.0, -1.0)[:, None]
    require_scores(len(labels), n_classes, 4)
    return (np.eye(n_classes) - 1 / n_classes)[labels]


def one_sided_descent(scores: Scores, labels: PerRow, weights: PerRow) -> tuple[Array, Array]:
    """Return each score's weighted shortfall and, for each column, its loss and active weight."""
    by_score = np.empty(scores.shape)
    sums = np.zeros((2, scores.shape[1]))
    n_classes = max(scores.shape[1], 2)
    aims = targets(np.arange(n_classes), n_classes)
    weights = np.ascontiguousarray(weights, float)
    one_sided_loss(scores, labels.astype(np.intp), weights, aims, by_score, sums)
    return by_score, sums


def as_logits(scores: Scores) -> Array:
    """Give two-class scores a column for each class."""
    if scores.shape[1] != 1:
        return scores
    return np.hstack([-scores, scores]) / 2


def winners(scores: Scores) -> PerRow:
    """Return the leading class of each row. A tie goes to the first of the tied classes."""
    if scores.shape[1] == 1:
        return (scores[:, 0] > 0).astype(np.intp)
    return scores.argmax(axis=1)


def leads(scores: Scores, labels: PerRow) -> Array:
    """Return the label's score minus that of each other class, of shape (n_rows, K - 1)."""
    if scores.shape[1] == 1:
        return np.where(labels[:, None], scores, -scores)
    n_classes = scores.shape[1]
    codes = labels[:, None].astype(np.intp)
    rivals = (codes + np.arange(1, n_classes)) % n_classes
    own = np.take_along_axis(scores, codes, axis=1)
    return own - np.take_along_axis(scores, rivals, axis=1)


def losses(scores: Scores, labels: PerRow) -> PerRow:
    """Return whether the vote fails on each row. A tie is a failure."""
    is_right = (leads(scores, labels) > _TIED_SCORES).all(axis=1)
    return np.asarray(~is_right)


# --- Feature matrices that are multiplied a block of rows at a time.

_ENTRIES_MULTIPLIED_AT_ONCE = 1 << 20


class BlockVotes(FeatureMatrix):
    def _block(self, rows: slice) -> Array:
        raise NotImplementedError

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        for rows in row_chunks(self.n_rows, _ENTRIES_MULTIPLIED_AT_ONCE // self.n_columns):
            yield rows, np.asarray(self._block(rows), dtype=np.float64)

    def product(self, coef: Coef) -> Scores:
        return np.concatenate([block @ coef for _, block in self._blocks()])

    def transposed_product(self, values: Array) -> Coef:
        return np.asarray(sum(block.T @ values[rows] for rows, block in self._blocks()))

    def gram(self, weights: PerRow | None) -> Array:
        total = np.zeros((self.n_columns, self.n_columns))
        for rows, block in self._blocks():
            if weights is None:
                scaled = block
            else:
                scaled = block * np.sqrt(weights[rows])[:, None]
            total += scaled.T @ scaled
        return total

    def to_array(self) -> Array:
        return np.array(self._block(slice(0, self.n_rows)), dtype=np.float64)

    def squared_product(self, coef: Array) -> PerRow:
        return np.concatenate([np.square(block) @ coef for _, block in self._blocks()])

    def diagonal_blocks(self, weights: PerRow | None) -> list[tuple[Array, Array]]:
        if weights is None:
            weights = np.ones(self.n_rows)
        diagonal = np.asarray(sum(weights[rows] @ block**2 for rows, block in self._blocks()))
        return [(np.arange(self.n_columns)[:, None], diagonal[:, None, None])]


class DenseVotes(BlockVotes):
    """Entries held in an array of any real type; hard votes take one byte each."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self.n_rows, self.n_columns = values.shape

    def _block(self, rows: slice) -> Array:
        return self.values[rows]

    def take(self, rows: Positions | slice) -> Self:
        return type(self)(self.values[rows])

    def select(self, columns: Positions) -> Self:
        return type(self)(self.values[:, columns])

    def stack(self, others: Sequence[Self]) -> Self:
        return type(self)(np.concatenate([part.values for part in (self, *others)]))


# --- Vote matrices of members that each output a distribution over three or more classes.

ABSTAIN = -1
_CLASS_BLOCK_ENTRIES = 1 << 19


class ClassVotes(VoteMatrix):
    """Each member's output minus the uniform distribution.

    `outputs` holds class codes (n_rows, n_members), with `ABSTAIN` for the uniform distribution,
    or probabilities (n_rows, n_members, n_classes).
    """

    def __init__(self, outputs: Array, n_classes: int) -> None:
        self.outputs = outputs
        self.n_classes = n_classes
        self.n_rows, self.n_columns = outputs.shape[:2]

    def _masses(self, rows: slice) -> Iterator[Array]:
        """Yield the mass that each member gives to each class in turn; none if it abstains."""
        block = self.outputs[rows]
        for label in range(self.n_classes):
            yield (block == label).astype(np.float64) if block.ndim == 2 else block[:, :, label]

    def _chunks(self) -> list[slice]:
        return row_chunks(self.n_rows, _CLASS_BLOCK_ENTRIES // self.n_columns)

    def product(self, coef: Coef) -> Scores:
        by_chunk = []
        for rows in self._chunks():
            by_chunk.append(np.hstack([mass @ coef for mass in self._masses(rows)]))
        totals = np.concatenate(by_chunk)
        return np.asarray(totals - totals.mean(axis=1, keepdims=True))

    def transposed_product(self, values: Array) -> Coef:
        centred = values - values.mean(axis=1, keepdims=True)
        total = np.zeros(self.n_columns)
        for rows in self._chunks():
            for label, mass in enumerate(self._masses(rows)):
                total += centred[rows, label] @ mass
        return total[:, None]

    def gram(self, weights: PerRow | None) -> Array:
        total = np.zeros((self.n_columns, self.n_columns))
        for rows in self._chunks():
            root = 1.0 if weights is None else np.sqrt(weights[rows])[:, None]
            voting = np.zeros((rows.stop - rows.start, self.n_columns))
            for mass in self._masses(rows):
                scaled = mass * root
                total += scaled.T @ scaled
                voting += scaled
            total -= voting.T @ voting / self.n_classes
        return total

    def contrast(self, labels: PerRow, offset: int) -> DenseVotes:
        """Return each member's mass on the label minus that on the class `offset` places on."""
        rivals = (labels.astype(np.intp) + offset) % self.n_classes
        if self.outputs.ndim == 2:
            own = self.outputs == labels[:, None]
            rival = self.outputs == rivals[:, None]
            return DenseVotes(own.view(np.int8) - rival.view(np.int8))
        rows = np.arange(self.n_rows)
        return DenseVotes(self.outputs[rows, :, labels] - self.outputs[rows, :, rivals])

    def take(self, rows: Positions | slice) -> Self:
        return type(self)(self.outputs[rows], self.n_classes)

    def select(self, columns: Positions) -> Self:
        return type(self)(self.outputs[:, columns], self.n_classes)

    def stack(self, others: Sequence[Self]) -> Self:
        return type(self)(
            np.concatenate([part.outputs for part in (self, *others)]), self.n_classes
        )


def member_votes(outputs: Array, n_classes: int) -> VoteMatrix:
    """Return the vote matrix for class codes or probabilities, as `ClassVotes` takes them."""
    if n_classes > 2:
        return ClassVotes(outputs, n_classes)
    if outputs.ndim == 3:
        return DenseVotes(outputs[:, :, 1] - outputs[:, :, 0])
    return DenseVotes((outputs == 1).view(np.int8) - (outputs == 0).view(np.int8))
