"""Choose the threshold, or the floors of prediction sets, that reaches a target on every sample."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._certificates._advice import advise
from .._certificates._backtests._trial import Trial
from .._certificates._prediction_sets import SetScores, choose_floors, describe_sets, misses
from .._certificates._rates import Rate, Units
from .._certificates._record import Answers
from .._certificates._samples import LabelledRows
from .._certificates._targets import Target
from .._certificates._thresholds import Sweep, choose_threshold, rates_at
from .._data._cells import saveable
from .._utils._arrays import Array, PerRow
from ._rule import Rule


class Scored(NamedTuple):
    """What the estimator, or its twin, said of the scored rows of one trial, with no threshold."""

    trial: Trial
    labels: PerRow
    own: Answers
    target_scores: PerRow | None
    # Only for prediction sets.
    class_scores: Array | None

    def is_hit(self, rule: Rule) -> PerRow:
        wanted = self.own.predicted if rule.positive is None else rule.positive
        return np.asarray(self.labels == wanted)


class Tuned(NamedTuple):
    """The rule with its threshold or floors. The lists have an entry for each sample."""

    rule: Rule
    targets: list[Target | None]
    sweeps: list[list[Sweep]]
    notes: list[str]


@dataclass(frozen=True)
class Tuner:
    level: float
    # As in `Grounds`.
    stated_delta: float
    delta: float
    labelled: LabelledRows
    # How many prior rows listed the thresholds, for each bound row.
    prior_per_bound: float

    def tune(self, rule: Rule, expected: Sweep | None, scored: list[Scored], n_bound: int) -> Tuned:
        """`expected` lists the thresholds. It is None if the estimator has no scores."""
        tuned = Tuned(rule, [None] * len(scored), [[] for _ in scored], [])
        if expected is None:
            return tuned
        sweeps = [self._sweeps(rule, expected.thresholds, each) for each in scored]
        tuned = tuned._replace(sweeps=sweeps)
        if rule.goal.has_threshold:
            return self._with_threshold(tuned, expected, scored, n_bound)
        return self._with_floors(tuned, scored) if rule.goal.predicts_sets else tuned

    def _sweeps(self, rule: Rule, thresholds: Array, scored: Scored) -> list[Sweep]:
        assert scored.target_scores is not None
        is_hit = scored.is_hit(rule)
        sweeps = []
        for part in scored.trial.parts:
            units = self.labelled.units(scored.trial.scored[part])
            scores = scored.target_scores[part]
            sweeps.append(Sweep.of(thresholds, scores, is_hit[part], units.masses, units.n_groups))
        return sweeps

    def _rates(self, rule: Rule, scored: Scored, sweeps: list[Sweep]) -> list[Rate]:
        """Return the target's rate at each threshold."""
        trial = scored.trial
        if trial.blocks is not None:
            by_threshold = zip(*(sweep.rates(rule.goal) for sweep in sweeps), strict=True)
            return [trial.pooled(list(rates), self.stated_delta) for rates in by_threshold]
        assert scored.target_scores is not None
        units = self.labelled.units(trial.scored)
        is_hit = scored.is_hit(rule)
        return rates_at(sweeps[0].thresholds, rule.goal, scored.target_scores, is_hit, units)

    def _with_threshold(
        self, tuned: Tuned, expected: Sweep, scored: list[Scored], n_bound: int
    ) -> Tuned:
        rule = tuned.rule
        assert rule.target is not None
        rates = [self._rates(rule, *each) for each in zip(scored, tuned.sweeps, strict=True)]
        order = [] if rule.positive is None else [rule.positive, 1 - rule.positive]
        labels = [saveable(label) for label in rule.classes[order].tolist()]

        # One more, since the estimator's own rule is kept if no threshold is of any use.
        target = Target(rule.target, self.level, labels, len(expected.thresholds) + 1, [])
        sweeps = [sweep for blocks in tuned.sweeps for sweep in blocks]
        index, targets = choose_threshold(target, self.delta, expected, rates, sweeps)
        if index is not None:
            rule = replace(rule, threshold=float(expected.thresholds[index]))
        elif rule.goal.abstains:
            rule = replace(rule, threshold=np.inf)

        notes = []
        if not targets[0].tests:
            advice = advise(
                target=target,
                delta=self.delta,
                expected=expected,
                samples=rates,
                n_units=n_bound,
                prior_per_bound=self.prior_per_bound,
            )
            notes.append(advice)
        return Tuned(rule, list(targets), tuned.sweeps, notes)

    def _with_floors(self, tuned: Tuned, scored: list[Scored]) -> Tuned:
        rule = tuned.rule
        samples = []
        assert rule.target is not None
        for each in scored:
            assert each.class_scores is not None
            count = partial(self._misses, each.trial, self._units_by_part(each.trial))
            samples.append(SetScores(each.class_scores, each.labels, count))
        floors, targets = choose_floors(rule.target, self.level, self.delta, samples)
        notes = describe_sets(floors, samples[0].scores, rule.classes)
        return Tuned(replace(rule, floors=floors), list(targets), tuned.sweeps, notes)

    def _units_by_part(self, trial: Trial) -> list[Units]:
        return [self.labelled.units(trial.scored[part]) for part in trial.parts]

    def _misses(
        self, trial: Trial, units: list[Units], is_covered: PerRow, is_concerned: PerRow
    ) -> Rate:
        parts = zip(trial.parts, units, strict=True)
        rates = [misses(is_covered[part], is_concerned[part], own) for part, own in parts]
        return trial.pooled(rates, self.stated_delta)
