"""See weights as a point of a finite set, so that Occam's bound covers the vote itself.

The set and the probability of each of its points are fixed before the reserved rows are seen. The
*code length* of a point is -ln of its probability.
"""

import math

import numpy as np
from scipy.special import betaln

from .._matrices._layout import GRAIN_BITS
from .._utils import Array


def round_to_simplex_grid(q: Array, n_samples: int) -> tuple[Array, float]:
    """Round Q to multiples of 1/N. Every such distribution has the same code length.

    N is about √m, since finer weights could not be told apart, and odd, so hard votes cannot tie.
    """
    n_parts = min(max(math.isqrt(n_samples), 2 * len(q), 11), 99) | 1
    counts = np.floor(q * n_parts)
    remainders = (q * n_parts - counts).round(9)
    counts[np.argsort(-remainders, kind="stable")[: n_parts - int(counts.sum())]] += 1
    return counts / n_parts, math.log(math.comb(n_parts + len(q) - 1, n_parts))


def stored_code_length(coef: Array) -> float:
    """Code how many coefficients are not zero, which they are, and each one's sign and bits."""
    n, k = coef.size, np.count_nonzero(coef)
    # (n + 1)·C(n, k) = 1/B(k + 1, n - k + 1)
    return float(k * (GRAIN_BITS + 1) * math.log(2) - betaln(k + 1, n - k + 1))
