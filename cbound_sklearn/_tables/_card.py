"""The lines of a scorecard: conditions on one feature or two, and what each adds to the scores."""

from typing import NamedTuple

import numpy as np

from .._binning._binning import Binning
from .._data._cells import NUMBER
from .._data._few_rows import FEWEST_SHOWN_ROWS
from .._utils._arrays import Array
from ._conditions import condition
from ._terms import Product, Tables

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
    tables, products = tables.flattened(_rarest_answers)
    binning = tables.binning
    by_bin = tables.by_bin
    features = []
    pairs = [_pair_line(binning, product) for product in products if _can_score(product)]
    bins_of_constant_features = binning.starts[:-1][~tables.varies]
    baseline = tables.offset + by_bin[bins_of_constant_features].sum(axis=0)
    for feature in np.flatnonzero(tables.varies).tolist():
        scores = by_bin[tables.bins_of(feature)]
        shares = tables.bin_shares[tables.bins_of(feature)]
        mean = shares @ scores
        if point:
            mean = np.rint(mean / point) * point
        baseline += mean
        lines = _feature_lines(tables, feature)
        features.append([line._replace(scores=line.scores - mean) for line in lines])

    ranked = sorted(features, key=_mean_square, reverse=True)
    pairs.sort(key=lambda line: _mean_square([line]), reverse=True)
    counts = tables.bin_counts
    if counts is not None:  # trees count only the features that they read
        counts = np.add.reduceat(counts, binning.starts[:-1]).max(axis=0)
    first = Line(
        feature=BASELINE, range="every row", scores=baseline, share=1.0, masks={}, counts=counts
    )
    return [first, *(line for lines in ranked for line in lines), *pairs]


def _can_score(product: Product) -> bool:
    return bool(product.scores.any()) and all(factor.any() for factor in product.factors)


def _rarest_answers(shares: Array) -> Array:
    """Return the anchors at which a tree's rarest leaf alone needs a line for the pair."""
    return 1 - np.array(divmod(shares.argmin(), 2))


def _mean_square(lines: list[Line]) -> float:
    return float(sum(line.share * np.square(line.scores).sum() for line in lines))


def _feature_lines(tables: Tables, feature: int) -> list[Line]:
    binning = tables.binning
    own = tables.bins_of(feature)
    counts = tables.bin_counts
    scores = tables.by_bin[own]
    shares = tables.bin_shares[own]
    name = binning.schema.names[feature]
    groups = _groups(binning, feature, scores)
    field = binning.schema[feature]
    missing_bin = binning.missing_bin(feature)
    lines = []
    edges = np.concatenate([[-np.inf], binning.cuts(feature), [np.inf]])
    for group in np.unique(groups):
        mask = groups == group
        low = np.nan
        high = np.nan
        words = _in_words(binning, feature, mask)
        inside = np.flatnonzero(mask[binning.value_bins(feature)])
        if not binning.is_numeric[feature] and mask[-1]:
            words = f"{name} is anything else"
            if mask[missing_bin]:
                words += " or missing"
        elif field.kind == NUMBER and not field.origin and len(inside):
            low = float(edges[inside[0]])
            high = float(edges[inside[-1] + 1])
        line = Line(
            feature=name,
            range=words,
            scores=scores[mask][0],
            share=float(shares[mask].sum()),
            masks={feature: mask},
            counts=None if counts is None else mask @ counts[own],
            low=low,
            high=high,
        )
        lines.append(line)
    return lines


def _groups(binning: Binning, feature: int, scores: Array) -> Array:
    """Give equal neighbours one number, and equal categories too, in reading order."""
    kinds = np.unique(scores, axis=0, return_inverse=True)[1].ravel()
    values = binning.value_bins(feature)
    missing_bin = binning.missing_bin(feature)
    groups = np.full(len(scores), len(scores) + 1)
    if binning.is_numeric[feature]:
        groups[values] = np.cumsum(np.diff(kinds[values], prepend=-1) != 0)
    else:
        firsts = (kinds[values, None] == kinds[values]).argmax(axis=1)
        groups[values] = np.where(kinds[values] == kinds[-1], len(scores), firsts)

    # Missing values join the nearest range that scores as they do.
    alike = values[kinds[values] == kinds[missing_bin]]
    if missing_bin not in values and len(alike):
        nearest = alike[np.abs(alike - missing_bin).argmin()]
        groups[missing_bin] = groups[nearest]
    return groups


def _in_words(binning: Binning, feature: int, mask: Array) -> str:
    """Place missing values even if no prior row had one: a reader must score any row."""
    is_unsaid = binning.is_numeric[feature] and not binning.has_missing[feature]
    words = condition(binning, feature, mask, in_full=True)
    if is_unsaid and mask[binning.missing_bin(feature)]:
        words += " or missing"
    return words


def _pair_line(binning: Binning, product: Product) -> Line:
    """Each factor is 0, or else always 1 or always -1."""
    masks = {j: factor != 0 for j, factor in zip(product.features, product.factors, strict=True)}
    words = [_in_words(binning, j, mask) for j, mask in masks.items()]
    text = " and ".join(f"({each})" if " or " in each else each for each in words)
    names = " & ".join(binning.schema.names[j] for j in product.features)
    sign = np.sign(product.factors[0].sum() * product.factors[1].sum())

    # Flip the answers so that the rarest pair of them, which the line is about, comes last.
    order = np.arange(4) ^ 3 ^ product.shares.argmin()
    shares = product.shares[order]
    counts = None if product.counts is None else product.counts[order]
    own = None if counts is None else counts[3]
    return Line(
        feature=names,
        range=text,
        scores=sign * product.scores,
        share=float(shares[3]),
        masks=masks,
        counts=own,
        joint=(shares, counts),
    )


def pooled_lines(n_rows: Array) -> tuple[Array, Array]:
    """Take the rows on each line of a feature. Mark those that are hidden, and number the pools.

    A line that is shown is a pool. Hidden lines share one with the next few, so that it has enough.
    """
    is_hidden = n_rows < FEWEST_SHOWN_ROWS
    if 0 < n_rows[is_hidden].sum() < FEWEST_SHOWN_ROWS:  # the total would give them away
        is_hidden[np.where(is_hidden, np.inf, n_rows).argmin()] = True
    pools = np.arange(len(n_rows))
    pool = 0
    n_left = n_rows[is_hidden].sum()
    n_pooled = np.inf
    for line in np.flatnonzero(is_hidden).tolist():
        if n_pooled == np.inf or min(n_pooled, n_left) >= FEWEST_SHOWN_ROWS:
            pool = line
            n_pooled = 0
        pools[line] = pool
        n_pooled += n_rows[line]
        n_left -= n_rows[line]
    return is_hidden, pools


def blurred_counts(tables: Tables) -> Array | None:
    """Return counts by bin that give the same card and tell no more than it does.

    Each bin keeps its rows, and takes the rates of its line's pool.
    """
    counts = tables.bin_counts
    if counts is None:
        return None
    tables, _ = tables.flattened(_rarest_answers)
    starts = tables.binning.starts
    n_rows = np.rint(counts.sum(axis=1))
    pools = np.repeat(starts[:-1], np.diff(starts))
    for feature in np.flatnonzero(tables.varies).tolist():
        own = tables.bins_of(feature)
        groups = _groups(tables.binning, feature, tables.by_bin[own])
        lines = np.unique(groups, return_inverse=True)[1]
        _, pool_of_line = pooled_lines(np.bincount(lines, weights=n_rows[own]))
        pools[own] += pool_of_line[lines]
    pooled = np.column_stack([np.bincount(pools, each) for each in counts.T])[pools]
    share_of_pool = n_rows / np.maximum(pooled.sum(axis=1), 1)
    return np.asarray(pooled * share_of_pool[:, None])
