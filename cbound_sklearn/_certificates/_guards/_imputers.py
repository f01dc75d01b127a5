"""Let stumps or trees follow a mean or median imputer that has seen the bound rows.

The prior rows are filled again, with their own statistic, and no cut is placed near it. The vote
then depends on the prior rows alone. If the imputer's value falls into the same bin, the Pipeline
is the very function that it would be had the imputer seen only those.

Where that would cost a column many of its cuts, they stay. The Pipeline is then one of a few
functions, and the certificate pays for them all. `docs/method.md` has both arguments.
"""

import math
from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.utils import check_array

from ..._binning._binning import Binning, Window
from ..._data._columns import Column, get_columns
from ..._data._frames import is_sparse, take_rows
from ..._data._inputs import check_table
from ..._utils._arrays import Array, PerRow, Positions, Table
from ..._utils._checks import is_number
from ..._voters._introspection import through
from ._pipeline_steps import Imputer, Replay, Steps, describe_leak, find_imputers

# The statistic of all the rows is farther than this from that of the prior rows in one column out
# of 16,000, if the values have light tails.
_FILLING_STANDARD_ERRORS = 4.0
# A window is crowded if it has this share of the values, and twice what a smooth column would give.
# That is so of a median between two common values, and of a mean beside an outlier.
_CROWDED = 0.1


class _Statistics(NamedTuple):
    """For each column of one imputer: the prior rows' statistic, and the ends of its window."""

    low: Array
    centre: Array
    high: Array
    is_crowded: Array
    # One prior row for each column in which any has a missing value.
    probes: list[int]
    # The rows with a missing value in any other column.
    is_unforeseen: PerRow

    def where(self, ends: Array, *, is_crowded: bool) -> Array:
        """Return these ends for the windows of one kind, and the centre for the others."""
        return np.where(self.is_crowded == is_crowded, ends, self.centre)


@dataclass(frozen=True)
class Imputation:
    names: list[str]
    # What the vote would have been given, had the imputers seen only the prior rows. None if that
    # makes no difference to those rows.
    refilled: Table | None
    # By column of that table: the windows that get no cut, and the crowded ones that are paid for.
    windows: dict[int, Window]
    crowded: dict[int, Window]
    probes: Positions
    # These rows lack a value that no prior row lacks. The certificate counts them as errors.
    is_unforeseen: PerRow

    @classmethod
    def plan(cls, steps: Steps, replay: Replay) -> Self | None:
        """Return None if there is no such imputer, or if the steps leak in some other way."""
        try:
            imputers = find_imputers(steps, replay)
            return cls._of(steps, replay, imputers) if imputers else None
        except ValueError:  # a later encoder knows no such value
            return None

    @classmethod
    def _of(cls, steps: Steps, replay: Replay, imputers: list[Imputer]) -> Self:
        found = {id(each.step): _measure(each, replay.prior_rows) for each in imputers}
        probed_rows = [row for each in found.values() for row in each.probes]
        probes = np.unique(probed_rows).astype(np.intp)
        is_unforeseen = np.any([each.is_unforeseen for each in found.values()], axis=0)
        names = [each.name for each in imputers]
        if not len(probes):
            return cls(
                names=names,
                refilled=None,
                windows={},
                crowded={},
                probes=probes,
                is_unforeseen=is_unforeseen,
            )

        def filled(X: Table, pick: Callable[[_Statistics], Array]) -> Table:
            copies = {
                id(each.step): _with(each.step, pick(found[id(each.step)])) for each in imputers
            }
            return check_table(through(deepcopy(steps, copies), X))

        refilled = filled(replay.get_input(), lambda each: each.centre)
        some = take_rows(replay.get_input(), probes)

        def windows(*, is_crowded: bool) -> dict[int, Window]:
            if not any((each.is_crowded == is_crowded).any() for each in found.values()):
                return {}
            lowest = filled(some, lambda each: each.where(each.low, is_crowded=is_crowded))
            refilled_probes = take_rows(refilled, probes)
            highest = filled(some, lambda each: each.where(each.high, is_crowded=is_crowded))
            return _windows(lowest, refilled_probes, highest)

        cleared = windows(is_crowded=False)
        crowded = windows(is_crowded=True)
        return cls(
            names=names,
            refilled=refilled,
            windows=cleared,
            crowded=crowded,
            probes=probes,
            is_unforeseen=is_unforeseen,
        )

    def leak(self, X: Table, binning: Binning) -> str | None:
        """Return the reason to withhold, unless each filled value of X is in a foreseen bin."""
        if self.refilled is None:
            return None
        given = binning.transform(X, self.probes, None).to_codes()
        foreseen = binning.transform(self.refilled, self.probes, None).to_codes()
        differs = given != foreseen
        values = _as_numbers(take_rows(X, self.probes))
        for column, (low, _, high) in self.crowded.items():
            differs[column] &= (values[:, column] < low) | (values[:, column] > high)
        return self.reason if differs.any() else None

    def count_functions(self, binning: Binning) -> int:
        """Return how many functions the Pipeline can be, by the bins of its crowded windows."""
        counts = []
        for column, (low, _, high) in self.crowded.items():
            cuts = binning.cuts(column)
            n_bins = 1 + np.count_nonzero((cuts >= low) & (cuts < high))
            counts.append(int(n_bins) if binning.is_numeric[column] else binning.size(column))
        return math.prod(counts)

    @property
    def reason(self) -> str:
        return describe_leak(f"{self.names[0]!r} (SimpleImputer)")


def _with(imputer: SimpleImputer, statistics: Array) -> SimpleImputer:
    other = copy(imputer)
    other.statistics_ = statistics
    return other


def _measure(imputer: Imputer, prior_rows: Positions) -> _Statistics:
    step = imputer.step
    values = check_array(imputer.X, dtype=np.float64, ensure_all_finite=False)
    is_missing = np.isnan(values)
    if is_number(step.missing_values):
        is_missing |= values == step.missing_values

    is_foreseen = is_missing[prior_rows].any(axis=0)
    # c is the statistic of all the rows and c' that of these, so Var(c - c') = Var(c')·bound_share.
    bound_share = 1 - len(prior_rows) / len(values)
    window = _around_the_mean if step.strategy == "mean" else _around_the_median
    ends = np.tile(np.asarray(step.statistics_, dtype=np.float64), (3, 1))
    probes = []
    is_crowded = np.zeros(values.shape[1], dtype=bool)
    for column in np.flatnonzero(is_foreseen):
        lacks = is_missing[prior_rows, column]
        if lacks.all():  # it is constant on the prior rows, and so is never cut
            continue
        measured = values[prior_rows[~lacks], column]
        reach = _FILLING_STANDARD_ERRORS * np.sqrt(bound_share / len(measured))
        ends[:, column] = low, centre, high = window(measured, reach)
        is_inside = (measured >= low) & (measured <= high) & (measured != centre)
        is_crowded[column] = is_inside.mean() > max(_CROWDED, 2 * reach)
        probes.append(int(prior_rows[lacks.argmax()]))
    low, centre, high = ends
    is_unforeseen = is_missing[:, ~is_foreseen].any(axis=1)
    return _Statistics(low, centre, high, is_crowded, probes, is_unforeseen)


def _around_the_mean(measured: Array, reach: float) -> Array:
    return np.asarray(measured.mean() + reach * measured.std() * np.array([-1, 0, 1]))


def _around_the_median(measured: Array, reach: float) -> Array:
    """The ends are measured values, so they do not change under any increasing map."""
    ranked = np.sort(measured)
    middle = (len(ranked) - 1) / 2
    spread = reach * len(ranked) / 2
    ranks = np.array([np.floor(middle - spread), np.floor(middle), np.ceil(middle + spread)])
    return np.asarray(ranked[ranks.clip(0, len(ranked) - 1).astype(np.intp)])


def _windows(low: Table, centre: Table, high: Table) -> dict[int, Window]:
    """Find the filled cells in the steps' output: they are those that follow the statistic."""
    lows, centres, highs = map(_as_numbers, (low, centre, high))
    is_filled = (lows < highs) | (lows > highs)
    windows = {}
    for column in np.flatnonzero(is_filled.any(axis=0)).tolist():
        row = is_filled[:, column].argmax()
        ends = sorted([lows[row, column], highs[row, column]])
        windows[column] = Window(ends[0], centres[row, column], ends[1])
    return windows


def _as_numbers(X: Table) -> Array:
    """Columns of anything else become NaN."""

    def numbers(column: Column) -> Any:
        found = column.typed_numbers()
        return np.full(len(column), np.nan) if found is None else found

    if is_sparse(X):
        return np.asarray(X.toarray(), dtype=np.float64)
    return np.column_stack([numbers(column) for column in get_columns(X)]).astype(np.float64)
