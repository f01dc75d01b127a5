"""Which bounds a certificate spends δ on, what it assumes, and why it is loose when it is."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ._certificate import Certificate, issue
from ._evidence import STATISTIC_BOUNDS, Evidence


def certificate_methods(
    evidence: Evidence, objective: str, family: str, n_classes: int
) -> list[str]:
    """Choose from the configuration alone: which keys the evidence has never depends on values."""
    second_order = "germain2" if n_classes == 2 else "brier"
    if "unseen" in evidence:
        return ["binomial"]
    if objective in STATISTIC_BOUNDS:
        return [objective]
    if "code_length" in evidence:
        return ["occam"]
    if "margin" not in evidence:
        return ["first_order", "cctnd", second_order]
    if family == "features":  # their Gibbs risk is close to chance, so the other bounds are 1
        return ["margin", "margin_residual"]
    return ["margin", "margin_residual", "higher_order", second_order]


def state(
    evidence: Evidence,
    methods: Sequence[str],
    delta: float,
    assumptions: Sequence[str],
    remarks: Sequence[str] = (),
    *,
    n_candidates: int = 1,
    n_calls: int | None = None,
) -> Certificate:
    certificate = issue(
        evidence, methods, delta, assumptions, n_candidates=n_candidates, n_calls=n_calls
    )
    return replace(certificate, notes=(*remarks, *_advice(certificate, evidence)))


def _advice(certificate: Certificate, evidence: Evidence) -> list[str]:
    statistics = evidence.get("statistics", {})
    if not certificate.n_samples or statistics.get("n_pair_samples") == 0:
        return [
            "There are too few rows to certify anything. Collect more, or test the model on "
            "fresh rows with certify(model, X, y)."
        ]
    error, advice = evidence["error"], []
    if error >= 0.3:
        advice.append(
            f"The model is wrong on {error:.0%} of these very rows, and no bound can be lower than "
            "its error. Label noise or weak voters are the cause: try more informative features, "
            "or voters that see interactions, such as a forest."
        )
    if certificate.bound < min(error + 0.15, 1):
        return advice
    if certificate.n_samples < 300:
        advice.append(
            f"The bound is loose because {certificate.n_samples} is a small sample: with too few "
            "rows no method can say much. Four times as many would roughly halve the slack."
        )
    if certificate.method in STATISTIC_BOUNDS and statistics["disagreement_gap"] < 0.1:
        advice.append(
            f"The voters' disagreement, {statistics['disagreement']:.3f}, is near its largest "
            "value (½ for two classes), where bounds of the C-bound family say little."
        )
    if certificate.method != "binomial" and evidence.get("code_length", math.inf) > 1:
        advice.append(
            "This bound must hold for weights fitted on the rows that certify them, which has a "
            "price. certification='holdout' avoids it and gives the tightest bound."
        )
    return advice
