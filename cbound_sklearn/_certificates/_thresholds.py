"""Choose a threshold that reaches a target: list thresholds on prior rows, test on bound ones."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, rel_entr

from .._utils import Array, saved_as
from ._groups import Units
from ._rates import Rate
from ._target import RECALL, SPECIFICITY, TARGET_SHARE, Target, as_test, passes

_N_QUANTILES, _N_FILLED = 200, 100
# Scores such as a forest's fall on round numbers, and a threshold on one of them would leave its
# rows to rounding. So thresholds lie this irrational share of the way from a score to the next.
_BETWEEN = 2**0.5 - 1
_SAME_SCORE = 1e-9
# Each start has this many times the rows of the one before. The last lies a little past the best
# hope, since fewer new rows than base rows get a confident score.
_START_RATIO, _PAST_BEST = 1.5, 1.3
_FEWEST_ROWS, _SPARE_WEIGHT = 30, 0.1


@saved_as("sweep")
@dataclass(frozen=True)
class Sweep:
    """The mass of hits and of other rows that score at least each threshold, in rising order.

    A hit is a positive row or, for accepted accuracy, one that is predicted right.
    """

    thresholds: Array
    # Each has one entry more, at the start, for all the rows.
    hits: Array
    others: Array
    n_groups: int | None

    @classmethod
    def of(
        cls,
        thresholds: Array,
        scores: Array,
        is_hit: Array,
        masses: Array | None = None,
        n_groups: int | None = None,
    ) -> Self:
        n_reached = np.searchsorted(thresholds, scores, side="right")
        masses = np.ones(len(scores)) if masses is None else masses
        hits, others = (
            np.bincount(n_reached, masses * kind, len(thresholds) + 1)[::-1].cumsum()[::-1].copy()
            for kind in (is_hit, ~is_hit)
        )
        return cls(thresholds, hits, others, n_groups)

    def sums(self, name: str) -> tuple[Array, Array]:
        """Return the failures and the total at each threshold."""
        hits, others = self.hits[1:], self.others[1:]
        if name == RECALL:
            return self.hits[0] - hits, np.full(len(hits), self.hits[0])
        return others, np.full(len(hits), self.others[0]) if name == SPECIFICITY else hits + others

    def rates(self, name: str) -> list[Rate]:
        pairs = np.transpose(self.sums(name)).tolist()
        return [Rate(failures, total, self.n_groups) for failures, total in pairs]

    def scaled(self, factor: float) -> "Sweep":
        return replace(self, hits=self.hits * factor, others=self.others * factor)


def rates_at(
    thresholds: Array, name: str, scores: Array, is_hit: Array, units: Units
) -> list[Rate]:
    """Return what a `Sweep` does, with the shares of the groups, which are too many to keep."""
    rates = Sweep.of(thresholds, scores, is_hit, units.masses, units.n_groups).rates(name)
    for index, threshold in enumerate(thresholds if units.n_groups else ()):
        if index and rates[index][:2] == rates[index - 1][:2]:
            rates[index] = rates[index - 1]
            continue
        above = scores >= threshold
        fails = is_hit & ~above if name == RECALL else ~is_hit & above
        succeeds = ~is_hit & ~above if name == SPECIFICITY else is_hit & above
        rates[index] = rates[index]._replace(shares=units.shares(fails, succeeds))
    return rates


def list_thresholds(scores: Array, is_hit: Array, *, are_chances: bool) -> Array:
    """Follow the base rows' scores, and fill the gaps that a model leaves on rows that it knows."""
    is_finite = np.isfinite(scores)
    scores, is_hit = scores[is_finite], is_hit[is_finite]
    values = np.unique(scores) if len(scores) else np.zeros(1)
    steps = (np.arange(_N_FILLED) + _BETWEEN) / _N_FILLED
    if are_chances:
        filled = [steps, expit(30 * steps - 15), [0.0, 1 + _SAME_SCORE]]
    else:
        span = np.ptp(values) or 1.0
        filled = [values[0] + span * steps, [values[0] - span, values[-1] + span]]
    gaps = np.diff(values)
    between = (values[:-1] + _BETWEEN * gaps)[gaps > _SAME_SCORE * np.abs(values[1:])]
    shares = np.linspace(0, 1, _N_QUANTILES)
    marks = [np.quantile(s, shares) for s in (scores[is_hit], scores[~is_hit]) if len(s)]
    below = np.searchsorted(between, np.concatenate([[], *marks])) - 1
    return np.unique(np.concatenate([between[below[below >= 0]], *filled]))


def in_order_of_tests(name: str, n_thresholds: int) -> Array:
    """Go from the threshold at which the target is easiest to the one at which it is hardest."""
    return np.arange(n_thresholds)[:: 1 if name == RECALL else -1]


def weigh_tests(name: str, level: float, delta: float, expected: Sweep) -> Array:
    """Share δ among the thresholds at which a run of tests may start.

    `expected` is what the base rows predict of the reserved rows. It flatters a model that has
    memorised them, so the starts are spread from the fewest rows that could pass a test up to the
    number that gives the best hope.
    """
    order = in_order_of_tests(name, len(expected.thresholds))
    weights = np.zeros(len(order))
    failures, totals = (each[order] for each in expected.sums(name))
    if name in (RECALL, SPECIFICITY):  # a test cannot pass after one has failed
        weights[order[0]] = 1
        return weights
    rates = np.minimum(failures / np.maximum(totals, 1e-300), 1 - level)
    evidence = totals * (rel_entr(rates, 1 - level) + rel_entr(1 - rates, level))
    fewest = min(np.log(delta / 4) / np.log(level), totals[-1])
    best = max(_PAST_BEST * totals[evidence.argmax()], fewest)
    # Starts that serve to find the best level within reach, where this one may be missed.
    is_unlikely = evidence.max() < 1 or totals[evidence.argmax()] < np.log(delta) / np.log(level)
    spare = 1.0 if totals[-1] < np.log(delta) / np.log(level) else _SPARE_WEIGHT * is_unlikely
    weights[order] = (1 - spare) * _starts(totals, fewest, best)
    weights[order] += spare * _starts(totals, min(fewest, _FEWEST_ROWS), totals[-1])
    return weights


def _starts(totals: Array, fewest: float, most: float) -> Array:
    """Spread a weight of 1 over the thresholds that leave between so many rows."""
    n_starts = 1 + round(np.log(most / fewest) / np.log(_START_RATIO)) if fewest else 1
    sizes = most / (most / fewest if fewest else 1.0) ** np.linspace(0, 1, n_starts)
    starts = np.minimum(np.searchsorted(totals, sizes * (1 - 1e-9)), len(totals) - 1)
    shares = np.sqrt(sizes + 1)
    return np.bincount(starts, shares / shares.sum(), len(totals))


def choose_threshold(
    target: Target, delta: float, expected: Sweep, samples: list[list[Rate]]
) -> tuple[int | None, list[Target]]:
    """Return the last threshold that passes on every sample, and the target with each one's tests.

    If none passes, return the one with the best level among those where a run may start, or None
    if no level is within reach.
    """
    order = in_order_of_tests(target.name, len(expected.thresholds))
    weights = weigh_tests(target.name, target.level, delta, expected)[order]
    runs = [list(zip([rates[i] for i in order], weights, strict=True)) for rates in samples]
    passed = np.array([list(passes(run, target.level, delta * TARGET_SHARE)) for run in runs])
    is_nested, n_groups = target.name in (RECALL, SPECIFICITY), samples[0][0].n_groups
    target = replace(target, is_one_sided=is_nested and n_groups is None and len(samples) == 1)
    if passed.all(axis=0).any():
        last, found = int(np.flatnonzero(passed.all(axis=0))[-1]), []
        for run, own in zip(runs, passed, strict=True):
            first = np.flatnonzero(~own[:last]).max(initial=-1) + 1
            # Of nested rates, the last test implies all those before it.
            proof = [(run[last][0], 1.0)] if is_nested else run[first : last + 1]
            found.append(replace(target, tests=[as_test(*test) for test in proof]))
        return int(order[last]), found

    def falling_back(place: int, weight: float) -> list[Target]:
        return [replace(target, fallback=as_test(run[place][0], weight)) for run in runs]

    def level(place: int) -> float:
        return min(each.reached(delta, n_groups) for each in falling_back(place, weights[place]))

    best = max(np.flatnonzero(weights).tolist(), key=level)
    if not level(best):
        return None, [target] * len(samples)
    weight = weights[best]
    if is_nested:  # going on until a row fails is free for rows, and is paid for like any threshold
        best = (
            max(sum(not any(run[p][0].failures for run in runs) for p in range(len(order))), 1) - 1
        )
        weight *= n_groups is None
    return int(order[best]), falling_back(best, weight)
