"""Backtests: how the same learner fares on rows that differ from its own as the future will.

A twin is fitted on one part of the rows and scored on another: later rows, those of other
customers, or those of which it saw no copy. A backtest only ever raises a bound. So it may read
every row, and needs no share of δ.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import numpy as np

from ..._data._frames import column_labels
from ..._data._notes import is_muted, muted
from ..._data._times import Times
from ..._utils._arrays import PerRow
from .._guards._held_out import HeldOut
from ._later_rows import along_time, find_times, in_order_of_the_rows, own_periods
from ._new_units import declared_categories, find_keys, for_new_units, without_copies
from ._trial import ALONG_TIME, OWN_PERIODS, UNITS, WITHOUT_COPIES, Survey, Trial

Scored = TypeVar("Scored")

_QUOTED_LENGTH = 200
_CURES = {
    ALONG_TIME: "If time does not matter, pass time=False.",
    UNITS: "Pass it as groups=. If the same values will come again, declare it a category.",
    WITHOUT_COPIES: "Drop the copies, or pass groups= with one value for all the copies of a row.",
}


@dataclass(frozen=True)
class Backtests:
    """Those that a table calls for."""

    trials: list[Trial] = field(default_factory=list)
    # Why the certificate is withheld, and what to know of a backtest that was not run.
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def plan(cls, held_out: HeldOut, seed: int, *, has_twin: bool = True) -> Self:
        """Without a twin, the model has seen none of the rows and is scored itself."""
        # One of our estimators inside a twin is thrown away with it, and needs no twins of its own.
        if not len(held_out.labels) or is_muted():
            return cls()
        survey = Survey(held_out.table)
        times, time_column = _times(held_out, survey)
        planned = cls()
        copies = held_out.copies
        if copies is not None:
            rng = np.random.default_rng([seed, 0])
            planned.trials.append(without_copies(copies, has_twin=has_twin, rng=rng))

        if times is not None:
            rng = np.random.default_rng([seed, 1])
            trial = along_time(times, has_twin=has_twin, rng=rng)
            planned._add_along_time(trial, times, is_named=isinstance(held_out.time, Times))
            trial = own_periods(times, held_out.bound_rows, rng) if has_twin else None
            if trial:
                planned.trials.append(trial)

        for key in _keys(held_out, survey, time_column, copies):
            rng = np.random.default_rng([seed, 2])
            key_column = survey.whole_column(key)
            planned.trials.append(for_new_units(key_column, has_twin=has_twin, rng=rng))
        return planned

    def _add_along_time(self, trial: Trial | None, times: Times, *, is_named: bool) -> None:
        """A user who names the time expects a figure for the next period, and must get no other."""
        name = "time" if times.clock.column is None else repr(times.clock.column)
        if is_named and (trial is None or len(trial.parts) < 2):
            self.reasons.append(
                f"There are too few periods in {name} for a backtest. It takes two that the model "
                "or its twin has not seen, after one to fit any twin on. Use finer times or a "
                f"longer history. {_CURES[ALONG_TIME]}"
            )
        elif trial is None:
            self.notes.append(
                f"All these rows have the same {name}, so they show nothing about later periods."
            )
        else:
            self.trials.append(trial)

    @property
    def is_along_time(self) -> bool:
        return any(trial.kind == ALONG_TIME for trial in self.trials)

    def run(self, score: Callable[[Trial], Scored]) -> tuple[Self, list[Scored]]:
        """Return those that could be run, with a reason for each other one, and the results."""
        done = replace(self, trials=[], reasons=list(self.reasons))
        results = []
        for trial in self.trials:
            try:
                with muted():  # the model has had its say about these columns
                    results.append(score(trial))
                done.trials.append(trial)
            except Exception as error:  # a user's estimator may fail in any way
                done.reasons.append(_failure(trial, error))
        return done, results


def _times(held_out: HeldOut, survey: Survey) -> tuple[Times | None, int | None]:
    """Return the time of each row, and the position of its column if it has one."""
    given = held_out.time
    if isinstance(given, Times):
        positions = {column.name: position for position, column in survey.columns.items()}
        return given, positions.get(given.clock.column or "")
    n_rows = len(held_out.labels)
    if not given:
        return None, None
    found = find_times(survey, n_rows)
    if found:
        return found
    if held_out.surroundings.is_time_series:
        return in_order_of_the_rows(n_rows), None
    return None, None


def _keys(
    held_out: HeldOut, survey: Survey, time_column: int | None, copies: PerRow | None
) -> list[int]:
    if held_out.has_groups or held_out.table is None or not survey.columns:
        return []
    table = held_out.table.uncopied()[0]
    settings = held_out.surroundings.categories
    skipped = declared_categories(survey, settings, column_labels(table))
    if time_column is not None:
        skipped.add(time_column)
    usable = np.arange(len(survey.rows))
    if copies is not None:  # they share every value, and have a backtest of their own
        usable = np.sort(np.unique(copies[survey.rows], return_index=True)[1])
    return find_keys(survey, held_out.labels[survey.rows], usable, skipped)


def _failure(trial: Trial, error: Exception) -> str:
    name = "time" if trial.column is None else repr(trial.column)
    kind = ALONG_TIME if trial.kind == OWN_PERIODS else trial.kind
    what = {
        ALONG_TIME: f"along {name}",
        UNITS: f"on new values of {name}",
        WITHOUT_COPIES: "without the copies of rows",
    }[kind]
    in_one_line = " ".join(f"{type(error).__name__}: {error}".split())
    cause = in_one_line[:_QUOTED_LENGTH].rstrip(".")
    return (
        f"The model could not be backtested {what}, because its twin failed on a part of the rows "
        f"({cause}). {_CURES[kind]}"
    )
