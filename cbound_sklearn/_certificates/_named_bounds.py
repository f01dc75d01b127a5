"""Each named bound on the error: what it measures on the bound rows, and its value from that."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import numpy as np

from .. import bounds
from .._linear._layout import Layout
from .._linear._matrices import losses, targets
from .._linear._rows import Rows
from .._linear._statistics import moment_sums, statistics_from_sums, votes_for_label
from .._utils._arrays import Coef, PerRow, Positions, Scores
from .._utils._saving import saved_as
from ..bounds._higher_order import from_tail_means, tail_means
from ..bounds._margin import margin_bound
from ..bounds._statistics import VoteStatistics
from ._counts import Confusion
from ._rates import Shares, Units, error_at_most

# --- A named bound measures the bound rows once, and from then on needs only that evidence.


@dataclass(frozen=True)
class BoundRows:
    """The frozen vote on the bound rows, and how far those rows have moved it."""

    rows: Rows
    # These weigh the units, rows or groups, equally, whatever weights the fit used.
    shares: PerRow
    n_samples: int
    units: Units
    layout: Layout
    coef: Coef
    # Rows that count as errors of every voter, since what the vote says of them is not fixed.
    forfeited: Positions | None = None

    # The rest is the price of weights that were fitted on these rows. Under a holdout it is none.
    kl: float = 0.0
    code_length: float = 0.0
    margins: "MarginEvidence | None" = None
    # Set if each voter has its own bound rows: those outside its bag.
    out_of_bag: VoteStatistics | None = None

    @cached_property
    def vote(self) -> Scores:
        vote = self.layout.centred(self.rows.votes.product(self.coef))
        if self.forfeited is None:
            return vote
        n_classes = self.layout.n_classes
        wrong_labels = (self.rows.labels[self.forfeited] + 1) % n_classes
        vote[self.forfeited] = targets(wrong_labels, n_classes)
        return vote

    def error_of(self, vote: Scores) -> float:
        return min(float(self.shares @ losses(vote, self.rows.labels)), 1.0)

    @cached_property
    def basics(self) -> tuple[int, bool, float]:
        """The fields that all evidence has."""
        return self.n_samples, self.units.n_groups is not None, self.error_of(self.vote)


@dataclass(frozen=True)
class Evidence:
    """A few numbers and no rows. Its fields are the keys of a certificate's `inputs`."""

    # How many independent rows, or groups, the means are over.
    n_samples: int
    grouped: bool
    error: float

    @classmethod
    def read(cls, inputs: Mapping[str, Any]) -> Self:
        """Invert `dataclasses.asdict`, ignoring the keys of other evidence."""
        values = {each.name: inputs[each.name] for each in fields(cls) if each.name in inputs}
        for each in fields(cls):
            if isinstance(each.type, type) and is_dataclass(each.type):
                values[each.name] = each.type(**values[each.name])
        return cls(**values)

    @property
    def is_empty(self) -> bool:
        return not self.n_samples

    def describe(self) -> str:
        unit = "groups" if self.grouped else "rows"
        return f"{self.n_samples:,} {unit}, where the error was {self.error:.2%}"


@dataclass(frozen=True)
class Unlabeled:
    """What unlabelled rows say: the voters' disagreement, and where the pilot vote differs."""

    n_rows: int
    disagreement: float
    n_changed: int


E = TypeVar("E", bound=Evidence)


class NamedBound(ABC, Generic[E]):
    """An upper bound on the vote's error. Bounds with one type of evidence share one `measure`."""

    name: str
    title: str
    evidence_type: type[E]
    # It holds only for a vote that does not depend on the bound rows.
    needs_unseen = False
    needs_unlabeled = False
    holds_out_of_bag = False
    binary_only = False

    @abstractmethod
    def measure(self, bound_rows: BoundRows) -> E: ...

    @abstractmethod
    def evaluate(self, evidence: E, delta: float, unlabeled: Unlabeled | None) -> float:
        """Return a bound that fails with probability δ at most. The evidence is not empty."""

    def bound(self, evidence: E, delta: float, unlabeled: Unlabeled | None = None) -> float:
        return 1.0 if evidence.is_empty or not delta else self.evaluate(evidence, delta, unlabeled)

    def describe(self, evidence: E) -> str:
        return f"{self.title}, on {evidence.describe()}"

    def advice(self, evidence: E) -> list[str]:
        """Say what about the method itself makes a loose bound loose."""
        return [
            "This bound must hold for weights fitted on the rows that certify them, which has a "
            "price. certification='holdout' avoids it and gives the tightest bound."
        ]


# --- The exact bound for a vote that never saw the rows that it is measured on.

# exp(-x) stays far from underflow, where the exact binomial tail can be trusted.
_LARGEST_EXACT_COST = 200.0


def error_bound(error: float, evidence: Evidence, delta: float, cost: float = 0.0) -> float:
    """Bound the risk of one classifier from its mean loss, at confidence 1 - δ·exp(-cost)."""
    m = evidence.n_samples
    cost = cost * (1 + 1e-12) - math.log(delta)
    # A group's mean loss is not 0 or 1, so only Hoeffding's kl inequality holds for it.
    if evidence.grouped or cost > _LARGEST_EXACT_COST:
        return bounds.kl_upper(error, cost / m)
    return bounds.binomial(round(error * m), m, delta=math.exp(-cost))


@saved_as("holdout_evidence")
@dataclass(frozen=True)
class HoldoutEvidence(Evidence):
    unseen: bool = True
    by_group: Shares | None = None

    @classmethod
    def of(cls, confusion: Confusion) -> "HoldoutEvidence":
        error = confusion.error().observed
        n_groups = confusion.n_groups
        n_samples = round(confusion.total) if n_groups is None else n_groups
        error = 1.0 if error is None else min(error, 1.0)
        return cls(n_samples, n_groups is not None, error, by_group=confusion.shares("errors"))


class Holdout(NamedBound[HoldoutEvidence]):
    name = "binomial"
    evidence_type = HoldoutEvidence
    needs_unseen = True

    def measure(self, bound_rows: BoundRows) -> HoldoutEvidence:
        wrong = losses(bound_rows.vote, bound_rows.rows.labels)
        by_group = bound_rows.units.shares(wrong, 1 - wrong)
        return HoldoutEvidence(*bound_rows.basics, by_group=by_group)

    def evaluate(self, evidence: HoldoutEvidence, delta: float, _: Unlabeled | None) -> float:
        if evidence.by_group:
            return error_at_most(evidence.by_group, delta)
        return error_bound(evidence.error, evidence, delta)

    def describe(self, evidence: HoldoutEvidence) -> str:
        tail = "Hoeffding's" if evidence.grouped else "the exact binomial"
        if evidence.by_group:
            tail = "a betting"
        return f"a holdout with {tail} bound, on {evidence.describe()}"

    def advice(self, evidence: HoldoutEvidence) -> list[str]:
        return []


# --- Occam's bound: a holdout's bound, with δ shared among all the votes that the rows could pick.


@saved_as("occam_evidence")
@dataclass(frozen=True)
class OccamEvidence(Evidence):
    # -ln of the vote's share of δ.
    code_length: float


class Occam(NamedBound[OccamEvidence]):
    name = "occam"
    evidence_type = OccamEvidence
    title = "Occam's bound for a vote picked from a finite set"

    def measure(self, bound_rows: BoundRows) -> OccamEvidence:
        return OccamEvidence(*bound_rows.basics, bound_rows.code_length)

    def evaluate(self, evidence: OccamEvidence, delta: float, _: Unlabeled | None) -> float:
        return error_bound(evidence.error, evidence, delta, evidence.code_length)

    def advice(self, evidence: OccamEvidence) -> list[str]:
        return super().advice(evidence) if evidence.code_length > 1 else []


# --- The PAC-Bayes bounds that need only how often one voter errs, and two err or disagree.


@saved_as("moment_evidence")
@dataclass(frozen=True)
class MomentEvidence(Evidence):
    statistics: VoteStatistics
    kl: float

    @property
    def is_empty(self) -> bool:
        return not self.n_samples or self.statistics.n_pair_samples == 0

    def describe(self) -> str:
        n_pairs = self.statistics.n_pair_samples
        if n_pairs is None:
            return super().describe()
        return f"{self.n_samples:,} rows out of each voter's bag and {n_pairs:,} out of each pair's"

    def options(self, delta: float, unlabeled: Unlabeled | None) -> dict[str, Any]:
        """Return the keyword arguments of a function in `bounds`."""
        options = {"kl": self.kl, "delta": delta}
        if unlabeled is not None:
            options["unlabeled_disagreement"] = unlabeled.disagreement
            options["n_unlabeled"] = unlabeled.n_rows
        return options


@dataclass
class MomentBound(NamedBound[MomentEvidence]):
    function: Callable[..., float]
    title: str
    # The bound on Var W that goes with it.
    variance: Callable[..., float] | None = None
    takes_unlabeled: bool = False
    needs_unlabeled: bool = False
    binary_only: bool = False
    holds_out_of_bag: bool = True
    evidence_type = MomentEvidence

    def __post_init__(self) -> None:
        self.name, self.title = self.function.__name__, f"the PAC-Bayes {self.title}"

    def measure(self, bound_rows: BoundRows) -> MomentEvidence:
        sums = moment_sums(bound_rows.vote, bound_rows.rows.labels, bound_rows.shares)
        statistics = bound_rows.out_of_bag or statistics_from_sums(
            sums, bound_rows.n_samples, bound_rows.layout.n_classes
        )
        return MomentEvidence(*bound_rows.basics, statistics, bound_rows.kl)

    def evaluate(
        self, evidence: MomentEvidence, delta: float, unlabeled: Unlabeled | None
    ) -> float:
        options = evidence.options(delta, unlabeled if self.takes_unlabeled else None)
        return float(self.function(evidence.statistics, **options))

    def advice(self, evidence: MomentEvidence) -> list[str]:
        statistics = evidence.statistics
        text = (
            f"The voters' disagreement, {statistics.disagreement:.3f}, is near its largest "
            "value (½ for two classes), where bounds of the C-bound family say little."
        )
        return ([text] if statistics.disagreement_gap < 0.1 else []) + super().advice(evidence)


def _lacasse(number: int, **options: bool) -> MomentBound:
    """These are stated for voters that are all measured on the same rows."""
    functions = [getattr(bounds, f"lacasse{number}{kind}") for kind in ("", "_variance")]
    title = f"C-bound number {number} of Lacasse et al."
    return MomentBound(functions[0], title, functions[1], holds_out_of_bag=False, **options)


MOMENT_BOUNDS = (
    _lacasse(1),
    _lacasse(2),
    MomentBound(bounds.first_order, "bound of twice one voter's error"),
    MomentBound(bounds.germain1, "C-bound number 1 of Germain et al.", takes_unlabeled=True),
    MomentBound(bounds.germain2, "C-bound number 2 of Germain et al."),
    MomentBound(bounds.tandem, "bound on the joint error of two voters"),
    MomentBound(bounds.cctnd, "Chebyshev-Cantelli bound on the joint error of two voters"),
    MomentBound(bounds.brier, "bound on the vote's squared error"),
    _lacasse(3, takes_unlabeled=True, needs_unlabeled=True, binary_only=True),
)


# --- The PAC-Bayes bound on how often most of a committee of voters is wrong.


@saved_as("tail_evidence")
@dataclass(frozen=True)
class TailEvidence(Evidence):
    tail_means: list[float]
    kl: float


class HigherOrder(NamedBound[TailEvidence]):
    name = "higher_order"
    evidence_type = TailEvidence
    title = "the PAC-Bayes bound for committees of voters"

    def measure(self, bound_rows: BoundRows) -> TailEvidence:
        label_votes = votes_for_label(bound_rows.vote, bound_rows.rows.labels)
        wrong = np.clip(1 - 1 / bound_rows.layout.n_classes - label_votes, 0, 1)
        means = tail_means(wrong, bound_rows.shares).tolist()
        return TailEvidence(*bound_rows.basics, means, bound_rows.kl)

    def evaluate(self, evidence: TailEvidence, delta: float, _: Unlabeled | None) -> float:
        return from_tail_means(evidence.tail_means, evidence.n_samples, kl=evidence.kl, delta=delta)


# --- Bounds that pay for the distance from the pilot vote, which was fitted on the prior rows
# alone.


@saved_as("margin_grid")
@dataclass(frozen=True)
class MarginGrid:
    """A KL for each noise level, and a mean loss for each noise level and threshold."""

    noise_levels: list[float]
    thresholds: list[float]
    kl: list[float]
    losses: list[list[float]]
    # Counted only where the pilot vote is right.
    residual_losses: list[list[float]]


@saved_as("margin_evidence")
@dataclass(frozen=True)
class MarginEvidence(Evidence):
    margin: MarginGrid
    # The error of the vote at the prior's centre.
    prior_error: float


class Margin(NamedBound[MarginEvidence]):
    name = "margin"
    evidence_type = MarginEvidence
    title = "the PAC-Bayes margin bound"

    def measure(self, bound_rows: BoundRows) -> MarginEvidence:
        if bound_rows.margins is not None:
            return bound_rows.margins
        # The vote is its own pilot. So the noise can go to 0 at no cost in KL, Φ of the threshold
        # to 1, and the loss to the error itself.
        error = bound_rows.error_of(bound_rows.vote)
        grid = MarginGrid(
            noise_levels=[0.0],
            thresholds=[10.0],
            kl=[0.0],
            losses=[[error]],
            residual_losses=[[0.0]],
        )
        return MarginEvidence(*bound_rows.basics, grid, error)

    def evaluate(self, evidence: MarginEvidence, delta: float, _: Unlabeled | None) -> float:
        grid = evidence.margin
        return margin_bound(grid.losses, grid.kl, grid.thresholds, evidence.n_samples, delta)


class MarginResidual(Margin):
    name = "margin_residual"
    title = "a holdout bound for a pilot vote plus the PAC-Bayes margin bound for what changed"

    def evaluate(
        self, evidence: MarginEvidence, delta: float, unlabeled: Unlabeled | None
    ) -> float:
        pilot = error_bound(evidence.prior_error, evidence, delta / 2)
        return min(pilot + self.new_errors(evidence, delta / 2, unlabeled), 1.0)

    def new_errors(self, evidence: MarginEvidence, delta: float, _: Unlabeled | None, /) -> float:
        """Bound how often the vote errs where the pilot does not."""
        grid = evidence.margin
        m = evidence.n_samples
        return margin_bound(grid.residual_losses, grid.kl, grid.thresholds, m, delta)


class PilotDisagreement(MarginResidual):
    name = "prior_disagreement"
    title = "a holdout bound for a pilot vote plus one for what changed on unlabelled rows"
    needs_unlabeled = True

    def new_errors(self, _: MarginEvidence, delta: float, unlabeled: Unlabeled | None, /) -> float:
        assert unlabeled is not None
        return bounds.binomial(unlabeled.n_changed, unlabeled.n_rows, delta=delta)


# --- Every bound by name, and which of them hold for a vote.

_ALL_BOUNDS: list[NamedBound[Any]] = [
    *MOMENT_BOUNDS,
    HigherOrder(),
    Margin(),
    MarginResidual(),
    PilotDisagreement(),
    Occam(),
    Holdout(),
]
NAMED_BOUNDS = {named_bound.name: named_bound for named_bound in _ALL_BOUNDS}


def bounds_that_hold(*, unseen: bool, out_of_bag: bool, n_classes: int) -> list[str]:
    names = []
    for name, named_bound in NAMED_BOUNDS.items():
        if named_bound.needs_unseen and not unseen:
            continue
        if out_of_bag and not named_bound.holds_out_of_bag:
            continue
        if named_bound.binary_only and n_classes != 2:
            continue
        names.append(name)
    return names


def measure_bounds(names: Sequence[str], bound_rows: BoundRows) -> dict[str, Evidence]:
    by_type = {NAMED_BOUNDS[name].evidence_type: NAMED_BOUNDS[name] for name in names}
    measured = {kind: named_bound.measure(bound_rows) for kind, named_bound in by_type.items()}
    return {name: measured[NAMED_BOUNDS[name].evidence_type] for name in names}
