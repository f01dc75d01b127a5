"""How the distribution Q over voters relates to the coefficients of a vote matrix."""

from dataclasses import dataclass, field, replace

import numpy as np

from .._utils._arrays import Array, Coef, PerVoter, Positions

# Coefficients are in fixed point, and their sizes sum to about 1. Every sum of hard votes is
# then exact, so a tie is a tie, and a row gets the same vote in any batch and on any machine.
FRACTION_BITS = 50
_RESOLUTION = 2.0**-FRACTION_BITS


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
        n_scores = self.n_classes if self.signed and self.n_classes > 2 else 1
        return self.n_columns, n_scores

    @property
    def n_voters(self) -> int:
        return self.shape[0] * self.shape[1] * (2 if self.signed else 1)

    @property
    def signs(self) -> Array:
        """The sign that each coefficient must have, or 0 for either."""
        if self.directions is not None:
            return self.directions[:, None]
        return np.full(self.shape, not self.signed, dtype=np.int8)

    def limits(self, support: Coef) -> tuple[Array, Array]:
        """Return the least and the most that each coefficient in a mask may be."""
        signs = self.signs[support]
        return np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)

    def select(self, columns: Positions) -> "Layout":
        directions = None if self.directions is None else self.directions[columns]
        return replace(self, n_columns=len(columns), directions=directions)

    def distribution(self, coef: Coef) -> Array:
        """Return the Q whose vote is proportional to that of non-zero coefficients."""
        mass = np.maximum(self.by_voter(coef), 0)
        return np.asarray(mass / mass.sum())

    def by_voter(self, values: Array) -> PerVoter:
        """Return the adjoint of `linear_coefficients`."""
        if self.signed:
            return np.stack([values, -values], axis=-1).ravel()
        return values.ravel()

    def linear_coefficients(self, q: PerVoter) -> Coef:
        return (q[0::2] - q[1::2] if self.signed else q).reshape(self.shape)

    def coefficients(self, q: PerVoter) -> Coef:
        """Return the coefficients that cast the vote of Q, the same wherever they are used."""
        return to_fixed_point(self.linear_coefficients(q))

    def centred(self, scores: Array) -> Array:
        """Turn scores (..., n_scores) into the vote: E_Q h for two classes, v - u for more."""
        if self.shape[1] == 1:
            return scores
        return np.asarray((scores - scores.mean(axis=-1, keepdims=True)) / (self.n_classes - 1))


def to_fixed_point(values: Array) -> Array:
    counts = np.asarray(values / _RESOLUTION)
    return np.asarray(np.multiply(np.rint(counts, out=counts), _RESOLUTION, out=counts))
