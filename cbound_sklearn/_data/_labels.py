"""The classes among checked labels, and each label's code."""

from collections import Counter
from operator import eq
from string import ascii_lowercase

import numpy as np

from .._utils import Array, Table
from ._cells import bare, holds_no_value, is_missing
from ._columns import Column, get_columns
from ._limits import MOST_CLASSES
from ._notation import parse
from ._notes import quoted
from ._tables import column_labels, is_numeric_matrix, take_rows


def distinct_labels(y: Array) -> Array:
    if y.dtype == object:
        return np.array(sorted(set(y)), dtype=object)
    if y.dtype.kind in "iu" and len(y) and y.min() >= 0 and y.max() < 1 << 16:
        return np.flatnonzero(np.bincount(y.astype(np.intp, copy=False))).astype(y.dtype)
    return np.unique(y)


def require_classes(classes: Array) -> None:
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


def refuse_odd_labels(classes: Array) -> None:
    """A reader may leave an empty label as text, and a typist may write one label in two ways."""
    keys = {label: bare(label) for label in classes.tolist() if isinstance(label, str)}
    # More single letters than an alphabet has are classes in which case matters.
    if sum(len(text) == 1 for text in keys) > len(ascii_lowercase):
        return
    counts = Counter(keys.values())
    is_punctuation = not all(key[:1].isalnum() for key in counts.keys() - {"?", ""})
    blank = ("", "nan", "<na>", "#n/a", "" if is_punctuation else "?")
    if odd := [text for text, key in keys.items() if key in blank or counts[key] > 1]:
        raise ValueError(
            f"y has labels that are blank, or differ only in case, spaces or stops: {quoted(odd)}. "
            "Drop the unlabelled rows and write each label in one way, or number the classes."
        )


def refuse_headings(X: Table, y: Array, weights: Array | None) -> None:
    """A row of names or units has a label of its own, and words where other rows have numbers."""
    if y.dtype.kind not in "OU" or len(X.shape) != 2 or is_numeric_matrix(X):
        return
    codes, labels = Column("y", y).distinct
    counts, spread = np.bincount(codes), np.linspace(0, len(y) - 1, 9, dtype=np.intp)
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
    ordered = [j for j, each in enumerate(columns) if all(parse(v).readings for v in each.data[1:])]
    filled = [j for j in ordered if not (is_missing(cells[j]) or holds_no_value(cells[j]))]
    if any(parse(cells[j]).readings for j in filled) or not (filled or is_labelled[0]):
        return False
    # Among nothing but levels, only the first row is suspected, if it shares none with any other.
    for column in get_columns(X, filled[:1] or None):
        codes, values = column.distinct
        is_alone = np.array_equal(codes == codes[is_labelled.argmax()], is_labelled)
        if not is_alone or not (
            filled or (is_labelled.sum() == 1 and len(values) < len(codes) / 20)
        ):
            return False
    return True


def encode_labels(y: Array, classes: Array, what: str = "y") -> Array:
    """Return each label's index in `classes`, in the smallest type that holds it."""
    dtype = np.min_scalar_type(-len(classes))
    if y.dtype.kind in "biuf" and classes.dtype.kind in "biuf":
        codes = np.minimum(np.searchsorted(classes, y), len(classes) - 1).astype(dtype)
        unknown = np.unique(y[classes[codes] != y]).tolist()
    else:
        found, values = Column(what, y).distinct
        index = {label: code for code, label in enumerate(classes.tolist())}
        gaps = [None] if (found < 0).any() else []
        unknown = [value for value in values if value not in index] + gaps
        codes = np.array([*(index.get(value, -1) for value in values), -1], dtype=dtype)[found]
    if unknown:
        raise ValueError(
            f"{what} holds labels that are not in classes_: {unknown[:5]}. The classes are "
            f"{classes.tolist()[:20]}."
        )
    return codes
