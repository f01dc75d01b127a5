"""Signs that an assumption of a certificate fails, and what each costs.

A guard reads a `HeldOut`. It passes, names a `Price` that raises the bound, or gives the reason and
the cure for withholding the certificate. None can lower a bound, so none needs a share of δ.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._utils import Array
from .. import _wording as wording
from ._batches import batch_dependence
from ._copies import copies
from ._dates import drift_along_a_date
from ._held_out import HeldOut, Price
from ._history import (
    deciding_wrapper,
    groups_left_out,
    groups_of_a_search,
    search,
    searched_delta,
    steps,
    time_series,
    training_rows,
)
from ._steps import has_frozen_step
from ._units import recurring_unit

GUARDS: tuple[Callable[[HeldOut], str | Price | None], ...] = (
    steps,
    groups_of_a_search,
    time_series,
    search,
    searched_delta,
    deciding_wrapper,
    training_rows,
    groups_left_out,
    batch_dependence,
    copies,
    recurring_unit,
    drift_along_a_date,
)


@dataclass(frozen=True)
class Findings:
    assumptions: list[str]
    reasons: list[str]
    n_candidates: int
    # The bound rows of a second sample, on which every claim must hold as well.
    distinct: Array | None
    # The reason, if there is one, for which `certify` refuses to restate the certificate.
    leak: str | None

    def samples(self, n_bound: int) -> list[Array]:
        """Return the positions among the bound rows of each sample, the whole one first."""
        return [np.arange(n_bound), *([] if self.distinct is None else [self.distinct])]


def inspect(held_out: HeldOut) -> Findings:
    found = {guard: guard(held_out) for guard in GUARDS}
    reasons = {guard: each for guard, each in found.items() if isinstance(each, str)}
    prices = [each for each in found.values() if isinstance(each, Price)]
    frozen = [wording.FROZEN_STEPS] * has_frozen_step(held_out.surroundings.steps)
    return Findings(
        list(dict.fromkeys([*held_out.assumptions, *frozen])),
        list(dict.fromkeys([*held_out.reasons, *reasons.values()])),
        max((price.n_candidates for price in prices), default=1),
        next((price.distinct for price in prices if price.distinct is not None), None),
        reasons.get(steps) or reasons.get(groups_of_a_search),
    )
