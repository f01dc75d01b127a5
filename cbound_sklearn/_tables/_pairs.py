"""Trees of depth 1 or 2 as a table for each feature, and what only two features can do together.

With answers a and b, a tree is a constant plus multiples of a - α, b - β and their product, for any
*anchors* α and β. The curves take the mean answers, so that a pair holds as little as can be.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from .._binning._binning import Binning
from .._utils._arrays import Array
from ._conditions import condition
from ._terms import Product, Tables, Term

_PAIRS_OF_ANSWERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def curves_and_pairs(tables: Tables) -> tuple[Tables, list[Term]]:
    """All have mean 0 on the prior rows. The pairs that vary most come first."""
    curves, products = tables.flattened(lambda shares: shares @ _PAIRS_OF_ANSWERS)
    by_features = defaultdict(list)
    offset = curves.offset.copy()
    pairs = []
    for each in products:
        by_features[min(each.features), max(each.features)].append(each)
    for features, alike in sorted(by_features.items()):
        first, rows = _merged(alike, tables.binning, features[0])
        second, columns = _merged(alike, tables.binning, features[1])
        scores = np.array([product.scores for product in alike])
        shares = np.array([product.shares for product in alike])
        mean_answers = shares @ _PAIRS_OF_ANSWERS
        covariances = shares[:, 3] - mean_answers.prod(axis=1)
        mean = covariances @ scores
        table = np.einsum("ta,tb,tk->abk", first, second, scores, optimize=len(alike) > 20)
        pairs.append(Term(features, (rows, columns), table - mean))
        offset += mean

    def variance(pair: Term) -> float:
        """Take its two features to be independent."""
        shares = (tables.bin_shares[tables.bins_of(j)] for j in pair.features)
        first, second = map(np.bincount, pair.places, shares)
        return float(first @ np.square(pair.scores).sum(axis=2) @ second)

    return replace(curves, offset=offset).centred(), sorted(pairs, key=variance, reverse=True)


def _merged(products: list[Product], binning: Binning, feature: int) -> tuple[Array, Array]:
    """Merge the bins that no split tells apart. Return their answers, and each bin's new number."""
    answers = np.array([each.factors[each.features.index(feature)] for each in products])
    order = list(range(answers.shape[1]))
    # A reader expects missing values last.
    if binning.is_numeric[feature] and binning.has_missing[feature]:
        order.append(order.pop(int(binning.middle[feature]) + 1))
    numbers: dict[bytes, int] = {}
    groups = np.zeros(len(order), dtype=np.intp)
    groups[order] = [numbers.setdefault(each.tobytes(), len(numbers)) for each in answers.T[order]]
    _, first_bins = np.unique(groups, return_index=True)
    return answers[:, first_bins], groups


def in_words(binning: Binning, pair: Term) -> tuple[tuple[str, str], dict[str, Any]]:
    """Return its two names, and its table with a condition for each row and column."""
    rows = _conditions(binning, pair.features[0], pair.places[0])
    columns = _conditions(binning, pair.features[1], pair.places[1])
    first, second = (binning.schema.names[j] for j in pair.features)
    values = pair.scores[:, :, 0] if pair.scores.shape[2] == 1 else pair.scores
    return (first, second), {"rows": rows, "columns": columns, "values": values}


def _conditions(binning: Binning, feature: int, places: Array) -> list[str]:
    return [condition(binning, feature, places == place) for place in range(places.max() + 1)]
