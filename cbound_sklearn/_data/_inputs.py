"""Validation of X, y, weights and groups. Nothing here changes the user's objects."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array, column_or_1d

from .._utils._arrays import Array, PerClass, PerRow, Positions, Table
from ._cells import is_missing, marks_missing
from ._columns import Column
from ._frames import SomeRows, is_frame, is_series, is_sparse
from ._labels import refuse_headings
from ._limits import MOST_COLUMNS

_LONG_LABEL = 100


def check_table(
    X: Table, *, allow_empty: bool = False, documents: bool = False, tensors: bool = False
) -> Table:
    """Return X as a frame, a canonical CSR matrix or a 2-D array, with its values untouched.

    With `documents`, X may also have one text or other object for each row, and no columns.
    With `tensors`, it may be an array with more axes, such as one of images.
    """
    found = _as_documents(X) if documents else None
    if found is not None:
        return found
    if is_frame(X):
        if not X.shape[1] or not (X.shape[0] or allow_empty):
            raise ValueError(f"X has shape {X.shape}: at least one row and column are required.")
        return X
    if isinstance(X, list | tuple):
        X = _as_array(X)
    elif isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame):
        raise TypeError(f"X is a lazy {type(X).__name__}: collect it into a data frame first.")
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(object if X.dtype.kind in "OUS" else np.float64), np.nan)
    if is_sparse(X) and X.shape[-1] > MOST_COLUMNS:
        raise ValueError(
            f"X has {X.shape[-1]:,} columns, and the limit is {MOST_COLUMNS:,}. Drop the empty "
            "ones, or hash them into fewer."
        )

    # scikit-learn's check changes the warning filters, which is not safe on threads.
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biufO":
        return X
    X = check_array(
        X,
        accept_sparse="csr",
        dtype=None,
        allow_nd=tensors,
        ensure_all_finite=False,
        ensure_min_samples=0 if allow_empty else 1,
        input_name="X",
    )
    if is_sparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _as_documents(X: Table) -> Table | None:
    if isinstance(X, list | tuple):
        cells = np.fromiter(X, dtype=object, count=len(X))
    elif is_series(X) or (isinstance(X, np.ndarray) and X.ndim == 1):
        cells = np.asarray(X)
    else:
        return None
    if not any(isinstance(cell, str | bytes | Mapping) for cell in cells):
        return None
    return X if is_series(X) and hasattr(X, "shape") else cells


def _as_array(values: list[Any] | tuple[Any, ...]) -> Array:
    """Left to NumPy, numbers beside text become text, and every cell as wide as the longest."""
    cells = np.array(values, dtype=object)
    has_text = any(issubclass(kind, str | bytes) for kind in set(map(type, cells.flat)))
    return cells if has_text else np.asarray(values)


def as_vector(values: Any) -> Array:
    if type(values) is np.ndarray:
        return values
    if np.ma.is_masked(values):
        return np.array(values.tolist(), dtype=object)  # with None for each masked cell
    series = nw.from_native(values, series_only=True, pass_through=True)
    # Arrow's own conversion fills the missing values of a dictionary column with one of its
    # categories.
    if isinstance(series, nw.Series) and series.dtype == nw.Categorical and series.null_count():
        return np.array(series.to_list(), dtype=object)
    return np.asarray(values)


def check_target(y: Any, n_rows: int) -> Array:
    """Return y as a 1-D array of class labels."""
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    if isinstance(y, list | tuple) and not all(isinstance(label, str) for label in y):
        y = _as_array(y)
    elif isinstance(y, list | tuple) and max(map(len, y), default=0) > _LONG_LABEL:
        y = np.array(y, dtype=object)
    if not is_sparse(y):
        y = as_vector(y)
    if y.ndim != 1 or y.dtype.kind == "c":
        y = column_or_1d(y, warn=True)

    _require_length("y", y, n_rows)
    if y.dtype == object:
        distinct = set(y)
        has_missing = any(map(is_missing, distinct))
    else:
        has_missing = y.dtype.kind == "f" and not np.isfinite(y).all()
    if has_missing:
        row = next(i for i, it in enumerate(y) if is_missing(it) or it in (np.inf, -np.inf))
        raise ValueError(
            f"Input y contains NaN, infinity or missing labels, first in row {row}: drop or label "
            "those rows."
        )
    if y.dtype == object and not all(isinstance(label, str) for label in distinct):
        if any(isinstance(label, str) for label in distinct):
            row = next(i for i, label in enumerate(y) if isinstance(label, str))
            raise ValueError(
                f"y mixes text labels, such as {y[row]!r:.40} in row {row}, with other types: drop "
                "those rows, or convert the labels to one type."
            )
        y = np.array(y.tolist())
    if y.dtype.kind == "f" and (y != np.floor(y)).any():
        raise ValueError("Unknown label type: continuous. y must hold class labels.")
    if y.ndim > 1 or (y.dtype == object and n_rows and not isinstance(y[0], str)):
        raise ValueError("Unknown label type: unknown. y must hold class labels.")
    return np.asarray(y)


def check_partial_target(y: Any, n_rows: int, classes: PerClass) -> tuple[Array, Array]:
    """Return the rows whose label is known, and their labels. A blank one is not known."""
    if y is None:
        return np.zeros(0, dtype=np.intp), classes[:0]
    if isinstance(y, list | tuple):
        y = np.array(y, dtype=object)
    else:
        y = as_vector(y)
    if y.ndim != 1:
        y = column_or_1d(y)

    _require_length("y", y, n_rows)
    codes, values = Column("y", y).distinct
    is_blank = [marks_missing(each) and each not in classes.tolist() for each in values]
    known = np.flatnonzero(~np.array([*is_blank, True])[codes])
    if not len(known):
        return known, classes[:0]
    return known, check_target(y[known], len(known))


def check_weights(sample_weight: Any, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = np.asarray(as_vector(sample_weight), dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    _require_length("sample_weight", weights, n_rows)
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise ValueError("sample_weight must be finite and not negative.")
    return weights


def check_groups(groups: Any, n_rows: int) -> Array | None:
    """Return a code for each row's group, or None if no two rows are related."""
    if groups is None:
        return None
    groups = as_vector(groups)
    _require_length("groups", groups, n_rows)
    codes, distinct = Column("groups", groups).distinct
    if (codes < 0).any():
        raise ValueError("groups has missing values: every row must belong to a group.")
    return codes if len(distinct) < n_rows else None


def _require_length(name: str, values: Array, n_rows: int) -> None:
    if values.shape != (n_rows,):
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows, "
            f"so {name} must have shape ({n_rows},), but it has shape {values.shape}."
        )


@dataclass(frozen=True)
class Data:
    """Checked training data. `kept` lists the rows of X that the other fields describe."""

    X: Table
    y: PerRow
    sample_weight: PerRow | None
    groups: PerRow | None
    kept: Positions | None
    # Fit parameters for members and steps, about all rows of X.
    params: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The user has said which rows are related, if only that none are.
    has_groups: bool = False

    @classmethod
    def check(
        cls,
        X: Table,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        partial: bool = False,
        documents: bool = False,
        tensors: bool = False,
    ) -> "Data":
        """Validate the inputs and drop rows of zero weight. A `partial` share may have no rows."""
        X = check_table(X, allow_empty=partial, documents=documents, tensors=tensors)
        n_rows = X.shape[0]
        has_groups = groups is not None
        y = check_target(y, n_rows)
        groups = check_groups(groups, n_rows)
        weights = check_weights(sample_weight, n_rows)
        refuse_headings(X, y, weights)
        if weights is None or weights.all():
            return cls(X, y, weights, groups, None, has_groups=has_groups)

        kept = np.flatnonzero(weights)
        if not (len(kept) or partial):
            raise ValueError("sample_weight is zero for every row: at least one must be positive.")
        groups = None if groups is None else groups[kept]
        return cls(X, y[kept], weights[kept], groups, kept, has_groups=has_groups)

    @property
    def rows(self) -> SomeRows:
        return SomeRows(self.X, self.kept)

    def rows_of_X(self, rows: Positions) -> Array:
        return rows if self.kept is None else self.kept[rows]
