"""Find the recipe for whatever the user passed as `voters`."""

from typing import Any

from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.pipeline import Pipeline

from .._utils._checks import is_one_of, require
from ._ensembles import ENSEMBLES, EnsembleRecipe
from ._kernels import KernelRecipe, KernelVoters
from ._listed import ListRecipe, require_classifier
from ._pipeline import PipelineRecipe
from ._precomputed import LabelRecipe, ScoreRecipe
from ._protocol import Recipe
from ._stumps import StumpRecipe, Stumps
from ._training import unfreeze

_ALLOWED = (
    "None, Stumps(), KernelVoters(), a classifier, a list of (name, classifier) pairs, a Pipeline "
    "that ends in one of these, 'precomputed' or 'precomputed_scores'"
)


def choose_recipe(voters: Any, *, audit: bool = False, frozen: bool = False) -> Recipe:
    """Return the recipe. In an `audit`, a voting classifier keeps its own hard or soft rule."""
    voters, was_frozen = unfreeze(voters)
    frozen = frozen or was_frozen
    if voters is None or isinstance(voters, Stumps):
        return StumpRecipe(voters or Stumps())
    if isinstance(voters, KernelVoters):
        return KernelRecipe(voters)
    if is_one_of(voters, ["precomputed", "precomputed_scores"]):
        return LabelRecipe() if voters == "precomputed" else ScoreRecipe()
    if isinstance(voters, list | tuple):
        return ListRecipe.of_pairs(voters)
    if isinstance(voters, Pipeline):
        *steps, (_, last) = voters.steps
        require(not is_one_of(last, [None, "passthrough"]), "voters", voters, _ALLOWED)
        inner = choose_recipe(last, audit=audit, frozen=frozen)
        steps = [(name, step) for name, step in steps if not is_one_of(step, [None, "passthrough"])]
        return PipelineRecipe(steps, inner, frozen=frozen) if steps else inner

    require(hasattr(voters, "fit") and not isinstance(voters, type), "voters", voters, _ALLOWED)
    require_classifier(voters, "voters", fitted=frozen)
    if isinstance(voters, ENSEMBLES):
        return EnsembleRecipe(voters, frozen=frozen)
    if isinstance(voters, VotingClassifier | StackingClassifier):
        return ListRecipe.of_container(voters, frozen=frozen, keep_own_rule=audit)
    return ListRecipe.of_pairs([(type(voters).__name__, voters)], frozen=frozen)
