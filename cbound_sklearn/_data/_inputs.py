"""Validation of X, y, weights and groups. Nothing here changes the user's objects."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import eq
from string import ascii_lowercase
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array, column_or_1d

from .._utils._arrays import Array, PerClass, PerRow, Positions, Table
from .._utils._checks import require
from ._cells import bare, holds_no_value, is_missing, marks_missing, parse, saveable
from ._columns import Column, get_columns
from ._frames import (
    MOST_CLASSES,
    MOST_COLUMNS,
    SomeRows,
    column_labels,
    is_frame,
    is_numeric_matrix,
    is_series,
    is_sparse,
    take_rows,
)
from ._notes import quoted


def distinct_labels(y: PerRow) -> PerClass:
    if y.dtype == object:
        return np.array(sorted(set(y)), dtype=object)
    if y.dtype.kind in "iu" and len(y) and y.min() >= 0 and y.max() < 1 << 16:
        return np.flatnonzero(np.bincount(y.astype(np.intp, copy=False))).astype(y.dtype)
    return np.unique(y)


def require_classes(classes: PerClass) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {classes.tolist()}, in the rows of positive weight: a "
            "classifier needs at least two."
        )
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} distinct labels, and the limit is {MOST_CLASSES:,} classes. "
            "If it is an ID or a quantity, pass the column of classes in its place."
        )


def find_event(labels: list[Any], pos_label: Any, setting: str | None) -> int:
    """Return the position of the class that scales, targets, reasons and fairness gaps are about.

    Of two numbers it is by default the greater, but "good" sorts after "bad". So text needs a
    `pos_label` wherever the result would not say which class it took. `setting` shows the call.
    """
    labels = list(map(saveable, labels))
    if pos_label is not None:
        label = None
        if np.ndim(pos_label) == 0:
            label = saveable(np.asarray(pos_label).item())
        require(label in labels, "pos_label", pos_label, f"one of the classes {labels[:20]}")
        return labels.index(label)
    if setting is not None and isinstance(labels[1], str):
        raise ValueError(
            f"The labels {labels[0]!r} and {labels[1]!r} are text, so they do not say which is the "
            f"event. Name it with pos_label, as in {setting.format(repr(labels[0]))}."
        )
    return 1


def refuse_odd_labels(classes: PerClass) -> None:
    """A reader may leave an empty label as text, and a typist may write one label in two ways."""
    keys = {label: bare(label) for label in classes.tolist() if isinstance(label, str)}
    # More single letters than an alphabet has are classes in which case matters.
    if sum(len(text) == 1 for text in keys) > len(ascii_lowercase):
        return
    counts = Counter(keys.values())
    is_punctuation = not all(key[:1].isalnum() for key in counts.keys() - {"?", ""})
    blank = ("", "nan", "<na>", "#n/a", "" if is_punctuation else "?")
    odd = [text for text, key in keys.items() if key in blank or counts[key] > 1]
    if odd:
        raise ValueError(
            f"y has labels that are blank, or differ only in case, spaces or stops: {quoted(odd)}. "
            "Drop the unlabelled rows and write each label in one way, or number the classes."
        )


def refuse_headings(X: Table, y: PerRow, weights: PerRow | None) -> None:
    """A row of names or units has a label of its own, and words where other rows have numbers."""
    if y.dtype.kind not in "OU" or len(X.shape) != 2 or is_numeric_matrix(X):
        return
    codes, labels = Column("y", y).distinct
    counts = np.bincount(codes)
    spread = np.linspace(0, len(y) - 1, 9, dtype=np.intp)
    for code in np.argsort(counts, kind="stable")[:3]:
        is_labelled = codes == code
        rows = np.flatnonzero(is_labelled if weights is None else is_labelled & (weights > 0))
        if 0 < len(rows) <= min(1 + len(y) // 10, len(y) - 3):
            columns = get_columns(take_rows(X, np.r_[rows[0], spread[~is_labelled[spread]]]))
            if _is_heading(X, columns, is_labelled):
                raise ValueError(
                    f"Row {rows[0]} is a header or a row of units, and no example: it holds "
                    f"{quoted(each.data[0] for each in columns)} and the label "
                    f"{labels[code]!r:.40}. Drop such rows, with read_csv(skiprows=...) for one."
                )


def _is_heading(X: Table, columns: list[Column], is_labelled: Array) -> bool:
    """The columns have the row in question first, and then a few with other labels."""
    cells = [each.data[0] for each in columns]
    if 2 * sum(map(eq, map(str, cells), map(str, column_labels(X) or ()))) > len(cells):
        return True
    is_blank = [is_missing(cell) or holds_no_value(cell) for cell in cells]
    # Columns that have no unit get a dash or nothing. With one cell, that may be a mere missing
    # value.
    if len(cells) > 1 and all(is_blank) and is_labelled.sum() == 1:
        return True
    ordered = [j for j, each in enumerate(columns) if all(parse(v).readings for v in each.data[1:])]
    filled = [j for j in ordered if not is_blank[j]]
    if any(parse(cells[j]).readings for j in filled) or not (filled or is_labelled[0]):
        return False
    # Among nothing but categories, only the first row is suspected, if it shares none with any
    # other.
    for column in get_columns(X, filled[:1] or None):
        codes, values = column.distinct
        is_alone = np.array_equal(codes == codes[is_labelled.argmax()], is_labelled)
        if not is_alone or not (
            filled or (is_labelled.sum() == 1 and len(values) < len(codes) / 20)
        ):
            return False
    return True


def encode_labels(y: PerRow, classes: PerClass, what: str = "y") -> PerRow:
    """Return each label's index in `classes`, in the smallest type that holds it."""
    dtype = np.min_scalar_type(-len(classes))
    if y.dtype.kind in "biuf" and classes.dtype.kind in "biuf":
        codes = np.minimum(np.searchsorted(classes, y), len(classes) - 1).astype(dtype)
        unknown = np.unique(y[classes[codes] != y]).tolist()
    else:
        found, values = Column(what, y).distinct
        index = {label: code for code, label in enumerate(classes.tolist())}
        missing = [None] if (found < 0).any() else []
        unknown = [value for value in values if value not in index] + missing
        codes = np.array([*(index.get(value, -1) for value in values), -1], dtype=dtype)[found]
    if unknown:
        raise ValueError(
            f"{what} holds labels that are not in classes_: {unknown[:5]}. The classes are "
            f"{classes.tolist()[:20]}."
        )
    return codes


_LONG_LABEL = 100


def check_table(
    X: Table, *, allow_empty: bool = False, documents: bool = False, tensors: bool = False
) -> Table:
    """Return X as a frame, a canonical CSR matrix or a 2-D array, with its values untouched.

    With `documents`, X may also have one text or other object for each row, and no columns.
    With `tensors`, it may be an array with more axes, such as one of images.
    """
    if documents and (found := _as_documents(X)) is not None:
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
    return known, check_target(y[known], len(known)) if len(known) else classes[:0]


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
