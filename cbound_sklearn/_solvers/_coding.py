"""Round weights to a point of a countable set, so that Occam's bound covers the vote itself.

The set and the probability of each of its points are fixed before the bound rows are seen. The
*code length* of a point is -ln of its probability.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from .._utils._types import Array
from ._centred import CentredProblem
from ._spectrum import Spectrum

# The lattice spacing, in standard errors of the final fit.
_SPACING = 1.2
# How much squared loss, in units of the noise variance, one nat of code must save.
_PRICE = 0.35
# The price doubles at this many nats for each bound row, as the bound then loosens fast.
_DEAR_LENGTH = 0.05
# The codes on offer. Each has a stride, the steps that one count stands for, and a spread, the
# size that it expects of a count relative to what sampling noise alone would give.
CODES = tuple(product((1, 2, 4, 8), (0.4, 0.8, 1.6)))
# The prior probability of no update at all, which is by far the usual outcome.
_STAYING = 0.9
# Checking an update against the true loss takes a pass over the rows.
_N_TRIED = 3
_LARGEST_SIMPLEX = 12


@dataclass(frozen=True)
class Lattice:
    """Updates to the prior rows' solution: whole steps along each direction of their spectrum.

    Every field comes from the prior rows and the sizes of the split. `growth` is the number of
    bound rows for each prior row.
    """

    problem: CentredProblem
    spectrum: Spectrum
    ridge: float
    noise: float
    growth: float
    n_bound: int
    # The share of the rows that the loss charges, and so of the curvature that it has.
    charged: float = 1.0
    # For a sparse vote, the coefficients that may be non-zero.
    support: Array | None = None

    @cached_property
    def _axes(self) -> tuple[Array, Array]:
        """Each direction's step, and how many steps noise moves it. The intercept is first."""
        values = self.charged * np.append(self.problem.total, self.spectrum.eigenvalues)
        ridges = np.append(0.0, np.full(len(values) - 1, self.ridge))
        steps = _SPACING * np.sqrt(self.noise / (values * (1 + self.growth) + ridges))
        return steps[:, None], np.sqrt(self.growth * values / (values + ridges))[:, None] / _SPACING

    def decode(self, counts: Array) -> Array:
        """Return the update that these whole numbers of steps stand for."""
        moves = counts * self._axes[0]
        update = self.problem.coefficients(self.spectrum.basis @ moves[1:], intercept=False)
        update[0] += moves[0]
        return update if self.support is None else update * self.support

    def _rates(self, spread: float) -> Array:
        return np.asarray(math.sqrt(2) / np.maximum(spread * self._axes[1], 1e-9))

    def code_length(self, counts: Array, spread: float | None) -> float:
        """Return -ln of the probability of these counts; `spread` is None for no update.

        Unless there is no update, one of the codes is drawn, and then each count from a two-sided
        geometric distribution.
        """
        if spread is None:
            return -math.log(_STAYING)
        rates = self._rates(spread)
        nats = (rates * np.abs(counts) - np.log(np.tanh(rates / 2))).sum()
        return float(nats) + math.log(len(CODES) / (1 - _STAYING))

    def _price(self, nats: float) -> float:
        return _PRICE * nats * (1 + nats / (_DEAR_LENGTH * self.n_bound))

    def step(self, pull: Array, saving: Callable[[Array], float]) -> tuple[Array, float]:
        """Return the update that best trades loss for length, and its code length.

        `pull` is minus half the gradient of the loss on the bound rows. It gives a Newton step,
        which is rounded toward zero. `saving` is the true fall in loss on all rows for an update.
        """
        pull = pull if self.support is None else pull * self.support
        along = self.spectrum.basis.T @ self.problem.whiten(pull)
        exact = np.vstack([pull[0], along]) * self._axes[0] / (self.noise * _SPACING**2)
        options, staying = [], self.code_length(exact, None)
        # Rounding at several prices gives each code a choice of longer and shorter updates.
        for (stride, spread), markup in product(CODES, (1, 3, 10)):
            shrinkage = markup * _PRICE * self._rates(spread) / (2 * (stride * _SPACING) ** 2)
            counts = np.sign(exact) * np.round(np.maximum(np.abs(exact) / stride - shrinkage, 0))
            nats = self.code_length(counts, spread)
            counts *= stride
            hope = _SPACING**2 * float((counts * (2 * exact - counts)).sum())
            if counts.any() and hope > self._price(nats) - self._price(staying):
                options.append((hope - self._price(nats), nats, counts))
        for _, nats, counts in sorted(options, key=lambda option: -option[0])[:_N_TRIED]:
            update = self.decode(counts)
            if saving(update) / self.noise > self._price(nats) - self._price(staying):
                return update, nats
        return np.zeros_like(pull), staying


def fits_simplex_grid(n_voters: int) -> bool:
    return n_voters <= _LARGEST_SIMPLEX


def round_to_simplex_grid(q: Array, n_samples: int) -> tuple[Array, float]:
    """Round Q to multiples of 1/N. Every such distribution has the same code length.

    N is about √m, since finer weights could not be told apart, and odd, so hard votes cannot tie.
    """
    n_parts = min(max(math.isqrt(n_samples), 2 * len(q), 11), 99) | 1
    counts = np.floor(q * n_parts)
    remainders = (q * n_parts - counts).round(9)
    counts[np.argsort(-remainders, kind="stable")[: n_parts - int(counts.sum())]] += 1
    return counts / n_parts, math.log(math.comb(n_parts + len(q) - 1, n_parts))
