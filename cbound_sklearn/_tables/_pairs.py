"""Trees of depth 1 or 2 as a table for each feature, and what only two features can do together.

With answers a and b, a tree is a constant plus multiples of a - α, b - β and their product, for
any *anchors* α and β. The curves take the mean answers, so that a pair holds as little as can be.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._utils import Array
from ._binning import Binning
from ._conditions import condition
from ._tables import Tables, Term

_ANSWERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


class Product(NamedTuple):
    """What two questions about different features add: `scores` times (a - α)(b - β)."""

    features: list[int]
    # For each of the two, a - α in each of its bins.
    factors: list[Array]
    scores: Array
    # Of the prior rows, for each pair of answers.
    shares: Array
    counts: Array | None


def split(tables: Tables, anchor: Callable[[Array], Array]) -> tuple[Tables, list[Product]]:
    """Return tables without trees, and the rest. `anchor` is given the shares of the leaves."""
    if (trees := tables.trees) is None:
        return tables, []
    forest, leaves, shares = trees.model.forest, trees.model.tables, trees.leaf_shares
    if forest.depth == 1:  # as if it asked its question twice
        leaves, shares = leaves[:, [0, 0, 1, 1]], shares[:, [0, 0, 1, 1]] * [1, 0, 0, 1]
    by_tests = defaultdict(list)
    for tree, (first, last) in enumerate(forest.tests[:, [0, -1]].tolist()):
        order = [0, 1, 2, 3] if first <= last else [0, 2, 1, 3]
        by_tests[min(first, last), max(first, last)].append(
            (leaves[tree, order], shares[tree, order], (trees.model.trees[tree], order))
        )

    offset, by_bin, products = tables.offset.copy(), tables.by_bin.copy(), []
    for tests, alike in by_tests.items():
        no_no, no_yes, yes_no, yes_yes = np.sum([each[0] for each in alike], axis=0)
        (alpha, beta), features = anchor(alike[0][1]), trees.features[list(tests)].tolist()
        spans, both = [*map(tables.bins_of, features)], yes_yes - yes_no - no_yes + no_no
        a, b = (forest.masks[t, : s.stop - s.start] for t, s in zip(tests, spans, strict=True))
        factors = [a - float(alpha), b - float(beta)]
        offset += no_no + alpha * (yes_no - no_no) + beta * (no_yes - no_no) + alpha * beta * both
        by_bin[spans[0]] += np.outer(factors[0], yes_no - no_no + beta * both)
        by_bin[spans[1]] += np.outer(factors[1], no_yes - no_no + alpha * both)
        if features[0] == features[1]:
            by_bin[spans[0]] += np.outer(factors[0] * factors[1], both)
        else:
            counts = None if trees.leaf_counts is None else trees.leaf_counts[alike[0][2]]
            products.append(Product(features, factors, both, alike[0][1], counts))
    return replace(tables, offset=offset, by_bin=by_bin, trees=None), products


def curves_and_pairs(tables: Tables) -> tuple[Tables, list[Term]]:
    """All have mean 0 on the prior rows. The pairs that vary most come first."""
    curves, products = split(tables, lambda shares: shares @ _ANSWERS)
    by_features, offset, pairs = defaultdict(list), curves.offset.copy(), []
    for each in products:
        by_features[min(each.features), max(each.features)].append(each)
    for features, alike in sorted(by_features.items()):
        factors = (np.array([p.factors[p.features.index(j)] for p in alike]) for j in features)
        (first, rows), (second, columns) = map(_merged, factors, [tables.binning] * 2, features)
        scores, shares = np.array([p.scores for p in alike]), np.array([p.shares for p in alike])
        mean = (shares[:, 3] - (shares @ _ANSWERS).prod(axis=1)) @ scores
        table = np.einsum("ta,tb,tk->abk", first, second, scores, optimize=len(alike) > 20)
        pairs.append(Term(features, (rows, columns), table - mean))
        offset += mean

    def variance(pair: Term) -> float:
        """Take its two features to be independent."""
        shares = (tables.bin_shares[tables.bins_of(j)] for j in pair.features)
        first, second = map(np.bincount, pair.places, shares)
        return float(first @ np.square(pair.scores).sum(axis=2) @ second)

    return replace(curves, offset=offset).centred(), sorted(pairs, key=variance, reverse=True)


def _merged(answers: Array, binning: Binning, feature: int) -> tuple[Array, Array]:
    """Merge the bins that no test tells apart. Return their answers, and each bin's new number."""
    order = list(range(answers.shape[1]))
    if binning.is_numeric[feature] and binning.has_gaps[feature]:  # a reader expects gaps last
        order.append(order.pop(int(binning.middle[feature]) + 1))
    numbers: dict[bytes, int] = {}
    groups = np.zeros(len(order), dtype=np.intp)
    groups[order] = [numbers.setdefault(each.tobytes(), len(numbers)) for each in answers.T[order]]
    return answers[:, np.unique(groups, return_index=True)[1]], groups


def in_words(binning: Binning, pair: Term) -> tuple[tuple[str, str], dict[str, Any]]:
    """Return its two names, and its table with a condition for each row and column."""
    rows, columns = (
        [condition(binning, j, places == each) for each in range(places.max() + 1)]
        for j, places in zip(pair.features, pair.places, strict=True)
    )
    first, second = (binning.schema.names[j] for j in pair.features)
    values = pair.scores[:, :, 0] if pair.scores.shape[2] == 1 else pair.scores
    return (first, second), {"rows": rows, "columns": columns, "values": values}
