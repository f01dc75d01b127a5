"""Exact Shapley values of oblivious trees, against a background of rows.

A coalition of features is worth the mean score of rows that take those features from the row to be
explained, and the others from a background row. A tree sees a background row only through its
leaf, so each leaf's share of the background is all that is needed.
"""

import numpy as np
from scipy.special import beta

from .._matrices._forest import WeightedForest
from .._utils import Array, row_chunks

_ENTRIES_AT_ONCE = 1 << 22


def shapley_values(model: WeightedForest, shares: Array, codes: Array) -> Array:
    """Return (n_features, n_rows, n_scores). `shares` has a row for each tree of the model."""
    _, n_leaves, n_scores = model.tables.shape
    values = np.zeros((*codes.shape, n_scores))
    for some in row_chunks(len(shares), _ENTRIES_AT_ONCE // (n_leaves**2 * n_scores)):
        forest = model.forest.select(np.arange(some.start, some.stop))
        features = forest.features[forest.tests]
        worth = _worth(model.tables[some], shares[some], forest.depth)
        by_level = _coalition_weights(features) @ worth.reshape(len(worth), n_leaves, -1)
        by_level = by_level.reshape(*features.shape, n_leaves, n_scores)
        for rows in row_chunks(codes.shape[1], _ENTRIES_AT_ONCE // len(forest)):
            leaves = forest.leaves(codes[:, rows])
            for own, tables, leaf in zip(features, by_level, leaves, strict=True):
                for feature, added in zip(own, tables.take(leaf, axis=1), strict=True):
                    values[feature, rows] += added
    return values


def _members(depth: int) -> Array:
    """Return, for each set of levels, which levels it holds."""
    return (np.arange(1 << depth)[:, None] >> np.arange(depth) & 1).astype(bool)


def _worth(tables: Array, shares: Array, depth: int) -> Array:
    """Return the worth of each set of levels, for a row in each leaf: (tree, set, leaf, score)."""
    cube = (len(tables), *[2] * depth, -1)
    tables, shares = tables.reshape(cube), shares.reshape(cube)
    worth = np.empty((len(tables), 1 << depth, *tables.shape[1:]))
    for index, members in enumerate(_members(depth)):
        own, others = (tuple(1 + np.flatnonzero(each)) for each in (members, ~members))
        worth[:, index] = (tables * shares.sum(own, keepdims=True)).sum(others, keepdims=True)
    return worth


def _coalition_weights(features: Array) -> Array:
    """Return the factor of each set's worth in each level's value: (tree, level, set).

    Levels that ask about one feature are one player, and the first of them takes its value.
    """
    members = _members(features.shape[1])
    leaders = (features[:, :, None] == features[:, None]).argmax(axis=2)
    is_leader = leaders == np.arange(features.shape[1])
    keeps_players_whole = (members[:, leaders] == members[:, None]).all(axis=2).T
    n_in, n_players = is_leader @ members.T.astype(float), is_leader.sum(axis=1, keepdims=True)
    joining = beta(np.maximum(n_in, 1), n_players - n_in + 1)[:, None]
    staying_out = beta(n_in + 1, np.maximum(n_players - n_in, 1))[:, None]
    weights = np.where(members.T, joining, -staying_out)
    return np.asarray(weights * is_leader[:, :, None] * keeps_players_whole[:, None])
