"""Weigh members, which have no complements: non-negative least squares, shrunk to the prior."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from .._utils._arrays import Coef, PerColumn, PerVoter
from ._ridge import Solution, Spectrum
from ._rows import Moments


@dataclass(frozen=True)
class Shrinkage:
    """The penalty ridge·Σ penalty_i·(coef_i - anchor_i)²."""

    anchor: Coef
    penalty: PerColumn
    ridge: float


class MemberProblem:
    """min Σ weight·‖target - score‖² + shrinkage over coef ≥ 0.

    The anchor is the best multiple of the prior. Boosting's weights were fitted to these very rows
    and overfit them, so with `boosted` the anchor is 0 and the ridge is doubled.
    """

    def __init__(
        self, moments: Moments, prior: PerVoter, target_square: float, *, boosted: bool
    ) -> None:
        self.moments = moments
        self.boosted = boosted
        # A member that the ensemble trusts more may move further.
        self.penalty = 1 / (len(prior) * prior)
        self.scale = self.penalty**-0.5
        fit = float(prior @ moments.cross[:, 0])
        size = float(prior @ moments.gram @ prior)
        if not boosted and fit > 0 and size > 1e-12 * moments.total:
            stretch = fit / size
        else:
            stretch = 0.0

        self.anchor = stretch * prior[:, None]
        self.cross = self.scale[:, None] * (moments.cross - moments.gram @ self.anchor)
        self.variation = moments.total * target_square - stretch * fit
        whitened = moments.gram * self.scale * self.scale[:, None]
        self.spectrum = Spectrum.of_matrix(whitened, moments.total)

    def best_ridge(self) -> float:
        ridge = self.spectrum.best_ridge(self.cross, self.variation, self.moments.total)
        return 2 * ridge if self.boosted else ridge

    def solve(self, ridge: float) -> Solution:
        spectrum = self.spectrum
        degrees = self.spectrum.degrees(ridge)
        coef = self.anchor + self.scale[:, None] * spectrum.solve(self.cross, ridge)
        if (coef >= 0).all():
            return Solution(coef, degrees=degrees)
        # The loss is the squared distance from that unconstrained optimum in this factor's metric.
        roots = np.sqrt(spectrum.eigenvalues + ridge) - np.sqrt(ridge)
        basis = np.asarray(spectrum.basis)
        factor = (basis * roots) @ basis.T + np.sqrt(ridge) * np.eye(len(coef))
        unconstrained = factor @ (coef[:, 0] / self.scale)
        u = nnls(factor, unconstrained, maxiter=50 * len(coef) + 100)[0]
        n_positive = float((u > 0).sum())
        return Solution((self.scale * u)[:, None], degrees=min(degrees, n_positive))
