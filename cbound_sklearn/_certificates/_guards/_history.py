"""Guards on what else was done with the bound rows: steps, searches, wrappers and training."""

import numpy as np

from ..._voters._traces import show_training_rows
from .._wording import OTHER_ROUTES
from ._held_out import HeldOut, Price
from ._steps import Replay, find_leak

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
    replay = None
    if (X := held_out.before_steps) is not None and held_out.X is not None:
        bound = np.asarray(held_out.X.part(held_out.bound).uncopied()[1])
        replay = Replay(lambda: X, np.delete(np.arange(X.shape[0]), bound), X.shape[0])
    return find_leak(held_out.surroundings.steps, replay, is_by_rank=held_out.is_by_rank)


def groups_of_a_search(held_out: HeldOut) -> str | None:
    is_lost = held_out.surroundings.search_had_groups and not held_out.has_groups
    return GROUPS_OF_A_SEARCH if is_lost else None


def time_series(held_out: HeldOut) -> str | None:
    if not held_out.surroundings.is_time_series:
        return None
    return (
        "The search split the rows as a time series, so a random sample of them does not stand for "
        "the future. Keep the latest period out of the fit, and use certify(model, X, y) on it."
    )


def search(held_out: HeldOut) -> str | Price:
    n_candidates = held_out.surroundings.n_candidates
    return ADAPTIVE_SEARCH if n_candidates is None else Price(n_candidates)


def searched_delta(held_out: HeldOut) -> str | None:
    return SEARCHED_DELTA if held_out.surroundings.searches_delta else None


def deciding_wrapper(held_out: HeldOut) -> str | None:
    if (module := held_out.surroundings.decider) is None:
        return None
    return (
        f"A wrapper from {module} fitted this model. It has its own way to choose rows or to "
        "decide, and ignores any certified threshold. Put the wrapper inside: "
        "CertifiedClassifier(wrapper)."
    )


def training_rows(held_out: HeldOut) -> str | None:
    return TRAINING_ROWS if show_training_rows(list(held_out.traces)) else None


def groups_left_out(held_out: HeldOut) -> str | None:
    if held_out.has_groups or not held_out.needs_groups:
        return None
    return (
        "The model was fitted with groups, but these rows came without any. Pass their groups=, "
        "with a value for each row if none are related."
    )
