"""The lines of a scorecard: conditions on one feature or two, and what each adds to the scores."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from .._data._cells import NUMBER
from .._tables._binning import Binning
from .._tables._conditions import condition
from .._tables._lookup import Lookup, TreeTables
from .._utils import Array

BASELINE = "baseline"


class Line(NamedTuple):
    feature: str
    range: str
    scores: Array
    share: float
    # The ends of a range of plain numbers, the low one left out.
    low: float = np.nan
    high: float = np.nan


def card_lines(lookup: Lookup) -> list[Line]:
    """Return the baseline, the features from the most telling down, and then the pairs.

    A feature's lines cover every value once, and average 0 over the base rows.
    """
    baseline, by_bin = lookup.offset.copy(), lookup.by_bin.copy()
    pairs = _share_out(lookup, lookup.trees, baseline, by_bin) if lookup.trees else []
    varies, features = lookup.varying(by_bin), []
    baseline += by_bin[lookup.binning.starts[:-1][~varies]].sum(axis=0)
    for feature in np.flatnonzero(varies).tolist():
        scores, shares = (each[lookup.bins_of(feature)] for each in (by_bin, lookup.bin_shares))
        baseline += (mean := shares @ scores)
        lines = _feature_lines(lookup.binning, feature, scores, shares)
        features.append([line._replace(scores=line.scores - mean) for line in lines])
    ranked = sorted(features, key=_mean_square, reverse=True)
    pairs.sort(key=lambda line: _mean_square([line]), reverse=True)
    first = Line(BASELINE, "every row", baseline, 1.0)
    return [first, *(line for lines in ranked for line in lines), *pairs]


def _mean_square(lines: list[Line]) -> float:
    return float(sum(line.share * np.square(line.scores).sum() for line in lines))


def _feature_lines(binning: Binning, feature: int, scores: Array, shares: Array) -> list[Line]:
    name, groups = binning.schema.names[feature], _groups(binning, feature, scores)
    field, gap, lines = binning.schema[feature], binning.gap_bin(feature), []
    edges = np.concatenate([[-np.inf], binning.cuts(feature), [np.inf]])
    for group in np.unique(groups):
        mask, ends = groups == group, []
        words = _in_words(binning, feature, mask)
        inside = np.flatnonzero(mask[binning.value_bins(feature)])
        if not binning.is_numeric[feature] and mask[-1]:
            words = f"{name} is anything else{' or missing' * bool(mask[gap])}"
        elif field.kind == NUMBER and not field.origin and len(inside):
            ends = edges[[inside[0], inside[-1] + 1]].tolist()
        lines.append(Line(name, words, scores[mask][0], float(shares[mask].sum()), *ends))
    return lines


def _groups(binning: Binning, feature: int, scores: Array) -> Array:
    """Give equal neighbours one number, and equal levels too. They count up in reading order."""
    kinds = np.unique(scores, axis=0, return_inverse=True)[1].ravel()
    values, gap = binning.value_bins(feature), binning.gap_bin(feature)
    groups = np.full(len(scores), len(scores) + 1)
    if binning.is_numeric[feature]:
        groups[values] = np.cumsum(np.diff(kinds[values], prepend=-1) != 0)
    else:
        firsts = (kinds[values, None] == kinds[values]).argmax(axis=1)
        groups[values] = np.where(kinds[values] == kinds[-1], len(scores), firsts)
    if gap not in values and len(alike := values[kinds[values] == kinds[gap]]):
        groups[gap] = groups[alike[np.abs(alike - gap).argmin()]]
    return groups


def _in_words(binning: Binning, feature: int, mask: Array) -> str:
    """Place a gap even if no base row had one: a reader must be able to score any row."""
    is_unsaid = binning.is_numeric[feature] and not binning.has_gaps[feature]
    takes_gaps = bool(is_unsaid and mask[binning.gap_bin(feature)])
    return condition(binning, feature, mask, whole=True) + " or missing" * takes_gaps


def _share_out(lookup: Lookup, trees: TreeTables, baseline: Array, by_bin: Array) -> list[Line]:
    """Add to the baseline and the bins what they can hold of each tree, and return the rest.

    That is one number for each two questions. It goes to their rarest pair of answers, so that the
    features' own lines tell the whole story for most rows.
    """
    forest, binning = trees.model.forest, lookup.binning
    masks = [mask[: binning.size(j)] for mask, j in zip(forest.masks, trees.features, strict=True)]
    by_tests = defaultdict(list)
    for tree, tests in enumerate(forest.tests.tolist()):
        table, shares = trees.model.tables[tree], trees.leaf_shares[tree]
        if trees.features[tests[0]] == trees.features[tests[-1]]:
            leaves = sum(masks[test] << level for level, test in enumerate(reversed(tests)))
            by_bin[lookup.bins_of(trees.features[tests[0]])] += table[leaves]
        else:
            order = [0, 1, 2, 3] if tests[0] < tests[1] else [0, 2, 1, 3]
            by_tests[min(tests), max(tests)].append((table[order], shares[order]))
    lines = []
    for pair, alike in by_tests.items():
        table, shares = np.sum([each for each, _ in alike], axis=0), alike[0][1]
        rarest, features = int(shares.argmin()), trees.features[list(pair)]
        neither, second, first, both = table[rarest ^ np.array([3, 2, 1, 0])]
        sides = [
            masks[test] == answer for test, answer in zip(pair, divmod(rarest, 2), strict=True)
        ]
        baseline += neither
        for feature, side, alone in zip(features, sides, (first, second), strict=True):
            by_bin[lookup.bins_of(feature)] += np.outer(side, alone - neither)
        if (joint := both - first - second + neither).any() and all(map(np.any, sides)):
            words = [_in_words(binning, j, side) for j, side in zip(features, sides, strict=True)]
            text = " and ".join(f"({each})" if " or " in each else each for each in words)
            names = " & ".join(binning.schema.names[j] for j in features)
            lines.append(Line(names, text, joint, float(shares[rarest])))
    return lines
