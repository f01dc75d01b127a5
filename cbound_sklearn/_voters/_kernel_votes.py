"""The matrix of a kernel between rows and anchors, after one constant column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils.extmath import row_norms

from .._data._frames import is_sparse, stack_rows
from .._linear._matrices import BlockVotes
from .._utils._arrays import Array, Positions, Table, row_chunks

_KEPT_ENTRIES = 1 << 24


@dataclass(frozen=True)
class Kernel:
    anchors: Table
    kernel: str | Callable[[Any, Any], Array]
    gamma: float
    degree: int

    def similarities(self, X: Table, anchors: Table) -> Array:
        """Return the kernel with some of the anchors, scaled to lie in or near [-1, 1]."""
        if callable(self.kernel):
            values: Any = self.kernel(X, anchors)
            return np.asarray(values.toarray() if is_sparse(values) else values)
        options = {
            "gamma": self.gamma,
            "degree": self.degree,
            "coef0": float(self.kernel == "poly"),
        }
        values = pairwise_kernels(X, anchors, self.kernel, filter_params=True, **options)
        if self.kernel in ("rbf", "laplacian"):
            return np.asarray(2 * values - 1)
        if self.kernel == "poly":
            row_bases = self.gamma * row_norms(X, squared=True) + 1
            anchor_bases = self.gamma * row_norms(anchors, squared=True) + 1
            values /= np.outer(row_bases, anchor_bases) ** (self.degree / 2)
        elif self.kernel == "linear":
            values /= row_norms(self.anchors, squared=True).max() or 1.0
        return np.asarray(values)


class KernelVotes(BlockVotes):
    """Entries are computed again on each pass, unless they are few enough to keep."""

    def __init__(self, inputs: Table, kernel: Kernel, columns: Positions) -> None:
        self.inputs = inputs
        self.kernel = kernel
        self.columns = columns
        self.n_rows = inputs.shape[0]
        self.n_columns = len(columns)

    def _block(self, rows: slice) -> Array:
        if self.n_rows * self.n_columns <= _KEPT_ENTRIES:
            return self._whole[rows]
        return self._computed(self.inputs[rows])

    @cached_property
    def _whole(self) -> Array:
        return self._computed(self.inputs)

    def _computed(self, X: Table) -> Array:
        block = np.ones((X.shape[0], self.n_columns))
        anchors = self.kernel.anchors[self.columns[self.columns > 0] - 1]
        if not X.shape[0] or not anchors.shape[0]:
            return block
        for rows in row_chunks(X.shape[0], 1024):
            values = self.kernel.similarities(X[rows].astype(np.float64), anchors)
            if np.isnan(values).any():
                raise ValueError("The kernel gave NaN: scale the features, or check the kernel.")
            np.clip(values, -1, 1, out=block[rows, -anchors.shape[0] :])
        return block

    def take(self, rows: Positions | slice) -> Self:
        return type(self)(self.inputs[rows], self.kernel, self.columns)

    def select(self, columns: Positions) -> Self:
        return type(self)(self.inputs, self.kernel, self.columns[columns])

    def stack(self, others: Sequence[Self]) -> Self:
        inputs = stack_rows([part.inputs for part in (self, *others)])
        return type(self)(inputs, self.kernel, self.columns)
