"""Feature matrices that are multiplied a block of rows at a time."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from .._utils import Array, row_chunks
from ._matrix import FeatureMatrix

_BLOCK_ENTRIES = 1 << 20


class BlockVotes(FeatureMatrix):
    def _block(self, rows: slice) -> Array:
        raise NotImplementedError

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        for rows in row_chunks(self.n_rows, _BLOCK_ENTRIES // self.n_columns):
            yield rows, np.asarray(self._block(rows), dtype=np.float64)

    def product(self, coef: Array) -> Array:
        return np.concatenate([block @ coef for _, block in self._blocks()])

    def transposed_product(self, values: Array) -> Array:
        return np.asarray(sum(block.T @ values[rows] for rows, block in self._blocks()))

    def gram(self, weights: Array | None) -> Array:
        total = np.zeros((self.n_columns, self.n_columns))
        for rows, block in self._blocks():
            scaled = block if weights is None else block * np.sqrt(weights[rows])[:, None]
            total += scaled.T @ scaled
        return total

    def to_array(self) -> Array:
        return np.array(self._block(slice(0, self.n_rows)), dtype=np.float64)

    def squared_product(self, coef: Array) -> Array:
        return np.concatenate([np.square(block) @ coef for _, block in self._blocks()])

    def diagonal_blocks(self, weights: Array | None) -> list[tuple[Array, Array]]:
        weights = np.ones(self.n_rows) if weights is None else weights
        diagonal = np.asarray(sum(weights[rows] @ block**2 for rows, block in self._blocks()))
        return [(np.arange(self.n_columns)[:, None], diagonal[:, None, None])]


class DenseVotes(BlockVotes):
    """Entries held in an array of any real type; hard votes take one byte each."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self.n_rows, self.n_columns = values.shape

    def _block(self, rows: slice) -> Array:
        return self.values[rows]

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.values[rows])

    def select(self, columns: Array) -> Self:
        return type(self)(self.values[:, columns])

    def stack(self, others: Sequence[Self]) -> Self:
        return type(self)(np.concatenate([part.values for part in (self, *others)]))
