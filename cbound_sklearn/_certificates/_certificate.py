"""The guarantee, with everything needed to read it and to check it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from .._utils import FORMAT_VERSION, check_delta, check_format, require_option
from ._counts import Breakdown, Confusion, Costs, Gaps
from ._named_bounds import NAMED_BOUNDS, Evidence
from ._rates import Rate
from ._targets import ACCEPTED, MOVING, PRECISION, RECALL, TARGET_SHARE, Target
from ._wording import (
    WEIGHTS,
    amount,
    confidence,
    fill,
    gap_limits,
    percent,
    subgroup_name,
    warnings_in,
)

# --- What a certificate states beside the error, derived from the counts in its `inputs`.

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
class ClaimInputs:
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


T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """With probability at least 1 - `delta`, a model's error rate is at most `bound`.

    Any other claims that it makes hold together with that one. The probability is over the draw of
    the rows and their random split. Get a certificate from a model's ``certificate_`` or from
    `certify`, and print it to read it in sentences.

    Attributes
    ----------
    bound : float
        The bound on the chance of a wrong prediction for a new row. 1 says nothing.
    delta : float
        The chance that anything stated here is false.
    method : str
        The bound that gave the number: the least of `methods`.
    n_samples : int
        The number of rows, or groups, on which it was computed.
    assumptions : tuple of str
        What must be true for it to hold.
    notes : tuple of str
        Why it is loose, if it is, and what to try.
    methods : tuple of str
        The bounds among which `delta` was divided.
    n_candidates : int
        The number of models among which this one was chosen; `delta` is divided by it.
    n_calls : int or None
        After `partial_fit`, the number t of calls so far; `delta` is divided by t(t + 1).
    inputs : dict
        The counts and means from which `recompute` derives the bound, and each property its claim.
    withheld : str or None
        If an assumption was seen to fail, the reason and the cure, a line for each such assumption.
        `bound` is then 1, and no other claim says anything.
    """

    bound: float
    delta: float
    method: str
    n_samples: int
    assumptions: tuple[str, ...] = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    methods: tuple[str, ...] = field(repr=False)
    n_candidates: int = field(repr=False)
    n_calls: int | None = field(repr=False)
    inputs: dict[str, Any] = field(repr=False, hash=False)
    withheld: str | None = field(default=None, repr=False)

    @cached_property
    def _details(self) -> ClaimInputs:
        return ClaimInputs.read(self.inputs)

    @cached_property
    def _samples(self) -> list[tuple[dict[str, Any], ClaimInputs]]:
        """Where rows were copied there is a second sample, and each claim is the worse of two."""
        distinct = [self.inputs["distinct"]] if "distinct" in self.inputs else []
        return [
            (self.inputs, self._details),
            *((each, ClaimInputs.read(each)) for each in distinct),
        ]

    @property
    def _reasons(self) -> list[str]:
        return self.withheld.splitlines() if self.withheld else []

    def _budget(self, delta: float) -> float:
        """Call t of a stream has δ/(t(t + 1)), and these sum to δ. With 0, nothing can be shown."""
        n_parts = self.n_candidates * (self.n_calls * (self.n_calls + 1) if self.n_calls else 1)
        return 0.0 if self.withheld else delta / n_parts

    def _share(self, delta: float) -> float:
        """Return what each of the events about all the rows may spend."""
        return self._details.share(self._budget(delta), len(self.methods))

    def _values(self, delta: float) -> dict[str, float]:
        if not self.n_samples:  # then nothing need have been measured
            return dict.fromkeys(self.methods, 1.0)
        return {
            name: max(
                NAMED_BOUNDS[name].bound(
                    NAMED_BOUNDS[name].evidence_type.read(inputs), self._share(delta)
                )
                for inputs, _ in self._samples
            )
            for name in self.methods
        }

    def _evidence(self, method: str) -> Evidence:
        return NAMED_BOUNDS[method].evidence_type.read(self.inputs)

    def recompute(self, delta: float | None = None) -> float:
        """Derive the bound again from `inputs`.

        Parameters
        ----------
        delta : float, default=None
            Another failure probability. It must be chosen without looking at the result.

        Returns
        -------
        float
            The bound, which is `bound` at the certificate's own `delta`.
        """
        return min(self._values(check_delta(self.delta if delta is None else delta)).values())

    @property
    def recall(self) -> dict[Any, float]:
        """A lower bound on each class's recall. Empty if there are no claims for each class."""
        return _least([each.class_bounds(RECALL, *self._spent) for _, each in self._samples])

    @property
    def precision(self) -> dict[Any, float]:
        """A lower bound on each class's precision. Empty if there are no claims for each class."""
        return _least([each.class_bounds(PRECISION, *self._spent) for _, each in self._samples])

    @property
    def cost(self) -> float | None:
        """An upper bound on the mean cost of a prediction, or None without a matrix of costs."""
        return _worst(max, [each.cost_bound(self._spent[1]) for _, each in self._samples])

    @property
    def subgroups(self) -> dict[Any, SubgroupClaims]:
        """The claims about the rows with each value of a column; None is a missing value.

        Each has ``bound``, ``n_samples``, ``recall``, ``precision`` and ``cost``.
        """
        found = [each.subgroup_claims(self._spent[0]) for _, each in self._samples]
        return {value: _worst_of_a_subgroup([each[value] for each in found]) for value in found[0]}

    @cached_property
    def _gap_ranges(self) -> dict[str, tuple[float, float]]:
        found = [each.gap_ranges(self._spent[0]) for _, each in self._samples]
        return {
            name: (min(each[name][0] for each in found), max(each[name][1] for each in found))
            for name in found[0]
        }

    @property
    def gaps(self) -> dict[str, float]:
        """Upper bounds on the largest difference between two values of ``sensitive_features``.

        The keys are "selection_rate", "recall", "false_alarm_rate" and "error". The first three are
        about the positive class or, among more than two, whichever class has the largest gap. It is
        empty if there were no sensitive features.
        """
        return {name: high for name, (_, high) in self._gap_ranges.items()}

    @property
    def least_gaps(self) -> dict[str, float]:
        """Lower bounds on the same differences. One above 0 proves that there is a gap."""
        return {name: low for name, (low, _) in self._gap_ranges.items()}

    @property
    def target_met(self) -> bool | None:
        """Whether the target of a `CertifiedClassifier` is certified, or None without one."""
        return _worst(min, [each.target_met(self._spent[0]) for _, each in self._samples])

    @property
    def accepted_share(self) -> float | None:
        """A lower bound on the share of rows accepted under "accepted_accuracy", or else None."""
        return _worst(min, [each.accepted_share(*self._spent) for _, each in self._samples])

    @property
    def baseline(self) -> float | None:
        """The error of always predicting the commonest class, as measured on the same rows.

        It is there for comparison, and is no claim. None if the rows were not counted by class.
        """
        confusion = self._details.confusion
        return confusion.commonest()[1] if confusion and confusion.cells else None

    @property
    def _level_reached(self) -> float:
        return min(each.level_reached(*self._spent) for _, each in self._samples)

    @property
    def _spent(self) -> tuple[float, float]:
        return self._budget(self.delta), self._share(self.delta)

    def to_dict(self) -> dict[str, Any]:
        """Return the certificate as plain values, ready for `json.dump`.

        Returns
        -------
        dict
            Every field, and a ``format_version``.
        """
        plain = {each.name: getattr(self, each.name) for each in fields(self)}
        return dict(json.loads(json.dumps({"format_version": FORMAT_VERSION, **plain})))

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """Rebuild a certificate. If its source is not trusted, compare with `recompute`.

        Parameters
        ----------
        saved : dict
            What `to_dict` returned, in this or an earlier release.

        Returns
        -------
        Certificate
            A certificate equal to the saved one.
        """
        check_format(saved.get("format_version"), "certificate")
        names = [each.name for each in fields(cls)]
        saved = {each.name: each.default for each in fields(cls) if each.default is None} | saved
        if missing := [name for name in names if name not in saved]:
            raise ValueError(f"The saved certificate lacks the fields {missing}.")
        values = json.loads(json.dumps({name: saved[name] for name in names}))
        values |= {name: tuple(values[name]) for name in ("assumptions", "notes", "methods")}
        for method in (values["method"], *values["methods"]):
            require_option("The saved certificate's method", method, list(NAMED_BOUNDS))
        return cls(**values)

    def __getstate__(self) -> dict[str, Any]:
        return self.to_dict()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self.from_dict(state)))

    def __str__(self) -> str:
        if self.withheld:
            return fill(headline(self).splitlines())
        urgent = warnings_in(self.notes)
        lines = [*urgent, headline(self), basis(self)]
        if claims := _other_claims(self):
            lines += ["These hold together with it:", *(f"- {claim}." for claim in claims)]
        lines += comparison(self)
        lines += ["It assumes that:", *(f"- {text}" for text in self.assumptions)]
        lines += [note for note in self.notes if note not in urgent]
        return fill(lines)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def _worst(choose: Callable[..., T], claims: list[T]) -> T:
    return claims[0] if claims[0] is None else choose(claims)


def _least(claims: list[dict[Any, float]]) -> dict[Any, float]:
    return {label: min(each[label] for each in claims) for label in claims[0]}


def _worst_of_a_subgroup(claims: list[SubgroupClaims]) -> SubgroupClaims:
    return SubgroupClaims(
        max(each.bound for each in claims),
        claims[0].n_samples,
        _least([each.recall for each in claims]),
        _least([each.precision for each in claims]),
        _worst(max, [each.cost for each in claims]),
    )


def is_restatement(certificate: object, own: Certificate | None) -> bool:
    """Say whether it rests on the very evidence of a model's own certificate."""
    if own is None or not isinstance(certificate, Certificate):
        return False
    return all(certificate.inputs.get(k) == v for k, v in own.inputs.items() if k != "distinct")


def headline(certificate: Certificate) -> str:
    """Say what is certified, and of which rows."""
    if certificate.withheld:
        return f"The certificate is withheld. {certificate.withheld}"
    level, bound = confidence(certificate.delta), percent(certificate.bound)
    scope = " on new rows like these"
    scope += ", each group counting equally" * certificate.inputs["grouped"]
    scope += ", unweighted" * (WEIGHTS in certificate.assumptions)
    text = f"With {level}, this model's error is at most {bound}{scope}."
    if certificate.bound >= 1:
        text = "There is no useful guarantee: the bound on this model's error is 100%."
    if (target := certificate._details.target) is None:
        return text
    reached, miss = target.goal, ""
    if not certificate.target_met:
        reached = percent(certificate._level_reached, up=False)
        miss = f"The target cannot be certified: {target.quantity} may be below {target.goal}. "
        if not certificate._level_reached:
            return f"{miss}No level is within reach. {text}"
    error = "Its error on all rows" if certificate._details.abstains else "Its error"
    return (
        f"{miss}With {level}, this model's {target.quantity} is at least {reached}{scope}. "
        f"{error} is at most {bound}."
    )


def basis(certificate: Certificate) -> str:
    """Say how the bound was computed and what it has paid for."""
    inputs, method = certificate.inputs, certificate.method
    if certificate.withheld:
        return "Nothing is certified. The figures on the bound rows are measurements only."
    if not certificate.n_samples:
        return f"No {'groups' if inputs['grouped'] else 'rows'} were available to compute it on."
    text = f"Method: {NAMED_BOUNDS[method].describe(certificate._evidence(method))}."
    if distinct := inputs.get("distinct"):
        fewer = NAMED_BOUNDS[method].evidence_type.read(distinct)
        text += (
            " Some rows are copies, so each claim must also hold on those without a twin among the "
            f"prior rows, counted once: {fewer.describe()}."
        )
    text += " The confidence is over the draw of the rows and their split."
    if certificate.n_candidates > 1:
        text += f" It allows for a choice among {certificate.n_candidates:,} candidates."
    if certificate.n_calls is not None:
        text += f" It holds for all {certificate.n_calls:,} calls of partial_fit together."
    if (target := certificate._details.target) and target.n_classifiers > 1:
        text += f" It allows for the choice among {target.n_classifiers:,} thresholds."
    return text


def comparison(certificate: Certificate) -> list[str]:
    """Say what a model that ignores X would have done on the same rows."""
    details = certificate._details
    if details.confusion is None or not details.confusion.cells:
        return []
    label, error = details.confusion.commonest()
    text = f"Baseline: always predicting {label!r}, the commonest class, errs on {error:.1%}."
    if details.costs is not None:
        label, cost = details.costs.best_constant(details.confusion)
        text += f" The cheapest constant answer, {label!r}, costs {cost:.3g} a row."
    return [text]


def _other_claims(certificate: Certificate) -> list[str]:
    claims = []
    if share := certificate.accepted_share:
        claims.append(f"It accepts at least {percent(share, up=False)} of the rows")
    claims += [f"Class {text}" for text in _class_claims(certificate)]
    if (cost := certificate.cost) is not None:
        claims.append(f"The mean cost is at most {amount(cost)} a row")
    if gaps := certificate._details.gaps:
        claims += [
            f"By {gaps.column}, the gap in {gaps.title(name)} is {gap_limits(*ends)}"
            for name, ends in certificate._gap_ranges.items()
        ]
    for value, part in certificate.subgroups.items():
        assert certificate._details.subgroups is not None
        name = subgroup_name(certificate._details.subgroups.column, value)
        texts = [f"error at most {percent(part.bound)}"]
        texts += [f"class {text}" for text in _class_claims(part)]
        texts += [] if part.cost is None else [f"mean cost at most {amount(part.cost)}"]
        claims.append(f"Where {name}: {'; '.join(texts)}")
    return claims


def _class_claims(claims: Certificate | SubgroupClaims) -> list[str]:
    precision = claims.precision
    return [
        f"{label!r}: recall at least {percent(recall, up=False)}, precision at least "
        f"{percent(precision[label], up=False)}"
        for label, recall in claims.recall.items()
    ]
