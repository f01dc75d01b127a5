"""The guarantee, with everything needed to read it and to check it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import groupby
from typing import Any, Self

from .._utils import FORMAT_VERSION, check_delta, check_format, require_option
from ._claims import (
    AcceptedShareClaim,
    Claim,
    ClassClaim,
    CostClaim,
    GapClaim,
    Grounds,
    PrecisionClaim,
    RecallClaim,
    Subgroup,
    Wanted,
    list_claims,
    list_gap_claims,
)
from ._counts import Confusion
from ._named_bounds import NAMED_BOUNDS
from ._samples import Sample
from ._targets import Target
from ._wording import WEIGHTS, confidence, fill, percent, warnings_in


@dataclass(frozen=True)
class SubgroupClaims:
    """The claims about the rows with one value. They mean what those of `Certificate` do."""

    bound: float
    n_samples: float
    recall: dict[Any, float]
    precision: dict[Any, float]
    cost: float | None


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
    def _samples(self) -> list[Sample]:
        """The bound rows and, where rows were copied, a sample without copies."""
        distinct = [self.inputs["distinct"]] if "distinct" in self.inputs else []
        return [Sample.read(each, self.methods) for each in (self.inputs, *distinct)]

    @property
    def _target(self) -> Target | None:
        return self._samples[0].target

    @property
    def _confusion(self) -> Confusion | None:
        """That of the bound rows, if any were counted by class."""
        confusion = self._samples[0].counts.confusion
        return confusion if confusion and confusion.cells else None

    @property
    def _moves_predictions(self) -> bool:
        return self._target is not None and self._target.goal.moves_predictions

    @property
    def _reasons(self) -> list[str]:
        return self.withheld.splitlines() if self.withheld else []

    def _budget(self, delta: float) -> float:
        """Call t of a stream has δ/(t(t + 1)), and these sum to δ. With 0, nothing can be shown."""
        n_parts = self.n_candidates * (self.n_calls * (self.n_calls + 1) if self.n_calls else 1)
        return 0.0 if self.withheld else delta / n_parts

    def _grounds_at(self, delta: float) -> Grounds:
        return Grounds(self._samples, self.methods, Wanted.read(self.inputs), self._budget(delta))

    @cached_property
    def _grounds(self) -> Grounds:
        return self._grounds_at(self.delta)

    @cached_property
    def _claims(self) -> list[Claim]:
        return list_claims(self._grounds, self.bound)

    @cached_property
    def _claims_on_all_rows(self) -> list[Claim]:
        return [claim for claim in self._claims if claim.subgroup is None]

    @cached_property
    def _gap_claims(self) -> list[GapClaim]:
        return list_gap_claims(self._grounds)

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
        grounds = self._grounds_at(check_delta(self.delta if delta is None else delta))
        return min(grounds.named_bounds().values())

    @property
    def recall(self) -> dict[Any, float]:
        """A lower bound on each class's recall. Empty if there are no claims for each class."""
        return _by_label(RecallClaim, self._claims_on_all_rows)

    @property
    def precision(self) -> dict[Any, float]:
        """A lower bound on each class's precision. Empty if there are no claims for each class."""
        return _by_label(PrecisionClaim, self._claims_on_all_rows)

    @property
    def cost(self) -> float | None:
        """An upper bound on the mean cost of a prediction, or None without a matrix of costs."""
        return _value(CostClaim, self._claims_on_all_rows)

    @property
    def subgroups(self) -> dict[Any, SubgroupClaims]:
        """The claims about the rows with each value of a column; None is a missing value.

        Each has ``bound``, ``n_samples``, ``recall``, ``precision`` and ``cost``.
        """
        n_samples = {
            value: part.total if part.n_groups else round(part.total)
            for value, part in self._grounds.counts.parts.items()
        }
        return {
            subgroup.value: SubgroupClaims(
                bound=claims[0].value,
                n_samples=n_samples[subgroup.value],
                recall=_by_label(RecallClaim, claims),
                precision=_by_label(PrecisionClaim, claims),
                cost=_value(CostClaim, claims),
            )
            for subgroup, claims in self._claims_by_subgroup()
        }

    def _claims_by_subgroup(self) -> Iterator[tuple[Subgroup, list[Claim]]]:
        for subgroup, claims in groupby(self._claims, lambda claim: claim.subgroup):
            if subgroup is not None:
                yield subgroup, list(claims)

    @property
    def gaps(self) -> dict[str, float]:
        """Upper bounds on the largest difference between two values of ``sensitive_features``.

        The keys are "selection_rate", "recall", "false_alarm_rate" and "error". The first three are
        about the positive class or, among more than two, whichever class has the largest gap. It is
        empty if there were no sensitive features.
        """
        return {claim.name: claim.ends[1] for claim in self._gap_claims}

    @property
    def least_gaps(self) -> dict[str, float]:
        """Lower bounds on the same differences. One above 0 proves that there is a gap."""
        return {claim.name: claim.ends[0] for claim in self._gap_claims}

    @property
    def target_met(self) -> bool | None:
        """Whether the target of a `CertifiedClassifier` is certified, or None without one."""
        if self._target is None:
            return None
        delta = self._grounds.delta
        return all(
            each.target.is_met(delta, each.n_groups) for each in self._samples if each.target
        )

    @property
    def accepted_share(self) -> float | None:
        """A lower bound on the share of rows accepted under "accepted_accuracy", or else None."""
        if self._target is None or not self._target.goal.abstains:
            return None
        return AcceptedShareClaim(self._grounds, None).value

    @property
    def baseline(self) -> float | None:
        """The error of always predicting the commonest class, as measured on the same rows.

        It is there for comparison, and is no claim. None if the rows were not counted by class.
        """
        return self._confusion.commonest()[1] if self._confusion else None

    @property
    def _level_reached(self) -> float:
        """The lower bound on the quantity that the target is about."""
        for claim in self._claims_on_all_rows:
            if isinstance(claim, ClassClaim) and claim.is_the_target:
                return claim.value
        delta = self._grounds.delta
        return min(
            each.target.reached(delta, each.n_groups) for each in self._samples if each.target
        )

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


def _by_label(kind: type[ClassClaim], claims: list[Claim]) -> dict[Any, float]:
    return {claim.label: claim.value for claim in claims if isinstance(claim, kind)}


def _value(kind: type[Claim], claims: list[Claim]) -> float | None:
    return next((claim.value for claim in claims if isinstance(claim, kind)), None)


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
    if (target := certificate._target) is None:
        return text
    reached, miss = target.written_level, ""
    if not certificate.target_met:
        reached = percent(certificate._level_reached, up=False)
        miss = f"The target cannot be certified: {target.quantity} may be below "
        miss += f"{target.written_level}. "
        if not certificate._level_reached:
            return f"{miss}No level is within reach. {text}"
    error = "Its error on all rows" if target.goal.abstains else "Its error"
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
    text = f"Method: {NAMED_BOUNDS[method].describe(certificate._samples[0].evidence[method])}."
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
    if (target := certificate._target) and target.n_classifiers > 1:
        text += f" It allows for the choice among {target.n_classifiers:,} thresholds."
    return text


def comparison(certificate: Certificate) -> list[str]:
    """Say what a model that ignores X would have done on the same rows."""
    if (confusion := certificate._confusion) is None:
        return []
    label, error = confusion.commonest()
    text = f"Baseline: always predicting {label!r}, the commonest class, errs on {error:.1%}."
    if (costs := certificate._grounds.wanted.costs) is not None:
        label, cost = costs.best_constant(confusion)
        text += f" The cheapest constant answer, {label!r}, costs {cost:.3g} a row."
    return [text]


def _other_claims(certificate: Certificate) -> list[str]:
    clauses = _clauses(certificate._claims_on_all_rows)
    clauses += [claim.phrase for claim in certificate._gap_claims]
    for subgroup, claims in certificate._claims_by_subgroup():
        clauses.append(f"where {subgroup}: {'; '.join(_clauses(claims))}")
    return [clause[0].upper() + clause[1:] for clause in clauses]


def _clauses(claims: list[Claim]) -> list[str]:
    clauses = []
    for topic, same in groupby(claims, lambda claim: claim.topic):
        phrases = [claim.phrase for claim in same if claim.phrase]
        clauses += [f"{topic}: {', '.join(phrases)}"] if topic else phrases
    return clauses
