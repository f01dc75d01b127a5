"""What a certificate states beside the error, derived from the counts in its `inputs`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from ._confusion import Breakdown, Confusion
from ._costs import Costs
from ._gaps import Gaps
from ._rates import Rate
from ._target import ACCEPTED, MOVING, PRECISION, RECALL, TARGET_SHARE, Target

_TOTALS = {RECALL: "n_actual", PRECISION: "n_predicted"}


@dataclass(frozen=True)
class SubgroupClaims:
    """The claims about the rows with one value. They mean what those of `Certificate` do."""

    bound: float
    n_samples: float
    recall: dict[Any, float]
    precision: dict[Any, float]
    cost: float | None


@dataclass(frozen=True)
class Details:
    """A certificate of format 1 may have `classes`, and has none of the others."""

    confusion: Confusion | None = None
    # The counts of each class whose recall and precision are claimed.
    classes: list[dict[str, Any]] | None = None
    cost: list[list[float]] | None = None
    subgroups: Breakdown | None = None
    target: Target | None = None
    gaps: Gaps | None = None

    @classmethod
    def of(
        cls,
        confusion: Confusion,
        n_classes: int = 0,
        costs: Costs | None = None,
        subgroups: Breakdown | None = None,
        target: Target | None = None,
        gaps: Gaps | None = None,
    ) -> Self:
        """The first `n_classes` of the labels get claims of their own."""
        keys = "label", "n_actual", "n_predicted", "n_right"
        classes = [
            dict(zip(keys, [label, *confusion.margins[code].tolist()], strict=True))
            for code, label in enumerate(confusion.labels[:n_classes])
        ]
        cost = None if costs is None else costs.matrix.tolist()
        return cls(confusion, classes or None, cost, subgroups, target, gaps)

    @classmethod
    def read(cls, inputs: Mapping[str, Any]) -> Self:
        kinds: dict[str, Any] = {"confusion": Confusion, "subgroups": Breakdown, "target": Target}
        kinds["gaps"] = Gaps
        records = {key: kind(**inputs[key]) for key, kind in kinds.items() if key in inputs}
        return cls(classes=inputs.get("classes"), cost=inputs.get("cost"), **records)

    def as_inputs(self) -> dict[str, Any]:
        # Not `asdict`, which would copy each of many cells.
        names = "labels", "cells", "n_groups", "by_group"
        confusion = self.confusion and {name: getattr(self.confusion, name) for name in names}
        parts = asdict(replace(self, confusion=None))
        parts["confusion"] = confusion
        return {key: part for key, part in parts.items() if part is not None}

    @property
    def n_groups(self) -> int | None:
        return self.confusion.n_groups if self.confusion else None

    @property
    def costs(self) -> Costs | None:
        return None if self.cost is None else Costs(np.array(self.cost))

    @property
    def abstains(self) -> bool:
        return self.target is not None and self.target.name == ACCEPTED

    @property
    def moves_predictions(self) -> bool:
        return self.target is not None and self.target.name in MOVING

    @property
    def _n_events(self) -> int:
        return 2 * len(self.classes or ()) + (self.cost is not None)

    def _beside_target(self, delta: float) -> float:
        """Return the equal part of what a target leaves for all the rows, subgroups and gaps."""
        if self.target is not None:
            delta *= (1 - TARGET_SHARE) / self.target.n_classifiers
        return delta / (1 + (self.subgroups is not None) + (self.gaps is not None))

    def share(self, delta: float, n_methods: int) -> float:
        """Return what each event about all the rows may spend."""
        return self._beside_target(delta) / (n_methods + self._n_events + self.abstains)

    def target_met(self, delta: float) -> bool | None:
        return None if self.target is None else self.target.is_met(delta, self.n_groups)

    def class_bounds(self, name: str, delta: float, share: float) -> dict[Any, float]:
        total, bounds, target = _TOTALS[name], {}, self.target
        for code, counts in enumerate(self.classes or ()):
            shares = self.confusion.shares(name, code) if self.confusion else None
            label, failures = counts["label"], counts[total] - counts["n_right"]
            rate, least, n_unpaid = (
                Rate(failures, counts[total], self.n_groups, True, shares),
                0.0,
                1,
            )
            if target and target.as_class_claim() == (name, label):
                least = target.reached(delta, self.n_groups)
            elif target and target.is_one_sided and name == RECALL:
                n_unpaid = target.n_classifiers
            bounds[label] = max(1 - rate.at_most(share * n_unpaid), least)
        return bounds

    def level_reached(self, delta: float, share: float) -> float:
        """Return the lower bound on the quantity that the target is about."""
        assert self.target is not None
        if claim := self.target.as_class_claim():
            return self.class_bounds(claim[0], delta, share)[claim[1]]
        return self.target.reached(delta, self.n_groups)

    def cost_bound(self, share: float) -> float | None:
        if self.costs is None or self.confusion is None:
            return None
        return self.costs.bound(self.confusion, share, is_whole=True)

    def accepted_share(self, delta: float, share: float) -> float | None:
        if not (self.abstains and self.target and self.confusion):
            return None
        if not (self.target.at_threshold and self.target.reached(delta, self.n_groups)):
            return 0.0
        total, accepted = self.confusion.total, self.target.at_threshold[1]
        refusals = Rate(total - accepted, total, None, self.n_groups is None)
        return 1 - refusals.at_most(share / self.target.n_thresholds)

    def gap_ranges(self, delta: float) -> dict[str, tuple[float, float]]:
        if self.gaps is None or self.confusion is None:
            return {}
        return self.gaps.ranges(self.confusion, self._beside_target(delta))

    def subgroup_claims(self, delta: float) -> dict[Any, SubgroupClaims]:
        if self.subgroups is None or self.confusion is None:
            return {}
        parts, costs = self.subgroups.parts(self.confusion), self.costs
        share = self._beside_target(delta) / max(len(parts), 1) / (1 + self._n_events)
        labels = list(enumerate(self.confusion.labels[: len(self.classes or ())]))
        return {
            value: SubgroupClaims(
                part.error().at_most(share),
                part.total if self.n_groups else round(part.total),
                {label: 1 - part.misses(code).at_most(share) for code, label in labels},
                {label: 1 - part.false_calls(code).at_most(share) for code, label in labels},
                costs.bound(part, share, is_whole=False) if costs else None,
            )
            for value, part in parts.items()
        }
