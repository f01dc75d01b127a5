"""Read each feature's contribution off the bins of a stump vote."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._model._vote import FittedVote
from .._utils._checks import is_integer, require
from .._utils._types import Array
from .._voters._binning import Binning
from .._voters._pipeline import innermost
from .._voters._stumps import StumpVoters

Curve = dict[str, Any]

_N_DEFAULT_FEATURES = 6


def contribution_curves(vote: FittedVote, features: Sequence[str | int] | None) -> list[Curve]:
    """Return the curves that `ContributionDisplay` describes; none unless the voters are stumps."""
    voters = innermost(vote.voters)
    if not isinstance(voters, StumpVoters):
        if features is not None:
            raise ValueError(
                "features needs Stumps as voters: other votes do not split by feature."
            )
        return []
    if features is None:
        importances = voters.importances(vote.coef)
        ranked = np.argsort(-importances, kind="stable")[:_N_DEFAULT_FEATURES]
        chosen = ranked[importances[ranked] > 0].tolist()
    else:
        require(np.ndim(features) == 1, "features", features, "a list of names or positions")
        chosen = [_position(feature, voters.binning.names) for feature in features]
    table, starts = vote.layout.centred(voters.effects(vote.coef)[0]), voters.binning.starts
    return [_curve(voters.binning, j, table[starts[j] : starts[j + 1]]) for j in chosen]


def _position(feature: Any, names: list[str]) -> int:
    if is_integer(feature) and -len(names) <= feature < len(names):
        return int(feature) % len(names)
    allowed = f"the name or position of one of the {len(names)} columns that the stumps see"
    require(isinstance(feature, str) and feature in names, "Each of features", feature, allowed)
    return names.index(feature)


def _curve(binning: Binning, feature: int, bins: Array) -> Curve:
    name, levels = binning.names[feature], binning.levels[feature]
    has_gaps = binning.has_gaps[feature]
    if levels is not None:
        return {
            "name": name,
            "levels": list(levels),
            "values": bins[:-2],
            "missing": bins[-2] if has_gaps else None,
            "other": bins[-1],
        }
    thresholds = binning.padded[feature, : binning.n_thresholds[feature]].copy()
    if binning.is_date[feature]:
        thresholds = np.floor(1e6 * thresholds).astype(np.int64).astype("datetime64[us]")
    if origin := binning.origins[feature]:  # adding it back would merge the thresholds
        name = f"{name} {'−' if origin > 0 else '+'} {abs(origin)}"
    gap = int(binning.middle[feature]) + 1
    return {
        "name": name,
        "thresholds": thresholds,
        "values": np.delete(bins, gap, axis=0) if has_gaps else bins,
        "missing": bins[gap] if has_gaps else None,
    }
