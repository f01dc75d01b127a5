"""Everything that a report says, as plain values."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from .._certificates._certificate import Certificate
from .._certificates._confusion import Confusion
from .._model._check import Examined
from .._model._measures import Measures
from .._model._owner import Owner, VoteOwner
from .._utils import Table, __version__
from ..bounds._statistics import VoteStatistics
from ..plot._readings import calibrated_bounds, constant_weight, error_rate, heaviest_voters

_N_TOP_VOTERS = 10


def summarise(
    model: Owner,
    certificate: Certificate | None,
    given: Examined,
    inner: VoteOwner | None,
    more: dict[str, Any],
) -> dict[str, Any]:
    """`inner` is the vote that explains the model, if there is one."""
    fitted, has_bounds = model._fitted(), inner is model and certificate is not None
    record = fitted.record
    summary: dict[str, Any] = {
        "model": {
            "description": repr(model),
            "library_version": __version__,
            "classes": fitted.classes.tolist(),
            "n_features": getattr(model, "n_features_in_", None),
            "threshold": getattr(model, "threshold_", None),
        },
        "certificate": None if certificate is None else certificate.to_dict(),
        "check": None if given.check is None else asdict(given.check),
        "measures": {
            "bound_rows": None if record is None else _measures(record.confusion, record.measures),
            "given_rows": given.counts and _measures(given.counts.whole, given.measures),
        },
        "bounds": inner.pac_bounds() if inner and has_bounds else {},
        "calibrated_bounds": calibrated_bounds(inner) if inner and has_bounds else {},
    }
    if summary["model"]["threshold"] == np.inf:  # JSON lacks it
        summary["model"]["threshold"] = None
    if inner is not None:
        vote = inner._fitted()
        summary["model"] |= {
            "n_voters": len(vote.weights),
            "n_weighted_voters": int(np.count_nonzero(vote.weights)),
            "constant_weight": constant_weight(vote),
            "kl_divergence": inner.kl_divergence_,
        }
        summary["statistics"] = {"fit": _moments(vote.statistics), "given_rows": None}
        for key, with_constant in (("top_voters", True), ("top_rules", False)):
            found = heaviest_voters(vote, _N_TOP_VOTERS, with_constant=with_constant)
            summary[key] = [{"voter": voter, "weight": weight} for voter, weight in found]
    # Labels of a type that JSON lacks, such as dates, become their text.
    return dict(json.loads(json.dumps(summary | more, default=str)))


def vote_on_rows(model: VoteOwner, X: Table, y: Any) -> dict[str, float]:
    statistics = model.statistics(X, y)
    return {"n_rows": statistics.n_samples, "error": error_rate(model, X, y)} | _moments(statistics)


def _measures(confusion: Confusion, measures: Measures | None) -> dict[str, Any]:
    if measures is None:
        return {"confusion": confusion.cells}
    return {"confusion": confusion.cells} | asdict(measures) | {"gini": measures.gini}


def _moments(statistics: VoteStatistics) -> dict[str, float]:
    names = ("c_bound", "gibbs_risk", "disagreement", "joint_error")
    return {name: getattr(statistics, name) for name in names}
