"""Round each line of a vote's scorecard to whole points, so that the card is the model."""

from dataclasses import replace

import numpy as np

from .._matrices._layout import GRAIN_BITS
from .._matrices._rows import Rows
from .._model._points import Scale
from .._utils import Array
from .._voters._protocol import Voters


def in_whole_points(
    voters: Voters, coef: Array, sharpness: float, scale: Scale
) -> tuple[Voters, Array, float] | None:
    """Return the voters, their coefficients and the sharpness; None if they make no card."""
    factor = abs(scale.per_log_odds)
    # Even odds fall between two totals, and the constant voter takes up the difference.
    phase = (-np.sign(scale.per_log_odds) * scale.even) % 1
    if (found := voters.rounded(coef * sharpness * factor, phase)) is None:
        return None
    voters, points = found
    # Half a point is a whole number of grains, so that equal totals are exactly equal votes.
    unit = np.ldexp(np.ldexp(1 / (np.abs(points).sum() or 1), GRAIN_BITS - 1) // 1, 1 - GRAIN_BITS)
    return voters, points * unit, float(1 / (factor * unit))


def revoted(rows: Rows | None, old: Voters, new: Voters) -> Rows | None:
    """Return the votes of the rounded voters, which read the same bins."""
    if rows is None or new is old:
        return rows
    return replace(rows, votes=new.recall(old.keep(rows.votes)))
