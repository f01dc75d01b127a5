"""Fit stumps, trees or kernels as a vote of their own, to be one member of a list."""

from dataclasses import replace

import numpy as np

from .._data._frames import take_rows
from .._linear._rows import Rows, in_their_true_shares
from .._utils._arrays import draw
from .._voters._family import Family, InnerFit, PriorRows
from ._plan import Sizes, sample_size
from ._planner import make_plan
from ._settings import Settings
from ._weighing import Votes, weigh_voters

# Kernels on an easy problem go on for hundreds more, which the other members make up for.
_MOST_ITERATIONS = 30


def fit_inner_vote(outer: Settings, family: Family, rows: PriorRows) -> InnerFit:
    """It has the default settings and no certificate. It sees only prior rows."""
    settings = replace(outer, objective="auto", alpha=None, max_voters=None, certification=None)
    settings = replace(settings, max_iter=min(settings.max_iter, _MOST_ITERATIONS), scale=None)
    n_rows = len(rows.labels)
    n_classes = len(rows.classes)
    weights = rows.weights
    plan = make_plan(settings, family.traits, Sizes(n_rows, n_classes, in_memory=True))
    rows = replace(rows, cross_fit=True)
    fit = None
    size = sample_size(rows.source.shape[1]) if plan.samples_for_voters else n_rows
    if n_rows > size:
        some = rows.part(draw(n_rows, size, np.random.default_rng(rows.seed)))
        fit = family.fit(replace(some, is_sample=True))
    if fit is None or fit.wants_all_rows:
        fit = family.fit(rows)

    votes = fit.unseen_votes
    ids = take_rows(np.arange(n_rows), fit.unseen_rows)
    if votes is None:
        votes = fit.voters.votes(*rows.source.uncopied(), rows.n_jobs)
    if weights is not None:  # the solvers read their sum as the size of the sample
        if weights[ids].any():
            weights = weights[ids] * weights.sum() / (weights @ weights)
        else:
            weights = None

    on_prior = Rows(votes, rows.labels[ids], n_classes, weights, ids=ids)
    weighed = weigh_voters(plan, Votes(fit.voters, rows.classes, on_prior, None))
    vote = weighed.vote
    left_out = weighed.posterior.left_out
    sample, logits = left_out or (on_prior, vote.slope * votes.product(vote.coef))
    assert sample.ids is not None
    ids = sample.ids
    if n_classes == 2 and len(sample) < len(on_prior):
        kept = in_their_true_shares(ids, np.bincount(rows.labels, minlength=2))
        ids = ids[kept]
        logits = logits[kept]
    return InnerFit(
        voters=vote.voters.blurred(vote.coef),
        coef=vote.coef,
        signed=vote.signed,
        slope=vote.slope,
        unseen_rows=ids,
        unseen_logits=logits,
    )
