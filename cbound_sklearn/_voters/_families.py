"""Find the recipe for whatever the user passed as `voters`."""

from typing import Any

from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.pipeline import Pipeline

from .._utils._checks import is_one_of, require
from ._ensembles import ENSEMBLES, EnsembleFamily
from ._kernels import KernelFamily, KernelVoters
from ._listed import ListFamily, require_classifier
from ._pipeline import PipelineFamily
from ._precomputed import LabelFamily, ScoreFamily
from ._protocol import Family
from ._stumps import StumpFamily, Stumps
from ._training import unfreeze

_ALLOWED = (
    "None, Stumps(), KernelVoters(), a classifier, a list of (name, classifier) pairs, a Pipeline "
    "that ends in one of these, 'precomputed' or 'precomputed_scores'"
)


def choose_family(voters: Any, *, audit: bool = False, frozen: bool = False) -> Family:
    """Return the recipe. In an `audit`, a voting classifier keeps its own hard or soft rule."""
    voters, was_frozen = unfreeze(voters)
    frozen = frozen or was_frozen
    if voters is None or isinstance(voters, Stumps):
        return StumpFamily(voters or Stumps())
    if isinstance(voters, KernelVoters):
        return KernelFamily(voters)
    if is_one_of(voters, ["precomputed", "precomputed_scores"]):
        return LabelFamily() if voters == "precomputed" else ScoreFamily()
    if isinstance(voters, list | tuple):
        return ListFamily.of_pairs(voters)
    if isinstance(voters, Pipeline):
        *steps, (_, last) = voters.steps
        require(not is_one_of(last, [None, "passthrough"]), "voters", voters, _ALLOWED)
        inner = choose_family(last, audit=audit, frozen=frozen)
        steps = [(name, step) for name, step in steps if not is_one_of(step, [None, "passthrough"])]
        return PipelineFamily(steps, inner, frozen=frozen) if steps else inner

    require(hasattr(voters, "fit") and not isinstance(voters, type), "voters", voters, _ALLOWED)
    require_classifier(voters, "voters", fitted=frozen)
    if isinstance(voters, ENSEMBLES):
        return EnsembleFamily(voters, frozen=frozen)
    if isinstance(voters, VotingClassifier | StackingClassifier):
        return ListFamily.of_container(voters, frozen=frozen, keep_own_rule=audit)
    return ListFamily.of_pairs([(type(voters).__name__, voters)], frozen=frozen)
