"""Choose a threshold that reaches a target: list thresholds on base rows, test on reserved ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, rel_entr

from .._utils import Array, saved_as
from ._rates import Rate
from ._target import RECALL, SPECIFICITY, TARGET_SHARE, passes

_N_QUANTILES, _N_FILLED = 200, 100
# Scores such as a forest's fall on round numbers, and a threshold on one of them would leave its
# rows to rounding. So thresholds lie this irrational share of the way from a score to the next.
_BETWEEN = 2**0.5 - 1
_SAME_SCORE = 1e-9
# Each start has this many times the rows of the one before. The last lies a little past the best
# hope, since fewer new rows than base rows get a confident score.
_START_RATIO, _PAST_BEST = 1.5, 1.3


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
        n_groups = None if self.n_groups is None else max(round(self.n_groups * factor), 1)
        return Sweep(self.thresholds, self.hits * factor, self.others * factor, n_groups)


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
    n_starts = 1 + round(np.log(best / fewest) / np.log(_START_RATIO)) if fewest else 1
    sizes = best / (best / fewest if fewest else 1.0) ** np.linspace(0, 1, n_starts)
    starts = np.minimum(np.searchsorted(totals, sizes * (1 - 1e-9)), len(order) - 1)
    shares = np.sqrt(sizes + 1)
    np.add.at(weights, order[starts], shares / shares.sum())
    return weights


def run_tests(
    name: str, level: float, delta: float, expected: Sweep, found: Sweep
) -> tuple[int | None, list[list[float]]]:
    """Return the last threshold that passes, if any, and the tests that prove it."""
    weights, rates = weigh_tests(name, level, delta, expected), found.rates(name)
    order = in_order_of_tests(name, len(rates))
    tests = [(rates[index], float(weights[index])) for index in order]
    passed = np.fromiter(passes(tests, level, delta * TARGET_SHARE), dtype=bool)
    if not passed.any():
        return None, []
    last = int(np.flatnonzero(passed)[-1])
    if name in (RECALL, SPECIFICITY):  # the last test implies all those before it
        run = [(tests[last][0], 1.0)]
    else:
        run = tests[np.flatnonzero(~passed[:last]).max(initial=-1) + 1 : last + 1]
    return int(order[last]), [[rate.failures, rate.total, weight] for rate, weight in run]
