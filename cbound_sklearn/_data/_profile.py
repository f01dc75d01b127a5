"""What X was like in `fit`, to refuse a cell that is no longer written in that way.

It only refuses, and changes no prediction. So it may be made from all the rows. Each cell is judged
by itself, so that a row gets the same answer in any batch. The one exception is in
`CategoryProfile`.
"""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._utils._arrays import PerRow, Table
from .._utils._saving import saved_as
from ._cells import (
    LOCAL,
    NAIVE,
    NUMBER,
    TIME,
    UTC,
    bare,
    marks_missing,
    meaning,
    read_cell,
    saveable,
)
from ._columns import CATEGORICAL, LOOSE, Column, get_columns
from ._few_rows import category_sizes, one_row_a_group, rows_of_a_common_category
from ._field import Field
from ._frames import SomeRows, column_labels, is_numeric_matrix, is_sparse
from ._inference import infer_field
from ._notes import Note, gathering, is_muted, notify, quoted
from ._schema import Schema

_VALUES_PROBED_FOR_NAMES = 2000
# A column has few common categories if so many hold this share of its values.
FEW_CATEGORIES = 20
_SHARE_OF_COMMON_CATEGORIES = 0.95
# In so many rows, such a column would have one of them.
_ROWS_THAT_SHOW_A_CATEGORY = 20
# The two answers of a question, in the ways that they are written.
_TWO_ANSWERS: list[tuple[set[Any], set[Any]]] = [
    ({"y", "yes", "t", "true", 1}, {"n", "no", "f", "false", 0}),
    ({"m", "male"}, {"f", "female"}),
]
_RESTORE = "Restore the type and spelling that it had, or fit again"
NAMES = "names"
NO_TEXT = "no text"


def _plainly(value: Any) -> Any:
    found = meaning(value)
    return bare(found) if isinstance(found, str) else found


def kind_of_categories(values: list[Any]) -> str:
    """Return NAMES, NO_TEXT, or nothing if they are numerals or of several types."""
    n_texts = sum(isinstance(value, str) for value in values)
    if not n_texts:
        return NO_TEXT
    are_names = n_texts == len(values) and not any(
        map(read_cell, values[:_VALUES_PROBED_FOR_NAMES])
    )
    return NAMES if are_names else ""


@saved_as("category_profile")
@dataclass(frozen=True)
class CategoryProfile:
    """The categories of one column: those that the model lists, and common ones."""

    field: Field
    # The user's own steps and classifiers get X as it came, so for them any respelling counts.
    as_given: bool
    # As from `kind_of_categories`.
    kind: str
    has_missing: bool
    has_few_categories: bool
    # Respellings and marks for missing values that the rows of `fit` had too. They count as they
    # did there.
    tolerated: list[Any]

    @classmethod
    def fit(cls, column: Column, groups: PerRow | None, own: Field | None) -> Self | None:
        """`own` is how the model reads the column, if that is up to us."""
        codes, values = column.distinct
        if own is None:
            sizes = category_sizes(codes, len(values), groups)
            common = np.flatnonzero(sizes >= rows_of_a_common_category(len(column)))
            # IDs and prose have no spelling to hold on to.
            if 2 * sizes[common].sum() <= np.count_nonzero(codes >= 0):
                return None
            known = Field(CATEGORICAL, [saveable(values[code]) for code in common])
        else:
            known = _with_spellings(own, values)

        has_few_categories = _has_few_categories(known, column, groups)
        has_missing = bool((codes < 0).any())
        seen = cls(
            field=known,
            as_given=own is None,
            kind=kind_of_categories(values),
            has_missing=has_missing,
            has_few_categories=has_few_categories,
            tolerated=[],
        )
        respelled = filter(seen._is_respelled, seen._unknown(values))
        return replace(seen, tolerated=[*map(saveable, respelled), *filter(marks_missing, values)])

    @property
    def categories(self) -> list[Any]:
        return self.field.categories or []

    @cached_property
    def _respellings(self) -> set[Any]:
        """What `_plainly` makes of the categories, and of their short or long forms."""
        found = set(map(_plainly, self.categories))
        for first, second in _TWO_ANSWERS:
            if found & first and found & second and len(found - first - second) < 2:
                found |= first | second
        are_words = (isinstance(each, str) and each[1:2].islower() for each in self.categories)
        if len(self.categories) <= FEW_CATEGORIES and all(are_words):
            initials = Counter(
                category[0].casefold() for category in self.categories if category[0].isalpha()
            )
            found |= {initial for initial, count in initials.items() if count == 1}
        return found

    @cached_property
    def _lost_by_readers(self) -> list[str]:
        """Categories such as NA, which pandas reads as missing."""
        return [
            each for each in self.categories if marks_missing(each) and any(map(str.isalpha, each))
        ]

    def _unknown(self, values: Iterable[Any]) -> list[Any]:
        position = self.field.position
        n_listed = len(self.categories)
        return [value for value in values if position(value, as_given=self.as_given) > n_listed]

    def _is_respelled(self, value: Any) -> bool:
        if not isinstance(value, str) and self.kind == NAMES:
            return True
        if isinstance(value, str) and self.kind == NO_TEXT and not read_cell(value):
            return not marks_missing(value)
        return _plainly(value) in self._respellings

    def objection(self, column: Column) -> tuple[str, str] | None:
        """Return a cause and a cure."""
        codes, values = column.distinct
        if not self.has_missing and self._lost_by_readers and (codes < 0).any():
            return (
                f"had the category {quoted(self._lost_by_readers)} and no missing value in fit, "
                "and has missing values now",
                "Read the file as in fit: in pandas, keep_default_na=False keeps such text",
            )

        unknown = self._unknown(values)
        if not unknown:
            return None
        had = f"which the model does not know: it had {quoted(self.categories)}"
        respelled = [value for value in unknown if self._is_respelled(value)]
        respelled = [value for value in respelled if saveable(value) not in self.tolerated]
        if respelled:
            return f"holds {quoted(respelled)}, {had}", _RESTORE
        if self._is_replaced(column, len(unknown)):
            return (
                f"holds nothing but {quoted(unknown)}, {had}",
                f"{_RESTORE}. If they are truly new, give it a categorical type that lists the old "
                "ones too",
            )
        return None

    def _is_replaced(self, column: Column, n_unknown: int) -> bool:
        """No single row shows that all the categories were translated or renumbered."""
        if not self.has_few_categories or len(column) < _ROWS_THAT_SHOW_A_CATEGORY or n_unknown < 2:
            return False
        positions = (self.field.position(v, as_given=self.as_given) for v in column.distinct[1])
        return min(positions) >= len(self.categories) and not _declares(column, self.categories)


def _with_spellings(own: Field, values: list[Any]) -> Field:
    """An export must know the spellings of the bound rows too."""
    categories = own.categories or []
    known = set(own.spellings)
    others = (value for value in values if isinstance(value, str) and value not in known)
    positions = ((value, own.position(value)) for value in others)
    aliases = {value: categories[at] for value, at in positions if at < len(categories)}
    return replace(own, aliases=(own.aliases or {}) | aliases or None)


def _has_few_categories(known: Field, column: Column, groups: PerRow | None) -> bool:
    n_categories = len(known.categories or ())
    if n_categories > FEW_CATEGORIES:
        return False
    positions = known.positions(column)
    sizes = category_sizes(positions, n_categories, None)
    is_common = sizes >= rows_of_a_common_category(len(column))
    if groups is not None:  # a category of one group is not expected in the next
        firsts = one_row_a_group(positions, n_categories, groups)
        is_common &= np.bincount(positions[firsts], minlength=n_categories) > 1
    n_common = sizes[is_common].sum()
    return bool(
        n_common >= _SHARE_OF_COMMON_CATEGORIES * np.count_nonzero(positions != n_categories)
    )


def _declares(column: Column, categories: list[Any]) -> bool:
    declared = getattr(getattr(column.data, "to_native", list)(), "dtype", None)
    return set(categories) <= set(getattr(declared, "categories", ()))


def _holds_names(column: Column) -> bool:
    """Numbers and dates that a step of the user's parses will have new values."""
    with gathering(), suppress(TypeError, ValueError):
        probe = column.take(np.arange(min(len(column), _VALUES_PROBED_FOR_NAMES)))
        return (
            not column.is_ordered
            and infer_field(probe, None, 1, marked=False).categories is not None
        )
    return False


def type_in_words(kind: str, zone: str) -> str:
    zones = {NAIVE: " in UTC or no time zone", LOCAL: " in a local time zone"}
    words = "text or categories" if kind == CATEGORICAL else kind
    return words + zones.get(NAIVE if zone == UTC else zone, "")


def _types_in(column: Column) -> set[str]:
    """A missing value has none. Nor have lists and dicts, which are for the user's steps."""
    numbers = column.typed_numbers()
    if numbers is not None:
        kind = column.kind if column.is_ordered else NUMBER
        zone = column.zone if kind == TIME else ""
        if np.isnan(numbers).all():
            return set()
        return {type_in_words(kind, zone)}
    with suppress(TypeError):
        samples = {type(value): value for value in column.distinct[1]}.values()
        found = set()
        for value in samples:
            is_text = column.kind != LOOSE or isinstance(value, str)
            reading = None if is_text else read_cell(value)
            kind, zone = (reading.kind, reading.zone) if reading else (CATEGORICAL, "")
            found.add(type_in_words(kind, zone))
        return found
    return set()


def _objection_to_type(column: Column, fitted_type: str) -> tuple[str, str] | None:
    others = _types_in(column) - {fitted_type}
    if not others:
        return None
    cause = f"held {fitted_type} in fit, and holds {min(others)} now, as in {column.data[0]!r}"
    return cause, "Convert it back"


@saved_as("table_profile")
@dataclass(frozen=True)
class TableProfile:
    labels: list[Any] | None = None
    # By position. The types are for a model that takes X as it came.
    categories: dict[int, CategoryProfile] = field(default_factory=dict)
    types: dict[int, str] = field(default_factory=dict)
    # It is known too little to be sure, and so it only warns.
    is_unsure: bool = False

    @classmethod
    def fit(cls, X: SomeRows, groups: PerRow | None, schema: Schema | None) -> Self:
        """`schema` is how the model reads X, if that is up to us."""
        table, rows = X.uncopied()
        if len(X.shape) != 2 or is_sparse(table):
            return cls()
        if schema is not None:
            wanted = [j for j, each in schema.fields.items() if each.categories]
        elif is_numeric_matrix(table):
            wanted = []
        else:
            wanted = list(range(X.shape[1]))

        categories = {}
        types = {}
        for j, column in zip(wanted, get_columns(table, wanted), strict=True):
            if rows is not None:
                column = column.take(rows)
            if schema or _holds_names(column):
                categories[j] = CategoryProfile.fit(column, groups, schema[j] if schema else None)
                continue
            found = _types_in(column)
            if len(found) == 1:
                types[j] = found.pop()
        return cls(column_labels(table), {j: each for j, each in categories.items() if each}, types)

    @classmethod
    def of_labels(cls, X: SomeRows) -> Self:
        """For a model that has its own say about the values."""
        return cls(column_labels(X.uncopied()[0]))

    def compare(self, X: Table) -> None:
        if not (self.categories or self.types) or len(X.shape) != 2 or is_sparse(X) or is_muted():
            return
        watched = [*self.categories, *self.types]
        for j, column in zip(watched, get_columns(X, watched), strict=True):
            if j in self.categories:
                objection = self.categories[j].objection(column)
            else:
                objection = _objection_to_type(column, self.types[j])
            if objection:
                notify(Note(column.name, *objection, is_refusal=not self.is_unsure))
