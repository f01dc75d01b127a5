"""MinCq: the least second moment of the margin, for a given first moment and bounded weights."""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..._linear._ridge import Effort, Solution
from ..._linear._rows import Moments, pool
from ..._utils._arrays import Array, PerColumn
from ..._voters._family import Traits
from .._objectives import Objective, Posterior, WeighingProblem
from .._settings import Settings

# For mu="auto": the share of the largest feasible first moment.
_AUTO_SHARE = 0.2
_RELATIVE_DUALITY_GAP = 1e-9


def solve_mincq(
    moments: Moments, mu: float | None, effort: Effort, directions: PerColumn | None = None
) -> Solution:
    """Minimise qᵀGq subject to bᵀq = mu and |q_i| ≤ 1/n, by a primal-dual interior-point method.

    A weight with one of `directions` must also have that sign.

    SciPy has no solver for quadratic programs that is usable with a thousand variables.
    """
    n = len(moments.gram)
    gram = moments.gram / (moments.total * n)
    margins = moments.cross[:, 0] / moments.total
    signs = np.zeros(n) if directions is None else directions
    low = -1.0 * (signs <= 0)
    high = 1.0 * (signs >= 0)
    centre = (low + high) / 2
    reach = np.sign(margins) * (high - low) / 2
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
    missing_margin = share * largest * n - margins @ centre
    x = centre + reach * missing_margin / (margins @ reach)
    sides = np.array([[1.0], [-1.0]])
    limits = np.array([low, high])
    duals = np.full((2, n), np.abs(gram @ x).max() + 1e-6)
    for n_iter in range(1, effort.max_iter + 1):
        slacks = sides * (x - limits)
        gradient = gram @ x
        duality_gap = float((slacks * duals).sum())
        error = duality_gap / max(float(x @ gradient), 1e-300)
        if error < _RELATIVE_DUALITY_GAP:
            return Solution(x[:, None] / n, n_iter)
        barrier = (duals / slacks).sum(axis=0) + 1e-14
        factor = cho_factor(gram + np.diag(barrier), check_finite=False)
        # Mehrotra's scheme: a step that aims at zero gap shows how far the real one can aim.
        aim = np.zeros((2, n))
        for is_corrector in (False, True):
            right_sides = np.column_stack([(sides * aim / slacks).sum(axis=0) - gradient, margins])
            free, along = cho_solve(factor, right_sides, check_finite=False).T
            move = free - along * (margins @ free) / (margins @ along)
            dual_move = (aim - duals * sides * move) / slacks - duals
            step = 0.995 * min(_room(slacks, sides * move), _room(duals, dual_move))
            if not is_corrector:
                new_slacks = slacks + step * sides * move
                reached = (new_slacks * (duals + step * dual_move)).sum()
                centring = (reached / duality_gap) ** 3 * duality_gap / (2 * n)
                aim = centring - sides * move * dual_move
        x = x + step * move
        duals = duals + step * dual_move
    return Solution(x[:, None] / n, effort.max_iter, error)


def _room(values: Array, moves: Array) -> float:
    """Return the largest step, up to 1, that keeps positive values positive."""
    return 1 / max(float((-moves / values).max()), 1.0)


class MinCq(Objective):
    name = "mincq"
    adds_complements = binary_only = True
    # Statistics out of bag are measured for the members alone, without complements.
    holds_out_of_bag = False

    def weigh(self, problem: WeighingProblem) -> Posterior:
        layout = problem.layout
        settings = problem.settings
        rows = pool(problem.parts)
        solution = solve_mincq(rows.moments, settings.mu, settings.effort, layout.directions)
        signed_weights = layout.by_voter(solution.coef)
        q = np.maximum((1 / layout.n_columns + signed_weights) / 2, 0)
        sizes = np.abs(solution.coef) * layout.n_columns
        is_off_zero = (sizes > 0.001) | (layout.signs == 0)
        n_free = float(((sizes < 0.999) & is_off_zero).sum())
        return Posterior(q, replace(solution, degrees=min(n_free, rows.total / 2)))

    def objection(self, settings: Settings, traits: Traits, n_classes: int) -> str | None:
        if settings.max_voters:
            return "it gives each voter and its complement 1/n, so max_voters could not drop any"
        if n_classes > 2:
            return f"y has {n_classes} classes. Only binary classification is supported by MinCq"
        return None
