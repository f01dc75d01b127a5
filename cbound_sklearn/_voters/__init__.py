"""The families of voters, and the choice among them for whatever the user passed as `voters`."""

from typing import Any

from sklearn.pipeline import Pipeline

from .._utils._checks import is_one_of
from ._auto import AutoFamily
from ._ensembles import EnsembleFamily
from ._family import Family
from ._introspection import is_classifier, unfreeze
from ._kernels import KernelFamily
from ._lists import ListFamily
from ._pipeline import PipelineFamily
from ._precomputed import PrecomputedFamily
from ._stumps import StumpFamily
from ._trees import TreeFamily

# The first to recognise the voters takes them. A list takes any classifier, so it comes last.
FAMILIES = (
    StumpFamily,
    TreeFamily,
    KernelFamily,
    AutoFamily,
    PrecomputedFamily,
    EnsembleFamily,
    ListFamily,
)
_NO_STEP = (None, "passthrough")


def choose_family(voters: Any, *, keep_own_rule: bool = False, frozen: bool = False) -> Family:
    """With `keep_own_rule`, a hard voting classifier's members give labels and no probabilities."""
    voters, was_frozen = unfreeze(voters)
    options = {"frozen": frozen or was_frozen, "keep_own_rule": keep_own_rule}
    if isinstance(voters, Pipeline) and not _resamples_for_a_classifier(voters):
        *steps, (_, last) = voters.steps
        steps = [(name, step) for name, step in steps if not is_one_of(step, _NO_STEP)]
        if not is_one_of(last, _NO_STEP):
            inner = choose_family(last, **options)
            inputs = getattr(voters, "transform_input", None) or ()
            piped = PipelineFamily(steps, inner, inputs, frozen=options["frozen"])
            return piped if steps else inner
    else:
        found = (kind.of(voters, choose=choose_family, **options) for kind in FAMILIES)
        family = next(filter(None, found), None)
        if family:
            return family
    raise ValueError(
        "voters must be None, 'auto', Stumps(), Trees(), KernelVoters(), Precomputed(), a "
        "classifier, a list of (name, voter) pairs, or a Pipeline that ends in one of these; "
        f"got {voters!r}."
    )


def _resamples_for_a_classifier(pipeline: Pipeline) -> bool:
    """imbalanced-learn's Pipeline knows when to skip its samplers, so it votes as a whole."""
    has_sampler = any(hasattr(step, "fit_resample") for _, step in pipeline.steps)
    return has_sampler and type(pipeline) is not Pipeline and is_classifier(pipeline.steps[-1][1])
