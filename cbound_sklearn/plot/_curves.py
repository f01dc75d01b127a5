"""Choose the features and pairs to draw, and get their contributions from the model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data._cells import LOCAL, TIME
from .._data._frames import find_columns
from .._fit._vote import FittedVote
from .._tables._pairs import curves_and_pairs, in_words
from .._tables._terms import Tables, Term
from .._utils._checks import require

Curve = dict[str, Any]

_N_DEFAULT_FEATURES = 6
_N_DEFAULT_PAIRS = 3


def contribution_curves(vote: FittedVote, features: Sequence[Any] | None) -> list[Curve]:
    """Return the curves that `ContributionDisplay` describes; none if the vote has no terms."""
    tables = vote.tables()
    if tables is None or tables.depth > 2:
        if features is not None:
            raise ValueError(
                "features needs Stumps or Trees(max_depth=2) as voters: other votes do not split "
                "into curves."
            )
        return []

    tables, pairs = curves_and_pairs(tables)
    if features is None:
        importances = tables.importances()
        ranked = np.argsort(-importances, kind="stable")[:_N_DEFAULT_FEATURES]
        curves = [_curve(tables, feature) for feature in ranked[importances[ranked] > 0]]
        return curves + [_table(tables, pair) for pair in pairs[:_N_DEFAULT_PAIRS]]

    is_list = isinstance(features, list | tuple) or np.ndim(features) == 1
    require(is_list, "features", features, "a list of names or positions")
    curves = []
    for feature in features:
        if isinstance(feature, list | tuple):
            curves.append(_table(tables, _pair(feature, tables, pairs)))
        else:
            curves.append(_curve(tables, _position(feature, tables)))
    return curves


def _pair(features: Sequence[Any], tables: Tables, pairs: list[Term]) -> Term:
    positions = tuple(sorted(_position(each, tables) for each in features))
    found = [pair for pair in pairs if pair.features == positions]
    allowed = "two features that some tree asks about together, as pair_tables() lists them"
    require(bool(found), "A pair in features", features, allowed)
    return found[0]


def _table(tables: Tables, pair: Term) -> Curve:
    names, table = in_words(tables.binning, pair)
    return {"name": " × ".join(names)} | table


def _position(feature: Any, tables: Tables) -> int:
    labels = tables.binning.schema.labels or tables.binning.schema.names
    return find_columns([feature], labels, len(labels), "features")[0]


def _curve(tables: Tables, feature: int) -> Curve:
    binning = tables.binning
    own = tables.bins_of(feature)
    field = binning.schema[feature]
    name = binning.schema.names[feature]
    scores = tables.by_bin[own]
    listed = binning.listed_bins(feature)
    bins = listed[: -1 if field.categories is None else -2]
    curve = {
        "name": name,
        "values": scores[bins],
        "missing": scores[listed[-1]] if binning.has_missing[feature] else None,
        # Categories that share a bin share its rows equally, since no more is known.
        "shares": tables.bin_shares[own][bins] / np.bincount(bins)[bins],
    }
    if field.categories is not None:
        return curve | {"levels": list(field.categories), "other": scores[listed[-2]]}
    if field.origin:  # adding it back would merge the thresholds
        curve["name"] = f"{name} {'−' if field.origin > 0 else '+'} {abs(field.origin)}"
    if field.zone == LOCAL:
        curve["name"] = f"{name} (UTC)"
    if field.kind == TIME:
        cuts = tables.cuts_or_categories(feature)
    else:
        cuts = binning.cuts(feature).copy()
    return curve | {"thresholds": cuts}


def scaled(curve: Curve, factor: float) -> Curve:
    keys = [key for key in ("values", "missing", "other") if curve.get(key) is not None]
    return curve | {key: factor * np.asarray(curve[key]) for key in keys}
