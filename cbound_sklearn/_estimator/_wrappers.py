"""Look through Pipelines and searches for our estimator, and judge what they cost its guarantee."""

from dataclasses import dataclass, replace
from typing import Any

from sklearn import model_selection, preprocessing
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.pipeline import Pipeline

from .._utils import is_one_of
from .._voters._training import unfreeze
from ._classifier import CBoundMajorityVote

# Exact types throughout: a subclass may learn anything.
_LEARN_NOTHING = (
    preprocessing.Normalizer,
    preprocessing.PolynomialFeatures,
    preprocessing.Binarizer,
)
_AFFINE_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)
_GROUPED_SPLITTERS = (
    model_selection.GroupKFold,
    model_selection.StratifiedGroupKFold,
    model_selection.GroupShuffleSplit,
    model_selection.LeaveOneGroupOut,
    model_selection.LeavePGroupsOut,
)
# Searches whose candidates are all drawn before any is scored. The last two are experimental, and
# can only be imported once the user has enabled them.
_LISTING_SEARCHES = (
    "GridSearchCV",
    "RandomizedSearchCV",
    "HalvingGridSearchCV",
    "HalvingRandomSearchCV",
)
_FRESH_ROWS = "certify it on fresh rows with certify(model, X, y)"


@dataclass(frozen=True)
class Found:
    model: CBoundMajorityVote
    # None after a search that chose its candidates as it went.
    n_candidates: int | None = 1
    # Shifting or stretching a column here would change none of the voters.
    ignores_scale: bool = False
    has_frozen_steps: bool = False
    searches_delta: bool = False


def find_vote(wrapper: Any) -> Found:
    wrapper = unfreeze(wrapper)[0]
    if (
        isinstance(wrapper, CBoundMajorityVote)
        and type(wrapper).predict is CBoundMajorityVote.predict
    ):
        return Found(wrapper, ignores_scale=wrapper._fitted().voters.ignores_scale)
    if isinstance(wrapper, Pipeline):
        found = find_vote(wrapper.steps[-1][1])
        for name, step in reversed(wrapper.steps[:-1]):
            found = _through_step(name, step, found)
        return found
    if hasattr(wrapper, "best_estimator_"):
        return _through_search(wrapper, find_vote(wrapper.best_estimator_))
    if type(wrapper).__name__ in _LISTING_SEARCHES:
        raise ValueError(
            f"{type(wrapper).__name__} has no best_estimator_: fit it, with refit enabled."
        )
    raise ValueError(
        f"{type(wrapper).__name__} is not a CBoundMajorityVote, nor a Pipeline or search that ends "
        f"in one, so no certificate from fit covers its predictions: {_FRESH_ROWS}."
    )


def _through_step(name: str, step: Any, found: Found) -> Found:
    """Judge one step, given what follows it."""
    kind = type(step)
    only_renames = kind is preprocessing.FunctionTransformer and step.func is None
    if only_renames or is_one_of(step, [None, "passthrough", "drop"]):
        return found
    if kind in _AFFINE_SCALERS and found.ignores_scale:
        return found
    if kind in _LEARN_NOTHING or unfreeze(step)[1]:
        frozen = found.has_frozen_steps or kind not in _LEARN_NOTHING
        return replace(found, ignores_scale=False, has_frozen_steps=frozen)
    if kind is Pipeline:
        for inner_name, inner in reversed(step.steps):
            found = _through_step(f"{name}__{inner_name}", inner, found)
        return found
    if kind is ColumnTransformer and all(
        not callable(columns) or type(columns) is make_column_selector
        for *_, columns in step.transformers
    ):
        parts = [*(entry[:2] for entry in step.transformers), ("remainder", step.remainder)]
        branches = [_through_step(f"{name}__{part}", inner, found) for part, inner in parts]
        return replace(
            found,
            ignores_scale=all(branch.ignores_scale for branch in branches),
            has_frozen_steps=any(branch.has_frozen_steps for branch in branches),
        )
    raise ValueError(
        f"The step {name!r} ({kind.__name__}) was fitted on all rows, the bound rows among them, "
        f"so the model's certificate is void. Either {_FRESH_ROWS}, or move the step inside "
        "voters=, where it sees the prior rows only: "
        "CBoundMajorityVote(voters=make_pipeline(step, Stumps()))."
    )


def _through_search(search: Any, found: Found) -> Found:
    splits_groups = isinstance(getattr(search, "cv", None), _GROUPED_SPLITTERS)
    if splits_groups and not found.model._certificate().inputs["grouped"]:
        raise ValueError(
            f"The search split by groups ({type(search.cv).__name__}), but CBoundMajorityVote "
            "never saw them and counted every row as independent. Refit after "
            "sklearn.set_config(enable_metadata_routing=True), or use "
            "certify(model, X, y, groups=...) on fresh rows."
        )
    kind, candidates = type(search), getattr(search, "cv_results_", {}).get("params", [])
    is_listing = kind.__name__ in _LISTING_SEARCHES and kind.__module__.startswith("sklearn.")
    n_candidates = (
        found.n_candidates * len(candidates) if is_listing and found.n_candidates else None
    )
    return replace(
        found,
        n_candidates=n_candidates,
        searches_delta=found.searches_delta or _varies_delta(candidates),
    )


def _varies_delta(candidates: list[dict[str, Any]]) -> bool:
    deltas = set()
    for candidate in candidates:
        for key, value in candidate.items():
            if key.split("__")[-1] == "delta":
                return True
            if isinstance(value, CBoundMajorityVote):
                deltas.add(value.delta)
    return len(deltas) > 1
