"""The classes in y: list them, refuse those that are mistakes, and number them."""

from collections import Counter
from string import ascii_lowercase
from typing import Any

import numpy as np

from .._utils._arrays import Array, PerClass, PerRow, Table
from .._utils._checks import require
from ._cells import bare, holds_no_value, is_missing, saveable
from ._columns import Column, get_columns
from ._frames import column_labels, is_numeric_matrix, take_rows
from ._limits import MOST_CLASSES
from ._notation import parse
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
            with_other_labels = spread[~is_labelled[spread]]
            columns = get_columns(take_rows(X, np.r_[rows[0], with_other_labels]))
            if _is_heading(X, columns, is_labelled):
                raise ValueError(
                    f"Row {rows[0]} is a header or a row of units, and no example: it holds "
                    f"{quoted(each.data[0] for each in columns)} and the label "
                    f"{labels[code]!r:.40}. Drop such rows, with read_csv(skiprows=...) for one."
                )


def _is_heading(X: Table, columns: list[Column], is_labelled: Array) -> bool:
    """The columns have the row in question first, and then a few with other labels."""
    cells = [each.data[0] for each in columns]
    pairs = zip(cells, column_labels(X) or (), strict=False)
    n_own_names = sum(str(cell) == str(label) for cell, label in pairs)
    if 2 * n_own_names > len(cells):
        return True

    is_blank = [is_missing(cell) or holds_no_value(cell) for cell in cells]
    # Columns that have no unit get a dash or nothing. One such cell may be merely missing.
    if len(cells) > 1 and all(is_blank) and is_labelled.sum() == 1:
        return True
    ordered = [j for j, column in enumerate(columns) if all(map(_has_an_order, column.data[1:]))]
    filled = [j for j in ordered if not is_blank[j]]
    if any(_has_an_order(cells[j]) for j in filled) or not (filled or is_labelled[0]):
        return False
    # Among nothing but categories, only the first row is suspected, if no other shares one.
    for column in get_columns(X, filled[:1] or None):
        codes, values = column.distinct
        is_alone = np.array_equal(codes == codes[is_labelled.argmax()], is_labelled)
        is_odd_category = is_labelled.sum() == 1 and len(values) < len(codes) / 20
        if not (is_alone and (filled or is_odd_category)):
            return False
    return True


def _has_an_order(cell: Any) -> bool:
    return bool(parse(cell).readings)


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
        code_of_value = [index.get(value, -1) for value in values]
        codes = np.array([*code_of_value, -1], dtype=dtype)[found]
    if unknown:
        raise ValueError(
            f"{what} holds labels that are not in classes_: {unknown[:5]}. The classes are "
            f"{classes.tolist()[:20]}."
        )
    return codes
