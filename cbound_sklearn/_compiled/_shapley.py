"""Exact Shapley values of oblivious trees, against a background of rows.

A coalition of players is worth the mean score of rows that take those players' answers from the
row to be explained, and the others from a background row. A tree sees a row only through its leaf,
so each leaf's share of the background is all that is needed.

A set of levels is written as a leaf is, with a bit for each.
"""

from math import factorial
from typing import NamedTuple, Self

import numpy as np

from .._utils._arrays import Array
from . import (
    Bytes2,
    Doubles2,
    Doubles3,
    Indices2,
    Indices3,
    OutBytes2,
    OutDoubles,
    OutDoubles2,
    OutDoubles3,
    OutDoubles4,
    OutIndices,
    kernel,
    subroutine,
)

_FACTORIALS = np.array(list(map(factorial, range(9))), np.float64)


class Scratch(NamedTuple):
    # For each set of levels: the background's share of each way to answer the other levels.
    marginals: OutDoubles2
    # For one set of levels: its worth for each way to answer them, or NaN; and its factor in the
    # value of each level.
    worth: OutDoubles
    factors: OutDoubles
    # The leaves that are asked for, and their values for one score.
    wanted: OutIndices
    values: OutDoubles2

    @classmethod
    def empty(cls, depth: int) -> Self:
        n_leaves = 1 << depth
        return cls(
            marginals=np.empty((n_leaves, n_leaves)),
            worth=np.empty(n_leaves),
            factors=np.empty(depth),
            wanted=np.empty(n_leaves, np.intp),
            values=np.empty((n_leaves, depth)),
        )


@subroutine
def _fill_marginals(shares: Array, marginals: Array) -> None:
    for leaf in range(len(shares)):
        marginals[0, leaf] = shares[leaf]
    for levels in range(1, len(shares)):
        lowest = levels & -levels
        fewer = marginals[levels - lowest]
        others = answers = len(shares) - 1 - levels
        while True:
            marginals[levels, answers] = fewer[answers] + fewer[answers | lowest]
            if not answers:
                break
            answers = (answers - 1) & others  # the next subset of the others


@subroutine
def _worth(table: Array, marginals: Array, levels: int, own_answers: int) -> float:
    others = answers = len(table) - 1 - levels
    worth = 0.0
    while True:
        worth += marginals[levels, answers] * table[own_answers | answers]
        if not answers:
            return worth
        answers = (answers - 1) & others


@subroutine
def _fill_factors(players: Array, levels: int, factors: Array) -> bool:
    """Return False if the set would split the levels of one player."""
    n_players = n_inside = 0
    for player in players:
        if levels & player != 0 and levels & player != player:
            return False
        n_players += player != 0
        n_inside += levels & player != 0
    n_outside = n_players - n_inside
    for level in range(len(players)):
        if not players[level]:
            factors[level] = 0
        elif levels & players[level]:
            factors[level] = _FACTORIALS[n_inside - 1] * _FACTORIALS[n_outside]
        else:
            factors[level] = -_FACTORIALS[n_inside] * _FACTORIALS[n_outside - 1]
        factors[level] /= _FACTORIALS[n_players]
    return True


@subroutine
def _fill_values(table: Array, players: Array, wanted: Array, scratch: Scratch) -> None:
    values = scratch.values
    for leaf in wanted:
        for level in range(len(players)):
            values[leaf, level] = 0
    for levels in range(len(table)):
        if not _fill_factors(players, levels, scratch.factors):
            continue
        for leaf in wanted:
            scratch.worth[leaf & levels] = np.nan
        for leaf in wanted:
            answers = leaf & levels
            if np.isnan(scratch.worth[answers]):
                scratch.worth[answers] = _worth(table, scratch.marginals, levels, answers)
            for level in range(len(players)):
                values[leaf, level] += scratch.factors[level] * scratch.worth[answers]


@kernel
def fill_leaf_values(
    tables: Doubles3,
    shares: Doubles2,
    players: Indices2,
    is_wanted: Bytes2,
    scratch: Scratch,
    values: OutDoubles4,
) -> None:
    """Fill in `values` (n_trees, n_leaves, depth, n_scores) for the leaves that are wanted.

    `tables` has shape (n_trees, n_scores, n_leaves). `players` (n_trees, depth) has the levels of
    each player at the first of them, which takes its value, and 0 at the others.
    """
    for tree in range(len(tables)):
        n_wanted = 0
        for leaf in range(tables.shape[2]):
            if is_wanted[tree, leaf]:
                scratch.wanted[n_wanted] = leaf
                n_wanted += 1
        if not n_wanted:
            continue
        wanted = scratch.wanted[:n_wanted]
        _fill_marginals(shares[tree], scratch.marginals)
        for score in range(tables.shape[1]):
            _fill_values(tables[tree, score], players[tree], wanted, scratch)
            for leaf in wanted:
                for level in range(players.shape[1]):
                    values[tree, leaf, level, score] = scratch.values[leaf, level]


@kernel
def add_leaf_values(
    leaves: OutBytes2, values: OutDoubles4, owners: Indices3, parts: OutDoubles3
) -> None:
    """Add to `parts` (n_rows, n_columns, n_scores) the values of each row's leaves.

    `owners` (n_trees, depth, 2) has the two columns that share a level's value, or one twice.
    """
    for tree in range(len(leaves)):
        for level in range(owners.shape[1]):
            first = np.uintp(owners[tree, level, 0])
            second = np.uintp(owners[tree, level, 1])
            share = 1.0 if first == second else 0.5
            for score in range(parts.shape[2]):
                for row in range(len(parts)):
                    value = share * values[tree, leaves[tree, row], level, score]
                    parts[row, first, score] += value
                    if first != second:
                        parts[row, second, score] += value
