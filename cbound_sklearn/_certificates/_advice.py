"""How many bound rows would reach a target that was missed. It is an estimate, and no claim.

Rates are taken as angles, asin √rate. On that scale the noise of a measured rate does not depend on
the rate, and falls with the square root of the number of rows.
"""

import math
from typing import NamedTuple

import numpy as np

from ._rates import Rate
from ._targets import TARGET_SHARE, Target
from ._thresholds import Sweep

# In standard errors: the luck that four fits in five do not exceed, and how far the true rate is
# taken to lie from the measured one.
_BAD_LUCK = 0.84
_UNCERTAINTY = 1.28
# Of the target's δ, about so much reaches one threshold where the tests have several starts.
_SHARE_OF_A_START = 0.5
# The formulas themselves may be off by about this share.
_ROUGHNESS = 0.1
_N_CANDIDATES = 8
# Nobody plans for more than so many times the rows.
_MOST_GROWTH = 1000


class RowsNeeded(NamedTuple):
    """How many times as many rows it takes: if the truth is kind, as measured, and if unkind."""

    least: float
    usual: float
    most: float


_OUT_OF_REACH = RowsNeeded(math.inf, math.inf, math.inf)


def advise(
    target: Target,
    delta: float,
    expected: Sweep,
    samples: list[list[Rate]],
    n_units: int,
    prior_per_bound: float,
) -> str:
    """Each sample has the target's rate at every threshold.

    `expected` was counted on `prior_per_bound` prior rows for each of the `n_units` bound ones.
    """
    unit = "rows" if samples[0][0].n_groups is None else "groups"
    if not n_units:
        return f"There are too few {unit} to set any aside for the target."
    delta = min(delta * TARGET_SHARE, 0.4)  # quantiles are positive below a half
    if target.goal.is_nested:
        foretold = float(expected.sums(target.goal)[1][0])
        by_sample = [
            _for_one_class(rates, target.level, delta, foretold, prior_per_bound)
            for rates in samples
        ]
    else:
        by_sample = [_for_a_threshold(rates, target.level, delta) for rates in samples]
    growth = RowsNeeded(*np.max(by_sample, axis=0))

    if growth.usual > _MOST_GROWTH:
        return (
            f"More {unit} are unlikely to reach the target: it takes a better model, or a lower "
            "level."
        )
    least = _round_number(max(growth.least, 1.1) * n_units)
    cure = "Collect more, or raise certification_size."
    if growth.most > _MOST_GROWTH:
        usual = _round_number(max(growth.usual, 1.5) * n_units)
        return (
            f"It takes about {least} to {usual} bound {unit} to reach the target, where there are "
            f"{n_units:,}, if the true rate is no worse than the measured one. If it is worse, no "
            f"number may do. {cure}"
        )
    most = _round_number(max(growth.most, 1.5) * n_units)
    return (
        f"It takes about {least} to {most} bound {unit} to reach the target in four fits of five, "
        f"where there are {n_units:,}. {cure}"
    )


def _round_number(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.0f}"


def _angle(rate: float) -> float:
    return math.asin(math.sqrt(min(max(rate, 0.0), 1.0)))


def _for_one_class(
    rates: list[Rate], level: float, delta: float, foretold: float, prior_per_bound: float
) -> RowsNeeded:
    """Some threshold leaves no failure in the class, so all that matters is how rare it is."""
    best = min(rates, key=lambda rate: rate.failures)
    n_seen = best.total + foretold * prior_per_bound
    if not n_seen:
        return _OUT_OF_REACH
    n_expected = n_seen / (1 + prior_per_bound)
    flawless = Rate(0.0, n_expected, best.n_groups, is_count=False)
    if best.shares and best.total:
        flawless = best.scaled(n_expected / best.total)

    # With no failures, ln(1 - bound) falls as one over the number of rows.
    bound = min(flawless.at_most(delta), 1 - 1e-12)
    usual = math.log1p(-bound) / math.log(level)
    if best.n_groups is None:
        n_rows_wanted = math.log(delta) / math.log(level)
        usual = n_rows_wanted / n_expected
    usual *= 1 + _BAD_LUCK / math.sqrt(usual * n_expected)
    counting_error = _UNCERTAINTY / math.sqrt(n_seen)
    spread = math.exp(math.hypot(counting_error, _ROUGHNESS))
    return RowsNeeded(usual / spread, usual, usual * spread)


def _for_a_threshold(rates: list[Rate], level: float, delta: float) -> RowsNeeded:
    """Try the thresholds whose rates lie farthest below the limit."""
    limit = _angle(1 - level)

    def measured(rate: Rate) -> float:
        """With half a failure more, or a few lucky rows would promise too much."""
        return _angle((rate.failures + 0.5) / (rate.total + 1))

    def promise(rate: Rate) -> float:
        return (limit - measured(rate)) * math.sqrt(rate.total)

    distinct = {(rate.failures, rate.total): rate for rate in rates if promise(rate) > 0}
    found = [_OUT_OF_REACH]
    for rate in sorted(distinct.values(), key=promise, reverse=True)[:_N_CANDIDATES]:
        found.append(_at_one_threshold(rate, measured(rate), limit, delta * _SHARE_OF_A_START))
    return RowsNeeded(*np.min(found, axis=0))


def _at_one_threshold(rate: Rate, measured: float, limit: float, delta: float) -> RowsNeeded:
    observed = rate.failures / rate.total
    steady_bound = rate._replace(drift=0.0).at_most(delta)
    slack = _angle(steady_bound) - _angle(observed)
    standard_error = 0.5 / math.sqrt(rate.total)
    # More rows do not make periods more alike.
    drift = _angle(observed + rate.drift) - _angle(observed)

    def needed(true_angle: float) -> float:
        room = limit - max(true_angle, 0.0)
        if room <= drift:
            return math.inf
        reach = slack + _BAD_LUCK * standard_error
        return float(reach**2 / (room**2 - drift**2))

    margin = _UNCERTAINTY * standard_error
    return RowsNeeded(needed(measured - margin), needed(measured), needed(measured + margin))
