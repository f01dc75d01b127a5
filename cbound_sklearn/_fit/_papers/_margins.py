"""Measure a vote's margins under Gaussian noise, for the margin bound."""

import numpy as np

from ..._certificates._named_bounds import BoundRows, MarginEvidence, MarginGrid
from ..._linear._matrices import leads, losses
from ..._utils._arrays import PerRow
from ...bounds._margin import margin_losses
from ._gaussian_prior import GaussianPrior

# The margin bound's grid. Noise levels are multiples of the prior's own `spread`.
_NOISE_LEVELS = 4 * 1.8 ** -np.arange(12)
_THRESHOLDS = (0.4, 1.1, 1.8, 2.6)


def measure_margins(bound_rows: BoundRows, prior: GaussianPrior) -> MarginEvidence:
    rows = bound_rows.rows
    layout = bound_rows.layout
    pilot_vote = layout.centred(rows.votes.product(prior.pilot_coefficients(layout)))
    pilot_is_right = ~losses(pilot_vote, rows.labels)
    grid = _measure_grid(bound_rows, prior, pilot_is_right)
    return MarginEvidence(*bound_rows.basics, grid, bound_rows.error_of(pilot_vote))


def _measure_grid(
    bound_rows: BoundRows, prior: GaussianPrior, pilot_is_right: PerRow
) -> MarginGrid:
    """Measure the posterior N(stretch·coef, σ²Σ)."""
    rows = bound_rows.rows
    coef = bound_rows.coef
    shares = bound_rows.shares
    if prior.columns is not None:
        rows = rows.select(prior.columns)
        coef = coef[prior.columns]

    centre = prior.whiten(prior.centre)
    direction = prior.whiten(coef)
    centre_norm = np.linalg.norm(centre)
    norm = np.linalg.norm(direction)
    # Stretching changes no prediction, so it may follow the data. For a given ratio of margin to
    # noise, the KL is least when the centre is the projection of the stretched weights.
    if not norm:
        stretch = 0.0
    elif not centre_norm:
        stretch = float(1 / norm)
    else:
        cosine = centre @ direction / (centre_norm * norm)
        stretch = float(centre_norm / norm / max(cosine, 0.05))
    squared_distance = float(np.square(stretch * direction - centre).sum())
    distance = squared_distance * (1 + 1e-6)

    margins = stretch * leads(rows.votes.product(coef), rows.labels)
    deviations = prior.lead_deviations(rows.votes, rows.labels)
    without_noise = np.where(margins > 0, np.inf, -np.inf)
    ratios = np.divide(margins, deviations, out=without_noise, where=deviations > 0)
    noise_levels = prior.spread * _NOISE_LEVELS
    weights = np.column_stack([shares, shares * pilot_is_right])
    by_noise = []
    for noise in noise_levels:
        by_noise.append([margin_losses(ratios / noise, t) @ weights for t in _THRESHOLDS])
    means = np.minimum(by_noise, 1)
    kl = distance / (2 * noise_levels**2)
    by_weights = means.transpose(2, 0, 1).tolist()
    return MarginGrid(noise_levels.tolist(), list(_THRESHOLDS), kl.tolist(), *by_weights)
