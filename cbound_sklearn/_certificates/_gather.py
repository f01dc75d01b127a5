"""Measure the final vote on the bound rows, keeping only what the bounds need."""

from dataclasses import asdict

import numpy as np

from .._matrices._gaussian import GaussianPrior
from .._matrices._layout import Layout, gap_sums, label_gaps, statistics_from_sums
from .._matrices._matrix import leads, losses
from .._matrices._rows import Rows
from .._utils._types import Array
from ..bounds._higher_order import tail_means
from ..bounds._margin import margin_losses
from ._evidence import Evidence

# The margin bound's grid. Noise levels are multiples of the prior's own `spread`.
_NOISE_LEVELS = 4 * 1.8 ** -np.arange(12)
_THRESHOLDS = (0.4, 1.1, 1.8, 2.6)


def vote_evidence(
    rows: Rows, shares: Array, n_samples: int, layout: Layout, coef: Array
) -> Evidence:
    """Return the error and the statistics. `shares` weigh units equally, whatever the fit did."""
    vote = layout.centred(rows.votes.product(coef))
    statistics = statistics_from_sums(
        gap_sums(vote, rows.labels, shares), n_samples, rows.n_classes
    )
    wrong = np.clip(1 - 1 / rows.n_classes - label_gaps(vote, rows.labels), 0, 1)
    return {
        "error": mean_loss(vote, rows.labels, shares),
        "statistics": asdict(statistics),
        "tail_means": tail_means(wrong, shares).tolist(),
    }


def mean_loss(vote: Array, labels: Array, shares: Array) -> float:
    return min(float(shares @ losses(vote, labels)), 1.0)


def margin_evidence(
    rows: Rows, shares: Array, prior: GaussianPrior, coef: Array, prior_is_right: Array
) -> Evidence:
    """Return the margin bound's grid for the posterior N(stretch·coef, σ²Σ)."""
    centre, direction = prior.whiten(prior.centre), prior.whiten(coef)
    centre_norm, norm = np.linalg.norm(centre), np.linalg.norm(direction)
    # Stretching changes no prediction, so it may follow the data. For a given ratio of margin to
    # noise, the KL is least when the centre is the projection of the stretched weights.
    if not norm:
        stretch = 0.0
    elif not centre_norm:
        stretch = float(1 / norm)
    else:
        stretch = float(centre_norm / norm / max(centre @ direction / (centre_norm * norm), 0.05))
    distance = float(np.square(stretch * direction - centre).sum()) * (1 + 1e-6)

    gaps = stretch * leads(rows.votes.product(coef), rows.labels)
    deviations = prior.lead_deviations(rows.votes, rows.labels)
    ratios = np.divide(
        gaps, deviations, out=np.where(gaps > 0, np.inf, -np.inf), where=deviations > 0
    )
    noise_levels = prior.spread * _NOISE_LEVELS
    weights = np.column_stack([shares, shares * prior_is_right])
    means = np.minimum(
        [
            [margin_losses(ratios / noise, t) @ weights for t in _THRESHOLDS]
            for noise in noise_levels
        ],
        1,
    )
    return {
        "noise_levels": noise_levels.tolist(),
        "thresholds": list(_THRESHOLDS),
        "kl": (distance / (2 * noise_levels**2)).tolist(),
        "losses": means[:, :, 0].tolist(),
        "residual_losses": means[:, :, 1].tolist(),
    }
