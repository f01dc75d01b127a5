"""A vote's statistics on the rows that fitted it. They guarantee nothing."""

import numpy as np

from .._linear._layout import Layout
from .._linear._rows import Rows
from .._linear._statistics import moment_sums, statistics_from_sums
from .._utils._arrays import Array, Coef, row_chunks
from ..bounds._statistics import VoteStatistics


def empirical_statistics(parts: list[Rows], layout: Layout, coef: Coef) -> VoteStatistics:
    sums = np.asarray(sum(_moment_sums(p, layout, coef) for p in parts))
    if layout.n_classes > 2:
        # In a stream the last sum is an estimate, which must not contradict the exact ones.
        kappa = 1 - 1 / layout.n_classes
        risk_gap, agreement = sums[1:3] / sums[0]
        r = kappa - risk_gap
        brier = (kappa + agreement) / 2 - risk_gap
        rest = kappa**2 - 2 * kappa * risk_gap
        estimate = sums[3] / sums[0] + rest
        least = max(r**2, brier)
        most = min(r, 2 * kappa * brier)
        joint_error = min(max(estimate, least), most)
        sums[3] = sums[0] * (joint_error - rest)
    return statistics_from_sums(sums, sum(map(len, parts)), layout.n_classes)


def _moment_sums(rows: Rows, layout: Layout, coef: Coef) -> Array:
    """Use the moments if they suffice or are all there is, and a pass over the rows otherwise."""
    reach = rows.votes.reach(coef)
    if layout.n_classes == 2 and rows.has_moments:
        coef = coef / reach
        agreement = (coef * rows.gram_product(coef)).sum() / 2
        return np.array([rows.total, (coef * rows.cross).sum() / 2, agreement, agreement / 2])

    spans = row_chunks(len(rows), 1 << 17)
    chunks = map(rows.take, spans) if len(spans) > 1 else [rows]
    votes = ((layout.centred(each.votes.product(coef)) / reach, each) for each in chunks)
    sums = np.asarray(sum(moment_sums(vote, each.labels, each.weights) for vote, each in votes))
    if rows.summary is None:
        return sums
    centred = layout.centred(coef / reach)
    agreement = (centred * rows.gram_product(centred)).sum()
    squared_gap = agreement * sums[3] / (sums[2] or 1.0)
    return np.array([rows.total, (centred * rows.cross).sum(), agreement, squared_gap])
