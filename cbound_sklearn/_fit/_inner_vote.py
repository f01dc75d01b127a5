"""Fit stumps, trees or kernels as a vote of their own, to be one member of a list."""

from dataclasses import replace

import numpy as np

from .._data._tables import take_rows
from .._matrices._rows import Rows, in_their_true_shares
from .._utils import draw
from .._voters._protocol import BaseRows, Family, InnerFit
from ._finish import CastVotes, finish_fit
from ._plan import Sizes, make_plan, sample_size
from ._settings import Settings

# Kernels on an easy problem go on for hundreds more, which the other members make up for.
_MOST_ITERATIONS = 30


def fit_inner_vote(outer: Settings, family: Family, rows: BaseRows) -> InnerFit:
    """It has the default settings and no certificate. It sees only base rows."""
    settings = replace(outer, objective="auto", alpha=None, max_voters=None, certification=None)
    settings = replace(settings, max_iter=min(settings.max_iter, _MOST_ITERATIONS), scale=None)
    n_rows, n_classes, weights = len(rows.labels), len(rows.classes), rows.weights
    plan = make_plan(settings, family.traits, Sizes(n_rows, n_classes, in_memory=True))
    rows, fit = replace(rows, cross_fit=True), None
    if plan.samples_for_voters and n_rows > (size := sample_size(rows.source.shape[1])):
        some = rows.part(draw(n_rows, size, np.random.default_rng(rows.seed)))
        fit = family.fit(replace(some, is_sample=True))
    if fit is None or fit.wants_all_rows:
        fit = family.fit(rows)

    votes, ids = fit.unseen_votes, take_rows(np.arange(n_rows), fit.unseen_rows)
    if votes is None:
        votes = fit.voters.votes(*rows.source.uncopied(), rows.n_jobs)
    if weights is not None:  # the solvers read their sum as the size of the sample
        weights = weights[ids] * weights.sum() / (weights @ weights) if weights[ids].any() else None
    base = Rows(votes, rows.labels[ids], n_classes, weights, ids=ids)
    finished = finish_fit(plan, CastVotes(fit.voters, rows.classes, base, None))
    vote = finished.vote
    sample, logits = finished.left_out or (base, vote.sharpness * votes.product(vote.coef))
    assert sample.ids is not None
    ids = sample.ids
    if n_classes == 2 and len(sample) < len(base):
        kept = in_their_true_shares(ids, np.bincount(rows.labels, minlength=2))
        ids, logits = ids[kept], logits[kept]
    return InnerFit(vote.voters, vote.coef, vote.signed, vote.sharpness, ids, logits)
