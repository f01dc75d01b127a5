"""The classes among checked labels, and each label's code."""

from collections import Counter
from unicodedata import normalize

import numpy as np

from .._utils import Array
from ._columns import Column
from ._limits import MOST_CLASSES
from ._notes import Note, notify, quoted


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


def note_odd_labels(classes: Array) -> None:
    """A reader may leave an empty label as text, and a typist may write one label in two ways."""
    texts = [label for label in classes.tolist() if isinstance(label, str)]
    # Single letters are often classes in which case matters.
    plain = {text: normalize("NFKC", text).strip() for text in texts}
    plain = {text: key.casefold() if len(text) > 1 else key for text, key in plain.items()}
    counts = Counter(plain.values())
    if odd := [text for text, key in plain.items() if key in ("", "?") or counts[key] > 1]:
        cause = f"has labels that are blank or nearly alike, each a class of its own: {quoted(odd)}"
        notify(Note("y", cause, "Drop unlabelled rows, and write labels alike", is_minor=True))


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
