"""How the distribution Q over voters relates to the coefficients of a vote matrix."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import rel_entr

from .._utils import Array
from ..bounds._statistics import VoteStatistics

# Coefficients are multiples of this and their sizes sum to about 1. Every sum of hard votes is
# then exact, so a tie is a tie, and a row gets the same vote in any batch and on any machine.
GRAIN_BITS = 50
_GRAIN = 2.0**-GRAIN_BITS


@dataclass(frozen=True)
class Layout:
    """The voters behind the columns of a vote matrix.

    Without `signed`, each column is one voter. With it, a column φ gives the voters φ and -φ for
    two classes. For more it gives u ± φ·(onehot(c) - u)/(K - 1) for each class c, u being the
    uniform distribution. Voters are in the order (column, class, sign).
    """

    n_columns: int
    n_classes: int
    signed: bool
    # For two classes, the sign that each signed column's coefficient must have, or 0 for either.
    directions: Array | None = field(default=None, compare=False)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the coefficients."""
        return self.n_columns, self.n_classes if self.signed and self.n_classes > 2 else 1

    @property
    def n_voters(self) -> int:
        return self.shape[0] * self.shape[1] * (2 if self.signed else 1)

    @property
    def signs(self) -> Array:
        """The sign that each coefficient must have, or 0 for either."""
        if self.directions is not None:
            return self.directions[:, None]
        return np.full(self.shape, not self.signed, dtype=np.int8)

    def limits(self, support: Array) -> tuple[Array, Array]:
        """Return the least and the most that each coefficient in a mask may be."""
        signs = self.signs[support]
        return np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)

    def select(self, columns: Array) -> "Layout":
        directions = None if self.directions is None else self.directions[columns]
        return replace(self, n_columns=len(columns), directions=directions)

    def distribution(self, coef: Array) -> Array:
        """Return the Q whose vote is proportional to that of non-zero coefficients."""
        mass = np.maximum(self.by_voter(coef), 0)
        return np.asarray(mass / mass.sum())

    def by_voter(self, values: Array) -> Array:
        """Return the adjoint of `linear_coefficients`."""
        return np.stack([values, -values], axis=-1).ravel() if self.signed else values.ravel()

    def linear_coefficients(self, q: Array) -> Array:
        return (q[0::2] - q[1::2] if self.signed else q).reshape(self.shape)

    def coefficients(self, q: Array) -> Array:
        """Return the coefficients that cast the vote of Q, the same wherever they are used."""
        return on_grain(self.linear_coefficients(q))

    def centred(self, scores: Array) -> Array:
        """Turn scores into the vote: E_Q h for two classes, v - u for more."""
        if self.shape[1] == 1:
            return scores
        return np.asarray((scores - scores.mean(axis=-1, keepdims=True)) / (self.n_classes - 1))


def on_grain(values: Array) -> Array:
    counts = np.asarray(values / _GRAIN)
    return np.asarray(np.multiply(np.rint(counts, out=counts), _GRAIN, out=counts))


def kl_divergence(q: Array, prior: Array) -> float:
    return max(float(rel_entr(q, prior).sum()), 0.0)


def label_gaps(vote: Array, labels: Array) -> Array:
    """Return κ - W for each row of a centred vote."""
    if vote.shape[1] == 1:
        return np.where(labels, vote[:, 0], -vote[:, 0]) / 2
    return np.asarray(vote[np.arange(len(vote)), labels])


def agreement_gaps(vote: Array) -> Array:
    """Return κ - d, which is ‖v - u‖², for each row of a centred vote."""
    return np.asarray(np.einsum("ij,ij->i", vote, vote) / (2 if vote.shape[1] == 1 else 1))


def gap_sums(vote: Array, labels: Array, weights: Array | None) -> Array:
    """Return the weighted sums of 1, κ - W, κ - d and (κ - W)², which add up over chunks."""
    gaps = label_gaps(vote, labels)
    terms = np.ones(len(gaps)), gaps, agreement_gaps(vote), gaps**2
    return np.array([(term if weights is None else term * weights).sum() for term in terms])


def statistics_from_sums(sums: Array, n_samples: int, n_classes: int) -> VoteStatistics:
    kappa = 1 - 1 / n_classes
    risk_gap, disagreement_gap, squared_gap = (sums[1:] / (sums[0] or 1.0)).tolist()
    return VoteStatistics(
        gibbs_risk=kappa - risk_gap,
        disagreement=kappa - disagreement_gap,
        joint_error=None if n_classes == 2 else kappa**2 - 2 * kappa * risk_gap + squared_gap,
        n_samples=n_samples,
        n_classes=n_classes,
        risk_gap=risk_gap,
        disagreement_gap=disagreement_gap,
    )
