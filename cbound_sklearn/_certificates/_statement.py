"""Issue a certificate: the least of some claims, and why it is loose when it is."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from ._certificate import Certificate
from ._claim import Evidence
from ._claims import CLAIMS


def issue(
    evidence: Mapping[str, Evidence],
    methods: Sequence[str],
    delta: float,
    assumptions: Sequence[str],
    remarks: Sequence[str] = (),
    *,
    n_candidates: int = 1,
    n_calls: int | None = None,
    classes: Sequence[Mapping[str, Any]] = (),
) -> Certificate:
    """Divide δ among `methods`, which were listed without a look at the evidence."""
    inputs = {key: value for name in methods for key, value in asdict(evidence[name]).items()}
    draft = Certificate(
        bound=1.0,
        delta=float(delta),
        method=methods[0],
        n_samples=inputs["n_samples"],
        assumptions=tuple(assumptions),
        notes=(),
        methods=tuple(methods),
        n_candidates=int(n_candidates),
        n_calls=n_calls,
        inputs=json.loads(json.dumps(inputs | ({"classes": classes} if classes else {}))),
    )
    method, bound = min(draft._values(delta).items(), key=lambda item: item[1])
    notes = (*remarks, *_advice(method, evidence[method], bound))
    return replace(draft, bound=bound, method=method, notes=notes)


def _advice(method: str, evidence: Evidence, bound: float) -> list[str]:
    if evidence.is_empty:
        return [
            "There are too few rows to certify anything. Collect more, or test the model on "
            "fresh rows with certify(model, X, y)."
        ]
    error, advice = evidence.error, []
    if error >= 0.3:
        advice.append(
            f"The model is wrong on {error:.0%} of these very rows, and no bound can be lower than "
            "its error. Label noise or weak voters are the cause: try more informative features, "
            "or voters that see interactions, such as Trees()."
        )
    if bound < min(error + 0.15, 1):
        return advice
    if evidence.n_samples < 300:
        advice.append(
            f"The bound is loose because {evidence.n_samples} is a small sample: with too few "
            "rows no method can say much. Four times as many would roughly halve the slack."
        )
    return advice + CLAIMS[method].advice(evidence)
