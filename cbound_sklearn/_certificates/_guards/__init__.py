"""Signs that an assumption of a certificate fails.

A guard reads a `HeldOut`. It passes, or gives the reason and the cure for withholding the
certificate. None can lower a bound, so none needs a share of δ.
"""

from collections.abc import Callable
from dataclasses import dataclass

from ..._data._columns import Column as Column
from ..._data._frames import take_rows as take_rows
from ..._data._hashes import column_words as column_words
from ..._data._hashes import mixed as mixed
from ..._data._notes import gathering as gathering
from ..._data._sketch import Sketch
from ..._utils._arrays import Array as Array
from ..._utils._arrays import Positions as Positions
from ..._utils._arrays import Table as Table
from ..._utils._arrays import draw as draw
from ..._voters._traces import show_training_rows
from .. import _wording as wording
from .._wording import OTHER_ROUTES
from ._batch_dependence import batch_dependence
from ._copies import COPIES_NOTE, is_too_even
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
    return COPIES_NOTE if is_too_even(keys.sketch or Sketch.of(keys.hashes, keys.labels)) else None


def groups_left_out(held_out: HeldOut) -> str | None:
    if held_out.has_groups or not held_out.needs_groups:
        return None
    return (
        "The model was fitted with groups, but these rows came without any. Pass their groups=, "
        "with a value for each row if none are related."
    )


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
        assumptions=list(dict.fromkeys([*held_out.assumptions, *frozen])),
        reasons=list(dict.fromkeys([*held_out.reasons, *reasons.values()])),
        n_candidates=(held_out.surroundings.n_candidates or 1) * held_out.n_fillings,
        leak=reasons.get(steps) or reasons.get(groups_of_a_search),
    )
