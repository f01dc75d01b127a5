"""Find the certified estimator inside a Pipeline or a search that its certificate covers."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from .._certificates import _wording as wording
from .._certificates._guards import GROUPS_OF_A_SEARCH
from .._certificates._guards._pipeline_steps import find_leak
from .._certificates._guards._step_digests import digests
from .._certificates._guards._surroundings import Surroundings, lists_its_candidates
from .._fit._base import BaseCertified
from .._voters._introspection import layers, predicts_as_its_best
from ._certified import CertifiedClassifier
from ._classifier import CBoundMajorityVote


def find_certified(wrapper: Any) -> tuple[BaseCertified, Surroundings]:
    """Return the estimator whose certificate covers `wrapper.predict`, or raise with the reason."""
    *around, model = (each for each in layers(wrapper) if not _is(each, FrozenEstimator))
    for each in around:
        if not (_is(each, Pipeline) or predicts_as_its_best(each)):
            raise _not_covered(each)
    if _is(model, CertifiedClassifier) and not around:
        return model, Surroundings()
    if not _is(model, CBoundMajorityVote):
        raise _not_covered(model)

    found = Surroundings()
    for each in reversed(around):
        if isinstance(each, Pipeline):
            found = found.inside_pipeline(each)
            continue
        found = found.inside_search(each, getattr(each, "cv_results_", {}).get("params", []))
        # A search keeps no record of its groups, but its splitter may have needed them.
        splitter = get_routing_for_object(getattr(each, "cv", None))
        if splitter.consumes("split", ["groups"]) and not model._fitted().provenance.grouped:
            raise ValueError(GROUPS_OF_A_SEARCH)
    in_pipeline = any(isinstance(e, Pipeline) for e in around)
    _require_same_steps(model, found, in_pipeline=in_pipeline)
    return model, found


def _is(model: Any, kind: type) -> bool:
    """A subclass may fit or predict in any way, and so may a patched instance."""
    return type(model) is kind and "predict" not in vars(model)


def _require_same_steps(
    model: CBoundMajorityVote, found: Surroundings, *, in_pipeline: bool
) -> None:
    """The fit has judged the steps that it came after. Any before them were added by hand."""
    vote = model._fitted()
    judged = vote.provenance.steps
    n_added = max(len(found.steps) - len(judged), 0)
    is_by_rank = vote.voters.ignores_scale and not judged
    leak = vote.provenance.leak or find_leak(found.steps[:n_added], None, is_by_rank=is_by_rank)
    if leak:
        raise ValueError(leak)

    now = digests(found.steps[n_added:])
    are_same = len(now) == len(judged) and all(map(str.startswith, now, judged))
    if in_pipeline and not are_same:
        raise ValueError(
            "The Pipeline's steps are not those that its CBoundMajorityVote was fitted after: one "
            "was changed or refitted, or another Pipeline shares one of them or the vote. Fit a "
            f"clone of the Pipeline, {wording.OTHER_ROUTES}."
        )


def _not_covered(model: Any) -> ValueError:
    name = type(model).__name__
    if _is(model, CertifiedClassifier):
        return ValueError(
            "CertifiedClassifier covers only what is inside it. Put the Pipeline or search there, "
            "where it costs nothing, and read certificate_."
        )
    if lists_its_candidates(model) and not hasattr(model, "best_estimator_"):
        return ValueError(
            f"{name} has no best_estimator_: fit it with refit enabled, alone or inside "
            "CertifiedClassifier."
        )
    return ValueError(
        f"{name} is not a CBoundMajorityVote, nor a Pipeline or search that ends in one (a "
        "subclass, or an object whose predict was replaced, does not count). No certificate from "
        f"fit covers its predictions: {wording.OTHER_ROUTES}."
    )
