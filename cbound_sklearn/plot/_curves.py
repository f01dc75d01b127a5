"""Read each feature's contribution off the terms of a vote."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._model._vote import FittedVote
from .._utils import is_integer, require
from .._voters._terms import Term

Curve = dict[str, Any]

_N_DEFAULT_FEATURES = 6


def contribution_curves(vote: FittedVote, features: Sequence[str | int] | None) -> list[Curve]:
    """Return the curves that `ContributionDisplay` describes; none if the vote has no terms."""
    if (terms := vote.terms()) is None:
        if features is not None:
            raise ValueError(
                "features needs Stumps as voters: other votes do not split by feature."
            )
        return []
    if features is None:
        importances = terms.deviations()
        ranked = np.argsort(-importances, kind="stable")[:_N_DEFAULT_FEATURES]
        chosen = ranked[importances[ranked] > 0].tolist()
    else:
        require(np.ndim(features) == 1, "features", features, "a list of names or positions")
        chosen = [_position(feature, terms.names) for feature in features]
    return [_curve(terms[feature]) for feature in chosen]


def _position(feature: Any, names: list[str]) -> int:
    if is_integer(feature) and -len(names) <= feature < len(names):
        return int(feature) % len(names)
    allowed = f"the name or position of one of the {len(names)} columns that the stumps see"
    require(isinstance(feature, str) and feature in names, "Each of features", feature, allowed)
    return names.index(feature)


def _curve(term: Term) -> Curve:
    curve = {"name": term.name, "values": term.scores, "missing": term.missing}
    if term.levels is not None:
        return curve | {"levels": term.levels, "other": term.other}
    if term.order is not None and term.cuts is not None:
        values = term.scores[np.searchsorted(term.cuts, np.arange(len(term.order)))]
        other = term.scores[len(term.cuts) // 2] if term.missing is None else term.missing
        return curve | {"values": values, "levels": term.order, "other": other}
    if term.origin:  # adding it back would merge the thresholds
        curve["name"] = f"{term.name} {'−' if term.origin > 0 else '+'} {abs(term.origin)}"
    return curve | {"thresholds": term.cuts}
