"""A vote's statistics, from sums over its rows."""

import numpy as np
from scipy.special import rel_entr

from .._utils._arrays import Array, PerRow, PerVoter, Scores
from ..bounds._statistics import VoteStatistics


def kl_divergence(q: PerVoter, prior: PerVoter) -> float:
    return max(float(rel_entr(q, prior).sum()), 0.0)


def votes_for_label(vote: Scores, labels: PerRow) -> PerRow:
    """Return κ - W for each row of a centred vote."""
    if vote.shape[1] == 1:
        return np.where(labels, vote[:, 0], -vote[:, 0]) / 2
    return np.asarray(vote[np.arange(len(vote)), labels])


def row_agreements(vote: Scores) -> PerRow:
    """Return κ - d, which is ‖v - u‖², for each row of a centred vote."""
    return np.asarray(np.einsum("ij,ij->i", vote, vote) / (2 if vote.shape[1] == 1 else 1))


def moment_sums(vote: Scores, labels: PerRow, weights: PerRow | None) -> Array:
    """Return the weighted sums of 1, κ - W, κ - d and (κ - W)², which add up over chunks."""
    label_votes = votes_for_label(vote, labels)
    terms = np.ones(len(label_votes)), label_votes, row_agreements(vote), label_votes**2
    return np.array([(term if weights is None else term * weights).sum() for term in terms])


def statistics_from_sums(sums: Array, n_samples: int, n_classes: int) -> VoteStatistics:
    kappa = 1 - 1 / n_classes
    risk_gap, disagreement_gap, squared_gap = (sums[1:] / (sums[0] or 1.0)).tolist()
    joint_error = None if n_classes == 2 else kappa**2 - 2 * kappa * risk_gap + squared_gap
    return VoteStatistics(
        gibbs_risk=kappa - risk_gap,
        disagreement=kappa - disagreement_gap,
        joint_error=joint_error,
        n_samples=n_samples,
        n_classes=n_classes,
        risk_gap=risk_gap,
        disagreement_gap=disagreement_gap,
    )
