"""The one way to a certificate: what was measured, and what the guards found, in a few claims."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._voters._introspection import innermost, is_ours
from . import _wording as wording
from ._certificate import Certificate
from ._claims import Wanted
from ._counts import Confusion
from ._guards import Findings
from ._guards._held_out import HeldOut
from ._metrics import METRICS, WantedMetrics
from ._named_bounds import NAMED_BOUNDS, Evidence, Holdout
from ._samples import Counts, Sample
from ._sentences import headline

_SHOWN_LABELS = 5


def issue(
    samples: Sequence[Sample],
    wanted: Wanted,
    findings: Findings,
    delta: float,
    *,
    methods: Sequence[str] = (Holdout.name,),
    notes: Sequence[str] = (),
    n_calls: int | None = None,
) -> Certificate:
    """State every claim at its worst over the samples, of which the bound rows are the first.

    `methods` are the named bounds on the error among which δ is divided.
    """
    inputs = _inputs(samples, wanted, methods)
    assumptions = list(findings.assumptions)
    if "backtests" in inputs:
        assumptions.append(wording.BACKTESTED)
    draft = Certificate(
        bound=1.0,
        delta=float(delta),
        method=methods[0],
        n_samples=inputs["n_samples"],
        assumptions=tuple(dict.fromkeys(assumptions)),
        notes=tuple(notes),
        methods=tuple(methods),
        n_candidates=int(findings.n_candidates),
        n_calls=n_calls,
        inputs=json.loads(json.dumps(inputs)),
        withheld="\n".join(findings.reasons) or None,
    )
    if draft.withheld:
        return draft

    method, proved = min(draft._grounds.named_bounds().items(), key=lambda item: item[1])
    bound = max([proved, *(backtest.bound for backtest in draft.backtests)])
    evidence = samples[0].evidence[method]
    notes = (*notes, *_shortcomings(draft, bound), *_advice(method, evidence, proved))
    if "distinct" in inputs and proved > evidence.error + 0.05:
        notes += (
            "The copies cost width. Drop them, or pass groups= with one value for all the copies "
            "of a row. To rebalance classes, use class_weight.",
        )
    return replace(draft, bound=bound, method=method, notes=notes)


def _inputs(samples: Sequence[Sample], wanted: Wanted, methods: Sequence[str]) -> dict[str, Any]:
    def claimed(counts: Counts, block: int) -> Counts:
        return counts.with_losses_of(wanted.metrics)

    samples = [sample.with_counts(claimed) for sample in samples]
    inputs = samples[0].as_inputs(methods) | wanted.as_inputs(samples[0].counts)
    for sample in samples[1:]:
        if sample.blocks is None:
            inputs["distinct"] = sample.as_inputs(methods) | wanted.as_inputs(sample.counts)
        else:
            inputs.setdefault("backtests", []).append(sample.as_inputs(methods))
    return inputs


def earlier_backtests(model: Any, samples: Sequence[Sample], held_out: HeldOut) -> list[Sample]:
    """Return those of a fitted model's own backtests for which fresh rows cannot stand in.

    Such rows may be of the customers that it was fitted on, or of a single period.
    """
    last = innermost(model)
    own = getattr(last, "certificate_", None)
    if not isinstance(own, Certificate) or own._confusion is None:
        return []
    labels = own._confusion.labels
    if samples[0].counts.whole.labels[: len(labels)] != labels:
        return []
    has_periods = any(sample.is_along_time and len(sample.parts) > 1 for sample in samples)
    is_covered_in_time = has_periods or held_out.time is False

    def about_all_rows(counts: Counts, block: int) -> Counts:
        return Counts(counts.confusion, losses=counts.losses)

    # The model has measured more losses than its certificate claims.
    backtested = last._fitted().samples if is_ours(last) else own._backtested
    kept = []
    for sample in backtested:
        is_covered = is_covered_in_time if sample.is_along_time else held_out.has_groups
        if sample.blocks and sample.bounds_the_error and not is_covered:
            kept.append(Sample({}, blocks=sample.blocks).with_counts(about_all_rows))
    return kept


def earlier_metrics(model: Any, labels: list[Any]) -> WantedMetrics:
    """Return those that a fitted model's own certificate claims, if it is about these classes."""
    own = getattr(innermost(model), "certificate_", None)
    if not isinstance(own, Certificate) or own._confusion is None:
        return {}
    return own._grounds.wanted.metrics if own._confusion.labels == labels else {}


def warn_if_withheld(
    certificate: Certificate | None, before: Certificate | None = None, stacklevel: int = 3
) -> None:
    """Say nothing of the reasons for which an earlier certificate of a stream was withheld."""
    said = before._reasons if before else []
    reasons = certificate._reasons if certificate else []
    new = [reason for reason in reasons if reason not in said]
    if certificate and new:
        message = headline(replace(certificate, withheld="\n".join(new)))
        warnings.warn(message, UserWarning, stacklevel=stacklevel)


def _shortcomings(draft: Certificate, bound: float) -> list[str]:
    """Say where a true bound on the error would leave a reader with a false picture."""
    confusion = draft._confusion
    if confusion is None:
        return []
    counts = draft._grounds.counts
    notes = []
    is_binary = len(confusion.labels) == 2
    missed = confusion.never_predicted()
    if missed:
        cure = "Fit with class_weight='balanced'"
        if is_binary:
            cure += f", or use CertifiedClassifier(model, target='recall', pos_label={missed[0]!r})"
        if draft._moves_predictions:
            cure = "Lower the level, or give it more informative features"
        notes.append(f"On these rows the model never predicts {_listed(missed)}. {cure}.")

    totals = confusion.class_totals() if draft._grounds.wanted.metrics else counts.classes
    absent = [each["label"] for each in totals or () if not each["n_actual"]]
    if absent:
        notes.append(f"None of these rows has {_listed(absent)}, so its claims say nothing.")
    notes += _unmeasured(draft)
    if counts.subgroups:
        n_covered = sum(part.total for part in counts.parts.values())
        rest = 1 - n_covered / confusion.total
        if rest > 1e-9:
            notes.append(
                f"{rest:.2%} of these rows have a value of {counts.subgroups.column} that was not "
                "listed from the prior rows. No subgroup covers them."
            )
    if counts.gaps:
        notes += counts.gaps.notes(confusion)
    # A threshold that was moved on purpose gives up errors for something else.
    if draft._moves_predictions:
        return notes
    return notes + _against_the_baseline(draft, confusion, bound)


def _against_the_baseline(draft: Certificate, confusion: Confusion, bound: float) -> list[str]:
    notes = []
    is_binary = len(confusion.labels) == 2
    baseline = confusion.commonest()[1]
    error = confusion.error().observed or 0.0
    other_claims = "certify what matters in its place: CertifiedClassifier(target=...) or cost="
    if baseline and bound >= baseline and is_binary and _ranks_better_than_chance(draft):
        notes.append(
            "The bound on the error does not beat the baseline, as is common where a class is "
            "rare, but the AUC does beat chance. To act on the scores, certify a threshold: "
            "CertifiedClassifier(target=...)."
        )
    elif baseline and error >= baseline - 1e-12:
        notes.append(
            "The model does not beat the baseline: it errs no less on these rows. Try more "
            f"informative features or another model, such as Trees(), or {other_claims}."
        )
    elif baseline and bound >= baseline > draft._grounds.proved_error():
        notes.append(
            "The backtested error does not beat the baseline, although the proved one does. The "
            "baseline itself may change with time or with the customers."
        )
    elif baseline and bound >= baseline:
        notes.append(
            "The bound does not beat the baseline, although the model erred less on these rows. "
            f"Collect more rows, or {other_claims}."
        )
    return notes


def _ranks_better_than_chance(draft: Certificate) -> bool:
    return isinstance(draft.auc, float) and draft.auc > 0.5


def _unmeasured(draft: Certificate) -> list[str]:
    """A backtest that is taken over from a model may lack a loss that is claimed now."""
    claimed = draft._grounds.counts.losses
    measured = [sample.parts[0].losses for sample in draft._samples]
    return [
        f"A backtest of the model did not measure the {METRICS[name].title}, so that claim says "
        "nothing. Pass groups= and time= with these rows, or fit CertifiedClassifier(model) with "
        "these metrics."
        for name in claimed
        if not all(name in losses for losses in measured)
    ]


def _listed(labels: list[object]) -> str:
    shown = ", ".join(map(repr, labels[:_SHOWN_LABELS]))
    more = f" and {len(labels) - _SHOWN_LABELS} more" if len(labels) > _SHOWN_LABELS else ""
    noun = "classes" if len(labels) > 1 else "class"
    return f"the {noun} {shown}{more}"


def _advice(method: str, evidence: Evidence, bound: float) -> list[str]:
    if evidence.is_empty:
        return [
            "There are too few rows to certify anything. Collect more, or test the model on "
            "fresh rows with certify(model, X, y)."
        ]
    if bound < min(evidence.error + 0.15, 1):
        return []
    small = (
        f"The bound is loose because {evidence.n_samples} is a small sample: with too few "
        "rows no method can say much. Four times as many would roughly halve the slack."
    )
    advice = [small] if evidence.n_samples < 300 else []
    return advice + NAMED_BOUNDS[method].advice(evidence)
