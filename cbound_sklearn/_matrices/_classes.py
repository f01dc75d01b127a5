"""Vote matrices of members that each output a distribution over three or more classes."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from .._utils import Array, row_chunks
from ._dense import DenseVotes
from ._matrix import VoteMatrix

ABSTAIN = -1
_CLASS_BLOCK_ENTRIES = 1 << 19


class ClassVotes(VoteMatrix):
    """Each member's output minus the uniform distribution.

    `outputs` holds class codes (n_rows, n_members), with `ABSTAIN` for the uniform distribution,
    or probabilities (n_rows, n_members, n_classes).
    """

    def __init__(self, outputs: Array, n_classes: int) -> None:
        self.outputs, self.n_classes = outputs, n_classes
        self.n_rows, self.n_columns = outputs.shape[:2]

    def _masses(self, rows: slice) -> Iterator[Array]:
        """Yield the mass that each member gives to each class in turn; none if it abstains."""
        block = self.outputs[rows]
        for label in range(self.n_classes):
            yield (block == label).astype(np.float64) if block.ndim == 2 else block[:, :, label]

    def _chunks(self) -> list[slice]:
        return row_chunks(self.n_rows, _CLASS_BLOCK_ENTRIES // self.n_columns)

    def product(self, coef: Array) -> Array:
        totals = np.concatenate(
            [np.hstack([mass @ coef for mass in self._masses(rows)]) for rows in self._chunks()]
        )
        return np.asarray(totals - totals.mean(axis=1, keepdims=True))

    def transposed_product(self, values: Array) -> Array:
        centred = values - values.mean(axis=1, keepdims=True)
        total = np.zeros(self.n_columns)
        for rows in self._chunks():
            for label, mass in enumerate(self._masses(rows)):
                total += centred[rows, label] @ mass
        return total[:, None]

    def gram(self, weights: Array | None) -> Array:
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

    def contrast(self, labels: Array, offset: int) -> DenseVotes:
        """Return each member's mass on the label minus that on the class `offset` places on."""
        rivals = (labels.astype(np.intp) + offset) % self.n_classes
        if self.outputs.ndim == 2:
            own, rival = self.outputs == labels[:, None], self.outputs == rivals[:, None]
            return DenseVotes(own.view(np.int8) - rival.view(np.int8))
        rows = np.arange(self.n_rows)
        return DenseVotes(self.outputs[rows, :, labels] - self.outputs[rows, :, rivals])

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.outputs[rows], self.n_classes)

    def select(self, columns: Array) -> Self:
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
