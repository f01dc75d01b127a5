"""Type names shared by every layer."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
# What users pass as X: an array, a sparse matrix, or any frame that narwhals reads.
Table = Any
