"""Bounds that pay for the distance from the pilot vote, which was fitted on the base rows alone."""

from dataclasses import dataclass

import numpy as np

from .. import bounds
from .._matrices._gaussian import GaussianPrior
from .._matrices._matrix import leads, losses
from .._utils import Array, saved_as
from ..bounds._margin import margin_bound, margin_losses
from ._claim import Claim, Evidence, ReservedVote, Unlabeled
from ._holdout import error_bound

# The margin bound's grid. Noise levels are multiples of the prior's own `spread`.
_NOISE_LEVELS = 4 * 1.8 ** -np.arange(12)
_THRESHOLDS = (0.4, 1.1, 1.8, 2.6)


@saved_as("margin_grid")
@dataclass(frozen=True)
class MarginGrid:
    """A KL for each noise level, and a mean loss for each noise level and threshold."""

    noise_levels: list[float]
    thresholds: list[float]
    kl: list[float]
    losses: list[list[float]]
    # Charged only where the pilot vote is right.
    residual_losses: list[list[float]]


@saved_as("margin_evidence")
@dataclass(frozen=True)
class MarginEvidence(Evidence):
    margin: MarginGrid
    # The error of the vote at the prior's centre.
    prior_error: float


class Margin(Claim[MarginEvidence]):
    name, evidence_type = "margin", MarginEvidence
    title = "the PAC-Bayes margin bound"

    def measure(self, reserved: ReservedVote) -> MarginEvidence:
        rows, layout, error = reserved.rows, reserved.layout, reserved.basics[-1]
        if reserved.gaussian is None:
            # The vote is its own pilot. So the noise can go to 0 at no cost in KL, Φ of the
            # threshold to 1, and the loss to the error itself.
            grid = MarginGrid([0.0], [10.0], [0.0], [[error]], [[0.0]])
            return MarginEvidence(*reserved.basics, grid, error)
        pilot = layout.centred(rows.votes.product(reserved.gaussian.pilot_coefficients(layout)))
        grid = _measure_grid(reserved, reserved.gaussian, ~losses(pilot, rows.labels))
        return MarginEvidence(*reserved.basics, grid, reserved.error_of(pilot))

    def evaluate(self, evidence: MarginEvidence, delta: float, _: Unlabeled | None) -> float:
        grid = evidence.margin
        return margin_bound(grid.losses, grid.kl, grid.thresholds, evidence.n_samples, delta)


class MarginResidual(Margin):
    name = "margin_residual"
    title = "a holdout bound for a pilot vote plus the PAC-Bayes margin bound for what changed"

    def evaluate(
        self, evidence: MarginEvidence, delta: float, unlabeled: Unlabeled | None
    ) -> float:
        pilot = error_bound(evidence.prior_error, evidence, delta / 2)
        return min(pilot + self.new_errors(evidence, delta / 2, unlabeled), 1.0)

    def new_errors(self, evidence: MarginEvidence, delta: float, _: Unlabeled | None, /) -> float:
        """Bound how often the vote errs where the pilot does not."""
        grid, m = evidence.margin, evidence.n_samples
        return margin_bound(grid.residual_losses, grid.kl, grid.thresholds, m, delta)


class PilotDisagreement(MarginResidual):
    name = "prior_disagreement"
    title = "a holdout bound for a pilot vote plus one for what changed on unlabelled rows"
    needs_unlabeled = True

    def new_errors(self, _: MarginEvidence, delta: float, unlabeled: Unlabeled | None, /) -> float:
        assert unlabeled is not None
        return bounds.binomial(unlabeled.n_changed, unlabeled.n_rows, delta=delta)


def _measure_grid(
    reserved: ReservedVote, prior: GaussianPrior, pilot_is_right: Array
) -> MarginGrid:
    """Measure the posterior N(stretch·coef, σ²Σ)."""
    rows, coef, shares = reserved.rows, reserved.coef, reserved.shares
    if prior.columns is not None:
        rows, coef = rows.select(prior.columns), coef[prior.columns]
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
    weights = np.column_stack([shares, shares * pilot_is_right])
    means = np.minimum(
        [
            [margin_losses(ratios / noise, t) @ weights for t in _THRESHOLDS]
            for noise in noise_levels
        ],
        1,
    )
    kl = distance / (2 * noise_levels**2)
    by_weights = means.transpose(2, 0, 1).tolist()
    return MarginGrid(noise_levels.tolist(), list(_THRESHOLDS), kl.tolist(), *by_weights)
