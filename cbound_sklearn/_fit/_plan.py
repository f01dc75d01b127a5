"""Decide which rows do what, the objective and the named bounds, from sizes and never from values.

The *prior rows* make the voters and any prior. The *bound rows* give the certificate.
"""

import math
from dataclasses import dataclass
from numbers import Integral

from .._certificates import _wording as wording
from .._certificates._named_bounds import MOMENT_BOUNDS, bounds_that_hold
from .._utils._checks import is_one_of
from .._voters._family import Traits
from ._least_squares import Automatic, CBound, OneSided
from ._objectives import AsGrown, Objective, OwnWeights
from ._papers._mincq import MinCq
from ._papers._self_bounding import SelfBounding
from ._settings import Settings

_ALL: list[Objective] = [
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
OBJECTIVES = {objective.name: objective for objective in _ALL}
AS_GROWN = AsGrown()


# Below this, the rows are worth more to the fit than to a bound that would be near 1.
_FEWEST_UNITS = 30
# Beyond this, the bound improves by less than half a point.
_MOST_BOUND_ROWS = 30_000
# So many bring the bound within about four points. Further labels do more good in the weights.
_AMPLE_BOUND_ROWS = 300
# With more members than this, Occam's bound on rounded weights is looser than PAC-Bayes.
_MOST_ROUNDED = 12
# On Dask, trees are grown on one worker, from no more values than take 400 MB.
_SAMPLED_VALUES = 50_000_000


@dataclass(frozen=True)
class Sizes:
    """What the plan may know about the data. Units are groups if there are any, else rows."""

    # None in a stream, whose length is not known.
    n_units: int | None
    n_classes: int
    in_memory: bool = False
    grouped: bool = False
    weighted: bool = False
    # Each member will be a function of its own bag of rows alone.
    has_bags: bool = False
    has_fit_params: bool = False
    # Set if the voters learn nothing, so that the prior rows need only weigh so many.
    n_fixed_voters: int | None = None


@dataclass(frozen=True)
class Proof:
    """The named bounds that hold, and the few among which the certificate divides δ."""

    named_bounds: list[str]
    methods: list[str]
    # The vote does not depend on the bound rows.
    unseen: bool = False
    # Q is rounded to a point of a small set.
    rounds: bool = False


@dataclass(frozen=True)
class Plan:
    settings: Settings
    objective: Objective
    traits: Traits
    sizes: Sizes
    # What "auto" came to.
    certification: str | None
    # The share of the units that are bound rows, and their number; in a stream, the most.
    share: float
    n_bound: int
    # In place of a split, each member is measured on the rows outside its bag.
    out_of_bag: bool

    @property
    def certifies(self) -> bool:
        return self.certification is not None

    @property
    def has_no_prior_rows(self) -> bool:
        """No row is a prior row: any beyond `n_bound` help to fit Q, and make no prior."""
        return self.share == 1

    @property
    def first_batch_share(self) -> float:
        """A stream's first batch makes the voters, unless they are fixed."""
        return self.share if self.traits.fixed else 0.0

    @property
    def samples_for_voters(self) -> bool:
        return self.traits.needs_only_a_sample

    @property
    def weighs_on_bound_rows(self) -> bool:
        # One member has weight 1 whatever it is shown, and these rows spare it five more fits.
        is_harmless = self.traits.memorises and self.traits.is_single and not self.signed
        return (self.certification == "self" or is_harmless) and self.n_bound > 0

    @property
    def weighs_on_prior_rows(self) -> bool:
        """Members that can memorise are weighed on the bound rows if Q may see any."""
        return not (self.traits.memorises and self.weighs_on_bound_rows)

    @property
    def may_balance(self) -> bool:
        """If so, sums over batches keep the classes apart, and a sample favours the rarer."""
        return self.traits.signed and self.objective.is_penalised and self.sizes.n_classes == 2

    @property
    def trains_members(self) -> bool:
        """If so, their plain votes on the prior rows flatter them."""
        return not self.traits.signed and not self.traits.fixed

    @property
    def signed(self) -> bool:
        return self.traits.signed or self.objective.adds_complements

    @property
    def assumptions(self) -> list[str]:
        return [
            wording.GROUPS if self.sizes.grouped else wording.ROWS,
            wording.CLASSES,
            *[wording.WEIGHTS] * self.sizes.weighted,
            *([wording.OUTSIDE_TRAINING] if self.traits.has_outside_training else []),
            *([wording.FIT_PARAMS] if self.sizes.has_fit_params else []),
            *([wording.STREAM] if self.sizes.n_units is None else []),
            wording.NOTHING_ELSE,
        ]

    def proof(self, n_voters: int) -> Proof:
        """List the bounds. The number of voters is known only once they have been made."""
        if not self.certifies:
            return Proof([], [], unseen=True)
        objective = self.objective
        n_classes = self.sizes.n_classes
        is_holdout = self.certification == "holdout"
        unseen = not self.out_of_bag and (is_holdout or not objective.learns or n_voters == 1)
        named_bounds = bounds_that_hold(
            unseen=unseen, out_of_bag=self.out_of_bag, n_classes=n_classes
        )
        second_order = "germain2" if n_classes == 2 else "brier"
        if objective.named_bound and not is_holdout:
            return Proof(named_bounds, [objective.named_bound], unseen)
        if unseen:
            return Proof(named_bounds, ["binomial"], unseen)
        if self.out_of_bag:
            return Proof(named_bounds, ["first_order", "cctnd", second_order])
        if self.traits.signed:  # their Gibbs risk is close to chance, so the other bounds are 1
            return Proof(named_bounds, ["margin", "margin_residual"])
        is_free = objective.is_penalised and self.settings.alpha is None
        if is_free and n_voters <= _MOST_ROUNDED and self.n_bound:
            return Proof(named_bounds, ["occam"], rounds=True)
        return Proof(named_bounds, ["margin", "margin_residual", "higher_order", second_order])


def make_plan(settings: Settings, traits: Traits, sizes: Sizes) -> Plan:
    """Return the plan, or raise if the settings contradict one another or the voters."""
    objective = _objective(settings, traits)
    size = settings.certification_size
    reason = objective.objection(settings, traits, sizes.n_classes)
    if settings.alpha and not objective.is_penalised:
        reason = f"it has no penalty for alpha={settings.alpha!r} to scale. Leave alpha='auto'"
    if reason:
        raise ValueError(f"objective={objective.name!r} cannot be used here: {reason}.")

    certification = _certification(settings.certification, objective, traits)
    if settings.scale and (reason := _obstacle_to_points(traits, certification, sizes.n_classes)):
        raise ValueError(reason)
    is_plain = sizes.has_bags and not sizes.weighted and not sizes.grouped
    out_of_bag = certification == "self" and is_plain and objective.holds_out_of_bag
    if certification is None or out_of_bag:
        share = 0.0
    elif certification == "self" and traits.fixed:
        share = 1.0
    else:
        tunes = objective.is_penalised and settings.alpha is None
        usual = _usual_share(certification, traits, sizes, tunes)
        share = size if isinstance(size, float) else usual
    n_bound = count_bound_rows(share, size, sizes) if share else 0
    return Plan(settings, objective, traits, sizes, certification, share, n_bound, out_of_bag)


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


def _usual_share(certification: str, traits: Traits, sizes: Sizes, tunes: bool) -> float:
    """The more use Q makes of the bound rows, the less it costs to set them aside."""
    if certification == "holdout" and sizes.n_fixed_voters and sizes.n_units:
        # Few weights need few prior rows. With about so many, the bound is near its least.
        n_prior = 3 * math.sqrt(sizes.n_fixed_voters * sizes.n_units)
        n_bound = min(sizes.n_units - n_prior, _AMPLE_BOUND_ROWS)
        return max(n_bound / sizes.n_units, 1 / 5)
    if certification == "holdout":
        return 1 / 5
    if traits.signed:  # with half, the prior rows would choose a worse penalty
        return 1 / 3 if tunes else 1 / 2
    return 1 / 3 if traits.memorises else 1 / 4


def count_bound_rows(share: float, size: str | float, sizes: Sizes) -> int:
    n_units = sizes.n_units
    if n_units is None:
        return int(size) if isinstance(size, Integral) else _MOST_BOUND_ROWS
    if share == 1:
        return n_units if sizes.in_memory else min(n_units, _MOST_BOUND_ROWS)
    if isinstance(size, str):
        if n_units < _FEWEST_UNITS:
            return 0
        return min(round(n_units * share), _MOST_BOUND_ROWS)
    if isinstance(size, Integral):
        wanted = int(size)
    else:
        wanted = max(round(n_units * size), 1)
    if wanted >= n_units:
        raise ValueError(
            f"certification_size={size!r} asks for {wanted} of the {n_units} rows or groups, which "
            "leaves none to fit the voters."
        )
    return wanted


def sample_size(n_features: int, *, is_large: bool = False) -> int:
    """Return the most rows that make the voters, when they are made from a sample."""
    if is_large:
        return min(max(_SAMPLED_VALUES // n_features, 20_000), 1_000_000)
    # Very wide tables tend to be sparse, and a rare column needs more rows to show its values.
    return 20_000 if n_features <= 5000 else 50_000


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
