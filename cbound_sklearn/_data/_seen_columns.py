"""What X was like in `fit`, to refuse a table that is no longer written in that way.

It only warns or refuses, and changes no prediction. So it may be made from all the rows.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress, zip_longest
from typing import Any, Self

import numpy as np
from scipy.special import bdtrc
from sklearn.utils.validation import validate_data

from .._utils import Array, PerRow, Table, saved_as
from ._cells import LOCAL, NAIVE, UTC, folded, marks_a_gap, meaning, read_cell
from ._columns import CATEGORY, LOOSE, Column, as_float_matrix, get_columns
from ._frames import (
    MOST_BINS,
    Note,
    SomeRows,
    column_labels,
    gathering,
    is_documents,
    is_frame,
    is_muted,
    is_numeric_matrix,
    is_sparse,
    notify,
    quoted,
    read_once,
    take_rows,
)
from ._schema import Field, Schema, declared_field, frequent_levels, infer_field

_FITTED_ROWS, _FITTED_VALUES, _COMPARED_ROWS, _FEW_ROWS = 100_000, 1_000_000, 2000, 20
_MOST_SPELLINGS = 1000
# So many rows may have a new level before it is more than the ordinary turnover.
_NEW_LEVELS = 0.05
_UNUSUAL, _NO_CHANCE = 0.05, 1e-6
_IF_TRULY_NEW = ". If they are truly new, give it a categorical type that lists the old ones too"


@saved_as("outline")
@dataclass(frozen=True)
class SeenColumns:
    labels: list[Any] | None = None
    # By position: the levels, or for a model that takes X `as_given` also the type.
    fields: dict[int, Field] = field(default_factory=dict)
    # The user's own steps and classifiers get X as it came, so for them any respelling counts.
    as_given: bool = False
    gap_shares: Array | None = None
    # Of each level of a field, and last of its gaps.
    shares: dict[int, Array] = field(default_factory=dict)
    # If their number is not known, nothing is sure enough to refuse, and it only warns.
    n_rows: int = 0

    @classmethod
    def fit(cls, X: SomeRows, groups: PerRow | None, schema: Schema | None) -> Self:
        """`schema` is how the model reads X, if that is up to us."""
        if len(X.shape) != 2 or is_sparse(X.uncopied()[0]):
            return cls()
        if schema is None:
            wanted = [] if is_numeric_matrix(X.uncopied()[0]) else list(range(X.shape[1]))
        else:
            wanted = [j for j, each in schema.fields.items() if each.levels]
        # Gaps show in a few rows, where it takes many to meet every level.
        least = _FITTED_ROWS // 10 if wanted else _FEW_ROWS
        rows = _spread(X, min(max(_FITTED_VALUES // X.shape[1], least), _FITTED_ROWS))
        some, fields, shares = (X if rows is None else X.part(rows)).copy(), {}, {}
        groups = None if groups is None else take_rows(groups, rows)
        for j, column in zip(wanted, get_columns(some, wanted), strict=True):
            found = Field(CATEGORY) if schema else _as_it_is(column)
            if found and found.kind == CATEGORY and (schema or _holds_names(column)):
                found = _spellings(column, groups, schema[j] if schema else None)
                shares[j] = _tally(column, found, not schema)[1][:-1] / len(column)
            if found:
                fields[j] = found
        labels, gaps = column_labels(some), _gap_shares(some)
        return cls(labels, fields, schema is None, gaps, shares, some.shape[0])

    @classmethod
    def of_labels(cls, X: SomeRows) -> Self:
        """For a model that has its own say about the values."""
        return cls(column_labels(X.uncopied()[0]))

    def compare(self, X: Table) -> None:
        if len(X.shape) != 2 or not X.shape[0] or is_sparse(X) or is_muted():
            return
        if self.gap_shares is not None and X.shape[0] >= _FEW_ROWS:
            self._compare_gaps(X, self.gap_shares)
        if not self.fields:
            return
        some = take_rows(X, _spread(X, _COMPARED_ROWS))
        for j, column in zip(self.fields, get_columns(some, list(self.fields)), strict=True):
            if (known := self.fields[j]).levels:
                self._compare_levels(column, known, j)
            elif self.as_given and not known.unlisted and (now := _as_it_is(column)):
                cause = f"held {_type(known)} in fit, and holds {_type(now)} now"
                if _type(now) != _type(known):
                    self._say(column, f"{cause}, as in {column.data[0]!r}", "Convert it back", True)

    def _say(self, column: Column, cause: str, cure: str, is_wrong: Any) -> None:
        notify(Note(column.name, cause, cure, bool(is_wrong and self.n_rows)))

    def _compare_gaps(self, X: Table, shares: Array) -> None:
        n_rows, first = X.shape[0], as_float_matrix(take_rows(X, slice(1)))
        if is_numeric_matrix(first):
            is_gap = np.isnan(first[0])
        else:
            is_gap = np.array([_gaps(column)[0] for column in get_columns(first)])
        suspects = np.flatnonzero(is_gap & (shares < _NO_CHANCE ** (1 / n_rows))).tolist()
        for j, column in zip(suspects, get_columns(X, suspects), strict=True):
            if (self.fields.get(j, Field()).unlisted or 0) < 0.5 and _gaps(column).all():
                cause = (
                    f"is missing on all {n_rows:,} rows, as in {str(column.data[0])!r}, and was on "
                    f"{shares[j]:.1%} of them in fit"
                )
                # Fewer may be just the rows that lack it, picked out of such a table.
                is_lost = n_rows > 3 * shares[j] * max(self.n_rows, n_rows / 30)
                self._say(column, cause, "Restore its values, or fit again without it", is_lost)

    def _compare_levels(self, column: Column, known: Field, j: int) -> None:
        (new, counts), levels = _tally(column, known, self.as_given), known.levels or []
        n_gaps, n_new, is_absent = counts[-2], counts[-1], counts[:-2] == 0
        if not (n_gaps or n_new):
            return
        # Of very many levels, the first show as well as all how they are written.
        levels = levels[: _MOST_SPELLINGS + MOST_BINS]
        absent, shares = [*compress(levels, is_absent)], self.shares.get(j, 0 * counts[1:])
        chance = self._chance(n_gaps, len(column), shares[-1])
        marks = [*filter(marks_a_gap, absent)]
        if marks and chance < (_NO_CHANCE if shares[-1] or not self.n_rows else _UNUSUAL):
            cause = f"had the level {quoted(marks)} in fit, and has gaps in its place now"
            cure = "Read the file as in fit: in pandas, keep_default_na=False keeps such text"
            self._say(column, cause, cure, True)
        if not new:
            return
        unlisted = 0.5 if known.unlisted is None else known.unlisted
        chance = self._chance(n_new, len(column), unlisted)
        are_many = self._chance(n_new, len(column), unlisted, _NEW_LEVELS) < _NO_CHANCE
        is_unusual = are_many or (chance < _UNUSUAL and not unlisted)
        suspects = levels if chance < _NO_CHANCE else absent if chance < _UNUSUAL else []
        mean_the_same = bool({*map(meaning, new)} & {*map(meaning, levels)})
        is_respelled = (
            _have_another_type(new, levels)
            or any(_may_be(value, level) for value in new[:_FEW_ROWS] for level in suspects)
            or (is_absent.all() and (mean_the_same or (is_unusual and len(levels) == 2)))
            # They have taken the place of levels that should be here.
            or (are_many and len(column) * shares[:-1][is_absent].sum() > n_new / 2)
        )
        if is_unusual or is_respelled or mean_the_same:
            cause = f"holds {quoted(new)}, which the model does not know: it had {quoted(levels)}"
            is_wrong = is_respelled and not _declares(column, levels)
            cure = "Restore the type and spelling that it had, or fit again"
            self._say(column, cause, cure + _IF_TRULY_NEW * bool(is_wrong), is_wrong)

    def _chance(self, count: int, n_rows: int, share: float, slack: float = 0.0) -> float:
        """Of so many such rows or more, if the batch is like a table that had this share."""
        usual = 1.5 * share + (slack or (2 / self.n_rows if self.n_rows else _NEW_LEVELS))
        return float(bdtrc(count - 1, n_rows, min(usual, 1.0)))


def _spread(X: Table, limit: int) -> Array | None:
    return np.linspace(0, X.shape[0] - 1, limit, dtype=np.intp) if X.shape[0] > limit else None


def _tally(column: Column, known: Field, as_given: bool) -> tuple[list[Any], Array]:
    """Return its unknown values, and the rows with each level, a gap, and an unknown value."""
    (codes, values), gap = column.distinct, len(known.levels or ())
    found = [known.position(value, as_given=as_given) for value in values]
    new = [value for value, position in zip(values, found, strict=True) if position > gap]
    return new, np.bincount(np.array([*found, gap])[codes], minlength=gap + 2)


def _gaps(column: Column) -> Array:
    if (numbers := column.numbers() if column.is_ordered else column.boxed_numbers) is not None:
        return np.asarray(np.isnan(numbers))
    with suppress(TypeError):  # lists and dicts are for the user's steps to understand
        codes, values = column.distinct
        return np.array([*map(marks_a_gap, values), True])[codes]
    return np.zeros(1, dtype=bool)


def _gap_shares(X: Table) -> Array:
    if is_numeric_matrix(matrix := as_float_matrix(X)):
        return np.asarray(np.isnan(matrix).mean(axis=0))
    return np.array([_gaps(column).mean() for column in get_columns(X)])


def _as_it_is(column: Column) -> Field | None:
    if column.is_ordered:
        return None if _gaps(column).all() else declared_field(column)
    with suppress(TypeError):
        if not (values := column.distinct[1]):
            return None
        is_text = column.kind != LOOSE or any(isinstance(value, str) for value in values)
        reading = None if is_text else read_cell(values[0])
        return Field(reading.kind, zone=reading.zone) if reading else Field(CATEGORY)
    return None


def _holds_names(column: Column) -> bool:
    """Numbers and dates that a step of the user's parses will have new values."""
    with gathering(), suppress(ValueError):
        probe = column.take(np.arange(min(len(column), _COMPARED_ROWS)))
        return infer_field(probe, None, 1, marked=False).levels is not None
    return False


def _spellings(column: Column, groups: PerRow | None, own: Field | None) -> Field:
    """`own` is how the model reads the column. It may list levels that these rows lack."""
    if own and len(own.levels or ()) > _MOST_SPELLINGS:  # it was made from all the prior rows
        found = own
    else:
        found = frequent_levels(column, None, _MOST_SPELLINGS, trim=bool(own), fold=bool(own))
        levels = found.levels or []
        others = [each for each in (own and own.levels) or () if found.position(each) > len(levels)]
        found = replace(found, levels=levels + others)
    if groups is not None:  # a new group brings new levels as often as one group has its own
        codes = column.distinct[0] + 1
        n_groups = np.bincount(np.unique(np.c_[codes, groups], axis=0)[:, 0])
        found = replace(found, unlisted=max(found.unlisted or 0, (n_groups[codes] == 1).mean()))
    # IDs and prose have no spelling to hold on to, and do not belong in a model.
    return found if (found.unlisted or 0) < 0.5 else Field(CATEGORY, unlisted=1.0)


def _type(known: Field) -> str:
    zones = {NAIVE: " in UTC or no time zone", LOCAL: " in a local time zone"}
    kind = "text or categories" if known.kind == CATEGORY else known.kind
    return kind + zones.get(NAIVE if known.zone == UTC else known.zone, "")


def _have_another_type(new: list[Any], levels: list[Any]) -> bool:
    """One row cannot show a change of spelling, but it can show a change of type."""
    then, now = ({isinstance(each, str) for each in side} for side in (levels, new))
    if then & now:
        return False
    then, now = ({isinstance(meaning(each), str) for each in side} for side in (levels, new))
    return not then & now


def _may_be(value: Any, level: Any) -> bool:
    """Say whether it is that level in another spelling, or one of them is short for the other."""
    short, long = sorted((folded(str(value)), folded(str(level))), key=len)
    is_short_for = len(short) <= 3 and short.isalpha() and long.startswith(short)
    return is_short_for or meaning(value) == meaning(level)


def _declares(column: Column, levels: list[Any]) -> bool:
    declared = getattr(getattr(column.data, "to_native", list)(), "dtype", None)
    return {*levels} <= {*getattr(declared, "categories", ())}


# --- The number and the labels of the columns in `fit`, which later tables must share.


def describe_columns(X: Table, seen_columns: SeenColumns) -> dict[str, Any]:
    """Return the fitted attributes that are about the columns."""
    found = {"_seen_columns": seen_columns} | (
        {} if is_documents(X) else {"n_features_in_": X.shape[1]}
    )
    names = read_once(X).names if is_frame(X) else []
    if names and all(isinstance(name, str) for name in names):
        found["feature_names_in_"] = np.array(names, dtype=object)
    return found


def check_columns(estimator: Any, X: Table) -> None:
    """Raise, in scikit-learn's words, unless X has the columns that the estimator was fitted on."""
    if is_documents(X) == hasattr(estimator, "n_features_in_"):
        then, now = ("a table", "texts") if is_documents(X) else ("texts", "a table")
        raise ValueError(f"The model was fitted on {then}, but X is {now}.")
    labels = column_labels(X) or [], estimator._seen_columns.labels or []
    # A file turns the label 2022 into text.
    given, fitted = ([*map(str, each)] for each in labels)
    if is_documents(X) or (given and given == fitted):
        return
    # Beside names, the numbers that pandas gives the columns of an array say as little as none.
    are_numbers = all(name.isdecimal() for name in given + fitted)
    if any(each == [*range(len(each))] and not (each and are_numbers) for each in labels):
        validate_data(estimator, X, reset=False, skip_check_array=True)
        return
    message = "The feature names should match those that were passed during fit.\n"
    for names, what in (
        (set(given) - set(fitted), "unseen at fit time"),
        (set(fitted) - set(given), "seen at fit time, yet now missing"),
    ):
        if names:
            message += f"Feature names {what}:\n" + "".join(f"- {n}\n" for n in sorted(names)[:20])
    if set(given) == set(fitted):
        moved = [name for name, was in zip_longest(given, fitted) if name != was]
        message += "Feature names must be in the same order as they were in fit.\n"
        message += f"These columns have moved: {moved[:20]}."
    raise ValueError(message)
