"""Decide which rows do what and which named bounds hold, from sizes and never from values.

The *prior rows* make the voters and any prior. The *bound rows* give the certificate.
"""

import math
from dataclasses import dataclass
from numbers import Integral

from .._certificates import _wording as wording
from .._certificates._named_bounds import bounds_that_hold
from .._voters._family import Traits
from ._objectives import Objective, Posterior, WeighingProblem
from ._settings import Settings

# The share of the units that a holdout sets aside, unless told otherwise.
HOLDOUT_SHARE = 1 / 5

# Below this, the rows are worth more to the fit than to a bound that would be near 1.
_FEWEST_UNITS = 30
# Beyond this, the bound improves by less than half a point.
_MOST_BOUND_ROWS = 30_000
# So many bring the bound within about four points. Further labels do more good in the weights.
_AMPLE_BOUND_ROWS = 300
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


@dataclass(frozen=True)
class Plan:
    """A fit whose bound rows, if it has any, are held out of everything: the default.

    `SelfCertifiedPlan` is the other kind.
    """

    settings: Settings
    objective: Objective
    traits: Traits
    sizes: Sizes
    # What "auto" came to.
    certification: str | None

    @property
    def certifies(self) -> bool:
        return self.certification is not None

    @property
    def share(self) -> float:
        """The share of the units that are bound rows."""
        if not self.certifies:
            return 0.0
        size = self.settings.certification_size
        return size if isinstance(size, float) else self._usual_share()

    def _usual_share(self) -> float:
        n_units = self.sizes.n_units
        n_voters = self.sizes.n_fixed_voters
        if not (n_units and n_voters):
            return HOLDOUT_SHARE
        # Few weights need few prior rows. With about so many, the bound is near its least.
        n_prior = 3 * math.sqrt(n_voters * n_units)
        n_bound = min(n_units - n_prior, _AMPLE_BOUND_ROWS)
        return max(n_bound / n_units, HOLDOUT_SHARE)

    @property
    def n_bound(self) -> int:
        """The number of units that are bound rows; in a stream, the most."""
        if not self.share:
            return 0
        return count_bound_rows(self.share, self.settings.certification_size, self.sizes)

    @property
    def out_of_bag(self) -> bool:
        """In place of a split, each member is measured on the rows outside its bag."""
        return False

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
        return is_harmless and self.n_bound > 0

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
        assumptions = [wording.GROUPS if self.sizes.grouped else wording.ROWS, wording.CLASSES]
        if self.sizes.weighted:
            assumptions.append(wording.WEIGHTS)
        if self.traits.has_outside_training:
            assumptions.append(wording.OUTSIDE_TRAINING)
        if self.sizes.has_fit_params:
            assumptions.append(wording.FIT_PARAMS)
        if self.sizes.n_units is None:
            assumptions.append(wording.STREAM)
        return [*assumptions, wording.NOTHING_ELSE]

    def proof(self, n_voters: int) -> Proof:
        """List the bounds. The number of voters is known only once they have been made."""
        if not self.certifies:
            return Proof([], [], unseen=True)
        held = bounds_that_hold(unseen=True, out_of_bag=False, n_classes=self.sizes.n_classes)
        return Proof(held, ["binomial"], unseen=True)

    def weigh(self, problem: WeighingProblem) -> Posterior:
        return self.objective.weigh(problem)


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
