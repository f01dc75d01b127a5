"""How much more one model errs than another, from rows that neither has seen."""

import numpy as np

from .._utils import Array
from ._groups import Units
from ._rates import Rate

# Of δ, for how often the two differ at all. That is known far better than which is then wrong.
_DISCORD_SHARE = 0.2


def difference_at_most(first: Array, second: Array, units: Units, delta: float) -> float:
    """Bound the first's error minus the second's. The arrays say where each is wrong."""
    if units.ids is not None and units.masses is not None:
        # A group's mean difference, moved from [-1, 1] to [0, 1], is a loss like any other.
        gaps = np.bincount(units.ids, units.masses * (1.0 * first - second))
        losses, counts = np.unique(np.clip((1 + gaps) / 2, 0, 1), return_counts=True)
        shares = np.column_stack([losses, 1 - losses, counts]).tolist()
        return 2 * Rate(float(losses @ counts), len(gaps), shares=shares).at_most(delta) - 1
    # The difference is the chance that just one errs, times the lead of the first among such rows.
    n_discordant, n_first = int((first != second).sum()), int((first & ~second).sum())
    lead = 2 * Rate(n_first, n_discordant).at_most(delta * (1 - _DISCORD_SHARE)) - 1
    discord = Rate(n_discordant, len(first))
    return lead * (discord.at_most if lead > 0 else discord.at_least)(delta * _DISCORD_SHARE)
