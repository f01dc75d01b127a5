"""How much one model's error, AUC, Brier score or cost exceeds another's, on the same rows."""

from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from .._utils._arrays import PerRow
from ._backtests._trial import Trial
from ._costs import Costs
from ._losses import Loss, RowLoss, as_rate, measure_blocks, measure_loss
from ._metrics import METRICS
from ._rates import Rate, Units
from ._record import Answers
from ._samples import LabelledRows

ERROR = "error"
COST = "cost"
COMPARED = ERROR, "auc", "brier", COST
# Of δ, for how often two models differ at all. That is known far better than which is then wrong.
_DISCORD_SHARE = 0.2


def is_higher_better(metric: str) -> bool:
    return metric in METRICS and METRICS[metric].is_higher_better


def title_of(metric: str) -> str:
    if metric in METRICS:
        return METRICS[metric].title
    return {ERROR: "error", COST: "mean cost"}[metric]


class Outcomes(NamedTuple):
    """What a model, or its twin, answered on the scored rows of one trial."""

    trial: Trial
    answers: Answers


@dataclass(frozen=True)
class Differences:
    """The limits on differences in one metric, among models that were scored on these rows."""

    metric: str
    costs: Costs | None
    labelled: LabelledRows
    # As in `Grounds`.
    stated_delta: float

    def at_most(self, first: list[Outcomes], second: list[Outcomes], delta: float) -> float:
        """Bound the first's metric minus the second's, at its worst over the trials."""
        span = self._span()
        if not delta:
            return abs(span)
        if span < 0:  # the metric falls as the loss rises
            first, second = second, first
        by_trial = [self._on_a_trial(*pair, delta) for pair in zip(first, second, strict=True)]
        return abs(span) * float(np.clip(max(by_trial), -1, 1))

    def _span(self) -> float:
        """Return what is added to the metric as its loss goes from 0 to 1."""
        if self.costs is not None:
            return float(np.ptp(self.costs.matrix))
        if self.metric == ERROR:
            return 1.0
        metric = METRICS[self.metric]
        n_classes = len(self.labelled.classes)
        return metric.value_at(1.0, n_classes) - metric.value_at(0.0, n_classes)

    def _losses(self, outcomes: Outcomes) -> list[Loss]:
        truth = self.labelled.truth[outcomes.trial.scored]
        predicted = outcomes.answers.predicted
        if self.costs is not None:
            return [RowLoss(self.costs.scaled_matrix[truth, predicted])]
        if self.metric == ERROR:
            return [RowLoss((truth != predicted).astype(np.float64))]
        return METRICS[self.metric].losses(truth, outcomes.answers, len(self.labelled.classes))

    def _on_a_trial(self, first: Outcomes, second: Outcomes, delta: float) -> float:
        """Bound the first's loss minus the second's. That of several classes is their mean."""
        trial = first.trial
        if self.metric == ERROR and trial.blocks is None and self.labelled.groups is None:
            truth = self.labelled.truth[trial.scored]
            is_wrong = [each.answers.predicted != truth for each in (first, second)]
            return more_errors_at_most(is_wrong[0], is_wrong[1], delta)
        pairs = list(zip(self._losses(first), self._losses(second), strict=False))
        if not pairs:  # a twin that met fewer classes may have no score for each
            return 1.0
        rates = [self._rate(own.minus(other), trial) for own, other in pairs]
        return fmean(2 * rate.at_most(delta / len(rates)) - 1 for rate in rates)

    def _rate(self, loss: Loss, trial: Trial) -> Rate:
        units: list[Units] = [self.labelled.units(trial.scored[part]) for part in trial.parts]
        if trial.blocks is None:
            return as_rate(measure_loss(loss, units[0]))
        by_block = [as_rate(each) for each in measure_blocks(loss, trial, units)]
        return trial.pooled(by_block, self.stated_delta)


def more_errors_at_most(first: PerRow, second: PerRow, delta: float) -> float:
    """Bound the first's error minus the second's. The arrays say which rows each gets wrong.

    The difference is the chance that just one errs, times the lead of the first among such rows.
    """
    n_discordant = int((first != second).sum())
    n_first = int((first & ~second).sum())
    first_share = Rate(n_first, n_discordant).at_most(delta * (1 - _DISCORD_SHARE))
    lead = 2 * first_share - 1
    discord = Rate(n_discordant, len(first))
    discord_delta = delta * _DISCORD_SHARE
    if lead > 0:
        return lead * discord.at_most(discord_delta)
    return lead * discord.at_least(discord_delta)
