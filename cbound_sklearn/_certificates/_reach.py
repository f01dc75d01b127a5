"""What it would take to reach a target that was missed. It is an estimate, and no claim."""

from bisect import bisect_left

import numpy as np

from ._rates import Rate
from ._target import RECALL, SPECIFICITY, TARGET_SHARE, Target
from ._thresholds import Sweep

_FACTORS = (1.15 ** np.arange(1, 50)).tolist()


def _growth_needed(
    target: Target, delta: float, expected: Sweep, rates: list[Rate]
) -> float | None:
    """Return how many times as many rows would do, if the rates stayed as they were seen."""
    if target.name in (RECALL, SPECIFICITY):  # some threshold leaves no failure
        best = min(rates, key=lambda rate: rate.failures)
        total = max(best.total, expected.sums(target.name)[1][0])
        seen = [best if best.shares and best.total else Rate(0.0, total, best.n_groups)]
    else:  # with half a failure more and less of δ, or a lucky threshold would promise too much
        seen, delta = [_with_half_a_failure(rate) for rate in rates], delta / 8
        seen = [rate for rate in seen if rate.failures < (1 - target.level) * rate.total]

    def would_do(factor: float) -> bool:
        return any(r.scaled(factor).is_below(1 - target.level, delta * TARGET_SHARE) for r in seen)

    return [*_FACTORS, None][bisect_left(_FACTORS, True, key=would_do)]


def _with_half_a_failure(rate: Rate) -> Rate:
    shares = rate.shares and [*rate.shares, [0.5, 0.5, 1.0]]
    return rate._replace(failures=rate.failures + 0.5, total=rate.total + 1, shares=shares)


def advise(target: Target, delta: float, expected: Sweep, rates: list[Rate], n_units: int) -> str:
    unit = "rows" if rates[0].n_groups is None else "groups"
    if not n_units:
        return f"There are too few {unit} to set any aside for the target."
    if (growth := _growth_needed(target, delta, expected, rates)) is None:
        return (
            f"More {unit} are unlikely to reach the target: it takes a better model, or a lower "
            "level."
        )
    return (
        f"About {float(f'{growth * n_units:.2g}'):,.0f} bound {unit} would reach the target, where "
        f"there are {n_units:,}: collect more, or raise certification_size."
    )
