"""Signs that an assumption of a certificate fails.

A guard reads a `HeldOut`. It passes, or gives the reason and the cure for withholding the
certificate. None can lower a bound, so none needs a share of δ.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._data._columns import Column
from ..._data._frames import take_rows
from ..._data._hashes import column_words, mixed
from ..._data._notes import gathering
from ..._data._sketch import Sketch
from ..._utils._arrays import Array, Positions, Table, draw
from ..._voters._introspection import show_training_rows
from .. import _wording as wording
from .._wording import OTHER_ROUTES
from ._copies import COPIES, is_too_even
from ._held_out import HeldOut
from ._pipeline_steps import find_leak, has_frozen_step

# --- Guards on what else was done with the bound rows: steps, searches, wrappers and training.

_INSIDE = "Inside CertifiedClassifier a search costs nothing."
ADAPTIVE_SEARCH = (
    "The search may have picked its candidates by their scores, so any setting in its space could "
    f"have won. Pass the size of that space in certify(search, n_candidates=...), {OTHER_ROUTES}."
)
SEARCHED_DELTA = f"The search chose delta too. Pass certify one chosen beforehand. {_INSIDE}"
GROUPS_OF_A_SEARCH = (
    "The search was given groups, but the model never saw them and counted every row as "
    "independent. Refit after sklearn.set_config(enable_metadata_routing=True), fit "
    "CertifiedClassifier(search) with the groups, or use certify(model, X, y, groups=...) on fresh "
    "rows."
)
TRAINING_ROWS = (
    "Rows given as fresh are among the model's training rows. Use rows that had no part in fitting "
    "it."
)


def steps(held_out: HeldOut) -> str | None:
    if held_out.has_judged_steps:
        return held_out.leak
    steps = held_out.surroundings.steps
    replay = held_out.replay if steps else None
    return find_leak(steps, replay, is_by_rank=held_out.is_by_rank)


def groups_of_a_search(held_out: HeldOut) -> str | None:
    is_lost = held_out.surroundings.search_had_groups and not held_out.has_groups
    return GROUPS_OF_A_SEARCH if is_lost else None


def time_series(held_out: HeldOut) -> str | None:
    if held_out.is_tested_in_time or not held_out.surroundings.is_time_series:
        return None
    return (
        "The search split the rows as a time series, so a random sample of them does not stand for "
        "the future, and the model was not backtested along time. Fit it again with time=."
    )


def search(held_out: HeldOut) -> str | None:
    return ADAPTIVE_SEARCH if held_out.surroundings.n_candidates is None else None


def searched_delta(held_out: HeldOut) -> str | None:
    return SEARCHED_DELTA if held_out.surroundings.searches_delta else None


def deciding_wrapper(held_out: HeldOut) -> str | None:
    module = held_out.surroundings.decider
    if module is None:
        return None
    return (
        f"A wrapper from {module} fitted this model. It has its own way to choose rows or to "
        "decide, and ignores any certified threshold. Put the wrapper inside: "
        "CertifiedClassifier(wrapper)."
    )


def blind_worker(held_out: HeldOut) -> str | None:
    around = held_out.surroundings
    if around.worker is None or around.decider is not None:
        return None
    return (
        f"A wrapper from {around.worker} fitted this model on a worker, which cannot see the steps "
        "or the search around that wrapper. Give the wrapper n_jobs=1."
    )


def training_rows(held_out: HeldOut) -> str | None:
    return TRAINING_ROWS if show_training_rows(list(held_out.traces)) else None


def copies_of_few_values(held_out: HeldOut) -> str | None:
    """Such rows repeat by chance too, so no backtest can tell which of them to count once."""
    keys = held_out.keys
    if keys is None or not keys.has_repeats or keys.has_copies:
        return None
    return COPIES if is_too_even(keys.sketch or Sketch.of(keys.hashes, keys.labels)) else None


def groups_left_out(held_out: HeldOut) -> str | None:
    if held_out.has_groups or not held_out.needs_groups:
        return None
    return (
        "The model was fitted with groups, but these rows came without any. Pass their groups=, "
        "with a value for each row if none are related."
    )


# --- Test that a function treats each row alone, as every certificate assumes of `predict`.

_BATCH_ROWS = 400
_SINGLE_ROWS = 6
# Of a column's range. Rounding, and solvers that stop when the whole batch has settled, stay below.
_TOLERANCE = 0.005
# One row, and this share of a batch, may sit on a tie or a threshold, where rounding decides.
_ON_A_CUT = 0.05
_REFUSALS = ValueError, LookupError, TypeError, AttributeError
BATCH_DEPENDENCE = (
    "The model's output for a row depends on the other rows in the batch. Have each step and voter "
    "learn its statistics in fit, as StandardScaler does."
)


def batch_dependence(held_out: HeldOut) -> str | None:
    X = held_out.X
    if held_out.outputs is None or X is None:
        return None
    some = draw(X.shape[0], min(X.shape[0], _BATCH_ROWS), np.random.default_rng(0))
    return BATCH_DEPENDENCE if depends_on_batch(held_out.outputs, X.part(some).copy()) else None


def depends_on_batch(function: Callable[[Table], Any], X: Table) -> bool:
    """Compare its output for some rows in a batch, in half of that batch, and alone."""
    n_rows = X.shape[0]
    if n_rows < 2:
        return False
    batch = draw(n_rows, min(n_rows, _BATCH_ROWS), np.random.default_rng(0))
    X = take_rows(X, batch)
    n_rows = X.shape[0]
    n_changed = 0.0
    # What there is to say about these rows is said elsewhere. A refusal is no wrong answer.
    with gathering(), suppress(*_REFUSALS):
        whole = _as_numbers(function(X))
        if whole.shape[0] != n_rows:
            return False
        ranked = np.argsort(np.nan_to_num(whole[:, -1]), kind="stable")
        singles = ranked[np.linspace(0, n_rows - 1, _SINGLE_ROWS, dtype=np.intp), None]
        for rows in (np.sort(ranked[n_rows // 2 :]), *singles):
            with suppress(*_REFUSALS):
                part = _as_numbers(function(take_rows(X, rows)))
                n_excused = 1 + len(rows) * _ON_A_CUT
                n_changed += _count_changed(whole, rows, part) / n_excused
    return n_changed > 1


def _as_numbers(output: Any) -> Array:
    """Labels that are text become hashes."""
    output = np.asarray(output)
    if output.dtype.kind not in "biuf":
        output = mixed(column_words(Column("output", output.ravel()))) / 2.0**64
    return np.asarray(output.reshape(len(output), -1), dtype=np.float64)


def _count_changed(whole: Array, rows: Positions, part: Array) -> int:
    if part.shape != (len(rows), whole.shape[1]):
        return len(rows)
    finite = np.where(np.isfinite(whole), whole, np.nan)
    spread = np.nan_to_num(np.fmax.reduce(finite) - np.fmin.reduce(finite))
    is_same = np.isclose(part, whole[rows], 1e-6, _TOLERANCE * spread + 1e-6, equal_nan=True)
    return int((~is_same).any(axis=1).sum())


# --- All the guards, and what they find together.

GUARDS: tuple[Callable[[HeldOut], str | None], ...] = (
    steps,
    groups_of_a_search,
    time_series,
    search,
    searched_delta,
    deciding_wrapper,
    blind_worker,
    training_rows,
    groups_left_out,
    batch_dependence,
    copies_of_few_values,
)


@dataclass(frozen=True)
class Findings:
    assumptions: list[str]
    reasons: list[str]
    n_candidates: int
    # The reason, if there is one, for which `certify` refuses to restate the certificate.
    leak: str | None


def inspect(held_out: HeldOut) -> Findings:
    found = {guard: guard(held_out) for guard in GUARDS}
    reasons = {guard: reason for guard, reason in found.items() if reason}
    frozen = [wording.FROZEN_STEPS] if has_frozen_step(held_out.surroundings.steps) else []
    return Findings(
        list(dict.fromkeys([*held_out.assumptions, *frozen])),
        list(dict.fromkeys([*held_out.reasons, *reasons.values()])),
        (held_out.surroundings.n_candidates or 1) * held_out.n_fillings,
        reasons.get(steps) or reasons.get(groups_of_a_search),
    )
