"""What a certificate claims. Each claim knows its name, its counts, its bound and its sentence."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ._costs import Costs
from ._counts import Confusion
from ._fairness import GAP_RATES, Gaps, gap_range
from ._metrics import METRICS, Metric, WantedMetrics
from ._rates import Rate
from ._samples import Counts, Sample
from ._targets import PRECISION, RECALL, TARGET_SHARE, Target
from ._wording import amount, gap_limits, percent, subgroup_name


class Wanted(NamedTuple):
    """What is claimed beside the error, and beside the samples' subgroups, gaps and target."""

    # The labels whose recall and precision are claimed. They are the first of the confusion matrix.
    classes: Sequence[Any] = ()
    costs: Costs | None = None
    metrics: WantedMetrics = MappingProxyType({})

    @classmethod
    def read(cls, inputs: Mapping[str, Any]) -> Self:
        """Invert `as_inputs`."""
        costs = None
        if "cost" in inputs:
            costs = Costs(np.array(inputs["cost"]))
        classes = [each["label"] for each in inputs.get("classes", ())]
        return cls(classes, costs, inputs.get("metrics", {}))

    def as_inputs(self, counts: Counts) -> dict[str, Any]:
        inputs: dict[str, Any] = {}
        if counts.confusion is not None and self.classes:
            inputs["classes"] = counts.whole.class_totals()[: len(self.classes)]
        if self.costs is not None:
            inputs["cost"] = self.costs.matrix.tolist()
        if self.metrics:
            inputs["metrics"] = dict(self.metrics)
        return inputs

    @property
    def n_claims(self) -> int:
        """The number of those that each subgroup has too."""
        return 2 * len(self.classes) + (self.costs is not None)

    @property
    def n_metrics_with_a_part(self) -> int:
        return sum(METRICS[name].has_own_part for name in self.metrics)

    @property
    def n_other_metric_claims(self) -> int:
        others = (name for name in self.metrics if not METRICS[name].has_own_part)
        return sum(len(self.metrics[name]) for name in others)


@dataclass(frozen=True)
class Grounds:
    """What the claims of one certificate rest on. This is the one place that divides their δ."""

    samples: Sequence[Sample]
    methods: Sequence[str]
    wanted: Wanted
    # What is left for this certificate once any search or stream is paid for. 0 if it is withheld.
    delta: float
    # The certificate's own δ. At this, undivided, a backtest allows for how its blocks differ.
    stated_delta: float

    @property
    def target(self) -> Target | None:
        return self.samples[0].target

    @property
    def counts(self) -> Counts:
        return self.samples[0].counts

    @property
    def delta_of_a_part(self) -> float:
        """The equal part of what a target leaves: for all the rows, the subgroups, gaps and AUC."""
        delta = self.delta
        if self.target is not None:
            delta *= (1 - TARGET_SHARE) / self.target.n_classifiers
        n_parts = 1 + (self.counts.subgroups is not None) + (self.counts.gaps is not None)
        return delta / (n_parts + self.wanted.n_metrics_with_a_part)

    @property
    def delta_of_a_claim(self) -> float:
        """What each claim about all the rows may spend."""
        abstains = self.target is not None and self.target.goal.abstains
        n_claims = len(self.methods) + self.wanted.n_claims + self.wanted.n_other_metric_claims
        return self.delta_of_a_part / (n_claims + abstains)

    @property
    def delta_in_a_subgroup(self) -> float:
        return self.delta_of_a_part / max(len(self.counts.parts), 1) / (1 + self.wanted.n_claims)

    def named_bounds(self) -> dict[str, float]:
        """Return the bound on the error for a random row, by each of the methods."""
        delta = self.delta_of_a_claim
        samples = [sample for sample in self.samples if sample.blocks is None]
        return {
            name: max(sample.named_bound(name, delta) for sample in samples)
            for name in self.methods
        }

    def error_on(self, sample: Sample) -> float:
        """Return the bound on the error that one sample gives."""
        if sample.blocks is None:
            return min(sample.named_bound(name, self.delta_of_a_claim) for name in self.methods)
        return ErrorClaim(self, None).bound_on(sample) or 1.0

    def proved_error(self) -> float:
        return min(self.named_bounds().values())

    def worst_error(self) -> float:
        errors = (self.error_on(sample) for sample in self.samples if sample.bounds_the_error)
        return max(self.proved_error(), *errors)


class Subgroup(NamedTuple):
    column: str
    value: Any

    def __str__(self) -> str:
        return subgroup_name(self.column, self.value)


@dataclass(frozen=True, eq=False)
class Claim(ABC):
    """A limit on a rate of failures, among all the rows or those of a subgroup."""

    grounds: Grounds
    subgroup: Subgroup | None
    # How a measured value is written.
    form: ClassVar[str] = ".1%"

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def rate(self, counts: Counts) -> Rate | None:
        """Return None if these counts do not show it."""

    @property
    def is_floor(self) -> bool:
        """A floor is a lower bound on something that falls with the rate, such as one minus it."""
        return False

    @property
    def topic(self) -> str:
        """Claims with one topic share a sentence, which starts with it."""
        return ""

    @property
    def phrase(self) -> str | None:
        """Its part of a sentence. None if the certificate's first sentences state it."""
        return None

    def _confusion(self, counts: Counts) -> Confusion | None:
        if self.subgroup is None:
            return counts.confusion
        return counts.parts.get(self.subgroup.value)

    @property
    def delta(self) -> float:
        grounds = self.grounds
        return grounds.delta_of_a_claim if self.subgroup is None else grounds.delta_in_a_subgroup

    def bound_on(self, sample: Sample) -> float | None:
        rate = sample.rate(self.rate, self.grounds.stated_delta)
        return None if rate is None else self._in_units(rate.at_most(self.delta))

    @cached_property
    def value(self) -> float:
        """Its worst over the samples."""
        bounds = (self.bound_on(sample) for sample in self.grounds.samples)
        worst = min if self.is_floor else max
        return worst(bound for bound in bounds if bound is not None)

    @property
    def limit(self) -> str:
        if self.is_floor:
            return f"at least {percent(self.value, up=False)}"
        return f"at most {percent(self.value)}"

    @property
    def title(self) -> str:
        return self.name if self.subgroup is None else f"{self.name} where {self.subgroup}"

    @property
    def most(self) -> float:
        """The most that its `rate` can be."""
        return 1 - self.value if self.is_floor else self.value

    def most_within_a_day(self, correlation: float) -> float:
        """The same among the rows of one day, whose scores have this correlation."""
        return self.most

    def _in_units(self, rate: float) -> float:
        return 1 - rate if self.is_floor else rate

    def measured(self, counts: Counts | None) -> float | None:
        rate = None if counts is None else self.rate(counts)
        if rate is None or rate.observed is None:
            return None
        return self._in_units(rate.observed)

    def observed(self, counts: Counts | None) -> str:
        measured = self.measured(counts)
        return "" if measured is None else format(measured, self.form)


class ErrorClaim(Claim):
    name = "Error"

    @property
    def phrase(self) -> str | None:
        return None if self.subgroup is None else f"error {self.limit}"

    def rate(self, counts: Counts) -> Rate | None:
        confusion = self._confusion(counts)
        return None if confusion is None else confusion.error()


@dataclass(frozen=True, eq=False)
class StatedError(ErrorClaim):
    """The error on all the rows. Its bound is the one that the certificate was issued with."""

    bound: float

    @cached_property
    def value(self) -> float:
        return self.bound


@dataclass(frozen=True, eq=False)
class ClassClaim(Claim):
    code: int
    is_floor = True
    quantity: ClassVar[str]
    # The rows that it is about, as a key of `Confusion.class_totals`.
    total: ClassVar[str]

    @property
    def label(self) -> Any:
        return self.grounds.wanted.classes[self.code]

    @property
    def name(self) -> str:
        return f"{self.quantity.capitalize()} of {self.label!r}"

    @property
    def topic(self) -> str:
        return f"class {self.label!r}"

    @property
    def phrase(self) -> str:
        return f"{self.quantity} {self.limit}"

    @abstractmethod
    def _failures(self, confusion: Confusion) -> Rate: ...

    def rate(self, counts: Counts) -> Rate | None:
        confusion = self._confusion(counts)
        if confusion is not None:
            return self._failures(confusion)
        if self.subgroup is not None or counts.classes is None:
            return None
        totals = counts.classes[self.code]
        return Rate(totals[self.total] - totals["n_right"], totals[self.total])

    @property
    def is_the_target(self) -> bool:
        target = self.grounds.target
        if target is None or self.subgroup is not None:
            return False
        return target.as_class_claim() == (self.quantity, self.label)

    def bound_on(self, sample: Sample) -> float | None:
        bound = super().bound_on(sample)
        if bound is None or sample.target is None or not self.is_the_target:
            return bound
        return max(bound, sample.target.reached(self.grounds.delta, sample.n_groups))


class RecallClaim(ClassClaim):
    quantity = RECALL
    total = "n_actual"

    def _failures(self, confusion: Confusion) -> Rate:
        return confusion.misses(self.code)

    @property
    def delta(self) -> float:
        """A threshold that the other class's rows chose alone need not be paid for."""
        target = self.grounds.target
        if target and target.is_one_sided and self.subgroup is None and not self.is_the_target:
            return super().delta * target.n_classifiers
        return super().delta


class PrecisionClaim(ClassClaim):
    quantity = PRECISION
    total = "n_predicted"

    def _failures(self, confusion: Confusion) -> Rate:
        return confusion.false_calls(self.code)


@dataclass(frozen=True, eq=False)
class CostClaim(Claim):
    costs: Costs
    name = "Mean cost"
    form = ".3g"

    @property
    def phrase(self) -> str:
        if self.subgroup is None:
            return f"the mean cost is {self.limit} a row"
        return f"mean cost {self.limit}"

    @property
    def limit(self) -> str:
        return f"at most {amount(self.value)}"

    @property
    def most(self) -> float:
        return self.costs.scaled(self.value)

    def _in_units(self, rate: float) -> float:
        return self.costs.unscaled(rate)

    def rate(self, counts: Counts) -> Rate | None:
        confusion = self._confusion(counts)
        if confusion is None:
            return None
        return self.costs.rate(confusion, is_whole=self.subgroup is None)

    def bound_on(self, sample: Sample) -> float | None:
        bound = super().bound_on(sample)
        return None if bound is None else self.costs.rounded_up(bound)


@dataclass(frozen=True, eq=False)
class MetricClaim(Claim):
    metric: Metric
    # The class that it sets against the rest, or None if it is about them all.
    code: int | None
    form = ".3f"

    @property
    def is_floor(self) -> bool:
        return self.metric.is_higher_better

    @property
    def n_classes(self) -> int:
        return len(self.grounds.counts.whole.labels)

    @property
    def label(self) -> Any:
        return None if self.code is None else self.grounds.counts.whole.labels[self.code]

    @property
    def name(self) -> str:
        title = self.metric.title[0].upper() + self.metric.title[1:]
        return title if self.code is None else f"{title} of {self.label!r}"

    @property
    def topic(self) -> str:
        return "" if self.code is None else f"class {self.label!r}"

    @property
    def phrase(self) -> str:
        if self.code is None:
            return f"the {self.metric.title} is {self.limit}"
        return f"{self.metric.title} {self.limit}"

    @property
    def limit(self) -> str:
        if self.is_floor:
            return f"at least {amount(self.value, up=False)}"
        return f"at most {amount(self.value)}"

    @property
    def delta(self) -> float:
        grounds = self.grounds
        delta = grounds.delta_of_a_claim
        if self.metric.has_own_part:
            delta = grounds.delta_of_a_part / len(grounds.wanted.metrics[self.metric.name])
        if self.metric.needs and grounds.target is not None:  # no threshold changes the scores
            delta *= grounds.target.n_classifiers
        return delta

    def rate(self, counts: Counts) -> Rate | None:
        if counts.confusion is None:
            return None
        return self.metric.rate(counts.confusion, counts.losses, self.code)

    @cached_property
    def value(self) -> float:
        """It is never worse than what the claims beside it imply."""
        codes = range(len(self.grounds.wanted.classes))
        recalls = (RecallClaim(self.grounds, None, code).value for code in codes)
        implied = self.metric.implied_by(recalls)
        if implied is None:
            return super().value
        return max(super().value, implied)

    @property
    def most(self) -> float:
        return self.metric.rate_at(self.value, self.n_classes)

    def most_within_a_day(self, correlation: float) -> float:
        """What a model knows of the day, such as its weather, tells no two of its rows apart."""
        by_chance = self.metric.value_by_chance(self.n_classes)
        if by_chance is None or self.value <= by_chance:
            return self.most
        # This is the correlation of two normal scores whose sides of the median have the given one.
        shared = math.sin(correlation * math.pi / 2)
        value = by_chance + (self.value - by_chance) * math.sqrt(1 - shared)
        return self.metric.rate_at(value, self.n_classes)

    def _in_units(self, rate: float) -> float:
        return self.metric.value_at(rate, self.n_classes)


class TargetClaim(Claim):
    """A target that is no claim about one class. Its bound is the level that its tests prove."""

    is_floor = True

    def bound_on(self, sample: Sample) -> float | None:
        assert sample.target is not None
        return sample.target.reached(self.grounds.delta, sample.n_groups)


class AcceptedAccuracyClaim(TargetClaim):
    name = "Accuracy on accepted rows"

    def rate(self, counts: Counts) -> Rate | None:
        return None if counts.accepted is None else counts.accepted.error()


@dataclass(frozen=True, eq=False)
class CoverageClaim(TargetClaim):
    # The class whose rows it is about, or None for all the rows.
    code: int | None

    @property
    def name(self) -> str:
        if self.code is None:
            return "Coverage"
        return f"Coverage of {self.grounds.counts.whole.labels[self.code]!r}"

    def rate(self, counts: Counts) -> Rate | None:
        return counts.uncovered[self.code or 0] if counts.uncovered else None


class AcceptedShareClaim(Claim):
    name = "Share of rows accepted"
    is_floor = True

    @property
    def phrase(self) -> str:
        return f"it accepts {self.limit} of the rows"

    @property
    def delta(self) -> float:
        assert self.grounds.target is not None
        return super().delta / self.grounds.target.n_thresholds

    def rate(self, counts: Counts) -> Rate | None:
        if counts.accepted is None:
            return None
        total = counts.whole.total
        return Rate(total - counts.accepted.total, total, None, counts.whole.n_groups is None)

    def bound_on(self, sample: Sample) -> float | None:
        target = sample.target
        assert target is not None
        if not (target.at_threshold and target.reached(self.grounds.delta, sample.n_groups)):
            return 0.0
        return super().bound_on(sample)


@dataclass(frozen=True, eq=False)
class GapClaim:
    """The least and the most that a rate differs between two values of a protected attribute."""

    grounds: Grounds
    gaps: Gaps
    name: str

    @cached_property
    def ends(self) -> tuple[float, float]:
        delta = self.grounds.delta_of_a_part / len(GAP_RATES)
        found = (self._rates(sample) for sample in self.grounds.samples)
        ranges = [gap_range(rates, delta) for rates in found if rates]
        return min(low for low, _ in ranges), max(high for _, high in ranges)

    def _rates(self, sample: Sample) -> list[list[Rate]]:
        """Return, for each class that it is about, the rate in each subgroup."""
        by_block = [each.gaps.rates(self.name, each.whole) for each in sample.parts if each.gaps]
        delta = self.grounds.stated_delta
        by_class = []
        for of_a_class in zip(*by_block, strict=True):
            by_subgroup = zip(*of_a_class, strict=True)
            by_class.append([sample.pooled(list(rates), delta) for rates in by_subgroup])
        return by_class

    @property
    def phrase(self) -> str:
        title = self.gaps.title(self.name)
        return f"by {self.gaps.column}, the gap in {title} is {gap_limits(*self.ends)}"


def list_claims(grounds: Grounds, bound: float) -> list[Claim]:
    """Return those of the target, then those about all the rows, then those of each subgroup."""
    claims = [*_about_the_target(grounds), StatedError(grounds, None, bound)]
    claims += _beside_the_error(grounds, None)
    breakdown = grounds.counts.subgroups
    if breakdown is not None:
        for value in breakdown.values:
            subgroup = Subgroup(breakdown.column, value)
            claims += [ErrorClaim(grounds, subgroup), *_beside_the_error(grounds, subgroup)]
    return claims


def list_gap_claims(grounds: Grounds) -> list[GapClaim]:
    gaps = grounds.counts.gaps
    return [] if gaps is None else [GapClaim(grounds, gaps, name) for name in GAP_RATES]


def _about_the_target(grounds: Grounds) -> list[Claim]:
    target = grounds.target
    if target is None:
        return []
    if target.goal.abstains:
        share = AcceptedShareClaim(grounds, None)
        return [AcceptedAccuracyClaim(grounds, None), share] if share.value else []
    if target.goal.for_each_class:
        return [CoverageClaim(grounds, None, code) for code in range(len(target.tests))]
    return [CoverageClaim(grounds, None, None)] if target.goal.predicts_sets else []


def _beside_the_error(grounds: Grounds, subgroup: Subgroup | None) -> Iterator[Claim]:
    """The claims about one class come together, since they share a sentence."""
    wanted = grounds.wanted
    by_class: dict[int | None, list[Claim]] = defaultdict(list)
    for code in range(len(wanted.classes)):
        by_class[code].append(RecallClaim(grounds, subgroup, code))
        by_class[code].append(PrecisionClaim(grounds, subgroup, code))
    if subgroup is None:
        for name, codes in wanted.metrics.items():
            for code_or_all in codes:
                by_class[code_or_all].append(MetricClaim(grounds, None, METRICS[name], code_or_all))

    yield from by_class.pop(None, ())
    for claims in by_class.values():
        yield from claims
    if wanted.costs is not None:
        yield CostClaim(grounds, subgroup, wanted.costs)
