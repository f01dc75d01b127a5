"""Find the threshold, or the floors of prediction sets, at which a target passes its tests."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, rel_entr

from .._utils._arrays import Array, PerRow
from .._utils._saving import saved_as
from ._rates import Rate, Units
from ._targets import TARGET_SHARE, Goal, Outcome, Target, as_test, passes

_N_QUANTILES = 200
_N_FILLED = 100
# Scores such as a forest's fall on round numbers, and a threshold on one of them would leave its
# rows to rounding. So thresholds lie this irrational share of the way from a score to the next.
_BETWEEN = 2**0.5 - 1
_SAME_SCORE = 1e-9
# Each start has this many times the rows of the one before. The last lies a little past the best
# hope, since fewer new rows than prior rows get a confident score.
_START_RATIO = 1.5
_PAST_BEST = 1.3
_FEWEST_ROWS_FOR_A_THRESHOLD = 30
_SPARE_WEIGHT = 0.1
_DRAWN_THRESHOLDS = 80
# Of a target's failures. Fewer are not worth the width that it costs the other class's claims.
_WORTH_SAVING = 0.25


@saved_as("sweep")
@dataclass(frozen=True)
class Sweep:
    """The mass of hits and of other rows that score at least each threshold, in rising order."""

    thresholds: Array
    # Each has one entry more, at the start, for all the rows.
    hits: Array
    others: Array
    n_groups: int | None

    @classmethod
    def of(
        cls,
        thresholds: Array,
        scores: PerRow,
        is_hit: PerRow,
        masses: PerRow | None = None,
        n_groups: int | None = None,
    ) -> Self:
        n_reached = np.searchsorted(thresholds, scores, side="right")
        if masses is None:
            masses = np.ones(len(scores))

        def from_the_top(is_counted: PerRow) -> Array:
            by_threshold = np.bincount(n_reached, masses * is_counted, len(thresholds) + 1)
            return by_threshold[::-1].cumsum()[::-1].copy()

        hits = from_the_top(is_hit)
        others = from_the_top(~is_hit)
        return cls(thresholds, hits, others, n_groups)

    def _mass(self, outcome: Outcome) -> Array:
        masses = self.hits if outcome.is_hit else self.others
        if outcome.is_above:
            return masses[1:]
        return np.asarray(masses[0] - masses[1:])

    def sums(self, goal: Goal) -> tuple[Array, Array]:
        """Return the failures and the total at each threshold."""
        failures = self._mass(goal.failures)
        if not goal.is_nested:
            return failures, failures + self._mass(goal.successes)
        concerned = self.hits if goal.failures.is_hit else self.others
        return failures, np.full(len(failures), concerned[0])

    def gains(self, goal: Goal) -> Array:
        """Return what a harder threshold buys: more right answers on its other side."""
        return self._mass(Outcome(goal.failures.is_above, goal.failures.is_above))

    def rates(self, goal: Goal) -> list[Rate]:
        pairs = np.transpose(self.sums(goal)).tolist()
        return [Rate(failures, total, self.n_groups) for failures, total in pairs]

    def thinned(self) -> "Sweep":
        """Keep as many thresholds as a picture has use for."""
        spread = np.linspace(0, len(self.thresholds) - 1, _DRAWN_THRESHOLDS)
        kept = np.unique(spread.astype(np.intp))
        entries = np.r_[0, kept + 1]
        return Sweep(self.thresholds[kept], self.hits[entries], self.others[entries], self.n_groups)

    def scaled(self, factor: float) -> "Sweep":
        return replace(self, hits=self.hits * factor, others=self.others * factor)


def rates_at(
    thresholds: Array, goal: Goal, scores: PerRow, is_hit: PerRow, units: Units
) -> list[Rate]:
    """Return what a `Sweep` does, with the shares of the groups, which are too many to keep."""
    rates = Sweep.of(thresholds, scores, is_hit, units.masses, units.n_groups).rates(goal)
    for index, threshold in enumerate(thresholds if units.n_groups else ()):
        if index and rates[index][:2] == rates[index - 1][:2]:
            rates[index] = rates[index - 1]
            continue
        above = scores >= threshold
        fails = goal.failures.among(is_hit, above)
        succeeds = goal.successes.among(is_hit, above)
        rates[index] = rates[index]._replace(shares=units.shares(fails, succeeds))
    return rates


def list_thresholds(scores: PerRow, is_hit: PerRow, *, are_chances: bool) -> Array:
    """Follow the prior rows' scores, and fill the ranges that a model leaves on rows it knows."""
    is_finite = np.isfinite(scores)
    scores = scores[is_finite]
    is_hit = is_hit[is_finite]
    values = np.unique(scores) if len(scores) else np.zeros(1)
    steps = (np.arange(_N_FILLED) + _BETWEEN) / _N_FILLED
    if are_chances:
        filled = [steps, expit(30 * steps - 15), [0.0, 1 + _SAME_SCORE]]
    elif not len(scores):  # their scale is not known
        filled = [np.sinh(10 * steps - 5) / 5]
    else:
        span = np.ptp(values) or 1.0
        filled = [values[0] + span * steps, [values[0] - span, values[-1] + span]]

    spacings = np.diff(values)
    are_apart = spacings > _SAME_SCORE * np.abs(values[1:])
    between = (values[:-1] + _BETWEEN * spacings)[are_apart]
    shares = np.linspace(0, 1, _N_QUANTILES)
    by_side = (scores[is_hit], scores[~is_hit])
    marks = [np.quantile(s, shares) for s in by_side if len(s)]
    below = np.searchsorted(between, np.concatenate([[], *marks])) - 1
    return np.unique(np.concatenate([between[below[below >= 0]], *filled]))


def in_order_of_tests(goal: Goal, n_thresholds: int) -> Array:
    """Go from the threshold at which the target is easiest to the one at which it is hardest."""
    order = np.arange(n_thresholds)
    return order[::-1] if goal.failures.is_above else order


def weigh_tests(goal: Goal, level: float, delta: float, expected: Sweep) -> Array:
    """Share δ among the thresholds at which a run of tests may start.

    `expected` is what the prior rows predict of the bound rows. It flatters a model that has
    memorised them, so the starts are spread from the fewest rows that could pass a test up to the
    number that gives the best hope.
    """
    order = in_order_of_tests(goal, len(expected.thresholds))
    weights = np.zeros(len(order))
    failures, totals = (each[order] for each in expected.sums(goal))
    if goal.is_nested:  # a test cannot pass after one has failed
        weights[order[0]] = 1
        return weights

    rates = np.minimum(failures / np.maximum(totals, 1e-300), 1 - level)
    divergences = rel_entr(rates, 1 - level) + rel_entr(1 - rates, level)
    evidence = totals * divergences
    fewest = min(np.log(delta / 4) / np.log(level), totals[-1])
    most_hopeful = totals[evidence.argmax()]
    best = max(_PAST_BEST * most_hopeful, fewest)

    # Starts that serve to find the best level within reach, where this one may be missed.
    n_flawless_rows = np.log(delta) / np.log(level)
    is_unlikely = evidence.max() < 1 or most_hopeful < n_flawless_rows
    if totals[-1] < n_flawless_rows:
        spare = 1.0
    else:
        spare = _SPARE_WEIGHT * is_unlikely
    weights[order] = (1 - spare) * _starts(totals, fewest, best)
    weights[order] += spare * _starts(totals, min(fewest, _FEWEST_ROWS_FOR_A_THRESHOLD), totals[-1])
    return weights


def _starts(totals: Array, fewest: float, most: float) -> Array:
    """Spread a weight of 1 over the thresholds that leave between so many rows."""
    ratio = most / fewest if fewest else 1.0
    n_starts = 1 + round(np.log(ratio) / np.log(_START_RATIO))
    sizes = most / ratio ** np.linspace(0, 1, n_starts)
    starts = np.minimum(np.searchsorted(totals, sizes * (1 - 1e-9)), len(totals) - 1)
    shares = np.sqrt(sizes + 1)
    return np.bincount(starts, shares / shares.sum(), len(totals))


def _thriftiest(goal: Goal, passed: Array, sweeps: list[Sweep]) -> int:
    """Of the thresholds that gain as much as the last, take the middle of those that fail least.

    `passed` lists thresholds in the order of their tests. Return a place in it.
    """
    gains = np.array([sweep.gains(goal)[passed] for sweep in sweeps])
    failures = np.sum([sweep.sums(goal)[0][passed] for sweep in sweeps], axis=0)
    gains_as_much = np.isclose(gains, gains[:, -1:], rtol=1e-12).all(axis=0)
    failures[~gains_as_much] = np.inf
    best = np.flatnonzero(failures == failures.min())
    return int(best[len(best) // 2])


def _gives_away(goal: Goal, passed: Array, expected: Sweep) -> bool:
    """Say whether an earlier threshold should fail clearly less than the last, at no cost."""
    if not goal.moves_predictions:
        return False
    failures = expected.sums(goal)[0]
    last = passed[-1]
    best = passed[_thriftiest(goal, passed, [expected])]
    return bool(failures[best] < (1 - _WORTH_SAVING) * failures[last])


def choose_threshold(
    target: Target, delta: float, expected: Sweep, samples: list[list[Rate]], sweeps: list[Sweep]
) -> tuple[int | None, list[Target]]:
    """Return the last threshold that passes on every sample, and the target with each one's tests.

    An earlier one is taken if the last would give something away for nothing on these `sweeps`.
    If none passes, return the one with the best level among those where a run may start, or None
    if no level is within reach.
    """
    order = in_order_of_tests(target.goal, len(expected.thresholds))
    weights = weigh_tests(target.goal, target.level, delta, expected)[order]
    runs = []
    for rates in samples:
        in_order = [rates[index] for index in order]
        runs.append(list(zip(in_order, weights, strict=True)))

    target_delta = delta * TARGET_SHARE
    passed = np.array([list(passes(run, target.level, target_delta)) for run in runs])
    is_nested = target.goal.is_nested
    n_groups = samples[0][0].n_groups
    is_one_sided = is_nested and n_groups is None and len(samples) == 1
    target = replace(target, is_one_sided=is_one_sided)
    if passed.all(axis=0).any():
        places = np.flatnonzero(passed.all(axis=0))
        found = []
        last = int(places[-1])
        # The prior rows say whether to look, since the other class's rows then have their say.
        if _gives_away(target.goal, order[places], expected):
            last = int(places[_thriftiest(target.goal, order[places], sweeps)])
            target = replace(target, is_one_sided=False)
        for run, own in zip(runs, passed, strict=True):
            last_failure = np.flatnonzero(~own[:last]).max(initial=-1)
            first = last_failure + 1
            # Of nested rates, the last test implies all those before it.
            if is_nested:
                proof = [(run[last][0], 1.0)]
            else:
                proof = run[first : last + 1]
            found.append(replace(target, tests=[as_test(*test) for test in proof]))
        return int(order[last]), found

    def falling_back(place: int, weight: float) -> list[Target]:
        return [replace(target, fallback=as_test(run[place][0], weight)) for run in runs]

    def level(place: int) -> float:
        pairs = zip(falling_back(place, weights[place]), samples, strict=True)
        return min(each.reached(delta, rates[0].n_groups) for each, rates in pairs)

    best = max(np.flatnonzero(weights).tolist(), key=level)
    if not level(best):
        return None, [target] * len(samples)
    weight = weights[best]
    if is_nested:  # going on until a row fails is free for rows, and is paid for like any threshold
        failures = np.array([[rate.failures for rate, _ in run] for run in runs])
        n_flawless = int(np.count_nonzero(~failures.any(axis=0)))
        best = max(n_flawless, 1) - 1
        if n_groups is not None:
            weight = 0.0
    return int(order[best]), falling_back(best, weight)
