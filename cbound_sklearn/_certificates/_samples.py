"""A sample: the record of what a model did on rows that it did not see.

The first sample of a certificate is its bound rows, and each backtest adds one. Every claim is
stated at its worst over them all.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from .._binning._subgroups import Subgroups
from .._utils._arrays import PerRow, Positions
from .._utils._saving import saved_as
from ._backtests._trial import ALONG_TIME, OWN_PERIODS, Trial, pooled
from ._counts import Breakdown, Confusion
from ._fairness import Gaps
from ._losses import measure_blocks
from ._metrics import MeasuredLosses, list_losses, measure_losses
from ._named_bounds import NAMED_BOUNDS, Evidence, Holdout, HoldoutEvidence, MomentEvidence
from ._rates import Rate, Units
from ._record import Answers, Record
from ._targets import Target
from ._thresholds import Sweep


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
    losses: MeasuredLosses = field(default_factory=dict)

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
        return cls(**parts, classes=inputs.get("classes"), losses=inputs.get("losses", {}))

    def as_inputs(self) -> dict[str, Any]:
        parts = {
            "subgroups": self.subgroups,
            "gaps": self.gaps,
            "accepted": self.accepted,
            "confusion": self.confusion,
        }
        inputs = {key: part.as_inputs() for key, part in parts.items() if part is not None}
        return inputs | {"losses": dict(self.losses)} if self.losses else inputs

    def with_losses_of(self, names: Collection[str]) -> Self:
        kept = {name: measured for name, measured in self.losses.items() if name in names}
        return replace(self, losses=kept)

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


@saved_as("blocks")
@dataclass(frozen=True)
class Blocks:
    """The rows of a backtest, in periods or in sets of whole units. The fields are a `Trial`'s."""

    kind: str
    column: str | None
    has_twin: bool
    names: list[str]
    period: str | None
    counts: list[Counts]

    @classmethod
    def read(cls, inputs: Mapping[str, Any]) -> Self:
        """Invert `as_inputs`."""
        described = {name: inputs[name] for name in _DESCRIPTION}
        return cls(**described, counts=[Counts.read(block) for block in inputs["counts"]])

    def as_inputs(self) -> dict[str, Any]:
        described = {name: getattr(self, name) for name in _DESCRIPTION}
        return described | {"counts": [block.as_inputs() for block in self.counts]}


_DESCRIPTION = "kind", "column", "has_twin", "names", "period"


@saved_as("sample")
@dataclass(frozen=True)
class Sample:
    # For each named bound that holds. They were listed without a look at the rows.
    # Rows in blocks are not independent: they have no evidence, and their counts are the blocks'.
    evidence: dict[str, Evidence]
    counts: Counts = Counts()
    # The tests that the model's threshold or sets passed on these rows.
    target: Target | None = None
    blocks: Blocks | None = None

    # A model keeps the rest, to restate its certificate, draw it and watch it. A certificate
    # does not.
    record: Record | None = None
    calibrated_evidence: MomentEvidence | None = None
    # One for each block, if the model has scores.
    sweeps: list[Sweep] = field(default_factory=list)

    @classmethod
    def of_counts(cls, counts: Counts) -> Self:
        """For a model that these rows did not shape."""
        return cls({Holdout.name: HoldoutEvidence.of(counts.whole)}, counts)

    @classmethod
    def read(cls, inputs: Mapping[str, Any], methods: Sequence[str]) -> Self:
        """Invert `as_inputs`."""
        target = Target(**inputs["target"]) if "target" in inputs else None
        if "counts" in inputs:
            return cls({}, target=target, blocks=Blocks.read(inputs))
        measured = methods if inputs["n_samples"] else ()
        evidence = {name: NAMED_BOUNDS[name].evidence_type.read(inputs) for name in measured}
        return cls(evidence, Counts.read(inputs), target)

    def as_inputs(self, methods: Sequence[str]) -> dict[str, Any]:
        inputs: dict[str, Any] = {} if self.blocks is None else self.blocks.as_inputs()
        if self.blocks is None:
            for name in methods:
                measured = asdict(self.evidence[name])
                inputs |= {key: value for key, value in measured.items() if value is not None}
        if self.target is not None:
            inputs["target"] = asdict(self.target)
        return inputs | self.counts.as_inputs()

    @property
    def is_along_time(self) -> bool:
        return self.blocks is not None and self.blocks.kind == ALONG_TIME

    @property
    def bounds_the_error(self) -> bool:
        """For the error on all the rows, a twin's later periods are evidence enough."""
        return self.blocks is None or self.blocks.kind != OWN_PERIODS

    @property
    def n_groups(self) -> int | None:
        return self.counts.confusion.n_groups if self.counts.confusion else None

    @cached_property
    def all_counts(self) -> Counts:
        """Its counts, with those that the tests of its target hold."""
        counts = self.counts
        target = self.target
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

    @property
    def parts(self) -> list[Counts]:
        """The counts of each block, or else those of all its rows."""
        return [self.all_counts] if self.blocks is None else self.blocks.counts

    def pooled(self, rates: list[Rate], delta: float) -> Rate:
        """Return the rate of all its `parts`. At this δ it allows for how they differ."""
        if self.blocks is None:
            return rates[0]
        return pooled(self.blocks.kind, rates, delta, has_twin=self.blocks.has_twin)

    def rate(self, measure: Measure, delta: float) -> Rate | None:
        rates = [rate for rate in map(measure, self.parts) if rate is not None]
        return self.pooled(rates, delta) if rates else None

    def with_counts(self, change: Callable[[Counts, int], Counts]) -> Self:
        """`change` is given the counts of each block, and its number."""
        if self.blocks is None:
            return replace(self, counts=change(self.counts, 0))
        counts = [change(each, block) for block, each in enumerate(self.blocks.counts)]
        return replace(self, blocks=replace(self.blocks, counts=counts))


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
    # The names of the metrics whose losses are measured.
    metrics: Sequence[str] = ()

    def units(self, rows: Positions) -> Units:
        return Units.of(None if self.groups is None else self.groups[rows])

    def count(self, rows: Positions, answers: Answers) -> Counts:
        """The rows, or their groups, must be independent."""
        losses = list_losses(self.metrics, self.truth[rows], answers, len(self.classes))
        counts = self._count_predictions(rows, answers.predicted)
        return replace(counts, losses=measure_losses(losses, self.units(rows)))

    def _count_predictions(self, rows: Positions, predicted: PerRow) -> Counts:
        truth = self.truth[rows]
        units = self.units(rows)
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

    def sample(self, trial: Trial, answers: Answers) -> Sample:
        """Count what a model, or its twin, answered on the scored rows."""
        if trial.blocks is None:
            return Sample.of_counts(self.count(trial.scored, answers))
        counts = []
        for part, losses in zip(trial.parts, self._losses_by_block(trial, answers), strict=True):
            block = self._count_block(trial.scored[part], answers.take(part))
            counts.append(replace(block, losses=losses))
        has_twin = trial.fitted is not None
        blocks = Blocks(trial.kind, trial.column, has_twin, trial.names, trial.period, counts)
        return Sample({}, blocks=blocks)

    def _losses_by_block(self, trial: Trial, answers: Answers) -> list[MeasuredLosses]:
        losses = list_losses(self.metrics, self.truth[trial.scored], answers, len(self.classes))
        units = [self.units(trial.scored[part]) for part in trial.parts]
        measured = {
            name: [measure_blocks(loss, trial, units) for loss in of_a_metric]
            for name, of_a_metric in losses.items()
        }
        return [
            {name: [by_block[block] for by_block in each] for name, each in measured.items()}
            for block in range(len(trial.parts))
        ]

    def _count_block(self, rows: Positions, answers: Answers) -> Counts:
        counts = self._count_predictions(rows, answers.predicted)
        counts = replace(counts, confusion=replace(counts.whole, by_group=None))
        if answers.accepted is None:
            return counts
        accepted = count_accepted(self.classes, self.truth[rows], answers, self.units(rows))
        return replace(counts, accepted=accepted)


def count_accepted(classes: list[Any], truth: PerRow, answers: Answers, units: Units) -> Confusion:
    assert answers.accepted is not None
    masses = answers.accepted * (1.0 if units.masses is None else units.masses)
    return Confusion.of(classes, truth, answers.predicted, masses, units.n_groups)
