"""Read each feature's contribution off the terms of a vote."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data._tables import find_columns
from .._model._vote import FittedVote
from .._tables._terms import Pair, Term, Terms
from .._utils import require

Curve = dict[str, Any]

_N_DEFAULT_FEATURES, _N_DEFAULT_PAIRS = 6, 3


def contribution_curves(vote: FittedVote, features: Sequence[Any] | None) -> list[Curve]:
    """Return the curves that `ContributionDisplay` describes; none if the vote has no terms."""
    if (terms := vote.terms()) is None:
        if features is not None:
            raise ValueError(
                "features needs Stumps or Trees(max_depth=2) as voters: other votes do not split "
                "into curves."
            )
        return []
    if features is None:
        importances = terms.deviations()
        ranked = np.argsort(-importances, kind="stable")[:_N_DEFAULT_FEATURES]
        curves = [_curve(terms[feature]) for feature in ranked[importances[ranked] > 0]]
        return curves + [_table(terms, pair) for pair in terms.ranked_pairs()[:_N_DEFAULT_PAIRS]]
    is_list = isinstance(features, list | tuple) or np.ndim(features) == 1
    require(is_list, "features", features, "a list of names or positions")
    return [
        _table(terms, _pair(each, terms))
        if isinstance(each, list | tuple)
        else _curve(terms[_position(each, terms)])
        for each in features
    ]


def _pair(features: Sequence[Any], terms: Terms) -> Pair:
    positions = tuple(sorted(_position(each, terms) for each in features))
    found = [pair for pair in terms.pairs if pair.features == positions]
    allowed = "two features that some tree asks about together, as pair_tables() lists them"
    require(bool(found), "A pair in features", features, allowed)
    return found[0]


def _table(terms: Terms, pair: Pair) -> Curve:
    return {"name": " × ".join(terms.names_of(pair))} | terms.as_table(pair)


def _position(feature: Any, terms: Terms) -> int:
    labels = terms.binning.schema.labels or terms.names
    return find_columns([feature], labels, len(labels), "features")[0]


def _curve(term: Term) -> Curve:
    curve = {
        "name": term.name,
        "values": term.scores,
        "missing": term.missing,
        "shares": term.shares,
    }
    if term.levels is not None:
        return curve | {"levels": term.levels, "other": term.other}
    if term.order is not None and term.cuts is not None:
        bins = np.searchsorted(term.cuts, np.arange(len(term.order)))
        # Levels that share a bin share its rows equally, since no more is known.
        shares = None if term.shares is None else term.shares[bins] / np.bincount(bins)[bins]
        other = term.scores[len(term.cuts) // 2] if term.missing is None else term.missing
        return curve | {
            "values": term.scores[bins],
            "levels": term.order,
            "other": other,
            "shares": shares,
        }
    if term.origin:  # adding it back would merge the thresholds
        curve["name"] = f"{term.name} {'−' if term.origin > 0 else '+'} {abs(term.origin)}"
    if term.is_zoned:
        curve["name"] = f"{term.name} (UTC)"
    return curve | {"thresholds": term.cuts}


def scaled(curve: Curve, factor: float) -> Curve:
    keys = [key for key in ("values", "missing", "other") if curve.get(key) is not None]
    return curve | {key: factor * np.asarray(curve[key]) for key in keys}
