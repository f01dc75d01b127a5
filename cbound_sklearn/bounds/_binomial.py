"""The exact bound for a classifier that never saw the rows it is tested on."""

import math

from scipy.special import betaincc

from .._utils import check_delta
from ._checks import check_count
from ._kl import kl_upper

# Below this a binomial tail may underflow on the way, and look smaller than it is.
_SMALLEST_TAIL = 1e-100


def binomial(n_errors: int, n_samples: int, *, delta: float = 0.05) -> float:
    """Return the Clopper-Pearson bound: the largest p with P[Bin(m, p) ≤ k] ≥ δ, rounded up.

    It is valid only for one classifier that was fixed before the rows were seen.

    Parameters
    ----------
    n_errors : int
        k, the number of rows that the classifier gets wrong.
    n_samples : int
        m, the number of rows.
    delta : float in (0, 1], default=0.05
        The probability, over the draw of the rows, that the result fails. Below 1e-100 the
        slightly looser kl_upper(k/m, ln(1/δ)/m) is returned.

    Returns
    -------
    float
        An upper bound on the risk, never below k/m; 1 if there are no rows.
    """
    k, m = check_count("n_errors", n_errors), check_count("n_samples", n_samples)
    delta = check_delta(delta, may_be_one=True)
    if k > m:
        raise ValueError(f"n_errors must be at most n_samples, got {k} errors on {m} rows.")
    if k == m:
        return 1.0
    # Chernoff's bound is never below the root. Bisection keeps an end that is known to be safe,
    # which a library inverse does not promise.
    low, high = k / m, kl_upper(k / m, -math.log(delta) / m)
    while delta >= _SMALLEST_TAIL and high - low > 1e-13 * high:
        middle = (low + high) / 2
        if betaincc(k + 1, m - k, middle) < delta:
            high = middle
        else:
            low = middle
    return min(1.0, high * (1 + 1e-12))
