"""A labeller that names one class or abstains is also evidence against that class when silent.

A vote of such labellers has no intercept, and so says their class as soon as one of them does. We
mix each with a fixed distribution, its lean, and the leans together are the intercept.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from .._linear._matrices import ABSTAIN, DenseVotes, VoteMatrix, as_logits, member_votes
from .._utils._arrays import Array, PerRow
from .._utils._memory import require_memory

_MOST_ROWS_FOR_LEANS = 20_000

_FEWEST_ROWS_FOR_LEANS = 20


def one_class_labellers(codes: Array) -> Array:
    """Mark the columns of class codes that abstain on some rows and name one class on the rest."""
    named = codes.max(axis=0)
    is_silent = codes == ABSTAIN
    has_one = ((codes == named) | is_silent).all(axis=0) & (named != ABSTAIN)
    return np.asarray(has_one & is_silent.any(axis=0) & (len(codes) >= _FEWEST_ROWS_FOR_LEANS))


def fit_leans(
    codes: Array, labellers: Array, labels: PerRow, n_classes: int, weights: PerRow | None
) -> Array:
    """Return (n_voters, n_classes) masses that share out a logistic fit's intercept."""
    some = slice(None, None, 1 + len(labels) // _MOST_ROWS_FOR_LEANS)
    votes = member_votes(codes[some], n_classes)
    truth = np.eye(n_classes)[labels[some]]
    if weights is None:
        row_weights = np.ones((len(truth), 1))
    else:
        row_weights = weights[some, None]
    n_voters = codes.shape[1]

    def loss(theta: Array) -> tuple[float, Array]:
        coef = theta[:n_voters, None]
        offsets = theta[n_voters:]
        logs = log_softmax(as_logits(votes.product(coef)) + offsets, axis=1)
        excess = row_weights * (np.exp(logs) - truth)
        by_score = np.diff(excess) / 2 if n_classes == 2 else excess
        gradient = np.append(votes.transposed_product(by_score), excess.sum(axis=0))
        return theta @ theta / 2 - (row_weights * truth * logs).sum(), gradient + theta

    limits = [(0.0, np.inf)] * n_voters + [(-np.inf, np.inf)] * n_classes
    theta = minimize(loss, np.zeros(len(limits)), jac=True, bounds=limits).x
    offsets = theta[n_voters:] - theta[n_voters:].min()
    # At most as much lean as vote, or a labeller of little use would be a constant in disguise.
    lean = offsets / max(theta[:n_voters] @ labellers, offsets.max(), 1e-300)
    return np.outer(labellers, lean / (1 + lean.sum()))


def leaning_votes(codes: Array, leans: Array) -> VoteMatrix:
    own = 1 - leans.sum(axis=1)
    n_classes = leans.shape[1]
    what = f"The votes of {codes.shape[1]:,} labellers on {len(codes):,} rows"
    require_memory(16.0 * codes.size * n_classes, what, "Pass the rows in batches to partial_fit.")
    if n_classes == 2:
        return DenseVotes(np.array([-1.0, 1.0, 0.0])[codes] * own + np.diff(leans)[:, 0])
    said = np.vstack([np.eye(n_classes), np.full(n_classes, 1 / n_classes)])[codes]
    return member_votes(said * own[:, None] + leans, n_classes)
