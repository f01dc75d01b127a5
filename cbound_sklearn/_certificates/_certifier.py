"""The one way to a certificate: what was measured, and what the guards found, in a few claims."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple, Self

from ._certificate import Certificate, ClaimInputs, headline
from ._guards import Findings
from ._named_bounds import NAMED_BOUNDS, Evidence, Holdout, HoldoutEvidence

_SHOWN_LABELS = 5


class Sample(NamedTuple):
    """What some bound rows showed. The methods were listed without a look at them."""

    evidence: dict[str, Evidence]
    details: ClaimInputs

    @classmethod
    def of_counts(cls, details: ClaimInputs) -> Self:
        """For a model that never saw these rows."""
        assert details.confusion is not None
        return cls({Holdout.name: HoldoutEvidence.of(details.confusion)}, details)

    def as_inputs(self) -> dict[str, Any]:
        pairs = (pair for each in self.evidence.values() for pair in asdict(each).items())
        return {key: value for key, value in pairs if value is not None} | self.details.as_inputs()


def issue(
    samples: Sequence[Sample],
    findings: Findings,
    delta: float,
    notes: Sequence[str] = (),
    n_calls: int | None = None,
) -> Certificate:
    """Divide δ among the methods. A second sample is of the rows that `findings` calls distinct."""
    (evidence, details), inputs = samples[0], samples[0].as_inputs()
    if len(samples) > 1:
        inputs["distinct"] = samples[1].as_inputs()
    draft = Certificate(
        bound=1.0,
        delta=float(delta),
        method=next(iter(evidence)),
        n_samples=inputs["n_samples"],
        assumptions=tuple(findings.assumptions),
        notes=tuple(notes),
        methods=tuple(evidence),
        n_candidates=int(findings.n_candidates),
        n_calls=n_calls,
        inputs=json.loads(json.dumps(inputs)),
        withheld="\n".join(findings.reasons) or None,
    )
    if draft.withheld:
        return draft
    method, bound = min(draft._values(delta).items(), key=lambda item: item[1])
    notes = (*notes, *_shortcomings(details, bound), *_advice(method, evidence[method], bound))
    if len(samples) > 1 and bound > evidence[method].error + 0.05:
        notes += (
            "The copies cost width. Drop them, or pass groups= with one value for all the copies "
            "of a row. To rebalance classes, use class_weight.",
        )
    return replace(draft, bound=bound, method=method, notes=notes)


def warn_if_withheld(
    certificate: Certificate | None, before: Certificate | None = None, stacklevel: int = 3
) -> None:
    """Say nothing of the reasons for which an earlier certificate of a stream was withheld."""
    said = before._reasons if before else []
    if certificate and (new := [each for each in certificate._reasons if each not in said]):
        message = headline(replace(certificate, withheld="\n".join(new)))
        warnings.warn(message, UserWarning, stacklevel=stacklevel)


def _shortcomings(details: ClaimInputs, bound: float) -> list[str]:
    """Say where a true bound on the error would leave a reader with a false picture."""
    if (confusion := details.confusion) is None or not confusion.cells:
        return []
    notes, is_binary = [], len(confusion.labels) == 2
    if missed := confusion.never_predicted():
        cure = "Fit with class_weight='balanced'"
        if is_binary:
            cure += f", or use CertifiedClassifier(model, target='recall', pos_label={missed[0]!r})"
        if details.moves_predictions:
            cure = "Lower the level, or give it more informative features"
        notes.append(f"On these rows the model never predicts {_listed(missed)}. {cure}.")
    counts = details.classes or []
    if absent := [each["label"] for each in counts if not each["n_actual"]]:
        notes.append(f"None of these rows has {_listed(absent)}, so its claims say nothing.")
    if details.subgroups:
        parts = details.subgroups.parts(confusion)
        rest = 1 - sum(part.total for part in parts.values()) / confusion.total
        if rest > 1e-9:
            notes.append(
                f"{rest:.2%} of these rows have a value of {details.subgroups.column} that was not "
                "listed from the prior rows. No subgroup covers them."
            )
    if details.gaps:
        notes += details.gaps.notes(confusion)
    # A threshold that was moved on purpose gives up errors for something else.
    if details.moves_predictions:
        return notes
    baseline, error = confusion.commonest()[1], confusion.error().observed or 0.0
    other_claims = "certify what matters in its place: CertifiedClassifier(target=...) or cost="
    if baseline and error >= baseline - 1e-12:
        notes.append(
            "The model does not beat the baseline: it errs no less on these rows. Try more "
            f"informative features or another model, such as Trees(), or {other_claims}."
        )
    elif baseline and bound >= baseline:
        notes.append(
            "The bound does not beat the baseline, although the model erred less on these rows. "
            f"Collect more rows, or {other_claims}."
        )
    return notes


def _listed(labels: list[object]) -> str:
    shown = ", ".join(map(repr, labels[:_SHOWN_LABELS]))
    more = f" and {len(labels) - _SHOWN_LABELS} more" * (len(labels) > _SHOWN_LABELS)
    return f"the class{'es' * (len(labels) > 1)} {shown}{more}"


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
    return [small] * (evidence.n_samples < 300) + NAMED_BOUNDS[method].advice(evidence)
