"""What is within reach when a target is not. These are estimates, and no part of any claim."""

from bisect import bisect_left

import numpy as np

from ._rates import Rate
from ._target import RECALL, SPECIFICITY, TARGET_SHARE, Target
from ._thresholds import Sweep, run_tests

_LEVELS = np.arange(1, 1000) / 1000
_FACTORS = 1.15 ** np.arange(1, 50)


def best_level(
    target: Target, delta: float, expected: Sweep, found: Sweep
) -> tuple[float, int | None]:
    """Return about the highest level that these rows would have certified, and its threshold."""

    def threshold(level: float) -> int | None:
        return run_tests(target.name, level, delta, expected, found)[0]

    levels = _LEVELS[target.level > _LEVELS].tolist()
    n_reached = bisect_left(levels, True, key=lambda level: threshold(level) is None)
    return (levels[n_reached - 1], threshold(levels[n_reached - 1])) if n_reached else (0.0, None)


def growth_needed(target: Target, delta: float, expected: Sweep, found: Sweep) -> float | None:
    """Return how many times as many rows would do, if the rates stayed as they were seen."""
    failures, totals = found.sums(target.name)
    if target.name in (RECALL, SPECIFICITY):  # some threshold leaves no failure
        seen = [(0.0, max(totals[0], expected.sums(target.name)[1][0]))]
    else:  # with half a failure more and less of δ, or a lucky threshold would promise too much
        seen = sorted({*zip((failures + 0.5).tolist(), (totals + 1).tolist(), strict=True)})
        seen, delta = [pair for pair in seen if pair[0] < (1 - target.level) * pair[1]], delta / 8
    for factor in _FACTORS.tolist():
        n_groups = found.scaled(factor).n_groups
        rates = (Rate(failed * factor, total * factor, n_groups) for failed, total in seen)
        if any(rate.is_below(1 - target.level, delta * TARGET_SHARE) for rate in rates):
            return factor
    return None


def explain_miss(
    target: Target, level: float, growth: float | None, n_units: int, unit: str
) -> str:
    text = f"The target cannot be certified: at least {target.goal} {target.quantity}."
    if level:
        text += f" The best level within reach is about {level:.1%}."
    else:
        text += f" No level is within reach of these {unit}."
    if not n_units:
        return f"{text} There are too few to set any aside."
    if growth is None:
        return (
            f"{text} More {unit} are unlikely to help: it takes a better model, or a lower level."
        )
    return (
        f"{text} About {float(f'{growth * n_units:.2g}'):,.0f} bound {unit} would do, where there "
        f"are {n_units:,}: collect more, or raise certification_size."
    )
