"""Tell rows that were copied from rows that recur because the data is discrete."""

from collections.abc import Callable

import numpy as np

from .._utils import Array, Table
from ._columns import get_columns
from ._hashes import column_words
from ._sketch import Sketch
from ._tables import is_documents, is_sparse, take_rows

_FEWEST_PATTERNS = 20
_INSPECTED_ROWS, _INSPECTED_COLUMNS = 2000, 200
# A column with more values than this is a measurement, which two rows seldom share by chance.
_FEW_VALUES = 10
_LONG_TEXT = 50


def are_copied(sketch: Sketch, get_variety: Callable[[], float]) -> bool:
    """`get_variety` gives the `variety` of some of the rows, and is seldom called."""
    totals = sketch.rows()[1]
    if len(totals) < _FEWEST_PATTERNS:
        return False
    if _too_even(sketch.counts):
        return True
    # Copies of a row have its label, where rows that merely look alike often differ in theirs.
    is_pure = len(sketch.counts) - len(totals) <= 0.05 * (totals > 1).sum()
    n_repeated = np.bincount(sketch.labels, sketch.counts > 1)
    n_patterns = np.bincount(sketch.labels)
    in_a_class = (n_patterns >= _FEWEST_PATTERNS) & (n_repeated >= n_patterns / 2)
    is_common = n_repeated.sum() >= n_patterns.sum() / 3 or in_a_class.any()
    # With about the square of their number to choose from, hardly any two should be alike.
    n_distinct = len(totals) * 2.0**64 / sketch.cut
    return bool(is_pure and is_common and get_variety() >= 1.8 * np.log(n_distinct))


def _too_even(counts: Array) -> bool:
    """Independent draws leave counts as scattered as a mixture of Poisson variables, at least."""
    if np.gcd.reduce(counts) > 1:
        return True
    # For any such mixture, Cauchy and Schwarz give c·f(c)² ≤ (c + 1)·f(c - 1)·f(c + 1), where f
    # counts the rows that came c times.
    least = int(counts.min())
    at_least, above = (counts == least).sum(), (counts == least + 1).sum()
    return bool(least > 1 and least * at_least**2 > 30 * (least + 1) * (above + 3))


def variety(X: Table) -> float:
    """Return the logarithm of the number of rows that the measurements in X could make."""
    X = take_rows(X, np.arange(0, X.shape[0], 1 + X.shape[0] // _INSPECTED_ROWS))
    if is_documents(X):
        return np.inf if np.median([len(str(text)) for text in X]) > _LONG_TEXT else 0.0
    if is_sparse(X):
        n_values = len(np.unique(X.data))
        return float(np.log(n_values) * X.nnz / X.shape[0]) if n_values > _FEW_VALUES else 0.0
    columns = get_columns(X, range(0, X.shape[1], 1 + X.shape[1] // _INSPECTED_COLUMNS))
    counts = np.array([len(np.unique(column_words(column))) for column in columns])
    return float(np.log(counts[counts > _FEW_VALUES]).sum())
