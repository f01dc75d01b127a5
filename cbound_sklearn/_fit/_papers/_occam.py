"""See weights as a point of a finite set, so that Occam's bound covers the vote itself.

The set and the probability of each of its points are fixed before the bound rows are seen. The
*code length* of a point is -ln of its probability.
"""

import math

import numpy as np
from scipy.special import betaln

from ..._linear._layout import FRACTION_BITS
from ..._utils._arrays import Array, Coef, PerVoter


def round_to_simplex_grid(q: PerVoter, n_samples: int) -> tuple[Array, float]:
    """Round Q to multiples of 1/N. Every such distribution has the same code length.

    N is about √m, since finer weights could not be told apart, and odd, so hard votes cannot tie.
    """
    n_parts = min(max(math.isqrt(n_samples), 2 * len(q), 11), 99) | 1
    counts = np.floor(q * n_parts)
    remainders = (q * n_parts - counts).round(9)
    n_left = n_parts - int(counts.sum())
    largest_remainders = np.argsort(-remainders, kind="stable")[:n_left]
    counts[largest_remainders] += 1
    n_points = math.comb(n_parts + len(q) - 1, n_parts)
    return counts / n_parts, math.log(n_points)


def stored_code_length(coef: Coef) -> float:
    """Code how many coefficients are not zero, which they are, and each one's sign and bits."""
    n = coef.size
    k = np.count_nonzero(coef)
    # (n + 1)·C(n, k) = 1/B(k + 1, n - k + 1)
    for_values = k * (FRACTION_BITS + 1) * math.log(2)
    return float(for_values - betaln(k + 1, n - k + 1))
