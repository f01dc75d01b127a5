"""MinCq: the least second moment of the margin, for a given first moment and bounded weights."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from .._matrices._rows import Moments
from .._utils import Array
from ._result import Effort, Solution

# For mu="auto": the share of the largest feasible first moment.
_AUTO_SHARE = 0.2
_GAP = 1e-9


def solve_mincq(
    moments: Moments, mu: float | None, effort: Effort, directions: Array | None = None
) -> Solution:
    """Minimise qᵀGq subject to bᵀq = mu and |q_i| ≤ 1/n, by a primal-dual interior-point method.

    A weight with one of `directions` must also have that sign.

    SciPy has no solver for quadratic programs that is usable with a thousand variables.
    """
    n = len(moments.gram)
    gram, margins = moments.gram / (moments.total * n), moments.cross[:, 0] / moments.total
    signs = np.zeros(n) if directions is None else directions
    low, high = -1.0 * (signs <= 0), 1.0 * (signs >= 0)
    centre, reach = (low + high) / 2, np.sign(margins) * (high - low) / 2
    largest = float(np.mean(margins * (centre + reach)))
    if mu is not None and mu > largest * (1 + 1e-12):
        raise ValueError(
            f"mu={mu!r} is infeasible: with each weight at most 1/{n}, the largest feasible mean "
            f"margin on these rows is {np.floor(largest * 1e8) / 1e8:.8g}."
        )
    if largest < 1e-15:
        return Solution(np.zeros((n, 1)))
    share = _AUTO_SHARE if mu is None else mu / largest
    if share >= 1 - 1e-9:
        return Solution((centre + reach)[:, None] / n)

    # x = n·q stays feasible throughout. Rows 0 and 1 of the pairs are the lower and upper bounds.
    x = centre + reach * (share * largest * n - margins @ centre) / (margins @ reach)
    sides, limits = np.array([[1.0], [-1.0]]), np.array([low, high])
    duals = np.full((2, n), np.abs(gram @ x).max() + 1e-6)
    for n_iter in range(1, effort.max_iter + 1):
        slacks, gradient = sides * (x - limits), gram @ x
        gap = float((slacks * duals).sum())
        error = gap / max(float(x @ gradient), 1e-300)
        if error < _GAP:
            return Solution(x[:, None] / n, n_iter)
        barrier = (duals / slacks).sum(axis=0) + 1e-14
        factor = cho_factor(gram + np.diag(barrier), check_finite=False)
        # Mehrotra's scheme: a step that aims at zero gap shows how far the real one can aim.
        aim = np.zeros((2, n))
        for is_corrector in (False, True):
            pulls = np.column_stack([(sides * aim / slacks).sum(axis=0) - gradient, margins])
            free, along = cho_solve(factor, pulls, check_finite=False).T
            move = free - along * (margins @ free) / (margins @ along)
            dual_move = (aim - duals * sides * move) / slacks - duals
            step = 0.995 * min(_room(slacks, sides * move), _room(duals, dual_move))
            if not is_corrector:
                reached = ((slacks + step * sides * move) * (duals + step * dual_move)).sum()
                aim = (reached / gap) ** 3 * gap / (2 * n) - sides * move * dual_move
        x, duals = x + step * move, duals + step * dual_move
    return Solution(x[:, None] / n, effort.max_iter, error)


def _room(values: Array, moves: Array) -> float:
    """Return the largest step, up to 1, that keeps positive values positive."""
    return 1 / max(float((-moves / values).max()), 1.0)
