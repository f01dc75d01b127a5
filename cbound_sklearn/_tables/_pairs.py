"""Trees of depth 1 or 2, summed into a table for each feature and each pair of features.

With answers a and b, less their means, a tree is a constant plus multiples of a, b and a·b. The
last goes to the pair, so that a pair holds only what its two features cannot do apart.
"""

from collections import defaultdict

import numpy as np

from .._matrices._forest import WeightedForest
from .._utils import Array
from ._binning import Binning
from ._terms import Pair, Terms


def as_terms(
    model: WeightedForest, leaf_shares: Array, binning: Binning, bin_shares: Array, columns: Array
) -> Terms:
    """`columns` gives the column of X behind each of the forest's features."""
    forest, tables, sizes = model.forest, model.tables, np.diff(binning.starts)
    tests = forest.tests[:, [0, -1]]
    if forest.depth == 1:  # as if it asked its question twice
        tables, leaf_shares = tables[:, [0, 0, 1, 1]], leaf_shares[:, [0, 0, 1, 1]] * [1, 0, 0, 1]
    no_no, no_yes, yes_no, yes_yes = tables.transpose(1, 0, 2)
    means = leaf_shares @ np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    covariances = leaf_shares[:, 3] - means.prod(axis=1)
    both = yes_yes - yes_no - no_yes + no_no
    slopes = yes_no - no_no + both * means[:, 1:], no_yes - no_no + both * means[:, :1]

    scores = np.zeros((binning.starts[-1], tables.shape[2]))
    by_pair = defaultdict(list)
    for tree, features in enumerate(columns[forest.features[tests]].tolist()):
        answers = forest.masks[tests[tree]] - means[tree, :, None]
        spans = [slice(*binning.starts[j : j + 2]) for j in features]
        for side, feature in enumerate(features):
            scores[spans[side]] += np.outer(answers[side, : sizes[feature]], slopes[side][tree])
        if features[0] == features[1]:
            product = answers.prod(axis=0)[: sizes[features[0]]] - covariances[tree]
            scores[spans[0]] += np.outer(product, both[tree])
        else:
            by_pair[min(features), max(features)].append((tree, answers[np.argsort(features)]))

    pairs = []
    for pair, entries in sorted(by_pair.items()):
        trees, answers = map(np.array, zip(*entries, strict=True))
        (first, rows), (second, others) = (
            _merged(answers[:, side, : sizes[feature]], binning, feature)
            for side, feature in enumerate(pair)
        )
        table = np.einsum("ta,tb,tk->abk", first, second, both[trees], optimize=len(trees) > 20)
        pairs.append(Pair(pair, (rows, others), table - covariances[trees] @ both[trees]))
    baseline = np.einsum("tl,tlk->k", leaf_shares, tables)
    return Terms(binning, scores, bin_shares, baseline, pairs=pairs)


def _merged(answers: Array, binning: Binning, feature: int) -> tuple[Array, Array]:
    """Merge the bins that no test tells apart. Return their answers, and each bin's new number."""
    order = list(range(answers.shape[1]))
    if binning.is_numeric[feature] and binning.has_gaps[feature]:  # a reader expects gaps last
        order.append(order.pop(int(binning.middle[feature]) + 1))
    numbers: dict[bytes, int] = {}
    groups = np.zeros(len(order), dtype=np.intp)
    groups[order] = [numbers.setdefault(each.tobytes(), len(numbers)) for each in answers.T[order]]
    return answers[:, np.unique(groups, return_index=True)[1]], groups
