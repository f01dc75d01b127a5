"""Arrays and their rows: names for their shapes, random draws and chunks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# A float holds every integer up to this one.
LARGEST_EXACT_INTEGER = 1 << 53

Array = NDArray[Any]
# An annotation states the shape of an array by one of these names, where one fits.
PerRow = Array  # (n_rows,). Labels, predictions and groups are codes from 0.
PerClass = Array  # (n_classes,)
PerColumn = Array  # (n_columns,), of a vote matrix
PerVoter = Array  # (n_voters,). A column can stand for several voters: see `Layout`.
Positions = Array  # (n_chosen,), of rows or columns
Scores = Array  # (n_rows, n_scores), with one score for two classes and else one for each
Coef = Array  # (n_columns, n_scores), or (n_columns, 1) if each column votes for all classes
BinCodes = Array  # (n_features, n_rows), a byte each
# What users pass as X: an array, a sparse matrix, or any frame that narwhals reads.
Table = Any


def row_chunks(n_rows: int, size: int) -> list[slice]:
    """Return slices that cover the rows; one empty slice if there are none."""
    size = max(size, 1)
    return [slice(start, min(start + size, n_rows)) for start in range(0, max(n_rows, 1), size)]


def draw(n_rows: int, n_drawn: int, rng: np.random.Generator) -> Positions:
    """Return distinct row numbers at random, in order."""
    return np.sort(rng.choice(n_rows, n_drawn, replace=False, shuffle=False))


def narrowed(whole_numbers: Array) -> Array:
    """Return them in the smallest type that holds them. None may be negative."""
    return whole_numbers.astype(np.min_scalar_type(whole_numbers.max(initial=0)))
