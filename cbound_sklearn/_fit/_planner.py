"""Choose the objective and the plan that the settings ask for, or say why they cannot be had."""

from .._certificates._named_bounds import MOMENT_BOUNDS
from .._utils._checks import is_one_of
from .._voters._family import Traits
from ._least_squares import Automatic, CBound, OneSided
from ._objectives import AsGrown, Objective, OwnWeights
from ._papers._mincq import MinCq
from ._papers._plan import SelfCertifiedPlan
from ._papers._self_bounding import SelfBounding
from ._plan import Plan, Sizes
from ._settings import Settings

_ALL_OBJECTIVES: list[Objective] = [
    Automatic(),
    CBound(),
    OneSided(),
    MinCq(),
    OwnWeights(),
    *(
        SelfBounding(named_bound)
        for named_bound in MOMENT_BOUNDS
        if not named_bound.needs_unlabeled
    ),
]

OBJECTIVES = {objective.name: objective for objective in _ALL_OBJECTIVES}
AS_GROWN = AsGrown()


def make_plan(settings: Settings, traits: Traits, sizes: Sizes) -> Plan:
    """Return the plan, or raise if the settings contradict one another or the voters."""
    objective = _objective(settings, traits)
    reason = objective.objection(settings, traits, sizes.n_classes)
    if settings.alpha and not objective.is_penalised:
        reason = f"it has no penalty for alpha={settings.alpha!r} to scale. Leave alpha='auto'"
    if reason:
        raise ValueError(f"objective={objective.name!r} cannot be used here: {reason}.")

    certification = _certification(settings.certification, objective, traits)
    if settings.scale:
        reason = _obstacle_to_points(traits, certification, sizes.n_classes)
        if reason:
            raise ValueError(reason)
    plan_type = SelfCertifiedPlan if certification == "self" else Plan
    return plan_type(settings, objective, traits, sizes, certification)


def _obstacle_to_points(traits: Traits, certification: str | None, n_classes: int) -> str | None:
    if traits.table_depth is None:
        return "scaling needs Stumps or Trees as voters: no other vote is a sum of points."
    if n_classes > 2:
        return f"Only binary classification is supported with scaling: y has {n_classes} classes."
    if certification == "self" and not traits.signed:
        return (
            "scaling cannot be used with Trees whose weights are fitted on the bound rows, since "
            "rounding makes new trees. Use certification='holdout'."
        )
    return None


def _objective(settings: Settings, traits: Traits) -> Objective:
    """Grown voters keep their weights, unless the settings ask for something that growth lacks."""
    is_plain = settings.alpha is None and not settings.max_voters
    is_grown = traits.grown and settings.objective == "auto"
    keeps_weights = is_grown and is_plain and settings.certification != "self"
    return AS_GROWN if keeps_weights else OBJECTIVES[settings.objective]


def _certification(asked: str | None, objective: Objective, traits: Traits) -> str | None:
    """A holdout is the tightest, unless the objective is a bound or no row need be kept from Q."""
    if traits.fixed and not objective.learns and asked is not None:
        return "self"
    if asked != "auto":
        return asked
    has_one_vote = traits.fixed and traits.is_single and not objective.adds_complements
    return "self" if objective.named_bound or has_one_vote else "holdout"


def find_objective(name: object) -> Objective:
    """Answer for parameters that are not checked yet: a wrong one is for `fit` to report."""
    return OBJECTIVES[str(name) if is_one_of(name, list(OBJECTIVES)) else "auto"]


def holds_out_unasked(name: object, certification: object) -> bool:
    """Say whether only the default certificate would keep rows from the fit."""
    return is_one_of(certification, ["auto"]) and not find_objective(name).named_bound


def obstacle_to_batches(traits: Traits, name: object, certification: object) -> str | None:
    """Return the reason why a fit cannot be made from sums over batches, if there is one."""
    if not traits.streams:
        return "these voters must be trained on all their rows at once"
    objective = find_objective(name)
    # A bound is then minimised on the bound rows alone, and those are kept.
    if objective.one_pass or (objective.named_bound and is_one_of(certification, ["auto", "self"])):
        return None
    return f"objective={name!r} must pass over the same rows many times"
