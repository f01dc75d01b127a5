"""A sample: the record of what a model did on rows that it did not see.

The first sample of a certificate is its bound rows. Every claim is stated at its worst over all.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

from .._data._histograms import Subgroups
from .._utils import PerRow, Positions, saved_as
from ._counts import Breakdown, Confusion, Gaps
from ._named_bounds import NAMED_BOUNDS, Evidence, Holdout, HoldoutEvidence, MomentEvidence
from ._rates import Rate, Units
from ._record import Record
from ._targets import Sweep, Target


@saved_as("counts")
@dataclass(frozen=True)
class Counts:
    """What some labelled rows show."""

    # None if no row was counted by class.
    confusion: Confusion | None = None
    subgroups: Breakdown | None = None
    gaps: Gaps | None = None
    # Of the rows that were accepted, if the model abstains.
    accepted: Confusion | None = None
    # How often a prediction set lacks the label: among all the rows, or for each class.
    uncovered: Sequence[Rate] = ()
    # The totals of each class, for a certificate that has these and no confusion matrix.
    classes: list[dict[str, Any]] | None = None

    @classmethod
    def read(cls, inputs: Mapping[str, Any]) -> Self:
        """Invert `as_inputs`."""
        kinds: dict[str, Any] = {
            "confusion": Confusion,
            "subgroups": Breakdown,
            "gaps": Gaps,
            "accepted": Confusion,
        }
        parts = {key: kind(**inputs[key]) for key, kind in kinds.items() if key in inputs}
        return cls(**parts, classes=inputs.get("classes"))

    def as_inputs(self) -> dict[str, Any]:
        parts = {
            "subgroups": self.subgroups,
            "gaps": self.gaps,
            "accepted": self.accepted,
            "confusion": self.confusion,
        }
        return {key: part.as_inputs() for key, part in parts.items() if part is not None}

    @property
    def whole(self) -> Confusion:
        """The confusion matrix, for a caller who knows that there is one."""
        assert self.confusion is not None
        return self.confusion

    @cached_property
    def parts(self) -> dict[Any, Confusion]:
        """The confusion matrix of each subgroup, by its value."""
        return {} if self.subgroups is None else self.subgroups.parts(self.whole)


# Finds, in the counts of some rows, the rate that a claim is about. None if they do not show it.
Measure = Callable[[Counts], Rate | None]


@saved_as("sample")
@dataclass(frozen=True)
class Sample:
    # For each named bound that holds. They were listed without a look at the rows.
    evidence: dict[str, Evidence]
    counts: Counts = Counts()
    # The tests that the model's threshold or sets passed on these rows.
    target: Target | None = None

    # A model keeps the rest, to restate its certificate, draw it and watch it. A certificate
    # does not.
    record: Record | None = None
    calibrated_evidence: MomentEvidence | None = None
    sweep: Sweep | None = None

    @classmethod
    def of_counts(cls, counts: Counts) -> Self:
        """For a model that these rows did not shape."""
        return cls({Holdout.name: HoldoutEvidence.of(counts.whole)}, counts)

    @classmethod
    def read(cls, inputs: Mapping[str, Any], methods: Sequence[str]) -> Self:
        """Invert `as_inputs`."""
        measured = methods if inputs["n_samples"] else ()
        evidence = {name: NAMED_BOUNDS[name].evidence_type.read(inputs) for name in measured}
        target = Target(**inputs["target"]) if "target" in inputs else None
        return cls(evidence, Counts.read(inputs), target)

    def as_inputs(self, methods: Sequence[str]) -> dict[str, Any]:
        inputs: dict[str, Any] = {}
        for name in methods:
            measured = asdict(self.evidence[name])
            inputs |= {key: value for key, value in measured.items() if value is not None}
        if self.target is not None:
            inputs["target"] = asdict(self.target)
        return inputs | self.counts.as_inputs()

    @property
    def n_groups(self) -> int | None:
        return self.counts.confusion.n_groups if self.counts.confusion else None

    @cached_property
    def all_counts(self) -> Counts:
        """Its counts, with those that the tests of its target hold."""
        counts, target = self.counts, self.target
        if target is None or counts.confusion is None:
            return counts
        if target.goal.predicts_sets:
            return replace(counts, uncovered=[Rate(*test[:2]) for test in target.tests])
        if not (target.goal.abstains and target.at_threshold):
            return counts
        n_wrong, n_accepted = target.at_threshold[:2]  # it does not tell the classes apart
        cells = [[0, 0, n_accepted - n_wrong], [0, 1, n_wrong]]
        return replace(counts, accepted=Confusion(counts.whole.labels, cells, self.n_groups))

    def named_bound(self, name: str, delta: float) -> float:
        if name not in self.evidence:  # there were no rows to measure
            return 1.0
        return NAMED_BOUNDS[name].bound(self.evidence[name], delta)

    def rate(self, measure: Measure) -> Rate | None:
        return measure(self.all_counts)


@dataclass(frozen=True)
class LabelledRows:
    """All that the claims need to know of each row of a table, but for the model's prediction."""

    classes: list[Any]
    truth: PerRow
    groups: PerRow | None = None
    subgroups: Subgroups | None = None
    sensitive: Subgroups | None = None
    # The class that the gaps are about.
    pos_label: Any = None

    def units(self, rows: Positions) -> Units:
        return Units.of(None if self.groups is None else self.groups[rows])

    def count(self, rows: Positions, predicted: PerRow) -> Counts:
        truth, units = self.truth[rows], self.units(rows)
        confusion = Confusion.of(self.classes, truth, predicted, *units)

        def break_down(subgroups: Subgroups) -> Breakdown:
            return Breakdown.of(subgroups.take(rows), confusion, truth, predicted, units.masses)

        counts = Counts(confusion)
        if self.subgroups is not None:
            counts = replace(counts, subgroups=break_down(self.subgroups))
        if self.sensitive is not None:
            gaps = Gaps.of(break_down(self.sensitive), confusion.labels, self.pos_label)
            counts = replace(counts, gaps=gaps)
        return counts
