"""Everything that a report says, as plain values."""

import json
from typing import Any

import numpy as np

from .._model._owner import VoteOwner
from .._utils import Table, __version__
from ..bounds._statistics import VoteStatistics
from ..plot._readings import error_rate, fitted_vote, has_rows, heaviest_voters

_N_TOP_VOTERS = 10


def summarise(model: VoteOwner, X: Table | None, y: Any) -> dict[str, Any]:
    vote, given = fitted_vote(model), None
    if has_rows(X, y):
        statistics = model.statistics(X, y)
        given = {"n_rows": statistics.n_samples, "error": error_rate(model, X, y)}
        given |= _moments(statistics)
    summary = {
        "model": {
            "description": repr(model),
            "library_version": __version__,
            "classes": vote.classes.tolist(),
            "n_features": getattr(model, "n_features_in_", None),
            "n_voters": len(vote.weights),
            "n_weighted_voters": int(np.count_nonzero(vote.weights)),
            "kl_divergence": model.kl_divergence_,
        },
        "certificate": None if vote.certificate is None else vote.certificate.to_dict(),
        "bounds": {} if vote.certificate is None else model.pac_bounds(),
        "statistics": {"fit": _moments(vote.statistics), "given_rows": given},
        "top_voters": [
            {"voter": voter, "weight": weight}
            for voter, weight in heaviest_voters(vote, _N_TOP_VOTERS)
        ],
    }
    # Labels of a type that JSON lacks, such as dates, become their text.
    return dict(json.loads(json.dumps(summary, default=str)))


def _moments(statistics: VoteStatistics) -> dict[str, float]:
    names = ("c_bound", "gibbs_risk", "disagreement", "joint_error")
    return {name: getattr(statistics, name) for name in names}
