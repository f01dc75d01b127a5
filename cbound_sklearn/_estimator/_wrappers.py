"""Look through Pipelines and searches for our estimator, and judge what they cost its guarantee."""

from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from .._certificates import _wording as wording
from .._certificates._guards._searches import candidates, lists_its_candidates
from .._certificates._guards._steps import Steps, Verdict, digests, judge
from .._data._doubts import WITHHELD_GROUPS, as_message
from .._voters._training import predicts_as_its_best, unfreeze
from ._certified import CertifiedClassifier
from ._classifier import CBoundMajorityVote


@dataclass(frozen=True)
class Found:
    model: CBoundMajorityVote
    # None after a search that chose its candidates as it went.
    n_candidates: int | None = 1
    searches_delta: bool = False
    # Those of all the Pipelines around it. None if there is no Pipeline.
    steps: Steps | None = None
    assumptions: list[str] = field(default_factory=list)


def find_vote(wrapper: Any) -> Found:
    """Return the estimator whose certificate covers `wrapper.predict`, or raise with the reason."""
    found = _unwrap(wrapper)
    vote, steps = found.model._fitted(), found.steps or []
    verdict, fitted_after = judge(steps, Verdict(vote.voters.ignores_scale)), vote.provenance.steps
    if leak := verdict.leak or vote.provenance.leak:
        raise ValueError(leak)
    if WITHHELD_GROUPS in vote.remarks:
        raise ValueError(as_message(WITHHELD_GROUPS))
    n_added = len(steps) - len(fitted_after)
    if found.steps is not None and digests(steps[max(n_added, 0) :]) != fitted_after:
        raise ValueError(
            "The Pipeline's steps are not those that its CBoundMajorityVote was fitted after: one "
            "was changed or refitted, or another Pipeline shares one of them or the vote. Fit a "
            f"clone of the Pipeline, {wording.OTHER_ROUTES}."
        )
    assumptions = [wording.FROZEN_STEPS] * verdict.has_frozen_steps
    return replace(found, assumptions=assumptions + [wording.SAME_STEPS] * (n_added > 0))


def find_owner(wrapper: Any) -> Found | CertifiedClassifier:
    thawed = unfreeze(wrapper)[0]
    is_certified = type(thawed) is CertifiedClassifier and "predict" not in vars(thawed)
    return thawed if is_certified else find_vote(wrapper)


def _unwrap(wrapper: Any) -> Found:
    # Exact types: a subclass may fit or predict in any way, and so may a patched instance.
    kind = None if "predict" in getattr(wrapper, "__dict__", {}) else type(wrapper)
    if kind is FrozenEstimator:
        return _unwrap(wrapper.estimator)
    if kind is CBoundMajorityVote:
        return Found(wrapper)
    if kind is CertifiedClassifier:
        raise ValueError(
            "CertifiedClassifier covers only what is inside it. Put the Pipeline or search there, "
            "where it costs nothing, and read certificate_."
        )
    if kind is Pipeline:
        found = _unwrap(wrapper.steps[-1][1])
        return replace(found, steps=[*wrapper.steps[:-1], *(found.steps or [])])
    if kind and hasattr(wrapper, "best_estimator_") and predicts_as_its_best(wrapper):
        return _through_search(wrapper, _unwrap(wrapper.best_estimator_))
    name = type(wrapper).__name__
    if kind and lists_its_candidates(wrapper):
        raise ValueError(
            f"{name} has no best_estimator_: fit it with refit enabled, alone or inside "
            "CertifiedClassifier."
        )
    raise ValueError(
        f"{name} is not a CBoundMajorityVote, nor a Pipeline or search that ends in one (a "
        "subclass, or an object whose predict was replaced, does not count). No certificate from "
        f"fit covers its predictions: {wording.OTHER_ROUTES}."
    )


def _through_search(search: Any, found: Found) -> Found:
    # A model of format 1 did not record its search's groups, but a splitter may have needed them.
    splitter = get_routing_for_object(getattr(search, "cv", None))
    if splitter.consumes("split", ["groups"]) and not found.model._fitted().is_grouped:
        raise ValueError(as_message(WITHHELD_GROUPS))
    settings = getattr(search, "cv_results_", {}).get("params", [])
    if (tried := candidates(search, settings)) is None or found.n_candidates is None:
        varies = any(key.split("__")[-1] == "delta" for setting in settings for key in setting)
        tried, n_candidates = [value for each in settings for value in each.values()], None
    else:
        varies, n_candidates = False, max(len(tried), len(settings) * found.n_candidates)
    deltas = {repr(each.delta) for each in tried if isinstance(each, CBoundMajorityVote)}
    searches_delta = found.searches_delta or varies or len(deltas) > 1
    return replace(found, n_candidates=n_candidates, searches_delta=searches_delta)
