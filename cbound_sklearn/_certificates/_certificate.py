"""The guarantee, with everything needed to read it and to check it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import groupby
from statistics import fmean
from typing import Any, Self

from .._utils._checks import check_delta, require_option
from .._utils._saving import FORMAT_VERSION, check_format, sealed, unsealed
from ._backtests._trial import WITHOUT_COPIES
from ._claims import (
    AcceptedShareClaim,
    Claim,
    ClassClaim,
    CostClaim,
    GapClaim,
    Grounds,
    MetricClaim,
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
from ._sentences import in_sentences
from ._targets import Target
from ._wording import FRESH


@dataclass(frozen=True)
class SubgroupClaims:
    """The claims about the rows with one value. They mean what those of `Certificate` do."""

    bound: float
    n_samples: float
    recall: dict[Any, float]
    precision: dict[Any, float]
    cost: float | None


@dataclass(frozen=True, kw_only=True)
class Backtest:
    """How the same learner fared on rows that differ from its own as the future will.

    Attributes
    ----------
    kind : {"time", "units", "copies"}
        It was scored on later rows, on the rows of other customers, or without copies.
    column : str or None
        The column of the time or of the customer. None for copies, and for times in an array.
    bound : float
        The error to plan for. It is an estimate, and 1 if the certificate is withheld.
    error : float
        The error on all the scored rows.
    n_samples : int
        Their number. With groups, that of the groups in each block, added up.
    errors, sizes : tuple
        The same two for each block: a period, or a random set of whole units.
    blocks : tuple of str
        The first and last time of each period. Empty for the other kinds.
    period : str or None
        The usual length of a period, in words.
    """

    kind: str
    column: str | None
    bound: float
    error: float
    n_samples: int
    errors: tuple[float, ...] = field(repr=False)
    sizes: tuple[int, ...] = field(repr=False)
    blocks: tuple[str, ...] = field(repr=False)
    period: str | None

    @classmethod
    def _of(cls, sample: Sample, bound: float) -> Self:
        blocks = sample.blocks
        if blocks is None:
            measured = next(iter(sample.evidence.values()))
            errors = [measured.error]
            sizes = [measured.n_samples]
        else:
            errors = [counts.whole.error().observed or 0.0 for counts in blocks.counts]
            sizes = [round(counts.whole.total) for counts in blocks.counts]
        return cls(
            kind=blocks.kind if blocks else WITHOUT_COPIES,
            column=blocks.column if blocks else None,
            bound=bound,
            error=fmean(errors, sizes),
            n_samples=sum(sizes),
            errors=tuple(errors),
            sizes=tuple(sizes),
            blocks=tuple(blocks.names if blocks else ()),
            period=blocks.period if blocks else None,
        )


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """With probability at least 1 - `delta`, a model's error rate is at most `bound`.

    Any other claims that it makes hold together with that one. The probability is over the draw of
    the rows and their random split. That is proved for a random row of the same source. For later
    rows and new customers nothing can be proved, so there the model is backtested, and every claim
    is stated at its worst. Get a certificate from a model's ``certificate_`` or from `certify`, and
    print it to read it in sentences.

    Attributes
    ----------
    bound : float
        The error to plan for: the worst of `proved_bound` and those of the `backtests`. 1 says
        nothing.
    delta : float
        The chance that anything stated here is false.
    method : str
        The named bound that gave `proved_bound`: the least of `methods`.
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
    model_digest : str or None
        Set by `certify` for this library's models, so that a monitor, a report and an export can
        tell which model it is about.
    profile : dict or None
        For such a model on fresh rows: histograms of those rows, with which a monitor compares
        later ones. No claim rests on it.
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
    model_digest: str | None = field(default=None, repr=False, compare=False)
    profile: dict[str, Any] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def _samples(self) -> list[Sample]:
        """The bound rows, any sample without copies, and the backtests that have blocks."""
        distinct = [self.inputs["distinct"]] if "distinct" in self.inputs else []
        every = [self.inputs, *distinct, *self.inputs.get("backtests", ())]
        return [Sample.read(each, self.methods) for each in every]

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
    def _is_fresh(self) -> bool:
        """It was computed on other rows than the model's own bound rows."""
        return FRESH in self.assumptions

    @property
    def _reasons(self) -> list[str]:
        return self.withheld.splitlines() if self.withheld else []

    def _budget(self, delta: float) -> float:
        """Call t of a stream has δ/(t(t + 1)), and these sum to δ. With 0, nothing can be shown."""
        if self.withheld:
            return 0.0
        n_parts = self.n_candidates
        if self.n_calls:
            n_parts *= self.n_calls * (self.n_calls + 1)
        return delta / n_parts

    def _grounds_at(self, delta: float) -> Grounds:
        wanted = Wanted.read(self.inputs)
        return Grounds(self._samples, self.methods, wanted, self._budget(delta), delta)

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
        return grounds.worst_error()

    @property
    def proved_bound(self) -> float:
        """The bound on the error for a random row of the same source.

        Without backtests it is `bound`. Copies void the proof, so it covers their backtest too.
        """
        return self._grounds.proved_error() if "backtests" in self.inputs else self.bound

    @property
    def backtests(self) -> list[Backtest]:
        """Each backtest, with its ``kind``, ``column``, ``errors`` by block and ``bound``."""
        return [Backtest._of(each, self._grounds.error_on(each)) for each in self._backtested]

    @property
    def _backtested(self) -> list[Sample]:
        return [sample for sample in self._samples[1:] if sample.bounds_the_error]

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
    def auc(self) -> float | dict[Any, float] | None:
        """A lower bound on the area under the ROC curve, or None if it is not claimed.

        With more than two classes it is a dict, with that of each class against the rest.
        """
        return self._metric("auc")

    @property
    def f1(self) -> float | dict[Any, float] | None:
        """A lower bound on the F1 of the positive class, or None if it is not claimed.

        With more than two classes it is a dict, with that of each class against the rest.
        """
        return self._metric("f1")

    @property
    def brier(self) -> float | None:
        """An upper bound on the Brier score, or None if it is not claimed.

        As in scikit-learn, it is from 0 to 1 for two classes, and from 0 to 2 for more.
        """
        return next((claim.value for claim in self._metric_claims("brier")), None)

    @property
    def balanced_accuracy(self) -> float | None:
        """A lower bound on the mean of the classes' recalls, or None if it is not claimed."""
        return next((claim.value for claim in self._metric_claims("balanced_accuracy")), None)

    def _metric_claims(self, name: str) -> list[MetricClaim]:
        claims = (claim for claim in self._claims if isinstance(claim, MetricClaim))
        return [claim for claim in claims if claim.metric.name == name]

    def _metric(self, name: str) -> float | dict[Any, float] | None:
        claims = self._metric_claims(name)
        if len(claims) > 1:
            return {claim.label: claim.value for claim in claims}
        return claims[0].value if claims else None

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
        optional = [each.name for each in fields(cls) if each.default is None]
        saved = dict.fromkeys(optional) | saved
        missing = [name for name in names if name not in saved]
        if missing:
            raise ValueError(f"The saved certificate lacks the fields {missing}.")
        values = json.loads(json.dumps({name: saved[name] for name in names}))
        values |= {name: tuple(values[name]) for name in ("assumptions", "notes", "methods")}
        for method in (values["method"], *values["methods"]):
            require_option("The saved certificate's method", method, list(NAMED_BOUNDS))
        return cls(**values)

    def __getstate__(self) -> dict[str, Any]:
        state = self.to_dict()
        return sealed(state, _checked_fields(state))

    def __setstate__(self, state: dict[str, Any]) -> None:
        unsealed(state, _checked_fields(state), "certificate")
        vars(self).update(vars(self.from_dict(state)))

    def __str__(self) -> str:
        return in_sentences(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def _checked_fields(state: dict[str, Any]) -> list[Any]:
    return [value for name, value in state.items() if name not in ("format_version", "checksum")]


def _by_label(kind: type[ClassClaim], claims: list[Claim]) -> dict[Any, float]:
    return {claim.label: claim.value for claim in claims if isinstance(claim, kind)}


def _value(kind: type[Claim], claims: list[Claim]) -> float | None:
    return next((claim.value for claim in claims if isinstance(claim, kind)), None)
