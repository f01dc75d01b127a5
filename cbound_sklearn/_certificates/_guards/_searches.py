"""Count the models among which a search chose."""

from typing import Any

from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, ParameterSampler

from ..._voters._training import final_step

# Searches whose candidates are all drawn before any is scored. The halving ones are experimental,
# and can only be imported once the user has enabled them.
_GRIDS = ("GridSearchCV", "HalvingGridSearchCV")
_LISTING_SEARCHES = (*_GRIDS, "RandomizedSearchCV", "HalvingRandomSearchCV")


def lists_its_candidates(search: Any) -> bool:
    kind = type(search)
    return kind.__name__ in _LISTING_SEARCHES and kind.__module__.startswith("sklearn.")


def _is_search(estimator: Any) -> bool:
    return hasattr(estimator, "refit") and hasattr(estimator, "estimator")


def candidates(search: Any, settings: list[dict[str, Any]]) -> list[Any] | None:
    """Return the final estimator under each setting, with those of every search inside it.

    Return None if some search may pick its candidates by their scores.
    """
    if not lists_its_candidates(search):
        return None
    found = []
    for setting in settings:
        last = final_step(clone(search.estimator).set_params(**clone(setting, safe=False)))
        inner = _planned(last) if _is_search(last) else [last]
        if inner is None:
            return None
        found += inner
    return found


def _planned(search: Any) -> list[Any] | None:
    """The searches that lost are gone, so count what their parameters ask for."""
    if type(search).__name__ in _GRIDS:
        return candidates(search, list(ParameterGrid(search.param_grid)))
    n_draws = getattr(search, "n_iter", getattr(search, "n_candidates", None))
    if not (lists_its_candidates(search) and isinstance(n_draws, int)):
        return None
    settings = list(ParameterSampler(search.param_distributions, n_draws, random_state=0))
    found = candidates(search, settings)
    # If it draws among searches, another seed could give another count.
    return found if found and len(found) == len(settings) else None
