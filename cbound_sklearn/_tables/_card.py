"""The lines of a scorecard: conditions on one feature or two, and what each adds to the scores."""

from typing import NamedTuple

import numpy as np

from .._data._cells import NUMBER
from .._utils import Array
from ._binning import Binning
from ._conditions import condition
from ._pairs import Product, split
from ._tables import Tables

BASELINE = "baseline"
MOST_QUESTIONS = 2


class Line(NamedTuple):
    feature: str
    range: str
    scores: Array
    share: float
    # The features that it asks about, each with the bins that meet it.
    masks: dict[int, Array]
    # The prior rows of each of two classes that meet it, if they were counted.
    counts: Array | None
    # For a pair: the shares and the counts of the rows that meet neither condition, the second
    # alone, the first alone, and both.
    joint: tuple[Array, Array | None] | None = None
    # The ends of a range of plain numbers, the low one left out.
    low: float = np.nan
    high: float = np.nan


def card_lines(tables: Tables, point: float | None = None) -> list[Line]:
    """Return the baseline, the features from the most telling down, and then the pairs.

    A feature's lines cover every value once, and average 0 over the prior rows. What two questions
    do together goes to their rarest pair of answers, so that the features' own lines tell the whole
    story for most rows. If the scores are multiples of a `point`, they stay so, and average 0 to
    the nearest point.
    """
    tables, products = split(tables, lambda shares: 1 - np.array(divmod(shares.argmin(), 2)))
    binning, by_bin, features = tables.binning, tables.by_bin, []
    pairs = [
        _pair_line(binning, p) for p in products if p.scores.any() and all(map(np.any, p.factors))
    ]
    baseline = tables.offset + by_bin[binning.starts[:-1][~tables.varies]].sum(axis=0)
    for feature in np.flatnonzero(tables.varies).tolist():
        scores, shares = (each[tables.bins_of(feature)] for each in (by_bin, tables.bin_shares))
        mean = shares @ scores
        baseline += (mean := np.rint(mean / point) * point if point else mean)
        lines = _feature_lines(tables, feature)
        features.append([line._replace(scores=line.scores - mean) for line in lines])
    ranked = sorted(features, key=_mean_square, reverse=True)
    pairs.sort(key=lambda line: _mean_square([line]), reverse=True)
    if (counts := tables.bin_counts) is not None:  # trees count only the features that they read
        counts = np.add.reduceat(counts, binning.starts[:-1]).max(axis=0)
    first = Line(BASELINE, "every row", baseline, 1.0, {}, counts)
    return [first, *(line for lines in ranked for line in lines), *pairs]


def _mean_square(lines: list[Line]) -> float:
    return float(sum(line.share * np.square(line.scores).sum() for line in lines))


def _feature_lines(tables: Tables, feature: int) -> list[Line]:
    binning, own, counts = tables.binning, tables.bins_of(feature), tables.bin_counts
    scores, shares = tables.by_bin[own], tables.bin_shares[own]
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
        share, rows = float(shares[mask].sum()), None if counts is None else mask @ counts[own]
        lines.append(Line(name, words, scores[mask][0], share, {feature: mask}, rows, None, *ends))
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
    return condition(binning, feature, mask, in_full=True) + " or missing" * takes_gaps


def _pair_line(binning: Binning, product: Product) -> Line:
    """Each factor is 0, or else always 1 or always -1."""
    masks = {j: factor != 0 for j, factor in zip(product.features, product.factors, strict=True)}
    words = [_in_words(binning, j, mask) for j, mask in masks.items()]
    text = " and ".join(f"({each})" if " or " in each else each for each in words)
    names = " & ".join(binning.schema.names[j] for j in product.features)
    sign = np.sign(product.factors[0].sum() * product.factors[1].sum())
    order = np.arange(4) ^ 3 ^ product.shares.argmin()
    shares, counts = (
        product.shares[order],
        None if product.counts is None else product.counts[order],
    )
    own = None if counts is None else counts[3]
    return Line(names, text, sign * product.scores, float(shares[3]), masks, own, (shares, counts))
