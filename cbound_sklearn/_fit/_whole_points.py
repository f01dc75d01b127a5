"""Round each line of a vote's scorecard to whole points, so that the card is the model."""

import numpy as np

from .._linear._layout import FRACTION_BITS
from .._tables._scale import Scale
from .._utils._arrays import Array, Coef
from .._voters._family import Voters


def in_whole_points(
    voters: Voters, coef: Coef, slope: float, scale: Scale, class_shift: float
) -> tuple[Voters, Array, float] | None:
    """Return the voters, their coefficients and the slope; None if they make no card."""
    factor = abs(scale.per_log_odds)
    # A tied vote falls between two totals, and the constant voter takes up the difference.
    phase = (-np.sign(scale.per_log_odds) * scale.undecided(class_shift)) % 1
    found = voters.rounded(coef * slope * factor, phase)
    if found is None:
        return None
    voters, points = found
    # Half a point is exact in fixed point, so that equal totals are exactly equal votes.
    largest_unit = 1 / (np.abs(points).sum() or 1)
    n_double_steps = np.ldexp(largest_unit, FRACTION_BITS - 1) // 1
    unit = np.ldexp(n_double_steps, 1 - FRACTION_BITS)
    return voters, points * unit, float(1 / (factor * unit))
